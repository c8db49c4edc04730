package tsudf.spark.session

import org.apache.spark.sql.Row
import org.apache.spark.sql.types.StructType
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}
import tsudf.spark.catalog.kinds.{CogroupKind, GroupKind, SinkKind}

/** Describes functions to the Python package, which creates a callable from each row. */
object SignatureRows {

  /** A parameter's `role` is table, argument or constant. `default` is in SQL. */
  val schema: StructType = StructType.fromDDL(
    "name STRING, kind STRING, signature STRING, comment STRING, parameters " +
      "ARRAY<STRUCT<name: STRING, role: STRING, type_sql: STRING, type_json: STRING, " +
      "nullable: BOOLEAN, default: STRING>>")

  def toRow(function: FunctionDescriptor): Row = {
    def describe(role: String)(parameter: Parameter) = Row(
      Option.when(parameter.isNamed)(parameter.name).orNull,
      role,
      parameter.dataType.sql,
      parameter.dataType.json,
      parameter.nullable,
      parameter.default.map(_.sql).orNull
    )
    def describeTables(names: String*) = names.map(Row(_, "table", "TABLE", null, false, null))
    val inputs = function.kind match {
      case CogroupKind => describeTables("left", "right")
      case _: GroupKind | SinkKind => describeTables("input")
      case _ => function.parameters.map(describe("argument"))
    }
    val parameters = inputs ++ function.constants.map(describe("constant"))
    Row(function.name, function.kind.name, function.signature, function.comment, parameters)
  }
}
