"""Ancestral sampling: units drawn from the mechanisms, parents first, and their data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.expr.batched import Batch, Batched
from causalang.expr.columns import Texts
from causalang.expr.contrasts import ordered_pair
from causalang.expr.evaluate import Leaf, evaluate
from causalang.expr.quantities import ACTUAL
from causalang.messages import Message
from causalang.scm.distributions import FAMILIES, draw_levels, violations
from causalang.scm.mechanisms import (
    Draw,
    Equation,
    Levels,
    ProbabilityTable,
    as_column,
    as_level,
    column_of,
    in_mechanism_of,
    snapped,
)
from causalang.scm.network import Network, NetworkNode, Ref
from causalang.scm.refusals import undetermined
from causalang.scm.streams import Streams, stream
from causalang.scm.system import System

MAX_SIMULATED_CELLS = 500_000_000  # units times variables, counting those that selection drops
_CELLS_AT_ONCE = 10_000_000

Redrawn = tuple[str, object]
"""A variable that is drawn afresh in the same units, and the seed for that."""

StreamOf = Callable[[str, int], np.random.Generator]


class Units:
    """Each noise term has a random stream of its own, known by its variable and its place there.

    So a unit has the same noise in every world, and a variable keeps its draws when others are
    added. A node that is the same for all units has a single value in place of a column.
    """

    def __init__(self, network: Network, size: int, stream_of: StreamOf) -> None:
        self.network = network
        self.size = size
        self._stream_of = stream_of
        self.values: dict[int, Any] = {}
        self.live: Any = None  # the units in which a failure matters, or None for all
        self._continuous: set[int] = set()
        self._shared: dict[tuple[str, int], Any] = {}  # noise that is the same in every world
        self._violations: list[tuple[Draw, Any]] = []

    def draw(self, nodes: Iterable[int]) -> None:
        """Parents first."""
        for node in nodes:
            self.values[node] = self.value_of(node)

    def value_of(self, number: int) -> Any:
        node = self.network.nodes[number]
        if node.mechanism is None:
            return node.value
        if isinstance(node.mechanism, ProbabilityTable):
            return self._from_table(node.mechanism, [self.values[p] for p in node.parents])
        with in_mechanism_of(node.name):
            value = with_levels(self.compute(node.mechanism.expr, node), node.levels)
        if node.levels:
            return value
        if node.mechanism.has_density or not self._continuous.isdisjoint(node.parents):
            self._continuous.add(number)
            return value
        return snapped(value)

    def compute(self, expr: tree.Expr, node: NetworkNode) -> Any:
        """The node's equation, or a part of it."""
        self._violations.clear()
        value = evaluate(expr, self.leaf_of(node), self.live)
        if isinstance(value, Texts):
            broken = value.codes < 0 if self._violations else np.False_
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
            broken = ~np.isfinite(value)
        else:
            return value
        broken = broken if self.live is None else broken & self.live
        if broken.any():
            raise self._refusal(expr, int(np.argmax(broken)))
        return value

    def leaf_of(self, node: NetworkNode) -> Leaf:
        assert isinstance(node.mechanism, Equation)
        parents = dict(zip(node.mechanism.parents, node.parents, strict=True))

        def leaf(part: Any) -> Any:
            if isinstance(part, Draw):
                return self.noise(part, leaf)
            return self.values[parents[part.name]]

        return leaf

    def noise(self, draw: Draw, leaf: Leaf) -> Any:
        """Missing where the parameters are out of range: an `if` may yet pass those units over."""
        if not (draw.fixed and self.network.has_worlds):
            return self._noise(draw, leaf)
        if (key := (draw.owner, draw.index)) not in self._shared:
            self._shared[key] = self._noise(draw, leaf)
        return self._shared[key]

    def _noise(self, draw: Draw, leaf: Leaf) -> Any:
        parameters = draw.parameters(leaf)
        sound: Any = None
        for violation in () if draw.fixed else violations(draw.name, parameters):
            self._violations.append((draw, violation))
            sound = violation.holds if sound is None else sound & violation.holds
        if sound is not None:
            parameters = [np.where(sound, parameter, 1.0) for parameter in parameters]
        random = self._stream_of(draw.owner, draw.index)
        if draw.name == "Choice":
            codes = draw_levels(random, self.size, list(accumulate(parameters[:-1])))
            values = column_of(draw.levels, codes)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                values = FAMILIES[draw.name].draw(random, self.size, *parameters)
        if sound is None:
            return values
        if isinstance(values, Texts):
            return Texts(np.where(sound, values.codes, -1), values.levels)
        return np.where(sound, values, np.nan)

    def _refusal(self, expr: tree.Expr, row: int) -> CausalError:
        for draw, violation in self._violations:
            if not np.broadcast_to(violation.holds, self.size)[row]:
                return draw.refusal(violation, row)
        message = Message("{expression} overflows", expression=unparse(expr))
        return CausalError("not-finite", message)

    def _from_table(self, table: ProbabilityTable, parents: Sequence[Any]) -> Any:
        row: Any = np.intp(0)
        for axis, column in enumerate(parents):
            row = row * len(table.parent_levels[axis]) + self._places(table, axis, column)
        cumulative = table.probabilities.reshape(-1, len(table.levels)).cumsum(axis=1)
        cumulative /= cumulative[:, -1:]  # so that rounding never picks a level of probability 0
        thresholds = [cumulative[:, level].take(row) for level in range(len(table.levels) - 1)]
        return column_of(
            table.levels, draw_levels(self._stream_of(table.name, 0), self.size, thresholds)
        )

    def _places(self, table: ProbabilityTable, axis: int, column: Any) -> Any:
        """Where each unit's value of a parent stands on the table's axis."""
        levels = table.parent_levels[axis]
        if isinstance(column, Texts):
            if column.levels == levels and self.live is None:
                return column.codes
            places = np.array([*table.positions(axis, column.levels), -1])[column.codes]
        elif not np.ndim(column):
            places = np.full(self.size, table.positions(axis, [column])[0])
        else:
            places = np.full(self.size, -1)
            for place, level in enumerate(levels):
                places += (place + 1) * (column == level)
        absent = places < 0 if self.live is None else (places < 0) & self.live
        if absent.any():
            unit = as_column(column, self.size)[int(np.argmax(absent))]
            value = unit.levels[unit.codes] if isinstance(unit, Texts) else as_level(unit)
            raise table.no_row(axis, value)
        return np.maximum(places, 0)


def with_levels(column: Any, levels: Levels | None) -> Any:
    """A text column under all of its variable's levels, so that each can be compared with."""
    texts: Any = levels
    if isinstance(column, Texts) and levels and column.levels != levels:
        return Texts(column.recoded(texts), texts)
    return column


@dataclass(frozen=True, eq=False)
class Simulation:
    """All that decides the rows. Only units with each `selected` variable true are in them.

    `truths` keeps the true values that have been worked out, for all simulations of one system.
    """

    system: System
    size: int
    seed: object
    selected: tuple[str, ...] = ()
    truths: dict[object, Any] = field(default_factory=dict)
    redrawn: Redrawn | None = None

    def values(self, variables: Sequence[tree.Expr]) -> list[Any]:
        """A column for each name or potential outcome, always of the same units."""
        self._check_size(self.size)
        network, refs = _network(self.system, variables)
        if not self.selected:
            return _columns(network, refs, self.size, partial(self._stream, 0))
        flags = [network.ref(tree.Name(name), ACTUAL) for name in self.selected]
        parts: list[list[Any]] = []
        found = drawn = 0
        while found < self.size:
            size = min(max(2 * self.size, drawn), _CELLS_AT_ONCE // len(self.system.written) + 1)
            hopeful = drawn * self.size // (found + 5)  # the units needed, at a lucky rate
            self._check_size(max(drawn := drawn + size, hopeful), found)
            columns = _columns(network, [*refs, *flags], size, partial(self._stream, len(parts)))
            chosen = np.all(list(map(_is_true, self.selected, columns[len(refs) :])), axis=0)
            rows = np.flatnonzero(chosen)[: self.size - found]
            parts.append([column[rows] for column in columns[: len(refs)]])
            found += len(rows)
            # Give up as soon as it is plain that the limit will be passed.
            self._check_size(drawn * self.size // (2 * found + 20), found)
        return [concatenated(pieces) for pieces in zip(*parts, strict=True)]

    def key(self, part: int, owner: str, index: int) -> object:
        """What seeds a noise term's stream. With selection, units are drawn in several parts."""
        seed = "simulate", self.seed, part
        is_redrawn = self.redrawn and self.redrawn[0] == owner
        return (seed, self.redrawn) if is_redrawn else seed, owner, index

    def _stream(self, part: int, owner: str, index: int) -> np.random.Generator:
        return stream(self.key(part, owner, index))

    def _check_size(self, units: int, found: int | None = None) -> None:
        if units * len(self.system.written) <= MAX_SIMULATED_CELLS:
            return
        message = Message(
            "{units:,} units of {n:# variable|# variables} are too many to draw",
            units=units,
            n=len(self.system.written),
        )
        hint = Message(
            "units times variables can be up to {simulated_cells:,}",
            simulated_cells=MAX_SIMULATED_CELLS,
        )
        if found is not None:
            message = Message(
                "too few units have {selected:names} true to fill the sample",
                selected=self.selected,
            )
            hint = Message("make the selection less rare, or simulate fewer units")
        raise CausalError("limit", message, hint)


class Samples:
    """Simulations that differ only in their seeds, drawn together."""

    def __init__(self, simulations: Sequence[Simulation]) -> None:
        self._simulations = simulations
        self._drawn: dict[tuple[tree.Expr, ...], list[Any]] = {}

    def at(self, places: np.ndarray, batch: Batch) -> Simulation:
        """The simulations at these places as a single one, whose columns are batched."""

        def batched(column: Any) -> Any:
            if isinstance(column, Texts):
                return Texts(batched(column.codes), column.levels)
            return Batched(column.reshape(len(self._simulations), -1)[places], batch)

        def columns(variables: Sequence[tree.Expr]) -> list[Any]:
            if (key := tuple(variables)) not in self._drawn:
                self._drawn[key] = self._end_to_end(variables)
            return list(map(batched, self._drawn[key]))

        return _Batched(**vars(self._simulations[0]), columns=columns)

    def _end_to_end(self, variables: Sequence[tree.Expr]) -> list[Any]:
        each, first = self._simulations, self._simulations[0]
        if first.selected:
            parts = [simulation.values(variables) for simulation in each]
            return [concatenated(pieces) for pieces in zip(*parts, strict=True)]

        def streams(owner: str, index: int) -> Any:
            return Streams([simulation.key(0, owner, index) for simulation in each])

        return _columns(*_network(first.system, variables), first.size * len(each), streams)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Batched(Simulation):
    columns: Callable[[Sequence[tree.Expr]], list[Any]]

    def values(self, variables: Sequence[tree.Expr]) -> list[Any]:
        return self.columns(variables)


def _network(system: System, variables: Sequence[tree.Expr]) -> tuple[Network, list[Ref]]:
    """The network of the whole system, and where each of the `variables` is in it."""
    network = Network(system)
    actual = [network.node(name) for name in system.written]
    refs = [network.ref(variable, ACTUAL) for variable in variables]
    nodes = range(len(network.nodes))
    if len(nodes) > len(actual) and (doubled := network.undetermined(nodes)):
        raise undetermined(Message("a unit's potential outcome"), doubled, system)
    return network, refs


def _columns(network: Network, refs: Sequence[Ref], size: int, stream_of: StreamOf) -> list[Any]:
    units = Units(network, size, stream_of)
    units.draw(range(len(network.nodes)))
    return [as_column(units.values[ref.node], size) for ref in refs]


def concatenated(pieces: Sequence[Any]) -> Any:
    """Columns end to end."""
    if not isinstance(pieces[0], Texts):
        return np.concatenate(pieces)
    levels = tuple(dict.fromkeys(level for piece in pieces for level in piece.levels))
    return Texts(np.concatenate([piece.recoded(levels) for piece in pieces]), levels)


def _is_true(name: str, column: Any) -> np.ndarray:
    if not isinstance(column, Texts):
        if ((column == 0) | (column == 1)).all():
            return np.asarray(column == 1)
    elif pair := ordered_pair(column.levels):
        return np.asarray(column.codes == column.levels.index(str(pair[0])))
    message = Message(
        "{name:name} is selected, so its mechanism must say true or false for each unit", name=name
    )
    hint = Message("write a condition, as in {name:name} := x + y > 1", name=name)
    raise CausalError("type", message, hint)
