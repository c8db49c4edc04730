package org.apache.spark.sql.tsudf

import java.util.{List => JavaList}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.{Column, TableArg}
import org.apache.spark.sql.catalyst.analysis.UnresolvedTableValuedFunction
import org.apache.spark.sql.classic.{DataFrame, Dataset, SparkSession}

/** The Python package calls this through Py4J. A classic session has no public equivalent. */
object PythonTableFunctions {

  /** Calls the table function `name`. Each of `arguments` is a `Column` or a `TableArg`. */
  def call(session: SparkSession, name: String, arguments: JavaList[AnyRef]): DataFrame = {
    val expressions = arguments.asScala.toSeq.map {
      case table: TableArg => table.expression
      case column => session.expression(column.asInstanceOf[Column])
    }
    Dataset.ofRows(session, UnresolvedTableValuedFunction(Seq(name), expressions))
  }
}
