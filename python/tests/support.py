"""The tests' session: on the server at SPARK_REMOTE, or else on a new classic Spark."""

import functools
import json
import os
from pathlib import Path

from pyspark.sql import SparkSession

import tsudf

IS_REMOTE = "SPARK_REMOTE" in os.environ


@functools.cache
def get_session():
    settings = json.loads(os.environ.get("TSUDF_TEST_SETTINGS", "{}"))
    return tsudf.configure(SparkSession.builder.config(map=settings)).getOrCreate()


@functools.cache
def get_test_functions():
    return tsudf.register(get_session(), Path(__file__).with_name("functions.ts"))


def collect_rows(table):
    return sorted(tuple(row) for row in table.collect())


def evaluate_columns(*columns):
    return tuple(get_session().range(0, 1, 1, 1).select(*columns).collect()[0])
