"""Potential outcomes where a question about the graph takes variables."""

from collections.abc import Iterator, Sequence, Set
from itertools import chain

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Text
from causalang.dsl.unparse import unparse
from causalang.expr import quantity_syntax
from causalang.expr.quantities import is_do, is_level, is_potential
from causalang.graph import worlds
from causalang.graph.store import Graph
from causalang.interpreter import quantities
from causalang.interpreter.kinds import VARIABLE, VARIABLES, expected, read_variables
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import Spelt

Outcome = str | tree.Call
"""A variable, or a potential outcome in normal form."""

Condition = Outcome | tree.Binary
"""After `|` there may also be a variable with its level, as in `t = 0`."""


def _read(session: Session, expr: tree.Expr, levels: bool = False) -> frozenset[Condition]:
    if isinstance(expr, tree.Name):
        return read_variables(session, expr)
    if isinstance(expr, tree.SetOf):
        return frozenset().union(*[_read(session, item, levels) for item in expr.items])
    if is_do(expr):
        hint = Message("in the world of do(x = 0), the variable y is written y[x = 0]")
        raise expected(Message("a variable"), expr, hint)
    if is_potential(expr):
        read_variables(session, tree.Name(expr.name, span=expr.span))
    elif not (levels and isinstance(expr, tree.Binary) and is_level(session.inline(expr))):
        return read_variables(session, expr)
    normal = quantity_syntax.normal_expression(session.inline(expr), session.model.graph)
    quantities.check_names(session, [normal])
    assert isinstance(normal, tree.Call | tree.Binary)
    return frozenset([normal])


def _read_one(session: Session, expr: tree.Expr) -> Condition:
    found = _read(session, expr)
    if len(found) != 1:
        raise expected(Message("one variable"), expr, Message("ask about one at a time"))
    return next(iter(found))


OUTCOME = VARIABLE._replace(read=_read_one)
OUTCOMES = VARIABLES._replace(read=_read)
CONDITIONS = VARIABLES._replace(read=lambda session, expr: _read(session, expr, levels=True))


def as_written(side: Set[Condition]) -> frozenset[str]:
    return frozenset([part if isinstance(part, str) else Spelt(unparse(part)) for part in side])


class Placed:
    """The sides of a question, as nodes of a graph that has a node for each potential outcome.

    With no potential outcome, that is the graph of the sample.
    """

    def __init__(self, session: Session, *sides: Set[Condition]) -> None:
        self.graph: Graph = session.model.sample_graph
        self.originals: dict[str, str] = {}
        self._nodes: dict[Condition, str] = {}
        self.outcomes: list[tree.Call] = []
        self.sides: list[frozenset[str]] = list(map(frozenset, sides))  # type: ignore[arg-type]
        if written := {part for side in sides for part in side if not isinstance(part, str)}:
            self._place(session, sorted(written, key=unparse), sides)

    def _place(
        self, session: Session, written: Sequence[tree.Expr], sides: Sequence[Set[Condition]]
    ) -> None:
        self.outcomes = [part for part in written if isinstance(part, tree.Call)]
        known: dict[str, tree.Expr] = {}
        for level in (part for part in written if isinstance(part, tree.Binary)):
            if not self.outcomes:
                read_variables(session, level)  # which refuses it, as it makes no difference
            (name,) = tree.names_in(level)
            self._nodes[level], known[name] = name, level.right
        if self.outcomes:
            several = worlds.Worlds(self.graph, known)
            self._nodes |= {outcome: several.node(outcome) for outcome in self.outcomes}
            self.originals = several.originals
            self.graph = several.graph(map(self.node, chain(*sides)))
        self.sides = [frozenset(map(self.node, side)) for side in sides]

    def node(self, part: Condition) -> str:
        return part if isinstance(part, str) else self._nodes[part]

    def renamings(self) -> Iterator[Block]:
        """Says which potential outcomes go by another name in the paths."""
        for outcome in self.outcomes:
            if (node := self._nodes[outcome]) != unparse(outcome):
                same = Message("Here {a} is the same as {b:name}.", a=unparse(outcome), b=node)
                yield Text(same, "note")

    def assumptions(self) -> Iterator[Block]:
        if self.outcomes:
            note = Message(
                "In each world, a variable that is set loses its own causes, and its effects "
                "become potential outcomes. A variable has the same noise in every world, so <-> "
                "joins its versions. Noises are otherwise independent, unless the graph joins them."
            )
            yield Text(note, "note")
