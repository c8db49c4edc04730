"""A registered function as a Python callable."""

import uuid
from typing import Any

from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.table_arg import TableArg

from tsudf._literals import create_literal
from tsudf._options import format_option
from tsudf._pyspark import call_table_function, name_argument, refers_to_plan
from tsudf._signature import Parameter, create_signature, read_parameters

_COLUMN_KINDS = ("scalar", "vector", "aggregate")
_RETURN_TYPES = {
    **dict.fromkeys(_COLUMN_KINDS, "Column"),
    "sink": "DataFrameWriter | DataStreamWriter",
}


class Function:
    """A TypeScript function. A call returns a Column, a DataFrame of rows, or a sink's writer.

    Attributes:
        sql_name: the function's name in SQL.
        kind: the member of `udf` that defines the function, such as "scalar".
    """

    def __init__(self, spark: SparkSession, name: str, description: Row) -> None:
        self.sql_name: str = description.name
        self.kind: str = description.kind
        self._spark: SparkSession | None = spark
        self._parameters = read_parameters(description.parameters)
        self.__name__ = name
        self.__doc__ = f"{description.comment}\n\nIn SQL: {description.signature}".lstrip()
        return_type = _RETURN_TYPES.get(self.kind, "DataFrame")
        self.__signature__ = create_signature(self._parameters, return_type)

    # The result's type depends on the kind, and a union would make every caller narrow it.
    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        """A positional str is a column's name. Any other value that is no Column is a literal."""
        if self.kind == "sink":
            return self._create_writer(self._bind(args, kwargs))
        if self.kind == "table" and args and isinstance(args[0], DataFrame):
            return self._join_laterally(args[0], args[1:], kwargs)
        tables = (value for value in (*args, *kwargs.values()) if isinstance(value, DataFrame))
        return self._call(args, kwargs, next((table.sparkSession for table in tables), self._spark))

    def __repr__(self) -> str:
        return f"<tsudf {self.kind} function {self.__name__}{self.__signature__}>"

    def __getstate__(self) -> dict[str, object]:
        # Spark Connect pickles a foreachBatch callback, and a session cannot be pickled.
        return {**vars(self), "_spark": None}

    def _call(
        self, args: tuple[object, ...], kwargs: dict[str, object], spark: SparkSession | None
    ) -> Any:
        values = self._bind(args, kwargs)
        arguments: list[Any] = []
        for index, parameter in enumerate(self._parameters):
            if parameter.python_name not in values:
                continue
            value = values[parameter.python_name]
            if parameter.role == "table":
                arguments.append(self._to_table(parameter, value))
                continue
            is_positional = index < len(args)
            is_column_name = is_positional and isinstance(value, str)
            column = self._to_column(parameter, F.col(value) if is_column_name else value)
            if not is_positional:
                column = name_argument(parameter.sql_name or parameter.python_name, column)
            arguments.append(column)
        if self.kind in _COLUMN_KINDS:
            return F.call_function("`{}`".format(self.sql_name.replace("`", "``")), *arguments)
        return call_table_function(spark or SparkSession.active(), self.sql_name, arguments)

    def _join_laterally(
        self, table: DataFrame, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> DataFrame:
        # Spark Connect cannot resolve `table["name"]` on the right side of a lateral join. So such
        # an argument becomes a temporary column of the left side.
        columns: dict[str, Column] = {}

        def project_argument(value: Any) -> object:
            if not refers_to_plan(value):
                return value
            name = f"tsudf_{uuid.uuid4().hex}"
            columns[name] = value
            return F.col(name)

        constant_names = {
            name
            for item in self._parameters
            if item.role == "constant"
            for name in (item.python_name, item.sql_name)
        }
        rows = self._call(
            tuple(map(project_argument, args)),
            {
                name: value if name in constant_names else project_argument(value)
                for name, value in kwargs.items()
            },
            table.sparkSession,
        )
        if not columns:
            return table.lateralJoin(rows)
        return table.withColumns(columns).lateralJoin(rows).drop(*columns)

    def _create_writer(self, values: dict[str, Any]) -> Any:
        table = values.pop("input")
        if not isinstance(table, DataFrame):
            raise TypeError(
                f"input of {self.__name__} must be a DataFrame, "
                f"but its type is {_get_class_name(table)}."
            )
        # Spark rejects its own default mode, "error", for a sink.
        writer = table.writeStream if table.isStreaming else table.write.mode("append")
        writer = writer.format("tsudf").option("name", self.sql_name)
        for option in self._parameters:
            name = option.python_name
            text = format_option(values.get(name), option.data_type, name, self.__name__)
            if text is not None:
                writer = writer.option(option.sql_name or name, text)
        return writer

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, Any]:
        """Returns the values by `python_name`. A keyword may also be a parameter's name in SQL."""
        python_names = {item.sql_name: item.python_name for item in self._parameters}
        renamed = {python_names.get(name, name): value for name, value in kwargs.items()}
        try:
            if len(renamed) < len(kwargs):
                raise TypeError("got a parameter by both its Python name and its SQL name")
            # Unlike `bind`, this reports a misspelled keyword before the parameter that it misses.
            self.__signature__.bind_partial(*args, **renamed)
            return self.__signature__.bind(*args, **renamed).arguments
        except TypeError as error:
            raise TypeError(f"Cannot call {self.__name__}{self.__signature__}: {error}") from None

    def _to_table(self, parameter: Parameter, value: object) -> TableArg:
        if isinstance(value, DataFrame):
            return value.asTable()
        if isinstance(value, TableArg):
            return value
        raise TypeError(
            f"{parameter.python_name} of {self.__name__} must be a DataFrame or its asTable(), "
            f"but its type is {_get_class_name(value)}."
        )

    def _to_column(self, parameter: Parameter, value: object) -> Column:
        if isinstance(value, Column):
            # A table function's columns belong to the left side of a lateral join.
            is_lateral = self.kind == "table" and parameter.role == "argument"
            return value.outer() if is_lateral else value
        if isinstance(value, DataFrame) and parameter.role == "constant":
            if len(value.columns) != 1:
                raise ValueError(
                    f"{parameter.python_name} of {self.__name__} must be a DataFrame of one "
                    f"column, but it has {len(value.columns)}."
                )
            return value.scalar()
        if isinstance(value, DataFrame):
            raise TypeError(
                f"{self.__name__} is a {self.kind} function, and {parameter.python_name} cannot be "
                "a DataFrame. Pass a column, or the DataFrame's scalar()."
            )
        # A source's option may be a credential.
        return create_literal(value, parameter, self.__name__, hide_values=self.kind == "source")


def _get_class_name(value: object) -> str:
    """Includes the package, which distinguishes Spark's DataFrame from that of pandas or Polars."""
    package = type(value).__module__.partition(".")[0]
    return f"{package}.{type(value).__name__}".removeprefix("builtins.")
