"""`bind` and `keep`.

They check what they can at once, so that an error stands at its own statement. A table that is read
in blocks has only its names checked, since more would take a pass.
"""

from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Span
from causalang.dsl.unparse import unparse
from causalang.expr.evaluate import leaves
from causalang.expr.lineage import Lineage, columns_of
from causalang.expr.operators import not_a_column
from causalang.interpreter.data import (
    has_data,
    table_before_selection,
)
from causalang.interpreter.model import Model
from causalang.interpreter.registry import Topic, declaration
from causalang.interpreter.session import Session
from causalang.messages import Message

if TYPE_CHECKING:  # they also serve a model that has only a graph
    from causalang.data.table import DataTable

MAX_BINDING_PARTS = 20_000  # with the earlier bindings in it written out

_CHECKED = " checked"  # a name that no column has, since theirs are stripped
_EXAMPLE = "age ~ Uniform(18, 70)\nwage ~ LogNormal(2 + age / 50, 0.5)\nsimulate 200\n"  # not prose


def constant_and_column(name: str) -> CausalError:
    problem = Message("{name:name} is both a constant and a column", name=name)
    return CausalError("name-taken", problem, Message("give the constant another name"))


@declaration(
    tree.Bind,
    Topic(
        "bind",
        Message("Name a column, or an expression of the table's columns."),
        usage="bind income = `Annual income`\nbind lwage = log(wage)\nbind r = residual(y ~ x)",
        details=Message(
            "It adds nothing to the graph. A name on the right is its latest binding, or else the "
            "table's own column, which `bind x = x` brings back. `coalesce(x, 0)` fills in missing "
            "values, `missing(x)` "
            "marks them, and `fitted(y ~ x)` and `residual(y ~ x)` come from least squares on the "
            "rows kept so far. `propensity(t ~ x + z)` is a logit's fitted chance, and stands for "
            "{x, z} in `adjust`. A result such as log(0) in a kept row is an error."
        ),
        example=_EXAMPLE + "bind lwage = log(wage)\ndescribe(lwage)",
    ),
)
def bind(session: Session, statement: tree.Bind) -> None:
    model, name = session.model, statement.name.name
    if name in model.constant_names:
        problem = Message("{name:name} is a constant, so it cannot be a column too", name=name)
        raise CausalError(
            "name-taken", problem, Message("choose another name"), statement.name.span
        )
    written = _without_constants(session, statement.value)
    _check_leaves(written, predictions=True)
    lineage = _lineage(session, name, written, statement.span)
    model.enter(lineage)
    if has_data(session):
        table = table_before_selection(session)
        _check_names(table, lineage.value)
        if not table.streamed:
            table.read([name])


@declaration(
    tree.Keep,
    Topic(
        "keep",
        Message("Keep only the rows that meet a condition."),
        usage='keep age >= 25\nkeep region in {"north", "east"}, not missing(income)',
        details=Message(
            "Answers then describe the kept units. In the graph this is a selected child of the "
            "variables that it reads, so age still varies and may still need adjusting for, and "
            "keeping rows by something that the treatment causes is refused by `estimate`. A row "
            "whose condition is unknown, because a value is missing, is not kept."
        ),
        example=_EXAMPLE + "keep age >= 25\ndescribe",
    ),
)
def keep(session: Session, statement: tree.Keep) -> None:
    for written in statement.conditions:
        condition = _without_constants(session, written)
        _check_leaves(condition, predictions=False)
        if not tree.names_in(condition):
            problem = Message("{condition} says the same of every row", condition=unparse(written))
            hint = Message("name a column, as in: keep age >= 25")
            raise CausalError("type", problem, hint, written.span)
        lineage = _lineage(session, None, condition, statement.span)
        if has_data(session):
            _check_filter(session, lineage.value)
        session.model.enter(lineage)


def _lineage(session: Session, name: str | None, written: tree.Expr, place: Span) -> Lineage:
    """Each name means its latest binding, or else the table's column. A binding that is written
    out again, as in a cell that was edited, is not applied a second time."""
    model = session.model
    reads = {n: model.bound[n] for n in tree.names_in(written) if n in model.bound}
    if name is not None:
        parts = set(tree.walk(written))
        for n, read in list(reads.items()):
            if read.value in parts and n in tree.names_in(read.value):
                del reads[n]
        reads = {} if written == tree.Name(name) else reads
    if (name, written) in model.stated:
        earlier, first_place = model.stated[name, written]
        reads, is_same = _when_run_again(model, earlier, first_place, reads, place)
        if is_same:
            return earlier
        if name is None:
            session.notify(Message("this takes the place of the same `keep` with earlier bindings"))
    lineage = Lineage.of(name, written, reads, model.own_filters if name else ())
    if next(islice(tree.walk(lineage.value), MAX_BINDING_PARTS, None), None):
        problem = Message(
            "with earlier bindings written out, this has more than {n:,} parts", n=MAX_BINDING_PARTS
        )
        hint = Message("work the column out beforehand, and save it in the table")
        raise CausalError("limit", problem, hint)
    session.journal.put(model.stated, (name, written), (lineage, place))
    for other, read in reads.items():
        if name and _hides_column(session, other, read):
            notice = Message(
                "{name:name} here is its latest binding, {value}, and not the table's own column",
                name=other,
                value=unparse(read.written),
            )
            session.notify(notice)
    return lineage


def _hides_column(session: Session, name: str, binding: Lineage) -> bool:
    if columns_of(name, {}) <= binding.columns:
        return not binding.is_alias
    return has_data(session) and len(table_before_selection(session).source.matches(name)) == 1


def _when_run_again(
    model: Model, earlier: Lineage, first_place: Span, reads: dict[str, Lineage], place: Span
) -> tuple[dict[str, Lineage], bool]:
    """What a repeated statement reads, and whether it then says just what it said before.

    It follows corrected bindings, but neither itself nor what came after it in its own cell.
    """

    def came_after(other: Lineage) -> bool:
        if other is earlier:
            return True
        source = model.stated[other.name, other.written][1].source
        is_its_cell = source is first_place.source and source is not place.source
        return is_its_cell and other.order > earlier.order

    then = {n: earlier.reads.get(n) if came_after(read) else read for n, read in reads.items()}
    if earlier.name is None:  # `keep wage > 0` stays about the wage, after `bind wage = log(wage)`
        then = {n: then[n] for n in then if n in earlier.reads}
    reads = {n: read for n, read in then.items() if read}
    since = (kept for kept in model.kept.values() if kept.order > earlier.order)
    return reads, reads == earlier.reads and (not earlier.is_fitted or all(map(came_after, since)))


def _check_filter(session: Session, condition: tree.Expr) -> None:
    table = table_before_selection(session)  # as it stands before the filter
    _check_names(table, condition)
    if table.streamed:
        return
    source, recipe = table.source, table.recipe
    marked = source.table(replace(recipe, bindings={**recipe.bindings, _CHECKED: condition}))
    kept = source.table(replace(recipe, filters=(*recipe.filters, condition)))
    marked.weighted = kept.weighted = False  # this or a later `keep` may leave out a blank weight
    unknown = marked.column(_CHECKED).missing
    kept.read([])
    if unknown:
        session.notify(
            Message("{n:# row|# rows} with a missing value cannot meet this: not kept", n=unknown)
        )


def _check_names(table: "DataTable", expr: tree.Expr) -> None:
    for leaf in leaves(expr):
        if isinstance(leaf, tree.Name):
            table.source.column_of(leaf.name, leaf.span)


def _without_constants(session: Session, expr: tree.Expr) -> tree.Expr:
    """All models share the constants, so one may have the name of a column by accident."""
    if has_data(session):
        table = table_before_selection(session)
        for part in tree.walk(expr):
            if (
                isinstance(part, tree.Name)
                and part.name in session.constants
                and part.name in table.names
                and part.name not in session.model.graph
            ):
                raise constant_and_column(part.name).at(part.span)
    return session.inline(expr)


def _check_leaves(expr: tree.Expr, predictions: bool) -> None:
    for leaf in leaves(expr):
        match leaf:
            case tree.Name():
                pass
            case tree.Call(
                "fitted" | "residual" | "propensity", (tree.Binary("~"),), None, "()", None, ()
            ):
                if not predictions:
                    hint = Message("name it first: bind r = {call}", call=unparse(leaf))
                    raise not_a_column(leaf, hint)
            case tree.Call("fitted" | "residual" | "propensity" as name):
                raise not_a_column(leaf, Message("write {function}(y ~ x + z)", function=name))
            case _:
                raise not_a_column(leaf)
