package tsudf.spark.execution

import org.apache.spark.sql.classic.SparkSession
import tsudf.spark.testing.{SparkSuite, TestSpark}

/** Dictionaries on the wire, and filters that keep a scan columnar. */
class ColumnarInputSuite extends SparkSuite {
  override protected lazy val session: SparkSession = {
    val created = TestSpark.createSession("repeats.ts")
    // Adaptive execution would apply the physical rules only to a copy of the plan.
    created.conf.set("spark.sql.adaptive.enabled", false)
    created
  }

  private val Selective = "id % 3 > 0 AND s LIKE '%1'"

  /** `s` repeats, except in the middle third, where Parquet drops its dictionary. */
  private lazy val table = {
    val path = TestSpark.directory.resolve("repeats").toString
    session
      .sql("""SELECT id, if(id % 11 = 0, NULL, concat(repeat('é', 40), if(id div 6000 = 1, id, id % 7))) AS s,
          |  if(id % 5 = 0, NULL, array(id, 1)) AS xs, named_struct('a', string(id % 3)) AS r FROM range(0, 18000, 1, 1)""".stripMargin)
      .write
      .option("parquet.block.size", 1 << 17)
      .option("parquet.dictionary.page.size", 1 << 14)
      .parquet(path)
    s"parquet.`$path`"
  }

  for ((input, filter, isWholeStage) <- Seq(
      ("scan", "true", true),
      ("scan", Selective, true),
      ("scan", Selective, false),
      ("rows", "true", false)))
    test(s"$input WHERE $filter, with wholeStage $isWholeStage") {
      TestSpark.withSettings(session, "spark.sql.codegen.wholeStage" -> isWholeStage) {
        val source =
          if (input == "scan") table else s"(SELECT /*+ REPARTITION(2, id) */ * FROM $table)"
        def summarize(expressions: String*) =
          execute(s"SELECT ${expressions.mkString(", ")} FROM $source WHERE $filter")
        // Nested columns pass through as rows.
        val passThrough = if (filter == "true") "id, s, xs, r" else "id, s"
        def checksum(expression: String) = s"sum(hash($expression, $passThrough))"
        val expected =
          summarize(checksum("upper(s)"), "sum(octet_length(s))", "count(s)").rows.get.head
            .split(',')
        for (call <- Seq(
            "upper_text(s)",
            "upper_cached(s)",
            "upper_arrow(upper_text(s))",
            "upper_arrow(s)")) withClue(call) {
          val run = summarize(checksum(call))
          assert(run.rows.get == Seq(expected(0)))
          for (callCount <- run.callCounts.get("upper_text"))
            assert(callCount == expected(2).toLong)
          if (isWholeStage && input == "scan" && filter != "true")
            assert(run.nodes.exists(_.isInstanceOf[ColumnarFilterExec]))
        }
        assert(summarize("count_bytes(s)").rows.get == Seq(expected(1)))
      }
    }

  test("a columnar filter evaluates a repeated operand only after its guard") {
    val run = TestSpark.withSettings(
      session,
      "spark.sql.codegen.wholeStage" -> true,
      "spark.sql.codegen.factoryMode" -> "FALLBACK")(execute(
      s"SELECT sum(twice_cached(id)) FROM $table WHERE id != 3 AND 100 div (id - 3) > 30 AND 100 div (id - 3) < 60"))
    assert(run.rows.get == Seq("22"))
    assert(run.nodes.exists(_.isInstanceOf[ColumnarFilterExec]))
  }

  test("a wide row keeps its values beside the results") {
    val values = Seq(
      "id",
      "string(id)",
      "cast(id AS DECIMAL(38, 2))",
      "make_interval(0, int(id))",
      "array(id, NULL)",
      "map(id, 'a')",
      "struct(id, 'b')")
    // The NULL bits of 63 pass-through columns and 2 results take two words.
    val columns = (0 until 63).map(i => s"if((id + $i) % 3 = 0, NULL, ${values(i % 7)}) AS c$i")
    val input = session.sql(s"SELECT ${columns.mkString(", ")} FROM range(30)").localCheckpoint()
    def select(call: String) = input.selectExpr("*", s"$call(c1)", s"$call(c8)").collect().toSeq
    for (call <- Seq("upper_text", "upper_cached")) assert(select(call) == select("upper"))
  }

  test("a repetitive column is sent as a dictionary") {
    val run = execute(
      "SELECT count(upper_text(concat(repeat('x', 100), id % 9))) FROM range(0, 50000, 1, 1)")
    val bytesSent = run.nodes.flatMap(_.metrics.get("bytesSent")).map(_.value).sum
    assert(bytesSent > 4 * 50000 && bytesSent < 6 * 50000)
  }
}
