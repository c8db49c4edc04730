package tsudf.spark.client

import java.lang.management.ManagementFactory

import com.sun.management.OperatingSystemMXBean
import org.apache.spark.{SparkConf, SparkEnv}
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.Settings

final case class WorkerSize(taskSlotCount: Int, memoryBytes: Long)

/** Fits a launched worker to the task slots of its JVM, and to the memory of its container. */
object WorkerSizing {
  private val BytesPerCore = 1L << 30
  private val ContainerBytesPerCore = 256L << 20

  /** Spark's own minimum for the JVM's memory outside the heap. */
  private val JvmOverheadBytes = 384L << 20

  def forThisJvm(): WorkerSize = {
    val system = ManagementFactory.getPlatformMXBean(classOf[OperatingSystemMXBean])
    // The total is the cgroup's limit, if the JVM is in a container.
    val unusedBytes = system.getTotalMemorySize - Runtime.getRuntime.maxMemory
    val isDriver = SparkEnv.get.executorId == "driver"
    computeSize(
      SparkEnv.get.conf,
      isDriver,
      System.getProperty("sun.java.command", ""),
      unusedBytes)
  }

  /** `nonHeapBytes` is the memory of the machine or container, less the JVM's maximum heap. */
  def computeSize(
      conf: SparkConf,
      isDriver: Boolean,
      commandLine: String,
      nonHeapBytes: Long): WorkerSize = {
    // A driver runs tasks only under a local master. An executor's real core count is on its
    // command line, also if `spark.executor.cores` is unset or a resource profile overrides it.
    val coreCount =
      if (isDriver) Internals.getLocalThreadCount(getMaster(conf)).max(1)
      else
        " --cores (\\d+)".r
          .findFirstMatchIn(commandLine)
          .fold(getExecutorCoreCount(conf))(_.group(1).toInt)
    val offHeapBytes =
      if (!conf.getBoolean("spark.memory.offHeap.enabled", defaultValue = false)) 0L
      else conf.getSizeAsBytes("spark.memory.offHeap.size", "0")
    WorkerSize(
      (coreCount / conf.getDouble("spark.task.cpus", 1)).toInt.max(1),
      Settings.WorkerMemory
        .readFrom(conf)
        .getOrElse(fitBudget(coreCount, nonHeapBytes - offHeapBytes - JvmOverheadBytes))
    )
  }

  /**
   * YARN and Kubernetes kill a container that exceeds its memory. If `conf` sets the executors'
   * overhead, the worker's budget is fitted into it. Otherwise the overhead grows by the budget.
   */
  def reserveContainerMemory(conf: SparkConf): Unit = {
    val master = getMaster(conf)
    val launchesWorker = Settings.WorkerAddress.readFrom(conf).forall(_.isEmpty)
    if (launchesWorker && (master == "yarn" || master.startsWith("k8s://"))) {
      val coreCount = getExecutorCoreCount(conf)
      val jvmBytes = computeDefaultOverheadBytes(conf)
      val configuredOverhead = conf
        .getOption("spark.executor.memoryOverhead")
        .map(_ => conf.getSizeAsMb("spark.executor.memoryOverhead") << 20)
      val budgetBytes = Settings.WorkerMemory.readFrom(conf).getOrElse {
        configuredOverhead.fold((coreCount + 1) * ContainerBytesPerCore) { overheadBytes =>
          fitBudget(coreCount, overheadBytes - jvmBytes)
        }
      }
      conf.set(Settings.WorkerMemory.key, s"${budgetBytes >> 20}m")
      // Spark ignores this minimum where `spark.executor.memoryOverhead` is set.
      conf.set("spark.executor.minMemoryOverhead", s"${(jvmBytes + budgetBytes) >> 20}m")
    }
  }

  private def fitBudget(coreCount: Int, availableBytes: Long): Long =
    (coreCount * BytesPerCore).min(availableBytes).max(Settings.MinWorkerMemoryBytes)

  private def computeDefaultOverheadBytes(conf: SparkConf): Long = {
    val factor = Seq("spark.executor.memoryOverheadFactor", "spark.kubernetes.memoryOverheadFactor")
      .flatMap(conf.getOption)
      .headOption
      .fold(0.1)(_.toDouble)
    val minimumMiB =
      conf.getSizeAsMb("spark.executor.minMemoryOverhead", s"${JvmOverheadBytes >> 20}m")
    (Internals.getExecutorMemoryMiB(conf) * factor).toLong.max(minimumMiB) << 20
  }

  private def getMaster(conf: SparkConf) = conf.get("spark.master", "")

  private def getExecutorCoreCount(conf: SparkConf) = conf.getInt("spark.executor.cores", 1)
}
