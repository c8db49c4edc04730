"""Registers modules, and lists the functions of a session."""

import difflib
import hashlib
import io
import os
import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from pyspark.errors import AnalysisException
from pyspark.sql import Row, SparkSession

from tsudf._bundles import open_bundle, upload_chunks
from tsudf._function import Function
from tsudf._plugin import PLUGIN_CLASS
from tsudf._pyspark import is_connect_session

_URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:/")
# The errors with which a Spark without the plugin rejects this package's statements.
_MISSING_PLUGIN_CONDITIONS = ("PARSE_SYNTAX_ERROR", "UNRESOLVABLE_TABLE_VALUED_FUNCTION")

# For each session, the module's location and the prefix that last registered each function name.
_owners_by_session: WeakKeyDictionary[SparkSession, dict[str, tuple[str, str]]] = (
    WeakKeyDictionary()
)


class Functions:
    """Functions by name, as attributes and as items. Iterating yields the names."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        # The class has no public attribute, so a function may have any name.
        vars(self).update(functions)

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(_describe_missing_function(name, list(self)))

    def __getitem__(self, name: str) -> Function:
        if name not in vars(self):
            raise KeyError(_describe_missing_function(name, list(self)))
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return "\n".join(f"{name}{self[name].__signature__}" for name in self) or "(no functions)"


def register(
    spark: SparkSession,
    module: str | os.PathLike[str] | bytes,
    *,
    prefix: str = "",
    replace: bool = False,
    secrets: Mapping[str, str] | None = None,
) -> Functions:
    """Registers all functions of `module` in the session `spark`, and returns them.

    Args:
        module: the path of a source file or a bundle on this machine, the URI of a bundle that the
            driver reads, or the bytes of a bundle.
        prefix: prepended to each function's name in SQL, but not in the result.
        replace: replaces other modules' functions of the same names. The functions from an earlier
            registration of the same `module` and `prefix` are always replaced or dropped.
        secrets: passed to `set_secrets`.
    """
    if not isinstance(spark, SparkSession) and not is_connect_session(spark):
        raise TypeError(f"spark must be a SparkSession, but its type is {type(spark).__name__}.")
    if not re.fullmatch(r"\w*", prefix, re.ASCII):
        raise ValueError(f"The prefix {prefix!r} may contain only letters, digits and _.")
    _check_secrets(secrets or {})
    owners = _owners_by_session.setdefault(spark, {})
    with _explain_missing_plugin():
        location, keyword, source = _prepare_source(spark, module)
        previous_names = [name for name, owner in owners.items() if owner == (location, prefix)]
        rows = spark.sql(
            f"CREATE {'OR REPLACE ' if replace else ''}TEMPORARY FUNCTIONS PREFIX :prefix "
            f"LANGUAGE TYPESCRIPT {keyword} :source REPLACING :names RETURNING SIGNATURES",
            {"prefix": prefix, "source": source, "names": "\n".join(previous_names)},
        ).collect()
    for name in previous_names:
        del owners[name]
    owners.update((row.name.lower(), (location, prefix)) for row in rows)
    set_secrets(spark, secrets or {})
    return _create_functions(spark, rows, prefix)


def get_functions(spark: SparkSession) -> Functions:
    """Returns all TypeScript functions of the session `spark`, however they were registered."""
    with _explain_missing_plugin():
        return _create_functions(spark, spark.sql("SELECT * FROM tsudf_signatures()").collect())


def set_secrets(spark: SparkSession, secrets: Mapping[str, str]) -> None:
    """Sets the values that `task().secret(name)` returns in the session `spark`."""
    _check_secrets(secrets)
    for name, value in secrets.items():
        spark.conf.set(f"spark.tsudf.secret.{name}", value)


def _check_secrets(secrets: Mapping[str, str]) -> None:
    for name, value in secrets.items():
        if not isinstance(value, str):
            actual = type(value).__name__
            raise TypeError(f"The secret {name!r} must be a str, but its type is {actual}.")


def _prepare_source(
    spark: SparkSession, module: str | os.PathLike[str] | bytes
) -> tuple[str, str, str | bytes]:
    """Returns what identifies `module`, and the keyword and the value of the statement's source."""
    if isinstance(module, bytes):
        return hashlib.sha256(module).hexdigest(), "AS", upload_chunks(spark, io.BytesIO(module))
    if isinstance(module, str) and _URI.match(module):
        return module, "FROM", module
    path = Path(module).expanduser().resolve()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory. Name a module in it.")
    if not path.exists():
        raise FileNotFoundError(
            f"There is no file {path}. For a file that only the driver can read, pass a URI."
        )
    # A classic session's driver runs on this machine.
    if not is_connect_session(spark):
        return str(path), "FROM", str(path)
    with open_bundle(path) as bundle:
        return str(path), "AS", upload_chunks(spark, bundle)


def _create_functions(spark: SparkSession, rows: list[Row], prefix: str = "") -> Functions:
    names = [row.name.removeprefix(prefix) for row in rows]
    return Functions(
        {name: Function(spark, name, row) for name, row in zip(names, rows, strict=True)}
    )


def _describe_missing_function(name: str, names: list[str]) -> str:
    similar_names = difflib.get_close_matches(name, names, n=1)
    if similar_names:
        return f"There is no function {name!r}. Did you mean {similar_names[0]!r}?"
    return f"There is no function {name!r}. The functions are: {', '.join(names)}."


@contextmanager
def _explain_missing_plugin() -> Generator[None, None, None]:
    try:
        yield
    except AnalysisException as error:
        if error.getCondition() not in _MISSING_PLUGIN_CONDITIONS:
            raise
        # Spark's message would contain the whole bundle.
        raise RuntimeError(
            "This Spark was started without tsudf's plugin. Create the first session with "
            "tsudf.configure(SparkSession.builder).getOrCreate(), or start Spark with "
            f'--jars "$(python -m tsudf)" --conf spark.plugins={PLUGIN_CLASS}.'
        ) from None
