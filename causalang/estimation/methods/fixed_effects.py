"""The within estimator: a slope on what is left once each unit's own level is taken out."""

import math
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.checks import BEYOND_CHANCE, FAR_BEYOND_CHANCE, shift_between
from causalang.estimation.continuous import note_range
from causalang.estimation.estimands import EFFECTS
from causalang.estimation.imputation import EventStudy, Imputation
from causalang.estimation.models import covariance
from causalang.estimation.panel_terms import for_panel
from causalang.estimation.panels import PanelData, PanelOptions, by_units, drifting, panel_of
from causalang.estimation.plan import Assumption, Estimate, Plan, method
from causalang.estimation.repairs import repaired
from causalang.estimation.sample import Sample
from causalang.lazy import special
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.stats.basis import Basis, Points
from causalang.stats.codes import departs
from causalang.stats.glm import independent_columns, invert, products

_FEW_CLUSTERS = 10


@method(
    Message(
        "The within-`unit` estimator, clustered by unit. With `time`, each period has an effect "
        "too."
    ),
    title=Message("fixed effects"),
    assumptions={
        "fixed_confounding": Assumption(
            Message("Fixed confounding"),
            Message(
                "Each common cause that is not adjusted for stays the same within a unit, and adds "
                "the same to each of its outcomes."
            ),
        ),
        "no_feedback": Assumption(
            Message("No feedback"),
            Message("No outcome affects later treatment, and no treatment later outcomes."),
        ),
        "the_same_effect": Assumption(
            Message("The same effect"),
            Message(
                "Units whose treatment changes most count most, so this is the average effect only "
                "if their effects are typical."
            ),
        ),
    },
    options=PanelOptions,
    estimands=EFFECTS,
    criterion=by_units,
    search=for_panel,
    numeric=True,
    only_when_named=True,
)
def fixed_effects(plan: Plan[PanelOptions], sample: Sample) -> Estimate:
    trended = panel_of(plan, sample)
    panel = trended.without_trends()
    changing = len(np.unique(panel.units[departs(panel.treatment, panel.units)]))
    if not changing or (within := _within(plan, panel)) is None:
        raise _nothing_left(plan, changing)
    if trended.trended and (other := _within(plan, trended)):
        shift = shift_between(sample, within.estimate, other.estimate)
        if shift.matters:
            text = Message(
                "{value:number}, but the trends differ ({p:p})",
                value=within.estimate.value,
                p=shift.p,
            )
            other.estimate.details.append((Message("With one trend for all"), text))
            panel, within = trended, other
    estimate = within.estimate
    if plan.estimand.numeric and not plan.terms_named:
        estimate = _with_bend(plan, sample, panel, estimate)
    _describe(estimate, plan, panel, changing, within.clusters)
    can_impute = plan.options.time and not (plan.estimand.numeric or sample.reader.resampling)
    if can_impute and panel.is_staggered:
        _check_starts(estimate, plan, panel, sample)
    elif can_impute and not (panel.disorder or panel.lapsed.any()):
        _check_trends(estimate, plan, trended)
    return estimate


def _check_trends(estimate: Estimate, plan: Plan[PanelOptions], panel: PanelData) -> None:
    """With one start it is a difference in differences, and has the same check."""
    treated = panel.treatment > 0
    imputation = Imputation(panel, ~treated)
    rows = treated & imputation.imputable
    p = EventStudy(panel, imputation, rows).pre_trend_p() if rows.any() else None
    if p is not None and p < FAR_BEYOND_CHANCE:
        advice = Message(
            "to see the drift, write `plot {did}`. Then give the graph what sets these units "
            "apart, "
            "so that it gets a trend of its own",
            did=_by_did(plan),
        )
        estimate.refusals.append(drifting(p, advice))


def _by_did(plan: Plan[PanelOptions]) -> str:
    names = plan.estimand.treatment, str(plan.options.unit), str(plan.options.time)
    treatment, unit, time = map(format_name, names)
    effect = f"ATT({treatment}, {unparse(plan.estimand.outcome)})"
    return f"estimate {effect} via did with unit = {unit}, time = {time}"  # not prose


class _Within(NamedTuple):
    estimate: Estimate
    clusters: float  # the number of equal ones that would say as much


def _within(plan: Plan[PanelOptions], panel: PanelData) -> _Within | None:
    """None where the effects leave nothing of the treatment."""
    counts = panel.counts
    fit = panel.fit(counts)
    treatment, outcome = fit.residuals(panel.treatment), fit.residuals(panel.outcome)
    sway = np.bincount(panel.clusters, counts * treatment**2)
    spread = sway.sum()
    if spread <= 1e-14 * (counts @ (panel.treatment - panel.treatment.mean()) ** 2):
        return None
    slope = float((counts * treatment) @ outcome / spread)
    influence = treatment * (outcome - slope * treatment) / spread
    leverage = sway / spread
    effective = 1 / float(leverage @ leverage)
    se = math.nan
    if effective > 1 + 1e-9:
        # A cluster pulls the slope towards itself, which shrinks its residual by its leverage.
        se = math.sqrt(np.bincount(panel.clusters, counts * influence) ** 2 @ (1 / (1 - leverage)))
    if (
        plan.options.time
        and panel.clusters.max() == 1
        and plan.common.cluster in (plan.options.unit, plan.options.time)
    ):
        se = math.nan  # the two clusters' residuals then mirror each other, and sum to 0
    dose = plan.estimand.dose_change
    estimate = Estimate(slope * dose, influence * dose, se * abs(dose), df=max(effective - 1, 1))
    return _Within(estimate, effective)


def _with_bend(
    plan: Plan[PanelOptions], sample: Sample, panel: PanelData, line: Estimate
) -> Estimate:
    """The mean change along a spline in the dose, where that bends and the line is off for it."""
    dose, counts, estimand = panel.treatment, panel.counts, plan.estimand
    basis = Basis(lambda function: function([dose], counts), ["dose"], counts.sum())
    (predictor,) = basis.predictors
    terms = [(predictor.line,), *predictor.spline()]
    if len(terms) == 1:  # too few doses to bend
        return line

    def at(doses: np.ndarray) -> np.ndarray:
        return basis.values(Points([doses], doses, counts), terms)

    fit = panel.fit(counts)
    columns = np.column_stack([fit.residuals(column) for column in at(dose)])
    information = products(columns, counts)
    inverse = invert(information, independent_columns(information))
    outcome = fit.residuals(panel.outcome)
    slopes = inverse @ ((counts * outcome) @ columns)
    if estimand.treated is None:
        changes = at(dose + 1) - at(dose)
    else:
        ends = (np.full(len(dose), float(end or 0)) for end in (estimand.treated, estimand.control))
        changes = np.subtract(*map(at, ends))
    change, n = changes @ counts / counts.sum(), counts.sum()
    value = float(slopes @ change)
    on_slopes = (columns @ inverse) * (outcome - columns @ slopes)[:, None]
    influence = on_slopes @ change + (slopes @ changes - value) / n
    if not (sample.reader.resampling or _is_bent(sample, slopes[1:], on_slopes[:, 1:])):
        return line
    curve = Estimate(value, influence, parameters=len(terms), df=line.df)
    cause = Message("the dose acts in a curve, so a spline takes the place of its one slope")
    estimate = repaired(plan, sample, line, lambda: curve, cause, has_failed=True)
    if estimate is curve and estimand.treated is not None:
        note_range(plan, sample, estimate)
    return estimate


def _is_bent(sample: Sample, slopes: np.ndarray, influence: np.ndarray) -> bool:
    """Wald's test, as Hotelling's F so that few clusters raise no false alarm."""
    try:
        spread = covariance(sample, influence, len(slopes))
    except CausalError:  # too few rows or clusters
        return False
    kept = independent_columns(spread.matrix)
    k, left = kept.sum(), spread.df + 1 - kept.sum()
    if not k or left < 1:
        return False
    wald = slopes @ invert(spread.matrix, kept) @ slopes
    return bool(special.fdtrc(k, left, wald * left / (k * spread.df)) < BEYOND_CHANCE)


def _check_starts(
    estimate: Estimate, plan: Plan[PanelOptions], panel: PanelData, sample: Sample
) -> None:
    """Units that start early serve as controls for the late ones, which `did` avoids."""
    treated = panel.treatment > 0
    imputation = Imputation(panel, ~treated)
    if not (rows := treated & imputation.imputable).any():
        return
    other = imputation.mean_gap(rows).estimate
    shift = shift_between(sample, estimate, other)
    if not shift.matters:
        text = Message(
            "`did`, which uses no treated row as a control, gives {value:number}: no clear "
            "difference",
            value=other.value,
        )
        estimate.details.append((Message("Staggered starts"), text))
        return
    problem = Message(
        "units start treatment at different times, so the early ones serve as controls for the "
        "late ones. The effect is not the same throughout ({p:p}), so that biases one slope, and "
        "can even turn its sign",
        p=shift.p,
    )
    advice = Message("use `{question}`", question=_by_did(plan))
    estimate.refusals.append(CausalError("staggered", problem, advice))


def _nothing_left(plan: Plan[PanelOptions], changing: int) -> CausalError:
    name, unit = format_name(plan.estimand.treatment), format_name(str(plan.options.unit))
    if not changing:
        problem = Message(
            "{name} never changes within a {unit}, so the units' own levels absorb it",
            name=name,
            unit=unit,
        )
        return CausalError("no-variation", problem, Message("fixed effects need units that change"))
    problem = Message(
        "within a {unit}, {name} changes only in step with `time` or the adjusted variables",
        unit=unit,
        name=name,
    )
    advice = Message("the effect can be told from those only if units change at different times")
    return CausalError("no-variation", problem, advice)


def _describe(
    estimate: Estimate, plan: Plan[PanelOptions], panel: PanelData, changing: int, effective: float
) -> None:
    units = int(panel.units.max()) + 1
    periods = panel.periods.max() + 1
    effects = (
        Message(
            "for {units:# unit|# units} ({unit:name}) and {periods:# period|# periods}",
            units=units,
            unit=plan.options.unit,
            periods=periods,
        )
        if plan.options.time
        else Message(
            "for {units:# unit|# units} ({unit:name})", units=units, unit=plan.options.unit
        )
    )
    found = Message(
        "{treatment:name} changes in {changing:,} of the {units:,} units",
        treatment=plan.estimand.treatment,
        changing=changing,
        units=units,
    )
    estimate.details += [
        (Message("Fixed effects"), Message("{effects}; {found}", effects=effects, found=found)),
        *panel.details,
    ]
    estimate.checks["the_same_effect"] = Message(
        "{found}, and the others say nothing of the effect", found=found
    )
    estimate.fields |= {"units": units, "changing_units": changing}
    few = max(round(min(effective, changing)), 1)
    if 1 < few < _FEW_CLUSTERS and not math.isnan(estimate.se or 0):
        text = Message("allows for resting on only about {few} clusters", few=few)
        estimate.details.append((Message("Interval"), text))
    elif few < _FEW_CLUSTERS:  # nothing shows how they vary
        estimate.warnings.append(
            Message(
                "The answer rests on about {few:# cluster|# clusters}: too few for a reliable "
                "error.",
                few=few,
            )
        )
