package tsudf.spark.analysis

import scala.jdk.CollectionConverters._

import org.apache.arrow.vector.types.pojo.Field

/**
 * Which fields of a declared type an argument may lack. It is a tree with the structure of the
 * type's Arrow field. As metadata of a `StructField`, it would appear in the types of results.
 */
final case class OptionalFields(isOptional: Boolean, children: IndexedSeq[OptionalFields]) {
  def getChild(index: Int): OptionalFields = children.lift(index).getOrElse(OptionalFields.Empty)
}

object OptionalFields {
  val Empty: OptionalFields = OptionalFields(isOptional = false, Vector.empty)

  /** Reads the metadata "tsudf::optional": see module.proto. */
  def fromArrowField(field: Field): OptionalFields = {
    val children = field.getChildren.asScala.toVector.map(fromArrowField)
    OptionalFields(
      field.getMetadata.containsKey("tsudf::optional"),
      if (children.forall(_ == Empty)) Vector.empty else children)
  }
}
