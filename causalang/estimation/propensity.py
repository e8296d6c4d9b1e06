"""The propensity score, and the weights that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from causalang.estimation.estimands import ARMS, Group
from causalang.estimation.models import (
    FittedModel,
    ForRows,
    design_for,
    fit,
    needs_shrinking,
    shrinkage,
)
from causalang.estimation.plan import Plan
from causalang.estimation.sample import Rows, Sample
from causalang.estimation.terms import in_an_arm, is_treated
from causalang.expr.batched import sqrt
from causalang.stats.design import Design
from causalang.stats.glm import LINKS


class Weights(NamedTuple):
    """`log_slopes` are the derivatives of their logarithms in the index of each fitted model."""

    values: np.ndarray
    log_slopes: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Propensity:
    """`fit` tells the treated from the controls. Where the population also has units at other
    levels of the treatment, `entry` tells those two arms from the rest."""

    population: Group
    fit: FittedModel
    entry: FittedModel | None = None
    is_tilted: bool = False  # each unit of the two arms counts p(1 - p), as for the ATO
    caps: Mapping[Group, float] = field(default_factory=dict)  # on each arm's weights

    @property
    def design(self) -> Design:
        return self.fit.design

    @property
    def fits(self) -> list[FittedModel]:
        return [self.fit, self.entry] if self.entry else [self.fit]

    def capped(self, sample: Sample) -> "Propensity":
        """With no weight above its arm's mean times the root of the arm's size (Ionides 2008).
        One unit then moves the answer by no more than the error of the arm's plain mean."""
        sizes = sample.sizes
        caps = {arm: sizes[self.population] / sqrt(sizes[arm] or 1) for arm in ARMS}
        return replace(self, caps=caps)

    def score(self, rows: Rows) -> np.ndarray:
        """The chance of being treated, for a unit of the two arms."""
        return _arm_probability(self.fit, rows, "treated")[0]

    def chance(self, rows: Rows, arm: Group) -> np.ndarray:
        probability = _arm_probability(self.fit, rows, arm)[0]
        return probability * self.entry.predict(rows) if self.entry else probability

    def presence(self, rows: Rows) -> Weights:
        """How much each row counts in the population."""
        if not self.is_tilted:
            return Weights(rows.member(self.population), [])
        p, up = _arm_probability(self.fit, rows, "treated")
        q, down = _arm_probability(self.fit, rows, "control")
        return Weights(in_an_arm(rows) * p * q, [up + down])

    def weights(self, rows: Rows, arm: Group) -> np.ndarray:
        """What makes an arm look like the population, and is 0 outside the arm."""
        return self.weights_and_slopes(rows, arm).values

    def weights_and_slopes(self, rows: Rows, arm: Group) -> Weights:
        return rows.once((self, arm), lambda: self._work_out(rows, arm))

    def _work_out(self, rows: Rows, arm: Group) -> Weights:
        probability, log_slope = _arm_probability(self.fit, rows, arm)
        values, log_slopes = rows.member(arm) / probability, [-log_slope]
        if self.is_tilted:
            tilt, (log_slope,) = self.presence(rows)
            values, log_slopes = values * tilt, [log_slopes[0] + log_slope]
        elif self.population != "everyone":
            probability, log_slope = _arm_probability(self.fit, rows, self.population)
            values, log_slopes = values * probability, [log_slopes[0] + log_slope]
        elif self.entry:
            probability, log_slope = _arm_probability(self.entry, rows, "treated")
            values, log_slopes = values / probability, [*log_slopes, -log_slope]
        if cap := self.caps.get(arm):
            return Weights(np.minimum(values, cap), [each * (values < cap) for each in log_slopes])
        return Weights(values, log_slopes)


def fit_propensity(plan: Plan, sample: Sample) -> Propensity:
    estimand = plan.estimand
    design = design_for(sample, plan.adjust, plan.terms)
    penalty = shrinkage(sample, design) if needs_shrinking(plan, sample, design) else None
    has_others = sample.has_other_levels
    within: Group | ForRows = in_an_arm if has_others else "everyone"
    arms = fit(sample, design, is_treated, plan.link, within, penalty=penalty)
    needs_entry = has_others and estimand.population == "everyone" and not estimand.is_tilted
    entry = fit(sample, design, in_an_arm, plan.link, penalty=penalty) if needs_entry else None
    return Propensity(estimand.population, arms, entry, estimand.is_tilted)


def _arm_probability(model: FittedModel, rows: Rows, arm: Group) -> tuple[np.ndarray, np.ndarray]:
    """The chance of the arm, and the derivative of its logarithm in the index."""

    def work_out() -> tuple[np.ndarray, np.ndarray]:
        link, index = LINKS[model.link], model.index(rows)
        index = index if arm == "treated" else -index
        log_slope = link.log_slope(index, probability := link.probability(index))
        return probability, log_slope if arm == "treated" else -log_slope

    return rows.once((model, arm), work_out)
