package tsudf.spark.catalog

import scala.jdk.CollectionConverters._

import com.google.protobuf.ByteString
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.util.QuotingUtils.quoteIfNeeded
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{DataType, StructField, StructType}
import tsudf.spark.analysis.{AnyTypes, OptionalFields}
import tsudf.spark.arrow.{ByteSlice, ReceivedBatch, Schemas, ValueReader}
import tsudf.spark.catalog.kinds.UdfKind
import tsudf.spark.proto.{ModuleDescription, Signature}

/** An argument, an input column or a constant. One without a name is called `_0`, `_1` and so on. */
final case class Parameter(
    name: String,
    dataType: DataType,
    nullable: Boolean,
    default: Option[Expression],
    optionalFields: OptionalFields = OptionalFields.Empty) {
  def isNamed: Boolean = !name.matches("_\\d+")

  def sql: String = (Option.when(isNamed)(quoteIfNeeded(name)) ++ Some(typeSql)).mkString(" ")

  def typeSql: String = dataType.sql + default.fold("")(value => s" DEFAULT ${value.sql}")
}

object Parameter {

  /** One parameter without a default for each field of the Arrow `schema`. */
  def decodeAll(schema: ByteString): Seq[Parameter] =
    Schemas.decode(schema).lazyZip(Schemas.readFields(schema)).map { (field, arrowField) =>
      val optionalFields = OptionalFields.fromArrowField(arrowField)
      Parameter(field.name, field.dataType, field.nullable, None, optionalFields)
    }
}

/**
 * What a function is, apart from any session. It is serializable, and `fromProto` rebuilds it from
 * a bundle's header.
 *
 * @param name
 *   the name in SQL
 * @param results
 *   the columns of a function that returns rows, or else one field
 * @param declaredResultTypes
 *   the result types that `CREATE FUNCTION` declared, which may have a length or a collation, or
 *   those of a function that returns ML vectors
 * @param concurrency
 *   the number of rows that must be in flight for the function to reach its `concurrency`
 * @param resolvedTypes
 *   for one call of a polymorphic function, the worker's description of its types
 */
final case class FunctionDescriptor(
    name: String,
    module: UdfModule,
    exportName: String,
    kind: UdfKind,
    parameters: Seq[Parameter],
    constants: Seq[Parameter],
    results: Seq[StructField],
    declaredResultTypes: Seq[DataType],
    stateType: StructType,
    deterministic: Boolean,
    memoize: Boolean,
    concurrency: Int,
    comment: String,
    grouping: GroupingOptions,
    stateful: StatefulOptions,
    writeModes: Seq[String],
    resolvedTypes: String = "") {

  // The module's hash determines all other fields, but for the collations of inline results and
  // the types of a polymorphic call.
  private def identity = (name, module.hash, exportName, results, resolvedTypes)

  override def equals(other: Any): Boolean = other match {
    case descriptor: FunctionDescriptor => descriptor.identity == identity
    case _ => false
  }
  override def hashCode: Int = (name, module.hash).hashCode
  override def toString: String = name

  /** The arguments, constants and table columns. */
  def inputs: Seq[Parameter] = parameters ++ constants ++ grouping.keys ++ grouping.right

  def hasComputedTypes: Boolean = (results.map(_.dataType) :+ stateType).exists(AnyTypes.contains)

  def isPolymorphic: Boolean = hasComputedTypes || inputs.map(_.dataType).exists(AnyTypes.contains)

  /** Takes the result and state types from `resolved`, which the worker has computed for a call. */
  def withResults(resolved: Signature): FunctionDescriptor = {
    val state = StructType(Schemas.decode(resolved.getState))
    copy(
      results = Schemas.decode(resolved.getResults),
      declaredResultTypes = Schemas.decodeMlTypes(resolved.getResults),
      stateType = Internals.asNullable(state).asInstanceOf[StructType],
      stateful = stateful.copy(declaredType = state),
      resolvedTypes = resolved.getResolvedTypes
    )
  }

  def signature: String = {
    val named = constants.map(constant => s"${quoteIfNeeded(constant.name)} => ${constant.typeSql}")
    val inputs = (kind.formatParameters(this) ++ named).mkString(", ")
    s"${quoteIfNeeded(name)}($inputs) RETURNS ${kind.formatResult(this)}"
  }
}

object FunctionDescriptor {
  def listAll(module: UdfModule, description: ModuleDescription): Seq[FunctionDescriptor] =
    description.getFunctionsList.asScala.toSeq.map(fromProto(_, module))

  private def fromProto(signature: Signature, module: UdfModule): FunctionDescriptor = {
    val defaults = signature.getDefaultsList.asScala.map(d => d.getName -> d.getValue).toMap
    def addDefault(field: Parameter) = {
      val default = defaults.get(field.name).map { bytes =>
        val batch = new ReceivedBatch(ByteSlice.of(bytes.toByteArray))
        Literal(new ValueReader(field.dataType).read(batch), field.dataType)
      }
      field.copy(default = default)
    }
    FunctionDescriptor(
      name = signature.getName,
      module,
      exportName = signature.getName,
      UdfKind.fromProto(signature.getKind),
      Parameter.decodeAll(signature.getArguments).map(addDefault),
      Parameter.decodeAll(signature.getConstants).map(addDefault),
      Schemas.decode(signature.getResults),
      declaredResultTypes = Schemas.decodeMlTypes(signature.getResults),
      Internals.asNullable(StructType(Schemas.decode(signature.getState))).asInstanceOf[StructType],
      signature.getDeterministic,
      signature.getMemoize,
      signature.getConcurrency,
      signature.getComment,
      GroupingOptions.fromProto(signature.getGrouping),
      StatefulOptions.fromProto(signature),
      signature.getWriteModesList.asScala.toList
    )
  }
}
