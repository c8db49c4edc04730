package tsudf.spark.parser

import java.nio.charset.StandardCharsets.UTF_8

import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.catalyst.parser.{
  CatalystSqlParser,
  NamedParameterContext,
  ParameterContext,
  PositionalParameterContext
}
import org.apache.spark.sql.types.{DecimalType, MapType, StringType}
import org.scalatest.funsuite.AnyFunSuite
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.kinds.TableKind

class CreateStatementParserSuite extends AnyFunSuite {
  private def parse(sql: String, parameters: Option[ParameterContext] = None) =
    new CreateStatementParser(sql, CatalystSqlParser, parameters).parse()

  private def decode(code: Code) = new String(code.bytes, UTF_8)

  test("an inline function with every clause") {
    val CreateFunction(declaration, body, replace, ifNotExists) = parse(
      "\uFEFF" + """create or replace temp function `a b`(x STRUCT<a: INT, `as`: ARRAY<INT>>, y INT DEFAULT (1 + 2))
        |returns MAP<STRING, DECIMAL(9, 2)> language typescript not deterministic
        |returns null on null input comment 'it\'s' as $js$ `${x}` $$ $js$;""".stripMargin): @unchecked
    assert((replace, ifNotExists, decode(body)) == (true, false, " `${x}` $$ "))
    assert(
      (
        declaration.name,
        declaration.comment,
        declaration.deterministic,
        declaration.calledOnNull) == ("a b", "it's", false, false))
    assert(declaration.results.map(_.dataType) == Seq(MapType(StringType, DecimalType(9, 2))))
    assert(declaration.defaults.map(_.map(_.sql)) == Seq(None, Some("(1 + 2)")))
  }

  test("a table function") {
    val CreateFunction(declaration, _, _, ifNotExists) =
      parse(
        "CREATE TEMPORARY FUNCTION IF NOT EXISTS f() RETURNS TABLE (a INT, b STRING) LANGUAGE JAVASCRIPT AS 'x'"): @unchecked
    assert(
      ifNotExists && declaration.kind == TableKind && declaration.results
        .map(_.name) == Seq("a", "b"))
  }

  test("a module's location and code can be literals or parameters") {
    val prefix = "CREATE TEMPORARY FUNCTIONS PREFIX 'p_' LANGUAGE TYPESCRIPT"
    assert(parse(s"$prefix FROM 'a.ts'") == CreateFunctions(Left("a.ts"), "p_", replace = false))
    assert(
      parse(
        s"$prefix FROM :path",
        Some(NamedParameterContext(Map("path" -> Literal("b.ts"))))) == CreateFunctions(
        Left("b.ts"),
        "p_",
        replace = false))
    for (code <- Seq("X'6869'", "'hi'", "$$hi$$", "?")) {
      val CreateFunctions(Right(parsed), _, _) =
        parse(s"$prefix AS $code", Some(PositionalParameterContext(Seq(Literal("hi"))))): @unchecked
      assert(decode(parsed) == "hi")
    }
  }

  test("other statements are left to Spark") {
    for (sql <- Seq(
        "SELECT 'CREATE FUNCTION f LANGUAGE TYPESCRIPT'",
        "CREATE TABLE t (language typescript)",
        "CREATE FUNCTION f(language typescript) RETURNS INT RETURN 1",
        "CREATE FUNCTION f() RETURNS INT RETURN SELECT language typescript FROM t",
        "CREATE FUNCTION f() RETURNS INT LANGUAGE PYTHON AS $$ LANGUAGE TYPESCRIPT $$"
      )) assert(!CreateStatementParser.matches(sql), sql)
  }

  for ((sql, message) <- Seq(
      "CREATE FUNCTION f() RETURNS INT LANGUAGE TYPESCRIPT AS 'x'" -> "write CREATE TEMPORARY",
      "CREATE OR REPLACE TEMP FUNCTION IF NOT EXISTS f() RETURNS INT LANGUAGE TYPESCRIPT AS 'x'" -> "not both",
      "CREATE TEMP FUNCTION s.f() RETURNS INT LANGUAGE TYPESCRIPT AS 'x'" -> "has no schema: s.f",
      "CREATE TEMP FUNCTION f() LANGUAGE TYPESCRIPT AS 'x'" -> "Expected RETURNS, but line 1 has LANGUAGE",
      "CREATE TEMP FUNCTION f() RETURNS INT LANGUAGE TYPESCRIPT\nAS $$ x" -> "starts on line 2 has no closing quote",
      "CREATE TEMP FUNCTIONS LANGUAGE TYPESCRIPT AS :code" -> "The parameter :code has no value",
      "CREATE TEMP FUNCTIONS LANGUAGE TYPESCRIPT FROM 'a' 'b'" -> "Expected the end of the statement"
    )) test(s"an error says: $message") {
    assert(intercept[InvalidStatementException](parse(sql)).getMessage.contains(message))
  }
}
