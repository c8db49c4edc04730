package tsudf.spark.arrow

import java.io.ByteArrayOutputStream
import java.nio.channels.Channels

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.arrow.vector.ipc.{ReadChannel, WriteChannel}
import org.apache.arrow.vector.ipc.message.MessageSerializer
import org.apache.arrow.vector.types.pojo.{Field, Schema}
import org.apache.spark.sql.tsudf.{AnyType, Internals, SparkShim}
import org.apache.spark.sql.types.{ArrayType, DataType, MapType, StructField, StructType}

/** Framed Arrow Schema messages, with types as Spark maps them. */
object Schemas {
  def encode(fields: Seq[StructField]): ByteString = {
    val schema = fields.map(f => SparkShim.toArrowField(f.name, f.dataType, f.nullable))
    val out = new ByteArrayOutputStream
    val channel = new WriteChannel(Channels.newChannel(out))
    MessageSerializer.serialize(channel, new Schema(schema.asJava))
    ByteString.copyFrom(out.toByteArray)
  }

  /** The schema of a stream's columns, which are all nullable and identified by position. */
  def encodeColumns(types: Seq[DataType]): ByteString =
    encode(types.zipWithIndex.map { case (dataType, index) =>
      StructField(s"_$index", Internals.asNullable(dataType))
    })

  /** An ML vector is the struct that stores it. */
  def decode(message: ByteString): Seq[StructField] = decode(message, { case "any" => AnyType })

  /** The types of `message` with MLlib's own type for each ML vector, or Nil if it has none. */
  def decodeMlTypes(message: ByteString): Seq[DataType] = {
    val types = decode(message, { case "any" => AnyType; case "mlVector" => mlVectorType })
    if (types == decode(message)) Nil else types.map(_.dataType)
  }

  /** MLlib is a part of every Spark distribution, but not a dependency of the plugin. */
  private lazy val mlVectorType: DataType = Class
    .forName("org.apache.spark.ml.linalg.SQLDataTypes")
    .getMethod("VectorType")
    .invoke(null)
    .asInstanceOf[DataType]

  /** `markedTypes` has the type for a value of the metadata "tsudf::type": see module.proto. */
  private def applyMarkers(
      field: Field,
      dataType: DataType,
      markedTypes: PartialFunction[String, DataType]): DataType = {
    def applyToChild(parent: Field, index: Int, child: DataType) =
      applyMarkers(parent.getChildren.get(index), child, markedTypes)
    Option(field.getMetadata.get("tsudf::type")).collect(markedTypes).getOrElse {
      dataType match {
        case array: ArrayType => array.copy(elementType = applyToChild(field, 0, array.elementType))
        case MapType(key, value, valueContainsNull) =>
          val entry = field.getChildren.get(0)
          MapType(applyToChild(entry, 0, key), applyToChild(entry, 1, value), valueContainsNull)
        case struct: StructType =>
          StructType(struct.zipWithIndex.map { case (member, index) =>
            member.copy(dataType = applyToChild(field, index, member.dataType))
          })
        case _ => dataType
      }
    }
  }

  private def decode(
      message: ByteString,
      markedTypes: PartialFunction[String, DataType]): Seq[StructField] =
    readFields(message).map { field =>
      val dataType = applyMarkers(field, Internals.fromArrowField(field), markedTypes)
      StructField(field.getName, dataType, field.isNullable)
    }

  def readFields(message: ByteString): Seq[Field] =
    if (message.isEmpty) Nil
    else {
      val channel = new ReadChannel(Channels.newChannel(message.newInput()))
      MessageSerializer.deserializeSchema(channel).getFields.asScala.toList
    }
}
