"""The robust variance: the sum of the squared influence of each unit, or of each cluster."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.expr.batched import as_float
from causalang.messages import Message
from causalang.stats.glm import products

FEW_CLUSTERS = 30  # with fewer, the error is itself doubtful
NEGLIGIBLE_WIDENING = 0.15  # of an error, at both ends, which costs coverage as a shift hardly does
_ROUNDING = 1e-12
_Run = tuple[np.ndarray, np.ndarray]  # distinct keys in order, and a row of sums for each


class Covariance(NamedTuple):
    matrix: np.ndarray
    df: float
    clusters: int | None = None
    cancelled: np.ndarray | None = None  # marks errors that are 0 only by how clusters add up

    @property
    def se(self) -> float:
        """That of the first estimate."""
        return as_float(np.sqrt(self.matrix[0, 0]))


@dataclass(frozen=True)
class ClusterSums:
    """Influence summed by cluster, in runs that are merged only when they are of like size, so
    that many blocks of many clusters take n log n time."""

    runs: tuple[_Run, ...]
    apart: np.ndarray  # the squares, had each unit been a cluster

    @staticmethod
    def of(columns: np.ndarray, counts: np.ndarray, clusters: np.ndarray) -> "ClusterSums":
        weighted = columns * counts[:, None]
        return ClusterSums((_by_key(clusters, weighted),), np.einsum("ij,ij->j", columns, weighted))

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        runs = list(self.runs)
        for run in other.runs:
            runs.append(run)
            while len(runs) > 1 and len(runs[-2][0]) <= 2 * len(runs[-1][0]):
                runs[-2:] = [_merged(*runs[-2:])]
        return ClusterSums(tuple(runs), self.apart + other.apart)

    def by_cluster(self) -> np.ndarray:
        return self.with_keys()[1]

    def with_keys(self) -> _Run:
        return reduce(_merged, self.runs)


def squared_influence(
    influence: np.ndarray, counts: np.ndarray, clusters: np.ndarray | None
) -> np.ndarray | ClusterSums:
    """What some rows add to the sandwich. The results for several batches add up with `+`.

    `influence` is each row's share in the error; it may have a column for each estimate.
    `clusters` has a number for each row, which is the same within a cluster.
    """
    if clusters is None:
        return products(influence.reshape(len(counts), -1), counts)
    return cluster_sums(influence, counts, clusters)


def cluster_sums(influence: np.ndarray, counts: np.ndarray, clusters: np.ndarray) -> ClusterSums:
    shares = influence.reshape(len(counts), -1)
    return ClusterSums.of(shares, counts, clusters)


def sandwich(
    total: np.ndarray | ClusterSums, n: float, parameters: int, cluster: str | None = None
) -> Covariance:
    """From the `squared_influence` of `n` units, with the small-sample factor of HC1 or of its
    clustered form. `cluster` names the column for a refusal."""
    if n <= parameters:
        problem = Message("{n:,} rows are too few to tell the error of this estimate", n=n)
        raise CausalError(
            "too-few-rows", problem, Message("it needs more than {n:,}", n=parameters)
        )
    if isinstance(total, np.ndarray):
        return Covariance(total * n / (n - parameters), n - parameters)
    sums = total.by_cluster()
    if len(sums) < 2:
        raise CausalError(
            "too-few-clusters",
            Message(
                "all the rows have the same {cluster:name}, so there is one cluster",
                cluster=cluster,
            ),
            Message("cluster by something that has many values"),
        )
    factor = len(sums) / (len(sums) - 1) * (n - 1) / (n - parameters)
    squares = sums.T @ sums
    cancelled = squares.diagonal() < _ROUNDING * total.apart
    return Covariance(squares * factor, len(sums) - 1, len(sums), cancelled)


def for_uneven(sway: np.ndarray) -> tuple[float, float]:
    """A factor for a clustered error, and its degrees of freedom, where clusters differ in `sway`:
    their share of the variance. Each pulls the estimate towards itself, and the large ones most."""
    concentration = min(float(sway @ sway / sway.sum() ** 2), 0.5)
    factor = (1 - 1 / len(sway)) / (1 - concentration)
    return max(factor, 1) ** 0.5, 1 / concentration - 1


def _merged(first: _Run, second: _Run) -> _Run:
    (keys, sums), (other_keys, other_sums) = first, second
    at = np.searchsorted(keys, other_keys)
    is_new = keys.take(at, mode="clip") != other_keys
    at += np.cumsum(is_new) - is_new  # where each stands once the new ones are in
    is_old = np.ones(len(keys) + is_new.sum(), bool)
    is_old[at[is_new]] = False
    all_keys, total = np.empty(len(is_old), keys.dtype), np.zeros((len(is_old), sums.shape[1]))
    all_keys[is_old], total[is_old] = keys, sums
    all_keys[at] = other_keys
    total[at] += other_sums
    return all_keys, total


def _by_key(keys: np.ndarray, values: np.ndarray) -> _Run:
    offsets = keys - keys.min()
    if offsets.max() < 4 * len(keys) and ((codes := offsets.astype(np.intp)) == offsets).all():
        present = np.flatnonzero(np.bincount(codes))  # close whole numbers need no sorting
        sums = [np.bincount(codes, column)[present] for column in values.T]
        return present + keys.min(), np.reshape(sums, (len(sums), len(present))).T
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return keys[starts], np.add.reduceat(values[order], starts)
