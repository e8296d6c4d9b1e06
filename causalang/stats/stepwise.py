"""Adding and dropping terms by their exact score tests, from one table of cross-products."""

from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np

from causalang.stats.basis import Product, parts, variables_of
from causalang.stats.costs import Costs
from causalang.stats.forms import Form
from causalang.stats.screening import descending

_NEAR_MISS, _MOST_MISSES = 7.0, 4
_KEEP = 0.7  # of its cost, that a term must still gain to stay


class Stepwise:
    """One round, on a `form` that has the terms `added` so far, with a `pool` of new ones.

    The variables in `bent` are known to bend apart from those terms. A term that was `dropped`
    before is not dropped again, so that a search cannot circle.
    """

    def __init__(
        self,
        form: Form,
        pool: Sequence[Product],
        added: Sequence[Product],
        dropped: Set[Product],
        costs: Costs,
        bent: Set[int],
    ) -> None:
        self.added, self.dropped = list(added), set(dropped)
        self.surplus = 0.0  # what the new terms gained beyond their costs
        self._form, self._costs, self._bent = form, costs, bent
        every = dict.fromkeys([*form.terms, *pool, *(p for term in pool for p in parts(term))])
        self._every, self._place = list(every), {product: i for i, product in enumerate(every)}
        k, response = len(form.terms), form.response
        self._more, self._is_untried = self._every[k:], np.arange(len(every)) >= k
        gram = form.cross_products(self._more)
        self._first_noise = response.noise(gram[:, -1, -1], k)
        self._sweep = _Sweep(gram, k, form.coefficients, response.ridge(2)[1, 1])
        self._priced: tuple[Set[int], np.ndarray] | None = None

    def run(self, most_terms: float) -> None:
        for _ in range(2 * len(self._more) + len(self.added)):
            bent = {*self._bent, *(shape.variable for term in self.added for shape in term)}
            gains, costs = self._gains(), self._prices(bent)
            if not self._drop_weakest(gains.sum(axis=0), costs) and (
                len(self.added) >= most_terms or not self._try_best(gains, costs, bent)
            ):
                return

    def shortfalls(self) -> dict[Product, float]:
        """By how much the few nearest of the terms that were left out miss their costs."""
        assert self._priced
        gains, costs, at = self._gains(), self._priced[1], self._open()
        gaps = (costs - gains.sum(axis=0))[at]
        near = at[gaps < _NEAR_MISS][descending(-gaps[gaps < _NEAR_MISS])[:_MOST_MISSES]]
        return {self._every[i]: costs[i] - (gains[:, i] / self._excess(i)).sum() for i in near}

    def _excess(self, i: int) -> np.ndarray:
        """Where the noise is uneven, a few wild rows must not earn a term."""
        variance = self._sweep.robust_variance(i, self._meat)
        return np.asarray(np.maximum(variance / self._first_noise, 1))

    def _open(self) -> np.ndarray:
        return np.flatnonzero(self._is_untried & ~self._sweep.inside)

    def _gains(self) -> np.ndarray:
        sweep = self._sweep
        noise = self._form.response.noise(sweep.squares, sweep.width)
        return np.asarray(sweep.gains() / noise[:, None])

    def _prices(self, bent: Set[int]) -> np.ndarray:
        if not self._priced or self._priced[0] != bent:
            costs = np.zeros(len(self._every))
            for product in (*self.added, *self._more):
                costs[self._place[product]] = self._costs.of(product, bent)
            if self._priced:  # a term that was dropped may come back as a part
                costs = np.where(costs > 0, costs, self._priced[1])
            self._priced = bent, costs
        return self._priced[1]

    def _drop_weakest(self, gains: np.ndarray, costs: np.ndarray) -> bool:
        is_weak, place = (gains < _KEEP * costs).tolist(), self._place
        staying = self.dropped.union(*map(parts, self.added))
        weak = [p for p in self.added if p not in staying and is_weak[place[p]]]
        if weak:
            weakest = weak[descending([-gains[place[p]] for p in weak])[0]]
            self._sweep.toggle(place[weakest])
            self._is_untried[place[weakest]] = False
            self.added.remove(weakest)
            self.dropped.add(weakest)
        return bool(weak)

    def _try_best(self, gains: np.ndarray, costs: np.ndarray, bent: Set[int]) -> bool:
        """A product comes with its parts. Returns whether there was any to try."""
        sweep, surplus, at = self._sweep, gains.sum(axis=0) - costs, self._open()
        wanted, inside = at[surplus[at] > 0].tolist(), sweep.inside.tolist()
        if not wanted:
            return False
        needs = [[j for j in self._parts[i] if not inside[j]] for i in wanted]
        choice = descending(surplus[wanted] / [10 + len(own) for own in needs])[0]
        best = wanted[choice]
        self._is_untried[best] = False
        excess = self._excess(best)
        if variables_of(self._every[best]) <= bent:  # wild rows are then as likely to be misfit
            excess = np.sqrt(excess)
        if (gains[:, best] / excess).sum() > costs[best]:
            for j in (*needs[choice], best):
                sweep.toggle(j)
                self.added.append(self._every[j])
            self.surplus += surplus[best]
        return True

    @cached_property
    def _parts(self) -> dict[int, list[int]]:
        return {self._place[p]: [self._place[part] for part in parts(p)] for p in self._more}

    @cached_property
    def _meat(self) -> np.ndarray:
        return self._form.meat(self._more)


class _Sweep:
    """Least squares on any subset of some columns, by the sweep operator, in each stratum.

    The last row of `gram` is that of the residual from the first `k` columns' `coefficients`.
    """

    def __init__(self, gram: np.ndarray, k: int, coefficients: np.ndarray, ridge: float) -> None:
        self._table = table = gram.copy()
        self._floor = 1e-7 * self._pivots + 3 * ridge
        inverse = np.linalg.inv(gram[:, :k, :k])
        slopes = inverse @ gram[:, :k, k:]
        table[:, k:, k:] -= gram[:, k:, :k] @ slopes
        slopes[:, :, -1] += coefficients
        table[:, :k, :k], table[:, :k, k:], table[:, k:, :k] = (
            -inverse,
            slopes,
            slopes.swapaxes(1, 2),
        )
        self.inside = np.arange(gram.shape[1] - 1) < k

    @property
    def _pivots(self) -> np.ndarray:
        return self._table.diagonal(axis1=1, axis2=2)[:, :-1]

    @property
    def squares(self) -> np.ndarray:
        return self._table[:, -1, -1]

    @property
    def width(self) -> int:
        return int(self.inside.sum())

    def gains(self) -> np.ndarray:
        """What each column takes off the squared residuals, or would."""
        pivots = np.where(self.inside | (self._pivots > self._floor), np.abs(self._pivots), np.inf)
        return np.asarray(self._table[:, :-1, -1] ** 2 / pivots)

    def toggle(self, j: int) -> None:
        table, column = self._table, self._table[:, :, j].copy()
        pivot = column[:, j, None]
        table -= column[:, :, None] * (column / pivot)[:, None]
        table[:, :, j] = table[:, j] = column / np.abs(pivot)
        table[:, j, j] = -1 / pivot[:, 0]
        self.inside[j] = not self.inside[j]

    def robust_variance(self, j: int, meat: np.ndarray) -> np.ndarray:
        """The mean squared residual of the rows that column j rests on."""
        contrast = -self._table[:, :-1, j] * self.inside
        contrast[:, j] = 1
        spread = ((meat @ contrast[..., None])[..., 0] * contrast).sum(axis=1)
        return np.asarray(spread / np.maximum(self._pivots[:, j], 1e-12))
