"""The Arrow forms of PySpark for work that has no single pyarrow function."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from functions import ARROW_FUNCTIONS, ROW_FUNCTIONS
from pyspark.sql import SparkSession
from pyspark.sql.functions import arrow_udf, udf


def register_forms(
    spark: SparkSession,
    name: str,
    returns: str,
    row_function: Callable[..., object],
    arrow_function: Callable[..., pa.Array] | None = None,
) -> None:
    """Registers py_NAME and arrow_NAME. The default Arrow form is a loop over `row_function`."""
    compute = arrow_function or (lambda values: pa.array(map(row_function, values.to_pylist())))
    spark.udf.register(f"py_{name}", udf(lambda *values: row_function(*values), returns))
    spark.udf.register(f"arrow_{name}", arrow_udf(lambda *columns: compute(*columns), returns))


def register_all(spark: SparkSession) -> None:
    register_forms(spark, "country", *ROW_FUNCTIONS["country"])
    split_words = arrow_udf(lambda texts: pc.split_pattern(texts, " "), "array<string>")
    spark.udf.register("arrow_words", split_words)


def register_plus_one(spark: SparkSession) -> None:
    register_forms(spark, "plus_one", *ROW_FUNCTIONS["plus_one"], ARROW_FUNCTIONS["plus_one"])


def compute_running_totals(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches are sorted by key. A group can continue in the next batch."""
    last_key, last_total = None, 0
    for batch in batches:
        keys, amounts = batch["key"].to_numpy(), batch["amount"].to_numpy()
        totals = np.cumsum(amounts)
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        offsets = totals[starts] - amounts[starts]
        if keys[0] == last_key:
            offsets[0] -= last_total
        totals -= np.repeat(offsets, np.diff(starts, append=len(keys)))
        last_key, last_total = keys[-1], totals[-1]
        yield pa.record_batch({"total": totals})


def sum_by_key(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    table = pa.Table.from_batches(batches)
    yield from table.group_by("key").aggregate([("x", "sum"), ("x", "count")]).to_batches()


def create_running_total_view(spark: SparkSession) -> None:
    rows = spark.table("input").repartition(2, "key").sortWithinPartitions("key", "id")
    totals = rows.select("key", "amount").mapInArrow(compute_running_totals, "total long")
    totals.createOrReplaceTempView("arrow_result")


def create_partial_sum_view(spark: SparkSession) -> None:
    sums = spark.table("input").mapInArrow(sum_by_key, "key long, x_sum double, x_count long")
    sums.createOrReplaceTempView("arrow_result")


def set_tuned(spark: SparkSession, is_tuned: bool) -> None:
    """Switches to pipelining and larger batches, or back to the defaults."""
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 50_000 if is_tuned else 10_000)
    # Tasks read this from the executor's settings, which in local mode are the driver's.
    settings = spark._jsc.sc().conf()
    settings.set("spark.python.udf.pipelined.enabled", str(is_tuned).lower())
