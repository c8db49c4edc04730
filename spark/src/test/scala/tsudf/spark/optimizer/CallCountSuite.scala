package tsudf.spark.optimizer

import tsudf.spark.testing.{QueryRun, SparkSuite}

/** Each call is made once for each row that reaches it, in batches, and under the same joins. */
class CallCountSuite extends SparkSuite {
  private val rows = "range(0, 1000, 1, 1)"
  private val arrays = s"(SELECT id, array(id, id + 1, id + 2) AS xs FROM $rows)"
  private val maps = s"(SELECT id, map(id, 1L, id + 1, 2L) AS m FROM $rows)"

  private def checkCallCount(callCount: Int, queries: String*): Unit = for (sql <- queries)
    test(sql) {
      val run = executeAndCompare(sql)
      assert(run.callCounts("identity") == callCount)
      // Batches start with 16 calls, and a slow batch makes the next ones smaller.
      assert(run.batchCounts("identity") <= callCount / 20)
    }

  checkCallCount(
    1000,
    s"SELECT count(*) FROM $rows a JOIN $rows b ON identity(a.id) = b.id JOIN $rows c ON b.id = c.id",
    s"SELECT count(*) FROM $rows a, $rows c, $rows b WHERE identity(a.id) = b.id AND b.id = c.id",
    s"SELECT count(*) FROM $rows a LEFT JOIN $rows b ON a.id = b.id AND identity(a.id + b.id) > 30",
    s"SELECT sum(transform(xs, x -> x * rate)[1]) FROM (SELECT xs, identity(id) AS rate FROM $arrays)",
    s"SELECT sum(identity(id)) FROM $rows GROUP BY CUBE (id % 2, id % 3)",
    s"SELECT sum(identity(id)) FROM $rows GROUP BY window(timestamp_seconds(id), '10 minutes', '2 minutes')",
    s"SELECT count(DISTINCT identity(id)), count(DISTINCT id % 7) FROM $rows",
    s"SELECT sum(y + x) FROM (SELECT identity(id) AS y, explode(xs) AS x FROM $arrays)",
    s"SELECT count_if(identity(id) BETWEEN 2 AND 4), sum(nullif(identity(id), 1)) FROM $rows",
    s"SELECT count_if(exists(xs, x -> identity(x) >= id)) FROM $arrays",
    s"SELECT sum(try_add(identity(id), 1L)) FROM $rows"
  )

  checkCallCount(
    2000,
    s"SELECT count(*) FROM $rows a WHERE EXISTS (SELECT 1 FROM $rows b WHERE identity(b.id) = identity(a.id + 1))",
    s"SELECT sum(map_keys(transform_keys(m, (k, v) -> identity(k)))[0]) FROM $maps",
    s"SELECT sum(transform_values(m, (k, v) -> identity(k))[id]) FROM $maps",
    s"SELECT sum(size(map_filter(m, (k, v) -> identity(k) > 500))) FROM $maps",
    s"SELECT sum(map_zip_with(m, m, (k, a, b) -> identity(a + b))[id]) FROM $maps",
    s"SELECT sum(transform(xs, (x, i) -> if(i > 0, identity(x), 0))[1]) FROM $arrays"
  )

  checkCallCount(
    3000,
    s"SELECT sum(transform(xs, x -> identity(x))[2]) FROM $arrays",
    s"SELECT sum(size(filter(xs, x -> identity(x) % 2 = 0))) FROM $arrays",
    s"SELECT count_if(forall(xs, x -> identity(x) >= id)) FROM $arrays",
    s"SELECT sum(zip_with(xs, reverse(xs), (x, y) -> identity(x * y))[0]) FROM $arrays",
    s"SELECT sum(aggregate(xs, 0L, (sum, x) -> sum + identity(x))) FROM $arrays",
    s"SELECT sum(aggregate(xs, 0L, (sum, x) -> identity(sum + x))) FROM $arrays",
    s"SELECT sum(array_sort(xs, (x, y) -> int(identity(y) - identity(x)))[0]) FROM $arrays"
  )

  checkCallCount(
    9000,
    s"SELECT sum(transform(xs, x -> transform(xs, y -> identity(x * y)))[1][2]) FROM $arrays")

  // A Scala UDF fails in some of these, so the expected rows are written out.
  for ((sql, expected) <- Seq(
      "SELECT count(*) FROM range(60) WHERE id = 0 OR invert(id) BETWEEN 2 AND 4" -> "31",
      "SELECT count(*) FROM range(60) WHERE id > 0 AND nullif(invert(id), 1) > 0" -> "50",
      "SELECT count(nullif(invert(id), 1)) FILTER (WHERE id > 0) FROM range(60)" -> "50",
      "SELECT DISTINCT sum(invert(id)) FILTER (WHERE id > 0) OVER () FROM range(3)" -> "150",
      "SELECT count(b.id) FROM range(5) a LEFT JOIN range(1, 5) b ON a.id = b.id AND invert(a.id) > 30" -> "3",
      "SELECT count(try_to_binary(get_time_zone(1 div id), 'utf-8')) FROM range(3)" -> "2",
      "SELECT f(max(id)) FROM range(3) a HAVING EXISTS (SELECT 1 FROM range(9) b WHERE b.id = f(max(a.id)))" -> "7",
      "SELECT count(*) FROM range(9) a JOIN range(9) b ON a.id = b.id WHERE is_nonzero(a.id) AND 100 div a.id > 20" -> "4",
      """WITH c AS (SELECT CAST(s AS INT) AS n FROM (SELECT if(id = 3, 'x', string(id)) AS s FROM range(9))
        |WHERE is_numeric(s)) SELECT count(*) FROM c WHERE n > 5""".stripMargin -> "3",
      "SELECT zip_with(reverse(xs), xs, (x, y) -> identity(x))[0] FROM (SELECT transform(array(id, NULL), x -> f(x)) AS xs FROM range(1))" -> "null"
    )) test(sql.replace('\n', ' '))(assert(getRows(sql) == Seq(expected)))

  test("async calls overlap in a lambda, a join's condition and an aggregate's argument") {
    val few = "range(0, 200, 1, 1)"
    for (sql <- Seq(
        s"SELECT max(transform(array(id), x -> count_in_flight(x))[0]) = 50 FROM $few",
        s"SELECT max(if(f(id) > 0, count_in_flight(id), 0)) = 50 FROM $few",
        s"SELECT count(b.id) > 0 FROM $few a LEFT JOIN $few b ON a.id = b.id AND count_in_flight(a.id + b.id) = 50"
      )) assert(getRows(sql) == Seq("true"), sql)
  }

  test("a LIMIT stops a slow function soon, whatever came before") {
    def countSlowCalls(argument: String, fastCallCount: Int) =
      execute(
        s"SELECT id FROM range(0, 600000, 1, 1) WHERE slow_when_large($argument) >= 1000000 LIMIT 1")
        .callCounts("slow_when_large") - fastCallCount
    assert(countSlowCalls("if(id < 500000, NULL, id * 2)", 0) <= 64)
    // A call takes at least 5 ms, so a time slice has at most 30.
    assert(countSlowCalls("id * 2", 500000) <= 500)
    val withLaterStage = execute(
      "SELECT id FROM range(900000, 1100000, 1, 1) WHERE identity(slow_when_large(id) + 1) > 1000000 LIMIT 1")
    assert(withLaterStage.callCounts("slow_when_large") <= 100000 + 1000)
  }

  test("a lambda's only call reuses a result from an earlier plan node") {
    val run = executeAndCompare(
      "SELECT explode(transform(sequence(0, id % 3), x -> f(id))) FROM range(20) a LEFT SEMI JOIN range(6) b ON f(a.id) = b.id")
    assert(run.callCounts("f") == 20)
  }

  for (condition <- Seq("AND", "WHERE"))
    test(s"a call after $condition protects a cast when Spark reorders joins") {
      val guard = s"$condition is_numeric(b.s) AND CAST(b.s AS INT) > 5"
      val (inJoin, inFilter) = if (condition == "AND") (guard, "") else ("", guard)
      val run = execute(
        s"""SELECT count(*) FROM range(9) a JOIN (SELECT id, if(id = 3, 'x', string(id)) AS s FROM range(9)) b ON a.id = b.id $inJoin
         |JOIN range(9) c ON b.id = c.id JOIN range(9) d ON a.id = d.id $inFilter""".stripMargin)
      assert(run.rows.get == Seq("3"))
    }

  test("in a lambda, the rows before a failing element are output") {
    val sql =
      "SELECT id FROM range(0, 99, 1, 1) WHERE transform(array(5 - id), x -> invert(x))[0] > 0 LIMIT"
    assert(getRows(s"$sql 5") == Seq("0", "1", "2", "3", "4"))
    assert(
      QueryRun.execute(session, s"$sql 6").rows.failed.get.getMessage.contains("Division by zero"))
  }
}
