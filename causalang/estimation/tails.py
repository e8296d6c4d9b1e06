"""What makes an estimate's error far from normal: a long tail, or uneven clusters."""

from collections.abc import Callable, Collection

import numpy as np

from causalang.dsl.tree import names_in
from causalang.estimation.estimands import Group
from causalang.estimation.models import design_for, fit
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Estimate, Plan
from causalang.estimation.sample import Rows, Sample
from causalang.expr.batched import as_array, as_float, in_any_round, larger, sqrt
from causalang.expr.coding import keys_of
from causalang.stats.power_sums import Moments, PowerSums
from causalang.stats.sandwich import ClusterSums, cluster_sums

_SKEWED = 0.2  # an estimate with this skewness has a t interval that loses a point of coverage
_BEYOND_CHANCE = 2.58 * sqrt(6)  # over the root of n, the skewness of a normal sample
_FAR_BEYOND_CHANCE = 3.3 * sqrt(6)
_MOST_LEVERAGE = 25  # units, for each of which a skewed dose may leave only one that counts
_OF_SQUARES = sqrt(8)  # the skewness of a normal's square, which the log scale allows for


def cluster_sway(sample: Sample, varied: str | None = None) -> np.ndarray:
    """Each cluster's part in the variance of a mean, or of a slope in what was `varied`. It lies
    between that for rows that are independent, and that agree within a cluster."""

    def sums(rows: Rows) -> ClusterSums:
        x = keys_of(rows.columns[varied]) - origin if varied else np.zeros(len(rows))
        return _by_cluster(rows, np.column_stack([np.ones(len(rows)), x, x * x]))

    assert sample.census.first
    origin = float(np.nanmin(keys_of(sample.census.first.block[varied]))) if varied else 0.0
    sizes, totals, squares = sample.sum(sums).by_cluster().T
    mean = totals.sum() / sizes.sum()
    squares = squares - 2 * mean * totals + mean**2 * sizes
    return np.asarray(np.sqrt(sizes) * (squares if squares.any() else sizes))


def skew_of_means(
    sample: Sample, estimate: Estimate, se: float, groups: Collection[Group]
) -> float:
    """That of a mean or of a difference of two, where it is enough to cost coverage, beyond chance;
    else 0. Two like tails cancel, though the one with the largest value by luck seems not to."""
    shapes = [sample.shapes[group] for group in groups]
    are_skewed = [abs(shape.skewness) > _SKEWED / 2 * sqrt(shape.units) for shape in shapes]
    is_suspect = sum(are_skewed, bool(sample.reader.cluster and len(shapes) == 1)) > 0
    if not in_any_round(is_suspect):
        return 0.0
    skewness, units = _skewness(sample, estimate, se)
    if is_suspect * abs(skewness) <= larger(_SKEWED, _BEYOND_CHANCE * len(shapes) / units):
        return 0.0
    is_alike = (
        len(shapes) == 2 and all(are_skewed) and estimate.value * np.sign(skewness) < 1.5 * se
    )
    return 0.0 if is_alike else skewness


def shape_of(values: np.ndarray, weights: np.ndarray) -> Moments:
    units = weights.sum()
    gaps = values - (mean := weights @ values / units)
    squares = gaps * gaps
    heavy = weights * squares
    return Moments(*map(as_float, (units, mean, heavy.sum(), heavy @ gaps, heavy @ squares)))


def is_skewed(noise: Moments) -> bool:
    """Beyond chance, had it been normal."""
    return abs(noise.skewness) * sqrt(noise.units) > _FAR_BEYOND_CHANCE


def may_skew(noise: Moments, carriers: float) -> bool:
    """Whether this noise could skew an estimate that rests on so many units."""
    return abs(noise.skewness) > _SKEWED / 2 * sqrt(carriers)


def skew_of_slope(lever: Moments, noise: Moments) -> float:
    """That of a least-squares slope, where it is enough to cost coverage; else 0. The few units
    with the most leverage may have missed the tail, so the noise of all the units is taken.
    It is halved, since `long_tailed` expects a skewness of which more is unseen."""
    skewness = lever.skewness * noise.skewness / sqrt(noise.units)
    return (
        skewness / 2 if abs(skewness) > _SKEWED and is_skewed(lever) and is_skewed(noise) else 0.0
    )


def skew_of_dose(plan: Plan, sample: Sample) -> float:
    """As for the slope of a straight line in it."""
    reader, estimand = sample.reader, plan.estimand
    if reader.cluster or plan.method.only_when_named or plan.censoring or estimand.mediators:
        return 0.0

    def shapes_of(*values: Callable[[Rows], np.ndarray]) -> list[Moments]:
        def sums(rows: Rows) -> dict[int, PowerSums]:
            everyone = [rows.member("everyone")]
            found = (PowerSums.of_members(of(rows), rows.counts, everyone) for of in values)
            return dict(enumerate(found))

        return [total.shapes()[0] for total in sample.sum(sums).values()]

    outcome = shapes_of(lambda rows: rows.y)[0] if reader.arms else sample.shapes["everyone"]
    if not (is_skewed(outcome) and may_skew(outcome, outcome.units / _MOST_LEVERAGE)):
        return 0.0
    others = [term for term in plan.terms if estimand.treatment not in names_in(term)]
    dose = fit(sample, design_for(sample, plan.adjust, others), lambda rows: rows.t)
    design = design_for(sample, [estimand.treatment, *plan.adjust], plan.terms)
    model = fit(sample, design, lambda rows: rows.y)
    lever, noise = shapes_of(
        lambda rows: rows.t - dose.predict(rows), lambda rows: rows.y - model.predict(rows)
    )
    return skew_of_slope(lever, noise) * (1 if estimand.dose_change > 0 else -1)


def skew_of_variance(sample: Sample, estimate: Estimate, se: float) -> float:
    """What it has beyond that of a normal sample's, if that is enough to cost coverage."""
    skewness, units = _skewness(sample, estimate, se)
    return skewness if skewness - _OF_SQUARES / sqrt(units) > _SKEWED * 3 / 4 else 0.0


def _skewness(sample: Sample, estimate: Estimate, se: float) -> tuple[float, float]:
    """With the number of units or clusters."""
    influence, reader, units = estimate.influence, sample.reader, sample.n
    if influence is None or not se:
        return 0.0, units

    def sums(rows: Rows) -> np.ndarray | ClusterSums:
        shares = (influence(rows) if callable(influence) else influence) / se
        if reader.cluster:
            return _by_cluster(rows, shares)
        factors = 1 if rows.factors is None else rows.factors
        shares = shares * factors
        squares = rows.counts / factors * shares**2
        return as_array([squares.sum(), squares @ shares])

    if isinstance(influence, PlainMeans) and influence.needs_no_rows(sample):
        shapes = influence.of_influence.values()
        squares, cubes = (sum(shape[k] for shape in shapes) for k in (2, 3))
    elif isinstance(
        total := sample.sum(sums) if callable(influence) else sums(sample.whole()), ClusterSums
    ):
        totals = total.by_cluster()
        units, squares, cubes = len(totals), (totals**2).sum(), (totals**3).sum()
    else:
        squares, cubes = total[0], total[1]
    return (as_float(cubes / squares / sqrt(squares)) if squares > 0 else 0.0), units


def _by_cluster(rows: Rows, values: np.ndarray) -> ClusterSums:
    assert rows.clusters is not None
    return cluster_sums(values, rows.counts, rows.clusters)
