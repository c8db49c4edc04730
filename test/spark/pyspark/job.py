"""Uses tsudf as a PySpark job does, and prints what each case gave as one JSON object."""

import functools
import json
import tempfile
from pathlib import Path

import connector_cases
import group_cases
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
results = {}


def case(query):
    try:
        results[query.__name__] = [list(row) for row in query().collect()]
    except PySparkException as error:
        results[query.__name__] = {"condition": error.getCondition(), "message": str(error)}


def create_functions(source):
    return spark.sql("CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS :source", {"source": source})


module = Path(__file__).with_name("functions.ts")
spark.sql(f"CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT FROM '{module}'")
people = spark.createDataFrame(
    [(1, "zoë", "zoe@example.com"), (2, "li", "li@"), (3, None, None)],
    "id long, name string, email string",
)
numbers = spark.range(0, 6, 1, 2).withColumn("odd", F.col("id") % 2)


@case
def inline():
    spark.sql("""CREATE TEMPORARY FUNCTION quoted(text STRING) RETURNS STRING
        LANGUAGE TYPESCRIPT AS $$ const mark = "'"; return `${mark}${text};${mark}` $$""")
    return spark.sql("SELECT quoted(:text)", {"text": "é"})


@case
def dataframe_api():
    return people.select(
        F.call_function("shout", "name"),
        F.expr("shout(name, mark => '?')"),
        F.call_function("doubled", "id"),
    ).orderBy("id")


@case
def npm_package():
    return people.where(F.call_function("is_email", "email")).select("id")


@case
def with_python_udfs():
    backwards = F.udf(lambda text: text and text[::-1], useArrow=False)
    plus_one = F.udf(lambda value: value + 1, "long", useArrow=False)
    return people.select(
        F.call_function("shout", backwards(F.call_function("shout", "name"))),
        plus_one(F.call_function("doubled", plus_one("id"))),
    ).orderBy("id")


@case
def table_function():
    return spark.sql("SELECT letter FROM {people}, LATERAL letters(name) ORDER BY 1", people=people)


@case
def partition_function():
    query = "SELECT total FROM running_total(TABLE({numbers}) PARTITION BY odd ORDER BY id)"
    return spark.sql(query, numbers=numbers).orderBy("total")


@case
def as_table():
    stand_in = F.udtf(type("tsudf:running_total", (), {"eval": lambda: None}), returnType="_ int")
    return stand_in(numbers.asTable().partitionBy("odd").orderBy("id")).orderBy("total")


@case
def aggregate():
    totals = numbers.groupBy("odd").agg(F.call_function("total", "id"), F.count("*"))
    return totals.orderBy("odd")


@case
def workers():
    return spark.range(0, 16, 1, 16).selectExpr("collect_set(supervisor_pid(id))")


@case
def logs():
    return spark.sql("SELECT count(*), collect_set(executor_id) FROM tsudf_logs()")


@case
def throws():
    return numbers.selectExpr("shout(repeat('x', id))")


@case
def syntax_error():
    return create_functions("import { udf } from 'tsudf';\nexport const a = (;")


@case
def unknown_import():
    return create_functions("import pad from 'left-pad';\nexport const a = pad;")


@case
def shadowed_name():
    return spark.sql("""CREATE TEMPORARY FUNCTION upper(text STRING) RETURNS STRING
        LANGUAGE TYPESCRIPT AS $$ return text $$""")


@case
def argument_count():
    return people.select(F.call_function("is_email", "email", "name"))


group_cases.register_functions(spark)
connector_cases.register_functions(spark)
with tempfile.TemporaryDirectory() as directory:
    for run in group_cases.CASES + connector_cases.CASES:
        case(functools.wraps(run)(lambda: run(spark, Path(directory))))

print(json.dumps(results))
