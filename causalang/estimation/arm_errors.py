"""What the arms show of an error that is far from normal: few clusters, rare events, long tails."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import expm1, hypot
from typing import TypeVar

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.estimands import ARMS, Group
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Estimate, Plan
from causalang.estimation.sample import Rows, Sample, cluster_keys
from causalang.expr.batched import exp, larger, log1p, smaller, sqrt
from causalang.messages import Message
from causalang.stats.codes import codes_of, departs
from causalang.stats.margins import Margins, symmetric, wilson
from causalang.stats.power_sums import Moments, PowerSums
from causalang.stats.sandwich import ClusterSums, squared_influence

_SKEWED = 0.2  # an estimate with this skewness has a t interval that loses a point of coverage
_HEAVY = 0.35  # the skewness of an arm's mean, from which like tails no longer cancel
_FEW_CARRY = 30  # units that carry an arm's variance
_SMALLER = 2  # times, for an arm to be the small one

T = TypeVar("T")
_Values = Callable[[Rows], np.ndarray] | np.ndarray


@dataclass
class Arms:
    """The two arms of a plan. For one mean, the second has the other rows."""

    plan: Plan
    sample: Sample

    def with_few_clusters(self, se: float, df: float) -> tuple[float, float] | None:
        """The error and degrees of freedom, if whole clusters were assigned.

        The sandwich is too small by what each arm's mean takes from its own clusters, and varies
        as its few or uneven clusters do. The arms are joined by Satterthwaite's rule.
        """
        sizes = self._by_cluster(lambda rows: np.zeros(len(rows)))[:, :2]
        true, seen, unsteady = 0.0, 0.0, 0.0
        for arm, own in zip(self.plan.estimand.signs, sizes.T, strict=False):
            shares = own[own > 0] / own.sum()
            if len(shares) == 1 and arm in self.sample.reader.arms:
                raise self._single_cluster(arm)
            squares = shares @ shares
            true, seen = true + squares, seen + shares**2 @ (1 - 2 * shares + squares)
            # Between the counts for rows that are independent, and that agree within a cluster.
            unsteady += squares**2 / max(sqrt(squares / (shares**4).sum()) - 1, 1)
        if sizes.all(axis=1).any() or not seen:
            return None
        free = max(len(sizes) - 2, 1)
        left = max(1 - 2 * self._traits() / free, 0.5)  # once each arm has a slope for each
        se *= sqrt(max(true / seen * (1 - 1 / len(sizes)), 1)) / left
        return se, min(df, true**2 / unsteady * left)

    def _traits(self) -> int:
        """How many adjusted variables belong to whole clusters, as far as the first rows show."""
        assert self.sample.census.first and self.sample.reader.cluster
        block = self.sample.census.first.block
        clusters = codes_of(cluster_keys(block, self.sample.reader.cluster))
        return sum(not departs(block[name], clusters).any() for name in self.plan.adjust)

    def by_events(self, value: float, se: float, levels: tuple[float, float]) -> Margins:
        """Wilson's margins in each arm, on as many units as would give that arm's part of `se`."""
        signs, low, width = self.plan.estimand.signs, levels[0], levels[1] - levels[0]
        means = {arm: self._outcome[arm].mean for arm in signs} if len(signs) == 2 else {}
        shares = {arm: min(max((means.get(arm, value) - low) / width, 0), 1) for arm in signs}
        plain = sum(p * (1 - p) / self.sample.sizes[arm] for arm, p in shares.items())
        total = symmetric(0, 0)
        for arm, p in shares.items():
            n = self._outcome[arm].units
            if 1e-9 < p < 1 - 1e-9 and se:
                n = self.sample.sizes[arm] * plain / (se / width) ** 2
            total = total.plus(wilson(p, n).scaled(signs[arm] * width))
        return total._replace(value=value)

    def by_borrowing(self, estimate: Estimate, se: float) -> tuple[Margins, Group] | None:
        """Wider towards a tail that the large arm shows, and the small one may have missed."""
        signs, sizes = self.plan.estimand.signs, self.sample.sizes
        uneven = ((a, b) for a, b in (ARMS, ARMS[::-1]) if sizes[b] >= _SMALLER * sizes[a])
        small, large = next(uneven, (None, ARMS[0]))
        if small is None or small not in signs:
            return None
        own, other = self._outcome[small], self._outcome[large]
        ratio = own.units / other.units if large in signs else 0
        passed_on = (1 - ratio**2) / (1 + ratio) ** 1.5 / sqrt(own.units)  # of an arm's skewness
        least = larger(_SKEWED / larger(passed_on, 1e-9), 3 * sqrt(6 / other.units))
        if abs(other.skewness) < least or own.carriers > _FEW_CARRY:
            return None
        variance = other.squares / other.units * own.units / sizes[small] ** 2
        rest = other.squares / sizes[large] ** 2 * (large in signs)
        if large in signs and estimate.influence is not None:
            # A model may explain the tail, or a part of the variance.
            errors = self._shapes(estimate.influence)
            if abs(errors[large].skewness) < least:
                return None
            rest = errors[large].squares
            variance = rest / ratio
        are_amounts = min(self.sample.census.outcome_values) >= 0 and other.skewness > 0
        # The spread of amounts grows with them, so a far larger mean could have given this one.
        growth = sqrt(log1p(variance / other.mean**2)) if are_amounts else 0

        def at(z: float) -> tuple[float, float]:
            tail = max(z * sqrt(variance), own.mean * expm1(z * growth))
            return z * se, max(z * se, hypot(tail, z * sqrt(rest)))

        side = 1 if other.skewness * signs[small] > 0 else -1
        return Margins(side * estimate.value, at).scaled(side), small

    def by_growth(self, estimate: Estimate, se: float, margins: Margins) -> Margins | None:
        """Wider away from 0, where both arms have long-tailed amounts and one has more. Its spread
        grows with its mean, so a sample that has missed its tail shows too little of both."""
        signs, shapes = self.plan.estimand.signs, self._outcome
        if len(signs) != 2 or not _are_heavy(shapes) or min(self.sample.census.outcome_values) < 0:
            return None
        if abs(estimate.value) < se:
            return None
        if estimate.influence is not None:  # a model may explain the tail
            errors = self._shapes(estimate.influence)
            if not _are_heavy({a: s._replace(cubes=s.cubes * signs[a]) for a, s in errors.items()}):
                return None
        variances = {arm: shapes[arm].squares / self.sample.sizes[arm] ** 2 for arm in ARMS}
        left = smaller(se**2 / sum(variances.values()), 1)
        side = 1 if estimate.value > 0 else -1
        less, more = sorted(ARMS, key=lambda arm: signs[arm] * side)
        relative = larger(*(variances[arm] / shapes[arm].mean ** 2 for arm in ARMS))
        growth, outward = sqrt(log1p(relative * left)), margins.scaled(side)

        def at(z: float) -> tuple[float, float]:
            (near, far), tail = outward.at(z), shapes[more].mean * (exp(z * growth) - 1)
            return near, larger(far, sqrt(tail**2 + z**2 * variances[less] * left))

        return Margins(outward.value, at).scaled(side)

    @cached_property
    def _outcome(self) -> dict[Group, Moments]:
        if not self.sample.reader.cluster:
            return self.sample.shapes
        origin = min(self.sample.census.outcome_values)  # so that a large mean costs no digits
        shapes = self._shapes(lambda rows: rows.y - origin)
        return {arm: shape._replace(mean=shape.mean + origin) for arm, shape in shapes.items()}

    def _shapes(self, values: _Values) -> dict[Group, Moments]:
        """With clusters, the units are those, with their totals; the mean is still by row."""
        if isinstance(values, PlainMeans) and values.needs_no_rows(self.sample):
            return values.of_influence
        if not self.sample.reader.cluster:
            return dict(zip(ARMS, self._total(_power_sums, values).shapes(), strict=True))
        totals, shapes = self._by_cluster(values).T, {}
        for arm, sizes, sums in zip(ARMS, totals[:2], totals[2:], strict=True):
            if sizes.any():
                gaps = sums - sizes * (mean := sums.sum() / sizes.sum())
                powers = (float((gaps**k).sum()) for k in (2, 3, 4))
                shapes[arm] = Moments(int(np.count_nonzero(sizes)), mean, *powers)
        return shapes

    def _by_cluster(self, values: _Values) -> np.ndarray:
        """A row for each cluster: its size in each arm, then its total in each."""
        return self._total(_cluster_sums, values).by_cluster()

    def _total(self, sums: Callable[[Rows, np.ndarray], T], values: _Values) -> T:
        if callable(values):
            return self.sample.sum(lambda rows: sums(rows, values(rows)))
        return sums(self.sample.whole(), values)

    def _single_cluster(self, arm: Group) -> CausalError:
        problem = Message(
            "all the rows with {arm} have the same {cluster:name}, so that arm is a single cluster",
            arm=self.plan.estimand.arm_name(arm),
            cluster=str(self.plan.common.cluster),
        )
        advice = Message("each arm needs several clusters")
        if self.plan.assigned_by_group:
            advice = Message("ask about more rows; or, if they are independent, add `cluster = {}`")
        return CausalError("too-few-clusters", problem, advice)


def _are_heavy(shapes: dict[Group, Moments]) -> bool:
    """Whether both arms have a tail upwards, and one's is long, beyond chance."""
    return all(s.skewness > _SKEWED / 2 * sqrt(s.units) for s in shapes.values()) and any(
        s.skewness > larger(_HEAVY * sqrt(s.units), 3 * sqrt(6 / s.units)) for s in shapes.values()
    )


def _power_sums(rows: Rows, values: np.ndarray) -> PowerSums:
    return PowerSums.of_members(values, rows.counts, [*map(rows.member, ARMS)])


def _cluster_sums(rows: Rows, values: np.ndarray) -> ClusterSums:
    members = [rows.member(arm) for arm in ARMS]
    columns = np.stack([*members, *(member * values for member in members)]).T  # each in one piece
    sums = squared_influence(columns, rows.counts, rows.clusters)
    assert isinstance(sums, ClusterSums)
    return sums
