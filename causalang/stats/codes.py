"""What sums by group start from: columns as codes from 0."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from causalang.expr.coding import keys_of


def codes_of(column: Any) -> np.ndarray:
    """Each row's rank among the distinct values. The column has no missing value."""
    keys = keys_of(column)
    low = keys.min()
    if keys.max() - low <= 4 * len(keys):  # small whole numbers need no sorting
        offsets = (keys - low).astype(np.intp)
        if np.array_equal(offsets + low, keys):
            return (np.cumsum(np.bincount(offsets) > 0) - 1)[offsets]
    return np.unique(keys, return_inverse=True)[1]


def cells_of(columns: Iterable[Any], height: int) -> np.ndarray:
    """A code for each combination of values that occurs."""
    cells = np.zeros(height, np.intp)
    for column in columns:
        codes = codes_of(column)
        cells = codes_of(cells * (codes.max() + 1) + codes)
    return cells


class Runs(NamedTuple):
    """Rows in the `order` of their codes, and of their own within a code."""

    order: np.ndarray
    lengths: np.ndarray  # for each code, even one that does not occur
    present: np.ndarray  # the codes that do
    starts: np.ndarray  # and where they start

    @staticmethod
    def of(codes: np.ndarray, count: int) -> "Runs":
        """The codes are below `count`. To sort them with the row in their last bits is several
        times quicker than `argsort`."""
        bits = len(codes).bit_length()
        kind: type = np.int32 if count << bits < 2**31 else np.int64
        keys = np.left_shift(codes, bits, dtype=kind)
        keys |= np.arange(len(codes), dtype=kind)
        keys.sort()
        bounds = keys.searchsorted(np.arange(count + 1, dtype=kind) << bits)
        keys &= (1 << bits) - 1
        lengths = bounds[1:] - bounds[:-1]
        (present,) = lengths.nonzero()
        return Runs(keys.astype(np.intp), lengths, present, bounds[present])

    def reduce(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Of values that are in order. A code with no rows has 0."""
        totals = np.zeros(len(self.lengths))
        totals[self.present] = function.reduceat(values, self.starts)
        return totals


def scrambled(keys: np.ndarray) -> np.ndarray:
    """A different 64-bit number for each different key, spread evenly whatever their pattern."""
    bits = (keys + 0.0).astype(np.float64).view(np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # those of SplitMix64
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def departs(column: Any, groups: np.ndarray) -> np.ndarray:
    """Marks some rows in each group whose values differ, and none in the other groups."""
    keys = keys_of(column)
    one_each = np.empty(groups.max() + 1, keys.dtype)
    one_each[groups] = keys
    return np.asarray(keys != one_each[groups])
