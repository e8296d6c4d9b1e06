"""Answers a question, or an expression that combines questions, such as `{z} in backdoor(t, y)`."""

from collections.abc import Iterator
from typing import Any

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Table, Text
from causalang.dsl.errors import CausalError, Correction, did_you_mean
from causalang.dsl.results import Bounds, Listing, Result, Uncertain
from causalang.dsl.symbolic import Symbolic
from causalang.dsl.unparse import unparse
from causalang.dsl.words import DISTRIBUTIONS, FUNCTIONS, TAKEN, TRUTH_VALUES
from causalang.expr import notation
from causalang.expr.evaluate import evaluate
from causalang.interpreter.calls import ask, parameters_for
from causalang.interpreter.caveats import with_caveats
from causalang.interpreter.registry import FORMS, GLOSSARIES, QUESTIONS
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import Symbol, format_literal, format_name
from causalang.messages.numbers import format_number


def answer(session: Session, expr: tree.Expr) -> Result:
    """The result of any question, or of an expression of questions."""
    return answer_by_name_or_form(session, expr) or with_caveats(
        session, lambda: _answer_expression(session, expr)
    )


def answer_by_name_or_form(session: Session, expr: tree.Expr) -> Result | None:
    """The result of a single question, or None if the expression is not one."""
    return with_caveats(session, lambda: _answer_question(session, expr))


def _answer_question(session: Session, expr: tree.Expr) -> Result | None:
    if (
        isinstance(expr, tree.Name)
        and expr.name in QUESTIONS
        and expr.name not in session.constants
        and _may_drop_brackets(expr.name)
    ):
        expr = tree.Call(expr.name, span=expr.span)
    if isinstance(expr, tree.Call) and is_question(session, expr):
        return ask(session, QUESTIONS[expr.name], expr)
    forms = (form for form in FORMS.values() if form.matches(session, expr))
    return next((form.answer(session, expr) for form in forms), None)


def is_question(session: Session, call: tree.Call) -> bool:
    """Whether a question has the call's name, and no predicate of the model hides it."""
    if call.name in TAKEN:
        return True
    return call.name in QUESTIONS and (call.name, len(call.args)) not in session.model.clauses


def _may_drop_brackets(name: str) -> bool:
    """A variable or a column that is called `size` stays one."""
    return name in TAKEN or parameters_for(QUESTIONS[name], 0) is not None


def value_of(
    session: Session, expr: tree.Expr, asked: dict[tree.Expr, Result] | None = None
) -> Any:
    """What an expression comes to: a number, a truth value, a text, a name, a set or a list.

    The questions that it asks are entered in `asked`.
    """

    def leaf(part: tree.Expr) -> Any:
        if isinstance(part, tree.Name):
            if part.name in session.model.graph:
                return Symbol(part.name)
            if part.name in session.constants:
                session.caveats.update(session.constant_caveats.get(part.name, ()))
                return session.constants[part.name]
            if part.name in TRUTH_VALUES:
                return TRUTH_VALUES[part.name]
        result = answer_by_name_or_form(session, part)
        if result is None:
            raise unknown(session, part)
        if asked is not None:
            asked[part] = result
        return result.value if result.operand is None else result.operand

    return evaluate(expr, leaf)


def _answer_expression(session: Session, expr: tree.Expr) -> Result:
    refuse_slips(session, expr)
    asked: dict[tree.Expr, Result] = {}
    value = value_of(session, expr, asked)
    if isinstance(value, Listing):
        value = list(value)

    is_constant = isinstance(expr, tree.Name) and expr.name in session.constants
    label = f"{unparse(expr)} = " if is_constant else ""

    def report() -> Iterator[Block]:
        if isinstance(value, Bounds):
            yield Text(value.words, "answer")
        elif not isinstance(value, list):
            yield Text(label + _format(value), "answer")
            if isinstance(value, Uncertain):
                yield Text(
                    Message(
                        "interval {low:number} to {high:number}", low=value.low, high=value.high
                    ),
                    "note",
                )
        elif value and isinstance(value[0], dict):
            yield Table(list(value[0]), [list(row.values()) for row in value])
        else:
            yield Text("\n".join(map(_format, value)) or Message("an empty list"), "answer")

    def explain() -> Iterator[Block]:
        yield from report()
        if isinstance(expr, tree.Binary) and not asked:
            sides = (_format(value_of(session, side)) for side in (expr.left, expr.right))
            yield Text(Message("It comes to: {step}", step=f" {expr.operator} ".join(sides)))
        for part, result in asked.items():
            yield Text(f"{unparse(part)}:", "note")
            yield from result.reasons()

    fields = (
        {"latex": notation.latex_in_symbols(value.formula)} if isinstance(value, Symbolic) else {}
    )
    return Result(plain(value), report, fields, explain, operand=value)


def plain(value: Any) -> Any:
    """The value as JSON holds it: a set is a sorted list."""
    for sort in (str, bool, int, float):
        if issubclass(type(value), sort):  # a batched number is left as it is
            return sort(value)
    if isinstance(value, Symbolic):
        return str(value)
    if isinstance(value, frozenset):
        return sorted(
            map(plain, value),
            key=lambda member: (type(member) is str, type(member) is list, member),
        )
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value


def unknown(session: Session, expr: tree.Expr) -> CausalError:
    """The error for a name or a call that means nothing here."""
    askable = [
        *QUESTIONS,
        *(name for glossary in GLOSSARIES.values() for name in glossary.summaries(session)),
    ]
    if isinstance(expr, tree.Name):
        known = [*session.constants, *askable, *TRUTH_VALUES]
        hint = did_you_mean(
            expr.name,
            known,
            Message("declare it with an edge, `var` or `let`; a text goes in quotes"),
            also=session.model.graph,
        )
        return CausalError(
            "unknown-name", Message("{name:name} is not defined", name=expr.name), hint, expr.span
        )
    if not isinstance(expr, tree.Call):
        return CausalError(
            "unknown-name",
            Message("{expr} has no value here", expr=unparse(expr)),
            Message("it belongs in a rule"),
            expr.span,
        )
    hint = did_you_mean(expr.name, [*askable, *FUNCTIONS], Message("`help` lists the questions"))
    if expr.name in DISTRIBUTIONS:
        hint = Message("a distribution belongs in a mechanism: x ~ {expr}", expr=unparse(expr))
    elif expr.name == "do" or (expr.brackets == "[]" and expr.name in session.model.graph):
        hint = Message("it belongs inside a quantity, as in P(y = 1 | do(x = 1)) or E[y[x = 1]]")
    return CausalError(
        "unknown-question",
        Message("{name:name} is not a question", name=expr.name),
        hint,
        expr.span,
    )


def refuse_slips(session: Session, expr: tree.Expr) -> None:
    """Statements that would parse as a comparison or a sum, but were meant as declarations."""
    match expr:
        case tree.Binary("=", tree.Name(name), value) if name not in session.constants:
            if (
                isinstance(value, tree.Name)
                and {name, value.name} <= session.model.graph.parents.keys()
            ):
                return
            written = f"{format_name(name)} = {unparse(value)}"
            mechanism = f"{format_name(name)} := {unparse(value)}"
            hint = Message(
                "for a constant write `let {written}`; for a mechanism, `{mechanism}`",
                written=written,
                mechanism=mechanism,
            )
            is_number = isinstance(value, tree.Constant) and name not in session.model.graph
            hint = Correction(hint, f"let {written}" if is_number else mechanism)
            raise CausalError("syntax", Message("= compares, and does not define"), hint, expr.span)
        case tree.Binary("-", tree.Name(a), tree.Unary("-", tree.Name(b))) if (
            a not in session.constants
        ):
            hint = Message("choose {a:name} -> {b:name}, <-, or <-> for a hidden cause", a=a, b=b)
            raise CausalError("syntax", Message("an edge needs a direction"), hint, expr.span)


def _format(value: Any) -> str:
    return format_number(value) if isinstance(value, float) else format_literal(value)
