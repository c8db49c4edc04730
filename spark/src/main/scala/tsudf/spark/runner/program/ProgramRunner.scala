package tsudf.spark.runner.program

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.JoinedRow
import org.apache.spark.sql.types.DataType
import org.apache.spark.sql.vectorized.ColumnarBatch
import tsudf.spark.TsudfException
import tsudf.spark.runner.TaskStream

/** Runs `program` on a task's input, over one stream, and returns the results in the input's order. */
final class ProgramRunner(program: Program, input: ProgramInput, stream: TaskStream) {
  private val failure = new FirstFailure
  private val stages = mutable.ArrayBuffer.empty[CallOperator]
  private val caches = mutable.Map.empty[Int, MemoCache]
  private val source = new InputOperator(program, input, failure)
  private val output = new OutputOperator(failure)
  private val operators = (source +: createOperators(program.block) :+ output).toVector
  for ((upstream, downstream) <- operators.zip(operators.tail)) {
    upstream.next = downstream
    downstream.previous = upstream
  }

  /** The operators that may be able to advance. The top one runs first. */
  private val worklist = mutable.Stack[Operator](source)
  private var isEnded = false

  /** Each row has its pass-through row, if `input` keeps those, and then the program's outputs. */
  def iterateRows(): Iterator[InternalRow] = {
    val (view, joined) = (new ColumnsRow(program.block.outputs.types.toArray), new JoinedRow)
    iterateSlices().flatMap { slice =>
      val passThroughRows = slice.rows.asInstanceOf[InputRows].passThroughRows
      slice.bind(view, program.block.outputs)
      Iterator.tabulate(slice.end - slice.start) { offset =>
        view.row = slice.start + offset
        if (passThroughRows.isEmpty) view else joined(passThroughRows(view.row), view)
      }
    }
  }

  /** The program's outputs, whose types must pass `ProgramRunner.canOutputAsColumn`. */
  def iterateBatches(): Iterator[ColumnarBatch] = iterateSlices().map { slice =>
    val vectors =
      program.block.outputs.indexes.lazyZip(program.block.outputs.types).map { (slot, dataType) =>
        val column = slice.columns(slot)
        column.findVector(slice.start).getOrElse {
          val copy = ColumnWriter(dataType)
          for (row <- slice.start until slice.end) copy.append(column.values, column.getIndex(row))
          copy.toColumn(0).findVector(0).get
        }
      }
    new ColumnarBatch(vectors.toArray, slice.end - slice.start)
  }

  private def iterateSlices(): Iterator[RowSlice] =
    Iterator.continually(takeNextSlice()).takeWhile(_.isDefined).flatten.filterNot(_.isEmpty)

  private def takeNextSlice(): Option[RowSlice] = {
    while (output.isIdle && !isEnded) if (!advanceOperators()) receiveOrEnd()
    Option.unless(isEnded) {
      val slice = output.poll()
      source.recordOutput(slice)
      schedule(source)
      schedule(output)
      slice
    }
  }

  /** Returns false if no operator can advance. */
  private def advanceOperators(): Boolean = {
    val hadFailure = failure.isDefined
    while (worklist.nonEmpty) {
      val operator = worklist.pop()
      if (operator.advance()) schedule(operator)
    }
    // A failure ends the wait for rows that will never arrive, in any operator.
    !output.isIdle || (hadFailure || failure.isDefined) && operators.count(operator =>
      operator.advance() && { schedule(operator); true }) > 0
  }

  private def schedule(operator: Operator): Unit = {
    val partner = operator.partner
    val upstreamPartner = if (operator.previous == null) null else operator.previous.partner
    val partnerNext = if (partner == null) null else partner.next
    for (candidate <- Seq(
        operator.previous,
        upstreamPartner,
        operator,
        partner,
        partnerNext,
        operator.next) if candidate != null)
      worklist.push(candidate)
  }

  private def receiveOrEnd(): Unit =
    if (stages.exists(_.isWaiting)) {
      val response = stream
        .receive()
        .getOrElse(throw TsudfException.workerError("The tsudf worker ended the stream early."))
      val stage = stages(response.metadata.getStage)
      stage.accept(response)
      stage.dependents.foreach(schedule)
    } else {
      failure.throwIfDefined()
      if (source.hasRowsInFlight) throw new IllegalStateException("The program has stalled.")
      input.throwIfFailed()
      if (stream.isOpened) {
        stream.finish()
        while (stream.receive().isDefined) {}
      }
      isEnded = true
    }

  private def createOperators(block: Block): Seq[Operator] = block.instructions.flatMap {
    case compute: Instruction.Compute => Seq(new ComputeOperator(compute, failure))
    case stage: Instruction.CallStage =>
      stages += stage.memo.fold(new CallOperator(stage, stream, failure)) { memo =>
        val cache = caches.getOrElseUpdate(memo.cacheIndex, new MemoCache(stage.outputs.types.head))
        new MemoizedCallOperator(stage, memo, cache, stream, failure)
      }
      Seq(stages.last)
    case nested: Instruction.ForElements =>
      val source = nested.fold.fold[ElementSource](new MapElementsOperator(nested, failure))(
        new FoldElementsOperator(nested, _, failure))
      source +: createOperators(nested.body) :+ source.sink
  }
}

object ProgramRunner {
  def canOutputAsColumn(dataType: DataType): Boolean = Column.canUseArrow(dataType)
}
