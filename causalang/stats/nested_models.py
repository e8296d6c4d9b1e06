"""Whether one variable improves a model of another, given some conditions.

A numeric variable is modelled linearly, from sums of products that all the tests share. A discrete
one is modelled by a multinomial logit, a block of rows at a time.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from causalang.stats.observations import Observations

_COLLINEAR = 1e-10
_ROWS_PER_CELL = 50
_MOST_CELLS = 64
_DECISIVE = 2000  # past this gain in log-likelihood p is 0, so the fit need not go on
_BLOCK = 8192  # rows, whose terms stay in the cache
_PILOT = 16_384  # units, on which the fits to many rows are tried first
_MOST_STEPS = 40
_LONGEST_STEP = 2  # in a coefficient, or as much as the largest is already
_PENALTY = 1e-12  # for each unit, on the squared coefficients
_LARGEST_ODDS = 600  # log-odds whose exponential is safe
_CLOSE_ENOUGH = 1e-3  # a Newton step that promises less lands within about 1e-6 of the top
_ROUGHLY = 0.1  # for the pilot, which must not chase a cell that it happens to predict perfectly

Term = str | tuple[str, ...]
"""A variable, or a mean for each cell of some discrete ones. With none, that is the intercept."""

_Rows = slice | np.ndarray


class Terms:
    """The columns of models of some data. A discrete variable has one for each level but its
    first."""

    def __init__(self, data: Observations) -> None:
        self.data = data
        self.cells = lru_cache(maxsize=4)(self._cells)
        self._between = cache(self._products)

    def of_conditions(self, given: Sequence[str]) -> tuple[Term, ...]:
        """A mean for each cell of the discrete conditions, where the rows allow, and slopes."""
        discrete = tuple(name for name in given if name in self.data.codes)
        if self.cells(discrete)[1] > min(self.data.n / _ROWS_PER_CELL, _MOST_CELLS):
            return ((), *given)
        return (discrete, *(name for name in given if name in self.data.numbers))

    def products(self, these: Iterable[Term], those: Sequence[Term]) -> np.ndarray:
        """The mean product of each column of these with each of those."""
        return np.concatenate(
            [np.concatenate([self._between(a, b) for b in those], 1) for a in these]
        )

    def columns(self, terms: Iterable[Term], rows: _Rows) -> np.ndarray:
        """A row of the array for each column."""
        parts = []
        for term in terms:
            if isinstance(term, str) and term in self.data.numbers:
                parts.append(self.data.numbers[term][rows])
            else:
                codes, size, first = self._coded(term)
                parts.append(codes[rows] == np.arange(first, size)[:, None])
        return np.vstack(parts, dtype=float)

    @cached_property
    def pilot(self) -> np.ndarray | None:
        """The rows of some units drawn at random, if that is few of them."""
        if len(self.data.weights) < 4 * _PILOT:
            return None
        ends = np.cumsum(self.data.weights)
        return ends.searchsorted(np.sort(np.random.default_rng(0).uniform(0, ends[-1], _PILOT)))

    def _cells(self, names: tuple[str, ...]) -> tuple[np.ndarray, int]:
        cell, _ = self.data.cells(names)
        numbers = np.cumsum(np.bincount(cell) > 0) - 1
        return numbers.take(cell), int(numbers[-1]) + 1

    def _coded(self, term: Term) -> tuple[np.ndarray, int, int]:
        """Each row's level, their number, and the first that has a column."""
        if isinstance(term, str) and term in self.data.codes:
            return self.data.codes[term], self.data.levels[term], 1
        return *self.cells(() if isinstance(term, str) else term), 0

    def _products(self, a: Term, b: Term) -> np.ndarray:
        if repr(a) < repr(b):
            return self._between(b, a).T
        (codes, size, first), (others, width, start) = self._coded(a), self._coded(b)
        values = self.data.weights
        for term in (a, b):
            if isinstance(term, str) and term in self.data.numbers:
                values = values * self.data.numbers[term]
        cell = codes if width == 1 else others if size == 1 else codes * width + others
        sums = np.bincount(cell, values, size * width).reshape(size, width)
        return np.asarray(sums[first:, start:] / self.data.n)


class _Fit(NamedTuple):
    """`coefficients` has a row for each level but the first, whose log-odds are 0."""

    log_likelihood: float
    coefficients: np.ndarray


class NestedModels:
    """The models given one set of conditions, which share their null fits.

    A basis is a matrix that turns columns into uncorrelated ones of unit size with the same span.
    """

    def __init__(self, terms: Terms, given: Sequence[str]) -> None:
        self._terms, self._data = terms, terms.data
        self._conditions = terms.of_conditions(given)
        products = terms.products(self._conditions, self._conditions)
        self._basis = _basis(products, products.diagonal())
        self.width = len(self._basis)
        self._beyond = cache(self._beyond_conditions)
        self._null = cache(self._fit_conditions)

    def correlations(self, name: str, other: str) -> np.ndarray:
        """Between the uncorrelated parts of two variables that the conditions leave."""
        products = self._terms.products([*self._conditions, name], [*self._conditions, other])
        return np.asarray(self._beyond(name) @ products @ self._beyond(other).T)

    def logit_gain(self, response: str, other: str) -> float:
        """How much `other` raises the log-likelihood, as far as that can change a p-value."""
        if self._is_plainly_decisive(response, other):
            return _DECISIVE
        return self._gain(response, other, False, _DECISIVE)

    def _is_plainly_decisive(self, response: str, other: str) -> bool:
        """Whether the pilot's gain, less six standard errors, is decisive on all the rows. The
        linear model must agree, since the pilot may have missed an outlier."""
        if self._terms.pilot is None:
            return False
        correlations, n = self.correlations(response, other), self._data.n
        if n * (correlations**2).sum() < 2 * _DECISIVE:
            return False
        enough = (sqrt(2 * _DECISIVE * _PILOT / n) + sqrt(correlations.size) + 6) ** 2 / 2
        return self._gain(response, other, True, enough) > enough

    def _beyond_conditions(self, name: str) -> np.ndarray:
        """A basis, over the conditions and a variable, for what they leave of it."""
        own = self._terms.products([name], [name])
        slopes = self._terms.products([name], self._conditions) @ self._basis.T
        basis = _basis(own - slopes @ slopes.T, own.diagonal())
        return np.hstack([-basis @ slopes @ self._basis, basis])

    def _gain(self, response: str, other: str, on_pilot: bool, enough: float) -> float:
        null, added = self._null(response, on_pilot), self._beyond(other)
        if (
            _penalty(null.coefficients, _PILOT if on_pilot else self._data.n)
            > -null.log_likelihood / 10
        ):
            return 0.0  # only the penalty holds it back: the conditions decide the response
        basis = np.zeros((self.width + len(added), added.shape[1]))
        basis[: self.width, : self._basis.shape[1]], basis[self.width :] = self._basis, added
        start = np.hstack([null.coefficients, np.zeros((len(null.coefficients), len(added)))])
        model = _Multinomial(self._terms, response, (*self._conditions, other), basis, on_pilot)
        return model.climb(start, null.log_likelihood + enough).log_likelihood - null.log_likelihood

    def _fit_conditions(self, response: str, on_pilot: bool) -> _Fit:
        start = np.zeros((self._data.levels[response] - 1, self.width))
        model = _Multinomial(self._terms, response, self._conditions, self._basis, on_pilot)
        if not on_pilot and self._terms.pilot is not None:
            start = self._null(response, True).coefficients
        return model.climb(start)


def _basis(products: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """What is left of a column counts as nothing if it is tiny beside its mean square."""
    scale = np.sqrt(np.where(squares > 0, squares, 1))
    sizes, directions = np.linalg.eigh(products / scale / scale[:, None])
    kept = sizes > _COLLINEAR
    directions *= np.where(directions[0] < 0, -1, 1)  # so that a single column keeps its sign
    return np.asarray((directions[:, kept] / np.sqrt(sizes[kept])).T / scale)


def _penalty(coefficients: np.ndarray, units: float) -> float:
    return _PENALTY * units * float(np.vdot(coefficients, coefficients)) / 2


class _Multinomial:
    """The best likelihood of a multinomial logit.

    Where the conditions decide the level, as at a cutoff, the likelihood has no top. A slight
    penalty gives it one, or the larger model would gain just by climbing on from the smaller.
    """

    def __init__(
        self, terms: Terms, response: str, used: Sequence[Term], basis: np.ndarray, on_pilot: bool
    ) -> None:
        weights, pilot = terms.data.weights, terms.pilot if on_pilot else None
        self._starts = range(0, len(weights), _BLOCK) if pilot is None else range(1)
        self._tolerance = _ROUGHLY if on_pilot else _CLOSE_ENOUGH
        self._units = _PILOT if on_pilot else terms.data.n

        @lru_cache(maxsize=1)
        def block(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = slice(start, start + _BLOCK) if pilot is None else pilot
            own = weights[rows] if pilot is None else np.ones(_PILOT)
            return basis @ terms.columns(used, rows), terms.columns([response], rows) * own, own

        self._block: Callable[[int], tuple[np.ndarray, np.ndarray, np.ndarray]] = block

    def climb(self, start: np.ndarray, enough: float = np.inf) -> _Fit:
        """Newton's method, to the top or to `enough`."""
        height, slope, curvature = self._at(start)
        fit = _Fit(height, start)
        for _ in range(_MOST_STEPS):
            step = np.linalg.solve(curvature, slope.ravel()).reshape(start.shape)
            if (promised := float(np.vdot(slope, step))) < self._tolerance:
                return fit._replace(log_likelihood=fit.log_likelihood + promised / 2)
            step /= max(1, np.abs(step).max() / max(_LONGEST_STEP, np.abs(fit.coefficients).max()))
            for halved in range(_MOST_STEPS):
                tried = fit.coefficients + step / 2**halved
                height, slope, curvature = self._at(tried)
                if fit.log_likelihood < height:
                    break
            else:
                break
            fit = _Fit(height, tried)
            if height > enough:
                break
        return fit

    def _at(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood less the penalty, with its slope and its curvature."""
        (free, width), penalty = coefficients.shape, _PENALTY * self._units
        height, slope = -_penalty(coefficients, self._units), -penalty * coefficients
        blocks = np.zeros((free, width, free, width))
        for columns, observed, weights in map(self._block, self._starts):
            odds = coefficients @ columns
            shift = odds.max(axis=0, initial=0) if odds.max() > _LARGEST_ODDS else 0
            shares = np.exp(odds - shift)
            total = sum(shares, start=np.exp(-shift))
            shares /= total
            expected = shares * weights
            height += float(np.vdot(observed, odds) - (np.log(total) + shift) @ weights)
            slope += (observed - expected) @ columns.T
            for i in range(free):
                for j in range(i + 1):
                    blocks[i, :, j] += (
                        columns * (expected[i] * ((i == j) - shares[j]))
                    ) @ columns.T
                    blocks[j, :, i] = blocks[i, :, j]
        ridge = penalty * np.eye(free * width)
        return height, slope, blocks.reshape(ridge.shape) + ridge
