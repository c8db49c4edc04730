package tsudf.spark.execution

import org.apache.spark.sql.AnalysisException
import org.apache.spark.sql.functions.expr
import org.apache.spark.sql.types.LongType
import org.scalatest.BeforeAndAfterAll
import tsudf.spark.testing.{GroupFunctions, QueryRun, SparkSuite}

class GroupsSuite extends SparkSuite with BeforeAndAfterAll {
  private val RunningTotal = "sum(x) OVER (PARTITION BY k ORDER BY id DESC)"

  override def beforeAll(): Unit = {
    GroupFunctions.register(session)
    // The groups have 1 to 99 rows, so that many of them span batches.
    session.sql("""CREATE TEMPORARY VIEW facts AS
      SELECT id, nullif(int(sqrt(id)), 7) AS k, id % 11 AS x FROM range(0, 2500, 1, 4)""")
    session.sql("""CREATE TEMPORARY VIEW names AS
      SELECT name COLLATE UTF8_LCASE AS name, x FROM VALUES ('a', 1), ('A', 2), (NULL, 4), ('b', 8) AS v(name, x)""")
    ()
  }

  private def assertSameRows(sql: String, expectedSql: String): QueryRun = {
    val run = execute(sql)
    assert(run.rows.get == getRows(expectedSql))
    assert(run.rows.get.nonEmpty)
    run
  }

  test("an error shows the keys of SQL's PARTITION BY, also in a later batch of the group") {
    val input =
      "SELECT id, id div 300 AS k, 'ab' COLLATE UTF8_LCASE AS name, id - 899 AS x FROM range(1200)"
    val run = QueryRun.execute(
      session,
      s"FROM invert_rows(TABLE($input) PARTITION BY (k, name, k * 2) ORDER BY id)")
    assert(
      run.rows.failed.get.getMessage.contains("Key: k = 2n, name = 'ab', 4n\nLast input: x = 0n"))
  }

  test("partitionBy and orderBy need no clause, and the result starts with the key") {
    val run =
      assertSameRows("FROM keyed_total(TABLE(facts))", s"SELECT k, $RunningTotal FROM facts")
    assert(run.callCounts("keyed_total") == 2500)
    assert(run.batchCounts("keyed_total") < 100)
    assert(
      session
        .sql("FROM keyed_total(TABLE(facts))")
        .schema
        .toDDL == "k BIGINT,total BIGINT NOT NULL")
    assertSameRows(
      "SELECT total FROM keyed_total(TABLE(facts))",
      s"SELECT $RunningTotal FROM facts")
  }

  test("a clause may repeat the definition, and may add sort columns") {
    assertSameRows(
      "FROM keyed_total(TABLE(facts) PARTITION BY facts.K ORDER BY (id DESC, x))",
      s"SELECT k, $RunningTotal FROM facts")
  }

  test("NULL and collated keys group as in GROUP BY") {
    assertSameRows(
      "SELECT lower(name), seen, total FROM describe_name(TABLE(names))",
      "SELECT lower(name), lower(name), sum(x) FROM names GROUP BY name")
    assert(getRows("SELECT total FROM describe_name(TABLE(names)) WHERE name = 'A'") == Seq("3"))
  }

  test("pass-through columns may have any type, and never reach the worker") {
    val wide =
      """SELECT *, make_interval(0, id) AS span, map(id, array(NULL, x)) AS nested, NULL AS nothing,
      parse_json(string(id)) AS document, repeat('ab', 300) COLLATE UNICODE_CI AS text FROM facts"""
    val run =
      assertSameRows(s"FROM add_total(TABLE($wide))", s"SELECT *, $RunningTotal FROM ($wide)")
    assert(run.shuffleCount == 1)
    val sent = run.nodes.collect { case node: PartitionCallExec =>
      node.call.arguments.map(_.dataType)
    }
    assert(sent == Seq(Seq(LongType, LongType)))
  }

  test(
    "unused pass-through columns are not shuffled, and a filter on the key selects groups early") {
    val run = assertSameRows(
      "SELECT total FROM add_total(TABLE(SELECT *, md5(string(id)) AS unused FROM facts)) WHERE k = 5 AND x > 3",
      s"SELECT total FROM (SELECT *, $RunningTotal AS total FROM facts) WHERE k = 5 AND x > 3"
    )
    assert(!run.planText.contains("md5"))
    assert(run.callCounts("add_total") == 11)
  }

  test("a self-join of a pass-through call keeps its sides apart") {
    val rows = session.sql("FROM add_total(TABLE(SELECT id, 0 AS k, 1 AS x FROM range(3)))")
    val joined = rows.as("a").join(rows.as("b"), expr("a.id = b.total"))
    assert(QueryRun.execute(joined.select("a.total", "b.id")).rows.get == Seq("1,1", "2,2"))
  }

  test("a function may read a whole group before it returns its pass-through rows") {
    val table = "SELECT id % 2 AS k, repeat(string(id % 10), 1024) AS text FROM range(20001)"
    assertSameRows(
      s"SELECT size, count(*), sum(hash(text)) FROM add_size(TABLE($table)) GROUP BY size",
      s"SELECT count(*), count(*), sum(hash(text)) FROM ($table) GROUP BY k"
    )
  }

  for (arguments <- Seq(
      "TABLE(facts), factor => 2, offset => 1",
      "offset => 1, factor => 2, input => TABLE(facts)",
      "factor => 2, offset => 1, TABLE(facts) PARTITION BY k",
      "2, 1, TABLE(facts) WITH SINGLE PARTITION"
    )) test(s"the arguments $arguments") {
    assertSameRows(s"FROM add_scaled($arguments)", "SELECT *, x * 2 + 1 FROM facts")
  }

  test("a cogroup has every key of both tables, NULL included") {
    val (left, right) = (
      "SELECT * FROM facts WHERE k IS NULL OR k % 3 > 0",
      "SELECT bigint(k) AS k, id AS x FROM facts WHERE k IS NULL OR k % 2 > 0")
    val run = assertSameRows(
      s"FROM totals_by_key(right => TABLE($right), left => TABLE($left))",
      s"""SELECT k, sum(l), sum(r) FROM (
        SELECT k, x AS l, 0 AS r FROM ($left) UNION ALL SELECT k, 0, x FROM ($right)) GROUP BY k"""
    )
    assert(run.shuffleCount == 2)
    assert(run.batchCounts("totals_by_key") < 100)
  }

  test(
    "a cogroup of a table with itself, with an empty table, and with collated or floating-point keys") {
    assertSameRows(
      "SELECT lower(name), left_total, right_total FROM totals_by_name(TABLE(names), TABLE(names))",
      "SELECT lower(name), sum(x), sum(x) FROM names GROUP BY name"
    )
    assertSameRows(
      "FROM totals_by_key(TABLE(SELECT * FROM facts WHERE false), TABLE(facts))",
      "SELECT k, 0, sum(x) FROM facts GROUP BY k")
    val doubles = "SELECT double(d) AS d, 1 AS x FROM VALUES ('-0.0'), ('0.0'), ('NaN') AS v(d)"
    assert(
      getRows(s"FROM totals_by_double(TABLE($doubles), TABLE($doubles))") == Seq(
        "0.0,2,2",
        "NaN,1,1"))
  }

  test("each table of a cogroup has its own order") {
    val table = "TABLE(SELECT 0 AS k, id FROM range(0, 3, 1, 3))"
    assert(getRows(
      s"SELECT string(ids) FROM list_sides($table, $table PARTITION BY k ORDER BY (id + 1) % 3)") ==
      Seq("[2, 1, 0, 2, 0, 1]"))
  }

  for ((call, message) <- Seq(
      "keyed_total(TABLE(facts) PARTITION BY x)" -> "Its partitionBy is (k)",
      "keyed_total(TABLE(facts) WITH SINGLE PARTITION)" -> "Its partitionBy is (k)",
      "keyed_total(TABLE(facts) PARTITION BY k ORDER BY id)" -> "Its orderBy is (id DESC)",
      "keyed_total(TABLE(names))" -> "The table has (name, x). It has no column `k`.",
      "keyed_total(rows => TABLE(facts))" -> "It has no table argument `rows`. Use input.",
      "keyed_total(1, TABLE(facts))" -> "It has 0 constants, and got 1",
      "totals_by_key(TABLE(facts))" -> "It takes 2 tables, written as TABLE(…), and got 1.",
      "totals_by_key(TABLE(facts), TABLE(names))" -> "The right table has (name, x)",
      "totals_by_name(TABLE(names), TABLE(SELECT 'a' AS name, 1 AS x))" -> "the same collation"
    )) test(s"$call is an analysis error") {
    assert(intercept[AnalysisException](session.sql(s"FROM $call")).getMessage.contains(message))
  }
}
