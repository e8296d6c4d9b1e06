"""One response in its strata, and its fit to a list of terms: what a search steps between."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import sqrt
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.stats.basis import Basis, Points, Product
from causalang.stats.glm import LINKS, NewtonSums, WeightedRows, fit_glm, products
from causalang.stats.sandwich import ClusterSums, sandwich, squared_influence

T = TypeVar("T")


class Stratum(Protocol):
    """Totals a function over the rows of one model. The strata of a search share their terms."""

    def __call__(self, function: Callable[[Points], T], /) -> T: ...


class ChiSquared(NamedTuple):
    statistic: float
    df: float

    @property
    def z(self) -> float:
        """The normal deviate that is as rare, by Wilson and Hilferty's cube root."""
        df = max(self.df, 1)
        return float(((self.statistic / df) ** (1 / 3) - 1 + 2 / (9 * df)) / sqrt(2 / (9 * df)))


class Current(NamedTuple):
    """The model that has been fitted in one stratum."""

    basis: Basis
    products: Sequence[Product]
    link: str
    coefficients: np.ndarray

    def working(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weight in the information, and its residual."""
        index = self.coefficients @ self.basis.model_values(points, self.products)
        if self.link == "identity":
            return points.counts, points.response - index
        link = LINKS[self.link]
        probability = link.probability(index.clip(-link.reach, link.reach))
        return points.counts * probability * (1 - probability), points.response - probability


@dataclass
class Response:
    """It is from 0 to 1 under the link "logit", and else has a variance of about 1.

    A variable's design effect is the factor by which clusters overstate the tests of its terms.
    """

    basis: Basis
    strata: Sequence[Stratum]
    link: str
    design_effects: dict[int, float] = field(default_factory=dict)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([stratum(_size) for stratum in self.strata])

    @cached_property
    def n(self) -> float:
        return float(self.sizes.sum())

    @property
    def design_effect(self) -> float:
        return max(self.design_effects.values(), default=1)

    def ridge(self, width: int) -> np.ndarray:
        """Enough to give every model one finite fit, whose rounding errors stay slight."""
        return np.diag([1e-9] + [2e-3 if self.link == "identity" else 0.3] * (width - 1))

    def noise(self, squares: np.ndarray, width: int) -> np.ndarray:
        """What turns each stratum's sums of squares into chi-squared statistics."""
        if self.link != "identity":
            return np.ones(len(squares))
        return np.asarray(np.maximum(squares / np.maximum(self.sizes - width, 1), 1e-9))


class Form:
    """The fit to some terms, from `starts` that have a coefficient for each stratum."""

    def __init__(
        self, response: Response, terms: list[Product], starts: Mapping[Product, np.ndarray]
    ) -> None:
        self.response, self.terms = response, terms
        basis, link, sizes = response.basis, response.link, response.sizes
        first = np.array([starts.get(product, 0 * sizes) for product in terms]).T
        fits = [
            fit_glm(
                partial(_over_batches, stratum, basis, terms),
                link,
                start,
                size,
                response.ridge(len(terms)),
                tolerance=1 / size,
            )
            for stratum, start, size in zip(response.strata, first, sizes, strict=True)
        ]
        self.current = [Current(basis, terms, link, fit.coefficients) for fit in fits]
        self.coefficients = np.array([fit.coefficients for fit in fits])
        self.by_term = dict(zip(terms, self.coefficients.T, strict=True))
        information = [fit.information.diagonal() for fit in fits]
        self.strengths = (self.coefficients**2 * information).sum(axis=0)

    def total(self, function: Callable[[Current, Points], list[np.ndarray]]) -> list[np.ndarray]:
        """Each of the function's sums, with a leading axis for the strata."""
        pairs = zip(self.response.strata, self.current, strict=True)
        sums = [stratum(partial(function, current)) for stratum, current in pairs]
        return [np.array(each) for each in zip(*sums, strict=True)]

    @cached_property
    def noise(self) -> np.ndarray:
        """With an allowance for clusters."""
        (squares,) = self.total(_squares)
        return self.response.noise(squares, len(self.terms)) * self.response.design_effect

    def deviance(self) -> float:
        (deviances,), sizes = self.total(_deviance), self.response.sizes
        if self.response.link == "identity":
            deviances = sizes * np.log(deviances + 1e-9 * sizes)
        return float(deviances.sum())

    def cross_products(self, more: Sequence[Product]) -> np.ndarray:
        """Of its columns, then some `more`, and last of the residual."""
        (gram,) = self.total(partial(_cross_products, more))
        gram[:, :-1, :-1] += self.response.ridge(len(self.terms) + len(more))
        return gram

    def meat(self, more: Sequence[Product]) -> np.ndarray:
        """Those of the columns, weighted by the squared residuals."""
        return self.total(partial(_meat, more))[0]

    def joint_test(self, more: Sequence[Product]) -> ChiSquared:
        """The score test of some new terms together, allowing for uneven noise."""
        k, chi2, df = len(self.terms), 0.0, 0
        for gram, meat in zip(self.cross_products(more), self.meat(more), strict=True):
            beyond = np.vstack([-np.linalg.solve(gram[:k, :k], gram[:k, k:-1]), np.eye(len(more))])
            variances, axes = np.linalg.eigh(beyond.T @ meat @ beyond)
            seen = variances > 1e-9 * meat.trace() + 1e-9 * self.response.n
            chi2 += ((gram[-1, :-1] @ beyond @ axes[:, seen]) ** 2 / variances[seen]).sum()
            df += seen.sum()
        return ChiSquared(chi2 / self.response.design_effect, df)

    def design_effects(self, plain: Sequence[Product]) -> dict[int, float]:
        """A variable that is the same within each cluster shows less than its rows suggest."""
        response, found = self.response, dict[int, float]()
        alone, together = np.zeros((2, len(plain)))
        for stratum, fit, size in zip(response.strata, self.current, response.sizes, strict=True):
            squares, clusters = stratum(partial(_cluster_sums, plain, fit))
            with suppress(CausalError):  # too few clusters, which the estimate will say
                together += sandwich(clusters, size, 1).matrix.diagonal()
                alone += squares
        for (shape,), ratio in zip(plain, together / np.maximum(alone, 1e-300), strict=True):
            found[shape.variable] = max(found.get(shape.variable, 1.0), ratio)
        return found


def with_residual(
    values: np.ndarray, points: Points, weights: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """The cross-products of some columns, a row for each, and last of the residual."""
    scores, gram = points.counts * residuals, np.empty((len(values) + 1,) * 2)
    gram[:-1, :-1] = products(values.T, weights)
    gram[-1, :-1] = gram[:-1, -1] = values @ scores
    gram[-1, -1] = scores @ residuals
    return gram


def _size(points: Points) -> float:
    return float(points.counts.sum())


def _squares(current: Current, points: Points) -> list[np.ndarray]:
    return [points.counts @ current.working(points)[1] ** 2]


def _deviance(current: Current, points: Points) -> list[np.ndarray]:
    if current.link == "identity":
        return _squares(current, points)
    return [-2 * points.counts @ np.log1p(-np.abs(current.working(points)[1]))]


def _over_batches(
    stratum: Stratum,
    basis: Basis,
    terms: Sequence[Product],
    sums: Callable[[WeightedRows], NewtonSums],
) -> NewtonSums:
    return stratum(
        lambda p: sums(WeightedRows(basis.model_values(p, terms).T, p.response, p.counts))
    )


def _with_more(more: Sequence[Product], current: Current, points: Points) -> np.ndarray:
    basis = current.basis
    return np.vstack([basis.model_values(points, current.products), basis.values(points, more)])


def _cross_products(more: Sequence[Product], current: Current, points: Points) -> list[np.ndarray]:
    return [with_residual(_with_more(more, current, points), points, *current.working(points))]


def _meat(more: Sequence[Product], current: Current, points: Points) -> list[np.ndarray]:
    squares = points.counts * current.working(points)[1] ** 2
    return [products(_with_more(more, current, points).T, squares)]


def _cluster_sums(
    plain: Sequence[Product], current: Current, points: Points
) -> tuple[np.ndarray, np.ndarray | ClusterSums]:
    scores = current.basis.values(points, plain) * current.working(points)[1]
    return scores**2 @ points.counts, squared_influence(scores.T, points.counts, points.clusters)
