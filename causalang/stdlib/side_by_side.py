"""`compare {Q1, Q2}`: the answers to several questions in one table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result, Uncertain
from causalang.dsl.unparse import unparse
from causalang.expr.evaluate import leaves
from causalang.expr.quantities import QUANTITIES
from causalang.interpreter.data import has_data
from causalang.interpreter.expressions import answer
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.stdlib import plots

_FIT = {"n": Message("Rows"), "r2": "R²", "adjusted_r2": Message("Adjusted R²"), "f": "F"}


class _Answer(NamedTuple):
    name: str
    result: Result
    blocks: Sequence[Block]

    @property
    def coefficients(self) -> dict[str, dict[str, Any]]:
        """A regression's rows by their terms. Any other answer has none."""
        value = self.result.value
        is_fit = isinstance(value, list) and all(
            isinstance(row, dict) and {"term", "estimate"} <= row.keys() for row in value
        )
        return {row["term"]: row for row in value} if is_fit else {}

    @property
    def is_single(self) -> bool:
        return isinstance(self.result.value, int | float | str)


def side_by_side(session: Session, questions: tree.SetOf) -> Result:
    if not questions.items:
        hint = Message("name the questions, as in compare {regress(y ~ x), regress(y ~ x + z)}")
        raise CausalError("arguments", Message("there is nothing to compare"), hint)
    asked = [_estimated(session, question) for question in questions.items]
    results = [answer(session, question) for question in asked]
    answers = [
        _Answer(unparse(question), result, list(result.report()))
        for question, result in zip(asked, results, strict=True)
    ]

    def report() -> Iterator[Block]:
        if all(one.coefficients for one in answers):
            yield from _regressions(answers)
        elif all(one.is_single for one in answers):
            yield _numbers(answers)
        else:
            yield from _in_turn(answers, [one.blocks for one in answers])
            return
        for one in answers:
            for text in (b.text for b in one.blocks if isinstance(b, Text) and b.tone == "warning"):
                if text not in one.result.fields.get("warnings", ()):  # which follow by themselves
                    yield Text(Message("{name}: {warning}", name=one.name, warning=text), "warning")

    def explain() -> Iterator[Block]:
        yield from _in_turn(answers, [r.reasons() for r in results])

    fields = {"questions": [one.name for one in answers], "answers": [r.fields for r in results]}
    panels = _panels(answers)
    chart = (lambda: Chart("", panels)) if panels else None
    return Result([result.value for result in results], report, fields, explain, chart)


def _estimated(session: Session, question: tree.Expr) -> tree.Expr:
    """As under `plot`, a quantity is estimated where the model has data."""
    is_quantity = all(getattr(part, "name", None) in QUANTITIES for part in leaves(question))
    is_asked = any(isinstance(part, tree.Call) for part in leaves(question))
    return (
        plots.as_estimate(question) if is_asked and is_quantity and has_data(session) else question
    )


def _in_turn(answers: Sequence[_Answer], reports: Sequence[Sequence[Block]]) -> Iterator[Block]:
    for one, blocks in zip(answers, reports, strict=True):
        yield Text(f"{one.name}:", "note")
        yield from blocks


def _regressions(answers: Sequence[_Answer]) -> Iterator[Block]:
    labels = [f"({number})" for number in range(1, len(answers) + 1)]
    fits = [one.coefficients for one in answers]
    terms = list(dict.fromkeys(term for fit in fits for term in fit))
    keys = [key for key in _FIT if any(one.result.fields.get(key) is not None for one in answers)]
    names = [Message("intercept") if term == "intercept" else term for term in terms]
    columns: list[list[Any]] = [[Message("term"), *names, *(_FIT[key] for key in keys)]]
    for label, fit, one in zip(labels, fits, answers, strict=True):
        rows = [fit.get(term, {}) for term in terms]
        below = [{"estimate": one.result.fields.get(key)} for key in keys]
        columns.append([label, *map(_with_error, rows + below)])
        for heading, cells in (
            (Message("causal?"), list(map(one.result.remarks.get, terms))),
            (Message("bias"), [row.get("bias") for row in rows]),
        ):
            if any(cells):
                columns.append([heading, *cells, *[None] * len(keys)])
    headings, *body = zip(*columns, strict=True)
    yield Details(list(zip(labels, (one.name for one in answers), strict=True)))
    yield Table(headings, body)
    if any(row.get("se") is not None for fit in fits for row in fit.values()):
        yield Text(Message("Standard errors are in brackets."), "note")


def _with_error(row: dict[str, Any]) -> Prose | None:
    value, se = row.get("estimate"), row.get("se")
    if se is not None:
        return Message("{value:number} ({se:number})", value=value, se=se)
    return Message("{n:number}", n=value) if isinstance(value, int | float) else value


def _numbers(answers: Sequence[_Answer]) -> Table:
    def cells(one: _Answer) -> list[object]:
        fields, operand = one.result.fields, one.result.operand
        if isinstance(operand, Uncertain) and "ci" not in fields:
            fields = fields | {"se": operand.se, "ci": (operand.low, operand.high)}
        note = Message("not an effect") if fields.get("association") else None
        low, high = fields.get("ci") or (None, None)
        return [one.name, one.result.value, fields.get("se"), low, high, fields.get("truth"), note]

    headings = [
        *(Message("question"), Message("value"), Message("se"), Message("low"), Message("high")),
        *(Message("truth"), Message("note")),
    ]
    rows = list(map(cells, answers))
    used = [i for i in range(len(headings)) if any(row[i] is not None for row in rows)]
    return Table([headings[i] for i in used], [[row[i] for i in used] for row in rows])


def _panels(answers: Sequence[_Answer]) -> list[Panel]:
    """The intervals of several estimates; or of each term that several regressions share."""
    found: dict[Prose, list[tuple[str, float, float, float]]] = {}
    for one in answers:
        low, high = one.result.fields.get("ci", (None, None))
        if low is not None and high is not None:
            found.setdefault(Message("estimate"), []).append(
                (one.name, one.result.value, low, high)
            )
        for term, row in one.coefficients.items():
            if term != "intercept" and row.get("low") is not None:
                point = one.name, row["estimate"], row["low"], row["high"]
                found.setdefault(term, []).append(point)
    panels = []
    for label, points in found.items():
        if len(points) > 1:
            names, values, lows, highs = map(list, zip(*points, strict=True))
            series = Series("points", values, names, "", lows, highs)
            panels.append(Panel(label, "", [series], [Reference("x", 0)]))
    return panels
