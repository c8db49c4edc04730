"""Finds the Spark plugin's jar, and adds it to a session's builder."""

import os
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

PLUGIN_CLASS = "tsudf.spark.TsudfPlugin"
_SPARK_VERSIONS = ("4.3", "4.2")


def get_jar_path(spark_version: str | None = None) -> Path:
    """Returns the plugin's jar for `spark_version`, by default the installed PySpark's version."""
    version = spark_version or pyspark.__version__
    minor_version = ".".join(version.split(".")[:2])
    if minor_version not in _SPARK_VERSIONS:
        supported = " and ".join(_SPARK_VERSIONS)
        raise ValueError(f"Spark {version} is not supported. tsudf runs on Spark {supported}.")
    package_directory = Path(__file__).resolve().parent
    name = f"tsudf-spark-{minor_version}.jar"
    # A wheel contains the jars, and a checkout builds them in dist/.
    for path in (package_directory / "jars" / name, package_directory / "../../../dist" / name):
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError(
        f"{package_directory} has no {name}. Install tsudf's wheel with pip, or in a checkout run "
        "'npm run build'."
    )


def configure(builder: SparkSession.Builder) -> SparkSession.Builder:
    """Appends the plugin to the `spark.jars` and `spark.plugins` of `builder`, and returns it.

    `builder` is unchanged if its JVM is already running, as under spark-submit or with a remote
    Spark Connect server. That JVM must have been started with the plugin.
    """
    # Builder has no getter for its options.
    options = builder._options
    remote_url = str(options.get("spark.remote") or os.environ.get("SPARK_REMOTE", ""))
    if remote_url.startswith("sc://") or "PYSPARK_GATEWAY_PORT" in os.environ:
        return builder
    for key, item in (("spark.jars", get_jar_path().as_uri()), ("spark.plugins", PLUGIN_CLASS)):
        items = [text.strip() for text in str(options.get(key) or "").split(",") if text.strip()]
        builder.config(key, ",".join(dict.fromkeys([*items, item])))
    return builder
