package tsudf.spark

import org.apache.spark.sql.SparkSessionExtensions
import tsudf.spark.analysis.{
  BindSessionSettings,
  HideCastValues,
  InlineSqlLists,
  PrepareMetricViews,
  PrepareSession,
  ResolvePythonUdtfPlaceholders,
  RewriteAggregateCalls,
  RewriteLateralCalls
}
import tsudf.spark.datasource.{
  BindSinkInput,
  BindSourceSettings,
  CheckSourceReads,
  ProtectOptions,
  RejectViewOptions,
  RemoveRelationOptions
}
import tsudf.spark.execution.{FoldedAggregateStrategy, PhysicalRules, UdfStrategy}
import tsudf.spark.optimizer.{
  ExtractCalls,
  GuardWindowArguments,
  HoldProtectedConjuncts,
  InlineCommonCalls,
  OptimizeAroundCalls
}
import tsudf.spark.parser.TsudfParser
import tsudf.spark.session.MaterializeSystemTables

/** Every hook that tsudf adds to a session, in the order in which a query reaches them. */
final class TsudfExtensions extends (SparkSessionExtensions => Unit) {
  def apply(extensions: SparkSessionExtensions): Unit = {
    extensions.injectParser(new TsudfParser(_, _))

    // Spark runs hint rules before it looks up the first function.
    extensions.injectHintResolutionRule(_ => ResolvePythonUdtfPlaceholders)
    extensions.injectHintResolutionRule(new PrepareSession(_))
    extensions.injectHintResolutionRule(new ProtectOptions(_))
    extensions.injectHintResolutionRule(new RejectViewOptions(_))
    extensions.injectResolutionRule(new PrepareMetricViews(_))
    extensions.injectPostHocResolutionRule(_ => InlineSqlLists)
    extensions.injectPostHocResolutionRule(_ => RewriteLateralCalls)
    extensions.injectPostHocResolutionRule(_ => RewriteAggregateCalls)
    extensions.injectPostHocResolutionRule(_ => BindSinkInput)
    extensions.injectPostHocResolutionRule(_ => RemoveRelationOptions)
    extensions.injectCheckRule(_ => CheckSourceReads)

    // Spark runs normalization rules before it looks the plan up in the cache.
    extensions.injectPlanNormalizationRule(new BindSessionSettings(_))
    extensions.injectPlanNormalizationRule(new BindSourceSettings(_))
    extensions.injectPlanNormalizationRule(new HideCastValues(_))
    extensions.injectPlanNormalizationRule(_ => InlineCommonCalls)
    extensions.injectPlanNormalizationRule(_ => GuardWindowArguments)
    extensions.injectPlanNormalizationRule(_ => HoldProtectedConjuncts)

    extensions.injectOptimizerRule(new MaterializeSystemTables(_))
    extensions.injectOptimizerRule(_ => ExtractCalls)
    extensions.injectOptimizerRule(_ => OptimizeAroundCalls)
    // `FinalizeUdfCalls` is the last optimizer rule. `PrepareSession` installs it.

    extensions.injectPlannerStrategy(_ => UdfStrategy)
    extensions.injectPlannerStrategy(new FoldedAggregateStrategy(_))
    extensions.injectColumnar(_ => PhysicalRules)
  }
}
