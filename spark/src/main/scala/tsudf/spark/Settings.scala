package tsudf.spark

import java.util.Locale

import scala.collection.mutable
import scala.concurrent.duration._
import scala.util.Try

import org.apache.spark.{SparkConf, SparkEnv}
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.proto.ProfileMode

/** Parses the text of a setting. `parse` returns None for text that does not match `expected`. */
final class SettingType[T](val expected: String)(val parse: String => Option[T])

/** A Spark setting that tsudf reads. `default` is None if the caller computes the default. */
sealed abstract class Setting[T](
    val key: String,
    valueType: SettingType[T],
    val default: Option[String]) {

  protected final def parse(configured: Option[String]): Option[T] =
    configured.map(_.trim).filter(_.nonEmpty).orElse(default).map { text =>
      valueType.parse(text).getOrElse {
        throw new InvalidStatementException(s"$key must be ${valueType.expected}, not '$text'.")
      }
    }
}

/** A setting that is read from the SparkConf alone, so that `SET` cannot change it. */
final class StaticSetting[T](key: String, valueType: SettingType[T], default: Option[String])
    extends Setting(key, valueType, default) {
  def readFrom(conf: SparkConf): Option[T] = parse(conf.getOption(key))
  def option: Option[T] = readFrom(SparkEnv.get.conf)
  def value: T = option.get
}

/** A setting that each session can change. */
final class SessionSetting[T](key: String, valueType: SettingType[T], default: String)
    extends Setting(key, valueType, Some(default)) {
  def readFrom(conf: SQLConf): T = parse(Option(conf.getConfString(key, null))).get
}

/** The registry of all settings. A test compares it with the tables in docs/operations.md. */
object Settings {
  val MinWorkerMemoryBytes: Long = 256L << 20

  /** Each key with this prefix is a secret: see `SecretVault`. */
  val SecretPrefix = "spark.tsudf.secret."

  private val registered = mutable.ArrayBuffer.empty[Setting[_]]

  private val text = new SettingType[String]("text")(Some(_))
  private val flag = new SettingType[Boolean]("true or false")(_.toBooleanOption)
  private val list = new SettingType[Seq[String]]("a list separated by commas")(text =>
    Some(text.split(',').toSeq.map(_.trim).filter(_.nonEmpty)))
  private val duration =
    new SettingType[FiniteDuration]("a positive time with its unit, such as 30s or 10min")(text =>
      Try(JavaUtils.timeStringAsMs(text).millis).toOption
        .filter(_.length > 0 && text.exists(_.isLetter)))
  private val memory =
    new SettingType[Long](s"${MinWorkerMemoryBytes >> 20}m or more, with its unit")(text =>
      Try(JavaUtils.byteStringAsBytes(text)).toOption.filter(_ >= MinWorkerMemoryBytes))
  private val profileMode = new SettingType[ProfileMode]("off, cpu or memory")(text =>
    Try(ProfileMode.valueOf(s"PROFILE_MODE_${text.toUpperCase(Locale.ROOT)}")).toOption)

  val StallTimeout: SessionSetting[FiniteDuration] = session("stallTimeout", duration, "10min")
  val Profile: SessionSetting[ProfileMode] = session("profile", profileMode, "off")
  val HideValues: SessionSetting[Boolean] = session("hideValues", flag, "false")

  val Modules: StaticSetting[Seq[String]] = static("modules", list, Some(""))
  val SqlEnabled: StaticSetting[Boolean] = static("sql.enabled", flag, Some("true"))
  val WorkerMemory: StaticSetting[Long] = static("worker.memory", memory)
  val WorkerAddress: StaticSetting[Seq[String]] = static("worker.address", list, Some(""))
  val ConnectTimeout: StaticSetting[FiniteDuration] =
    static("worker.connectTimeout", duration, Some("30s"))
  val TokenFile: StaticSetting[String] = static("worker.tokenFile", text)
  val TlsEnabled: StaticSetting[Boolean] = static("worker.tls.enabled", flag)
  val TlsCaFile: StaticSetting[String] = static("worker.tls.caFile", text)
  val TlsCertFile: StaticSetting[String] = static("worker.tls.certFile", text)
  val TlsKeyFile: StaticSetting[String] = static("worker.tls.keyFile", text)

  def all: Seq[Setting[_]] = registered.toSeq

  /** Parses every static setting, so that an invalid value stops Spark's start. */
  def validate(conf: SparkConf): Unit = all.foreach {
    case setting: StaticSetting[_] => setting.readFrom(conf)
    case _ =>
  }

  private def session[T](name: String, valueType: SettingType[T], default: String) =
    register(new SessionSetting(s"spark.tsudf.$name", valueType, default))

  private def static[T](name: String, valueType: SettingType[T], default: Option[String] = None) =
    register(new StaticSetting(s"spark.tsudf.$name", valueType, default))

  private def register[S <: Setting[_]](setting: S): S = {
    registered += setting
    setting
  }
}
