"""The cells that could be read in two ways, and what to tell the user about each."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple
from unicodedata import is_normalized

import numpy as np

from causalang.data.cells import Batch, ReadOptions, sort_cells
from causalang.data.column import MOST_CODES
from causalang.data.spellings import (
    CURRENCIES,
    GROUPED_BY_DOTS,
    UNCALCULATED,
    NumberMarks,
    number_pattern,
    plain_letters,
    truth_of,
)
from causalang.data.table import Notify
from causalang.dsl.errors import CausalError
from causalang.messages import Message

_STYLES = [
    NumberMarks(",", None),
    NumberMarks(".", ","),
    NumberMarks(",", "."),
    NumberMarks(".", " "),
    NumberMarks(",", " "),
    NumberMarks(".", "'"),
    NumberMarks(".", None),
]
_NO_LIST = re.compile(r"[0-9]{3},|^[-+]|^0,|,0")  # as against the answers 1,2 to one question
_GENOTYPE = re.compile(r"(?:(.)\1)+")
_FEWEST_LETTERS = 3
_WORDS_TRIED = 1000
_MOST_PLAIN_LEVELS = 200
_LONGEST_SHOWN = 60
_COMMON = 10  # rows that make a level the likely meaning of a word that occurs once
_LARGEST_SHARE_OF_SLIPS = 0.02


class DoubtfulCell(NamedTuple):
    """`found` is the clause that says which cell it is. The `word` is cut to a length to show."""

    found: Message
    word: str
    place: Message
    is_in_first_row: bool

    @property
    def correct_it(self) -> Message:
        return Message(
            "correct the cell, or add `with na = {word:literal}` to `data` if it means a missing "
            "value",
            word=self.word,
        )

    def error(self, problem: Message, *hints: Message, code: str = "bad-cell") -> CausalError:
        if self.is_in_first_row and code == "bad-cell":
            hints += (
                Message("if that row holds units or descriptions, add `with units = 1` to `data`"),
            )
        return CausalError(code, problem, Message("{hints:lines}", hints=hints))


@dataclass(frozen=True)
class SavedColumn:
    """The column that is being checked. `batches` reads it again, to find a cell's row."""

    name: str
    options: ReadOptions
    batches: Callable[[], Iterable[Batch]]

    def first_of(self, words: Collection[str]) -> DoubtfulCell:
        word, place, is_first = min(words), Message("some row"), False
        for number, batch in enumerate(self.batches()):
            cells = sort_cells(batch, self.name, as_words=True)
            assert cells.codes is not None
            marked = np.array([*(word in words for word in cells.words), False])[cells.codes]
            if marked.any():
                index = int(np.argmax(marked))
                word, place = cells.words[cells.codes[index]], batch.place(index)
                is_first = number + index == 0
                break
        word = word[:_LONGEST_SHOWN] + "..." * (len(word) > _LONGEST_SHOWN)
        found = Message(
            "the column {column:name} has {word:literal} in {place}",
            column=self.name,
            word=word,
            place=place,
        )
        return DoubtfulCell(found, word, place, is_first)

    @property
    def as_categories(self) -> Message:
        return Message(
            "if its values are categories, write `var {name:name}: categorical`", name=self.name
        )


def _fits(words: Iterable[str]) -> tuple[dict[str, str], dict[NumberMarks, list[str]]]:
    """Some of the words, each without its unit; and those of them that each style can read."""
    tried = {word: word.strip(f"{CURRENCIES}% \u00a0") for word in islice(words, _WORDS_TRIED)}
    fits = {}
    for marks in _STYLES:
        pattern = re.compile(
            number_pattern(marks.decimal, marks.thousands and marks.thousands.replace(" ", r"\s"))
        )
        fits[marks] = [word for word, bare in tried.items() if pattern.match(bare)]
    return tried, fits


def possible_marks(words: Iterable[str], options: ReadOptions) -> list[NumberMarks]:
    """The styles under which the words are numbers, and that the file does not speak against."""
    tried, fits = _fits(words)
    numbers = (tried[word] for found in fits.values() for word in found)
    written = re.sub(r"\s", " ", "".join(numbers))
    decimal = options.decimal or ("," if options.writes_decimal_commas else None)
    styles = [
        marks
        for marks, found in fits.items()
        if 2 * len(found) > len(tried)
        and (marks.thousands or "") in written
        and decimal in (None, marks.decimal)
        and options.thousands in (None, marks.thousands)
    ]
    if options.decimal is None and "," not in written and "." in written:
        # Other columns do not settle 1.500, since some writers localise only some of them.
        return [marks for marks in styles if len(fits[marks]) > len(fits[NumberMarks(".", None)])]
    may_be_lists = not options.has_semicolons and not any(map(_NO_LIST.search, tried.values()))
    return [] if may_be_lists and styles == [NumberMarks(",", None)] else styles


def check_formulas(column: SavedColumn, words: Collection[str]) -> None:
    if UNCALCULATED in words:
        problem = Message(
            "the column {column:name} has a formula in {place} that was never calculated",
            column=column.name,
            place=column.first_of([UNCALCULATED]).place,
        )
        hint = Message("open the workbook in a spreadsheet program, recalculate it, and save it")
        raise CausalError("bad-cell", problem, hint)


def check_separators(column: SavedColumn, words: Counter[str]) -> None:
    """Refuses words of which most would be numbers with other marks for decimals or thousands."""
    tried, fits = _fits(words)
    most = max(map(len, fits.values()))
    if 2 * len(set().union(*fits.values())) <= len(tried):
        return
    styles = [style for style, found in fits.items() if len(found) == most]
    found = fits[styles[0]]
    if re.fullmatch(r"[-+]?[0-9]+[eE]\+?[0-9]{3,}", tried[found[0]]):
        return  # too large, rather than badly marked

    cell = column.first_of(found)
    if (",", None) in styles and (".", ",") in styles:
        problem = Message(
            "{cell}, where the comma could mark decimals or thousands", cell=cell.found
        )
        hint = Message('add `with decimal = ","` or `with thousands = ","` to `data`')
    elif re.match(GROUPED_BY_DOTS, tried[found[0]]) and (".", None) in styles:
        problem = Message("{cell}, where the dot could mark decimals or thousands", cell=cell.found)
        hint = Message(
            'add `with decimal = "."` or `with decimal = ",", thousands = "."` to `data`'
        )
    elif (".", None) in styles:
        problem = Message("{cell}, a number with a decimal point", cell=cell.found)
        hint = Message('give `data` the option `with decimal = "."`')
    elif (",", None) in styles:
        problem = Message("{cell}, a number with a decimal comma", cell=cell.found)
        hint = Message('give `data` the option `with decimal = ","`')
    else:
        problem = Message("{cell}, a number with a thousands separator", cell=cell.found)
        hint = Message(
            "give `data` the options `with decimal = {decimal:literal}, thousands = "
            "{thousands:literal}`",
            decimal=styles[0][0],
            thousands=styles[0][1],
        )
    may_be_levels = len(words) <= MOST_CODES or most < len(tried)
    raise cell.error(problem, hint, *[column.as_categories] * may_be_levels, code="number-format")


def stray_words(column: SavedColumn, words: Counter[str], may_be_levels: bool) -> CausalError:
    """The error for words in a column of numbers."""
    cell, others = column.first_of(words), words.total() - 1
    infinite = r"[-+]?(inf|infinity|∞|[0-9.]+e\+?[0-9]{3,})"
    if all(re.fullmatch(infinite, word, re.IGNORECASE) for word in words):
        problem = Message("{cell}, and infinity is not a number to compute with", cell=cell.found)
        return cell.error(problem, cell.correct_it)
    problem = Message("{cell}, which is not a number", cell=cell.found)
    if others > 1:
        problem = Message(
            "{cell}, which is not a number (nor are {n:,} other cells)", cell=cell.found, n=others
        )
    return cell.error(problem, cell.correct_it, *[column.as_categories] * may_be_levels)


def stray_numbers(column: SavedColumn, numbers: Iterable[float]) -> CausalError:
    """The error for numbers in a column of words."""
    cell = column.first_of([f"{number:g}" for number in numbers])
    problem = Message("{cell}, where the other cells are texts", cell=cell.found)
    return cell.error(problem, cell.correct_it, column.as_categories)


def mixed_units(
    column: SavedColumn, spellings: Collection[str], units: Collection[str]
) -> CausalError:
    """The error for numbers in two currencies, or of which only some are percentages."""
    with_sign = [[text for text in spellings if unit in text] for unit in sorted(units) if unit]
    cell = column.first_of(min(with_sign, key=len))
    problem = Message("{cell}, but other numbers there have another sign or none", cell=cell.found)
    return cell.error(problem, Message("write them all in one unit"))


def check_units(column: SavedColumn, words: Collection[str]) -> None:
    """Refuses many different amounts with one unit, such as 61 kg and 74.5 kg."""
    if len(words) > MOST_CODES:
        tried = list(islice(words, _WORDS_TRIED))
        amounts = (re.fullmatch(r"[-+]?[0-9][0-9.,]* ?(\D{1,12})", word) for word in tried)
        unit, count = Counter(amount and amount[1] for amount in amounts).most_common(1)[0]
        if unit and 2 * count > len(tried):
            cell = column.first_of({word for word in words if word.endswith(unit)})
            problem = Message("{cell}, a number with its unit", cell=cell.found)
            hint = Message("take {unit:literal} out of the cells", unit=unit)
            raise cell.error(problem, hint, column.as_categories)


def merged_cases(column: SavedColumn, words: Counter[str], notify: Notify) -> dict[str, str]:
    """Each word's level. A word that is written in several cases or widths takes its commonest
    spelling, but a short code may well be two levels. Among very many names or identifiers all
    are taken as written, as every statistics package takes them."""
    choice, are_many = column.options.case, len(words) > _MOST_PLAIN_LEVELS
    plain = str.casefold if are_many and choice is None else plain_letters
    groups: dict[str, list[str]] = {}
    for word in words if choice != "distinct" else ():
        groups.setdefault(plain(word), []).append(word)
    level_of = {word: word for word in words}
    twins = {letters: group for letters, group in groups.items() if len(group) > 1}
    hint = Message(
        "add `with case = merge` to `data` if they are one level, or `with case = distinct` if "
        "they are two"
    )
    if twins and are_many and choice is None:
        twin, word, *_ = next(iter(twins.values()))
        notice = Message(
            "{column:name} has {twin:literal} and {word:literal}, which are kept apart; {hint}",
            column=column.name,
            twin=twin,
            word=word,
            hint=hint,
        )
        notify(notice)
        return level_of
    for letters, group in twins.items():
        is_code = sum(map(str.isalpha, letters)) < _FEWEST_LETTERS or _GENOTYPE.fullmatch(letters)
        if is_code and choice is None:
            cell = column.first_of([group[1]])
            problem = Message(
                "{cell}, which differs from {twin:literal} only in letter case or spacing",
                cell=cell.found,
                twin=group[0],
            )
            raise cell.error(problem, hint, code="letter-case")
        typable = [w for w in group if not choice and is_normalized("NFKC", w) and "  " not in w]
        level_of |= dict.fromkeys(group, max(typable or group, key=lambda w: (words[w], w)))
    if twins and choice is None:
        notice = Message(
            "in {column:name}, {readings:and}; `with case = distinct` keeps them apart",
            column=column.name,
            readings=[
                Message("{word:literal} is read as {level:literal}", word=word, level=level)
                for word, level in level_of.items()
                if word != level
            ],
        )
        notify(notice)
    return level_of


def check_slips(column: SavedColumn, words: Counter[str]) -> None:
    """Refuses a rare word that would turn yes and no, or any few levels, into one level more."""
    others = {word for word in words if truth_of(word) is None}
    rare = sum(words[word] for word in others) <= max(1, _LARGEST_SHARE_OF_SLIPS * words.total())
    if others and rare and {0, 1} <= set(map(truth_of, words)):
        cell = column.first_of(others)
        problem = Message("{cell}, where the other cells say yes or no", cell=cell.found)
        raise cell.error(problem, cell.correct_it, column.as_categories)
    if len(words) <= 2:
        return
    # Levels that differ only in their digits, or in one of very few letters, are seldom slips.
    once = [word for word, count in words.items() if count == 1 and 3 < len(word) < _LONGEST_SHOWN]
    for word in once:
        letters = re.sub(r"\d", "", word)
        common = [w for w, n in words.items() if n >= _COMMON and re.sub(r"\d", "", w) != letters]
        if near := get_close_matches(word, common, n=1, cutoff=0.75):
            cell = column.first_of([word])
            problem = Message(
                "{cell}, and nowhere else: it looks like a slip for {level:literal}",
                cell=cell.found,
                level=near[0],
            )
            raise cell.error(problem, cell.correct_it, column.as_categories)
