package tsudf.spark.session

import org.apache.spark.sql.functions.{col, expr}
import tsudf.spark.testing.{QueryRun, SparkSuite, TestSpark}

/** Spark may reuse one call's result for another only if nothing can make them differ. */
class CallIdentitySuite extends SparkSuite {
  private val SecretKey = "spark.tsudf.secret.key"

  for (over <- Seq("", " OVER ()"))
    test(s"aggregates with different subqueries as constants$over") {
      val calls = Seq(10, 90).map(limit =>
        s"count_above(id, threshold => (SELECT max(id) FROM range(${limit + 1})))$over")
      assert(getRows(s"SELECT DISTINCT ${calls.mkString(", ")} FROM range(100)") == Seq("89,9"))
    }

  test("an aggregate's constant has the query's current time in every step") {
    val now = "unix_micros(current_timestamp())"
    for (over <- Seq("", " OVER ()"))
      assert(getRows(
        s"SELECT DISTINCT count_above($now + id - 2, threshold => $now)$over FROM range(5)") == Seq(
        "2"))
  }

  test("a cached call is made again after the time zone or a secret changes") {
    val sql = "SELECT get_time_zone(id), get_secret_length(id) FROM range(1)"
    def runWith(zone: String, secret: String) =
      TestSpark.withSettings(session, "spark.sql.session.timeZone" -> zone, SecretKey -> secret) {
        val run = execute(sql)
        session.sql(sql).cache().count()
        (run.rows.get, run.callCounts.isEmpty)
      }
    assert(runWith("UTC", "a") == (Seq("UTC,1"), false))
    assert(runWith("UTC", "a") == (Seq("UTC,1"), true))
    assert(runWith("Asia/Tokyo", "a") == (Seq("Asia/Tokyo,1"), false))
    assert(runWith("UTC", "abc") == (Seq("UTC,3"), false))
    session.catalog.clearCache()
  }

  for (isAdaptive <- Seq(true, false))
    test(s"each mention of a non-deterministic call runs, with AQE $isAdaptive") {
      TestSpark.withSettings(session, "spark.sql.adaptive.enabled" -> isAdaptive) {
        val branch = "SELECT /*+ REPARTITION(2, u) */ new_uuid(id) AS u FROM range(50)"
        assert(getRows(s"$branch UNION ALL $branch").distinct.size == 100)
        val shuffled =
          session.range(50).select(expr("new_uuid(id)").as("u")).repartition(2, col("u"))
        assert(QueryRun.execute(shuffled.union(shuffled)).rows.get.distinct.size == 100)
        val subquery = "(SELECT new_uuid(id) FROM range(1))"
        assert(getRows(s"SELECT $subquery = $subquery") == Seq("false"))
      }
    }

  test(
    "a function in another session's global view gets no secrets and no thread of the reader's") {
    val reader = TestSpark.createSession()
    reader.conf.set(SecretKey, "the reader's")
    session
      .sql("SELECT id, get_secret_length(id) AS length, get_thread(id) AS thread FROM range(1)")
      .createOrReplaceGlobalTempView("foreign")
    for (column <- Seq(
        "length",
        "get_secret_length(id) + length",
        "transform(array(id), x -> get_secret_length(x) + length)")) {
      val rows = QueryRun.execute(reader, s"SELECT $column FROM global_temp.foreign").rows
      assert(rows.failed.toOption.exists(_.getMessage.contains(SecretKey)), column)
    }
    session
      .sql("SELECT transform(array(id), x -> get_thread(x)) AS threads, id FROM range(1)")
      .createOrReplaceGlobalTempView("threads")
    val mixed =
      "SELECT transform(array(id), x -> get_thread(x) = threads[x]) FROM global_temp.threads"
    assert(QueryRun.execute(reader, mixed).rows.get == Seq("ArraySeq(false)"))
    assert(
      QueryRun
        .execute(reader, "SELECT thread = get_thread(id) FROM global_temp.foreign")
        .rows
        .get == Seq("false"))
  }
}
