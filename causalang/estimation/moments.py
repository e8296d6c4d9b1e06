"""Estimates that need no graph: plain moments, and functions of several estimates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import Estimate
from causalang.estimation.sample import Reader, Rows, Sample
from causalang.expr.batched import as_array, as_float
from causalang.messages import Message
from causalang.stats.glm import products

_NUDGE = 1e-4  # of a standard error


def moment(kind: str, sample: Sample) -> Estimate:
    """`kind` is P, E, Var, Cov or Corr. Variances divide by n - 1."""
    if kind in ("P", "E"):
        mean = PlainMeans.of(sample, {"everyone": 1})
        return Estimate(mean.value, mean)
    n = sample.n
    means = as_array(sample.sum(lambda rows: [rows.counts @ y for y in rows.outcomes])) / n
    if n < 2:
        raise CausalError(
            "too-few-rows",
            Message("one row has no spread"),
            Message("{kind} needs at least two", kind=kind),
        )

    def centred(rows: Rows) -> np.ndarray:
        return as_array(rows.outcomes) - means[:, None]

    spread = sample.sum(lambda rows: products(centred(rows).T, rows.counts)) / n
    if kind != "Corr":
        value = spread[0, -1]

        def of_covariance(rows: Rows) -> np.ndarray:
            gaps = centred(rows)
            return (gaps[0] * gaps[-1] - value) / (n - 1)

        return Estimate(value * n / (n - 1), of_covariance)
    sizes = np.sqrt(spread.diagonal())
    if (sizes <= 1e-14 * np.abs(means)).any():
        problem = Message("one of the two does not vary in these rows, so there is no correlation")
        raise CausalError("not-finite", problem, Message("`describe` shows each column's spread"))
    correlation = as_float(np.clip(spread[0, 1] / sizes.prod(), -1, 1))

    def of_correlation(rows: Rows) -> np.ndarray:
        a, b = centred(rows) / sizes[:, None]
        return (a * b - correlation * (a * a + b * b) / 2) / n

    return Estimate(correlation, of_correlation, parameters=2)


class PartEstimate(NamedTuple):
    sample: Sample
    estimate: Estimate
    se: float = 0.0


def combined(
    function: Callable[[Sequence[float]], object],
    sample: Sample,
    parts: Sequence[PartEstimate],
    own: PartEstimate | None = None,
) -> Estimate:
    """By the delta method. `sample` has all the rows of the parts. `own` is the error that the
    function would have if the parts were known."""
    values = np.array([part.estimate.value for part in parts])
    value = finite(function, values)
    steps = np.diag(
        [part.se and max(_NUDGE * part.se, 1e-9 * abs(part.estimate.value)) for part in parts]
    )
    slopes = [
        (finite(function, values + step) - finite(function, values - step)) / (2 * step.sum())
        if step.any()
        else 0.0
        for step in steps
    ]
    if own:
        parts, slopes = [*parts, own], [*slopes, 1.0]
    has_own_error = len(parts) == 1 and parts[0].estimate.se is not None
    se = abs(slopes[0]) * parts[0].se if has_own_error else None
    if any(part.estimate.influence is None for part in parts):
        if has_own_error:
            return Estimate(value, se=se)
        raise CausalError(
            "unsuited-method",
            Message(
                "this method gives no joint error for several estimates, so they cannot be combined"
            ),
            Message("use `via aipw`, or estimate each part alone"),
        )
    parameters = min(sum(part.estimate.parameters for part in parts), sample.n // 2)
    return Estimate(value, joint_influence(sample, parts, np.array(slopes)), se, parameters)


def joint_influence(
    sample: Sample, parts: Sequence[PartEstimate], slopes: np.ndarray
) -> Callable[[Rows], np.ndarray] | np.ndarray:
    """That of a weighted sum of the parts. A matrix of slopes gives a sum for each column."""
    # The sample's own rows have been drawn already, if this is a bootstrap.
    terms = [(replace(p.sample.reader, resampling=None), p.estimate.influence) for p in parts]
    # Each part has scaled the sampling weights for its own rows.
    scales = [(part.sample.reader.scale or 1) / (sample.reader.scale or 1) for part in parts]
    influence = partial(_influence, terms, (slopes.T * scales).T)
    return influence if all(callable(own) for _, own in terms) else influence(sample.whole())


def used_and_dropped(sample: Sample, readers: Sequence[Reader]) -> tuple[int, int]:
    """The units that some reader uses, and those that some reader has to leave out."""

    def count(rows: Rows) -> np.ndarray:
        read = [reader.read(rows.block) for reader in readers]
        used, lost = zip(*((own.used, own.lacking) for own in read), strict=True)
        return np.array([rows.block.frequencies @ np.any(masks, axis=0) for masks in (used, lost)])

    used, dropped = sample.sum(count)
    return round(used), round(dropped) + sample.dropped


def finite(function: Callable[[Sequence[float]], object], values: np.ndarray) -> float:
    try:
        value = function(values.tolist())
    except ZeroDivisionError:
        value = np.nan
    if not isinstance(value, int | float) or not np.isfinite(value):
        problem = Message("the estimates of its parts give it no finite value")
        raise CausalError("not-finite", problem, Message("estimate each part alone to see why"))
    return float(value)


def _influence(terms: Sequence[tuple[Reader, Any]], slopes: np.ndarray, rows: Rows) -> np.ndarray:
    total = np.zeros((len(rows), *slopes.shape[1:]))
    for (reader, influence), slope in zip(terms, slopes, strict=True):
        if len(own := reader.read(rows.block)):
            shares = influence(own) if callable(influence) else influence
            total[own.used] += np.multiply.outer(shares, slope)
    return total
