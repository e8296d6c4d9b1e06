"""A quantity that is a table, as one single number for each of its rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from math import prod

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.column import tally
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.grids import grid
from causalang.expr.coding import keys_of
from causalang.expr.contrasts import Level
from causalang.expr.quantities import (
    Arithmetic,
    Effect,
    Quantity,
    Simple,
    column_name,
    is_potential,
    variables_in,
)
from causalang.messages import Message
from causalang.messages.names import format_name, format_settings

MAX_CELLS = 2_000
_MOST_WHOLE_NUMBERS = 200  # an undeclared column of so few whole numbers can head a table
TableCell = Mapping[str, Level]
"""A value for each column of a table, as the data spell it."""

_WORTH_SORTING = 8  # cells
MOST_SORTED = (
    5_000_000  # rows; a larger streamed table stays in its files, in the order that it has
)
TableFor = Callable[[TableCell, Sequence[str]], DataTable]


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
    levels = column.levels or few_values(table, name) or _whole_numbers(table, name)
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
    is_few = len(found) <= _MOST_WHOLE_NUMBERS and not (found % 1).any()
    return found.tolist() if is_few else []


def _some_values(name: str, block: RowBlock) -> np.ndarray:
    values = keys_of(block[name])
    return np.unique(values[~np.isnan(values)])[: _MOST_WHOLE_NUMBERS + 1]


def _some_of_both(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.union1d(a, b)[: _MOST_WHOLE_NUMBERS + 1]


def partition(table: DataTable, quantity: Quantity, cells: int) -> TableFor:
    """Sorts the rows once, so that each cell of a long table reads only its own.

    For a cell and the columns that it reads, it gives a table with all the rows that can be in it.
    """
    by = () if isinstance(quantity, Arithmetic) else quantity.by
    by = by if all(isinstance(expr, tree.Name) for expr in by) else ()
    if not by or cells < _WORTH_SORTING or (table.streamed and table.sum(len, []) > MOST_SORTED):
        return lambda cell, names: table
    read = lru_cache(maxsize=1)(table.read)  # files would otherwise be read again for each cell
    columns = table.columns(variables_in(by))
    block = table.read(column.name for column in columns)
    keys = [keys_of(block[column.name]) for column in columns]
    known = block.complete()
    unknown = np.flatnonzero(~known)
    narrow = [_narrow(key[known] if len(unknown) else key) for key in keys]
    order = np.lexsort(narrow) if len(narrow) > 1 else narrow[0].argsort(kind="stable")
    in_order = [key.take(order) for key in narrow]
    changes = np.any([key[1:] != key[:-1] for key in in_order], axis=0)
    order = np.flatnonzero(known)[order] if len(unknown) else order
    groups = {
        tuple(key[rows[0]] for key in keys): rows
        for rows in np.split(order, np.flatnonzero(changes) + 1)
        if len(rows)
    }
    codes = [
        {text: code for code, text in enumerate(c.levels)} if c.is_text else {} for c in columns
    ]

    def table_for(cell: TableCell, names: Sequence[str]) -> DataTable:
        levels = (column.level(cell[column.name]) for column in columns)
        key = tuple(code.get(level, level) for code, level in zip(codes, levels, strict=True))
        rows = np.concatenate([groups.get(key, order[:1]), unknown])
        return table.holding(read(tuple(names)).take(rows))

    return table_for


def _narrow(keys: np.ndarray) -> np.ndarray:
    """numpy sorts 16-bit numbers in linear time."""
    with np.errstate(invalid="ignore"):  # a number that does not fit fails the comparison
        short = keys.astype(np.int16)
    return short if (short == keys).all() else keys
