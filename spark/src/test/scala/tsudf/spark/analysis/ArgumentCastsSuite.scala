package tsudf.spark.analysis

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, Literal}
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.types.{DataType, DateType, IntegerType}
import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.InvalidStatementException

class ArgumentCastsSuite extends AnyFunSuite {
  private def convertColumn(from: String, to: String) =
    ArgumentCasts.convert(
      BoundReference(0, DataType.fromDDL(from), nullable = true),
      DataType.fromDDL(to),
      "Argument 1")

  private def getRejection(convert: => Expression) =
    intercept[InvalidStatementException](convert).getMessage

  test("a column is cast where no value can change") {
    for ((from, to) <- Seq(
        "INT" -> "BIGINT",
        "BIGINT" -> "INT",
        "INT" -> "DOUBLE",
        "SMALLINT" -> "FLOAT",
        "DECIMAL(9, 0)" -> "INT",
        "DECIMAL(9, 2)" -> "DECIMAL(12, 3)",
        "DATE" -> "TIMESTAMP_NTZ",
        "VOID" -> "STRING",
        "ARRAY<INT>" -> "ARRAY<BIGINT>",
        "MAP<INT, FLOAT>" -> "MAP<BIGINT, DOUBLE>"
      )) assert(convertColumn(from, to).dataType == DataType.fromDDL(to), from)
  }

  test("any other column is rejected") {
    for ((from, to) <- Seq(
        "DOUBLE" -> "INT",
        "INT" -> "FLOAT",
        "STRING" -> "INT",
        "INT" -> "STRING",
        "DECIMAL(9, 2)" -> "DECIMAL(9, 1)",
        "DECIMAL(9, 2)" -> "BIGINT",
        "TIMESTAMP" -> "DATE",
        "DATE" -> "TIMESTAMP",
        "ARRAY<DOUBLE>" -> "ARRAY<INT>",
        "STRING" -> "BINARY"
      )) assert(getRejection(convertColumn(from, to)).contains("Use CAST"), from)
  }

  test("a narrowing cast fails on overflow") {
    val narrowed = convertColumn("BIGINT", "INT")
    assert(narrowed.eval(InternalRow(7L)) == 7)
    assertThrows[ArithmeticException](narrowed.eval(InternalRow(1L << 31)))
  }

  test("a BIGINT fails where no double equals it, at any depth") {
    assert(convertColumn("BIGINT", "DOUBLE").eval(InternalRow(1L << 60)) == math.pow(2, 60))
    for (value <- Seq((1L << 53) + 1, Long.MaxValue)) {
      assert(
        intercept[Exception](convertColumn("BIGINT", "DOUBLE").eval(InternalRow(value))).getMessage
          .contains(value.toString))
      assertThrows[Exception](
        convertColumn("ARRAY<BIGINT>", "ARRAY<DOUBLE>").eval(
          InternalRow(new GenericArrayData(Array(value)))))
    }
  }

  test("a literal is cast if it survives the round trip") {
    assert(ArgumentCasts.convert(Literal(2.0), IntegerType, "x").eval() == 2)
    assert(ArgumentCasts.convert(Literal("1970-01-03"), DateType, "x").eval() == 2)
    getRejection(ArgumentCasts.convert(Literal(2.5), IntegerType, "x"))
    getRejection(ArgumentCasts.convert(Literal("1970-01-03 10:00"), DateType, "x"))
  }

  test("a rejection names the field, and suggests only a conversion that keeps the values") {
    for ((from, to, expected) <- Seq(
        (
          "STRUCT<b: INT, a: ARRAY<STRUCT<c: DOUBLE>>>",
          "STRUCT<a: ARRAY<STRUCT<c: INT>>, b: INT>",
          "Its field a.c has DOUBLE in place of INT. An implicit cast can lose data. Use CAST(… AS INT)."),
        ("STRUCT<a: INT>", "VARIANT", "Use to_variant_object(…)."),
        ("STRUCT<a: INT>", "MAP<STRING, INT>", "Use from_json(to_json(…), 'MAP<STRING, INT>')."),
        ("STRUCT<a: STRING>", "STRUCT<a: ARRAY<INT>>", "is always null or an empty array."),
        ("INT", "ARRAY<INT>", "but it is INT.")
      )) assert(getRejection(convertColumn(from, to)).contains(expected), from)
  }

  test("a struct's fields are matched by name") {
    val selected = convertColumn("STRUCT<extra: INT, B: INT, a: INT>", "STRUCT<a: INT, b: BIGINT>")
    assert(selected.eval(InternalRow(InternalRow(1, 2, 3))) == InternalRow(3, 2L))
    assert(getRejection(convertColumn("STRUCT<a: INT>", "STRUCT<b: INT>")).contains("no field `b`"))
  }
}
