"""The bootstrap. A draw changes only how often each row counts, so no rows are ever copied.

Each draw has its own stretch of one stream of random bits. So it is the same whether it is made
alone or with others, and wherever it is made.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import erf, sqrt

import numpy as np

from causalang.stats.codes import cells_of, scrambled

_LEVELS = 2**16  # of a uniform number
_MOST_TABLED = 32  # units in a row; with more, its count is all but normal
_SLAB = 2**16  # counts that are made at once, and stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Resampling:
    """Some draws, as the number of times that each unit comes up in each.

    Where a column has the `cluster` of each row, it is the clusters that are drawn, by their
    `places` in an order that owes nothing to their `keys`. `starts` are fits to the first draw, for
    the others to start from.
    """

    seed: int
    draws: range
    cluster: str | None = None
    keys: np.ndarray | None = None  # sorted
    places: np.ndarray | None = None
    starts: dict[Hashable, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def only(self, number: int) -> "Resampling":
        return replace(self, draws=range(number, number + 1))

    def counts(
        self, counts: np.ndarray, clusters: np.ndarray | None, batch: tuple[int, int]
    ) -> np.ndarray:
        """The new counts of some rows in the one draw. `batch` tells these rows from the others."""
        if clusters is not None:
            return np.asarray(counts * self._times[self._place(clusters)])
        return np.asarray(next(self._of_rows(counts, batch))[0])

    def row_sums(
        self, columns: np.ndarray, counts: np.ndarray, batch: tuple[int, int]
    ) -> np.ndarray:
        """For each draw, the sums of the columns under its `counts` of these rows."""
        return np.concatenate([slab @ columns for slab in self._of_rows(counts, batch)])

    def cluster_sums(self, totals: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """The same, from the totals in some different clusters."""
        assert self.keys is not None
        placed = np.zeros((len(self.keys), totals.shape[1]))
        placed[self._place(clusters)] = totals
        return np.concatenate([slab @ placed for slab in self._of_clusters()])

    def _place(self, clusters: np.ndarray) -> np.ndarray:
        assert self.keys is not None and self.places is not None
        return self.places.take(np.searchsorted(self.keys, clusters), mode="clip")

    @cached_property
    def _times(self) -> np.ndarray:
        return np.asarray(next(self._of_clusters())[0])

    def _of_clusters(self) -> Iterator[np.ndarray]:
        assert self.keys is not None
        size = len(self.keys)
        for bits in self._bits((), size, "<u4"):
            drawn = (bits.astype(np.int64) * size >> 32) + size * np.arange(len(bits))[:, None]
            times = np.bincount(drawn.ravel().astype(np.intp, copy=False), minlength=bits.size)
            yield times.reshape(bits.shape).astype(float)

    def _of_rows(self, counts: np.ndarray, batch: tuple[int, int]) -> Iterator[np.ndarray]:
        """Poisson counts, which need no word from the other batches, wherever those are."""
        most, many = int(counts.max()), np.flatnonzero(counts > _MOST_TABLED)
        table = _poisson_quantiles(min(most, _MOST_TABLED))
        offsets = (
            (np.minimum(counts, _MOST_TABLED).astype(np.intp) - 1) * _LEVELS if most > 1 else 0
        )
        for bits in self._bits(batch, len(counts), "<u2"):
            slab = table.take(bits + offsets if most > 1 else bits).astype(float)
            if len(many):  # by Cornish and Fisher's expansion, less the variance that it adds
                z, mean = _normal_quantiles().take(bits[:, many]), counts[many]
                slab[:, many] = np.rint(mean + np.sqrt(mean - 5 / 36) * z + (z * z - 1) / 6)
            yield slab

    def _bits(self, batch: Sequence[int], width: int, kind: str) -> Iterator[np.ndarray]:
        """Uniform whole numbers, with a row for each draw, a slab at a time."""
        words, height = -(-width * np.dtype(kind).itemsize // 8), max(_SLAB // width, 1)
        stream = np.random.PCG64((self.seed, *batch)).advance(self.draws.start * words)
        for done in range(0, len(self.draws), height):
            raw = stream.random_raw((min(height, len(self.draws) - done), words))
            yield raw.astype("<u8", copy=False).view(kind)[:, :width]


@cache
def _poisson_quantiles(most: int) -> np.ndarray:
    """At the middle of each of the levels, for each mean from 1 to `most` in turn."""
    means, values = np.arange(1.0, most + 1)[:, None], np.arange(4 * _MOST_TABLED, dtype=np.uint8)
    chances = np.cumprod(np.hstack([np.exp(-means), means / values[1:]]), axis=1)
    widths = np.diff(np.rint(chances.cumsum(axis=1) * _LEVELS), prepend=0).astype(np.intp)
    return np.repeat(np.tile(values, most), widths.ravel())


@cache
def _normal_quantiles() -> np.ndarray:
    grid = np.linspace(-5, 5, 2001)
    below = [(1 + erf(z / sqrt(2))) / 2 for z in grid.tolist()]
    return np.asarray(np.interp((np.arange(_LEVELS) + 0.5) / _LEVELS, below, grid))


def ranks_of_rows(columns: Sequence[np.ndarray], height: int) -> np.ndarray:
    """Each row's place among the different rows, sorted column by column. Blanks come last."""
    return cells_of((np.unique(column, return_inverse=True)[1] for column in columns), height)


def digests_of_rows(columns: Sequence[np.ndarray], height: int) -> np.ndarray:
    """A whole number below 2^53 that is the same for equal rows, and needs no sight of others."""
    digests = np.zeros(height, np.uint64)
    for column in columns:
        own = scrambled(np.where(np.isnan(column), np.inf, column))
        digests = (scrambled(digests + 1.0) ^ own) >> np.uint64(11)
    return digests


def percentile_interval(values: Sequence[float], level: float) -> tuple[float, float]:
    tail = (1 - level) / 2
    low, high = np.quantile(values, [tail, 1 - tail], method="weibull")
    return float(low), float(high)
