"""`data`, `bind`, `keep` and `describe`.

The first three check what they can at once, so that an error stands at its own statement. A table
that is read in blocks has only its names checked, since more would take a pass.
"""

import codecs
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from causalang.data import column as summaries
from causalang.data import readers
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.source import Span
from causalang.dsl.unparse import unparse
from causalang.expr.evaluate import leaves
from causalang.expr.lineage import Lineage, columns_of
from causalang.expr.operators import not_a_column
from causalang.interpreter import kinds
from causalang.interpreter.data import (
    UNWEIGHTED,
    has_data,
    table_before_selection,
    table_of,
    use_table,
)
from causalang.interpreter.model import Model
from causalang.interpreter.registry import Kind, Option, Parameter, Topic, declaration, question
from causalang.interpreter.session import Session
from causalang.lazy import np
from causalang.messages import Message, Prose
from causalang.messages.names import format_name

if TYPE_CHECKING:  # `bind` and `keep` also serve a model that has only a graph
    from causalang.data.column import Column
    from causalang.data.table import DataSource, DataTable

MAX_SKIPPED_ROWS = 10_000
MAX_BINDING_PARTS = 20_000  # with the earlier bindings in it written out

_NAMED_MARKS = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_CHECKED = " checked"  # a name that no column has, since theirs are stripped
_EXAMPLE = "age ~ Uniform(18, 70)\nwage ~ LogNormal(2 + age / 50, 0.5)\nsimulate 200\n"  # not prose
_LEVELS_LISTED = 100  # the commonest, in the value
_LEVELS_SHOWN = 5
_NAMES_SHOWN = 30
_ABOUT_ONE_COLUMN = ("bad-cell", "number-format", "letter-case", "encoding", "type", "total-row")
_NUMBERS = ("mean", "sd", "min", "max")
_HEADINGS = (
    *(Message("column"), Message("type"), Message("missing")),
    *(Message("mean"), Message("sd"), Message("min"), Message("max"), Message("levels")),
)


def _mark(description: Message, allowed: str) -> Kind:
    def read(session: Session, expr: tree.Expr) -> str:
        written = kinds.LEVEL.read(session, expr)
        mark = _NAMED_MARKS.get(written, written)
        if not isinstance(mark, str) or len(mark) != 1 or mark not in allowed:
            raise kinds.expected(description, expr)
        return mark

    return Kind(description, read)


def _read_encoding(session: Session, expr: tree.Expr) -> str:
    name = str(kinds.LEVEL.read(session, expr))
    try:
        "".encode(name)  # which refuses codecs that are not for text
        # The others turn escapes into characters, and no table is saved in them.
        if not any(word in codecs.lookup(name).name for word in ("escape", "punycode", "utf-7")):
            return name
    except (LookupError, ValueError):
        pass
    hint = Message('common ones are "utf-8", "gbk", "big5", "cp1252" and "utf-16"')
    raise kinds.expected(Message("the name of an encoding"), expr, hint)


def _read_marks_of_missing(session: Session, expr: tree.Expr) -> frozenset[str | float]:
    marks = set()
    for item in expr.items if isinstance(expr, tree.SetOf) else [expr]:
        mark = kinds.LEVEL.read(session, item)
        marks.add(mark.strip() if isinstance(mark, str) else mark)
        if re.fullmatch(r"\s*-?[0-9]+(\.[0-9]+)?\s*", str(mark)):
            marks.add(float(mark))
    return frozenset(marks)


_ROWS = kinds.whole_number(0, MAX_SKIPPED_ROWS)
_OPTIONS = [
    Option(
        "sep",
        _mark(Message('one separator, such as ";" or tab'), ",;\t| :~^!/\x01"),
        Message(
            "What stands between cells. A comma, a semicolon, a tab or a bar is found without it."
        ),
    ),
    Option(
        "decimal",
        _mark(Message('"." or ","'), ".,"),
        Message('The decimal mark: "," reads 1,5 as 1.5.'),
    ),
    Option(
        "thousands",
        _mark(Message('",", ".", "\'" or space'), ",.' "),
        Message('The mark between groups of digits: "," reads 1,500 as 1500.'),
    ),
    Option(
        "encoding",
        Kind(Message("an encoding"), _read_encoding),
        Message('Such as "gbk"; UTF-8 without it.'),
    ),
    Option(
        "skip",
        _ROWS,
        Message("The number of rows above the header. Plain titles are found without it."),
    ),
    Option(
        "units", _ROWS, Message("The number of rows of units or descriptions below the header.")
    ),
    Option(
        "footer",
        _ROWS,
        Message("The number of last rows to leave out. 0 keeps what looks like a total."),
    ),
    Option(
        "sheet",
        Kind(Message("a sheet"), kinds.LEVEL.read),
        Message("A workbook's sheet, by name or from 1; or a data frame in an .RData file."),
    ),
    Option(
        "na",
        Kind(Message("a value or a set of values"), _read_marks_of_missing),
        Message(
            'What marks a missing value, such as {-99, "refused"}. With "" among them, any other '
            "word in a column of text is a level."
        ),
    ),
    Option(
        "case",
        kinds.choice("merge", "distinct"),
        Message("Whether AA and Aa are one level or two. Male and male are one without it."),
    ),
    Option(
        "dates",
        kinds.choice("dmy", "mdy", "ymd"),
        Message("How to read 01/02/03 in a `time` column."),
    ),
    Option(
        "counts", kinds.COLUMN, Message("A column that says how many units each row stands for.")
    ),
    Option(
        "weights",
        kinds.COLUMN,
        Message("A column of sampling weights: how much each unit counts. Their scale is free."),
    ),
    Option(
        "trials", kinds.COLUMN, Message("With `successes`: how many units each row stands for.")
    ),
    Option(
        "successes",
        kinds.COLUMN,
        Message("How many of the `trials` had the event. It becomes each unit's outcome, 0 or 1."),
    ),
]


@declaration(
    tree.Data,
    Topic(
        "data",
        Message("Give the model a table."),
        usage='data "survey.csv"\ndata "survey.xlsx" with sheet = "2024"\ndata "logs/*.parquet"',
        details=Message(
            "It reads CSV and TSV (compressed too), Excel, Parquet, Feather, R, Stata, SPSS and "
            "SAS. "
            "A variable "
            "takes the column of its name, ignoring letter case and outer spaces if need be. A "
            "cell that could be read in two ways is an error, but only in a column that is used. "
            "Files named by a pattern, and very large ones, are read in blocks. "
            'A table can also be typed between two lines of """, as CSV or as a Markdown table.'
        ),
        example='data """\nt, y\n0, 3.5\n1, 6\n1, 5\n"""\ndescribe',
        options=_OPTIONS,
    ),
)
def read_data(session: Session, statement: tree.Data, **options: Any) -> None:
    if options.get("thousands") == "." and "decimal" not in options:
        options["decimal"] = ","
    if options.get("thousands") == options.get("decimal", "."):
        problem = Message("`decimal` and `thousands` cannot be the same mark")
        hint = Message('write decimal = ",", thousands = "." or the reverse')
        raise CausalError("arguments", problem, hint)
    data = session.data_override
    try:
        if data is None and isinstance(statement.path, tree.Constant):
            data = file = session.files.locate(statement.path.value, statement.path.span)
            _check_options(readers.meaningless_options(file), file.name, statement.options)
        elif data is None:
            data = statement.path
            _check_options({"sheet", "encoding"}, Message("the typed table"), statement.options)
        elif isinstance(statement.path, tree.Constant):
            with suppress(CausalError):  # no file has that name
                session.files.protect(session.files.locate(statement.path.value, statement.span))
        source = use_table(session, data, **options)
        _check_source(source)
        _check_not_columns(session, source)
    except CausalError as error:
        raise error.at(statement.path.span) from None


def _check_options(meaningless: set[str], table: Prose, options: Sequence[tree.Option]) -> None:
    for option in options:
        if option.name in meaningless:
            problem = Message("{option} has no meaning for {file}", option=option.name, file=table)
            raise CausalError("arguments", problem, Message("leave it out"), option.span)


def _check_not_columns(session: Session, source: "DataSource") -> None:
    """Another model's constant must not have stood in for a column that was yet to come."""
    model = session.model
    if not (model.bound or model.kept):
        return
    for name in sorted(model.borrowed.keys() - model.constant_names.keys()):
        if name in source.names:
            raise _constant_and_column(name)


def _constant_and_column(name: str) -> CausalError:
    problem = Message("{name:name} is both a constant and a column", name=name)
    return CausalError("name-taken", problem, Message("give the constant another name"))


def _check_source(source: "DataSource") -> None:
    table = source.table()
    if not table.names:
        problem = Message("{table} has no columns", table=source.label)
        raise CausalError("no-rows", problem, Message("give it a header"))
    if not table.streamed and not table.weighted:  # a `keep` may yet leave out a blank weight
        table.read([])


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
                raise _constant_and_column(part.name).at(part.span)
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
    columns, troubles = (table.columns(names), []) if asked else _readable(table, names)
    levels = {c.name: len(c.levels) if c.is_text else np.array(c.levels) for c in columns}
    found = table.sum(partial(summaries.summarise, levels), list(levels), Message("describing"))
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
        for error in troubles:
            warning = Message(
                "Not read: {problem}.\n{hint}", problem=error.problem, hint=error.advice
            )
            yield Text(warning, "warning")
        if absent and not asked:
            yield Text(Message("No column for {names}.", names=_some(absent)), "warning")
        if others and not asked:
            yield Text(Message("Other columns: {names}.", names=_some(others)), "note")

    return Result(rows, report, {"n": size, "unread": [error.problem for error in troubles]})


def _readable(table: "DataTable", names: list[str]) -> tuple[list["Column"], list[CausalError]]:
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
    troubles = {error.problem: error for error in first[1] + second[1]}  # one may name several
    return first[0] + second[0], list(troubles.values())


def _row(column: "Column", summary: "summaries.ColumnSummary") -> dict[str, Any]:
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


def _cells(row: dict[str, Any], column: "Column") -> list[object]:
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
