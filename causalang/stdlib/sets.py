"""Sets as values: the relatives of a variable, and what can be done with two sets."""

from collections.abc import Callable, Iterator, Set
from typing import Any

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Outline, Text
from causalang.dsl.results import Listing, Result
from causalang.expr.evaluate import evaluate
from causalang.graph.separation import directed_path
from causalang.graph.store import Graph, neighbours
from causalang.interpreter.expressions import plain, value_of
from causalang.interpreter.kinds import VARIABLES, expected
from causalang.interpreter.registry import Kind, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import Symbol, format_literal
from causalang.stdlib.rule_names import in_some_fact

_MOST_EXPLAINED = 20
_GRAPH = "{age, sex} -> t -> m -> y\nage -> y\n"  # not prose


def _read_set(session: Session, expr: tree.Expr) -> frozenset[Any]:
    """A name that only facts have may be a member, and one name stands for its set."""

    def leaf(part: tree.Expr) -> Any:
        is_symbol = (
            isinstance(part, tree.Name)
            and part.name not in session.model.graph
            and part.name not in session.constants
            and in_some_fact(session.model, part.name)
        )
        return Symbol(part.name) if is_symbol else value_of(session, part)  # type: ignore[attr-defined]

    value = evaluate(expr, leaf)
    if not isinstance(value, frozenset | Listing | Symbol):
        raise expected(Message("a set"), expr, Message("write its members in braces: {a, b}"))
    return frozenset([value] if isinstance(value, Symbol) else value)


_SET = Kind(Message("a set"), _read_set, "expression")


def _as_result(members: frozenset[Any]) -> Result:
    return Result(
        plain(members), lambda: [Text(format_literal(members), "answer")], operand=members
    )


def _relatives(
    name: str, summary: Message, find: Callable[[Graph, Set[str]], set[str]], upwards: bool
) -> None:
    @question(
        name,
        summary,
        parameters=[Parameter("v", VARIABLES)],
        details=Message(
            "The answer can stand wherever a set can. It leaves out v, and holds latent variables."
        ),
        example=f"{_GRAPH}why {name}(m)\ndsep(y, t | parents(y))",  # not prose
    )
    def answer(session: Session, names: frozenset[str]) -> Result:
        graph = session.model.graph
        found = find(graph, names & graph.parents.keys()) - names
        result = _as_result(frozenset(map(Symbol, found)))

        def explain() -> Iterator[Block]:
            yield from result.report()
            for other in sorted(found)[:_MOST_EXPLAINED]:
                ends = ([other], names) if upwards else (names, [other])
                yield Outline(
                    Message("{name:name}: {path}", name=other, path=directed_path(graph, *ends))
                )
            if len(found) > _MOST_EXPLAINED:
                yield Outline(Message("and {n:,} more", n=len(found) - _MOST_EXPLAINED))

        result.explain = explain
        return result


_relatives(
    "parents", Message("The direct causes of v."), lambda g, v: neighbours(g.parents, v), True
)
_relatives(
    "children", Message("The direct effects of v."), lambda g, v: neighbours(g.children, v), False
)
_relatives("ancestors", Message("All the causes of v, direct or not."), Graph.ancestors, True)
_relatives("descendants", Message("All the effects of v, direct or not."), Graph.descendants, False)


@question(
    "size",
    Message("How many members a set has."),
    parameters=[Parameter("A", _SET)],
    example=_GRAPH + "node(?v), ?n = size(ancestors(?v)) with order = -?n",  # not prose
    section="rules",
)
def size(session: Session, members: frozenset[Any]) -> Result:
    answer = Text(str(len(members)), "answer")
    return Result(
        len(members), lambda: [answer], explain=lambda: [answer, Text(format_literal(members))]
    )


def _operation(name: str, summary: Message, combine: Callable[..., frozenset[Any]]) -> None:
    question(
        name,
        summary,
        parameters=[Parameter("A", _SET), Parameter("B", _SET)],
        example=f"{_GRAPH}{name}(parents(t), parents(y))",  # not prose
        section="rules",
    )(lambda session, a, b: _as_result(combine(a, b)))


_operation("union", Message("The members of either set."), frozenset.union)
_operation("intersection", Message("The members of both sets."), frozenset.intersection)
_operation("without", Message("The members of A that are not in B."), frozenset.difference)
