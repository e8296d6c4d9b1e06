"""The terms that a search can choose: products of up to three simple shapes of the variables.

Every knot and origin is set by the variable's own quantiles, and a product comes with the products
of its parts. So what a model can express does not depend on units, origins or codes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from math import sqrt
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from causalang.stats.quantiles import Histogram, OverColumns, bins_of, histograms

T = TypeVar("T")

FEWEST_UNITS = 10  # on each side of a knot
CELLS = 8
_MOST_CODES = 200
_BY_LEVELS = "category", "ordinal"
_MOST_BINS = 4_096
_SKEWED = 1.4142  # the ratio of the two tails' lengths from which a logarithm is tried
_MOST_CELLS_KEPT = 2_000_000  # of the table, for its shapes' values to be kept between passes

Role = Literal["category", "ordinal", "number", "dose", "shifted", "held", "blend"]
"""An `ordinal` is a category whose levels have an order. A `number` may turn out to be codes. A
`dose` will be set to other values, or raised, and a `shifted` one moved either way, so the terms
must have values there. One that is `held` is in the model as a straight line, and in no other term.
A `blend` of others has only steps and hinges."""


class Shape(NamedTuple):
    """A function of one variable. `at` is its origin, its knot or its level.

    The kind `levels` is a step in a variable that has an indicator for each level already.
    """

    variable: int
    kind: Literal["line", "log", "above", "below", "step", "level", "levels"]
    at: float = 0.0

    @property
    def has_knot(self) -> bool:
        return self.kind in ("above", "below", "step")

    @property
    def is_of_levels(self) -> bool:
        return self.kind in ("level", "levels")

    @property
    def is_straight(self) -> bool:
        return self.kind == "line" or self.is_of_levels

    def of(self, x: np.ndarray) -> np.ndarray:
        match self.kind:
            case "line":
                return x
            case "log":
                return np.asarray(np.log(np.abs(x - self.at)))
            case "above":
                return np.maximum(x - self.at, 0)
            case "below":
                return np.maximum(self.at - x, 0)
            case "step" | "levels":
                return x > self.at
        return np.asarray(x == self.at)


Product = tuple[Shape, ...]
"""In sorted order. The empty one is the intercept."""

Blend = tuple[tuple[Product, float], ...]
"""A weighted sum of products, which then serves as one more variable."""


def times(product: Product, shape: Shape) -> Product:
    return tuple(sorted((*product, shape)))


@lru_cache(maxsize=4096)
def parts(product: Product) -> tuple[Product, ...]:
    """Its smaller products, apart from single levels, which every model has. So has it the line,
    beside which either side of a hinge serves for both."""
    own = (s._replace(kind="above") if s.kind == "below" else s for s in product)
    single = [(shape,) for shape in own if len(product) > 1 and not shape.is_of_levels]
    pairs = combinations(product, 2) if len(product) > 2 else ()
    return tuple(dict.fromkeys([*single, *pairs]))


def is_pair(product: Product) -> bool:
    """Whether it is a square, or a product of two shapes with no knot."""
    return len(product) == 2 and not (product[0].has_knot or product[1].has_knot)


def variables_of(product: Product) -> set[int]:
    return {shape.variable for shape in product}


def bins_for(role: Role, n: float) -> int:
    """Enough that a step between two edges leaves far less bias than the error of a mean."""
    return int(n) if role in _BY_LEVELS else int(min(8 * sqrt(n), _MOST_BINS))


class Predictor:
    """What a search knows of a variable, and the shapes that it tries."""

    def __init__(self, index: int, role: Role, histogram: Histogram) -> None:
        self.index, self.role = index, role
        self.edges, self.sizes, is_complete = histogram
        self.ends = np.cumsum(self.sizes)
        self.n = n = float(self.ends[-1])
        self.is_binary = len(self.edges) == 2
        self.has_levels = role in _BY_LEVELS or len(self.edges) <= 2
        few = is_complete and len(self.edges) <= min(_MOST_CODES, n / 5)
        self.may_be_codes = role == "number" and few
        self.is_knot = np.minimum(self.ends, n - self.ends) >= max(FEWEST_UNITS, sqrt(n) / 2)
        low, self.median, high = self.quantiles([0.02, 0.5, 0.98])
        self.spread = high - low or float(self.edges[-1] - self.edges[0])
        self.line = Shape(index, "line")
        self.logs = [] if self.has_levels else self._logs(low, high)

    def quantiles(self, shares: Sequence[float]) -> list[float]:
        places = np.searchsorted(self.ends, np.multiply(shares, self.n * (1 - 1e-12)))
        return list(self.edges[places].tolist())

    def around(self, value: float, share: float) -> tuple[float, float]:
        """The range that holds this share of the units on each side of a value."""
        below = self.sizes[self.edges <= value].sum() / self.n
        low, high = self.quantiles(
            np.clip([below - share, below + share], share / 4, 1 - share / 4).tolist()
        )
        return low, high

    def knots(self, count: int) -> list[float]:
        """At most so many, which cut the units into equal parts."""
        found = self.quantiles([(i + 1) / (count + 1) for i in range(count)])
        return [knot for knot in dict.fromkeys(found) if knot < self.edges[-1]]

    def levels(self, fewest: float = 0) -> list[Shape]:
        common = self.edges[np.minimum(self.sizes, self.n - self.sizes) >= fewest]
        return [Shape(self.index, "level", level) for level in common.tolist()]

    def base(self, as_codes: bool) -> list[Shape]:
        """Its columns in every model."""
        return self.levels()[1:] if self.has_levels or as_codes else [self.line]

    def plain(self, as_codes: bool) -> list[Shape]:
        """The shapes that are tried in a product with every other variable's."""
        if not (self.has_levels or as_codes):
            return [self.line, *self.logs[:1]]
        inner = () if self.role == "category" else self.edges[1:-2]
        upper = [Shape(self.index, "levels", at) for at in self.knots(5) if at in inner]
        return self.levels(max(2 * FEWEST_UNITS, self.n / 100))[self.is_binary :] + upper

    @cached_property
    def coarse(self) -> list[Shape]:
        kinds: tuple[Literal["step", "above", "below"], ...] = ("step", "above", "below")
        return [Shape(self.index, kind, knot) for knot in self.knots(3) for kind in kinds]

    @cached_property
    def cells(self) -> np.ndarray:
        """For each bin, its place among a few of equal size; or its own, if they are as few."""
        if len(self.edges) <= CELLS:
            return np.arange(len(self.edges))
        return ((self.ends - self.sizes / 2) * (CELLS - 2) / self.n).astype(np.intp)

    def grid(self, count: int) -> list[Product]:
        """With the line, a linear spline."""
        return [(Shape(self.index, "above", knot),) for knot in self.knots(count)]

    def spline(self) -> list[Product]:
        """With the line, a quadratic spline whose knots grow slowly in number with the units.
        They reach into the tails, whose misfit would else bend the middle."""
        even = np.linspace(0, 1, round(1.35 * self.n**0.2) + 3)[1:-1]
        found = self.quantiles((0.3 * even + 0.35 * (1 - np.cos(np.pi * even))).tolist())
        knots = [knot for knot in dict.fromkeys(found) if self.edges[0] < knot < self.edges[-1]]
        # Each opens towards its own tail. The other way, it would all but repeat the square.
        hinges = (Shape(self.index, "below" if k < self.median else "above", k) for k in knots)
        return [(shape, shape) for shape in (self.line, *hinges)]

    def _logs(self, low: float, high: float) -> list[Shape]:
        """Origins beyond the short tail's end. The first makes the variable most symmetric."""
        down, up = self.median - low, high - self.median
        if self.role in ("shifted", "blend") or max(down, up) <= _SKEWED * min(down, up):
            return []
        if self.role == "dose" and down > up:
            return []
        end, inner = self.edges[:2] if up > down else self.edges[:-3:-1]
        origins = end + (end - self.median or end - inner) * 2.0 ** np.arange(-9, 3)
        origins = origins[origins != end]
        first, middle, last = np.log(np.abs(np.array([[low], [self.median], [high]]) - origins))
        skews = np.abs(first + last - 2 * middle) / np.abs(last - first)
        order = np.argsort(np.round(skews, 6), kind="stable")
        return [Shape(self.index, "log", origin) for origin in origins[order].tolist()]


@dataclass(eq=False)
class Points:
    """Some of the rows that one model is fitted to. A category's column holds its codes."""

    columns: Sequence[np.ndarray]
    response: np.ndarray
    counts: np.ndarray
    clusters: np.ndarray | None = None
    shapes: dict[Shape, np.ndarray] = field(default_factory=dict)
    blends: dict[int, np.ndarray] = field(default_factory=dict)
    bins: dict[int, np.ndarray] = field(default_factory=dict)
    model: tuple[Sequence[Product], np.ndarray] | None = None  # the last one, with its values


class Basis:
    """Gives the values of products, with each shape centred and scaled."""

    def __init__(self, add_up: OverColumns, roles: Sequence[Role], n: float) -> None:
        found = histograms(add_up, [bins_for(role, n) for role in roles])
        self.predictors = [Predictor(i, role, found[i]) for i, role in enumerate(roles)]
        self.blends: dict[int, Blend] = {}
        self._add_up, self._cells = add_up, n * len(roles)
        self._moments: dict[Shape, tuple[float, float]] = {}

    def __getstate__(self) -> dict[str, object]:
        """It goes to a cluster's workers without the rows."""
        return vars(self) | {"_add_up": None}

    def add_blend(self, blend: Blend) -> Predictor:
        index = len(self.predictors)
        self.blends[index] = blend

        def add_up(function: Callable[[Sequence[np.ndarray], np.ndarray], T]) -> T:
            return self._add_up(
                lambda columns, counts: function(
                    [self.column(Points(columns, counts, counts), index)], counts
                )
            )

        (found,) = histograms(add_up, [bins_for("blend", self.predictors[0].n)])
        # A knot lies just above a row's value, so that rounding cannot put the row on either side.
        self.predictors.append(Predictor(index, "blend", found._replace(edges=found.edges + 1e-7)))
        return self.predictors[-1]

    def sources(self, product: Product) -> set[int]:
        """Its variables, with those of a blend in the blend's place."""
        own = variables_of(product)
        blended = (part for i in own & self.blends.keys() for part, _ in self.blends[i])
        return (own - self.blends.keys()).union(*map(variables_of, blended))

    def column(self, points: Points, variable: int) -> np.ndarray:
        if variable not in self.blends:
            return points.columns[variable]
        if variable not in points.blends:
            terms, weights = zip(*self.blends[variable], strict=True)
            points.blends[variable] = np.array(weights) @ self.values(points, terms)
        return points.blends[variable]

    def moments(self, shape: Shape) -> tuple[float, float]:
        """Its mean and standard deviation, roughly."""
        if shape not in self._moments:
            predictor = self.predictors[shape.variable]
            at_edges, shares = shape.of(predictor.edges), predictor.sizes / predictor.n
            mean = float(shares @ at_edges)
            self._moments[shape] = mean, sqrt(shares @ np.square(at_edges - mean)) or 1.0
        return self._moments[shape]

    def standard(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        mean, spread = self.moments(shape)
        centred = shape.of(x) - mean
        centred /= spread
        return centred

    def values(self, points: Points, products: Sequence[Product]) -> np.ndarray:
        """A row for each product."""
        known = points.shapes if self._cells <= _MOST_CELLS_KEPT else {}
        found = np.empty((len(products), len(points.counts)))
        for row, product in zip(found, products, strict=True):
            for shape in product:
                if shape not in known:
                    known[shape] = self.standard(shape, self.column(points, shape.variable))
            if len(product) < 2:
                row[:] = known[product[0]] if product else 1
            else:
                np.multiply(known[product[0]], known[product[1]], out=row)
            for shape in product[2:]:
                row *= known[shape]
        return found

    def model_values(self, points: Points, products: Sequence[Product]) -> np.ndarray:
        """The same, kept for the passes that follow if there is room."""
        if points.model and points.model[0] is products:
            return points.model[1]
        found = self.values(points, products)
        has_room = self.predictors[0].n * len(products) <= 20 * _MOST_CELLS_KEPT
        points.model = (products, found) if has_room else None
        return found

    def bins(self, points: Points, variable: int) -> np.ndarray:
        if variable not in points.bins:
            places = bins_of(self.column(points, variable), self.predictors[variable].edges)
            points.bins[variable] = places.astype(np.int16)
        return points.bins[variable]
