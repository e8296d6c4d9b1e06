"""How two graphs differ: in what they say, and in the independencies that they imply."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

from causalang.dsl.errors import CausalError
from causalang.graph.independencies import observed
from causalang.graph.separation import connected, separated
from causalang.graph.store import Edge, Graph
from causalang.messages import Message
from causalang.messages.names import format_name

MAX_OBSERVED = 14  # beside hidden variables, where every conditioning set is tried


class Difference(NamedTuple):
    """`statement` declares the part that differs; a reversed edge, as the first graph has it."""

    kind: Literal["missing", "extra", "reversed"]
    part: Literal["edge", "variable", "mark"]
    statement: str


class Disagreement(NamedTuple):
    a: str
    b: str
    given: frozenset[str]
    in_first: bool  # which of the two graphs implies it


def differences(first: Graph, second: Graph) -> list[Difference]:
    """What the first graph lacks of the second, has beyond it, or has the other way round."""
    found = []
    kind: Literal["missing", "extra"]
    for kind, has, lacks in (("missing", second, first), ("extra", first, second)):
        for name in (v for v in observed(has) if v not in lacks):
            found.append(Difference(kind, "variable", f"var {format_name(name)}"))
        for word, marked in (
            ("latent", has.latent - lacks.latent),
            ("selected", has.selected - lacks.selected),
        ):
            found += [Difference(kind, "mark", f"{word} {format_name(v)}") for v in sorted(marked)]
        for a, b in sorted(set(has.edges()) - set(lacks.edges())):
            if a not in lacks.children.get(b, ()):
                found.append(Difference(kind, "edge", _edge(a, "->", b)))
            elif has is first:
                found.append(Difference("reversed", "edge", _edge(a, "->", b)))
        for a, b in sorted(set(has.bidirected_edges()) - set(lacks.bidirected_edges())):
            found.append(Difference(kind, "edge", _edge(a, "<->", b)))
    return found


def _edge(a: str, arrow: str, b: str) -> str:
    return f"{format_name(a)} {arrow} {format_name(b)}"


def telling_apart(first: Graph, second: Graph) -> Disagreement | None:
    """An independence that only one implies, of two graphs with the same observed variables."""
    if any(graph.latent or graph.selected or graph.spouses for graph in (first, second)):
        return _among_all_sets(first, second)
    # Equivalent graphs have the same adjacent pairs, and the same colliders between the others.
    # A pair that is not adjacent is separated by the parents of the later one.
    changed = [name for name in first if first.parents[name] != second.parents[name]]
    for graph, other in ((first, second), (second, first)):
        for a, b in sorted({pair for name in changed for pair in _new_pairs(graph, other, name)}):
            if a not in graph.parents[b] and b not in graph.parents[a]:
                given = frozenset(graph.parents[b if a in graph.ancestors([b]) else a])
                if not separated(other, [a], [b], given):
                    return Disagreement(a, b, given, graph is first)
    return None


def _new_pairs(graph: Graph, other: Graph, name: str) -> Iterator[Edge]:
    """The arrows into a variable, and the pairs that collide there, that only `other` has."""
    for parent in other.parents[name] - graph.parents[name]:
        yield parent, name
        yield from ((min(parent, v), max(parent, v)) for v in other.parents[name] - {parent})


def _among_all_sets(first: Graph, second: Graph) -> Disagreement | None:
    names = observed(first)
    if not differences(first, second):
        return None
    if len(names) > MAX_OBSERVED:
        problem = Message(
            "with hidden or selected variables, graphs of at most {most} observed variables are "
            "compared",
            most=MAX_OBSERVED,
        )
        raise CausalError("limit", problem, Message("`differences` lists the edges that differ"))
    for size in range(len(names) - 1):
        for given in map(frozenset, combinations(names, size)):
            others = [name for name in names if name not in given]
            for a in others[:-1]:
                one, two = (connected(g, [a], given | g.selected) for g in (first, second))
                if apart := (one ^ two).intersection(others):
                    return Disagreement(a, min(apart), given, min(apart) not in one)
    return None
