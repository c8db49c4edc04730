package tsudf.spark.datasource

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation
import org.apache.spark.sql.catalyst.plans.logical.{InsertIntoStatement, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.streaming.StreamingRelationV2
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import tsudf.spark.InvalidStatementException

/** Rejects `view WITH (option)` on a source or a sink. Spark would discard the option. */
final class RejectViewOptions(session: SparkSession) extends Rule[LogicalPlan] {
  def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperators {
    case relation: UnresolvedRelation => checkRelation(relation); relation
    case insert: InsertIntoStatement => checkRelation(insert.table); insert
  }

  private def checkRelation(plan: LogicalPlan): Unit = plan match {
    case relation: UnresolvedRelation =>
      for (key <- relation.options.asCaseSensitiveMap.keySet.asScala
          .find(_ != UnresolvedRelation.REQUIRED_WRITE_PRIVILEGES);
        connector <- findConnectorInView(relation.multipartIdentifier))
        throw new InvalidStatementException(
          s"A query cannot set the option `$key` on ${relation.tableName}, which is a view of " +
            s"${connector.name}. Set it in the view's definition.")
    case _ =>
  }

  private def findConnectorInView(name: Seq[String]): Option[ConnectorTable] = {
    val state = session.sessionState
    val isView = state.catalog.getRawLocalOrGlobalTempView(name).nonEmpty ||
      TsudfDataSource.canBeInSessionCatalog(name) && state.catalog.isView(name.takeRight(2))
    if (!isView) None
    else
      state.analyzer
        .execute(UnresolvedRelation(name))
        .collectWithSubqueries {
          case relation: DataSourceV2Relation => relation.table
          case relation: StreamingRelationV2 => relation.table
        }
        .collectFirst { case table: ConnectorTable => table }
  }
}
