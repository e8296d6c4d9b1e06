"""The true value of a quantity, how it was reached, and arithmetic on such values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.dsl.results import Uncertain
from causalang.dsl.unparse import unparse
from causalang.expr.contrasts import Contrast
from causalang.expr.quantities import Arithmetic, Measure
from causalang.messages import Message
from causalang.scm.engines import without_rounding
from causalang.scm.jackknife import Z, error, point
from causalang.scm.query import MAX_ROWS, CellValues, summands


@dataclass(frozen=True)
class Computation:
    """One measure, as it was put to an engine. The last three are as in `SampledCells`."""

    measure: Measure
    engine: Literal["finite", "linear", "thresholds", "mixed", "sampling"]
    draws: int = 0
    useful: float = 0
    thin: int = 0


@dataclass
class Solution:
    """`contrasts` holds that of each treatment whose effect was asked for. `parts_vary` where it is
    arithmetic on values that have an error, which may not show in it."""

    columns: tuple[str, ...]
    cells: CellValues
    steps: list[Computation] = field(default_factory=list)
    contrasts: list[tuple[str, Contrast]] = field(default_factory=list)
    parts_vary: bool = False

    @property
    def exact(self) -> bool:
        return not any(isinstance(value, np.ndarray) for value in self.cells.values())

    def value(self) -> Any:
        """A number, or rows. A sampled row has its `se` too."""
        if not self.columns:
            return point(self.cells[()])
        # A variable that is named like a field goes in backticks, so that both are kept.
        exact, names = self.exact, [f"`{c}`" if c in ("value", "se") else c for c in self.columns]
        return [
            dict(zip(names, key, strict=True))
            | ({"value": point(value)} if exact else {"value": point(value), "se": error(value)})
            for key, value in self.cells.items()
        ]

    def number(self) -> float:
        """A single value, with its error if it was sampled."""
        value, se = point(self.cells[()]), error(self.cells[()])
        return value if self.exact else Uncertain.of(value, se, value - Z * se, value + Z * se)

    def errors(self) -> Any:
        """The standard error from sampling: a number, or one for each row."""
        errors = [error(value) for value in self.cells.values()]
        return errors if self.columns else errors[0]


def combined(arithmetic: Arithmetic, parts: Sequence[Solution]) -> Solution:
    """Tables are matched on the variables that they share."""
    rows: list[tuple[dict[str, Any], list[Any]]] = [({}, [])]
    for part in parts:
        shared = [column for column in part.columns if column in rows[0][0]]
        matching: dict[tuple[Any, ...], list[tuple[dict[str, Any], Any]]] = {}
        for key, value in part.cells.items():
            named = dict(zip(part.columns, key, strict=True))
            matching.setdefault(tuple(named[c] for c in shared), []).append((named, value))
        matches = [matching.get(tuple(row[c] for c in shared), []) for row, _ in rows]
        _check_count(arithmetic, sum(map(len, matches)))
        rows = [
            (row | named, [*values, value])
            for (row, values), found in zip(rows, matches, strict=True)
            for named, value in found
        ]
    cells = {tuple(row.values()): _value(arithmetic, values) for row, values in rows}
    contrasts = dict.fromkeys(contrast for part in parts for contrast in part.contrasts)
    steps = [step for part in parts for step in part.steps]
    vary = any(error(value) for part in parts for value in part.cells.values())
    return Solution(arithmetic.columns, cells, steps, list(contrasts), vary)


def _value(arithmetic: Arithmetic, values: Sequence[Any]) -> Any:
    value = arithmetic.combine(values)
    if isinstance(value, np.ndarray):
        return value
    terms = summands(arithmetic.source)
    sizes = (abs(factor * Arithmetic(t, arithmetic.parts).combine(values)) for factor, t in terms)
    return without_rounding(value, sum(sizes))


def _check_count(arithmetic: Arithmetic, count: int) -> None:
    asked = unparse(arithmetic.source)
    if not count:
        message = Message("the tables in {asked} have no row in common", asked=asked)
        raise CausalError("impossible-evidence", message, Message("ask for each of them alone"))
    if count > MAX_ROWS:
        message = Message(
            "the table of {asked} has more than {rows:,} rows", asked=asked, rows=MAX_ROWS
        )
        raise CausalError("limit", message, Message("give some of its variables a value"))
