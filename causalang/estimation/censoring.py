"""Outcomes that were lost: the rows that remain are weighted to stand for all.

The weight is one over the chance of being observed, from a logit (Hernán and Robins, *What If*,
section 12.6). Where the graph says why rows are lost, that is always done, and the effect is that
under `do(lost = 0)`. Where it is silent, it is done only if it moves the answer.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.checks import BEYOND_CHANCE, Movement
from causalang.estimation.criteria import judged_graphs
from causalang.estimation.estimands import Estimand
from causalang.estimation.missing import check_rows, losses
from causalang.estimation.models import FittedModel, covariance, design_for, fit
from causalang.estimation.plan import Censoring, Checked, Detail, Estimate, Plan, Request
from causalang.estimation.repairs import Fitting
from causalang.estimation.sample import Reader, Rows, Sample
from causalang.estimation.selection import asked_if_missing, columns_of
from causalang.estimation.terms import Target, choose_terms, settled
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import evaluate
from causalang.expr.quantities import Measure, variables_in
from causalang.graph.separation import cut, open_path
from causalang.messages import Message
from causalang.messages.names import format_names
from causalang.stats import distributions

_FEW_LOST = 5  # rows, whose weighting can move nothing beyond chance
_GRAIN = 2.0**22
_UNSEEN = 0.01  # a chance of being observed, and the share of the rows that may be below it


def loss_markers(request: Request, estimand: Estimand) -> dict[str, Level]:
    """The variables that say whether an outcome is missing, each with its value where it is not."""
    graph, table, outcomes = request.declared or request.graph, request.table, estimand.outcomes
    found = dict(request.set_to_observed)
    for name, binding in table.recipe.bindings.items():
        has_causes = name in graph and (graph.parents[name] or name in graph.spouses)
        if not has_causes or name in outcomes | graph.latent | graph.selected:
            continue
        if asked_if_missing(binding) & columns_of(request, outcomes):
            complete = tree.rewrite(binding, _as_present)
            if not tree.names_in(complete):
                found[name] = evaluate(complete, str)
    # An outcome whose blanks the user has filled in is not lost.
    is_lost = found and Sample(table, Reader((), (estimand.outcome,))).dropped
    return found if is_lost else {}


def _blank(table: DataTable, plan: Plan) -> frozenset[str]:
    return frozenset(c.name for c in table.columns(plan.estimand.outcomes) if c.missing)


def _as_present(part: tree.Expr) -> tree.Expr | None:
    return tree.Constant(0) if isinstance(part, tree.Call) and part.name == "missing" else None


def without_loss(request: Request, measure: Measure) -> tuple[Request, Measure]:
    """Takes `lost = 0` out of a `do`, where `lost` is a column that tells just which rows lack the
    outcome. The weights do that part. Alone in its `do`, it stays, as the treatment."""
    table, outcomes = request.table, variables_in(measure.targets)
    if not (all(map(table.has, outcomes)) and any(c.missing for c in table.columns(outcomes))):
        return request, measure
    blank = tree.chained("or", [tree.Call("missing", (tree.Name(name),)) for name in outcomes])
    for name, level in measure.do:
        if level is None or not table.has(name) or table.column(name).kind != "binary":
            continue
        observed = tree.equals(tree.Name(name), table.column(name).level(level))
        if Sample(table, Reader((), given=(tree.Binary("=", observed, blank),))).n:
            continue
        if others := tuple(setting for setting in measure.do if setting[0] != name):
            marker = {name: table.column(name).level(level)}
            return replace(request, set_to_observed=marker), replace(measure, do=others)
        known = tree.Call("coalesce", (tree.chained("and", measure.targets), tree.Constant(0)))
        return request, replace(measure, targets=(known,))
    return request, measure


def had_none_been_lost(request: Request, markers: Mapping[str, Level]) -> Request:
    """What is set has no effects to adjust for."""
    has_effects = any(request.graph.children[name] for name in markers)
    return replace(request, graph=cut(request.graph, out_of=markers)) if has_effects else request


def with_markers(request: Request, plan: Plan, markers: Mapping[str, Level]) -> Plan:
    graph = request.graph
    parents = {parent for name in markers for parent in graph.parents[name]}
    table = request.table
    asked = [asked_if_missing(table.recipe.bindings.get(name, tree.Name(name))) for name in markers]
    gappy = _blank(table, plan)
    blank = frozenset(n for n in gappy if columns_of(request, [n]) & set().union(*asked)) or gappy
    causes = parents - graph.latent - graph.selected - markers.keys() - blank
    observed = [tree.equals(tree.Name(name), level) for name, level in markers.items()]
    return replace(
        plan, censoring=Censoring(tree.chained("and", observed), blank, tuple(sorted(causes)))
    )


def by_separation(request: Request, plan: Plan, markers: Mapping[str, Level]) -> Plan:
    """The criterion: what the weights know must separate being lost from the outcome."""
    refusal = unseparated(request, plan, markers)
    return plan.having(Checked([_weighted_by(plan)], [], {}, [refusal] if refusal else []))


def _weighted_by(plan: Plan) -> Detail:
    assert plan.censoring
    return Message("Weighted"), Message(
        "the rows that have {blank:names-and} stand for all, by their chance of that given "
        "{names:set}",
        blank=plan.censoring.blank,
        names=_predictors(plan),
    )


def unseparated(request: Request, plan: Plan, markers: Mapping[str, Level]) -> CausalError | None:
    assert plan.censoring
    graph = judged_graphs(request, plan.with_common(check=False))[1].narrow
    given = {name for name in _predictors(plan) if name in graph and name not in plan.filled}
    if (path := open_path(graph, markers, plan.censoring.blank, given | graph.selected)) is None:
        return None
    problem = Message(
        "whether {outcome} is missing depends on it even among rows that are alike in {given:set}, "
        "through {path}, so those that remain cannot stand for those that were lost",
        outcome=unparse(plan.estimand.outcome),
        given=given,
        path=path,
    )
    advice = Message(
        "to see how far the lost rows could move the answer, fill them in with extreme values, as "
        "in `bind {name:name} = coalesce({name:name}, 0)`",
        name=min(plan.censoring.blank),
    )
    if len(path.nodes) > 2:
        advice = Message(
            "measure a variable that blocks this path, and add it to the graph; or, {advice}",
            advice=advice,
        )
    return CausalError("missing-values", problem, advice)


def weighted_if_it_matters(table: DataTable, plan: Plan, is_explained: bool = False) -> Plan:
    """For a graph that is silent on why outcomes are missing. Unless that `is_explained` by the
    adjusted variables, too many losses are left to be refused."""
    has_predictors = plan.method.adjusts and (plan.adjust or plan.estimand.numeric)
    if not has_predictors or not (blank := _blank(table, plan)):
        return plan
    observed = tree.Unary("not", tree.Call("missing", (plan.estimand.outcome,)))
    weighted = replace(plan, censoring=Censoring(observed, blank))
    complete, everyone = (Sample(table, reader_for(each, table)) for each in (plan, weighted))
    if everyone.n - complete.n < _FEW_LOST:
        return plan
    with suppress(CausalError), np.errstate(all="ignore"):  # the estimate itself will say
        check_rows(complete, plan)
        if not is_explained and losses(complete, plan, "refuse", table):
            return plan
        p = _p_of_no_pattern(everyone, _fit_observed(_with_own_terms(weighted, everyone), everyone))
        if p >= BEYOND_CHANCE:
            return plan
        usual, other = Fitting(plan)(complete), Weighting(weighted)(everyone)
        se = usual.se or covariance(complete, usual.influence, usual.parameters).se
        if Movement(other.value - usual.value, se, p).matters:
            text = Message(
                "{value:number}, but the rows that lack the outcome are not like the others "
                "({p:p})",
                value=usual.value,
                p=p,
            )
            return weighted.having(
                Checked([_weighted_by(weighted), (Message("Complete rows"), text)], [], {})
            )
    return plan


def reader_for(plan: Plan, table: DataTable) -> Reader:
    """Under censoring the sample has the lost rows too, with 0 in the outcome's place."""
    reader = plan.reader(table)
    if not plan.censoring:
        return reader
    outcome = tree.Conditional(plan.estimand.outcome, plan.censoring.observed, tree.Constant(0))
    return replace(reader, required=(*reader.required, *plan.censoring.causes), outcomes=(outcome,))


class Weighting(Fitting):
    """Runs a plan with censoring, on the sample of `reader_for`."""

    def settle(self, sample: Sample) -> Plan:
        complete = _complete(self.plan, sample)
        return _with_own_terms(settled(self.plan, complete), sample)

    def run(self, plan: Plan, sample: Sample) -> Estimate:
        return _weighted(plan, sample)


def _complete(plan: Plan, everyone: Sample) -> Sample:
    assert plan.censoring
    given = (*everyone.reader.given, plan.censoring.observed)
    reader = replace(everyone.reader, outcomes=(plan.estimand.outcome,), given=given)
    complete = Sample(everyone.table, reader)
    check_rows(complete, plan)
    return complete


def _with_own_terms(plan: Plan, everyone: Sample) -> Plan:
    assert plan.censoring
    if plan.terms_named:
        return plan
    target = Target(partial(_is_observed, plan.censoring.observed), "logit")
    terms = choose_terms(everyone, _predictors(plan), [target])
    return replace(plan, censoring=plan.censoring._replace(terms=terms))


def _predictors(plan: Plan) -> list[str]:
    assert plan.censoring
    apart = {*plan.censoring.blank, *plan.options.indices, plan.common.cluster}
    names = [name for name in plan.columns if name not in apart or name in plan.adjust]
    return list(dict.fromkeys([*names, *plan.censoring.causes]))


def _is_observed(observed: tree.Expr, rows: Rows) -> np.ndarray:
    return np.asarray(rows.block.evaluate(observed))


def _fit_observed(plan: Plan, sample: Sample) -> FittedModel:
    assert plan.censoring
    design = design_for(sample, _predictors(plan), [*plan.terms, *plan.censoring.terms.exprs])
    return fit(sample, design, partial(_is_observed, plan.censoring.observed), "logit")


def _p_of_no_pattern(sample: Sample, model: FittedModel) -> float:
    """The likelihood-ratio test that all rows have one chance of being observed."""

    def sums(rows: Rows) -> tuple[float, float]:
        seen = model.response(rows)
        misfit = np.logaddexp(0, (1 - 2 * seen) * model.index(rows))
        return rows.counts @ seen, rows.counts @ misfit

    seen, misfit = sample.sum(sums)
    sides = np.array([seen, sample.n - seen])
    gain = -float(sides @ np.log(sides / sample.n)) - misfit
    return distributions.chi2_tail(max(model.rank - 1, 1), max(2 * gain, 0))


def _weighted(plan: Plan, everyone: Sample) -> Estimate:
    assert plan.censoring
    outcome, complete = plan.estimand.outcome, _complete(plan, everyone)
    if complete.units["everyone"] == everyone.units["everyone"]:
        return plan.method.estimator(plan, everyone)
    model = _fit_observed(plan, everyone)
    if plan.method.censored and not plan.chosen.exprs:  # else its own repairs may be needed
        estimate = plan.method.censored(plan, everyone, model)
    else:
        weighted = Sample(everyone.table, replace(complete.reader, weigh=partial(_weights, model)))
        estimate = _on_everyone(plan.method.estimator(plan, weighted), weighted, everyone, model)
    estimate.terms = estimate.terms.beside(plan.censoring.terms)
    if not plan.method.bootstrap:  # which reweights the rows too
        problem = Message(
            "the rows that have {outcome} must be weighted to stand for those that lack it, and "
            "{name} has no valid error under weights",
            outcome=unparse(outcome),
            name=plan.method.name,
        )
        advice = Message("use `via aipw`")
        if plan.method.only_when_named:  # adjustment cannot take its place
            advice = Message("if values are missing at random, add `missing = drop` to the options")
        estimate.refusals.append(CausalError("unsuited-method", problem, advice))
    lost = round(everyone.units["everyone"] - complete.units["everyone"])
    return estimate.including(_check_losses(plan, everyone, model, lost))


def _weights(model: FittedModel, rows: Rows) -> np.ndarray:
    """In binary fractions, so that the sizes of the arms add up exactly to that of the sample."""
    return np.asarray(np.round(_GRAIN / model.predict(rows)) / _GRAIN)


def _on_everyone(
    estimate: Estimate, weighted: Sample, everyone: Sample, model: FittedModel
) -> Estimate:
    """An estimate that took weights for counts, with an error that knows them to be fitted."""
    shares = estimate.influence
    assert shares is not None
    reader = replace(weighted.reader, resampling=None)  # the rows have been drawn already

    def own_share(rows: Rows) -> np.ndarray:
        total = np.zeros(len(rows))
        if len(own := reader.read(rows.block)):
            total[own.used] = shares(own) if callable(shares) else shares
        return np.asarray(total / model.predict(rows))

    def slopes(rows: Rows) -> np.ndarray:
        return model.gradient(rows, -rows.counts * own_share(rows) / model.predict(rows))

    gradient = everyone.sum(slopes) if callable(shares) else slopes(everyone.whole())

    def influence(rows: Rows) -> np.ndarray:
        return np.asarray(own_share(rows) + model.influence(rows, gradient))

    whole = influence if callable(shares) else influence(everyone.whole())
    return replace(estimate, influence=whole, se=None)


def _check_losses(plan: Plan, everyone: Sample, model: FittedModel, lost: int) -> Checked:
    unseen = everyone.sum(lambda rows: rows.counts @ (model.predict(rows) < _UNSEEN))
    assert plan.censoring
    outcome = format_names(plan.censoring.blank)
    text = Message("{lost:# row lacks|# rows lack} {outcome}", lost=lost, outcome=outcome)
    checked = Checked([(Message("Lost"), text)], [], {}, fields={"lost": lost})
    if unseen <= _UNSEEN * everyone.n:
        return checked
    problem = Message(
        "{n:# row is|# rows are} of a kind that hardly ever has {outcome}, so no others can stand "
        "for them",
        n=round(unseen),
        outcome=outcome,
    )
    advice = Message(
        "`keep` the kinds of unit whose outcome was measured; or, if values are missing at random, "
        "add `missing = drop` to the options"
    )
    return checked._replace(refusals=[CausalError("missing-values", problem, advice)])
