"""Matched pairs, twins and small blocks, which the default compares each within itself.

A model with a mean for each set would have a parameter for every few rows, and one with a line in
the sets' numbers would lose what the matching gained.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from causalang.data.table import DataTable
from causalang.estimation.checks import FAR_BEYOND_CHANCE
from causalang.estimation.estimands import ARMS, EFFECTS
from causalang.estimation.methods import METHODS
from causalang.estimation.methods.stratification import StrataOptions
from causalang.estimation.panels import PanelOptions
from causalang.estimation.plan import Checked, Plan, Request
from causalang.estimation.sample import Rows, Sample, cluster_keys
from causalang.expr.coding import keys_of
from causalang.messages import Message
from causalang.stats import distributions
from causalang.stats.sandwich import ClusterSums, cluster_sums

_FEWEST_SETS = 5
_LARGEST = 8  # units in a set, on average
_MOST_BROKEN = 0.1  # of the units, in sets that have lost an arm

_WITHIN = replace(
    METHODS["fixed_effects"],
    title=Message("comparison within matched sets"),
    assumptions={},
    criterion=None,
    only_when_named=False,
)


def within_sets(request: Request, plan: Plan) -> Plan:
    """The plan for an adjusted variable whose levels are such sets, if there is one."""
    table, is_named = request.table, plan.method.name == "stratification"
    is_open = is_named or (plan.method.name == "aipw" and not request.via)
    is_plain = plan.estimand.kind in EFFECTS and not (plan.terms or request.smooth)
    if not (is_open and is_plain) or table.origin is not None or table.weighted or table.streamed:
        return plan
    for name in filter(partial(_may_name_sets, table), plan.adjust):
        sample = Sample(table, plan.reader(table))
        if not sample.n:
            break
        sizes = sample.sum(partial(_sizes, name)).by_cluster()
        whole = sizes[sizes.all(axis=1)]
        if not _are_matched(whole, sizes.sum()):
            continue
        by_set = plan.with_common(cluster=plan.common.cluster or name)
        is_alone = plan.adjust == (name,)
        is_even = np.ptp(whole[:, 0] / whole.sum(axis=1)) < 1e-9
        if is_even and not (is_named or (is_alone and len(whole) == len(sizes))):
            found = Message(
                "{n:,} of the {all:,} sets have both arms", n=len(whole), all=len(sizes)
            )
            within = replace(by_set, method=_WITHIN, options=PanelOptions(name))
            return within.having(Checked([], [], {"overlap": found}))
        if is_alone and "strata" not in request.options:
            exact = StrataOptions(are_sets=True)
            plan = by_set if plan.common.bootstrap else plan  # whose draws must keep sets whole
            return replace(plan, method=METHODS["stratification"], options=exact)
    return plan


def _may_name_sets(table: DataTable, name: str) -> bool:
    """At little cost, since it is asked of every adjusted variable."""
    if levels := table.column(name).levels:
        return len(levels) >= max(_FEWEST_SETS, table.size / _LARGEST / 2)
    first = keys_of(table.head([name], 256)[name])
    if (first % 1 > 0).any() or len(np.unique(first)) * _LARGEST < len(first):
        return False
    keys = keys_of(table.read([name])[name])
    return bool(np.fmax.reduce(keys) - np.fmin.reduce(keys) >= len(keys) / _LARGEST / 2)


def _sizes(name: str, rows: Rows) -> ClusterSums:
    members = np.column_stack([rows.member(arm) for arm in ARMS])
    return cluster_sums(members, rows.counts, cluster_keys(rows.block, name))


def _are_matched(whole: np.ndarray, units: float) -> bool:
    """Whether the small sets that have both arms share them out more evenly than chance would."""
    sizes = whole.sum(axis=1)
    if len(sizes) < _FEWEST_SETS or sizes.mean() > _LARGEST:
        return False
    share = whole[:, 0].sum() / sizes.sum()
    misfit = float(((whole[:, 0] - share * sizes) ** 2 / (sizes * share * (1 - share))).sum())
    # Sets that have both arms by luck are more even than all sets are.
    by_luck = np.mean(share**sizes + (1 - share) ** sizes)
    is_even = 1 - distributions.chi2_tail(len(sizes) - 1, misfit) < FAR_BEYOND_CHANCE
    return bool(is_even and 1 - sizes.sum() / units <= min(_MOST_BROKEN, by_luck / 4))
