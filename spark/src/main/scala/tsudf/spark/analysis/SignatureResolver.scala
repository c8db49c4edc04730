package tsudf.spark.analysis

import com.google.protobuf.ByteString
import org.apache.spark.sql.catalyst.expressions.{Expression, RuntimeReplaceable}
import org.apache.spark.sql.catalyst.trees.TreePattern.CURRENT_LIKE
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.StructField
import tsudf.spark.{InvalidStatementException, TsudfException}
import tsudf.spark.arrow.{BatchCodec, Layout, Schemas}
import tsudf.spark.catalog.{FunctionDescriptor, Parameter}
import tsudf.spark.client.{ControlRequests, SharedBlob}
import tsudf.spark.proto.{ControlRequest, DefaultValue, GroupOptions, Signature}
import tsudf.spark.session.{SessionFunction, TsudfSessionState}

/** Has the worker resolve the types of a polymorphic function for one call. */
object SignatureResolver {

  /**
   * Returns `function` without `AnyType`.
   *
   * @param constants
   *   the value of each of the function's constants
   * @param resolveInputs
   *   replaces `AnyType` in a descriptor's arguments or columns
   */
  def resolve(function: SessionFunction, constants: Seq[Expression])(
      resolveInputs: FunctionDescriptor => FunctionDescriptor): SessionFunction =
    if (!function.descriptor.isPolymorphic) function
    else {
      val declared = function.descriptor
      val call =
        resolveInputs(declared).copy(constants = resolveParameters(declared.constants, constants))
      for (input <- call.inputs if !Layout.isSupported(input.dataType))
        ArgumentBinder.throwInvalidCall(
          declared,
          s"t.any cannot take ${input.dataType.sql}, which tsudf has no type for. Use CAST.")
      val literals = if (declared.hasComputedTypes) encodeLiterals(call, constants) else Nil
      function.copy(descriptor =
        call.withResults(requestSignature(function, encodeCall(call, literals))))
    }

  def resolveParameters(parameters: Seq[Parameter], values: Seq[Expression]): Seq[Parameter] =
    parameters.lazyZip(values).map { (parameter, value) =>
      parameter.copy(dataType = AnyTypes.replace(parameter.dataType, value.dataType))
    }

  private def encodeLiterals(call: FunctionDescriptor, values: Seq[Expression]): Seq[DefaultValue] =
    call.constants.zip(values.map(expandReplaceable)).collect {
      case (constant, value) if value.foldable && !value.containsPattern(CURRENT_LIKE) =>
        val bytes = BatchCodec.encodeValues(Seq(constant.dataType), Seq(value.eval()))
        DefaultValue.newBuilder.setName(constant.name).setValue(ByteString.copyFrom(bytes)).build
    }

  private def expandReplaceable(value: Expression): Expression = value match {
    case replaceable: RuntimeReplaceable => expandReplaceable(replaceable.replacement)
    case _ => value.mapChildren(expandReplaceable)
  }

  private def encodeCall(call: FunctionDescriptor, literals: Seq[DefaultValue]): ByteString = {
    def encode(parameters: Seq[Parameter]) =
      Schemas.encode(parameters.map(p => StructField(p.name, Internals.asNullable(p.dataType))))
    val signature = Signature.newBuilder
      .setArguments(encode(call.parameters))
      .setConstants(encode(call.constants))
      .setGrouping(
        GroupOptions.newBuilder
          .setKeys(encode(call.grouping.keys))
          .setRight(encode(call.grouping.right)))
    literals.foreach(signature.addDefaults)
    signature.build.toByteString
  }

  private def requestSignature(function: SessionFunction, call: ByteString): Signature = {
    val descriptor = function.descriptor
    val session = org.apache.spark.sql.classic.SparkSession.active
    val state = TsudfSessionState.of(session)
    val settings =
      function.boundSettings.getOrElse(state.bind(function, session.sessionState.conf).settings)
    val callHash = SharedBlob.inline(call.toByteArray).hash
    state.resolvedSignatures.getOrCompute((descriptor, settings, callHash)) {
      val request = ControlRequest.newBuilder
        .setMethod("resolve")
        .setModuleHash(descriptor.module.hash)
        .setExportName(descriptor.exportName)
        .setSqlName(descriptor.name)
        .setArguments(call)
      try
        Signature.parseFrom(
          ControlRequests.send(request.build, descriptor.module.blob.toSeq, settings))
      catch {
        case error: TsudfException if error.isFunctionError =>
          throw new InvalidStatementException(error.text)
      }
    }
  }
}
