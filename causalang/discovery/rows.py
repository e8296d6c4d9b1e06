"""The rows of a table that a test of independence or a search may use."""

from collections.abc import Iterable, Mapping

import numpy as np

from causalang.data.block import MAX_MISSING_SHARE
from causalang.data.column import MOST_CODES, distinct
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.coding import keys_of
from causalang.expr.columns import Texts
from causalang.messages import Message
from causalang.stats.observations import Observations

_ROWS_PER_CODE = 5


def complete_rows(
    table: DataTable, names: Iterable[str], types: Mapping[str, str], may_drop: bool
) -> Observations:
    """The rows that have all the names. Leaving out many is selection, so it must be asked for.

    The declared `types` decide what is discrete. Otherwise numbers with a few values are, whether
    or not they are whole, so that a change of unit changes nothing.
    """
    names = sorted(names)
    every = table.read(names)
    block = every.take(every.complete())
    if block.size < (1 - MAX_MISSING_SHARE) * every.size and not may_drop:
        worst = max(table.columns(names), key=lambda column: column.missing)
        raise CausalError(
            "missing-values",
            Message(
                "{n:,} of {total:,} rows lack a value, most often that of {name:name}, and leaving "
                "them out can make variables look dependent",
                n=every.size - block.size,
                total=every.size,
                name=worst.name,
            ),
            Message(
                "if they are missing for no reason that matters here, add `with missing = drop`"
            ),
        )
    columns = {name: keys_of(block[name]) for name in block.columns}
    few = max(2, min(MOST_CODES, block.size // _ROWS_PER_CODE))

    def is_discrete(name: str) -> bool:
        if isinstance(block[name], Texts):
            return True
        return (
            types[name] != "numeric" if name in types else distinct(columns[name], few) is not None
        )

    weights = np.ones(len(block)) if block.weights is None else block.weights
    return Observations(columns, set(filter(is_discrete, columns)), weights)


def held_constant(table: DataTable, filters: Iterable[tree.Expr]) -> set[str]:
    """The names that a `keep` has left with one value, so that all rows are given them."""
    named = {name: table.column(name) for condition in filters for name in tree.names_in(condition)}
    return {
        name for name, column in named.items() if len(column.levels) == 1 and not column.missing
    }
