package tsudf.spark.session

import java.lang.ref.Cleaner
import java.util.UUID

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.catalog.{FunctionDescriptor, ModuleLoader}
import tsudf.spark.telemetry.TelemetryStore

/**
 * All that tsudf keeps for a session. A clone of the session, such as a streaming query's, shares
 * it. Spark has no slot for a plugin's state, but it copies the function registry into each clone,
 * so the state is an entry of that registry, under a name that nothing lists.
 */
final class TsudfSessionState private extends (Seq[Expression] => Expression) {

  /** A random key for the session's worker threads, blobs and telemetry. */
  val sessionKey: String = UUID.randomUUID.toString

  val secrets = new SecretVault

  val resolvedSignatures = new SignatureCache

  private var served = Option.empty[Seq[FunctionDescriptor]]

  /** The functions that a sidecar or remote worker serves. The worker is asked once. */
  def getServedFunctions(conf: SQLConf): Seq[FunctionDescriptor] = synchronized {
    if (served.isEmpty) served = Some(ModuleLoader.listServedFunctions(getSettings(conf)))
    served.get
  }

  /** The session's current settings, without secrets. */
  def getSettings(conf: SQLConf): SessionSettings = SessionSettings(sessionKey, conf)

  /**
   * Returns `function` with the session's current settings. A function that another session
   * registered, and that this one reaches through a global temporary view, gets no secrets and
   * runs in threads of its own.
   */
  def bind(function: SessionFunction, conf: SQLConf): SessionFunction = {
    val settings = function.ownerKey.filter(_ != sessionKey) match {
      case Some(ownerKey) => getSettings(conf).isolatedFor(ownerKey)
      case None => getSettings(conf).withSecrets(secrets.readAll(conf))
    }
    function.copy(boundSettings = Some(settings))
  }

  /** The registry requires a function builder. No query can name this one. */
  def apply(arguments: Seq[Expression]): Expression = Literal(null)
}

object TsudfSessionState {
  private val RegistryKey = FunctionIdentifier("state", Some("tsudf"), Some("tsudf internal"))
  private val cleaner = Cleaner.create()

  def of(session: SparkSession): TsudfSessionState = {
    val registry = session.sessionState.functionRegistry
    registry.synchronized {
      registry.lookupFunctionBuilder(RegistryKey) match {
        case Some(state: TsudfSessionState) => state
        case _ =>
          val state = new TsudfSessionState
          val sessionKey = state.sessionKey
          TelemetryStore.open(sessionKey)
          // A classic session has no end event, so its telemetry is freed when it is collected.
          cleaner.register(state, () => TelemetryStore.close(sessionKey))
          registry.registerFunction(RegistryKey, state, "internal")
          state
      }
    }
  }
}
