"""The samples of a table's cells, without a pass over all the rows for each.

One pass gives every cell its census and the shape of its outcome, which is all that plain means
need. A cell that is asked for more reads its own rows, which are sorted out once for all the cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from math import prod
from typing import NamedTuple

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.column import Column
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.cells import TableCell
from causalang.estimation.estimands import Group
from causalang.estimation.sample import FewValues, FirstRows, Reader, Sample, SampleCounts
from causalang.expr.coding import keys_of
from causalang.expr.columns import is_missing
from causalang.expr.quantities import Arithmetic, Quantity, variables_in
from causalang.messages import Message
from causalang.stats.codes import Runs
from causalang.stats.power_sums import Moments, PowerSums

MOST_SORTED = 5_000_000  # rows of a streamed table that are ever held at once
_WORTH_SORTING = 8  # cells
_WIDEST_LOOKUP = 4096
_Summary = tuple[SampleCounts, dict[Group, Moments]]


class Subgroups:
    """Those of a quantity's `cells`, by the variables after its bar."""

    def __init__(self, table: DataTable, quantity: Quantity, cells: Sequence[TableCell]) -> None:
        by = () if isinstance(quantity, Arithmetic) else quantity.by
        names = [expr for expr in by if isinstance(expr, tree.Name)]
        self._by = names if len(names) == len(by) else []
        self._table, self._cells = table, cells
        self._read = lru_cache(maxsize=1)(table.read)  # or files would be read for each cell
        self._summaries: list[tuple[tuple[object, ...], list[_Summary]]] = []

    def sample(self, cell: TableCell, reader: Reader, needs_rows: bool) -> Sample:
        """`reader` has the cell among its conditions."""
        rows = partial(self._table_for, cell, reader.names)
        if not needs_rows and (summary := self._summary(cell, reader)):
            return _Summarised(self._table, rows, reader, *summary)
        return Sample.weighted(rows(), reader)

    @cached_property
    def _layout(self) -> "_Layout":
        axes = []
        for column in self._table.columns(variables_in(self._by)):
            labels = dict.fromkeys(cell[column.name] for cell in self._cells)
            axes.append(_Axis.of(column, list(labels)))
        return _Layout(tuple(axes))

    def _summary(self, cell: TableCell, reader: Reader) -> _Summary | None:
        own = tuple(tree.equals(name, cell[name.name]) for name in self._by)
        is_plain = not (reader.cluster or reader.numeric or reader.filled or self._table.weighted)
        if not (own and is_plain and reader.outcomes and reader.given[-len(own) :] == own):
            return None
        key = reader.required, reader.outcomes, reader.given[: -len(own)], reader.arms, reader.names
        found = next((found for known, found in self._summaries if known == key), None)
        if found is None:
            found = self._summarise(replace(reader, given=key[2]), reader.names)
            self._summaries.append((key, found))
        return found[self._layout.place(cell)] if found else None

    def _summarise(self, reader: Reader, names: list[str]) -> list[_Summary]:
        layout = self._layout
        reader = replace(reader, required=(*reader.required, *layout.names))
        try:
            total = self._table.sum(partial(_totals, layout, reader), names, Message("estimating"))
        except CausalError:  # the cell that has the row will say so
            return []
        return _summaries(layout, reader.groups, total)

    def _table_for(self, cell: TableCell, names: Sequence[str]) -> DataTable:
        """A table with all the rows that can be in the cell."""
        if self._sorted is None:
            return self._table
        own, unknown = self._sorted
        rows = np.concatenate([own[self._layout.place(cell)], unknown])
        block = self._read(tuple(names))
        return self._table.holding(block.take(rows if len(rows) else slice(1)))  # none is empty

    @cached_property
    def _sorted(self) -> tuple[list[np.ndarray], np.ndarray] | None:
        """The rows of each cell, and those that lack one of its variables."""
        table = self._table
        if not self._by or len(self._cells) < _WORTH_SORTING:
            return None
        if table.streamed and table.sum(len, []) > MOST_SORTED:
            return None
        layout = self._layout
        block = table.read(layout.names)
        codes = np.where(block.complete(), layout.codes(block), layout.size)
        runs = Runs.of(codes, layout.size + 1)
        *own, unknown = np.split(runs.order, runs.lengths.cumsum()[:-1])
        return own, unknown


class _Summarised(Sample):
    """A sample whose census is known, and whose rows are found only if they are asked for."""

    def __init__(
        self,
        whole: DataTable,
        find: Callable[[], DataTable],
        reader: Reader,
        census: SampleCounts,
        shapes: dict[Group, Moments],
    ) -> None:
        self._all, self._find, self.reader, self.shapes = whole, find, reader, shapes
        self.census = census._replace(first=_FirstLater(find, reader) if census.height else None)

    @cached_property
    def table(self) -> DataTable:  # type: ignore[override]
        return self._find()

    def column(self, name: str) -> Column:
        return self._all.column(name)


class _FirstLater(FirstRows):
    def __init__(self, find: Callable[[], DataTable], reader: Reader) -> None:
        self._find, self._reader = find, reader

    @cached_property
    def block(self) -> RowBlock:  # type: ignore[override]
        first = Sample(self._find(), self._reader).census.first
        assert first
        return first.block


@dataclass(frozen=True)
class _Axis:
    """One variable of the cells. A blank, if it has any, comes after its levels."""

    name: str
    places: dict[object, int]  # of the levels, as a cell spells them
    keys: np.ndarray  # and those in order, as the blocks hold them
    has_blanks: bool
    lookup: np.ndarray | None  # for each whole number from the first key on

    @staticmethod
    def of(column: Column, labels: Sequence[object]) -> "_Axis":
        keys = np.arange(len(labels)) if column.is_text else np.array([*map(column.level, labels)])
        is_close = keys[-1] - keys[0] < _WIDEST_LOOKUP and not (keys % 1).any()
        lookup = np.searchsorted(keys, np.arange(keys[0], keys[-1] + 1)) if is_close else None
        places = {label: place for place, label in enumerate(labels)}
        return _Axis(column.name, places, keys, bool(column.missing), lookup)

    @property
    def size(self) -> int:
        return len(self.keys) + self.has_blanks

    def codes(self, block: RowBlock) -> np.ndarray:
        keys, first = keys_of(block[self.name]), self.keys[0]
        blank = is_missing(block[self.name]) if self.has_blanks else None
        keys = keys if blank is None else np.where(blank, first, keys)
        if self.lookup is None:
            codes = np.searchsorted(self.keys, keys)
        else:
            codes = (keys - first if first else keys).astype(np.int32)
            codes = codes if len(self.lookup) == len(self.keys) else self.lookup.take(codes)
        return codes if blank is None else np.where(blank, len(self.keys), codes)


@dataclass(frozen=True)
class _Layout:
    """Numbers every combination of the variables' levels and blanks."""

    axes: tuple[_Axis, ...]

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    @cached_property
    def size(self) -> int:
        return prod(axis.size for axis in self.axes)

    def place(self, cell: TableCell) -> int:
        place = 0
        for axis in self.axes:
            place = place * axis.size + axis.places[cell[axis.name]]
        return place

    def codes(self, block: RowBlock) -> np.ndarray:
        codes = self.axes[0].codes(block)
        for axis in self.axes[1:]:
            codes = codes * axis.size + axis.codes(block)
        return codes

    def units(self, block: RowBlock) -> np.ndarray:
        return np.bincount(self.codes(block), block.frequencies, self.size)

    def with_blanks(self, units: np.ndarray) -> np.ndarray:
        """Adds to each combination those that differ from it only by blanks."""
        units = units.reshape([axis.size for axis in self.axes])
        for position, axis in enumerate(self.axes):
            units = units + units.take([-1], position) if axis.has_blanks else units
        return units.ravel()


@dataclass(frozen=True)
class _FewValues:
    """A column of values for each cell, or NaN: its ends, and one between if it has any."""

    values: np.ndarray

    def __add__(self, other: "_FewValues") -> "_FewValues":
        both = _FewValues(np.concatenate([self.values, other.values]))
        return both.three() if len(both.values) > 64 else both

    def three(self) -> "_FewValues":
        low, high = np.fmin.reduce(self.values), np.fmax.reduce(self.values)
        between = np.where((self.values > low) & (self.values < high), self.values, np.nan)
        return _FewValues(np.array([low, high, np.fmax.reduce(between)]))


class _Totals(NamedTuple):
    """For each place in a layout. Where there are arms, `powers` has three groups to a place: those
    in neither arm, the treated and the controls."""

    powers: PowerSums
    values: _FewValues
    heights: np.ndarray | None  # where rows have counts
    lacking: np.ndarray | None = None  # as in `Rows`
    dropped: dict[Group, np.ndarray] | None = None
    missing: dict[str, np.ndarray] | None = None


def _totals(layout: _Layout, reader: Reader, block: RowBlock) -> _Totals:
    rows, width = reader.read(block), 3 if reader.arms else 1
    codes, y, weights = layout.codes(rows.block), rows.y, rows.block.weights
    heights = None if weights is None else np.bincount(codes, None, layout.size)
    if reader.arms:
        treated, control = (reader.member(rows.block, arm).view(np.uint8) for arm in reader.groups)
        codes *= width
        codes += treated + 2 * control
    runs = Runs.of(codes, layout.size * width)
    y, weights = y.take(runs.order), None if weights is None else weights.take(runs.order)
    lows, highs = runs.reduce(np.minimum, y), runs.reduce(np.maximum, y)
    powers = PowerSums.of_runs(y, weights, runs, lows)
    values = np.where(runs.lengths, [lows, highs, _thirds(y, runs, powers, highs)], np.nan)
    values = values.reshape(3, -1, width).transpose(0, 2, 1).reshape(3 * width, -1)
    total = _Totals(powers, _FewValues(values), heights)
    if (lost := rows.left_out) is None:
        return total
    groups: dict[Group, None] = dict.fromkeys(("everyone", *reader.groups))
    return total._replace(
        lacking=layout.units(block.take(rows.lacking)),
        dropped={group: layout.units(lost.take(reader.member(lost, group))) for group in groups},
        missing={name: layout.units(lost.take(is_missing(lost[name]))) for name in lost.columns},
    )


def _thirds(y: np.ndarray, runs: Runs, powers: PowerSums, highs: np.ndarray) -> np.ndarray:
    """For each group that has a value between its ends, some number between them."""
    lows, (_, totals, squares, *_) = powers.origins, powers.sums
    with np.errstate(all="ignore"):
        # Values at the ends alone have the greatest spread that their mean allows.
        has_third = squares < 0.999 * (highs - lows) * totals
        thirds = np.where(has_third & np.isfinite(squares), lows + squares / totals, np.nan)
    is_doubtful = (highs > lows) & ~((thirds > lows) & (thirds < highs))
    if is_doubtful.any() and len(FewValues.of(y)) > 2:
        codes = np.arange(len(lows)).repeat(runs.lengths)
        between = np.flatnonzero((y > lows.take(codes)) & (y < highs.take(codes)))
        thirds[codes[between]] = y[between]
    return thirds


def _summaries(layout: _Layout, groups: Sequence[Group], total: _Totals) -> list[_Summary]:
    shapes, dropped, missing = total.powers.shapes(), total.dropped or {}, total.missing or {}
    width, undecided = len(shapes) // layout.size, np.zeros(layout.size)
    if total.lacking is not None:
        undecided = layout.with_blanks(total.lacking) - dropped["everyone"]
    summaries = []
    for place, values in enumerate(total.values.three().values.T.tolist()):
        own = shapes[place * width : (place + 1) * width]
        by_group = dict(zip(groups, own[-len(groups) :], strict=True))
        sizes: dict[Group, float] = {"everyone": sum(shape.units for shape in own)}
        sizes |= {group: shape.units for group, shape in by_group.items()}
        has_lost = dropped and dropped["everyone"][place]
        census = SampleCounts(
            sizes,
            sizes,
            {group: round(units[place]) for group, units in dropped.items() if has_lost},
            {name: round(units[place]) for name, units in missing.items() if has_lost},
            round(undecided[place]),
            round(sizes["everyone"] if total.heights is None else total.heights[place]),
            FewValues(tuple(sorted({value for value in values if value == value}))),
            None,
        )
        summaries.append((census, by_group))
    return summaries
