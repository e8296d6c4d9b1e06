"""A set of facts that only grows, and can be read by rows or by columns.

numpy is fast for many rows at once, and slow for a recursion that finds one fact a round. So a
relation keeps its facts, in the order in which they came, both as tuples in dictionaries and as
columns. Each form is brought up to date only when it is read.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, count, filterfalse, groupby
from operator import itemgetter
from typing import Any

import numpy as np

from causalang.datalog.indexes import ID, IdColumn, KeySet, SortedRun, distinct, grouped
from causalang.datalog.limits import MAX_VALUES, Exhausted
from causalang.datalog.program import Facts, NumberedPairs, Predicate
from causalang.datalog.terms import LARGEST_WHOLE, Term, sort_key
from causalang.messages import Message

IdRow = tuple[int, ...]
Lookup = Callable[[IdRow], Sequence[IdRow] | None]

FEW_ROWS = 40  # up to which a loop over rows beats numpy
_ROWS_PER_CALL = 100  # that can be made into tuples in the time that one use of numpy wastes
_MOST_TUPLES = 1_000_000  # tuples take twenty times the memory of columns
_SAMPLE = 200
_EMPTY_SET = 8  # takes about as much time and memory as so many numbers

_clock = count()


def picker(places: Sequence[int]) -> Callable[[Any], Any]:
    """A function from a tuple to the tuple of its entries at these places."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Ids(dict[Term, int]):
    """Terms as the whole numbers that relations hold.

    `ids[term]` is the term's number, a new one if need be, and `ids.terms` leads back.
    """

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self.bulk = 0  # how many values are held, with a set counting as several
        self._numbers = np.empty(0)
        self._numbered = 0

    def __missing__(self, term: Term) -> int:
        self.bulk += _EMPTY_SET + len(term) if type(term) is frozenset else 1
        if self.bulk > MAX_VALUES:
            raise Exhausted(Message("this makes more than {n:,} values", n=MAX_VALUES))
        number = self[term] = len(self.terms)
        self.terms.append(term)
        return number

    def column(self, terms: Iterable[Term]) -> IdColumn:
        return np.fromiter(map(self.__getitem__, terms), ID)

    def of_names(self, names: Collection[str]) -> IdColumn:
        """As `column`, for distinct names of which many may be new."""
        new, start = list(filterfalse(self.__contains__, names) if self else names), len(self.terms)
        self.update(zip(new, count(start)))
        self.terms += new
        self.bulk += len(new)
        return (
            np.arange(start, len(self.terms), dtype=ID)
            if len(new) == len(names)
            else self.column(names)
        )

    def numbers(self, column: IdColumn) -> np.ndarray:
        """The terms as floats, with NaN for any that a float does not hold exactly."""
        done, count = self._numbered, len(self.terms)
        if count > len(self._numbers):
            self._numbers = np.concatenate([self._numbers[:done], np.empty(2 * count - done)])
        self._numbers[done:count] = [
            term if isinstance(term, int | float) and abs(term) < LARGEST_WHOLE else np.nan
            for term in self.terms[done:]
        ]
        self._numbered = count
        return self._numbers.take(column)

    def of_numbers(self, numbers: np.ndarray) -> IdColumn:
        whole, least = numbers.astype(np.int64), numbers.min()
        if numbers.max() - least < len(numbers) and (whole == numbers).all():  # no need to sort
            (offsets,), inverse = grouped([(whole - int(least)).astype(ID)])
            return self.column((offsets.astype(np.int64) + int(least)).tolist())[inverse]
        values, inverse = np.unique(numbers, return_inverse=True)
        return self.column(int(x) if x.is_integer() else x for x in values.tolist())[inverse]

    def ranked(self, column: IdColumn) -> tuple[list[Term], np.ndarray]:
        """The distinct terms of a column in order, and each row's place among them."""
        (present,), inverse = grouped([column])
        terms = [self.terms[number] for number in present.tolist()]
        keys: list[Any] = terms if set(map(type, terms)) == {str} else list(map(sort_key, terms))
        order = sorted(range(len(terms)), key=keys.__getitem__)
        return [terms[place] for place in order], np.argsort(order)[inverse]


class Relation:
    def __init__(self, arity: int, predicate: Predicate | None = None) -> None:
        self.arity = arity
        self.predicate = predicate  # whose facts these are, if anyone's
        self.clear()

    def clear(self) -> None:
        arity = self.arity
        self.size = 0
        self._rows: list[IdRow] = []
        self._places: dict[IdRow, int] = {}
        self._lookups: dict[tuple[int, ...], tuple[dict[IdRow, list[IdRow]], list[int]]] = {}
        self._credit = _ROWS_PER_CALL
        self._table = np.empty((arity, 0), ID)
        self._tabled = 0
        self._members = KeySet(arity)
        self._indexes: dict[tuple[int, ...], list[SortedRun]] = {}
        self._sizes: list[int] = []  # after each addition
        self._times: list[int] = []

    def load(self) -> None:
        """Makes sure that every fact is here, before they are read without a key."""

    def favours_rows(self, reads: int) -> bool:
        """Whether to read by rows. Tuples are made once small reads have wasted as much time."""
        if reads > FEW_ROWS or self.size > _MOST_TUPLES:
            return False
        if self.size - len(self._rows) <= self._credit:
            return True
        self._credit += _ROWS_PER_CALL
        return False

    def rows(self) -> list[IdRow]:
        done = len(self._rows)
        if done < self.size:
            self._rows += zip(*self._table[:, done : self.size].tolist(), strict=True)
            self._credit = _ROWS_PER_CALL
        return self._rows

    def _placed(self) -> dict[IdRow, int]:
        if (done := len(self._places)) < self.size:
            self._places.update(zip(self.rows()[done:], count(done)))
        return self._places

    def lookup(self, positions: tuple[int, ...]) -> Lookup:
        """A function from the values at these positions to the rows that have them, if any do."""
        if len(positions) == self.arity:
            self._placed()
            return self._itself
        if positions not in self._lookups:
            self._lookups[positions] = ({}, [0])
        by_key, done = self._lookups[positions]
        if done[0] < self.size:
            key_of = picker(positions)
            for row in self.rows()[done[0] :]:
                by_key.setdefault(key_of(row), []).append(row)
            done[0] = self.size
        return by_key.get

    def _itself(self, row: IdRow) -> Sequence[IdRow] | None:
        return (row,) if row in self._places else None

    def add_rows(self, new: Iterable[IdRow]) -> None:
        places, rows = self._placed(), self._rows
        for row in new:
            if row not in places:
                places[row] = len(rows)
                rows.append(row)
        self._grow_to(len(rows))

    def table(self) -> np.ndarray:
        """A row of the array for each column of the relation."""
        if self._tabled < self.size:
            self._append(np.array(self._rows[self._tabled :], ID).T, self.size - self._tabled)
        return self._table[:, : self.size]

    def runs(self, positions: tuple[int, ...], end: int) -> list[SortedRun]:
        """An index of at least the first `end` rows, for joins.

        Each run is several times the size of the next, so that no row is sorted often.
        """
        runs = self._indexes.setdefault(positions, [])
        start = runs[-1].end if runs else 0
        if start < end:
            while runs and start - runs[-1].start < 4 * (end - start):
                start = runs.pop().start
            runs.append(SortedRun(self.table(), positions, start, end))
        return list(runs)

    def members(self) -> KeySet:
        if self._members.size < self.size:
            self._members.add(list(self.table()[:, self._members.size :]))
        return self._members

    def add_columns(self, columns: Sequence[IdColumn], all_new: bool = False) -> None:
        self.table()
        new = columns if all_new else self.members().add(columns)
        self._append(new, len(new[0]))
        self._grow_to(self._tabled)

    def _append(self, columns: Iterable[IdColumn], length: int) -> None:
        start, end = self._tabled, self._tabled + length
        if end > self._table.shape[1]:
            table = np.empty((self.arity, 2 * end), ID)
            table[:, :start] = self._table[:, :start]
            self._table = table
        for position, column in enumerate(columns):
            self._table[position, start:end] = column
        self._tabled = end

    def _grow_to(self, size: int) -> None:
        if size > self.size:
            self.size = size
            self._sizes.append(size)
            self._times.append(next(_clock))

    def time_of(self, row: IdRow) -> int | None:
        """When the row was added, which is after all that it was derived from."""
        place = self._placed().get(row)
        return None if place is None else self._times[bisect_right(self._sizes, place)]

    def fanout(self, positions: tuple[int, ...]) -> float:
        """About how many rows share their values at these positions, judged from a sample."""
        stride = self.size // _SAMPLE + 1
        if len(self._rows) == self.size:
            sample = list(map(picker(positions), self._rows[::stride]))
        else:
            sample = list(zip(*self.table()[:, ::stride][list(positions)].tolist(), strict=True))
        alike = sum(times * (times - 1) for times in Counter(sample).values())
        return 1 + (self.size - 1) * alike / max(1, len(sample) * (len(sample) - 1))


class Demand(Relation):
    """The values for which the facts of a predicate are wanted."""


class GivenRelation(Relation):
    """Given facts. They are read where they are kept, until so many are that loading pays."""

    def __init__(self, predicate: Predicate, facts: Facts, ids: Ids) -> None:
        super().__init__(predicate.arity, predicate)
        self.size = facts.size
        self._facts, self._ids = facts, ids
        self._loaded = False
        self._reads = 0
        self._groups: dict[tuple[int, ...], Lookup] = {}
        if not facts.matching:
            self.load()

    def load(self) -> None:
        if self._loaded:
            return
        self._loaded = True
        ids, rows = self._ids, self._facts.rows()
        if isinstance(rows, NumberedPairs):
            named = ids.of_names(rows.names)
            # Sorted, since the order of a set varies from run to run.
            pairs = distinct(
                [named.take(np.fromiter(ends, np.intp, len(ends))) for ends in rows[1:]]
            )
            self.size = len(pairs[0])
            self._append(pairs, self.size)
        elif self.arity:
            cells = ids.column(chain.from_iterable(rows))
            self._append(cells.reshape(-1, self.arity).T, self.size)
        else:
            self.size = 0
            self.add_rows(() for _ in rows)

    def favours_rows(self, reads: int) -> bool:
        if not self._loaded:
            self._reads += reads
            if self._reads * 8 < self.size:
                return True
            self.load()
        return super().favours_rows(reads)

    def lookup(self, positions: tuple[int, ...]) -> Lookup:
        if positions in self._groups:
            return self._groups[positions]
        matching, ids = self._facts.matching, self._ids
        if self._loaded or not matching:
            # These never grow, so they can be tuples, which the garbage collector leaves alone.
            key_of = picker(positions)
            groups = groupby(sorted(self.rows(), key=key_of), key_of)
            return self._groups.setdefault(positions, {k: tuple(rows) for k, rows in groups}.get)

        def read(key: IdRow) -> list[IdRow]:
            pattern: list[Term | None] = [None] * self.arity
            for position, number in zip(positions, key, strict=True):
                pattern[position] = ids.terms[number]
            rows = [tuple(map(ids.__getitem__, row)) for row in matching(tuple(pattern))]
            self._reads += len(rows)
            return rows

        return read

    def fanout(self, positions: tuple[int, ...]) -> float:
        return super().fanout(positions) if self._loaded else 2
