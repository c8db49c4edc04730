package tsudf.spark.runner

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import com.google.protobuf.UnsafeByteOperations
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeMap, Expression, Literal}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{BooleanType, DataType, LongType}
import tsudf.spark.arrow.{BatchCodec, Schemas}
import tsudf.spark.client.{SharedBlob, StreamRequest}
import tsudf.spark.expressions.{BatchedUdfCall, UdfExpression}
import tsudf.spark.optimizer.steps.CallSites
import tsudf.spark.proto.{
  Call,
  CallInput,
  CallList,
  MicroBatch,
  ShownKey,
  StageList,
  StreamParameters
}

/**
 * Lays the calls of one stage out as columns and a `CallList`. An input that repeats is sent once,
 * and one that is another call's result stays in the worker.
 *
 * @param calls
 *   each call with the attribute that names its result. Their inputs are columns or literals.
 * @param isRequested
 *   true for a result that the responses must have
 */
final class StageLayout(
    calls: Seq[(BatchedUdfCall, Attribute)],
    isRequested: Attribute => Boolean = _ => true) {
  private val inputColumnIndexes = new IndexMap[(Expression, DataType)]
  private val literalIndexes = new IndexMap[(Literal, DataType)]
  private val callIndexes = AttributeMap(calls.map(_._2).zipWithIndex)
  private val callList = CallList.newBuilder

  private val protoCalls = calls.map { case (call, result) =>
    val builder = Call.newBuilder
      .setMode(call.mode)
      .setModuleHash(call.descriptor.module.hash)
      .setExportName(call.descriptor.exportName)
      .setSqlName(call.name)
      .addAllInputs(call.arguments.lazyZip(call.inputTypes).map(toInput).asJava)
      .addAllNullGuards(call.nullGuards.map(guard => toInput(guard, guard.dataType)).asJava)
      .setIntermediate(!isRequested(result))
      .setNullOnError(call.nullOnError)
      .setResolvedTypes(call.descriptor.resolvedTypes)
    call.guard.foreach(guard => builder.setGuardColumn(getColumnIndex(guard, BooleanType)))
    builder
  }

  /** The results that the responses have, in the order of their columns. */
  val results: Seq[Attribute] = calls.map(_._2).filter(isRequested)

  val responseTypes: Seq[DataType] =
    calls.filter(call => isRequested(call._2)).flatMap(_._1.responseTypes)

  val flowLimits: FlowLimits = calls
    .map { case (call, _) => call.descriptor.kind.getFlowLimits(call.descriptor) }
    .reduce(_ max _)

  def setGroupColumn(column: Expression): this.type = {
    callList.setGroupColumn(getColumnIndex(column, column.dataType)); this
  }

  def addShownKey(name: String, column: Expression): Unit = callList.addShownKeys(
    ShownKey.newBuilder.setName(name).setColumn(getColumnIndex(column, column.dataType))): Unit

  def setFrameColumns(frameEnd: Expression, frameSize: Option[Expression]): this.type = {
    callList.setFrameEndColumn(getColumnIndex(frameEnd, LongType))
    frameSize.foreach(column => callList.setFrameSizeColumn(getColumnIndex(column, LongType)))
    this
  }

  def setMicroBatch(clocks: MicroBatch): this.type = { callList.setMicroBatch(clocks); this }

  /** Which fields of a row to send. `getOrdinal` returns the field of a column. */
  def bindInput(
      getOrdinal: Expression => Int,
      passThroughColumns: Seq[Attribute] = Nil): InputLayout = {
    def isCallResult(input: Expression) = findCallIndex(input).isDefined
    val conditions = calls.map(_._1).flatMap { call =>
      val required = call.arguments.zip(call.requiredInputs).collect { case (input, true) =>
        input
      } ++ call.nullGuards
      // A call that requires another's result runs only where that one does.
      Option.unless(required.exists(isCallResult)) {
        CallCondition(
          call.guard.map(getOrdinal),
          required.filterNot(_.isInstanceOf[Literal]).map(getOrdinal).toVector)
      }
    }
    InputLayout(
      inputColumnIndexes.keys.map { case (column, dataType) => getOrdinal(column) -> dataType },
      passThroughColumns.map(column => getOrdinal(column) -> column.dataType).toVector,
      conditions.distinct.toVector
    )
  }

  private def udfCalls: Seq[BatchedUdfCall] = calls.map(_._1)

  private def toProto(getConstantsHash: BatchedUdfCall => String): CallList = {
    val builder = callList.clone
      .setInputSchema(Schemas.encodeColumns(inputColumnIndexes.keys.map(_._2)))
      .setOutputSchema(Schemas.encodeColumns(responseTypes))
    for ((call, protoCall) <- udfCalls.zip(protoCalls))
      builder.addCalls(
        if (call.constants.isEmpty) protoCall
        else protoCall.setConstantsHash(getConstantsHash(call)))
    val (literals, types) = literalIndexes.keys.unzip
    if (literals.nonEmpty)
      builder
        .setLiteralSchema(Schemas.encodeColumns(types))
        .setLiterals(
          UnsafeByteOperations.unsafeWrap(BatchCodec.encodeValues(types, literals.map(_.value))))
    builder.build
  }

  private def findCallIndex(input: Expression): Option[Int] =
    Some(input).collect { case column: Attribute => column }.flatMap(callIndexes.get)

  private def getColumnIndex(column: Expression, dataType: DataType): Int =
    inputColumnIndexes.getOrAssign(column -> Internals.asNullable(dataType))

  private def toInput(input: Expression, dataType: DataType): CallInput =
    ((input, findCallIndex(input)) match {
      case (_, Some(index)) => CallInput.newBuilder.setCall(index)
      case (literal: Literal, _) =>
        CallInput.newBuilder.setLiteral(literalIndexes.getOrAssign(literal -> dataType))
      case _ => CallInput.newBuilder.setColumn(getColumnIndex(input, dataType))
    }).build
}

object StageLayout {

  /**
   * The request for a stream that runs `stages`. This evaluates the constants, so their subqueries
   * must have run. `share` turns each set of constants into a blob.
   */
  def createRequest(
      stages: Seq[StageLayout],
      isRecoverable: Boolean,
      share: Array[Byte] => SharedBlob): StreamRequest = {
    val constantBlobs = mutable.LinkedHashMap.empty[(Seq[DataType], Seq[Expression]), SharedBlob]
    def getConstantsHash(call: BatchedUdfCall) = {
      val types = call.descriptor.constants.map(_.dataType)
      def values = UdfExpression.evaluateConstants(call.descriptor, call.constants).map(_.value)
      constantBlobs
        .getOrElseUpdate((types, call.constants), share(BatchCodec.encodeValues(types, values)))
        .hash
    }
    val stageList = StageList.newBuilder.setRecoverable(isRecoverable)
    stages.foreach(stage => stageList.addStages(stage.toProto(getConstantsHash)))
    val calls = stages.flatMap(_.udfCalls)
    require(CallSites.canShareStream(calls), "The calls of one stream must have the same settings.")
    new StreamRequest(
      calls.head.function.settings,
      StreamParameters.newBuilder.setStages(stageList).build.toByteString,
      (calls.flatMap(_.descriptor.module.blob) ++ constantBlobs.values).distinctBy(_.hash).toVector,
      calls.map(_.name).distinct.toVector,
      carriesBatches = true
    )
  }
}

/** Assigns consecutive indexes to distinct keys. */
private final class IndexMap[K] {
  private val indexes = mutable.LinkedHashMap.empty[K, Int]

  def getOrAssign(key: K): Int = indexes.getOrElseUpdate(key, indexes.size)
  def keys: Seq[K] = indexes.keys.toVector
}
