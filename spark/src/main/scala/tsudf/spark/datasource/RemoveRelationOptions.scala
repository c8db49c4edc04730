package tsudf.spark.datasource

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.streaming.StreamingRelationV2
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation

/** Removes a relation's copy of its `ConnectorTable`'s options, which Spark prints in plans. */
object RemoveRelationOptions extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperators {
    case relation: DataSourceV2Relation =>
      relation.table match {
        case table: ConnectorTable =>
          relation.copy(options = table.selectOverrides(relation.options))
        case _ => relation
      }
    case relation: StreamingRelationV2 =>
      relation.table match {
        case table: ConnectorTable =>
          relation.copy(extraOptions = table.selectOverrides(relation.extraOptions))
        case _ => relation
      }
  }
}
