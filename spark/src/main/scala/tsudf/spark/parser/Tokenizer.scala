package tsudf.spark.parser

import java.util.regex.Pattern

/** A word, a quoted text or one other character. `isClosed` is false if a closing quote is missing. */
private final case class Token(text: String, start: Int, isClosed: Boolean = true) {
  def end: Int = start + text.length
  def is(word: String): Boolean = text.equalsIgnoreCase(word)
  def isString: Boolean = text.matches("(?s)[rR]?['\"].*")
  def isDollarQuoted: Boolean = text.length > 1 && text.head == '$' && text(1) != '{'

  /** The text between the tags of a dollar-quoted token. */
  def dollarQuotedContent: String = {
    val tagLength = text.indexOf('$', 1) + 1
    text.drop(tagLength).dropRight(tagLength)
  }
}

/**
 * Splits SQL just far enough to find the TypeScript in it, which Spark's parser must not see.
 *
 * Spark's `SqlBaseLexer` cannot do this. It runs after variable substitution, so it does not know
 * `${name}`, and its tags cannot have digits. `TokenizerSuite` pins those differences, and checks that both agree on other SQL.
 */
private object Tokenizer {
  private val Word = Pattern.compile("""(?:[\p{L}\p{N}_]|\$\{[^}\s]*+\})++""")
  private val DollarTag = Pattern.compile("""\$\w*\$""")

  def tokenize(sql: String): Iterator[Token] = Iterator.unfold(0) { position =>
    val start = skipWhitespaceAndComments(sql, position)
    Option.when(start < sql.length) {
      val end = findTokenEnd(sql, start)
      val token = Token(sql.substring(start, end.getOrElse(sql.length)), start, end.isDefined)
      (token, token.end)
    }
  }

  private def findTokenEnd(sql: String, start: Int): Option[Int] = {
    def matchAtStart(pattern: Pattern) =
      Some(pattern.matcher(sql).region(start, sql.length)).filter(_.lookingAt())
    def findEndOf(text: String, from: Int) =
      Some(sql.indexOf(text, from)).filter(_ >= 0).map(_ + text.length)
    sql(start) match {
      case quote @ ('\'' | '"' | '`') => findClosingQuote(sql, start + 1, quote)
      case 'r' | 'R' if sql.startsWith("'", start + 1) || sql.startsWith("\"", start + 1) =>
        findEndOf(sql.substring(start + 1, start + 2), start + 2)
      case _ =>
        matchAtStart(DollarTag)
          .map(tag => findEndOf(tag.group, tag.end))
          .getOrElse(Some(matchAtStart(Word).fold(start + 1)(_.end)))
    }
  }

  private def findClosingQuote(sql: String, from: Int, quote: Char): Option[Int] = {
    var index = from
    def isDoubled = index + 1 < sql.length && sql(index + 1) == quote
    while (index < sql.length && (sql(index) != quote || isDoubled))
      index += (if (sql(index) == quote || sql(index) == '\\' && quote != '`') 2 else 1)
    Option.when(index < sql.length)(index + 1)
  }

  private def skipWhitespaceAndComments(sql: String, from: Int): Int = {
    var index = from
    var commentDepth = 0
    while (index < sql.length) {
      if (sql.startsWith("/*", index)) { commentDepth += 1; index += 2 }
      else if (commentDepth > 0 && sql.startsWith("*/", index)) { commentDepth -= 1; index += 2 }
      else if (commentDepth > 0 || isWhitespace(sql(index))) index += 1
      else if (sql.startsWith("--", index))
        while (index < sql.length && !"\r\n".contains(sql(index))) index += 1
      else return index
    }
    index
  }

  private def isWhitespace(char: Char) = char.isWhitespace || char.isSpaceChar || char == '\uFEFF'
}
