import math
import tempfile
import unittest
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

from support import collect_rows, get_session, get_test_functions


class ConnectorTest(unittest.TestCase):
    def setUp(self):
        self.functions = get_test_functions()
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.path = Path(directory.name, "rows.txt")

    def test_source_takes_python_values(self):
        table = self.functions.list_pages(pages=range(2), label="it's")
        self.assertEqual(collect_rows(table), [("it's 0",), ("it's 1",)])

    def test_sink_receives_python_values_as_options(self):
        instant = datetime(2026, 1, 2, 3, 4, 5, 6, timezone.utc)
        settings = {
            "rates": {'"é': Decimal("12345678901234567890.123456789")},
            "times": [instant],
            "limit": -math.inf,
            "key": b"\xff",
            "extra": {"a": [1, None, "b"]},
        }
        writer = self.functions.append_to_file(
            get_session().range(1), path=str(self.path), since=instant, settings=settings
        )
        writer.save()
        self.assertEqual(
            self.path.read_text(),
            "[0n, Instant(2026-01-02T03:04:05.000006Z), "
            '{rates: Map([<"é>, Decimal(12345678901234567890.123456789)]), '
            "times: [Instant(2026-01-02T03:04:05.000006Z)], limit: -Infinity, key: bytes(ff), "
            "extra: {a: [1, null, <b>]}}]",
        )
        with self.assertRaisesRegex(TypeError, "settings of append_to_file .* type DATE"):
            self.functions.append_to_file(
                get_session().range(1), path="", settings={**settings, "extra": date(2026, 1, 2)}
            )

    def test_error_omits_the_value_of_an_option(self):
        pattern = r"must be a str, but it is a value of the class bytes\.$"
        with self.assertRaisesRegex(TypeError, pattern):
            self.functions.list_pages(pages=[], label=b"password")
        with self.assertRaisesRegex(TypeError, pattern):
            self.functions.append_to_file(get_session().range(1), path=b"password")

    def test_streaming_source_is_written_to_a_sink(self):
        writer = self.functions.append_to_file(self.functions.count_up(end=2), path=str(self.path))
        writer = writer.option("checkpointLocation", str(self.path.with_name("checkpoint")))
        writer.trigger(availableNow=True).start().awaitTermination()
        self.assertEqual(self.path.read_text(), "[0n, null, null][1n, null, null]")
