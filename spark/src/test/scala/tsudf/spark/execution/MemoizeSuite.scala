package tsudf.spark.execution

import org.apache.spark.sql.classic.SparkSession
import tsudf.spark.testing.{QueryRun, SparkSuite, TestSpark}

class MemoizeSuite extends SparkSuite {
  override protected lazy val session: SparkSession = TestSpark.createSession("repeats.ts")

  private def getLatestStats(column: String) = getRows(
    s"SELECT $column FROM tsudf_stats() ORDER BY query_id DESC LIMIT 1").head

  for (name <- Seq("twice_cached", "twice_slow", "twice_vector"))
    test(s"$name is called once for each value in a task") {
      val run =
        execute(s"SELECT count_if($name(id % 100) = id % 100 * 2) FROM range(0, 60000, 1, 3)")
      assert(run.rows.get == Seq("60000"))
      assert(run.callCounts(name) == 300)
      assert(getLatestStats("cache_hits") == "59700")
    }

  test("calls in several columns, in a lambda and under a guard share the results") {
    val run = execute("""SELECT sum(twice_slow(id % 10)), sum(if(id > 50, twice_slow(id % 20), 0)),
        |  sum(transform(array(id % 5, 25), x -> twice_slow(x))[1]) FROM range(0, 100, 1, 1)""".stripMargin)
    assert(run.rows.get == Seq("900,1030,5000"))
    assert(run.callCounts("twice_slow") == 21)
  }

  test("arguments are equal only if their bytes are") {
    val doubles = execute("""SELECT DISTINCT r.sign, r.names[0] FROM (
        |  SELECT describe_pair(elt(int(id % 3) + 1, '0', '-0', NULL)::DOUBLE, array(named_struct('name', string(id % 2)))) AS r
        |  FROM range(0, 60, 1, 1))""".stripMargin)
    assert(
      doubles.rows.get == Seq(
        "-Infinity,0",
        "-Infinity,1",
        "Infinity,0",
        "Infinity,1",
        "null,0",
        "null,1"))
    assert(doubles.callCounts("describe_pair") == 6)
    val collated = execute(
      "SELECT upper_cached(elt(int(id % 2) + 1, 'a', 'A') COLLATE UTF8_LCASE) FROM range(0, 8, 1, 1)")
    assert(collated.callCounts("upper_cached") == 2)
  }

  for (name <- Seq("invert_or_null", "invert_async"))
    test(s"$name is called again for each row that fails") {
      val run = execute(
        s"SELECT count(r), sum(r) FROM (SELECT $name(id % 3) AS r FROM range(0, 3000, 1, 1))")
      assert(run.rows.get == Seq("2000,150000"))
      assert(run.callCounts(name) == 1002)
      assert(getLatestStats("errors") == "1000")
    }

  test("the first success after a transient failure is reused") {
    val run = execute("SELECT count(fail_once(id * 0)) FROM range(0, 500, 1, 1)")
    assert(run.rows.get == Seq("499") && run.callCounts("fail_once") == 2)
  }

  test("an error is raised only when its row is reached") {
    val rows = "range(0, 5000, 1, 1)"
    assert(
      getRows(s"SELECT sum(if(id % 3 > 0, invert_cached(id % 3), 0)) FROM $rows") == Seq("250000"))
    assert(getRows(s"SELECT invert_cached((id + 1) % 3) FROM $rows LIMIT 2") == Seq("100", "50"))
    val failure =
      QueryRun.execute(session, s"SELECT invert_cached((id + 1) % 3) FROM $rows").rows.failed.get
    assert(failure.getMessage.contains("Division by zero"))
  }

  for (name <- Seq("twice_async", "twice_vector_async"))
    test(s"$name never bypasses the cache, even if values repeat late") {
      val run =
        execute(s"SELECT count_if($name(id % 60000) = id % 60000 * 2) FROM range(0, 120000, 1, 1)")
      assert(run.rows.get == Seq("120000"))
      assert(run.callCounts(name) == 60000)
    }

  test("results stay right while the cache backs off, and after it fills") {
    assert(
      getRows("SELECT count_if(twice_cached(id) = 2 * id) FROM range(0, 200000, 1, 1)") == Seq(
        "200000"))
    // The input has enough chunks for their buffers to be reused.
    assert(
      getRows("""SELECT count_if(upper_cached(s) = upper(s) AND startswith(s, concat(id, 'x')))
        |FROM (SELECT id, concat(id, repeat('x', 300)) AS s FROM range(0, 100000, 1, 1) LIMIT 100000)""".stripMargin) == Seq(
        "100000"))
    val run = execute("""SELECT count_if(upper_cached(s) = upper(s))
        |FROM (SELECT concat(repeat('x', 100000), id div 2) AS s FROM range(0, 400, 1, 1))""".stripMargin)
    assert(run.rows.get == Seq("400"))
    assert(run.callCounts("upper_cached") < 210)
  }

  test("MEMOIZED in CREATE FUNCTION") {
    val declaration = "CREATE TEMPORARY FUNCTION negate(x BIGINT) RETURNS BIGINT MEMOIZED"
    val error = intercept[Exception](
      session.sql(s"$declaration NOT DETERMINISTIC LANGUAGE TYPESCRIPT AS 'return -x'"))
    assert(error.getMessage.contains("Only a deterministic scalar function can be MEMOIZED"))
    session.sql(s"$declaration LANGUAGE TYPESCRIPT AS 'return -x'")
    val run = execute("SELECT sum(negate(id % 4)) FROM range(0, 100, 1, 1)")
    assert(run.rows.get == Seq("-150") && run.callCounts("negate") == 4)
  }
}
