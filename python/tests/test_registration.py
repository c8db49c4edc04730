import hashlib
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

import tsudf
from support import IS_REMOTE, evaluate_columns, get_session, get_test_functions
from tsudf._bundles import open_bundle

STORED_BUNDLE = Path(__file__).parents[2] / "test/spark/classic/stored/bundle-1.txt"


def create_source(**expressions):
    definitions = (
        f"export const {name} = udf.scalar({{ args: [], returns: t.string, run: () => {value} }});"
        for name, value in expressions.items()
    )
    return "\n".join(["import { t, udf } from 'tsudf';", *definitions])


class RegistrationTest(unittest.TestCase):
    def setUp(self):
        self.spark = get_session()
        directory = tempfile.TemporaryDirectory(prefix="tsudf it's ${a} #é")
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def test_module_replaces_only_its_own_functions(self):
        path = self.directory / "udfs.ts"
        path.write_text(create_source(upper="'first'"))
        tsudf.register(self.spark, path, prefix="own_")
        path.write_text(create_source(upper="'second'"))
        functions = tsudf.register(self.spark, str(path), prefix="own_")
        other = create_source(upper="'other'").encode()
        with self.assertRaisesRegex(PySparkException, "own_upper already exists. Pass replace="):
            tsudf.register(self.spark, other, prefix="own_")
        self.assertEqual(evaluate_columns(functions.upper()), ("second",))
        tsudf.register(self.spark, other, prefix="own_", replace=True)
        self.assertEqual(evaluate_columns(tsudf.get_functions(self.spark).own_upper()), ("other",))

    def test_registering_again_drops_the_removed_functions_of_that_prefix(self):
        path = self.directory / "udfs.ts"
        path.write_text(create_source(kept="'a'", Removed="'b'"))
        tsudf.register(self.spark, path, prefix="edit1_")
        tsudf.register(self.spark, path, prefix="edit2_")
        path.write_text(create_source(kept="'a'"))
        tsudf.register(self.spark, path, prefix="edit1_")
        names = [name for name in tsudf.get_functions(self.spark) if name.startswith("edit")]
        self.assertCountEqual(names, ["edit1_kept", "edit2_kept", "edit2_Removed"])

    @unittest.skipUnless(IS_REMOTE, "a classic session's driver reads the file")
    def test_large_bundle_is_sent_in_chunks(self):
        # The data is new to the driver, which keeps the chunks of earlier runs.
        data = os.urandom(9 * 2**20)
        (self.directory / "data.bin").write_bytes(data)
        source_path, bundle_path = self.directory / "large.ts", self.directory / "large.js"
        imports = "import { hash } from 'node:crypto'; import { readFileSync } from 'node:fs';"
        digest = "hash('sha256', readFileSync(new URL('./data.bin', import.meta.url)))"
        source_path.write_text(imports + create_source(hash_data=digest))
        with open_bundle(source_path) as file:
            bundle = file.read()
        with self.assertRaisesRegex(ValueError, "truncated or corrupt: it lacks 1 of its chunks"):
            tsudf.register(self.spark, bundle[:-100])
        bundle_path.write_bytes(b"\xef\xbb\xbf" + bundle.replace(b"\n", b"\r\n"))
        functions = tsudf.register(self.spark, bundle_path)
        self.assertEqual(
            evaluate_columns(functions.hash_data()), (hashlib.sha256(data).hexdigest(),)
        )

    def test_stored_bundle_is_read_from_a_uri_or_from_bytes(self):
        from_uri = tsudf.register(self.spark, f"file:{STORED_BUNDLE}", prefix="uri_")
        from_bytes = tsudf.register(self.spark, STORED_BUNDLE.read_bytes(), prefix="bytes_")
        self.assertEqual([list(from_uri), list(from_bytes)], [["total"], ["total"]])

    def test_function_reads_a_secret(self):
        value = "it's ${secret}"
        tsudf.register(self.spark, STORED_BUNDLE, prefix="secret_", secrets={"api_key": value})
        digests = evaluate_columns(get_test_functions().hash_secret())
        self.assertEqual(digests, (hashlib.sha256(value.encode()).hexdigest(),))

    def test_errors_name_the_cause(self):
        broken_path = self.directory / "broken.ts"
        broken_path.write_text(create_source(broken="1 +* 2"))
        cases = [
            ([broken_path], {}, (ValueError, PySparkException), r"broken\.ts:2"),
            (["missing.ts"], {}, FileNotFoundError, r"There is no file /.*missing\.ts"),
            ([self.directory], {}, IsADirectoryError, "is a directory"),
            ([broken_path], {"prefix": "a'"}, ValueError, "only letters, digits and _"),
            ([broken_path], {"secrets": {"a": None}}, TypeError, "'a' must be a str"),
        ]
        for args, kwargs, error_class, pattern in cases:
            with self.subTest(pattern), self.assertRaisesRegex(error_class, pattern):
                tsudf.register(self.spark, *args, **kwargs)

    @unittest.skipUnless(IS_REMOTE, "a classic session's driver bundles the source")
    def test_source_needs_node(self):
        path = Path(__file__).with_name("functions.ts")
        with mock.patch.dict(os.environ, PATH=str(self.directory)):
            with self.assertRaisesRegex(RuntimeError, "needs Node.js 26 .* `tsudf build`"):
                tsudf.register(self.spark, path)


class ConfigurationTest(unittest.TestCase):
    def test_configure_appends_the_plugin_once(self):
        builder = SparkSession.builder.config(map={"spark.jars": "a.jar", "spark.plugins": "b.B"})
        with mock.patch.dict(os.environ, clear=True):
            options = tsudf.configure(tsudf.configure(builder))._options
        self.assertRegex(options["spark.jars"], r"^a\.jar,file:///[^,]*tsudf-spark-4\.\d\.jar$")
        self.assertEqual(options["spark.plugins"], "b.B,tsudf.spark.TsudfPlugin")

    def test_configure_leaves_the_builder_of_a_running_jvm_unchanged(self):
        for variables in [{"SPARK_REMOTE": "sc://localhost"}, {"PYSPARK_GATEWAY_PORT": "1"}]:
            with mock.patch.dict(os.environ, variables, clear=True):
                self.assertEqual(tsudf.configure(SparkSession.builder)._options, {})

    def test_jar_matches_the_spark_version(self):
        self.assertEqual(tsudf.get_jar_path("4.3.1").name, "tsudf-spark-4.3.jar")
        with self.assertRaisesRegex(ValueError, "Spark 3.5 is not supported"):
            tsudf.get_jar_path("3.5")
