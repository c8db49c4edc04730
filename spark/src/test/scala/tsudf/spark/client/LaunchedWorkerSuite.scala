package tsudf.spark.client

import java.io.File
import java.util.concurrent.TimeUnit

import scala.concurrent.duration._
import scala.jdk.StreamConverters._

import org.apache.spark.network.util.JavaUtils
import tsudf.spark.TsudfException
import tsudf.spark.testing.{QueryRun, SparkSuite, TestSpark}

class LaunchedWorkerSuite extends SparkSuite {
  test("queries run after a cleaner has removed the worker's directories") {
    assert(getRows("SELECT f(1)") == Seq("4"))
    val arguments =
      ProcessHandle.current.children.toScala(Seq).flatMap(_.info.arguments.orElse(Array.empty))
    val directories = arguments.flatMap("/.*/tsudf-\\d+".r.findFirstIn).distinct
    assert(directories.size == 2)
    directories.foreach(directory => JavaUtils.deleteRecursively(new File(directory)))
    // A new session needs a new thread, whose script was in one of the directories.
    assert(QueryRun.execute(TestSpark.createSession(), "SELECT f(1)").rows.get == Seq("4"))
  }

  test("a process that hangs at its start is killed at the deadline") {
    session
    val process = new ProcessBuilder("sleep", "600").start()
    assert(
      intercept[TsudfException](WorkerProgram.readFirstLine(process, 100.millis.fromNow)).getMessage
        .contains("connectTimeout"))
    assert(process.waitFor(10, TimeUnit.SECONDS))
  }
}
