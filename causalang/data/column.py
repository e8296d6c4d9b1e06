"""What kind of variable a column holds, and its summary. Both add up over blocks of rows."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from causalang.data.block import RowBlock, add
from causalang.data.no_answer import Spread, spread_of
from causalang.data.spellings import truth_of
from causalang.dsl.errors import CausalError
from causalang.expr.columns import Texts, is_missing
from causalang.messages import Message, Prose
from causalang.messages.names import format_levels

MOST_CODES = 10  # whole numbers with no more values than this may stand for categories
_GLANCE = 200  # rows that are enough to see that most numeric columns have many values

ColumnKind = Literal["binary", "categorical", "numeric", "codes"]


@dataclass(frozen=True)
class Column:
    """A column, as it is in the kept rows.

    The kind `codes` is for whole numbers with 3 to 10 values and no declared type. `levels` are
    sorted, and empty for a numeric column. `spellings` are a yes-or-no column's words for 0 and 1.
    """

    name: str
    kind: ColumnKind
    levels: tuple[Any, ...]
    missing: int
    is_text: bool
    spellings: dict[float, str] = field(default_factory=dict)

    def label(self, level: Any) -> int | float | str:
        """A value as the table spells it, fit for printing and for JSON."""
        if isinstance(level, str):
            return level
        return self.spellings.get(level) or (int(level) if level % 1 == 0 else float(level))

    def level(self, written: Any) -> Any:
        """The value in the blocks that a user's number, truth value or text stands for."""
        value = written
        if not self.is_text:
            value = truth_of(written) if isinstance(written, str) else float(written)
        if value in self.levels or (self.kind == "numeric" and value is not None):
            return value
        problem = Message(
            "{name:name} is never {level:literal} in the data", name=self.name, level=written
        )
        hint = Message("its values are {levels}", levels=self.shown_levels())
        raise CausalError("unknown-level", problem, hint)

    def shown_levels(self) -> Prose:
        return format_levels(map(self.label, self.levels)) or Message("numbers")


@dataclass(frozen=True)
class Tally:
    """What decides a column's kind. Tallies of blocks add up to that of the table.

    `values` are the distinct numbers, or the codes of the distinct `texts`; None stands for more
    than `most` of them.
    """

    values: np.ndarray | None
    most: float
    missing: int
    texts: tuple[str, ...] | None = None
    spread: Spread | None = None

    def __add__(self, other: "Tally") -> "Tally":
        values = None
        if self.values is not None and other.values is not None:
            values = distinct(np.concatenate([self.values, other.values]), self.most)
        spread = add(self.spread, other.spread)
        return Tally(values, self.most, self.missing + other.missing, self.texts, spread)

    def levels(self) -> tuple[Any, ...]:
        values = [] if self.values is None else self.values.tolist()
        return tuple(values if self.texts is None else map(self.texts.__getitem__, values))


def tally(block: RowBlock, name: str, whole: bool) -> Tally:
    """With `whole`, all the distinct numbers are listed, however many they are."""
    values = block[name]
    if isinstance(values, Texts):
        present = np.flatnonzero(np.bincount(values.codes + 1, minlength=1)[1:])
        return Tally(present, np.inf, block.count(values.codes < 0), values.levels)
    most = np.inf if whole else MOST_CODES
    missing, spread = 0, spread_of(values)
    if np.isnan(spread.least):  # which any blank makes it
        blank = np.isnan(values)
        missing, values = block.count(blank), values[~blank]
        spread = spread_of(values)
    return Tally(distinct(values, most), most, missing, spread=spread)


def tally_all(whole: dict[str, bool], block: RowBlock) -> dict[str, Tally]:
    return {name: tally(block, name, listed) for name, listed in whole.items()}


def distinct(values: np.ndarray, most: float) -> np.ndarray | None:
    """The different values in order, or None if there are more than `most`."""
    if most < np.inf and len(values) > _GLANCE:
        if (seen := distinct(values[:_GLANCE], most)) is None:
            return None
        unseen = np.ones(len(values), bool)
        for value in seen:
            unseen = unseen & (values != value)
        values = np.concatenate([seen, values[unseen]])
    ordered = np.sort(values, kind="stable" if values.dtype.kind == "i" else None)
    is_new = ordered[1:] != ordered[:-1]
    if np.count_nonzero(is_new) >= most:
        return None
    return np.concatenate([ordered[:1], ordered[1:][is_new]]) + 0  # which turns -0.0 into 0.0


def classify(name: str, found: Tally, declared: str | None, spellings: dict[float, str]) -> Column:
    levels, is_text = found.levels(), found.texts is not None
    kind: ColumnKind
    if declared == "numeric" or found.values is None:
        kind = "numeric"
    elif len(levels) == 2 or (len(levels) == 1 and (declared == "binary" or levels[0] in (0, 1))):
        kind = "binary"
    elif is_text or declared:
        kind = "categorical"
    else:
        kind = "codes" if len(levels) > 2 and all(x % 1 == 0 for x in levels) else "numeric"
    column = Column(
        name, kind, () if kind == "numeric" else levels, found.missing, is_text, spellings
    )
    if declared == "numeric" and is_text:
        problem = Message("{name:name} is declared numeric, but its values are texts", name=name)
        raise CausalError("type", problem, Message("declare it categorical, or bind it to numbers"))
    if declared == "binary" and len(levels) > 2:
        problem = Message(
            "{name:name} is declared binary, but has {n:,} values: {levels}",
            name=name,
            n=len(levels),
            levels=column.shown_levels(),
        )
        hint = Message("correct the data, `keep` two of the values, or declare another type")
        raise CausalError("type", problem, hint)
    return column


@dataclass(frozen=True)
class ColumnMoments:
    """`squares` is about the mean, so that a large mean costs no digits of the spread."""

    count: float
    mean: float
    squares: float
    least: float
    most: float

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        count, gap = self.count + other.count, other.mean - self.mean
        return ColumnMoments(
            count,
            self.mean + gap * other.count / count,
            self.squares + other.squares + gap * gap * self.count * other.count / count,
            min(self.least, other.least),
            max(self.most, other.most),
        )

    @property
    def sd(self) -> float | None:
        return (self.squares / (self.count - 1)) ** 0.5 if self.count > 1 else None


ColumnSummary = tuple[ColumnMoments | None, np.ndarray | None]
"""The moments of a column with some numbers, and the units at each level of one that has levels."""


def summarise(levels: dict[str, int | np.ndarray], block: RowBlock) -> list[ColumnSummary]:
    """`levels` has those of each column; for a text, just how many they are."""
    return [_summary(block, name, known) for name, known in levels.items()]


def _summary(block: RowBlock, name: str, levels: int | np.ndarray) -> ColumnSummary:
    values, weights = block[name], block.weights
    if (missing := is_missing(values)).any():
        values, weights = values[~missing], None if weights is None else weights[~missing]
    if isinstance(levels, int):
        assert isinstance(values, Texts)
        return None, np.bincount(values.codes, weights, levels)
    if not len(values):
        return None, None
    count = len(values) if weights is None else weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        mean = (values.sum() if weights is None else values @ weights) / count
        gaps = values - mean
        squares = gaps @ (gaps if weights is None else gaps * weights)
    moments = ColumnMoments(*map(float, (count, mean, squares, values.min(), values.max())))
    if not len(levels):
        return moments, None
    return moments, np.bincount(np.searchsorted(levels, values), weights, len(levels))
