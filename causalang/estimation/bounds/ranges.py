"""The range of a quantity, under each set of assumptions in turn."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import inf, isnan, prod
from typing import Any, NamedTuple

import numpy as np

from causalang.data.block import MAX_MISSING_SHARE
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse_all
from causalang.estimation.bounds.assumptions import Assumptions, Search
from causalang.estimation.bounds.response_types import Infeasible, ResponseTypes
from causalang.estimation.bounds.target import read_target
from causalang.estimation.checks import BEYOND_CHANCE
from causalang.estimation.formulas import Identified
from causalang.expr.columns import numbers, rows_where
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import evaluate
from causalang.expr.formulas import Mean, fix, observations
from causalang.expr.joint import JointTable, Population
from causalang.expr.quantities import variables_in
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.scm.mechanisms import as_column, column_of
from causalang.stats.distributions import chi2_tail

MAX_UNKNOWNS = 200_000  # of the linear program
_MOST_FITTED = 2_000_000  # cells times unknowns, in the dense fit of counts that break a constraint
_MOST_UNKNOWNS_IN_A_CELL = 3_000  # beyond which only the treatment levels asked about are tracked


def _too_many_values() -> CausalError:
    message = Message("these variables have too many values for bounds")
    return CausalError("limit", message, Message("merge some of their values with `bind`"))


class Bound(NamedTuple):
    """`p` tests an instrument's inequalities, where the counts break them."""

    low: float
    high: float
    assumptions: Assumptions
    table: JointTable
    is_sharp: bool
    has_empty_arm: bool = False
    p: float | None = None

    @property
    def is_point(self) -> bool:
        return self.high - self.low <= 1e-9 * max(1, abs(self.high))


class Bounder:
    """`exprs` are as `as_mean` gives them. Making one refuses what has no bounds."""

    def __init__(self, exprs: Sequence[tree.Expr], graph: Graph, population: Population) -> None:
        self.exprs, self.population = exprs, population
        self.target = read_target(exprs, graph, population)
        self.search = Search(graph, self.target, population)

    @cached_property
    def steps(self) -> list[Bound]:
        """Under what the graph needs, then in finer cells if those may help. The last holds."""
        needed = self.search.needed()
        try:
            first = self.under(needed)
        except Infeasible:  # an experiment that these counts cannot give
            return [self.under(self.search.bare)._replace(is_sharp=False)]
        refined = needed if first.is_point else self.search.refined(needed)
        if refined == needed or self._unknowns(refined, self._asked) > MAX_UNKNOWNS:
            return [first]
        try:
            second = self.under(refined)
        except Infeasible:
            return [first]
        is_worse = second.has_empty_arm and second.high - second.low > first.high - first.low
        return [first] if is_worse else [first, second]

    def by_formula(self, found: Identified) -> Bound | None:
        """The one value of a quantity that is identified, if its cells are there."""
        means = [term.expression for term in observations(found.formula) if isinstance(term, Mean)]
        if not self.search.can_work_out(found):
            return None
        names = {*found.variables, *found.formula.free}
        table = self._table(sorted(names), {}, means)
        value = table.value(fix(found.formula, {x: table.levels[x][0] for x in found.arbitrary}))
        assumptions = self.search.bare._replace(experiment=found)
        return None if isnan(value) else Bound(value, value, assumptions, table, True)

    def under(self, assumptions: Assumptions) -> Bound:
        target, (covariates, ignorable, instruments, formula) = self.target, assumptions
        xs, ys = target.treatments, target.outcomes
        every = list(range(self.search.cells(xs)))
        is_small = self._unknowns(assumptions, every) <= min(
            MAX_UNKNOWNS, _MOST_UNKNOWNS_IN_A_CELL * self.search.cells(covariates)
        )
        tracked = every if instruments and is_small else self._asked
        if self._unknowns(assumptions, tracked) > MAX_UNKNOWNS:
            raise _too_many_values()
        names = [*covariates, *instruments, *xs, *ys, *(formula.variables if formula else ())]
        table = self._table(list(dict.fromkeys(names)), target.events)
        counts = table.marginal(covariates, instruments, xs, ys)
        if ignorable:
            counts = counts * np.eye(len(every))[:, :, None]
        cells = np.flatnonzero(counts.sum(axis=(1, 2, 3)))
        counts, types = counts[cells], ResponseTypes(*counts.shape[1:], tracked)  # type: ignore[call-arg, misc]
        sizes = counts.sum(axis=(2, 3))
        # An arm with no units repeats the largest, which constrains nothing further.
        arms = np.where(sizes > 0, np.arange(sizes.shape[1]), sizes.argmax(axis=1)[:, None])
        observed = counts[np.arange(len(cells))[:, None], arms]
        observed = observed / observed.sum(axis=(2, 3), keepdims=True)
        above, below = self._weights(assumptions, types, cells, sizes / sizes.sum())
        experiment = formula and self._experiment(formula, covariates, table, cells, tracked)
        p = None
        try:
            ends = types.extremes(observed, experiment, above, below)
        except Infeasible:
            if not instruments:
                raise
            observed, p = self._nearest(assumptions, types, counts, cells)
            ends = types.extremes(observed, None, above, below)
        if ends is None:
            message = Message("no unit has {evidence}", evidence=unparse_all(self.exprs[1:]))
            hint = Message("nothing can be conditioned on what never happens")
            raise CausalError("impossible-evidence", message, hint)
        is_whole = not any(one.is_free for one in target.readings.values())
        is_sharp = is_whole and (is_small or not instruments) and self.search.is_sharp(assumptions)
        low, high = (float(f"{round(end, 13):.12g}") + 0.0 for end in ends)
        bound = Bound(low, high, assumptions, table, is_sharp, not sizes.all(), p)
        return bound._replace(is_sharp=True) if bound.is_point else bound

    @cached_property
    def _asked(self) -> list[int]:
        """The levels of the treatments under which an outcome is read."""
        settings = {one.settings for one in self.target.readings.values()}
        combinations = self._combinations(self.target.treatments)
        return [place for place, own in enumerate(combinations) if tuple(own.values()) in settings]

    def _unknowns(self, assumptions: Assumptions, tracked: Sequence[int]) -> int:
        cells, target = self.search.cells, self.target
        free = [one.variable for one in target.readings.values() if one.is_free]
        arms = target.treatments if assumptions.ignorable else assumptions.instruments
        seen = cells([*assumptions.covariates, *arms, *target.treatments, *free])
        is_whole = len(tracked) == cells(target.treatments)
        return int(seen * cells(target.outcomes) ** (len(tracked) + (not is_whole)))

    def _combinations(self, names: Sequence[str]) -> Iterator[dict[str, Level]]:
        for values in product(*(self.search.levels[name] for name in names)):
            yield dict(zip(names, values, strict=True))

    def _table(
        self, names: Sequence[str], events: Mapping[str, tree.Expr], means: Sequence[tree.Expr] = ()
    ) -> JointTable:
        table = self.population.joint({x: self.search.levels[x] for x in names}, events, means)
        if table.dropped > MAX_MISSING_SHARE * self.population.size:
            read = dict.fromkeys([*names, *variables_in(means)])
            blank = [name for name in read if not self.population.is_complete(name)]
            message = Message(
                "{n:,} of {size:,} rows lack {names:names-or}, and may differ from the others",
                n=table.dropped,
                size=self.population.size,
                names=blank,
            )
            hint = Message(
                "for bounds on the complete rows alone, write: keep not missing({name:name})",
                name=blank[0],
            )
            raise CausalError("missing-values", message, hint)
        return table

    def _weights(
        self, assumptions: Assumptions, types: ResponseTypes, cells: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What each unknown adds to the sum of the value, and to the share of the evidence."""
        target, levels = self.target, self.search.levels
        free = {key: one.variable for key, one in target.readings.items() if one.is_free}
        shape = (len(cells), len(types.arm), self.search.cells(free.values()))
        cell, unknown, choice = np.indices(shape).reshape(3, -1)

        def decoded(names: Sequence[str], codes: np.ndarray) -> list[Any]:
            own = np.unravel_index(codes, [len(levels[name]) for name in names]) if names else ()
            return [column_of(tuple(levels[x]), at) for x, at in zip(names, own, strict=True)]

        columns = dict(zip(free, decoded(list(free.values()), choice), strict=True))
        for names, codes in (
            (assumptions.covariates, cells[cell]),
            (assumptions.instruments, types.arm[unknown]),
            (target.treatments, types.treatment[unknown]),
            (target.outcomes, types.outcome[unknown]),
        ):
            columns |= zip(names, decoded(names, codes), strict=True)
        settings = [tuple(own.values()) for own in self._combinations(target.treatments)]
        for key, (variable, setting, _) in target.readings.items():
            if setting is not None:
                under = decoded(target.outcomes, types.under(settings.index(setting))[unknown])
                columns[key] = under[target.outcomes.index(variable)]

        def value(expr: tree.Expr, rows: np.ndarray) -> Any:
            return as_column(evaluate(expr, lambda part: columns[part.name], rows), prod(shape))

        holds = np.ones(prod(shape), bool)
        for condition in target.evidence:
            holds = rows_where(value(condition, holds), True, condition, holds)
        below = holds * shares[cell, types.arm[unknown]]
        above = np.where(holds, numbers(value(target.value, holds), target.value), 0) * below
        return above.reshape(shape), below.reshape(shape)

    def _experiment(
        self,
        found: Identified,
        covariates: Sequence[str],
        table: JointTable,
        cells: np.ndarray,
        tracked: Sequence[int],
    ) -> np.ndarray:
        any_value = {name: self.search.levels[name][0] for name in found.arbitrary}
        strata, settings = (
            list(self._combinations(x)) for x in (covariates, self.target.treatments)
        )
        values = [
            table.value(fix(found.formula, any_value | strata[cell] | settings[level] | outcome))
            for cell in cells
            for level in tracked
            for outcome in self._combinations(self.target.outcomes)
        ]
        if np.isnan(values).any():
            raise Infeasible
        return np.array(values)

    def _nearest(
        self, assumptions: Assumptions, types: ResponseTypes, counts: np.ndarray, cells: np.ndarray
    ) -> tuple[np.ndarray, float | None]:
        """Refuses counts that break the instrument's inequalities beyond chance. At most as many
        of those bind as a test of independence has degrees of freedom, so the test is cautious."""
        if counts[0].size * len(types.arm) > _MOST_FITTED:
            raise _too_many_values()
        fitted, statistics = zip(*map(types.nearest, counts), strict=True)
        if self.population.size == inf:  # the mechanisms obey them, though their draws may not
            return np.array(fitted), None
        arms, _, outcomes = types.shape
        p = min(1, len(cells) * chi2_tail((arms - 1) * (outcomes - 1), max(statistics)))
        if p >= BEYOND_CHANCE:
            return np.array(fitted), p
        values = {"z": assumptions.instruments, "y": self.target.outcomes, "p": p}
        message = Message(
            "the data break the instrument inequalities ({p:p}): {z:names-and} must bear on "
            "{y:names-and} by some way that the graph lacks",
            **values,
        )
        hint = Message(
            "add that way, such as {z:name} -> {y:name} or {z:name} <-> {y:name}; the bounds then "
            "do without the instrument",
            z=assumptions.instruments[0],
            y=self.target.outcomes[0],
        )
        raise CausalError("broken-instrument", message, hint)
