"""`describe`."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from causalang.data.column import Column, ColumnSummary, summarise
from causalang.data.table import DataTable
from causalang.dsl.blocks import Block, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.interpreter import kinds
from causalang.interpreter.data import (
    UNWEIGHTED,
    table_of,
)
from causalang.interpreter.registry import Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.names import format_name

_LEVELS_LISTED = 100  # the commonest, in the value
_LEVELS_SHOWN = 5
_NAMES_SHOWN = 30
_ABOUT_ONE_COLUMN = ("bad-cell", "number-format", "letter-case", "encoding", "type", "total-row")
_NUMBERS = ("mean", "sd", "min", "max")
_HEADINGS = (
    *(Message("column"), Message("type"), Message("missing")),
    *(Message("mean"), Message("sd"), Message("min"), Message("max"), Message("levels")),
)


@question(
    "describe",
    Message("Each column's type, levels, missing values and moments."),
    parameters=[Parameter("COLUMN", kinds.COLUMN, optional=True, repeats=True)],
    details=Message(
        "With no names it takes the model's variables and bindings, or every column if there are "
        "none. It describes the kept rows. A column that cannot be read is listed with the reason."
    ),
    example='age ~ Uniform(18, 70)\ntown ~ Choice("north": 0.3, "south": 0.7)\n'
    "simulate 200\ndescribe",
    section="data",
    cost="data",
    in_rules=False,
)
def describe(session: Session, *asked: str) -> Result:
    model, table = session.model, table_of(session)
    measured = [name for name in model.graph if name not in model.graph.latent]
    absent = [n for n in measured if not table.has(n) and n not in model.graph.selected]
    names = [name for name in measured if table.has(name)]
    names = list(dict.fromkeys(asked or ([*names, *model.bindings] if names else table.names)))
    columns, unread = (table.columns(names), []) if asked else _readable(table, names)
    levels = {c.name: len(c.levels) if c.is_text else np.array(c.levels) for c in columns}
    found = table.sum(partial(summarise, levels), list(levels), Message("describing"))
    rows = list(map(_row, columns, found))
    taken = {column for name in names for column in table.source.matches(name)}
    others = [name for name in table.names if name not in taken and name not in names]
    size, kept = table.size, " and ".join(map(unparse, model.filters))

    def report() -> Iterator[Block]:
        extent = Message("{n:# row|# rows} of {table}", n=size, table=table.label)
        if table.counted:
            extent = Message("{n:# unit|# units} of {table}", n=size, table=table.label)
        if kept:
            extent = Message("{extent}, where {conditions}", extent=extent, conditions=kept)
        yield Text(extent, "answer")
        yield Table(_HEADINGS, list(map(_cells, rows, columns)))
        if table.weighted:
            yield Text(UNWEIGHTED, "note")
        if codes := [column.name for column in columns if column.kind == "codes"]:
            note = Message(
                "A few whole numbers may be codes or amounts ({names}). `estimate` adjusts for "
                "them as categories; `var {first:name}: numeric` or `var {first:name}: "
                "categorical` settles it.",
                names=_some(codes),
                first=min(codes),
            )
            yield Text(note, "note")
        for error in unread:
            warning = Message(
                "Not read: {problem}.\n{hint}", problem=error.problem, hint=error.advice
            )
            yield Text(warning, "warning")
        if absent and not asked:
            yield Text(Message("No column for {names}.", names=_some(absent)), "warning")
        if others and not asked:
            yield Text(Message("Other columns: {names}.", names=_some(others)), "note")

    return Result(rows, report, {"n": size, "unread": [error.problem for error in unread]})


def _readable(table: DataTable, names: list[str]) -> tuple[list[Column], list[CausalError]]:
    """The columns that can be read, and what is wrong with each of the others."""
    try:
        return table.columns(names), []
    except CausalError as error:
        if error.code not in _ABOUT_ONE_COLUMN:
            raise
        if len(names) == 1:
            return [], [error]
    first, second = (
        _readable(table, half) for half in (names[: len(names) // 2], names[len(names) // 2 :])
    )
    unread = {error.problem: error for error in first[1] + second[1]}  # one may name several
    return first[0] + second[0], list(unread.values())


def _row(column: Column, summary: ColumnSummary) -> dict[str, Any]:
    moments, counts = summary
    row: dict[str, Any] = {"name": column.name, "type": column.kind, "missing": column.missing}
    row |= dict.fromkeys(_NUMBERS) | {"levels": [], "counts": []}
    if moments and column.kind != "categorical":
        numbers = zip(
            _NUMBERS, (moments.mean, moments.sd, moments.least, moments.most), strict=True
        )
        row |= {key: x for key, x in numbers if x is not None and math.isfinite(x)}
    if counts is not None:
        listed = np.sort(np.argsort(-counts, kind="stable")[:_LEVELS_LISTED])
        row["levels"] = [column.label(column.levels[i]) for i in listed]
        row["counts"] = [round(counts[i]) for i in listed]
    return row


def _cells(row: dict[str, Any], column: Column) -> list[object]:
    pairs = list(zip(row["levels"], row["counts"], strict=True))
    if len(pairs) > _LEVELS_SHOWN:
        pairs = sorted(pairs, key=lambda pair: -pair[1])[:3]
    levels = _first_of([f"{level} ({count:,})" for level, count in pairs], len(column.levels))
    kind = Message("codes") if column.kind == "codes" else column.kind  # the others are keywords
    return [format_name(column.name), kind, column.missing, *map(row.get, _NUMBERS), levels]


def _some(names: Sequence[str]) -> Prose:
    return _first_of(list(map(format_name, sorted(names[:_NAMES_SHOWN]))), len(names))


def _first_of(items: Sequence[str], total: int) -> Prose:
    if total > len(items):
        return Message("{items:list} and {n:,} more", items=items, n=total - len(items))
    return Message("{items:list}", items=items) if items else ""
