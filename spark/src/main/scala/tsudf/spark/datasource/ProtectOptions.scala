package tsudf.spark.datasource

import scala.util.Try

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.{InternalRow, QueryPlanningTracker, TableIdentifier}
import org.apache.spark.sql.catalyst.analysis.{
  UnresolvedExtractValue,
  UnresolvedTable,
  UnresolvedTableValuedFunction
}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern.UNRESOLVED_TABLE_VALUED_FUNCTION
import org.apache.spark.sql.execution.command.CreateViewCommand
import org.apache.spark.sql.execution.datasources.CreateTempViewUsing
import org.apache.spark.sql.types.{BooleanType, DataType, NullType, NumericType, StringType}
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.catalog.kinds.SourceKind
import tsudf.spark.session.SessionFunctions

/** A literal in an argument of a source. No plan or error shows its value. */
final case class HiddenLiteral(literal: Literal) extends LeafExpression with CodegenFallback {
  def dataType: DataType = literal.dataType
  def nullable: Boolean = literal.nullable
  override def foldable: Boolean = true
  def eval(input: InternalRow): Any = literal.value
  override def toString: String = Credentials.Mask
  override def sql: String = toString
}

/**
 * Keeps options out of the catalog and out of analysis errors, which Spark logs without redaction.
 * It runs before resolution, because Spark appends the plan to an error from a later check.
 */
final class ProtectOptions(session: SparkSession) extends Rule[LogicalPlan] {
  private lazy val functions = new SessionFunctions(session)

  def apply(plan: LogicalPlan): LogicalPlan = {
    val hidden = hideLiterals(plan)
    if (!plan.analyzed) checkCommand(hidden)
    hidden
  }

  private def hideLiterals(plan: LogicalPlan): LogicalPlan =
    plan.resolveOperatorsWithPruning(_.containsPattern(UNRESOLVED_TABLE_VALUED_FUNCTION)) {
      case call: UnresolvedTableValuedFunction if canBeSource(call) =>
        call.transformExpressionsUp {
          case literal: Literal if canBeCredential(literal.dataType) => HiddenLiteral(literal)
          // Spark requires a field's name to be a `Literal`.
          case UnresolvedExtractValue(child, HiddenLiteral(name)) =>
            UnresolvedExtractValue(child, name)
        }
      case node =>
        node.transformExpressions { case subquery: SubqueryExpression =>
          subquery.withNewPlan(hideLiterals(subquery.plan))
        }
    }

  private def checkCommand(command: LogicalPlan): Unit = command match {
    case view: CreateTempViewUsing if isTsudf(view.provider) =>
      checkOptionNames(view.options): Unit
    case table: V2CreateTablePlan =>
      table.productIterator.foreach {
        case spec: UnresolvedTableSpec if spec.provider.exists(isTsudf) => checkTable(table, spec)
        case _ =>
      }
    case SetTableProperties(table: UnresolvedTable, properties) =>
      checkNewProperties(table.multipartIdentifier, properties)
    case SetTableSerDeProperties(table: UnresolvedTable, _, Some(properties), _) =>
      checkNewProperties(table.multipartIdentifier, properties)
    case view: CreateViewCommand => analyzeSeparately(view.plan)
    case view: CreateView => checkStoredQuery("CREATE VIEW", view.query)
    case view: AlterViewAs => checkStoredQuery("ALTER VIEW", view.query)
    case cache: CacheTableAsSelect => checkStoredQuery("CACHE TABLE … AS", cache.plan)
    case function: CreateUserDefinedFunction =>
      for (body <- function.queryText ++ function.exprText.map(text => s"SELECT $text"))
        rejectCredentialsInCalls("CREATE FUNCTION", session.sessionState.sqlParser.parsePlan(body))
    case _ =>
  }

  private def checkTable(table: V2CreateTablePlan, spec: UnresolvedTableSpec): Unit = {
    val options = spec.optionExpression.options.filter(_._2 != null) ++
      spec.location.map("path" -> Literal(_))
    // `saveAsTable` has no options here, and a name may be an expression that is not resolved yet.
    val function = options.collectFirst {
      case (key, name: Literal) if key.equalsIgnoreCase("name") =>
        checkOptionNames(options.map(_._1 -> "").toMap.updated(key, name.toString))
    }
    rejectCredentials("CREATE TABLE", function, options ++ toLiterals(spec.properties))
  }

  private def checkNewProperties(name: Seq[String], properties: Map[String, String]): Unit = {
    val (catalog, options) = (session.sessionState.catalog, toLiterals(properties))
    val table = TableIdentifier(name.last, name.init.lastOption)
    if (Credentials.findAll(options).nonEmpty && TsudfDataSource.canBeInSessionCatalog(name) &&
      Try(catalog.getTableMetadata(table)).toOption.exists(_.provider.exists(isTsudf)))
      rejectCredentials("ALTER TABLE", None, options)
  }

  private def toLiterals(properties: Map[String, String]): Seq[(String, Literal)] =
    properties.toSeq.map { case (key, value) => key -> Literal(value) }

  /** The plan of a command that fails while it runs is logged with all of its options. */
  private def checkOptionNames(options: Map[String, String]): FunctionDescriptor = {
    val (name, others) = options.partition(_._1.equalsIgnoreCase("name"))
    val function = TsudfDataSource.findFunction(session, name.values.mkString).descriptor
    ConnectorOptions.checkNames(function, others.keys)
    function
  }

  private def checkStoredQuery(statement: String, query: LogicalPlan): Unit = {
    rejectCredentialsInCalls(statement, query)
    analyzeSeparately(query)
  }

  /** Throws an error in `query` without the enclosing command, which has the query's text. */
  private def analyzeSeparately(query: LogicalPlan): Unit =
    if (listCalls(query).exists(canBeSource))
      session.sessionState.analyzer.executeAndCheck(query, new QueryPlanningTracker): Unit

  private def rejectCredentialsInCalls(statement: String, query: LogicalPlan): Unit =
    for (call <- listCalls(query); source <- findSource(call)) {
      val options = call.functionArgs.collect { case NamedArgumentExpression(name, value) =>
        name -> value
      }
      rejectCredentials(statement, Some(source), options)
    }

  private def rejectCredentials(
      statement: String,
      function: Option[FunctionDescriptor],
      options: Seq[(String, Expression)]): Unit = {
    def isNumberOrFlag(name: String) = function.exists(_.constants.exists { option =>
      option.name.equalsIgnoreCase(name) && !canBeCredential(option.dataType)
    })
    for ((name, value) <- options if !isNumberOrFlag(name) && hasCredential(name, value))
      throw new InvalidStatementException(
        s"$statement would store the credential in the option `$name` as plain text. Use " +
          "CREATE TEMPORARY VIEW, or read the credential in the function with task().secret(name).")
  }

  private def hasCredential(name: String, value: Expression): Boolean = {
    val literals = value.collect {
      case literal: Literal => literal
      case HiddenLiteral(literal) => literal
    }
    // In `map` and `named_struct`, a key is the literal before its value.
    val keys = literals.map(key => if (key.dataType.isInstanceOf[StringType]) s"$key" else "")
    Credentials.findAll(literals.map(name -> _) ++ keys.zip(literals.drop(1))).nonEmpty
  }

  private def listCalls(plan: LogicalPlan): Seq[UnresolvedTableValuedFunction] =
    plan.collectWithSubqueries {
      case call: UnresolvedTableValuedFunction => Seq(call)
      case node: UnresolvedWith => node.innerChildren.flatMap(listCalls)
    }.flatten

  /** An unknown function may be a misspelled or unregistered source. */
  private def canBeSource(call: UnresolvedTableValuedFunction): Boolean =
    findSource(call).nonEmpty || functions.isUnknown(call.name)

  private def findSource(call: UnresolvedTableValuedFunction): Option[FunctionDescriptor] =
    functions.findRegistered(call.name.last).map(_.descriptor).filter(_.kind == SourceKind)

  private def isTsudf(provider: String): Boolean =
    provider.equalsIgnoreCase(TsudfDataSource.ShortName)

  private def canBeCredential(dataType: DataType): Boolean = dataType match {
    case _: NumericType | BooleanType | NullType => false
    case _ => true
  }
}
