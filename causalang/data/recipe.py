"""How a model's names and kept rows come from a table's own columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from causalang.data.block import RowBlock, Values
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.expr.batched import look_up
from causalang.expr.columns import Texts, rows_where
from causalang.messages import Message, Prose

MAX_COUNT = 10**12  # for one row, so that totals stay exact as floats
_WEIGHT_RANGE = 1e100  # and its inverse, so that their squares are finite


@dataclass(frozen=True)
class Recipe:
    """What a model says about its data.

    `bindings` and `filters` are expressions of the table's own columns.
    `claimed` are the columns that have a variable of exactly their name, so that no variable of
    a similar name takes them as well. `predict(table, formula)` gives the values of `fitted`.
    """

    bindings: Mapping[str, tree.Expr] = field(default_factory=dict)
    filters: tuple[tree.Expr, ...] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    claimed: frozenset[str] = frozenset()
    predict: Callable[..., np.ndarray] | None = None

    def no_rows(self, table: Prose) -> CausalError:
        if not self.filters:
            hint = Message("a table needs a header, and a row below it for each unit")
            return CausalError("no-rows", Message("{table} has no rows", table=table), hint)
        conditions = " and ".join(map(unparse, self.filters))
        problem = Message("no row of {table} has {conditions}", table=table, conditions=conditions)
        hint = Message("`describe` shows the values that the columns take")
        return CausalError("no-rows", problem, hint)


@dataclass(frozen=True)
class BlockTransform:
    """Turns a block of a source into one of the table. It holds no rows, so it can be sent.

    `definitions` has an expression of the source's columns for each name. `levels` are those that
    remain of a text, once that is known.
    """

    definitions: Mapping[str, tree.Expr]
    filters: tuple[tree.Expr, ...]
    counts: str | None
    levels: Mapping[str, tuple[str, ...]]
    weights: str | None = None

    def __call__(self, block: RowBlock, among: np.ndarray | None = None) -> RowBlock:
        weights = None if self.counts is None else _counts(block, self.counts)
        kept = self.used(block, among)
        sampling = None if self.weights is None else block[self.weights]
        columns = {name: self._values(block, name, kept) for name in self.definitions}
        for name, levels in self.levels.items():
            columns[name] = narrowed(columns[name], levels)
        result = RowBlock(columns, block.rows, block.label, weights, sampling)
        return result if kept is None or kept.all() else result.take(np.flatnonzero(kept))

    def kept(self, block: RowBlock, among: np.ndarray | None = None) -> np.ndarray | None:
        """The mask of the kept rows, given that of earlier filters. None stands for all rows."""
        if among is None and self.counts is not None:
            among = _counts(block, self.counts) > 0
        for condition in self.filters:
            among = rows_where(_truth_values(block, condition, among), True, condition, among)
        return among

    def used(self, block: RowBlock, among: np.ndarray | None = None) -> np.ndarray | None:
        """The mask of the kept rows whose sampling weight is not 0."""
        kept = self.kept(block, among)
        return kept if self.weights is None else _with_weight(block, self.weights, kept)

    def _values(self, block: RowBlock, name: str, kept: np.ndarray | None) -> Values:
        definition = self.definitions[name]
        if isinstance(definition, tree.Name):
            return block[definition.name]
        return block.evaluate(definition, kept)


def _truth_values(
    block: RowBlock, condition: tree.Expr, rows: np.ndarray | None = None
) -> np.ndarray:
    """1, 0 or NaN for each row. `keep age` is a slip, so other numbers do not count as true."""
    values = block.evaluate(condition, rows)
    if isinstance(values, Texts) or not (np.isnan(values) | (values == 0) | (values == 1)).all():
        problem = Message(
            "{condition} is not true or false in each row", condition=unparse(condition)
        )
        hint = Message("compare it, as in: keep age >= 25")
        raise CausalError("type", problem, hint, condition.span)
    return values  # type: ignore[no-any-return]


def narrowed(texts: Texts, levels: tuple[str, ...]) -> Texts:
    """The same texts under fewer levels. Any other text becomes missing."""
    if len(levels) == len(texts.levels):
        return texts
    position = {level: code for code, level in enumerate(levels)}
    return Texts(
        look_up(np.array([*(position.get(x, -1) for x in texts.levels), -1]), texts.codes), levels
    )


def _first_bad(subject: Message, values: np.ndarray, bad: np.ndarray, block: RowBlock) -> Message:
    value, place = values[bad][0], block.place(int(bad.argmax()))
    if np.isnan(value):
        return Message("{subject} is missing in {place}", subject=subject, place=place)
    return Message(
        "{subject} is {value:number} in {place}", subject=subject, value=value, place=place
    )


def _with_weight(block: RowBlock, column: str, kept: np.ndarray | None) -> np.ndarray:
    """A survey may give no weight to the rows outside one of its parts, so `keep` comes first."""
    weights: np.ndarray | Texts = block[column]
    if isinstance(weights, Texts):
        problem = Message("the weights in {column:name} are texts", column=column)
        raise CausalError("weights", problem, Message("`weights` names a column of numbers"))
    used: np.ndarray = weights != 0 if kept is None else kept & (weights != 0)
    bad = used & ~((weights >= 1 / _WEIGHT_RANGE) & (weights <= _WEIGHT_RANGE))
    if not bad.any():
        return used
    problem = _first_bad(Message("the weight {column:name}", column=column), weights, bad, block)
    hint = Message(
        "a weight is a number, 0 or more; to leave out the other rows, write `keep {column:name} "
        "> 0`",
        column=column,
    )
    raise CausalError("weights", problem, hint)


def _counts(block: RowBlock, column: str) -> np.ndarray:
    counts: np.ndarray | Texts = block[column]
    if isinstance(counts, Texts):
        problem = Message("the counts in {column:name} are texts", column=column)
        hint = Message("`counts` names a column of whole numbers, 0 or more, with none missing")
        raise CausalError("counts", problem, hint)
    bad = ~((counts >= 0) & (counts <= MAX_COUNT) & (counts == np.rint(counts)))
    if not bad.any():
        return counts
    problem = _first_bad(Message("the count {column:name}", column=column), counts, bad, block)
    hint = Message(
        "`counts` names a column of whole numbers, 0 or more, with none missing and none above "
        "{n:,}",
        n=MAX_COUNT,
    )
    raise CausalError("counts", problem, hint)
