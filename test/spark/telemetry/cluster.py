"""Reads the tables from a classic session with real executors, and prints them as one JSON object."""

import json
import sys
import tempfile
import time
from urllib.request import ProxyHandler, build_opener

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate().newSession()
for module in sys.argv[1:]:
    spark.sql(f"CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT FROM '{module}'")


def rows(query, session=spark):
    return [list(row) for row in session.sql(query).collect()]


def metrics_in_ui(query_id):
    context = spark.sparkContext
    url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/sql/{query_id}"
    # The UI learns of a query's end a moment after the client does.
    for _ in range(100):
        query = json.load(build_opener(ProxyHandler({})).open(url))
        if query["status"] == "COMPLETED":
            break
        time.sleep(0.1)
    return {each["name"]: each["value"] for node in query["nodes"] for each in node["metrics"]}


results = {}

spark.conf.set("spark.tsudf.profile", "cpu")
rows("SELECT sum(as_scalar(int(id))), count(if(id % 20000 = 0, log_info('hi'), NULL)) FROM range(0, 80000, 1, 4)")
spark.conf.unset("spark.tsudf.profile")
results["logs"] = rows("SELECT count(*), sort_array(collect_set(executor_id)) FROM tsudf_logs()")
results["stats"] = rows("SELECT udf, rows_in FROM tsudf_stats()")
results["hot_lines"] = rows("SELECT line FROM tsudf_profile() WHERE source LIKE '%// hot'")
results["ui"] = metrics_in_ui(rows("SELECT query_id FROM tsudf_stats()")[0][0])
results["new_session"] = rows("SELECT * FROM tsudf_logs()", spark.newSession())

try:
    rows("SELECT log_then_fail('throw')")
except Exception:
    results["failed"] = rows("SELECT DISTINCT attempt FROM tsudf_logs() WHERE msg = 'throw' ORDER BY 1")

with tempfile.TemporaryDirectory() as folder:
    spark.range(0, 2, 1, 2).write.parquet(f"{folder}/in")
    source = spark.readStream.schema("id long").option("maxFilesPerTrigger", 1).parquet(f"{folder}/in")
    writer = source.selectExpr("log_warning(string(id))").writeStream.format("noop")
    stream = writer.option("checkpointLocation", f"{folder}/state").trigger(availableNow=True).start()
    stream.awaitTermination()
results["streamed"] = rows(f"""SELECT msg, rows_in FROM tsudf_logs() JOIN tsudf_stats()
    USING (query_id, streaming_query_id) WHERE streaming_query_id = '{stream.id}' ORDER BY 1""")

print(json.dumps(results))
