package tsudf.spark.telemetry

import java.util.concurrent.ConcurrentHashMap

import org.apache.spark.sql.catalyst.InternalRow
import tsudf.spark.proto.TelemetryEnvelope

/** One session's logs, statistics and profiles, in the driver's memory. */
final class TelemetryStore {
  private val logs = new LogStore
  private val stats = new StatsStore
  private val profiles = new ProfileStore

  def add(envelope: TelemetryEnvelope): Unit = synchronized {
    envelope.getReportsList.forEach { report =>
      report.getLogsList.forEach(logs.add(envelope, _))
      report.getStatsList.forEach(stats.add(envelope, _))
      report.getLinesList.forEach(profiles.add(envelope, _))
      report.getStacksList.forEach(profiles.add(envelope, _))
    }
  }

  def trim(maxBytes: Long): Unit = synchronized {
    logs.trim(maxBytes / 2)
    stats.trim(maxBytes / 8)
    profiles.trim(maxBytes * 3 / 8)
  }

  def logRows: Seq[InternalRow] = synchronized(logs.rows)
  def statsRows: Seq[InternalRow] = synchronized(stats.rows)
  def profileLineRows: Seq[InternalRow] = synchronized(profiles.profileLineRows)
  def profileStackRows: Seq[InternalRow] = synchronized(profiles.profileStackRows)
}

/** The driver's stores, by session key. */
object TelemetryStore {
  private val MaxSessionBytes = 64L << 20
  private val MaxTotalBytes = Runtime.getRuntime.maxMemory / 8

  // A session has None until its first report, and only then counts toward `MaxTotalBytes`.
  private val storesBySession = new ConcurrentHashMap[String, Option[TelemetryStore]]
  private var reportingCount = 0

  def open(sessionKey: String): Unit = storesBySession.putIfAbsent(sessionKey, None): Unit

  /** Frees a session's store. Reports that arrive for it later are ignored. */
  def close(sessionKey: String): Unit = synchronized {
    if (Option(storesBySession.remove(sessionKey)).flatten.isDefined) reportingCount -= 1
  }

  /** Stores a message from an executor's `TelemetrySender`. */
  def receive(message: Array[Byte]): Unit = add(TelemetryEnvelope.parseFrom(message))

  private[telemetry] def add(envelope: TelemetryEnvelope): Unit = synchronized {
    val sessionKey = envelope.getSessionKey
    if (storesBySession.get(sessionKey) == None) {
      storesBySession.put(sessionKey, Some(new TelemetryStore))
      reportingCount += 1
      storesBySession.values.forEach(_.foreach(_.trim(maxBytesPerSession)))
    }
    find(sessionKey).foreach { store =>
      store.add(envelope)
      store.trim(maxBytesPerSession)
    }
  }

  def find(sessionKey: String): Option[TelemetryStore] =
    storesBySession.getOrDefault(sessionKey, None)

  private def maxBytesPerSession: Long = MaxSessionBytes.min(MaxTotalBytes / reportingCount)
}
