"""Formats a Python value as the text of a sink's option, since a writer takes no expression."""

import json
import math
from typing import Any

from tsudf._literals import encode_value
from tsudf._types import JsonType

_NUMBER_PREFIXES = ("byte", "short", "integer", "long", "float", "double", "decimal")
# Inside a variant, JSON has no form for a binary, a date or a timestamp either.
_VARIANT_PREFIXES = ("boolean", "string", *_NUMBER_PREFIXES)
_OPTION_PREFIXES = ("binary", "date", "time", *_VARIANT_PREFIXES)


class _UnsupportedTypeError(Exception):
    pass


def format_option(
    value: object, declared_type: JsonType, option_name: str, sink_name: str
) -> str | None:
    """Returns what the plugin parses as `value`: JSON for a nested type. A str is that text."""
    if isinstance(value, str):
        return str.__str__(value)
    encoded = encode_value(
        value, declared_type, option_name, sink_name, is_nullable=True, hide_values=True
    )
    if encoded is None:
        return None
    try:
        text = _format_json(encoded, declared_type, _OPTION_PREFIXES)
    except _UnsupportedTypeError as error:
        raise TypeError(
            f"{option_name} of {sink_name} has a value of the type {error}, which a sink's option "
            "takes only as text. Pass a str."
        ) from None
    return json.loads(text) if text.startswith('"') and declared_type != "variant" else text


def _format_json(encoded: Any, data_type: JsonType, allowed_prefixes: tuple[str, ...]) -> str:
    if encoded is None:
        return "null"
    if data_type == "variant" and encoded[0] != '"variant"':
        return _format_json(encoded[1], json.loads(encoded[0]), _VARIANT_PREFIXES)
    if isinstance(data_type, str):
        if not data_type.startswith(allowed_prefixes):
            raise _UnsupportedTypeError(data_type.upper())
        return _format_scalar(encoded, data_type)
    if data_type["type"] == "array":
        elements = (
            _format_json(item, data_type["elementType"], allowed_prefixes) for item in encoded
        )
        return f"[{','.join(elements)}]"
    if data_type["type"] == "map":
        members = [(key, data_type["valueType"]) for key in encoded[0]]
        values = encoded[1]
    else:
        members = [(field["name"], field["type"]) for field in data_type["fields"]]
        values = encoded
    entries = (
        f"{json.dumps(str(name))}:{_format_json(value, member_type, allowed_prefixes)}"
        for (name, member_type), value in zip(members, values, strict=True)
    )
    return f"{{{','.join(entries)}}}"


def _format_scalar(encoded: Any, type_name: str) -> str:
    if type_name.startswith(_NUMBER_PREFIXES):
        # `json.dumps` writes NaN and Infinity as Spark reads them.
        return str(encoded) if math.isfinite(float(encoded)) else json.dumps(float(encoded))
    is_instant = type_name == "timestamp" or type_name.startswith("timestamp_ltz")
    return json.dumps(f"{encoded}Z" if is_instant else encoded, ensure_ascii=False)
