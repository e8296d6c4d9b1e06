"""Exact answers where every variable that matters has finitely many values.

The network is written as a product of small tables, which variable elimination then sums.
"""

from collections.abc import Container, Iterable
from itertools import count, product
from math import exp, prod
from typing import Any, cast

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.expr.columns import numbers, rows_where
from causalang.expr.quantities import Measure, is_level
from causalang.scm.elimination import Factor, Scaled, eliminate
from causalang.scm.factors import Factors
from causalang.scm.mechanisms import ProbabilityTable
from causalang.scm.network import Ref
from causalang.scm.query import (
    CellValues,
    NodeQuery,
    WeightedCases,
    check_rows,
    summarise,
    value_in,
)
from causalang.scm.refusals import NotApplicable, impossible
from causalang.scm.system import PartialTable, System

_EVENTS_LISTED = 3  # with more, it is cheaper to sum twice than to list their cases
_MOST_CELLS = 4_096


class _Underflow(Exception):
    """The evidence may be too rare for the sums that were not done in logarithms."""


def solve_finite(query: NodeQuery) -> CellValues:
    try:
        return _solve(query, Factors(query))
    except _Underflow:
        return _solve(query, Factors(query, merges=False))


def _solve(query: NodeQuery, factors: Factors) -> CellValues:
    for condition in query.where:
        factors.require(condition)
    check_rows(query, prod(len(factors.levels[key.node]) for key in query.keys))
    if query.kind == "P" and len(query.targets) > _EVENTS_LISTED:
        return summarise(query, _event_by_two_sums(query, factors))
    is_mean = query.kind == "E" and query.has_density
    targets = list(map(factors.averaged if is_mean else factors.compact, query.targets))
    scope = factors.varying([*query.keys, *targets])
    rows, cases = _cases(query, factors, scope, _joint(factors, scope))
    column, size = factors.columns(scope, cases), len(cases)
    if query.kind != "P":
        values = [numbers(value_in(target, column, size), target) for target in targets]
        return summarise(query, rows._replace(targets=values))
    holds = np.ones(size, bool)
    for event in targets:
        holds = rows_where(value_in(event, column, size, holds), True, event, holds)
    return summarise(query, rows._replace(targets=[holds]))


def _joint(factors: Factors, scope: list[int]) -> Scaled:
    joint = eliminate(factors.factors, list(map(len, factors.levels)), scope)
    if factors.has_merged and (joint.log_scale or not joint.values.any()):
        raise _Underflow
    return joint


def _cases(
    query: NodeQuery, factors: Factors, scope: list[int], joint: Scaled
) -> tuple[WeightedCases, np.ndarray]:
    """A row for each possible case, and the numbers of those cases."""
    weights = joint.values.ravel()
    cases = weights.nonzero()[0]
    if not len(cases):
        raise impossible(query.where)
    codes = factors.codes(scope, cases)
    keys = [(factors.levels[key.node], codes.get(key.node, cases * 0)) for key in query.keys]
    return WeightedCases(weights[cases] / weights.max(), keys, ()), cases


def _event_by_two_sums(query: NodeQuery, factors: Factors) -> WeightedCases:
    scope = factors.varying(query.keys)
    whole = _joint(factors, scope)
    rows, cases = _cases(query, factors, scope, whole)
    for event in query.targets:
        match event:
            case tree.Binary("=", Ref(node=node), tree.Constant(value)):
                if node not in scope and value in factors.levels[node]:
                    factors.fix(node, value)
        factors.require(event)
    part = _joint(factors, scope)
    share = part.values.ravel()[cases] / whole.values.ravel()[cases]
    share = np.minimum(share * exp(min(part.log_scale - whole.log_scale, 700)), 1)
    weights = np.concatenate([rows.weights * share, rows.weights * (1 - share)])
    keys = [(levels, np.tile(codes, 2)) for levels, codes in rows.keys]
    return WeightedCases(weights, keys, [np.repeat([True, False], len(cases))])


_ALL = slice(None)


def solve_tabular(system: System, measure: Measure) -> CellValues:
    """The commonest question, by the shortest way: a probability of levels, given levels, where
    every variable has a table. `solve_finite` gives the same answers, and all the errors."""
    if measure.kind != "P" or measure.by or measure.policies or system.graph.spouses:
        raise NotApplicable
    events, seen, do = _levels(measure.targets), _levels(measure.where), dict(measure.do)
    asked = [key.name for key in measure.over if type(key) is tree.Name] + list(events)
    named = [*asked, *seen, *do]
    if len(set(named)) < len(measure.expressions) + len(do):
        raise NotApplicable
    tables = _ancestors(system, [*asked, *seen], do)
    try:
        places = {x: _table(system, x).levels.index(level) for x, level in (seen | do).items()}
        hit: Any = (..., *[tables[x].levels.index(level) for x, level in events.items()])
    except ValueError:
        raise NotApplicable from None
    if prod([len(tables[name].levels) for name in asked]) > _MOST_CELLS:
        raise NotApplicable
    # Evidence that does not bear on the question is still summed if it may be impossible.
    doubtful = [x for x, level in seen.items() if level not in tables[x].always_possible]
    needed = _linked(tables, [*asked, *doubtful], places) if seen else list(tables)
    numbers = dict(zip(needed, count()))
    sizes, keep = [len(tables[name].levels) for name in needed], range(len(asked))
    factors: list[Factor] = []
    for name in needed:
        table = tables[name]
        family, probabilities = (*table.parents, name), table.probabilities
        if not places.keys().isdisjoint(family):
            probabilities = probabilities[tuple([places.get(member, _ALL) for member in family])]
        factors.append((tuple([numbers[x] for x in family if x not in places]), probabilities))
    joint = eliminate(factors, sizes, keep).values
    if not (total := joint.sum()):
        raise NotApplicable
    keys = product(*[tables[name].levels for name in asked[: len(measure.over)]])
    return dict(zip(keys, (joint[hit] / total).ravel().tolist(), strict=True))


def _levels(conditions: Iterable[Any]) -> dict[str, Any]:
    return {
        condition.left.name: condition.right.value
        for condition in conditions
        if is_level(condition)
    }


def _ancestors(system: System, names: list[str], do: dict[str, Any]) -> dict[str, ProbabilityTable]:
    """Children come before the parents that were reached through them."""
    tables = {name: _table(system, name) for name in names}
    pending, checked = list(tables.values()), system.fitting_tables
    for table in pending:
        for parent in table.parents:
            if parent not in tables and parent not in do:
                tables[parent] = own = checked.get(parent) or _table(system, parent)
                pending.append(own)
    return tables


def _linked(
    tables: dict[str, ProbabilityTable], names: list[str], fixed: Container[str]
) -> list[str]:
    """The names, and those whose tables are tied to theirs by variables that are not `fixed`.
    All other tables only multiply the answer by a constant."""
    ties: dict[str, list[str]] = {name: [] for name in tables}
    for name, table in tables.items():
        for parent in table.parents:
            if parent not in fixed:
                ties[name].append(parent)
                ties[parent].append(name)
    found, known = list(names), set(names)
    for name in found:
        for other in ties[name]:
            if other not in known:
                known.add(other)
                found.append(other)
    return found


def _table(system: System, name: str) -> ProbabilityTable:
    """The variable's table, if its parents have tables with just the levels that it reads."""
    if name not in system.fitting_tables:
        table = _any_table(system, name)
        if table.parent_levels != tuple(_any_table(system, x).levels for x in table.parents):
            raise NotApplicable
        system.fitting_tables[name] = table
    return system.fitting_tables[name]


def _any_table(system: System, name: str) -> ProbabilityTable:
    if not isinstance(system.written.get(name), PartialTable | ProbabilityTable):
        raise NotApplicable
    try:
        return cast(ProbabilityTable, system.mechanism(name))
    except CausalError:  # which may not matter, if the variable is set
        raise NotApplicable from None
