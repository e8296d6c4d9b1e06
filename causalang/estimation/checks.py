"""The one rule for an assumption that the data can check.

It has failed where the data go against it beyond chance, and that moves the answer by more than
half its standard error. The method then repairs the estimate and says so in its `details`, or adds
to its `refusals`, which `enforce` raises. Its `warnings` are only for what cannot be known.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.models import covariance
from causalang.estimation.plan import Estimate
from causalang.estimation.sample import Rows, Sample
from causalang.messages import Message
from causalang.stats.intervals import p_value

BEYOND_CHANCE = 0.01
FAR_BEYOND_CHANCE = 0.001  # for a check that refuses without knowing how far the answer moves
NEGLIGIBLE = 0.5  # of a standard error
_ROUNDING = 1e-9


class Movement(NamedTuple):
    """How far an answer with error `se` moves once an assumption is dropped, and the p-value of
    the evidence against that assumption."""

    size: float
    se: float
    p: float

    @property
    def matters(self) -> bool:
        return self.p < BEYOND_CHANCE and abs(self.size) > NEGLIGIBLE * self.se


def shift_between(sample: Sample, estimate: Estimate, other: Estimate) -> Movement:
    """Hausman's test of two estimates from one sample, of which `other` assumes less."""
    both = estimate.influence, other.influence

    def shares(rows: Rows) -> np.ndarray:
        first, second = (each(rows) if callable(each) else each for each in both)
        return np.column_stack([np.asarray(first), np.asarray(second) - first])

    influence = shares if all(map(callable, both)) else shares(sample.whole())
    spread = covariance(sample, influence, estimate.parameters)
    se, of_size = np.sqrt(spread.matrix.diagonal())
    size = other.value - estimate.value
    if abs(size) <= _ROUNDING * (abs(estimate.value) + se):
        return Movement(0.0, se, 1.0)
    df = min(spread.df, other.df or spread.df)  # a few clusters may carry it
    return Movement(size, se, p_value(size / of_size, df) if of_size else 0.0)


def enforce(refusals: Sequence[CausalError], check: bool) -> list[Message]:
    """Raises the first refusal. Under `check = false`, gives the warnings that mark a number."""
    if check and refusals:
        first = refusals[0]
        advice = Message(
            "{advice}. To see the refused number, add `check = false` to the options",
            advice=first.advice,
        )
        raise CausalError(first.code, first.problem, advice, first.span)
    return [
        Message("This number failed a check: {problem:headline}.", problem=refusal.problem)
        for refusal in refusals
    ]
