"""A table's cells as they were saved, and their first sorting into numbers, words and blanks.

Every format is read into `Batch`es of `Cells`. From there on, all is numpy and pure Python.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from string import ascii_letters
from typing import Literal, NamedTuple
from unicodedata import normalize

import numpy as np

from causalang.data.column import MOST_CODES, distinct
from causalang.data.spellings import MISSING, SPACES, NumberMarks, numbers_in, unguarded
from causalang.dsl.errors import CausalError
from causalang.messages import Message, Prose

MAX_LEVELS = 5_000_000
LARGEST_EXACT = 2**53  # two whole numbers above this may be the same float
_SPACING = 101  # rows
_IN_A_BARE_WORD = ascii_letters + "#/.-?"

ENCODING_HINT = Message(
    'name its encoding: add `with encoding = "gbk"` for Chinese Windows, "big5" for traditional '
    'Chinese, "cp1252" for Western Europe or "utf-16" for Excel\'s Unicode text; or save it as '
    "CSV UTF-8"
)
_CONVERT_IT = Message("turn it into numbers or texts first")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `data`. None stands for an option that was not written."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip: int | None = None
    units: int = 0
    footer: int | None = None
    sheet: str | int | None = None
    na: frozenset[str | float] | None = None
    case: Literal["merge", "distinct"] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    counts: str | None = None
    header: bool = True  # only `import` reads a table with none
    # What the top of a file shows about the rest of it:
    dots_may_group: bool = False  # 1.234 could be a thousand and more
    has_semicolons: bool = False
    writes_decimal_commas: bool = False
    writes_na: bool = False  # NA is its mark for a missing value

    @property
    def lists_all_missing(self) -> bool:
        """Whether `na` says that no other word in a column of text means a missing value."""
        return "" in (self.na or ())


class Cells:
    """One column's cells, as bytes that should be UTF-8. They are decoded only if they are used.

    `ArrowCells` does the same faster, for what pyarrow has read.
    """

    is_text = True  # or else the format has types of its own

    def __init__(self, cells: Iterable[bytes]) -> None:
        self._cells = list(cells)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._cells)

    def __getitem__(self, rows: slice | np.ndarray) -> "Cells":
        """The cells of a slice or a mask."""
        return Cells(self._cells[rows] if isinstance(rows, slice) else compress(self, rows))

    def followed_by(self, others: Sequence["Cells"]) -> "Cells":
        return Cells(chain(self, *others))

    @property
    def nbytes(self) -> int:
        return sum(map(len, self)) + 4 * len(self._cells)

    def content(self) -> bytes:
        """Bytes that include every cell, for a quick search."""
        return b"".join(self)

    def made_of(self, characters: str) -> np.ndarray:
        """The mask of the cells that have no other character."""
        return np.array([not text.strip(characters) for text in map(as_text, self)], bool)

    def numbers(self, decimal: str) -> np.ndarray | None:
        """The quick way to read nothing but plain numbers and blanks. None if there is more."""
        with suppress(ValueError):
            if decimal == "." and b"_" not in self.content():  # Python takes 1_000 for a number
                return np.array([float(cell or "nan") for cell in self])
        return None

    def factorize(self) -> tuple[np.ndarray, list[bytes]]:
        """The different cells, and for each row its index among them, or -1 for an empty one."""
        index = {cell: code for code, cell in enumerate(filter(None, dict.fromkeys(self)))}
        return np.array([index.get(cell, -1) for cell in self], np.int64), list(index)


def as_bytes(text: str) -> bytes:
    """UTF-8, in which whatever was not valid text stays invalid."""
    return text.encode(errors="surrogatepass")


def as_text(cell: bytes) -> str:
    """For a look at the layout, which a cell in another encoding must not stop."""
    return cell.decode(errors="surrogateescape")


@dataclass(frozen=True)
class Batch:
    """Rows as they were saved, with their numbers in the file or frame called `label`."""

    columns: Mapping[str, Cells]
    rows: np.ndarray
    label: Prose
    options: ReadOptions
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    is_guarded: bool = False  # whether an apostrophe may keep a text from being a formula

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, index: int) -> Message:
        return Message("row {row} of {table}", row=self.rows[index], table=self.label)

    def take(self, rows: slice | np.ndarray) -> "Batch":
        """The rows of a slice or a mask."""
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

    def followed_by(self, others: Sequence["Batch"]) -> "Batch":
        columns = {
            name: cells.followed_by([batch.columns[name] for batch in others])
            for name, cells in self.columns.items()
        }
        rows = np.concatenate([batch.rows for batch in (self, *others)])
        return replace(self, columns=columns, rows=rows)


class SortedCells(NamedTuple):
    """For each row a number or NaN, and where there are words, its index in them or -1."""

    numbers: np.ndarray
    codes: np.ndarray | None = None
    words: tuple[str, ...] = ()
    units: frozenset[str] = frozenset([""])  # the signs beside the numbers, with "" for none
    too_long: bool = False  # some whole numbers have more digits than a float holds

    @property
    def is_plain(self) -> bool:
        """Whether there are only numbers and blanks, so that nothing is left to decide."""
        return self.codes is None and not self.too_long


def sort_cells(
    batch: Batch, column: str, as_words: bool = False, marks: NumberMarks | None = None
) -> SortedCells:
    """With `as_words`, numbers are words too, spelt as they were saved. `marks` take the place of
    those in the options."""
    cells, options = batch.columns[column], batch.options
    if not cells.is_text:
        marks = NumberMarks(".", None)
    dots_may_group = options.dots_may_group and not marks
    decimal, thousands = marks or (options.decimal or ".", options.thousands)
    quickly = not (as_words or dots_may_group)
    found = _mostly_numbers(batch, column, cells, decimal) if quickly else None
    if found and (largest := _largest(found.numbers)) < np.inf:
        return _checked(found, largest, cells, options)
    codes, texts = _factorized(batch, column)
    values, units = numbers_in(texts, decimal, thousands, dots_may_group)
    is_word = np.isnan(values) | (as_words & ~_is_code_for_missing(values, options))
    _check_levels(int(is_word.sum()))
    words = tuple(map(_tidy, compress(texts, is_word.tolist())))
    words = tuple(map(unguarded, words)) if batch.is_guarded else words
    if is_word.all():
        return SortedCells(np.broadcast_to(np.nan, len(codes)), codes, words, units)
    word_codes = np.append(np.where(is_word, np.cumsum(is_word) - 1, -1), -1)
    values = np.append(np.where(is_word, np.nan, values), np.nan)
    found = SortedCells(values[codes], word_codes[codes], words, units)
    return _checked(found, _largest(values), cells, options)


def _mostly_numbers(batch: Batch, column: str, cells: Cells, decimal: str) -> SortedCells | None:
    """The quick way, for plain numbers with at most some bare words, such as NA, among them."""
    if (numbers := cells.numbers(decimal)) is not None:
        return SortedCells(numbers)
    if not cells.is_text:
        return None
    if len(batch) > _SPACING**2:  # a few of its cells show that most text columns are no numbers
        is_tried = np.zeros(len(batch), bool)
        is_tried[::_SPACING] = True
        if not _among_words(cells[is_tried], decimal):
            return None
    if not (found := _among_words(cells, decimal)):
        return None
    is_bare, others = found
    bare = sort_cells(replace(batch, columns={column: cells}).take(is_bare), column, as_words=True)
    numbers, codes = np.full(len(batch), np.nan), np.full(len(batch), -1)
    numbers[~is_bare], codes[is_bare] = others, bare.codes
    return SortedCells(numbers, codes, bare.words)


def _among_words(cells: Cells, decimal: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The mask of the bare words, and the other cells, if there are some and all are numbers."""
    is_bare = cells.made_of(_IN_A_BARE_WORD)
    others = None if is_bare.all() else cells[~is_bare].numbers(decimal)
    return None if others is None else (is_bare, others)


def _factorized(batch: Batch, column: str) -> tuple[np.ndarray, list[bytes]]:
    """Refuses a column that is not valid text."""
    try:
        codes, texts = batch.columns[column].factorize()
        if not all(map(bytes.isascii, texts)):
            b"\n".join(texts).decode()
    except TypeError as error:
        problem = Message(
            "the column {column:name} holds {kind}, not numbers or texts",
            column=column,
            kind=error.args[0],
        )
        raise CausalError("bad-cell", problem, _CONVERT_IT) from None
    except UnicodeDecodeError as error:
        code = np.searchsorted(np.cumsum([len(text) + 1 for text in texts]), error.start, "right")
        problem = Message(
            "the column {column:name} has a cell in {place} that is not {encoding} text",
            column=column,
            place=batch.place(int(np.argmax(codes == code))),
            encoding=batch.options.encoding or "UTF-8",
        )
        hint = ENCODING_HINT if batch.columns[column].is_text else _CONVERT_IT
        raise CausalError("encoding", problem, hint) from None
    return codes, texts


def _is_code_for_missing(numbers: np.ndarray, options: ReadOptions) -> np.ndarray:
    return np.isin(numbers, [code for code in options.na or () if not isinstance(code, str)])


def _largest(numbers: np.ndarray) -> float:
    return float(max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0)))


def _checked(found: SortedCells, largest: float, cells: Cells, options: ReadOptions) -> SortedCells:
    """Blanks the numbers that `na` lists, and looks for identifiers too long to be numbers."""
    numbers, too_long = found.numbers, False
    if options.na:
        numbers = np.where(_is_code_for_missing(numbers, options), np.nan, numbers)
    if largest >= LARGEST_EXACT and (is_large := np.abs(numbers) >= LARGEST_EXACT).any():
        (large,) = cells[is_large][:1]
        too_long = large.decode().strip(SPACES + "-='\"").isdigit()
    return found._replace(numbers=numbers, too_long=too_long)


def _tidy(cell: bytes) -> str:
    word = cell.decode().strip(SPACES)
    return word if word.isascii() else normalize("NFC", word)


@dataclass
class Census:
    """What a column holds. Those of its batches add up."""

    numbers: int = 0
    few_numbers: frozenset[float] | None = frozenset()  # None stands for many
    words: Counter[str] = field(default_factory=Counter)
    units: frozenset[str] = frozenset()
    too_long: bool = False
    habits: ReadOptions | None = None  # those of the first file
    writes_na: bool = False

    def __add__(self, other: "Census") -> "Census":
        """Adds in place, since the words may be many."""
        self.numbers += other.numbers
        mine, theirs = self.few_numbers, other.few_numbers
        both = None if mine is None or theirs is None else mine | theirs
        self.few_numbers = both if both is not None and len(both) <= MOST_CODES else None
        self.words.update(other.words)
        _check_levels(len(self.words))
        self.units |= other.units
        self.too_long |= other.too_long
        self.habits = self.habits or other.habits
        self.writes_na |= other.writes_na
        return self


def _check_levels(count: int) -> None:
    if count > MAX_LEVELS:
        problem = Message("a text column has more than {n:,} different values", n=MAX_LEVELS)
        raise CausalError("limit", problem, Message("number them from 1, or use a coarser column"))


def census_of(cells: SortedCells, options: ReadOptions) -> Census:
    blank = np.isnan(cells.numbers)
    numbers = cells.numbers[~blank] if blank.any() else cells.numbers
    few = distinct(numbers, MOST_CODES)
    words: Counter[str] = Counter()
    if cells.codes is not None:
        counts = np.bincount(cells.codes + 1, minlength=len(cells.words) + 1)[1:]
        for word, count in zip(cells.words, counts.tolist(), strict=True):
            if count and not _is_missing(word, options):
                words[word] = words.get(word, 0) + count
    listed = None if few is None else frozenset(few.tolist())
    return Census(
        len(numbers), listed, words, cells.units, cells.too_long, options, options.writes_na
    )


def _is_missing(word: str, options: ReadOptions) -> bool:
    if options.na and word in options.na:
        return True
    return word.casefold() in MISSING and not (options.lists_all_missing and word[0].isalpha())
