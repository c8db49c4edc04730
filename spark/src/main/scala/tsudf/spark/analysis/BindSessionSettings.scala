package tsudf.spark.analysis

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import tsudf.spark.expressions.{FunctionReference, UdfExpression}
import tsudf.spark.session.TsudfSessionState

/**
 * Gives each call the session's current time zone and secrets, before Spark compares the plan with
 * the cached ones. A call that is bound already keeps its settings: when Spark refreshes a cache
 * entry, possibly from another session, the rows must match the plan that identifies them.
 */
final class BindSessionSettings(session: SparkSession) extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan =
    if (!plan.containsPattern(UdfExpression.Pattern)) plan
    else {
      val state = TsudfSessionState.of(session)
      plan.transformAllExpressionsWithSubqueries {
        case reference: FunctionReference if reference.function.boundSettings.isEmpty =>
          reference.withFunction(state.bind(reference.function, session.sessionState.conf))
      }
    }
}
