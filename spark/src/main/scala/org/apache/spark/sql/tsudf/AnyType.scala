package org.apache.spark.sql.tsudf

import org.apache.spark.sql.types.DataType

/** `t.any` in a function's signature. A call replaces it, so no plan has this type. */
case object AnyType extends DataType {
  def defaultSize: Int = 0
  override def typeName: String = "any"
  private[spark] def asNullable: DataType = this
}
