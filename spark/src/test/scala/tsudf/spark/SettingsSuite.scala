package tsudf.spark

import java.nio.file.{Files, Path}

import org.apache.spark.SparkConf
import org.scalatest.funsuite.AnyFunSuite

class SettingsSuite extends AnyFunSuite {
  test("the manual lists each setting with its default") {
    val rows = Files
      .readString(Path.of("../docs/operations.md"))
      .linesIterator
      .map(_.split('|').map(_.trim).toSeq)
    val documented = rows.collect { case Seq(_, s"`spark.tsudf.$name`", default, _*) =>
      s"spark.tsudf.$name" -> default
    }.toMap
    assert(documented.keySet == Settings.all.map(_.key).toSet + s"${Settings.SecretPrefix}<name>")
    for (setting <- Settings.all; default <- setting.default if default.nonEmpty)
      assert(documented(setting.key) == s"`$default`")
  }

  test("an invalid value is rejected with its key") {
    for ((name, value) <- Seq(
        "worker.connectTimeout" -> "30",
        "worker.memory" -> "1m",
        "sql.enabled" -> "no")) {
      val conf = new SparkConf(false).set(s"spark.tsudf.$name", value)
      assert(
        intercept[InvalidStatementException](Settings.validate(conf)).getMessage
          .contains(s"spark.tsudf.$name must be"))
    }
  }
}
