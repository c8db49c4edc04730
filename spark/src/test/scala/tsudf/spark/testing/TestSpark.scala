package tsudf.spark.testing

import java.nio.file.{Files, Path}

import org.apache.spark.sql.classic.SparkSession
import tsudf.spark.TsudfPlugin

/** The local Spark that all suites share, with the plugin and its real worker. */
object TestSpark {
  val directory: Path = Files.createTempDirectory("tsudf-test-")

  private lazy val root: SparkSession = SparkSession
    .builder()
    .master("local[2]")
    .config("spark.plugins", classOf[TsudfPlugin].getName)
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.planChangeValidation", "true")
    // On these small inputs, compiling generated code would take most of the time.
    .config("spark.sql.codegen.wholeStage", "false")
    .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
    .config("spark.sql.shuffle.partitions", "3")
    // Each sort and hash aggregate allocates and clears a page, which is otherwise 32 MB.
    .config("spark.buffer.pageSize", "1m")
    .config("spark.sql.warehouse.dir", directory.toString)
    .getOrCreate()

  /** A new session with the functions of the resource `fileName`. */
  def createSession(fileName: String = "functions.ts"): SparkSession = {
    val source = Files.readString(Path.of("src/test/resources", fileName))
    val session = root.newSession()
    session.sql("CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS ?", Array(source))
    session
  }

  /** A new session with those functions as Scala UDFs. */
  def createJvmSession(): SparkSession = {
    val session = root.newSession()
    JvmFunctions.register(session)
    session
  }

  def withSettings[T](session: SparkSession, settings: (String, Any)*)(body: => T): T = {
    val previous = settings.map { case (key, _) => key -> session.conf.getAll.get(key) }
    for ((key, value) <- settings) session.conf.set(key, value.toString)
    try body
    finally
      for ((key, value) <- previous) value.fold(session.conf.unset(key))(session.conf.set(key, _))
  }

  sys.addShutdownHook(new scala.reflect.io.Directory(directory.toFile).deleteRecursively(): Unit)
}
