package tsudf.spark.parser

import java.util.HexFormat

import org.apache.spark.sql.catalyst.SQLConfHelper
import org.apache.spark.sql.internal.SQLConf
import tsudf.spark.InvalidStatementException

/**
 * The `spark-sql` shell substitutes `${name}` in a statement before it calls any parser, which would
 * silently change a template literal. Spark 4.3 first lets the parser split the script, and the code
 * is then replaced with a binary literal. Spark 4.2 has no such step, so the code is rejected.
 */
private object SqlShell extends SQLConfHelper {
  private val ShellClass = "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver"

  private def isSubstituting: Boolean = conf.variableSubstituteEnabled &&
    Thread.currentThread.getStackTrace.exists(_.getClassName.startsWith(ShellClass))

  /** The text to put in a split statement for the quoted code in `token`. */
  def protectCode(token: Token): String =
    if (!token.isClosed || !isSubstituting) token.text
    else s"X'${HexFormat.of.formatHex(CreateStatementParser.unquoteCode(token))}'"

  /** Call this for code that reaches the parser as text. */
  def checkCodeIsIntact(): Unit = if (isSubstituting)
    throw new InvalidStatementException(
      "The spark-sql shell replaces $" + "{…} in code before tsudf reads it. Run " +
        s"SET ${SQLConf.VARIABLE_SUBSTITUTE_ENABLED.key}=false first, or register a file with FROM.")
}
