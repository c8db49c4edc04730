package tsudf.spark.testing

object TestSeed {

  /** The seed of every property test. Set `TSUDF_TEST_SEED` to try other inputs. */
  val value: Long = sys.env.get("TSUDF_TEST_SEED").fold(1L)(_.toLong)
}
