"""d-separation, and the one search that every graphical criterion is built on.

Whether a walk may go on from a variable depends only on how it came in: `up` against an arrow,
from a child, or `down` through an arrowhead, from a parent or along a `<->`. So a search visits
each variable at most twice, and no question needs a list of paths (Shachter, "Bayes-Ball", 1998).
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Set
from itertools import count

from causalang.graph.paths import Path
from causalang.graph.store import Edge, Graph, neighbours

NOTHING: frozenset[str] = frozenset()

WalkRule = Callable[[set[str], set[str]], tuple[Set[str], Set[str]]]
"""From the variables just reached (up, down) to those that the walk may leave (to their parents
and along `<->`, to their children)."""


def spread(
    graph: Graph, sources: Iterable[str], rule: WalkRule, within: Set[str] | None = None
) -> Iterator[tuple[set[str], set[str]]]:
    """What is newly reached (up, down) at each step. `within` holds all its own ancestors."""
    parents, children, spouses = graph.parents, graph.children, graph.spouses
    up: set[str] = set(sources)
    down: set[str] = set()
    seen_up, seen_down = set(up), set(down)
    while up or down:
        yield up, down
        climbing, falling = rule(up, down)
        up = neighbours(parents, climbing) - seen_up
        down = neighbours(children, falling)
        if spouses:
            down |= neighbours(spouses, spouses.keys() & climbing)
        down = (down if within is None else down & within) - seen_down
        seen_up |= up
        seen_down |= down


def passing(blockers: Set[str], colliders: Set[str]) -> WalkRule:
    """Walks that collide only at `colliders`, and otherwise never go through `blockers`."""

    def rule(up: set[str], down: set[str]) -> tuple[Set[str], Set[str]]:
        free = up - blockers
        return free | (down & colliders), free | (down - blockers)

    return rule


def moral(blockers: Set[str]) -> WalkRule:
    """Walks on which every collider counts as open, which are those of the moral graph.

    Among the ancestors of the variables in question, such a walk implies an open path (Lauritzen
    and others, 1990). The rule remembers where it has been, so it serves one search only.
    """
    done = set(blockers)

    def rule(up: set[str], down: set[str]) -> tuple[Set[str], Set[str]]:
        free = (up | down) - done
        done.update(free)
        return free | (down & blockers), free

    return rule


def downstream(avoiding: Set[str] = NOTHING) -> WalkRule:
    """Directed paths, which may start or end in `avoiding` but do not go through it."""
    return lambda up, down: (NOTHING, up | (down - avoiding))


def reach(
    graph: Graph, sources: Iterable[str], rule: WalkRule, within: Set[str] | None = None
) -> set[str]:
    """The sources, and every variable that a walk from them comes to."""
    reached: set[str] = set()
    for up, down in spread(graph, sources, rule, within):
        reached.update(up, down)
    return reached


def leading_to(graph: Graph, names: Iterable[str], stops: Set[str]) -> set[str]:
    """The names and their ancestors, as far back as `stops` and including those."""
    return reach(graph, names, lambda up, _: (up - stops, NOTHING), within=NOTHING)


def connected(graph: Graph, sources: Iterable[str], given: Set[str] = NOTHING) -> set[str]:
    """The sources, and every variable outside `given` that is d-connected to one of them."""
    return reach(graph, sources, passing(given, given)) - given


def separated(
    graph: Graph, xs: Collection[str], ys: Collection[str], given: Collection[str] = NOTHING
) -> bool:
    """Whether `given` d-separates `xs` from `ys`. The three must not overlap.

    Searches climb from `xs`, from `ys` and from each given variable, and never through one. An open
    path is a chain of such climbs that meet, at a common cause or across a `<->`.
    """
    parents, spouses = graph.parents, graph.spouses
    held = dict(zip(given, count(2)))
    steps = [(0, xs), (1, ys), *[(climb, parents[name]) for name, climb in held.items()]]
    leaders = list(range(2 + len(given)))

    def leader(climb: int) -> int:
        while climb != (next_up := leaders[climb]):
            leaders[climb] = leaders[next_up]
            climb = next_up
        return climb

    def joins_the_sides(one: int, other: int) -> bool:
        low, high = sorted((leader(one), leader(other)))
        leaders[high] = low
        return (low, high) == (0, 1)

    climb_of: dict[str, int] = {}
    for climb, names in steps:
        climb = leaders[climb]
        for name in names:
            if (other := climb_of.get(name)) is None:
                if name not in held:
                    climb_of[name] = climb
                    steps.append((climb, parents[name]))
            elif leaders[other] != climb and joins_the_sides(climb, other):
                return False
    climb_of |= held
    return not spouses or not any(
        joins_the_sides(climb_of[a], climb_of[b])
        for a in spouses.keys() & climb_of.keys()
        for b in spouses[a]
        if b in climb_of
    )


def open_path(
    graph: Graph, xs: Collection[str], ys: Collection[str], given: Collection[str] = NOTHING
) -> Path | None:
    """A shortest path from `xs` to `ys` that `given` leaves open, or None if they are separated."""
    rule = passing(set(given), graph.ancestors(given))
    return shortest_walk(graph, xs, set(ys), rule, graph.ancestors([*xs, *ys, *given]))


def directed_path(
    graph: Graph, xs: Iterable[str], ys: Iterable[str], avoiding: Set[str] = NOTHING
) -> Path | None:
    """A shortest directed path from `xs` to `ys` that does not go through `avoiding`."""
    return shortest_walk(graph, xs, set(ys), downstream(avoiding))


def shortest_walk(
    graph: Graph,
    sources: Iterable[str],
    targets: Set[str],
    rule: WalkRule,
    within: Set[str] | None = None,
) -> Path | None:
    """Ties go to the first names in alphabetical order, so that the answer never varies."""
    steps: list[tuple[set[str], set[str]]] = []
    for up, down in spread(graph, sources, rule, within):
        if found := (up | down) & targets:
            end = min(found)
            return _trace_back(graph, rule, steps, end, end in down)
        steps.append((up, down))
    return None


def _trace_back(
    graph: Graph, rule: WalkRule, steps: list[tuple[set[str], set[str]]], name: str, came_down: bool
) -> Path:
    nodes, arrows = [name], []
    for up, down in reversed(steps):
        ways = [("<-", graph.children[name])]
        if came_down:
            ways = [("->", graph.parents[name]), ("<->", graph.spouses.get(name, set()))]
        name, came_down, arrow = min(
            (before, was_down, arrow)
            for was_down, (climbing, falling) in (
                (False, rule(up, set())),
                (True, rule(set(), down)),
            )
            for arrow, joined in ways
            for before in joined & (falling if arrow == "->" else climbing)
        )
        nodes.append(name)
        arrows.append(arrow)
    return Path(tuple(reversed(nodes)), tuple(reversed(arrows)))


def cut(
    graph: Graph, into: Collection[str] = (), out_of: Iterable[str] = (), edges: Iterable[Edge] = ()
) -> Graph:
    """The graph without the edges `into` some variables (`<->` too), the arrows `out_of` others,
    and the arrows in `edges`. It shares the rest with the original, so it is only for reading."""
    directed = [
        *edges,
        *((parent, name) for name in into for parent in graph.parents[name]),
        *((name, child) for name in out_of for child in graph.children[name]),
    ]
    bidirected = [(name, other) for name in into for other in graph.spouses.get(name, ())]
    result = graph.detached({name for edge in (*directed, *bidirected) for name in edge})
    result.discard_edges(directed, bidirected)
    return result
