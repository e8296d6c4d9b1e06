"""Decides whether a column holds numbers, yes and no, or texts, or refuses to guess."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from causalang.data import totals, validation
from causalang.data.block import Values
from causalang.data.cells import (
    ENCODING_HINT,
    Batch,
    Census,
    ReadOptions,
    SortedCells,
    census_of,
    sort_cells,
)
from causalang.data.column import MOST_CODES
from causalang.data.spellings import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    NumberMarks,
    numbers_in,
    truth_of,
    yes_no_spellings,
)
from causalang.data.table import DataSource, Decoded, Notify, from_texts
from causalang.data.validation import SavedColumn
from causalang.dsl.errors import CausalError
from causalang.expr.columns import Texts
from causalang.messages import Message, Prose

# Numbers and words are levels side by side, as in 1, 2 and "3+", when neither is this rare.
_FEWEST_CELLS = 3
_SMALLEST_SHARE = 0.1
FIRST_CELLS = 20_000
_BARE_NUMBER = re.compile(r"\W*[0-9][\W0-9]*")
_LEADING_ZERO = re.compile(r"[-+'=\"]*0[0-9]")
_NO_NUMBER = MISSING | MISSING_AMONG_NUMBERS
_NO_ANSWER = re.compile(
    r"missing|refus|don.?t know|do not know|no answer|not (applicable|asked|answered)|^(dk|n/?a)$"
    r"|缺失|拒绝|不知道|不适用",  # not prose
    re.IGNORECASE,
)
_RUNS = 16  # in an excerpt


class SavedSource(DataSource):
    """A file or a frame that is held in memory, with its cells as they were saved.

    `read` is called on first use. `typed_by_hand` marks formats that may end in a total.
    """

    def __init__(
        self,
        label: Prose,
        options: ReadOptions,
        read: Callable[[], Batch],
        typed_by_hand: bool = False,
    ) -> None:
        super().__init__(label, options.counts, options.dates)
        self.may_have_codes = not options.lists_all_missing
        self._read = read
        self._may_have_total = typed_by_hand and options.footer is None
        self._excerpts: dict[int, DataSource] = {}

    @cached_property
    def _batch(self) -> Batch:
        return self._read()

    @cached_property
    def names(self) -> Sequence[str]:
        return list(self._batch.columns)

    @cached_property
    def rows(self) -> np.ndarray:
        return self._batch.rows

    def excerpt(self, count: int) -> DataSource:
        if count not in self._excerpts:
            self._excerpts[count] = excerpt_of(self, self._batch, count)
        some = self._excerpts[count]
        if len(self._batch) <= count:
            some._decoded |= self._decoded  # not shared, since it would not give their notices
            some.predictions |= self.predictions
        return some

    def first_cells(self, column: str) -> Iterable[bytes]:
        cells = self._batch.columns[column]
        return cells[:FIRST_CELLS] if cells.is_text else ()

    def decode(self, column: str, declared: str | None) -> Decoded:
        batch = self._batch
        usual, decoder = sort_cells(batch, column), _AS_NUMBERS
        found = {(False, decoder.marks): usual}

        def cells(as_words: bool, marks: NumberMarks | None) -> SortedCells:
            if (as_words, marks) not in found:
                found[as_words, marks] = sort_cells(batch, column, as_words, marks)
            return found[as_words, marks]

        if declared == "categorical" or not usual.is_plain:
            decoder = choose_decoder(
                SavedColumn(column, batch.options, lambda: [batch]),
                declared,
                lambda as_words, marks: census_of(cells(as_words, marks), batch.options),
                self.notify,
            )
        values = decoder(cells(decoder.as_words, decoder.marks))
        if not isinstance(values, Texts):
            if labels := batch.value_labels.get(column):
                return _labelled(column, values, labels, as_numbers=declared == "numeric")
            if self._may_have_total:
                totals.check_last_rows(batch, column, values)
        return Decoded(values, decoder.spellings)


def excerpt_of(source: DataSource, batch: Batch, count: int) -> DataSource:
    """Runs of rows from all along a source's batch, as a source of their own."""

    def read() -> Batch:
        whole = replace(batch, columns=dict(batch.columns))  # so that a frame's are converted once
        starts = range(0, len(batch), len(batch) // _RUNS)
        first, *others = (whole.take(slice(start, start + count // _RUNS)) for start in starts)
        return first.followed_by(others)

    some = SavedSource(source.label, batch.options, read if len(batch) > count else lambda: batch)
    some.types = source.types
    return some


@dataclass(frozen=True)
class Decoder:
    """Turns cells into values. `meanings` gives a word's code in `levels`, or else its number."""

    meanings: Mapping[str, float] = field(default_factory=dict)
    levels: tuple[str, ...] | None = None
    spellings: dict[float, str] = field(default_factory=dict)
    marks: NumberMarks | None = None  # where the column itself shows them

    @property
    def as_words(self) -> bool:
        return self.levels is not None

    def __call__(self, cells: SortedCells) -> Values:
        if self.levels is None and not self.meanings:
            return cells.numbers
        codes = np.full(len(cells.numbers), -1) if cells.codes is None else cells.codes
        if self.levels is not None:
            table = np.array([*(self.meanings.get(word, -1) for word in cells.words), -1])
            return Texts(table.take(codes), self.levels)
        table = np.array([*(self.meanings.get(word, np.nan) for word in cells.words), np.nan])
        return np.where(codes < 0, cells.numbers, table[codes])


_AS_NUMBERS = Decoder()


def choose_decoder(
    column: SavedColumn,
    declared: str | None,
    count: Callable[[bool, NumberMarks | None], Census],
    notify: Notify,
) -> Decoder:
    """`count` takes a census of the whole column, with the last two arguments of `sort_cells`."""
    census, marks, categories = count(False, None), None, declared == "categorical"
    validation.check_formulas(column, census.words)
    if _words_of(census) and not categories:
        census, marks = _in_the_one_style(column, census, count)
    words = _words_of(census)
    if _says_yes_or_no(words, census):
        meanings = {word: truth_of(word) or 0.0 for word in words}
        spellings = yes_no_spellings(words)
        all_spelt = spellings.keys() >= (census.few_numbers or set())
        return Decoder(meanings, spellings=spellings if all_spelt else {})
    if not words and not (census.too_long and declared != "numeric"):
        if not categories or (census.units <= {""} and not _are_codes(column, count(True, None))):
            if len(census.units - {""}) > 1 or census.units == {"%", ""}:
                raise validation.mixed_units(column, count(True, None).words, census.units)
            return Decoder(marks=marks)
    elif not categories:
        _check_words(column, words, census, declared)
    elif census.numbers and words and not _is_mixed(words, census):
        if words.total() < _FEWEST_CELLS:
            raise validation.stray_words(column, words, may_be_levels=False)
        notify(
            Message(
                "{column:name} is declared categorical, so {word:literal} is a level beside its "
                "numbers",
                column=column.name,
                word=next(iter(words)),
            )
        )
    return _texts(column, count(True, None) if census.numbers else census, categories, notify)


def _words_of(census: Census) -> Counter[str]:
    return Counter({w: n for w, n in census.words.items() if w.casefold() not in _NO_NUMBER})


def _in_the_one_style(
    column: SavedColumn, census: Census, count: Callable[[bool, NumberMarks | None], Census]
) -> tuple[Census, NumberMarks | None]:
    """The census under the marks that make a number of every cell, if only one style does."""
    styles = validation.possible_marks(_words_of(census), census.habits or column.options)
    counted = [(count(False, marks), marks) for marks in styles]
    # A stray word is then named as such, rather than the numbers round it.
    fitting = [
        (found, marks)
        for found, marks in counted
        if not any(map(_BARE_NUMBER.fullmatch, _words_of(found)))
    ]
    return fitting[0] if len(fitting) == 1 else (census, None)


def _are_codes(column: SavedColumn, spelt: Census) -> bool:
    """Whether numbers would lose a leading zero, as of 02134, or merge 1.1 with 1.10."""
    texts, options = list(_words_of(spelt)), column.options
    values, _ = numbers_in(
        [*map(str.encode, texts)], options.decimal or ".", options.thousands, False
    )
    merges = len({(value, np.signbit(value)) for value in values.tolist()}) < len(texts)
    return merges or any(map(_LEADING_ZERO.match, texts))


def _says_yes_or_no(words: Counter[str], census: Census) -> bool:
    """Beside Yes alone, None is the other level rather than a missing value."""
    said = yes_no_spellings(words)
    if not said or census.few_numbers is None or not census.few_numbers <= {0, 1}:
        return False
    return len(said) == 2 or "none" not in map(str.casefold, census.words)


def _check_words(
    column: SavedColumn, words: Counter[str], census: Census, declared: str | None
) -> None:
    """Passes only a column that is meant to be text."""
    if not words:
        return
    validation.check_separators(column, words)
    if declared == "numeric":
        raise validation.stray_words(column, words, may_be_levels=False)
    validation.check_units(column, words)
    if census.numbers and not census.too_long and not _is_mixed(words, census):
        if census.numbers < words.total() and census.few_numbers:
            raise validation.stray_numbers(column, census.few_numbers)
        raise validation.stray_words(
            column, words, census.few_numbers is not None or len(words) > 2
        )


def _is_mixed(words: Counter[str], census: Census) -> bool:
    """Whether the numbers are levels among the words: some of a few, or identifiers among many."""
    if len(words) > MOST_CODES:
        return words.total() > census.numbers
    rarer = min(words.total(), census.numbers)
    enough = max(_FEWEST_CELLS, _SMALLEST_SHARE * (words.total() + census.numbers))
    return census.few_numbers is not None and rarer >= enough and words.total() >= 2 * len(words)


def _texts(column: SavedColumn, census: Census, declared: bool, notify: Notify) -> Decoder:
    words, options = Counter(census.words), column.options
    if not options.lists_all_missing:
        _settle_missing(column.name, words, census.writes_na, notify)
    level_of = validation.merged_cases(column, words, notify)
    levels = tuple(sorted(set(level_of.values())))
    if not declared and len(levels) <= MOST_CODES:
        merged: Counter[str] = Counter()
        for word, number in words.items():
            merged[level_of[word]] += number
        validation.check_slips(column, merged)
    code = {level: index for index, level in enumerate(levels)}
    return Decoder({word: code[level] for word, level in level_of.items()}, levels)


def _settle_missing(column: str, words: Counter[str], writes_na: bool, notify: Notify) -> None:
    """NA is missing in a file that marks its gaps so, unless it stands among codes such as EU.
    Any other such word stays a level. The user is told either way."""
    for word in sorted(word for word in words if word.casefold() in MISSING_AMONG_NUMBERS):
        found = Message(
            "{column:name} is {word:literal} in {n:# row|# rows}",
            column=column,
            word=word,
            n=words[word],
        )
        among_codes = any(w != word and len(w) > 1 and w.isupper() for w in words)
        if word == "NA" and writes_na and not among_codes:
            del words[word]
            notice = Message(
                '{found}, which is read as missing; if it is a level, add `with na = ""` to `data`',
                found=found,
            )
        else:
            notice = Message(
                "{found}, which is read as a level; if it means missing, add `with na = "
                "{word:literal}` to `data`",
                found=found,
                word=word,
            )
        notify(notice)


def _labelled(
    column: str, numbers: np.ndarray, labels: Mapping[float, str], as_numbers: bool
) -> Decoded:
    """Stata's or SPSS's value labels, if every value has one. Else the numbers, as on a scale
    with named ends. Codes that share a label stay apart, as `Washington (2)`."""
    values = np.unique(numbers[~np.isnan(numbers)])
    found = {value: labels[value].strip() for value in values.tolist() if value in labels}
    if len(found) == len(values) and not as_numbers:
        if re.search("[\ud800-\udfff]", "".join(found.values())):
            problem = Message("the value labels of {column:name} are not UTF-8 text", column=column)
            raise CausalError("encoding", problem, ENCODING_HINT)
        uses = Counter(found.values())
        found = {c: f"{text} ({c:.15g})" if uses[text] > 1 else text for c, text in found.items()}
        levels = tuple(sorted(set(found.values())))
        position = {level: code for code, level in enumerate(levels)}
        table = np.array([*(position[label] for label in found.values()), -1])
        return from_texts(Texts(table[np.searchsorted(values, numbers)], levels))
    for value, label in found.items():
        if _NO_ANSWER.search(label):
            problem = Message(
                "in the column {column:name}, {code:g} stands for {label:literal}, but the file "
                "does not mark it as missing",
                column=column,
                code=value,
                label=label,
            )
            hint = Message("add `with na = {code:g}` to `data`", code=value)
            raise CausalError("bad-cell", problem, hint)
    return Decoded(numbers, {})
