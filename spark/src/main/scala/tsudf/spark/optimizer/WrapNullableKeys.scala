package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.logical.Aggregate
import org.apache.spark.sql.types.{DataType, DecimalType}
import tsudf.spark.expressions.CollectAggregateStates

/**
 * Spark leaves the previous row's bytes under a NULL interval or nanosecond timestamp, and compares
 * keys as bytes, which splits the NULL group. A NULL element of an array has no such bytes.
 * {{{
 *   Aggregate [k], [k, f(x)]    =>    Aggregate [array(k)], [element_at(array(k), 1) AS k, f(x)]
 * }}}
 */
private object WrapNullableKeys {
  def apply(aggregate: Aggregate): Aggregate = {
    val keys = ExpressionSet(aggregate.groupingExpressions.filter(isAffected))
    def wrap(key: Expression) = CreateArray(Seq(key))
    def replace(expression: Expression): Expression = expression match {
      case _: AggregateExpression => expression
      case alias: Alias => alias.mapChildren(replace)
      case key if keys.contains(key) => ElementAt(wrap(key), Literal(1))
      case _ => expression.mapChildren(replace)
    }
    // The type of a streaming query's key is stored in its checkpoint.
    if (keys.isEmpty || aggregate.isStreaming || !hasTypeScriptAggregate(aggregate)) aggregate
    else
      aggregate.copy(
        aggregate.groupingExpressions.map(key => if (keys.contains(key)) wrap(key) else key),
        aggregate.aggregateExpressions.map {
          case key: Attribute if keys.contains(key) =>
            Alias(replace(key), key.name)(key.exprId, key.qualifier)
          case output => replace(output).asInstanceOf[NamedExpression]
        }
      )
  }

  private def isAffected(key: Expression): Boolean = key.nullable && hasReservedBytes(key.dataType)

  /** Spark reserves bytes for a large decimal too, but clears them. */
  private def hasReservedBytes(dataType: DataType): Boolean =
    UnsafeRow.isMutable(dataType) && !UnsafeRow.isFixedLength(dataType) &&
      !dataType.isInstanceOf[DecimalType]

  private def hasTypeScriptAggregate(aggregate: Aggregate): Boolean =
    aggregate.aggregateExpressions.exists(_.exists(_.isInstanceOf[CollectAggregateStates]))
}
