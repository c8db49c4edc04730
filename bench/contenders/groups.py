"""PySpark's side of the groups suite, and the timing of its streaming queries."""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from best_forms import compute_running_totals
from pyspark import cloudpickle
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.streaming import StatefulProcessor, StatefulProcessorHandle
from pyspark.sql.types import LongType, StructField, StructType

# The process that initializes a StatefulProcessor on the driver cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

COUNT_SCHEMA = "key long, count long"
STATE_STORE_SETTING = "spark.sql.streaming.stateStore.providerClass"
ROCKSDB_STORE = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"


def add_total(group: pa.Table) -> pa.Table:
    rows = group.sort_by("id")
    return rows.append_column("total", pc.cumulative_sum(rows["amount"]))


def reconcile(key: tuple[pa.Scalar], left: pa.Table, right: pa.Table) -> pa.Table:
    left_total, right_total = (pc.sum(side["amount"], min_count=0) for side in (left, right))
    return pa.table(
        {"key": [key[0].as_py()], "balance": [left_total.as_py() - right_total.as_py()]}
    )


def add_totals(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Computes all groups of a sorted batch at once, which only some functions allow."""
    originals, inputs = itertools.tee(batches)
    for totals, batch in zip(compute_running_totals(inputs), originals, strict=True):
        yield batch.append_column("total", totals["total"])


def prepare_add_column(spark: SparkSession) -> None:
    table = spark.table("input")
    schema = StructType([*table.schema.fields, StructField("total", LongType())])
    table.groupBy("key").applyInArrow(add_total, schema).createOrReplaceTempView("grouped_result")
    rows = table.repartition(2, "key").sortWithinPartitions("key", "id")
    rows.mapInArrow(add_totals, schema).createOrReplaceTempView("vectorized_result")


def prepare_cogroup(spark: SparkSession) -> None:
    left, right = (
        spark.table("input").where(side).select("key", "amount").groupBy("key")
        for side in ("is_left", "NOT is_left")
    )
    balances = left.cogroup(right).applyInArrow(reconcile, "key long, balance long")
    balances.createOrReplaceTempView("grouped_result")


class RowCounter(StatefulProcessor):
    def init(self, handle: StatefulProcessorHandle) -> None:
        self.state = handle.getValueState("count", "count long")

    def add_count(self, row_count: int) -> int:
        count = (self.state.get() or (0,))[0] + row_count
        self.state.update((count,))
        return count

    def handleInputRows(
        self, key: tuple, rows: Iterator[Row], timerValues: object
    ) -> Iterator[Row]:
        yield Row(key=key[0], count=self.add_count(sum(1 for _ in rows)))

    def close(self) -> None:
        pass


class PandasCounter(RowCounter):
    def handleInputRows(
        self, key: tuple, rows: Iterator[pd.DataFrame], timerValues: object
    ) -> Iterator[pd.DataFrame]:
        yield pd.DataFrame({"key": [key[0]], "count": [self.add_count(sum(map(len, rows)))]})


def count_rows(spark: SparkSession, events: DataFrame, implementation: str) -> DataFrame:
    groups = events.groupBy("key")
    match implementation:
        case "py":
            return groups.transformWithState(RowCounter(), COUNT_SCHEMA, "Update", "None")
        case "pandas":
            return groups.transformWithStateInPandas(
                PandasCounter(), COUNT_SCHEMA, "Update", "None"
            )
        case "jvm":
            return DataFrame(
                spark._jvm.tsudf.bench.StatefulContenders.countRows(events._jdf), spark
            )
        case _:
            return spark.sql("SELECT * FROM ts_count_rows(TABLE({events}))", events=events)


def run_counter(spark: SparkSession, directory: str, implementation: str) -> dict[str, Any]:
    """Runs one micro-batch for each file. Returns the mean seconds of all but the first."""
    if implementation == "ts-default-store":
        spark.conf.unset(STATE_STORE_SETTING)
    else:
        spark.conf.set(STATE_STORE_SETTING, ROCKSDB_STORE)
    events = spark.readStream.schema("key long").option("maxFilesPerTrigger", 1).parquet(directory)
    checksum = F.sum(F.shiftright(F.xxhash64("key", "count"), 28))
    counts = count_rows(spark, events, implementation).observe("digest", checksum)
    with tempfile.TemporaryDirectory() as checkpoint:
        writer = counts.writeStream.format("noop").option("checkpointLocation", checkpoint)
        query = writer.outputMode("update").trigger(availableNow=True).start()
        query.awaitTermination()
    progress = [batch for batch in query.recentProgress if batch.numInputRows > 0]
    durations_ms = [batch.durationMs["triggerExecution"] for batch in progress[1:]]
    return {
        "seconds": sum(durations_ms) / len(durations_ms) / 1000,
        "digest": str([batch.observedMetrics["digest"][0] for batch in progress]),
    }
