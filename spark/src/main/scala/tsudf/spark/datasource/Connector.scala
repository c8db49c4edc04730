package tsudf.spark.datasource

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{DataType, StructType}
import tsudf.spark.TsudfException
import tsudf.spark.analysis.SignatureResolver
import tsudf.spark.arrow.{BatchCodec, ByteSlice, EncodedBatch, Schemas}
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}
import tsudf.spark.catalog.kinds.SourceKind
import tsudf.spark.client.{SharedBlob, StreamRequest}
import tsudf.spark.proto.{Call, CallInput, CallList, CallMode, StageList, StreamParameters}
import tsudf.spark.runner.TaskStream
import tsudf.spark.session.{SessionFunction, TsudfSessionState}

/**
 * A source or a sink with the values of its options. Its text form is only the function's name, so
 * that no plan, progress report or log shows an option.
 *
 * @param options
 *   a value for each of the function's constants
 */
final class Connector private (val function: SessionFunction, @transient options: Seq[Literal])
    extends Serializable {
  private val optionsBlob = Option.when(options.nonEmpty)(
    SharedBlob.inline(BatchCodec.encodeValues(options.map(_.dataType), options.map(_.value))))

  def descriptor: FunctionDescriptor = function.descriptor

  /** The columns of a source, with MLlib's type for each ML vector. */
  def resultSchema: StructType = StructType(
    descriptor.results.zipWithIndex.map { case (column, index) =>
      descriptor.declaredResultTypes
        .lift(index)
        .fold(column)(dataType => column.copy(dataType = dataType))
    })

  def isStreamingSource: Boolean = descriptor.kind == SourceKind && descriptor.stateType.nonEmpty

  /** Adds the settings of `session`, unless the function has some. Credentials become secrets. */
  def bindTo(session: SparkSession): Connector =
    if (function.boundSettings.isDefined) this
    else {
      val settings =
        TsudfSessionState.of(session).bind(function, session.sessionState.conf).settings
      val credentials = Credentials.findAll(descriptor.constants.map(_.name).zip(options))
      val secrets = settings.secrets ++ credentials.zipWithIndex.map { case (value, index) =>
        s"option $index" -> value
      }
      new Connector(function.copy(boundSettings = Some(settings.withSecrets(secrets))), options)
    }

  def bindToActiveSession(): Connector = bindTo(org.apache.spark.sql.classic.SparkSession.active)

  /** Computes a `returns` function, or replaces `t.any` by the types of the sink's `input`. */
  def resolveTypes(input: Seq[Parameter]): Connector = {
    val resolved =
      SignatureResolver.resolve(bindToActiveSession().function, options)(_.copy(parameters = input))
    new Connector(function.copy(descriptor = resolved.descriptor), options)
  }

  /** The request for a stream with one call. `call` has the mode, and the fields for that mode. */
  def createRequest(
      call: Call,
      inputTypes: Seq[DataType],
      outputTypes: Seq[DataType]): StreamRequest = {
    val fullCall = call.toBuilder
      .setModuleHash(descriptor.module.hash)
      .setExportName(descriptor.exportName)
      .setSqlName(descriptor.name)
      .setResolvedTypes(descriptor.resolvedTypes)
      .setConstantsHash(optionsBlob.fold("")(_.hash))
      .addAllInputs(inputTypes.indices.map(CallInput.newBuilder.setColumn(_).build).asJava)
    val stage = CallList.newBuilder
      .addCalls(fullCall)
      .setInputSchema(Schemas.encodeColumns(inputTypes))
      .setOutputSchema(Schemas.encodeColumns(outputTypes))
    new StreamRequest(
      function.settings,
      StreamParameters.newBuilder
        .setStages(StageList.newBuilder.addStages(stage))
        .build
        .toByteString,
      (descriptor.module.blob ++ optionsBlob).toVector,
      Vector(descriptor.name),
      carriesBatches = true,
      isPolled = call.getMode == CallMode.CALL_MODE_GET_LATEST_OFFSET
    )
  }

  /** Starts a call whose input is the one row `arguments`. The caller must close the stream. */
  def startCall(call: Call, arguments: Seq[Literal], outputTypes: Seq[DataType]): TaskStream = {
    val inputTypes = arguments.map(_.dataType)
    val row = BatchCodec.encodeValues(inputTypes, arguments.map(_.value))
    val stream = new TaskStream(createRequest(call, inputTypes, outputTypes), Map.empty)
    stream.send(new EncodedBatch(Seq(ByteSlice.of(row))))
    stream.finish()
    stream
  }

  /**
   * Calls a method on the driver's behalf, and returns the values of its response. If the worker
   * fails, the method may have run, so it is called again only if `isRepeatable` is true.
   */
  def callMethod(
      call: Call,
      arguments: Seq[Literal],
      resultType: Option[DataType] = None,
      isRepeatable: Boolean = true): Seq[Any] = {
    def attempt(remainingCount: Int): Seq[Any] =
      try callOnce(call, arguments, resultType)
      catch {
        case error: TsudfException if remainingCount > 0 && !error.isFunctionError =>
          attempt(remainingCount - 1)
      }
    attempt(if (isRepeatable) Connector.MaxRetryCount else 0)
  }

  private def callOnce(call: Call, arguments: Seq[Literal], resultType: Option[DataType]) = {
    val stream = startCall(call, arguments, resultType.toSeq)
    val values = Vector.newBuilder[Any]
    try
      for (batch <- Iterator.unfold(())(_ => stream.receive().map(_ -> ()));
        dataType <- resultType) {
        val copy = InterpretedUnsafeProjection.createProjection(
          Seq(BoundReference(0, dataType, nullable = true)))
        val rows = batch.readColumnarBatch(Seq(dataType)).rowIterator.asScala
        values ++= rows.map(copy(_).copy().get(0, dataType))
      }
    finally stream.close()
    values.result()
  }

  private def identity = (function, optionsBlob.map(_.hash))

  override def equals(other: Any): Boolean = other match {
    case connector: Connector => connector.identity == identity
    case _ => false
  }

  // A hash code of the options could confirm a guess at a credential.
  override def hashCode: Int = descriptor.hashCode

  override def toString: String = descriptor.name
}

object Connector {
  private val MaxRetryCount = 2

  /** A sink with `t.any` is resolved later, when its input is known. */
  def apply(function: SessionFunction, options: Seq[Literal]): Connector = {
    val connector = new Connector(function, options)
    if (function.descriptor.hasComputedTypes) connector.resolveTypes(Nil) else connector
  }

  private[datasource] def createCall(mode: CallMode): Call.Builder = Call.newBuilder.setMode(mode)
}
