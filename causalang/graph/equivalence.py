"""Markov equivalence classes, as partly directed graphs.

Two graphs imply the same independencies exactly when they have the same adjacencies and the same
v-structures (Verma and Pearl, 1990). Meek's four rules (1995) give all the arrows that follow.
"""

from collections.abc import Collection, Iterable, Mapping, Set

from causalang.graph.store import Edge, closure

Parents = Mapping[str, Set[str]]


class Pattern:
    """`conflicts` are edges that were asked to point both ways or round a cycle. They stay open."""

    def __init__(self, names: Iterable[str], undirected: Iterable[Edge] = ()) -> None:
        self.adjacent: dict[str, set[str]] = {name: set() for name in names}
        for a, b in undirected:
            self.adjacent[a].add(b)
            self.adjacent[b].add(a)
        self.undecided = _copied(self.adjacent)
        self.parents: dict[str, set[str]] = {name: set() for name in self.adjacent}
        self.children: dict[str, set[str]] = {name: set() for name in self.adjacent}
        self.conflicts: set[Edge] = set()

    def directed_edges(self) -> list[Edge]:
        return sorted((tail, head) for tail, heads in self.children.items() for head in heads)

    def undirected_edges(self) -> list[Edge]:
        return sorted((a, b) for a, others in self.undecided.items() for b in others if a < b)

    def copy(self) -> "Pattern":
        pattern = Pattern(())
        for links in ("adjacent", "undecided", "parents", "children"):
            setattr(pattern, links, _copied(getattr(self, links)))
        return pattern

    def join(self, a: str, b: str) -> None:
        """Makes the edge between two variables an undirected one."""
        self.separate(a, b)
        for one, other in ((a, b), (b, a)):
            self.adjacent[one].add(other)
            self.undecided[one].add(other)

    def separate(self, a: str, b: str) -> None:
        for links in (self.adjacent, self.undecided, self.parents, self.children):
            links[a].discard(b)
            links[b].discard(a)

    def orient(self, tail: str, head: str) -> None:
        self.undecided[tail].discard(head)
        self.undecided[head].discard(tail)
        self.children[tail].add(head)
        self.parents[head].add(tail)

    def is_clique(self, names: Set[str]) -> bool:
        return len(names) < 2 or all(len(names - self.adjacent[name]) == 1 for name in names)

    def settle(self, arrows: Iterable[Edge], trusted: bool = True) -> None:
        """Orients these open edges and all that follow, a whole round at a time, so that the order
        of the variables plays no part. Arrows that come from data are not `trusted` to be acyclic.
        """
        self._orient_together({(a, b) for a, b in arrows if b in self.undecided[a]}, trusted)
        near = set(self.adjacent)
        while forced := {
            edge
            for a in near
            for b in self.undecided[a]
            for edge in ((a, b), (b, a))
            if _pair(a, b) not in self.conflicts and self._is_forced(*edge)
        }:
            self._orient_together(forced, trusted)
            ends = {name for edge in forced for name in edge}
            near = ends.union(*(self.undecided[name] for name in ends))

    def _orient_together(self, arrows: set[Edge], trusted: bool) -> None:
        clashing = {(a, b) for a, b in arrows if (b, a) in arrows}
        for edge in arrows - clashing:
            self.orient(*edge)
        if not trusted:
            clashing |= {(a, b) for a, b in arrows if a in closure(self.children, [b])}
        for a, b in clashing:
            self.join(a, b)
            self.conflicts.add(_pair(a, b))

    def _is_forced(self, a: str, b: str) -> bool:
        """Whether one of Meek's rules, in his order, turns an open edge into a -> b."""
        return (
            not self.parents[a] <= self.adjacent[b]
            or not self.children[a].isdisjoint(self.parents[b])
            or not self.is_clique(self.undecided[a] & self.parents[b])
            or any(
                not self.parents[middle] & self.undecided[a] <= self.adjacent[b]
                for middle in self.parents[b] & self.adjacent[a]
            )
        )

    def extension(self) -> dict[str, set[str]] | None:
        """The parents in one acyclic graph with these arrows and no further v-structure, if there
        is one (Dor and Tarsi, 1992)."""
        parents: dict[str, set[str]] = {}
        below = {name: len(heads) for name, heads in self.children.items()}
        waiting = sorted(self.adjacent)
        while waiting:
            name = waiting.pop()
            if name in parents or below[name]:
                continue
            around = self.adjacent[name].difference(parents)
            open_ends = self.undecided[name] & around
            if not open_ends or all(len(around - self.adjacent[end]) == 1 for end in open_ends):
                parents[name] = around
                for tail in self.parents[name]:
                    below[tail] -= 1
                waiting += sorted(around)
        return parents if len(parents) == len(self.adjacent) else None


def pattern_of(parents: Parents, known: Collection[Edge] = ()) -> Pattern:
    """The class of an acyclic graph, narrowed to the members that have the `known` arrows."""
    pattern = Pattern(parents)
    adjacent, undecided, children = pattern.adjacent, pattern.undecided, pattern.children
    for head, compelled in _compelled(parents):
        pattern.parents[head] |= compelled
        adjacent[head] |= parents[head]
        for tail in parents[head]:
            adjacent[tail].add(head)
            if tail in compelled:
                children[tail].add(head)
            else:
                undecided[tail].add(head)
                undecided[head].add(tail)
    if known:
        pattern.settle(known)
    return pattern


def _compelled(parents: Parents) -> Iterable[tuple[str, Set[str]]]:
    """Each variable with the parents that it has in every equivalent graph. With causes taken
    first, they follow from those of its latest parent (Chickering, 1995)."""
    found: dict[str, Set[str]] = {}
    place: dict[str, int] = {}
    waiting = list(parents)
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        own = parents[name]
        if earlier := [parent for parent in own if parent not in found]:
            waiting += name, *earlier
            continue
        found[name], place[name] = own, len(place)
        if own:
            latest = max(own, key=place.__getitem__)
            if found[latest] <= own and len(own - parents[latest]) == 1:
                found[name] = found[latest]
    return found.items()


def _copied(links: dict[str, set[str]]) -> dict[str, set[str]]:
    return {name: others.copy() for name, others in links.items()}


def _pair(a: str, b: str) -> Edge:
    return (a, b) if a < b else (b, a)
