"""Nearest neighbours with all their ties, as a 0/1 matrix that is never built row by row.

A million rows with one binary covariate have 10^11 tied pairs, so ties are held as ranges of a
sorted line, or as links between distinct points.
"""

from typing import Protocol

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.lazy import Deferred
from causalang.messages import Message

spatial = Deferred("scipy.spatial")

TIE = 1e-10
MAX_TIED_PAIRS = 50_000_000
MAX_SCANNED = 10**12  # seekers times candidates times coordinates, where a tree does not help
_MANY_COORDINATES = 10
_POINTS_PER_CORNER = 64  # a tree pays once there are this many points for each of 2^d corners
_QUERIES_AT_ONCE = 20_000
_DISTANCES_AT_ONCE = 500_000


class Neighbours(Protocol):
    distances: np.ndarray  # from each seeker to its nearest

    def gather(self, values: np.ndarray) -> np.ndarray:
        """For each seeker, the sum of its neighbours' values."""

    def scatter(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the sum of the values of the seekers that chose it."""


class SortedLine:
    """Rows with one coordinate, in rising order."""

    def __init__(self, points: np.ndarray, counts: np.ndarray) -> None:
        self.points = points
        self.counts = counts

    def nearest_to(self, seekers: "SortedLine") -> Neighbours:
        """The nearest of these rows to each of the seekers."""
        fenced = np.concatenate([[-np.inf], self.points, [np.inf]])
        below = np.searchsorted(self.points, seekers.points)
        gaps = np.minimum(seekers.points - fenced[below], fenced[below + 1] - seekers.points)
        return _Ranges(self.points, seekers.points, gaps)

    def nearest_within(self, wanted: np.ndarray) -> Neighbours:
        """Each row itself, and the nearest other units among these rows. A row that is not
        `wanted` may be left with none."""
        steps = np.diff(self.points, prepend=-np.inf, append=np.inf)
        gaps = np.where(self.counts > 1, 0, np.minimum(steps[:-1], steps[1:]))
        return _Ranges(self.points, self.points, gaps)


class _Ranges:
    def __init__(self, line: np.ndarray, seekers: np.ndarray, distances: np.ndarray) -> None:
        self.distances = distances
        self._size = len(line)
        self._starts = np.searchsorted(line, seekers - distances - TIE, "left")
        self._ends = np.searchsorted(line, seekers + distances + TIE, "right")

    def gather(self, values: np.ndarray) -> np.ndarray:
        running = np.concatenate([[0], np.cumsum(values)])
        return running[self._ends] - running[self._starts]

    def scatter(self, values: np.ndarray) -> np.ndarray:
        opened = np.bincount(self._starts, values, self._size + 1)
        return np.cumsum(opened - np.bincount(self._ends, values, self._size + 1))[:-1]


class Cloud:
    """The same for rows with several coordinates, as a k-d tree of their distinct points."""

    def __init__(self, points: np.ndarray, counts: np.ndarray) -> None:
        self.point_of = np.arange(len(points))
        if not np.diff(np.sort(points[:, 0])).all():  # else no two rows are alike
            whole_rows = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}")
            _, first, self.point_of = np.unique(whole_rows[:, 0], True, True)
            points = points[first]
        self.tree = spatial.KDTree(points, leafsize=32, compact_nodes=False, balanced_tree=False)
        self.counts = np.bincount(self.point_of, counts)

    def nearest_to(self, seekers: "Cloud") -> Neighbours:
        return _Links(self, seekers, seekers.tree.indices, np.zeros(seekers.tree.n, int))

    def nearest_within(self, wanted: np.ndarray) -> Neighbours:
        is_wanted = np.bincount(self.point_of, wanted)[self.tree.indices] > 0
        return _Links(self, self, self.tree.indices[is_wanted], (self.counts == 1).astype(int))

    def search(self, seekers: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and numbers of the nearest points, with infinity once they run out."""
        points = self.tree.data
        if len(points) > _POINTS_PER_CORNER * 2**self.tree.m or wanted > min(len(points), 3):
            return self.tree.query(seekers, wanted, workers=-1)  # type: ignore[no-any-return]
        # In many dimensions a tree visits nearly every point, which one matrix product does faster.
        lifted = np.vstack([-2 * points.T, np.square(points).sum(axis=1)])
        found = np.empty((len(seekers), wanted), int)
        height = max(_DISTANCES_AT_ONCE // len(points), 8)
        for start in range(0, len(seekers), height):
            some = seekers[start : start + height]
            ranks = np.column_stack([some, np.ones(len(some))]) @ lifted
            for place in range(wanted):
                found[start : start + height, place] = nearest = ranks.argmin(axis=1)
                ranks[np.arange(len(some)), nearest] = np.inf
        return np.linalg.norm(points[found] - seekers[:, None], axis=2), found


class _Links:
    def __init__(self, pool: Cloud, seekers: Cloud, order: np.ndarray, skipped: np.ndarray) -> None:
        """Only the points in `order` seek. `skipped` is 1 for one whose nearest is the lone unit
        that seeks, else 0."""
        _check_scan(pool, seekers)
        self._pool, self._seekers = pool, seekers
        radii = np.zeros(seekers.tree.n)
        pairs: list[tuple[np.ndarray, np.ndarray]] = []
        # In the order of the seekers' own tree, one search finds the last one's leaves in cache.
        batches = np.array_split(order, 1 + len(order) // _QUERIES_AT_ONCE)
        for batch in track(batches, len(batches), Message("matching")):
            wanted = 2 + skipped[batch].max()
            while len(batch):
                _check_ties(sum(len(pair[0]) for pair in pairs) + len(batch) * wanted)
                gaps, found = pool.search(seekers.tree.data[batch], wanted)
                radii[batch] = gaps[np.arange(len(batch)), skipped[batch]]
                near = gaps <= radii[batch, None] + TIE
                unfinished = near[:, -1]
                near = near & ~unfinished[:, None]
                pairs.append((np.repeat(batch, near.sum(axis=1)), found[near]))
                batch, wanted = batch[unfinished], 4 * wanted
        self._from, self._to = map(np.concatenate, zip(*pairs, strict=True))
        self.distances = radii[seekers.point_of]

    def gather(self, values: np.ndarray) -> np.ndarray:
        at_points = np.bincount(self._pool.point_of, values)
        totals = np.bincount(self._from, at_points[self._to], self._seekers.tree.n)
        return totals[self._seekers.point_of]

    def scatter(self, values: np.ndarray) -> np.ndarray:
        at_points = np.bincount(self._seekers.point_of, values)
        return np.bincount(self._to, at_points[self._from], self._pool.tree.n)[self._pool.point_of]


def _check_scan(pool: Cloud, seekers: Cloud) -> None:
    """Matches are followed by a search among the candidates themselves, so that counts too."""
    width, rows = pool.tree.m, max(seekers.tree.n, pool.tree.n)
    if width > _MANY_COORDINATES and pool.tree.n * rows * width > MAX_SCANNED:
        raise CausalError(
            "limit",
            Message(
                "in {width:,} dimensions, each of {rows:,} rows must be compared with all {n:,} "
                "candidates, which would take too long",
                width=width,
                rows=rows,
                n=pool.tree.n,
            ),
            Message("use `distance = propensity`, which sorts the rows once"),
        )


def _check_ties(pairs: int) -> None:
    if pairs > MAX_TIED_PAIRS:
        raise CausalError(
            "limit",
            Message(
                "more than {tied_pairs:,} pairs of different rows are equally near",
                tied_pairs=MAX_TIED_PAIRS,
            ),
            Message("use `distance = propensity`, which takes any number of ties"),
        )


def whitened(covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Coordinates in which the straight-line distance is the Mahalanobis distance."""
    widths = np.ptp(covariates, axis=0)
    if not widths.any():
        return np.zeros((len(counts), 1))
    centred = covariates[:, widths > 0]
    centred -= counts @ centred / counts.sum()
    centred /= widths[widths > 0]
    spreads, axes = np.linalg.eigh((centred.T * counts) @ centred / (counts.sum() - 1))
    kept = spreads > 1e-12 * spreads.max()
    return np.asarray(centred @ (axes[:, kept] / np.sqrt(spreads[kept])))
