package tsudf.spark.arrow

import scala.util.{Failure, Random, Success, Try}

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, GenericArrayData}
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String
import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.TsudfException
import tsudf.spark.proto.BatchMetadata
import tsudf.spark.testing.TestSeed

class BatchCodecSuite extends AnyFunSuite {
  private val schema = StructType.fromDDL(
    "a BOOLEAN, b SMALLINT, c BIGINT, d DECIMAL(30, 2), e STRING, f ARRAY<STRUCT<x: INT, y: STRING>>, g MAP<STRING, DOUBLE>")
  private val types = schema.map(_.dataType)
  private val toUnsafe = UnsafeProjection.create(schema)

  private def generateValue(dataType: DataType, random: Random, nullable: Boolean): Any = {
    def generateArray(elementType: DataType, length: Int, nullable: Boolean) =
      new GenericArrayData(Array.fill[Any](length)(generateValue(elementType, random, nullable)))
    val length = random.nextInt(4)
    (dataType: @unchecked) match {
      case _ if nullable && random.nextInt(5) == 0 => null
      case BooleanType => random.nextBoolean()
      case ShortType => random.nextInt().toShort
      case IntegerType => random.nextInt()
      case LongType => random.nextLong()
      case DoubleType => random.nextGaussian()
      case _: DecimalType => Decimal(BigDecimal(BigInt(random.nextLong()) * 1000000, 2), 30, 2)
      case _: StringType => UTF8String.fromString(random.nextString(length))
      case ArrayType(element, _) => generateArray(element, length, nullable = true)
      case MapType(key, value, _) =>
        new ArrayBasedMapData(
          generateArray(key, length, nullable = false),
          generateArray(value, length, nullable = true))
      case struct: StructType =>
        InternalRow.fromSeq(
          struct.map(field => generateValue(field.dataType, random, nullable = true)))
    }
  }

  private def generateRows(count: Int, random: Random) =
    Seq.fill(count)(
      toUnsafe(generateValue(schema, random, nullable = false).asInstanceOf[InternalRow]).copy())

  private def encode(rows: Seq[InternalRow], metadata: Option[BatchMetadata] = None) = {
    val builders = types.map(ColumnBuilder(_)).toArray
    rows.foreach(ColumnBuilders.appendRow(builders, _, builders.indices.toArray))
    BatchCodec.encode(rows.size, builders.toSeq.map(_.result()), metadata).toBytes
  }

  private def decode(bytes: Array[Byte]) =
    new ReceivedBatch(ByteSlice.of(bytes)).readColumnarBatch(types)

  test("rows and metadata survive a round trip") {
    val random = new Random(TestSeed.value)
    for (count <- Seq(0, 1, 7, 8, 9, 1000)) {
      val (rows, metadata) =
        (generateRows(count, random), BatchMetadata.newBuilder.setStage(count).build)
      val bytes = encode(rows, Some(metadata))
      val batch = decode(bytes)
      assert(Seq.tabulate(batch.numRows)(row => toUnsafe(batch.getRow(row)).copy()) == rows)
      assert(new ReceivedBatch(ByteSlice.of(bytes)).metadata == metadata)
    }
  }

  test("a truncated message is rejected") {
    val bytes = encode(generateRows(5, new Random(TestSeed.value)))
    // The last eight bytes may be padding.
    for (length <- 0 to bytes.length - 8)
      assert(intercept[TsudfException](decode(bytes.take(length))).getMessage.contains("malformed"))
  }

  test("a corrupted message is rejected, or else every read stays inside it") {
    val random = new Random(TestSeed.value)
    val bytes = encode(generateRows(5, random))
    val outcomes = Seq.fill(3000)(
      Try(decode(bytes.updated(random.nextInt(bytes.length), random.nextInt().toByte))))
    assert(outcomes.count(_.isFailure) > 100)
    outcomes.foreach {
      case Failure(error) => assert(error.isInstanceOf[TsudfException])
      case Success(batch) =>
        for (row <- 0 until batch.numRows) {
          assert(Option(batch.column(4).getUTF8String(row)).forall(text =>
            text.numBytes >= 0 && text.numBytes < bytes.length))
          assert(Option(batch.column(5).getArray(row)).forall(_.numElements() < bytes.length))
        }
    }
  }
}
