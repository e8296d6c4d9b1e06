"""The interval of an estimate: Student's, unless the data show that it would not hold."""

from collections.abc import Sequence
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.estimation.arm_errors import Arms
from causalang.estimation.checks import NEGLIGIBLE
from causalang.estimation.models import covariance
from causalang.estimation.moments import PartEstimate, joint_influence
from causalang.estimation.plan import Allowance, Estimate, Plan
from causalang.estimation.sample import Sample
from causalang.estimation.smooth import CurveOptions
from causalang.estimation.tails import cluster_sway, skew_of_dose, skew_of_means, skew_of_variance
from causalang.estimation.tasks import Task
from causalang.expr.batched import as_array, as_float, larger, smaller
from causalang.expr.evaluate import evaluate, leaves
from causalang.expr.quantities import Arithmetic, Effect, Measure, Simple
from causalang.messages import Message
from causalang.stats.intervals import critical_value, p_value
from causalang.stats.margins import (
    Margins,
    long_tailed,
    on_fisher_scale,
    on_log_scale,
    symmetric,
    wilson,
)
from causalang.stats.sandwich import NEGLIGIBLE_WIDENING, for_uneven

_RANGES = {"P": (0.0, 1.0), "Var": (0.0, inf), "Corr": (-1.0, 1.0)}
LONG_TAIL = Message(
    "widened towards a long tail, of which these rows show only a part; it errs on the wide side"
)
UNEVEN_CLUSTERS = Message("widened, since the clusters are few or uneven")
_RARE = Message("one of the outcomes is rare, so each arm has Wilson's score interval")


class Interval(NamedTuple):
    """`margins` are the most exact ones, for arithmetic, even where the ends are the textbook's."""

    low: float
    high: float
    p: float
    df: float
    margins: Margins
    null: float = 0.0  # what `p` tests
    is_repaired: bool = False
    is_long_tailed: bool = False


class Choice(NamedTuple):
    """Margins, why they would replace the textbook's, and how far an end must move for that."""

    margins: Margins
    df: float
    reason: Message | None = None
    negligible: float = NEGLIGIBLE
    null: float = 0.0

    def ends(self, level: float) -> tuple[float, float]:
        return self.margins.ends(critical_value(level, self.df))

    def distance_from(self, others: tuple[float, float], level: float) -> float:
        """How far it moves an end of another interval."""
        low, high = self.ends(level)
        return larger(abs(low - others[0]), abs(high - others[1]))

    @property
    def p(self) -> float:
        return p_value(self.margins.distance_to(self.null), self.df)


def interval_of(
    task: Task,
    sample: Sample,
    estimate: Estimate,
    se: float,
    df: float,
    level: float,
    parts: Sequence[tuple[PartEstimate, Margins]],
) -> Interval:
    """A repair is added to the estimate's details."""
    value = as_float(estimate.value)
    usual, (least, most) = symmetric(value, se), _possible(task, sample, value)
    choice = _choose(task, sample, estimate, se, df, parts)
    if estimate.allowance:
        choice = _allowing(estimate.allowance, choice, se, level)
    low, high = usual.ends(critical_value(level, df))
    p = p_value((value - choice.null) / se, df) if se else float(value == choice.null)
    moved = choice.distance_from((low, high), level)
    is_impossible = moved > 0 and (low < least or high > most)
    is_repaired = is_impossible or moved > choice.negligible * se
    if estimate.interval:
        (low, high), is_repaired = estimate.interval, False
        middle = (low + high) / 2 if isfinite(high - low) else value
        reach = (high - low) / 2 / critical_value(level, choice.df)
        choice = choice._replace(margins=symmetric(middle, reach))
    else:
        if is_repaired:
            (low, high), p = choice.ends(level), choice.p
            estimate.details += [(Message("Interval"), choice.reason)] if choice.reason else []
        low, high = larger(low, least), smaller(high, most)
    p = p if estimate.p is None else estimate.p
    numbers = as_float(low), as_float(high), as_float(p), as_float(choice.df if is_repaired else df)
    return Interval(*numbers, choice.margins, choice.null, is_repaired, choice.reason is LONG_TAIL)


def _allowing(allowance: Allowance, choice: Choice, se: float, level: float) -> Choice:
    reason, widen, negligible, df = allowance
    other = Choice(widen(choice.margins), min(df, choice.df), reason, 0, choice.null)
    return other if other.distance_from(choice.ends(level), level) > negligible * se else choice


def _choose(
    task: Task,
    sample: Sample,
    estimate: Estimate,
    se: float,
    df: float,
    parts: Sequence[tuple[PartEstimate, Margins]],
) -> Choice:
    value, plan = as_float(estimate.value), task.plan
    if task.arithmetic:
        own = [margins for part, margins in parts if part.estimate.interval]
        is_bounded = all(isfinite(sum(margins.at(1))) for margins in own)
        usual = Choice(symmetric(value, se if is_bounded else inf), df)
        choice = _of_arithmetic(task.arithmetic, sample, parts, df) or usual
        return choice._replace(negligible=0) if own else choice
    if plan and isinstance(plan.options, CurveOptions):  # the arms' totals say little of one point
        return Choice(symmetric(value, se), df)
    if plan and sample.reader.arms and not plan.estimand.numeric:
        return of_arms(plan, sample, estimate, se, df)
    is_mean = not (plan or task.parts)
    if task.kind == "Var" and value > 0:
        skewness = skew_of_variance(sample, estimate, se)
        return _with_tail(estimate, se, df, skewness) or Choice(on_log_scale(value, se), df)
    if task.kind == "Corr" and abs(value) < 1:
        return Choice(on_fisher_scale(value, se), df)
    choice = Choice(symmetric(value, se), df)
    if sample.reader.cluster and not (plan and plan.options.indices):  # a design has its own rule
        choice, se = _with_uneven_clusters(plan, sample, value, se, df)
        df = choice.df
    if _possible(task, sample, value) != (0, 1):
        skewness = 0.0
        if is_mean and task.kind == "E":
            skewness = skew_of_means(sample, estimate, se, ["everyone"])
        elif plan and plan.estimand.numeric and plan.estimand.is_contrast:
            skewness = skew_of_dose(plan, sample)
        return _with_tail(estimate, se, df, skewness) or choice
    is_plain = is_mean and not (sample.reader.cluster or sample.reader.scale)
    if is_plain:
        return Choice(wilson(value, sample.n), inf, negligible=0)
    n = value * (1 - value) / se**2 if se and 0 < value < 1 else min(df + 1, sample.n)
    return Choice(wilson(value, n), df, choice.reason, choice.negligible)


def _with_uneven_clusters(
    plan: Plan | None, sample: Sample, value: float, se: float, df: float
) -> tuple[Choice, float]:
    """With the error that it stands for."""
    varied = None
    if plan and plan.estimand.is_contrast:
        varied = plan.assigned_by_group or (*plan.options.instruments, plan.estimand.treatment)[0]
    factor, effective = for_uneven(cluster_sway(sample, varied))
    margins = symmetric(value, se * factor)
    return Choice(margins, min(df, effective), UNEVEN_CLUSTERS, NEGLIGIBLE_WIDENING), se * factor


def _with_tail(estimate: Estimate, se: float, df: float, skewness: float) -> Choice | None:
    """Where the rows may have missed the rare values that would move it."""
    if not skewness:
        return None
    return Choice(long_tailed(estimate.value, se, skewness), df, LONG_TAIL, NEGLIGIBLE_WIDENING)


def of_arms(plan: Plan, sample: Sample, estimate: Estimate, se: float, df: float) -> Choice:
    arms, value = Arms(plan, sample), as_float(estimate.value)
    choice = Choice(symmetric(value, se), df)
    if sample.reader.cluster and not plan.options.indices:  # a panel has its own rule
        if not plan.options.instruments and (whole := arms.with_few_clusters(se, df)):
            se, df = whole
            reason = Message("widened, since the clusters of an arm are few or uneven")
            choice = Choice(symmetric(value, se), df, reason, NEGLIGIBLE_WIDENING)
        else:
            choice, se = _with_uneven_clusters(plan, sample, value, se, df)
            df = choice.df
    compares_means = not (plan.method.only_when_named or plan.estimand.mediators)
    if not compares_means or plan.estimand.kind == "other" or not sample.reader.outcomes:
        return choice
    if levels := _two_values(sample):
        margins = arms.by_events(value, se, levels)
        gaps = as_array(margins.at(2)) - as_array(choice.margins.at(2))
        if sample.reader.cluster and np.abs(gaps).max() < NEGLIGIBLE * se:
            return choice
        return Choice(margins, df, _RARE)
    if not plan.censoring and (borrowed := arms.by_borrowing(estimate, se)):
        reason = Message(
            "widened, since the arm {arm} is too small to show the long tail that the other has; "
            "it errs on the wide side",
            arm=plan.estimand.arm_name(borrowed[1]),
        )
        return Choice(borrowed[0], df, reason, NEGLIGIBLE_WIDENING)
    skewness = skew_of_means(sample, estimate, se, plan.estimand.signs)
    choice = _with_tail(estimate, se, df, skewness) or choice
    if not plan.censoring and (grown := arms.by_growth(estimate, se, choice.margins)):
        return Choice(grown, df, LONG_TAIL, NEGLIGIBLE_WIDENING)
    return choice


def _two_values(sample: Sample) -> tuple[float, float] | None:
    """Those of a binary outcome, even where these rows have only one of them."""
    if len(sample.reader.outcomes) != 1:
        return None
    outcome, values = sample.reader.outcomes[0], sample.census.outcome_values
    if len(values) != 1:
        return (
            (0, 1)
            if tuple(values) == (0, 1) and _is_event(sample, outcome)
            else sample.outcome_levels
        )
    return (0, 1) if set(values) <= {0, 1} and _is_event(sample, outcome) else None


def _is_event(sample: Sample, outcome: tree.Expr) -> bool:
    if isinstance(outcome, tree.Name):
        column = sample.column(outcome.name)
        return column.kind == "binary" or len(sample.census.outcome_values) == 2
    return not (isinstance(outcome, tree.Binary) and outcome.operator in ("+", "-", "*", "/", "^"))


def _possible(task: Task, sample: Sample, value: float) -> tuple[float, float]:
    low, high = _RANGES.get(task.kind, (-inf, inf))
    estimand = task.plan and task.plan.estimand
    is_mean = estimand.kind != "other" if estimand else task.kind == "E"
    if is_mean and (levels := _two_values(sample)):
        width = levels[1] - levels[0]
        if estimand and estimand.is_contrast:
            low, high = -width, width
        elif estimand or levels == (0, 1):
            low, high = levels
    return (low, high) if low <= value <= high else (-inf, inf)


class _Term(NamedTuple):
    """A piece of arithmetic, with its derivatives in the parts."""

    margins: Margins
    slopes: np.ndarray
    is_contrast: bool = False


def _of_arithmetic(
    quantity: Arithmetic, sample: Sample, parts: Sequence[tuple[PartEstimate, Margins]], df: float
) -> Choice | None:
    """From the parts' own margins, where it only adds, subtracts, divides and scales them."""
    spread, unit = np.ones((1, 1)), np.eye(len(parts))
    if len(parts) > 1:
        spread = covariance(
            sample, joint_influence(sample, [part for part, _ in parts], unit)
        ).matrix
    parts = [  # a plain value knows nothing of the clusters that an effect beside it has found
        (
            own,
            margins
            if own.sample.reader.cluster == sample.reader.cluster
            else symmetric(margins.value, se),
        )
        for (own, margins), se in zip(parts, np.sqrt(spread.diagonal()), strict=True)
    ]
    divides = any(
        isinstance(e, tree.Binary) and e.operator == "/" for e in tree.walk(quantity.source)
    )
    known = {
        part.source: _Term(
            _kept_positive(part, own, margins) if divides else margins,
            slopes,
            isinstance(part, Effect),
        )
        for part, (own, margins), slopes in zip(quantity.parts, parts, unit, strict=True)
    }
    ratios: dict[tree.Expr, bool] = {}  # whether each is a share of a baseline, as a lift is

    def correlation(a: _Term, b: _Term) -> float:
        size = (a.slopes @ spread @ a.slopes) * (b.slopes @ spread @ b.slopes)
        return float(a.slopes @ spread @ b.slopes / sqrt(size)) if size > 0 else 0.0

    def term(expr: tree.Expr) -> _Term | None:
        if expr in known:
            return known[expr]
        if not any(leaves(expr)):
            constant = evaluate(expr, str)
            is_number = isinstance(constant, int | float)
            return _Term(symmetric(constant, 0), 0 * unit[0]) if is_number else None
        if not (isinstance(expr, tree.Binary) and expr.operator in ("+", "-", "*", "/")):
            return None
        a, b = term(expr.left), term(expr.right)
        if a is None or b is None:
            return None
        if expr.operator == "*":
            a, b = (b, a) if b.slopes.any() else (a, b)
            return None if b.slopes.any() else _scaled(a, b.margins.value)
        if expr.operator != "/":
            b = _scaled(b, -1 if expr.operator == "-" else 1)
            margins = a.margins.plus(b.margins, correlation(a, b))
            return _Term(margins, a.slopes + b.slopes, expr.operator == "-")
        if not b.slopes.any():
            return _scaled(a, 1 / b.margins.value)
        ratios[expr] = a.is_contrast and not b.is_contrast
        margins = a.margins.over(b.margins, correlation(a, b))
        return _Term(margins, (a.slopes - margins.value * b.slopes) / b.margins.value)

    if (whole := term(quantity.source)) is None:
        return None
    if not ratios:
        return Choice(whole.margins, df, Message("made from those of its parts, so not symmetric"))
    is_bounded = isfinite(sum(whole.margins.at(2)))
    reason = None if is_bounded else Message("a divisor may be 0, so the ratio may be of any size")
    return Choice(whole.margins, df, reason, 0, float(not ratios.get(quantity.source, True)))


def _kept_positive(quantity: Simple, part: PartEstimate, margins: Margins) -> Margins:
    """A mean of amounts is above 0, however unsure, so it may be divided by."""
    value, values = margins.value, part.sample.census.outcome_values
    is_mean = isinstance(quantity, Measure) and quantity.kind == "E" and part.se > value / 4 > 0
    if not is_mean or len(values) < 3 or min(values) < 0 or len(part.estimate.means) > 1:
        return margins
    above_0 = on_log_scale(value, part.se)
    return Margins(value, lambda z: (above_0.at(z)[0], margins.at(z)[1]))


def _scaled(term: _Term, factor: float) -> _Term:
    return _Term(term.margins.scaled(factor), term.slopes * factor, term.is_contrast)
