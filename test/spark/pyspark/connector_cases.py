"""Cases of sources and sinks for job.py. Each returns a DataFrame for job-tests.ts to check."""

from pathlib import Path


def register_functions(spark):
    source = Path(__file__).with_name("connectors.ts").read_text()
    spark.sql("CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS ?", [source])


def read_letters(spark):
    return spark.read.format("tsudf").options(name="letter_source", TEXT="abc", repeat=2).load()


def read_commits(spark, label):
    logs = spark.sql("FROM tsudf_logs()")
    return logs.where(logs.msg.startswith(label)).select("msg").orderBy("msg")


def batch_source(spark, directory):
    return read_letters(spark).where("id > 0").orderBy("id")


def batch_sink(spark, directory):
    writer = read_letters(spark).write.format("tsudf").mode("append")
    writer.options(name="id_sink", label="batch").save()
    return read_commits(spark, "batch ")


def undeclared_mode(spark, directory):
    read_letters(spark).write.format("tsudf").mode("overwrite").save(name="id_sink", label="x")


def source_to_sink(spark, directory):
    ticks = spark.readStream.format("tsudf").option("name", "tick_source").load()
    writer = ticks.writeStream.format("tsudf").options(name="id_sink", label="stream")
    writer.option("checkpointLocation", str(directory / "ticks"))
    writer.trigger(availableNow=True).start().awaitTermination()
    return read_commits(spark, "stream ")


CASES = [batch_source, batch_sink, undeclared_mode, source_to_sink]
