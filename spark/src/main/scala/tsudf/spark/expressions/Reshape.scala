package tsudf.spark.expressions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, CodeGenerator, ExprCode}
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, ArrayData, GenericArrayData, MapData}
import org.apache.spark.sql.types._
import tsudf.spark.TsudfException

/** A conversion of a possibly nested value that Spark's `Cast` does not offer. */
sealed abstract class Shape extends Serializable {

  /** The type of the converted value. */
  def dataType: DataType

  /** True if the conversion returns every value unchanged. */
  def isIdentity: Boolean

  /** The same conversion, with errors that do not quote the value. */
  def hideValues: Shape = this

  protected def convert(value: Any): Any

  final def apply(value: Any): Any = if (value == null || isIdentity) value else convert(value)
}

object Shape {
  final case class Leaf(dataType: DataType) extends Shape {
    def isIdentity: Boolean = true
    protected def convert(value: Any): Any = value
  }

  /** BIGINT to DOUBLE, failing for a value that would be rounded. `subject` names the argument. */
  final case class ExactDouble(subject: String, hidesValues: Boolean = false) extends Shape {
    override def hideValues: Shape = copy(hidesValues = true)
    def dataType: DataType = DoubleType
    def isIdentity: Boolean = false
    protected def convert(value: Any): Any = toDouble(value.asInstanceOf[Long])

    // Long.MaxValue rounds up to 2^63, which `toLong` saturates back to Long.MaxValue.
    def toDouble(value: Long): Double =
      if (value.toDouble.toLong == value && value != Long.MaxValue) value.toDouble
      else {
        val description = if (hidesValues) "a BIGINT that" else s"the BIGINT $value, which"
        throw TsudfException.functionError(
          s"$subject has $description a DOUBLE cannot represent exactly. " +
            "Declare it as t.long, or round it with CAST(… AS DOUBLE).")
      }
  }

  /** Evaluates `cast` on a row that has only the value. An overflow's error omits the value. */
  final case class HiddenCast(cast: Cast, subject: String) extends Shape {
    def dataType: DataType = cast.dataType
    def isIdentity: Boolean = false
    protected def convert(value: Any): Any =
      try cast.eval(InternalRow(value))
      catch {
        case _: ArithmeticException =>
          throw TsudfException.functionError(
            s"$subject has a value that overflows ${dataType.sql}.")
      }
  }

  final case class Elements(from: DataType, element: Shape) extends Shape {
    override def hideValues: Elements = copy(element = element.hideValues)
    def dataType: DataType = ArrayType(element.dataType)
    val isIdentity: Boolean = element.isIdentity
    protected def convert(value: Any): Any =
      new GenericArrayData(value.asInstanceOf[ArrayData].toArray[Any](from).map(element(_)))
  }

  final case class Entries(keys: Elements, values: Elements) extends Shape {
    override def hideValues: Shape = Entries(keys.hideValues, values.hideValues)
    def dataType: DataType = MapType(keys.element.dataType, values.element.dataType)
    val isIdentity: Boolean = keys.isIdentity && values.isIdentity
    protected def convert(value: Any): Any = {
      val map = value.asInstanceOf[MapData]
      new ArrayBasedMapData(
        keys(map.keyArray()).asInstanceOf[ArrayData],
        values(map.valueArray()).asInstanceOf[ArrayData])
    }
  }

  /** A field of a result. It is NULL if it has no `index` in the source struct. */
  final case class Field(name: String, index: Option[Int], shape: Shape)

  final case class Fields(from: StructType, selected: Seq[Field]) extends Shape {
    override def hideValues: Shape =
      copy(selected = selected.map(field => field.copy(shape = field.shape.hideValues)))
    def dataType: DataType = StructType(selected.map(f => StructField(f.name, f.shape.dataType)))
    val isIdentity: Boolean =
      selected.map(_.index) == from.indices.map(Some(_)) && selected.forall(_.shape.isIdentity)
    protected def convert(value: Any): Any = {
      val row = value.asInstanceOf[InternalRow]
      new GenericInternalRow(selected.iterator.map {
        case Field(_, Some(index), shape) if !row.isNullAt(index) =>
          shape(row.get(index, from(index).dataType))
        case _ => null
      }.toArray)
    }
  }
}

/** Applies `shape`. It matches struct fields by name, where `Cast` would match them by position. */
final case class Reshape(child: Expression, shape: Shape) extends UnaryExpression {
  def dataType: DataType = shape.dataType
  override def foldable: Boolean = child.foldable
  override def nullIntolerant: Boolean = true
  override def sql: String = child.sql
  override def toString: String = s"reshape($child)"

  override protected def nullSafeEval(value: Any): Any = shape(value)

  protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val reference = context.addReferenceObj("shape", shape, classOf[Shape].getName)
    val (method, javaType) =
      if (shape.isInstanceOf[Shape.ExactDouble]) ("toDouble", CodeGenerator.JAVA_DOUBLE)
      else ("apply", CodeGenerator.boxedType(dataType))
    val receiver = s"((${CodeGenerator.typeName(shape.getClass)}) $reference)"
    defineCodeGen(context, result, value => s"($javaType) $receiver.$method($value)")
  }

  protected def withNewChildInternal(newChild: Expression): Reshape = copy(child = newChild)
}
