package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.analysis.UnresolvedTableValuedFunction
import org.apache.spark.sql.catalyst.expressions.PythonUDTF
import org.apache.spark.sql.catalyst.plans.logical.{Generate, LogicalPlan, OneRowRelation}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.GENERATE

/**
 * PySpark passes `df.asTable()` only to a Python UDTF. So a UDTF named `tsudf:NAME` is a
 * placeholder for the table function NAME, and its Python code never runs.
 * {{{
 *   Generate `tsudf:words`(text)   =>   'words(text)
 *   +- OneRowRelation
 * }}}
 */
object ResolvePythonUdtfPlaceholders extends Rule[LogicalPlan] {
  private val NamePrefix = "tsudf:"

  def apply(plan: LogicalPlan): LogicalPlan =
    plan.resolveOperatorsWithPruning(_.containsPattern(GENERATE)) {
      case Generate(placeholder: PythonUDTF, _, _, _, _, _: OneRowRelation)
          if placeholder.name.startsWith(NamePrefix) =>
        val name = placeholder.name.stripPrefix(NamePrefix)
        UnresolvedTableValuedFunction(Seq(name), placeholder.children)
    }
}
