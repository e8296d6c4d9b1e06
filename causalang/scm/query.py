"""A probability or a moment in terms of the nodes of a network, and its value over weighted rows.

The rows either list every case, or are a sample.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse, unparse_all
from causalang.expr.evaluate import evaluate, has_leaves, leaves
from causalang.messages import Message
from causalang.messages.names import first_few, format_name
from causalang.scm.jackknife import BATCHES, by_batch, leaving_out
from causalang.scm.mechanisms import Equation, Levels, as_column, assignments, coded
from causalang.scm.network import Network, Ref

MAX_ROWS = 1_000_000  # of an answer that is a table

CellValues = dict[Levels, Any]
"""A value for each combination of levels. A sampled one is an array: see `jackknife`."""


@dataclass(frozen=True)
class NodeQuery:
    """The fields are those of a `Measure`, with `Ref`s for variables."""

    network: Network
    kind: str
    targets: tuple[tree.Expr, ...]
    where: tuple[tree.Expr, ...] = ()
    by: tuple[Ref, ...] = ()
    over: tuple[Ref, ...] = ()

    @property
    def keys(self) -> tuple[Ref, ...]:
        return (*self.by, *self.over)

    @cached_property
    def nodes(self) -> list[int]:
        """All that it rests on, parents first."""
        return self.network.ancestors((*self.targets, *self.where, *self.keys))

    @property
    def has_density(self) -> bool:
        """Whether it rests on a continuous draw."""
        mechanisms = (self.network.nodes[node].mechanism for node in self.nodes)
        return any(isinstance(one, Equation) and one.has_density for one in mechanisms)


WeightedMeans = list[tuple[float, NodeQuery]]
"""Means, each with its weight in a sum."""


@dataclass(frozen=True, slots=True)
class InnerQuantity(tree.Call):
    """An inner quantity, as in `E[E[y | x]]`: a function of the nodes that are its `args`."""

    source: tree.Expr = field(default=tree.Name(""))
    cells: CellValues = field(default_factory=dict, compare=False)

    @property
    def is_sampled(self) -> bool:
        return any(map(np.ndim, self.cells.values()))

    def look_up(self, columns: Sequence[Any], size: int, live: Any, batch: Any) -> np.ndarray:
        """Its value in each row. Where it was sampled, each batch of rows takes the value from the
        same batch of the inner sample, which carries that error into the outer one."""
        result, found = np.zeros(size), np.zeros(size, bool)
        coding = [coded(as_column(column, size)) for column in columns]
        for key, value in self.cells.items():
            rows = np.ones(size, bool)
            for level, (levels, codes) in zip(key, coding, strict=True):
                rows &= codes == (levels.index(level) if level in levels else -1)
            result[rows] = by_batch(value)[batch[rows]] if np.ndim(value) else value
            found |= rows
        lacking = ~found if live is None else ~found & live
        if lacking.any():
            row, refs = np.argmax(lacking), [unparse(arg) for arg in self.args]
            cell = assignments(refs, [levels[codes[row]] for levels, codes in coding])
            message = Message(
                "{source} has no value where {cell}", source=unparse(self.source), cell=cell
            )
            hint = Message("its conditions are impossible there, or too rare to sample")
            raise CausalError("impossible-evidence", message, hint)
        return result


def value_in(
    expr: tree.Expr, column: Callable[[int], Any], size: int, live: Any = None, batch: Any = None
) -> Any:
    """An expression of nodes, as a column. Only the rows of the mask `live` can give an error."""

    def leaf(part: Any) -> Any:
        if isinstance(part, Ref):
            return column(part.node)
        return part.look_up([column(arg.node) for arg in part.args], size, live, batch)

    return as_column(evaluate(expr, leaf, live), size)


def summands(expr: tree.Expr, factor: float = 1) -> Iterator[tuple[float, tree.Expr]]:
    """The terms of a sum, each with the number that it is multiplied by."""
    match expr:
        case tree.Binary("+" | "-" as sign, left, right):
            yield from summands(left, factor)
            yield from summands(right, factor if sign == "+" else -factor)
        case tree.Unary("-", operand):
            yield from summands(operand, -factor)
        case tree.Binary("*", left, right) if (number := _number(left)) is not None:
            yield from summands(right, factor * number)
        case tree.Binary("*" | "/" as sign, left, right) if number := _number(right):
            yield from summands(left, factor * number if sign == "*" else factor / number)
        case _:
            yield factor, expr


def _number(expr: tree.Expr) -> float | None:
    if has_leaves(expr):
        return None
    value = evaluate(expr, leaves)
    return value if isinstance(value, int | float) else None


class WeightedCases(NamedTuple):
    """`keys` are the query's `by` and `over`, each as its levels and each row's index in them.

    `targets` has a column for each target of a moment, and one for all the events of `P`.
    `batch` is None unless the rows are a sample.
    """

    weights: np.ndarray
    keys: Sequence[tuple[Levels, np.ndarray]]
    targets: Sequence[np.ndarray]
    batch: np.ndarray | None = None


def summarise(query: NodeQuery, rows: WeightedCases) -> CellValues:
    """A group of `by` that has no weight has no cell."""
    levels = [levels for levels, _ in rows.keys]
    check_rows(query, prod(map(len, levels)) * (1 if rows.batch is None else BATCHES // 10))
    cells: Any = np.zeros(len(rows.weights), np.intp)
    for own, codes in rows.keys:
        cells = cells * len(own) + codes
    sums = _Sums(rows, cells, prod(map(len, levels)))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if query.kind == "P":
            across = prod(map(len, levels[len(query.by) :]))
            whole = sums.weight.reshape(-1, across, sums.weight.shape[1]).sum(axis=1)
            weight = whole.repeat(across, axis=0)
            values = np.minimum(sums.of(rows.targets[0]) / weight, 1)
        else:
            weight, values = sums.weight, _moment(query, sums, rows.targets)
    possible = weight[:, 0] > 0
    if not np.isfinite(values[possible]).all():
        raise overflow(query)
    found = values[:, 0].tolist() if rows.batch is None else values
    listed = zip(product(*levels), found, possible.tolist(), strict=True)
    return {key: value for key, value, is_possible in listed if is_possible}


def check_rows(query: NodeQuery, count: int) -> None:
    if count > MAX_ROWS:
        names = first_few((format_name(key.name) for key in query.keys), 8)
        message = Message("the table over {names} has too many rows", names=names)
        hint = Message(
            "the most is {rows:,}, or a tenth of that by sampling; give some a value", rows=MAX_ROWS
        )
        raise CausalError("limit", message, hint)


def constant(query: NodeQuery, which: int) -> CausalError:
    message = Message(
        "{targets} does not vary here, so it has no correlation",
        targets=unparse(query.targets[which]),
    )
    return CausalError("not-finite", message, Message("its covariance with anything is 0"))


def overflow(query: NodeQuery) -> CausalError:
    message = Message(
        "the {kind} of {targets} overflows", kind=query.kind, targets=unparse_all(query.targets)
    )
    return CausalError("not-finite", message, Message("measure it in larger units"))


class _Sums:
    """Weighted sums, in a row for each cell and a column for each replicate."""

    def __init__(self, rows: WeightedCases, cells: np.ndarray, count: int) -> None:
        self.cells = cells
        self._weights = rows.weights
        self._shape = (count, 1 if rows.batch is None else BATCHES)
        self._bins = cells
        if rows.batch is not None:
            self._bins = cells * BATCHES
            self._bins += rows.batch
        self.weight = self._totals(rows.weights)

    def of(self, values: Any) -> np.ndarray:
        return self._totals(self._weights * values)

    def _totals(self, amounts: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._bins, amounts, prod(self._shape))
        return sums[:, None] if self._shape[1] == 1 else leaving_out(sums.reshape(self._shape))

    def mean(self, values: Any) -> np.ndarray:
        return np.asarray(self.of(values) / self.weight)


def _moment(query: NodeQuery, sums: _Sums, targets: Sequence[np.ndarray]) -> np.ndarray:
    if query.kind == "E":
        return sums.mean(targets[0])
    centred = []
    for target in targets:
        # First by one of the cell's own values, so that a constant comes out as exactly 0.
        anchor = np.zeros(len(sums.weight))
        anchor[sums.cells] = target
        target = target - anchor[sums.cells]
        centred.append(target - sums.mean(target)[sums.cells, 0])

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(sums.mean(a * b) - sums.mean(a) * sums.mean(b))

    value = covariance(centred[0], centred[-1])
    if query.kind != "Corr":
        return value
    for which, target in enumerate(centred):
        variance = covariance(target, target)
        if (variance[:, 0] == 0).any():
            raise constant(query, which)
        value = value / np.sqrt(variance)
    return np.clip(value, -1, 1)
