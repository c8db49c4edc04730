package tsudf.spark.parser

import java.util.{Collections, IdentityHashMap}

import scala.jdk.CollectionConverters._
import scala.util.matching.Regex

import org.apache.spark.QueryContext
import org.apache.spark.sql.catalyst.parser.{ParseException, PositionMapper}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.trees.TreeNode
import org.apache.spark.sql.tsudf.Internals
import tsudf.spark.datasource.Credentials.Mask

/**
 * Spark's errors quote the statement, and are logged without redaction. This hides from them what
 * `pattern`, the session's `spark.sql.redaction.string.regex`, hides from the UI.
 */
private final class StatementRedaction(pattern: Regex) {
  def parse(sql: String, hasParameters: Boolean, parsePlan: => LogicalPlan): LogicalPlan =
    pattern.findFirstMatchIn(sql).map(_.start) match {
      case Some(start) if hasParameters || sql.exists("'\"$".contains(_)) =>
        try maskOrigins(parsePlan)
        catch { case error: ParseException => throw redactError(error, sql, start) }
      case _ => parsePlan
    }

  /** Quotes may be unbalanced, so all text from `start` is omitted, and not only the literals. */
  private def redactError(error: ParseException, sql: String, start: Int): ParseException = {
    def redactParameter(text: String) = {
      val (first, last) = (text.indexOf('\''), text.lastIndexOf('\''))
      if (text.slice(first, last).exists(_.isLetterOrDigit))
        text.patch(first + 1, Mask, last - first - 1)
      else if (text.nonEmpty && sql.indexOf(text.replace("`", ""), start) >= 0) Mask
      else text
    }
    new ParseException(
      Some(sql.take(start) + Mask),
      error.start,
      error.getCondition,
      error.getMessageParameters.asScala.view.mapValues(redactParameter).toMap,
      Array.empty[QueryContext]
    )
  }

  /** An error in an expression, such as a division by zero, quotes the text around its origin. */
  private def maskOrigins(plan: LogicalPlan): LogicalPlan = {
    val visited = Collections.newSetFromMap(new IdentityHashMap[AnyRef, java.lang.Boolean])
    val maskedTexts = new java.util.HashMap[String, String]
    val maskedMappers = new IdentityHashMap[PositionMapper, PositionMapper]
    def maskText(text: String) = maskedTexts.computeIfAbsent(text, maskLiterals(_))
    def maskMapper(mapper: PositionMapper) = maskedMappers.computeIfAbsent(
      mapper,
      _ => mapper.copy(originalText = maskText(mapper.originalText)))
    // A command's plans and expressions are not all among its children.
    def visit(value: Any): Unit = value match {
      case node: TreeNode[_] =>
        if (visited.add(node)) {
          val origin = node.origin.copy(
            sqlText = node.origin.sqlText.map(maskText),
            positionMapper = node.origin.positionMapper.map(maskMapper))
          Internals.replaceOrigin(node, origin)
          node.productIterator.foreach(visit)
        }
      case items: Iterable[_] => items.foreach(visit)
      case product: Product => product.productIterator.foreach(visit)
      case _ =>
    }
    visit(plan)
    plan
  }

  /** Masks the string literals from the first match on. Origins need the same length. */
  private def maskLiterals(sql: String): String =
    pattern.findFirstMatchIn(sql).map(_.start).fold(sql) { start =>
      val characters = sql.toCharArray
      for (token <- Tokenizer.tokenize(sql)
        if token.end > start && (token.isString || token.isDollarQuoted);
        index <- token.start + 1 until token.end - 1 if characters(index) != '\n')
        characters(index) = '*'
      new String(characters)
    }
}
