package tsudf.spark.execution

import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.functions.expr
import tsudf.spark.testing.{QueryRun, SparkSuite, TestSpark}

/** A query with very many calls has a shallow plan with few streams, and so few threads. */
class LargePlanSuite extends SparkSuite {
  // The validation takes quadratic time.
  override protected lazy val session: SparkSession = {
    val created = TestSpark.createSession()
    created.conf.set("spark.sql.planChangeValidation", false)
    created
  }

  private def checkPlanIsSmall(run: QueryRun, streamCount: Int): Unit = {
    assert(run.nodes.count(_.isInstanceOf[UdfExec]) == streamCount)
    assert(run.nodes.size <= 15)
  }

  test("1,000 calls in the conditions of a CASE") {
    val branches = (0 until 1000).map(index => s"WHEN identity(id + $index) = 999 THEN $index")
    val run = execute(s"SELECT CASE ${branches.mkString(" ")} END FROM range(0, 3, 1, 1)")
    assert(run.rows.get == Seq("997", "998", "999"))
    assert(run.callCounts("identity") == 998 + 999 + 1000)
    checkPlanIsSmall(run, streamCount = 1)
  }

  test("one call in 1,000 branches") {
    val branches = (0 until 1000).map(index => s"WHEN id = $index THEN identity(id) + $index")
    val run = execute(s"SELECT CASE ${branches.mkString(" ")} END FROM range(998, 1002, 1, 1)")
    assert(run.rows.get == Seq("1996", "1998", "null", "null"))
    assert(run.callCounts("identity") == 2)
    checkPlanIsSmall(run, streamCount = 1)
  }

  test("100 chained steps that each read the previous one twice") {
    val query = (1 to 100).foldLeft(session.range(0, 3, 1, 1).toDF("x"))((input, _) =>
      input.withColumn("x", expr("add(x, x) % 1009")))
    val run = QueryRun.execute(query)
    assert(run.rows.get == (0 to 2).map(x => ((BigInt(x) << 100) % 1009).toString).sorted)
    assert(run.callCounts("add") == 300)
    checkPlanIsSmall(run, streamCount = 1)
  }

  test("200 aggregates over 10 map tasks") {
    val sums = (0 until 200).map(index => s"total(id + $index)")
    val run = execute(s"SELECT ${sums.mkString(", ")} FROM range(0, 100, 1, 10)")
    assert(run.rows.get == Seq((0 until 200).map(4950 + 100 * _).mkString(",")))
    assert(run.batchCounts("total") <= 2 * 10 + 1)
    checkPlanIsSmall(run, streamCount = 2)
  }
}
