"""Which name a mistyped one was meant to be. A far guess misleads, so there may be none."""

import re
import string
from collections.abc import Collection, Iterable, Iterator
from os.path import commonprefix

_MOST_COMPARED = 300  # among more names, only those one slip away are looked up
_LONGEST_WORD = 200
_FAR = 3


def closest(word: str, *groups: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a slip for, if any is near."""
    if len(word) > _LONGEST_WORD:
        return None
    folded = word.casefold()
    near = [
        (distance, len(set(folded) ^ set(name.casefold())), -_shared(folded, name.casefold()), name)
        for group in groups
        for name in _worth_comparing(word, group)
        if (distance := _distance(folded, name.casefold())) < _FAR
    ]
    return min(near)[-1] if near else None


def _worth_comparing(word: str, group: Iterable[str]) -> Iterable[str]:
    """Many slips among many names must not cost their product."""
    names = group if isinstance(group, Collection) else list(group)
    if len(names) <= _MOST_COMPARED:
        return names
    known = set(names) if isinstance(names, list | tuple) else names
    return filter(known.__contains__, _one_slip_from(word))


def _one_slip_from(word: str) -> Iterator[str]:
    yield from (word.lower(), word.upper(), word.title())
    letters = {*string.ascii_letters, *string.digits, *"_. ", *word}
    for at in range(len(word) + 1):
        before, after = word[:at], word[at:]
        yield before + after[1:]
        yield before + after[1:2] + after[:1] + after[2:]
        yield from [before + letter + rest for rest in (after, after[1:]) for letter in letters]


def _distance(a: str, b: str) -> float:
    """The slips between two words, or a little more for a shortened form, or else `_FAR`."""
    short, long = (a, b) if len(a) < len(b) else (b, a)
    # One wrong letter in two leaves too little to go by, but one Chinese character says more.
    allowed = 2 if len(short) > 5 else int(len(short) > 2 or len(long) > max(len(short), 1))
    allowed = allowed or int(len(short) == 2 and not long.isascii())
    if len(set(a) ^ set(b)) <= 2 * allowed and (slips := _slips(a, b, allowed)) <= allowed:
        return slips
    stem = short[: max(4, len(short) - 1)] if short.isascii() else short
    is_stem = len(short) >= (4 if short.isascii() else 2) and long.startswith(stem)
    if is_stem and 5 * len(short) >= 2 * len(long):  # educ, smoke
        return 2.5
    return 2.5 if len(short) > 2 and short in long and short in re.split(r"[_. -]", long) else _FAR


def _shared(a: str, b: str) -> int:
    """The length of their common beginning."""
    return len(commonprefix((a, b)))  # noqa: RUF071


def _slips(a: str, b: str, most: int) -> int:
    """Letters added, dropped, changed or swapped; any number above `most` if there are more."""
    if abs(len(a) - len(b)) > most or not most:
        return 0 if a == b else _FAR
    same = _shared(a, b)
    a, b = a[same:], b[same:]
    if not (a and b):
        return len(a + b)
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[1::-1] == b[:2]:
        rests.append((a[2:], b[2:]))
    return 1 + min(_slips(*rest, most - 1) for rest in rests)
