"""Effects between two arms: by a difference, by weights, by outcome models, or by both.

Each arm's mean in the population is a ratio of two sums over the rows,

    sum(in population * m + w * (y - m)) / sum(in population)

where m is the arm's outcome model and w its weight. Standardisation has no w. Weighting has no m,
and divides by the sum of w. A plain mean has the arm's own indicator for w. For the ATO, a unit is
in the population by p(1 - p). The error allows for every fitted model, so that it is right when
only one of the two models of `aipw` is.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.estimands import Group
from causalang.estimation.models import (
    FittedModel,
    ForRows,
    fit_arms_together,
    fit_outcome,
    is_flexible,
    needs_shrinking,
    repeated_columns,
    unseen_in,
)
from causalang.estimation.overlap import check_overlap, is_strained, overlap_population
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Estimate, Plan
from causalang.estimation.propensity import Propensity, Weights, fit_propensity
from causalang.estimation.repairs import repaired
from causalang.estimation.sample import Rows, Sample
from causalang.expr.batched import as_array, as_float, larger
from causalang.messages import Message
from causalang.stats.design import Design

_RULING = 0.15  # of an arm's total weight, in one unit
# A search puts its terms where the residuals are large, so it pulls on those rows more than their
# leverage says. With `Fitting`'s part, this is Friedman's (1991) two degrees of freedom for a term.
_FOR_THE_SEARCH = 0.3
_CROWDED = 0.05  # columns for each unit


class _Parts(NamedTuple):
    presence: Weights
    predicted: np.ndarray | float
    weights: Weights


@dataclass(frozen=True)
class ArmMean:
    """Where it is not `is_weighted`, the propensity serves only to say who is in the population."""

    arm: Group
    population: Group
    model: FittedModel | None = None
    propensity: Propensity | None = None
    is_weighted: bool = True

    def parts(self, rows: Rows) -> _Parts:
        if self.propensity and self.is_weighted:
            weights = self.propensity.weights_and_slopes(rows, self.arm)
        else:
            weights = Weights(np.zeros(len(rows)) if self.model else rows.member(self.arm), [])
        if not self.model:
            return _Parts(weights, 0.0, weights)
        inside = Weights(rows.member(self.population), [])
        presence = self.propensity.presence(rows) if self.propensity else inside
        return _Parts(presence, self.model.predict(rows), weights)

    def sums(self, rows: Rows) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The two sums, and their derivatives in the coefficients of each of `fits`."""
        presence, predicted, weights = self.parts(rows)
        inside, weighted = rows.counts * presence.values, rows.counts * weights.values
        modelled, corrections = inside * predicted, weighted * (rows.y - predicted)
        totals = as_array([modelled.sum() + corrections.sum(), inside.sum()])
        if rows.reader.resampling:  # a draw needs no error
            return totals, {}
        derivatives = []
        for i, model in enumerate(self.propensity.fits if self.propensity else ()):
            on_presence, on_weight = (
                w.log_slopes[i] if w.log_slopes else 0 for w in (presence, weights)
            )
            moved = modelled * on_presence + corrections * on_weight, inside * on_presence
            derivatives.append(as_array([each @ rows.matrix(model.design) for each in moved]))
        if self.model:
            of_numerator = self.model.gradient(rows, inside - weighted)
            derivatives.append(as_array([of_numerator, 0 * of_numerator]))
        return totals, dict(enumerate(derivatives))

    def deviations(self, rows: Rows, mean: float) -> np.ndarray:
        """Each row's share in the error of the numerator, were the models known."""
        presence, predicted, weights = self.parts(rows)
        gaps = (rows.y - predicted) * (self.model.inflation(rows) if self.model else 1)
        return as_array(presence.values * (predicted - mean) + weights.values * gaps)

    @property
    def fits(self) -> list[FittedModel]:
        weighting = self.propensity.fits if self.propensity else []
        return [*weighting, self.model] if self.model else weighting


def difference_in_means(plan: Plan, sample: Sample) -> Estimate:
    check_arm_sizes(plan, sample)
    arms = PlainMeans.of(sample, plan.estimand.signs)
    means = arms.means if len(arms.signs) == 2 else {}
    return Estimate(arms.value, arms, parameters=len(arms.signs), means=means)


def adjusted_contrast(plan: Plan, sample: Sample, weighted: bool, modelled: bool) -> Estimate:
    """The propensity is fitted even where it gives no weights, since it shows the overlap."""
    estimand, propensity = plan.estimand, fit_propensity(plan, sample)
    needed = [arm for arm in estimand.signs if arm != estimand.population]

    def by(weighting: Propensity, models: Mapping[Group, FittedModel]) -> Estimate:
        used = weighting if weighted or estimand.is_tilted else None
        means = {arm: ArmMean(arm, estimand.population) for arm in estimand.signs}
        for arm in needed:
            means[arm] = ArmMean(arm, estimand.population, models.get(arm), used, weighted)
        return contrast(plan, sample, means)

    fitted = partial(fit_in_arms, plan, sample, propensity.design, needed)
    models, capped = fitted() if modelled else {}, propensity.capped(sample)
    estimate = by(propensity, models)
    overlap = check_overlap(plan, sample, propensity, weighted)  # by then it needs no design matrix
    may_repair = not plan.terms_named and (plan.is_repaired or not sample.reader.resampling)
    huge, ruling = _above_caps(sample, propensity, capped) if weighted and may_repair else (0, 0)
    if not modelled:
        cause = Message("the weights left the arms unlike, and outcome models make up for it")
        is_suspect = bool(huge) or is_strained(overlap, sample)
        estimate = repaired(
            plan, sample, estimate, lambda: by(capped, fitted()), cause, is_suspect, bool(ruling)
        )
    elif huge:
        cause = Message("{n:# huge weight was|# huge weights were} capped", n=huge)
        estimate = repaired(
            plan, sample, estimate, lambda: by(capped, models), cause, has_failed=True
        )
    estimate.including(overlap)
    estimate.details += repeated_columns(plan, propensity.fit)
    if estimand.is_tilted and not sample.reader.resampling:
        estimate.including(overlap_population(plan, sample, propensity))
    return estimate


def _above_caps(sample: Sample, propensity: Propensity, capped: Propensity) -> list[float]:
    """How many weights are above their caps, and how many of those would rule their arm."""
    ruling = _RULING * sample.sizes[propensity.population]

    def count(rows: Rows) -> list[float]:
        weights = [(propensity.weights(rows, arm), cap) for arm, cap in capped.caps.items()]
        return [
            as_float(sum(rows.counts @ (own > larger(cap, least)) for own, cap in weights))
            for least in (0, ruling)
        ]

    return sample.sum(count)


def contrast(plan: Plan, sample: Sample, means: Mapping[Group, ArmMean]) -> Estimate:
    """The signed sum of the arms' means."""
    signs = plan.estimand.signs
    check_arm_sizes(plan, sample)
    sums = sample.sum(lambda rows: {arm: mean.sums(rows) for arm, mean in means.items()})
    values, scales = {}, {}
    gradients: dict[FittedModel, np.ndarray] = {}
    for arm, ((numerator, denominator), derivatives) in sums.items():
        values[arm], scales[arm] = numerator / denominator, signs[arm] / denominator
        for position, (of_numerator, of_denominator) in derivatives.items():
            model = means[arm].fits[position]
            gradient = (of_numerator - values[arm] * of_denominator) * scales[arm]
            gradients[model] = gradients.get(model, 0) + gradient

    def influence(rows: Rows) -> np.ndarray:
        total = np.zeros(len(rows))
        for arm, mean in means.items():
            total = total + mean.deviations(rows, values[arm]) * scales[arm]
        for model, gradient in gradients.items():
            total = total + model.influence(rows, gradient)
        return total

    models = [mean.model for mean in means.values() if mean.model]
    low, high = sample.outcome_levels or (-np.inf, np.inf)
    possible = {arm: as_float(np.clip(values[arm], low, high)) for arm in signs}
    parameters = sum(mean.model.parameters if mean.model else 1 for mean in means.values())
    slopes = 0 if models else sum(model.rank - 1 for model in gradients)
    if slopes > _CROWDED * sample.n:  # the propensity then takes much out of the residuals
        parameters += slopes
    value = sum(signs[arm] * possible[arm] for arm in signs)
    estimate = Estimate(value, influence, parameters=parameters)
    if len(signs) == 2:
        estimate.means = possible
    if models:
        is_linear = models[0].link == "identity"
        text = (
            Message("linear, fitted in each arm")
            if is_linear
            else Message("logistic, fitted in each arm")
        )
        estimate.details.append((Message("Outcome model"), text))
    return estimate


def check_arm_sizes(plan: Plan, sample: Sample) -> None:
    for arm in plan.estimand.signs:
        if sample.units[arm] < 2:
            raise _too_few(plan, sample, arm, 1)


def fit_in_arm(
    plan: Plan, sample: Sample, design: Design, arm: Group, response: ForRows | None = None
) -> FittedModel:
    return fit_in_arms(plan, sample, design, [arm], response)[arm]


def fit_in_arms(
    plan: Plan,
    sample: Sample,
    design: Design,
    arms: Iterable[Group],
    response: ForRows | None = None,
) -> dict[Group, FittedModel]:
    """Each arm's own model, where that can speak for the whole population; else shared ones."""
    if needs_shrinking(plan, sample, design):
        searched = min(len(plan.chosen.exprs) / design.width, 1) * is_flexible(plan, sample)
        return fit_arms_together(sample, design, response, 1 + _FOR_THE_SEARCH * searched)
    models = {arm: fit_outcome(sample, design, arm, response) for arm in arms}
    for arm, model in models.items():
        if sample.units[arm] <= model.rank:
            raise _too_few(plan, sample, arm, model.rank)
    if any(unseen_in(model, sample, plan.estimand.population) for model in models.values()):
        return fit_arms_together(sample, design, response)
    return models


def _too_few(plan: Plan, sample: Sample, arm: Group, parameters: int) -> CausalError:
    problem = Message(
        "the arm {arm} has {sizes:# row|# rows}, too few to tell the error of {parameters:# fitted "
        "number|# fitted numbers}",
        arm=plan.estimand.arm_name(arm),
        sizes=sample.units[arm],
        parameters=parameters,
    )
    advice = (
        Message("use more rows, or fewer `terms` and adjusted variables")
        if parameters > 1
        else None
    )
    if advice and len(plan.adjust) == 1 and sample.is_discrete(*plan.adjust):
        advice = Message("for small strata, such as matched pairs, use `via stratification`")
    return CausalError(
        "too-few-rows", problem, advice or Message("each arm needs at least two rows")
    )
