"""What PySpark has no public API for, on classic Spark and over Spark Connect.

Each mode's modules are imported only in that mode, since the other's dependencies may be missing.
"""

from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession, is_remote
from pyspark.sql.table_arg import TableArg


def is_connect_session(spark: object) -> bool:
    return any(base.__module__ == "pyspark.sql.connect.session" for base in type(spark).__mro__)


def refers_to_plan(value: object) -> bool:
    """Returns whether `value` is a Spark Connect Column that contains one such as `df["name"]`."""
    if not isinstance(value, Column) or not is_remote():
        return False
    column: Any = value
    expressions: list[object] = []
    column._expr.foreach(expressions.append)
    return any(getattr(item, "_plan_id", None) is not None for item in expressions)


def name_argument(name: str, value: Column) -> Column:
    """Returns what `name => value` is in SQL."""
    column: Any = value
    if is_remote():
        from pyspark.sql.connect.expressions import NamedArgumentExpression

        return type(column)(NamedArgumentExpression(name, column._expr))
    from pyspark.sql.utils import get_active_spark_context

    jvm: Any = get_active_spark_context()._jvm
    return type(column)(jvm.PythonSQLUtils.namedArgumentExpression(name, column._jc))


def call_table_function(
    spark: SparkSession, name: str, arguments: list[Column | TableArg]
) -> DataFrame:
    """Returns what `SELECT * FROM name(arguments)` is in SQL."""
    session: Any = spark
    values: list[Any] = arguments
    if is_connect_session(spark):
        from pyspark.sql.connect.column import Column as ConnectColumn

        columns = [
            ConnectColumn(value._subquery_expr) if isinstance(value, TableArg) else value
            for value in values
        ]
        return session.tvf._fn(name, *columns)
    java_values = [
        value._j_table_arg if isinstance(value, TableArg) else value._jc for value in values
    ]
    helper = getattr(session._jvm, "org.apache.spark.sql.tsudf.PythonTableFunctions")
    return DataFrame(helper.call(session._jsparkSession, name, java_values), spark)
