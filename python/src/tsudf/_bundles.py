"""Builds a bundle on this machine, and sends it to a driver that cannot read this disk."""

import base64
import functools
import hashlib
import io
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pyspark.sql import SparkSession

from tsudf._plugin import get_jar_path

_MIN_NODE_VERSION = 26
_HEADER_PREFIX = b"// tsudf bundle "
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Above this size, the chunks exceed the 256 KiB that the driver expects in the statement itself.
_MAX_EMBEDDED_BYTES = 512 * 2**10
# Spark Connect accepts a request of at most 128 MiB by default.
_UPLOAD_BATCH_BYTES = 8 * 2**20


@contextmanager
def open_bundle(path: Path) -> Generator[BinaryIO, None, None]:
    """Opens the bundle at `path`, or builds one if `path` is a source file."""
    with path.open("rb") as file:
        is_bundle = _starts_with(file.read(32), _HEADER_PREFIX)
    with tempfile.TemporaryDirectory(prefix="tsudf-") as directory:
        bundle_path = path if is_bundle else _build_bundle(path, Path(directory, "bundle.js"))
        with bundle_path.open("rb") as file:
            yield file


def upload_chunks(spark: SparkSession, bundle: BinaryIO) -> bytes:
    """Sends the chunks of a large `bundle` that the driver lacks. Returns the code for `AS`."""
    byte_count = bundle.seek(0, io.SEEK_END)
    bundle.seek(0)
    header = bundle.readline()
    is_chunked = _starts_with(header, _HEADER_PREFIX + b"2 ")
    if not is_chunked or byte_count - len(header) <= _MAX_EMBEDDED_BYTES:
        return header + bundle.read()

    def upload(lines: bytes | bytearray) -> set[str]:
        statement = "CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT UPLOAD :part"
        return {row.hash for row in spark.sql(statement, {"part": header + lines}).collect()}

    missing_hashes = upload(b"")
    batch = bytearray()
    while missing_hashes and (line := bundle.readline()):
        if _hash_chunk(line) in missing_hashes:
            batch += line
        if len(batch) >= _UPLOAD_BATCH_BYTES:
            missing_hashes = upload(batch)
            batch.clear()
    if batch:
        missing_hashes = upload(batch)
    if missing_hashes:
        raise ValueError(
            f"The bundle is truncated or corrupt: it lacks {len(missing_hashes)} of its chunks. "
            "Build it with `tsudf build`."
        )
    return header


def _starts_with(text: bytes, prefix: bytes) -> bool:
    return text.startswith((prefix, _BYTE_ORDER_MARK + prefix))


def _hash_chunk(line: bytes) -> str | None:
    try:
        return hashlib.sha256(base64.b64decode(line.removeprefix(b"// "))).hexdigest()
    except ValueError:
        return None


def _build_bundle(source_path: Path, output_path: Path) -> Path:
    """Runs the bundler that a driver uses for `FROM`. It runs none of the module's code."""
    _check_node_version(source_path)
    script_path = Path(_unpack_worker().name, "main.js")
    result = subprocess.run(
        ["node", script_path, "build", source_path, "-o", output_path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode != 0:
        reason = result.stderr.strip().removeprefix("tsudf: ") or f"exit code {result.returncode}"
        raise ValueError(f"Cannot bundle {source_path}: {reason}")
    return output_path


def _check_node_version(source_path: Path) -> None:
    version = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
    if not version or int(version[1:].split(".")[0]) < _MIN_NODE_VERSION:
        actual = f"has Node.js {version.strip()}" if version else "has no node"
        raise RuntimeError(
            f"Bundling {source_path} needs Node.js {_MIN_NODE_VERSION} or later, and the PATH "
            f"{actual}. Install it, or register the output of `tsudf build`."
        )


@functools.cache
def _unpack_worker() -> "tempfile.TemporaryDirectory[str]":
    """Returns a directory with the worker from the plugin's jar. It is removed at exit."""
    directory = tempfile.TemporaryDirectory(prefix="tsudf-")
    with zipfile.ZipFile(get_jar_path()) as jar:
        archive = io.BytesIO(jar.read("tsudf/worker.zip"))
    with zipfile.ZipFile(archive) as worker:
        worker.extractall(directory.name)
    return directory
