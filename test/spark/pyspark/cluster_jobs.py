"""Runs two jobs on one cluster, and prints the `results` of both as the last line."""

import json
import runpy
from pathlib import Path

from pyspark.sql import SparkSession

directory = Path(__file__).parent
# job.py is last, because it kills an executor.
paths = [directory.parent / "telemetry" / "cluster.py", directory / "job.py"]
results = {path.stem: runpy.run_path(str(path))["results"] for path in paths}
# Otherwise the master replaces each executor that the JVM's shutdown kills.
SparkSession.builder.getOrCreate().stop()
print(json.dumps(results))
