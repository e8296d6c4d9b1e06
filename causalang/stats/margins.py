"""Intervals that need not be symmetric, and arithmetic on them.

Each side of an estimate has its own margin of error. Those of a sum or a ratio are recovered from
those of its terms (MOVER, the method of variance estimates recovery). Symmetric margins give the
usual interval of a sum, and Fieller's of a ratio; Wilson's give Newcombe's for a difference.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from causalang.expr.batched import atanh, exp, isfinite, larger, smaller, sqrt, tanh

_FARTHEST = 40.0  # standard errors, past which a p-value is 0
_HALVINGS = 40
_FOR_THE_UNSEEN = 4  # by simulation, for lognormal and Pareto tails


class Margins(NamedTuple):
    """`at` gives the distances down and up to the interval's ends, for a critical value."""

    value: float
    at: Callable[[float], tuple[float, float]]

    def ends(self, z: float) -> tuple[float, float]:
        down, up = self.at(z)
        return self.value - down, self.value + up

    def scaled(self, factor: float) -> "Margins":
        def at(z: float) -> tuple[float, float]:
            down, up = self.at(z) if factor else (0, 0)
            return (down * factor, up * factor) if factor > 0 else (-up * factor, -down * factor)

        return Margins(self.value * factor, at)

    def plus(self, other: "Margins", correlation: float = 0) -> "Margins":
        def joint(a: float, b: float) -> float:
            return sqrt(larger(a * a + b * b + 2 * correlation * a * b, 0)) if a + b < inf else inf

        def at(z: float) -> tuple[float, float]:
            down, up = map(joint, self.at(z), other.at(z))
            return down, up

        return Margins(self.value + other.value, at)

    def over(self, divisor: "Margins", correlation: float = 0) -> "Margins":
        """Unbounded where the divisor's interval holds 0."""
        if divisor.value < 0:
            return self.scaled(-1).over(divisor.scaled(-1), correlation)
        ratio = self.value / divisor.value

        def at(z: float) -> tuple[float, float]:
            (down, up), below = self.at(z), divisor.at(z)
            if below[0] >= divisor.value or not isfinite(down + up + below[1]):
                return inf, inf
            low = _least_ratio(self.value, down, divisor.value, below, correlation)
            high = -_least_ratio(-self.value, up, divisor.value, below, -correlation)
            return max(ratio - low, 0), max(high - ratio, 0)

        return Margins(ratio, at)

    def distance_to(self, null: float) -> float:
        """The critical value at which the interval just reaches a number."""
        far = step = _FARTHEST
        for _ in range(_HALVINGS):
            low, high = self.ends(far - (step := step / 2))
            far -= step * ((low <= null) & (null <= high))
        return far


def _least_ratio(
    top: float, down: float, bottom: float, margins: tuple[float, float], correlation: float
) -> float:
    """The r at which the interval of top - r * bottom starts at 0."""
    other = margins[1] if top >= down else margins[0]
    a, b, c = bottom**2 - other**2, top * bottom - correlation * down * other, top**2 - down**2
    root = sqrt(max(b * b - a * c, 0))
    return c / (b + root) if b > 0 else (b - root) / a if a else 0.0


def symmetric(value: float, se: float) -> Margins:
    return Margins(value, lambda z: (z * se, z * se))


def long_tailed(value: float, se: float, skewness: float) -> Margins:
    """Longer towards the tail of an estimate with this skewness, by a multiple of the term that
    the Cornish-Fisher expansion gives a t statistic. The term itself is too little, since a sample
    that has missed the tail shows too little skewness too."""

    def at(z: float) -> tuple[float, float]:
        more = _FOR_THE_UNSEEN * skewness * (2 * z * z + 1) / 6 * min(z, 1)
        return (z + larger(-more, 0)) * se, (z + larger(more, 0)) * se

    return Margins(value, at)


def wilson(share: float, n: float) -> Margins:
    """For a proportion. It has a width even when no unit has the event."""

    def at(z: float) -> tuple[float, float]:
        pull = z * z / n
        shift = pull * (0.5 - share) / (1 + pull)
        reach = z * sqrt(larger(share * (1 - share), 0) / n + pull / (4 * n)) / (1 + pull)
        return smaller(larger(reach - shift, 0), share), smaller(
            larger(reach + shift, 0), 1 - share
        )

    return Margins(share, at)


def on_log_scale(value: float, se: float) -> Margins:
    """For a number above 0."""

    def at(z: float) -> tuple[float, float]:
        factor = exp(min(z * se / value, _FARTHEST))
        return value - value / factor, value * factor - value

    return Margins(value, at)


def on_fisher_scale(correlation: float, se: float) -> Margins:
    centre, spread = atanh(correlation), se / (1 - correlation**2)
    return Margins(
        correlation,
        lambda z: (
            correlation - tanh(centre - z * spread),
            tanh(centre + z * spread) - correlation,
        ),
    )
