package tsudf.spark.runner.program

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.{Attribute, BindReferences, Expression, ExprId}
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.client.SharedBlob
import tsudf.spark.expressions.{BatchedUdfCall, EvaluationStep, FoldElements, NestedSteps}
import tsudf.spark.runner.StageLayout
import tsudf.spark.runner.program.Instruction._
import tsudf.spark.session.SessionFunction

/** Groups steps into as few round trips as their dependencies allow, and assigns their columns slots. */
final class ProgramCompiler private () {
  private val stages = mutable.ArrayBuffer.empty[StageLayout]

  private val cacheIndexes = mutable.Map.empty[(SessionFunction, Seq[Expression], Boolean), Int]

  private def createMemo(call: BatchedUdfCall, inputs: Seq[Attribute]): Memo = {
    val identity = (call.function, call.constants.map(_.canonicalized), call.nullOnError)
    Memo(
      call.name,
      cacheIndexes.getOrElseUpdate(identity, cacheIndexes.size),
      BindReferences.bindReferences(call.arguments, inputs).toVector)
  }

  private def compileBlock(
      inputs: Seq[Attribute],
      steps: Seq[EvaluationStep],
      outputs: Seq[Attribute]): Block = {
    val groups = ProgramCompiler.schedule(steps)
    val lastUses = mutable.Map.empty[ExprId, Int]
    for ((group, index) <- groups.zipWithIndex; column <- EvaluationStep.getInputs(group))
      lastUses(column.exprId) = index
    outputs.foreach(column => lastUses(column.exprId) = groups.size)

    // A slot is reused once its column is dead, so that a slice retains only live columns.
    val slotsById = mutable.Map.from(inputs.map(_.exprId).zipWithIndex)
    val freeSlots = mutable.Stack.empty[Int]
    var slotCount = inputs.size
    def getSlots(columns: Seq[Attribute]) = Slots(
      columns.map(column => slotsById(column.exprId)).toVector,
      columns.map(_.dataType).toVector)
    def allocateSlots(columns: Seq[Attribute]): Slots = {
      for (column <- columns)
        slotsById(column.exprId) =
          if (freeSlots.nonEmpty) freeSlots.pop() else { slotCount += 1; slotCount - 1 }
      getSlots(columns)
    }

    val instructions = groups.zipWithIndex.map { case (group, index) =>
      val read = EvaluationStep.getInputs(group).toSeq
      val instruction = group.head.value match {
        case call: BatchedUdfCall =>
          val stage = new StageLayout(
            group.map(step => step.value.asInstanceOf[BatchedUdfCall] -> step.output),
            result => lastUses.contains(result.exprId))
          stages += stage
          val layout = stage.bindInput(column => read.indexWhere(_.semanticEquals(column)))
          CallStage(
            stages.size - 1,
            getSlots(read),
            layout,
            allocateSlots(stage.results),
            stage.flowLimits,
            Option.when(call.isMemoized)(createMemo(call, read)))
        case nested: NestedSteps =>
          val captured = nested.captured.toSeq
          val fold = Some(nested).collect { case fold: FoldElements =>
            Fold(slotsById(fold.initial.exprId), fold.dataType)
          }
          val body = compileBlock(nested.variables ++ captured, nested.steps, nested.results)
          val outputSlot = allocateSlots(group.map(_.output)).indexes.head
          ForElements(
            slotsById(nested.array.exprId),
            nested.variables.head.dataType,
            getSlots(captured).indexes,
            body,
            outputSlot,
            fold)
        case _ =>
          Compute(
            getSlots(read),
            BindReferences.bindReferences(group.map(_.value), read).toVector,
            allocateSlots(group.map(_.output)))
      }
      freeSlots.pushAll(
        read
          .filter(column => lastUses(column.exprId) == index)
          .map(column => slotsById(column.exprId)))
      instruction
    }
    Block(slotCount, instructions.toVector, getSlots(outputs))
  }
}

object ProgramCompiler {

  /** This evaluates the calls' constants, so their subqueries must have run. */
  def compile(
      inputs: Seq[Attribute],
      steps: Seq[EvaluationStep],
      outputs: Seq[Attribute],
      share: Array[Byte] => SharedBlob): Program = {
    val compiler = new ProgramCompiler
    val block = compiler.compileBlock(inputs, steps, outputs)
    Program(
      inputs.map(_.dataType).toVector,
      block,
      // A lambda has no stage left if its only call reuses a result from an earlier plan node.
      Option.when(compiler.stages.nonEmpty)(
        StageLayout.createRequest(compiler.stages.toSeq, isRecoverable = true, share))
    )
  }

  /**
   * Orders `steps` into groups that run together: the calls of one round trip, expressions that do
   * not depend on one another, one memoized call, or one `NestedSteps`.
   */
  def schedule(steps: Seq[EvaluationStep]): Seq[Seq[EvaluationStep]] = {
    // A call has the position (its round trip, 0). Other steps follow it as (round trip, depth).
    val positions = mutable.Map.empty[ExprId, (Int, Int)]
    def getPosition(input: Expression) = input.references.toSeq
      .flatMap(column => positions.get(column.exprId))
      .maxOption
      .getOrElse((0, 0))
    def getEarliestRoundTrip(input: Expression, canStayInWorker: Boolean) = getPosition(
      input) match {
      case (roundTrip, 0) if roundTrip > 0 && canStayInWorker => roundTrip
      case (roundTrip, _) => roundTrip + 1
    }
    for (step <- steps) positions(step.output.exprId) = step.value match {
      case call: BatchedUdfCall if !call.isMemoized =>
        val arguments = call.arguments.lazyZip(call.inputTypes).map { (argument, inputType) =>
          getEarliestRoundTrip(
            argument,
            Internals.asNullable(argument.dataType) == Internals.asNullable(inputType))
        }
        val guards =
          call.guard.map(getEarliestRoundTrip(_, canStayInWorker = false)) ++ call.nullGuards.map(
            getEarliestRoundTrip(_, canStayInWorker = true))
        ((arguments ++ guards).maxOption.getOrElse(1), 0)
      case value => getPosition(value) match { case (roundTrip, depth) => (roundTrip, depth + 1) }
    }
    steps.groupBy(step => positions(step.output.exprId)).toSeq.sortBy(_._1).flatMap {
      case (_, group) =>
        val (separate, shared) = group.partition(_.value match {
          case call: BatchedUdfCall => call.isMemoized
          case value => value.isInstanceOf[NestedSteps]
        })
        Seq(shared).filter(_.nonEmpty) ++ separate.map(Seq(_))
    }
  }
}
