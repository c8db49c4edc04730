package tsudf.spark.analysis

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Cast}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import tsudf.spark.Settings
import tsudf.spark.expressions.{Reshape, Shape}

/**
 * With `spark.tsudf.hideValues`, replaces each implicit cast whose error would quote the value. It
 * runs after analysis, since Spark analyzes a view without the session's settings.
 */
final class HideCastValues(session: SparkSession) extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan =
    if (!Settings.HideValues.readFrom(session.sessionState.conf)) plan
    else
      plan.transformAllExpressionsWithSubqueries {
        case reshape: Reshape => reshape.copy(shape = reshape.shape.hideValues)
        case cast: Cast =>
          cast.getTagValue(ArgumentCasts.FallibleCastSubject) match {
            case Some(subject) =>
              val input = BoundReference(0, cast.child.dataType, nullable = true)
              Reshape(cast.child, Shape.HiddenCast(cast.copy(child = input), subject))
            case None => cast
          }
      }
}
