package org.apache.spark.sql.tsudf

import org.apache.arrow.vector.types.pojo.Field
import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.parser.ParserInterface
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.util.ArrowUtils

/** Everything that differs between Spark's minor versions. 4.2 has no nanosecond timestamps. */
object SparkShim {
  val minorVersion = "4.2"

  def getCpuAmount(task: TaskContext): Double = task.cpus().toDouble

  def toArrowField(name: String, dataType: DataType, nullable: Boolean): Field =
    ArrowUtils.toArrowField(name, dataType, nullable, "UTC")

  object NanosTimestamp {
    def unapply(dataType: DataType): Option[(DataType, Int)] = None
  }

  def getMicrosAndNanos(
      row: SpecializedGetters,
      ordinal: Int,
      microsType: DataType): (Long, Short) =
    throw new UnsupportedOperationException("Spark 4.2 has no nanosecond timestamps")

  trait ParserAdditions extends ParserInterface {
    protected def delegate: ParserInterface
    protected def replaceCodeWithPlaceholders(script: String): (String, String => String)
  }
}
