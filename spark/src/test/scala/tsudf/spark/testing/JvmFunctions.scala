package tsudf.spark.testing

import java.lang.{Boolean => JavaBoolean, Long => JavaLong}
import java.util.concurrent.ConcurrentHashMap

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.{Encoder, Encoders, SparkSession}
import org.apache.spark.sql.expressions.Aggregator
import org.apache.spark.sql.functions.udaf

/** The functions of functions.ts as Scala UDFs that count their calls. */
object JvmFunctions {
  private val callCounts = new ConcurrentHashMap[String, Long]

  /** Returns the calls of each function since the previous time. */
  def takeCallCounts(): Map[String, Long] =
    try callCounts.asScala.toMap
    finally callCounts.clear()

  def register(session: SparkSession): Unit = {
    // With a primitive parameter, Spark would add a NULL check that evaluates the argument twice.
    def registerUnary(name: String)(run: Long => Long) =
      session.udf.register(
        name,
        (x: JavaLong) => if (x == null) null else count[JavaLong](name)(run(x)))
    registerUnary("f")(x => (x * 3 + 1) % 11)
    registerUnary("f_async")(x => (x + 2) % 13)
    registerUnary("f_vector")(x => x * x % 7)
    registerUnary("f_memoized")(x => (x + 5) % 9)
    registerUnary("identity")(x => x)
    registerUnary("invert")(100 / _)
    session.udf.register(
      "add",
      (a: JavaLong, b: JavaLong) =>
        if (a == null || b == null) null else count[JavaLong]("add")(a + b))
    session.udf.register(
      "first_odd",
      (a: JavaLong, b: JavaLong) => count("first_odd")(if (a != null && a % 2 != 0) a else b))
    session.udf.register(
      "is_nonzero",
      (x: JavaLong) => if (x == null) null else count[JavaBoolean]("is_nonzero")(x != 0))
    session.udf.register(
      "is_numeric",
      (text: String) =>
        if (text == null) null else count[JavaBoolean]("is_numeric")(text.matches("\\d+")))
    session.udf.register("total", udaf(Total, Encoders.LONG))
  }

  private def count[T](name: String)(result: => T): T = {
    callCounts.merge(name, 1, _ + _)
    result
  }

  private object Total extends Aggregator[JavaLong, Long, Long] {
    def zero: Long = 0
    def reduce(sum: Long, x: JavaLong): Long = if (x == null) sum else count("total")(sum + x)
    def merge(a: Long, b: Long): Long = a + b
    def finish(sum: Long): Long = sum
    def bufferEncoder: Encoder[Long] = Encoders.scalaLong
    def outputEncoder: Encoder[Long] = Encoders.scalaLong
  }
}
