"""What needs the driver's JVM or another library. Prints what each case gave as one JSON object."""

import functools
import json
import shutil
import sys
import time
from pathlib import Path

import interop_cases
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
jvm = spark._jvm
folder = Path(sys.argv[1])
spark.range(2).collect()
jvm_pid = jvm.java.lang.management.ManagementFactory.getRuntimeMXBean().getPid()
results = {"processes_before_first_function": [pid for path in Path(f"/proc/{jvm_pid}/task").glob("*/children") for pid in path.read_text().split() if Path(f"/proc/{pid}/comm").read_text().startswith("node")]}
spark.sql(f"CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT FROM '{Path(__file__).with_name('functions.ts')}'")


def case(run):
    try:
        results[run.__name__] = run()
    except Exception as error:
        results[run.__name__] = str(error)[:3000]


def rows(frame):
    return sorted(list(row) for row in frame.collect())


def stream_of(name, ids):
    spark.createDataFrame([(id,) for id in ids], "id int").write.mode("append").parquet(f"{folder}/{name}")
    return spark.readStream.schema("id int").parquet(f"{folder}/{name}")


def run_to_end(writer, name):
    writer.option("checkpointLocation", f"{folder}/{name}-state").trigger(availableNow=True).start().awaitTermination()


@case
def ml_vectors():
    vectors = [(Vectors.dense(1.5, 2),), (Vectors.sparse(4, {2: 7.0}),)]
    frame = spark.createDataFrame(vectors, ["v"]).selectExpr("stored_as(v)", "sum_all(array(v, v))", "v")
    return [[text, total, list(vector.toArray())] for text, total, vector in frame.collect()]


@case
def with_scala_and_python_udfs():
    scala = jvm.org.apache.spark.ml.functions
    to_vector = lambda column: F.Column(scala.array_to_vector(column._jc))
    plus_one = F.udf(lambda x: x + 1, "int")
    inner = F.call_function("tenfold", plus_one(F.col("id").cast("int")))
    return rows(spark.range(2).select(F.call_function("sum_all", F.array(to_vector(F.array(inner, inner))))))


@case
def self_join():
    frame = spark.range(1, 4).selectExpr("id", "tenfold(id) AS ten")
    sizes = spark.sql("SELECT * FROM group_size(TABLE(SELECT * FROM range(3)) WITH SINGLE PARTITION)")
    left, right = frame.alias("l"), frame.alias("r")
    joined = left.join(right, F.expr("l.ten = r.ten - 10")).select("l.id", "r.id")
    return rows(joined) + rows(sizes.join(sizes, "size"))


@case
def for_each_batch():
    seen = []
    stream = stream_of("each", [1, 2, 3]).where("tenfold(id) > 10")
    add = lambda batch, _: seen.extend(rows(batch.selectExpr("tenfold(id)")))
    run_to_end(stream.writeStream.foreachBatch(add), "each")
    return seen


@case
def aggregate_across_restarts():
    seen = []

    def resume(ids, function):
        totals = stream_of("totals", ids).groupBy(F.col("id") % 2).agg(F.call_function(function, "id"))
        writer = totals.writeStream.outputMode("complete").foreachBatch(lambda batch, _: seen.append(rows(batch)))
        run_to_end(writer, "totals")

    resume(range(100), "total")
    resume([1000, 1001], "total")
    try:
        resume([1], "total_as_text")
    except Exception as error:
        seen.append("The stored state of total_as_text has other argument or state types" in str(error))
    return seen


@case
def stored_formats():
    stored = Path(__file__).parent / "stored"
    session = spark.newSession()
    session.sql(f"CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT FROM '{stored}/bundle-1.txt'")
    shutil.copytree(stored / "checkpoint-1", folder / "stored-state")
    seen = []
    # The checkpoint has the rows from 0 to 49: one group as a state, and one as rows.
    stream = session.readStream.format("rate-micro-batch").option("rowsPerBatch", 50).load()
    totals = stream.groupBy(F.col("value") % 10 == 0).agg(F.call_function("total", "value"))
    writer = totals.writeStream.outputMode("complete").foreachBatch(lambda batch, _: seen.append(rows(batch)))
    run_to_end(writer, "stored")
    return seen[0]


@case
def real_time_mode():
    sources = jvm.org.apache.spark.sql.execution.streaming.sources
    encoder = jvm.org.apache.spark.sql.Encoders.INT()
    source = sources.LowLatencyMemoryStream.singlePartition(spark._jsparkSession, encoder)
    frame = type(spark.range(0))(source.toDF(), spark).where("tenfold(value) > 10")
    writer = frame.selectExpr("tenfold(value)").writeStream.outputMode("update")
    live = folder / "live"
    live.mkdir()
    query = writer.foreach(lambda row: (live / str(row[0])).touch()).trigger(realTime="5 seconds").start()
    source.addData(jvm.PythonUtils.toSeq([1, 2, 3]))
    for _ in range(300):
        if not query.isActive or len(list(live.iterdir())) == 2:
            break
        time.sleep(0.1)
    query.stop()
    return str(query.exception()) if query.exception() else sorted([int(path.name)] for path in live.iterdir())


@case
def delta():
    spark.sql(f"""CREATE TABLE stock USING delta PARTITIONED BY (shelf) LOCATION '{folder}/stock'
        AS SELECT int(id) AS id, 1 AS n, int(id % 2 + 1) AS shelf FROM range(0, 4, 1, 1)""")
    spark.sql("UPDATE stock SET n = tenfold(id) WHERE id > 0 AND tenfold(shelf) = 10")
    spark.sql("""MERGE INTO stock USING (SELECT int(id) AS id FROM range(0, 5, 1, 1)) new
        ON tenfold(stock.id + 1) = tenfold(new.id + 1)
        WHEN MATCHED AND new.id = 0 THEN UPDATE SET n = -1
        WHEN MATCHED AND tenfold(new.id + 1) = 40 THEN UPDATE SET n = tenfold(new.id)
        WHEN NOT MATCHED THEN INSERT (id, n, shelf) VALUES (new.id, tenfold(new.id), 1)""")
    spark.sql("DELETE FROM stock WHERE tenfold(id + 1) = 20")
    return rows(spark.sql("SELECT id, n FROM stock"))


for run in interop_cases.CASES:
    case(functools.wraps(run)(lambda: run(spark, folder / run.__name__)))

print(json.dumps(results))
