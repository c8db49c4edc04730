package tsudf.spark.datasource

import java.math.{BigDecimal => JavaDecimal}

import scala.jdk.CollectionConverters._
import scala.util.Try

import com.fasterxml.jackson.core.StreamReadFeature
import com.fasterxml.jackson.core.json.JsonReadFeature
import com.fasterxml.jackson.databind.{DeserializationFeature, JsonNode}
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature
import com.fasterxml.jackson.databind.json.JsonMapper
import org.apache.spark.sql.catalyst.{InternalRow, SQLConfHelper}
import org.apache.spark.sql.catalyst.expressions.{Cast, EvalMode, Literal, UnBase64}
import org.apache.spark.sql.catalyst.expressions.variant.ParseJson
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, GenericArrayData}
import org.apache.spark.sql.types._

/**
 * Converts the text of one option to a value. Spark's `from_json` would ignore an unknown field and
 * trailing text, and round a decimal.
 *
 * @param reject
 *   throws an error for the path of the invalid value, and a predicate that describes the problem
 */
private final class OptionParser(name: String, reject: (String, String) => Nothing)
    extends SQLConfHelper {

  def parse(text: String, dataType: DataType): Any = dataType match {
    case _: ArrayType | _: MapType | _: StructType =>
      val node = Try(OptionParser.mapper.readTree(text)).filter(!_.isMissingNode)
      convertNode(node.getOrElse(rejectType(name, dataType, text)), dataType, name)
    case _ => parseScalar(text, dataType, name)
  }

  private def convertNode(node: JsonNode, dataType: DataType, path: String): Any = {
    def entries = node.properties.asScala.toSeq.map(entry => entry.getKey -> entry.getValue)
    dataType match {
      case _ if node.isNull => null
      case VariantType => parseScalar(node.toString, dataType, path)
      case ArrayType(elementType, _) if node.isArray =>
        new GenericArrayData(node.asScala.map(convertNode(_, elementType, s"$path[]")).toArray)
      case MapType(keyType, valueType, _) if node.isObject =>
        ArrayBasedMapData(
          entries.map(entry => parseScalar(entry._1, keyType, s"$path.key")).toArray,
          entries.map(entry => convertNode(entry._2, valueType, s"$path.value")).toArray)
      case struct: StructType if node.isObject => convertStruct(entries, struct, path)
      case _: ArrayType | _: MapType | _: StructType => rejectType(path, dataType, "")
      case _ if node.isContainerNode => rejectType(path, dataType, "")
      case _ => parseScalar(node.asText, dataType, path)
    }
  }

  private def convertStruct(entries: Seq[(String, JsonNode)], struct: StructType, path: String) = {
    val names = struct.fieldNames
    for ((key, _) <- entries if !names.exists(_.equalsIgnoreCase(key)))
      reject(path, s"has no field `$key`. It has ${names.mkString(", ")}")
    InternalRow.fromSeq(struct.map { field =>
      entries.filter(_._1.equalsIgnoreCase(field.name)).map(_._2) match {
        case Seq() => null
        case Seq(node) => convertNode(node, field.dataType, s"$path.${field.name}")
        case _ => reject(path, s"has the field `${field.name}` more than once")
      }
    })
  }

  // Spark's own error would quote the text, which may be a credential.
  private def parseScalar(text: String, dataType: DataType, path: String): Any =
    Try(dataType match {
      case VariantType => ParseJson(Literal(text)).replacement.eval()
      case BinaryType => UnBase64(Literal(text), failOnError = true).eval()
      case _ => Cast(Literal(text), dataType, Some(conf.sessionLocalTimeZone), EvalMode.ANSI).eval()
    }).filter {
      case decimal: Decimal => decimal.toJavaBigDecimal.compareTo(new JavaDecimal(text.trim)) == 0
      case _ => true
    }.getOrElse(rejectType(path, dataType, text))

  /** A nested value is never shown, since its map key may make it a credential. */
  private def rejectType(path: String, dataType: DataType, text: String): Nothing = {
    val suffix = dataType match {
      case _: ArrayType | _: MapType | _: StructType | VariantType => ", written as JSON"
      case BinaryType => ", written as base64"
      case _ if path == name && Credentials.findAll(Seq(name -> Literal(text))).isEmpty =>
        s", not '$text'"
      case _ => ""
    }
    reject(path, s"must be ${dataType.sql}$suffix")
  }
}

private object OptionParser {
  private val mapper = JsonMapper.builder
    .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
    .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
    .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
    .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
    .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
    .build
}
