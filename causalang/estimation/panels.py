"""Units that are seen more than once: their options, their criterion, and their rows as arrays.

Methods for panels remove whatever is fixed in a unit or a period, so hidden common causes are taken
to be of that kind. The graph still says which variables to adjust for, and which would do harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from causalang.data.formula import check_size
from causalang.data.times import in_time_order
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse_all
from causalang.estimation.criteria import observed_confounders, without_effects
from causalang.estimation.models import design_for
from causalang.estimation.plan import Detail, Options, Plan, option
from causalang.estimation.sample import Sample
from causalang.expr.columns import numbers
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.stats.codes import cells_of, codes_of, departs
from causalang.stats.two_way import TrendsFit, TwoWayFit


@dataclass(frozen=True)
class PanelOptions(Options):
    unit: str | None = option(
        None,
        "column",
        Message("For `did`, `synth` and `fixed_effects`: the column that names the unit."),
    )
    time: str | None = option(
        None, "column", Message("For `did`, `synth` and `fixed_effects`: the column of the period.")
    )

    @property
    def indices(self) -> Sequence[str]:
        return [name for name in (self.unit, self.time) if name]


def by_units(plan: Plan, graph: Graph) -> Plan:
    if plan.options.unit is None:
        problem = Message(
            "{name} needs to know which rows belong to the same unit", name=plan.method.name
        )
        raise CausalError("arguments", problem, Message("name the column: with unit = id"))
    if plan.options.unit == plan.options.time:
        raise CausalError(
            "arguments",
            Message("`unit` and `time` are the same column"),
            Message("name two columns"),
        )
    if any(plan.estimand.treatment in tree.names_in(term) for term in plan.terms):
        problem = Message(
            "{name} fits one slope for {treatment:name}, and no curve",
            name=plan.method.name,
            treatment=plan.estimand.treatment,
        )
        raise CausalError("terms", problem, Message("leave the treatment out of `terms`"))
    if not plan.adjust_named:
        plan = replace(
            plan,
            adjust=tuple(
                sorted(observed_confounders(plan, graph) - {plan.options.unit, plan.options.time})
            ),
        )
    reason = (
        Message(
            "what is not adjusted for must be fixed within a unit or a period, which the graph "
            "cannot show"
        )
        if plan.options.time
        else Message(
            "what is not adjusted for must be fixed within a unit, which the graph cannot show"
        )
    )
    plan = replace(
        plan.with_common(cluster=plan.common.cluster or plan.options.unit), reason=reason
    )
    return check_unaffected(plan, graph)


def check_unaffected(plan: Plan, graph: Graph) -> Plan:
    """Whatever is held fixed or subtracted must have been settled apart from the treatment."""
    estimand = plan.estimand
    roles = {
        role: getattr(plan.options, role)
        for role, spec in plan.options.specs().items()
        if spec.holds == "column"
    }
    for role, name in roles.items():
        if name in estimand.treatments | estimand.outcomes:
            problem = Message(
                "{name:name} is the treatment or the outcome, so it cannot be `{role}`",
                name=name,
                role=role,
            )
            raise CausalError(
                "arguments", problem, Message("see `help {name}`", name=plan.method.name)
            )
    return without_effects(plan, graph, filter(None, (*plan.adjust, *roles.values())))


@dataclass(frozen=True)
class PanelData:
    """`units`, `periods` and `clusters` are codes from 0, and `covariates` may have no columns.

    Rows at a third level of the treatment have a count of 0. The adjusted variables that are fixed
    within a unit are `trended`, and give the columns of `traits`, which has a row for each unit.
    Those that the effects of units and periods stand for are `absorbed`.
    """

    treatment: np.ndarray
    outcome: np.ndarray
    units: np.ndarray
    periods: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray
    covariates: np.ndarray
    traits: np.ndarray
    trended: tuple[str, ...]
    absorbed: tuple[str, ...]
    disorder: CausalError | None  # why the periods are not in the order of time, if they are not
    factors: np.ndarray | float = 1.0  # the part of `counts` that is a weight, and no frequency

    def fit(self, weights: np.ndarray) -> TwoWayFit:
        if self.trended:
            return TrendsFit(self.units, self.periods, weights, self.covariates, self.traits)
        return TwoWayFit(self.units, self.periods, weights, self.covariates)

    def without_trends(self) -> "PanelData":
        absorbed = tuple(sorted(self.absorbed + self.trended))
        return replace(self, traits=self.traits[:, :0], trended=(), absorbed=absorbed)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first treated period of each unit, or infinity."""
        treated = self.treatment > 0
        starts = np.full(self.units.max() + 1, np.inf)
        np.minimum.at(starts, self.units[treated], self.periods[treated].astype(float))
        return starts

    @cached_property
    def since(self) -> np.ndarray:
        """For each row, the number of periods since its unit's treatment began."""
        return np.asarray(self.periods - self.starts[self.units])

    @property
    def treated_units(self) -> int:
        return int(np.isfinite(self.starts).sum())

    @property
    def start_times(self) -> int:
        return len(np.unique(self.starts[np.isfinite(self.starts)]))

    @property
    def is_staggered(self) -> bool:
        """Whether, at some date, one unit is treated while another that is treated at some time is
        not. A unit's first treated row would not do: its row for the true start may be missing."""
        idle = (self.treatment == 0) & (self.counts > 0) & np.isfinite(self.since)
        return bool(np.isin(self.periods[idle], self.periods[self.treatment > 0]).any())

    @property
    def lapsed(self) -> np.ndarray:
        """The untreated rows of units that were treated earlier."""
        return np.asarray((self.since > 0) & (self.treatment == 0))

    @property
    def details(self) -> list[Detail]:
        lines: list[Detail] = []
        if self.trended:
            text = Message(
                "{names:set}: fixed within a unit, with an effect for each period",
                names=self.trended,
            )
            lines.append((Message("Own trends"), text))
        if self.absorbed:
            text = Message(
                "{absorbed:set}: the same throughout a unit or a period", absorbed=self.absorbed
            )
            lines.append((Message("Absorbed"), text))
        return lines


def panel_of(plan: Plan[Any], sample: Sample) -> PanelData:
    assert plan.options.unit
    rows = sample.whole()
    units = codes_of(rows.columns[plan.options.unit])
    if units.max() + 1 == len(rows):
        problem = Message(
            "each {unit:name} has one row, so no unit is seen to change", unit=plan.options.unit
        )
        advice = Message(
            "give a row for each unit and period, and name the column of the units with `unit`"
        )
        raise CausalError("not-a-panel", problem, advice)
    periods, disorder = np.zeros(len(rows), np.intp), None
    if plan.options.time:
        try:
            periods = codes_of(
                in_time_order(sample.table, plan.options.time, rows.columns[plan.options.time])
            )
        except CausalError as error:  # only the checks need to know which period comes first
            periods, disorder = codes_of(rows.columns[plan.options.time]), error
    clusters = (
        units
        if not plan.common.cluster or plan.common.cluster == plan.options.unit
        else codes_of(rows.columns[plan.common.cluster])
    )
    fixed = [name for name in plan.adjust if not departs(rows.columns[name], units).any()]
    by_period = [name for name in plan.adjust if not departs(rows.columns[name], periods).any()]
    varying = [name for name in plan.adjust if name not in fixed + by_period]
    trended = [
        name
        for name in fixed
        if plan.options.time and name not in by_period and not _marks_arms(sample, name, periods)
    ]
    of_traits = tuple(term for term in plan.terms if {*tree.names_in(term)} <= {*trended})
    of_rows = _covariates(sample, trended, of_traits)
    traits = np.empty((units.max() + 1, of_rows.shape[1]))
    traits[units] = of_rows
    return PanelData(
        rows.t,
        rows.y,
        units,
        periods,
        clusters,
        rows.compared,
        _covariates(sample, varying, tuple(t for t in plan.terms if t not in of_traits)),
        traits,
        tuple(trended),
        tuple(name for name in plan.adjust if name not in varying + trended),
        disorder,
        1.0 if rows.factors is None else rows.factors,
    )


def drifting(p: float, advice: Message) -> CausalError:
    problem = Message(
        "the treated units were already drifting from the others before the treatment ({p:p}), so "
        "their trends are not parallel",
        p=p,
    )
    return CausalError("earlier-trends", problem, advice)


def in_subgroup(plan: Plan[Any], sample: Sample) -> np.ndarray:
    """The mask of the rows in a subgroup that `narrows_treated`. It must hold a treated one."""
    rows, given = sample.whole(), plan.estimand.given
    inside = np.ones(len(rows), bool)
    for condition in given:
        inside &= np.nan_to_num(numbers(rows.block.evaluate(condition, inside), condition)) != 0
    if not rows.t @ inside:
        problem = Message("no treated row has {given}", given=unparse_all(given))
        raise CausalError("no-rows", problem, Message("`describe` shows the values that occur"))
    return inside


def _marks_arms(sample: Sample, name: str, periods: np.ndarray) -> bool:
    """Whether a variable mostly says who is treated, as the state does for a state's law. With a
    trend of its own it would leave nothing to compare; that it needs none is the assumption."""
    if not sample.is_discrete(name):
        return False
    rows = sample.whole()
    cells = cells_of([rows.columns[name], periods], len(rows))
    is_mixed = np.bincount(cells, departs(rows.t, cells)) > 0
    given = rows.counts * (rows.t != rows.t.min())
    return bool(given @ is_mixed[cells] < given.sum() / 2)


def _covariates(sample: Sample, names: list[str], terms: tuple[tree.Expr, ...]) -> np.ndarray:
    rows = sample.whole()
    if not (names or terms):
        return np.empty((len(rows), 0))
    design = design_for(sample, names, terms)
    check_size(len(rows), design.width, Message("adjust for fewer variables or levels"))
    return rows.matrix(design)[:, 1:]
