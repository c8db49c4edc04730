package tsudf.spark.catalog

import scala.jdk.CollectionConverters._

import org.apache.spark.SparkContext
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.Settings
import tsudf.spark.proto.FunctionKind
import tsudf.spark.session.{SessionFunctions, SessionSettings}

/** The modules of `spark.tsudf.modules`. They load at start-up, so an error in one stops Spark. */
object StaticModules {
  @volatile private var getFunctions: () => Seq[FunctionDescriptor] = () => Nil
  @volatile private var loadedSourceNames: Seq[String] = Nil

  def load(context: SparkContext): Unit = {
    lazy val settings = {
      val conf = new SQLConf
      val key = Settings.StallTimeout.key
      context.getConf.getOption(key).foreach(conf.setConfString(key, _))
      SessionSettings("static modules", conf)
    }
    val bundles =
      Settings.Modules.value.map(ModuleLoader.loadFile(_, context.hadoopConfiguration, settings))
    val descriptions = bundles.flatMap(_.description.getFunctionsList.asScala)
    SessionFunctions.checkStaticNames(descriptions.map(_.getName))
    loadedSourceNames =
      descriptions.filter(_.getKind == FunctionKind.FUNCTION_KIND_SOURCE).map(_.getName)
    // The context cannot broadcast until it has started.
    lazy val functions = bundles.flatMap(_.broadcastFunctions(context))
    getFunctions = () => functions
  }

  def functions: Seq[FunctionDescriptor] = getFunctions()

  def sourceNames: Seq[String] = loadedSourceNames
}
