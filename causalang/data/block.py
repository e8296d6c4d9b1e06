"""Some rows of some columns, and how results over several such blocks add up."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.batched import as_array, look_up
from causalang.expr.columns import Texts, is_missing
from causalang.expr.evaluate import evaluate
from causalang.expr.operators import NotFinite, not_a_column
from causalang.messages import Message, Prose, speaking

BLOCK_ROWS = 32_768  # a design matrix of this height stays in the processor's cache
MAX_MISSING_SHARE = 0.05  # to leave out more of the rows than this calls for a refusal or a warning
_ONES = np.ones(BLOCK_ROWS)
_ONES.flags.writeable = False

Values = Any  # an array of floats with NaN for a missing value, or `Texts`


@dataclass(frozen=True, eq=False)
class RowBlock:
    """The arrays may be the table's own, so never write to them.

    `rows` are the row numbers in the file or frame called `label`. `weights` says how many units
    each row stands for, and is None where each stands for one. `sampling` are the sampling weights,
    which say how much each of those units counts, and not how many there are.
    """

    columns: dict[str, Values]
    rows: np.ndarray
    label: Prose
    weights: np.ndarray | None = None
    sampling: np.ndarray | None = None

    def __getitem__(self, name: str) -> Values:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """The number of units."""
        return len(self) if self.weights is None else round(self.weights.sum())

    def count(self, rows: np.ndarray) -> int:
        """The number of units in the rows of a mask."""
        if self.weights is None:
            return int(np.count_nonzero(rows))
        return round(self.weights[rows].sum())

    @property
    def frequencies(self) -> np.ndarray:
        """The number of units in each row."""
        return ones(len(self)) if self.weights is None else self.weights

    def weighted(self) -> np.ndarray:
        """The frequencies times the sampling weights, which are scaled to average 1."""
        if self.sampling is None or not len(self):
            return self.frequencies
        amounts = self.frequencies * (self.sampling / self.sampling.max())
        return np.asarray(amounts * (self.size / amounts.sum()))

    def place(self, index: int) -> Message:
        return Message("row {row} of {table}", row=self.rows[index], table=self.label)

    @property
    def identity(self) -> tuple[int, int]:
        """Tells the block from the table's others, alike in every process and language."""
        with speaking("en"):
            return int(self.rows[0]), crc32(str(self.label).encode(errors="backslashreplace"))

    def take(self, rows: np.ndarray | slice) -> "RowBlock":
        """The rows of a mask, a slice or an array of indices."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = rows.nonzero()[0]  # which is quicker than a mask, even for one column
        columns = {name: values[rows] for name, values in self.columns.items()}
        weights = None if self.weights is None else self.weights[rows]
        sampling = None if self.sampling is None else self.sampling[rows]
        return RowBlock(columns, look_up(self.rows, rows), self.label, weights, sampling)

    def pieces(self) -> Iterator["RowBlock"]:
        """The same rows, in blocks of a convenient height."""
        if len(self) <= BLOCK_ROWS:
            return iter([self])
        return (self.take(slice(at, at + BLOCK_ROWS)) for at in range(0, len(self), BLOCK_ROWS))

    def complete(self, names: Iterable[str] | None = None) -> np.ndarray:
        """The mask of the rows that have a value for each of the names, or for every column."""
        missing = np.zeros(len(self), bool)
        for name in self.columns if names is None else names:
            missing = missing | is_missing(self[name])
        return ~missing

    def evaluate(self, expr: tree.Expr, rows: np.ndarray | None = None) -> Values:
        """An expression of the columns, as a column. Only the mask `rows` can give an error."""

        def leaf(part: tree.Expr) -> Values:
            if not isinstance(part, tree.Name):
                raise not_a_column(part)
            return self[part.name]

        try:
            value = evaluate(expr, leaf, rows)
        except NotFinite as error:
            if error.row is None:
                raise
            problem = Message(
                "{problem}, in {place}", problem=error.problem, place=self.place(error.row)
            )
            hint = Message(
                "leave such rows out first with `keep`, or give them a value with `a if c else b`"
            )
            raise CausalError(error.code, problem, hint, error.span) from None
        if isinstance(value, str):
            value = Texts(np.array(0), (value,))
        if isinstance(value, Texts):
            return Texts(np.broadcast_to(value.codes, len(self)), value.levels)
        if not isinstance(value, np.ndarray | int | float):
            raise not_a_column(expr)
        value = as_array(value, float)
        return value if value.shape == self.rows.shape else np.broadcast_to(value, len(self))


def ones(height: int) -> np.ndarray:
    """Those for a block take no memory of their own, and cannot be written to."""
    return _ONES[:height] if height <= len(_ONES) else np.ones(height)


def joined(blocks: Sequence[RowBlock]) -> RowBlock:
    """Blocks of one table, end to end."""

    def join(parts: list[Values]) -> Values:
        if isinstance(parts[0], Texts):
            return Texts(np.concatenate([part.codes for part in parts]), parts[0].levels)
        return None if parts[0] is None else np.concatenate(parts)

    return replace(
        blocks[0],
        columns={name: join([block[name] for block in blocks]) for name in blocks[0].columns},
        rows=join([block.rows for block in blocks]),
        weights=join([block.weights for block in blocks]),
        sampling=join([block.sampling for block in blocks]),
    )


def add(a: Any, b: Any) -> Any:
    """Tuples and lists add by position, dicts by key, and all else with `+`. None adds nothing."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, dict):
        return {key: add(a.get(key), b.get(key)) for key in a | b}
    if isinstance(a, tuple | list):
        return getattr(a, "_make", type(a))(add(x, y) for x, y in zip(a, b, strict=True))
    return a + b
