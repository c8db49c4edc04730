import enum
import importlib.util
import unittest
from collections import namedtuple
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

from pyspark.sql import Row
from pyspark.sql import functions as F
from pyspark.sql.types import Geography, Geometry, VariantVal

from support import evaluate_columns, get_test_functions

POINT_HEX = "0101000000000000000000f03f0000000000000040"
POINT = bytes.fromhex(POINT_HEX)
SQL_TEXT = "'); DROP TABLE t; -- ${env:HOME} \\ \" :a ? \0 \r\n é😀"
TOKYO = timezone(timedelta(hours=9))


@dataclass
class Item:
    id: int
    note: str


class Color(enum.Enum):
    RED = "red"


# A constant of format_constants, its Python value, and what JavaScript receives.
DECLARED_CASES = [
    ("boolean", False, "false"),
    ("byte", -128, "-128"),
    ("int", 2.0, "2"),
    ("long", 2**63 - 1, "9223372036854775807n"),
    ("float", 0.1, "0.10000000149011612"),
    ("double", -0.0, "-0"),
    ("double", 5e-324, "5e-324"),
    ("double", float("nan"), "NaN"),
    ("double", float("-inf"), "-Infinity"),
    ("money", 0.1, "Decimal(0.1)"),
    ("money", Decimal("1E+2"), "Decimal(100)"),
    ("decimal", Decimal(f"-{'9' * 20}.{'9' * 18}"), f"Decimal(-{'9' * 20}.{'9' * 18})"),
    ("string", SQL_TEXT, f"<{SQL_TEXT}>"),
    ("string", Color.RED, "<red>"),
    ("string", None, ""),
    ("binary", bytearray(b"\0\xff"), "bytes(00ff)"),
    ("date", date(1, 1, 1), "PlainDate(0001-01-01)"),
    ("date", date(1582, 10, 10), "PlainDate(1582-10-10)"),
    ("time", time(23, 59, 59, 999999), "PlainTime(23:59:59.999999)"),
    ("timestamp", datetime(2300, 1, 1, 0, 0, 0, 1, TOKYO), "Instant(2299-12-31T15:00:00.000001Z)"),
    # The test runner sets TZ to New York, where this hour occurs twice.
    ("timestamp", datetime(2026, 11, 1, 1, 30, fold=1), "Instant(2026-11-01T06:30:00Z)"),
    ("ntz", datetime(2026, 3, 8, 2, 30), "PlainDateTime(2026-03-08T02:30:00)"),
    ("duration", -timedelta(hours=1, microseconds=1), "Duration(-PT1H0.000001S)"),
    ("months", 14, "Duration(P1Y2M)"),
    ("array", (1, None), "[1n, null]"),
    ("array", set(), "[]"),
    ("map", {2: [Decimal("1.5"), 3], 1: []}, "Map([2, [Decimal(1.5), Decimal(3)]], [1, []])"),
    ("struct", {"ID": 1}, "{id: 1n, note: null}"),
    ("struct", Row(note="a", id=1, other=2), "{id: 1n, note: <a>}"),
    ("struct", Item(1, "a"), "{id: 1n, note: <a>}"),
    ("struct", (1, "a"), "{id: 1n, note: <a>}"),
    (
        "variant",
        {"a": [1, "b", None, 2**64, 0.5, True], "d": date(2026, 1, 2), "e": {}},
        "{a: [1, <b>, null, 18446744073709551616n, 0.5, true], d: PlainDate(2026-01-02), e: {}}",
    ),
    ("variant", [VariantVal.parseJson('{"a": 1}')], "[{a: 1}]"),
    ("geometry", Geometry(POINT, 4326), f"{{srid: 4326, wkb: bytes({POINT_HEX})}}"),
    ("geography", Geography(POINT, 4326), f"{{srid: 4326, wkb: bytes({POINT_HEX})}}"),
]

INFERRED_CASES = [
    (None, "null"),
    ([1, None], "[1, null]"),
    ([1, 2**31], "[1n, 2147483648n]"),
    ([1, 0.5], "[1, 0.5]"),
    ([100, Decimal("0.001")], "[Decimal(100), Decimal(0.001)]"),
    ({"a": [], "b": [date(2026, 1, 2)]}, "Map([<a>, []], [<b>, [PlainDate(2026-01-02)]])"),
    (namedtuple("Pair", "x y")(True, b"\1"), "{x: true, y: bytes(01)}"),
]

INVALID_CASES = [
    ("int", True, TypeError, "int of format_constants must be an int, but it is the bool True"),
    ("int", "1", TypeError, "must be an int, but it is the str '1'"),
    ("int", 1.5, ValueError, "an integer of 32 bits"),
    ("byte", 128, ValueError, "an integer of 8 bits"),
    ("long", float("nan"), ValueError, "an integer of 64 bits"),
    ("double", 2**53 + 1, ValueError, "DOUBLE can represent"),
    ("double", 10**400, ValueError, "DOUBLE can represent"),
    ("float", 3.141592653589793, ValueError, "FLOAT can represent"),
    ("float", 1e300, ValueError, "FLOAT can represent"),
    ("money", Decimal("1.005"), ValueError, r"DECIMAL\(5,2\) can represent"),
    ("money", 1000, ValueError, r"DECIMAL\(5,2\) can represent"),
    ("money", Decimal("NaN"), ValueError, r"DECIMAL\(5,2\) can represent"),
    ("string", "\ud800", ValueError, "without surrogates"),
    ("date", datetime(2026, 1, 2, 3), TypeError, "must be a date"),
    ("ntz", datetime(2026, 1, 2, tzinfo=TOKYO), ValueError, "without tzinfo"),
    ("duration", timedelta.max, ValueError, "64 bits"),
    ("array", "12", TypeError, "must be a list"),
    ("map", {7: [1, "x"]}, TypeError, r"map\[7\]\[1\] of format_constants must be a Decimal"),
    ("map", {"7": []}, TypeError, "map's key of format_constants must be an int"),
    ("map", {None: []}, ValueError, "without the key None"),
    ("map", {7: None}, ValueError, r"map\[7\] of .* NULL, and its type is not nullable"),
    ("map", {7: [1, None]}, ValueError, r"map\[7\]\[1\] of .* not nullable"),
    ("struct", {"id": None}, ValueError, r"struct\['id'\] of .* not nullable"),
    ("struct", {"id": 1, "notes": "a"}, ValueError, r"note, but it lacks note, and has 'notes'\.$"),
    ("struct", {"note": "a"}, ValueError, r"with the fields id, note, but it lacks id\.$"),
    ("string", {"password": "a"}, TypeError, r"but it is a value of the class dict\.$"),
    ("int", datetime(2026, 1, 2, 3), TypeError, r"datetime.datetime\(2026, 1, 2, 3, 0\)"),
    ("vector", [1.0], TypeError, "must be a vector of pyspark.ml.linalg"),
    ("variant", {"a": [object()]}, TypeError, r"variant\['a'\]\[0\] .* has a Spark type"),
]


class ValueTest(unittest.TestCase):
    def check_declared_cases(self, cases):
        format_constants = get_test_functions().format_constants
        actual = evaluate_columns(*(format_constants(**{name: value}) for name, value, _ in cases))
        for (name, value, expected), text in zip(cases, actual, strict=True):
            with self.subTest(name=name, value=value):
                self.assertEqual(text, expected)

    def test_value_of_each_type_arrives_unchanged(self):
        self.check_declared_cases(DECLARED_CASES)

    def test_any_takes_the_type_of_the_value(self):
        format_any = get_test_functions().format_any
        actual = evaluate_columns(*(format_any(value=value) for value, _ in INFERRED_CASES))
        self.assertEqual(list(actual), [expected for _, expected in INFERRED_CASES])
        with self.assertRaisesRegex(TypeError, r"value\['b'\] of format_any must be an int"):
            format_any(value={"a": 1, "b": "x"})

    def test_value_that_its_type_cannot_represent_is_rejected(self):
        column_case = ("array", [F.lit(1)], TypeError, r"array\[0\] .* the Column")
        for name, value, error_class, pattern in [*INVALID_CASES, column_case]:
            with self.subTest(pattern), self.assertRaisesRegex(error_class, pattern):
                get_test_functions().format_constants(**{name: value})

    def test_none_is_rejected_for_a_non_nullable_constant(self):
        with self.assertRaisesRegex(ValueError, "factor of total .* not nullable"):
            get_test_functions().total("id", factor=None)

    @unittest.skipUnless(importlib.util.find_spec("pandas"), "pandas is not installed")
    def test_values_of_numpy_pandas_and_mllib(self):
        import numpy
        import pandas
        from pyspark.ml.linalg import Vectors

        self.check_declared_cases(
            [
                ("float", numpy.float32(0.1), "0.10000000149011612"),
                ("array", numpy.array([1, 2]), "[1n, 2n]"),
                ("array", pandas.Series([3]), "[3n]"),
                ("array", pandas.Series([3, None], dtype="Int64"), "[3n, null]"),
                ("timestamp", pandas.NaT, ""),
                ("timestamp", numpy.datetime64("NaT", "ns"), ""),
                ("date", numpy.datetime64("2026-01-02"), "PlainDate(2026-01-02)"),
                ("ntz", numpy.datetime64(1000, "ns"), "PlainDateTime(1970-01-01T00:00:00.000001)"),
                ("duration", numpy.timedelta64(5 * 10**9, "ns"), "Duration(PT5S)"),
                (
                    "variant",
                    numpy.array(["2026-01-02", "NaT"], "datetime64[D]"),
                    "[PlainDate(2026-01-02), null]",
                ),
                (
                    "timestamp",
                    pandas.Timestamp("2026-01-02T03:00+09"),
                    "Instant(2026-01-01T18:00:00Z)",
                ),
                ("vector", Vectors.sparse(3, {1: 2.0}), "{size: 3, indices: [1], values: [2]}"),
            ]
        )
        format_constants = get_test_functions().format_constants
        with self.assertRaisesRegex(ValueError, "at most 6 fractional digits"):
            format_constants(ntz=pandas.Timestamp(1))
        with self.assertRaisesRegex(TypeError, "the datetime64"):
            format_constants(long=numpy.datetime64(1, "ns"))
        with self.assertRaisesRegex(TypeError, "the datetime64"):
            format_constants(ntz=numpy.datetime64(1, "ns"))
        with self.assertRaisesRegex(TypeError, "the timedelta64"):
            format_constants(duration=numpy.timedelta64(1, "M"))
        with self.assertRaisesRegex(TypeError, "must be a dict, but it is .*Series"):
            format_constants(map=pandas.Series([1]))
        with self.assertRaisesRegex(TypeError, "its type is pandas.DataFrame"):
            get_test_functions().add_index(pandas.DataFrame())
