"""Stratification: each arm's mean in each stratum, averaged over the target units."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.counterparts import (
    Arm,
    ComparedEffect,
    Comparison,
    as_estimate,
    checked_propensity,
    comparison_of,
    corrected,
    on_propensity,
    unless_refused,
    without_leftover,
)
from causalang.estimation.estimands import Group
from causalang.estimation.overlap import describe_row, most_carried, no_counterpart, with_carried
from causalang.estimation.plan import (
    MODEL_OPTIONS,
    Assumption,
    Balancing,
    Checked,
    ChosenTerms,
    Estimate,
    Options,
    Plan,
    method,
    option,
)
from causalang.estimation.sample import Sample
from causalang.estimation.terms import for_adjustment
from causalang.messages import Message, Prose
from causalang.stats import codes
from causalang.stats.neighbours import TIE

USUAL_BANDS = 5


@dataclass(frozen=True)
class StrataOptions(Options):
    strata: int | None = option(
        None,
        range(1, 10_001),
        Message("For `stratification`: the number of propensity bands; by default, 5."),
    )
    are_sets: bool = False  # the adjusted variable names matched sets, even if by numbers


def _has_cells(plan: Plan[StrataOptions], sample: Sample) -> bool:
    is_discrete = plan.options.are_sets or all(map(sample.is_discrete, plan.adjust))
    return is_discrete and not (plan.options.strata or plan.terms)


def _search(plan: Plan[StrataOptions], sample: Sample) -> ChosenTerms:
    return ChosenTerms() if _has_cells(plan, sample) else for_adjustment(plan, sample)


def _weights(plan: Plan[StrataOptions], sample: Sample) -> np.ndarray:
    stratified = stratify(plan, sample)
    return unless_refused(stratified.weights, stratified.overlap)


@method(
    Message(
        "The differences within strata, averaged: exact cells where all the adjusted variables are "
        "discrete, else `strata` bands of the propensity."
    ),
    title=Message("comparison within strata"),
    weights=False,
    assumptions={
        "closeness": Assumption(
            Message("Close counterparts"),
            Message(
                "The arms are alike within each stratum. For bands, they must be narrow enough, "
                "and the fitted model of treatment must be right."
            ),
        )
    },
    model_options=MODEL_OPTIONS,
    options=StrataOptions,
    balancing=Balancing(
        Message("The weights that strata give."),
        _weights,
    ),
    search=_search,
)
def stratification(plan: Plan[StrataOptions], sample: Sample) -> Estimate:
    comparison, arms, overlap = stratified = stratify(plan, sample)
    effect = stratified_effect(comparison, arms, sample.whole().y)
    used = int(np.count_nonzero(arms[0].targets))
    fewest = min(strata.sizes[(strata.targets > 0) & ~strata.empty].min() for strata in arms)
    line = (
        Message(
            "{used:# propensity band|# propensity bands}, with at least {fewest:# unit|# units} in "
            "each arm",
            used=used,
            fewest=fewest,
        )
        if overlap
        else Message(
            "{used:# exact cell|# exact cells}, with at least {fewest:# unit|# units} in each arm",
            used=used,
            fewest=fewest,
        )
    )
    alone = {arm: s.targets @ s.empty for arm, s in zip(plan.estimand.signs, arms, strict=True)}
    if any(alone.values()):
        checked = with_carried(Checked([], [], {"overlap": line}), plan, alone)
        if overlap:
            checked = checked._replace(refusals=overlap.refusals)
        estimate = corrected(plan, sample, stratified.weights).including(checked)
    elif overlap:
        estimate = without_leftover(plan, sample, effect, stratified.weights, overlap)
    else:
        estimate = as_estimate(plan, sample, effect)
        if fewest == 1 and not plan.common.cluster:  # as in the paired t test
            estimate.df = max(sample.n - used * len(arms), used - 1, 1)
        exact = Message("the units of a cell agree on every adjusted variable")
        estimate.checks |= {"overlap": line, "closeness": exact}
    estimate.details.insert(0, (Message("Strata"), line))
    estimate.fields["strata"] = used
    return estimate


class Strata:
    """One arm, cut into strata. `sizes` counts its units in each, and `targets` the target's."""

    def __init__(self, comparison: Comparison, arm: Arm, strata: np.ndarray) -> None:
        self.arm, self.of_row = arm, strata
        self._counts = comparison.counts * arm.member
        self._wanted = comparison.counts * comparison.target
        self.sizes = np.bincount(strata, self._counts)
        self.targets = np.bincount(strata, self._wanted)
        self.weights: np.ndarray = (self.targets / np.maximum(self.sizes, 1))[strata] * arm.member

    @property
    def empty(self) -> np.ndarray:
        """The mask of the strata that hold target units, but none of this arm."""
        return (self.targets > 0) & (self.sizes == 0)

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, self._counts * values) / np.maximum(self.sizes, 1)

    def trend(self, residuals: np.ndarray) -> np.ndarray:
        """How the outcome rises with the propensity inside each band, from the arm's mean there."""
        p = self.arm.points[:, 0]
        offsets = p - self.means(p)[self.of_row]
        # A few units that lie close together must not set a steep slope for the whole band.
        reach = np.bincount(self.of_row, self._wanted * offsets**2) / np.maximum(self.targets, 1)
        spread = np.maximum(self.means(offsets**2), reach) + TIE**2
        slopes = self.means(offsets * residuals) / spread
        return slopes[self.of_row] * offsets

    def imbalance(self, y: np.ndarray) -> float:
        """What the gaps that remain inside the bands add to the arm's weighted total.

        The line is in the log odds: a band can span chances from 0.00001 to 0.05.
        """
        p = np.clip(self.arm.points[:, 0], TIE, 1 - TIE)
        odds, weights = np.log(p / (1 - p)), self._counts * self.weights
        offsets = odds - self.means(odds)[self.of_row]
        spread = max(weights @ offsets**2, TIE)
        slope = weights @ (offsets * (y - self.means(y)[self.of_row])) / spread
        return float(-slope * (self._wanted @ offsets))

    def overlooked_variance(self, shares: np.ndarray) -> float:
        """What the residuals of small strata miss, less what their noisy means add.

        A stratum with one unit shows no spread, so it takes that of the others. Where all have
        one, as matched pairs do, the arm takes half of the spread of the strata's effects.
        """
        sizes = np.maximum(self.sizes, 1)
        weights = self.targets / sizes
        squares = sizes * self.means((shares - self.means(shares)[self.of_row]) ** 2)
        squares /= np.where(weights > 0, weights**2, np.inf)
        df = (sizes - 1) * (weights > 0)
        pooled = squares.sum() / max(df.sum(), 1)
        if not df.any() and (count := np.count_nonzero(weights)) > 1:
            pooled = self.means(shares**2)[weights > 0].mean() / 2 * (count + 1) / (count - 1)
        spreads = np.where(df > 0, squares / np.maximum(df, 1), pooled)
        return float(spreads @ (weights * np.maximum(weights - 1, 0)))


class Stratified(NamedTuple):
    """`overlap` is None where the strata are exact cells, which need no model."""

    comparison: Comparison
    arms: list[Strata]
    overlap: Checked | None

    @property
    def weights(self) -> np.ndarray:
        return np.asarray(sum(arm.weights for arm in self.arms))


def stratify(plan: Plan[StrataOptions], sample: Sample) -> Stratified:
    rows = sample.whole()
    if _has_cells(plan, sample):
        cells = codes.cells_of((rows.columns[name] for name in plan.adjust), len(rows))
        comparison = comparison_of(
            plan, rows, dict.fromkeys(plan.estimand.signs, cells[:, None]), []
        )
        arms, overlap = [Strata(comparison, arm, cells) for arm in comparison.arms], None
    else:
        propensity, overlap = checked_propensity(plan, sample)
        comparison = on_propensity(plan, rows, propensity)
        bands = min(plan.options.strata or USUAL_BANDS, len(rows))
        arms = []
        for arm in comparison.arms:
            if not arms or propensity.entry:
                cells = propensity_bands(comparison, arm.points[:, 0], bands)
            arms.append(Strata(comparison, arm, cells))
    stratified = Stratified(comparison, arms, overlap)
    for name, strata in zip(plan.estimand.signs, arms, strict=True):
        if strata.targets @ strata.empty <= most_carried(comparison.size):
            continue
        if overlap is None:
            raise _empty_cell(plan, sample, name, strata)
        if overlap.refusals:
            raise overlap.refusals[0]
        if plan.terms_named or plan.options.strata:  # else the models carry an outer band
            raise _empty_band(plan, name, strata)
    return stratified


def _empty_cell(plan: Plan, sample: Sample, arm: Group, strata: Strata) -> CausalError:
    """Models are offered only where they could carry these units."""
    rows = sample.whole()
    alone = strata.empty[strata.of_row] & (rows.member(plan.estimand.population) > 0)
    example = describe_row(rows, plan.adjust, int(alone.argmax()))
    advice: Prose = Message("`keep` a range in which both arms occur")
    with suppress(CausalError):  # too many cells for a model
        modelled = plan.with_terms(for_adjustment(plan, sample))
        advice = next(
            (
                refusal.advice or advice
                for refusal in checked_propensity(modelled, sample)[1].refusals
            ),
            Message("use `via aipw`, whose models span the cells, or `keep` those with both arms"),
        )
    return CausalError("overlap", no_counterpart(plan, arm, rows.counts @ alone, example), advice)


def _empty_band(plan: Plan, arm: Group, strata: Strata) -> CausalError:
    band = strata.arm.points[strata.of_row == strata.empty.argmax(), 0]
    example = Message(
        "the band of propensities from {min:.3g} to {max:.3g}", min=band.min(), max=band.max()
    )
    advice = Message("use fewer than {n:# band|# bands}, with `strata`", n=len(strata.sizes))
    problem = no_counterpart(plan, arm, strata.targets @ strata.empty, example)
    return CausalError("overlap", problem, advice)


def propensity_bands(comparison: Comparison, p: np.ndarray, bands: int) -> np.ndarray:
    """Each row's band. Bands hold equal shares of the target units, but ties stay together."""
    scores, counts = p[comparison.target], comparison.counts[comparison.target]
    weights = counts if counts.max() > 1 else None  # without them, nothing needs sorting
    shares = np.arange(1, bands + 1) / bands
    *cuts, highest = np.quantile(scores, shares, method="inverted_cdf", weights=weights)
    return np.searchsorted(np.unique([cut + TIE for cut in cuts if cut < highest - TIE]), p)


def stratified_effect(comparison: Comparison, arms: list[Strata], y: np.ndarray) -> ComparedEffect:
    counts, target, _, scores = comparison
    modelled, errors, trends = np.zeros((3, len(y)))
    leftover = 0.0
    for strata in arms:
        sign, means = strata.arm.sign, strata.means(y)[strata.of_row]
        modelled += sign * means
        errors += sign * strata.weights * (y - means)
        if scores:
            trends += sign * strata.weights * strata.trend(y - means)
            leftover += sign * strata.imbalance(y)
    size = comparison.size
    value = float((counts * target) @ modelled / size)
    shares = target * (modelled - value) + errors
    for score in scores:
        shares += score.influence((counts * (errors - trends) * score.on_weight) @ score.design)
    variance = counts @ shares**2 + sum(strata.overlooked_variance(shares) for strata in arms)
    return ComparedEffect(value, float(variance) / size**2, shares / size, leftover / size)
