"""An effect at one value of a number that too few rows have, as a curve through all the rows.

Each row has a stand-in for its outcome in each arm, whose mean among like units is theirs: the
doubly robust one, or its prediction or its weighted outcome alone. Least squares of that on the
curve's terms gives the arm's mean at each value (Semenova and Chernozhukov, 2021).
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeVar, cast

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.arm_means import ArmMean, check_arm_sizes, fit_in_arms
from causalang.estimation.continuous import (
    borrow_interval,
    check_varies,
    note_range,
    range_of,
    worlds,
)
from causalang.estimation.criteria import fixed_by
from causalang.estimation.estimands import Group
from causalang.estimation.models import (
    FittedModel,
    design_for,
    fit_outcome,
    is_flexible,
)
from causalang.estimation.overlap import check_overlap
from causalang.estimation.plan import (
    BOTH,
    Assumption,
    Checked,
    ChosenTerms,
    Estimate,
    Method,
    Options,
    Plan,
    Shared,
    Uses,
)
from causalang.estimation.propensity import fit_propensity
from causalang.estimation.repairs import repaired
from causalang.estimation.sample import Rows, Sample
from causalang.estimation.terms import Target, choose_terms, fixed_spline, for_adjustment
from causalang.messages import Message
from causalang.stats.design import Design
from causalang.stats.glm import independent_columns, invert, products

T = TypeVar("T")
_NEAR = 0.1  # of the range of the values
_FEWEST_NEAR = 5  # units of an arm

_SMOOTH = Assumption(
    Message("Smoothness"),
    Message("The answer changes along the fitted curve, so other values help to tell it at one."),
)
_SEARCHED = Message("a search for bends and steps in the curve finds no further term to add")


@dataclass(frozen=True)
class CurveOptions(Options):
    along: str = ""
    at: float = 0.0
    uses: Uses = BOTH
    known: Shared = field(default_factory=dict, compare=False)

    @property
    def columns(self) -> Sequence[str]:
        return [self.along]

    @property
    def json(self) -> dict[str, object]:
        return {"smooth": self.along}


def along_a_curve(plan: Plan, name: str, method: Method, known: Shared) -> Plan:
    """The graph has judged the plan with `name` held fixed, so it may be adjusted for instead."""
    estimand = plan.estimand
    is_one_set = plan.method.adjusts and type(plan.options) is Options and not estimand.mediators
    if method.smooth is None or not is_one_set:
        problem = Message(
            "too few rows share one value of {name:name}, and a curve through them is fitted only "
            "for a total effect with one adjustment set, by aipw, ipw or regression",
            name=name,
        )
        advice = Message("ask about a range of {name:name}, or group it with `bind`", name=name)
        raise CausalError("unsuited-method", problem, advice)
    condition = next(c for c in estimand.given if fixed_by(c) == name)
    at = float(condition.right.value)  # type: ignore[attr-defined]
    own = replace(
        method,
        estimator=_on_the_curve,
        search=_search,
        censored=None,
        assumptions={**method.assumptions, "smoothness": _SMOOTH},
    )
    others = tuple(c for c in estimand.given if c is not condition)
    return replace(
        plan.with_estimand(given=others),
        method=own,
        options=CurveOptions(name, at, method.smooth, known),
        adjust=tuple(sorted({*plan.adjust, name})),
    ).having(Checked([(Message("Curve"), _borrowed(name))], [], {}))


def _borrowed(name: str) -> Message:
    return Message(
        "too few rows share one value of {name:name}, so this is read off a curve through all of "
        "them",
        name=name,
    )


def searched_once(plan: Plan, known: Shared) -> Plan:
    """The points of a curve share their rows and their models, and so their terms."""
    search = plan.method.search
    if search is None or not (plan.estimand.numeric or isinstance(plan.options, CurveOptions)):
        return plan
    return replace(plan, method=replace(plan.method, search=partial(_once, known, search)))


def _once(known: Shared, work: Callable[..., T], plan: Plan, sample: Sample, *more: Hashable) -> T:
    """What is worked out from the rows, and is the same at every point of the curve."""
    # Only the first table outlives this call: a permuted one may take the id of an earlier one.
    if sample.reader.resampling or known.setdefault("table", id(sample.table)) != id(sample.table):
        return work(plan, sample, *more)
    estimand = plan.estimand
    arms = () if estimand.numeric else (estimand.regime, estimand.reference)
    question = estimand.kind, estimand.outcome, estimand.given, estimand.treatments, arms
    key = work, question, sample.n, plan.adjust, plan.terms, plan.terms_named, more
    if key not in known:
        known[key] = work(plan, sample, *more)
    return cast(T, known[key])


def _spline(plan: Plan[CurveOptions], sample: Sample, name: str) -> ChosenTerms:
    return fixed_spline(sample, name)


class _StandIn(NamedTuple):
    """Among like units, the mean of the `amounts` over that of the `presence` is the answer."""

    amounts: np.ndarray
    presence: np.ndarray


@dataclass(frozen=True)
class _InArm:
    mean: ArmMean

    def stand_in(self, rows: Rows, inflated: bool = False) -> _StandIn:
        presence, predicted, weights = self.mean.parts(rows)
        inflation = self.mean.model.inflation(rows) if inflated and self.mean.model else 1
        gaps = weights.values * (rows.y - predicted) * inflation
        return _StandIn(presence.values * predicted + gaps, presence.values)

    def gradients(self, rows: Rows, kernel: np.ndarray, curve: np.ndarray) -> list[np.ndarray]:
        """Those of the kernel's sum of the gaps from the curve, in each of `fits`."""
        mean, found = self.mean, []
        presence, predicted, weights = mean.parts(rows)
        for i, model in enumerate(mean.propensity.fits if mean.propensity else ()):
            on_presence, on_weight = (
                w.values * w.log_slopes[i] if w.log_slopes else 0 for w in (presence, weights)
            )
            moved = on_presence * (predicted - curve) + on_weight * (rows.y - predicted)
            found.append((kernel * moved) @ rows.matrix(model.design))
        if mean.model:
            found.append(mean.model.gradient(rows, kernel * (presence.values - weights.values)))
        return found

    @property
    def fits(self) -> list[FittedModel]:
        return self.mean.fits


@dataclass(frozen=True)
class _OfDose:
    plan: Plan
    model: FittedModel

    def stand_in(self, rows: Rows, inflated: bool = False) -> _StandIn:
        change = sum(sign * self.model.predict(world) for sign, world in worlds(self.plan, rows))
        return _StandIn(np.asarray(change), np.ones(len(rows)))

    def gradients(self, rows: Rows, kernel: np.ndarray, curve: np.ndarray) -> list[np.ndarray]:
        each = [self.model.gradient(w, sign * kernel) for sign, w in worlds(self.plan, rows)]
        return [np.sum(each, axis=0)]

    @property
    def fits(self) -> list[FittedModel]:
        return [self.model]


_Signed = Sequence[tuple[int, _InArm | _OfDose]]


def _in_arms(plan: Plan, sample: Sample, weighted: bool, modelled: bool) -> tuple[_Signed, Checked]:
    estimand, propensity = plan.estimand, fit_propensity(plan, sample)
    check_arm_sizes(plan, sample)
    needed = [arm for arm in estimand.signs if arm != estimand.population]
    models = fit_in_arms(plan, sample, propensity.design, needed) if modelled else {}
    weighting = propensity if plan.terms_named else propensity.capped(sample)
    used = weighting if weighted or estimand.is_tilted else None
    means: dict[Group, ArmMean] = {arm: ArmMean(arm, estimand.population) for arm in estimand.signs}
    for arm in needed:
        means[arm] = ArmMean(arm, estimand.population, models.get(arm), used, weighted)
    signed = [(sign, _InArm(means[arm])) for arm, sign in estimand.signs.items()]
    return signed, check_overlap(plan, sample, propensity, weighted)


def _search(plan: Plan[CurveOptions], sample: Sample) -> ChosenTerms:
    """Those of the models, and whatever more the curve itself needs."""
    chosen, name, estimand = for_adjustment(plan, sample), plan.options.along, plan.estimand
    if estimand.numeric:
        return chosen
    signed, _ = _in_arms(plan.with_terms(chosen), sample, weighted=True, modelled=True)

    def effect(rows: Rows) -> np.ndarray:
        if estimand.population == "everyone":
            return np.asarray(sum(sign * part.stand_in(rows).amounts for sign, part in signed))
        other = next(part.fits[-1] for _, part in signed if part.fits)
        return np.asarray(rows.y - other.predict(rows))

    target = Target(effect, strata=[estimand.population])
    return chosen.beside(choose_terms(sample, [name], [target], {name: "dose"}))


def _on_the_curve(plan: Plan[CurveOptions], sample: Sample) -> Estimate:
    """A bend that is too slight to be chosen can still move one point by several errors. So the
    interval comes from a fixed spline, unless the curve has one already."""
    # The points share their rows, and so the predictions, unless plans may be sent to a cluster.
    if not (sample.reader.weigh or sample.table.cluster):
        doses = plan.estimand.regime, plan.estimand.reference
        sample.held = _once(plan.options.known, _blocks, plan, sample, doses)
    estimate = _with_these_terms(plan, sample)
    if plan.terms_named or sample.reader.resampling or estimate.refusals:
        return estimate
    fuller = plan.chosen.beside(
        _once(plan.options.known, _spline, plan, sample, plan.options.along)
    )
    if len(fuller.exprs) > len(plan.chosen.exprs):
        wide = _with_these_terms(plan.with_terms(fuller), sample)
        borrow_interval(plan, sample, estimate, wide)
    return estimate


def _blocks(plan: Plan, sample: Sample, doses: Hashable) -> list[Rows]:
    return sample.held


def _own_terms(plan: Plan, along: str) -> list[tree.Expr]:
    return [term for term in plan.terms if tree.names_in(term) == [along]]


def _with_these_terms(plan: Plan[CurveOptions], sample: Sample) -> Estimate:
    options, estimand = plan.options, plan.estimand
    near = _check_near(plan, sample)
    if estimand.numeric:
        doses = estimand.regime, estimand.reference
        curve = _once(options.known, _curve_of_dose, plan, sample, options.along, doses)
        estimate = _read_off(options, sample, curve)
        note_range(plan, sample, estimate)
        return estimate.including(near)
    curve, overlap = _once(options.known, _curve_in_arms, plan, sample, options.along, options.uses)
    estimate = _read_off(options, sample, curve)
    if not options.uses.models:
        cause = Message("the weights left the arms unlike, and outcome models make up for it")

        def better() -> Estimate:
            both, _ = _once(options.known, _curve_in_arms, plan, sample, options.along, BOTH)
            return _read_off(options, sample, both)

        estimate = repaired(plan, sample, estimate, better, cause)
    return estimate.including(overlap).including(near)


class _Curve(NamedTuple):
    """For each part, its sign, the inverse of its sums of products, and its coefficients."""

    design: Design
    lines: list[tuple[int, _InArm | _OfDose, np.ndarray, np.ndarray]]


def _curve_of_dose(plan: Plan, sample: Sample, along: str, doses: Hashable) -> _Curve:
    """The `doses` are the plan's own, and only keep it apart from those that have others."""
    dose, own = tree.Name(plan.estimand.treatment), (tree.Name(along), *_own_terms(plan, along))
    slopes = [tree.Binary("*", dose, term) for term in own]
    names = [*plan.adjust, *sorted(plan.estimand.treatments)]
    design = design_for(sample, names, [*plan.terms, *slopes])
    model = fit_outcome(sample, design, flexible=is_flexible(plan, sample))
    check_varies(plan, sample, model)
    return _fit_curve(plan, sample, along, [(1, _OfDose(plan, model))])


def _curve_in_arms(plan: Plan, sample: Sample, along: str, uses: Uses) -> tuple[_Curve, Checked]:
    signed, overlap = _in_arms(plan, sample, *uses)
    return _fit_curve(plan, sample, along, signed), overlap


def _fit_curve(plan: Plan, sample: Sample, along: str, signed: _Signed) -> _Curve:
    curve = design_for(sample, [along], _own_terms(plan, along))

    def moments(rows: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        matrix, found = rows.matrix(curve), (part.stand_in(rows) for _, part in signed)
        return [
            (products(matrix, rows.counts * presence), (rows.counts * amounts) @ matrix)
            for amounts, presence in found
        ]

    lines = []
    for (sign, part), (gram, totals) in zip(signed, sample.sum(moments), strict=True):
        inverse = invert(gram, independent_columns(gram))
        lines.append((sign, part, inverse, inverse @ totals))
    return _Curve(curve, lines)


def _read_off(options: CurveOptions, sample: Sample, fitted: _Curve) -> Estimate:
    first, curve = replace(sample.reader, resampling=None).read(sample.glance), fitted.design
    point = first.had(options.along, options.at).matrix(curve)[0]
    value = sum(sign * float(point @ line) for sign, _, _, line in fitted.lines)
    lines = [(part, sign * inverse @ point, line) for sign, part, inverse, line in fitted.lines]

    def slopes(rows: Rows) -> list[np.ndarray]:
        matrix = rows.matrix(curve)
        return [
            gradient
            for part, pull, line in lines
            for gradient in part.gradients(rows, rows.counts * (matrix @ pull), matrix @ line)
        ]

    fits = [model for part, _, _ in lines for model in part.fits]
    gradients = list(zip(fits, sample.sum(slopes), strict=True))

    def influence(rows: Rows) -> np.ndarray:
        matrix, total = rows.matrix(curve), np.zeros(len(rows))
        for part, pull, line in lines:
            amounts, presence = part.stand_in(rows, inflated=True)
            total += (matrix @ pull) * (amounts - presence * (matrix @ line))
        return total + sum(model.influence(rows, gradient) for model, gradient in gradients)

    return Estimate(value, influence, parameters=len(lines) * curve.width)


def _check_near(plan: Plan[CurveOptions], sample: Sample) -> Checked:
    """A curve is trusted only where each arm has rows."""
    name, at, estimand = plan.options.along, plan.options.at, plan.estimand
    seen, found = range_of(sample, name)
    reach = _NEAR * (seen.high - seen.low)
    arms: list[Group] = ["everyone"] if estimand.numeric else list(estimand.signs)
    near = sample.sum(partial(_units_near, name, at, reach, arms))
    fewest = min(near.values())
    checks = {} if plan.terms_named else {"smoothness": _SEARCHED}
    if seen.low <= at <= seen.high and fewest >= _FEWEST_NEAR:
        return Checked([], [], checks)
    problem = Message(
        "in the data {found}, and too few units to compare lie around {at:number}, so the answer "
        "would rest on the curve's form alone",
        found=found,
        at=at,
    )
    advice = Message("ask about a value that has units of both arms around it")
    return Checked([], [], checks, [CausalError("overlap", problem, advice)])


def _units_near(
    name: str, at: float, reach: float, arms: Sequence[Group], rows: Rows
) -> Mapping[Group, float]:
    near = rows.block.frequencies * (np.abs(rows.columns[name] - at) <= reach)
    return {arm: float(near @ rows.member(arm)) for arm in arms}
