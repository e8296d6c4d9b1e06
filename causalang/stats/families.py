"""Whole families of terms: all squares, all cells, or the grid of a wavy curve or surface.

Each of their terms may be too faint to show, while together they leave a bias.
"""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import partial
from itertools import combinations
from math import log, sqrt

import numpy as np

from causalang.stats.basis import CELLS, Basis, Predictor, Product, times, variables_of
from causalang.stats.forms import ChiSquared, Form
from causalang.stats.screening import cell_sums, descending

_MANY = 4  # terms in one variable or pair, from which more are likely
_LIKELY = 1.0  # the z that a grid then needs
_UNLIKELY = 6.0  # its square elsewhere, beyond twice the logarithm of the number of pairs
_MOST_SURFACES = 3


def dense_families(
    basis: Basis,
    lines: Sequence[Product],
    codes: Set[int],
    present: Set[Product],
    notable: Sequence[Product],
) -> Iterator[list[Product]]:
    """The squares, or two variables' cells, where more are present or notable than by chance."""
    # Steps across levels are too like each other to count as more evidence.
    seen = {*present, *(p for p in notable if all(shape.kind != "levels" for shape in p))}
    squares = [line * 2 for line in lines]
    if len(seen.intersection(squares)) >= len(squares) / 4 + 2:
        yield squares
    plain = (p for p in seen if len(p) == 2 and p[0].is_straight and p[1].is_straight)
    counts = Counter((a.variable, b.variable) for a, b in plain if a.variable != b.variable)
    for pair, count in sorted(counts.items()):
        own, other = (basis.predictors[i].base(i in codes) for i in pair)
        if count >= (len(own) + 1) * (len(other) + 1) / 5 + 3:
            yield [(a, b) for a in own for b in other]


def fillers(
    form: Form, added: Sequence[Product], leading: Sequence[Predictor], codes: Set[int], room: float
) -> list[Product]:
    """Those of the grids that the form's residuals call for, while there is `room` for terms."""
    found: dict[Product, None] = {}
    for grids, least in (*_curves(form, added), *_surfaces(form, added, leading, codes)):
        for grid in grids:
            new = [p for p in grid if p not in form.by_term and p not in found]
            if len(new) <= room - len(found):
                if new and form.joint_test(new).z > least:
                    found |= dict.fromkeys(new)
                break
    return list(found)


_Offer = tuple[Sequence[Sequence[Product]], float]
"""Some grids, the finest first, and the z that one must reach."""


def _curves(form: Form, added: Sequence[Product]) -> Iterator[_Offer]:
    knotted = Counter(p[0].variable for p in added if len(p) == 1 and p[0].has_knot)
    for variable, count in knotted.most_common():
        predictor = form.response.basis.predictors[variable]
        if count >= _MANY and predictor.role != "dose":
            yield [predictor.grid(2 * count + 2)], _LIKELY


def _surfaces(
    form: Form, added: Sequence[Product], leading: Sequence[Predictor], codes: Set[int]
) -> Iterator[_Offer]:
    """Of the pairs whose cells differ most beyond chance, or that have many terms already."""
    usable = [p for p in leading if len(p.edges) <= CELLS or not (p.has_levels or p.index in codes)]
    pairs = [(a, b) for a, b in combinations(usable, 2) if not (a.has_levels and b.has_levels)]
    if not pairs:
        return
    (sums,) = form.total(partial(cell_sums, [(a.index, b.index) for a, b in pairs]))
    gains = sums[:, :, 0] ** 2 / np.maximum(sums[:, :, 1], 1e-9) / form.noise[:, None, None]
    cells = np.count_nonzero(sums[:, :, 1], axis=(0, 2)) - 3 * len(sums)
    tests = [ChiSquared(*each).z for each in zip(gains.sum(axis=(0, 2)), cells, strict=True)]
    least, finest = sqrt(2 * log(len(pairs)) + _UNLIKELY), round(form.response.n**0.2) + 1
    counts = Counter(frozenset(variables_of(product)) for product in added)
    offered = 0
    for i in descending(tests):
        a, b = pairs[i]
        is_likely = counts[frozenset((a.index, b.index))] >= _MANY
        if (is_likely or tests[i] > least) and offered < _MOST_SURFACES:
            offered += 1
            grids = [_surface(a, b, codes, knots) for knots in range(finest, 1, -1)]
            yield grids, _LIKELY if is_likely else least


def _surface(a: Predictor, b: Predictor, codes: Set[int], knots: int) -> list[Product]:
    """The product of two linear splines, or of one and some levels, with its parts."""
    grids = [[] if p.has_levels or p.index in codes else p.grid(knots) for p in (a, b)]
    own, other = (
        [*p.base(p.index in codes), *(shape for (shape,) in grid)]
        for p, grid in zip((a, b), grids, strict=True)
    )
    return [*grids[0], *grids[1], *(times((x,), y) for x in own for y in other)]
