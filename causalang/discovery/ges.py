"""Greedy equivalence search (Chickering, 2002), with the two changes of Nazaret and Blei (2024).

Each step removes an edge if that improves the score, else turns one, else adds one, so that an
early mistake is mended before others are built on it. At the top, each doubtful edge is barred in
turn and the climb resumed, in case that leads higher.
"""

from collections.abc import Callable, Collection, Iterator, Sequence, Set
from functools import cache
from itertools import chain
from math import expm1, log, log1p, prod
from typing import NamedTuple

import numpy as np

from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.graph.equivalence import Parents, Pattern, pattern_of
from causalang.graph.store import Edge, neighbours
from causalang.messages import Message
from causalang.stats.observations import Observations

_Names = frozenset[str]
GAIN_DIGITS = 5  # gains that differ by rounding error alone tie, and the names decide
MAX_MOVES = 5_000_000
_NEARLY_FIXED = 0.99  # a share of variance from which what is left needs a determinant's precision


class Score:
    """The Bayesian information criterion of a discrete variable given its parents.

    Higher is better, and graphs that imply the same independencies get the same total.
    """

    def __init__(self, data: Observations, penalty: float) -> None:
        self.data = data
        self.price = penalty * log(data.n) / 2
        self.joint = cache(self._joint)
        self.of = cache(self._of)
        self.gain = cache(self._gain)
        self.promising = cache(self._promising)

    def _joint(self, names: _Names) -> float:
        """The log-likelihood of these variables when nothing is assumed independent."""
        counts = np.bincount(self.data.cells(sorted(names))[0], self.data.weights)
        return float(counts @ np.log(np.where(counts > 0, counts, 1)))

    def _parameters(self, child: str, parents: _Names) -> int:
        levels = self.data.levels
        return (levels[child] - 1) * prod(levels[parent] for parent in parents)

    def _of(self, child: str, parents: _Names) -> float:
        fit = self.joint(parents | {child}) - self.joint(parents)
        return fit - self.price * self._parameters(child, parents)

    def _gain(self, x: str, child: str, rest: _Names) -> float:
        """From x as one more parent."""
        return round(self.of(child, rest | {x}) - self.of(child, rest), GAIN_DIGITS)

    def _promising(self, child: str, parents: _Names) -> dict[str, float | None]:
        """At least all the variables that would improve the score as one more parent, each with
        its gain if that is known already."""
        return dict.fromkeys(self.data.names)


class GaussianScore(Score):
    """A discrete variable enters as its indicators (Andrews, Ramsey and Cooper, 2019)."""

    def __init__(self, data: Observations, penalty: float) -> None:
        super().__init__(data, penalty)
        terms = [data.terms(name) for name in data.names]
        starts = np.cumsum([0, *map(len, terms)]).tolist()
        self._rows = {name: range(starts[i], starts[i + 1]) for i, name in enumerate(data.names)}
        self._correlation = data.correlations(terms) + 1e-12 * np.eye(starts[-1])

    def _positions(self, names: _Names) -> list[int]:
        return [row for name in sorted(names) for row in self._rows[name]]

    def _joint(self, names: _Names) -> float:
        at = self._positions(names)
        block = self._correlation.take(at, 0).take(at, 1)
        return -self.data.n / 2 * float(np.linalg.slogdet(block)[1]) if at else 0

    def _parameters(self, child: str, parents: _Names) -> int:
        return len(self._rows[child]) * sum(len(self._rows[parent]) for parent in parents)

    def _promising(self, child: str, parents: _Names) -> dict[str, float | None]:
        names = self.data.names
        if len(self._correlation) > len(names):
            return super()._promising(child, parents)
        at, own = self._positions(parents), self._rows[child][0]
        cross = self._correlation.take(at, 0)
        slopes = np.linalg.solve(cross.take(at, 1), cross)
        left = 1 - (cross * slopes).sum(axis=0)
        shared = self._correlation[own] - cross[:, own] @ slopes
        squares = shared**2 / np.maximum(left * left[own], 1e-300)  # of the partial correlations
        found = (squares > -0.999 * expm1(-2 * self.price / self.data.n)).nonzero()[0].tolist()
        return {
            names[i]: round(-self.data.n / 2 * log1p(-square) - self.price, GAIN_DIGITS)
            if square < _NEARLY_FIXED
            else None
            for i, square in zip(found, squares.take(found).tolist(), strict=True)
        }


class _Move(NamedTuple):
    """A step to a neighbouring equivalence class: an edge inserted, deleted or turned round.

    It gives y the parents `others` among its undecided neighbours, with x or without.
    """

    loss: float
    x: str
    y: str
    others: tuple[str, ...]
    with_x: bool


def insertions(pattern: Pattern, score: Score, y: str) -> Iterator[_Move]:
    undecided = pattern.undecided[y]
    for others in _cliques(pattern, (), undecided):
        rest = frozenset(pattern.parents[y].union(others))
        left_out = undecided - rest
        for x, gain in score.promising(y, rest).items():
            if x != y and x not in pattern.adjacent[y] and left_out.isdisjoint(pattern.adjacent[x]):
                yield _Move(-(gain or score.gain(x, y, rest)), x, y, others, True)


def deletions(pattern: Pattern, score: Score, y: str) -> Iterator[_Move]:
    for x in pattern.parents[y] | pattern.undecided[y]:
        for others in _cliques(pattern, (), pattern.undecided[y] & pattern.adjacent[x]):
            rest = frozenset(pattern.parents[y].union(others) - {x})
            yield _Move(score.gain(x, y, rest), x, y, others, False)


def turns(pattern: Pattern, score: Score, y: str) -> Iterator[_Move]:
    for x in pattern.children[y]:
        shared = pattern.undecided[y] & pattern.adjacent[x]
        if pattern.is_clique(shared):
            lost = score.gain(y, x, frozenset(pattern.parents[x] - {y}))
            for others in _cliques(pattern, tuple(sorted(shared)), pattern.undecided[y] - shared):
                rest = frozenset(pattern.parents[y].union(others))
                yield _Move(lost - score.gain(x, y, rest), x, y, others, True)


def after(pattern: Pattern, move: _Move) -> Parents | None:
    """A graph in the class that the move leads to, if any. It must have no `_way_back`."""
    _, x, y, others, with_x = move
    pattern = pattern.copy()
    if with_x:
        pattern.join(x, y)
        arrows = [(x, y), *((other, y) for other in others if other not in pattern.adjacent[x])]
    else:
        pattern.separate(x, y)
        below = (pattern.undecided[y] & pattern.adjacent[x]).difference(others)
        arrows = [(end, name) for name in below for end in (x, y) if name in pattern.undecided[end]]
    for edge in arrows:
        pattern.orient(*edge)
    return pattern.extension()


def _cliques(pattern: Pattern, start: tuple[str, ...], pool: set[str]) -> Iterator[tuple[str, ...]]:
    """The cliques made of `start` and some of the pool."""
    yield start
    if pool:
        fitting = sorted([name for name in pool if pattern.adjacent[name].issuperset(start)])
        for i, name in enumerate(fitting):
            yield from _cliques(pattern, (*start, name), set(fitting[i + 1 :]))


def _way_back(pattern: Pattern, move: _Move) -> set[Edge]:
    """The steps of a path that could point from y to x and avoids y's new parents, if there is one.
    The move would close a cycle with it."""
    _, x, y, others, with_x = move
    came_from = dict.fromkeys((y, *others), y)
    reached = [y] if with_x else []
    for name in reached:
        for onward in (*pattern.children[name], *pattern.undecided[name]):
            if onward == x and name != y:
                steps = {(name, x)}
                while name != y:
                    steps.add((came_from[name], name))
                    name = came_from[name]
                return steps
            if onward not in came_from and onward != x:
                came_from[onward] = name
                reached.append(onward)
    return set()


def _steps(pattern: Pattern) -> set[Edge]:
    links = (pattern.children, pattern.undecided)
    return {(name, other) for onward in links for name in onward for other in onward[name]}


Operator = Callable[[Pattern, Score, str], Iterator[_Move]]
_OPERATORS: Sequence[Operator] = (deletions, turns, insertions)


class _State(NamedTuple):
    """Where the search stands: a class of graphs, its score, and the moves that raise it."""

    pattern: Pattern
    total: float
    improving: dict[Operator, dict[str, list[_Move]]]  # filled in as it is needed
    steps: set[Edge]  # from each variable to those that it could point to


class GreedySearch:
    def __init__(
        self,
        data: Observations,
        penalty: float,
        known: Collection[Edge],
        forbidden: Set[Edge] = frozenset(),
    ) -> None:
        self._forbidden = forbidden
        self._names = data.names
        self._score = (GaussianScore if data.numbers else Score)(data, penalty)
        self._known = set(known)
        self._fixed = set(map(frozenset, known))
        self._weighed = 0
        parents = {name: {a for a, b in known if b == name} for name in data.names}
        self._ways_back: dict[tuple[object, ...], set[Edge]] = {}
        pattern = self._class_of(parents)
        moves: dict[Operator, dict[str, list[_Move]]] = {operator: {} for operator in _OPERATORS}
        self.state = _State(pattern, self._total(parents), moves, _steps(pattern))

    def run(self) -> Pattern:
        for _ in track(self._climb(self._fixed), None, Message("ges: edges changed")):
            pass
        tried = set(self._fixed)
        while edges := [edge for edge in self._doubtful() if frozenset(edge) not in tried]:
            tried.update(map(frozenset, edges))
            for edge in track(edges, len(edges), Message("ges: edges checked")):
                self._try_without(*edge)
        return self.state.pattern

    def _doubtful(self) -> list[Edge]:
        """Edges in a triangle: a wrong direction is made up for by joining neighbours."""
        pattern = self.state.pattern
        edges = [*pattern.directed_edges(), *pattern.undirected_edges()]
        return [(a, b) for a, b in edges if not pattern.adjacent[a].isdisjoint(pattern.adjacent[b])]

    def _try_without(self, x: str, y: str) -> None:
        best = self.state
        moves = sorted(move for move in deletions(best.pattern, self._score, y) if move.x == x)
        if parents := next(filter(None, (after(best.pattern, move) for move in moves)), None):
            self._adopt(parents, self._total(parents))
            if list(self._climb(self._fixed | {frozenset((x, y))})):
                list(self._climb(self._fixed))
            if self.state.total <= best.total + 10**-GAIN_DIGITS:
                self.state = best

    def _climb(self, barred: Collection[frozenset[str]]) -> Iterator[None]:
        while any(self._take_best(operator, barred) for operator in _OPERATORS):
            yield

    def _take_best(self, operator: Operator, barred: Collection[frozenset[str]]) -> bool:
        pattern, total, improving, steps = self.state
        moves = improving[operator]
        for y in self._names:
            if y not in moves:
                moves[y] = list(filter(self._improves, operator(pattern, self._score, y)))
        for move in sorted(chain.from_iterable(moves.values())):
            # Most moves fail, step after step, for the same reason as before.
            if (way := self._ways_back.get(move[1:])) and steps.issuperset(way):
                continue
            if way := _way_back(pattern, move):
                self._ways_back[move[1:]] = way
                continue
            parents = None if frozenset((move.x, move.y)) in barred else after(pattern, move)
            if parents and (reached := self._total(parents)) > total + 10**-GAIN_DIGITS:
                self._adopt(parents, reached)
                return True
        return False

    def _improves(self, move: _Move) -> bool:
        self._weighed += 1
        if self._weighed > MAX_MOVES:
            problem = Message("the graph is so dense that the search takes too many steps")
            raise CausalError(
                "limit", problem, Message("use fewer variables, or `with penalty = 4`")
            )
        return move.loss < 0 and not (move.with_x and (move.x, move.y) in self._forbidden)

    def _class_of(self, parents: Parents) -> Pattern:
        """An edge that may not be turned round is as good as known."""
        settled = [(a, b) for b in parents for a in parents[b] if (b, a) in self._forbidden]
        return pattern_of(parents, [*self._known, *settled])

    def _adopt(self, parents: Parents, total: float) -> None:
        """Moves are weighed again only where the pattern has changed."""
        old, new = self.state.pattern, self._class_of(parents)
        changed = {
            name
            for name in self._names
            if old.parents[name] != new.parents[name]
            or old.undecided[name] != new.undecided[name]
            or old.children[name] != new.children[name]
        }
        near = changed | neighbours(new.undecided, changed)
        improving = {}
        for operator, moves in self.state.improving.items():
            stale = near | neighbours(new.parents, changed) if operator is turns else near
            improving[operator] = {y: found for y, found in moves.items() if y not in stale}
        self.state = _State(new, total, improving, _steps(new))

    def _total(self, parents: Parents) -> float:
        return sum([self._score.of(name, frozenset(parents[name])) for name in self._names])
