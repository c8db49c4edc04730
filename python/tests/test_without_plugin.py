import unittest

from pyspark.sql import SparkSession

import tsudf
from support import IS_REMOTE, get_session


@unittest.skipIf(IS_REMOTE, "a client cannot create a session without the server's plugin")
class MissingPluginTest(unittest.TestCase):
    def test_error_says_how_to_add_the_plugin(self):
        context = get_session().sparkContext
        # A session gets tsudf's extensions from this setting, which the plugin has added.
        conf = context._jsc.sc().conf()
        extensions = conf.get("spark.sql.extensions")
        conf.remove("spark.sql.extensions")
        self.addCleanup(conf.set, "spark.sql.extensions", extensions)
        session_class = context._jvm.org.apache.spark.sql.classic.SparkSession
        self.addCleanup(SparkSession, context, get_session()._jsparkSession)
        spark = SparkSession(context, session_class(context._jsc.sc()))
        for call in [lambda: tsudf.register(spark, b""), lambda: tsudf.get_functions(spark)]:
            with self.assertRaisesRegex(RuntimeError, r"without tsudf's plugin.*tsudf\.configure"):
                call()
