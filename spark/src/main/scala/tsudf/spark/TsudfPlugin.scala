package tsudf.spark

import java.util.{Map => JavaMap}

import org.apache.spark.{SPARK_VERSION, SparkContext, SparkException}
import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, PluginContext, SparkPlugin}
import org.apache.spark.sql.tsudf.SparkShim
import tsudf.spark.catalog.StaticModules
import tsudf.spark.client.{Workers, WorkerSizing}
import tsudf.spark.datasource.SparkRedaction
import tsudf.spark.session.{ConnectSessions, SecretVault}
import tsudf.spark.telemetry.{TelemetrySender, TelemetryStore}

/** The class that `spark.plugins` names. It starts no worker: the first function call does. */
final class TsudfPlugin extends SparkPlugin {
  // The plugin extends Spark's internals, which change between minor versions.
  if (!SPARK_VERSION.startsWith(s"${SparkShim.minorVersion}."))
    throw new SparkException(
      s"This tsudf jar is for Spark ${SparkShim.minorVersion}, and this is Spark $SPARK_VERSION. " +
        "tsudf runs on Spark 4.3 and 4.2: `tsudf jar --spark VERSION` prints the jar for each.")

  def driverPlugin(): DriverPlugin = new DriverPlugin {
    override def init(spark: SparkContext, context: PluginContext): JavaMap[String, String] = {
      val conf = context.conf
      val key = "spark.sql.extensions"
      val listed = conf.get(key, "").split(',').map(_.trim).filter(_.nonEmpty)
      conf.set(key, (listed :+ classOf[TsudfExtensions].getName).distinct.mkString(","))
      Settings.validate(conf)
      Workers.validateSettings()
      WorkerSizing.reserveContainerMemory(conf)
      SecretVault.redactSetStatements(conf)
      StaticModules.load(spark)
      SparkRedaction.configure(conf, StaticModules.sourceNames)
      spark.addSparkListener(ConnectSessions)
      JavaMap.of()
    }

    override def receive(message: Any): AnyRef = {
      TelemetryStore.receive(message.asInstanceOf[Array[Byte]])
      java.lang.Boolean.TRUE
    }

    override def shutdown(): Unit = Workers.stop()
  }

  def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {
    override def init(context: PluginContext, extra: JavaMap[String, String]): Unit =
      TelemetrySender.startOnExecutor(context)

    override def shutdown(): Unit = Workers.stop()
  }
}
