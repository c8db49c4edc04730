package tsudf.spark.client

import tsudf.spark.testing.{QueryRun, SparkSuite}

class ReusableStreamSuite extends SparkSuite {
  private val TinyTasks = "range(0, 180, 1, 60)"

  test("tasks that share a stream have their own context, rows and statistics") {
    val run = execute(s"""
      SELECT count_if(get_partition(id) = id div 3), count(DISTINCT if(id % 3 = 0, list_stream_files(id), NULL))
      FROM $TinyTasks""")
    val Array(matchCount, streamCount) = run.rows.get.head.split(',').map(_.toInt): @unchecked
    assert(matchCount == 180)
    assert(streamCount < 60)
    assert(run.callCounts("get_partition") == 180)
    assert(run.batchCounts("get_partition") == 60)
  }

  test("programs, aggregates and limits give the rows of Scala UDFs over many tiny tasks") {
    executeAndCompare(
      s"SELECT total(if(f(id) > 3, f_memoized(id), 0)) FROM $TinyTasks GROUP BY id % 7")
    executeAndCompare(s"SELECT count(y) FROM (SELECT f(id) AS y FROM $TinyTasks LIMIT 2)")
  }

  test("an error in a later task of a stream fails the query, and no other") {
    val run = QueryRun.execute(session, s"SELECT sum(invert(id - 90)) FROM $TinyTasks")
    assert(run.rows.failed.get.getMessage.contains("Division by zero"))
    assert(getRows("SELECT invert(50)") == Seq("2"))
  }
}
