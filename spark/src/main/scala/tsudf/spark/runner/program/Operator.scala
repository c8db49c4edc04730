package tsudf.spark.runner.program

import scala.util.control.NonFatal

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.{InterpretedMutableProjection, MutableProjection}

/**
 * One stage of a task's pipeline. Slices pass through in order, and an operator runs only while the
 * next one's queue is empty, which bounds the memory between them.
 */
private abstract class Operator(protected val failure: FirstFailure) {
  private val queue = new java.util.ArrayDeque[RowSlice]

  var previous: Operator = _
  var next: Operator = _

  /** An operator besides its neighbors that this one's progress can unblock. */
  def partner: Operator = null

  /** Does one unit of work, and returns false if there is none that it can do now. */
  def advance(): Boolean

  final def isIdle: Boolean = queue.isEmpty

  protected final def emit(slice: RowSlice): Unit = if (!slice.isEmpty) next.queue.addLast(slice)

  /** The rows of the next input slice that are still needed, or null. */
  protected final def takeInput(): RowSlice = {
    val slice = queue.pollFirst()
    if (slice == null) null else failure.truncate(slice)
  }

  protected final def returnInput(slice: RowSlice): Unit = if (!slice.isEmpty) queue.addFirst(slice)
}

/** The end of a pipeline, from which `ProgramRunner` takes the finished slices. */
private final class OutputOperator(failure: FirstFailure) extends Operator(failure) {
  def advance(): Boolean = false

  def poll(): RowSlice = takeInput()
}

/** Evaluates Spark expressions on each row. */
private final class ComputeOperator(instruction: Instruction.Compute, failure: FirstFailure)
    extends Operator(failure) {
  import ComputeOperator._
  import instruction.{expressions, inputs, outputs}

  private val view = new ColumnsRow(inputs.types.toArray)
  private var interpretedRowCount = 0L

  // A CASE with a thousand calls has thousands of these operators, so code is generated only for
  // one that has seen many rows. Switching would reset the state of a non-deterministic expression.
  private var isCompiled = !expressions.forall(_.deterministic)
  private var projection = createProjection()

  def advance(): Boolean = next.isIdle && !isIdle && {
    val slice = takeInput()
    if (!isCompiled && {
        interpretedRowCount += slice.end - slice.start; interpretedRowCount > MaxInterpretedRowCount
      }) {
      isCompiled = true
      projection = createProjection()
    }
    val writers = outputs.types.map(ColumnWriter(_)).toArray
    writers.foreach(_.reserve(slice.end - slice.start))
    val end = evaluate(slice, writers)
    emit(slice.withColumns(end, outputs.indexes, writers.toSeq.map(_.toColumn(slice.start))))
    returnInput(slice.withRange(end, slice.end))
    true
  }

  /** Evaluates rows until one fails or `writers` are full, and returns the first row left. */
  private def evaluate(slice: RowSlice, writers: Array[ColumnWriter]): Int = {
    slice.bind(view, inputs).row = slice.start
    var byteCount = 0L
    try
      while (view.row < slice.end && byteCount < MaxOutputBytes) {
        val values = projection(view)
        var index = 0
        byteCount = 0
        while (index < writers.length) {
          writers(index).append(values, index)
          byteCount += writers(index).byteCount
          index += 1
        }
        view.row += 1
      }
    catch { case NonFatal(error) => failure.record(slice.rows, view.row, error) }
    view.row
  }

  private def createProjection(): MutableProjection = {
    val created =
      if (isCompiled) MutableProjection.create(expressions)
      else InterpretedMutableProjection.createProjection(expressions)
    created.initialize(TaskContext.getPartitionId())
    created
  }
}

private object ComputeOperator {
  private val MaxInterpretedRowCount = 20000
  private val MaxOutputBytes = 4L << 20
}
