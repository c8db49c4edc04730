"""PySpark's side of each workload: row functions (py_) and pyarrow's kernels (arrow_)."""

import json
import math
import re
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.functions import arrow_udf, udf

MAILBOX = re.compile(r"(\w+)@")
TAX = Decimal("1.19")
DELAY = timedelta(minutes=90)
AREA = "label string, area double"

ROW_FUNCTIONS = {
    "plus_one": ("long", lambda n: n + 1),
    "upper": ("string", lambda text: text and text.upper()),
    "mailbox": ("string", lambda text: MAILBOX.search(text)[1]),
    "country": ("string", lambda text: json.loads(text)["user"]["country"]),
    "with_tax": ("decimal(18,2)", lambda price: (price * TAX).quantize(TAX, "ROUND_HALF_UP")),
    "later": ("timestamp", lambda at: at + DELAY),
    "area": (AREA, lambda box: (box.label, box.width * box.height)),
    "norm": ("double", lambda embedding: math.sqrt(math.sumprod(embedding, embedding))),
    "positive": ("map<string,int>", lambda counts: {k: n for k, n in counts.items() if n > 0}),
    "variant_country": ("string", lambda event: event.toPython()["user"]["country"]),
    "tidy": ("string", lambda text: text and text.strip().lower()),
    "word_count": ("int", lambda text: len(text.split(" "))),
    "distance": ("double", lambda x, y: math.sqrt(x * x + y * y)),
}


def with_tax(prices):
    rounded = pc.round(pc.multiply(prices, TAX), 2, "half_towards_infinity")
    return rounded.cast(pa.decimal128(18, 2))


def area(boxes):
    areas = pc.multiply(boxes.field("width"), boxes.field("height"))
    return pa.StructArray.from_arrays([boxes.field("label"), areas], ["label", "area"])


def norm(embeddings):
    matrix = embeddings.flatten().to_numpy().reshape(len(embeddings), -1)
    return pa.array(np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64)))


ARROW_FUNCTIONS = {
    "plus_one": lambda ns: pc.add(ns, 1),
    "upper": lambda texts: pc.utf8_upper(texts),
    "mailbox": lambda texts: pc.extract_regex(texts, r"(?P<name>\w+)@").field(0),
    "with_tax": with_tax,
    "later": lambda ats: pc.add(ats, DELAY),
    "area": area,
    "norm": norm,
    "tidy": lambda texts: pc.utf8_lower(pc.utf8_trim_whitespace(texts)),
    "word_count": lambda texts: pc.list_value_length(pc.split_pattern(texts, " ")),
    "distance": lambda xs, ys: pc.sqrt(pc.add(pc.multiply(xs, xs), pc.multiply(ys, ys))),
}


def register_row_function(spark, name):
    returns, function = ROW_FUNCTIONS[name]
    spark.udf.register(f"py_{name}", udf(function, returns))


def register_all(spark, function_count, lookup_keys):
    for name in ROW_FUNCTIONS:
        register_row_function(spark, name)
    for name, function in ARROW_FUNCTIONS.items():
        spark.udf.register(f"arrow_{name}", arrow_udf(function, ROW_FUNCTIONS[name][0]))
    for k in range(function_count):
        register_adder(spark, k)
    names = [str(key).rjust(46, "x") for key in range(lookup_keys)]
    column = pa.array(names)
    spark.udf.register("py_lookup", udf(lambda key: names[key], "string"))
    spark.udf.register("arrow_lookup", arrow_udf(lambda keys: column.take(keys), "string"))


def register_adder(spark, k):
    spark.udf.register(f"py_add_{k}", udf(lambda n: n + k, "int"))
    addend = pa.scalar(k, pa.int32())
    spark.udf.register(f"arrow_add_{k}", arrow_udf(lambda ns: pc.add(ns, addend), "int"))
