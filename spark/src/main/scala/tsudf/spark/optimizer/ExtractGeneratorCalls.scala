package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.Generate
import tsudf.spark.optimizer.steps.CallSites.findUnconditionalCalls

/**
 * Spark evaluates the columns beside `explode` once for each element. This makes their calls below
 * it, on the rows that have an element.
 * {{{
 *   Project [f(x), element]         Project [f#1, element]
 *   +- Generate explode(xs)    =>   +- Generate explode(xs)
 *                                      +- EvalCalls [f(x) if size(xs) > 0 AS f#1]
 * }}}
 */
private object ExtractGeneratorCalls {

  /** Returns the replacement for `generate`, whose parent projects `list`. */
  def apply(generate: Generate, list: Seq[NamedExpression], child: ExtractedPlan): ExtractedPlan = {
    val extractor = new OperatorExtractor(child, generate.generator.children)
    val collection = extractor.stepList.compute(extractor.extract(generate.generator.children.head))
    val hasElements = Option
      .unless(generate.outer)(GreaterThan(Size(collection, legacySizeOfNull = true), Literal(0)))
      .flatMap(extractor.stepList.narrow(None, _))
    for (call <- list.flatMap(findUnconditionalCalls)
      if call.deterministic && call.references.subsetOf(generate.child.outputSet))
      extractor.extract(call, hasElements)
    val completeCalls = extractor.listCallsCovering(hasElements).map { case (call, computed) =>
      call -> computed.copy(guard = None)
    }
    val input = extractor.build()
    val plan = generate.copy(
      generate.generator.withNewChildren(Seq(collection)).asInstanceOf[Generator],
      child = input.plan)
    ExtractedPlan(
      plan,
      (input.computedCalls ++ completeCalls).filter { case (_, call) =>
        call.columns.forall(plan.outputSet.contains)
      })
  }
}
