package tsudf.spark.catalog

import java.nio.file.{Files, Path}

import tsudf.spark.InvalidStatementException
import tsudf.spark.testing.{SparkSuite, TestSpark}

class ModuleLoaderSuite extends SparkSuite {
  private def writeModule(name: String, topLevel: String) = Files.writeString(
    TestSpark.directory.resolve(s"$name.ts"),
    s"""import { t, udf } from 'tsudf';
       |$topLevel
       |export const $name = udf.scalar({ args: [], returns: t.int, run: () => 1 });""".stripMargin
  )

  private def register(path: Path) =
    session.sql(s"CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT FROM '$path'")

  test("a path without a scheme is on the driver's disk, whatever fs.defaultFS is") {
    TestSpark.withSettings(session, "fs.defaultFS" -> "viewfs://unmounted")(
      register(writeModule("get_one", "")))
    assert(getRows("SELECT get_one()") == Seq("1"))
  }

  test("a source file's top level runs in the worker, under the stall timeout") {
    val error = TestSpark.withSettings(session, "spark.tsudf.stallTimeout" -> "10s")(
      intercept[InvalidStatementException](
        register(writeModule("never_loads", "throw new Error(process.argv[1]);"))))
    assert(!error.getMessage.contains("main.js") && error.getMessage.contains("never_loads.ts:2"))
    val hanging = TestSpark.withSettings(session, "spark.tsudf.stallTimeout" -> "1s")(
      intercept[InvalidStatementException](register(writeModule("hangs", "for (;;);"))))
    assert(hanging.getMessage.contains("finished no row for 1 s"))
  }
}
