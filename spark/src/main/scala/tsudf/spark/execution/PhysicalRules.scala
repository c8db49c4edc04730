package tsudf.spark.execution

import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{
  ColumnarRule,
  ColumnarToRowExec,
  FilterExec,
  ProjectExec,
  RowToColumnarExec,
  SparkPlan
}
import org.apache.spark.sql.execution.python.ArrowEvalPythonExec
import tsudf.spark.runner.program.ProgramRunner

/**
 * The rules for physical plans. Spark runs columnar rules on each query stage after it has chosen
 * the join strategies and the shuffles, so these change neither.
 */
object PhysicalRules extends ColumnarRule {
  override val preColumnarTransitions: Rule[SparkPlan] = new Rule[SparkPlan] {
    def apply(plan: SparkPlan): SparkPlan =
      Seq(
        ReplaceStateCarriers,
        BatchJoinConditions,
        CompactStreamingState,
        KeepScanColumnar,
        PassRowsToPython)
        .foldLeft(plan)((input, rule) => rule(input))
  }

  override val postColumnarTransitions: Rule[SparkPlan] = RemoveRedundantTransitions
}

/**
 * Lets a `UdfExec` read a scan's columns directly. It finds its inputs by name, so it needs no
 * projection that only selects columns.
 * {{{
 *   TypeScriptCalls [f(x)]         TypeScriptCalls [f(x)]
 *   +- Project [x]            =>   +- ColumnarFilter k = 1
 *      +- Filter k = 1                +- Scan [x, k]
 *         +- Scan [x, k]
 * }}}
 */
private object KeepScanColumnar extends Rule[SparkPlan] {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp { case node: UdfExec =>
    toColumnar(node.child)
      .map(input => node.withNewChildren(Seq(input)))
      .collect { case direct: UdfExec if direct.readsColumnarInput => direct }
      .getOrElse(node)
  }

  private def toColumnar(plan: SparkPlan): Option[SparkPlan] = plan match {
    case ProjectExec(list, child) if list.forall(_.isInstanceOf[Attribute]) => toColumnar(child)
    case FilterExec(condition, child)
        if condition.references.forall(column =>
          ProgramRunner.canOutputAsColumn(column.dataType)) =>
      toColumnar(child).map(ColumnarFilterExec(condition, _))
    case _ => Option.when(plan.supportsColumnar)(plan)
  }
}

/**
 * Spark gives a node its input in the format of its output, but a `UdfExec` accepts either format.
 * {{{
 *   TypeScriptCalls                TypeScriptCalls
 *   +- RowToColumnar          =>   +- Range
 *      +- Range
 * }}}
 */
private object RemoveRedundantTransitions extends Rule[SparkPlan] {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp { case node: UdfExec =>
    Some(node.child)
      .collect { case RowToColumnarExec(rows) => rows; case ColumnarToRowExec(batches) => batches }
      .map(input => node.withNewChildren(Seq(input)))
      .collect {
        case direct: UdfExec
            if direct.readsColumnarInput && direct.supportsColumnar == node.supportsColumnar =>
          direct
      }
      .getOrElse(node)
  }
}

/**
 * An Arrow Python UDF reads a columnar child's batches as they are. That path rejects user-defined
 * types and collations, and ignores `maxRecordsPerBatch`, so this gives it rows instead.
 * {{{
 *   ArrowEvalPython                ArrowEvalPython
 *   +- TypeScriptCalls        =>   +- Project [*]
 *                                     +- TypeScriptCalls
 * }}}
 */
private object PassRowsToPython extends Rule[SparkPlan] {
  def apply(plan: SparkPlan): SparkPlan = plan.transformUp {
    case python: ArrowEvalPythonExec if outputsUdfBatches(python.child) =>
      python.withNewChildren(Seq(ProjectExec(python.child.output, python.child)))
  }

  private def outputsUdfBatches(plan: SparkPlan): Boolean =
    plan.supportsColumnar && (plan.isInstanceOf[UdfExec] || plan.children.exists(outputsUdfBatches))
}
