package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.NestedColumnAliasing
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.util.UnsafeRowUtils
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{DataType, DoubleType, FloatType}
import tsudf.spark.expressions.{EvaluationStep, UdfExpression}

/**
 * Pushes filters and limits through tsudf's nodes and prunes their columns, as Spark's rules do for
 * the nodes that they know.
 * {{{
 *   Project [f#1]                                    Project [f#1]
 *   +- Filter k = 1                            =>    +- EvalCalls [f(x) AS f#1]
 *      +- EvalCalls [f(x) AS f#1, g(x) AS g#2]          +- Filter k = 1
 * }}}
 */
object OptimizeAroundCalls extends Rule[LogicalPlan] with PredicateHelper {
  def apply(plan: LogicalPlan): LogicalPlan =
    plan.transformDownWithPruning(_.containsPattern(UdfExpression.Pattern)) {
      case Filter(condition, node: EvalCalls) => pushFilter(condition, node, node.child.outputSet)
      case Filter(condition, node: PartialAggregate) =>
        pushFilter(condition, node, AttributeSet(node.keys))
      case node: PartialAggregate
          if !node.keepsRows && !node.child.outputSet.subsetOf(node.references) =>
        node.copy(child = Project(node.child.output.filter(node.references.contains), node.child))
      case Filter(condition, node: PartitionCall) if node.retained.nonEmpty =>
        // A condition on the keys selects whole groups, unless equal keys can differ in their bytes.
        val keys = node.keys.map(_.child).collect {
          case key: Attribute if isBinaryComparable(key.dataType) => key
        }
        if (keys.isEmpty) Filter(condition, node)
        else pushFilter(condition, node, AttributeSet(keys))
      case project @ Project(_, node: UdfNode) => prune(project, node, None)
      case project @ Project(_, Filter(condition, node: UdfNode)) =>
        prune(project, node, Some(condition))
      case Limit(rowCount, CallChain(rebuild, sort: Sort)) if sort.global && !plan.isStreaming =>
        rebuild(Limit(rowCount, sort))
      case limit @ LocalLimit(IntegerLiteral(rowCount), CallChain(rebuild, input))
          if !input.maxRowsPerPartition.exists(_ <= rowCount) && !plan.isStreaming =>
        limit.copy(child = rebuild(limit.copy(child = input)))
    }

  private def isBinaryComparable(dataType: DataType) = UnsafeRowUtils.isBinaryStable(dataType) &&
    !Internals.containsType(dataType, Seq(FloatType, DoubleType).contains(_))

  private def pushFilter(
      condition: Expression,
      node: UdfNode,
      passThroughColumns: AttributeSet): LogicalPlan = {
    val (below, above) =
      ExtractFilterCalls.partitionEarly(splitConjunctivePredicates(condition), node.child) {
        conjunct =>
          !conjunct.deterministic || !conjunct.references.subsetOf(passThroughColumns)
      }
    if (below.isEmpty || !node.expressions.forall(_.deterministic)) Filter(condition, node)
    else {
      val filtered = node.withNewChildren(Seq(Filter(below.reduce(And), node.child)))
      above.reduceOption(And).fold(filtered)(Filter(_, filtered))
    }
  }

  /** Drops unused calls, and reads only the used fields of pass-through structs. */
  private def prune(project: Project, node: UdfNode, filter: Option[Expression]): LogicalPlan = {
    val uses = project.projectList ++ filter
    val used = AttributeSet(uses)
    def replaceNode(pruned: LogicalPlan) =
      project.copy(child = filter.fold(pruned)(Filter(_, pruned)))
    node match {
      case EvalCalls(steps, child) =>
        val liveSteps = EvaluationStep.prune(steps, used)
        if (liveSteps.size < steps.size) replaceNode(StepPlanner.appendSteps(liveSteps, child))
        else if (!conf.nestedSchemaPruningEnabled) project
        else {
          val values = steps.map(_.value)
          NestedColumnAliasing
            .rewritePlanIfSubsetFieldsUsed(
              project,
              uses ++ values,
              EvaluationStep.listAssigned(steps))
            .getOrElse(project)
        }
      case partial: PartialAggregate if !partial.states.forall(used.contains) =>
        val (calls, states) =
          partial.calls.zip(partial.states).filter(call => used.contains(call._2)).unzip
        replaceNode(if (calls.isEmpty) partial.child else partial.copy(calls, states))
      case _ => project
    }
  }

  /** Projections and `EvalCalls` that end in the latter, as their input and a function of it. */
  private object CallChain {
    def unapply(plan: LogicalPlan): Option[(LogicalPlan => LogicalPlan, LogicalPlan)] = {
      def wrap(rebuildChild: LogicalPlan => LogicalPlan) =
        (input: LogicalPlan) => plan.withNewChildren(Seq(rebuildChild(input)))
      plan match {
        case _: Project | _: EvalCalls if plan.expressions.forall(_.deterministic) =>
          val child = plan.children.head
          unapply(child).map { case (rebuildChild, input) => (wrap(rebuildChild), input) }.orElse {
            child match {
              case Project(_, sort: Sort) if plan.isInstanceOf[EvalCalls] =>
                Some((wrap(input => child.withNewChildren(Seq(input))), sort))
              case _ => Option.when(plan.isInstanceOf[EvalCalls])((wrap(identity), child))
            }
          }
        case _ => None
      }
    }
  }
}
