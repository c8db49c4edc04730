package tsudf.spark.datasource

import org.apache.spark.SparkConf
import org.apache.spark.sql.internal.SQLConf
import org.scalatest.funsuite.AnyFunSuite

final class SparkRedactionSuite extends AnyFunSuite {
  private def createConf() = {
    val (sparkConf, conf) = (new SparkConf(false), new SQLConf)
    SparkRedaction.configure(sparkConf, Nil)
    for ((key, value) <- sparkConf.getAll) conf.setConfString(key, value)
    conf
  }

  private def redact(conf: SQLConf, text: String) =
    conf.stringRedactionPattern.get.replaceAllIn(text, "*")

  test("the arguments of an unknown table function are redacted") {
    val conf = createConf()
    for (sql <- Seq(
        "FROM ordrs(url => 'value')",
        "select * from\n  Ordrs ( 'value' )",
        "SELECT *\\nFROM\\n`ordrs`(g(1), array(\\'value\\'))",
        "SELECT * FROM t JOIN ordrs (url => 'value') USING (id)",
        "SELECT * FROM db.t AS a, u b, v, ordrs('value')",
        "SELECT * FROM (SELECT 1) s, ordrs(url => 'value')",
        "SELECT * FROM t, LATERAL ordrs('value')",
        "SELECT * FROM -- a comment\n ordrs('value')",
        "SELECT * FROM t JOIN -- a comment\\n ordrs('value')",
        "SELECT * FROM /* a comment */ (default.ordrs('value'))",
        "SELECT * FROM t LATERAL VIEW ordrs('value') x",
        "SELECT * FROM IDENTIFIER('ordrs')(url => 'value')",
        "SELECT * FROM explode(TABLE(ordrs(\n  -- a comment\n  url => 'a#1 value')))",
        "SELECT * FORM ordrs(size => f(1), url => 'value')",
        "SELECT * FROM STREAM ordrs('value')",
        "SELECT * FROM range_of_orders('value')",
        "SELECT * FROM größen('value')"
      ))
      assert(!redact(conf, sql).contains("value"), sql)
  }

  test("other calls and text are not redacted") {
    val conf = createConf()
    for (sql <- Seq(
        "SELECT * FROM RANGE(3), explode(collection => array('a')) JOIN tsudf_logs() ON f('a')",
        "SELECT * FROM VALUES('a'), ('b')",
        "SELECT * FROM IDENTIFIER('t'), LATERAL(SELECT 'a')",
        "SELECT trim(BOTH 'x' FROM upper('a')), substring(s FROM instr(s, 'a')) FROM t",
        "SELECT 'copied from wiki(page)', 'a' -- copied from wiki(page)",
        "'Project ['f(text => 'a)]\n+- 'Join UsingJoin(Inner, [id])\n   :- 'UnresolvedRelation [t]",
        "BatchEvalPython [f(text => a#1)#2], [TRIM(BOTH x FROM upper(s))#3]",
        "SELECT * FROM t LATERAL VIEW stack(1, 'a') GROUP BY a, f('a')",
        "SELECT extract(YEAR FROM to_date('2020')), a IS DISTINCT FROM lower('A')",
        "SELECT a, f(x, mode => 'a'), 'from Paris (France)'",
        "BroadcastHashJoin Inner(1)\nJoin Inner, (a#1 = b#2)"
      ))
      assert(redact(conf, sql) == sql)
  }

  test("a registered function's call is shown, unless it is a source") {
    val conf = createConf()
    SparkRedaction.addSource(conf, "orders")
    SparkRedaction.addKnownFunctions(conf, Seq("words", "orders"))
    val pattern = conf.stringRedactionPattern.get.regex
    SparkRedaction.addKnownFunctions(conf, Seq("words", "range"))
    assert(conf.stringRedactionPattern.get.regex == pattern)
    assert(redact(conf, "FROM Words('a')") == "FROM Words('a')")
    assert(redact(conf, "FROM orders('a')") == "FROM orders*")
    assert(redact(conf, "SELECT 1 FROM word('a')") == "SELECT 1 *")
    assert(redact(conf, "SELECT words(a => 1), word(a => 1)") == "SELECT words(a => 1), word*")
  }
}
