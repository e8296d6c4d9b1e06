"""Whether the rows that a regression lacks stand in the way of calling a coefficient causal.

The rules are those of `estimate`, except that the formula is fitted as written, with no weights.
"""

from dataclasses import replace

from causalang.data.formula import Coefficient, ModelFormula
from causalang.data.table import DataTable
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation import censoring
from causalang.estimation.estimands import Estimand
from causalang.estimation.methods import METHODS
from causalang.estimation.missing import losses
from causalang.estimation.plan import CommonOptions, Options, Plan, Request
from causalang.estimation.sample import Sample
from causalang.estimation.selection import check_keep
from causalang.expr.quantities import Effect
from causalang.messages import Message
from causalang.messages.names import format_name


def plan_for(
    table: DataTable,
    formula: ModelFormula,
    coefficient: Coefficient,
    variable: str,
    common: CommonOptions,
) -> Plan:
    """The effect that a coefficient of this variable would be."""
    column = table.column(variable)
    is_binary = column.kind == "binary" and len(column.levels) == 2
    levels = coefficient.contrast or (column.levels[::-1] if is_binary else None)
    if column.is_text and not levels:
        levels = column.levels[-1], column.levels[0]
    treated, control = map(column.label, levels) if levels else (None, None)
    effect = Effect("ATE", variable, formula.outcome)
    arms = ((variable, treated),), ((variable, control),)
    estimand = Estimand("ATE", formula.outcome, *arms, effect, numeric=not levels)
    others = tuple(name for name in formula.regressors if name != variable)
    return Plan(estimand, METHODS["regression"], Options(), common, others)


def refusal_for(
    request: Request, formula: ModelFormula, coefficient: Coefficient, variable: str, is_total: bool
) -> CausalError | None:
    """What `estimate` would say of these rows, for the effect of the coefficient's variable."""
    table, missing = request.table, request.common.missing
    plan = plan_for(table, formula, coefficient, variable, request.common)
    estimand = plan.estimand
    if missing != "drop" and (markers := censoring.loss_markers(request, estimand)):
        account = censoring.with_markers(request, plan, markers).censoring
        plan = replace(plan, censoring=account and account._replace(causes=()))
        if refusal := censoring.unseparated(request, plan, markers):
            return refusal
    found = losses(Sample(table, censoring.reader_for(plan, table)), plan, missing, table)
    if refusals := found or check_keep(request, plan).found.refusals:
        return refusals[0]
    if missing == "drop" or not is_total:
        return None
    lines = replace(plan, censoring=None, terms_named=True)
    if not censoring.weighted_if_it_matters(table, lines, bool(plan.censoring)).censoring:
        return None
    problem = Message(
        "the rows that lack the outcome are not like the others, and weighting for them moves the "
        "effect of {name:name}",
        name=variable,
    )
    return CausalError(
        "missing-values",
        problem,
        Message(
            "use `{question}`",
            question=f"estimate ATE({format_name(variable)}, {unparse(formula.outcome)})",
        ),
    )  # not prose
