"""A share of a large sample's rows, held in memory, that is the same in any order and any units.

The rows lie in narrow stripes across the sum of some standardised numbers. It takes three light
passes to find them, where a search through all the rows would take dozens of heavy ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from causalang.data.block import RowBlock, joined
from causalang.estimation.sample import Range, Rows, Sample, blank_indicator
from causalang.expr.columns import Texts
from causalang.messages import Message

_THINNING = Message("choosing terms")
_STRIPES = 1000 * sqrt(2)  # in a standard deviation
_CELLS = 1024  # of a stripe, which show how evenly it is filled
_EVEN = 1.5  # the most variance of a cell's count, over that among distinct rows
_FULLEST = 2.0  # times the mean count

Numbers = Callable[[Rows], Sequence[np.ndarray]]


class Stripes(NamedTuple):
    """`scales` has a 0 for a number that is not used."""

    numbers: Numbers
    means: np.ndarray
    scales: np.ndarray

    def place(self, rows: Rows) -> np.ndarray:
        """From 0 to 1 across each stripe."""
        across = np.full(len(rows), sqrt(0.5))
        for x, mean, scale in zip(self.numbers(rows), self.means, self.scales, strict=True):
            if scale:
                across += (x - mean) * scale
        return np.asarray(across - np.floor(across))


@dataclass(frozen=True)
class _Blocks:
    blocks: tuple[RowBlock, ...]

    def __add__(self, other: "_Blocks") -> "_Blocks":
        return _Blocks(self.blocks + other.blocks)


def stripes_for(
    sample: Sample, numbers: Numbers, is_ordered: Sequence[bool]
) -> tuple[Stripes | None, list[Range]]:
    """Stripes that tell the rows apart, if there are any, and the range of each of the `numbers`.

    The last number is a response. Like rows are kept or left together, so it serves only where
    hardly any are alike; else the rows that are kept would differ by more than chance.
    """
    origins = np.array(
        [x[0] for x in numbers(replace(sample.reader, resampling=None).read(sample.glance))]
    )
    sums, ranges = sample.sum(partial(_moments, numbers, origins), _THINNING)
    means, squares = sums.T / sample.sizes["everyone"]
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    scales = _STRIPES / np.where(spreads > 0, spreads, np.inf)
    for has_response in (True, False):
        stripes = Stripes(numbers, origins + means, scales * [*is_ordered, has_response])
        counts = sample.sum(partial(_cell_counts, stripes), _THINNING)
        limit = counts.mean() * (_EVEN if has_response else _FULLEST)
        if (counts.var() if has_response else counts.max()) < limit:
            return stripes, ranges
    return None, ranges


def thinned(sample: Sample, stripes: Stripes, share: float) -> Sample:
    block = joined(sample.sum(partial(_within, stripes, share), _THINNING).blocks)
    return Sample(sample.table.holding(block), replace(sample.reader, resampling=None, weigh=None))


def _moments(numbers: Numbers, origins: np.ndarray, rows: Rows) -> tuple[np.ndarray, list[Range]]:
    columns = numbers(rows)
    gaps = (x - origin for x, origin in zip(columns, origins, strict=True))
    sums = np.array([(rows.counts @ gap, rows.counts * gap @ gap) for gap in gaps])
    return sums, list(map(Range.of, columns))


def _cell_counts(stripes: Stripes, rows: Rows) -> np.ndarray:
    cells = (stripes.place(rows) * _CELLS).astype(np.intp) % _CELLS
    return np.bincount(cells, rows.block.frequencies, _CELLS)


def _within(stripes: Stripes, share: float, rows: Rows) -> _Blocks:
    """Blanks that were filled in are blank again, since the rows will be read once more."""
    columns = {name: rows.columns[name] for name in rows.reader.names}
    for name in rows.reader.filled:
        x, blank = columns[name], rows.columns[blank_indicator(name)] == 1
        if isinstance(x, Texts):
            columns[name] = Texts(np.where(blank, -1, x.codes), x.levels)
        else:
            columns[name] = np.where(blank, np.nan, x)
    own = replace(rows.block, columns=columns)
    return _Blocks((own.take(stripes.place(rows) < share),))
