"""The causal graph: named variables, arrows, and two-headed edges for hidden common causes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import count, dropwhile

from causalang.expr.lineage import Lineage
from causalang.graph.edge_list import Edge as Edge
from causalang.graph.edge_list import EdgeList

_revisions = count()


class Graph:
    """Read the fields freely, and change them through the methods, which keep `revision` fresh.

    `parents` and `children` have every variable as a key, in the order of declaration. `spouses`
    has only those with a `<->`. The sets have no order, so sort whatever reaches an answer.

    After a long list of edges, the graph is `listed`. Its sets are then made when they are first
    read, and the list is dropped at the next change.
    """

    def __init__(
        self,
        directed: Iterable[Edge] = (),
        bidirected: Iterable[Edge] = (),
        nodes: Iterable[str] = (),
        latent: Iterable[str] = (),
        selected: Iterable[str] = (),
    ) -> None:
        self.listed: EdgeList | None = None
        self.parents, self.children, self.arrows = {}, {}, 0
        self.spouses: dict[str, set[str]] = {}
        self.latent = set(latent)
        self.selected = set(selected)
        self.lineage: Mapping[str, Lineage] = {}  # of the bound names, in a sample's graph
        directed, bidirected = list(directed), list(bidirected)
        self.add_nodes(nodes)
        self.add_nodes(name for edge in (*directed, *bidirected) for name in edge)
        self.add_nodes(sorted(self.latent | self.selected))
        self.add_edges(directed, bidirected)

    @cached_property
    def parents(self) -> dict[str, set[str]]:
        return self.edge_list().reversed().children()

    @cached_property
    def children(self) -> dict[str, set[str]]:
        return self.edge_list().children()

    @cached_property
    def arrows(self) -> int:
        """How many `->` there are."""
        return sum(map(len, self.children.values()))

    def __contains__(self, name: object) -> bool:
        return name in (self.listed.numbers if self.listed else self.parents)

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed.numbers if self.listed else self.parents)

    def __len__(self) -> int:
        return len(self.listed.numbers if self.listed else self.parents)

    def edge_list(self) -> EdgeList:
        return self.listed or EdgeList.of(self.children)

    def edges(self) -> list[Edge]:
        """Each arrow as (cause, effect), in a fixed order."""
        return [(tail, head) for tail, heads in self.children.items() for head in sorted(heads)]

    def bidirected_edges(self) -> list[Edge]:
        """Each `<->` once, in a fixed order."""
        return sorted((a, b) for a, others in self.spouses.items() for b in others if a < b)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """The variables themselves and all their causes."""
        return closure(self.parents, names)

    def descendants(self, names: Iterable[str]) -> set[str]:
        """The variables themselves and all their effects."""
        return closure(self.children, names)

    def topological_order(self, within: Collection[str] | None = None) -> list[str]:
        """Causes before effects, in an order that depends only on the names and the edges."""
        names = set(self.parents if within is None else within)
        causes = {name: sorted(self.parents[name] & names) for name in sorted(names)}
        return list(TopologicalSorter(causes).static_order())

    def copy(self) -> "Graph":
        other = Graph(self.edges(), self.bidirected_edges(), self, self.latent, self.selected)
        other.lineage = self.lineage
        return other

    def detached(self, names: Collection[str]) -> "Graph":
        """A graph in which these variables' edges, and what is latent, can change. It shares all
        the rest with this one."""
        graph = Graph.__new__(Graph)  # `copy` takes as long as all the rest, for a small graph
        vars(graph).update(vars(self))
        links = self.parents.copy(), self.children.copy(), self.spouses.copy()
        graph.parents, graph.children, graph.spouses = links
        for joined in links:
            for name in joined.keys() & names:
                joined[name] = set(joined[name])
        graph.listed, graph.arrows, graph.latent = None, self.arrows, set(self.latent)
        return graph

    def with_arrows(self, listed: EdgeList) -> "Graph":
        """A graph with these variables and arrows, and this one's `<->` and marks."""
        graph = Graph((), self.bidirected_edges(), (), self.latent, self.selected)
        graph.listed = listed
        del graph.parents, graph.children, graph.arrows
        return graph

    def _changing(self) -> None:
        self.revision = next(_revisions)
        if self.listed:
            _ = self.parents, self.children, self.arrows  # made while the list is still there
            self.listed = None

    def add_nodes(self, names: Iterable[str]) -> None:
        self._changing()
        for name in names:
            if name not in self.parents:
                self.children[name] = set()
                self.parents[name] = set()

    def discard_nodes(self, names: Iterable[str]) -> None:
        """Removes variables that have no marks and no edges."""
        self._changing()
        for name in names:
            self.parents.pop(name, None)
            self.children.pop(name, None)

    def add_edges(self, directed: Iterable[Edge], bidirected: Iterable[Edge] = ()) -> None:
        """Joins declared variables. `find_cycle` tells whether the result is still acyclic."""
        self._changing()
        for tail, head in directed:
            if head not in (heads := self.children[tail]):
                heads.add(head)
                self.arrows += 1
            self.parents[head].add(tail)
        for a, b in bidirected:
            self.spouses.setdefault(a, set()).add(b)
            self.spouses.setdefault(b, set()).add(a)

    def discard_edges(self, directed: Iterable[Edge], bidirected: Iterable[Edge] = ()) -> None:
        self._changing()
        for tail, head in directed:
            self.arrows -= head in self.children[tail]
            self.children[tail].discard(head)
            self.parents[head].discard(tail)
        for edge in bidirected:
            for a, b in (edge, edge[::-1]):
                self.spouses.get(a, set()).discard(b)
                if not self.spouses.get(a):
                    self.spouses.pop(a, None)

    def mark(self, name: str, latent: bool, selected: bool) -> None:
        self.revision = next(_revisions)
        for marked, wanted in ((self.latent, latent), (self.selected, selected)):
            (marked.add if wanted else marked.discard)(name)

    def find_cycle(self, new: Iterable[Edge]) -> list[str] | None:
        """A cycle through any of the `new` edges, as `[a, b, a]`, in a graph that had none."""
        suspects = [
            (tail, head) for tail, head in new if self.parents[tail] and self.children[head]
        ]
        if not suspects:
            return None
        # A cycle lies below a new head and above a new tail: take the side that runs out first.
        steps = (self.parents, self.children)
        ends = list(map(set, zip(*suspects, strict=True)))
        seen, frontiers = list(map(set, ends)), list(ends)
        while frontiers[0] and frontiers[1]:
            side = len(seen[1]) < len(seen[0])
            frontiers[side] = neighbours(steps[side], frontiers[side]) - seen[side]
            seen[side] |= frontiers[side]
        side = not frontiers[1]
        if seen[side].isdisjoint(ends[not side]):
            return None
        cycle = _cycle_from(ends[side], steps[side])
        return cycle and cycle[:: 1 if side else -1]


def neighbours(step: Mapping[str, set[str]], names: Iterable[str]) -> set[str]:
    """All that one step leads to from any of the names."""
    return set().union(*map(step.__getitem__, names))


def closure(step: Mapping[str, set[str]], names: Iterable[str]) -> set[str]:
    """The names, and all that any number of steps leads to."""
    seen = set(names)
    frontier = seen
    while frontier := neighbours(step, frontier) - seen:
        seen |= frontier
    return seen


def _cycle_from(starts: Iterable[str], step: Mapping[str, set[str]]) -> list[str] | None:
    """The first cycle that a search by depth, in the order of the names, comes to. It is
    given from its least name."""
    path: dict[str, None] = {}
    untried, done = [iter(sorted(starts))], set()
    while untried:
        for name in untried[-1]:
            if name in path:
                cycle = list(dropwhile(name.__ne__, path))
                first = cycle.index(min(cycle))
                return cycle[first:] + cycle[: first + 1]
            if name not in done:
                path[name] = None
                untried.append(iter(sorted(step[name])))
                break
        else:
            untried.pop()
            if path:
                done.add(path.popitem()[0])
    return None
