"""The model with its graph changed, for as long as one question takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.graph.store import Graph
from causalang.interpreter.kinds import expected, read_variable, unknown_variable
from causalang.interpreter.model import Model
from causalang.interpreter.session import Session
from causalang.messages import Message

_ARITIES = {"edge": 2, "bidirected": 2, "latent": 1}


class Change(NamedTuple):
    """That a relation of the graph holds of some variables, or does not."""

    relation: str
    names: tuple[str, ...]
    holds: bool


def is_change(expr: tree.Expr) -> bool:
    call = expr.operand if isinstance(expr, tree.Unary) and expr.operator == "not" else expr
    return (
        isinstance(call, tree.Call)
        and _ARITIES.get(call.name) == len(call.args)
        and not (call.given or call.via or call.options)
    )


def read_change(session: Session, expr: tree.Expr) -> Change:
    call = expr.operand if isinstance(expr, tree.Unary) else expr
    if not (is_change(expr) and isinstance(call, tree.Call)):
        hint = Message(
            "a change is edge(a, b), bidirected(a, b) or latent(v), with or without `not`; the "
            "goal comes last, in brackets if it has several parts"
        )
        raise expected(Message("a change to the graph"), expr, hint)
    names = tuple([read_variable(session, argument) for argument in call.args])
    for name in names:
        if name not in session.model.graph:
            raise unknown_variable(session, name, call)
    return Change(call.name, names, holds=call is expr)


@contextmanager
def supposing(session: Session, written: Sequence[tree.Expr]) -> Iterator[None]:
    """The changes are made in order. The model itself is not touched."""
    original = session.model
    model = Model.__new__(Model)  # a query may suppose thousands of times, and `copy` is slow
    vars(model).update(vars(original))
    model.graph, model.supposed = _changed(session, written), original.supposed + 1
    model.supposed_of = original.supposed_of or original
    model.changed()
    session.model = model
    try:
        yield
    finally:
        session.model = original


def _changed(session: Session, written: Sequence[tree.Expr]) -> Graph:
    changes = [read_change(session, expr) for expr in written]
    graph = session.model.graph.detached({name for change in changes for name in change.names})
    for expr, (relation, names, holds) in zip(written, changes, strict=True):
        a, b = names[0], names[-1]
        if relation == "latent":
            if holds and a in graph.selected:
                problem = Message("{name:name} cannot be both latent and selected", name=a)
                raise _impossible(problem, expr)
            graph.mark(a, latent=holds, selected=a in graph.selected)
        elif a == b:
            problem = Message("{change} joins a variable to itself", change=unparse(expr))
            raise _impossible(problem, expr)
        else:
            edges = ([(a, b)], []) if relation == "edge" else ([], [(a, b)])
            (graph.add_edges if holds else graph.discard_edges)(*edges)
    added = [(c.names[0], c.names[1]) for c in changes if c.relation == "edge" and c.holds]
    if cycle := graph.find_cycle([(a, b) for a, b in added if b in graph.children[a]]):
        problem = Message("this makes a cycle: {cycle}", cycle=" -> ".join(cycle))
        raise _impossible(problem, written[0])
    return graph


def _impossible(problem: Message, change: tree.Expr) -> CausalError:
    hint = Message("no graph can be so; to turn an edge round, write: not edge(a, b), edge(b, a)")
    return CausalError("cycle", problem, hint, change.span)
