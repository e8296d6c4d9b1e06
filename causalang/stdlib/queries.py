"""Asking about predicates, and asking anything in a changed graph."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

from causalang.datalog import database
from causalang.datalog.goals import named_variables
from causalang.datalog.terms import from_term
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse_all
from causalang.interpreter.calls import read_options, without_options
from causalang.interpreter.expressions import answer, plain
from causalang.interpreter.kinds import QUESTION, expected, whole_number
from causalang.interpreter.registry import Option, Parameter, Topic, describe, form, question
from causalang.interpreter.saved_rows import FILE
from causalang.interpreter.session import Session
from causalang.interpreter.suppositions import is_change, supposing
from causalang.messages import Message
from causalang.messages.names import format_literal
from causalang.stdlib.predicates import is_predicate
from causalang.stdlib.programs import solve
from causalang.stdlib.rule_names import inlined

_ROWS_PRINTED = 100

OPTIONS = [
    Option("limit", whole_number(1), Message("How many rows to print; 100 if not set.")),
    Option(
        "order",
        QUESTION._replace(description=Message("a rule variable")),
        Message("What to sort the rows by: ?n, or -?n for the largest first, or {-?n, ?v}."),
    ),
]

describe(
    Topic(
        "queries",
        Message("Ask for the values of rule variables that make some goals true."),
        usage="ancestor(?a, y), not latent(?a)",
        details=Message(
            "The answer is a table of the variables, or true or false if there are none. A "
            "variable that only a question's argument names ranges over the model's variables. "
            "`why` gives a proof, or the goal that fails. With one variable, the answer can stand "
            "for a set: let causes = ancestor(?a, y)."
        ),
        example="{age, sex} -> {t, y}\nt -> y\nconfounder(?c, t, y)\ndsep(?a, ?b), ?a < ?b",
        options=[*OPTIONS, FILE],
        section="rules",
    )
)


def _is_query(session: Session, expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Unary) and expr.operator == "not":
        return _is_query(session, expr.operand)
    if not isinstance(expr, tree.Call | tree.Name):
        return isinstance(expr, tree.Goals)
    return is_predicate(session, expr)


@form("query", _is_query)
def answer_query(session: Session, query: tree.Expr) -> Result:
    own = {option.name for option in OPTIONS}
    query, written = without_options(query, lambda option: option.name in own)
    goals = query.items if isinstance(query, tree.Goals) else [query]
    options = read_options(session, Message("a query"), OPTIONS, written)
    limit = options.get("limit", _ROWS_PRINTED)
    body = [inlined(session, goal) for goal in goals if goal != tree.Call("")]
    variables = named_variables(*body)
    keys = _sort_keys(options["order"], variables) if "order" in options else None
    solved = solve(session, body, variables, query.span)
    found = solved.solutions.ordered(keys) if keys else solved.solutions
    names = [variable.name for variable in variables]

    def explain() -> Iterator[Block]:
        yield from _report(names, found, limit)
        yield from solved._replace(solutions=found).proofs(session)

    return Result(
        _records(names, found) if names else found.size > 0,
        lambda: _report(names, found, limit),
        explain=explain,
        operand=frozenset(map(from_term, found.columns[0][0])) if len(names) == 1 else None,
        columns=names,
    )


def _sort_keys(order: tree.Expr, variables: Sequence[tree.Expr]) -> list[tuple[int, int]]:
    keys = []
    for key in order.items if isinstance(order, tree.SetOf | tree.Goals) else [order]:
        falls = isinstance(key, tree.Unary) and key.operator == "-"
        variable = tree.children(key)[0] if falls else key
        if variable not in variables:
            hint = Message("write order = ?n, or order = -?n for the largest first")
            raise expected(Message("a rule variable of the query"), variable, hint)
        keys.append((variables.index(variable), -1 if falls else 1))
    return keys


def _records(names: Sequence[str], found: "database.Solutions") -> list[dict[str, Any]]:
    rows = found.formed(lambda term: term if type(term) is str else plain(from_term(term)))
    return list(map(dict, map(zip, repeat(names), rows)))


def _report(names: Sequence[str], found: "database.Solutions", limit: int) -> Iterator[Block]:
    if not names:
        yield Text(format_literal(found.size > 0), "answer")
    elif not found.size:
        yield Text(Message("no rows"), "answer")
    else:
        yield Text(Message("{n:# row|# rows}", n=found.size), "answer")
        yield Table(names, list(found.formed(from_term, limit)))
    if found.size > limit:
        more = Message(
            "and {n:,} more; to print them, add: with limit = {all}",
            n=found.size - limit,
            all=found.size,
        )
        yield Text(more, "note")


@question(
    "supposing",
    Message("Ask anything in a graph that is changed for that question alone."),
    parameters=[Parameter("CHANGE", QUESTION), Parameter("GOAL", QUESTION, True, repeats=True)],
    details=Message(
        "A change is edge(a, b), bidirected(a, b) or latent(v), or one of these under `not`. The "
        "last argument is a question or a goal; several goals go in brackets. Rules are worked out "
        "afresh there, and true values are refused. In a query, a row whose change would make a "
        "cycle is left out."
    ),
    example="age -> {t, y}\nt -> m -> y\n"
    "supposing(bidirected(t, m), backdoor(t, y))\n"
    "supposing(edge(?a, ?b), not backdoor(t, y | age))\n"
    "supposing(not edge(m, y), ancestor(?cause, y))",
    section="rules",
    cost="data",
)
def suppose(session: Session, *arguments: tree.Expr) -> Result:
    *changes, goal = arguments
    if not changes and is_change(goal):
        hint = Message("add what to ask, as in supposing(edge(a, b), dsep(x, y))")
        raise CausalError("arguments", Message("this has a change, but no question"), hint)
    with supposing(session, changes):
        result = answer(session, tree.as_query(goal))

    def note() -> Block:
        return Text(Message("Supposing {changes}.", changes=unparse_all(changes)), "note")

    def explain() -> list[Block]:
        with supposing(session, changes):
            return [*result.reasons(), note()]

    return replace(result, report=lambda: [*result.report(), note()], explain=explain)
