"""Joint tables of observed variables, counted in a model's data or computed from its mechanisms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.coding import level_codes
from causalang.expr.columns import numbers
from causalang.expr.contrasts import Level, opposite
from causalang.expr.joint import JointTable
from causalang.expr.quantities import Measure, variables_in
from causalang.graph.store import Graph
from causalang.scm.jackknife import point
from causalang.scm.mechanisms import ordered, read_equation
from causalang.scm.solver import Solver
from causalang.scm.system import System

_Axes = Mapping[str, Sequence[Level]]


class Counted:
    """The kept rows of a table."""

    def __init__(self, table: DataTable, latent: set[str]) -> None:
        self.table, self.latent = table, latent

    @property
    def size(self) -> float:
        return self.table.size

    def levels(self, name: str, do: Sequence[str] = ()) -> Sequence[Level] | None:
        if name in self.latent or not self.table.has(name):
            return None
        column = self.table.column(name)
        levels = [column.label(level) for level in column.levels]
        if len(levels) == 1 and (other := opposite(levels[0])) is not None:
            return [*levels, other]
        return levels or None

    def is_complete(self, name: str) -> bool:
        return not self.table.column(name).missing

    def joint(
        self, levels: _Axes, events: Mapping[str, tree.Expr], means: Sequence[tree.Expr] = ()
    ) -> JointTable:
        axes = [
            (events[name], (0, 1)) if name in events else (tree.Name(name), self._stored(name))
            for name in levels
        ]
        shape = [len(own) for own in levels.values()]
        names = variables_in([*(expr for expr, _ in axes), *means])
        dropped, squares, *sums = self.table.sum(partial(_count, axes, shape, means), names)
        # Sampling weights add up to the number of unweighted units that would tell as much.
        weights, *totals = (each * (sums[0].sum() / squares if squares else 1) for each in sums)
        by_mean = dict(zip(means, totals, strict=True))
        return JointTable(levels, weights, by_mean, frozenset(events), dropped=dropped)

    def _stored(self, name: str) -> Sequence[Level]:
        return self.table.column(name).levels


def _count(
    axes: Sequence[tuple[tree.Expr, Sequence[Level]]],
    shape: Sequence[int],
    means: Sequence[tree.Expr],
    block: RowBlock,
) -> list[Any]:
    rows = block.take(block.complete())
    cells = np.zeros(len(rows), np.int64)
    for (expr, stored), size in zip(axes, shape, strict=True):
        cells = cells * size + level_codes(rows.evaluate(expr), stored)
    sampling = 1 if rows.sampling is None else rows.sampling
    weights = rows.frequencies * sampling
    terms = [weights, *(weights * numbers(rows.evaluate(expr), expr) for expr in means)]
    sums = (np.bincount(cells, term, prod(shape)).reshape(shape) for term in terms)
    return [block.size - rows.size, (weights * sampling).sum(), *sums]


def whole_population(graph: Graph) -> Graph:
    """The graph with nothing selected."""
    return Graph(graph.edges(), graph.bidirected_edges(), graph, graph.latent)


class Modelled:
    """The whole population, under the mechanisms."""

    size = inf

    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    def levels(self, name: str, do: Sequence[str] = ()) -> Sequence[Level] | None:
        system = self.solver.system
        if name in system.graph.latent or name not in system.written:
            return None
        levels = self.solver.levels(name)
        if levels and do and not system.levels(name):
            settings = tuple((treatment, None) for treatment in do)
            try:
                cells = self.solver.solve(Measure("P", (), (tree.Name(name),), do=settings)).cells
            except CausalError:
                return None
            return ordered([*levels, *(key[-1] for key in cells)])
        return levels

    def is_complete(self, name: str) -> bool:
        return True

    def joint(
        self, levels: _Axes, events: Mapping[str, tree.Expr], means: Sequence[tree.Expr] = ()
    ) -> JointTable:
        system = self.solver.system
        flags = {f"{name}\n": read_equation(f"{name}\n", e, True) for name, e in events.items()}
        system = System({**system.written, **flags}, system.graph, system.types)
        solver = replace(self.solver, system=system) if flags else self.solver
        keys = tuple(tree.Name(f"{name}\n" if name in events else name) for name in levels)
        places = [{level: at for at, level in enumerate(own)} for own in levels.values()]
        measures = [Measure("P", (), keys), *(Measure("E", (e,), by=keys) for e in means)]
        solutions = [solver.solve(measure) for measure in measures]
        weights, *averages = (np.zeros(list(map(len, places))) for _ in measures)
        for array, solution in zip([weights, *averages], solutions, strict=True):
            for key, value in solution.cells.items():
                if point(value):
                    array[tuple(map(dict.__getitem__, places, key))] = point(value)
        totals = {expr: mean * weights for expr, mean in zip(means, averages, strict=True)}
        is_exact = all(solution.exact for solution in solutions)
        return JointTable(levels, weights, totals, frozenset(events), is_exact)
