package tsudf.spark.optimizer

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, LogicalPlan, Project}
import tsudf.spark.expressions.{
  BatchedUdfCall,
  CollectAggregateStates,
  DeferredConstants,
  MovableUdfCall
}
import tsudf.spark.optimizer.steps.StepList
import tsudf.spark.proto.CallMode.{CALL_MODE_FINAL, CALL_MODE_PARTIAL}

/**
 * Moves calls on rows below an aggregation, and calls on groups above it. A TypeScript aggregate
 * gets a node that folds the rows of each task into states, so that only states are shuffled.
 * {{{
 *                                                     EvalCalls [finish_average(states#2)]
 *   Aggregate [k], [finish_average(             =>    +- Aggregate [k], [collect_states(state#1) AS states#2]
 *     collect_states(f(x)))]                             +- PartialAggregate [average(f#3) AS state#1], [k]
 *                                                           +- EvalCalls [f(x) AS f#3]
 * }}}
 */
private object ExtractAggregateCalls {
  def apply(aggregate: Aggregate, input: ExtractedPlan): LogicalPlan = {
    val (keys, functions, outputs) = split(WrapNullableKeys(aggregate))
    val extractor = new OperatorExtractor(input, (keys ++ functions).map(_.child))
    val constantsById = findOptimizedConstants(aggregate)
    val partialCalls = mutable.ArrayBuffer.empty[(BatchedUdfCall, Attribute)]

    val extractedFunctions = functions.map(_.mapChildren {
      case function @ AggregateExpression(
            original: CollectAggregateStates,
            _,
            isDistinct,
            filter,
            id) if constantsById.contains(id) =>
        val collect = original.copy(constants = new DeferredConstants(constantsById(id)))
        // A stream's aggregation may merge or drop groups by time, which partial states would hide.
        val canFold = !isDistinct && !aggregate.isStreaming && !collect.collectsStates &&
          partialCalls.forall(_._1.function.settings == collect.function.settings)
        if (!canFold) extractor.extract(function.copy(collect))
        else {
          val call = MovableUdfCall(
            collect.function,
            CALL_MODE_PARTIAL,
            collect.arguments,
            constantsById(id))
          val state = AttributeReference(call.name, call.dataType)()
          partialCalls += extractor.prepareCall(
            call,
            filter.flatMap(extractor.selectRows(_, None))) -> state
          function.copy(collect.copy(arguments = Seq(state), collectsStates = true), filter = None)
        }
      case function => extractor.extract(function)
    }.asInstanceOf[Alias])

    val extractedKeys = keys.map { key =>
      val extracted = extractor.extract(key.child)
      if (partialCalls.isEmpty) extracted else extractor.stepList.compute(extracted)
    }
    val rows = extractor.build().plan
    val child =
      if (partialCalls.isEmpty) rows
      else {
        val (calls, states) = partialCalls.toSeq.unzip
        val keyColumns = extractedKeys.map(_.asInstanceOf[Attribute]).distinct
        PartialAggregate(
          calls,
          states,
          keyColumns,
          keepsRows = partialCalls.size < functions.size,
          rows)
      }
    val keyOutputs = keys.lazyZip(extractedKeys).map {
      case (Alias(original: Attribute, _), _) => original
      case (key, extracted) => key.withNewChild(extracted)
    }
    val grouped = aggregate.copy(extractedKeys, keyOutputs.distinct ++ extractedFunctions, child)
    Project(aggregate.output, PlanExtractor.extractProject(outputs, ExtractedPlan(grouped)).plan)
  }

  /** The grouping keys, the aggregate functions, and the outputs in terms of those two. */
  private def split(aggregate: Aggregate): (Seq[Alias], Seq[Alias], Seq[NamedExpression]) = {
    val keys = aggregate.groupingExpressions.map {
      case alias: Alias => Alias(alias.child, alias.name)()
      case key => Alias(key, StepList.ColumnName)()
    }
    val functions = mutable.LinkedHashMap.empty[Expression, Alias]
    def replace(expression: Expression): Expression = expression match {
      case function: AggregateExpression =>
        val identity = if (function.deterministic) function.canonicalized else function
        functions.getOrElseUpdate(identity, Alias(function, StepList.ColumnName)()).toAttribute
      case attribute: Attribute => attribute
      case alias: Alias => alias.mapChildren(replace)
      case _ =>
        keys
          .find(_.child.semanticEquals(expression))
          .fold(expression.mapChildren(replace))(_.toAttribute)
    }
    val outputs = aggregate.aggregateExpressions.map(replace(_).asInstanceOf[NamedExpression])
    (keys, functions.values.toSeq, outputs)
  }

  /** Spark optimizes the constants only in the call that finishes an aggregate. */
  private def findOptimizedConstants(aggregate: Aggregate): Map[ExprId, Seq[Expression]] =
    aggregate.aggregateExpressions
      .flatMap(_.collect {
        case MovableUdfCall(
              _,
              CALL_MODE_FINAL,
              GetStructField(function: AggregateExpression, _, _) +: _,
              constants,
              _) =>
          function.resultId -> constants
      })
      .toMap
}
