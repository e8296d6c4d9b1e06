"""The column by whose groups a treatment was assigned, such as a user who has many rows.

Most columns are ruled out by an excerpt of the table. The rest share one pass, whose memory is
bounded: of a column with very many groups, it follows those whose scrambled keys are least.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import log
from weakref import WeakKeyDictionary

import numpy as np

from causalang.data.block import RowBlock, Values
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.checks import BEYOND_CHANCE
from causalang.estimation.plan import Plan, Request
from causalang.expr.coding import keys_of
from causalang.expr.columns import Texts, is_missing
from causalang.expr.quantities import variables_in
from causalang.stats.codes import scrambled

FEWEST_IN_AN_ARM = 5
_BY_CHANCE = 1e-5  # for one column, of which a table may have hundreds
_EXCERPT = 4096
_MOST_FOLLOWED = 20_000
_MOST_TEXTS = 5_000_000  # rows, above which texts that do not repeat in it are not gathered

_Searched = dict[tuple[str | None, frozenset[str]], dict[str, "Groups"]]
_SEARCHED: WeakKeyDictionary[DataTable, _Searched] = WeakKeyDictionary()


@dataclass(frozen=True)
class Groups:
    """Those of one column, each with one level of the treatment; or none, if it `varies`."""

    keys: np.ndarray
    levels: np.ndarray
    rows: np.ndarray
    units: np.ndarray
    varies: bool = False

    @staticmethod
    def of(keys: np.ndarray, levels: np.ndarray, rows: np.ndarray, units: np.ndarray) -> "Groups":
        distinct, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        if (levels != levels[first][codes]).any():
            return _VARIED
        columns = distinct, levels[first], np.bincount(codes, rows), np.bincount(codes, units)
        a, b, c, d = (column[:_MOST_FOLLOWED] for column in columns)
        return Groups(a, b, c, d)

    def __add__(self, other: "Groups") -> "Groups":
        if self.varies or other.varies:
            return _VARIED
        names = "keys", "levels", "rows", "units"
        return Groups.of(*(np.concatenate([getattr(g, n) for g in (self, other)]) for n in names))

    @property
    def count(self) -> float:
        """Estimated, where not all are followed."""
        return len(self.keys) * (2.0**64 / self.keys[-1] if len(self.keys) == _MOST_FOLLOWED else 1)

    @property
    def shares(self) -> np.ndarray:
        """Each level's share of the rows."""
        return np.bincount(
            np.unique(self.levels, return_inverse=True)[1], self.rows / self.rows.sum()
        )

    @property
    def log_chance(self) -> float:
        """That no group would vary, had each row been assigned by itself; or a little more."""
        shares, sizes = self.shares, self.rows[self.rows > 1]
        return len(sizes) * log(shares @ shares) + float((sizes - 2).sum()) * log(shares.max())

    def are_enough(self, arms: Sequence[float]) -> bool:
        """With no `arms`, the treatment is a dose, and all the groups count as two arms."""
        each = [self.units[self.levels == level] for level in arms] or [self.units]
        fewest = FEWEST_IN_AN_ARM * (1 if arms else 2)
        return all(len(units) >= fewest and 2 * units.max() < units.sum() for units in each)


_VARIED = Groups(np.empty(0), np.empty(0), np.empty(0), np.empty(0), varies=True)


def with_found_cluster(request: Request, plan: Plan) -> Plan:
    """Unless `cluster` is written, or the design has its own."""
    if plan.common.cluster is not None or ("unit" in plan.options.specs() and plan.options.indices):
        return plan
    table, estimand = request.table, plan.estimand
    own = {*plan.columns, *variables_in(estimand.given)}
    if not (others := [name for name in table.names if name not in own]):
        return plan
    affected = request.graph.descendants(estimand.treatments) | estimand.outcomes
    apart = own | affected | request.graph.latent
    names = candidates(table, others, apart, affected - estimand.treatments)
    for assigned in plan.options.assigned or (*plan.options.instruments, estimand.treatment):
        column = table.column(assigned)
        arms = column.levels if len(column.levels) == 2 else ()
        if assigned == estimand.treatment and not estimand.numeric:
            arms = tuple(column.level(regime[0][1]) for regime in estimand.arms.values())
        codes = [column.levels.index(level) if column.is_text else level for level in arms]
        found = {n: g for n, g in groups_of(table, assigned, names).items() if g.are_enough(codes)}
        if found:
            return replace(plan.with_common(cluster=_coarsest(found)), assigned_by_group=assigned)
    return plan


def candidates(
    table: DataTable, names: Iterable[str], apart: set[str], later: set[str]
) -> frozenset[str]:
    """What follows from the treatment cannot be what it was assigned by."""
    source, bindings = table.source, table.recipe.bindings

    def columns(name: str) -> set[str]:
        read = tree.names_in(bindings.get(name, tree.Name(name)))
        return {column for name in read for column in source.matches(name)}

    aliases = (name for name in apart if isinstance(bindings.get(name, tree.Name(name)), tree.Name))
    taken = source.tallies.union(*map(columns, (*later, *aliases)), [source.weights or ""])
    return frozenset(n for n in names if n not in apart and not columns(n) <= taken)


def _coarsest(found: dict[str, Groups]) -> str:
    """Fewer groups must be beyond chance too: two villages in one arm may share an altitude."""
    best, *others = sorted(found, key=lambda name: (-found[name].count, name))
    for name in others:
        shares = found[best].shares
        if (found[best].count - found[name].count) * log(shares @ shares) < log(BEYOND_CHANCE):
            best = name
    return best


def groups_of(table: DataTable, treatment: str | None, names: frozenset[str]) -> dict[str, Groups]:
    """The columns within whose groups the treatment never varies, far beyond chance. With no
    treatment, all that may have groups."""
    searched = _SEARCHED.setdefault(table, {})
    if names and (treatment, names) not in searched:
        left = _readable(table, _not_ruled_out(table, treatment, sorted(names)))
        read = [treatment, *left] if treatment else left
        groups = table.sum(partial(_groups_in, treatment, left), read) if left else {}
        searched[treatment, names] = {
            name: found
            for name, found in groups.items()
            if len(found.keys) and (not treatment or found.log_chance < log(_BY_CHANCE))
        }
    return searched.get((treatment, names), {})


def _not_ruled_out(table: DataTable, treatment: str | None, names: list[str]) -> list[str]:
    """A column that cannot be read is passed over, since the question does not use it."""
    some, left = table.on(table.source.excerpt(_EXCERPT)), []
    try:
        levels = _levels(some.head([treatment] if treatment else [], _EXCERPT), treatment)
    except CausalError:  # none of these rows is kept
        return names
    for name in names:
        with suppress(CausalError):
            values = some.head([name], _EXCERPT)[name]
            known = ~(is_missing(values) | is_missing(levels))
            order = np.argsort(keys := keys_of(values)[known])
            keys, given = keys[order], keys_of(levels)[known][order]
            repeats, steps = keys[1:] == keys[:-1], given[1:] - given[:-1]
            if (repeats & (steps != 0)).any():
                continue
            if Texts not in (type(values), type(levels)) and _is_recoding(repeats, steps):
                continue
            is_all = not table.streamed and len(table.source.rows) <= _EXCERPT
            is_measured = not isinstance(values, Texts) and (keys % 1).any()
            is_costly = isinstance(values, Texts) and table.streamed and table.size > _MOST_TEXTS
            is_open = not (is_all or is_measured or is_costly)
            if repeats.any() or (is_open and _may_repeat(table, name)):
                left.append(name)
    return left


def _may_repeat(table: DataTable, name: str) -> bool:
    """A row's own number is the commonest column that an excerpt cannot rule out."""
    if table.streamed:
        return True
    keys = keys_of(table.read([name])[name])
    return not ((keys[1:] > keys[:-1]).all() or np.diff(np.sort(keys)).all())


def _is_recoding(repeats: np.ndarray, steps: np.ndarray) -> bool:
    """Whether a number rises or falls strictly with a dose, as its square or its logarithm does.
    In the number's order, these are where it stays the same, and how the dose moves."""
    is_steady = (repeats | (steps > 0)).all() or (repeats | (steps < 0)).all()
    return bool(is_steady and np.count_nonzero(~repeats) + 1 >= 2 * FEWEST_IN_AN_ARM)


def _readable(table: DataTable, names: list[str]) -> list[str]:
    try:
        if table.streamed:
            table.columns(names)
        else:
            table.read(names)
    except CausalError:
        half = len(names) // 2
        return _readable(table, names[:half]) + _readable(table, names[half:]) if half else []
    return names


def _levels(block: RowBlock, treatment: str | None) -> Values:
    return block[treatment] if treatment else np.zeros(len(block))


def _groups_in(treatment: str | None, names: list[str], block: RowBlock) -> dict[str, Groups]:
    is_new = np.diff(block.rows, prepend=-1) != 0  # successes and failures share a row
    units = np.ones(len(block)) if block.weights is None else block.weights
    found, given = {}, _levels(block, treatment)
    for name in names:
        known = ~(is_missing(given) | is_missing(block[name]))
        keys, levels = (keys_of(values)[known] for values in (block[name], given))
        found[name] = Groups.of(scrambled(keys), levels, is_new[known], units[known])
    return found
