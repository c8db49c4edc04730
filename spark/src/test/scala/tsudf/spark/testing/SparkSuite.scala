package tsudf.spark.testing

import org.apache.spark.sql.classic.SparkSession
import org.scalatest.funsuite.AnyFunSuite

/** A suite whose tests share a session with the functions of functions.ts. */
abstract class SparkSuite extends AnyFunSuite {
  protected lazy val session: SparkSession = TestSpark.createSession()
  protected lazy val jvmSession: SparkSession = TestSpark.createJvmSession()

  /** Runs a query that must succeed. */
  protected def execute(sql: String): QueryRun = {
    val run = QueryRun.execute(session, sql)
    run.rows.get
    run
  }

  protected def getRows(sql: String): Seq[String] = execute(sql).rows.get

  /** Runs a query, and checks that Scala UDFs give the same rows and that all calls are batched. */
  protected def executeAndCompare(sql: String): QueryRun = {
    val (actual, expected) = (execute(sql), QueryRun.execute(jvmSession, sql))
    assert(actual.rows == expected.rows, sql)
    assert(actual.joinStrategies == expected.joinStrategies, sql)
    assert(!actual.hasRowByRowCall, sql)
    actual
  }
}
