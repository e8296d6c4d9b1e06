"""`data`, and its options for reading a file."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from causalang.data import readers
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.interpreter import kinds
from causalang.interpreter.data import (
    use_table,
)
from causalang.interpreter.registry import Kind, Option, Topic, declaration
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.stdlib.bindings import constant_and_column

if TYPE_CHECKING:  # `import` takes its options from here, even for a graph
    from causalang.data.table import DataSource

MAX_SKIPPED_ROWS = 10_000

_NAMED_MARKS = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}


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
            "SAS. A variable takes the column of its name, ignoring letter case and outer spaces "
            "if need be. A cell that could be read in two ways is an error, but only in a column "
            "that is used. Files named by a pattern, and very large ones, are read in blocks. "
            'A table can also be typed between two lines of """, as CSV or as a Markdown table.'
        ),
        example='data """\nt, y\n0, 3.5\n1, 6\n1, 5\n"""\ndescribe',
        options=_OPTIONS,
    ),
)
def read_data(session: Session, statement: tree.Data, **options: Any) -> None:
    settle_number_marks(options)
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


def settle_number_marks(options: dict[str, Any]) -> None:
    """A point between thousands implies a decimal comma."""
    if options.get("thousands") == "." and "decimal" not in options:
        options["decimal"] = ","
    if options.get("thousands") == options.get("decimal", "."):
        problem = Message("`decimal` and `thousands` cannot be the same mark")
        hint = Message('write decimal = ",", thousands = "." or the reverse')
        raise CausalError("arguments", problem, hint)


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
            raise constant_and_column(name)


def _check_source(source: "DataSource") -> None:
    table = source.table()
    if not table.names:
        problem = Message("{table} has no columns", table=source.label)
        raise CausalError("no-rows", problem, Message("give it a header"))
    if not table.streamed and not table.weighted:  # a `keep` may yet leave out a blank weight
        table.read([])
