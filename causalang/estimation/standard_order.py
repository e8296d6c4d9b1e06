"""A table's rows, or its clusters, in an order that depends only on what they hold.

Rows are sorted, and equal ones merged. Where they are too many to sort at once, they are first
dealt into heaps on disk by a digest of their values, which keeps equal rows together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from causalang.data.block import RowBlock, add, joined
from causalang.data.cluster import in_order
from causalang.data.streaming import Scratch, check_fits
from causalang.data.table import READING, ArraySource, DataTable
from causalang.dsl.errors import CausalError
from causalang.estimation.sample import cluster_keys
from causalang.estimation.subgroups import MOST_SORTED
from causalang.expr.coding import keys_of
from causalang.expr.columns import Texts
from causalang.messages import Message, Prose
from causalang.stats.bootstrap import digests_of_rows, ranks_of_rows
from causalang.stats.codes import scrambled
from causalang.stats.sandwich import ClusterSums

T = TypeVar("T")
_HEAP = 500_000  # rows


class Ordered(NamedTuple):
    """A table to draw from. Where it has clusters, their sorted `keys`, and the place of each."""

    table: DataTable
    keys: np.ndarray | None = None
    places: np.ndarray | None = None


def in_standard_order(table: DataTable, names: Sequence[str], cluster: str | None) -> Ordered:
    """Rows are sorted by the first of the `names`, then by the next. The cluster is not among
    them."""
    height, read = table.sum(len, []), [*names, cluster] if cluster else list(names)
    if height > MOST_SORTED and cluster:
        marks = table.sum(lambda block: _marks(digests_of_rows, names, cluster, block), read)
        return Ordered(table, *_by_marks(marks))
    if height > MOST_SORTED:
        return Ordered(_Dealt(table, names, -(-height // _HEAP)))
    block = table.read(read)
    if cluster:
        marks = _marks(ranks_of_rows, names, cluster, block)
        return Ordered(table.holding(block), *_by_marks(marks))
    return Ordered(table.holding(_merged(block)))


def _content(block: RowBlock, names: Iterable[str]) -> list[np.ndarray]:
    columns = [keys_of(block[name]) for name in names]
    return columns if block.sampling is None else [*columns, block.sampling]


def _merged(block: RowBlock, first: int = 1) -> RowBlock:
    """The different rows in order, with their counts, and numbered from `first`."""
    ranks = ranks_of_rows(_content(block, block.columns), len(block))
    counts = np.bincount(ranks, block.frequencies)
    one_each = np.empty(len(counts), np.intp)
    one_each[ranks] = np.arange(len(block))
    numbers = np.arange(first, first + len(counts), dtype=np.int64)
    return replace(block.take(one_each), rows=numbers, label="", weights=counts)


def _marks(
    number: Callable[[Sequence[np.ndarray], int], np.ndarray],
    names: Sequence[str],
    cluster: str,
    block: RowBlock,
) -> ClusterSums:
    """Sums that tell clusters with different rows apart. They are whole, so exact in any order."""
    bits = scrambled(number(_content(block, names), len(block)) + 1.0)
    pieces = bits.astype("<u8", copy=False).view("<u2").reshape(-1, 4)
    return ClusterSums.of(pieces.astype(float), block.frequencies, cluster_keys(block, cluster))


def _by_marks(marks: ClusterSums) -> tuple[np.ndarray, np.ndarray]:
    keys, sums = marks.with_keys()
    return keys, np.argsort(np.lexsort(sums.T))


class _Dealt(DataTable):
    """The merged rows of each heap in turn, which are kept in a scratch file."""

    streamed = True

    def __init__(self, table: DataTable, names: Sequence[str], heaps: int) -> None:
        super().__init__(
            ArraySource(dict.fromkeys(names, ()), label=table.label), None, table.cluster
        )
        self._columns = {column.name: column for column in table.columns(names)}
        self.counted, self.weighted, self.size = True, table.weighted, table.size
        self._scratch, self._height = Scratch(), 0
        self._offsets: list[int] = []
        dealt = Scratch()
        try:
            for heap in filter(None, _deal(map(_as_numbers, table.blocks(names)), heaps, dealt)):
                # A heap may be large, but only for rows that repeat.
                runs = _in_runs(map(dealt.get, heap), 2 * _HEAP)
                rows = reduce(lambda some, more: joined([_merged(some), more]), runs)
                self._store(_merged(rows, self._height + 1))
        except OSError:
            problem = Message("there is no room on disk to put the rows in order for the bootstrap")
            advice = Message("leave out `bootstrap` for the analytic error")
            raise CausalError("limit", problem, advice) from None

    def _store(self, block: RowBlock) -> None:
        self._offsets += map(self._scratch.put, block.pieces())
        self._height += len(block)

    def blocks(self, names: Iterable[str], label: Prose = READING) -> Iterable[RowBlock]:
        columns = self.columns(names)
        for block in map(self._scratch.get, self._offsets):
            held = {
                c.name: Texts(block[c.name], c.levels) if c.is_text else block[c.name]
                for c in columns
            }
            yield replace(block, columns=held)

    def read(self, names: Iterable[str]) -> RowBlock:
        names = list(names)
        check_fits(self._height, len(names), self.label)
        return joined(list(self.blocks(names)))

    def sum(
        self,
        function: Callable[[RowBlock], T],
        names: Iterable[str],
        label: Prose = READING,
        add: Callable[[T, T], T] = add,
    ) -> T:
        blocks = self.blocks(names)
        return reduce(add, in_order(function, blocks, self.cluster, label, len(self._offsets)))


def _as_numbers(block: RowBlock) -> RowBlock:
    """So that the levels of a text are not stored with each piece of it."""
    columns = {name: keys_of(values) for name, values in block.columns.items()}
    return replace(block, columns=columns, weights=block.frequencies)


def _deal(blocks: Iterable[RowBlock], heaps: int, scratch: Scratch) -> list[list[int]]:
    """Where the pieces of each heap are."""
    offsets: list[list[int]] = [[] for _ in range(heaps)]
    for run in _in_runs(blocks, _HEAP):
        homes = (digests_of_rows(_content(run, run.columns), len(run)) % heaps).astype(np.intp)
        ends = np.bincount(homes, minlength=heaps).cumsum()
        for heap, rows in zip(offsets, np.split(np.argsort(homes), ends), strict=False):
            heap += [scratch.put(run.take(rows))] if len(rows) else []
    return offsets


def _in_runs(blocks: Iterable[RowBlock], height: int) -> Iterator[RowBlock]:
    """The blocks, joined until they have so many rows."""
    run: list[RowBlock] = []
    for block in blocks:
        run.append(block)
        if sum(map(len, run)) >= height:
            yield joined(run)
            run = []
    if run:
        yield joined(run)
