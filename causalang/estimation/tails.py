"""What makes the error of one mean far from normal: a long tail, or uneven clusters."""

from functools import reduce

import numpy as np

from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Estimate
from causalang.estimation.sample import Rows, Sample
from causalang.expr.batched import as_array, as_float, larger, sqrt
from causalang.stats.sandwich import ClusterSums, cluster_sums

_SKEWED = 0.2  # an estimate with this skewness has a t interval that loses a point of coverage
_BEYOND_CHANCE = 2.58 * sqrt(6)  # over the root of n, the skewness of a normal sample


def cluster_sizes(sample: Sample) -> np.ndarray:
    return sample.sum(lambda rows: _by_cluster(rows, np.ones(len(rows)))).by_cluster()[:, 0]


def skewness_of(sample: Sample, estimate: Estimate, se: float) -> float:
    """That of the estimate itself, where it is enough to cost coverage, beyond chance; else 0."""
    influence, reader = estimate.influence, sample.reader
    units = sample.units.get("treated", sample.n)
    farthest = reduce(larger, (abs(v - estimate.value) for v in sample.census.outcome_values))
    if isinstance(influence, PlainMeans) and influence.needs_no_rows(sample):
        (shape,) = influence.of_influence.values()
        return _if_real(shape.squares, shape.cubes, shape.units)
    if influence is None or not se or (farthest < _SKEWED * se * units and not reader.cluster):
        return 0.0

    def sums(rows: Rows) -> np.ndarray | ClusterSums:
        shares = (influence(rows) if callable(influence) else influence) / se
        if reader.cluster:
            return _by_cluster(rows, shares)
        factors = 1 if rows.factors is None else rows.factors
        return as_array([rows.counts / factors @ (shares * factors) ** k for k in (2, 3)])

    total = sample.sum(sums) if callable(influence) else sums(sample.whole())
    if isinstance(total, ClusterSums):
        totals = total.by_cluster()
        units, total = len(totals), np.array([(totals**k).sum() for k in (2, 3)])
    return _if_real(total[0], total[1], units)


def _if_real(squares: float, cubes: float, units: float) -> float:
    skewness = as_float(cubes / squares / sqrt(squares)) if squares > 0 else 0.0
    return skewness if abs(skewness) > larger(_SKEWED, _BEYOND_CHANCE / units) else 0.0


def _by_cluster(rows: Rows, values: np.ndarray) -> ClusterSums:
    assert rows.clusters is not None
    return cluster_sums(values, rows.counts, rows.clusters)
