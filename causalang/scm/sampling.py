"""Approximate answers, from seeded draws of units that agree with the evidence."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.dsl.unparse import unparse_all
from causalang.expr.columns import numbers, rows_where
from causalang.expr.evaluate import Leaf, evaluate
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.scm.distributions import log_density
from causalang.scm.jackknife import BATCHES
from causalang.scm.mechanisms import Draw, Equation, coded, in_mechanism_of
from causalang.scm.network import Network
from causalang.scm.query import CellValues, NodeQuery, WeightedCases, summands, summarise, value_in
from causalang.scm.refusals import not_discrete, too_rare
from causalang.scm.simulation import Units, concatenated
from causalang.scm.streams import stream

DEFAULT_DRAWS = 1_000_000
FEWEST_USEFUL = 50  # effective units behind any one number
MOST_LEVELS = 1_000  # of a sampled variable that a table runs over
_HEAVY = 0.85  # of the weight of a tail
_DEFAULT_CELLS = 200_000_000  # draws times nodes, beyond which the default draws are fewer
_CELLS_AT_ONCE = 20_000_000
_UNITS_AT_ONCE = 50_000


class SampledCells(NamedTuple):
    """`useful` is the effective number of units. `thin` groups had too few, and have no cell."""

    cells: CellValues
    draws: int
    useful: float
    thin: int


def solve_by_sampling(query: NodeQuery, draws: int | None, seed: object) -> SampledCells:
    draws = draws or min(DEFAULT_DRAWS, max(2_000, _DEFAULT_CELLS // (len(query.nodes) + 1)))
    rows = sample(query, draws, seed)
    groups = np.zeros(len(rows.weights), np.intp)
    for levels, codes in rows.keys[: len(query.by)]:
        groups = np.unique(groups * len(levels) + codes, return_inverse=True)[1]
    with np.errstate(invalid="ignore"):
        useful = _effective_sizes(rows.weights, groups if query.by else None)
    enough = useful >= FEWEST_USEFUL
    if not enough.any():
        raise too_rare(query.where or query.by, float(np.nansum(useful)), draws)
    if not enough.all():
        kept = enough[groups]
        keys = [(levels, codes[kept]) for levels, codes in rows.keys]
        batch: Any = rows.batch
        rows = WeightedCases(rows.weights[kept], keys, [t[kept] for t in rows.targets], batch[kept])
    if query.kind != "P":
        _check_tails(query, rows)
    return SampledCells(
        summarise(query, rows), draws, float(useful[enough].sum()), int((~enough).sum())
    )


def _effective_sizes(weights: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    if groups is None:
        return np.array([weights.sum() ** 2 / (weights @ weights)])
    return np.bincount(groups, weights) ** 2 / np.bincount(groups, weights**2)


def sample(query: NodeQuery, draws: int, seed: object) -> WeightedCases:
    """The units, of so many drawn, that agree with the evidence."""
    step = max(BATCHES, min(_UNITS_AT_ONCE, _CELLS_AT_ONCE // (len(query.nodes) + 1)))
    starts = track(range(0, draws, step), -(-draws // step), Message("sampling"))
    parts = [_part(query, start, min(step, draws - start), seed) for start in starts]
    logs, batch, *columns = (concatenated(pieces) for pieces in zip(*parts, strict=True))
    keys = [coded(column) for column in columns[: len(query.keys)]]
    for ref, (levels, _) in zip(query.keys, keys, strict=True):
        if len(levels) > min(MOST_LEVELS, max(len(logs) / 2, 10)):
            raise not_discrete(format_name(ref.name))
    logs -= logs.max(initial=-np.inf)
    return WeightedCases(np.exp(logs, out=logs), keys, columns[len(keys) :], batch)


def _part(query: NodeQuery, start: int, size: int, seed: object) -> list[Any]:
    """The log weights, batches, keys and targets of the agreeing units among some."""
    units = _WeightedUnits(query.network, size, ("sample", seed, start))
    units.draw(query.nodes)
    turns = (np.arange(start, start + BATCHES) % BATCHES).astype(np.int16)
    batch, live = np.resize(turns, size), units.live

    def value(expr: tree.Expr, rows: np.ndarray) -> Any:
        return value_in(expr, units.values.__getitem__, size, rows, batch)

    for condition in query.where:
        live = rows_where(value(condition, live), True, condition, live)
    if query.kind == "P":
        targets = [live]
        for event in query.targets:
            targets = [rows_where(value(event, targets[0]), True, event, targets[0])]
    else:
        targets = [numbers(value(target, live), target) for target in query.targets]
    columns: list[Any] = [
        units.log_weights,
        batch,
        *(value(key, live) for key in query.keys),
        *targets,
    ]
    return columns if live.all() else [column[live] for column in columns]


class _WeightedUnits(Units):
    """Likelihood weighting. Where an observed variable adds a continuous draw, that draw is given
    the value that fits, and the unit is weighted by its density. Any other observation drops the
    units that differ."""

    def __init__(self, network: Network, size: int, seed: object) -> None:
        super().__init__(network, size, lambda owner, index: stream((seed, owner, index)))
        self.live = np.ones(size, bool)
        self.log_weights = np.zeros(size)
        self._drawn: set[Draw] = set()
        self._inferred: dict[Draw, Any] = {}

    def value_of(self, number: int) -> Any:
        if number not in self.network.observed:
            return super().value_of(number)
        node, seen = self.network.nodes[number], self.network.observed[number]
        for factor, draw in added_noise(node.mechanism):
            if draw in self._drawn:
                continue
            assert isinstance(node.mechanism, Equation)
            with in_mechanism_of(node.name):
                drawn = self.noise(draw, leaf := self.leaf_of(node))
                noise = drawn + (seen - self.compute(node.mechanism.expr, node)) / factor
                self.log_weights += log_density(draw.name, draw.parameters(leaf), noise)
            self.live &= np.isfinite(self.log_weights)
            if node.mechanism.fixes_units:
                self._inferred[draw] = noise
            return seen
        value = super().value_of(number)
        event = tree.equals(tree.Name(node.name), seen)
        agrees = evaluate(event, lambda _: value)
        self.live &= np.asarray(agrees) == 1
        return value

    def noise(self, draw: Draw, leaf: Leaf) -> Any:
        self._drawn.add(draw)
        return self._inferred[draw] if draw in self._inferred else super().noise(draw, leaf)


def added_noise(mechanism: object) -> Iterator[tuple[float, Draw]]:
    """The continuous draws that a mechanism adds to the rest of it, each with its weight."""
    for factor, term in summands(mechanism.expr) if isinstance(mechanism, Equation) else ():
        if factor and isinstance(term, Draw) and term.has_density:
            yield factor, term


def _check_tails(query: NodeQuery, rows: WeightedCases) -> None:
    """Refuses a mean that a few extreme units decide, as they do when it is not finite.

    Hill's estimate of the tail's weight is 1 or more where there is no mean, and at most 1/2 where
    there is a variance. It must be high at two depths, so that a rare jackpot is not taken for it.
    """
    if len(rows.weights) < 2_000:
        return
    gaps = [target - np.median(target[:1001]) for target in rows.targets]
    gaps = [np.abs(gap, out=gap) for gap in gaps]
    terms, other = gaps[0], gaps[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        if query.kind != "E":
            terms = np.maximum(terms, other) ** 2 if query.kind == "Corr" else terms * other
        terms *= rows.weights
        depth = min(1_000, len(terms) // 20)
        if np.count_nonzero(terms >= terms.max() * np.exp(-_HEAVY)) >= depth:
            return  # the whole tail is too near its end
        top = np.sort(np.partition(terms, -depth)[-depth:])
        if top[0] > 0 and all(
            np.log(tail / tail[0]).mean() > heavy
            for tail, heavy in ((top, _HEAVY), (top[-50:], 0.5))
        ):
            message = Message(
                "{kind}[{targets}] is not finite, or has tails too heavy for sampling: a few "
                "extreme units would decide it",
                kind=query.kind,
                targets=unparse_all(query.targets),
            )
            hint = Message("ask for a probability, or bound the values with min and max")
            raise CausalError("not-finite", message, hint)
