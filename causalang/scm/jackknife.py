"""The error of a sampled value, by the jackknife.

The units are dealt into batches. A sampled value is an array: the value from all the units, then
the value without each batch in turn. Arithmetic on such arrays carries the errors along, with
their correlations.
"""

from typing import Any

import numpy as np

BATCHES = 100
_ROUNDING = 1e-13  # of a value, which is what sums of many equal numbers differ by
Z = 1.959963984540054  # standard errors on each side of a 95% interval


def leaving_out(sums: np.ndarray) -> np.ndarray:
    """Replicates along the last axis, from each batch's own sum."""
    total = sums.sum(axis=-1, keepdims=True)
    return np.concatenate([total, total - sums], axis=-1)


def by_batch(value: np.ndarray) -> np.ndarray:
    """What each batch alone says, to first order. These average to the value."""
    return np.asarray(value[0] + (BATCHES - 1) * (value[1:].mean() - value[1:]))


def point(value: Any) -> float:
    if isinstance(value, np.ndarray):
        return float(value[0]) + 0.0 if error(value) else point(value[0])  # never -0.0
    # 0.7000000000000001 is what rounding made of 0.7, and `assert Q = 0.7` should hold.
    short = round(float(value), 10)
    return (short if abs(short - value) <= 2e-14 * abs(value) else float(value)) + 0.0


def error(value: Any) -> float:
    if not isinstance(value, np.ndarray):
        return 0.0
    gaps = value[1:] - value[0]
    spread = np.hypot.reduce(gaps - gaps.mean())  # with no squares, which could overflow
    se = float(spread * np.sqrt((BATCHES - 1) / len(gaps)))
    return 0.0 if se < _ROUNDING * abs(value[0]) else se
