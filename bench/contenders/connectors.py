"""PySpark's side of the sources suite, and the reads, writes and streams that it times."""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import cloudpickle
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    DataSourceStreamReader,
    DataSourceWriter,
    InputPartition,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType

cloudpickle.register_pickle_by_value(sys.modules[__name__])

BATCH_ROW_COUNT = 10_000
PARTITION_COUNT = 2
NAMES = [f"customer {index}" for index in range(1000)]


class RowReader(DataSourceReader):
    def __init__(self, row_count: int) -> None:
        self.row_count = row_count

    def partitions(self) -> list[InputPartition]:
        bounds = [self.row_count * i // PARTITION_COUNT for i in range(PARTITION_COUNT + 1)]
        return [InputPartition(range(*bounds[i : i + 2])) for i in range(PARTITION_COUNT)]

    def read(self, partition: InputPartition) -> Iterator[tuple]:
        for row_id in partition.value:
            yield row_id, NAMES[row_id % 1000], row_id / 4


class BatchReader(RowReader):
    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        names = pa.array(NAMES)
        for first in partition.value[::BATCH_ROW_COUNT]:
            end = min(first + BATCH_ROW_COUNT, partition.value.stop)
            ids = np.arange(first, end, dtype=np.int32)
            yield pa.record_batch({"id": ids, "name": names.take(ids % 1000), "amount": ids / 4})


class IdleReader(DataSourceStreamReader):
    def initialOffset(self) -> dict[str, int]:
        return {"offset": 0}

    def latestOffset(self) -> dict[str, int]:
        return {"offset": 1}

    def partitions(self, start: dict, end: dict) -> list[InputPartition]:
        return [InputPartition(0)]

    def read(self, partition: InputPartition) -> Iterator[tuple]:
        yield 0, "", 0.0


@dataclass
class Sum(WriterCommitMessage):
    value: float


class RowWriter(DataSourceWriter):
    def __init__(self, expected_sum: float) -> None:
        self.expected_sum = expected_sum

    def write(self, rows: Iterator[Row]) -> Sum:
        return Sum(sum(row_id + len(name) + amount for row_id, name, amount in rows))

    def commit(self, messages: list[Sum]) -> None:
        total = sum(message.value for message in messages)
        if total != self.expected_sum:
            raise ValueError(f"The sum is {total}, not {self.expected_sum}.")


class BatchWriter(RowWriter, DataSourceArrowWriter):
    def write(self, batches: Iterator[pa.RecordBatch]) -> Sum:
        return Sum(
            sum(
                pc.sum(column).as_py()
                for batch in batches
                for column in (batch["id"], pc.utf8_length(batch["name"]), batch["amount"])
            )
        )


class PythonConnector(DataSource):
    """The option `name` selects the implementation, as it does for the format tsudf."""

    def schema(self) -> str:
        return "id int, name string, amount double"

    def reader(self, schema: StructType) -> DataSourceReader:
        reader = BatchReader if self.options["name"] == "py_batch_source" else RowReader
        return reader(int(self.options["rowCount"]))

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        return IdleReader()

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        writer = BatchWriter if self.options["name"] == "py_batch_sink" else RowWriter
        return writer(float(self.options["expectedSum"]))


def register_all(spark: SparkSession) -> None:
    spark.dataSource.register(PythonConnector)


def get_format(name: str) -> str:
    return "tsudf" if name.startswith("ts_") else "PythonConnector"


def compute_sum(rows: DataFrame) -> float:
    return rows.select(F.sum(F.col("id") + F.length("name") + F.col("amount"))).first()[0]


def sum_input(spark: SparkSession) -> float:
    return compute_sum(spark.table("input"))


def sum_source(spark: SparkSession, name: str, row_count: int) -> float:
    reader = spark.read.format(get_format(name)).options(name=name, rowCount=row_count)
    return compute_sum(reader.load())


def write_input(spark: SparkSession, name: str, expected_sum: float) -> None:
    writer = spark.table("input").write.format(get_format(name)).mode("append")
    writer.options(name=name, expectedSum=expected_sum).save()


def measure_idle_trigger(spark: SparkSession, name: str, trigger_count: int) -> list[float]:
    """Returns the seconds that each of `trigger_count` idle triggers waits for the source."""
    # Spark otherwise reports an idle trigger only every 10 s.
    spark.conf.set("spark.sql.streaming.noDataProgressEventInterval", 0)
    spark.conf.set("spark.sql.streaming.numRecentProgressUpdates", 10 * trigger_count)
    rows = spark.readStream.format(get_format(name)).option("name", name).load()
    with tempfile.TemporaryDirectory() as checkpoint:
        query = rows.writeStream.format("noop").option("checkpointLocation", checkpoint).start()
        query.processAllAvailable()
        # Reading the progress takes CPU time from the query, so it is rare.
        while len(progress := query.recentProgress) < 2 * trigger_count and query.isActive:
            time.sleep(2)
        query.stop()
        query.awaitTermination()
    return [trigger.durationMs["latestOffset"] / 1000 for trigger in progress[-trigger_count:]]
