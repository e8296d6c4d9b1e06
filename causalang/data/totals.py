"""The rows of a hand-made table that are no units: blank ones, notes, totals and means.

A row is left out as a total only if its label and its numbers both say so. Where just one of them
does, the user is asked.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from causalang.data.cells import Batch, Cells, as_text, sort_cells
from causalang.data.grid import FILLERS, TOP_ROWS, filled_width
from causalang.data.spellings import NumberMarks
from causalang.data.table import Notify
from causalang.dsl.errors import CausalError
from causalang.messages import Message

_MOST_SUBTOTALS = 0.25  # of the rows; a commoner Total is a level, as against Partial
_LAST_ROWS = 6  # what is looked at to find totals and notes
_FEWEST_IN_A_TOTAL = 6  # with fewer, a last value may be the sum of the rest by chance
_MOST_SUMMARIES = 3  # rows below a table, such as a sum, a mean and a deviation
_ROUNDING = 0.05
_ANY_MARKS = (NumberMarks(".", ",' "), NumberMarks(",", ".' "))

_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|.* total|总计|合计|小计|總計|合計)\s*[:：]?\s*$"
_SURE_TOTAL = r"(?i)^\s*((grand |sub-?)total|总计|合计|小计|總計|合計)\s*[:：]?\s*$"
_IN_EVERY_TOTAL = [word.encode() for word in ("total", "计", "計")]
_SUMMARY = re.compile(
    _TOTAL
    + r"|^\s*(total ?\(.*\)|sum|summe|gesamt|mean|average|avg|平均值?|均值|总和)\s*[:：]?\s*$"
)
_NOTE = re.compile(r"\s*([#*]|\S+\s+\S+\s+\S|\D.*[:：]|\(?[0-9]+ rows)")

Batches = Callable[[], Iterable[Batch]]
"""Reads a file from its start."""

CellRole = Literal["sum", "mean", "ordinary"]


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row could be a total or a note, which need not fill the table's width."""
    return bool(_SUMMARY.match(cells[0]) or (filled_width(cells) == 1 and _NOTE.match(cells[0])))


def data_rows(read: Batches, notify: Notify) -> Iterator[Batch]:
    """The batches of one file without its blank rows and its footer."""
    held: Batch | None = None
    for batch in map(_without_blanks, read()):
        held = held.followed_by([batch]) if held is not None else batch
        body = len(held) - max(_LAST_ROWS, held.options.footer or 0) - TOP_ROWS
        if body > 0:
            yield _checked_for_subtotals(held.take(slice(body)))
            held = held.take(slice(body, None))
    if held is not None:
        yield _checked_for_subtotals(_without_footer(held, read, notify))


def _without_blanks(batch: Batch) -> Batch:
    blank = np.ones(len(batch), bool)
    for cells in batch.columns.values():
        blank[blank] = (cells if blank.all() else cells[blank]).made_of(FILLERS)
        if not blank.any():
            return batch
    return batch.take(~blank)


def _without_footer(batch: Batch, read: Batches, notify: Notify) -> Batch:
    if batch.options.footer is not None:
        return batch.take(slice(max(0, len(batch) - batch.options.footer)))
    start = max(0, len(batch) - _LAST_ROWS)
    columns = [map(as_text, cells[start:]) for cells in batch.columns.values()]
    last = list(zip(*columns, strict=True))
    while last and len(columns) > 2 and filled_width(last[-1]) == 1 and _NOTE.match(last[-1][0]):
        last.pop()
    end = notes = start + len(last)
    for index, cells in enumerate(last, start):
        if not (label := _label(cells, batch)):
            continue
        roles = _roles(batch.take(slice(index, index + 1)), read)
        if index + 1 == notes and roles["sum"] and _sums_up(roles):
            notice = Message(
                "{place} is left out: it says {cell:literal}, and sums the rows above",
                place=batch.place(index),
                cell=label.strip(),
            )
            notify(notice)
            end = index
        # Average may be a rating, and Sum a surname.
        elif re.match(_TOTAL, label) or set(roles) != {"ordinary"} or not all(cells):
            raise _total_row(batch, index, label, len(batch) - index)
    if notes < len(batch):
        notice = Message(
            "{n:# row|# rows} of notes left out, from {place}",
            n=len(batch) - notes,
            place=batch.place(notes),
        )
        notify(notice)
    return batch.take(slice(end))


def _label(row: Sequence[str], batch: Batch) -> str | None:
    """The row's first word, if it names a summary. One that other rows have too is a level."""
    for cell, column in zip(row, batch.columns.values(), strict=True):
        if re.search(r"[^\W\d]", cell):
            return cell if _SUMMARY.match(cell) and _rows_with(cell, column) == 1 else None
    return None


def _rows_with(cell: str, column: Cells) -> int:
    return list(map(as_text, column)).count(cell)


@dataclass
class _Above:
    """The numbers above a cell that holds `value`."""

    value: float
    count: int = 0
    nonzero: int = 0
    total: float = 0.0
    last: float = math.nan
    steps: tuple[int, ...] = (0, 1)  # those by which all the numbers so far go up

    def add(self, numbers: np.ndarray) -> None:
        if len(numbers := numbers[~np.isnan(numbers)]):
            gaps = np.diff(numbers, prepend=[self.last] if self.count else [])
            self.steps = tuple(step for step in self.steps if (gaps == step).all())
            self.count, self.last = self.count + len(numbers), numbers[-1]
            self.nonzero += int(np.count_nonzero(numbers))
            self.total += numbers.sum()

    @property
    def role(self) -> CellRole | None:
        """None for a row number or a constant, which a total may have as well as a unit."""
        if not self.count or self.value - self.last in self.steps:
            return None
        places = next((n for n in range(10) if round(self.value, n) == self.value), 10)
        rounding = 0.5 * 10.0**-places + 1e-9 * abs(self.value)
        # The parts may have been rounded after they were added.
        slack = rounding * (1 + math.sqrt(self.count) if places > 1 else 1)
        if self.nonzero > 1 and abs(self.value - self.total) <= slack:
            return "sum"
        is_mean = abs(self.value - self.total / self.count) <= min(rounding, _ROUNDING)
        return "mean" if is_mean else "ordinary"


def _roles(row: Batch, read: Batches) -> Counter[CellRole]:
    """How many of a row's numbers are sums of those above, means, or neither."""
    tried = {
        (name, marks): _Above(value)
        for name, marks in product(row.columns, _ANY_MARKS)
        if not math.isnan(value := float(_numbers(row, name, marks)[0]))
    }
    for batch in read():
        batch = batch.take(slice(int(np.searchsorted(batch.rows, row.rows[0]))))
        for (name, marks), above in tried.items():
            above.add(_numbers(batch, name, marks))
    best: dict[str, CellRole | None] = {}
    for (name, _), above in tried.items():
        if best.get(name, "ordinary") == "ordinary" and above.count:
            best[name] = above.role
    return Counter(filter(None, best.values()))


def _numbers(batch: Batch, name: str, marks: NumberMarks) -> np.ndarray:
    with suppress(CausalError):  # trouble in a column matters only when it is used
        return sort_cells(batch, name, marks=marks).numbers
    return np.full(len(batch), np.nan)


def _sums_up(roles: Counter[CellRole]) -> bool:
    return 2 * roles["ordinary"] < roles.total()


def check_last_rows(batch: Batch, column: str, values: np.ndarray) -> None:
    """Refuses a total that has no label: a last row that sums or averages those above."""
    for footer in range(min(_MOST_SUMMARIES, len(values)), 0, -1):
        value, above, place = values[-footer], values[:-footer], batch.place(-footer)
        above = above[~blank] if (blank := np.isnan(above)).any() else above
        if np.count_nonzero(above) < _FEWEST_IN_A_TOTAL:
            continue
        if math.isclose(value, above.sum()) and abs(above.sum()) > np.abs(above).max():
            problem = Message(
                "{place} looks like a total: its {column:name} is the sum of the rows above",
                place=place,
                column=column,
            )
        elif _is_mean(value, above):
            problem = Message(
                "{place} looks like a total: its {column:name} is the mean of the rows above",
                place=place,
                column=column,
            )
        else:
            continue
        if not _is_a_unit(batch, len(batch) - footer):
            hint = Message(
                "add `with footer = {n}` to `data` to leave it out, or `with footer = 0` to keep "
                "it",
                n=footer,
            )
            raise CausalError("total-row", problem, hint)


def _is_a_unit(batch: Batch, index: int) -> bool:
    """Whether the rest of a row shows one number's agreement with those above to be chance."""
    row = batch.take(slice(index, index + 1))
    cells = {name: as_text(*column) for name, column in row.columns.items()}
    has_a_level = any(
        cell.strip()[:1].isalpha() and _rows_with(cell, batch.columns[name]) > 1
        for name, cell in cells.items()
    )
    return (has_a_level and all(cells.values())) or not _sums_up(_roles(row, lambda: [batch]))


def _is_mean(value: float, above: np.ndarray) -> bool:
    """Whether a value is the mean of others, in a way that is no coincidence."""
    mean = above.mean()
    if not abs(value - mean) <= _ROUNDING or value.is_integer() or value in above:
        return False
    # A fraction among whole numbers stands out even when the mean was rounded.
    return (math.isclose(value, mean) and round(value, 3) != value) or not (above % 1).any()


def _checked_for_subtotals(batch: Batch) -> Batch:
    """Labels stand on the left. Past the first column, a plain Total may well be a level."""
    labels = (_TOTAL, _SURE_TOTAL, _SURE_TOTAL) if batch.options.footer is None else ()
    for cells, label in zip(batch.columns.values(), labels, strict=False):
        if _may_say_total(cells.content()):
            codes, different = cells.factorize()
            texts = list(map(as_text, different))
            totals = np.array([*map(re.compile(label, re.ASCII).match, texts), None], bool)[codes]
            if 0 < totals.sum() <= _MOST_SUBTOTALS * len(batch):
                index = int(np.argmax(totals))
                raise _total_row(batch, index, texts[codes[index]], None)
    return batch


def _may_say_total(content: bytes) -> bool:
    """Bytes are far quicker to search than cells, and one byte quicker than a word."""
    if content.isascii() and b"t" not in content and b"T" not in content:
        return False
    return any(word in content.lower() for word in _IN_EVERY_TOTAL)


def _total_row(batch: Batch, index: int, cell: str, footer: int | None) -> CausalError:
    problem = Message(
        "{place} looks like a total, not a unit: it says {cell:literal}",
        place=batch.place(index),
        cell=cell,
    )
    hint = Message("delete such rows; `with footer = 0` keeps every row")
    if footer:
        hint = Message(
            "add `with footer = {n}` to `data` to leave it out; `with footer = 0` keeps every row",
            n=footer,
        )
    return CausalError("total-row", problem, hint)
