"""Variable elimination: sums a product of small tables over all but a few of their variables.

The order in which they are summed out decides how large the tables get. It is chosen greedily, by
the fewest neighbours, the smallest product (min-weight) or the fewest new edges (min-fill).
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf, log2, prod
from typing import Any, NamedTuple

import numpy as np

from causalang.scm.mechanisms import MAX_CELLS
from causalang.scm.refusals import NotApplicable

_NO_UNDERFLOW = 1e-200  # what underflowed on the way is nothing beside a result that is this large
_CELLS_PER_STEP = 3_000  # an order that averages more is worth the search for a better one
_MANY_PAIRS = 30_000  # of two factors' cells, from which it pays to arrange them as matrices


Factor = tuple[tuple[int, ...], np.ndarray]
"""Its variables, and an array with an axis for each."""

_Ranked = tuple[list[int], Any]
"""A factor whose variables are places in the order of elimination, and rise."""


class Scaled(NamedTuple):
    """`values` times `exp(log_scale)`."""

    values: np.ndarray
    log_scale: float = 0


def eliminate(factors: Sequence[Factor], sizes: Sequence[int], keep: Sequence[int]) -> Scaled:
    """An array with an axis for each of `keep`. It is worked out in logarithms if it is tiny."""
    order = [*elimination_order([scope for scope, _ in factors], sizes, keep), *keep]
    values = _sum_out(factors, order, sizes, len(keep), np.multiply, np.add)
    if values.max() > _NO_UNDERFLOW:
        return Scaled(values)
    with np.errstate(divide="ignore"):
        logs = [(scope, np.log(array)) for scope, array in factors]
    values = _sum_out(logs, order, sizes, len(keep), np.add, np.logaddexp)
    scale = float(values.max()) if values.max() > -inf else 0
    return Scaled(np.exp(values - scale), scale)


def _sum_out(
    factors: Sequence[Factor],
    order: Sequence[int],
    sizes: Sequence[int],
    kept: int,
    times: np.ufunc,
    plus: np.ufunc,
) -> np.ndarray:
    """Every factor has its axes in the order of elimination, so that they line up by reshaping
    alone, and each sum runs over the first axis."""
    rank = dict(zip(order, count())).__getitem__
    size = [sizes[variable] for variable in order]
    last = len(order) - kept
    buckets: list[list[_Ranked]] = [[] for _ in range(last + 1)]
    for scope, array in factors or [((), np.array(float(times.identity or 0)))]:
        places = [*map(rank, scope)]
        ranks = sorted(places)
        if ranks != places:
            array = array.transpose(*map(places.index, ranks))
        buckets[ranks[0] if ranks and ranks[0] < last else last].append((ranks, array))
    for step, bucket in enumerate(buckets):
        bucket.reverse()  # the small tables that were given come first, and each is freed when used
        ranks, joint = bucket.pop()
        while bucket:
            own, array = bucket.pop()
            if not bucket and step < last and times is np.multiply:
                if len(own) < len(ranks):
                    ranks, joint, own, array = own, array, ranks, joint
                if len(ranks) == 1:
                    ranks, total = own, _weighted_sum(joint, array)
                    break
                if joint.size * array.size > _MANY_PAIRS:
                    total = _matrix_product((ranks, joint), (own, array), size)
                    ranks = sorted({*ranks, *own})
                    break
            if own != ranks:
                both = sorted({*ranks, *own})
                if both[len(both) - len(ranks) :] != ranks:
                    joint = joint.reshape([size[at] if at in ranks else 1 for at in both])
                if both[len(both) - len(own) :] != own:
                    array = array.reshape([size[at] if at in own else 1 for at in both])
                ranks = both
            joint = times(joint, array)
        else:
            if step == last:
                break
            total = plus(joint[0], joint[1]) if size[step] == 2 else plus.reduce(joint, 0)
        rest = ranks[1:]
        buckets[rest[0] if rest and rest[0] < last else last].append((rest, total))
    return np.asarray(joint)


def _weighted_sum(weights: np.ndarray, array: np.ndarray) -> Any:
    """Over the first axis."""
    if array.ndim <= 2:
        return weights.dot(array)
    return weights.dot(array.reshape(len(weights), -1)).reshape(array.shape[1:])


def _matrix_product(one: _Ranked, other: _Ranked, size: Sequence[int]) -> np.ndarray:
    """The product of two factors, summed over their first axis without being written out."""
    axes = shared = [at for at in one[0][1:] if at in other[0]]
    stacks = []
    for ranks, array in (one, other):
        alone = [at for at in ranks[1:] if at not in shared]
        moved = array.transpose([*map(ranks.index, shared), 0, *map(ranks.index, alone)])
        stacks.append(moved.reshape(-1, len(array), prod([size[at] for at in alone])))
        axes = axes + alone
    product: np.ndarray = stacks[0].transpose(0, 2, 1) @ stacks[1]
    return product.reshape([size[at] for at in axes]).transpose([*map(axes.index, sorted(axes))])


Scopes = Sequence[Sequence[int]]


def elimination_order(scopes: Scopes, sizes: Sequence[int], keep: Sequence[int]) -> list[int]:
    """All the variables but `keep`. Each search is slower and better than the last."""
    if prod([sizes[variable] for variable in keep]) > MAX_CELLS:
        raise NotApplicable
    near = _neighbours(scopes)
    order = sorted(near.keys() - keep, key=lambda variable: len(near[variable]))
    cost = _cost(order, near, sizes)
    for search in (_MinWeight, _MinFill):
        if cost <= _CELLS_PER_STEP * len(order) * (1 if search is _MinWeight else 10):
            break
        order, cost = min((order, cost), _greedy(search(scopes, sizes), keep), key=lambda o: o[1])
    if cost == inf:
        raise NotApplicable
    return order


def _neighbours(scopes: Scopes) -> dict[int, set[int]]:
    """For each variable, itself and those that share a factor with it."""
    near: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            if variable in near:
                near[variable].update(scope)
            else:
                near[variable] = set(scope)
    return near


def _cost(order: Sequence[int], near: dict[int, set[int]], sizes: Sequence[int]) -> float:
    """The number of cells that an order goes through: infinite if a table is too large."""
    cost, size = 0, sizes.__getitem__
    for variable in order:
        others = near.pop(variable)
        cells = prod(map(size, others))
        if cells > MAX_CELLS:
            return inf
        cost += cells
        others.remove(variable)
        for other in others:
            joined = near[other]
            joined |= others
            joined.remove(variable)
    return cost


class _MinWeight:
    """Which variables share a factor. Next goes the one whose product is the smallest."""

    def __init__(self, scopes: Scopes, sizes: Sequence[int]) -> None:
        self.near = _neighbours(scopes)
        self.bits = {variable: log2(sizes[variable]) for variable in self.near}
        bits = self.bits.__getitem__
        self.weight = {variable: sum(map(bits, near)) for variable, near in self.near.items()}

    def score(self, variable: int) -> float:
        return self.weight[variable]

    def remove(self, variable: int) -> set[int]:
        """Joins its neighbours, and returns the variables whose score may have changed."""
        others, bits = self.near.pop(variable), self.bits
        others.discard(variable)
        for other in others:
            near = self.near[other]
            near.discard(variable)
            new = others - near
            near |= new
            self.weight[other] += sum(map(bits.__getitem__, new)) - bits[variable]
        return others


class _MinFill(_MinWeight):
    """Next goes the variable that joins the fewest pairs that were apart."""

    def score(self, variable: int) -> float:
        if self.weight[variable] > log2(MAX_CELLS):
            return inf
        near = self.near[variable]
        return sum(len(near - self.near[other]) for other in near) + self.weight[variable] / 100

    def remove(self, variable: int) -> set[int]:
        joins = self.score(variable) >= 1
        others = super().remove(variable)
        return others.union(*map(self.near.__getitem__, others)) if joins else others


def _greedy(graph: _MinWeight, keep: Sequence[int]) -> tuple[list[int], float]:
    """An order, and its cost."""
    scores = {variable: graph.score(variable) for variable in graph.near.keys() - set(keep)}
    heap = [(score, variable) for variable, score in scores.items()]
    heapify(heap)
    order, cost, most = [], 0.0, log2(MAX_CELLS) + 1e-6
    while scores:
        score, variable = heappop(heap)
        if scores.get(variable) != score:
            continue
        if graph.weight[variable] > most:
            return [], inf
        del scores[variable]
        order.append(variable)
        cost += 2 ** graph.weight[variable]
        for other in graph.remove(variable):
            if other in scores and (score := graph.score(other)) != scores[other]:
                scores[other] = score
                heappush(heap, (score, other))
    return order, cost
