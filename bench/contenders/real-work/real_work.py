"""PySpark's side of the functions in functions.ts."""

import functools
import json
import re
import unicodedata
from pathlib import Path

import fastjsonschema
import numpy as np
import phonenumbers
import pyarrow as pa
import pyarrow.compute as pc
from best_forms import register_forms
from markdown_it import MarkdownIt
from pyspark.sql import SparkSession
from ua_parser import Parser, load_lazy_builtins
from ua_parser.regex import Resolver

LOG_PATTERN = (
    r'^(?P<host>\S+) \S+ \S+ \[[^\]]+\] "(?P<method>\w+) (?P<path>\S+) [^"]+"'
    r" (?P<status>\d+) (?P<size>\d+)$"
)
LOG_LINE = re.compile(LOG_PATTERN)
LOG_FIELDS = "host string, method string, path string, status int, size int"
LOG_TYPE = pa.struct(
    [(name, pa.string()) for name in ("host", "method", "path")]
    + [(name, pa.int32()) for name in ("status", "size")]
)
NON_LETTERS = re.compile("[^a-z]+")
GEOHASH_DIGITS = "0123456789bcdefghjkmnpqrstuvwxyz"

markdown = MarkdownIt("commonmark")
schema_text = Path(__file__).with_name("order.schema.json").read_text()
validate_order = fastjsonschema.compile(json.loads(schema_text))


@functools.cache
def get_user_agent_parser() -> Parser:
    """The library's fastest resolver, which is written in Rust, without its cache."""
    return Parser(Resolver(load_lazy_builtins()))


def get_browser_version(header: str) -> str:
    return get_user_agent_parser().parse_user_agent(header).major


@functools.lru_cache(maxsize=100_000)
def get_cached_browser_version(header: str) -> str:
    return get_browser_version(header)


def get_cached_browser_versions(headers: pa.Array) -> pa.Array:
    encoded = headers.dictionary_encode()
    versions = [get_cached_browser_version(header) for header in encoded.dictionary.to_pylist()]
    return pa.array(versions).take(encoded.indices)


def normalize_phone(text: str) -> str:
    number = phonenumbers.parse(text, "US")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def is_valid_order(text: str) -> bool:
    try:
        validate_order(json.loads(text))
    except fastjsonschema.JsonSchemaException:
        return False
    return True


def render_markdown(text: str) -> str:
    return markdown.render(text)


def parse_log(line: str) -> tuple[str, str, str, int, int]:
    host, method, path, status, size = LOG_LINE.match(line).groups()
    return host, method, path, int(status), int(size)


def parse_logs(lines: pa.Array) -> pa.Array:
    return pc.extract_regex(lines, LOG_PATTERN).cast(LOG_TYPE)


def clean_name(name: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    return NON_LETTERS.sub(" ", letters.lower()).strip()


def clean_names(names: pa.Array) -> pa.Array:
    letters = pc.replace_substring_regex(pc.utf8_normalize(names, "NFKD"), r"\pM", "")
    words = pc.replace_substring_regex(pc.utf8_lower(letters), "[^a-z]+", " ")
    return pc.ascii_trim_whitespace(words)


def compute_geohash(latitude: float, longitude: float) -> str:
    y, x = int((latitude + 90) / 180 * 2**20), int((longitude + 180) / 360 * 2**20)
    bits = 0
    for shift in range(19, -1, -1):
        bits = bits << 2 | (x >> shift & 1) << 1 | y >> shift & 1
    return "".join(GEOHASH_DIGITS[bits >> shift & 31] for shift in range(35, -1, -5))


def compute_geohashes(latitudes: pa.Array, longitudes: pa.Array) -> pa.Array:
    y = ((latitudes.to_numpy() + 90) / 180 * 2**20).astype(np.int64)
    x = ((longitudes.to_numpy() + 180) / 360 * 2**20).astype(np.int64)
    bits = np.zeros_like(x)
    for shift in range(19, -1, -1):
        bits = bits << 2 | (x >> shift & 1) << 1 | y >> shift & 1
    indexes = bits[:, None] >> np.arange(35, -1, -5) & 31
    digits = np.frombuffer(GEOHASH_DIGITS.encode(), np.uint8)[indexes]
    return pa.array(digits.view("S8").ravel()).cast(pa.string())


def register_all(spark: SparkSession) -> None:
    for name, returns, *forms in [
        ("browser_version", "string", get_browser_version),
        (
            "cached_browser_version",
            "string",
            get_cached_browser_version,
            get_cached_browser_versions,
        ),
        ("normalize_phone", "string", normalize_phone),
        ("is_valid_order", "boolean", is_valid_order),
        ("render_markdown", "string", render_markdown),
        ("parse_log", LOG_FIELDS, parse_log, parse_logs),
        ("clean_name", "string", clean_name, clean_names),
        ("geohash", "string", compute_geohash, compute_geohashes),
    ]:
        register_forms(spark, name, returns, *forms)
