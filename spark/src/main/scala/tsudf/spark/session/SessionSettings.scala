package tsudf.spark.session

import java.nio.charset.StandardCharsets.UTF_8
import java.security.SecureRandom
import java.util.HexFormat
import javax.crypto.Mac
import javax.crypto.spec.SecretKeySpec

import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.Settings
import tsudf.spark.proto.ProfileMode

/**
 * The values of a session that a stream needs, read on the driver when a query starts. Two
 * instances are equal if a function must return the same results under both, because Spark's cache
 * compares them as a part of the plan. No plan shows them.
 *
 * @param sessionKey
 *   the session that receives the stream's telemetry
 * @param threadKey
 *   a worker thread serves only streams with the same key
 * @param filesDirectory
 *   the subdirectory in which Spark keeps the files that were added to the session alone
 */
final class SessionSettings private (
    val sessionKey: String,
    val threadKey: String,
    val timeZone: String,
    val stallTimeoutMs: Long,
    val profile: ProfileMode,
    val hidesValues: Boolean,
    val secrets: Map[String, String],
    val filesDirectory: Option[String])
    extends Serializable {
  private val identity = (threadKey, timeZone, SessionSettings.computeDigest(secrets))

  def withSecrets(values: Map[String, String]): SessionSettings =
    new SessionSettings(
      sessionKey,
      threadKey,
      timeZone,
      stallTimeoutMs,
      profile,
      hidesValues,
      values,
      filesDirectory)

  /** The settings for a function that the session `ownerKey` registered. */
  def isolatedFor(ownerKey: String): SessionSettings =
    new SessionSettings(
      sessionKey,
      s"$sessionKey/$ownerKey",
      timeZone,
      stallTimeoutMs,
      profile,
      hidesValues,
      Map.empty,
      None)

  override def equals(other: Any): Boolean = other match {
    case settings: SessionSettings => settings.identity == identity
    case _ => false
  }
  override def hashCode: Int = identity.hashCode
  override def toString: String = "settings"
}

object SessionSettings {
  private val DigestAlgorithm = "HmacSHA256"

  // The key never leaves the driver, so a plan's hash code cannot confirm a guess at a secret.
  private lazy val digestKey = {
    val bytes = new Array[Byte](32)
    new SecureRandom().nextBytes(bytes)
    new SecretKeySpec(bytes, DigestAlgorithm)
  }

  def apply(sessionKey: String, conf: SQLConf): SessionSettings = new SessionSettings(
    sessionKey,
    threadKey = sessionKey,
    conf.sessionLocalTimeZone,
    Settings.StallTimeout.readFrom(conf).toMillis,
    Settings.Profile.readFrom(conf),
    Settings.HideValues.readFrom(conf),
    secrets = Map.empty,
    Internals.getActiveSessionUuid
  )

  private def computeDigest(secrets: Map[String, String]): String =
    if (secrets.isEmpty) ""
    else {
      val mac = Mac.getInstance(DigestAlgorithm)
      mac.init(digestKey)
      for ((name, value) <- secrets.toSeq.sorted; text <- Seq(name, value))
        mac.update(s"${text.length}:$text".getBytes(UTF_8))
      HexFormat.of.formatHex(mac.doFinal())
    }
}
