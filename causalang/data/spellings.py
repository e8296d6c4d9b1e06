"""How people spell names, numbers, yes, no and "missing". Words are compared in lower case."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from causalang.dsl.words import YES_NO

MISSING = frozenset(
    {"", ".", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "<na>", "nat", "\\n", "缺失"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"}
    | {"#calc!", "#error!", "-1.#ind", "1.#ind", "1.#qnan", "-1.#qnan", "err:502"}
    | {"#n/a n/a"}  # not prose
)
"""What no column has as a level."""

MISSING_AMONG_NUMBERS = frozenset(
    {"na", "none", "nil", "missing", "?", "-", "--", "---", "–", "—", "——", "..", "...", "…"}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}  # Stata's
)
"""What cannot be a number, but could be a level of a text: NA is North America too."""

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a workbook's formula that has no saved value."""

SPACES = " \t\r\n\0\u00a0\u202f\u3000\u200b\ufeff"
CURRENCIES = "$€£¥￥₹₩"
GROUPED_BY_DOTS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_LIKE_A_FORMULA = re.compile(r"'*(?:\s*[-=+@＝＋－＠]|[\t\r])")
REPEATED_NAME = re.compile(r" \(column \d+\)$")

_UNIT = f"[{CURRENCIES}%]"
_UNIT_AT_AN_END = re.compile(f"^([-+]?)[{CURRENCIES}] ?|[ \u00a0]?{_UNIT}$")
# How exports stop a spreadsheet from reformatting a number.
_MARKED_AS_TEXT = re.compile("""^="(.*)"$|^'(.*)$""")
_WIDE_SIGNS = dict(zip("０１２３４５６７８９．＋－−％", "0123456789.+--%", strict=True))
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width ASCII
_BETWEEN = b"\xff"  # no UTF-8 text has this byte
_SHAPES = bytes.maketrans(b"23456789", b"11111111")


class NumberMarks(NamedTuple):
    """What stands before the decimals, and between groups of digits."""

    decimal: str
    thousands: str | None


@lru_cache(4096)
def folded(name: str) -> str:
    """A name without case, width, outer spaces, or the position that a repeated name is given."""
    return normalize("NFC", REPEATED_NAME.sub("", name)).translate(_NARROW).strip().casefold()


def unique_names(headings: Sequence[str]) -> list[str]:
    """Headings as names. Those that repeat get their position, as in `age (column 3)`."""
    names = [normalize("NFC", heading).strip().strip(SPACES) for heading in headings]
    uses = Counter(names)
    return [
        f"{name} (column {position})" if name and uses[name] > 1 else name
        for position, name in enumerate(names, 1)
    ]


def guarded(text: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe as text, never as a formula."""
    return "'" + text if _LIKE_A_FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and _LIKE_A_FORMULA.match(text) else text


def truth_of(text: str) -> float | None:
    return YES_NO.get((text if text.isascii() else text.translate(_NARROW)).casefold())


def plain_letters(text: str) -> str:
    """The text without the differences of letter case, of width and of spacing."""
    spaced = " ".join(normalize("NFKC", text).casefold().split())
    # Short Chinese words are padded to line up.
    return re.sub("(?<=[一-鿿]) (?=[一-鿿])", "", spaced)


def yes_no_spellings(texts: Iterable[str]) -> dict[float, str]:
    """A spelling for each of 0 and 1 that occurs, if all the texts say yes or no; else nothing."""
    spellings: dict[float, str] = {}
    for text in texts:
        truth = truth_of(text)
        if truth is None:
            return {}
        spellings[truth] = min(text, spellings.get(truth, text))
    return spellings


def number_pattern(decimal: str, thousands: str | None) -> str:
    """Matches a whole cell. The last group of digits has three, so 1,5 is never fifteen."""
    point, digits = re.escape(decimal), "[0-9]+"
    if thousands:
        digits = (
            f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{2,3}})*[{thousands}][0-9]{{3}})"
        )
    number = f"(?:{digits}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"^[-+]?{number}$"


def numbers_in(
    texts: Sequence[bytes], decimal: str, thousands: str | None, dots_may_group: bool
) -> tuple[np.ndarray, frozenset[str]]:
    """Each UTF-8 text's number or NaN, and the units beside the numbers, with "" for none.

    Which digits a text has does not decide whether it is a number, bar a leading zero. So the
    patterns are tried only on the shapes of the texts, such as $1,111.11, which are few.
    """
    if not texts:
        return np.empty(0), frozenset()
    content = _BETWEEN.join(texts)
    for wide, narrow in _WIDE_SIGNS.items():
        if wide.encode()[0] in content:  # far quicker than a search for all its bytes
            content = content.replace(wide.encode(), narrow.encode())
    shapes = content.translate(_SHAPES).replace(b"10", b"11").split(_BETWEEN)

    marks = thousands and thousands.replace(" ", " \u00a0\u202f")
    number = re.compile(number_pattern(decimal, marks))
    divisors, units = dict.fromkeys(shapes, 0), set()  # 0 for what is no number
    for shape in filter(re.compile(b"[01]").search, divisors):
        text = shape.decode().strip(SPACES)
        bare = _UNIT_AT_AN_END.sub(r"\1", _MARKED_AS_TEXT.sub(r"\1\2", text))
        if number.fullmatch(bare) and not (dots_may_group and re.match(GROUPED_BY_DOTS, bare)):
            units.add("".join(re.findall(_UNIT, text)))
            divisors[shape] = 100 if "%" in text else 1
    found = bytes(map(divisors.__getitem__, shapes))

    ornaments = bytes(set(range(256)) - set(b"0123456789+-eE" + decimal.encode() + _BETWEEN))
    digits = content.translate(bytes.maketrans(b",", b"."), ornaments).split(_BETWEEN)
    values, divisor = np.full(len(texts), np.nan), np.frombuffer(found, np.uint8)
    values[divisor > 0] = np.fromiter(map(float, compress(digits, found)), float)
    return np.where(np.isinf(values), np.nan, values / divisor), frozenset(units)
