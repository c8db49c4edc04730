"""Spark's types in their JSON form, and the types that Python values have for `t.any`."""

import dataclasses
import datetime
import enum
import json
from collections.abc import Mapping, Sequence, Set, ValuesView
from decimal import Decimal
from typing import Any, TypeAlias

from pyspark.sql import Row
from pyspark.sql.types import Geography, GeographyType, Geometry, GeometryType, VariantVal

# A type's name, or the object of an array, a map or a struct. PySpark's DataType has no t.any.
JsonType: TypeAlias = str | dict[str, Any]

BINARY_CLASSES = (bytes, bytearray, memoryview)
_PLAIN_CLASSES = frozenset({str, int, float, bool, type(None), list, dict, Decimal, memoryview})
_MAX_DECIMAL_PRECISION = 38
# A subclass precedes its base class.
_TYPE_NAMES: list[tuple[type | tuple[type, ...], str]] = [
    (bool, "boolean"),
    (str, "string"),
    (BINARY_CLASSES, "binary"),
    (datetime.datetime, "timestamp"),
    (datetime.date, "date"),
    (datetime.time, "time(6)"),
    (datetime.timedelta, "interval day to second"),
    (VariantVal, "variant"),
]


def unwrap_value(value: Any) -> Any:
    """Converts an enum member, a NumPy or pandas array or scalar, or an MLlib vector."""
    value_class: Any = type(value)
    if value_class in _PLAIN_CLASSES:
        return value
    if isinstance(value, enum.Enum):
        return unwrap_value(value.value)
    if hasattr(value_class, "__UDT__"):
        user_type = value_class.__UDT__
        return Row(*user_type.sqlType().names)(*user_type.serialize(value))
    if value_class.__name__ in ("NAType", "NaTType") and value_class.__module__.startswith(
        "pandas"
    ):
        return None
    if not hasattr(value_class, "tolist"):
        return value
    is_numpy_time = value_class.__module__ == "numpy" and value.dtype.kind in "mM"
    return _unwrap_numpy_time(value) if is_numpy_time else value.tolist()


def _unwrap_numpy_time(value: Any) -> Any:
    """Converts datetime64 and timedelta64. A value that Python cannot represent is unchanged."""
    if value.ndim > 0:
        return list(value)
    # `item` returns an int for a unit below a microsecond, and for a value out of Python's range.
    if not isinstance(item := value.item(), int):
        return item
    if not value.dtype.name.endswith(("[ns]", "[ps]", "[fs]", "[as]")):
        return value
    truncated = value.astype(f"{value.dtype.kind}8[us]")
    return truncated.item() if truncated == value else value


def is_array(value: object) -> bool:
    return isinstance(value, Sequence | Set | ValuesView) and not isinstance(
        value, (str, *BINARY_CLASSES)
    )


def get_named_fields(value: Any) -> Mapping[str, Any] | None:
    """Returns the fields of a Row, a named tuple or a dataclass, or None for another value."""
    if isinstance(value, tuple):
        names = getattr(value, "__fields__" if isinstance(value, Row) else "_fields", None)
        return None if names is None else dict(zip(names, value, strict=True))
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def match_fields(value: Any, names: list[str]) -> Mapping[Any, Any] | None:
    """Returns a struct's fields, keyed by the one of `names` that each matches in any letter case.

    A field that matches none keeps its own name. The result is None if `value` is no struct.
    """
    fields = value if isinstance(value, Mapping) else get_named_fields(value)
    if fields is None:
        is_positional = isinstance(value, tuple) and len(value) == len(names)
        return dict(zip(names, value, strict=True)) if is_positional else None
    missing_names = {name.lower(): name for name in names if name not in fields}
    if not missing_names:
        return fields
    return {
        key if key in names else missing_names.pop(str(key).lower(), key): item
        for key, item in fields.items()
    }


def create_array_type(element_type: JsonType) -> JsonType:
    return {"type": "array", "elementType": element_type, "containsNull": True}


def create_map_type(key_type: JsonType, value_type: JsonType) -> JsonType:
    return {"type": "map", "keyType": key_type, "valueType": value_type, "valueContainsNull": True}


def resolve_type(declared: JsonType, values: list[Any]) -> JsonType:
    """Replaces each "any" in `declared` with the type that fits `values` at that position.

    The first value decides, except among numbers. The encoder rejects those that do not fit.
    """
    if '"any"' not in json.dumps(declared):
        return declared
    values = [value for value in map(unwrap_value, values) if value is not None]
    resolved = infer_outer_type(values) if declared == "any" else declared
    if isinstance(resolved, str):
        return resolved
    if resolved["type"] == "array":
        elements = [element for value in values if is_array(value) for element in value]
        return {**resolved, "elementType": resolve_type(resolved["elementType"], elements)}
    if resolved["type"] == "map":
        entries = [entry for item in values if isinstance(item, Mapping) for entry in item.items()]
        return {
            **resolved,
            "keyType": resolve_type(resolved["keyType"], [key for key, _ in entries]),
            "valueType": resolve_type(resolved["valueType"], [value for _, value in entries]),
        }
    names = [field["name"] for field in resolved["fields"]]
    rows = [match_fields(value, names) or {} for value in values]
    fields = [
        {**field, "type": resolve_type(field["type"], [row.get(field["name"]) for row in rows])}
        for field in resolved["fields"]
    ]
    return {**resolved, "fields": fields}


def infer_outer_type(values: list[Any]) -> JsonType:
    """Returns the type of `values`, with "any" for each nested type, or "any" if it has none."""
    if not values:
        return "void"
    value = values[0]
    for value_class, name in _TYPE_NAMES:
        if isinstance(value, value_class):
            return name
    if isinstance(value, int | float | Decimal):
        return _infer_number_type(
            [item for item in values if isinstance(item, int | float | Decimal)]
        )
    if isinstance(value, Geometry):
        return GeometryType(value.getSrid()).jsonValue()
    if isinstance(value, Geography):
        return GeographyType(value.getSrid()).jsonValue()
    if isinstance(value, Mapping):
        return create_map_type("any", "any")
    if (fields := get_named_fields(value)) is not None:
        members = [
            {"name": name, "type": "any", "nullable": True, "metadata": {}} for name in fields
        ]
        return {"type": "struct", "fields": members}
    return create_array_type("any") if is_array(value) else "any"


def _infer_number_type(numbers: list[int | float | Decimal]) -> str:
    if any(isinstance(number, float) for number in numbers):
        return "double"
    if all(isinstance(number, int) for number in numbers):
        for name, bit_count in (("integer", 31), ("long", 63)):
            if -(2**bit_count) <= min(numbers) and max(numbers) < 2**bit_count:
                return name
    decimals = [number for number in map(Decimal, numbers) if number.is_finite()]
    scale = max([0, *(-int(number.as_tuple().exponent) for number in decimals)])
    integer_digit_count = max([0, *(number.adjusted() + 1 for number in decimals if number)])
    precision = min(max(integer_digit_count + scale, 1), _MAX_DECIMAL_PRECISION)
    return f"decimal({precision},{min(scale, max(precision - integer_digit_count, 0))})"
