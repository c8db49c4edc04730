package tsudf.spark.optimizer

import scala.util.Random

/**
 * Generates random queries over the views `t0` to `t3`, which have the columns `id`, `k`, `n`
 * (with zeros and NULLs), `xs` (an array) and `s` (text that is not always a number).
 */
final class QueryGenerator(random: Random) {
  private var aliasCount = 0

  /** The BIGINT values in scope, and the aliases of the tables in scope. */
  private case class Scope(values: Seq[String], tables: Seq[String]) {
    def ++(other: Scope): Scope = Scope(values ++ other.values, tables ++ other.tables)
    def withVariable(name: String): Scope = copy(values = values ++ Seq.fill(values.size)(name))
  }

  def generateQuery(): String = {
    val (from, scope) = generateFrom()
    val where = choose(
      "",
      s" WHERE ${condition(scope, 2)}",
      s" WHERE ${condition(scope, 1)} AND ${subqueryCondition(scope)}")
    val source = s"FROM $from$where"
    def value = number(scope, 2)
    def key = number(scope, 1)
    val Seq(a, b) = random.shuffle(scope.values.distinct).take(2): @unchecked
    def grouping = choose(s"CUBE ($a, $b)", s"ROLLUP ($a, $b)", s"GROUPING SETS (($a), ($b))")
    val outer = Scope(Seq("l.p", "l.q", "r.p", "r.q"), Nil)
    choose(
      s"SELECT $value AS p, $value AS q $source",
      s"SELECT ${number(scope, 3)} AS p $source",
      s"SELECT $value AS p, ${scalarSubquery(scope)} AS q $source",
      s"SELECT $key AS p, ${aggregate(scope)} AS q, ${aggregate(scope)} AS r $source GROUP BY 1",
      s"SELECT f(${aggregate(scope)}) AS p $source HAVING ${aggregate(scope)} > 3",
      s"SELECT $a AS p, f($b) AS q, ${aggregate(scope)} AS r $source GROUP BY $grouping",
      s"SELECT $value AS p, ${window(scope)} AS q $source",
      s"SELECT $value AS p, $key AS q $source ORDER BY p, q LIMIT 7",
      s"SELECT DISTINCT $value AS p $source",
      s"SELECT $value AS p $source ${choose("UNION ALL", "EXCEPT", "INTERSECT")} SELECT f(id) FROM t1",
      s"SELECT $key AS p, explode(transform(${pick(scope.tables)}.xs, x -> ${number(scope.withVariable("x"), 1)})) AS q $source",
      s"WITH c AS (SELECT $key AS p, $value AS q $source) SELECT ${number(outer, 1)} AS z " +
        s"FROM c l JOIN c r ON l.p = r.q WHERE ${condition(outer, 1)}"
    )
  }

  private def generateTable(): (String, Scope) = {
    val alias = createAlias("a")
    val scope = Scope(Seq("id", "k", "n").map(column => s"$alias.$column"), Seq(alias))
    val table = s"t${random.nextInt(4)}"
    def derived = {
      val (inner, innerScope) = generateTable()
      val where = choose("", s" WHERE ${condition(innerScope, 1)}")
      s"(SELECT id, k, ${number(innerScope, 1)} AS n, xs, s FROM $inner$where)"
    }
    (s"${choose(table, table, table, derived)} $alias", scope)
  }

  private def generateFrom(): (String, Scope) =
    (1 to pick(Seq(0, 0, 1, 1, 2, 3))).foldLeft(generateTable()) { case ((from, left), index) =>
      val (table, right) = generateTable()
      def side(scope: Scope) = {
        val id = s"${pick(scope.tables)}.id"
        choose(id, s"${pick(Seq("f", "f_async", "identity"))}($id)", s"$id + ${number(scope, 1)}")
      }
      val equality = s"${side(left)} = ${side(right)}"
      val extra = choose(condition(left ++ right, 1), condition(left, 1), condition(right, 1))
      val on = choose(
        equality,
        equality,
        s"$equality AND $extra",
        s"$extra AND $equality",
        if (index == 1) extra else equality)
      def joinInWhereClause = {
        val alias = createAlias("j")
        val columns =
          s"${pick(left.tables)}.id, ${right.tables.head}.k, ${pick(left.values)} AS n, ${right.tables.head}.xs, ${right.tables.head}.s"
        (
          s"(SELECT $columns FROM $from${pick(Seq(",", " CROSS JOIN"))} $table WHERE $on) $alias",
          Scope(Seq("id", "k", "n").map(column => s"$alias.$column"), Seq(alias)))
      }
      choose(
        (s"$from JOIN $table ON $on", left ++ right),
        (s"$from ${pick(Seq("LEFT", "RIGHT", "FULL"))} JOIN $table ON $on", left ++ right),
        (s"$from LEFT ${pick(Seq("SEMI", "ANTI"))} JOIN $table ON $on", left),
        joinInWhereClause
      )
    }

  private def subqueryCondition(outer: Scope): String = {
    val (table, inner) = generateTable()
    def correlation =
      s"${call(pick(inner.values))} = ${choose(pick(outer.values), call(pick(outer.values)))}"
    val not = choose("", "NOT ")
    choose(
      s"${number(outer, 1)} ${not}IN (SELECT ${number(inner, 1)} FROM $table)",
      s"${not}EXISTS (SELECT 1 FROM $table WHERE $correlation)",
      s"${not}EXISTS (SELECT 1 FROM $table WHERE $correlation AND ${condition(inner, 1)})",
      s"${number(outer, 1)} < ${scalarSubquery(outer)}"
    )
  }

  private def scalarSubquery(outer: Scope): String = {
    val (table, inner) = generateTable()
    val where = choose(
      "",
      s" WHERE ${pick(inner.values)} = ${call(pick(outer.values))}",
      s" WHERE ${call(pick(inner.values))} = ${pick(outer.values)}")
    s"(SELECT ${pick(Seq("max", "count"))}(${number(inner, 1)}) FROM $table$where)"
  }

  private def aggregate(scope: Scope): String = {
    val function =
      s"${pick(Seq("sum", "total", "total", "count"))}(${choose("", "", "", "DISTINCT ")}${number(scope, 1)})"
    choose(function, function, s"$function FILTER (WHERE ${condition(scope, 1)})")
  }

  /** Ties in the order would make a ROWS frame depend on the plan, so only RANGE frames are used. */
  private def window(scope: Scope): String = {
    val (lower, upper) = (
      pick(Seq("UNBOUNDED PRECEDING", "3 PRECEDING", "CURRENT ROW")),
      pick(Seq("CURRENT ROW", "2 FOLLOWING", "UNBOUNDED FOLLOWING")))
    val order = choose("", s" ORDER BY ${number(scope, 1)} RANGE BETWEEN $lower AND $upper")
    val filter = choose("", "", s" FILTER (WHERE ${condition(scope, 1)})")
    s"${pick(Seq("sum", "total"))}(${number(scope, 1)})$filter OVER (PARTITION BY ${call(pick(scope.values))}$order)"
  }

  private def number(scope: Scope, depth: Int): String = {
    def operand = number(scope, depth - 1)
    def test = condition(scope, depth - 1)
    val column = pick(scope.values)
    if (depth <= 0) choose(column, column, call(column))
    else
      choose(
        column,
        call(operand),
        s"first_odd($operand, $operand)",
        s"add($operand, $operand)",
        s"($operand + $operand)",
        s"if($test, $operand, $operand)",
        s"coalesce($operand, $operand, 1L)",
        s"CASE WHEN $test THEN $operand WHEN $test THEN $operand END",
        choose(
          s"nullif(${call(operand)}, 1L)",
          s"try_divide($operand, $column) :: BIGINT",
          s"invert(if($column = 0, NULL, $column))"),
        choose(
          s"if($column <> 0, invert($column), $operand)",
          s"CASE WHEN is_nonzero($column) THEN 100 div $column END"),
        if (scope.tables.isEmpty) operand else lambdaNumber(scope, depth)
      )
  }

  private def lambdaNumber(scope: Scope, depth: Int): String = {
    val (x, y, array) = (createAlias("x"), createAlias("y"), s"${pick(scope.tables)}.xs")
    def unary = number(scope.withVariable(x), depth - 1)
    def binary = number(scope.withVariable(x).withVariable(y), depth - 1)
    val map = s"map(1L, ${pick(scope.values)}, 2L, ${pick(scope.values)})"
    choose(
      s"array_max(transform($array, $x -> $unary))",
      s"bigint(size(filter($array, $x -> ${condition(scope.withVariable(x), depth - 1)})))",
      s"aggregate($array, 0L, ($x, $y) -> $binary)",
      s"array_min(zip_with($array, reverse($array), ($x, $y) -> $binary))",
      s"array_max(map_values(transform_values($map, ($x, $y) -> $binary)))",
      s"bigint(size(map_filter($map, ($x, $y) -> $binary > 3)))"
    )
  }

  private def condition(scope: Scope, depth: Int): String = {
    def operand = number(scope, depth - 1)
    def test = condition(scope, depth - 1)
    val column = pick(scope.values)
    def onTable = {
      val (table, x) = (pick(scope.tables), createAlias("x"))
      choose(
        s"(is_numeric($table.s) AND CAST($table.s AS INT) > 5)",
        s"${pick(Seq("exists", "forall"))}($table.xs, $x -> ${condition(scope.withVariable(x), depth - 1)})"
      )
    }
    if (depth <= 0) choose(s"$column < 7", s"${call(column)} > 2", s"$column IS NOT NULL")
    else
      choose(
        s"$operand < $operand",
        s"($test AND $test)",
        s"($test OR $test)",
        choose(
          s"NOT ($test)",
          s"$operand IS NULL",
          s"${call(operand)} BETWEEN 2 AND 6",
          s"$operand IN (1, $operand, 5)"),
        choose(
          s"($column = 0 OR invert($column) BETWEEN 5 AND 40)",
          s"($column <> 0 AND invert($column) > 10)",
          s"(is_nonzero($column) AND 100 div $column > 10)",
          s"invert($column + 1) > 10"
        ),
        if (scope.tables.isEmpty) test else onTable
      )
  }

  private def call(argument: String): String =
    s"${pick(Seq("f", "f_memoized", "f_async", "f_vector"))}($argument)"

  private def createAlias(prefix: String): String = {
    aliasCount += 1
    s"$prefix$aliasCount"
  }

  private def pick[T](items: Seq[T]): T = items(random.nextInt(items.size))

  /** Evaluates only the option that it picks. */
  private def choose[T](options: Lazy[T]*): T = pick(options).get()

  private implicit class Lazy[T](value: => T) { def get(): T = value }
}
