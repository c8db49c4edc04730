package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical._
import tsudf.spark.expressions.TableCall

/**
 * `input_file_name()` and the two block functions return the scan's current position, and tsudf's
 * nodes read ahead. So they are evaluated below the lowest such node, and passed up as columns.
 * {{{
 *   Project [f#1, input_file_name()]          Project [f#1, name#2]
 *   +- EvalCalls [f(x) AS f#1]          =>    +- EvalCalls [f(x) AS f#1]
 *      +- Scan                                   +- Project [x, input_file_name() AS name#2]
 * }}}
 */
private object PreserveInputFileExpressions {
  def apply(plan: LogicalPlan): LogicalPlan = plan.transformUp {
    case node: UnaryNode
        if findInputFileExpressions(node).nonEmpty && (node.isInstanceOf[EvalCalls] || readsAhead(
          node.child)) =>
      val expressions = findInputFileExpressions(node)
      val (child, columns) = computeBelow(node.child, expressions)
      val replaced = node.withNewChildren(Seq(child)).transformExpressions {
        case expression if expressions.contains(expression) =>
          columns(expressions.indexOf(expression))
      }
      ExtractedPlan(replaced).withOutputOf(node)
  }

  private def findInputFileExpressions(node: LogicalPlan): Seq[Expression] =
    node.expressions
      .flatMap(_.collect {
        case expression @ (_: InputFileName | _: InputFileBlockStart | _: InputFileBlockLength) =>
          expression
      })
      .distinct

  private def readsAhead(plan: LogicalPlan): Boolean = plan match {
    case _: EvalCalls | _: PartialAggregate | Generate(_: TableCall, _, _, _, _, _) =>
      plan.collectLeaves().exists {
        case _: LocalRelation | _: Range | _: OneRowRelation => false
        case _ => true
      }
    case _: Project | _: Union => plan.children.exists(readsAhead)
    case _ => plan.children.exists(child => passesColumnsThrough(plan, child) && readsAhead(child))
  }

  private def passesColumnsThrough(plan: LogicalPlan, child: LogicalPlan): Boolean = plan match {
    case _: Generate => true
    case _: Join | _: Filter | _: LocalLimit | _: Sample | _: BaseEvalPython | _: EvalCalls =>
      child.outputSet.subsetOf(plan.outputSet)
    case _ => false
  }

  private def computeBelow(
      plan: LogicalPlan,
      expressions: Seq[Expression]): (LogicalPlan, Seq[Attribute]) =
    plan match {
      case _ if !readsAhead(plan) || plan.isInstanceOf[PartialAggregate] =>
        val aliases = expressions.map(expression => Alias(expression, expression.prettyName)())
        (Project(plan.output ++ aliases, plan), aliases.map(_.toAttribute))
      case Project(list, child) =>
        val (rewritten, columns) = computeBelow(child, expressions)
        (Project(list ++ columns, rewritten), columns)
      case union: Union =>
        val rewritten = union.withNewChildren(union.children.map { child =>
          val (branch, columns) = computeBelow(child, expressions)
          Project(child.output ++ columns, branch)
        })
        (rewritten, rewritten.output.takeRight(expressions.size))
      case _ =>
        val index = plan.children.indexWhere(readsAhead).max(0)
        val (child, columns) = computeBelow(plan.children(index), expressions)
        val rewritten = plan.withNewChildren(plan.children.updated(index, child))
        (rewritten, columns.map(column => rewritten.output.find(_.semanticEquals(column)).get))
    }
}
