"""Whether the treatment bears on which rows are seen: those that are kept, or have a value."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from causalang.data.spellings import folded
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.checks import FAR_BEYOND_CHANCE
from causalang.estimation.models import covariance, design_for, fit
from causalang.estimation.plan import Checked, Plan, Request
from causalang.estimation.sample import Reader, Rows, Sample
from causalang.estimation.terms import Target, choose_terms
from causalang.expr import lineage
from causalang.messages import Message
from causalang.stats.intervals import p_value


def columns_of(request: Request, names: Iterable[str]) -> set[str]:
    """The table's own columns that some names are computed from."""
    return {folded(c) for name in names for c in lineage.columns_of(name, request.graph.lineage)}


def asked_if_missing(expr: tree.Expr) -> set[str]:
    """The columns whose blanks an expression asks about."""
    calls = (p for p in tree.walk(expr) if isinstance(p, tree.Call) and p.name == "missing")
    return {folded(name) for call in calls for name in tree.names_in(call)}


def refiltered(
    table: DataTable, filters: Sequence[tree.Expr], condition: tree.Expr
) -> tuple[DataTable, str]:
    """The table under other filters, and the name of a new column that holds a condition."""
    name = f"keep {unparse(condition)}".replace("`", "")  # not prose
    bindings = {**table.recipe.bindings, name: condition}
    recipe = replace(table.recipe, bindings=bindings, filters=tuple(filters))
    return table.source.table(recipe, table.cluster), name


def event_reader(plan: Plan, table: DataTable, event: tree.Expr, given: Sequence[str]) -> Reader:
    """That of the plan's arms, with an event as the outcome."""
    cluster = [plan.common.cluster] if plan.common.cluster else []
    required = (*sorted(plan.estimand.treatments), *given, *cluster)
    reader, name = plan.reader(table), plan.estimand.treatment
    if plan.estimand.policies:  # which have no arm, so the treatment's own levels are compared
        levels = table.column(name).levels
        reader = replace(
            reader, arms={"treated": ((name, levels[-1]),)} if levels else {}, numeric=not levels
        )
    return replace(reader, required=required, outcomes=(event,), filled={})


def p_of_equal_shares(plan: Plan, sample: Sample, given: Sequence[str]) -> float:
    """The score test of the treatment, in a logit of the sample's 0/1 outcome on `given`."""
    if not sample.n or len(sample.census.outcome_values) < 2:
        return 1.0

    def compared(rows: Rows) -> np.ndarray:
        return np.asarray(rows.compared / rows.counts)

    of_treatment = "identity" if plan.estimand.numeric else "logit"
    targets = [
        Target(lambda rows: rows.y, "logit", [compared]),
        Target(lambda rows: rows.t, of_treatment, [compared]),
    ]
    design = design_for(sample, given, choose_terms(sample, given, targets).exprs)
    shares = fit(sample, design, lambda rows: rows.y, "logit", compared)

    def noise(rows: Rows) -> np.ndarray:
        return np.asarray(compared(rows) * shares.slope(rows))

    treatment = fit(sample, design, lambda rows: rows.t, within=noise)

    def scores(rows: Rows) -> np.ndarray:
        gaps = compared(rows) * (rows.y - shares.predict(rows))
        return np.asarray(gaps * (rows.t - treatment.predict(rows)))

    score, modelled = sample.sum(
        lambda rows: (
            rows.counts @ scores(rows),
            rows.counts @ (noise(rows) * (rows.t - treatment.predict(rows)) ** 2),
        )
    )
    # Either variance alone is too small by chance where the event is rare.
    spread = covariance(sample, scores)
    se = max(spread.se, modelled**0.5)
    return p_value(score / se, spread.df) if se > 1e-6 else 1.0


def check_keep(request: Request, plan: Plan) -> Plan:
    """The graph cannot judge a `keep` on a column that it lacks, or on having a value."""
    table, exempt = request.table, plan.options.indices
    names = [name for name in request.unplaced if name not in exempt]
    outside = columns_of(request, names) | set(map(folded, names))
    conditions = [part for kept in table.recipe.filters for part in tree.operands("and", kept)]
    on_columns = [c for c in conditions if outside & set(map(folded, tree.names_in(c)))]
    on_blanks = [c for c in conditions if asked_if_missing(c) and plan.common.missing != "drop"]
    if plan.estimand.kind == "other" or not (unjudged := [*dict.fromkeys(on_columns + on_blanks)]):
        return plan
    condition = tree.chained("and", unjudged)
    before, kept = refiltered(table, [c for c in conditions if c not in unjudged], condition)
    blank = asked_if_missing(condition)
    given = [name for name in plan.adjust if blank.isdisjoint(columns_of(request, [name]))]
    for some in (given, [name for name in given if name not in table.recipe.bindings]):
        with suppress(CausalError):  # a name may have no value outside the kept rows
            sample = Sample(before, event_reader(plan, before, tree.Name(kept), some))
            p = p_of_equal_shares(plan, sample, some)
            if p < FAR_BEYOND_CHANCE:
                refusal = _unequal_keep(plan, condition, p, names if on_columns else [])
                return plan.having(Checked([], [], {}, [refusal]))
            text = Message(
                "the share with {condition} does not clearly depend on {treatment:name} ({p:p})",
                condition=unparse(condition),
                treatment=plan.estimand.treatment,
                p=p,
            )
            return plan.having(Checked([(Message("Kept"), text)], [], {}))
    return plan


def _unequal_keep(plan: Plan, condition: tree.Expr, p: float, names: Sequence[str]) -> CausalError:
    treatment = plan.estimand.treatment
    problem = Message(
        "the share of rows with {condition} depends on {treatment:name} ({p:p}), and the graph "
        "does not say why, so the rows that were kept may be different kinds of unit in each arm",
        condition=unparse(condition),
        treatment=treatment,
        p=p,
    )
    if not names:
        advice = Message(
            "leave out this `keep`, so that the blanks are judged; or, if values are missing at "
            "random, add `missing = drop` to the options"
        )
        return CausalError("selection", problem, advice)
    advice = Message(
        "give {name:name} its place in the graph: `{name:name} -> {treatment:name}` if it was "
        "settled first, or `{treatment:name} -> {name:name}` if the treatment affects it, and its "
        "arrow to or from the outcome",
        name=names[0],
        treatment=treatment,
    )
    return CausalError("selection", problem, advice)
