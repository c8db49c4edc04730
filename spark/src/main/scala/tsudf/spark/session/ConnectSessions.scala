package tsudf.spark.session

import scala.collection.mutable

import org.apache.spark.SparkContext
import org.apache.spark.scheduler.{SparkListener, SparkListenerEvent}
import tsudf.spark.telemetry.TelemetryStore

/** Frees a session's telemetry when the last Spark Connect session that shares it closes. */
object ConnectSessions extends SparkListener {
  private val OperationTag = "SparkConnect_OperationTag_User_(.*)_Session_(.*)_Operation_.*".r

  /** The session key for each (user ID, Connect session ID). */
  private val sessionKeys = mutable.Map.empty[(String, String), String]

  /** Only the job tags of the running operation identify the Connect session. */
  def recordCurrent(context: SparkContext, sessionKey: String): Unit =
    context.getJobTags().foreach {
      case OperationTag(userId, sessionId) =>
        synchronized(sessionKeys.getOrElseUpdate((userId, sessionId), sessionKey))
      case _ =>
    }

  // A plugin cannot compile against the Connect server, so the event is read by reflection.
  override def onOtherEvent(event: SparkListenerEvent): Unit =
    if (event.getClass.getSimpleName == "SparkListenerConnectSessionClosed") synchronized {
      def readField(name: String) = event.getClass.getMethod(name).invoke(event).toString
      sessionKeys
        .remove((readField("userId"), readField("sessionId")))
        .filterNot(sessionKeys.valuesIterator.contains)
        .foreach(TelemetryStore.close)
    }
}
