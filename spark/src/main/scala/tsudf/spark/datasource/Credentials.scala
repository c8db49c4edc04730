package tsudf.spark.datasource

import java.net.URLDecoder
import java.nio.charset.StandardCharsets.UTF_8

import scala.util.Try

import org.apache.spark.SparkEnv
import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.unsafe.types.VariantVal

/** Recognizes the options that contain credentials, by their names and by the form of a value. */
object Credentials {
  val Mask = "[secret]"

  // A test compares these two with the patterns in src/common/credentials.ts.
  private[datasource] val Keywords =
    "(?i:secret|passw(?:or)?d|passphrase|pwd|token(?!iz)|credential|authorization|" +
      "auth(?-i:(?![a-z]|OR))|cookie|signature|(?:api|access|account|private|license)[._-]?key)"
  private val DescriptiveSuffix =
    "(?i:type|mode|name|file|path|url|provider|mechanism|column|field)$"

  private[datasource] val KeywordInitials = "aclpst"
  private[datasource] val Unquoted = """[^\s&;'"]+"""
  private[datasource] val NameEnd = s"$Keywords[\\w.-]{0,40}+"
  private[datasource] val UrlPassword = """://[^\s/:@'"]{0,128}+:([^\s/'"]{1,512})(?=@)"""
  private[datasource] val UrlKey = """[?&](?i:key|sig)="""
  private val NamePattern = Keywords.r
  private val DescriptivePattern = DescriptiveSuffix.r

  /** The credentials in a URL, a connection string, JSON text or a header, each as group 1. */
  private val EmbeddedPatterns = Seq(
    UrlPassword,
    s"""(?:$NameEnd=|$UrlKey)($Unquoted)""",
    s"""$NameEnd"\\s*:\\s*"([^"]+)""",
    s"(?m)^[\\w-]{0,40}?$NameEnd: ++(.+)"
  ).map(_.r)

  /** The token after a scheme such as `Bearer`, or a cookie's value. An error may quote only that. */
  private val PartPattern = """(?:^[A-Za-z]++ (?=\S++$)|(?:^|; ?)[\w.-]++=)([^\s;]{8,})""".r

  /** Returns the credentials in `options`, which are names with their values. */
  def findAll(options: Seq[(String, Literal)]): Seq[String] = options
    .flatMap { case (name, value) =>
      findIn(
        CatalystTypeConverters.convertToScala(value.value, value.dataType),
        isCredentialName(name))
    }
    .flatMap(credential =>
      credential +: PartPattern.findAllMatchIn(credential).map(_.group(1)).toSeq)
    .filter(_.nonEmpty)
    .distinct

  private def findIn(value: Any, isCredential: Boolean): Seq[String] = {
    def findInEntries(entries: Iterable[(Any, Any)]) = entries.toSeq.flatMap { case (key, item) =>
      findIn(item, isCredential || isCredentialName(key.toString))
    }
    value match {
      case text: String if isCredential => Seq(text)
      case text: String =>
        val matches = EmbeddedPatterns.flatMap(_.findAllMatchIn(text).map(_.group(1)))
        matches.flatMap(encoded => encoded +: Try(URLDecoder.decode(encoded, UTF_8)).toOption.toSeq)
      case bytes: Array[Byte] => findIn(new String(bytes, UTF_8), isCredential)
      case variant: VariantVal => findIn(variant.toString, isCredential)
      case row: Row => findInEntries(row.schema.fieldNames.toSeq.zip(row.toSeq))
      case map: collection.Map[_, _] => findInEntries(map)
      case items: collection.Seq[_] => items.toSeq.flatMap(findIn(_, isCredential))
      case _ => Nil
    }
  }

  /** A name such as `secretName` or `tokenFile` only describes a credential. */
  private def isCredentialName(name: String): Boolean =
    DescriptivePattern.findFirstIn(name).isEmpty &&
      (NamePattern +: SparkEnv.get.conf.getOption("spark.redaction.regex").map(_.r).toSeq)
        .exists(_.findFirstIn(name).isDefined)
}
