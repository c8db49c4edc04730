package tsudf.spark.client

import com.google.protobuf.ByteString
import tsudf.spark.proto.{ControlRequest, StreamParameters}
import tsudf.spark.session.SessionSettings
import tsudf.spark.telemetry.ReportBuffer

/** Runs code in the worker on the driver's behalf. proto/tsudf/stream.proto lists the methods. */
object ControlRequests {

  /** Returns the result of `request`. Interrupting the thread cancels the request. */
  def send(
      request: ControlRequest,
      blobs: Seq[SharedBlob],
      settings: SessionSettings): ByteString = {
    val parameters = StreamParameters.newBuilder.setControl(request).build.toByteString
    val sqlNames = Seq(request.getSqlName).filter(_.nonEmpty)
    val reports = new ReportBuffer(settings.sessionKey, Map.empty)
    val handshake = StreamHandshake.perform(
      new StreamRequest(settings, parameters, blobs, sqlNames, carriesBatches = false),
      reports)
    handshake.close()
    reports.flush()
    handshake.result.getControlResult
  }
}
