package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.ReplaceExpressions
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern
import org.apache.spark.sql.catalyst.util.ArrayData

/**
 * Replaces the subquery that the client's `toSqlList` sends for a long list by the set of its
 * values. Spark evaluates `IN (subquery)` with a join, which returns false where a list of literals
 * returns NULL, and is not pushed down to a data source.
 */
object InlineSqlLists extends Rule[LogicalPlan] {

  /** The alias of the relation in the subquery, as in src/client/sql/list.ts. */
  private val ListAlias = "__tsudf_list"

  def apply(plan: LogicalPlan): LogicalPlan =
    plan.resolveExpressionsWithPruning(_.containsPattern(TreePattern.IN_SUBQUERY)) {
      case in @ InSubquery(Seq(value), query) if in.resolved && isList(query.plan) =>
        evaluateColumn(ReplaceExpressions(query.plan))
          .fold[Expression](in)(values => InSet(value, values.toSet))
    }

  private def isList(plan: LogicalPlan): Boolean = plan match {
    case Project(_, child) => isList(child)
    case alias: SubqueryAlias => alias.alias == ListAlias
    case _ => false
  }

  /** Returns the values of the only column of `plan`, or None if it has any other operator. */
  private def evaluateColumn(plan: LogicalPlan): Option[Seq[Any]] = plan match {
    case alias: SubqueryAlias => evaluateColumn(alias.child)
    case union: Union =>
      val columns = union.children.map(evaluateColumn)
      Option.when(columns.forall(_.isDefined))(columns.flatten.flatten)
    case Project(Seq(column), child) if child.output.size == 1 && column.deterministic =>
      val bound = BindReferences.bindReference[Expression](column, child.output)
      evaluateColumn(child).map(_.map(value => bound.eval(InternalRow(value))))
    case Generate(Explode(array), _, false, _, Seq(column), _: OneRowRelation) if array.foldable =>
      Option(array.eval()).map(_.asInstanceOf[ArrayData].toObjectArray(column.dataType).toSeq)
    case _ => None
  }
}
