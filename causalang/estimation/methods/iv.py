"""Two-stage least squares, with the strength of its first stage.

Both the treatment and the outcome are regressed on the instruments and the conditioning set. The
estimate, the F statistic and the Anderson-Rubin interval all follow from those two fits.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import inf

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.checks import BEYOND_CHANCE, NEGLIGIBLE
from causalang.estimation.criteria import effect_name, excused, or_show_the_bias
from causalang.estimation.models import at_level, covariance, design_for, fit, is_category
from causalang.estimation.plan import (
    Allowance,
    Assumption,
    ChosenTerms,
    Estimate,
    Options,
    Plan,
    method,
    option,
)
from causalang.estimation.sample import Rows, Sample
from causalang.estimation.terms import Target, choose_terms, column_target
from causalang.expr.batched import as_array, as_float
from causalang.graph import reasons
from causalang.graph.instruments import Instruments
from causalang.graph.separation import open_path
from causalang.graph.store import Graph
from causalang.messages import Message, Prose
from causalang.messages.names import format_set
from causalang.stats import distributions
from causalang.stats.glm import invert
from causalang.stats.margins import Margins, symmetric

WEAK = 10.0  # the first-stage F below which the usual interval is replaced
STRONG = 100.0  # and above which the robust interval would add nothing
_GRID = 401
_HALVINGS = 25
_MOST_INSTRUMENTS = 20


@dataclass(frozen=True)
class IvOptions(Options):
    instrument: Collection[str] = option(
        (), "variables", Message("For `iv`: by default, those that the graph supports.")
    )

    @property
    def columns(self) -> Sequence[str]:
        return sorted(self.instrument)

    @property
    def pretreatment(self) -> Sequence[str]:
        return self.columns

    @property
    def instruments(self) -> Sequence[str]:
        return self.columns

    @property
    def json(self) -> dict[str, object]:
        return {"instrument": self.columns}


def by_instruments(plan: Plan[IvOptions], graph: Graph) -> Plan:
    search = Instruments(graph, plan.estimand.treatment, plan.estimand.outcome_variable)
    names, given = _instruments_and_set(plan, search)
    plan = replace(plan, options=IvOptions(names), adjust=tuple(sorted(given)))
    if not names:
        effect = effect_name(plan)
        problem = (
            Message(
                "the graph has no instrument for {effect}, given {given:set}",
                effect=effect,
                given=given,
            )
            if plan.adjust_named
            else Message("the graph has no instrument for {effect}", effect=effect)
        )
        advice = Message(
            "an instrument moves the treatment, and reaches the outcome only through it"
        )
        raise CausalError("no-instrument", problem, advice)
    if not search.accepts(names, given):
        problem = Message(
            "the graph does not support {names:set} as an instrument given {given:set}: "
            "{instrument_flaw}",
            names=names,
            given=given,
            instrument_flaw=reasons.instrument_flaw(search, names, given),
        )
        advice = or_show_the_bias(Message("`instruments(t, y)` lists those that it supports"))
        return excused(plan, CausalError("invalid-instrument", problem, advice))
    reason = Message("the only open paths to the outcome run through the treatment")
    return replace(plan, reason=reason)


def _instruments_and_set(plan: Plan[IvOptions], search: Instruments) -> tuple[set[str], set[str]]:
    """Those that were named; else the nearest instrument, and all that add to it given its set."""
    names, given = set(plan.options.columns), set(plan.adjust)
    if names:
        needed = [] if plan.adjust_named else [search.given_for(name) or () for name in names]
        return names, given.union(*needed) - (set() if plan.adjust_named else names)
    for name, needs in islice(search.all(), _MOST_INSTRUMENTS):
        held = given if names or plan.adjust_named else set(needs)
        known = held | names | search.graph.selected
        is_new = name not in known and open_path(
            search.cut_graph, [name], [plan.estimand.treatment], known
        )
        if is_new and search.accepts(names | {name}, held):
            names, given = names | {name}, held
    return names, given


@dataclass(frozen=True)
class _ReducedForm:
    """The instruments' coefficients for the outcome and the treatment, and their covariance."""

    outcome: np.ndarray
    treatment: np.ndarray
    spread: np.ndarray  # indexed by equation, instrument, equation, instrument

    def statistic(self, effects: np.ndarray) -> np.ndarray:
        """For each effect, the chi-squared statistic of what the instruments do beyond it."""
        mix = np.stack([np.ones_like(effects), -effects], axis=1)
        left = mix @ np.stack([self.outcome, self.treatment])
        variance = np.einsum("ga,aibj,gb->gij", mix, self.spread, mix)
        return np.einsum("gi,gij,gj->g", left, np.linalg.pinv(variance, hermitian=True), left)

    @property
    def strength(self) -> float:
        variance = self.spread[1, :, 1]
        if variance.max() <= 1e-18 * np.square(self.treatment).max():
            return inf
        precision = np.linalg.pinv(variance, hermitian=True)
        return as_float(self.treatment @ precision @ self.treatment) / len(self.treatment)


def _search(plan: Plan[IvOptions], sample: Sample) -> ChosenTerms:
    """The terms of each instrument, and of the outcome less the effect that lines alone give."""
    if not plan.adjust:
        return ChosenTerms()
    slope = iv(plan, sample).value / (plan.estimand.dose_change or 1)
    targets = [Target(lambda rows: rows.y - slope * rows.t)]
    for column in sample.table.columns(plan.options.columns):
        if is_category(column):
            levels = column.levels[:_MOST_INSTRUMENTS]
            targets += [Target(partial(at_level, column.name, level), "logit") for level in levels]
        else:
            targets.append(column_target(sample, column.name))
    return choose_terms(sample, plan.adjust, targets)


@method(
    Message(
        "Two-stage least squares on instruments that the graph supports, with the first-stage F, "
        "and an interval that allows for a weak instrument. It gives a local effect (LATE)."
    ),
    title=Message("two-stage least squares"),
    assumptions={
        "relevance": Assumption(
            Message("Relevance"), Message("The instrument moves the treatment.")
        ),
        "exclusion": Assumption(
            Message("Exclusion"),
            Message(
                "The instrument is as good as random, and reaches the outcome only through the "
                "treatment."
            ),
        ),
        "monotonicity": Assumption(
            Message("Monotonicity"),
            Message("The instrument moves no unit the opposite way from the others."),
        ),
    },
    options=IvOptions,
    search=_search,
    estimands=("ATE",),
    criterion=by_instruments,
    grounds=lambda plan: (
        Message("Instrument"),
        plan.with_reason(format_set(plan.options.columns)),
    ),
    numeric=True,
    dose_terms=False,
    only_when_named=True,
)
def iv(plan: Plan[IvOptions], sample: Sample) -> Estimate:
    estimand = plan.estimand
    if not estimand.numeric and sample.has_other_levels:
        problem = Message(
            "{treatment:name} has more than two levels, and iv takes only two",
            treatment=estimand.treatment,
        )
        raise CausalError(
            "contrast", problem, Message("declare it numeric, or merge levels with `bind`")
        )
    controls = design_for(sample, plan.adjust, plan.terms)
    design = controls.beside(design_for(sample, plan.options.columns))
    first = fit(sample, design, lambda rows: rows.t)
    second = fit(sample, design, lambda rows: rows.y)
    is_instrument = np.arange(design.width) >= controls.width
    used = first.kept & is_instrument
    exogenous = invert(first.information, first.kept & ~is_instrument)
    # The first stage's predictions, less what the conditioning set explains of them.
    pull = first.coefficients - exogenous @ first.information @ first.coefficients
    lever = first.information @ pull
    explained = lever @ first.coefficients
    if not used.any() or explained <= 1e-20 * (
        first.coefficients @ first.information @ first.coefficients
    ):
        raise _no_first_stage(plan)
    slope = lever @ second.coefficients / explained
    others = exogenous @ first.information @ (second.coefficients - slope * first.coefficients)
    scale = estimand.dose_change

    def influence(rows: Rows) -> np.ndarray:
        matrix = rows.matrix(design)
        residual = rows.y - slope * rows.t - matrix @ others
        return (matrix @ pull) * residual * (scale / explained)

    picked = np.eye(design.width)[:, used]
    count = int(used.sum())
    spread = covariance(
        sample,
        lambda rows: np.hstack([second.influence(rows, picked), first.influence(rows, picked)]),
        first.rank,
    )
    reduced = _ReducedForm(
        second.coefficients[used],
        first.coefficients[used],
        spread.matrix.reshape(2, count, 2, count),
    )
    estimate = Estimate(slope * scale, influence, parameters=first.rank - count + 1, label="LATE")
    estimate.notes.append(
        Message(
            "This is a local effect (LATE): that among the units whose treatment the instrument "
            "changes. It is the ATE if the effect is the same for all."
        )
    )
    _judge(plan, estimate, reduced, slope, spread.df)
    return estimate


def _no_first_stage(plan: Plan[IvOptions]) -> CausalError:
    problem = Message(
        "in these rows {columns:set} does not move {treatment:name} at all, so it says nothing of "
        "the effect",
        columns=plan.options.columns,
        treatment=plan.estimand.treatment,
    )
    return CausalError(
        "weak-instrument", problem, Message("`instruments(t, y)` lists the other candidates")
    )


def _judge(
    plan: Plan[IvOptions], estimate: Estimate, reduced: _ReducedForm, slope: float, df: float
) -> None:
    strength, count = reduced.strength, len(reduced.treatment)
    found: Prose = (
        Message("F = {strength:,.1f}", strength=strength)
        if strength < inf
        else Message("the instruments fix the treatment")
    )
    estimate.details.append((Message("First stage"), found))
    estimate.checks["relevance"] = Message(
        "{found}; below {weak:g} an instrument is weak", found=found, weak=WEAK
    )
    estimate.fields["first_stage_f"] = strength if strength < inf else None
    if count > 1:
        p = distributions.chi2_tail(count - 1, reduced.statistic(np.array([slope]))[0])
        estimate.checks["exclusion"] = (
            Message(
                "only that the instruments disagree, so one is invalid or they move different "
                "units ({p:p})",
                p=p,
            )
            if p < BEYOND_CHANCE
            else Message("only that the instruments agree ({p:p})", p=p)
        )
        if p < BEYOND_CHANCE:
            warning = Message(
                "The instruments give different answers ({p:p}). Either one is invalid, or they "
                "move different units and this is a mix of their effects; the data cannot tell "
                "which.",
                p=p,
            )
            estimate.warnings.append(warning)
    if strength >= STRONG:
        return
    ends = _robust_interval(
        reduced, slope, count * distributions.f_quantile(count, df, plan.common.level)
    )
    if ends is None:
        shown = Message("no single effect fits all the instruments (Anderson-Rubin)")
    else:
        low, high = sorted(end * plan.estimand.dose_change for end in ends)
        shown = (
            Message("{low:number} to {high:number} (Anderson-Rubin)", low=low, high=high)
            if high < inf
            else Message("unbounded (Anderson-Rubin)")
        )
        estimate.fields["robust_ci"] = [low, high] if high < inf else [None, None]
    estimate.details.append((Message("Robust interval"), shown))
    if strength < WEAK and ends:
        estimate.interval = low, high
        estimate.p = distributions.f_tail(count, df, reduced.statistic(np.zeros(1))[0] / count)
        estimate.warnings.append(  # the interval is repaired, but the estimate cannot be
            Message(
                "The instrument is weak ({found}), so the estimate and its standard error mislead. "
                "The interval is Anderson-Rubin's, which holds however weak it is.",
                found=found,
            )
        )
    elif strength < WEAK:
        problem = Message(
            "the instruments are weak ({found}), and no single effect fits them all", found=found
        )
        advice = Message("name the one that you trust most, with `instrument`")
        estimate.refusals.append(CausalError("weak-instrument", problem, advice))
    else:
        estimate.allowance = _for_first_stage(reduced, slope, plan.estimand.dose_change)


def _for_first_stage(reduced: _ReducedForm, slope: float, scale: float) -> Allowance:
    """The estimate is a ratio whose divisor is unsure too. This is Fieller's interval for it, which
    with one instrument is Anderson and Rubin's."""
    pull = np.linalg.pinv(reduced.spread[1, :, 1], hermitian=True) @ reduced.treatment
    mix = as_array([[1, -slope], [0, 1]])
    (error, shared), (_, first) = mix @ np.einsum("i,aibj,j", pull, reduced.spread, pull) @ mix.T
    correlation = as_float(np.sign(scale) * shared / np.sqrt(error * first)) if error > 0 else 0.0
    divisor = symmetric(1, as_float(np.sqrt(first) / (pull @ reduced.treatment)))

    def widen(margins: Margins) -> Margins:
        return margins._replace(value=0).over(divisor, correlation)._replace(value=margins.value)

    reason = Message("not symmetric, since the first stage is not strong enough to take as known")
    return Allowance(reason, widen, NEGLIGIBLE)


def _robust_interval(
    reduced: _ReducedForm, slope: float, critical: float
) -> tuple[float, float] | None:
    """The span of the effects that the data do not reject, or None if they reject all."""
    if reduced.strength * len(reduced.treatment) <= critical:
        return -inf, inf
    mix = np.array([1, -slope])
    width = np.sqrt(
        np.einsum("a,aibi,b", mix, reduced.spread, mix) / np.square(reduced.treatment).sum()
    )

    def effects(angles: np.ndarray) -> np.ndarray:
        return slope + width * np.tan(angles)

    angles = np.linspace(-np.pi / 2, np.pi / 2, _GRID)
    accepted = np.flatnonzero(reduced.statistic(effects(angles[1:-1])) <= critical) + 1
    if not len(accepted):
        return None
    first, last = accepted[0], accepted[-1]
    inside, outside = angles[[first, last]], angles[[first - 1, last + 1]]
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        holds = reduced.statistic(effects(middle)) <= critical
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    low, high = effects(inside)
    return float(low), float(high)
