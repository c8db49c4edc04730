package tsudf.spark.execution

import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import tsudf.spark.testing.{SparkSuite, TestSpark}

class AggregateSuite extends SparkSuite {
  test("groups are merged in batches, for any number of map tasks and with DISTINCT") {
    for (argument <- Seq("id", "DISTINCT id")) {
      val run = executeAndCompare(
        s"SELECT sum(y) FROM (SELECT total($argument) AS y FROM range(0, 80000, 1, 40) GROUP BY id % 2000)")
      assert(run.batchCounts("total") <= 1000, argument)
    }
  }

  for (frame <- Seq(
      "ROWS UNBOUNDED PRECEDING",
      "ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING",
      "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
      "ROWS BETWEEN 40 PRECEDING AND 30 FOLLOWING",
      "ROWS BETWEEN 2 FOLLOWING AND 5 FOLLOWING",
      "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
      "RANGE BETWEEN 5 PRECEDING AND 2 PRECEDING"
    )) test(s"a window of $frame") {
    val run = execute(s"""
      SELECT count(*), count_if(actual = expected) FROM (
        SELECT join_values(x) OVER w AS actual, array_join(collect_list(x) OVER w, ',') AS expected
        FROM (SELECT id, int(sqrt(id)) % 9 AS k, nullif(id % 13, 4) AS x FROM range(900))
        WINDOW w AS (PARTITION BY k ORDER BY id $frame))""")
    assert(run.rows.get == Seq("900,900"))
    assert(run.batchCounts("join_values") <= 100)
  }

  test("folded states reach the shuffle without a second partial aggregation") {
    val run = TestSpark.withSettings(session, "spark.sql.adaptive.enabled" -> false)(
      executeAndCompare(
        "SELECT total(id), total(id) FILTER (WHERE id < 50) FROM range(0, 900, 1, 3) GROUP BY id % 200 / 2D"))
    assert(
      run.nodes.collect { case node: BaseAggregateExec => node.nodeName } == Seq("SortAggregate"))
  }

  test("folded groups are merged by SQL's equality of keys") {
    for (keys <- Seq(
        "0D, -0D, double('NaN'), NULL",
        "array(0F), array(-0F), array(1F), NULL",
        "'a' COLLATE UTF8_LCASE, 'A', 'b', NULL",
        "map(1, 1, 2, 2), map(2, 2, 1, 1), map(1, 1), NULL",
        "make_interval(1), make_interval(0, 12), make_interval(2), NULL"
      ))
      assert(
        getRows(s"SELECT total(id) FROM range(0, 12, 1, 2) GROUP BY array($keys)[int(id % 4)]") ==
          Seq("18", "21", "27"),
        keys)
  }

  test("a NULL interval is one group, beside a built-in and with DISTINCT") {
    for (functions <- Seq("total(id)", "total(id) + 0 * count(*)", "total(DISTINCT id)"))
      assert(
        getRows(s"""SELECT count(*), max(y) FILTER (WHERE k IS NULL), count(k) FROM (
          SELECT k, $functions AS y FROM (
            SELECT id, if(id % 2 = 0, NULL, make_interval(int(id))) AS k FROM range(0, 600, 1, 2))
          GROUP BY k)""") == Seq("301,89700,300"),
        functions
      )
  }

  // The last key's 20,000 values exceed the memory for one flush, in the middle of a scan's batch.
  for ((key, groupCount) <- Seq(
      "nullif(id % 1500, 4)" -> 1500,
      "1" -> 1,
      "concat(id % 20000, repeat('-', 3500))" -> 20000))
    test(s"a scan is folded as columns, by $key") {
      val path = TestSpark.directory.resolve(s"groups-$groupCount").toString
      session.sql(s"SELECT id, $key AS k FROM range(0, 21000, 1, 1)").write.parquet(path)
      val run = TestSpark.withSettings(
        session,
        "spark.sql.adaptive.enabled" -> false,
        "spark.sql.codegen.wholeStage" -> true)(
        execute(
          s"SELECT total(id) FROM parquet.`$path` GROUP BY ${if (groupCount > 1) "k" else "ALL"}"))
      val expected = (0L until 21000).groupBy(_ % groupCount).values.map(_.sum.toString)
      assert(run.rows.get == expected.toSeq.sorted)
      assert(run.callCounts("total") == 21000)
      assert(run.nodes.exists(node =>
        node.isInstanceOf[PartialAggregateExec] && node.children.head.supportsColumnar))
    }

  test("a running aggregate adds each row once") {
    assert(
      executeAndCompare(
        "SELECT max(y) FROM (SELECT total(id) OVER (ORDER BY id) AS y FROM range(5000))")
        .callCounts("total") == 5000)
  }

  test("states that together exceed a message are merged") {
    session.sql("""CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS $$
      import { t, udf } from 'tsudf';
      export const count_in_large_state = udf.aggregate({ args: [t.int], state: t.binary, returns: t.int, run: {
        init: () => new Uint8Array(40_000_000),
        add: (state) => (state[0]++, state),
        merge: (a, b) => ((a[0] += b[0]), a),
        finish: (state) => state[0],
      } });$$""")
    assert(getRows("SELECT count_in_large_state(id) FROM range(0, 9, 1, 3)") == Seq("9"))
  }
}
