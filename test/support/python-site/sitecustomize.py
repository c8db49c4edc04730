"""Removes pyspark.zip from `sys.path`, so that PySpark is imported from its directory.

Spark puts the archive first. It contains only source, which Python would compile in every process.
"""

import sys

sys.path[:] = [entry for entry in sys.path if not entry.endswith("pyspark.zip")]
