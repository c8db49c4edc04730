package org.apache.spark.sql.tsudf

import org.apache.arrow.vector.types.pojo.Field
import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.parser.{
  ParserInterface,
  SqlStatementSplitResult,
  TemporalIdentifier
}
import org.apache.spark.sql.types._
import org.apache.spark.sql.util.ArrowUtils

/** Everything that differs between Spark's minor versions. */
object SparkShim {
  val minorVersion = "4.3"

  def getCpuAmount(task: TaskContext): Double = task.cpuAmount().toDouble

  def toArrowField(name: String, dataType: DataType, nullable: Boolean): Field =
    ArrowUtils.toArrowField(name, dataType, nullable, "UTC", losslessInternalTypes = true)

  /** A nanosecond timestamp type, as the microsecond type that it refines and its precision. */
  object NanosTimestamp {
    def unapply(dataType: DataType): Option[(DataType, Int)] = dataType match {
      case nanos: TimestampLTZNanosType => Some((TimestampType, nanos.precision))
      case nanos: TimestampNTZNanosType => Some((TimestampNTZType, nanos.precision))
      case _ => None
    }
  }

  def getMicrosAndNanos(
      row: SpecializedGetters,
      ordinal: Int,
      microsType: DataType): (Long, Short) = {
    val value =
      if (microsType == TimestampType) row.getTimestampLTZNanos(ordinal)
      else row.getTimestampNTZNanos(ordinal)
    (value.epochMicros, value.nanosWithinMicro)
  }

  trait ParserAdditions extends ParserInterface {
    protected def delegate: ParserInterface

    /** Returns `script` without its TypeScript, and a function that restores it in a statement. */
    protected def replaceCodeWithPlaceholders(script: String): (String, String => String)

    override def parseTemporalTableIdentifier(text: String): TemporalIdentifier =
      delegate.parseTemporalTableIdentifier(text)

    override def splitStatements(script: String): SqlStatementSplitResult = {
      val (withoutCode, restoreCode) = replaceCodeWithPlaceholders(script)
      val split = delegate.splitStatements(withoutCode)
      split.copy(
        split.completeStatements.map(part => part.copy(statement = restoreCode(part.statement))),
        restoreCode(split.partialStatement))
    }
  }
}
