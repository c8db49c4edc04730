package tsudf.spark.session

import org.apache.spark.sql.catalyst.expressions.{ExprId, NamedExpression}
import org.apache.spark.sql.catalyst.trees.CurrentOrigin
import tsudf.spark.catalog.FunctionDescriptor

/**
 * A function as an expression refers to it. Spark reuses a cached result, an exchange, a subquery
 * or an aggregate where two plans are equal, so these fields hold everything that can change a
 * call's result apart from its arguments.
 *
 * @param ownerKey
 *   the session that registered the function, or None for a static or served function
 * @param boundSettings
 *   set by `BindSessionSettings` when a query starts
 * @param mentionId
 *   distinguishes the mentions of a non-deterministic function
 */
final case class SessionFunction(
    descriptor: FunctionDescriptor,
    ownerKey: Option[String],
    boundSettings: Option[SessionSettings] = None,
    mentionId: Option[MentionId] = None) {

  def settings: SessionSettings = boundSettings.getOrElse {
    throw new IllegalStateException(s"${descriptor.name} is not bound to a session's settings")
  }

  /**
   * The function for a call that is being analyzed. Spark analyzes a view's text for each query,
   * and a cached view must still match, so a mention in a view is identified by its position.
   */
  def forNewMention: SessionFunction = withMentionId {
    val origin = CurrentOrigin.get
    origin.objectName.fold[MentionId](MentionId.InStatement(NamedExpression.newExprId)) { view =>
      MentionId.InView(view, origin.startIndex)
    }
  }

  /** Gives the mention an ID that is unique in the optimized plan, unless it has one already. */
  def forOptimizer: SessionFunction =
    if (mentionId.exists(_.isInstanceOf[MentionId.InPlan])) this
    else withMentionId(MentionId.InPlan(NamedExpression.newExprId))

  private def withMentionId(id: => MentionId) =
    if (descriptor.deterministic) this else copy(mentionId = Some(id))

  override def toString: String = descriptor.name
}

sealed trait MentionId

object MentionId {
  final case class InStatement(id: ExprId) extends MentionId
  final case class InView(viewName: String, textIndex: Option[Int]) extends MentionId
  final case class InPlan(id: ExprId) extends MentionId
}
