package tsudf.spark.optimizer

import java.nio.file.{Files, Path}

import scala.collection.mutable
import scala.jdk.StreamConverters._

import tsudf.spark.testing.{SparkSuite, TestSpark}

/**
 * Compares plans with the files in src/test/resources/plans, one for each rule. A line that starts
 * with `>` is a query, and its optimized plan follows. `TSUDF_TEST_UPDATE_PLANS=1` rewrites them.
 */
class GoldenPlanSuite extends SparkSuite {
  private val directory = Path.of("src/test/resources/plans")

  private lazy val createTables: Unit = for (table <- Seq("a", "b")) {
    val path = TestSpark.directory.resolve(s"golden-$table").toString
    session
      .sql("SELECT id AS x, id AS k, string(id) AS s, array(id) AS xs FROM range(0, 1, 1, 1)")
      .write
      .parquet(path)
    session.read.parquet(path).createTempView(table)
  }

  private def formatPlan(sql: String): String = {
    val ids = mutable.Map.empty[String, Int]
    val plan = session.sql(sql).queryExecution.optimizedPlan.treeString(verbose = false)
    "#\\d+L?".r
      .replaceAllIn(
        plan.replaceAll("Relation \\[.*", "Scan"),
        id => s"#${ids.getOrElseUpdate(id.matched, ids.size + 1)}")
      .replaceAll(" +\n", "\n")
  }

  for (file <- Files.list(directory).toScala(Seq).sorted) test(file.getFileName.toString) {
    createTables
    val expected = Files.readString(file)
    val queries = expected.linesIterator.collect { case s"> $sql" => sql }
    val actual = queries.map(sql => s"> $sql\n${formatPlan(sql)}").mkString("\n")
    if (sys.env.contains("TSUDF_TEST_UPDATE_PLANS")) Files.writeString(file, actual)
    else assert(actual == expected)
  }
}
