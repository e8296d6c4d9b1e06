"""Blanks in a variable that is adjusted for only to gain precision, which cost no row.

A blank is filled in with a typical value, and gets an indicator. That is safe because the variable
closes no path; it is not where the blanks follow the treatment, and the variable is then left out.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.checks import BEYOND_CHANCE
from causalang.estimation.criteria import by_adjustment, judged_graphs
from causalang.estimation.estimands import ARMS, Group
from causalang.estimation.methods import METHODS
from causalang.estimation.plan import Checked, Plan, Request
from causalang.estimation.sample import Filler, Reader, Rows, Sample
from causalang.estimation.selection import event_reader, p_of_equal_shares
from causalang.expr.coding import level_codes
from causalang.expr.contrasts import Level
from causalang.expr.quantities import variables_in
from causalang.messages import Message

_FEW_BLANKS = 5  # in an arm, which are too few to fit an indicator


def spare_rows(request: Request, plan: Plan) -> Plan:
    table = request.table
    spare = _only_for_precision(request, plan)
    confounders = [name for name in plan.adjust if name not in spare]
    for name in spare:
        is_blank = tree.Call("missing", (tree.Name(name),))
        sample = Sample(table, event_reader(plan, table, is_blank, confounders))
        if not (sample.n and 1 in sample.census.outcome_values):
            continue
        blanks = sample.sum(_blanks)
        count, by_arm = (
            blanks["everyone"],
            [blanks.get(arm, blanks["everyone"]) for arm in plan.estimand.signs],
        )
        p = 1.0
        with suppress(CausalError):  # too few rows, which the estimate will say
            p = p_of_equal_shares(plan, sample, confounders)
        if count == sample.n:
            plan = _without(request, plan, name)
            text = Message("{name:name} is left out, since it has no values", name=name)
        elif p < BEYOND_CHANCE:
            plan = _without(request, plan, name)
            text = Message(
                "{name:name} is left out: it would only add precision, and whether it is blank "
                "depends on the treatment ({p:p})",
                name=name,
                p=p,
            )
        else:
            filler = Filler(_typical(table, name), is_marked=min(by_arm) >= _FEW_BLANKS)
            plan = replace(plan, filled={**plan.filled, name: filler})
            text = Message(
                "{name:name} only adds precision, so the {count:# row that lacks it is|# rows that "
                "lack it are} used too",
                name=name,
                count=round(count),
            )
        plan = plan.having(Checked([(Message("Blanks"), text)], [], {}))
    return plan


def _blanks(rows: Rows) -> dict[Group, float]:
    arms = () if rows.reader.numeric else ARMS
    groups: list[Group] = ["everyone", *arms]
    return {group: (rows.counts * rows.member(group)) @ rows.y for group in groups}


def _only_for_precision(request: Request, plan: Plan) -> Sequence[str]:
    """Variables with blanks, without all of which the plan is as valid."""
    if not (offered := plan.options.for_precision if plan.method.criterion else plan.adjust):
        return ()
    needed = {*plan.estimand.variables, *variables_in(plan.estimand.given), plan.common.cluster}
    needed.update(set(plan.options.columns).intersection(plan.adjust))
    needed.update(plan.censoring.causes if plan.censoring else ())
    columns = request.table.columns(name for name in offered if name not in needed)
    gappy = [column.name for column in sorted(columns, key=lambda c: -c.missing) if column.missing]
    if plan.method.criterion or not gappy:
        return gappy
    graph = judged_graphs(request, plan)[1].narrow
    spare: list[str] = []
    for name in gappy:
        rest = tuple(other for other in plan.adjust if other not in (*spare, name))
        with suppress(CausalError):
            smaller = replace(plan, adjust=rest, adjust_named=True).with_common(check=True)
            by_adjustment(smaller, graph)
            spare.append(name)
    return spare


def _without(request: Request, plan: Plan, name: str) -> Plan:
    adjust = tuple(other for other in plan.adjust if other != name)
    terms = tuple(term for term in plan.terms if name not in tree.names_in(term))
    if plan.method.only_when_named and "adjust" in plan.method.takes:  # its grounds are its own
        return replace(plan, adjust=adjust, terms=terms)
    reason = Message("no non-causal path is open")
    plan = replace(plan, adjust=adjust, terms=terms, reason=reason)
    needs_model = adjust or request.via or plan.estimand.numeric or plan.estimand.mediators
    if needs_model and not plan.method.criterion:
        return plan
    plain = METHODS["difference"]
    return replace(plan, method=plain, options=plain.options())


def _typical(table: DataTable, name: str) -> Level:
    """The mean, or the commonest level."""
    sample, levels = Sample(table, Reader((name,))), table.column(name).levels
    if not levels:
        return float(sample.sum(lambda rows: rows.counts @ rows.columns[name]) / sample.n)
    counts = sample.sum(
        lambda rows: np.bincount(level_codes(rows.columns[name], levels), rows.counts, len(levels))
    )
    commonest: Level = levels[counts.argmax()]
    return commonest
