"""`with file = "rows.csv"`, which any answer that has rows takes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from causalang.data import writing
from causalang.dsl import tree
from causalang.dsl.blocks import Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.interpreter.calls import take_option
from causalang.interpreter.expressions import answer, is_question
from causalang.interpreter.kinds import TEXT
from causalang.interpreter.registry import QUESTIONS, Option
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.names import Symbol, format_literal

FILE = Option(
    "file",
    TEXT._replace(completes="file"),
    Message("A .csv or .parquet file for all the rows. Any answer that has rows takes it."),
)
_ENDINGS = (".csv", ".parquet")


def answer_and_save(session: Session, expr: tree.Expr) -> Result:
    """The answer to a whole statement."""

    def saves_a_picture(call: tree.Call) -> bool:
        options = QUESTIONS[call.name].options if is_question(session, call) else ()
        return any(option.name == FILE.name for option in options)

    expr, taken, file = take_option(session, expr, FILE, keeps=saves_a_picture)
    if not taken:
        return answer(session, expr)
    if Path(file).suffix.lower() not in _ENDINGS:
        hint = Message("the name must end in {endings:choices}", endings=_ENDINGS)
        problem = Message("rows cannot be written to {file}", file=file)
        raise CausalError("unknown-format", problem, hint, taken[0].span)
    path = session.files.output(file, session.place)
    result = answer(session, expr)
    with session.files.writing(path) as draft:
        writing.write_columns(_columns(result), draft)
    note = Text(Message("Saved as {file}", file=file), "note")
    fields = result.fields | {"file": str(path)}
    return replace(result, report=lambda: [*result.report(), note], fields=fields)


def _columns(result: Result) -> dict[str, Sequence[object]]:
    """What JSON has, with an interval as two columns."""
    if not isinstance(result.value, list):
        problem = Message("this answer has no rows to write")
        raise CausalError("unknown-option", problem, Message("remove `file`"))
    if result.fields.get("complete") is False:
        problem = Message("the list is cut short, so it is not written")
        raise CausalError("limit", problem, Message("raise its `limit`"))
    if not result.value:
        tables = (block.columns for block in result.report() if isinstance(block, Table))
        headings: Sequence[Prose] = next(tables, ["value"])
        return {str(name): [] for name in result.columns or headings}
    rows = [row if isinstance(row, dict) else {"value": row} for row in result.value]
    columns: dict[str, Sequence[object]] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row.get(name) for row in rows]
        if name == "ci" and not result.columns:
            ends = zip(*(cell or (None, None) for cell in cells), strict=True)
            columns.update(zip(("ci_low", "ci_high"), ends, strict=True))
        else:
            columns[name] = _of_one_sort(cells)
    return columns


def _of_one_sort(cells: list[object]) -> Sequence[object]:
    sorts = {type(cell) for cell in cells if cell is not None}
    if sorts <= {int, float} or sorts in ({str}, {bool}):
        return cells
    return [cell if cell is None or isinstance(cell, str) else _text(cell) for cell in cells]


def _text(cell: object) -> str:
    """A list as the language writes a set."""
    if isinstance(cell, list):
        return "{" + ", ".join(map(_text, cell)) + "}"
    if isinstance(cell, dict | Message):
        return str(cell)
    return format_literal(Symbol(cell) if isinstance(cell, str) else cell)
