"""Text as it is shown: safe to print, how wide it is, and where it may wrap."""

import re

from causalang.lazy import Deferred
from causalang.messages import Prose

wcwidth = Deferred("wcwidth")

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
CHINESE = "[\u2e80-\u9fff\uf900-\ufaff\uff01-\uff60]"  # with its punctuation
_OPENING, _CLOSING = "（《「『【“‘(\\[{", "，。、；：？！）》」』】”’…,.;:?!)\\]}"
_BREAK = re.compile(
    rf"(?<= )(?! )|(?:(?<={CHINESE})|(?={CHINESE}))(?<![{_OPENING}])(?![ {_CLOSING}])"
)


def printable(text: Prose) -> str:
    """The text with control and direction codes spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], str(text))


def unbroken_parts(line: str) -> list[str]:
    """The line, cut wherever it may wrap: after spaces, and beside a Chinese character. A closing
    mark stays with what is before it, and an opening one with what follows."""
    return [part for part in _BREAK.split(line) if part]


def width(text: str) -> int:
    """The number of cells that printable text takes: two for a Chinese character."""
    if text.isascii():
        return len(text)
    cells: int = wcwidth.wcswidth(text)
    return cells if cells >= 0 else len(text)
