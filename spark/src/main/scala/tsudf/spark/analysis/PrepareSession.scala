package tsudf.spark.analysis

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.analysis.{UnresolvedFunction, UnresolvedTableValuedFunction}
import org.apache.spark.sql.catalyst.plans.logical.{DescribeFunction, LogicalPlan, ShowFunctions}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.{
  METRIC_VIEW_PLACEHOLDER,
  RESOLVED_METRIC_VIEW
}
import tsudf.spark.client.Workers
import tsudf.spark.optimizer.FinalizeUdfCalls
import tsudf.spark.session.{ConnectSessions, SessionFunctions, TsudfSessionState}

/** Sets the session up before its first function lookup. The plan is returned unchanged. */
final class PrepareSession(session: SparkSession) extends Rule[LogicalPlan] {
  private lazy val functions = new SessionFunctions(session)

  private lazy val state = {
    val state = TsudfSessionState.of(session)
    state.secrets.protect(session.sessionState.conf)
    functions.registerDefaults()
    state
  }

  def apply(plan: LogicalPlan): LogicalPlan = {
    ConnectSessions.recordCurrent(session.sparkContext, state.sessionKey)
    registerServedFunctionsFor(plan)
    // No extension point runs after subqueries have become joins, but this list does.
    val experimental = session.experimental
    if (!experimental.extraOptimizations.contains(FinalizeUdfCalls))
      experimental.extraOptimizations :+= FinalizeUdfCalls
    plan
  }

  /** A query that names no unknown function must not depend on the worker being reachable. */
  private[analysis] def registerServedFunctionsFor(plan: LogicalPlan): Unit =
    if (Workers.isExternal && namesUnknownFunction(plan)) functions.registerServedFunctions()

  private def namesUnknownFunction(plan: LogicalPlan): Boolean = plan
    .collectWithSubqueries {
      case _: ShowFunctions | _: DescribeFunction => true
      case call: UnresolvedTableValuedFunction if functions.isUnknown(call.name) => true
      case node =>
        node.innerChildren.exists {
          case inner: LogicalPlan => namesUnknownFunction(inner)
          case _ => false
        } ||
        node.expressions.exists(_.exists {
          case call: UnresolvedFunction => functions.isUnknown(call.nameParts)
          case _ => false
        })
    }
    .contains(true)
}

/** Spark expands a metric view after `PrepareSession` has run, and it may name a served function. */
final class PrepareMetricViews(session: SparkSession) extends Rule[LogicalPlan] {
  private val prepareSession = new PrepareSession(session)

  def apply(plan: LogicalPlan): LogicalPlan = {
    if (plan.containsAnyPattern(METRIC_VIEW_PLACEHOLDER, RESOLVED_METRIC_VIEW))
      prepareSession.registerServedFunctionsFor(plan)
    plan
  }
}
