"""Matching on one nearest neighbour, with replacement and with ties averaged.

The variance is that of Abadie and Imbens (2006) for the effect in the population, with their
(2016) correction where the distance is a fitted propensity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.arm_means import difference_in_means
from causalang.estimation.counterparts import (
    Arm,
    ComparedEffect,
    Comparison,
    as_estimate,
    checked_propensity,
    comparison_of,
    on_propensity,
    unless_refused,
    without_leftover,
)
from causalang.estimation.models import design_for
from causalang.estimation.plan import (
    MODEL_OPTIONS,
    Assumption,
    Balancing,
    Checked,
    Estimate,
    Options,
    Plan,
    method,
    option,
)
from causalang.estimation.sample import Sample
from causalang.estimation.terms import for_adjustment
from causalang.messages import Message, Prose
from causalang.stats.neighbours import TIE, Cloud, Neighbours, SortedLine, whitened

# Fitting the propensity removes at most two thirds of the variance of a one-to-one match, so a
# larger correction is noise.
_LEAST_SHARE_LEFT = 1 / 3


@dataclass(frozen=True)
class MatchingOptions(Options):
    distance: str = option(
        "propensity",
        ("propensity", "mahalanobis"),
        Message("For `matching`: what makes a neighbour near; by default, the propensity."),
    )


def _weights(plan: Plan[MatchingOptions], sample: Sample) -> np.ndarray:
    matched, overlap = match(plan, sample)
    return unless_refused(matched.weights, overlap)


@method(
    Message(
        "One nearest neighbour with replacement, ties averaged, and Abadie-Imbens errors. The "
        "`distance` is the propensity, or mahalanobis."
    ),
    title=Message("nearest-neighbour matching"),
    weights=False,
    assumptions={
        "closeness": Assumption(
            Message("Close counterparts"),
            Message(
                "Each unit's match is so like it that the differences left do not matter. On the "
                "propensity, that also needs the fitted model of treatment to be right."
            ),
        )
    },
    model_options=MODEL_OPTIONS,
    options=MatchingOptions,
    balancing=Balancing(
        Message("The weights that matching gives."),
        _weights,
    ),
    search=for_adjustment,
    bootstrap=False,
)
def matching(plan: Plan[MatchingOptions], sample: Sample) -> Estimate:
    estimand = plan.estimand
    if sample.sizes["treated"] == sample.n:  # a mean under `do` that needs nobody matched
        return difference_in_means(plan, sample)
    matched, overlap = match(plan, sample)
    effect = matched.effect(sample.whole().y)
    if max(matches.found.distances.max() for matches in matched.matches) <= TIE:
        estimate = as_estimate(plan, sample, effect).including(overlap)
        estimate.checks["closeness"] = Message("every match is exact")
    else:
        estimate = without_leftover(plan, sample, effect, matched.weights, overlap)
    arms = [arm for arm in estimand.signs if arm != estimand.population]
    lines = [
        _describe_matches(matches, sample.sizes[arm], estimand.arm_name(arm))
        for arm, matches in zip(arms, matched.matches, strict=True)
    ]
    text = (
        Message("on the propensity; {lines:clauses}", lines=lines)
        if plan.options.distance == "propensity"
        else Message("on Mahalanobis distance; {lines:clauses}", lines=lines)
    )
    estimate.details.insert(0, (Message("Matches"), text))
    return estimate


def _describe_matches(matches: "Matches", size: float, arm: Prose) -> Message:
    return Message(
        "{units_used:,.0f} of the {size:,.0f} with {arm} are used, the farthest at {max:.2g}",
        units_used=matches.units_used,
        size=size,
        arm=arm,
        max=matches.found.distances.max(),
    )


def match(plan: Plan[MatchingOptions], sample: Sample) -> tuple["Matching", Checked]:
    estimand = plan.estimand
    propensity, overlap = checked_propensity(plan, sample)
    for arm in estimand.signs:
        if arm != estimand.population and sample.sizes[arm] < 2:
            problem = Message(
                "only one unit has {arm}, so it would be everyone's match",
                arm=estimand.arm_name(arm),
            )
            raise CausalError(
                "too-few-rows", problem, Message("the error of a match needs two or more")
            )
    rows = sample.whole()
    if plan.options.distance == "propensity":
        return Matching(on_propensity(plan, rows, propensity)), overlap
    design = propensity.design if plan.terms_named else design_for(sample, plan.adjust)
    points = whitened(rows.matrix(design), rows.counts)
    return Matching(comparison_of(plan, rows, dict.fromkeys(estimand.signs, points), [])), overlap


class Matches:
    """For each target unit outside an arm, its nearest units in the arm.

    `seekers` and `pool` are row numbers. `uses` is how often each row's units serve as a match,
    where one of three ties counts a third.
    """

    def __init__(self, comparison: Comparison, arm: Arm) -> None:
        self.arm, self._counts = arm, comparison.counts
        self.seekers, seekers = self._searchable(comparison.target & ~arm.member)
        self.pool, self._pool = self._searchable(arm.member)
        self.found: Neighbours = self._pool.nearest_to(seekers)
        self._ties = self.found.gather(self._counts[self.pool])
        shares = self._counts[self.seekers] / self._ties
        self.uses = self._in_rows(self.found.scatter(shares))
        self._has_weight = (comparison.target + self.uses)[self.pool] > 0
        self.squared_uses = self._in_rows(self.found.scatter(shares / self._ties))

    @property
    def units_used(self) -> float:
        return float(self._counts[self.pool] @ (self.found.scatter(np.ones(len(self.seekers))) > 0))

    def imputed(self, y: np.ndarray) -> np.ndarray:
        """For each seeker, the mean outcome of its matches."""
        return self.found.gather(self._counts[self.pool] * y[self.pool]) / self._ties

    def noise(self, y: np.ndarray) -> np.ndarray:
        """Each outcome's gap from its peers in the arm, scaled to the variance of one unit."""
        peers, sizes, scale = self._peers
        own = y[self.pool]
        return self._in_rows(scale * (own - peers.gather(self._counts[self.pool] * own) / sizes))

    def among_peers(self, weights: np.ndarray) -> np.ndarray:
        """The `u` for which `u @ x` is `weights @ self.noise(x)`, whatever the column `x`."""
        peers, sizes, scale = self._peers
        scaled = scale * weights[self.pool]
        return self._in_rows(scaled - self._counts[self.pool] * peers.scatter(scaled / sizes))

    @cached_property
    def _peers(self) -> tuple[Neighbours, np.ndarray, np.ndarray]:
        peers = self._pool.nearest_within(self._has_weight)
        sizes = peers.gather(self._counts[self.pool])
        sizes[sizes == 0] = 2  # a row with no weight has no peers, and its noise counts for nothing
        return peers, sizes, np.sqrt(sizes / (sizes - 1))

    def _searchable(self, mask: np.ndarray) -> tuple[np.ndarray, Any]:
        rows, points = np.flatnonzero(mask), self.arm.points
        if points.shape[1] > 1:
            return rows, Cloud(points[rows], self._counts[rows])
        rows = rows[np.argsort(points[rows, 0])]
        return rows, SortedLine(points[rows, 0], self._counts[rows])

    def _in_rows(self, of_pool: np.ndarray) -> np.ndarray:
        values = np.zeros(len(self._counts))
        values[self.pool] = of_pool
        return values


class Matching:
    """Who is matched with whom, which does not depend on the outcome."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        incomplete = (arm for arm in comparison.arms if (comparison.target & ~arm.member).any())
        self.matches = [Matches(comparison, arm) for arm in incomplete]
        self.uses = sum(matches.uses for matches in self.matches)
        self.weights: np.ndarray = comparison.target + self.uses  # in each row's own arm

    def effect(self, outcome: np.ndarray) -> ComparedEffect:
        """Each arm that gives matches needs two units, to show how outcomes vary."""
        counts, target, arms, scores = self.comparison
        size, centre = self.comparison.size, outcome.mean()
        y = outcome - centre  # so that running sums stay small
        gaps = sum(arm.sign * arm.member for arm in arms) * target * y
        noise, reuse = np.zeros(len(y)), self.uses * (self.uses + 2 * target)
        for matches in self.matches:
            gaps[matches.seekers] += matches.arm.sign * matches.imputed(y)
            noise += matches.arm.sign * matches.noise(y)
            reuse -= matches.squared_uses
        value = float(counts @ gaps / size)
        gaps -= value * target
        plain = float(counts @ (gaps**2 + reuse * noise**2))
        of_matches = float(counts @ (self.weights * noise) ** 2)
        # A handful of gaps can all be equal by chance, which must not hide the matches' own noise.
        plain = variance = plain if plain > 1e-12 * of_matches else of_matches
        influence, modelled = self._linear_form(y)
        weighted = counts * self.weights * noise
        for score in scores:
            gradient = self._among_peers(weighted * score.on_weight) @ score.design
            shared = -gradient  # the covariance of the estimate with the model's score
            if not target.all():
                direct = counts * gaps * score.own
                shared = (direct + self._among_peers(weighted * score.own)) @ score.design
            variance += (2 * shared + gradient) @ score.covariance @ gradient
            influence += score.influence(gradient)
        variance = max(variance, plain * _LEAST_SHARE_LEFT, 0) / size**2
        level = centre * sum(arm.sign for arm in arms)
        return ComparedEffect(value + level, variance, influence / size, value - modelled)

    def _among_peers(self, weights: np.ndarray) -> np.ndarray:
        return np.asarray(sum(matches.among_peers(weights) for matches in self.matches))

    def _linear_form(self, y: np.ndarray) -> tuple[np.ndarray, float]:
        """Each unit's share in the error, and the estimate once a line through each arm's outcomes
        has made up for inexact matches (Otsu and Rai 2017). The shares serve for clusters."""
        counts, target, arms, scores = self.comparison
        shares = np.zeros(len(y))
        for sign, member, points in arms:
            weights, basis = member * self.weights, np.ones((1 + points.shape[1], len(y)))
            basis[1:] = _log_odds(points.T) if scores else points.T
            weighted = basis * (counts * weights)
            line = np.linalg.lstsq(weighted @ basis.T, weighted @ y)[0] @ basis
            shares += sign * (target * line + weights * (y - line))
        value = float(counts @ shares / self.comparison.size)
        return shares - value * target, value


def _log_odds(p: np.ndarray) -> np.ndarray:
    """Matches are worst in the tails, where a small gap in a chance is a large one in causes."""
    p = np.clip(p, TIE, 1 - TIE)
    return np.asarray(np.log(p / (1 - p)))
