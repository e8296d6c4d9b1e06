"""Least squares, logit and probit, by Newton's method.

Each step needs only sums over the rows, so these may come in batches, from anywhere.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import log, pi, sqrt
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.expr.batched import as_array, empty, has_finished
from causalang.lazy import Deferred
from causalang.messages import Message
from causalang.stats import distributions

sparse = Deferred("scipy.sparse")

_NARROW, _WIDE = 14, 300  # columns
_TALL = 2048  # rows
_MOST = 0.7  # of the rows, with fewer of which it pays to set apart those that have weight
_SPARSE = 0.02  # of the cells
MAX_STEPS = 100
_COLLINEAR = 1e-11  # of a column's sum of squares, left after the columns before it
SETTLED = 1e-11  # the gain in log likelihood, for each unit, that is not worth another step


class Logit:
    reach = 36.0  # beyond this index, floats cannot tell a probability from 1

    def probability(self, index: np.ndarray) -> np.ndarray:
        odds = np.negative(index)
        np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def log_slope(self, index: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """The derivative of the probability's logarithm in the index."""
        return 1 - probability

    def log_likelihood(
        self, index: np.ndarray, probability: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        return np.log(probability) - (1 - y) * index

    def derivatives(
        self, index: np.ndarray, probability: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first derivative of each row's log likelihood in its index, and minus the second."""
        return y - probability, probability * (1 - probability)


class Probit(Logit):
    reach = 8.0

    def probability(self, index: np.ndarray) -> np.ndarray:
        return distributions.normal_cdf(index)

    def log_slope(self, index: np.ndarray, probability: np.ndarray) -> np.ndarray:
        return np.exp(-np.square(index) / 2) / (sqrt(2 * pi) * probability)

    def log_likelihood(
        self, index: np.ndarray, probability: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        return y * np.log(probability) + (1 - y) * np.log(self.probability(-index))

    def derivatives(
        self, index: np.ndarray, probability: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        yes, no = (
            self.log_slope(index, probability),
            self.log_slope(-index, self.probability(-index)),
        )
        return y * yes - (1 - y) * no, y * yes * (yes + index) + (1 - y) * no * (no - index)


LINKS = {"logit": Logit(), "probit": Probit()}


class WeightedRows(NamedTuple):
    """Rows of a design matrix, with their responses (from 0 to 1, under a link) and weights."""

    matrix: np.ndarray
    response: np.ndarray
    weights: np.ndarray


NewtonSums = tuple[np.ndarray, np.ndarray, float]
"""The score, the information, and the log likelihood above that of even probabilities."""


@dataclass(frozen=True, eq=False)
class GLM:
    """A generalised linear model. `link` is "identity", or one of `LINKS`.

    Columns that repeat earlier ones are not `kept`, and are not fitted. Where a logit or probit can
    predict some rows perfectly, it has no maximum, and its `last_step` still moves those rows.
    """

    link: str
    coefficients: np.ndarray
    information: np.ndarray
    inverse: np.ndarray  # of the information
    kept: np.ndarray
    last_step: np.ndarray

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.kept))

    def linear_predictor(self, matrix: np.ndarray) -> np.ndarray:
        index = matrix @ self.coefficients
        if self.link == "identity":
            return index
        reach = LINKS[self.link].reach
        return index.clip(-reach, reach, out=index)

    def mean(self, matrix: np.ndarray) -> np.ndarray:
        index = self.linear_predictor(matrix)
        return index if self.link == "identity" else LINKS[self.link].probability(index)

    def score(self, index: np.ndarray, response: np.ndarray) -> np.ndarray:
        """The derivative of each row's log likelihood in its linear predictor."""
        if self.link == "identity":
            return as_array(response - index)
        link = LINKS[self.link]
        return link.derivatives(index, link.probability(index), response)[0]

    def undetermined(self, gram: np.ndarray) -> int | None:
        """A column on which predictions for other rows, with these sums of products, depend though
        the fitted rows say nothing of it."""
        for column in np.flatnonzero(~self.kept):
            unseen = -self.inverse @ self.information[:, column]
            unseen[column] = 1
            if unseen @ gram @ unseen > 1e-7 * (np.square(unseen) @ gram.diagonal()):
                return int(column)
        return None


def fit_glm(
    add_up: Callable[[Callable[..., NewtonSums]], NewtonSums],
    link: str,
    start: np.ndarray,
    n: float,
    penalty: np.ndarray | None = None,
    tolerance: float = SETTLED,
) -> GLM:
    """`add_up` totals a function over the batches of `WeightedRows`, which hold `n` units. Given
    several at once, the function takes each for a model with its own run of the coefficients.

    A step that loses likelihood is halved, and `start` counts as a first step from zero. A
    `penalty` is the precision of a normal prior about zero, and joins the information.
    """
    model, best, kept = GLM(link, start, start, start, start, start), 0.0, None
    for _ in range(MAX_STEPS):
        score, information, gain = add_up(partial(_side_by_side, model))
        if not np.isfinite(information).all() or not np.isfinite(score).all():
            raise too_large()
        if penalty is not None:
            pull = penalty @ model.coefficients
            score, information = score - pull, information + penalty
            gain -= 0 if link == "identity" else pull @ model.coefficients / 2
        if gain < best - 1e-9 * n:
            half = model.last_step / 2
            model = replace(model, coefficients=model.coefficients - half, last_step=half)
            continue
        kept = independent_columns(information) if kept is None else kept
        best, inverse = gain, invert(information, kept)
        step = inverse @ score
        is_settled = link == "identity" or step @ score < tolerance * n
        if has_finished(is_settled):
            return GLM(link, model.coefficients + step, information, inverse, kept, step)
        moved = model.coefficients + step * ~is_settled
        model = GLM(link, moved, information, inverse, kept, step)
    raise CausalError(
        "no-convergence",
        Message("the {link} model did not settle in {n} steps", link=link, n=MAX_STEPS),
        Message(
            "look for extreme values with `describe`, and use fewer `terms` or a smaller `adjust` "
            "set"
        ),
    )


def fit_batch(batch: WeightedRows, link: str = "identity") -> GLM:
    """The fit to rows that are all at hand, to full precision.

    One more step from the answer wins back the digits that nearly collinear columns cost.
    """
    matrix, y, weights = batch
    model = fit_glm(lambda sums: sums(batch), link, np.zeros(matrix.shape[1]), weights.sum())
    if link != "identity":
        _, information, _ = _newton_sums(model, batch)
        model = replace(model, information=information, inverse=invert(information, model.kept))
    step = model.inverse @ ((weights * model.score(model.linear_predictor(matrix), y)) @ matrix)
    return replace(model, coefficients=model.coefficients + step, last_step=step)


def _side_by_side(model: GLM, *batches: WeightedRows) -> NewtonSums:
    if len(batches) == 1:
        return _newton_sums(model, *batches)
    width, units = batches[0].matrix.shape[1], np.eye(len(batches))
    scores, informations, gains = zip(
        *(
            _newton_sums(replace(model, coefficients=own), batch)
            for own, batch in zip(model.coefficients.reshape(-1, width), batches, strict=True)
        ),
        strict=True,
    )
    blocks = units[:, None, :, None] * as_array(informations)[:, :, None, :]
    return np.concatenate(scores), blocks.reshape(len(batches) * width, -1), sum(gains)


def _newton_sums(model: GLM, batch: WeightedRows) -> NewtonSums:
    matrix, y, weights = batch
    index = model.linear_predictor(matrix)
    if model.link == "identity":
        return (weights * (y - index)) @ matrix, products(matrix, weights), 0.0
    link = LINKS[model.link]
    probability = link.probability(index)
    score, curvature = link.derivatives(index, probability, y)
    gain = weights @ link.log_likelihood(index, probability, y) + log(2) * weights.sum()
    return (weights * score) @ matrix, products(matrix, weights * curvature), gain


def products(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sums of the products of each two columns."""
    if min(matrix.shape) >= _WIDE:
        spaced = matrix[:: len(matrix) // 50]
        usual = np.median(spaced, axis=0)
        if np.mean(spaced != usual) < _SPARSE:
            with suppress(ImportError):  # a browser has no scipy
                return _sparse_products(matrix, weights, usual)
    if matrix.shape[1] <= _NARROW and len(matrix) >= _TALL:  # where BLAS's own way is slow
        sums = empty((matrix.shape[1],) * 2, [matrix, weights])
        for j, column in enumerate(matrix.T):
            sums[j, j:] = sums[j:, j] = (column * weights) @ matrix[:, j:]
        return sums
    is_plain = type(matrix) is type(weights) is np.ndarray  # and no batch of rounds
    if (weights == 1).all():
        scaled = matrix.T
    elif is_plain and _TALL < np.count_nonzero(weights != 0) < _MOST * len(weights):
        used = np.flatnonzero(weights != 0)
        scaled = matrix.T.take(used, axis=1)
        scaled *= np.sqrt(weights[used])
    else:
        scaled = matrix.T * np.sqrt(weights)
    return as_array(scaled @ scaled.T)  # numpy sees that it is symmetric, and does half the work


def _sparse_products(matrix: np.ndarray, weights: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For the indicators of many levels, which seldom differ from their `usual` values, the cost
    is then that of reading the matrix."""
    columns, rows = np.nonzero(usual[:, None] != matrix.T)
    gaps = sparse.csr_array(
        (matrix[rows, columns] - usual[columns], (columns, rows)), shape=matrix.T.shape
    )
    mixed = np.outer(gaps @ weights + usual * weights.sum() / 2, usual)
    return np.asarray((gaps.multiply(weights) @ gaps.T).toarray() + mixed + mixed.T)


def independent_columns(gram: np.ndarray) -> np.ndarray:
    """The mask of the columns that are not combinations of earlier ones, from their products."""
    scaled, _ = _on_unit_diagonal(gram)
    factor = np.zeros_like(scaled)
    for j in range(len(gram)):
        left = scaled[j:, j] - factor[j:, :j] @ factor[j, :j]
        if left[0] > _COLLINEAR:
            factor[j:, j] = left / np.sqrt(left[0])
    return as_array(factor.diagonal() > 0)


def invert(gram: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The inverse among the kept columns, with zeros for the others."""
    among = np.s_[:, :] if kept.all() else np.ix_(kept, kept)
    scaled, scale = _on_unit_diagonal(gram[among])
    inverse = np.zeros_like(gram)
    try:
        inverse[among] = np.linalg.inv(scaled) / scale
    except np.linalg.LinAlgError:  # a logit that predicts all but a few rows perfectly
        inverse[among] = np.linalg.pinv(scaled, hermitian=True) / scale
    return inverse


def _on_unit_diagonal(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = gram.diagonal()
    norms = np.sqrt(np.where(squares > 0, squares, 1))
    scale = norms[:, None] * norms
    return gram / scale, scale


def too_large() -> CausalError:
    message = Message("the values are too large to square and add up")
    return CausalError("not-finite", message, Message("rescale the largest columns with `bind`"))
