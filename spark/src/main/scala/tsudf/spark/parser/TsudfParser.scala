package tsudf.spark.parser

import java.util.UUID

import scala.collection.mutable

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.{FunctionIdentifier, TableIdentifier}
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.parser.{ParameterContext, ParserInterface}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.command.SetCommand
import org.apache.spark.sql.tsudf.SparkShim
import org.apache.spark.sql.types.{DataType, StructType}
import tsudf.spark.{InvalidStatementException, Settings}
import tsudf.spark.datasource.SparkRedaction
import tsudf.spark.session.SecretVault

/** Parses the statements that contain TypeScript, and passes all others to `delegate` unchanged. */
final class TsudfParser(session: SparkSession, protected val delegate: ParserInterface)
    extends SparkShim.ParserAdditions {
  def parsePlan(sql: String): LogicalPlan = parse(sql, None, delegate.parsePlan(sql))

  override def parsePlanWithParameters(sql: String, parameters: ParameterContext): LogicalPlan =
    parse(sql, Some(parameters), delegate.parsePlanWithParameters(sql, parameters))

  private def parse(sql: String, parameters: Option[ParameterContext], sparkPlan: => LogicalPlan) =
    if (!CreateStatementParser.matches(sql))
      hideSecret(parseWithRedaction(sql, parameters.nonEmpty, sparkPlan))
    else if (Settings.SqlEnabled.value) new CreateStatementParser(sql, delegate, parameters).parse()
    else
      throw new InvalidStatementException(
        s"This Spark does not let sessions add TypeScript: ${Settings.SqlEnabled.key} is false.")

  private def parseWithRedaction(sql: String, hasParameters: Boolean, plan: => LogicalPlan) = {
    val state = session.sessionState
    // Spark has no hook for the registration of a Python or SQL table function.
    SparkRedaction.addKnownFunctions(
      state.conf,
      state.tableFunctionRegistry.listFunction().map(_.funcName))
    state.conf.stringRedactionPattern
      .fold(plan)(new StatementRedaction(_).parse(sql, hasParameters, plan))
  }

  private def hideSecret(plan: LogicalPlan): LogicalPlan = plan match {
    case SetCommand(Some((key, Some(value)))) if SecretVault.isSecretKey(key) =>
      SetSecret(key, new Secret(value), plan.output)
    case _ => plan
  }

  protected def replaceCodeWithPlaceholders(script: String): (String, String => String) = {
    val (result, codeByPlaceholder) =
      (new java.lang.StringBuilder, mutable.Map.empty[String, String])
    var (copiedLength, isTypeScript) = (0, false)
    for (pair @ Seq(previous, token) <- Tokenizer.tokenize(script).sliding(2).withPartial(false)) {
      isTypeScript = CreateStatementParser.isLanguageClause(pair) || isTypeScript && !token.is(";")
      if (isTypeScript && previous.is("AS") && (token.isDollarQuoted || token.isString)) {
        val placeholder = s"'${UUID.randomUUID}${if (token.isClosed) "'" else ""}"
        codeByPlaceholder(placeholder) = SqlShell.protectCode(token)
        result.append(script, copiedLength, token.start).append(placeholder)
        copiedLength = token.end
      }
    }
    result.append(script, copiedLength, script.length)
    val restoreCode = (statement: String) =>
      codeByPlaceholder.foldLeft(statement) { case (text, (placeholder, code)) =>
        text.replace(placeholder, code)
      }
    (result.toString, restoreCode)
  }

  def parseExpression(sql: String): Expression = delegate.parseExpression(sql)
  def parseQuery(sql: String): LogicalPlan =
    parseWithRedaction(sql, hasParameters = false, delegate.parseQuery(sql))
  def parseTableIdentifier(sql: String): TableIdentifier = delegate.parseTableIdentifier(sql)
  def parseFunctionIdentifier(sql: String): FunctionIdentifier =
    delegate.parseFunctionIdentifier(sql)
  def parseMultipartIdentifier(sql: String): Seq[String] = delegate.parseMultipartIdentifier(sql)
  def parseRoutineParam(sql: String): StructType = delegate.parseRoutineParam(sql)
  def parseTableSchema(sql: String): StructType = delegate.parseTableSchema(sql)
  def parseDataType(sql: String): DataType = delegate.parseDataType(sql)
}
