package tsudf.spark.parser

import scala.jdk.CollectionConverters._

import org.antlr.v4.runtime.CharStreams
import org.apache.spark.sql.catalyst.parser.SqlBaseLexer
import org.scalatest.funsuite.AnyFunSuite

class TokenizerSuite extends AnyFunSuite {
  private def tokenize(sql: String) = Tokenizer.tokenize(sql).map(_.text).toSeq

  private def lexWithSpark(sql: String) = {
    val lexer = new SqlBaseLexer(CharStreams.fromString(sql))
    lexer.removeErrorListeners()
    lexer.getAllTokens.asScala.filter(_.getChannel == 0).map(_.getText).toSeq
  }

  test("it agrees with Spark's lexer on where strings, quoted names and comments end") {
    for (sql <- Seq(
        """A 'it\'s' B "say \"x\"" C""",
        "A `b``c` D",
        "A /* B /* C */ D */ E -- F\r\nG",
        "A '--' B '/*' C ; D",
        """A R'\' B"""
      )) assert(tokenize(sql) == lexWithSpark(sql), sql)
  }

  test("a dollar-quoted text is one token, whatever it contains") {
    for (code <- Seq("$$ 'a -- /* ${x} $$", "$v1$ $$ $v1$", "$$a$b$$"))
      assert(tokenize(s"AS $code;") == Seq("AS", code, ";"))
  }

  test("Spark's lexer cannot replace it") {
    val variable = s"$${a;b}"
    assert(lexWithSpark(variable).contains(";") && tokenize(variable) == Seq(variable))
    assert(lexWithSpark("$V1$ A; B $V1$").contains(";"))
  }

  test("a token without its closing quote reaches the end") {
    for (sql <- Seq("'a", "$$ a", "`a", "r'a"))
      assert(Tokenizer.tokenize(sql).toSeq == Seq(Token(sql, 0, isClosed = false)))
  }
}
