package tsudf.spark.client

import java.util.concurrent.{CompletableFuture, TimeUnit}

import scala.collection.mutable
import scala.concurrent.duration._

/**
 * A stream that later tasks of the same Spark stage may continue, because opening a stream costs
 * more than running a tiny task. It accepts tasks only for a short time, so that it does not keep a
 * thread from other work, a worker from draining, or the load from spreading over workers.
 */
private[client] final class ReusableStream(val key: Any, val handshake: StreamHandshake) {
  import ReusableStream._

  private val deadline = Lifetime.fromNow
  private lazy val expiry = CompletableFuture
    .delayedExecutor(deadline.timeLeft.toNanos, TimeUnit.NANOSECONDS)
    .execute(() => closeIdle(_ eq this))

  def acceptsTasks: Boolean = deadline.hasTimeLeft()

  /** Call it when the worker has confirmed the end of a task. */
  def release(): Unit = idleStreams.synchronized {
    if (!acceptsTasks) handshake.close()
    else {
      idleStreams += this
      expiry
    }
  }
}

private[client] object ReusableStream {
  private val Lifetime = 250.millis

  private val idleStreams = mutable.LinkedHashSet.empty[ReusableStream]

  def take(key: Any): Option[ReusableStream] = idleStreams.synchronized {
    val stream = idleStreams.find(stream =>
      stream.key == key && stream.acceptsTasks && stream.handshake.call.isHealthy)
    idleStreams --= stream
    stream
  }

  /** Returns when the streams' threads are free, so that a new stream does not start another. */
  def closeIdle(isSelected: ReusableStream => Boolean): Unit = idleStreams.synchronized {
    for (stream <- idleStreams.filter(isSelected)) {
      idleStreams -= stream
      stream.handshake.close()
    }
  }
}
