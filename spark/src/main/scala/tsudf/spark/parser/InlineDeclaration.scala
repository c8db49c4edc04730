package tsudf.spark.parser

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Alias, Expression}
import org.apache.spark.sql.catalyst.plans.logical.{OneRowRelation, Project}
import org.apache.spark.sql.catalyst.util.CharVarcharUtils.replaceCharVarcharWithString
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{DayTimeIntervalType, StructField, YearMonthIntervalType}
import tsudf.spark.InvalidStatementException
import tsudf.spark.analysis.ArgumentCasts
import tsudf.spark.arrow.{Layout, Schemas}
import tsudf.spark.catalog.Parameter
import tsudf.spark.catalog.kinds.UdfKind
import tsudf.spark.proto.Signature

/** The part of a `CREATE FUNCTION` statement that precedes the body. */
final case class InlineDeclaration(
    name: String,
    arguments: Seq[StructField],
    defaults: Seq[Option[Expression]],
    results: Seq[StructField],
    kind: UdfKind,
    deterministic: Boolean = true,
    memoize: Boolean = false,
    calledOnNull: Boolean = true,
    comment: String = "") {

  def toSignature: Signature = Signature.newBuilder
    .setName(name)
    .setKind(kind.proto)
    .setArguments(Schemas.encode(arguments.map(toStoredField(_).copy(nullable = calledOnNull))))
    .setResults(Schemas.encode(storedResults))
    .setDeterministic(deterministic)
    .setMemoize(memoize)
    .setComment(comment)
    .build

  def storedResults: Seq[StructField] = results.map(toStoredField)

  def resolveParameters(session: SparkSession): Seq[Parameter] = {
    val resolver = session.sessionState.conf.resolver
    for (fields <- Seq(arguments, results); field <- fields)
      if (fields.count(other => resolver(other.name, field.name)) > 1)
        throw new InvalidStatementException(s"$name declares `${field.name}` twice.")
    arguments.map(toStoredField).lazyZip(defaults).map { (argument, default) =>
      val value = default.map { expression =>
        val subject = s"The default of `${argument.name}`"
        ArgumentCasts.convert(resolveDefault(session, expression), argument.dataType, subject)
      }
      Parameter(argument.name, argument.dataType, calledOnNull, value)
    }
  }

  private def resolveDefault(session: SparkSession, default: Expression): Expression = {
    val query = Project(Seq(Alias(default, "default")()), OneRowRelation())
    session.sessionState.executePlan(query).analyzed match {
      case Project(Seq(Alias(value, _)), _: OneRowRelation) => value
      case _ =>
        throw new InvalidStatementException(s"$name cannot have the default ${default.sql}.")
    }
  }

  /** JavaScript has one string type, and a duration always has all of its fields. */
  private def toStoredField(field: StructField): StructField = {
    val dataType = Internals.transformType(replaceCharVarcharWithString(field.dataType)) {
      case _: DayTimeIntervalType => DayTimeIntervalType()
      case _: YearMonthIntervalType => YearMonthIntervalType()
    }
    if (!Layout.isSupported(dataType))
      throw new InvalidStatementException(
        s"A TypeScript function cannot take or return ${field.dataType.sql}.")
    StructField(field.name, dataType, field.nullable)
  }
}
