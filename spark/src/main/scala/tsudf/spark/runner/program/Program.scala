package tsudf.spark.runner.program

import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression}
import org.apache.spark.sql.types.DataType
import tsudf.spark.client.StreamRequest
import tsudf.spark.runner.{FlowLimits, InputLayout}

/** Columns of a `RowSlice`, by their slots, with their types. */
final case class Slots(indexes: Seq[Int], types: Seq[DataType])

/** One operator of a `Program`. */
sealed trait Instruction extends Serializable

object Instruction {

  /** Evaluates `expressions`, which are bound to `inputs`, into `outputs`. */
  final case class Compute(inputs: Slots, expressions: Seq[Expression], outputs: Slots)
      extends Instruction

  /** A round trip to the worker. `layout` is bound to `inputs`. */
  final case class CallStage(
      stageIndex: Int,
      inputs: Slots,
      layout: InputLayout,
      outputs: Slots,
      flowLimits: FlowLimits,
      memo: Option[Memo])
      extends Instruction

  /**
   * Runs `body` on the elements of the array in `arraySlot`. The body's first two slots have its
   * variables, and the next ones have the `captured` columns of the element's row.
   */
  final case class ForElements(
      arraySlot: Int,
      elementType: DataType,
      captured: Seq[Int],
      body: Block,
      outputSlot: Int,
      fold: Option[Fold])
      extends Instruction

  /**
   * Makes a `CallStage` with one call memoized. Stages with the same `cacheIndex` share results.
   * `arguments` are literals, or are bound to the stage's inputs.
   */
  final case class Memo(sqlName: String, cacheIndex: Int, arguments: Seq[Expression]) {

    /** The ordinal of the one input that the arguments read, if there is only one. */
    def onlyColumn: Option[Int] = Some(arguments.collect { case column: BoundReference =>
      column.ordinal
    }.distinct).collect { case Seq(ordinal) => ordinal }
  }

  /** Makes `ForElements` a fold. The body's outputs are the next accumulator and whether to stop. */
  final case class Fold(initialSlot: Int, accumulatorType: DataType)
}

/** Instructions whose inputs are in the first slots, and whose results end up in `outputs`. */
final case class Block(slotCount: Int, instructions: Seq[Instruction], outputs: Slots)

/** The steps of an `EvalCalls` node, scheduled for `ProgramRunner`. */
final case class Program(inputTypes: Seq[DataType], block: Block, request: Option[StreamRequest])
