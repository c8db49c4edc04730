package tsudf.spark.optimizer.steps

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.Literal.{FalseLiteral, TrueLiteral}
import org.apache.spark.sql.tsudf.Internals
import org.apache.spark.sql.types.{ArrayType, DataType, IntegerType, StructType}
import tsudf.spark.expressions.{FoldElements, MapElements, MovableUdfCall}
import tsudf.spark.optimizer.steps.CallSites._

/**
 * Extracts the calls in the lambda of a higher-order function. The lambda's body becomes nested
 * steps over all elements of a batch, and a call-free expression rebuilds the function's result.
 * {{{
 *   filter(xs, x -> f(x))   =>   keep = map_elements(xs, x -> f(x))
 *                                filter(xs, (x, i) -> keep[i])
 * }}}
 */
private final class LambdaExtractor(builder: StepBuilder) {
  import LambdaExtractor._
  import builder.stepList.{append, compute, computeOrNull}

  def extract(function: HigherOrderFunction, guard: Option[Guard]): Expression = {
    def toColumn(argument: Expression) = computeOrNull(builder.extract(argument, guard), guard)
    def mapTuples(tuples: Expression, lambda: Expression) =
      mapElements(compute(tuples), guard)((tuple, _) => applyLambda(lambda, getFields(tuple)))
    function match {
      case _
          if !function.functions.exists(hasCall) || !CallSites.canShareStream(function.functions) =>
        extractArguments(function, guard)
      case ArrayTransform(array, lambda) =>
        mapElements(toColumn(array), guard)((element, index) =>
          applyLambda(lambda, Seq(element, index)))
      case ArrayFilter(argument, lambda) =>
        val array = toColumn(argument)
        filterBy(
          array,
          mapElements(array, guard)((element, index) => applyLambda(lambda, Seq(element, index))))
      case ZipWith(left, right, lambda) =>
        mapTuples(ZipWith(toColumn(left), toColumn(right), toTupleLambda(lambda)), lambda)
      case TransformKeys(argument, lambda) =>
        val map = toColumn(argument)
        MapFromArrays(mapTuples(MapEntries(map), lambda), MapValues(map))
      case TransformValues(argument, lambda) =>
        val map = toColumn(argument)
        MapFromArrays(MapKeys(map), mapTuples(MapEntries(map), lambda))
      case MapFilter(argument, lambda) =>
        val entries = compute(MapEntries(toColumn(argument)))
        MapFromEntries(filterBy(entries, mapTuples(entries, lambda)))
      case MapZipWith(left, right, lambda) =>
        val zipped = compute(MapZipWith(toColumn(left), toColumn(right), toTupleLambda(lambda)))
        MapFromArrays(MapKeys(zipped), mapTuples(MapValues(zipped), lambda))
      case ArrayExists(array, lambda, followsThreeValuedLogic) =>
        foldElements(toColumn(array), FalseLiteral, guard, isDone = EqualNullSafe(_, TrueLiteral)) {
          (found, element) =>
            val test = applyLambda(lambda, Seq(element))
            Or(if (followsThreeValuedLogic) test else EqualNullSafe(test, TrueLiteral), found)
        }
      case ArrayForAll(array, lambda) =>
        foldElements(toColumn(array), TrueLiteral, guard, isDone = EqualNullSafe(_, FalseLiteral)) {
          (holds, element) =>
            And(applyLambda(lambda, Seq(element)), holds)
        }
      case ArrayAggregate(array, zero, merge: LambdaFunction, finish) =>
        extractAggregate(toColumn(array), zero, merge, finish, guard)
      case sort @ ArraySort(array, comparator: LambdaFunction, _) =>
        extractSort(sort, toColumn(array), comparator, guard)
      case _ => extractArguments(function, guard)
    }
  }

  private def extractArguments(function: HigherOrderFunction, guard: Option[Guard]): Expression =
    function.mapChildren(child =>
      if (child.isInstanceOf[LambdaFunction]) child else builder.extract(child, guard))

  /** Parts of `merge` that do not read the accumulator are computed for all elements at once. */
  private def extractAggregate(
      array: Attribute,
      zero: Expression,
      merge: LambdaFunction,
      finish: Expression,
      guard: Option[Guard]): Expression = {
    val Seq(accumulator, element) = merge.arguments: @unchecked
    def findIndependent(expression: Expression): Seq[Expression] =
      if (!hasCall(expression)) Nil
      else if (!readsVariable(expression, accumulator)) Seq(expression)
      else getUnguardedChildren(expression).flatMap(findIndependent)
    val parts = findIndependent(merge.function)
    val tuples = mapElements(array, guard)((value, _) =>
      CreateStruct(value +: parts.map(substitute(_, Seq(element), Seq(value)))))
    def mergeTuple(state: Expression, tuple: Expression) = {
      val fields = getFields(tuple)
      val body = merge.function.transformDown {
        case part if parts.contains(part) => fields(parts.indexOf(part) + 1)
      }
      substitute(body, merge.arguments, Seq(state, fields.head))
    }
    val hasArray = builder.stepList.narrow(guard, IsNotNull(array))
    val initial = builder.extract(zero, hasArray)
    val (state, tuple) =
      (createVariable(accumulator.dataType), createVariable(getElementType(tuples)))
    val body = mergeTuple(state, tuple)
    val folded =
      if (hasCall(body))
        foldElements(tuples, computeOrNull(initial, hasArray), guard, isDone = _ => FalseLiteral)(
          mergeTuple)
      else {
        val result = createVariable(accumulator.dataType)
        compute(
          ArrayAggregate(
            tuples,
            initial,
            LambdaFunction(body, Seq(state, tuple)),
            LambdaFunction(result, Seq(result))))
      }
    val finished = builder.extract(applyLambda(finish, Seq(folded)), hasArray)
    If(IsNotNull(array), finished, Literal(null, finished.dataType))
  }

  /** A call on one element is computed once for each element. Any other call stays row by row. */
  private def extractSort(
      sort: ArraySort,
      array: Attribute,
      comparator: LambdaFunction,
      guard: Option[Guard]): Expression = {
    val Seq(left, right) = comparator.arguments: @unchecked
    def toKey(call: Expression) = substitute(call, Seq(right), Seq(left))
    def readsOneElement(call: Expression) = readsVariable(call, left) != readsVariable(call, right)
    def findKeys(expression: Expression): Seq[Expression] = expression match {
      case call: MovableUdfCall if call.deterministic && readsOneElement(call) => Seq(toKey(call))
      case _ => getUnguardedChildren(expression).flatMap(findKeys)
    }
    val keys = findKeys(comparator.function).distinctBy(_.canonicalized)
    val tuples = mapElements(array, guard) { (element, _) =>
      val isCompared = GreaterThan(Size(array, legacySizeOfNull = true), Literal(1))
      CreateStruct(element +: keys.map(key =>
        If(isCompared, substitute(key, Seq(left), Seq(element)), Literal(null, key.dataType))))
    }
    val Seq(leftTuple, rightTuple, tuple) =
      Seq.fill(3)(createVariable(getElementType(tuples))): @unchecked
    val body = comparator.function.transformDown {
      case call: MovableUdfCall
          if readsOneElement(call) && keys.exists(_.semanticEquals(toKey(call))) =>
        getFields(if (readsVariable(call, left)) leftTuple else rightTuple)(
          keys.indexWhere(_.semanticEquals(toKey(call))) + 1)
    }
    val byKeys =
      substitute(body, comparator.arguments, Seq(leftTuple, rightTuple).map(getFields(_).head))
    val sorted = sort.copy(tuples, LambdaFunction(byKeys, Seq(leftTuple, rightTuple)))
    ArrayTransform(sorted, LambdaFunction(getFields(tuple).head, Seq(tuple)))
  }

  /** `array` must be NULL outside the rows of `guard`. `createBody` takes the element and its index. */
  private def mapElements(array: Attribute, guard: Option[Guard])(
      createBody: (Attribute, Attribute) => Expression): Attribute = {
    val (element, index) =
      (createElement(array), AttributeReference("index", IntegerType, nullable = false)())
    val body = createBody(element, index)
    val nested = new NestedStepBuilder(
      builder,
      guard,
      array,
      Seq(element, index),
      body,
      visitsEveryElement = true)
    val result = nested.stepList.compute(nested.extract(body))
    append(MapElements(array, element, index, nested.getSteps(Seq(result)), result))
  }

  /** `createBody` takes the accumulator and the element. */
  private def foldElements(
      array: Attribute,
      initial: Expression,
      guard: Option[Guard],
      isDone: Attribute => Expression)(
      createBody: (Attribute, Attribute) => Expression): Attribute = {
    val (element, accumulator) = (
      createElement(array),
      AttributeReference("accumulator", Internals.asNullable(initial.dataType))())
    val body = createBody(accumulator, element)
    val nested = new NestedStepBuilder(
      builder,
      guard,
      array,
      Seq(element, accumulator),
      body,
      visitsEveryElement = false)
    val next = nested.stepList.compute(nested.extract(body))
    val done = nested.stepList.compute(isDone(next))
    append(
      FoldElements(
        array,
        compute(initial),
        element,
        accumulator,
        nested.getSteps(Seq(next, done)),
        next,
        done))
  }
}

private object LambdaExtractor {
  private def applyLambda(lambda: Expression, values: Seq[Expression]): Expression = {
    val LambdaFunction(body, variables, _) = lambda: @unchecked
    substitute(body, variables, values)
  }

  private def substitute(
      body: Expression,
      variables: Seq[NamedExpression],
      values: Seq[Expression]): Expression = {
    val valuesById = variables.map(_.exprId).zip(values).toMap
    body.transformUp { case variable: NamedLambdaVariable =>
      valuesById.getOrElse(variable.exprId, variable)
    }
  }

  private def readsVariable(expression: Expression, variable: NamedExpression) = expression.exists {
    case found: NamedLambdaVariable => found.exprId == variable.exprId
    case _ => false
  }

  private def toTupleLambda(lambda: Expression): LambdaFunction = {
    val variables = lambda.asInstanceOf[LambdaFunction].arguments
    LambdaFunction(CreateStruct(variables), variables)
  }

  private def filterBy(array: Attribute, keep: Attribute): Expression = {
    val ArrayType(elementType, containsNull) = array.dataType: @unchecked
    val element = NamedLambdaVariable("element", elementType, containsNull)
    val index = NamedLambdaVariable("index", IntegerType, nullable = false)
    ArrayFilter(
      array,
      LambdaFunction(GetArrayItem(keep, index, failOnError = false), Seq(element, index)))
  }

  private def getFields(tuple: Expression): Seq[Expression] =
    tuple.dataType.asInstanceOf[StructType].indices.map(GetStructField(tuple, _))

  private def getElementType(array: Attribute) = array.dataType.asInstanceOf[ArrayType].elementType

  private def createElement(array: Attribute): Attribute =
    AttributeReference(
      "element",
      getElementType(array),
      array.dataType.asInstanceOf[ArrayType].containsNull)()

  private def createVariable(dataType: DataType) =
    NamedLambdaVariable("value", dataType, nullable = true)
}
