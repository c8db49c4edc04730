"""Sends a Python value to Spark as one literal. EncodedLiteral.scala defines the encoding."""

import datetime
import functools
import json
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import Geography, Geometry, VariantVal

from tsudf._scalars import (
    Encoder,
    EncodingError,
    check_class,
    create_scalar_encoder,
    encode_binary,
)
from tsudf._signature import Parameter
from tsudf._types import (
    JsonType,
    create_array_type,
    create_map_type,
    get_named_fields,
    infer_outer_type,
    is_array,
    match_fields,
    resolve_type,
    unwrap_value,
)

_VARIANT_ARRAY_JSON = json.dumps(create_array_type("variant"))
_VARIANT_OBJECT_JSON = json.dumps(create_map_type("string", "variant"))
_ML_VECTOR_FIELD_NAMES = ["type", "size", "indices", "values"]
_VALUE_REPR = reprlib.Repr()
_VALUE_REPR.maxother = _VALUE_REPR.maxstring = 120


def create_literal(
    value: object, parameter: Parameter, function_name: str, *, hide_values: bool
) -> Column:
    data_type = resolve_type(parameter.data_type, [value])
    encoded = encode_value(
        value,
        data_type,
        parameter.python_name,
        function_name,
        # A NULL in a non-nullable argument skips the call, so only a constant rejects it.
        is_nullable=parameter.is_nullable or parameter.role != "constant",
        hide_values=hide_values,
    )
    text = json.dumps([json.dumps(data_type), encoded], ensure_ascii=False, separators=(",", ":"))
    return F.call_function("tsudf_literal", F.lit(text))


def encode_value(
    value: object,
    data_type: JsonType,
    parameter_name: str,
    function_name: str,
    *,
    is_nullable: bool,
    hide_values: bool,
) -> Any:
    """Raises TypeError or ValueError if `data_type` cannot represent `value` exactly.

    With `hide_values`, the error's message has the class of the invalid value, but not its text.
    """
    try:
        return _get_encoder(json.dumps(data_type), is_nullable)(value)
    except EncodingError as error:
        cause = error.cause or _describe_value(error.value, hide_values)
        raise error.error_class(
            f"{parameter_name}{error.path} of {function_name} must be {error.expected}, "
            f"but {cause}."
        ) from None


def _describe_value(value: object, is_hidden: bool) -> str:
    class_name = type(value).__name__
    # A container's other members may be credentials.
    is_container = isinstance(value, Mapping) or is_array(value) or get_named_fields(value)
    if is_hidden or is_container:
        return f"it is a value of the class {class_name}"
    return f"it is the {class_name} {_VALUE_REPR.repr(value)}"


@functools.lru_cache(maxsize=1024)
def _get_encoder(type_json: str, is_nullable: bool = True) -> Encoder:
    return _create_encoder(json.loads(type_json), is_nullable)


def _create_encoder(data_type: JsonType, is_nullable: bool) -> Encoder:
    if isinstance(data_type, str):
        encode = _encode_variant if data_type == "variant" else create_scalar_encoder(data_type)
    elif data_type["type"] == "array":
        encode_element = _create_encoder(data_type["elementType"], data_type["containsNull"])
        encode = functools.partial(_encode_array, encode_element)
    elif data_type["type"] == "map":
        encode_key = _create_encoder(data_type["keyType"], is_nullable=True)
        encode_item = _create_encoder(data_type["valueType"], data_type["valueContainsNull"])
        encode = functools.partial(_encode_map, encode_key, encode_item)
    else:
        encode = _create_struct_encoder(data_type["fields"])
    # VOID has no value but NULL. In a sink's option, None for a VARIANT becomes JSON's null.
    accepts_null = is_nullable or data_type in ("void", "variant")

    def encode_nullable(value: object) -> object:
        content = unwrap_value(value)
        if content is None:
            if accepts_null:
                return None
            raise EncodingError(
                value, "a value", ValueError, "it is NULL, and its type is not nullable"
            )
        try:
            return encode(content)
        except EncodingError as error:
            if error.value is content:
                error.value = value
            raise

    return encode_nullable


def _encode_items(encode: Encoder, items: Iterable[tuple[object, object]]) -> list[object]:
    """Encodes the second value of each item. The first is its subscript in an error's path."""
    encoded = []
    for subscript, value in items:
        try:
            encoded.append(encode(value))
        except EncodingError as error:
            error.path = f"[{reprlib.repr(subscript)}]{error.path}"
            raise
    return encoded


def _encode_array(encode_element: Encoder, value: Any) -> list[object]:
    if not is_array(value):
        raise EncodingError(value, "a list", TypeError)
    return _encode_items(encode_element, enumerate(value))


def _encode_map(
    encode_key: Encoder, encode_value: Encoder, value: Mapping[object, object]
) -> list[list[object]]:
    check_class(value, Mapping, "a dict")
    try:
        keys = [encode_key(key) for key in value]
    except EncodingError as error:
        error.path = f"'s key{error.path}"
        raise
    if None in keys:
        raise EncodingError(value, "a dict without the key None", ValueError, "it has that key")
    return [keys, _encode_items(encode_value, value.items())]


def _create_struct_encoder(fields: list[dict[str, Any]]) -> Encoder:
    encoders = {
        field["name"]: _create_encoder(field["type"], field["nullable"]) for field in fields
    }
    names = list(encoders)
    required_names = {field["name"] for field in fields if not field["nullable"]}
    expected = f"a dict, a Row, a dataclass or a tuple with the fields {', '.join(names)}"
    if names == _ML_VECTOR_FIELD_NAMES:
        expected = "a vector of pyspark.ml.linalg"

    def encode(value: object) -> list[object]:
        values = match_fields(value, names)
        if values is None:
            raise EncodingError(value, expected, TypeError)
        missing_names = encoders.keys() - values.keys()
        # Beside an undeclared field, a missing one is probably misspelled.
        undeclared_names = values.keys() - encoders.keys()
        if missing_names & required_names or (missing_names and undeclared_names):
            cause = f"it lacks {', '.join(sorted(missing_names))}"
            if undeclared_names:
                cause += f", and has {reprlib.repr(sorted(map(str, undeclared_names)))[1:-1]}"
            raise EncodingError(value, expected, ValueError, cause)
        return [
            _encode_items(encode_field, [(name, values.get(name))])[0]
            for name, encode_field in encoders.items()
        ]

    return encode


def _encode_variant(value: object) -> list[object]:
    if isinstance(value, VariantVal):
        return ['"variant"', [encode_binary(value.value), encode_binary(value.metadata)]]
    if isinstance(value, datetime.time | datetime.timedelta | Geometry | Geography):
        raise EncodingError(value, "a value that VARIANT can store", TypeError)
    fields = value if isinstance(value, Mapping) else get_named_fields(value)
    if fields is not None:
        return [_VARIANT_OBJECT_JSON, _get_encoder(_VARIANT_OBJECT_JSON)(fields)]
    type_json = _VARIANT_ARRAY_JSON if is_array(value) else json.dumps(infer_outer_type([value]))
    return [type_json, _get_encoder(type_json)(value)]
