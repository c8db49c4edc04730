"""More cases for job.py. Each returns a DataFrame whose rows job-tests.ts checks."""

import json
import os
from pathlib import Path

from pyspark.ml.feature import MaxAbsScaler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import functions as F
from pyspark.sql import is_remote

import tsudf

ROCKSDB_STORE = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"


def register_functions(spark):
    tsudf.register(spark, Path(__file__).with_name("groups.ts"))


def create_numbers(spark, count):
    return spark.range(0, count, 1, 2).withColumn("odd", F.col("id") % 2)


def create_placeholder(name):
    return F.udtf(type(f"tsudf:{name}", (), {"eval": lambda: None}), returnType="_ int")


def pass_through(spark, directory):
    query = "SELECT * FROM add_rank(TABLE({numbers})) ORDER BY id"
    return spark.sql(query, numbers=create_numbers(spark, 3))


def cogroup(spark, directory):
    left, right = create_numbers(spark, 5), create_numbers(spark, 1)
    return create_placeholder("count_sides")(left.asTable(), right=right.asTable()).orderBy("odd")


def python_package(spark, directory):
    functions = tsudf.get_functions(spark)
    counts = functions.count_sides(create_numbers(spark, 5), right=create_numbers(spark, 1))
    marked = functions.shout(F.lit("a"), mark="${b}'")
    return counts.select("*", marked, functions.wrap_in_array({"c": 1})[0]["c"]).orderBy("odd")


def stateful_stream(spark, directory):
    """With executors of their own, one is killed in the second micro-batch."""
    source, sink, kill_marker = directory / "source", directory / "sink", directory / "killed"
    source.mkdir()
    for index, rows in enumerate([[(1, 10), (2, 11), (1, 12)], [(1, 15), (3, 500)]]):
        path = source / f"{index}.json"
        path.write_text("\n".join(json.dumps({"k": k, "ts": seconds}) for k, seconds in rows))
        os.utime(path, (1_700_000_000 + index,) * 2)
    spark.conf.set("spark.sql.streaming.stateStore.providerClass", ROCKSDB_STORE)
    has_executors = spark.conf.get("spark.master").startswith("local-cluster")
    reader = spark.readStream.schema("k int, ts timestamp").option("maxFilesPerTrigger", 1)
    counts = tsudf.get_functions(spark).count_until_idle(
        reader.json(str(source)).withWatermark("ts", "1 second"),
        killMarker=str(kill_marker) if has_executors else "",
    )
    totals = counts.groupBy("k", F.window("ended_at", "1 minute")).agg(
        F.sum("row_count").alias("n")
    )
    writer = totals.writeStream.option("checkpointLocation", str(directory / "checkpoint"))
    writer.trigger(availableNow=True).start(str(sink)).awaitTermination()
    assert kill_marker.exists() == has_executors
    return spark.read.parquet(str(sink)).select("k", "n").orderBy("k")


def polymorphic(spark, directory):
    return spark.range(1).select(*(F.call_function("wrap_in_array", F.lit(x)) for x in (1, "a")))


def ml_vectors(spark, directory):
    rows = spark.range(0, 4, 1, 1).selectExpr("id", "to_features(id) AS features")
    scaled = MaxAbsScaler(inputCol="features", outputCol="scaled").fit(rows).transform(rows)
    vectors = scaled.selectExpr("id", "scaled", "sum_features(features) OVER (ORDER BY id) AS sum")
    others = spark.sql(
        "SELECT sum_features(to_features(id)) AS total, "
        "(SELECT vectors[0] FROM list_features(5)) AS listed FROM range(4)"
    )
    columns = (vector_to_array(name) for name in ("scaled", "sum", "total", "listed"))
    return vectors.where("id > 1").crossJoin(others).orderBy("id").select(*columns)


def task_context(spark, directory):
    (directory / "added.txt").write_text("content")
    if is_remote():
        spark.addArtifacts(str(directory / "added.txt"), file=True)
    else:
        spark.sparkContext.addFile(str(directory / "added.txt"))
    return spark.range(1).selectExpr("describe_task('added.txt')")


CASES = [
    pass_through,
    cogroup,
    python_package,
    polymorphic,
    ml_vectors,
    task_context,
    stateful_stream,
]
