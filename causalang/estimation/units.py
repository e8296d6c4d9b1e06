"""The units of a table that has many rows for each, for a plain mean, a regression or a test.

Any cause of the outcome makes the rows of its groups alike, so that alone shows no units. A column
is suspected where some variable was given to its groups whole, as a treatment is in `clusters`, or
where it is named as an identifier. It is taken if it then widens the error, beyond chance.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from math import sqrt
from operator import itemgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.checks import BEYOND_CHANCE
from causalang.estimation.clusters import FEWEST_IN_AN_ARM, Groups, candidates, groups_of
from causalang.estimation.missing import check_rows
from causalang.estimation.models import design_for, fit
from causalang.estimation.sample import Reader, Rows, Sample, cluster_keys
from causalang.expr.coding import keys_of
from causalang.expr.quantities import variables_in
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.stats import distributions
from causalang.stats.clustered_independence import Residuals
from causalang.stats.observations import Observations
from causalang.stats.sandwich import FEW_CLUSTERS, ClusterSums, cluster_sums

_IDENTIFIER = re.compile(r"(?:^|[^A-Za-z])(?i:u?id|userid)$|[a-z](?:Id|ID)$|编号$")
_MOST_ASSIGNED = 8  # variables that are tried
_GLANCE = 4096  # rows
_MOST_LEVELS = 50  # of one that gets a mean for each
_NEGLIGIBLE = 1.1  # times the variance
_SMOOTH = 0.3  # a correlation between the errors of neighbouring groups

_FOUND: WeakKeyDictionary[DataTable, dict[object, str | None]] = WeakKeyDictionary()


class Suspect(NamedTuple):
    """A column, and the variable that never varies within its groups, unless its name told."""

    column: str
    assigned: str | None
    groups: Groups

    def inflation(self, sums: ClusterSums, among: Sequence[int]) -> float:
        """The most by which it multiplies the variance of some estimates; 0 if by chance."""
        sizes, every = self.groups.rows, sums.by_cluster()
        df = sizes.sum() ** 2 / (sizes @ sizes) * self.groups.count / len(sizes)
        ratios = [0.0]
        for column in among:
            totals = every[:, column]
            ratio = totals @ totals / sums.apart[column] if sums.apart[column] > 0 else 0
            is_real = distributions.chi2_tail(df, df * ratio) * len(among) < BEYOND_CHANCE
            if is_real and ratio > _NEGLIGIBLE and not self._is_amount(totals):
                ratios.append(float(ratio))
        return max(ratios)

    def _is_amount(self, totals: np.ndarray) -> bool:
        """Such as the age from which `old` was made: the outcome follows it smoothly."""
        alike = totals[1:] @ totals[:-1] / (totals @ totals)
        is_smooth = alike > max(_SMOOTH, 2 / sqrt(len(totals)))
        return bool(is_smooth) and not _IDENTIFIER.search(self.column)


def suspects(
    table: DataTable, graph: Graph, own: Iterable[str], outcomes: set[str], assigned: Sequence[str]
) -> list[Suspect]:
    """`own` are the question's variables. Simulated rows are drawn one by one, so have none."""
    apart = {*own, *graph.latent}
    if table.origin is not None or not (others := [n for n in table.names if n not in apart]):
        return []
    later = graph.descendants(name for name in outcomes if name in graph) | outcomes
    names = candidates(table, others, apart | later, later)
    some = table.on(table.source.excerpt(_GLANCE))
    names = frozenset(name for name in names if _is_label(some, name))
    named = groups_of(table, None, frozenset(filter(_IDENTIFIER.search, names)))
    names -= {name for name, groups in named.items() if groups.rows.max() < 2}
    found = [
        Suspect(name, None, groups)
        for name, groups in named.items()
        if FEW_CLUSTERS <= len(groups.keys) < groups.rows.sum()
    ]
    for variable in filter(table.has, assigned[:_MOST_ASSIGNED]):
        caused = graph.descendants([variable]) if variable in graph else {variable}
        for name, groups in groups_of(table, variable, names - caused).items():
            levels = np.unique(groups.levels).tolist()
            if groups.are_enough(levels if len(levels) == 2 else ()):
                found.append(Suspect(name, variable, groups))
    return found


def _is_label(some: DataTable, name: str) -> bool:
    """A text or a whole number."""
    with suppress(CausalError):  # it cannot be read, or none of these rows is kept
        return not (keys_of(some.head([name], _GLANCE)[name]) % 1 > 0).any()
    return True


def widest(inflations: Iterable[tuple[str, float]]) -> str | None:
    """The column with the greatest, if any has one. Of nested columns, that is the coarsest."""
    column, ratio = max(sorted(inflations), key=itemgetter(1), default=(None, 0))
    return column if ratio else None


def units_behind(table: DataTable, graph: Graph, reader: Reader) -> str | None:
    """The cluster of a plain value. The cells of a table share one search."""
    given, known = variables_in(reader.given), _FOUND.setdefault(table, {})
    outcomes = set(variables_in(reader.outcomes))
    causes = {cause for name in outcomes for cause in graph.parents.get(name, ())}
    assigned = (*given, *sorted(causes - outcomes - graph.latent - {*given}))
    if (key := (reader.outcomes, assigned)) not in known:
        inflations = []
        for suspect in suspects(table, graph, reader.names, outcomes, assigned):
            # Where the cells are about the units themselves, each has only its rows to go by.
            with suppress(CausalError):
                if all(2 * len(table.levels(name)) < suspect.groups.count for name in given):
                    ratio = suspect.inflation(_residual_sums(table, reader.outcomes, suspect), [0])
                    inflations.append((suspect.column, ratio))
        known[key] = widest(inflations)
    return known[key]


def _residual_sums(
    table: DataTable, outcomes: tuple[tree.Expr, ...], suspect: Suspect
) -> ClusterSums:
    """About the mean at each level of the assigned variable, whose own effect is no dependence."""
    name, column = suspect.assigned, suspect.column
    held = (name,) if name and len(table.column(name).levels) <= _MOST_LEVELS else ()
    sample = Sample(table, Reader(held, outcomes, carried=(column,)))
    check_rows(sample, None)
    model = fit(sample, design_for(sample, held), lambda rows: rows.y)

    def sums(rows: Rows) -> ClusterSums:
        gaps = rows.y - model.predict(rows)
        return cluster_sums(gaps, rows.counts, cluster_keys(rows.block, column))

    return sample.sum(sums)


class GroupedRows:
    """The groups that some complete rows may come in, for tests of independence on them."""

    def __init__(
        self, table: DataTable, data: Observations, found: Sequence[Suspect], named: str | None
    ) -> None:
        columns = [named] if named else [suspect.column for suspect in found]
        block = table.read(dict.fromkeys([*data.names, *columns]))
        block = block.take(block.complete(data.names))
        self._data, self._suspects, self._named = data, found, named
        self._groups = {name: cluster_keys(block, name) for name in columns}
        if named and (count := len(np.unique(self._groups[named]))) < 2 * FEWEST_IN_AN_ARM:
            problem = Message(
                "{name:name} makes {count:# cluster|# clusters}, too few for a test to tell much",
                name=named,
                count=count,
            )
            advice = Message(
                "make it a condition instead, as in test(x, y | {name:name})", name=named
            )
            raise CausalError("too-few-clusters", problem, advice)
        self._alike_in = cache(self._suspects_of)

    def test(self, x: str, y: str, given: Sequence[str]) -> tuple[str, float] | None:
        """The cluster and the p-value by it. Rows count for less only if alike in x and in y."""
        among = [] if self._named else sorted(self._alike_in(x) & self._alike_in(y))
        if not (self._named or among):
            return None
        residuals = Residuals.of(self._data, x, y, given)
        inflations = []
        for suspect in (self._suspects[i] for i in among):
            both = residuals.apart(self._groups[suspect.column], self._data.weights)
            ratio = min(suspect.inflation(sums, range(len(sums.apart))) for sums in both)
            inflations.append((suspect.column, ratio))
        cluster = self._named or widest(inflations)
        return (cluster, residuals.p_value(self._groups[cluster])) if cluster else None

    def _suspects_of(self, name: str) -> set[int]:
        columns, weights = self._data.terms(name).T, self._data.weights
        sums = {key: cluster_sums(columns, weights, groups) for key, groups in self._groups.items()}
        among = range(columns.shape[1])
        return {i for i, s in enumerate(self._suspects) if s.inflation(sums[s.column], among)}
