package tsudf.spark.execution

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.{
  ExistenceJoin,
  FullOuter,
  JoinType,
  LeftAnti,
  LeftOuter,
  LeftSemi,
  LeftSingle,
  RightOuter
}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.DataType

/** The layout of the rows that `ResolvePairsExec` reads and writes. */
private final case class PairSchema(
    joinType: JoinType,
    input: Seq[Attribute],
    leftFieldCount: Int,
    leftIdOrdinal: Int,
    rightIdOrdinal: Int,
    keys: Seq[Expression],
    outputTypes: Seq[DataType]) {
  private val matchOrdinal = input.size - 1

  val preservesLeft: Boolean = joinType != RightOuter
  val preservesRight: Boolean = joinType == RightOuter || joinType == FullOuter

  /** False for a join that outputs each left row at most once, without the right side. */
  val outputsPairs: Boolean = preservesRight || joinType == LeftOuter || joinType == LeftSingle

  def isMatch(pair: InternalRow): Boolean = pair.getBoolean(matchOrdinal)
}

/** Applies a join type to one partition's candidate pairs. */
private final class PairResolver(
    schema: PairSchema,
    leftTracking: MatchTracking,
    rightTracking: MatchTracking) {
  private val (leftColumns, rightColumns) = schema.input.init.splitAt(schema.leftFieldCount)
  private val toOutput = UnsafeProjection.create(schema.outputTypes.toArray)
  private val joined = new JoinedRow

  /** The rows of one side whose pairs may not all have been seen yet. */
  private final class Side(isLeft: Boolean, tracking: MatchTracking) {
    private val idOrdinal = if (isLeft) schema.leftIdOrdinal else schema.rightIdOrdinal
    private val project =
      UnsafeProjection.create(if (isLeft) leftColumns else rightColumns, schema.input)
    private val isTracked = tracking != MatchTracking.Global && (if (isLeft) schema.preservesLeft
                                                                 else schema.preservesRight)
    private val unmatchedRows = mutable.LinkedHashMap.empty[Long, InternalRow]
    private val matchedIds = mutable.HashSet.empty[Long]
    private var lastId = -1L
    private var isLastMatched = false

    /** Records `pair`, and returns the output rows that it decides. */
    def add(pair: InternalRow, isMatch: Boolean, isNewKey: Boolean): List[(InternalRow, Boolean)] =
      if (!isTracked || pair.isNullAt(idOrdinal)) Nil
      else {
        val id = pair.getLong(idOrdinal)
        val isNewRow = id != lastId
        val decided = if (isNewKey || isNewRow && tracking == MatchTracking.PerRow) flush() else Nil
        if (isNewRow) isLastMatched = matchedIds(id)
        lastId = id
        if (!isMatch) {
          if (isNewRow && !isLastMatched) unmatchedRows.getOrElseUpdate(id, project(pair).copy())
          decided
        } else if (isLastMatched) {
          if (schema.joinType == LeftSingle) throw Internals.createMultipleRowsError()
          decided
        } else {
          isLastMatched = true
          if (tracking != MatchTracking.PerRow) matchedIds += id
          if (unmatchedRows.nonEmpty) unmatchedRows -= id
          if (schema.outputsPairs) decided else decided :+ (project(pair) -> true)
        }
      }

    def flush(): List[(InternalRow, Boolean)] = {
      val rows = unmatchedRows.valuesIterator.map(_ -> false).toList
      if (rows.nonEmpty) unmatchedRows.clear()
      if (matchedIds.nonEmpty) matchedIds.clear()
      rows
    }
  }

  def resolve(pairs: Iterator[InternalRow]): Iterator[InternalRow] = {
    val (left, right) =
      (new Side(isLeft = true, leftTracking), new Side(isLeft = false, rightTracking))
    val projectKey = UnsafeProjection.create(schema.keys, schema.input)
    var currentKey: UnsafeRow = null
    def formatAll(leftRows: List[(InternalRow, Boolean)], rightRows: List[(InternalRow, Boolean)]) =
      leftRows.iterator.flatMap { case (row, isMatched) =>
        format(row, isLeft = true, isMatched)
      } ++
        rightRows.iterator.flatMap { case (row, isMatched) =>
          format(row, isLeft = false, isMatched)
        }
    pairs
      .flatMap { pair =>
        val isMatch = schema.isMatch(pair)
        val isNewKey = schema.keys.nonEmpty && !pair.isNullAt(schema.leftIdOrdinal) && projectKey(
          pair) != currentKey
        if (isNewKey) currentKey = projectKey(pair).copy()
        val leftRows = left.add(pair, isMatch, isNewKey)
        val rightRows = right.add(pair, isMatch, isNewKey)
        val matchedPair =
          if (isMatch && schema.outputsPairs) Iterator.single(pair) else Iterator.empty
        if (leftRows.isEmpty && rightRows.isEmpty) matchedPair
        else formatAll(leftRows, rightRows) ++ matchedPair
      }
      .concat(formatAll(left.flush(), right.flush()))
      .map(toOutput)
  }

  /** Keeps the matches, and one other pair for each streamed row, which may need padding. */
  def dropRedundantPairs(
      pairs: Iterator[InternalRow],
      isLeftBroadcast: Boolean): Iterator[InternalRow] = {
    val streamedIdOrdinal = if (isLeftBroadcast) schema.rightIdOrdinal else schema.leftIdOrdinal
    var lastId = -1L
    pairs
      .filter { pair =>
        val isNewRow = pair.getLong(streamedIdOrdinal) != lastId
        lastId = pair.getLong(streamedIdOrdinal)
        schema.isMatch(pair) || isNewRow && schema.joinType == FullOuter
      }
      .map(_.copy())
  }

  def resolveBroadcastRows(
      rows: Iterator[InternalRow],
      isLeft: Boolean,
      matchedIds: Set[Long]): Iterator[InternalRow] = {
    val idOrdinal =
      if (isLeft) schema.leftIdOrdinal else schema.rightIdOrdinal - schema.leftFieldCount
    rows.flatMap(row => format(row, isLeft, matchedIds(row.getLong(idOrdinal)))).map(toOutput)
  }

  private val (leftNulls, rightNulls) =
    (new GenericInternalRow(leftColumns.size), new GenericInternalRow(rightColumns.size))

  /** The output row for a row of one side, apart from its matching pairs. */
  private def format(row: InternalRow, isLeft: Boolean, isMatched: Boolean): Option[InternalRow] =
    schema.joinType match {
      case LeftSemi => Option.when(isMatched)(row)
      case LeftAnti => Option.unless(isMatched)(row)
      case _: ExistenceJoin => Some(joined(row, InternalRow(isMatched)))
      case _ =>
        Option.unless(isMatched)(if (isLeft) joined(row, rightNulls) else joined(leftNulls, row))
    }
}
