"""Probability formulas, such as Σ_z P(y | x, z) P(z): their parts, and their algebra.

A variable's name also stands for its value, as in P(y | x). A sum binds its variables, and hides
any outer use of the same names; `notation` tells those apart with primes. Build compound formulas
with `product`, `total` and `difference`, which simplify by the rules of probability alone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from causalang.dsl import tree
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import evaluate
from causalang.expr.operators import ARITHMETIC

Names = frozenset[str]


class Shift(NamedTuple):
    """A variable's own value plus an amount, as in `t + 1`."""

    amount: float


class Fixed(NamedTuple):
    """A variable at a stated value: the `x = 1` of P(y | x = 1)."""

    variable: str
    value: Level | Shift


Item = str | Fixed
Items = frozenset[Item]


@dataclass(frozen=True)
class Probability:
    """P(outcomes | do(...), given). Only the steps of a derivation have a `do`."""

    outcomes: Items
    given: Items = frozenset()
    do: Items = frozenset()

    @cached_property
    def free(self) -> Names:
        return _free_among(self.outcomes | self.given | self.do)

    @property
    def size(self) -> int:
        return len(self.outcomes) + len(self.given) + len(self.do)


@dataclass(frozen=True)
class Mean:
    """E[expression | given], which for an event is its probability."""

    expression: tree.Expr
    given: Items = frozenset()

    @cached_property
    def free(self) -> Names:
        return _free_among(self.given)

    @property
    def size(self) -> int:
        return 1 + len(self.given)


@dataclass(frozen=True)
class ValueOf:
    """An expression of the values of variables: the first y of Σ_y y P(y)."""

    expression: tree.Expr
    size = 1

    @cached_property
    def free(self) -> Names:
        return frozenset(tree.names_in(self.expression))


class _Compound:
    @property
    def parts(self) -> tuple["Formula", ...]:
        raise NotImplementedError

    @cached_property
    def free(self) -> Names:
        return frozenset().union(*[part.free for part in self.parts])

    @cached_property
    def size(self) -> int:
        """How many times it mentions a variable."""
        return sum(part.size for part in self.parts)


@dataclass(frozen=True)
class Sum(_Compound):
    over: Names
    body: "Formula"

    @property
    def parts(self) -> tuple["Formula", ...]:
        return (self.body,)

    @cached_property
    def free(self) -> Names:
        return self.body.free - self.over


@dataclass(frozen=True)
class Product(_Compound):
    factors: tuple["Formula", ...]
    divisors: tuple["Formula", ...] = ()

    @property
    def parts(self) -> tuple["Formula", ...]:
        return self.factors + self.divisors


@dataclass(frozen=True)
class Combination(_Compound):
    """Formulas added up, each times a number."""

    terms: tuple[tuple[float, "Formula"], ...]

    @property
    def parts(self) -> tuple["Formula", ...]:
        return tuple(part for _, part in self.terms)


@dataclass(frozen=True)
class Root(_Compound):
    body: "Formula"

    @property
    def parts(self) -> tuple["Formula", ...]:
        return (self.body,)


Formula = Probability | Mean | ValueOf | Sum | Product | Combination | Root

ONE = Product(())


def probability(
    outcomes: Iterable[Item], given: Iterable[Item] = (), do: Iterable[Item] = ()
) -> Formula:
    """P(outcomes | do(...), given), which is 1 where there are no outcomes."""
    asked = frozenset(outcomes)
    return Probability(asked, frozenset(given), frozenset(do)) if asked else ONE


def variable_of(item: Item) -> str:
    return item if isinstance(item, str) else item.variable


def walk(formula: Formula) -> Iterator[Formula]:
    """The formula and all its parts, in the order written."""
    pending = [formula]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, _Compound):
            pending += reversed(part.parts)


def observations(formula: Formula) -> Iterator[Probability | Mean]:
    """Each probability and mean that the formula reads."""
    return (part for part in walk(formula) if isinstance(part, Probability | Mean))


def items_of(term: Probability | Mean) -> Items:
    return term.given if isinstance(term, Mean) else term.outcomes | term.given | term.do


def is_event(expr: tree.Expr) -> bool:
    """Whether the expression is true or false, as opposed to a number."""
    match expr:
        case tree.Binary(operator) | tree.Unary(operator):
            return operator not in ARITHMETIC
    return False


def equality(expr: tree.Expr) -> tuple[str, Level] | None:
    """The variable and the level of an event such as `y = 1`."""
    match expr:
        case tree.Binary("=", tree.Name(name), tree.Constant(value)) | tree.Binary(
            "=", tree.Constant(value), tree.Name(name)
        ):
            return name, value
    return None


def _free_among(items: Items) -> Names:
    return frozenset(
        [
            item if isinstance(item, str) else item.variable
            for item in items
            if isinstance(item, str) or isinstance(item.value, Shift)
        ]
    )


def product(factors: Iterable[Formula], divisors: Iterable[Formula] = ()) -> Formula:
    """The factors over the divisors, with what they share cancelled."""
    numerator: list[Formula] = []
    denominator: list[Formula] = []
    for parts, same, opposite in (
        (factors, numerator, denominator),
        (divisors, denominator, numerator),
    ):
        for part in parts:
            upper, lower = _sides(part)
            same += upper
            opposite += lower
    if denominator:
        numerator, denominator = _without_shared(numerator, denominator)
        denominator = [divisor for divisor in denominator if not _condition_on(divisor, numerator)]
    return (
        numerator[0]
        if len(numerator) == 1 and not denominator
        else Product(tuple(numerator), tuple(denominator))
    )


def total(over: Iterable[str], formula: Formula) -> Formula:
    """The sum over some variables, carried out where it can be, and else kept close round the
    factors that it concerns."""
    left = set(over)
    while left:
        factors, divisors = _sides(formula)
        before = len(left)
        uses = Counter(chain.from_iterable([part.free & left for part in factors + divisors]))
        kept = [_sum_within(factor, left, uses) for factor in factors]
        if len(left) == before:
            kept = _sum_along_chains(kept, left, uses)
        if len(left) == before:
            return _grouped(left, factors, divisors)
        formula = product(kept, divisors)
    return formula


def difference(first: Formula, second: Formula) -> Formula:
    """`first - second`, with what they share written once: Σ_z (a - b) P(z)."""
    if first == second:
        return Combination(())
    if isinstance(first, Sum) and isinstance(second, Sum) and first.over == second.over:
        return Sum(first.over, difference(first.body, second.body))
    (numerator, denominator), (other_numerator, other_denominator) = _sides(first), _sides(second)
    if (
        denominator == other_denominator
        and len(numerator) == len(other_numerator)
        and len(numerator + denominator) > 1
    ):
        unlike = [i for i in range(len(numerator)) if numerator[i] != other_numerator[i]]
        if len(unlike) == 1:
            i = unlike[0]
            middle = difference(numerator[i], other_numerator[i])
            return product((*numerator[:i], middle, *numerator[i + 1 :]), denominator)
    return Combination(((1, first), (-1, second)))


def fix(formula: Formula, values: Mapping[str, Level | Shift]) -> Formula:
    """The formula with these values given to its free variables."""
    values = {name: values[name] for name in formula.free & values.keys()}
    if not values:
        return formula

    def fixed(items: Items) -> Items:
        return frozenset(
            [Fixed(i, values[i]) if isinstance(i, str) and i in values else i for i in items]
        )

    match formula:
        case Probability(outcomes, given, do):
            return Probability(fixed(outcomes), fixed(given), fixed(do))
        case Mean(expression, given):
            return Mean(expression, fixed(given))
        case ValueOf(expression):
            return value_of(_substitute(expression, values))
        case Sum(over, body):
            return Sum(over, fix(body, values))
        case Product(factors, divisors):
            return product([fix(f, values) for f in factors], [fix(d, values) for d in divisors])
        case Combination(terms):
            return Combination(tuple((weight, fix(part, values)) for weight, part in terms))
        case Root(body):
            return Root(fix(body, values))


def average(expression: tree.Expr, over: Names, distribution: Formula) -> Formula:
    """Σ expression × distribution, over some of the expression's variables. It is written with a
    mean where it can be, so that those variables need not be discrete."""
    if over and over == ValueOf(expression).free:
        match distribution:
            case Probability(outcomes, given) if over <= outcomes:
                others = outcomes - over
                return product([Mean(expression, given | others), probability(others, given)])
            case Sum(bound, body) if not bound & over:
                return Sum(bound, average(expression, over, body))
            case Product(factors, divisors):
                concerned = [part for part in distribution.parts if part.free & over]
                if len(concerned) == 1 and concerned[0] in factors:
                    rest = [factor for factor in factors if factor is not concerned[0]]
                    return product([average(expression, over, concerned[0]), *rest], divisors)
        if event := equality(expression):
            return fix(distribution, dict([event]))
    return total(over, product([value_of(expression), distribution]))


def value_of(expression: tree.Expr) -> Formula:
    """The expression as a factor, worked out if it has no variables."""
    if tree.names_in(expression):
        return ValueOf(expression)
    number = evaluate(tree.Binary("*", tree.Constant(1), expression, span=expression.span), str)
    return ONE if number == 1 else Combination(((number, ONE),))


def _substitute(expression: tree.Expr, values: Mapping[str, object]) -> tree.Expr:
    def constant(part: tree.Expr) -> tree.Expr | None:
        if isinstance(part, tree.Name) and part.name in values:
            return tree.Constant(values[part.name], span=part.span)
        return None

    return tree.rewrite(expression, constant)


def _sides(formula: Formula) -> tuple[tuple[Formula, ...], tuple[Formula, ...]]:
    return (formula.factors, formula.divisors) if isinstance(formula, Product) else ((formula,), ())


def _without_shared(*sides: list[Formula]) -> list[list[Formula]]:
    counts = [Counter(side) for side in sides]
    return [list((counts[i] - counts[1 - i]).elements()) for i in (0, 1)]


def _condition_on(divisor: Formula, factors: list[Formula]) -> bool:
    """Applies P(a, b | c) / P(b | c) = P(a | b, c) to one of the factors, if any allows it."""
    if isinstance(divisor, Probability):
        for i, factor in enumerate(factors):
            if (
                isinstance(factor, Probability)
                and (factor.given, factor.do) == (divisor.given, divisor.do)
                and divisor.outcomes < factor.outcomes
            ):
                rest = factor.outcomes - divisor.outcomes
                factors[i] = Probability(rest, factor.given | divisor.outcomes, factor.do)
                return True
    return False


def _sum_within(factor: Formula, left: set[str], uses: Counter[str]) -> Formula:
    """Sums out the variables that only this factor uses, and strikes them from `left`."""
    private = {name for name in factor.free & left if uses[name] == 1}
    if isinstance(factor, Probability) and (private := private & factor.outcomes):
        summed = probability(factor.outcomes - private, factor.given, factor.do)
    elif isinstance(factor, Sum) and private:
        summed = total(factor.over | private, factor.body)
    else:
        return factor
    left -= private
    uses.subtract(factor.free - summed.free)
    return summed


def _sum_along_chains(factors: list[Formula], left: set[str], uses: Counter[str]) -> list[Formula]:
    """Applies Σ_b P(a | b, c) P(b | c) = P(a | c), and strikes each such b from `left`."""
    factors = list(factors)
    by_given: dict[tuple[Items, Items], tuple[int, Probability]] = {}
    for i, factor in enumerate(factors):
        if isinstance(factor, Probability):
            by_given[factor.given, factor.do] = i, factor
    for i, earlier in enumerate(factors):
        if not isinstance(earlier, Probability):
            continue
        links = {name for name in left & earlier.outcomes if uses[name] == 2}
        j, later = by_given.get((earlier.outcomes | earlier.given, earlier.do), (i, None))
        if links and later and factors[j] is later:
            joint = later.outcomes | (earlier.outcomes - links)
            factors[j], factors[i] = Probability(joint, earlier.given, earlier.do), ONE
            left -= links
    return factors


def _grouped(over: set[str], factors: Sequence[Formula], divisors: Sequence[Formula]) -> Formula:
    """One sum for each group of parts that the summed variables tie together."""
    parts = [*factors, *divisors]
    users: dict[str, list[int]] = {}
    for i, part in enumerate(parts):
        for name in part.free & over:
            users.setdefault(name, []).append(i)
    grouped: list[Formula] = []
    placed: set[int] = set()
    for start in range(len(parts)):
        if start in placed:
            continue
        group, bound = [start], set()
        placed.add(start)
        for i in group:
            for name in parts[i].free & users.keys():
                bound.add(name)
                new = [j for j in users.pop(name) if j not in placed]
                placed.update(new)
                group += new
        group.sort()
        numerator = [parts[i] for i in group if i < len(factors)]
        body = product(numerator, [parts[i] for i in group[len(numerator) :]])
        grouped.append(Sum(frozenset(bound), body) if bound else body)
    return product(grouped)
