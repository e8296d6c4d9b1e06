"""An identified formula, with the sample's own frequencies in place of its probabilities.

The estimate is a smooth function of a few tables of counts, so a row's influence is the sum of the
function's slopes in the cells that the row falls in (the delta method).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation import formulas
from causalang.estimation.estimands import EFFECTS_AND_MEANS
from causalang.estimation.models import covariance
from causalang.estimation.plan import Allowance, Assumption, Estimate, Options, Plan, method
from causalang.estimation.sample import Rows, Sample, is_level
from causalang.expr.coding import level_codes
from causalang.expr.columns import Texts, numbers
from causalang.expr.contrasts import Level
from causalang.expr.formulas import Fixed, Formula, equality, variable_of
from causalang.expr.marginals import (
    Axes,
    DivisorCell,
    Evaluation,
    LevelsByName,
    Marginal,
    companions,
    evaluate_formula,
    marginals_of,
)
from causalang.expr.notation import write, write_item
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.stats.margins import symmetric
from causalang.stats.sandwich import NEGLIGIBLE_WIDENING

MAX_LEVELS = 200
"""The most values that a numeric column may have and still be taken as discrete."""

_WORTH_MERGING = 4096  # cells
_SMALL_CELL = 30  # rows
_MOST_RETRIES = 200


@dataclass(frozen=True)
class FormulaOptions(Options):
    """What the graph gives: as in `Identified`, less the graph itself."""

    formula: Formula | None = None
    events: Mapping[str, tree.Expr] = field(default_factory=dict)
    two_valued: tuple[str, Level, Level] | None = None
    variables: tuple[str, ...] = ()

    @property
    def columns(self) -> Sequence[str]:
        return self.variables


def by_formula(plan: Plan, graph: Graph) -> Plan:

    # Whether a treatment is binary is for the data to say, so `formula` checks that.
    found = formulas.formula_for(graph, plan.estimand.quantity, is_binary=lambda name, a, b: True)
    if isinstance(found, formulas.Unidentified):
        problem = Message(
            "{source} is not identified: {reason}",
            source=unparse(plan.estimand.quantity.source),
            reason=found.reason,
        )
        raise CausalError("not-identified", problem, found.remedy)
    routes = {piece.route for piece in found.pieces} - {"observed"}
    through = {name for piece in found.pieces for name in piece.through}
    return replace(
        plan.with_estimand(given=()),  # the formula says itself which parts are about the subgroup
        adjust=tuple(sorted(through)) if routes == {"adjustment"} else (),
        options=FormulaOptions(found.formula, found.events, found.two_valued, found.variables),
        reason=Message(
            "the graph gives it a formula in observed terms, whose steps `why identify` shows"
        ),
    )


@method(
    Message(
        "The identified formula, with the data's own frequencies in place of its probabilities. "
        "The variables that it sums over must be discrete, and no cell that it needs may be empty."
    ),
    title=Message("the identified formula"),
    assumptions={
        "graph": Assumption(
            Message("Graph"),
            Message("The graph is right: it lacks no arrow, and no hidden common cause."),
        ),
        "cells": Assumption(
            Message("Cells"),
            Message("Each combination of values that the formula conditions on has enough rows."),
        ),
    },
    model_options=(),
    options=FormulaOptions,
    estimands=(*EFFECTS_AND_MEANS, "NDE", "NIE", "other"),
    criterion=by_formula,
)
def formula(plan: Plan[FormulaOptions], sample: Sample) -> Estimate:
    found, events, two_valued = plan.options.formula, plan.options.events, plan.options.two_valued
    assert found is not None
    # A condition that the formula can do without must still name a level that occurs.
    for name, level in filter(None, map(equality, plan.estimand.quantity.where)):
        sample.column(name).level(level)
    if two_valued:
        name, *arms = two_valued
        column = sample.column(name)
        if set(column.levels) != set(map(column.level, arms)):
            problem = Message(
                "{source} is identified in this graph only if {name:name} has just the two values "
                "that it compares",
                source=unparse(plan.estimand.quantity.source),
                name=name,
            )
            raise CausalError(
                "not-identified", problem, Message("ask for the ATE, which is identified")
            )
    estimate = plug_in(found, events, sample)
    text = write(found, events=events)
    estimate.details.append((Message("Formula"), text))
    estimate.fields["formula"] = text
    return estimate


@dataclass(frozen=True)
class Tabulation:
    """Finds each row's cell. It holds no rows, so it can be sent to wherever they are.

    Many variables that go together, such as twenty dummies, share the axis of the first, which has
    only the combinations that occur. `merged` has those variables and combinations.
    """

    values: LevelsByName  # of each variable
    stated: Mapping[Fixed, Any]  # the levels that the formula names, as the blocks hold them
    events: Mapping[str, tree.Expr]
    merged: Mapping[str, tuple[Axes, np.ndarray]] = field(default_factory=dict)

    @staticmethod
    def of(
        formula: Formula, marginals: list[Marginal], events: Mapping[str, tree.Expr], sample: Sample
    ) -> "Tabulation":
        names = dict.fromkeys(name for marginal in marginals for name in marginal.axes)
        items = {i for marginal in marginals for i in marginal.fixed if i.variable not in events}
        stated = {i: sample.column(i.variable).level(i.value) for i in sorted(items, key=repr)}
        plain = Tabulation({name: _values(sample, name) for name in names}, stated, events)
        merged = {}
        for group in companions(formula):
            if len(group) > 1 and math.prod(len(plain.values[v]) for v in group) > _WORTH_MERGING:
                found = sample.sum(partial(plain._occurring, group))
                merged[group[0]] = group, np.array(sorted(found), f"V{4 * len(group)}")
        return replace(plain, merged=merged)

    @property
    def levels(self) -> LevelsByName:
        """Those of each axis."""
        absorbed = {name for group, _ in self.merged.values() for name in group}
        own = {name: values for name, values in self.values.items() if name not in absorbed}
        return own | {axis: range(len(keys)) for axis, (_, keys) in self.merged.items()}

    def values_at(self, axis: str, level: Any) -> dict[str, Any]:
        """The value of each variable at one level of an axis."""
        if axis not in self.merged:
            return {axis: level}
        group, keys = self.merged[axis]
        codes = keys[level : level + 1].view(np.uint32)
        return {name: self.values[name][code] for name, code in zip(group, codes, strict=True)}

    def tables(self, marginals: list[Marginal], rows: Rows) -> dict[Marginal, np.ndarray]:
        tables = {}
        for marginal in marginals:
            shape = marginal.shape(self.levels)
            weights = rows.counts * self._amounts(marginal, rows)
            totals = np.bincount(self._places(marginal, rows), weights, math.prod(shape))
            tables[marginal] = totals.reshape(shape)
        return tables

    def influence(self, slopes: Mapping[Marginal, np.ndarray], rows: Rows) -> np.ndarray:
        total = np.zeros(len(rows))
        for marginal, slope in slopes.items():
            total += slope.ravel()[self._places(marginal, rows)] * self._amounts(marginal, rows)
        return total

    def spreads(
        self, within: Mapping[Marginal, Mapping[Marginal, np.ndarray]], rows: Rows
    ) -> dict[Marginal, np.ndarray]:
        """For each cell of each divisor: its units, their squared weights and squared influence."""
        found = {}
        for divisor, slopes in within.items():
            places, inside = self._places(divisor, rows), self._amounts(divisor, rows)
            weights, size = rows.squared_counts, math.prod(divisor.shape(self.levels))
            amounts = rows.block.frequencies, weights, weights * self.influence(slopes, rows) ** 2
            found[divisor] = np.array([np.bincount(places, a * inside, size) for a in amounts])
        return found

    def _places(self, marginal: Marginal, rows: Rows) -> np.ndarray:
        places, levels = np.zeros(len(rows), np.intp), self.levels
        for axis in filter(levels.__contains__, marginal.axes):
            places *= len(levels[axis])
            if axis in self.merged:
                group, keys = self.merged[axis]
                places += np.searchsorted(keys, self._combinations(group, rows))
            else:
                places += self._codes(axis, rows)
        return places

    def _codes(self, name: str, rows: Rows) -> np.ndarray:
        if (key := ("codes", name)) not in rows.memo:
            rows.memo[key] = level_codes(rows.columns[name], self.values[name])
        codes: np.ndarray = rows.memo[key]
        return codes

    def _combinations(self, group: Axes, rows: Rows) -> np.ndarray:
        """Each row's codes as one string of bytes, which has room for any number of them."""
        codes = np.column_stack([self._codes(name, rows) for name in group]).astype(np.uint32)
        return codes.view(f"V{4 * len(group)}").ravel()

    def _occurring(self, group: Axes, rows: Rows) -> dict[bytes, int]:
        return dict.fromkeys(np.unique(self._combinations(group, rows)).tolist(), 1)

    def _amounts(self, marginal: Marginal, rows: Rows) -> np.ndarray:
        """What one unit of each row adds to its cell."""
        amounts = np.ones(len(rows))
        for item in marginal.fixed:
            if event := self.events.get(item.variable):
                amounts *= numbers(rows.block.evaluate(event), event) != 0
            else:
                amounts *= is_level(rows.columns[item.variable], self.stated[item])
        if expression := marginal.expression:
            values = numbers(rows.block.evaluate(expression, amounts > 0), expression)
            return np.where(amounts > 0, values, 0)
        return amounts


def _values(sample: Sample, name: str) -> tuple[Any, ...]:
    """In the order of the codes that `Tabulation` gives them."""
    first = sample.glance[name]
    if isinstance(first, Texts):
        return first.levels
    if sample.is_discrete(name):
        return sample.column(name).levels
    most = min(MAX_LEVELS, sample.table.size / 2)
    is_few = len(np.unique(first)) <= most  # spares a look at every row
    if is_few and len(levels := sample.table.levels(name)) <= most:
        return levels
    shown = format_name(name)
    raise CausalError(
        "not-discrete",
        Message(
            "the formula sums over {shown}, which is a number with too many values to count in "
            "cells",
            shown=shown,
        ),
        Message(
            "group it, as in `bind {shown} = round({shown})`, though coarse groups leave some "
            "confounding in. Where the graph has an adjustment set or a front door, other methods "
            "take numbers",
            shown=shown,
        ),
    )


def plug_in(formula: Formula, events: Mapping[str, tree.Expr], sample: Sample) -> Estimate:
    """The formula's free variables are those for which any value will do."""
    spare = Marginal.of(formula.free)
    marginals = list(dict.fromkeys([*marginals_of(formula), spare]))
    cells = Tabulation.of(formula, marginals, events, sample)
    tables = sample.sum(partial(cells.tables, marginals))
    result, weights = _over_usable(formula, cells.levels, tables, tables[spare])
    if result.empty:
        raise _empty(result.empty[0], sample, cells)
    estimate = Estimate(
        float(np.sum(result.values * weights)), partial(cells.influence, result.slopes)
    )
    if (cell := result.sparsest) and cell.size < sample.n:
        where = _described(cell, sample, cells)
        estimate.checks["cells"] = Message(
            "the smallest that it needs has {size:# row|# rows}, with {where}",
            size=cell.size,
            where=where,
        )
        if cell.size < _SMALL_CELL:
            _allow_for_small_cells(estimate, cells, result, sample)
    return estimate


def _allow_for_small_cells(
    estimate: Estimate, cells: Tabulation, result: Evaluation, sample: Sample
) -> None:
    """A cell's own mean hides one unit's worth of its spread, and so all of it in a cell of one
    row. That much is put back, from the spread within all the cells of the same table."""
    within = {divisor: own for divisor, own in result.within.items() if divisor.axes}
    if not within:
        return
    hidden, unsteady = 0.0, 0.0
    for divisor, sums in sample.sum(partial(cells.spreads, within)).items():
        sway = np.zeros(divisor.shape(cells.levels))  # how much a cell's spread counts
        for marginal, slope in within[divisor].items():
            axes = [axis for axis in marginal.axes if axis in cells.levels]
            others = tuple(i for i, axis in enumerate(axes) if axis not in divisor.axes)
            sway += np.square(slope).sum(others) * (marginal != divisor)
        is_needed = (sway.ravel() > 0) & (sums[0] > 0)
        units, weights, squares = sums[:, is_needed]
        sway = sway.ravel()[is_needed] * weights / units
        if not (df := (units - 1).sum()):
            estimate.se = np.nan if is_needed.any() else estimate.se
            continue
        missed = sway * (squares / sway).sum() / df
        hidden += missed.sum()
        unsteady += missed.sum() ** 2 / df + ((squares + missed) / units) ** 2 @ (units - 0.5)
    if hidden > 0 and estimate.se is None:
        variance = covariance(sample, estimate.influence).se ** 2 + hidden
        estimate.allowance = Allowance(
            Message("widened, since some cells have too few rows to show all of their spread"),
            lambda margins: margins.plus(symmetric(0, math.sqrt(hidden))),
            NEGLIGIBLE_WIDENING,
            max(variance**2 / unsteady, 1),
        )


def _over_usable(
    formula: Formula,
    levels: LevelsByName,
    tables: Mapping[Marginal, np.ndarray],
    counts: np.ndarray,
) -> tuple[Evaluation, np.ndarray]:
    """Averages over the free variables, leaving out their values at which a cell is empty.

    The weights count as known: in truth the formula is the same at each value, so their error
    does not reach the estimate.
    """
    counts = np.array(counts)  # a sum over blocks of no free variables is a bare number
    for _ in range(_MOST_RETRIES):
        weights = counts / counts.sum()
        result = evaluate_formula(formula, levels, tables, weights)
        for cell in result.empty:
            at = [cell.values.get(name) for name in result.axes]
            pairs = zip(result.axes, at, strict=True)
            counts[tuple(slice(None) if v is None else levels[n].index(v) for n, v in pairs)] = 0
        if not (result.empty and counts.any()):
            break
    return result, weights


def _empty(cell: DivisorCell, sample: Sample, cells: Tabulation) -> CausalError:
    where = _described(cell, sample, cells)
    if isinstance(cell.divisor, Marginal):
        problem = Message("no row has {where}, and the formula needs that cell", where=where)
    else:
        divisor = write(cell.divisor, events=cells.events)
        problem = (
            Message(
                "the formula divides by {divisor}, which is 0 where {where}",
                divisor=divisor,
                where=where,
            )
            if where
            else Message("the formula divides by {divisor}, which is 0", divisor=divisor)
        )
    advice = Message("merge rare levels with `bind`, ask about a subgroup, or collect more data")
    return CausalError("overlap", problem, advice)


def _described(cell: DivisorCell, sample: Sample, cells: Tabulation) -> str:
    stated = cell.divisor.fixed if isinstance(cell.divisor, Marginal) else ()
    values = (pair for at in cell.values.items() for pair in cells.values_at(*at).items())
    found = [Fixed(name, sample.column(name).label(value)) for name, value in values]
    return ", ".join(
        write_item(i, cells.events) for i in [*sorted(stated, key=variable_of), *found]
    )
