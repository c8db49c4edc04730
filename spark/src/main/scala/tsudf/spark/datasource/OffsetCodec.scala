package tsudf.spark.datasource

import java.util.Base64

import scala.jdk.CollectionConverters._
import scala.util.Try

import com.fasterxml.jackson.databind.{JsonNode, ObjectMapper}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Cast, EvalMode, Literal}
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, ArrayData, GenericArrayData, MapData}
import org.apache.spark.sql.connector.read.streaming.Offset
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types._
import tsudf.spark.TsudfException

/**
 * The stored form of a streaming source's offset, version 1: `{"version":1,"offset":VALUE}`.
 *
 * An integer, a boolean, an array and a struct are their JSON counterparts. A map is an array of
 * [key, value] pairs in the order of the keys' JSON, a binary is base64, and any other value is its
 * cast to STRING in UTC. Equal offsets have equal text, which is how Spark compares them.
 */
private final class OffsetCodec(sourceName: String, declared: StructField) {
  import OffsetCodec._

  val dataType: DataType = Internals.asNullable(declared.dataType)

  def encode(value: Any): Offset = {
    val stored = mapper.createObjectNode.put("version", Version)
    val text = stored.set[JsonNode]("offset", toJson(value, dataType)).toString
    new Offset { def json: String = text }
  }

  /** Throws unless the declared type can represent the stored offset exactly. */
  def decode(json: String): Literal = {
    def reject(reason: String) = throw TsudfException.incompatibleState(
      s"The checkpoint has the offset $json for $sourceName, $reason")
    val stored = Try(mapper.readTree(json)).getOrElse(mapper.missingNode)
    if (stored.path("version").asInt != Version || !stored.has("offset"))
      reject("which is from another source or from a newer release of tsudf.")
    Try(Literal(fromJson(stored.get("offset"), declared.dataType, declared.nullable), dataType))
      .getOrElse(reject(
        s"which is not ${dataType.sql}. Restore the type of `offset`, or use a new checkpoint."))
  }
}

private object OffsetCodec {
  private val Version = 1
  private val mapper = new ObjectMapper
  private val nodes = mapper.getNodeFactory

  private def toJson(value: Any, dataType: DataType): JsonNode = {
    def toArray(items: Seq[JsonNode]) = nodes.arrayNode.addAll(items.asJava)
    def toItems(array: ArrayData, elementType: DataType) =
      array.toObjectArray(elementType).toSeq.map(toJson(_, elementType))
    (value, dataType) match {
      case (null, _) => nodes.nullNode
      case (flag: Boolean, _) => nodes.booleanNode(flag)
      case (number: Number, ByteType | ShortType | IntegerType | LongType) =>
        nodes.numberNode(number.longValue)
      case (bytes: Array[Byte], _) => nodes.textNode(Base64.getEncoder.encodeToString(bytes))
      case (array: ArrayData, ArrayType(elementType, _)) => toArray(toItems(array, elementType))
      case (map: MapData, MapType(keyType, valueType, _)) =>
        val entries = toItems(map.keyArray(), keyType).zip(toItems(map.valueArray(), valueType))
        toArray(entries.sortBy(_._1.toString).map { case (key, item) => toArray(Seq(key, item)) })
      case (row: InternalRow, struct: StructType) =>
        struct.zip(row.toSeq(struct)).foldLeft(nodes.objectNode) { case (node, (field, item)) =>
          node.set(field.name, toJson(item, field.dataType))
        }
      case _ => nodes.textNode(cast(Literal(value, dataType), StringType).toString)
    }
  }

  private def fromJson(node: JsonNode, dataType: DataType, isNullable: Boolean): Any = {
    def readItems(getItem: JsonNode => JsonNode, itemType: DataType, isItemNullable: Boolean) = {
      require(node.isArray)
      new GenericArrayData(
        node.asScala.map(item => fromJson(getItem(item), itemType, isItemNullable)).toArray)
    }
    dataType match {
      case _ if node.isNull || node.isMissingNode =>
        require(isNullable)
        null
      case ArrayType(elementType, containsNull) => readItems(identity, elementType, containsNull)
      case MapType(keyType, valueType, valueContainsNull) =>
        new ArrayBasedMapData(
          readItems(_.path(0), keyType, isItemNullable = false),
          readItems(_.path(1), valueType, valueContainsNull))
      case struct: StructType =>
        require(node.isObject && node.fieldNames.asScala.forall(struct.fieldNames.contains))
        InternalRow.fromSeq(struct.map(f => fromJson(node.path(f.name), f.dataType, f.nullable)))
      case _ =>
        val value =
          if (dataType == BinaryType) Base64.getDecoder.decode(node.asText)
          else cast(Literal(node.asText), dataType)
        require(toJson(value, dataType).toString == node.toString)
        value
    }
  }

  private def cast(value: Literal, dataType: DataType): Any =
    Cast(value, dataType, Some("UTC"), EvalMode.ANSI).eval()
}
