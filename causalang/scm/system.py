"""All of a model's mechanisms. A table is written an entry at a time, and checked at first use."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import fsum, prod

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.expr.contrasts import Level, find_level, opposite
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.scm.distributions import SUM_TOLERANCE
from causalang.scm.mechanisms import (
    MAX_CELLS,
    Equation,
    Levels,
    Mechanism,
    ProbabilityTable,
    assignments,
    entry_text,
    ordered,
    too_large,
)


@dataclass(eq=False)
class PartialTable:
    """`rows` holds, for the parents' values, the probabilities written so far. They take the place
    of the same rows of `base`, a table that was imported or fitted."""

    name: str
    parents: tuple[str, ...]
    base: ProbabilityTable | None = None
    rows: dict[Levels, dict[Level, float]] = field(default_factory=dict)

    def named_for(self, parent: str) -> list[Level]:
        axis = self.parents.index(parent)
        inherited = self.base.parent_levels[axis] if self.base else ()
        return [*inherited, *(given[axis] for given in self.rows)]

    def levels(self, named_elsewhere: Iterable[Level] = ()) -> Levels:
        """Its own levels. The implied last one may be named only in its children's entries."""
        if self.base:
            return self.base.levels
        own = ordered(level for row in self.rows.values() for level in row)
        if len(own) == 1 and (other := opposite(own[0])) is not None:
            return ordered([*own, other])
        rows = (row.values() for row in self.rows.values() if len(row) == len(own))
        if any(fsum(row) < 1 - SUM_TOLERANCE for row in rows):
            more = {x for x in named_elsewhere if isinstance(x, str) == isinstance(own[0], str)}
            if len(more := more.difference(own)) == 1:
                return ordered([*own, *more])
        return own

    def table(self, levels: Levels, axes: tuple[Levels, ...]) -> ProbabilityTable:
        """`axes` are the levels of each parent."""
        rows: dict[Levels, Mapping[Level, float]] = {}
        if self.base:
            rows = {given: dict(zip(levels, row, strict=True)) for given, row in self.base.rows()}
        known = [set(axis) for axis in axes]
        for given, row in self.rows.items():
            if all(map(set.__contains__, known, given)):
                rows[given] = row
                continue
            try:
                rows[tuple(map(find_level, self.parents, given, axes))] = row
            except CausalError as error:
                message = Message(
                    "in the table of {name:name}, {problem}", name=self.name, problem=error.problem
                )
                raise CausalError(error.code, message, error.advice) from None
        shape = (*map(len, axes), len(levels))
        if prod(shape) > MAX_CELLS:
            hint = Message("give it fewer parents, or a mechanism with ~")
            raise too_large(self.name, prod(shape), hint)
        probabilities = [
            self._completed(given, rows.get(given, {}), levels) for given in product(*axes)
        ]
        return ProbabilityTable(
            self.name, levels, self.parents, axes, np.reshape(probabilities, shape)
        )

    def _completed(self, given: Levels, row: Mapping[Level, float], levels: Levels) -> list[float]:
        total = fsum(row.values())
        absent = [level for level in levels if level not in row]
        if total > 1 + SUM_TOLERANCE or (not absent and total < 1 - SUM_TOLERANCE):
            hint = Message("correct them, or add the missing level; a third is written 1/3")
            raise CausalError("table-sum", wrong_sum(self.name, self.parents, given, total), hint)
        if total >= 1 - SUM_TOLERANCE and len(absent) != 1:
            return [row.get(level, 0) / total for level in levels]
        if len(absent) > 1 or not row:
            entry = entry_text(self.name, absent[-1], self.parents, given)
            message = Message(
                "the table of {name:name} is incomplete: {entry} is missing",
                name=self.name,
                entry=entry,
            )
            hint = Message("each row needs all its levels but one")
            raise CausalError("incomplete-table", message, hint)
        rest = 1 - total if total < 1 - 1e-15 else 0
        return [row.get(level, rest) / (total + rest) for level in levels]


Declared = Mechanism | PartialTable
"""What a model holds for a variable."""


def wrong_sum(name: str, parents: Sequence[str], given: Sequence[Level], total: float) -> Message:
    if not parents:
        return Message(
            "the probabilities of {name:name} sum to {total:.7g}, not 1", name=name, total=total
        )
    return Message(
        "the probabilities of {name:name} given {row} sum to {total:.7g}, not 1",
        name=name,
        row=assignments(parents, given),
        total=total,
    )


class System:
    """It reads the model's own collections, so it holds only until they change; see `frozen`."""

    def __init__(
        self,
        written: Mapping[str, Declared],
        graph: Graph,
        types: Mapping[str, str],
    ) -> None:
        self.written = written
        self.graph = graph
        self.types = types
        self.fitting_tables: dict[str, ProbabilityTable] = {}  # as `finite` has checked them
        self._tables: dict[str, ProbabilityTable] = {}
        self._levels: dict[str, Levels | None] = {}

    def mechanism(self, name: str) -> Mechanism:
        if name in self._tables:
            return self._tables[name]
        written = self.written.get(name)
        if written is None:
            message = Message(
                "{name:name} has no mechanism, and a graph alone gives no numbers", name=name
            )
            hint = Message(
                "give it one, as in {name:name} ~ Normal(0, 1) or P({name:name} = 1) = 0.5; "
                "for a "
                "value in the data, put `estimate` before the quantity",
                name=name,
            )
            raise CausalError("no-mechanism", message, hint)
        if isinstance(written, Equation):
            return written
        if name in self.graph:
            self._check_parents(written)
        if isinstance(written, PartialTable):
            axes = tuple(self._axis(written, parent) for parent in written.parents)
            written = written.table(self.levels(name) or (), axes)
        self._tables[name] = written
        return written

    def levels(self, name: str) -> Levels | None:
        """The variable's levels, where they can be read off the declarations."""
        if name not in self._levels:
            self._levels[name] = self._read_levels(name)
        return self._levels[name]

    def frozen(self) -> "System":
        """A copy that later declarations do not touch, with every table checked."""
        mechanisms = {name: self.mechanism(name) for name in self.graph if name in self.written}
        return System(mechanisms, Graph(), dict(self.types))

    def check_unconfounded(self, names: Collection[str]) -> None:
        """Refuses to use these variables' mechanisms where a `<->` bears on the result."""
        for name in sorted(self.graph.spouses.keys() & names):
            # A distribution given the parents cannot hold under both seeing and doing.
            fixed = self.mechanism(name).fixes_units
            others = self.graph.spouses[name] & (
                set(names) if fixed else self.graph.ancestors(names)
            )
            if others:
                a, b = map(format_name, sorted([name, min(others)]))
                message = Message(
                    "this depends on {a} <-> {b}, which does not say how strong it is", a=a, b=b
                )
                hint = Message(
                    "write `remove {a} <-> {b}`, and use an explicit latent variable instead: "
                    "`latent u` and `u ~ Normal(0, 1)`, with u in the mechanisms of {a} and "
                    "{b}",
                    a=a,
                    b=b,
                )
                raise CausalError("confounded", message, hint)

    def _read_levels(self, name: str) -> Levels | None:
        written = self.written.get(name)
        if written is not None and not isinstance(written, PartialTable):
            return written.levels
        children = [self.written.get(child) for child in sorted(self.graph.children.get(name, ()))]
        named = (
            level
            for child in children
            if isinstance(child, PartialTable) and name in child.parents
            for level in child.named_for(name)
        )
        if written is not None:
            return written.levels(named)
        return ordered(named) or ((0, 1) if self.types.get(name) == "binary" else None)

    def _axis(self, entries: PartialTable, parent: str) -> Levels:
        """The levels of a parent that need a row. An equation may leave some of the rows unused."""
        levels, named = self.levels(parent) or (), entries.named_for(parent)
        if levels and isinstance(self.written.get(parent), PartialTable | ProbabilityTable):
            return levels
        is_text = isinstance((*levels, *named)[0], str)
        return ordered([*levels, *(level for level in named if isinstance(level, str) == is_text)])

    def _check_parents(self, entries: PartialTable | ProbabilityTable) -> None:
        # Entries that leave a parent out would read as probabilities averaged over it.
        if unread := self.graph.parents[entries.name].difference(entries.parents):
            name = format_name(entries.name)
            message = Message(
                "the table of {name} is incomplete: the graph has {unread:names} among its "
                "parents, and the entries do not",
                name=name,
                unread=unread,
            )
            hint = Message(
                "name every parent after the |, or remove {unread:name} -> {name}",
                unread=min(unread),
                name=name,
            )
            raise CausalError("incomplete-table", message, hint)
