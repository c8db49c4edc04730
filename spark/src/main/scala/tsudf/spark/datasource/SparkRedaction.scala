package tsudf.spark.datasource

import java.util.regex.Pattern

import org.apache.spark.SparkConf
import org.apache.spark.sql.catalyst.analysis.TableFunctionRegistry
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.datasource.Credentials.{Keywords, NameEnd, Unquoted, UrlKey, UrlPassword}
import tsudf.spark.session.SystemTables

/**
 * Spark copies each statement and each Spark Connect request into its UI and its event log before
 * any plugin sees it, and prints some plans' options. This adds options to what it redacts. The text
 * may be truncated or malformed, so a match extends to its end.
 */
object SparkRedaction {
  private val TextKey = SQLConf.SQL_STRING_REDACTION_PATTERN.key
  private val Rest = "(?s:.*)"

  // A request's text form escapes quotes and line breaks.
  private val Quote = """\\*+['"`]"""
  private val Space = """(?:\s|\\[nrt])"""
  private val WordStart = """(?:\b|(?<=\\[nrt]))"""

  /** White space or a comment. */
  private val Gap = s"""(?:$Space|(?>--.{0,512}?(?:\\n|\\\\n)|/\\*(?s:.{0,512}?)\\*/))"""

  /** The positions at which options can have any name. Each form starts with a rare character. */
  private val PositionForms = Seq(
    // The values of a request's parameter markers, which follow the statement.
    s"""\\{(?<="\\s{1,64}(?:named_arguments|pos_arguments|args|pos_args) \\{)$Rest""",
    // A pipeline's sink has its options before its format.
    s"\\{(?<=sink_details \\{)$Rest",
    s""":(?<=(?:format|source|provider):) ?"?(?i:tsudf)\\b$Rest""",
    // The plan of CREATE TABLE has the options after the format.
    s"Some\\((?i:tsudf)\\),Map\\($Rest",
    s"(?i:USING$Space*+`?tsudf\\b)$Rest"
  )

  /** A credential that is recognized by its name, as in a call whose function name is misspelled. */
  private val NamedForms = {
    val afterName = Seq(
      """"\s++value(?:: [^\n]*| \{(?s:.*))""",
      s"(?:$Quote)?+$Space*+(?:=>|[=:])?+$Space*+$Quote[^\\n]*",
      s"$Quote,$Space*+$Quote[^\\n]*",
      s"(?:$Quote)?+$Space*+=>[^\\n]*",
      ":\\s*+(?i:bearer|basic) [^\\n]*",
      s"=$Unquoted"
    )
    Seq(s"$NameEnd(?:${afterName.mkString("|")})", UrlPassword, s"$UrlKey$Unquoted")
  }

  /** `addKnownFunctions` inserts names after this text. These keywords may precede a `(` too. */
  private val KnownNamesStart = "(?iu:VALUES|TABLE|IDENTIFIER|LATERAL|STREAM|UNNEST|"
  private val KnownName = s"$WordStart${KnownNamesStart}SELECT)"

  /** The call of a function that may be a misspelled, unregistered or remote source. */
  private val UnknownCallForms = {
    // A plan has a `'` before an unresolved function, and a `#` and a number after an attribute.
    val withNamedArgument =
      s"""\\((?=$Gap*+`?\\w++`?$Gap*+=>)(?<!$KnownName[`\\s]{0,8}\\()""" +
        """(?<!'\w{1,64}\()(?![^'"\n]{0,128}#\d)"""
    val keyword = s"$WordStart(?i:FROM|JOIN|LATERAL(?:$Gap++VIEW)?+)"
    val notInExpression =
      """(?<!(?i:DISTINCT\s{1,8}|(?:EXTRACT|TRIM|SUBSTR(?:ING)?|OVERLAY) ?\([^()]{1,64})FROM)"""
    val earlierTables = s"(?:[\\w.`]++(?:$Gap++(?i:AS$Gap++)?+\\w++)?+$Gap*+,$Gap*+){0,64}+"
    val name = s"(?:[\\w`]++\\.)*+`?+(?!$KnownName\\b)[\\p{L}\\w]++`?+"
    val withStringInFromClause =
      s"""$keyword$notInExpression$Gap++$earlierTables(?i:STREAM$Gap++)?+\\(*+$name$Gap*+""" +
        """\((?:[^()'"]++|\([^()'"]*+\)?+){0,64}+['"]"""
    Seq(withNamedArgument, withStringInFromClause).map(_ + Rest)
  }

  def configure(conf: SparkConf, sourceNames: Seq[String]): Unit = {
    // Spark searches the text of every plan, so most positions must fail on their first character.
    val forms = (PositionForms ++ NamedForms ++ UnknownCallForms).mkString("|")
    val builtinNames = TableFunctionRegistry.builtin.listFunction().map(_.funcName)
    val generalPattern = s"(?=(?i:[${Credentials.KeywordInitials}fju{(:?&]))(?:$forms)"
    val patterns = insertKnownNames(generalPattern, builtinNames ++ SystemTables.names) +:
      sourceNames.map(createCallPattern)
    conf.set(TextKey, (conf.getOption(TextKey) ++ patterns).mkString("|"))
    val optionNames = SQLConf.SQL_OPTIONS_REDACTION_PATTERN
    val configured = conf.get(optionNames.key, optionNames.defaultValueString)
    conf.set(optionNames.key, s"$configured|$Keywords|$UrlPassword|$UrlKey")
  }

  /** Redacts the arguments of the source `name` in the later statements of a session. */
  def addSource(conf: SQLConf, name: String): Unit = updatePattern(conf) { current =>
    val pattern = createCallPattern(name)
    if (current.contains(pattern)) current
    else Seq(current, pattern).filter(_.nonEmpty).mkString("|")
  }

  /** Stops redacting the calls of the functions `names`, except those of a source. */
  def addKnownFunctions(conf: SQLConf, names: Seq[String]): Unit =
    updatePattern(conf)(insertKnownNames(_, names))

  private def updatePattern(conf: SQLConf)(update: String => String): Unit = conf.synchronized {
    val current = conf.getConfString(TextKey, "")
    val updated = update(current)
    if (updated != current) conf.setConfString(TextKey, updated)
  }

  private def insertKnownNames(pattern: String, names: Seq[String]): String = {
    val alternatives = names.map(Pattern.quote(_) + "|").distinct.filterNot(pattern.contains)
    pattern.replace(KnownNamesStart, KnownNamesStart + alternatives.mkString)
  }

  private def createCallPattern(sourceName: String): String = {
    val name = s"(?iu:${Pattern.quote(sourceName)})"
    val forms = Seq(
      // A formatted plan has an operator's number in parentheses after a source's name.
      s"""\\((?<=(?:\\b|\\\\[nrt])$name[\\s\\\\`'")]{0,16}(?:\\\\n\\s{0,32})?\\()(?!\\d*+\\))$Rest""",
      // Comments between the name and its `(`.
      s"""(?:/\\*|--)(?<=(?:\\b|\\\\[nrt])$name[\\s`]{0,16}..)(?s:.{0,512}?)(?:\\*/|\\n|\\\\n)$Space*+\\($Rest""",
      s""""(?<=function_name: ")`?$name`?"$Rest""",
      s"\\[$name\\], \\[(?s:.*?)(?:\\], (?:true|false)|\\z)"
    )
    s"""(?=[("\\[/-])(?:${forms.mkString("|")})"""
  }
}
