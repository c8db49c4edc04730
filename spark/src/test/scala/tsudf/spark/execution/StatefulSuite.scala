package tsudf.spark.execution

import java.nio.file.{Files, Path}
import java.util.concurrent.ConcurrentHashMap

import scala.concurrent.duration._
import scala.jdk.CollectionConverters._

import org.apache.spark.sql.{AnalysisException, Row}
import org.apache.spark.sql.classic.{DataFrame, SparkSession}
import org.apache.spark.sql.streaming.{StreamingQuery, StreamingQueryException, Trigger}
import org.apache.spark.sql.types.StructType
import org.scalatest.concurrent.Eventually.{eventually, timeout}
import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.state.StateMigration
import tsudf.spark.testing.{GroupFunctions, QueryRun, TestSeed, TestSpark}

class StatefulSuite extends AnyFunSuite {
  private lazy val session: SparkSession = {
    val session = TestSpark.createSession()
    session.conf.set("spark.sql.shuffle.partitions", "2")
    GroupFunctions.register(session)
    session
  }

  /** A stream of (k, x) pairs from files, as the view `events`, and a query with a checkpoint. */
  private final class Pipeline {
    private val directory = Files.createTempDirectory(TestSpark.directory, "stream-")
    private val input = Files.createDirectory(directory.resolve("input"))
    private val rowsByBatch = new ConcurrentHashMap[Long, Seq[String]]
    private var fileCount = 0
    val checkpoint: Path = directory.resolve("checkpoint")

    /** A micro-batch that runs again replaces its rows, as in a sink that writes exactly once. */
    def rows: Seq[String] = rowsByBatch.values.asScala.flatten.toSeq.sorted

    /** Each file is one micro-batch. Spark reads them in order of modification time. */
    def addFile(pairs: (Any, Any)*): Unit = {
      fileCount += 1
      val lines = pairs.map { case (k, x) => s"""{"k": $k, "x": $x}""" }
      val file = Files.write(input.resolve(s"$fileCount.json"), lines.asJava)
      assert(file.toFile.setLastModified(1700000000000L + 1000L * fileCount))
    }

    def createQuery(sql: String): DataFrame = {
      session.readStream
        .schema("k INT, x BIGINT")
        .option("maxFilesPerTrigger", 1L)
        .json(input.toString)
        .selectExpr("*", "string(k) AS visitor", "timestamp_seconds(x) AS clicked_at")
        .withWatermark("clicked_at", "100 seconds")
        .createOrReplaceTempView("events")
      session.sql(sql)
    }

    def start(sql: String, trigger: Trigger): StreamingQuery = createQuery(sql).writeStream
      .option("checkpointLocation", checkpoint.toString)
      .trigger(trigger)
      .foreachBatch { (batch: org.apache.spark.sql.Dataset[Row], batchId: Long) =>
        rowsByBatch.put(batchId, batch.collect().toSeq.map(_.mkString(",")))
        ()
      }
      .start()

    def run(sql: String): StreamingQuery = {
      val query = start(sql, Trigger.AvailableNow())
      query.awaitTermination()
      query
    }

    /** Leaves the checkpoint as a driver would that died before it recorded its last micro-batch. */
    def removeLastCommit(): Unit = {
      val commits = checkpoint.resolve("commits")
      val last = commits.toFile.list.flatMap(_.toLongOption).max
      Seq(s"$last", s".$last.crc").foreach(name => Files.deleteIfExists(commits.resolve(name)))
    }
  }

  private def getFailure(body: => Any): String = intercept[StreamingQueryException](body).getMessage

  test("a stream that restarts finds the sessions that SQL and a batch query find") {
    val random = new scala.util.Random(TestSeed.value)
    // A click arrives up to 90 s out of order, which the watermark's delay allows.
    val files = Seq.tabulate(4)(file =>
      Seq.fill(150)((random.nextInt(40), 1000 + 200 * file + random.nextInt(290))))
    session.sql(s"""CREATE OR REPLACE TEMPORARY VIEW clicks AS
        SELECT string(k) AS visitor, timestamp_seconds(x) AS clicked_at
        FROM VALUES ${files.flatten.mkString(", ")} AS v(k, x)""")
    val expected = QueryRun
      .execute(
        session,
        """SELECT visitor, session_window.start, session_window.end, count(*) FROM clicks
          GROUP BY visitor, session_window(clicked_at, '50.5 seconds')"""
      )
      .rows
      .get
    def callSessions(table: String) =
      s"FROM sessions(TABLE($table), timeout => INTERVAL '50.5' SECOND)"
    assert(QueryRun.execute(session, callSessions("clicks")).rows.get == expected)

    val pipeline = new Pipeline
    files.take(2).foreach(pipeline.addFile(_: _*))
    pipeline.run(callSessions("events"))
    assert(pipeline.rows.nonEmpty)
    pipeline.removeLastCommit()
    files.drop(2).foreach(pipeline.addFile(_: _*))
    pipeline.addFile(0 -> 5, 99 -> 9000)
    val operators = pipeline.run(callSessions("events")).recentProgress.flatMap(_.stateOperators)
    assert(operators.map(_.numRowsDroppedByWatermark).sum == 1)
    assert(operators.last.numRowsTotal == 1)
    assert(operators.map(_.customMetrics.get("batchesSent").longValue).max < 20)
    assert(pipeline.rows == expected)
  }

  test("a windowed aggregate follows the eventTimeColumn") {
    val pipeline = new Pipeline
    pipeline.addFile(1 -> 10, 1 -> 15, 2 -> 20, 1 -> 1010)
    pipeline.addFile(3 -> 9000)
    val sql = """SELECT unix_seconds(window.start), sum(click_count), count(*)
      FROM sessions(TABLE(events), timeout => INTERVAL 10 SECONDS) GROUP BY window(ended_at, '1000 seconds')"""
    pipeline.run(sql)
    assert(pipeline.rows == Seq("0,3,2", "1000,1,1"))
    val explained = new java.io.ByteArrayOutputStream
    scala.Console.withOut(explained)(pipeline.createQuery(sql).select("*").explain())
    assert(explained.toString.contains("TypeScriptStateful [sessions("))
  }

  test("a key's columns and fields may have any name") {
    val pipeline = new Pipeline
    pipeline.addFile(1 -> 10, 2 -> 20)
    pipeline.addFile(1 -> 30)
    pipeline.run("""SELECT `the key`, `2nd`.`a-b`[0].`é`, seen FROM count_by_odd_names(TABLE(
      SELECT k AS `the key`, named_struct('a-b', array(named_struct('é', visitor))) AS `2nd` FROM events))""")
    assert(pipeline.rows == Seq("1,1,1:1", "1,1,1:2", "2,2,2:1"))
  }

  test("a watermark survives a pass-through call") {
    val pipeline = new Pipeline
    pipeline.addFile(1 -> 10, 2 -> 20, 1 -> 9000)
    pipeline.run("""SELECT unix_seconds(window.start), sum(total)
      FROM add_scaled(TABLE(events), 2) GROUP BY window(clicked_at, '1000 seconds')""")
    assert(pipeline.rows == Seq("0,60"))
  }

  test("a worker that is killed in a micro-batch changes no state, and NULL is a key") {
    val pipeline = new Pipeline
    val sql = s"FROM count_rows(TABLE(events), marker => '${pipeline.checkpoint}-marker')"
    pipeline.addFile(1 -> 1, (null, 1), 1 -> 1)
    pipeline.addFile(1 -> 1, (null, 1), 2 -> -1)
    assert(getFailure(pipeline.run(sql)).contains("TSUDF_WORKER_ERROR"))
    pipeline.run(sql)
    assert(pipeline.rows == Seq("1,2", "1,3", "2,1", "null,1", "null,2"))
  }

  test(
    "a processing-time timer fires without new rows, and no micro-batch runs while none is due") {
    val pipeline = new Pipeline
    pipeline.addFile(1 -> 1000, 1 -> 1000, 2 -> 3600000)
    val query = pipeline.start("FROM remind(TABLE(events))", Trigger.ProcessingTime(0))
    try {
      eventually(timeout(60.seconds))(assert(pipeline.rows == Seq("1,2")))
      query.processAllAvailable()
      assert(query.lastProgress.batchId <= 2)
    } finally query.stop()
  }

  test("an expired state is invisible, and is removed") {
    val pipeline = new Pipeline
    pipeline.addFile(1 -> 1, 2 -> 1, 3 -> 1)
    pipeline.addFile(1 -> 1)
    val query = pipeline.run("FROM count_briefly(TABLE(events))")
    assert(pipeline.rows == Seq("1,1", "1,1", "2,1", "3,1"))
    assert(query.recentProgress.map(_.stateOperators.head.numRowsTotal).toSeq == Seq(3L, 1L))
  }

  test("code may change and a nullable field may be added, but any other change is an error") {
    val pipeline = new Pipeline
    def runVersion(fields: String, item: String, key: Int) = {
      GroupFunctions.registerSource(
        session,
        s"""import { t, udf } from 'tsudf';
        export const evolving = udf.stateful({
          partitionBy: { k: t.int }, input: {}, returns: { items: t.string },
          state: t.array(t.struct({ $fields })),
          run: { onRows(_, { state }) {
            state.set([...(state.get() ?? []), { $item }]);
            return [{ items: JSON.stringify(state.get()) }];
          } } });"""
      )
      pipeline.addFile(key -> 1)
      pipeline.run("SELECT items FROM evolving(TABLE(events))")
    }
    runVersion("a: t.int", "a: 1", key = 1)
    runVersion("b: t.string.nullable(), a: t.int", "b: 'x', a: 2", key = 2)
    val message = getFailure(runVersion("a: t.int", "a: 3", key = 1))
    assert(
      message.contains("[TSUDF_INCOMPATIBLE_STATE]") && message.contains(
        "state[].b has been removed"))
    runVersion(
      "b: t.string.nullable(), a: t.int, c: t.int.nullable()",
      "b: 'y', a: 4, c: 5",
      key = 3)
    assert(pipeline.rows.contains("""[{"b":null,"a":1,"c":null},{"b":"y","a":4,"c":5}]"""))
  }

  for ((fields, reason) <- Seq(
      "a: BIGINT NOT NULL, b: STRING" -> "state[].a was INT, and now is BIGINT.",
      "a: INT NOT NULL, b: STRING NOT NULL" -> "state[].b was nullable, and now is not.",
      "a: INT, b: STRING, c: INT NOT NULL" -> "state[].c is new, and is not nullable."
    )) test(s"a state does not migrate to the fields $fields") {
    def parse(fields: String) = StructType.fromDDL(s"state MAP<INT, STRUCT<$fields>>")
    val error = intercept[Exception](
      StateMigration.create(
        parse("a: INT NOT NULL, b: STRING"),
        parse(fields),
        text => throw new Exception(text)))
    assert(error.getMessage == reason)
  }

  test("a result that is older than the watermark is an error") {
    val pipeline = new Pipeline
    pipeline.addFile(1 -> 1)
    assert(
      getFailure(pipeline.run("FROM return_past(TABLE(events))"))
        .contains("at is 1969-12-31T23:59:59Z"))
  }

  for ((call, message) <- Seq(
      "return_past(TABLE(SELECT k FROM events))" -> "the stream needs a watermark",
      "sessions(TABLE(SELECT visitor COLLATE UTF8_LCASE AS visitor, clicked_at FROM events))" -> "compares keys by their bytes",
      "totals_by_key(TABLE(events), TABLE(events))" -> "cannot be streams"
    )) test(s"$call is an analysis error") {
    assert(
      intercept[AnalysisException](new Pipeline().createQuery(s"FROM $call")).getMessage
        .contains(message))
  }
}
