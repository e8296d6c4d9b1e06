"""When a number has too few rows at each value to head a table, and the grid that it then takes."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import TypeVar

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.expr.formulas import equality
from causalang.expr.quantities import Effect, Quantity, parts_of
from causalang.stats.quantiles import Histogram, histograms

T = TypeVar("T")
_ENOUGH = 100  # units at one value, with which a refusal is not for want of rows
_MOST_VALUES = 200
_FEWEST_VALUES = 11  # for a curve
_MOST_POINTS = 25
_TAIL = 0.05  # of the units, that lie beyond each end of a grid


def too_fine(table: DataTable, quantity: Quantity) -> frozenset[str]:
    """The numbers in a causal quantity that have too few rows at the values that it asks about."""
    asked: dict[str, object] = {}
    for part in parts_of(quantity):
        if isinstance(part, Effect) or not part.is_plain:
            asked |= dict(filter(None, map(equality, part.where)))
            asked |= {key.name: None for key in part.by if isinstance(key, tree.Name)}
            asked |= {} if isinstance(part, Effect) else {n: v for n, v in part.do if v is None}
    return frozenset(name for name, value in asked.items() if _is_too_fine(table, name, value))


def _is_too_fine(table: DataTable, name: str, value: object) -> bool:
    if isinstance(value, str) or not table.has(name) or table.column(name).kind != "numeric":
        return False
    if value is not None:
        units = table.sum(lambda block: block.count(block[name] == value), [name])
        return units < _ENOUGH and len(_histogram(table, name).edges) >= _FEWEST_VALUES
    edges, sizes, is_complete = _histogram(table, name)
    is_thin = not is_complete or (sizes < _ENOUGH).any() or (edges % 1).any()
    return bool(len(edges) >= _FEWEST_VALUES and is_thin)


def grid(table: DataTable, name: str) -> list[float]:
    """Round values at even steps, over all but the tails."""
    edges, sizes, _ = _histogram(table, name)
    shares = np.cumsum(sizes) / sizes.sum()
    low, high = edges[np.searchsorted(shares, [_TAIL, 1 - _TAIL])].tolist()
    if low == high:
        low, high = edges[[0, -1]].tolist()
    least = max((high - low) / (_MOST_POINTS - 1), 0 if (edges % 1).any() else 1)
    power = floor(log10(least))
    step = next(k * 10**power for k in (1, 2, 5, 10) if k * 10**power >= least)
    return [round(k * step, -power) for k in range(ceil(low / step), floor(high / step) + 1)]


def _histogram(table: DataTable, name: str) -> Histogram:
    def add_up(function: Callable[[Sequence[np.ndarray], np.ndarray], T]) -> T:
        def on_block(block: RowBlock) -> T:
            known = block.take(block.complete())
            return function([known[name]], known.frequencies)

        return table.sum(on_block, [name])

    return histograms(add_up, [_MOST_VALUES])[0]
