"""A quantity that is a table, as one single number for each of its rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.column import tally
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.grids import grid
from causalang.expr.contrasts import Level
from causalang.expr.quantities import (
    Effect,
    Simple,
    column_name,
    is_potential,
)
from causalang.messages import Message
from causalang.messages.names import format_name, format_settings

MAX_CELLS = 2_000
_MOST_WHOLE_NUMBERS = 200  # an undeclared column of so few whole numbers can head a table
_GLANCE = 2048  # rows
TableCell = Mapping[str, Level]
"""A value for each column of a table, as the data spell it."""


def cells_of(
    parts: Iterable[Simple], table: DataTable, smooth: Collection[str] = ()
) -> list[TableCell]:
    """Every combination of values, in order. A single number has one, which is empty.

    The `smooth` variables take a grid.
    """
    variables: dict[str, str] = {}
    for part in parts:
        exprs = part.by if isinstance(part, Effect) else (*part.by, *part.over)
        named = {column_name(e): e.name for e in exprs if is_potential(e)}
        variables |= {column: named.get(column, column) for column in part.columns}
    levels = [
        grid(table, name) if name in smooth else _labels(table, name) for name in variables.values()
    ]
    if (count := prod(map(len, levels))) > MAX_CELLS:
        problem = Message(
            "the table would have {count:,} rows, and the limit is {cells:,}",
            count=count,
            cells=MAX_CELLS,
        )
        raise CausalError(
            "limit", problem, Message("give some of the variables a value, as in x = 1")
        )
    return [dict(zip(variables, values, strict=True)) for values in product(*levels)]


def at_cell(part: Simple, cell: TableCell) -> Simple:
    """The one number of the table that stands in this row."""
    if not part.columns:
        return part

    def equalities(exprs: Iterable[tree.Expr]) -> tuple[tree.Expr, ...]:
        return tuple(tree.equals(expr, cell[column_name(expr)]) for expr in exprs)

    where = (*part.where, *equalities(part.by))
    if isinstance(part, Effect):
        return replace(part, where=where, by=())
    do = tuple((name, cell[name] if value is None else value) for name, value in part.do)
    targets = (*part.targets, *equalities(part.over))
    return replace(part, targets=targets, over=(), where=where, by=(), do=do)


def describe_cell(cell: TableCell) -> str:
    return format_settings(cell.items())


def few_values(table: DataTable, name: str) -> tuple[float, ...]:
    """The values of a numeric column, if it has only a handful."""
    return table.sum(lambda block: tally(block, name, False), [name]).levels()


def _labels(table: DataTable, name: str) -> list[Level]:
    column = table.column(name)
    levels = column.levels or _whole_numbers(table, name) or few_values(table, name)
    if not levels:
        shown = format_name(name)
        raise CausalError(
            "type",
            Message("{shown} has too many values to give each a row of a table", shown=shown),
            Message(
                "give it a condition, such as {shown} > 0; group it with `bind`; or declare `var "
                "{shown}: categorical`",
                shown=shown,
            ),
        )
    return [column.label(level) for level in levels]


def _whole_numbers(table: DataTable, name: str) -> list[float]:
    found = table.sum(partial(_some_values, name), [name], add=_some_of_both)
    return sorted(found or ())


def _some_values(name: str, block: RowBlock) -> frozenset[float] | None:
    """None unless they are whole, and few."""
    values = block[name]
    if not (is_whole := np.rint(values) == values).all():
        if not np.isnan(values[~is_whole]).all():
            return None
        values = values[is_whole]
    seen = np.unique(values[:_GLANCE])
    # If the first rows leave no gap, and have both ends, there are no others.
    if len(seen) and len(seen) != values.max() - values.min() + 1:
        seen = np.unique(values)
    return frozenset((seen + 0).tolist()) if len(seen) <= _MOST_WHOLE_NUMBERS else None


def _some_of_both(
    a: frozenset[float] | None, b: frozenset[float] | None
) -> frozenset[float] | None:
    return None if a is None or b is None or len(a | b) > _MOST_WHOLE_NUMBERS else a | b
