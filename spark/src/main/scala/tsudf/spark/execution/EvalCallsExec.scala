package tsudf.spark.execution

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution.{
  OrderPreservingUnaryExecNode,
  PartitioningPreservingUnaryExecNode,
  ProjectExec,
  SparkPlan
}
import org.apache.spark.sql.tsudf.Internals.mapPartitions
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.client.SharedBlob
import tsudf.spark.expressions.{BatchedUdfCall, EvaluationStep}
import tsudf.spark.runner.{StageLayout, TaskStream}
import tsudf.spark.runner.program.{
  ColumnarInput,
  ProgramCompiler,
  ProgramInput,
  ProgramRunner,
  RowInput
}

/** Runs `steps` on each row, and outputs `passThrough` of its input and `results` of the steps. */
final case class EvalCallsExec(
    steps: Seq[EvaluationStep],
    passThrough: Seq[Attribute],
    results: Seq[Attribute],
    child: SparkPlan)
    extends UdfExec
    with PartitioningPreservingUnaryExecNode
    with OrderPreservingUnaryExecNode {
  override def nodeName: String = "TypeScriptCalls"
  def output: Seq[Attribute] = passThrough ++ results
  protected def displayedCalls: Seq[Expression] = steps
  protected def outputExpressions: Seq[NamedExpression] = output
  protected def orderingExpressions: Seq[SortOrder] = child.outputOrdering
  override def references: AttributeSet =
    EvaluationStep.getInputs(steps) ++ AttributeSet(passThrough)
  override def allAttributes: AttributeSeq = child.output ++ EvaluationStep.listAssigned(steps)

  /** The usual case: the steps are the calls of one round trip, and need no `Program`. */
  private lazy val isSingleStage: Boolean =
    ProgramCompiler.schedule(steps).size == 1 && steps.forall(_.value match {
      case call: BatchedUdfCall => !call.isMemoized
      case _ => false
    })

  // Taking a wide row apart into columns costs more than passing it through whole.
  private def passesColumnsThrough: Boolean =
    (child.supportsColumnar || passThrough.size <= 8) && passThrough.forall(column =>
      ProgramRunner.canOutputAsColumn(column.dataType))

  override def readsColumnarInput: Boolean = passesColumnsThrough

  override def supportsColumnar: Boolean = passesColumnsThrough &&
    results.forall(column =>
      if (isSingleStage) UdfExec.canOutputAsColumn(column)
      else ProgramRunner.canOutputAsColumn(column.dataType))

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] =
    countColumnarOutput(
      if (isSingleStage) runStageOnColumns()
      else mapPartitions(runProgram())(_.flatMap(_.iterateBatches())))

  protected def doExecute(): RDD[InternalRow] =
    if (!isSingleStage)
      toRowOutput(runProgram(), if (passesColumnsThrough) 0 else passThrough.size)(
        _.flatMap(_.iterateRows()))
    else if (passesColumnsThrough) toRowOutput(runStageOnColumns())(_.flatMap(UdfExec.iterateRows))
    else runStageOnRows()

  private def runStageOnColumns(): RDD[ColumnarBatch] =
    mapPartitions(runStream(createConfig(createLayout(), passThrough, isRowForRow = true)))(
      _.filter(_.rowCount > 0).map { response =>
        val vectors = response.input.getPassThroughVectors(response.offset) ++ response.vectors
        new ColumnarBatch(vectors.toArray, response.rowCount)
      })

  private def runStageOnRows(): RDD[InternalRow] =
    toRowOutput(
      runStream(createConfig(createLayout(), isRowForRow = true), passThrough),
      passThrough.size)(_.filter(_.rowCount > 0).flatMap { response =>
      val (values, joined) = (response.toColumnarBatch, new JoinedRow)
      Iterator.tabulate(response.rowCount)(row =>
        joined(response.input.passThroughRows(response.offset + row), values.getRow(row)))
    })

  /** One runner for each partition. */
  private def runProgram(): RDD[ProgramRunner] = {
    val (passThroughColumns, passThroughRows) =
      if (passesColumnsThrough) (passThrough, Nil) else (Nil, passThrough)
    val inputs = (EvaluationStep.getInputs(steps).toSeq ++ passThroughColumns).distinctBy(_.exprId)
    val program = ProgramCompiler.compile(
      inputs,
      steps,
      passThroughColumns ++ results,
      SharedBlob.broadcast(sparkContext, _))
    val (ordinals, inputAttributes, taskMetrics) =
      (inputs.map(getOrdinal).toVector, child.output, metrics)
    val createRunner = (input: ProgramInput) =>
      Iterator(new ProgramRunner(program, input, new TaskStream(program.request.get, taskMetrics)))
    if (child.supportsColumnar && passesColumnsThrough)
      mapPartitions(child.executeColumnar())(batches =>
        createRunner(new ColumnarInput(batches, ordinals)))
    else
      mapPartitions(executeChildAsRows())(rows =>
        createRunner(
          new RowInput(rows, ordinals, UdfExec.createProjection(passThroughRows, inputAttributes))))
  }

  private def createLayout() =
    new StageLayout(
      steps.map(step => step.value.asInstanceOf[BatchedUdfCall] -> step.output),
      AttributeSet(results).contains)

  protected def withNewChildInternal(newChild: SparkPlan): EvalCallsExec = copy(child = newChild)
}

object EvalCallsExec {

  /** Returns a plan with the output `projectList`, which may refer to `steps` and to `child`. */
  def project(
      projectList: Seq[NamedExpression],
      steps: Seq[EvaluationStep],
      child: SparkPlan): SparkPlan = {
    val used = AttributeSet(projectList)
    val liveSteps = EvaluationStep.prune(steps, used)
    ProjectExec(
      projectList,
      EvalCallsExec(
        liveSteps,
        child.output.filter(used.contains),
        liveSteps.map(_.output).filter(used.contains),
        child))
  }
}
