package tsudf.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression}
import org.apache.spark.sql.catalyst.plans.JoinType
import org.apache.spark.sql.execution.{SparkPlan, UnaryExecNode}
import org.apache.spark.sql.execution.joins.BroadcastNestedLoopJoinExec
import org.apache.spark.sql.tsudf.Internals.mapPartitions
import org.apache.spark.storage.StorageLevel

/** How far apart the candidate pairs of one row can be in a join's output. */
sealed trait MatchTracking

object MatchTracking {
  case object PerRow extends MatchTracking
  case object PerKey extends MatchTracking
  case object PerPartition extends MatchTracking

  /** The row is broadcast, and has pairs in every partition. */
  case object Global extends MatchTracking
}

/**
 * Produces a join's result from its candidate pairs. A row of `child` has `leftFieldCount` fields of
 * the left side, the fields of the right side, and last a boolean that is true for a match. In a row
 * that the join below has padded, one of `rowIds` is NULL.
 *
 * @param keys
 *   the left side's join keys, for `MatchTracking.PerKey`
 */
final case class ResolvePairsExec(
    joinType: JoinType,
    leftFieldCount: Int,
    leftTracking: MatchTracking,
    rightTracking: MatchTracking,
    rowIds: Seq[Expression],
    keys: Seq[Expression],
    output: Seq[Attribute],
    child: SparkPlan)
    extends UnaryExecNode {
  override def producedAttributes: AttributeSet = outputSet -- child.outputSet
  override protected def stringArgs: Iterator[Any] = Iterator(joinType)

  protected def doExecute(): RDD[InternalRow] = {
    val ordinals = rowIds.map(id => child.output.indexWhere(_.semanticEquals(id)))
    val schema = PairSchema(
      joinType,
      child.output,
      leftFieldCount,
      ordinals.head,
      ordinals.last,
      keys,
      output.map(_.dataType))
    val (left, right) = (leftTracking, rightTracking)
    def resolve(pairs: RDD[InternalRow]) =
      mapPartitions(pairs)(rows => new PairResolver(schema, left, right).resolve(rows))
    val isLeftGlobal = left == MatchTracking.Global && schema.preservesLeft
    if (!isLeftGlobal && !(right == MatchTracking.Global && schema.preservesRight))
      resolve(child.execute())
    else {
      // As in Spark's own nested loop join, a first job finds the matched broadcast rows. The pairs
      // that the result needs are kept, so that no call is made twice.
      val pairs = mapPartitions(child.execute())(rows =>
        new PairResolver(schema, left, right).dropRedundantPairs(rows, isLeftGlobal))
        .persist(StorageLevel.MEMORY_AND_DISK)
      val idOrdinal = if (isLeftGlobal) schema.leftIdOrdinal else schema.rightIdOrdinal
      val matchedIds = mapPartitions(pairs) { rows =>
        Iterator(rows.filter(schema.isMatch).map(_.getLong(idOrdinal)).toSet)
      }.fold(Set.empty)(_ ++ _)
      val join = child.collectFirst { case loop: BroadcastNestedLoopJoinExec => loop }.get
      val broadcastRows =
        (if (isLeftGlobal) join.left else join.right).executeBroadcast[Array[InternalRow]]()
      val unmatched = mapPartitions(sparkContext.parallelize(Seq(matchedIds), 1)) { ids =>
        new PairResolver(schema, left, right).resolveBroadcastRows(
          broadcastRows.value.iterator,
          isLeftGlobal,
          ids.next())
      }
      resolve(pairs).union(unmatched)
    }
  }

  protected def withNewChildInternal(newChild: SparkPlan): ResolvePairsExec = copy(child = newChild)
}
