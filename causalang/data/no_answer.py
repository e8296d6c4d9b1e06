"""Finds codes for no answer, such as 99 and -999, that lie far from a column's other numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.expr.batched import as_float
from causalang.messages import Message

_WIDTHS = range(2, 10)
_NINES = frozenset(sign * (10.0**width - 1) for width in _WIDTHS for sign in (1, -1))
# Surveys tell refusals from "don't know" by the neighbours of the nines: 98 and 97, or 88 and 77.
_CODES = frozenset(
    code for n in _NINES for code in (n, n - np.sign(n), n - 2 * np.sign(n), n / 9 * 8, n / 9 * 7)
)
_LISTED = np.array(sorted(_CODES))
_LEAST = min(map(abs, _CODES))
_FEWEST_OTHERS = 5


@dataclass(frozen=True)
class Spread:
    """The possible codes at the ends of a column, and the extent of its other numbers."""

    codes: frozenset[float]
    others: int
    least: float
    most: float

    def __add__(self, other: "Spread") -> "Spread":
        ends = min(self.least, other.least), max(self.most, other.most)
        return Spread(self.codes | other.codes, self.others + other.others, *ends)

    @property
    def far_codes(self) -> list[float]:
        """Those further from the others than these are wide, or negative where none of them is.
        A code is also of another size: the year 99 is not far from 92 and 95."""
        width = self.most - self.least
        far = {
            code
            for code in self.codes
            if max(self.least - code, code - self.most) > max(width, abs(code) / 4)
            or code < 0 <= self.least
        }
        return sorted(far) if far & _NINES and width and self.others >= _FEWEST_OTHERS else []


def spread_of(numbers: np.ndarray) -> Spread:
    """Its ends are NaN if any of the numbers is."""
    codes: frozenset[float] = frozenset()
    ends = _ends(numbers)
    if any(abs(end) >= _LEAST and np.equal(_LISTED, end).any() for end in ends):
        is_other = np.ones(len(numbers), bool)
        for code in _LISTED[(ends[0] <= _LISTED) & (ends[1] >= _LISTED)].tolist():
            if not (differs := numbers != code).all():
                codes, is_other = codes | {code}, is_other & differs
        numbers = numbers[is_other]
        ends = _ends(numbers)
    return Spread(codes, len(numbers), *ends)


def _ends(numbers: np.ndarray) -> tuple[float, float]:
    return as_float(numbers.min(initial=np.inf)), as_float(numbers.max(initial=-np.inf))


def error_for(spreads: Mapping[str, Spread]) -> CausalError:
    findings = [
        Message(
            "{column:name} has {codes:and}, far from its other values ({least:number} to "
            "{most:number})",
            column=column,
            codes=list(map(int, spread.far_codes)),
            least=spread.least,
            most=spread.most,
        )
        for column, spread in sorted(spreads.items())
    ]
    codes = sorted({int(code) for spread in spreads.values() for code in spread.far_codes})
    problem = Message("{findings:clauses}: these look like codes for no answer", findings=findings)
    hint = Message(
        "if they are, add `with na = {codes}` to `data`, which holds for every column, or leave "
        'their rows out with `keep`\nif they are real values, add `with na = ""`',
        codes="{" + ", ".join(map(str, codes)) + "}" if len(codes) > 1 else codes[0],
    )
    return CausalError("bad-cell", problem, hint)
