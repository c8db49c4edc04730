import inspect
import pickle
import pydoc
import unittest

from pyspark.sql import Window
from pyspark.sql import functions as F

from support import collect_rows, evaluate_columns, get_session, get_test_functions


def setUpModule():
    global spark, functions, numbers, lines
    spark, functions = get_session(), get_test_functions()
    numbers = spark.range(0, 5, 1, 1).withColumn("odd", F.col("id") % 2)
    lines = spark.sql("SELECT * FROM VALUES (1, 'a b,c'), (2, NULL) AS lines(id, text)")


class CallTest(unittest.TestCase):
    def test_positional_str_is_a_column_and_keyword_str_is_a_value(self):
        table = lines.where("id = 1").select(
            functions.pad("text", 6),
            functions.pad(lines.text, F.col("id") + 6, with_="text"),
            functions.pad(F.lit("x"), **{"with": "'", "width": 2}),
            functions.pad(None, 3),
        )
        self.assertEqual(collect_rows(table), [(".a b,c", "tea b,c", "'x", None)])

    def test_constant_may_be_a_scalar_subquery_a_dataframe_or_a_large_dict(self):
        names = numbers.select(F.map_from_entries(F.collect_list(F.struct("id", F.hex("odd")))))
        table = numbers.where("id = 3").select(
            functions.look_up("id", names=names.scalar()),
            functions.look_up("odd", names=names),
            functions.look_up("id", names={key: f"n{key}" for key in range(20_000)}).alias("name"),
        )
        self.assertEqual(collect_rows(table), [("1", "1", "n3")])

    def test_aggregate_works_in_a_group_and_over_a_window(self):
        sums = numbers.groupBy("odd").agg(functions.total("id", factor=10).alias("sum"))
        table = sums.select("sum", functions.total("sum").over(Window.orderBy("odd")))
        self.assertEqual(collect_rows(table), [(40, 100), (60, 60)])

    def test_table_function_joins_a_leading_dataframe(self):
        table = functions.split_words(lines, F.upper("text"), separator=",")
        self.assertEqual(collect_rows(table), [(1, "a b,c", "A B"), (1, "a b,c", "C")])

    def test_table_function_takes_columns_of_the_dataframe(self):
        table = functions.split_words(lines, F.upper(lines.text), separator=",")
        self.assertEqual(collect_rows(table), [(1, "a b,c", "A B"), (1, "a b,c", "C")])
        other = spark.sql("SELECT 1 AS id, 'x y' AS text")
        table = functions.split_words(lines.join(other, "id"), other["text"])
        self.assertEqual(table.columns, ["id", "text", "text", "word"])
        self.assertEqual(
            collect_rows(table.select(other.text, "word")), [("x y", "x"), ("x y", "y")]
        )

    def test_table_function_works_in_an_outer_lateral_join(self):
        table = lines.lateralJoin(functions.split_words("text"), how="left").select("id", "word")
        self.assertEqual(collect_rows(table), [(1, "a"), (1, "b,c"), (2, None)])

    def test_computed_result_type_sees_a_python_constant(self):
        row = functions.create_columns(names=["b", "a"]).collect()[0]
        self.assertEqual(row.asDict(), {"b": 0, "a": 1})

    def test_partition_function_takes_a_table_argument_and_a_subquery(self):
        groups = numbers.asTable().partitionBy("odd").orderBy(F.desc("id"))
        table = functions.list_ids(groups, offset=numbers.select(F.max("id")).scalar())
        self.assertEqual(collect_rows(table), [([7, 5],), ([8, 6, 4],)])

    def test_partition_and_stateful_functions_take_a_dataframe(self):
        indexed = functions.add_index(numbers)
        expected = [(0, 0, 2), (1, 1, 1), (2, 0, 1), (3, 1, 0), (4, 0, 0)]
        self.assertEqual(collect_rows(indexed), expected)
        self.assertEqual(collect_rows(functions.count_rows(input=indexed)), [(0, 3), (1, 2)])

    def test_cogroup_function_takes_named_dataframes(self):
        table = functions.count_sides(right=numbers, left=numbers.where("id < 1"))
        self.assertEqual(collect_rows(table), [(0, 1, 3), (1, 0, 2)])

    def test_functions_can_be_pickled(self):
        restored = pickle.loads(pickle.dumps(functions))
        self.assertEqual(evaluate_columns(restored.pad(F.lit("a"), 2)), (".a",))
        self.assertEqual(restored.split_words(F.lit("a")).columns, ["word"])


class IntrospectionTest(unittest.TestCase):
    def test_signature_has_the_types_and_defaults(self):
        expected = {
            "pad": "(arg1: STRING, /, width: INT, with_: STRING = '.') -> Column",
            "look_up": "(arg1: BIGINT, /, *, names: MAP<BIGINT, STRING>) -> Column",
            "list_ids": "(input: DataFrame, *, offset: BIGINT = 0L) -> DataFrame",
            "count_sides": "(left: DataFrame, right: DataFrame) -> DataFrame",
        }
        actual = {name: str(inspect.signature(functions[name])) for name in expected}
        self.assertEqual(actual, expected)

    def test_help_has_the_comment(self):
        self.assertIn("Pads a text", pydoc.render_doc(functions.pad))

    def test_dir_has_only_the_functions(self):
        self.assertEqual(dir(functions)[:3], ["add_index", "append_to_file", "count_rows"])
        self.assertIn("pad", functions)
        self.assertIn("\npad(arg1: STRING", f"\n{functions!r}")

    def test_errors_name_the_cause(self):
        cases = [
            (lambda: functions.lookup, AttributeError, "'lookup'. Did you mean 'look_up'"),
            (lambda: functions["xyz"], KeyError, "The functions are: .*pad"),
            (lambda: functions.pad("a"), TypeError, r"call pad\(arg1: STRING.* missing .*'width'"),
            (lambda: functions.look_up("a", name={}), TypeError, "unexpected keyword .*'name'"),
            (lambda: functions.look_up("a", {}), TypeError, r"\*, names.*too many positional"),
            (lambda: functions.add_index("id"), TypeError, "input of add_index must be a DataFr"),
            (lambda: functions.total("id", factor=lines), ValueError, "one column, but it has 2"),
            (lambda: functions.pad(lines, 1), TypeError, "scalar function, and arg1 cannot be"),
        ]
        for call, error_class, pattern in cases:
            with self.subTest(pattern), self.assertRaisesRegex(error_class, pattern):
                call()
