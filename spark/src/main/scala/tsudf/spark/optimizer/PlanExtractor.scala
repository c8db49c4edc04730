package tsudf.spark.optimizer

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.trees.TreePattern.{CAST, PLAN_EXPRESSION}
import org.apache.spark.sql.execution.datasources.v2.StreamingDataSourceV2ScanRelation
import org.apache.spark.sql.execution.streaming.continuous.WriteToContinuousDataSource
import tsudf.spark.expressions.UdfExpression
import tsudf.spark.optimizer.steps.ComputedCall
import tsudf.spark.optimizer.steps.CallSites.hasCall

/**
 * Extracts the movable calls of a whole plan. It visits the operators bottom-up and passes the
 * results upward, so that a call that is mentioned again is not made again.
 */
private object PlanExtractor {
  def extractAll(plan: LogicalPlan): LogicalPlan = plan match {
    case _ if requiresRowByRow(plan) => plan
    case subquery: Subquery if subquery.correlated => subquery.mapChildren(extractBelowAggregate)
    case _ => extractKeepingOutput(completeOuterReferences(removeNoOpCasts(plan)))
  }

  /**
   * Removes casts whose input already has the target type. Nested views add one each and the
   * optimizer removes one per iteration, so equal calls would otherwise not compare equal.
   */
  private def removeNoOpCasts(plan: LogicalPlan): LogicalPlan =
    plan.transformAllExpressionsWithPruning(_.containsPattern(CAST)) { case cast: Cast =>
      Iterator
        .iterate[Expression](cast)(_.children.head)
        .find {
          case Cast(value, dataType, _, _) => value.dataType != dataType
          case _ => true
        }
        .get
    }

  /**
   * In HAVING, a subquery can read a column that is missing from its `outerAttrs`. Rules rely on
   * those, and would push its condition below the node that computes that column.
   */
  private def completeOuterReferences(plan: LogicalPlan): LogicalPlan =
    plan.transformAllExpressionsWithPruning(_.containsPattern(PLAN_EXPRESSION)) {
      case subquery: SubqueryExpression =>
        val missing =
          AttributeSet(subquery.children) -- subquery.plan.outputSet -- subquery.references
        if (missing.isEmpty) subquery
        else subquery.withNewOuterAttrs(subquery.getOuterAttrs ++ missing)
    }

  /** Real-time and continuous streams reject operators that they do not know. */
  private def requiresRowByRow(plan: LogicalPlan): Boolean = plan.exists {
    case scan: StreamingDataSourceV2ScanRelation => scan.relation.realTimeModeDuration.isDefined
    case node => node.isInstanceOf[WriteToContinuousDataSource]
  }

  /** Spark must still recognize a correlated aggregate. Its calls are extracted once it is a join. */
  private def extractBelowAggregate(plan: LogicalPlan): LogicalPlan = {
    def endsInAggregate(node: LogicalPlan): Boolean = node match {
      case _: Project | _: Filter => endsInAggregate(node.children.head)
      case _ => node.isInstanceOf[Aggregate]
    }
    if (plan.isInstanceOf[Aggregate]) plan.mapChildren(extractKeepingOutput)
    else if (endsInAggregate(plan)) plan.mapChildren(extractBelowAggregate)
    else extractKeepingOutput(plan)
  }

  private def extractKeepingOutput(plan: LogicalPlan): LogicalPlan =
    extract(plan).withOutputOf(plan)

  private def extract(plan: LogicalPlan): ExtractedPlan = plan match {
    case _ if !plan.containsPattern(UdfExpression.Pattern) => ExtractedPlan(plan)
    // A condition above a DomainJoin becomes a join's condition when the subquery is rewritten.
    case _ if plan.exists(_.isInstanceOf[DomainJoin]) =>
      ExtractedPlan(plan.mapChildren(extractKeepingOutput))
    case SortedLimit(list, limitedSort) => extractProject(list, extract(limitedSort))
    case Project(list, generate @ Generate(_: ExplodeBase | _: Inline, _, _, _, _, child))
        if list.exists(hasCall) =>
      extractProject(list, ExtractGeneratorCalls(generate, list, extract(child)))
    case Project(list, child) => extractProject(list, extract(child))
    case Filter(condition, child) if hasCall(condition) =>
      ExtractFilterCalls(condition, extract(child))
    case join: Join => ExtractJoinCalls(join, extract(join.left), extract(join.right))
    case aggregate: Aggregate if aggregate.expressions.exists(hasCall) =>
      val pushed = PushCallsBelowExpand(aggregate)
      ExtractedPlan(ExtractAggregateCalls(pushed, extract(pushed.child)))
    case merge: MergeRows => ExtractedPlan(extractMerge(merge, extract(merge.child)))
    case _: Filter | _: Sort | _: Window | _: LocalLimit | _: GlobalLimit | _: Offset |
        _: RepartitionOperation | _: RebalancePartitions | _: Generate =>
      extractUnary(plan)
    case _: Expand | _: PartitionCall => ExtractedPlan(extractUnary(plan).plan)
    case _ => ExtractedPlan(plan.mapChildren(extractKeepingOutput))
  }

  private def extractUnary(operator: LogicalPlan): ExtractedPlan = {
    val extractor = new OperatorExtractor(extract(operator.children.head), operator.expressions)
    val rewritten = operator.mapExpressions(extractor.extract(_))
    val input = extractor.build()
    val plan = rewritten.withNewChildren(Seq(input.plan))
    // Generate drops the columns that only its generator needs.
    ExtractedPlan(
      plan,
      if (input.resultColumns.forall(plan.outputSet.contains)) input.computedCalls else Map.empty)
  }

  def extractProject(list: Seq[NamedExpression], child: ExtractedPlan): ExtractedPlan = {
    val extractor = new OperatorExtractor(child, list)
    val extracted = list.map(extractor.extract(_).asInstanceOf[NamedExpression])
    val input = extractor.build()
    val listed = AttributeSet(extracted.map(_.toAttribute))
    val plan = Project(extracted ++ input.resultColumns.filterNot(listed.contains), input.plan)
    val calls = input.computedCalls ++ renameArguments(input.computedCalls, list)
    // An operator above can mention a call only if the projection outputs what the call reads.
    ExtractedPlan(
      plan,
      calls.filter { case (call, _) =>
        call.references.forall(column => plan.output.exists(_.exprId == column.exprId))
      })
  }

  /** `calls` as they are written above a projection that gives their arguments new names. */
  private def renameArguments(calls: Map[Expression, ComputedCall], list: Seq[NamedExpression]) = {
    lazy val attributesByValue: PartialFunction[Expression, Expression] = list
      .collect {
        case alias: Alias if alias.deterministic && !alias.child.foldable =>
          alias.child.canonicalized -> alias.toAttribute
      }
      .toMap[Expression, Expression]
    calls.map { case (call, result) =>
      call.mapChildren(_.transformDown(attributesByValue)).canonicalized -> result
    }
  }

  private def extractMerge(merge: MergeRows, child: ExtractedPlan): LogicalPlan = {
    val extractor = new OperatorExtractor(child, Nil)
    val (hasSource, hasTarget) = (merge.isSourceRowPresent, merge.isTargetRowPresent)
    lazy val rowsByMatch =
      extractor.buildBranchGuards(Seq(And(hasSource, hasTarget), hasSource, hasTarget), None)
    def extractInstructions(instructions: Seq[MergeRows.Instruction], matchIndex: Int) =
      if (!instructions.exists(hasCall)) instructions
      else {
        val guards =
          extractor.buildBranchGuards(instructions.map(_.condition), rowsByMatch(matchIndex))
        instructions.lazyZip(guards).map { (instruction, guard) =>
          val values = instruction.children.tail.map(extractor.extract(_, guard))
          instruction
            .withNewChildren(extractor.stepList.toColumn(guard.get) +: values)
            .asInstanceOf[MergeRows.Instruction]
        }
      }
    merge
      .copy(
        matchedInstructions = extractInstructions(merge.matchedInstructions, 0),
        notMatchedInstructions = extractInstructions(merge.notMatchedInstructions, 1),
        notMatchedBySourceInstructions =
          extractInstructions(merge.notMatchedBySourceInstructions, 2)
      )
      .withNewChildren(Seq(extractor.build().plan))
  }

  /**
   * A limit of a projection of a sort, as the projection and the limited sort. Spark plans the three
   * as one top-k operator, which a node between them would turn into a full sort with a shuffle.
   */
  private object SortedLimit {
    def unapply(plan: LogicalPlan): Option[(Seq[NamedExpression], LogicalPlan)] = {
      def moveProjectionUp(node: LogicalPlan): Option[(Seq[NamedExpression], LogicalPlan)] =
        node match {
          case Project(list, sort: Sort) if sort.global && list.exists(hasCall) =>
            Some((list, sort))
          case _: GlobalLimit | _: LocalLimit | _: Offset =>
            moveProjectionUp(node.children.head).map { case (list, input) =>
              (list, node.withNewChildren(Seq(input)))
            }
          case _ => None
        }
      if (plan.isStreaming || plan.isInstanceOf[Project]) None else moveProjectionUp(plan)
    }
  }
}
