"""Encodes a Python value of a type that has no nested types. No encoder changes a value."""

import base64
import datetime
import decimal
import math
import re
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

from pyspark.sql.types import Geography, Geometry

from tsudf._types import BINARY_CLASSES

Encoder: TypeAlias = Callable[[Any], Any]

_INTEGER_BIT_COUNTS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
_NUMBER_CLASSES = (int, float, Decimal)


class EncodingError(Exception):
    """A value does not fit its type. Each enclosing encoder prepends its part of `path`."""

    def __init__(
        self, value: object, expected: str, error_class: type[Exception], cause: str | None = None
    ) -> None:
        self.value = value
        self.expected = expected
        self.error_class = error_class
        self.path = ""
        # If set, the message has this clause in place of a description of `value`.
        self.cause = cause


def check_class(value: object, classes: type | tuple[type, ...], expected: str) -> None:
    # bool is a subclass of int.
    if not isinstance(value, classes) or (isinstance(value, bool) and classes is not bool):
        raise EncodingError(value, expected, TypeError)


def check_value(is_valid: bool, value: object, expected: str) -> None:
    if not is_valid:
        raise EncodingError(value, expected, ValueError)


def encode_binary(value: bytes | bytearray | memoryview) -> str:
    check_class(value, BINARY_CLASSES, "bytes")
    return base64.b64encode(bytes(value)).decode()


def create_scalar_encoder(type_name: str) -> Encoder:
    """`type_name` is a type in JSON, such as "decimal(18,2)"."""
    name = re.split(r"\(| collate ", type_name)[0]
    arguments = [int(text) for text in re.findall(r"\d+", type_name)]
    if name in _INTEGER_BIT_COUNTS:
        return lambda value: _encode_integer(value, _INTEGER_BIT_COUNTS[name])
    if name == "decimal":
        return _create_decimal_encoder(*arguments)
    if name in ("timestamp", "timestamp_ltz", "timestamp_ntz", "time"):
        digit_count = arguments[0] if arguments else 6
        return lambda value: _encode_time(value, name, digit_count)
    encoders: dict[str, Encoder] = {
        "boolean": _encode_boolean,
        "float": _encode_float,
        "double": lambda value: repr(_to_double(value)),
        "string": _encode_string,
        "binary": encode_binary,
        "date": _encode_date,
        "interval day to second": _encode_duration,
        "interval year to month": lambda value: _encode_integer(value, 32),
        "geometry": lambda value: _encode_shape(value, Geometry),
        "geography": lambda value: _encode_shape(value, Geography),
        "void": lambda value: check_class(value, type(None), "None"),
        "any": lambda value: check_class(value, (), "a value that has a Spark type"),
    }
    return encoders.get(name, lambda value: check_class(value, (), f"a Column of type {name}"))


def _encode_boolean(value: bool) -> bool:
    check_class(value, bool, "a bool")
    return value


def _encode_string(value: str) -> str:
    check_class(value, str, "a str")
    has_surrogate = not value.isascii() and re.search("[\ud800-\udfff]", value)
    check_value(not has_surrogate, value, "a str without surrogates")
    return value


def _encode_integer(value: int | float | Decimal, bit_count: int) -> int:
    check_class(value, _NUMBER_CLASSES, "an int")
    limit = 1 << (bit_count - 1)
    is_finite = isinstance(value, int) or math.isfinite(value)
    is_valid = is_finite and -limit <= value < limit and value == int(value)
    check_value(is_valid, value, f"an integer of {bit_count} bits")
    return int(value)


def _to_double(value: int | float | Decimal) -> float:
    """As in SQL, a Decimal is rounded to the nearest double, and an int must be exact."""
    check_class(value, _NUMBER_CLASSES, "a float")
    if isinstance(value, float):
        return float(value)
    exact = Decimal(value)
    result = float(exact)
    overflows = exact.is_finite() and math.isinf(result)
    is_valid = result == value if isinstance(value, int) else not overflows
    check_value(is_valid, value, "a number that DOUBLE can represent")
    return result


def _round_to_float32(number: float) -> float:
    try:
        return struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        return math.inf


def _encode_float(value: int | float | Decimal) -> str:
    """Accepts the exact value of a FLOAT, or its shortest decimal form, such as 0.1."""
    number = _to_double(value)
    rounded = _round_to_float32(number)
    forms = (float(f"{rounded:.{digit_count}g}") for digit_count in range(1, 10))
    shortest_forms = (form for form in forms if _round_to_float32(form) == rounded)
    is_valid = rounded == number or math.isnan(number) or next(shortest_forms) == number
    check_value(is_valid, value, "a number that FLOAT can represent")
    return repr(rounded)


def _create_decimal_encoder(precision: int, scale: int) -> Encoder:
    context = decimal.Context(prec=precision, traps=[])
    quantum = Decimal((0, (1,), -scale))
    expected = f"a number that DECIMAL({precision},{scale}) can represent"

    def encode(value: int | float | Decimal) -> str:
        check_class(value, _NUMBER_CLASSES, "a Decimal")
        number = Decimal(repr(value)) if isinstance(value, float) else Decimal(value)
        scaled = number.quantize(quantum, context=context)
        check_value(scaled.is_finite() and scaled == number, value, expected)
        return f"{scaled:f}"

    return encode


def _encode_date(value: datetime.date) -> str:
    # datetime is a subclass of date.
    check_class(value, () if isinstance(value, datetime.datetime) else datetime.date, "a date")
    return value.isoformat()


def _encode_time(value: Any, type_name: str, digit_count: int) -> str:
    value_class = datetime.time if type_name == "time" else datetime.datetime
    check_class(value, value_class, f"a {value_class.__name__}")
    # Only pandas' subclass of datetime has nanoseconds.
    fraction = f"{value.microsecond:06}{getattr(value, 'nanosecond', 0):03}"
    expected = f"a {value_class.__name__} with at most {digit_count} fractional digits"
    check_value(not fraction[digit_count:].strip("0"), value, expected)
    if type_name in ("time", "timestamp_ntz"):
        check_value(value.tzinfo is None, value, f"a {value_class.__name__} without tzinfo")
    else:
        # As in PySpark, a naive datetime is in this process's time zone.
        plain = datetime.datetime.combine(value.date(), value.timetz())
        value = plain.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return f"{value.isoformat(timespec='seconds')}.{fraction[: max(digit_count, 1)]}"


def _encode_duration(value: datetime.timedelta) -> int:
    check_class(value, datetime.timedelta, "a timedelta")
    microseconds, remainder = divmod(value, datetime.timedelta(microseconds=1))
    is_valid = not remainder and -(2**63) <= microseconds < 2**63
    check_value(is_valid, value, "a timedelta of whole microseconds that fit in 64 bits")
    return int(microseconds)


def _encode_shape(value: Geometry | Geography, shape_class: type) -> list[object]:
    check_class(value, shape_class, f"a {shape_class.__name__}")
    return [encode_binary(value.getBytes()), value.getSrid()]
