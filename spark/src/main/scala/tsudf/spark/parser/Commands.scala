package tsudf.spark.parser

import org.apache.spark.sql.{Row, SparkSession}
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeReference}
import org.apache.spark.sql.catalyst.types.DataTypeUtils.toAttributes
import org.apache.spark.sql.execution.command.LeafRunnableCommand
import org.apache.spark.sql.types.StringType
import tsudf.spark.InvalidStatementException
import tsudf.spark.catalog.{FunctionDescriptor, ModuleLoader}
import tsudf.spark.session.{SessionFunctions, SignatureRows, TsudfSessionState}

/** Source or a bundle. A plan shows only its size, so that the code does not fill Spark's UI. */
final class Code(val bytes: Array[Byte]) {
  override def toString: String = s"${bytes.length} bytes of code"
}

/** `CREATE FUNCTIONS`. `source` is a location or the code in the statement. */
final case class CreateFunctions(source: Either[String, Code], prefix: String, replace: Boolean)
    extends LeafRunnableCommand {
  def run(session: SparkSession): Seq[Row] = {
    new SessionFunctions(session).registerTemporary(loadFunctions(session), replace)
    Nil
  }

  def loadFunctions(session: SparkSession): Seq[FunctionDescriptor] = {
    val settings = TsudfSessionState.of(session).getSettings(session.sessionState.conf)
    val bundle = source.fold(
      ModuleLoader.loadFile(_, session.sessionState.newHadoopConf(), settings),
      code => ModuleLoader.loadCode(code.bytes, settings))
    bundle
      .broadcastFunctions(session.sparkContext)
      .map(function => function.copy(name = prefix + function.name))
  }
}

/**
 * `CREATE FUNCTIONS … REPLACING :names RETURNING SIGNATURES`, with which the Python package registers
 * a module. Even without `OR REPLACE`, it replaces the functions in `replaceableNames`, which are
 * those of the module's previous registration, and drops those that the module no longer has.
 * `:names` has one on each line.
 */
final case class CreateFunctionsReturningSignatures(
    command: CreateFunctions,
    replaceableNames: Seq[String],
    override val output: Seq[Attribute] = toAttributes(SignatureRows.schema))
    extends LeafRunnableCommand {
  def run(session: SparkSession): Seq[Row] = {
    val (registry, functions) = (new SessionFunctions(session), command.loadFunctions(session))
    def isReplaceable(name: String) =
      command.replace || replaceableNames.exists(_.equalsIgnoreCase(name))
    for (name <- functions.map(_.name) if registry.isTemporary(name) && !isReplaceable(name))
      throw new InvalidStatementException(
        s"The function $name already exists. Pass replace=True to replace it, or a prefix.")
    registry.registerTemporary(functions, replace = true)
    replaceableNames
      .filterNot(name => functions.exists(_.name.equalsIgnoreCase(name)))
      .foreach(registry.dropTemporary)
    functions.map(SignatureRows.toRow)
  }
}

/**
 * `CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT UPLOAD :part`, with which tsudf's client sends a
 * large bundle in parts. `part` is the header and any of the other lines. The result has the hash of
 * each chunk that the driver still lacks. Once there is none, the header alone can follow `AS`.
 */
final case class UploadBundlePart(
    part: Code,
    override val output: Seq[Attribute] = Seq(
      AttributeReference("hash", StringType, nullable = false)()))
    extends LeafRunnableCommand {
  def run(session: SparkSession): Seq[Row] = ModuleLoader.uploadPart(part.bytes).map(Row(_))
}

/** `CREATE FUNCTION` with an inline body. */
final case class CreateFunction(
    declaration: InlineDeclaration,
    body: Code,
    replace: Boolean,
    ifNotExists: Boolean)
    extends LeafRunnableCommand {
  override protected def stringArgs: Iterator[Any] = Iterator(declaration.name, body)

  def run(session: SparkSession): Seq[Row] = {
    val functions = new SessionFunctions(session)
    if (!(ifNotExists && functions.isTemporary(declaration.name))) {
      val parameters = declaration.resolveParameters(session)
      val settings = TsudfSessionState.of(session).getSettings(session.sessionState.conf)
      val function = ModuleLoader
        .loadInlineBody(declaration.toSignature, body.bytes, settings)
        .broadcastFunctions(session.sparkContext)
        .head
        .copy(
          parameters = parameters,
          results = declaration.storedResults,
          declaredResultTypes = declaration.results.map(_.dataType))
      functions.registerTemporary(Seq(function), replace)
    }
    Nil
  }
}

final class Secret(val value: String) {
  override def toString: String = "*********(redacted)"
}

/** `SET` for a secret. Spark's own command would show the value in its plan. */
final case class SetSecret(key: String, secret: Secret, override val output: Seq[Attribute])
    extends LeafRunnableCommand {
  def run(session: SparkSession): Seq[Row] = {
    session.conf.set(key, secret.value)
    Seq(Row(key, secret.toString))
  }
}
