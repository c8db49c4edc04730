package tsudf.spark.session

import java.util.{AbstractMap, Collections, Map => JavaMap, Set => JavaSet, UUID, WeakHashMap}
import java.util.regex.Pattern

import org.apache.spark.SparkConf
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.Settings

/**
 * Keeps a session's secrets out of its SQLConf. Spark copies every setting of a session into the
 * properties of each job, which go to the event log unredacted, and into Hadoop's configuration.
 * So the conf stores a random token for each secret, and only this vault can resolve the token.
 */
final class SecretVault {
  import SecretVault._

  // An entry lives as long as the conf of the session or of a clone refers to its token.
  private val valuesByToken = Collections.synchronizedMap(new WeakHashMap[String, String])
  private val protectedConfs =
    Collections.newSetFromMap(new WeakHashMap[SQLConf, java.lang.Boolean])

  /** Replaces each secret in `conf` with a token, now and whenever a secret is set later. */
  def protect(conf: SQLConf): Unit = synchronized {
    if (protectedConfs.add(conf)) {
      Internals.wrapSettingsMap(conf)(new TokenizingMap(_))
      for ((key, value) <- conf.getAllConfs if isSecretKey(key)) conf.setConfString(key, value)
    }
  }

  /** The secrets in `conf`, by name. */
  def readAll(conf: SQLConf): Map[String, String] = conf.getAllConfs.collect {
    case (key, stored) if isSecretKey(key) =>
      key.stripPrefix(Settings.SecretPrefix) -> resolveToken(stored)
  }

  private def resolveToken(stored: String): String = valuesByToken.getOrDefault(stored, stored)

  private def createToken(value: String): String = {
    val token = s"(secret ${UUID.randomUUID})"
    valuesByToken.put(token, value)
    token
  }

  /** `get` returns a secret's value, and a listing of all entries has its token. */
  private final class TokenizingMap(entries: JavaMap[String, String])
      extends AbstractMap[String, String] {
    override def put(key: String, value: String): String =
      entries.put(key, if (isSecretKey(key)) createToken(resolveToken(value)) else value)

    override def get(key: Any): String =
      if (isSecretKey(key.toString)) resolveToken(entries.get(key)) else entries.get(key)

    override def containsKey(key: Any): Boolean = entries.containsKey(key)
    override def remove(key: Any): String = entries.remove(key)
    def entrySet(): JavaSet[JavaMap.Entry[String, String]] = entries.entrySet()
  }
}

object SecretVault {
  private val SetStatementPattern = s"(?s:${Pattern.quote(Settings.SecretPrefix)}[^\\s=]*+\\s*+=.*)"

  def isSecretKey(key: String): Boolean = key.startsWith(Settings.SecretPrefix)

  /**
   * Spark's servers and its shell copy a statement's text into the UI and the event log before any
   * parser sees it. This adds `SET spark.tsudf.secret.name = value` to the text that they redact.
   */
  def redactSetStatements(conf: SparkConf): Unit = {
    val key = SQLConf.SQL_STRING_REDACTION_PATTERN.key
    val configured = conf.getOption(key).orElse(conf.getOption("spark.redaction.string.regex"))
    conf.set(key, (SetStatementPattern +: configured.toSeq).mkString("|"))
  }
}
