"""A PySpark session that does what bench/spark.ts asks, one line of JSON at a time."""

import importlib
import json
import os
import sys
import time

from pyspark import cloudpickle
from pyspark.sql import SparkSession

import functions

# Functions travel with their code, as they do from a notebook.
cloudpickle.register_pickle_by_value(functions)


class Commands:
    def start(self, settings):
        self.spark = SparkSession.builder.config(map=settings).getOrCreate()

    def run(self, sql):
        return [row.asDict() for row in self.spark.sql(sql).collect()]

    def drain(self, sql):
        self.spark.sql(sql).write.format("noop").mode("overwrite").save()

    def collect(self, sql):
        self.spark.sql(sql).collect()

    def collect_arrow(self, sql):
        self.spark.sql(sql).toArrow()

    def make_rows(self, count):
        self.rows = [(i, f"name {i}", i / 4) for i in range(count)]

    def upload(self):
        frame = self.spark.createDataFrame(self.rows, "id int, name string, score double")
        frame.createOrReplaceTempView("uploaded")

    def scala(self):
        self.spark._jvm.tsudf.bench.ScalaContenders.register(self.spark._jsparkSession)

    def python(self, name, *args):
        module, _, name = name.rpartition(".")
        return getattr(importlib.import_module(module or "functions"), name)(self.spark, *args)


# The JVM inherits stdout.
replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
commands = Commands()
for line in sys.stdin:
    name, *args = json.loads(line)
    started = time.perf_counter()
    try:
        reply = {"value": getattr(commands, name)(*args), "seconds": time.perf_counter() - started}
    except Exception as error:
        reply = {"error": str(error)}
    print(json.dumps(reply, default=str), file=replies)
commands.spark.stop()
