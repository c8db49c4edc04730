package tsudf.bench

import java.math.BigDecimal
import java.time.Instant
import java.util.Locale
import java.util.regex.Pattern

import com.fasterxml.jackson.databind.ObjectMapper
import org.apache.spark.sql.expressions.Aggregator
import org.apache.spark.sql.functions.udaf
import org.apache.spark.sql.{Encoder, Encoders, SparkSession}
import org.apache.spark.types.variant.Variant
import org.apache.spark.unsafe.types.VariantVal

final case class Box(label: String, width: Double, height: Double)
final case class Area(label: String, area: Double)
final case class Sum(sum: Double, n: Int)

/** The Scala UDF of each workload. `npm run bench` compiles this file; the plugin excludes it. */
object ScalaContenders {
  private val Mailbox =
    ThreadLocal.withInitial(() => Pattern.compile("(?<!\\w)(\\w++)@").matcher(""))
  private val Json = new ObjectMapper
  private val Tax = new BigDecimal("1.19")
  private val Names = Array.tabulate(100000)(key => "x" * (46 - s"$key".length) + key)

  def register(spark: SparkSession): Unit = {
    RealWorkContenders.register(spark)
    val udf = spark.udf
    udf.register("jvm_plus_one", (n: Long) => n + 1)
    udf.register("jvm_upper", (s: String) => if (s == null) null else s.toUpperCase(Locale.ROOT))
    udf.register("jvm_mailbox", mailbox _)
    udf.register("jvm_country", (json: String) => Json.readTree(json).at("/user/country").asText)
    udf.register("jvm_with_tax", (price: BigDecimal) => price.multiply(Tax))
    udf.register("jvm_later", (at: Instant) => at.plusSeconds(90 * 60))
    udf.register("jvm_area", (box: Box) => Area(box.label, box.width * box.height))
    udf.register("jvm_norm", norm _)
    udf.register("jvm_positive", (counts: Map[String, Int]) => counts.filter(_._2 > 0))
    udf.register("jvm_variant_country", variantCountry _)
    udf.register("jvm_tidy", tidy _)
    udf.register("jvm_word_count", (text: String) => text.split(" ", -1).length)
    udf.register("jvm_distance", (x: Double, y: Double) => math.sqrt(x * x + y * y))
    udf.register("jvm_lookup", (key: Int) => Names(key))
    udf.register("jvm_mean", udaf(Mean))
    for (k <- 0 until 50) udf.register(s"jvm_add_$k", (n: Int) => n + k)
  }

  private def mailbox(text: String): String = {
    val matcher = Mailbox.get.reset(text)
    if (matcher.find()) matcher.group(1) else null
  }

  private def norm(embedding: Array[Float]): Double = {
    var sum = 0.0
    var i = 0
    while (i < embedding.length) {
      sum += embedding(i).toDouble * embedding(i)
      i += 1
    }
    math.sqrt(sum)
  }

  private def variantCountry(event: VariantVal): String =
    new Variant(event.getValue, event.getMetadata)
      .getFieldByKey("user")
      .getFieldByKey("country")
      .getString

  private def tidy(text: String): String =
    if (text == null) null else text.trim.toLowerCase(Locale.ROOT)

  private object Mean extends Aggregator[Double, Sum, Double] {
    def zero: Sum = Sum(0, 0)
    def reduce(state: Sum, x: Double): Sum = Sum(state.sum + x, state.n + 1)
    def merge(a: Sum, b: Sum): Sum = Sum(a.sum + b.sum, a.n + b.n)
    def finish(state: Sum): Double = state.sum / state.n
    def bufferEncoder: Encoder[Sum] = Encoders.product
    def outputEncoder: Encoder[Double] = Encoders.scalaDouble
  }
}
