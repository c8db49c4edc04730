package tsudf.spark.client

import org.apache.spark.SparkConf
import org.scalatest.funsuite.AnyFunSuite

class WorkerSizingSuite extends AnyFunSuite {
  private val GiB = 1L << 30

  private def createConf(settings: (String, String)*) = new SparkConf(false).setAll(settings)

  test("on a large host, the worker fits the task slots") {
    def computeSize(master: String, commandLine: String, settings: (String, String)*) =
      WorkerSizing.computeSize(
        createConf(settings :+ "spark.master" -> master: _*),
        commandLine.isEmpty,
        commandLine,
        200 * GiB)
    assert(computeSize("local[2]", "") == WorkerSize(2, 2 * GiB))
    assert(computeSize("yarn", "") == WorkerSize(1, GiB))
    assert(
      computeSize("spark://host", "Backend --cores 6", "spark.task.cpus" -> "2") == WorkerSize(
        3,
        6 * GiB))
  }

  test("in a small container, the budget is what the JVM leaves") {
    val size =
      WorkerSizing.computeSize(createConf("spark.master" -> "local[4]"), isDriver = true, "", GiB)
    assert(size.memoryBytes == (1024L - 384 << 20))
  }

  test("on YARN and Kubernetes the overhead grows by the budget, unless it is set") {
    def reserve(settings: (String, String)*) = {
      val conf = createConf(
        ("spark.executor.cores" -> "3") +: ("spark.executor.memory" -> "10g") +: settings: _*)
      WorkerSizing.reserveContainerMemory(conf)
      (
        conf.getOption("spark.tsudf.worker.memory"),
        conf.getOption("spark.executor.minMemoryOverhead"))
    }
    assert(reserve("spark.master" -> "yarn") == (Some("1024m"), Some("2048m")))
    assert(
      reserve("spark.master" -> "k8s://host", "spark.executor.memoryOverhead" -> "1536")._1
        .contains("512m"))
    assert(
      reserve("spark.master" -> "yarn", "spark.tsudf.worker.address" -> "unix:/a") == (None, None))
  }
}
