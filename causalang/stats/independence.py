"""Tests of conditional independence.

`Tester` picks the one that suits the variables: partial correlation for numbers, a stratified
chi-squared test for discrete variables, and a likelihood ratio for a mix.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from causalang.stats.distributions import chi2_tail, f_tail, t_cdf
from causalang.stats.glm import independent_columns
from causalang.stats.nested_models import NestedModels, Terms
from causalang.stats.observations import Observations

PARTIAL_CORRELATION = "partial correlation"  # not prose
LIKELIHOOD_RATIO = "likelihood ratio"  # not prose
CHI_SQUARED = "chi-squared"
_ROUNDING = 1e-10
_ROWS_PER_CELL = 5
_MOST_CELLS = 20_000_000
_ROWS_PER_PARAMETER = 10
_MOST_PARAMETERS = 600
_MODELS_KEPT = 1000  # sets of conditions


class Evidence(NamedTuple):
    """What a test finds. `p` is None where the rows say nothing; `size` is like a correlation."""

    p: float | None
    size: float | None
    test: str
    sparse: bool = False


UNTESTABLE = Evidence(None, None, "none", sparse=True)
FIXED = Evidence(1.0, 0.0, PARTIAL_CORRELATION)  # by the conditions, and so independent of all


Subsets = Sequence[Sequence[str]]


class Tester:
    """Runs the test that suits the variables, one at a time or many at once."""

    def __init__(self, data: Observations) -> None:
        self.data = data
        self._position = {name: i for i, name in enumerate(data.numbers)}
        self._models = lru_cache(_MODELS_KEPT)(partial(NestedModels, Terms(data)))
        self._remembered = cache(self._test)

    @property
    def cost(self) -> int:
        """Roughly how many partial correlations take as long as one test here."""
        return 1 if not self.data.codes else 300 if self.data.numbers else 30

    def test(self, x: str, y: str, given: Sequence[str]) -> Evidence:
        return self._remembered(min(x, y), max(x, y), tuple(sorted(given)))

    def p_values(self, x: str, ys: Sequence[str], subsets: Subsets) -> np.ndarray:
        """For each subset, all of one size, and each y. It is -1 where the subset holds y.

        Rows that say nothing give no reason to keep an edge, and so count as p = 1.
        """
        if not self.data.codes:
            return self._partial_correlations(x, ys, subsets)[0]
        found = [[-1 if y in given else self.test(x, y, given).p for y in ys] for given in subsets]
        return np.nan_to_num(np.array(found, float), nan=1)

    def _test(self, x: str, y: str, given: tuple[str, ...]) -> Evidence:
        discrete = [name in self.data.codes for name in (x, y, *given)]
        if all(discrete):
            return _chi_squared(self.data, x, y, given)
        if any(discrete):
            return _likelihood_ratio(self.data, self._models(given), x, y)
        if self.data.n <= len(given) + 2:
            return UNTESTABLE
        if self._has_collinear:
            given = self._independent(given)
            if any(name not in self._independent((*given, name)) for name in (x, y)):
                return FIXED
        p, r = self._partial_correlations(x, [y], [given])
        return Evidence(p.item(), r.item(), PARTIAL_CORRELATION)

    @cached_property
    def _has_collinear(self) -> bool:
        return bool(np.linalg.eigvalsh(self.data.correlation)[0] < _ROUNDING)

    def _independent(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Without those that the earlier ones fix."""
        at = np.array([self._position[name] for name in names], np.intp)
        correlation = self.data.correlation[np.ix_(at, at)]
        return tuple(compress(names, independent_columns(correlation))) if names else ()

    def _partial_correlations(
        self, x: str, ys: Sequence[str], subsets: Subsets
    ) -> tuple[np.ndarray, np.ndarray]:
        at, whole = self._position, self.data.correlation
        ends = np.array([at[name] for name in (x, *ys)])
        given = np.array([[at[name] for name in subset] for subset in subsets], np.intp)
        cross = whole[given[:, :, None], ends]
        slopes = np.linalg.solve(whole[given[:, :, None], given[:, None, :]], cross)
        left = np.maximum(1 - (cross * slopes).sum(axis=1), 1e-15)
        shared = whole[ends[0], ends[1:]] - (cross[:, :, :1] * slopes[:, :, 1:]).sum(axis=1)
        r = np.clip(shared / np.sqrt(left[:, :1] * left[:, 1:]), -1 + 1e-15, 1 - 1e-15)
        df = self.data.n - given.shape[1] - 2
        p = 2 * t_cdf(df, -np.abs(r) * np.sqrt(df / (1 - r**2)))
        return np.where((given[:, :, None] == ends[1:]).any(axis=1), -1, p), r


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that rejecting those below a level errs at all with at most that chance."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(adjusted, 1)]


def _chi_squared(data: Observations, x: str, y: str, given: Sequence[str]) -> Evidence:
    """Pearson's chi-squared, summed over strata.

    In thin strata the statistic is far from chi-squared. So its exact mean and variance given the
    margins (Haldane, 1940; Dawson, 1954) are matched by a scaled chi-squared distribution.
    """
    stratum, strata = data.cells(given)
    shape = (strata, data.levels[x], data.levels[y])
    if strata * shape[1] * shape[2] > _MOST_CELLS:
        return UNTESTABLE
    cell = (stratum * shape[1] + data.codes[x]) * shape[2] + data.codes[y]
    counts = np.bincount(cell, data.weights, strata * shape[1] * shape[2]).reshape(shape)
    rows, columns = counts.sum(axis=2), counts.sum(axis=1)
    n, r, c = rows.sum(axis=1), (rows > 0).sum(axis=1), (columns > 0).sum(axis=1)
    telling = (r > 1) & (c > 1) & (n > 3)
    counts, rows, columns, n, r, c = (part[telling] for part in (counts, rows, columns, n, r, c))
    per_row, per_column = (
        np.divide(1, m, out=np.zeros_like(m), where=m > 0) for m in (rows, columns)
    )
    statistic = float(n @ (np.einsum("sij,si,sj->s", counts**2, per_row, per_column) - 1))

    mean = float(((r - 1) * (c - 1) * n / (n - 1)).sum())
    (room_r, uneven_r), (room_c, uneven_c) = (
        ((k - 1) * (n - k) / (n - 1), (n * inverse.sum(axis=1) - k**2) / (n - 2))
        for k, inverse in ((r, per_row), (c, per_column))
    )
    spread = 2 * n / (n - 3) * (room_r - uneven_r) * (room_c - uneven_c)
    variance = float((spread + n**2 / (n - 1) * uneven_r * uneven_c).sum())
    if variance < 1e-9:
        return UNTESTABLE
    scale = variance / (2 * mean)
    p = chi2_tail(mean / scale, max(statistic, 0) / scale)
    cramers_v = float(np.sqrt(max(statistic, 0) / (n @ (np.minimum(r, c) - 1))))
    thin = n.sum() < _ROWS_PER_CELL * (r @ c) or data.n < _ROWS_PER_CELL * np.count_nonzero(
        np.bincount(stratum)
    )
    return Evidence(p, cramers_v, CHI_SQUARED, sparse=bool(thin))


def _likelihood_ratio(data: Observations, models: NestedModels, x: str, y: str) -> Evidence:
    """Each of the two variables is modelled from the conditions, with and without the other:
    linearly if it is numeric, by a multinomial logit if it is discrete. The larger p-value counts,
    so the test is symmetric, and holds its level if either of the two models is right.
    """
    slopes = models.correlations(x, y)

    def one_way(response: str, other: str, added: int) -> Evidence:
        width = models.width + added
        parameters = width * (data.levels.get(response, 2) - 1)
        if parameters >= min(data.n - 1, _MOST_PARAMETERS):
            return UNTESTABLE
        if not slopes.size:
            return FIXED._replace(test=LIKELIHOOD_RATIO)
        sparse = data.n < _ROWS_PER_PARAMETER * parameters
        explained = min(float((slopes**2).sum()) / min(slopes.shape), 1 - 1e-16)
        if response in data.codes:
            statistic = max(2 * models.logit_gain(response, other), 0)
            # Bartlett's factor for a linear model takes most of the excess in small samples.
            statistic *= max(1 - (width + data.levels[response]) / data.n, 0)
            p = chi2_tail(slopes.size, statistic)
        else:
            df = data.n - width
            p = f_tail(added, df, explained / (1 - explained) * df / added)
        if response in data.numbers and other in data.numbers:
            return Evidence(p, slopes.item(), PARTIAL_CORRELATION, sparse)
        return Evidence(p, explained**0.5, LIKELIHOOD_RATIO, sparse)

    both = [one_way(x, y, slopes.shape[1]), one_way(y, x, slopes.shape[0])]
    return max(both, key=lambda found: -1 if found.p is None else found.p)
