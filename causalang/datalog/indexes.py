"""Sets and indexes of rows that are held as columns. Both work on one packed key for each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ID = np.int32
IdColumn = np.ndarray

_WIDEST_TABLE = 27  # bits of key up to which a table may have a place for every key
_SPARSEST_TABLE = 1024  # places in such a table for each key that has been looked up
_SPARSEST_DIRECTORY = 16  # possible keys for each row, up to which they are looked up directly


class Packing(NamedTuple):
    """The bits that each column takes. Rows too wide for a whole number become byte strings."""

    widths: tuple[int, ...]

    @classmethod
    def of(cls, columns: Sequence[IdColumn]) -> "Packing":
        return cls(tuple(int(column.max(initial=0)).bit_length() for column in columns))

    def widened(self, columns: Sequence[IdColumn]) -> "Packing":
        return Packing(tuple(map(max, self.widths, Packing.of(columns).widths)))

    @property
    def bits(self) -> int:
        return sum(self.widths)

    def pack(self, columns: Sequence[IdColumn]) -> np.ndarray:
        if self.bits > 63:
            return np.column_stack(columns).view(f"S{4 * len(columns)}").ravel()
        keys: np.ndarray = columns[0].astype(ID if self.bits < 32 else np.int64)
        for column, width in zip(columns[1:], self.widths[1:], strict=True):
            keys <<= width
            keys |= column
        return keys

    def unpack(self, keys: np.ndarray) -> list[IdColumn]:
        if self.bits > 63:
            return list(keys.view(ID).reshape(-1, len(self.widths)).T)
        columns, shift = [], self.bits
        for width in self.widths:
            shift -= width
            columns.append(((keys >> shift) & ((1 << width) - 1)).astype(ID, copy=False))
        return columns


def firsts(ordered: np.ndarray) -> np.ndarray:
    """Marks the first of each run of equal keys."""
    marks = np.ones(len(ordered), bool)
    marks[1:] = ordered[1:] != ordered[:-1]
    return marks


def _sorted_distinct(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)  # several times faster than np.unique, which hashes
    return keys.compress(firsts(keys))


def distinct(columns: Sequence[IdColumn]) -> list[IdColumn]:
    packing = Packing.of(columns)
    return packing.unpack(_sorted_distinct(packing.pack(columns)))


def grouped(columns: Sequence[IdColumn]) -> tuple[list[IdColumn], np.ndarray]:
    """The distinct rows, and for each row its place among them."""
    packing = Packing.of(columns)
    keys = packing.pack(columns)
    if 1 << packing.bits > 4 * len(keys):
        present, inverse = np.unique(keys, return_inverse=True)
        return packing.unpack(present), inverse
    keys, table = keys.astype(np.intp), np.zeros(1 << packing.bits, bool)
    table[keys] = True
    return packing.unpack(np.flatnonzero(table)), (np.cumsum(table) - 1).take(keys)


def locate(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key is in an array that is sorted and not empty, and whether it is there."""
    places = ordered.searchsorted(keys)
    return places, ordered.take(places, mode="clip") == keys


class KeySet:
    """A set of rows: a table of marks where keys are dense, else a few sorted runs.

    Each run is several times the size of the next, so adding costs a logarithm for each key.
    """

    def __init__(self, arity: int) -> None:
        self.size = 0
        self._packing = Packing((0,) * arity)
        self._runs: list[np.ndarray] = []
        self._table: np.ndarray | None = None
        self._looked_up = 0

    def contains(self, columns: Sequence[IdColumn]) -> np.ndarray:
        keys = self._keys(columns)
        if self._table is not None:
            return self._table.take(keys)
        found = np.zeros(len(keys), bool)
        for run in self._runs:
            found |= locate(run, keys)[1]
        return found

    def add(self, columns: Sequence[IdColumn]) -> list[IdColumn]:
        """Adds the rows, and returns those that were new, each once."""
        keys = self._keys(columns)
        if self._table is not None:
            keys = keys.compress(~self._table.take(keys))
        keys = _sorted_distinct(keys)
        for run in self._runs:
            keys = keys.compress(~locate(run, keys)[1])
        self._insert(keys)
        self.size += len(keys)
        return self._packing.unpack(keys)

    def _insert(self, keys: np.ndarray) -> None:
        if self._table is not None:
            self._table[keys] = True
        elif len(keys):
            while self._runs and len(self._runs[-1]) < 4 * len(keys):
                keys = np.concatenate([self._runs.pop(), keys])
                keys.sort(kind="stable")  # which merges two sorted halves in one pass
            self._runs.append(keys)

    def _keys(self, columns: Sequence[IdColumn]) -> np.ndarray:
        self._looked_up += len(columns[0])
        packing = self._packing.widened(columns)
        bits = packing.bits
        dense = _is_dense(bits, self._looked_up)
        if packing != self._packing or dense != (self._table is not None):
            held = self._runs if self._table is None else [np.flatnonzero(self._table)]
            repacked = [packing.pack(self._packing.unpack(keys)) for keys in held]
            self._packing, self._runs = packing, []
            self._table = np.zeros(1 << bits, bool) if dense else None
            for keys in repacked:
                self._insert(np.sort(keys))
        return packing.pack(columns)


class KeyMap:
    """The last id put under each key, or -1: a table where keys are dense, else sorted runs."""

    def __init__(self) -> None:
        self._packing: Packing | None = None
        self._runs: list[tuple[np.ndarray, IdColumn]] = []
        self._table: IdColumn | None = None  # one more than the id, so that it starts as zeros
        self._looked_up = 0

    def get(self, columns: Sequence[IdColumn]) -> IdColumn:
        keys = self._keys(columns)
        if self._table is not None:
            return self._table.take(keys) - 1
        found = np.full(len(keys), -1, ID)
        for run, values in self._runs:
            places, present = locate(run, keys)
            found[present] = values[places[present]]
        return found

    def put(self, columns: Sequence[IdColumn], values: IdColumn) -> None:
        self._insert(self._keys(columns), values)

    def _insert(self, keys: np.ndarray, values: IdColumn) -> None:
        if self._table is not None:
            self._table[keys] = values + 1  # of repeated keys, numpy assigns the last
        elif len(keys):
            while self._runs and len(self._runs[-1][0]) < 4 * len(keys):
                keys, values = map(
                    np.concatenate, zip(self._runs.pop(), (keys, values), strict=True)
                )
            order = keys.argsort(kind="stable")
            last = order[np.roll(firsts(keys[order]), -1)]
            self._runs.append((keys[last], values[last]))

    def _keys(self, columns: Sequence[IdColumn]) -> np.ndarray:
        self._looked_up += len(columns[0])
        old = self._packing or Packing.of(columns)
        packing = self._packing = old.widened(columns)
        dense = _is_dense(packing.bits + 2, self._looked_up)  # an id takes the room of four marks
        if packing != old or dense != (self._table is not None):
            held = self._runs
            if self._table is not None:
                present = np.flatnonzero(self._table)
                held = [(present, self._table[present] - 1)]
            self._runs, self._table = [], np.zeros(1 << packing.bits, ID) if dense else None
            for keys, values in held:
                self._insert(packing.pack(old.unpack(keys)), values)
        return packing.pack(columns)


def _is_dense(bits: int, looked_up: int) -> bool:
    return bits <= _WIDEST_TABLE and 1 << bits <= _SPARSEST_TABLE * looked_up


class SortedRun:
    """The rows `start:end`, with those of one key side by side."""

    def __init__(self, table: np.ndarray, positions: Sequence[int], start: int, end: int) -> None:
        self.start, self.end = start, end
        key_columns = [table[position, start:end] for position in positions]
        self._packing = Packing.of(key_columns)
        keys = self._packing.pack(key_columns)
        order = keys.argsort()
        self.columns = table[:, start:end].take(order, axis=1)
        self._keys = None
        if 1 << self._packing.bits <= _SPARSEST_DIRECTORY * len(keys):
            self._counts = np.bincount(keys, minlength=1 << self._packing.bits)
        else:
            keys = keys.take(order)
            edges = np.flatnonzero(firsts(keys))
            self._keys, self._counts = keys.take(edges), np.diff(edges, append=len(keys))
        self._starts = np.cumsum(self._counts) - self._counts

    def find(self, columns: Sequence[IdColumn]) -> tuple[np.ndarray, np.ndarray]:
        """For each key, where its rows start in `columns` and how many there are."""
        packing, found = self._packing, None
        if packing.widened(columns) != packing:  # a value too wide to pack is not here
            fits = [c >> width == 0 for c, width in zip(columns, packing.widths, strict=True)]
            found = np.logical_and.reduce(fits)
            columns = [column * found for column in columns]
        places = packing.pack(columns)
        if self._keys is not None:
            places, present = locate(self._keys, places)
            found = present if found is None else found & present
        counts = self._counts.take(places, mode="clip")
        return self._starts.take(places, mode="clip"), counts if found is None else counts * found
