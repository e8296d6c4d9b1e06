"""What each goal does to a batch of partial solutions: a list of rows when few, else columns.

Each constant and variable has a slot. In columns, a slot that nothing reads any more holds None.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import reduce
from itertools import chain, repeat
from typing import Any

import numpy as np

from causalang.datalog.indexes import ID, IdColumn, distinct, grouped
from causalang.datalog.limits import QueryBudget
from causalang.datalog.program import Computed
from causalang.datalog.relation import FEW_ROWS, IdRow, Ids, Relation, picker
from causalang.datalog.terms import LARGEST_WHOLE
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.operators import ARITHMETIC, COMPARISONS

PIECE = 1 << 17  # rows that are worked on at once, which bounds memory and suits the caches

# What the work counts for in a budget, where one row of a join is one step.
_STEPS_A_ROW = 10
_STEPS_A_CALL = 500

_MOST_REMEMBERED = 100_000  # answers of a computed goal
_FUNCTIONS: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}


class ColumnBatch:
    def __init__(self, size: int, slots: list[Any]) -> None:
        self.size = size
        self.slots = slots

    def __len__(self) -> int:
        return self.size

    def pick(self, slots: Sequence[int]) -> list[np.ndarray]:
        return [self.slots[slot] for slot in slots]

    def only(self, live: Set[int]) -> "ColumnBatch":
        return ColumnBatch(self.size, [c if i in live else None for i, c in enumerate(self.slots)])

    def where(self, marks: np.ndarray) -> "ColumnBatch":
        size = int(np.count_nonzero(marks))
        if size == self.size:
            return self
        return ColumnBatch(size, [None if c is None else c.compress(marks) for c in self.slots])

    def without_repeats(self) -> "ColumnBatch":
        filled = [column for column in self.slots if column is not None]
        if not filled:
            return ColumnBatch(1, self.slots)
        columns = distinct(filled)
        size = len(columns[0])
        return ColumnBatch(size, [None if c is None else columns.pop(0) for c in self.slots])

    def spread(
        self, starts: np.ndarray, counts: np.ndarray, table: Sequence[Any]
    ) -> Iterator["ColumnBatch"]:
        """Each row beside each of the `counts` rows of `table` from its start, in pieces."""
        ends = np.cumsum(counts)
        first, done, total = 0, 0, int(ends[-1])
        while done < total:
            last = max(first + 1, int(ends.searchsorted(done + PIECE, "right")))
            part, size = slice(first, last), int(ends[last - 1]) - done
            times = counts[part]
            places = (starts[part] + times - ends[part]).repeat(times)
            places += np.arange(done, done + size)
            left = [None if c is None else c[part].repeat(times) for c in self.slots]
            yield ColumnBatch(size, left + [None if c is None else c.take(places) for c in table])
            first, done = last, done + size


SolutionBatch = list[IdRow] | ColumnBatch


def as_rows(batch: SolutionBatch) -> list[IdRow]:
    if isinstance(batch, list):
        return batch
    columns = [repeat(0, batch.size) if c is None else c.tolist() for c in batch.slots]
    return list(zip(*columns, strict=True)) if columns else [()] * batch.size


def as_columns(batch: SolutionBatch) -> ColumnBatch:
    if isinstance(batch, ColumnBatch):
        return batch
    return ColumnBatch(len(batch), list(np.array(batch, ID).T))


@dataclass(slots=True)
class DeltaWindow:
    """How far a recursive goal has read its relation: the rows `seen:upto` are the new ones."""

    seen: int = 0
    upto: int = 0


class PlanStep:
    reads: Sequence[int] = ()
    live: frozenset[int] = frozenset()  # the slots that later steps read

    def favours_rows(self, count: int) -> bool:
        return count <= FEW_ROWS

    def on_rows(self, rows: list[IdRow]) -> list[IdRow]:
        raise NotImplementedError

    def on_columns(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        raise NotImplementedError


class Compare(PlanStep):
    def __init__(self, left: int, right: int, negated: bool = False) -> None:
        self.reads = (left, right)
        self.negated = negated

    def on_rows(self, rows: list[IdRow]) -> list[IdRow]:
        left, right = self.reads
        return [row for row in rows if (row[left] != row[right]) is self.negated]

    def on_columns(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        left, right = batch.pick(self.reads)
        yield batch.only(self.live).where(left != right if self.negated else left == right)


class Match(PlanStep):
    """Looks a relation up by the slots `reads`, which give its columns at `positions`."""

    def __init__(self, relation: Relation, positions: Sequence[int], reads: Sequence[int]) -> None:
        self.relation = relation
        self.positions, self.reads = tuple(positions), reads
        self.key_of = picker(reads)

    def favours_rows(self, count: int) -> bool:
        return self.relation.favours_rows(count)

    def has_match(self, batch: ColumnBatch) -> np.ndarray:
        relation, keys = self.relation, batch.pick(self.reads)
        if not keys:
            return np.full(batch.size, relation.size > 0)
        if len(keys) == relation.arity:
            return relation.members().contains(keys)
        found = np.zeros(batch.size, bool)
        for run in relation.runs(self.positions, relation.size):
            found |= run.find(keys)[1] > 0
        return found


class Exclude(Match):
    def on_rows(self, rows: list[IdRow]) -> list[IdRow]:
        find, key_of = self.relation.lookup(self.positions), self.key_of
        return [row for row in rows if not find(key_of(row))]

    def on_columns(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        yield batch.only(self.live).where(~self.has_match(batch))


class Join(Match):
    """Adds a slot for each column of the relation."""

    budget: QueryBudget
    window: DeltaWindow | None = None
    once = False  # nothing reads the new slots, so one match is as good as many
    thins = False  # a slot has been dropped, so rows may repeat

    def on_rows(self, rows: list[IdRow]) -> list[IdRow]:
        find, key_of = self.relation.lookup(self.positions), self.key_of
        if self.once:
            return [row + found[0] for row in rows if (found := find(key_of(row)))]
        return [row + match for row in rows for match in find(key_of(row)) or ()]

    def on_columns(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        relation = self.relation
        if self.once or len(self.positions) == relation.arity:
            wider = ColumnBatch(batch.size, batch.slots + [None] * relation.arity)
            yield wider.only(self.live).where(self.has_match(batch))
            return
        if self.thins:
            batch = batch.only(self.live.union(self.reads)).without_repeats()
        for run in relation.runs(self.positions, self._end()):
            yield from self._spread(batch, *run.find(batch.pick(self.reads)), run.columns)

    def _end(self) -> int:
        return self.window.seen if self.window else self.relation.size

    def _wanted(self, batch: ColumnBatch, table: np.ndarray) -> list[np.ndarray | None]:
        return [c if i in self.live else None for i, c in enumerate(table, len(batch.slots))]

    def _spread(
        self, batch: ColumnBatch, starts: np.ndarray, counts: np.ndarray, table: np.ndarray
    ) -> Iterator[ColumnBatch]:
        self.budget.spend(int(counts.sum()))
        return batch.only(self.live).spread(starts, counts, self._wanted(batch, table))


class FullScan(Join):
    """A join with no key. With `news` it reads only the rows that its window has not seen."""

    news = False

    def _extent(self) -> tuple[int, int]:
        window = self.window
        start, end = (window.seen, window.upto) if window and self.news else (0, self._end())
        return start, min(end, start + 1) if self.once else end

    def favours_rows(self, count: int) -> bool:
        self.relation.load()
        start, end = self._extent()
        return self.relation.favours_rows(count * (end - start))

    def on_rows(self, rows: list[IdRow]) -> list[IdRow]:
        start, end = self._extent()
        matches = self.relation.rows()[start:end]
        return [row + match for row in rows for match in matches]

    def on_columns(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        start, end = self._extent()
        table = self.relation.table()[:, start:end]
        if self.thins:
            batch = batch.only(self.live).without_repeats()
        if batch.size > 1:
            starts = np.zeros(batch.size, int)
            yield from self._spread(batch, starts, starts + (end - start), table)
            return
        for first in range(0, end - start, PIECE):
            piece = table[:, first : first + PIECE]
            size = piece.shape[1]
            left = [None if c is None else c.repeat(size) for c in batch.only(self.live).slots]
            yield ColumnBatch(size, left + self._wanted(batch, piece))


class Compute(PlanStep):
    """Calls a goal's function, and adds a slot for its target unless that has `expected` already.

    `refused` is told of each row for which the function fails, and the row is then dropped.
    """

    def __init__(
        self,
        goal: Computed,
        inputs: Sequence[int],
        expected: int | None,
        ids: Ids,
        budget: QueryBudget,
        refused: Callable[[IdRow, CausalError], None],
    ) -> None:
        self.goal, self.ids, self.budget, self.refused = goal, ids, budget, refused
        self.binds = goal.target is not None and expected is None
        self.inputs, self.expected = inputs, expected
        self.key_slots = inputs if expected is None else [*inputs, expected]
        self.key_of = picker(self.key_slots)
        self._answers: dict[IdRow, Any] = {}

    def _answer(self, inputs: IdRow) -> Any:
        """A truth value, the ids that the target may take, or the error."""
        answer = self._answers.get(inputs)
        if answer is None:
            self.budget.spend(_STEPS_A_CALL)
            try:
                answer = self.goal.function(tuple(map(self.ids.terms.__getitem__, inputs)))
                if self.goal.target:
                    answer = dict.fromkeys(map(self.ids.__getitem__, answer))
            except CausalError as error:
                answer = error
            if len(self._answers) == _MOST_REMEMBERED:
                self._answers.clear()
            self._answers[inputs] = answer
        return answer

    def _outcome(self, key: IdRow) -> Any:
        if self.expected is None:
            return self._answer(key)
        answer = self._answer(key[:-1])
        return answer if isinstance(answer, CausalError) else key[-1] in answer

    def on_rows(self, rows: list[IdRow]) -> list[IdRow]:
        kept = []
        for row in rows:
            outcome = self._outcome(self.key_of(row))
            if isinstance(outcome, CausalError):
                self.refused(row, outcome)
            elif self.binds:
                kept += [(*row, value) for value in outcome]
            elif outcome:
                kept.append(row)
        return kept

    def on_columns(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        self.budget.spend(_STEPS_A_ROW * batch.size)
        at_once = self._at_once(batch)
        return self._by_distinct_inputs(batch) if at_once is None else iter([at_once])

    def _at_once(self, batch: ColumnBatch) -> ColumnBatch | None:
        goal, ids = self.goal, self.ids
        if goal.formula is None or not goal.inputs:
            return None
        names = [variable.name for variable in goal.inputs]
        columns = dict(zip(names, batch.pick(self.inputs), strict=True))
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(_value(goal.formula, columns, ids))
        except _Inexact:
            return None
        if (values.dtype == bool) != (goal.target is None):
            return None
        kept = batch.only(self.live)
        if self.binds:
            return ColumnBatch(batch.size, [*kept.slots, ids.of_numbers(values)])
        if self.expected is not None:
            values = values == ids.numbers(batch.slots[self.expected])
        return kept.where(values)

    def _by_distinct_inputs(self, batch: ColumnBatch) -> Iterator[ColumnBatch]:
        keys, inverse = grouped(batch.pick(self.key_slots) or [np.zeros(batch.size, ID)])
        distinct = as_rows(ColumnBatch(len(keys[0]), keys[: len(self.key_slots)]))
        outcomes = list(map(self._outcome, distinct))
        failed = np.array([isinstance(outcome, CausalError) for outcome in outcomes])
        if failed.any():
            self.on_rows(as_rows(batch.where(failed[inverse])))
            outcomes = [() if bad else good for bad, good in zip(failed, outcomes, strict=True)]
        kept = batch.only(self.live)
        if not self.binds:
            yield kept.where(np.fromiter(map(bool, outcomes), bool)[inverse])
            return
        counts = np.fromiter(map(len, outcomes), int)
        starts, values = np.cumsum(counts) - counts, np.fromiter(chain(*outcomes), ID)
        self.budget.spend(int(counts[inverse].sum()))
        yield from kept.spread(starts[inverse], counts[inverse], [values])


class _Inexact(Exception):
    """The rows must be taken one at a time: to be exact, or to find which are refused."""


def _value(expr: tree.Expr, columns: Mapping[str, IdColumn], ids: Ids) -> Any:
    """A comparison or arithmetic on whole columns, if that gives exactly what each row would."""
    match expr:
        case tree.Unary("not", tree.Binary(operator) as operand) if operator in COMPARISONS:
            return ~_value(operand, columns, ids)
        case tree.Binary(operator, tree.RuleVariable(a), tree.RuleVariable(b)) if (
            operator in COMPARISONS and isinstance(ids.terms[columns[a][0]], str)
        ):
            terms, ranks = ids.ranked(np.concatenate([columns[a], columns[b]]))
            if not all(isinstance(term, str) for term in terms):
                raise _Inexact
            return COMPARISONS[operator](*np.split(ranks, 2))
        case tree.Binary(operator, left, right) if operator in COMPARISONS:
            return COMPARISONS[operator](_number(left, columns, ids), _number(right, columns, ids))
    return _number(expr, columns, ids)


def _number(expr: tree.Expr, columns: Mapping[str, IdColumn], ids: Ids) -> Any:
    result: Any
    parts = [_number(part, columns, ids) for part in tree.children(expr)]
    match expr:
        case tree.RuleVariable(name):
            result = ids.numbers(columns[name])
        case tree.Constant(value) if type(value) in (int, float):
            result = np.float64(value)
        case tree.Unary("-"):
            result = -parts[0]
        case tree.Binary("+" | "-" | "*" | "/" as operator):
            result = ARITHMETIC[operator](*parts)
        case tree.Call("abs", (_,), None):
            result = np.abs(parts[0])
        case tree.Call(name, (_, _, *_), None) if name in _FUNCTIONS:
            result = reduce(_FUNCTIONS[name], parts)
        case _:
            raise _Inexact
    if not np.abs(result).max() < LARGEST_WHOLE:  # which NaN fails too
        raise _Inexact
    return result
