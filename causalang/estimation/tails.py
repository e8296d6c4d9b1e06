"""What makes an estimate's error far from normal: a long tail, or uneven clusters."""

from collections.abc import Collection

import numpy as np

from causalang.estimation.estimands import Group
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Estimate
from causalang.estimation.sample import Rows, Sample
from causalang.expr.batched import as_array, as_float, in_any_round, larger, sqrt
from causalang.expr.coding import keys_of
from causalang.stats.sandwich import ClusterSums, cluster_sums

_SKEWED = 0.2  # an estimate with this skewness has a t interval that loses a point of coverage
_BEYOND_CHANCE = 2.58 * sqrt(6)  # over the root of n, the skewness of a normal sample
_OF_SQUARES = sqrt(8)  # the skewness of a normal's square, which the log scale allows for


def cluster_sway(sample: Sample, assigned: str | None = None) -> np.ndarray:
    """Each cluster's part in the variance of a mean, or of a slope in what was `assigned`. It lies
    between that for rows that are independent, and that agree within a cluster."""

    def sums(rows: Rows) -> ClusterSums:
        x = keys_of(rows.columns[assigned]) if assigned else np.zeros(len(rows))
        return _by_cluster(rows, np.column_stack([np.ones(len(rows)), x]))

    sizes, totals = sample.sum(sums).by_cluster().T
    gaps = totals / sizes - totals.sum() / sizes.sum() if assigned else 1
    return np.asarray(sizes**1.5 * gaps**2)


def skew_of_means(
    sample: Sample, estimate: Estimate, se: float, groups: Collection[Group]
) -> float:
    """That of a mean or of a difference of two, where it is enough to cost coverage, beyond chance;
    else 0. Two like tails cancel, though the one with the largest value by luck seems not to."""
    shapes = [sample.shapes[group] for group in groups]
    is_skewed = [abs(shape.skewness) > _SKEWED / 2 * sqrt(shape.units) for shape in shapes]
    is_suspect = sum(is_skewed, bool(sample.reader.cluster and len(shapes) == 1)) > 0
    if not in_any_round(is_suspect):
        return 0.0
    skewness, units = _skewness(sample, estimate, se)
    if is_suspect * abs(skewness) <= larger(_SKEWED, _BEYOND_CHANCE * len(shapes) / units):
        return 0.0
    is_alike = len(shapes) == 2 and all(is_skewed) and estimate.value * np.sign(skewness) < 1.5 * se
    return 0.0 if is_alike else skewness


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
