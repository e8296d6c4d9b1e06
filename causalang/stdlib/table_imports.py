"""`import` of a table: an edge list, or the facts of one predicate."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from causalang.data.cells import Batch, ReadOptions
from causalang.data.facts import Factorized, names_in, read_cells, values_in
from causalang.datalog.terms import to_term
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.stdlib.clauses import add_facts, clauses_for
from causalang.stdlib.data import settle_number_marks

_ENDS = [("from", "to"), ("source", "target"), ("cause", "effect"), ("parent", "child")]


def import_table(
    session: Session,
    path: Path,
    predicate: str | None = None,
    header: bool | None = None,
    missing: str | None = None,
    **reading: Any,
) -> None:
    settle_number_marks(reading)
    options = ReadOptions(header=header is not False, **reading)
    place = session.files.for_reading(path)
    session.files.protect(path)
    if predicate:
        return _add_facts(session, read_cells(place, options, session.notify), predicate, missing)
    options = replace(options, footer=options.footer or 0)  # a variable may be called total
    batch = read_cells(place, options, session.notify)
    if len(batch.columns) == 1 and not options.sep:
        with suppress(CausalError):
            batch = read_cells(place, replace(options, sep=" "), session.notify)
    return _add_edges(session, batch, header)


def edge_columns(headings: Iterable[str]) -> list[str] | None:
    folded = {heading.casefold(): heading for heading in headings}
    return next(([folded[a], folded[b]] for a, b in _ENDS if a in folded and b in folded), None)


def _add_edges(session: Session, batch: Batch, header: bool | None) -> None:
    """A row with one name declares a variable that has no edge."""
    ends = edge_columns(batch.columns)
    if len(batch.columns) < 2 or (ends is None and header is None):
        problem = Message(
            "{file} does not start as an edge list does, with from and to, source and target, "
            "cause and effect, or parent and child",
            file=batch.label,
        )
        hint = Message(
            "to take edges from its first two columns, add `with header = true` or `with header = "
            "false`; for facts, `with predicate = NAME`; for a table of units, write `data`"
        )
        raise CausalError("unknown-format", problem, hint)
    numbers: dict[Any, int] = {None: 0}
    pairs = np.column_stack(
        [
            np.array([numbers.setdefault(name, len(numbers)) for name in values])[codes]
            for values, codes in (names_in(batch, end) for end in ends or list(batch.columns)[:2])
        ]
    )
    names = np.fromiter(numbers, object, len(numbers))
    first_seen = np.full(len(names), pairs.size)
    np.minimum.at(first_seen, pairs.ravel(), np.arange(pairs.size))
    order = 1 + np.argsort(first_seen[1:])
    tails, heads = names[pairs[pairs.all(axis=1)].T].tolist()
    session.model.extend(names[order].tolist(), list(zip(tails, heads, strict=True)))


def _add_facts(session: Session, batch: Batch, name: str, missing: str | None) -> None:
    columns = {column: values_in(batch, column) for column in batch.columns}
    whole = np.ones(len(batch), bool)
    for column, (values, codes) in columns.items():
        whole &= np.array([value is not None for value in values])[codes]
        if not (missing or whole.all()):
            place = batch.place(int(np.argmin(whole)))
            problem = Message("{place} has no value for {column:name}", place=place, column=column)
            hint = Message("fill it in, or add `missing = drop` to leave such rows out")
            raise CausalError("bad-cell", problem, hint)
    rows = zip(*(_terms(column)[whole].tolist() for column in columns.values()), strict=True)
    head = tree.Call(name, tuple(map(tree.Name, columns)), span=session.place)
    clauses = clauses_for(session, tree.Clause(head, span=session.place), imported=True)
    add_facts(session.model, clauses, dict.fromkeys(rows))


def _terms(column: Factorized) -> np.ndarray:
    terms = (v if v is None or isinstance(v, str) else to_term(v) for v in column.values)
    cells: np.ndarray = np.fromiter(terms, object, len(column.values))[column.codes]
    return cells
