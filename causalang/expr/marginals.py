"""The value of a formula, from any source of marginals: a table of data, or a known model.

A formula is a function of a few marginal tables. One pass forward gives its value, and one pass
back its slope in each cell of those. The slopes are what a standard error is made from, and they
tell which empty cells matter: those in which a slope is not zero.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.columns import Texts, numbers
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import evaluate
from causalang.expr.formulas import (
    Combination,
    Fixed,
    Formula,
    Items,
    Mean,
    Probability,
    Product,
    Root,
    Sum,
    ValueOf,
    observations,
    walk,
)
from causalang.lazy import Deferred
from causalang.messages import Message

opt_einsum = Deferred("opt_einsum")

MAX_CELLS = 5_000_000
"""In any one table that a formula reads or makes."""

_MOST_AXES = 32
_FILLER = 0.5  # stands in for 0 / 0, so that the slopes of whatever it multiplies are not lost

Axes = tuple[str, ...]
LevelsByName = Mapping[str, Sequence[Level]]


class Marginal(NamedTuple):
    """For each cell of the `axes`, the count or the probability of the units that are in it and
    have the `fixed` values; or with an `expression`, the total of that over those units."""

    axes: Axes
    fixed: frozenset[Fixed]
    expression: tree.Expr | None = None

    @classmethod
    def of(cls, items: Items, expression: tree.Expr | None = None) -> "Marginal":
        axes = tuple(sorted(item for item in items if isinstance(item, str)))
        return cls(axes, frozenset(i for i in items if isinstance(i, Fixed)), expression)

    def shape(self, levels: LevelsByName) -> tuple[int, ...]:
        return _shape(_among(self.axes, levels), levels)


class DivisorCell(NamedTuple):
    """A cell of a divisor, with the divisor's value there."""

    divisor: Formula | Marginal
    values: dict[str, Level]
    size: float


class Evaluation(NamedTuple):
    """`values` has an axis for each free variable, and `slopes` are those of their weighted sum.
    `empty` are cells that are needed but are 0, and with any of those the values mean nothing.
    `sparsest` is the least of the needed cells that are conditioned on. `within` has, for each
    marginal that is conditioned on, the part of the slopes that comes from the ratios over it."""

    axes: Axes
    values: np.ndarray
    slopes: dict[Marginal, np.ndarray]
    empty: list[DivisorCell]
    sparsest: DivisorCell | None
    within: dict[Marginal, dict[Marginal, np.ndarray]]


def marginals_of(formula: Formula) -> list[Marginal]:
    return list(dict.fromkeys(m for term in observations(formula) for m in _as_ratio(term)))


def companions(formula: Formula) -> list[Axes]:
    """The variables, in groups that the formula only ever uses together. A source may treat a group
    as one variable: it then leaves all but the first out of `levels` and of its tables."""
    uses: list[Collection[str]] = [marginal.axes for marginal in marginals_of(formula)]
    for part in walk(formula):
        if isinstance(part, Sum):
            uses.append(part.over)
        elif isinstance(part, ValueOf):
            uses += [[name] for name in part.free]
    places: dict[str, list[int]] = {}
    for place, names in enumerate(uses):
        for name in names:
            places.setdefault(name, []).append(place)
    groups: dict[tuple[int, ...], list[str]] = {}
    for name in sorted(places):
        groups.setdefault(tuple(places[name]), []).append(name)
    return list(map(tuple, groups.values()))


def evaluate_formula(
    formula: Formula,
    levels: LevelsByName,
    tables: Mapping[Marginal, np.ndarray],
    weights: np.ndarray | float = 1.0,
) -> Evaluation:
    """`tables` has each of `marginals_of(formula)`, with its cells in the order of `levels`."""
    evaluator = _Evaluator(levels, tables)
    axes, values, back = evaluator.node(formula)
    back(np.broadcast_to(weights, values.shape))
    cells = evaluator.least_cells
    observed = (cell for cell in cells if isinstance(cell.divisor, Marginal))
    sparsest = min(observed, key=lambda cell: cell.size, default=None)
    empty = [cell for cell in cells if cell.size == 0]
    slopes = {marginal: np.zeros(np.shape(table)) for marginal, table in tables.items()}
    for own in evaluator.within.values():
        for marginal, slope in own.items():
            slopes[marginal] += slope
    return Evaluation(axes, values, slopes, empty, sparsest, evaluator.within)


class _Node(NamedTuple):
    """`back` takes the slope of the whole formula in each of these values, and passes it on."""

    axes: Axes
    values: np.ndarray
    back: Callable[[np.ndarray], object]

    def spread(self, axes: Axes) -> np.ndarray:
        """The values, ready to broadcast over more axes. All axes are in alphabetical order."""
        return np.expand_dims(self.values, [i for i, a in enumerate(axes) if a not in self.axes])

    def gather(self, axes: Axes, slope: np.ndarray) -> None:
        self.back(slope.sum(tuple(i for i, a in enumerate(axes) if a not in self.axes)))


class _Evaluator:
    def __init__(self, levels: LevelsByName, tables: Mapping[Marginal, np.ndarray]) -> None:
        self.levels, self.tables = levels, tables
        self.within: dict[Marginal, dict[Marginal, np.ndarray]] = {}
        self.least_cells: list[DivisorCell] = []

    def node(self, formula: Formula) -> _Node:
        axes = _among(formula.free, self.levels)
        match formula:
            case Probability() | Mean():
                numerator, denominator = _as_ratio(formula)
                top, bottom = (self._table(m, denominator) for m in (numerator, denominator))
                return self._quotient(axes, top, bottom, denominator)
            case ValueOf(expression):
                return _Node(axes, self._values(expression, axes), lambda slope: None)
            case Sum(_, Product(factors, ())) | Product(factors, ()):
                return self._contraction(axes, list(map(self.node, factors)))
            case Sum(_, body):
                return self._contraction(axes, [self.node(body)])
            case Product(factors, divisors):
                divisor = Product(divisors)
                return self._quotient(
                    axes, self.node(Product(factors)), self.node(divisor), divisor
                )
            case Combination(terms):
                return self._combination(axes, [(w, self.node(part)) for w, part in terms])
            case Root(body):
                inner = self.node(body)
                root = np.sqrt(np.maximum(inner.values, 0))
                return _Node(axes, root, lambda s: inner.back(s / np.where(root, 2 * root, np.inf)))
        raise AssertionError(formula)

    def _table(self, marginal: Marginal, divisor: Marginal) -> _Node:
        def back(slope: np.ndarray) -> None:
            own = self.within.setdefault(divisor, {})
            own[marginal] = own.get(marginal, np.zeros(np.shape(self.tables[marginal]))) + slope

        return _Node(
            _among(marginal.axes, self.levels), np.asarray(self.tables[marginal], float), back
        )

    def _values(self, expression: tree.Expr, axes: Axes) -> np.ndarray:
        shape = _shape(axes, self.levels)
        codes = dict(zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True))

        def column(name: tree.Name) -> Texts | np.ndarray:
            levels = self.levels[name.name]
            if isinstance(levels[0], str):
                return Texts(codes[name.name], tuple(map(str, levels)))
            return np.array(levels, float)[codes[name.name]]

        return numbers(evaluate(expression, column), expression).reshape(shape)

    def _quotient(
        self, axes: Axes, numerator: _Node, denominator: _Node, divisor: Formula | Marginal
    ) -> _Node:
        _shape(axes, self.levels)
        is_empty = denominator.spread(axes) == 0
        safe = np.where(is_empty, np.inf, denominator.spread(axes))
        values = np.where(is_empty, _FILLER, numerator.spread(axes) / safe)

        def back(slope: np.ndarray) -> None:
            if slope.any():
                sizes = np.where(slope != 0, np.abs(denominator.spread(axes)), np.inf)
                place = dict(zip(axes, np.unravel_index(sizes.argmin(), sizes.shape), strict=True))
                cell = {name: self.levels[name][int(place[name])] for name in denominator.axes}
                self.least_cells.append(DivisorCell(divisor, cell, float(sizes.min())))
            numerator.gather(axes, slope / safe)
            denominator.gather(axes, -slope * values / safe)

        return _Node(axes, values, back)

    def _combination(self, axes: Axes, terms: list[tuple[float, _Node]]) -> _Node:
        zero = np.zeros(_shape(axes, self.levels))
        values = sum((weight * node.spread(axes) for weight, node in terms), zero)
        return _Node(axes, values, lambda s: [node.gather(axes, w * s) for w, node in terms])

    def _contraction(self, axes: Axes, factors: list[_Node]) -> _Node:
        """The product, summed over all but `axes` in an order that keeps the tables small."""
        operands = [(node.values, node.axes) for node in factors]

        def back(slope: np.ndarray) -> None:
            for i, node in enumerate(factors):
                others = [(slope, axes), *operands[:i], *operands[i + 1 :]]
                node.back(self._contract(others, node.axes))

        return _Node(axes, self._contract(operands, axes), back)

    def _contract(self, operands: list[tuple[np.ndarray, Axes]], axes: Axes) -> np.ndarray:
        ones = np.broadcast_to(1.0, _shape(axes, self.levels))
        present = {name for _, names in operands for name in names}
        if not operands or not present.issuperset(axes):
            operands = [*operands, (ones, axes)]
        arguments = [*(part for operand in operands for part in operand), axes]
        path, cost = opt_einsum.contract_path(*arguments, optimize="greedy")
        if cost.largest_intermediate > MAX_CELLS:
            raise _too_many_cells()
        return np.asarray(opt_einsum.contract(*arguments, optimize=path))


def _as_ratio(term: Probability | Mean) -> tuple[Marginal, Marginal]:
    if isinstance(term, Mean):
        return Marginal.of(term.given, term.expression), Marginal.of(term.given)
    return Marginal.of(term.outcomes | term.given), Marginal.of(term.given)


def _among(names: Iterable[str], levels: LevelsByName) -> Axes:
    return tuple(sorted(name for name in names if name in levels))


def _shape(axes: Axes, levels: LevelsByName) -> tuple[int, ...]:
    shape = tuple(len(levels[name]) for name in axes)
    if math.prod(shape) > MAX_CELLS or len(shape) > _MOST_AXES:
        raise _too_many_cells()
    return shape


def _too_many_cells() -> CausalError:
    return CausalError(
        "limit",
        Message("the formula needs a table of more than {n:,} cells", n=MAX_CELLS),
        Message("merge levels with `bind`, or use a method that fits a model, such as aipw"),
    )
