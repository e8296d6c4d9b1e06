"""Tables too large to hold, which are read anew, a block at a time, for every sum over them."""

import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

import numpy as np

from causalang.data.block import RowBlock, Values, add, joined
from causalang.data.cells import Batch, Census, ReadOptions, census_of, sort_cells
from causalang.data.cluster import Cluster, in_order, same
from causalang.data.column import Tally, tally_all
from causalang.data.infer_types import FIRST_CELLS, Decoder, choose_decoder, excerpt_of
from causalang.data.recipe import BlockTransform, Recipe
from causalang.data.spellings import NumberMarks, folded
from causalang.data.table import READING, DataSource, DataTable, Decoded, Wanted
from causalang.data.validation import SavedColumn
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.expr.lineage import Prediction
from causalang.lazy import Deferred
from causalang.messages import Message, Prose

resource = Deferred("resource")  # not on Windows

T = TypeVar("T")

MAX_SCRATCH_BYTES = 50 * 10**9
_SHARE_OF_FREE_DISK = 0.25
WORKING_COPIES = 6  # a method that takes all rows at once makes several copies of them
_ASSUMED_BYTES = 8 * 10**9  # where the system does not say
_CHECKING, _COUNTING = Message("checking"), Message("counting")


class TablePart(Protocol):
    """A piece of a table that is read by itself, here or on a cluster's worker."""

    def batches(self, columns: Collection[str]) -> Iterator[Batch]: ...


class StreamedSource(DataSource):
    """`parts` gives the table's parts for some columns. One may be a lazy Dask value."""

    def __init__(
        self,
        label: Prose,
        options: ReadOptions,
        names: Callable[[], Sequence[str]],
        parts: Callable[[Sequence[str]], Sequence[TablePart]],
        cluster: Cluster,
    ) -> None:
        super().__init__(label, options.counts, options.dates)
        self.may_have_codes = not options.lists_all_missing
        self.parts = parts
        self.cluster = cluster
        self._names = names
        self._options = options
        self._decoders: dict[tuple[str, str | None], Decoder] = {}

    @cached_property
    def names(self) -> Sequence[str]:
        return self._names()

    @cached_property
    def rows(self) -> np.ndarray:
        count = sum(map(len, self.here([], _COUNTING)))
        check_fits(count, 1, self.label)
        return np.arange(1, count + 1)

    def first_cells(self, column: str) -> Iterable[bytes]:
        for batch in filter(len, self.here([column], READING)):
            return batch.columns[column][:FIRST_CELLS] if batch.columns[column].is_text else ()
        return ()

    def decode(self, column: str, declared: str | None) -> Decoded:
        check_fits(len(self.rows), len(self._decoded) + 1, self.label)
        decoders = self.decoders({column: declared})
        reader = _Reader(decoders, BlockTransform({column: tree.Name(column)}, (), None, {}))
        blocks = list(reader.blocks(self.here([column], READING)))
        return Decoded(
            joined(blocks)[column] if blocks else np.empty(0), decoders[column].spellings
        )

    def table(self, recipe: Recipe | None = None, cluster: Cluster = None) -> DataTable:
        """`fitted` and `residual` need all the rows at once."""
        bound = (*recipe.bindings.values(), *recipe.filters) if recipe else ()
        whole = any(isinstance(part, Prediction) for expr in bound for part in tree.walk(expr))
        return (DataTable if whole else StreamedTable)(self, recipe, cluster)

    def excerpt(self, count: int) -> DataSource:
        return excerpt_of(self, next(filter(len, self.here(self.names, _CHECKING))), count)

    def spellings(self, column: str, declared: str | None) -> dict[float, str]:
        return self.decoders({column: declared})[column].spellings

    def decoders(self, wanted: Wanted) -> dict[str, Decoder]:
        """How to read each column, which is settled once for all the parts."""
        if new := [column for column in wanted if (column, wanted[column]) not in self._decoders]:
            for column, census in self._count(new, False, None).items():
                self._decoders[column, wanted[column]] = self._choose(
                    column, wanted[column], census
                )
        return {column: self._decoders[column, wanted[column]] for column in wanted}

    def settled(self, wanted: Wanted) -> dict[str, Decoder | None]:
        """How to read each column, as far as that is known without a pass. Categories need one."""
        self.decoders({column: kind for column, kind in wanted.items() if kind == "categorical"})
        return {column: self._decoders.get((column, wanted[column])) for column in wanted}

    def found_plain(self, wanted: Wanted) -> None:
        for key in wanted.items():
            self._decoders.setdefault(key, Decoder())

    def here(self, columns: Sequence[str], label: Prose) -> Iterator[Batch]:
        """The batches, read in this process."""
        for part in in_order(same, self.parts(columns), None, label):
            yield from part.batches(columns)

    def _choose(self, column: str, declared: str | None, census: Census) -> Decoder:
        return choose_decoder(
            SavedColumn(column, self._options, lambda: self.here([column], _CHECKING)),
            declared,
            cache(lambda *how: self._count([column], *how)[column] if any(how) else census),
            self.notify,
        )

    def _count(
        self, columns: Sequence[str], as_words: bool, marks: NumberMarks | None
    ) -> dict[str, Census]:
        count = partial(_census_of_part, columns, as_words, marks)
        return reduce(add, in_order(count, self.parts(columns), self.cluster, _CHECKING))


def _census_of_part(
    columns: Sequence[str], as_words: bool, marks: NumberMarks | None, part: TablePart
) -> dict[str, Census]:
    total = {column: Census() for column in columns}
    for batch in part.batches(columns):
        for column in columns:
            if batch.value_labels.get(column):
                problem = Message(
                    "{file} has value labels, which are read from one file at a time",
                    file=batch.label,
                )
                raise CausalError(
                    "unreadable-file", problem, Message("append the files into one first")
                )
            total[column] += census_of(sort_cells(batch, column, as_words, marks), batch.options)
    return total


class _NotPlain(Exception):
    """A column that was taken to hold plain numbers does not."""


@dataclass(frozen=True)
class _Reader:
    """Turns batches into the table's blocks, wherever it is sent.

    A column with no decoder yet is taken to hold plain numbers.
    """

    decoders: Mapping[str, Decoder | None]
    transform: BlockTransform

    def blocks(self, batches: Iterable[Batch]) -> Iterator[RowBlock]:
        for batch in filter(len, batches):
            columns = {column: self._decode(batch, column) for column in self.decoders}
            yield from filter(
                len, self.transform(RowBlock(columns, batch.rows, batch.label)).pieces()
            )

    def _decode(self, batch: Batch, column: str) -> Values:
        if decoder := self.decoders[column]:
            return decoder(sort_cells(batch, column, decoder.as_words, decoder.marks))
        cells = sort_cells(batch, column)
        if not cells.is_plain or batch.value_labels.get(column):
            raise _NotPlain
        return cells.numbers

    def sum(
        self, function: Callable[[RowBlock], T], add: Callable[[T, T], T], part: TablePart
    ) -> list[T] | _NotPlain:
        """The part's total as a list of one, or of none where it has no kept rows."""
        values = map(function, self.blocks(part.batches(list(self.decoders))))
        try:
            return [reduce(add, values, first) for first in values]
        except _NotPlain as surprise:
            return surprise  # raised on a worker, it would be logged there as a failure


def _totals(results: Iterable[list[T] | _NotPlain]) -> Iterator[T]:
    for result in results:
        if isinstance(result, _NotPlain):
            raise result
        yield from result


class StreamedTable(DataTable):
    streamed = True
    source: StreamedSource

    @cached_property
    def size(self) -> int:
        return self._extent[1]

    def read(self, names: Iterable[str]) -> RowBlock:
        names = list(names)
        check_fits(self._extent[0], len(names), self.label)
        whole = joined(list(self.blocks(names)))
        return replace(whole, rows=np.arange(1, len(whole) + 1), label=self.label)

    def head(self, names: Iterable[str], count: int) -> RowBlock:
        blocks: list[RowBlock] = []
        for block in self.blocks(names):
            blocks.append(block.take(slice(count - sum(map(len, blocks)))))
            if sum(map(len, blocks)) == count:
                break
        return joined(blocks)

    def blocks(self, names: Iterable[str], label: Prose = READING) -> Iterable[RowBlock]:
        reader = self._reader(names)
        assert self.size  # which refuses a table with no rows
        return reader.blocks(self.source.here(list(reader.decoders), label))

    def sum(
        self,
        function: Callable[[RowBlock], T],
        names: Iterable[str],
        label: Prose = READING,
        add: Callable[[T, T], T] = add,
    ) -> T:
        return self._sum(self._reader(names), function, label, add)

    @cached_property
    def _extent(self) -> tuple[int, int]:
        """The numbers of kept rows and of units."""
        return self.sum(_extent_of, [], _COUNTING)

    def _sum(
        self,
        reader: _Reader,
        function: Callable[[RowBlock], T],
        label: Prose,
        add: Callable[[T, T], T],
    ) -> T:
        parts = self.source.parts(list(reader.decoders))
        results = in_order(partial(reader.sum, function, add), parts, self.source.cluster, label)
        totals = _totals(results)
        for first in totals:
            return reduce(add, totals, first)
        raise self.recipe.no_rows(self.label)

    def _tallies(self, whole: dict[str, bool]) -> dict[str, Tally]:
        transform, wanted = self._plan(list(whole), self.recipe.filters)
        count = partial(tally_all, whole)
        try:  # most columns are plain numbers, and then this one pass checks them too
            found = self._sum(
                _Reader(self.source.settled(wanted), transform), count, _CHECKING, add
            )
        except _NotPlain:
            return self._sum(
                _Reader(self.source.decoders(wanted), transform), count, _CHECKING, add
            )
        self.source.found_plain(wanted)
        return found

    def _reader(self, names: Iterable[str]) -> _Reader:
        names = list(names)
        transform, wanted = self._plan(names, self.recipe.filters)
        levels = {column.name: column.levels for column in self.columns(names) if column.is_text}
        return _Reader(self.source.decoders(wanted), replace(transform, levels=levels))


def _extent_of(block: RowBlock) -> tuple[int, int]:
    return len(block), block.size


def only(saved: Mapping[str, T], columns: Collection[str], label: Prose) -> dict[str, T]:
    """Files of one table may order their columns differently, or spell them in another case."""
    found = {}
    for column in columns:
        near = [column]
        if column not in saved:
            near = [name for name in saved if folded(name) == folded(column)]
        if len(near) != 1:
            problem = Message(
                "{file} has no column {column:name}, which the first file has",
                file=label,
                column=column,
            )
            raise CausalError(
                "missing-column", problem, Message("name only files with the same columns")
            )
        found[column] = saved[near[0]]
    return found


class Scratch:
    """A file with no name, which only this process can read and which ends with it."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._room = 0.0

    def put(self, value: object) -> int:
        """Where the value now is. Raises OSError when there is no room."""
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            free = shutil.disk_usage(tempfile.gettempdir()).free
            self._room = min(MAX_SCRATCH_BYTES, _SHARE_OF_FREE_DISK * free)
        offset = self._file.seek(0, 2)
        if offset > self._room:
            raise OSError
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return offset

    def get(self, offset: int) -> Any:
        assert self._file
        self._file.seek(offset)
        return pickle.load(self._file)


class CachedPart:
    """Parsing text is slow, so a file is parsed once, into the scratch file if it has room."""

    def __init__(self, read: Callable[..., Iterator[Batch]], label: str, scratch: Scratch) -> None:
        self._read = read
        self._label = Message("parsing {file}", file=label)
        self._scratch = scratch

    def batches(self, columns: Collection[str]) -> Iterator[Batch]:
        if not self._stored:
            yield from self._read(columns)
        for offset, places in self._stored:
            batch = self._scratch.get(offset)
            chosen = only(places, columns, batch.label)
            yield replace(batch, columns={n: self._scratch.get(at) for n, at in chosen.items()})

    @cached_property
    def _stored(self) -> list[tuple[int, dict[str, int]]]:
        """Where each batch is, and each of its columns."""
        put = self._scratch.put
        try:
            return [
                (put(replace(batch, columns={})), {n: put(c) for n, c in batch.columns.items()})
                for batch in track(self._read(), None, self._label)
            ]
        except OSError:
            return []


def memory_bytes() -> int:
    """The least of the machine's memory, the container's and the process's."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(ValueError, OSError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(ImportError):
        limits += [
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        ]
    return min((limit for limit in limits if limit > 0), default=_ASSUMED_BYTES)


def check_fits(rows: int, columns: int, label: Prose) -> None:
    needed, memory = 8 * rows * (columns + 1) * WORKING_COPIES, memory_bytes()
    if needed > memory:
        problem = Message(
            "this needs all {n:# row|# rows} of {table} in memory at once, and they will not fit: "
            "it would take about {needed:.1f} GB, of {memory:.1f} GB",
            n=rows,
            table=label,
            needed=needed / 1e9,
            memory=memory / 1e9,
        )
        hint = Message(
            "`keep` fewer rows, or use a method that reads in blocks: difference, ipw, regression, "
            "aipw, cuped or iv"
        )
        raise CausalError("limit", problem, hint)
