"""A function's parameters, as the plugin describes them and as Python binds them."""

import inspect
import json
import keyword
import re
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import Row

from tsudf._types import JsonType


@dataclass(frozen=True)
class Parameter:
    python_name: str
    # None for an argument that SQL can pass only by position.
    sql_name: str | None
    role: Literal["table", "argument", "constant"]
    type_sql: str
    data_type: JsonType
    is_nullable: bool
    default_sql: str | None


@dataclass(frozen=True, repr=False)
class SqlText:
    """An annotation or a default in a signature, which prints without quotes."""

    text: str

    def __repr__(self) -> str:
        return self.text


def read_parameters(rows: list[Row]) -> list[Parameter]:
    """Converts the `parameters` column of `tsudf_signatures()`."""
    parameters: dict[str, Parameter] = {}
    for position, row in enumerate(rows, start=1):
        python_name = re.sub(r"\W|^(?=\d)", "_", row.name or f"arg{position}")
        if not python_name.isidentifier():
            python_name = f"arg{position}"
        while keyword.iskeyword(python_name) or python_name in parameters:
            python_name += "_"
        data_type = json.loads(row.type_json) if row.type_json else "table"
        parameters[python_name] = Parameter(
            python_name, row.name, row.role, row.type_sql, data_type, row.nullable, row.default
        )
    return list(parameters.values())


def create_signature(parameters: list[Parameter], return_type: str) -> inspect.Signature:
    unnamed_indexes = [index for index, item in enumerate(parameters) if item.sql_name is None]
    converted = []
    follows_default = False
    for index, parameter in enumerate(parameters):
        if parameter.role == "constant":
            kind = inspect.Parameter.KEYWORD_ONLY
        elif index <= max(unnamed_indexes, default=-1):
            kind = inspect.Parameter.POSITIONAL_ONLY
        else:
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        default: object = inspect.Parameter.empty
        if parameter.default_sql is not None:
            default, follows_default = SqlText(parameter.default_sql), True
        elif follows_default and parameter.role != "constant":
            # Python forbids this order, so it is Spark that reports a missing value.
            default = SqlText("<required>")
        annotation = SqlText("DataFrame" if parameter.role == "table" else parameter.type_sql)
        converted.append(
            inspect.Parameter(parameter.python_name, kind, default=default, annotation=annotation)
        )
    return inspect.Signature(converted, return_annotation=SqlText(return_type))
