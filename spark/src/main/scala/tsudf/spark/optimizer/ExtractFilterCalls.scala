package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan}
import org.apache.spark.sql.execution.datasources.{HadoopFsRelation, LogicalRelation}
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.expressions.{OrderedConjuncts, PushdownBarrier}
import tsudf.spark.optimizer.steps.{Guard, SafeExpressions}
import tsudf.spark.optimizer.steps.CallSites.hasCall

/**
 * Extracts the calls of a filter. Each conjunct guards the later ones. A conjunct without a call
 * goes first unless it can throw, since an earlier call may be what protects it.
 * {{{
 *                                                  Filter g#2 AND CAST(s AS INT) > 5
 *   Filter f(s) AND g(s) AND k = 1           =>    +- EvalCalls [f(s) AS f#1, g(s) if f#1 AS g#2]
 *            AND CAST(s AS INT) > 5                   +- Filter k = 1
 * }}}
 */
private object ExtractFilterCalls extends PredicateHelper {
  def apply(condition: Expression, child: ExtractedPlan): ExtractedPlan = {
    // Spark turns a conjunct with IN or EXISTS into a join above all other conjuncts.
    val (subqueries, conjuncts) = splitConjunctivePredicates(condition).partition(
      SubqueryExpression.hasInOrCorrelatedExistsSubquery)
    val (early, late) = partitionEarly(conjuncts, child.plan)(hasCall)
    val filtered =
      filterInOrder(late, child.copy(plan = addFilter(early, child.plan)))
    subqueries.foldLeft(filtered)((input, conjunct) => filterInOrder(Seq(conjunct), input))
  }

  /**
   * Splits `conjuncts` into those that can run on `input` before any call, and the others in order.
   * `needsCall` is true for a conjunct that has a call or reads a call's result.
   */
  def partitionEarly(conjuncts: Seq[Expression], input: LogicalPlan)(
      needsCall: Expression => Boolean): (Seq[Expression], Seq[Expression]) = {
    val (leading, rest) = conjuncts.span(!needsCall(_))
    val (reorderable, fixed) = rest.span(_.deterministic)
    val (movable, ordered) = reorderable.partition { conjunct =>
      !needsCall(conjunct) && (SafeExpressions
        .isSafe(conjunct) || isPartitionFilter(conjunct, input))
    }
    (leading ++ movable, ordered ++ fixed)
  }

  /** Spark evaluates these before it reads any row, whatever their position. */
  private def isPartitionFilter(conjunct: Expression, input: LogicalPlan): Boolean =
    input.collectLeaves().exists {
      case relation: LogicalRelation =>
        relation.relation match {
          case files: HadoopFsRelation =>
            val columns = relation.resolve(files.partitionSchema, SQLConf.get.resolver)
            conjunct.references.nonEmpty && conjunct.references.subsetOf(AttributeSet(columns))
          case _ => false
        }
      case _ => false
    }

  private def filterInOrder(conjuncts: Seq[Expression], input: ExtractedPlan): ExtractedPlan = {
    val extractor = new OperatorExtractor(input, conjuncts.take(1))
    var guard = Option.empty[Guard]
    var unguarded = Vector.empty[Expression]
    for (conjunct <- conjuncts.map(extractor.substituteComputed(_, None))) {
      if (hasCall(extractor.substituteComputed(conjunct, guard)) && unguarded.nonEmpty) {
        guard = extractor.selectRows(unguarded.reduce(And), guard)
        unguarded = Vector.empty
      }
      unguarded :+= protect(extractor.extract(conjunct, guard))
    }
    val condition = keepInOrder(guard.map(extractor.stepList.toColumn).toSeq ++ unguarded)
    // Every row above the filter has passed `guard`, so the calls under it are computed on all rows.
    val completeCalls = extractor.listCallsCovering(guard).view.mapValues(_.copy(guard = None))
    val extracted = extractor.build()
    ExtractedPlan(addFilter(condition, extracted.plan), extracted.computedCalls ++ completeCalls)
  }

  private def keepInOrder(conjuncts: Seq[Expression]): Seq[Expression] =
    if (conjuncts.drop(1).forall(SafeExpressions.isSafe) || !conjuncts.forall(_.deterministic))
      conjuncts
    else conjuncts.filter(SafeExpressions.isSafe) :+ OrderedConjuncts(conjuncts.reduce(And))

  /** A call that could not be extracted must not be copied or evaluated by a later rule. */
  def protect(conjunct: Expression): Expression =
    if (hasCall(conjunct)) PushdownBarrier(conjunct) else conjunct

  private def addFilter(conjuncts: Seq[Expression], plan: LogicalPlan): LogicalPlan =
    conjuncts.reduceOption(And).fold(plan)(Filter(_, plan))
}
