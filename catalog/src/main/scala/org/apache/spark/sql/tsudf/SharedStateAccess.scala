package org.apache.spark.sql.tsudf

import org.apache.hadoop.conf.Configuration
import org.apache.spark.SparkConf
import org.apache.spark.sql.SparkSession

/** Exposes members that are private to Spark's `sql` package. */
object SharedStateAccess {

  /** Returns the configurations with which Spark constructs its catalog. */
  def getConfs(session: SparkSession): (SparkConf, Configuration) =
    (session.sharedState.conf, session.sharedState.hadoopConf)
}
