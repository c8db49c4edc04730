package tsudf.spark.telemetry

import java.util.concurrent.{Executors, TimeUnit}

import scala.util.control.NonFatal

import org.apache.spark.api.plugin.PluginContext
import org.slf4j.LoggerFactory
import tsudf.spark.proto.TelemetryEnvelope

/** Sends reports from this JVM to the driver, through the plugin's RPC. */
object TelemetrySender {
  private val log = LoggerFactory.getLogger(getClass)

  // None on the driver, which stores reports directly.
  @volatile private var executor: Option[PluginContext] = None

  private lazy val timer = Executors.newSingleThreadScheduledExecutor { action =>
    val thread = new Thread(action, "tsudf-reports")
    thread.setDaemon(true)
    thread
  }

  def startOnExecutor(context: PluginContext): Unit =
    executor = Option.when(context.executorID != "driver")(context)

  private[telemetry] def schedule(delayMs: Long)(action: Runnable): Unit =
    timer.schedule(action, delayMs, TimeUnit.MILLISECONDS): Unit

  /** Returns once the driver has the reports. Losing them never fails a task. */
  private[telemetry] def send(envelope: TelemetryEnvelope): Unit = {
    // A killed task's thread is interrupted, which would end the wait at once.
    var interrupted = Thread.interrupted()
    // Unlike `ask`, `send` is not ordered with the task's end.
    try executor.fold(TelemetryStore.add(envelope))(_.ask(envelope.toByteArray): Unit)
    catch {
      case _: InterruptedException => interrupted = true
      case NonFatal(error) => log.warn("The driver did not accept a function's telemetry", error)
    } finally if (interrupted) Thread.currentThread().interrupt()
  }
}
