"""Rough score tests of very many candidate terms at once, from one pass over the rows.

Sums by fine bins of a variable give the test of a step and of a hinge at every edge. Matrix
products give those of products. Each array has a leading axis for the strata, whose tests add up.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from causalang.stats.basis import CELLS, Basis, Points, Predictor, Product, Shape, times
from causalang.stats.forms import ChiSquared, Current

_MOST_CELLS = 4_000_000  # of candidates' values at one time
_ROWS_IN_CACHE = 4096
_TIED = 1e-4
_ROUGH = 3.0  # the z beyond which the values of a variable differ by more than chance
_SUSPECT, _WIDE_BINS = 2.0, 16
_BEYOND_A_CURVE = 2.5  # times the gain of the best single term


class Candidates(NamedTuple):
    """Each of `plain` with each other; each parent with those and with `coarse`; and each knot
    of a variable in `scans`, times the product beside it."""

    plain: Sequence[Product]
    coarse: Sequence[Product]
    parents: Sequence[Product]
    scans: Sequence[tuple[Product, int]]


def screening_sums(candidates: Candidates, current: Current, points: Points) -> list[np.ndarray]:
    """The squared residuals; the scores and information of the two tables of products; the bins.

    The tables are multiplied out a few thousand rows at a time.
    """
    basis, (weights, residuals) = current.basis, current.working(points)
    scores = residuals * points.counts
    shapes, k = [*candidates.plain, *candidates.coarse], len(candidates.plain)
    tables = [np.zeros((2, k, k)), np.zeros((2, len(candidates.parents), len(shapes)))]
    for rows, piece in _pieces(points, min(_MOST_CELLS // (len(shapes) + 1) + 1, _ROWS_IN_CACHE)):
        both = basis.values(piece, [*shapes, *candidates.parents])
        values, parents = both[: len(shapes)], both[len(shapes) :]
        for power, factor in enumerate((scores[rows], weights[rows])):
            if power:
                both *= both
            tables[0][power] += (values[:k] * factor) @ values[:k].T
            tables[1][power] += (parents * factor) @ values.T
    binned = []
    for parent, variable in candidates.scans:
        predictor, bins = basis.predictors[variable], basis.bins(points, variable).astype(np.intp)
        weight, score = weights, scores
        if parent:
            (values,) = basis.values(points, [parent])
            weight, score = weights * values**2, scores * values
        amounts = weight, score, weight * (basis.column(points, variable) - predictor.median)
        binned.append(np.array([np.bincount(bins, each, len(predictor.edges)) for each in amounts]))
    return [scores @ residuals, *tables, *binned]


def _pieces(points: Points, height: int) -> Iterator[tuple[slice, Points]]:
    if len(points.counts) <= height:
        yield slice(None), points
        return
    for start in range(0, len(points.counts), height):
        rows = slice(start, start + height)
        columns = [column[rows] for column in points.columns]
        yield rows, Points(columns, points.response[rows], points.counts[rows])


def best_products(
    left: Sequence[Product],
    right: Sequence[Product],
    sums: np.ndarray,
    noise: np.ndarray,
    least: float,
    most: int,
) -> dict[Product, float]:
    """The gains of the `most` best cells of a table. Only a line or a logarithm has powers."""
    gains = (sums[:, 0] ** 2 / (sums[:, 1] + 1e-9) / noise[:, None, None]).sum(axis=0).ravel()
    cells = np.flatnonzero(gains > least)
    found: dict[Product, float] = {}
    for cell in cells[descending(gains[cells])[:most]].tolist():
        parent, (shape,) = left[cell // len(right)], right[cell % len(right)]
        own = {other for other in parent if other.variable == shape.variable}
        if not own or (own == {shape} and shape.kind in ("line", "log")):
            found.setdefault(times(parent, shape), gains[cell])
    return found


def descending(values: np.ndarray | Sequence[float]) -> np.ndarray:
    """The order from the greatest. Values that all but agree keep the order that they came in.

    Different terms often add the very same thing to a model, and then only rounding errors, which
    vary with the order of the rows, would tell them apart.
    """
    order = np.argsort(np.negative(values))
    ranked = np.take(values, order)
    is_lower = np.zeros(len(order), bool)
    is_lower[1:] = ranked[:-1] - ranked[1:] > _TIED * (np.abs(ranked[1:]) + 1)
    return np.asarray(order[np.lexsort((order, is_lower.cumsum()))])


class Scan:
    """The tests of one variable's shapes times a `parent`, beyond those that the model has."""

    def __init__(
        self,
        basis: Basis,
        terms: Sequence[Product],
        parent: Product,
        predictor: Predictor,
        sums: np.ndarray,
        noise: np.ndarray,
    ) -> None:
        self._parent, self._predictor, self._noise = parent, predictor, noise[:, None]
        self._basis, self._terms, self._sums = basis, terms, sums
        weights, scores, offsets = sums.transpose(1, 0, 2)
        total, edges = weights.sum(axis=0), predictor.edges
        means = predictor.median + offsets.sum(axis=0) / np.maximum(total, 1e-300)
        self._x = np.where(total > 0, means, edges).clip(edges[0], edges[-1])
        self._z = (self._x - predictor.median) / predictor.spread
        known = np.array([np.ones(len(edges)), self._z, *self._curves()])
        weighted = known * weights[:, None]
        gram = weighted @ known.T
        gram += np.eye(len(known)) * (1e-9 * gram + 1e-12)
        whitening = np.linalg.inv(np.linalg.cholesky(gram))
        self._known = whitening @ weighted  # orthonormal, times the weights
        fitted = (whitening @ (scores @ known.T)[..., None] * self._known).sum(axis=1)
        self._weights, self._scores = weights, scores - fitted
        has_curves = not parent and predictor.role != "blend"
        self.gains = self._best_knots() | (self._best_curves() if has_curves else {})

    def after(self, term: Product) -> "Scan":
        """The scan of a model that has one more of these terms."""
        terms, noise = [*self._terms, term], self._noise[:, 0]
        return Scan(self._basis, terms, self._parent, self._predictor, self._sums, noise)

    def is_rough(self, design_effect: float) -> bool:
        """Whether the means of a few wide bins differ beyond chance."""
        ends = self._predictor.ends
        wide = ((ends - self._predictor.sizes) * _WIDE_BINS / ends[-1]).astype(np.intp)
        starts = np.flatnonzero(np.diff(wide, prepend=-1))
        scores, weights = (np.add.reduceat(x, starts, 1) for x in (self._scores, self._weights))
        chi2 = (scores**2 / np.maximum(weights, 1e-9) / self._noise).sum() / design_effect
        df = int(np.count_nonzero(weights)) - 2 * len(weights)
        return ChiSquared(chi2, df).z > _SUSPECT

    def looks_like_codes(self, design_effect: float) -> bool:
        """Whether the values differ in a way that no few curves will follow."""
        strata, known, values = self._known.shape
        df = max(1, np.count_nonzero(self._weights) - strata * known)
        squares = self._scores**2 / np.maximum(self._weights, 1e-9) / self._noise
        chi2 = float(squares.sum()) / design_effect
        z = ChiSquared(chi2, df).z
        best = max(self.gains.values()) / design_effect
        return (z > _ROUGH and chi2 - df > _BEYOND_A_CURVE * best) or known - 2 >= max(
            2, values / 4
        )

    def _curves(self) -> Iterator[np.ndarray]:
        index = self._predictor.index
        for product in self._terms:
            if len(product) > len(self._parent) and all(s in product for s in self._parent):
                own = [shape for shape in product if shape.variable == index]
                if len(own) + len(self._parent) == len(product) and own != [self._predictor.line]:
                    yield reduce(np.multiply, (self._basis.standard(s, self._x) for s in own))

    def _gain(self, score: np.ndarray, square: np.ndarray, known: np.ndarray) -> np.ndarray:
        left = square - np.square(known).sum(axis=1)
        gains = score**2 / np.where(left > 1e-7 * square + 1e-9, left, np.inf)
        return np.asarray((gains / self._noise).sum(axis=0))

    def _best_knots(self) -> dict[Product, float]:
        predictor, z = self._predictor, self._z
        knots = (predictor.edges - predictor.median) / predictor.spread
        own = np.stack([self._scores, self._weights, self._weights * z], axis=1)
        amounts = np.concatenate([own, self._known], axis=1)
        steps = _above(amounts)
        hinges = _above(amounts * z) - knots * steps
        of_steps = self._gain(steps[:, 0], steps[:, 1], steps[:, 3:])
        of_hinges = self._gain(hinges[:, 0], hinges[:, 2] - knots * hinges[:, 1], hinges[:, 3:])

        def best(shape: Shape, gains: np.ndarray) -> tuple[Product, float]:
            gains = gains * predictor.is_knot
            at = int(np.argmax(gains > gains.max() * (1 - _TIED)))
            return times(self._parent, shape._replace(at=float(predictor.edges[at]))), gains[at]

        found = [best(Shape(predictor.index, "step"), of_steps)]
        found.append(best(Shape(predictor.index, "above"), of_hinges))
        if self._parent:  # the model may lack the parent's product with the line
            found.append(best(Shape(predictor.index, "below"), of_hinges))
        return dict(found)

    def _best_curves(self) -> dict[Product, float]:
        line, logs, z = self._predictor.line, self._predictor.logs, self._z
        curves = np.array([z * z, z * z * z, *(self._basis.standard(s, self._x) for s in logs)]).T
        gains = self._gain(self._scores @ curves, self._weights @ curves**2, self._known @ curves)
        found = {(line,) * 2: gains[0], (line,) * 3: gains[1]}
        return found | ({(logs[descending(gains[2:])[0]],): gains[2:].max()} if logs else {})


def cell_sums(pairs: Sequence[Sequence[int]], current: Current, points: Points) -> list[np.ndarray]:
    """For each pair of variables, the scores and the information in a coarse table of the two."""
    basis, (weights, residuals) = current.basis, current.working(points)
    amounts = residuals * points.counts, weights
    used = {variable for pair in pairs for variable in pair}
    cells = {i: basis.predictors[i].cells[basis.bins(points, i)] for i in used}
    places = (cells[a] * CELLS + cells[b] for a, b in pairs)
    return [np.array([[np.bincount(at, each, CELLS**2) for each in amounts] for at in places])]


def step_sums(steps: Sequence[Shape], current: Current, points: Points) -> list[np.ndarray]:
    """The squared residuals; then for each step, by bins, the score and information of its rise."""
    basis, (weights, residuals) = current.basis, current.working(points)
    scores, binned = residuals * points.counts, []
    for step in steps:
        places = [i for i, product in enumerate(current.products) if step in product]
        beside = [tuple(s for s in current.products[i] if s != step) for i in places]
        rise = current.coefficients[places] @ basis.values(points, beside) / basis.moments(step)[1]
        bins, size = basis.bins(points, step.variable), len(basis.predictors[step.variable].edges)
        amounts = scores * rise, weights * rise * rise
        binned.append(np.array([np.bincount(bins, each, size) for each in amounts]))
    return [scores @ residuals, *binned]


def best_place(step: Shape, predictor: Predictor, sums: np.ndarray) -> Shape:
    """The step at the edge where the same rise fits best."""
    above, now = _above(sums), int(np.searchsorted(predictor.edges, step.at))
    scores, information = above - above[:, now, None]
    gains = (2 * scores - np.abs(information)) * predictor.is_knot
    best = descending(gains)[0]
    return step._replace(at=float(predictor.edges[best])) if gains[best] > 1 else step


def _above(amounts: np.ndarray) -> np.ndarray:
    """For each bin, the total of the later ones."""
    totals = amounts.cumsum(axis=-1)
    return np.asarray(totals[..., -1:] - totals)
