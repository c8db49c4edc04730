package tsudf.spark

import org.apache.spark.sql.AnalysisException
import org.apache.spark.sql.tsudf.RuntimeFailure
import tsudf.spark.proto.{ExecutionError, StageError}

/**
 * Spark's clients rebuild an error message from its condition, and fail on a condition that Spark
 * does not list. `USER_RAISED_EXCEPTION` is the only one whose message is free text, so each tsudf
 * error uses it, with its own category as a tag in the text.
 */
private object ErrorCondition {
  val Name = "USER_RAISED_EXCEPTION"

  def formatMessage(tag: String, text: String): String = s"[$tag] $text"

  def createParameters(tag: String, text: String): Map[String, String] =
    Map("errorMessage" -> formatMessage(tag, text))
}

/** An error in a statement, a setting or the registered code, found before any data is read. */
final class InvalidStatementException(text: String)
    extends AnalysisException(
      ErrorCondition.formatMessage("TSUDF_INVALID_STATEMENT", text),
      errorClass = Some(ErrorCondition.Name),
      messageParameters = ErrorCondition.createParameters("TSUDF_INVALID_STATEMENT", text),
      sqlState = Some("42000")
    )

/** An error during query execution. `text` is the message without its tag. */
class TsudfException protected (tag: String, val text: String)
    extends RuntimeFailure(ErrorCondition.Name, ErrorCondition.createParameters(tag, text)) {
  def isFunctionError: Boolean = tag == TsudfException.FunctionErrorTag

  override def getMessage: String = ErrorCondition.formatMessage(tag, text)
  override def getSqlState: String = if (isFunctionError) "38000" else "39000"
}

object TsudfException {
  val WorkerErrorTag = "TSUDF_WORKER_ERROR"
  private val FunctionErrorTag = "TSUDF_FUNCTION_ERROR"

  def workerError(text: String): TsudfException = new TsudfException(WorkerErrorTag, text)

  def functionError(text: String): TsudfException = new TsudfException(FunctionErrorTag, text)

  def limitExceeded(text: String): TsudfException = new TsudfException("TSUDF_LIMIT_EXCEEDED", text)

  def incompatibleState(text: String): TsudfException =
    new TsudfException("TSUDF_INCOMPATIBLE_STATE", text)

  def rowCountMismatch(actual: Int, expected: Int, sqlNames: Seq[String]): TsudfException =
    workerError(
      s"The tsudf worker returned $actual rows for an input batch of $expected rows " +
        s"(function ${sqlNames.mkString(", ")}).")

  def fromProto(error: ExecutionError): TsudfException =
    if (error.hasUser)
      functionError(appendStack(error.getUser.getMessage, error.getUser.getTraceback))
    else if (error.hasWorker)
      workerError(appendStack(error.getWorker.getMessage, error.getWorker.getTraceback))
    else workerError(s"The tsudf worker rejected the stream: ${error.getProtocol.getMessage}")

  def fromProto(error: StageError): TsudfException =
    functionError(appendStack(error.getMessage, error.getTraceback))

  // Most clients show only the message, so the function's stack frames are appended to it.
  private def appendStack(message: String, traceback: String): String = {
    val frames = traceback.linesIterator.filter(_.startsWith("    at "))
    (Iterator(message) ++ frames.filterNot(message.contains(_))).mkString("\n")
  }
}
