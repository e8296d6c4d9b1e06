"""A bound `propensity` as an adjusted variable, and whether its formula fits well enough.

It balances its variables only if it is the treatment's true chance given them (Rosenbaum and Rubin
1983). So no model that is later fitted to the score can make up for a term that it lacks.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf, log

import numpy as np

from causalang.data.formula import INTERCEPT, ModelFormula, event_of, read_formula
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.checks import Movement
from causalang.estimation.models import covariance
from causalang.estimation.plan import Checked, Estimate, Plan
from causalang.estimation.sample import Sample
from causalang.estimation.terms import Target, choose_terms, is_treated
from causalang.expr.lineage import Prediction, is_propensity
from causalang.expr.quantities import variables_in
from causalang.messages import Message
from causalang.stats.basis import Role
from causalang.stats.distributions import chi2_tail

_CANDIDATES = 30  # about so many of the terms tried for one variable are unlike each other


def scores_in(plan: Plan, table: DataTable) -> dict[str, Prediction]:
    bindings = table.recipe.bindings
    return {name: score for name in plan.adjust if is_propensity(score := bindings.get(name))}


def check_scores(
    plan: Plan, sample: Sample, estimate: Estimate, run: Callable[[Sample], Estimate]
) -> Checked:
    """`run` gives the estimate from another sample."""
    found = Checked([], [], {}, [])
    for name, score in scores_in(plan, sample.table).items():
        formula = read_formula(score.args[0])
        text = Message("{name:name} stands for {names:set}", name=name, names=formula.regressors)
        found.details.append((Message("Propensity"), text))
        if refusal := _misfit(plan, sample, estimate, run, name, score):
            found = found._replace(refusals=[*found.refusals, refusal])
    return found


def _misfit(
    plan: Plan,
    sample: Sample,
    estimate: Estimate,
    run: Callable[[Sample], Estimate],
    name: str,
    score: Prediction,
) -> CausalError | None:
    table, formula = sample.table, read_formula(score.args[0])
    lacking = _lacking_terms(plan, sample, formula)
    is_stale = score.filters != table.recipe.filters
    if not (lacking or is_stale):
        return None
    written = [term for term in formula.terms if term != INTERCEPT]
    fuller = tree.Binary("~", formula.outcome, tree.chained("+", [*written, *lacking]))
    recipe = table.recipe
    better = Prediction("propensity", (fuller,), bindings=recipe.bindings, filters=recipe.filters)
    other = table.source.table(replace(recipe, bindings={**recipe.bindings, name: better}))
    try:
        gain = _gain_in_fit(formula, name, table, other)
    except CausalError:  # with these terms, some rows could have had only one treatment
        gain = inf
    # A term that a search found is the best of many, and must gain more than one named beforehand.
    searched = sum(not isinstance(term, tree.Name) for term in lacking)
    gain -= searched * 2 * log(_CANDIDATES * max(1, len(formula.regressors)))
    p = chi2_tail(len(lacking) + is_stale * len(formula.terms), max(gain, 0))
    if not Movement(inf, 0, p).matters:
        return None
    try:
        size = run(Sample(other, sample.reader)).value - estimate.value
    except CausalError:
        size = inf
    se = estimate.se or covariance(sample, estimate.influence, estimate.parameters).se
    if not Movement(size, se, p).matters:
        return None
    problem = Message(
        "the formula of {name:name} does not fit, so it leaves {names:set} unbalanced, by enough "
        "to move the answer",
        name=name,
        names=formula.regressors,
    )
    advice = Message(
        "write `bind {name:name} = propensity({formula})`, or leave out `adjust`",
        name=name,
        formula=unparse(fuller),
    )
    return CausalError("propensity-form", problem, advice)


def _lacking_terms(plan: Plan, sample: Sample, formula: ModelFormula) -> Sequence[tree.Expr]:
    """The score must also hold within the subgroup, and beside the other adjusted variables."""
    names = list(
        dict.fromkeys([*formula.regressors, *plan.adjust, *variables_in(plan.estimand.given)])
    )
    names = [n for n in names if not is_propensity(sample.table.recipe.bindings.get(n))]
    required = (*sample.reader.required, *names)
    everyone = Sample(sample.table, replace(sample.reader, required=required, given=(), filled={}))
    # A formula takes codes as numbers.
    roles: dict[str, Role] = {
        c.name: "number" for c in sample.table.columns(names) if c.kind == "codes"
    }
    chosen = choose_terms(everyone, names, [Target(is_treated, "logit")], roles)
    terms = dict.fromkeys([*map(tree.Name, names), *chosen.exprs])
    return [term for term in terms if term not in formula.terms]


def _gain_in_fit(formula: ModelFormula, name: str, table: DataTable, other: DataTable) -> float:
    """The likelihood-ratio statistic of the two tables' scores."""
    block = table.read([name, *tree.names_in(formula.outcome)])
    own, fuller, event = block[name], other.read([name])[name], event_of(formula, block)
    gains = np.log(np.where(event == 1, fuller / own, (1 - fuller) / (1 - own)))
    gains = np.where(np.isfinite(gains + event), gains, 0)
    return 2 * float(gains.sum() if block.weights is None else gains @ block.weights)
