"""The effect of a many-valued numeric treatment: one outcome model, averaged over the change."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.models import (
    FittedModel,
    covariance,
    design_for,
    fit_outcome,
    is_flexible,
    pooled_model_line,
    repeated_columns,
)
from causalang.estimation.plan import Estimate, Plan
from causalang.estimation.sample import Range, Rows, Sample
from causalang.estimation.terms import corners_at, fixed_spline
from causalang.expr.batched import as_array
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.stats.glm import products
from causalang.stats.intervals import critical_value, p_value

_MOST_LEAVING = 0.3  # of the units, that one more unit may take past the end of a fitted curve
_NUDGE = 1e-5  # of a coefficient's natural scale, for a derivative by differences


def dose_response(plan: Plan, sample: Sample, held: Sequence[str] = ()) -> Estimate:
    """`held` are more variables to hold fixed, as mediators are for a direct effect."""
    plan = _with_products(plan)
    design = design_for(
        sample, [*plan.adjust, *held, *sorted(plan.estimand.treatments)], plan.terms
    )
    model = fit_outcome(sample, design, flexible=is_flexible(plan, sample))
    check_varies(plan, sample, model)

    def change(rows: Rows) -> np.ndarray:
        return as_array(sum(sign * model.predict(world) for sign, world in worlds(plan, rows)))

    def sums(rows: Rows) -> tuple[float, np.ndarray]:
        gradient = sum(model.gradient(w, sign * rows.counts) for sign, w in worlds(plan, rows))
        return rows.counts @ change(rows), as_array(gradient)

    n = sample.sizes["everyone"]  # which weights for lost outcomes make a fraction
    total, rise = sample.sum(sums)
    value, gradient = total / n, rise / n
    estimate = Estimate(
        value,
        lambda rows: (change(rows) - value) / n + model.influence(rows, gradient),
        parameters=model.parameters,
        details=[pooled_model_line(model), *repeated_columns(plan, model)],
    )
    note_range(plan, sample, estimate)
    return estimate


def at_doses(plan: Plan, sample: Sample) -> Estimate:
    """Once anything is seen to bend, the dose may too. A bend that is too slight to be chosen can
    still move the answer at a named dose by two errors, so the interval comes from a spline. A
    spline in turn rounds off a kink, so near one it gets a hinge at the named dose."""
    estimate, dose = dose_response(plan, sample), plan.estimand.treatment
    if not plan.chosen.exprs or plan.estimand.treated is None or sample.reader.resampling:
        return estimate
    is_line = all(tree.names_in(term) != [dose] for term in plan.terms)
    with suppress(CausalError):  # too few rows or doses for more terms
        more = (
            fixed_spline(sample, dose) if is_line else corners_at(plan.chosen, dose, _doses(plan))
        )
        if is_line or more.exprs:
            fuller = plan.with_terms(plan.chosen.beside(more))
            borrow_interval(plan, sample, estimate, dose_response(fuller, sample))
    return estimate


def _doses(plan: Plan) -> list[float]:
    named = plan.estimand.treated, plan.estimand.control
    return [float(dose) for dose in named if dose is not None]


def borrow_interval(plan: Plan, sample: Sample, estimate: Estimate, wide: Estimate) -> None:
    """That of an estimate from a more flexible curve, stretched to hold this one."""
    spread = covariance(sample, wide.influence, wide.parameters)
    reach = critical_value(plan.common.level, spread.df) * spread.se
    ends = estimate.value, wide.value - reach, wide.value + reach
    least, most = sample.outcome_levels or (-np.inf, np.inf)
    if plan.estimand.is_contrast:
        least, most = least - most, most - least
    low, high = np.clip([min(ends), max(ends)], least, most).tolist()
    estimate.interval = low, high
    estimate.p = p_value(wide.value / spread.se, spread.df) if spread.se else None
    if estimate.value * wide.value < 0:  # the interval then holds 0
        estimate.p = 1.0
    estimate.notes.append(
        Message(
            "The interval comes from a more flexible curve than the estimate does, so that it "
            "allows for bends too slight to detect."
        )
    )


def _with_products(plan: Plan) -> Plan:
    """Under `do(x = 1, w = 0)`, the slope of the dose may depend on the other treatment."""
    dose, terms = tree.Name(plan.estimand.treatment), list(plan.terms)
    for other in (tree.Name(name) for name, _ in plan.estimand.regime[1:]):
        if {tree.Binary("*", dose, other), tree.Binary("*", other, dose)}.isdisjoint(terms):
            terms.append(tree.Binary("*", dose, other))
    return replace(plan, terms=tuple(terms))


def worlds(plan: Plan, rows: Rows) -> Iterator[tuple[int, Rows]]:
    """The rows under each dose that the estimand compares, with its sign."""
    estimand = plan.estimand
    if estimand.treated is None:
        yield 1, rows.had(estimand.treatment, rows.t + 1)
        yield -1, rows
        return
    for arm, sign in estimand.signs.items():
        changed = rows
        for name, level in rows.reader.arms[arm]:
            changed = changed.had(name, level)
        yield sign, changed


def check_varies(plan: Plan, sample: Sample, model: FittedModel) -> None:
    """Refuses a treatment that the model's other columns fix."""
    if model.kept.all():
        return
    design = model.design

    def moved(rows: Rows) -> np.ndarray:
        changes = (world.matrix(design) - rows.matrix(design) for _, world in worlds(plan, rows))
        return np.sum([products(change, rows.counts) for change in changes], axis=0)

    kept = model.kept.copy()
    if plan.chosen.exprs:  # a dose with few values may have more terms than it can use
        own = np.flatnonzero(~kept)
        own = own[own > design.labels.index(format_name(plan.estimand.treatment))]
        masks = np.equal.outer(own, np.arange(design.width))
        kept[own] = [plan.estimand.treatment in design.variables(mask) for mask in masks]
    if replace(model, kept=kept).undetermined(sample.sum(moved)) is not None:
        problem = Message(
            "{treatment:name} does not vary among units that are alike in the other variables of "
            "the model, so no unit has a counterpart at another dose",
            treatment=plan.estimand.treatment,
        )
        advice = Message("adjust for fewer variables, or use fewer `terms`, if the graph allows it")
        raise CausalError("overlap", problem, advice)


def range_of(sample: Sample, name: str) -> tuple[Range, Message]:
    """That of a numeric column, and the same in words."""
    seen = sample.sum(lambda rows: Range.of(rows.columns[name]))
    text = Message(
        "{name} runs from {low:number} to {high:number}",
        name=format_name(name),
        low=seen.low,
        high=seen.high,
    )
    return seen, text


def note_range(plan: Plan, sample: Sample, estimate: Estimate) -> None:
    estimand = plan.estimand
    seen, found = range_of(sample, estimand.treatment)
    estimate.checks["overlap"] = Message(
        "{found}; the model fills in the doses that a unit did not get", found=found
    )
    doses = _doses(plan)
    is_bent = any(tree.names_in(term) == [estimand.treatment] for term in plan.chosen.exprs)
    if doses:
        is_outside = not all(seen.low <= dose <= seen.high for dose in doses)
    else:
        leaving = sample.sum(lambda rows: rows.counts @ (rows.t + 1 > seen.high)) / sample.n
        is_outside = leaving > _MOST_LEAVING if is_bent else seen.low + 1 > seen.high
    if not is_outside:
        return
    problem = (
        Message("in the data {found}, and the dose lies outside that range", found=found)
        if doses
        else Message("in the data {found}, and one more unit leaves that range", found=found)
    )
    if plan.terms_named or not (doses or is_bent):  # the user's own form, or a line's slope
        warning = Message("The answer rests on the model's form alone: {problem}.", problem=problem)
        estimate.warnings.append(warning)
        return
    advice = Message(
        "name doses within that range, by `do` or by `treated` and `control`; or, to extend a form "
        "that you trust, write its `terms`, as in `terms = {}` for a straight line"
    )
    estimate.refusals.append(CausalError("overlap", problem, advice))


def average(
    sample: Sample,
    models: Sequence[FittedModel],
    change: Callable[[Rows, Sequence[FittedModel]], np.ndarray],
) -> Estimate:
    """The mean of any smooth function of a row and some fitted models."""
    n = sample.sizes["everyone"]
    nudges = [_NUDGE * np.sqrt(n * model.inverse.diagonal()) for model in models]

    def total(rows: Rows, which: int, step: np.ndarray) -> float:
        nudged = list(models)
        nudged[which] = replace(models[which], coefficients=models[which].coefficients + step)
        return float(rows.counts @ change(rows, nudged))

    def sums(rows: Rows) -> tuple[float, list[np.ndarray]]:
        rises = [
            np.array([total(rows, i, step) - total(rows, i, -step) for step in np.diag(nudge)])
            for i, nudge in enumerate(nudges)
        ]
        return rows.counts @ change(rows, models), rises

    value, rises = sample.sum(sums)
    gradients = [
        rise / (2 * n * np.where(nudge > 0, nudge, 1))
        for rise, nudge in zip(rises, nudges, strict=True)
    ]

    def influence(rows: Rows) -> np.ndarray:
        fitted = (model.influence(rows, g) for model, g in zip(models, gradients, strict=True))
        return (change(rows, models) - value / n) / n + sum(fitted)

    return Estimate(value / n, influence, parameters=max(model.rank for model in models))
