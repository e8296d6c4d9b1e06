"""Finding a weighted sum of terms along which a response bends: a score with a threshold, say.

Curves in single variables, and their products, follow such a bend only with very many terms. This
is projection pursuit (Friedman and Stuetzle 1981): start from the weights of a plain fit, and
improve them by Gauss-Newton steps under a smooth curve.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from causalang.stats.basis import Blend, Points, Product, variables_of
from causalang.stats.forms import Current, Form, with_residual
from causalang.stats.glm import products
from causalang.stats.screening import descending

_MOST_PARTS = 12
_MOST_MIXED = 4  # of the strongest parts, whose every subset is tried as a start
_MOST_TURNED = 3
_CLEAR = 7.0  # the chi-squared that a part needs
_PROMISING = 18.0  # and that a start needs, on three degrees of freedom
_BETTER = 1.1  # times the gain of any smaller start
_REACH, _MOST_KNOTS = 2.4, 60  # of the curve: its knots lie within so many standard deviations
_STEPS = 6


class _Curve(NamedTuple):
    """A sum of smooth rises, one at each knot, each about as wide as the gap between knots."""

    knots: np.ndarray
    heights: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return np.asarray(0.75 * np.gradient(self.knots))

    def rises(self, u: np.ndarray) -> np.ndarray:
        return np.asarray(np.tanh((u - self.knots[:, None]) / self.widths[:, None]))

    def sharpened(self, tests: np.ndarray) -> "_Curve":
        """With half of the knots drawn to the rises that are clearest, as at a threshold."""
        knots, clear = self.knots, np.maximum(tests - _CLEAR, 0)
        ends = np.concatenate([knots[:1], (knots[1:] + knots[:-1]) / 2, knots[-1:]])
        shares = np.diff(ends) / (2 * _REACH) + clear / (clear.sum() + _PROMISING)
        below = np.append(0, shares.cumsum())
        return _Curve(np.interp(np.linspace(0, below[-1], len(knots)), below, ends), 0 * knots)


def pursue(form: Form, terms: Sequence[Product], least: float, rival: Form | None) -> Blend:
    """A blend of some of the form's `terms`, or none. The bend must gain at `least` so much, and
    show in the residuals of a `rival` too."""
    strengths = dict(zip(form.terms, form.strengths / form.noise.mean(), strict=True))
    clear = [product for product in terms if strengths[product] > _CLEAR]
    parts = [clear[i] for i in descending([strengths[p] for p in clear])[:_MOST_PARTS]]
    if not _is_mixed(parts):
        return ()
    # A faint line beside a square moves its centre.
    inside = set().union(*map(variables_of, parts))
    parts += [p for p in terms if p not in clear and variables_of(p) <= inside][:_MOST_MIXED]
    n = form.response.n
    moments = form.total(partial(_moments, parts))[0].sum(axis=0) / n
    slopes = np.array([form.by_term[p] for p in parts]) @ form.response.sizes / n
    if rival and _start(rival, parts, slopes, moments, least) is None:
        return ()
    if (weights := _start(form, parts, slopes, moments, least)) is None:
        return ()
    weights = _improved(form, parts, weights, moments, min(round(2.8 * n**0.25), _MOST_KNOTS))
    blend = {part: float(weight) for part, weight in zip(parts, weights, strict=True) if weight}
    return tuple(sorted(blend.items())) if _is_mixed(list(blend)) else ()


def _is_mixed(parts: Sequence[Product]) -> bool:
    return len(set().union(*map(variables_of, parts))) > 1


def _standard(weights: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """With an intercept first, so that the sum has mean 0 and variance 1."""
    centred = np.append(-moments[0, 1:] @ weights, weights)
    return np.asarray(centred / np.sqrt(max(centred @ moments @ centred, 1e-300)))


def _start(
    form: Form, parts: Sequence[Product], slopes: np.ndarray, moments: np.ndarray, least: float
) -> np.ndarray | None:
    """The slopes of the subset that bends most, and more than its own subsets do. A pair is also
    tried with one slope turned: the greater of two rises along their sum, and bends across it."""
    few = range(min(len(parts), _MOST_MIXED))
    subsets = [set(some) for size in few for some in combinations(few, size + 1)]
    subsets += [set(range(len(parts)))] * (len(parts) > _MOST_MIXED)
    starts = [slopes * [i in subset for i in range(len(parts))] for subset in subsets]
    for pair in combinations(few[:_MOST_TURNED], 2):
        starts.append(slopes * [(i == pair[0]) - (i == pair[1]) for i in range(len(parts))])
        subsets.append(set(pair))
    (grams,) = form.total(partial(_rough_sums, parts, [_standard(w, moments) for w in starts]))
    information, scores = _beyond(grams, 2, form.noise)
    gains = (scores * np.linalg.solve(information, scores[..., None])[..., 0]).sum(axis=-1)
    for i in descending(gains):
        smaller = [gain for gain, other in zip(gains, subsets, strict=True) if other < subsets[i]]
        is_mixed = _is_mixed([parts[j] for j in subsets[i]])
        if is_mixed and gains[i] > max(_PROMISING, least, _BETTER * max(smaller, default=0)):
            return np.asarray(starts[i])
    return None


def _improved(
    form: Form, parts: Sequence[Product], weights: np.ndarray, moments: np.ndarray, k: int
) -> np.ndarray:
    """The weights under which a curve with `k` knots fitted best. Faint ones become 0."""
    last = curve = _Curve(np.linspace(-_REACH, _REACH, k), np.zeros(k))
    is_free = np.arange(len(parts)) != np.flatnonzero(weights)[0]  # one weight sets the scale
    best, most = weights, 0.0
    for step in range(_STEPS):
        standard = _standard(weights, moments)
        (grams,) = form.total(partial(_newton_sums, parts, standard, last, curve))
        information, scores = _beyond(grams, grams.shape[-1] - 1 - k - len(parts), form.noise)
        weights = standard[1:]
        gain = scores[:k] @ np.linalg.solve(information[:k, :k], scores[:k])
        if (gain := gain - _CLEAR * np.count_nonzero(weights)) > most:
            best, most = weights.copy(), gain
        # The steps are solved for the weights themselves, so that leaving one out sets it to 0.
        scores = scores + information[:, k:] @ (weights * is_free)
        used = np.append(np.ones(k, bool), is_free)
        while True:
            inverse = np.linalg.inv(information[np.ix_(used, used)])
            solved = inverse @ scores[used]
            tests = (solved**2 / inverse.diagonal())[k:]
            if not step or not len(tests) or tests.min() > _CLEAR:
                break
            used[np.flatnonzero(used)[k + descending(-tests)[0]]] = False
        last = curve._replace(heights=solved[:k])
        curve = last.sharpened((solved**2 / inverse.diagonal())[:k]) if step else last
        if step:
            weights = weights * ~is_free
            weights[used[k:]] = solved[k:]
    return best


def _beyond(grams: np.ndarray, k: int, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The information and scores of the columns after the first `k`, given those, in all strata.
    The last column is the residual's."""
    grams = grams + np.eye(grams.shape[-1]) * (1e-9 * grams + 1e-3)
    slopes = np.linalg.solve(grams[..., :k, :k], grams[..., :k, k:])
    left = np.tensordot(1 / noise, grams[..., k:, k:] - grams[..., k:, :k] @ slopes, 1)
    return left[..., :-1, :-1], left[..., :-1, -1]


def _moments(parts: Sequence[Product], current: Current, points: Points) -> list[np.ndarray]:
    return [products(current.basis.values(points, [(), *parts]).T, points.counts)]


def _rough_sums(
    parts: Sequence[Product], starts: Sequence[np.ndarray], current: Current, points: Points
) -> list[np.ndarray]:
    values, working = current.basis.values(points, [(), *parts]), current.working(points)
    grams = []
    for weights in starts:
        u = weights @ values
        columns = np.array([values[0], u, np.abs(u), u.clip(-0.4, 0.4), u.clip(-1.2, 1.2)])
        grams.append(with_residual(columns, points, *working))
    return [np.array(grams)]


def _newton_sums(
    parts: Sequence[Product],
    weights: np.ndarray,
    last: _Curve,
    curve: _Curve,
    current: Current,
    points: Points,
) -> list[np.ndarray]:
    """Of the model's columns, the curve's, and the last curve's derivatives in the weights."""
    values = current.basis.values(points, [(), *parts])
    u = weights @ values
    slope = (last.heights / last.widths) @ (1 - last.rises(u) ** 2)
    known = current.basis.model_values(points, current.products)
    columns = np.vstack([known, curve.rises(u), slope * values[1:]])
    return [with_residual(columns, points, *current.working(points))]
