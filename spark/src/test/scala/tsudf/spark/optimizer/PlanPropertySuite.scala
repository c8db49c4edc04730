package tsudf.spark.optimizer

import scala.util.Random

import org.apache.spark.sql.catalyst.optimizer.InferFiltersFromConstraints
import org.apache.spark.sql.classic.SparkSession
import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.expressions.UdfExpression
import tsudf.spark.testing.{QueryRun, TestSeed, TestSpark}

/**
 * Runs random queries with TypeScript functions and with the same functions as Scala UDFs.
 * `TSUDF_TEST_QUERY_COUNT` sets how many. A query's number is its seed, so `TSUDF_TEST_SEED` with a
 * count of 1 repeats it.
 */
class PlanPropertySuite extends AnyFunSuite {
  private val queryCount = sys.env.get("TSUDF_TEST_QUERY_COUNT").fold(15)(_.toInt)
  private lazy val (session, jvmSession) = (TestSpark.createSession(), TestSpark.createJvmSession())

  private def selectRows(rowCount: Int, taskCount: Int) =
    s"""SELECT id, id % 5 AS k, if(id % 7 = 3, NULL, id % 9) AS n,
       |  if(id % 11 = 5, NULL, slice(array(id % 4, nullif(id % 3, 2), id), 1, int(id % 4))) AS xs,
       |  if(id % 4 = 1, 'none', string(id)) AS s
       |FROM range(0, $rowCount, 1, $taskCount)""".stripMargin

  private lazy val parquetPath = {
    val path = TestSpark.directory.resolve("plan-property").toString
    jvmSession.sql(selectRows(40, 2)).write.parquet(path)
    path
  }

  private def prepareSession(
      session: SparkSession,
      taskCount: Int,
      settings: Seq[(String, Any)]): Unit = {
    for ((key, value) <- settings) session.conf.set(key, value.toString)
    if (!session.catalog.tableExists("t0")) session.read.parquet(parquetPath).createTempView("t0")
    for ((view, rowCount, tasks) <- Seq(("t1", 64, taskCount), ("t2", 30, 2), ("t3", 15, 1)))
      session.sql(selectRows(rowCount, tasks)).createOrReplaceTempView(view)
  }

  for (seed <- TestSeed.value until TestSeed.value + queryCount) test(s"query $seed") {
    // Random's first values are similar for consecutive seeds.
    val random = new Random(new java.util.SplittableRandom(seed).nextLong())
    val sql = new QueryGenerator(random).generateQuery()
    val taskCount = Seq(1, 1, 1, 2, 2, 3, 7, 33, 64)(random.nextInt(9))
    val settings = Seq(
      "spark.sql.adaptive.enabled" -> random.nextBoolean(),
      "spark.sql.codegen.wholeStage" -> (random.nextInt(4) == 0),
      "spark.sql.ansi.enabled" -> random.nextBoolean(),
      "spark.sql.autoBroadcastJoinThreshold" -> (if (random.nextBoolean()) "-1" else "10m")
    )
    Seq(session, jvmSession).foreach(prepareSession(_, taskCount, settings))
    // Generated code evaluates a column late or never, so its calls are not the query's as written.
    jvmSession.conf.set("spark.sql.codegen.wholeStage", false)
    session.conf.set(
      "spark.sql.codegen.factoryMode",
      if (random.nextInt(4) == 0) "FALLBACK" else "NO_CODEGEN")
    // Spark computes the operand of BETWEEN or NULLIF in a projection, which can cost a hash join.
    jvmSession.conf.set("spark.sql.alwaysInlineCommonExpr", true)
    // Where the Scala UDF fails, any outcome is allowed.
    val expected = QueryRun.execute(jvmSession, sql)
    assume(expected.rows.isSuccess)
    withClue(s"$sql\n$settings, $taskCount tasks\n") {
      val actual = QueryRun.execute(session, sql)
      withClue(s"${actual.planText}${expected.planText}")(
        compareRuns(sql, actual, expected, taskCount))
    }
  }

  private def compareRuns(
      sql: String,
      actual: QueryRun,
      expected: QueryRun,
      taskCount: Int): Unit = {
    assert(actual.rows == expected.rows)
    // A join with an empty relation may be gone.
    assert(actual.joinStrategies.diff(expected.joinStrategies).isEmpty)
    assert(actual.shuffleCount <= expected.shuffleCount)
    if (actual.joinStrategies == expected.joinStrategies)
      assert((expected.pushedFilters -- actual.pushedFilters).isEmpty)
    assert(!actual.hasRowByRowCall)
    // Spark copies a Scala UDF's predicate to the other side of a join, which can save other calls.
    lazy val withoutInference = TestSpark.withSettings(
      jvmSession,
      "spark.sql.optimizer.excludedRules" -> InferFiltersFromConstraints.ruleName)(
      QueryRun.execute(jvmSession, sql))
    for ((name, callCount) <- actual.callCounts) withClue(s"$name: ") {
      def isUpperBound(run: QueryRun) =
        run.mayHaveSkippedInput || callCount <= run.callCounts.getOrElse(name, 0L)
      assert(
        isUpperBound(expected) || isUpperBound(withoutInference),
        s"$callCount calls, against ${expected.callCounts}")
      val mentionCount = actual.nodes
        .flatMap(_.expressions)
        .flatMap(_.collect { case call: UdfExpression if call.name == name => call })
        .size
      assert(
        actual.batchCounts
          .getOrElse(name, 0L) <= mentionCount * (taskCount.max(3) * 4 + callCount / 16))
    }
  }
}
