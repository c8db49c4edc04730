package tsudf.spark.client

import java.nio.file.Path

import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.databind.ObjectMapper
import com.google.protobuf.ByteString
import org.apache.spark.{SparkFiles, TaskContext}
import org.apache.spark.sql.tsudf.SparkShim
import tsudf.spark.TsudfException
import tsudf.spark.proto.{Blob, Init, SharedMemoryFiles, StreamParameters}
import tsudf.spark.session.SessionSettings

/**
 * The content of a stream's Init. The driver creates it, and each task sends it.
 *
 * @param parameters
 *   a serialized `StreamParameters` with only its `request` set
 * @param sqlNames
 *   the functions that the stream runs, for error messages
 * @param isPolled
 *   true if the driver repeats the request every few milliseconds
 */
final class StreamRequest(
    val settings: SessionSettings,
    parameters: ByteString,
    blobs: Seq[SharedBlob],
    val sqlNames: Seq[String],
    val carriesBatches: Boolean,
    isPolled: Boolean = false)
    extends Serializable {

  private[client] def getPayload(attachedHashes: Set[String]): Seq[Array[Byte]] =
    blobs.filter(blob => attachedHashes(blob.hash)).map(_.readBytes())

  private[client] def readChunk(hash: String): Array[Byte] =
    blobs
      .flatMap(_.chunks)
      .find(_.hashes(hash))
      .getOrElse(throw TsudfException.workerError(
        "The tsudf worker has lost the files of a module that it serves. Restart it."))
      .readChunk(hash)

  private[client] def createInit(
      attachedHashes: Set[String],
      sharedMemory: Option[SharedMemoryFiles]): Init.Builder = {
    val builder = StreamParameters
      .parseFrom(parameters)
      .toBuilder
      .setVersion(StreamRequest.ContractVersion)
      .setSessionKey(settings.threadKey)
      .setStallTimeoutMs(settings.stallTimeoutMs)
      .setHideValues(settings.hidesValues)
      .putAllSecrets(settings.secrets.asJava)
    for (blob <- blobs)
      builder.addBlobs(
        Blob.newBuilder
          .setHash(blob.hash)
          .setSize(blob.size.toLong)
          .setAttached(attachedHashes(blob.hash)))
    if (carriesBatches) builder.setProfile(settings.profile)
    sharedMemory.foreach(builder.setSharedMemory)
    Init.newBuilder
      .setParameters(builder.build.toByteString)
      .setTimezone(settings.timeZone)
      .putAllTaskContext(createTaskContext())
  }

  private[client] def createTaskContext(): java.util.Map[String, String] = {
    val directories =
      "tsudfFileDirectories" -> StreamRequest.formatJson(listFileDirectories().asJava)
    (Option(TaskContext.get()).toSeq.flatMap(describeTask) :+ directories).toMap.asJava
  }

  /** Streams with equal keys run the same calls. It is None unless many more such streams follow. */
  private[client] def findReuseKey(): Option[Any] = Option(TaskContext.get())
    .filter(task => task.numPartitions() - task.partitionId() > StreamRequest.MinLaterTaskCount)
    .map(task => (task.stageId(), settings, settings.sessionKey, parameters))
    .orElse(Option.when(isPolled)((settings, settings.sessionKey, parameters)))

  /** The directory of the session's own files, and then that of the application's. */
  private def listFileDirectories(): Seq[String] = {
    val root = Path.of(SparkFiles.getRootDirectory()).toAbsolutePath.normalize
    (settings.filesDirectory.map(root.resolve).toSeq :+ root).map(_.toString)
  }

  private def describeTask(task: TaskContext) = Seq(
    "stageId" -> task.stageId().toString,
    "partitionId" -> task.partitionId().toString,
    "attemptNumber" -> task.attemptNumber().toString,
    "taskAttemptId" -> task.taskAttemptId().toString,
    "cpus" -> SparkShim.getCpuAmount(task).toString,
    "tsudfResources" -> StreamRequest.formatJson(
      task.resources().map { case (name, resource) => name -> resource.addresses }.asJava)
  )
}

object StreamRequest {
  private val ContractVersion = 2
  private val MinLaterTaskCount = 8
  private val json = new ObjectMapper

  private def formatJson(value: AnyRef): String = json.writeValueAsString(value)
}
