package tsudf.spark.execution

import tsudf.spark.testing.SparkSuite

/** A call on both sides' columns, in each type of join and each join operator. */
class PairConditionSuite extends SparkSuite {
  private def selectRows(count: Int) =
    s"(SELECT id, nullif(id % 7, ${count % 7}) AS k FROM range(0, $count, 1, 2))"

  // Each type has the hints that Spark can follow in an equi-join. It ignores the others.
  for ((joinType, hints) <- Seq(
      "LEFT" -> Seq("BROADCAST(b)", "SHUFFLE_HASH(a)", "SHUFFLE_HASH(b)", "MERGE(a)"),
      "RIGHT" -> Seq("BROADCAST(a)", "SHUFFLE_HASH(a)", "SHUFFLE_HASH(b)", "MERGE(a)"),
      "FULL" -> Seq("SHUFFLE_HASH(a)", "SHUFFLE_HASH(b)", "MERGE(a)"),
      "LEFT SEMI" -> Seq("BROADCAST(b)", "SHUFFLE_HASH(b)", "MERGE(a)"),
      "LEFT ANTI" -> Seq("BROADCAST(b)", "SHUFFLE_HASH(b)", "MERGE(a)")
    )) test(s"$joinType JOIN") {
    for ((hint, key) <- hints.map(_ -> "a.k = b.k") ++
        Seq("BROADCAST(a)", "BROADCAST(b)").map(_ -> "a.k < b.k")) {
      val run = executeAndCompare(
        s"SELECT /*+ $hint */ * FROM ${selectRows(40)} a $joinType JOIN ${selectRows(30)} b ON $key AND f(a.id * b.id) > 8")
      assert(run.batchCounts("f") <= 20, hint)
    }
  }

  test("EXISTS under OR") {
    executeAndCompare(
      s"SELECT id FROM ${selectRows(40)} a WHERE id = 1 OR EXISTS (SELECT 1 FROM ${selectRows(30)} b WHERE a.k = b.k AND f(a.id * b.id) > 9)")
  }
}
