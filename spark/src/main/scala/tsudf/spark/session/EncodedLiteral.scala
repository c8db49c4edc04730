package tsudf.spark.session

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.core.{
  JsonFactoryBuilder,
  JsonProcessingException,
  StreamReadConstraints
}
import com.fasterxml.jackson.databind.{JsonNode, ObjectMapper}
import org.apache.spark.sql.catalyst.{CatalystTypeConverters, InternalRow}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.variant.VariantExpressionEvalUtils.castToVariant
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapBuilder, GenericArrayData}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.{UTF8String, VariantVal}
import tsudf.spark.InvalidStatementException
import tsudf.spark.datasource.HiddenLiteral

/**
 * `tsudf_literal(json)`, with which the Python package sends a value of any type and size as one
 * string. PySpark's `lit` takes no map or struct, and creates an expression for each array element.
 *
 * `json` is a typed value: `[the type's JSON as a string, the value]`. A value is `null`, or:
 * {{{
 *   ARRAY, STRUCT          [element or field, ...]
 *   MAP                    [[key, ...], [value, ...]]
 *   BINARY                 base64
 *   INTERVAL               the number of microseconds or months
 *   GEOMETRY, GEOGRAPHY    [WKB in base64, SRID]
 *   VARIANT                a typed value; for the type VARIANT, [value, metadata] in base64
 *   any other type         what CAST parses as that type, in UTC
 * }}}
 */
private object EncodedLiteral {
  val FunctionName = "tsudf_literal"
  val Usage = s"$FunctionName(json) - a value from tsudf's Python package"

  private lazy val mapper = {
    val constraints = StreamReadConstraints.builder.maxStringLength(Int.MaxValue).build
    new ObjectMapper(new JsonFactoryBuilder().streamReadConstraints(constraints).build)
  }

  def build(arguments: Seq[Expression]): Expression = arguments match {
    case Seq(HiddenLiteral(json)) => HiddenLiteral(decodeLiteral(Seq(json)))
    case _ => decodeLiteral(arguments)
  }

  private def decodeLiteral(arguments: Seq[Expression]): Literal = arguments match {
    case Seq(Literal(json: UTF8String, _)) =>
      try new Decoder().decodeTypedValue(mapper.readTree(json.toString))
      catch {
        case error: JsonProcessingException =>
          throw new InvalidStatementException(
            s"The argument of $FunctionName is not JSON: ${error.getOriginalMessage}")
      }
    case _ => throw new InvalidStatementException(s"$FunctionName takes one string literal.")
  }

  private final class Decoder {

    /** Each node of a variant has its own type, so the parsed types are cached by their JSON. */
    private val decodersByType = mutable.Map.empty[String, (DataType, JsonNode => Any)]

    def decodeTypedValue(node: JsonNode): Literal = {
      val typeJson = node.required(0).asText
      val (dataType, decode) = decodersByType.getOrElseUpdate(
        typeJson, {
          val parsed = Internals.asNullable(DataType.fromJson(typeJson))
          (parsed, createDecoder(parsed))
        })
      Literal(decode(node.required(1)), dataType)
    }

    private def createDecoder(dataType: DataType): JsonNode => Any = {
      val decode = createNonNullDecoder(dataType)
      node => if (node.isNull) null else decode(node)
    }

    private def createArrayDecoder(elementType: DataType): JsonNode => GenericArrayData = {
      val decode = createDecoder(elementType)
      node => new GenericArrayData(node.elements.asScala.map(decode).toArray)
    }

    private def createNonNullDecoder(dataType: DataType): JsonNode => Any = dataType match {
      case ArrayType(elementType, _) => createArrayDecoder(elementType)
      case MapType(keyType, valueType, _) =>
        val (decodeKeys, decodeValues) =
          (createArrayDecoder(keyType), createArrayDecoder(valueType))
        val builder = new ArrayBasedMapBuilder(keyType, valueType)
        node => builder.from(decodeKeys(node.required(0)), decodeValues(node.required(1)))
      case struct: StructType =>
        val decoders = struct.map(field => createDecoder(field.dataType)).zipWithIndex
        node =>
          InternalRow.fromSeq(decoders.map { case (decode, index) => decode(node.required(index)) })
      case BinaryType => _.binaryValue
      case _: DayTimeIntervalType => _.longValue
      case _: YearMonthIntervalType => _.intValue
      case _: GeometryType => createSpatialDecoder(dataType, Geometry.fromWKB(_, _))
      case _: GeographyType => createSpatialDecoder(dataType, Geography.fromWKB(_, _))
      case VariantType => decodeVariant
      case _ =>
        val cast = Cast(BoundReference(0, StringType, true), dataType, Some("UTC"), EvalMode.ANSI)
        node => cast.eval(InternalRow(UTF8String.fromString(node.asText)))
    }

    private def createSpatialDecoder(
        dataType: DataType,
        create: (Array[Byte], Int) => Any): JsonNode => Any = {
      val convert = CatalystTypeConverters.createToCatalystConverter(dataType)
      node => convert(create(node.required(0).binaryValue, node.required(1).intValue))
    }

    private def decodeVariant(node: JsonNode): VariantVal =
      if (node.required(0).asText == "\"variant\"") {
        val parts = node.required(1)
        new VariantVal(parts.required(0).binaryValue, parts.required(1).binaryValue)
      } else {
        val content = decodeTypedValue(node)
        castToVariant(content.value, content.dataType)
      }
  }
}
