"""A share of a large sample's rows, held in memory, that is the same in any order and any units.

A term that so many rows miss would leave a bias of at most about a quarter of a standard error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import TypeVar

import numpy as np

from causalang.stats.basis import Points, Predictor
from causalang.stats.forms import Response

T = TypeVar("T")
_KEPT = 100  # times the root of the number of units
_MOST_KEPT = 0.2  # of them
_MOST_TIED = 0.002  # of the units, in one bin of a variable that tells rows apart
_STRIPES = 100 * sqrt(2)  # within a variable's spread


@dataclass(frozen=True)
class _Gathered:
    """A row for each column, then the response and the counts."""

    pieces: tuple[np.ndarray, ...]

    def __add__(self, other: "_Gathered") -> "_Gathered":
        return _Gathered(self.pieces + other.pieces)


def thinned(response: Response, predictors: Sequence[Predictor]) -> Response | None:
    """The rows that lie in narrow stripes across the sum of the finely measured variables."""
    share = _KEPT / sqrt(response.sizes.min() * len(response.sizes))
    fine = [p for p in predictors if not p.has_levels and p.sizes.max() < _MOST_TIED * p.n]
    if share > _MOST_KEPT or not fine:
        return None
    strata = []
    for stratum in response.strata:
        *columns, values, counts = np.hstack(stratum(partial(_in_stripes, fine, share)).pieces)
        if not len(counts) or values.min() == values.max():
            return None
        strata.append(partial(_on, Points(columns, values, counts)))
    return replace(response, strata=strata)


def _in_stripes(fine: Sequence[Predictor], share: float, points: Points) -> _Gathered:
    across = np.full(len(points.counts), 0.5)
    for predictor in fine:
        across += (points.columns[predictor.index] - predictor.median) * (
            _STRIPES / predictor.spread
        )
    at = np.flatnonzero(across - np.floor(across) < share)
    return _Gathered(
        (np.array([x[at] for x in (*points.columns, points.response, points.counts)]),)
    )


def _on(points: Points, function: Callable[[Points], T]) -> T:
    return function(points)
