package tsudf.spark.testing

import scala.util.Try

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.LeftExistence
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.execution.{
  EmptyRelationExec,
  FileSourceScanExec,
  LocalLimitExec,
  SparkPlan
}
import org.apache.spark.sql.execution.adaptive.{AdaptiveSparkPlanExec, QueryStageExec}
import org.apache.spark.sql.execution.exchange.{ReusedExchangeExec, ShuffleExchangeExec}
import org.apache.spark.sql.execution.joins.{BaseJoinExec, BroadcastHashJoinExec}
import tsudf.spark.expressions.{PairCondition, RowByRowUdfCall, UdfExpression}
import tsudf.spark.session.TsudfSessionState
import tsudf.spark.telemetry.{StatsStore, TelemetryStore}

/**
 * The outcome of a query.
 *
 * @param rows
 *   each row as text, sorted
 * @param hasEmptyResult
 *   true if some operator output no rows
 * @param nodes
 *   the physical plan's nodes before adaptive execution changes any, those of subqueries included
 */
final case class QueryRun(
    rows: Try[Seq[String]],
    callCounts: Map[String, Long],
    batchCounts: Map[String, Long],
    nodes: Seq[SparkPlan],
    hasEmptyResult: Boolean) {
  def joinStrategies: Seq[String] = nodes.collect { case join: BaseJoinExec =>
    join.nodeName
  }.sorted

  def shuffleCount: Int = nodes.count(_.isInstanceOf[ShuffleExchangeExec])

  def pushedFilters: Set[String] = nodes
    .collect { case scan: FileSourceScanExec => scan.metadata("PushedFilters") }
    .flatMap(_.stripPrefix("[").stripSuffix("]").split(", "))
    .toSet - ""

  def hasRowByRowCall: Boolean = nodes.exists(_.expressions.exists(isRowByRow))

  /** True if an operator may have skipped input: below a limit, after a semi join's first match, or beside an empty side of a join. */
  def mayHaveSkippedInput: Boolean = nodes.exists {
    case _: LocalLimitExec => true
    case join: BroadcastHashJoinExec if join.isNullAwareAntiJoin => true
    case join: BaseJoinExec =>
      LeftExistence.unapply(join.joinType).isDefined && join.condition.exists(
        _.containsPattern(UdfExpression.Pattern))
    case _ => false
  } || hasEmptyResult

  def planText: String = nodes.head.treeString

  private def isRowByRow(expression: Expression): Boolean = expression match {
    case _: PairCondition => false
    case _ => expression.isInstanceOf[RowByRowUdfCall] || expression.children.exists(isRowByRow)
  }
}

object QueryRun {
  def execute(session: SparkSession, sql: String): QueryRun = execute(session.sql(sql))

  def execute(query: org.apache.spark.sql.classic.DataFrame): QueryRun = {
    val session = query.sparkSession
    val nodes = listNodes(query.queryExecution.executedPlan)
    val lastQueryId = readStats(session).map(_.getLong(0)).maxOption.getOrElse(-1L)
    JvmFunctions.takeCallCounts()
    val rows = Try(query.collect().toSeq.map(_.mkString(",")).sorted)
    val hasEmptyResult = listNodes(query.queryExecution.executedPlan).exists(node =>
      node
        .isInstanceOf[EmptyRelationExec] || node.metrics.get("numOutputRows").exists(_.value == 0))
    val stats = readStats(session).filter(_.getLong(0) > lastQueryId)
    def sumColumn(name: String) =
      stats.groupMapReduce(_.getString(1))(_.getLong(StatsStore.schema.fieldIndex(name)))(_ + _)
    QueryRun(
      rows,
      sumColumn("rows_in") ++ JvmFunctions.takeCallCounts(),
      sumColumn("batches"),
      nodes,
      hasEmptyResult)
  }

  private def readStats(session: SparkSession): Seq[InternalRow] =
    TelemetryStore
      .find(TsudfSessionState.of(session).sessionKey)
      .toSeq
      .flatMap(_.statsRows)
      .filterNot(_.isNullAt(0))

  private def listNodes(plan: SparkPlan): Seq[SparkPlan] = plan match {
    case adaptive: AdaptiveSparkPlanExec => listNodes(adaptive.executedPlan)
    case stage: QueryStageExec => listNodes(stage.plan)
    case reused: ReusedExchangeExec => listNodes(reused.child)
    case _ => plan +: (plan.children ++ plan.subqueries).flatMap(listNodes)
  }
}
