"""A test of conditional independence for rows that come in groups, such as the visits of a user.

Rows alike in both variables count for less than their number. So the products of the two variables'
residuals are summed by group, and only the groups are taken as independent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalang.stats.distributions import chi2_tail
from causalang.stats.nested_models import Terms
from causalang.stats.observations import Observations
from causalang.stats.sandwich import ClusterSums, cluster_sums

_COLLINEAR = 1e-10


class Residuals(NamedTuple):
    """What some conditions leave of two variables, as uncorrelated rows of unit size."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    conditions: np.ndarray  # in the same form

    @staticmethod
    def of(data: Observations, x: str, y: str, given: Sequence[str]) -> "Residuals":
        terms, weights = Terms(data), data.weights / data.n
        held = _orthonormal(terms.columns(terms.of_conditions(given), slice(None)), weights)
        a, b = (_orthonormal(_beyond(data.terms(n), held, weights), weights) for n in (x, y))
        return Residuals(a, b, weights, held)

    def apart(self, groups: np.ndarray, counts: np.ndarray) -> list[ClusterSums]:
        """The sums of each beyond the other, whose own effect is no likeness within groups."""
        pairs = (self.x, self.y), (self.y, self.x)
        return [cluster_sums(_beyond(a, b, self.weights).T, counts, groups) for a, b in pairs]

    def p_value(self, groups: np.ndarray) -> float:
        """The score test. Its spread is taken about 0, which keeps it safe with few groups, and
        is matched by a scaled chi-squared distribution."""
        if not (len(self.x) and len(self.y)):
            return 1.0
        sums = np.hstack(
            [cluster_sums((a * self.y).T, self.weights, groups).by_cluster() for a in self.x]
        )
        spread = sums.T @ sums if sums.shape[1] < len(sums) else sums @ sums.T
        size, total = np.trace(spread), sums.sum(axis=0)
        if not size > 0:
            return 1.0
        # Conditions that belong to whole groups each use one of them up.
        sizes = cluster_sums(np.ones(len(groups)), self.weights, groups).by_cluster()
        means = cluster_sums(self.conditions.T, self.weights, groups).by_cluster()
        left = max(1 - ((means**2 / sizes).sum() - 1) / len(sums), 0)
        df = size**2 / (spread**2).sum()
        return chi2_tail(df, float(total @ total / size * df * left))


def _beyond(columns: np.ndarray, held: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(columns - (columns * weights) @ held.T @ held)


def _orthonormal(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes, directions = np.linalg.eigh((columns * weights) @ columns.T)
    kept = sizes > _COLLINEAR
    return np.asarray((directions[:, kept] / np.sqrt(sizes[kept])).T @ columns)
