package tsudf.spark.parser

import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.parser.{
  HybridParameterContext,
  NamedParameterContext,
  ParameterContext,
  ParserInterface,
  ParserUtils,
  PositionalParameterContext
}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{BinaryType, StringType, StructField}
import tsudf.spark.{InvalidStatementException, Settings}
import tsudf.spark.catalog.kinds.{ScalarKind, TableKind}

/**
 * Parses `CREATE FUNCTION[S] … LANGUAGE TYPESCRIPT`. Names, parameter lists, types and string
 * literals are passed to `sparkParser`, so that they follow Spark's rules.
 */
private final class CreateStatementParser(
    sql: String,
    sparkParser: ParserInterface,
    parameters: Option[ParameterContext]) {
  import CreateStatementParser._

  private val tokens = Tokenizer.tokenize(sql).buffered
  private var positionalMarkerCount = 0

  def parse(): LogicalPlan = {
    expect("CREATE")
    val replace = accept("OR", "REPLACE")
    if (!accept("TEMPORARY") && !accept("TEMP"))
      throw new InvalidStatementException(
        "A TypeScript function belongs to its session: write CREATE TEMPORARY. " +
          s"To give every session a function, list its module in ${Settings.Modules.key}.")
    val command = if (accept("FUNCTIONS")) parseModule(replace) else parseInlineFunction(replace)
    while (accept(";")) {}
    if (tokens.hasNext) throwUnexpected("the end of the statement")
    command
  }

  private def parseModule(replace: Boolean): LogicalPlan = {
    val prefix = if (accept("PREFIX")) parseString() else ""
    if (!acceptLanguage()) throwUnexpected("LANGUAGE")
    if (accept("FROM")) parseReturning(CreateFunctions(Left(parseString()), prefix, replace))
    else if (accept("AS")) parseReturning(CreateFunctions(Right(parseCode()), prefix, replace))
    else if (accept("UPLOAD")) UploadBundlePart(parseCode())
    else throwUnexpected("FROM or AS")
  }

  private def parseReturning(command: CreateFunctions): LogicalPlan =
    if (accept("REPLACING")) {
      val names = parseString().linesIterator.toSeq
      expect("RETURNING", "SIGNATURES")
      CreateFunctionsReturningSignatures(command, names)
    } else command

  private def parseInlineFunction(replace: Boolean): LogicalPlan = {
    expect("FUNCTION")
    val ifNotExists = accept("IF", "NOT", "EXISTS")
    if (replace && ifNotExists)
      throw new InvalidStatementException("Write OR REPLACE or IF NOT EXISTS, not both.")
    val name =
      sparkParser.parseMultipartIdentifier(readUntil(_.is("("), "the function's name")) match {
        case Seq(name) => name
        case parts =>
          throw new InvalidStatementException(
            s"A temporary function has no schema: ${parts.mkString(".")}.")
      }
    val arguments =
      readParenthesized().fold(Seq.empty[StructField])(sparkParser.parseRoutineParam(_).toSeq)
    val defaults = arguments.map(Internals.getParameterDefault(_).map(sparkParser.parseExpression))
    expect("RETURNS")
    val (kind, results) =
      if (accept("TABLE")) {
        val columns = readParenthesized().getOrElse(throwUnexpected("columns"))
        (TableKind, sparkParser.parseTableSchema(columns).toSeq)
      } else {
        val dataType = sparkParser.parseDataType(readUntil(startsClause, "the result's type"))
        (ScalarKind, Seq(StructField(name, dataType)))
      }
    var declaration = InlineDeclaration(name, arguments, defaults, results, kind)
    while (!accept("AS")) declaration = parseClause(declaration)
    if (declaration.memoize && (!declaration.deterministic || kind != ScalarKind))
      throw new InvalidStatementException("Only a deterministic scalar function can be MEMOIZED.")
    CreateFunction(declaration, parseCode(), replace, ifNotExists)
  }

  private def startsClause(token: Token) =
    Seq("LANGUAGE", "NOT", "DETERMINISTIC", "RETURNS", "CALLED", "MEMOIZED", "COMMENT", "AS")
      .exists(token.is)

  private def parseClause(declaration: InlineDeclaration): InlineDeclaration =
    if (acceptLanguage() || accept("DETERMINISTIC")) declaration
    else if (accept("NOT", "DETERMINISTIC")) declaration.copy(deterministic = false)
    else if (accept("MEMOIZED")) declaration.copy(memoize = true)
    else if (accept("CALLED", "ON", "NULL", "INPUT")) declaration.copy(calledOnNull = true)
    else if (accept("RETURNS", "NULL", "ON", "NULL", "INPUT"))
      declaration.copy(calledOnNull = false)
    else if (accept("COMMENT")) declaration.copy(comment = parseString())
    else throwUnexpected("AS and the function's body")

  private def acceptLanguage(): Boolean =
    accept("LANGUAGE") && (Languages.exists(accept(_)) || throwUnexpected(Languages.head))

  /** The text between a pair of parentheses, or None if it is empty. */
  private def readParenthesized(): Option[String] = {
    expect("(")
    val content = Option.unless(tokens.headOption.exists(_.is(")")))(readUntil(_.is(")"), "')'"))
    expect(")")
    content
  }

  /** The text up to the first token for which `isEnd` holds outside parentheses and type brackets. */
  private def readUntil(isEnd: Token => Boolean, expected: String): String = {
    val consumed = mutable.ArrayBuffer.empty[Token]
    var (parenthesisDepth, bracketDepth) = (0, 0)
    def isNested = parenthesisDepth > 0 || bracketDepth > 0 && !tokens.head.is(")")
    while (tokens.hasNext && (isNested || !isEnd(tokens.head))) {
      val token = tokens.next()
      consumed += token
      parenthesisDepth += getDepthChange(token, "(", ")")
      bracketDepth += getDepthChange(token, "<", ">")
    }
    if (consumed.isEmpty || !tokens.hasNext) throwUnexpected(expected)
    sql.substring(consumed.head.start, consumed.last.end)
  }

  private def parseCode(): Code = new Code(tokens.headOption match {
    case Some(token) if !token.isClosed =>
      throw new InvalidStatementException(
        s"The code that starts on line ${getLineNumber(token)} has no closing quote.")
    case Some(token) if token.isDollarQuoted || token.isString =>
      SqlShell.checkCodeIsIntact()
      unquoteCode(tokens.next())
    case Some(token) if token.is("X") =>
      toBytes(
        sparkParser.parseExpression(tokens.next().text + tokens.nextOption().fold("")(_.text)))
    case _ => toBytes(parseMarker("the code, between $$ and $$"))
  })

  private def parseString(): String = {
    val isLiteral = tokens.headOption.exists(_.isString)
    val value =
      if (isLiteral) sparkParser.parseExpression(tokens.next().text) else parseMarker("a string")
    new String(toBytes(value), UTF_8)
  }

  private def toBytes(value: Expression): Array[Byte] = value match {
    case Literal(bytes: Array[Byte], BinaryType) => bytes
    case Literal(string, _: StringType) if string != null => string.toString.getBytes(UTF_8)
    case other =>
      throw new InvalidStatementException(s"Expected a string, not ${other.sql.take(80)}.")
  }

  /** Reads `?` or `:name`, and returns the parameter's value. */
  private def parseMarker(expected: String): Expression = {
    val (positional, named) =
      parameters.fold((Seq.empty[Expression], Map.empty[String, Expression])) {
        case NamedParameterContext(values) => (Nil, values)
        case PositionalParameterContext(values) => (values, Map.empty)
        case HybridParameterContext(values, names) => (values, names.zip(values).toMap)
      }
    def throwUnbound(marker: String) =
      throw new InvalidStatementException(s"The parameter $marker has no value.")
    if (accept("?")) {
      positionalMarkerCount += 1
      positional.lift(positionalMarkerCount - 1).getOrElse(throwUnbound("?"))
    } else if (accept(":") && tokens.hasNext) {
      val name = tokens.next().text
      named.getOrElse(name, throwUnbound(s":$name"))
    } else throwUnexpected(expected)
  }

  /** Consumes `words` if the first of them is next. The others must then follow. */
  private def accept(words: String*): Boolean =
    tokens.headOption.exists(_.is(words.head)) && { expect(words: _*); true }

  private def expect(words: String*): Unit =
    for (word <- words)
      if (tokens.headOption.exists(_.is(word))) tokens.next() else throwUnexpected(word)

  private def throwUnexpected(expected: String): Nothing = {
    val actual = tokens.headOption.fold("the statement ends") { token =>
      s"line ${getLineNumber(token)} has ${token.text.linesIterator.next().take(40)}"
    }
    throw new InvalidStatementException(s"Expected $expected, but $actual.")
  }

  private def getLineNumber(token: Token) = 1 + sql.view.take(token.start).count(_ == '\n')
}

private object CreateStatementParser {
  private val Languages = Seq("TYPESCRIPT", "JAVASCRIPT")

  def matches(sql: String): Boolean = {
    val firstTokens = Tokenizer.tokenize(sql).take(5).toSeq
    firstTokens.headOption.exists(_.is("CREATE")) &&
    firstTokens
      .drop(1)
      .find(token => !Seq("OR", "REPLACE", "TEMP", "TEMPORARY").exists(token.is))
      .exists(token => token.is("FUNCTION") || token.is("FUNCTIONS")) &&
    hasLanguageClause(Tokenizer.tokenize(sql))
  }

  def isLanguageClause(pair: Seq[Token]): Boolean =
    pair.head.is("LANGUAGE") && Languages.exists(pair.last.is)

  /** A string is not unquoted by Spark's parser, which would substitute variables in it. */
  def unquoteCode(token: Token): Array[Byte] =
    (if (token.isDollarQuoted) token.dollarQuotedContent
     else ParserUtils.unescapeSQLString(token.text))
      .getBytes(UTF_8)

  /** In a SQL function's parameters or body, `language typescript` would be two identifiers. */
  private def hasLanguageClause(tokens: Iterator[Token]): Boolean = {
    var depth = 0
    val topLevel = tokens.filter { token =>
      depth += getDepthChange(token, "(", ")")
      depth == 0
    }
    topLevel.takeWhile(!_.is("RETURN")).sliding(2).exists(isLanguageClause)
  }

  private def getDepthChange(token: Token, opening: String, closing: String): Int =
    if (token.is(opening)) 1 else if (token.is(closing)) -1 else 0
}
