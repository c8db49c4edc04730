package tsudf.spark.catalog

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.QuotingUtils.quoteIfNeeded
import org.apache.spark.sql.types.StructType
import tsudf.spark.arrow.Schemas
import tsudf.spark.proto.{GroupOptions, Signature, SortColumn, TimeMode}

/** A column of a function's `orderBy`. */
final case class OrderColumn(name: String, direction: SortDirection, nullOrdering: NullOrdering) {
  def sql: String = Seq(
    Some(quoteIfNeeded(name)),
    Option.when(direction == Descending)(direction.sql),
    Option.when(nullOrdering != direction.defaultNullOrdering)(nullOrdering.sql)
  ).flatten.mkString(" ")
}

/**
 * How a partition, cogroup or stateful function groups its rows. `right` and `rightOrder` describe
 * the second table of a cogroup function.
 */
final case class GroupingOptions(
    keys: Seq[Parameter],
    order: Seq[OrderColumn],
    passThrough: Boolean,
    right: Seq[Parameter],
    rightOrder: Seq[OrderColumn]) {

  /** True if each result row starts with its group's key. */
  def returnsKeys: Boolean = keys.nonEmpty && !passThrough
}

object GroupingOptions {
  def fromProto(grouping: GroupOptions): GroupingOptions = {
    def decodeOrder(columns: java.util.List[SortColumn]) = columns.asScala.toList.map { column =>
      OrderColumn(
        column.getName,
        if (column.getDescending) Descending else Ascending,
        if (column.getNullsFirst) NullsFirst else NullsLast)
    }
    GroupingOptions(
      Parameter.decodeAll(grouping.getKeys),
      decodeOrder(grouping.getOrderList),
      grouping.getPassThrough,
      Parameter.decodeAll(grouping.getRight),
      decodeOrder(grouping.getRightOrderList)
    )
  }
}

/**
 * The options of a stateful function.
 *
 * @param declaredType
 *   a struct with the one field `state`, whose nullability is as declared at every depth
 */
final case class StatefulOptions(
    declaredType: StructType,
    timeMode: TimeMode,
    ttlMs: Option[Long],
    eventTimeColumn: Option[String])

object StatefulOptions {
  def fromProto(signature: Signature): StatefulOptions = {
    val options = signature.getStateOptions
    StatefulOptions(
      StructType(Schemas.decode(signature.getState)),
      options.getTimeMode,
      Some(options.getTtlMs).filter(_ > 0),
      Some(options.getEventTimeColumn).filter(_.nonEmpty)
    )
  }
}
