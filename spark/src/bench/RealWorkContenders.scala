package tsudf.bench

import java.nio.file.{Files, Path}
import java.text.Normalizer
import java.util.Locale
import java.util.concurrent.ConcurrentHashMap
import java.util.regex.Pattern

import com.google.i18n.phonenumbers.PhoneNumberUtil
import com.networknt.schema.{InputFormat, OutputFormat, SchemaRegistry, SpecificationVersion}
import org.apache.spark.sql.SparkSession
import org.commonmark.parser.Parser
import org.commonmark.renderer.html.HtmlRenderer

final case class LogEntry(host: String, method: String, path: String, status: Int, size: Int)

/** The Scala UDFs that match bench/contenders/real-work/functions.ts. */
object RealWorkContenders {
  private val UserAgents = new ua_parser.Parser
  private val BrowserVersions = new ConcurrentHashMap[String, String]
  private val Phones = PhoneNumberUtil.getInstance
  private val OrderSchema = SchemaRegistry
    .withDefaultDialect(SpecificationVersion.DRAFT_7)
    .getSchema(Files.readString(Path.of("bench/contenders/real-work/order.schema.json")))
  private val Markdown = Parser.builder.build
  private val Html = HtmlRenderer.builder.build
  private val LogLine = """(\S+) \S+ \S+ \[[^\]]+\] "(\w+) (\S+) [^"]+" (\d+) (\d+)""".r
  private val Marks = Pattern.compile("\\p{M}")
  private val NonLetters = Pattern.compile("[^a-z]+")
  private val GeohashDigits = "0123456789bcdefghjkmnpqrstuvwxyz"

  def register(spark: SparkSession): Unit = {
    val udf = spark.udf
    udf.register("jvm_browser_version", getBrowserVersion _)
    udf.register(
      "jvm_cached_browser_version",
      (header: String) => BrowserVersions.computeIfAbsent(header, getBrowserVersion))
    udf.register(
      "jvm_normalize_phone",
      (text: String) =>
        Phones.format(Phones.parse(text, "US"), PhoneNumberUtil.PhoneNumberFormat.E164))
    udf.register(
      "jvm_is_valid_order",
      (json: String) =>
        OrderSchema.validate(json, InputFormat.JSON, OutputFormat.BOOLEAN).booleanValue)
    udf.register("jvm_render_markdown", (text: String) => Html.render(Markdown.parse(text)))
    udf.register("jvm_parse_log", parseLog _)
    udf.register("jvm_clean_name", cleanName _)
    udf.register("jvm_geohash", computeGeohash _)
  }

  private def getBrowserVersion(header: String): String = UserAgents.parseUserAgent(header).major

  private def parseLog(line: String): LogEntry = {
    val LogLine(host, method, path, status, size) = line: @unchecked
    LogEntry(host, method, path, status.toInt, size.toInt)
  }

  private def cleanName(name: String): String = {
    val letters = Marks.matcher(Normalizer.normalize(name, Normalizer.Form.NFKD)).replaceAll("")
    NonLetters.matcher(letters.toLowerCase(Locale.ROOT)).replaceAll(" ").trim
  }

  private def computeGeohash(latitude: Double, longitude: Double): String = {
    val y = ((latitude + 90) / 180 * (1 << 20)).toInt
    val x = ((longitude + 180) / 360 * (1 << 20)).toInt
    val digits = new Array[Char](8)
    var (bit, digit) = (0, 0)
    while (bit < 40) {
      digit = digit << 1 | (if (bit % 2 == 0) x else y) >> (19 - bit / 2) & 1
      if (bit % 5 == 4) digits(bit / 5) = GeohashDigits.charAt(digit & 31)
      bit += 1
    }
    new String(digits)
  }
}
