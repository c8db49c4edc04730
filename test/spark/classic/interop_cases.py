"""More cases for job.py. Each returns a value that classic.test.ts checks."""

import base64
import json
import shutil
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import pyarrow as pa
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F

SECRET = "p@ss/w0rd+Zq81xK"


def collect_rows(frame):
    return sorted(list(row) for row in frame.collect())


def count_batches(spark):
    return spark.sql("SELECT sum(batches) FROM tsudf_stats()").first()[0] or 0


def run_stream(frame, checkpoint, output_mode="complete"):
    """Returns the rows of the last micro-batch that has any."""
    batches = [[]]
    writer = frame.writeStream.outputMode(output_mode).option("checkpointLocation", str(checkpoint))
    writer = writer.foreachBatch(
        lambda batch, _: batches.append(collect_rows(batch) or batches[-1])
    )
    writer.trigger(availableNow=True).start().awaitTermination()
    return batches[-1]


def create_stream(spark, frame, path):
    frame.write.parquet(str(path))
    return spark.readStream.schema(frame.schema).parquet(str(path))


def python_udf_above_call(spark, directory):
    frame = spark.range(1, 30_001, 1, 1).selectExpr(
        "tenfold(id) AS x", "collate(string(id), 'UTF8_LCASE') AS s"
    )
    to_vector = F.udf(lambda x: Vectors.dense(x), VectorUDT())
    get_length = F.udf(lambda s, x: len(s) + x, "int")
    get_batch_size = F.arrow_udf(lambda xs: pa.array([len(xs)] * len(xs), pa.int32()), "int")
    return [
        frame.select(to_vector("x")).first()[0][0],
        frame.select(get_length("s", "x")).first()[0],
        frame.select(get_batch_size("x").alias("size")).agg(F.max("size")).first()[0],
    ]


def left_lateral_join_of_one_row(spark, directory):
    spark.sql("""CREATE TEMPORARY FUNCTION count_up(n INT) RETURNS TABLE (i INT)
        LANGUAGE TYPESCRIPT AS $$ for (let i = 0; i < n; i++) yield { i } $$""")
    count_up = F.udtf(type("tsudf:count_up", (), {"eval": lambda: None}), returnType="_ int")
    return collect_rows(
        spark.sql("SELECT 0 AS n").lateralJoin(count_up(F.col("n").outer()), how="left")
    )


def named_argument_resumes_checkpoint(spark, directory):
    session = spark.newSession()
    source = (
        Path(__file__)
        .with_name("functions.ts")
        .read_text()
        .replace("[t.long]", "[t.long.named('n')]")
    )
    session.sql("CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS ?", [source])
    shutil.copytree(Path(__file__).parent / "stored" / "checkpoint-1", directory)
    stream = session.readStream.format("rate-micro-batch").option("rowsPerBatch", 50).load()
    return run_stream(
        stream.groupBy(F.col("value") % 10 == 0).agg(F.expr("total(n => value)")), directory
    )


def streaming_aggregate_is_batched(spark, directory):
    stream = create_stream(spark, spark.range(0, 60_000, 1, 2), directory / "input")
    previous_count = count_batches(spark)
    rows = run_stream(
        stream.groupBy(F.col("id") % 3000).agg(F.expr("total(id)")), directory / "checkpoint"
    )
    return [sum(total for _, total in rows), count_batches(spark) - previous_count < 100]


def watermark_survives_partition_function(spark, directory):
    events = spark.range(0, 30, 1, 1).selectExpr("timestamp_seconds(id) AS ts")
    create_stream(spark, events, directory / "input").withWatermark(
        "ts", "0 seconds"
    ).createTempView("events")
    counts = spark.sql("""SELECT unix_seconds(window.start), count(*)
        FROM copy_times(TABLE(events)) GROUP BY window(ts, '10 seconds')""")
    return run_stream(counts, directory / "checkpoint", "append")


def delta_is_batched(spark, directory):
    spark.sql(f"""CREATE TABLE large USING delta LOCATION '{directory}'
        AS SELECT int(id) AS id, 1 AS n FROM range(1, 20001, 1, 1)""")
    previous_count = count_batches(spark)
    spark.sql("UPDATE large SET n = tenfold(id) WHERE tenfold(id) > 10")
    spark.sql("DELETE FROM large WHERE tenfold(id) = 20")
    spark.sql("""MERGE INTO large USING (SELECT int(id) AS id FROM range(1, 20001, 1, 1)) new
        ON large.id = new.id
        WHEN MATCHED AND tenfold(large.id + new.id) > 20 THEN UPDATE SET n = n + tenfold(new.id)""")
    return [
        spark.sql("SELECT sum(n) FROM large").first()[0],
        count_batches(spark) - previous_count < 100,
    ]


def secret_is_written_nowhere(spark, directory):
    """Returns the results of the calls, and the sources in which the secret was found."""
    spark.conf.set("spark.tsudf.secret.first", SECRET)
    spark.sql(f"SET spark.tsudf.secret.second={SECRET}")
    stream = create_stream(spark, spark.range(1), directory / "input")
    calls = stream.selectExpr("get_secret_length('first')", "get_secret_length('second')")
    results = run_stream(calls, directory / "checkpoint", "append")
    texts = {
        "settings": str(spark.sql("SET").collect()),
        "logs": str(spark.sql("FROM tsudf_logs()").collect()),
    }
    try:
        spark.sql("SELECT throw_secret('first')").collect()
    except Exception as error:
        texts["error"] = str(error)
    context = spark.sparkContext
    context._jsc.sc().listenerBus().waitUntilEmpty()
    for endpoint in ["environment", "jobs", "stages", "sql"]:
        with urlopen(
            f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{endpoint}"
        ) as response:
            texts[endpoint] = json.dumps(json.load(response))
    files = [*directory.rglob("*"), *Path(context.getConf().get("spark.eventLog.dir")).rglob("*")]
    texts |= {str(file): file.read_text("latin-1") for file in files if file.is_file()}
    forms = [
        SECRET,
        quote(SECRET, safe=""),
        SECRET.encode().hex(),
        base64.b64encode(SECRET.encode()).decode()[:20],
    ]
    has_events = any(
        "spark.tsudf.secret.first" in text for name, text in texts.items() if "events" in name
    )
    return [
        results,
        has_events,
        [name for name, text in texts.items() if any(form in text for form in forms)],
    ]


CASES = [
    python_udf_above_call,
    left_lateral_join_of_one_row,
    named_argument_resumes_checkpoint,
    streaming_aggregate_is_batched,
    watermark_survives_partition_function,
    delta_is_batched,
    secret_is_written_nowhere,
]
