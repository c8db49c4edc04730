package org.apache.spark.sql.tsudf

import org.apache.spark.SparkRuntimeException

/** An error that Spark passes on unwrapped, and that PySpark shows without a Java stack. */
abstract class RuntimeFailure(condition: String, parameters: Map[String, String])
    extends SparkRuntimeException(condition, parameters)
