"""Columns as codes, the same way for numbers and for texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from causalang.expr.batched import as_array
from causalang.expr.columns import Texts


def keys_of(column: Any) -> np.ndarray:
    """Numbers that are equal just where the values are."""
    return column.codes if isinstance(column, Texts) else as_array(column)


def values_of(column: Any, keys: np.ndarray) -> list[Any]:
    """The plain values that some of a column's keys stand for."""
    plain: list[Any] = keys.tolist()
    return [column.levels[key] for key in plain] if isinstance(column, Texts) else plain


def distinct_values(column: Any) -> tuple[list[Any], np.ndarray]:
    """The values that occur, and each row's index among them."""
    keys, codes = np.unique(keys_of(column), return_inverse=True)
    return values_of(column, keys), codes


def level_codes(column: Any, levels: Sequence[Any]) -> np.ndarray:
    """Each row's index among the column's levels. Those of numbers are sorted."""
    return column.codes if isinstance(column, Texts) else np.searchsorted(levels, column)
