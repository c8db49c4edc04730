package tsudf.spark.session

import java.util.Locale

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.analysis.{FunctionRegistry, TableFunctionRegistry}
import org.apache.spark.sql.catalyst.expressions.{Expression, ExpressionInfo}
import org.apache.spark.sql.tsudf.Internals.builtinIdentifier
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.{FunctionDescriptor, StaticModules}
import tsudf.spark.catalog.kinds.{ExpressionKind, RelationKind, SourceKind}
import tsudf.spark.client.Workers
import tsudf.spark.datasource.SparkRedaction

/** Reads and changes the TypeScript functions in a session's function registries. */
final class SessionFunctions(session: SparkSession) {
  import SessionFunctions._

  private val state = TsudfSessionState.of(session)
  private val scalarRegistry = session.sessionState.functionRegistry
  private val tableRegistry = session.sessionState.tableFunctionRegistry
  private val registries = Seq(scalarRegistry, tableRegistry)

  def listAll(): Seq[FunctionDescriptor] = {
    registerServedFunctions()
    registries
      .flatMap(registry => registry.listFunction().flatMap(registry.lookupFunctionBuilder(_)))
      .collect { case builder: UdfBuilder[_] => builder.function.descriptor }
      .sortBy(_.name)
  }

  /** The function that SQL calls by `name` in a FROM clause. */
  def find(name: String): Option[SessionFunction] = {
    registerDefaults()
    findRegistered(name).orElse { registerServedFunctions(); findRegistered(name) }
  }

  /** Like `find`, without a request to a remote worker. */
  def findRegistered(name: String): Option[SessionFunction] =
    Seq(builtinIdentifier(name), temporaryIdentifier(name))
      .flatMap(tableRegistry.lookupFunctionBuilder(_))
      .collectFirst { case builder: UdfBuilder[_] => builder.function }

  /** Registers the system tables and the static modules, unless the session has them already. */
  def registerDefaults(): Unit = state.synchronized {
    if (!SystemTables.names.forall(isPermanent)) {
      StaticModules.functions.foreach(registerPermanent)
      scalarRegistry.registerFunction(
        builtinIdentifier(EncodedLiteral.FunctionName),
        createInfo("tsudf function", EncodedLiteral.FunctionName, EncodedLiteral.Usage),
        EncodedLiteral.build(_)
      )
      for (name <- SystemTables.names)
        tableRegistry.registerFunction(
          builtinIdentifier(name),
          createInfo("tsudf table", name, SystemTables.getUsage(name)),
          SystemTables.createBuilder(name, state.sessionKey))
    }
  }

  def registerServedFunctions(): Unit = if (Workers.isExternal) state.synchronized {
    state.getServedFunctions(session.sessionState.conf).foreach(registerPermanent)
  }

  /** Registers all of `functions`, or throws and registers none. */
  def registerTemporary(functions: Seq[FunctionDescriptor], replace: Boolean): Unit = {
    registerServedFunctions()
    scalarRegistry.synchronized {
      checkNames(functions.map(_.name), isPermanent)
      for (function <- functions if !replace && isTemporary(function.name))
        throw new InvalidStatementException(
          s"The function ${function.name} already exists. Use CREATE OR REPLACE.")
      for (function <- functions)
        register(
          temporaryIdentifier(function.name),
          SessionFunction(function, Some(state.sessionKey)))
    }
    Workers.prestartIfLocal()
  }

  def dropTemporary(name: String): Unit =
    registries.foreach(_.dropFunction(temporaryIdentifier(name)))

  def isTemporary(name: String): Boolean =
    registries.exists(_.functionExists(temporaryIdentifier(name)))

  def isPermanent(name: String): Boolean =
    registries.exists(_.functionExists(builtinIdentifier(name)))

  def isUnknown(nameParts: Seq[String]): Boolean = nameParts match {
    case Seq(name) =>
      !isPermanent(name) && !isTemporary(name) &&
      !session.sessionState.catalog.isPersistentFunction(FunctionIdentifier(name))
    case _ => false
  }

  /** The function is registered as a built-in, since a permanent view cannot use a temporary one. */
  private def registerPermanent(function: FunctionDescriptor): Unit = {
    checkNames(Seq(function.name), isBuiltin)
    if (!isPermanent(function.name))
      register(builtinIdentifier(function.name), SessionFunction(function, ownerKey = None))
  }

  private def register(identifier: FunctionIdentifier, function: SessionFunction): Unit = {
    val descriptor = function.descriptor
    val info = createInfo(
      s"TypeScript ${descriptor.kind.name} function from ${descriptor.module.sourceName}",
      descriptor.name,
      Seq(descriptor.signature, descriptor.comment).filter(_.nonEmpty).mkString(" - ")
    )
    registries.foreach(_.dropFunction(identifier))
    if (descriptor.kind == SourceKind)
      SparkRedaction.addSource(session.sessionState.conf, descriptor.name)
    else if (descriptor.kind.isInstanceOf[RelationKind] || descriptor.constants.nonEmpty ||
      descriptor.parameters.exists(_.isNamed))
      SparkRedaction.addKnownFunctions(session.sessionState.conf, Seq(descriptor.name))
    descriptor.kind match {
      case kind: ExpressionKind =>
        scalarRegistry.registerFunction(identifier, info, new UdfBuilder(function, kind.buildCall))
      case kind: RelationKind =>
        tableRegistry.registerFunction(identifier, info, new UdfBuilder(function, kind.buildCall))
    }
  }
}

/** The registry entry of `function`. Spark's analyzer applies it to the arguments of each call. */
private final class UdfBuilder[T](
    val function: SessionFunction,
    buildCall: (SessionFunction, Seq[Expression]) => T)
    extends (Seq[Expression] => T) {
  def apply(arguments: Seq[Expression]): T = buildCall(function.forNewMention, arguments)
}

object SessionFunctions {
  def checkStaticNames(names: Seq[String]): Unit = checkNames(names, isBuiltin)

  private def createInfo(className: String, name: String, usage: String): ExpressionInfo =
    new ExpressionInfo(className, null, name, usage, "", "", "", "", "", "", "scala_udf")

  private def temporaryIdentifier(name: String) =
    FunctionIdentifier(name, Some("session"), Some("system"))

  private def isBuiltin(name: String): Boolean =
    (SystemTables.names + EncodedLiteral.FunctionName).contains(name.toLowerCase(Locale.ROOT)) ||
      Seq(FunctionRegistry.builtin, TableFunctionRegistry.builtin)
        .exists(_.functionExists(builtinIdentifier(name)))

  private def checkNames(names: Seq[String], isReserved: String => Boolean): Unit = {
    for (duplicates <- names.groupBy(_.toLowerCase(Locale.ROOT)).values if duplicates.size > 1)
      throw new InvalidStatementException(
        s"${duplicates.mkString(" and ")} are the same name to Spark. Rename one.")
    for (name <- names if isReserved(name)) {
      val existing =
        if (isBuiltin(name)) "a built-in function" else "a function that every session has"
      throw new InvalidStatementException(
        s"$name is the name of $existing, which Spark would call instead. " +
          "Rename it, or register its module with a PREFIX.")
    }
  }
}
