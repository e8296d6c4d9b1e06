"""From an estimand to a plan or a refusal: the choice of method, and the checks on its options."""

from collections.abc import Iterable
from dataclasses import replace

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation import formulas
from causalang.estimation.criteria import (
    JudgedGraphs,
    adjustment_for,
    by_adjustment,
    effect_name,
    excused,
    fixed_by,
    judged_graphs,
    other_ways,
)
from causalang.estimation.estimands import EFFECTS, Estimand
from causalang.estimation.methods import METHODS, all_methods
from causalang.estimation.over_time import stages_for
from causalang.estimation.plan import MODEL_OPTIONS, CommonOptions, Method, Plan, Request
from causalang.expr.contrasts import Contrast
from causalang.expr.lineage import columns_of
from causalang.expr.quantities import variables_in
from causalang.graph import reasons
from causalang.graph.lineage import computed_from_effects, with_scores_spelt_out
from causalang.graph.sequential import Stuck
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.messages.names import format_name


def plan_for(request: Request, estimand: Estimand) -> Plan:
    _check_options(request)
    _require_columns(request)
    method = request.via or first_choice(estimand)
    draft = Plan(
        estimand,
        method,
        method.options(**request.written(method.options.specs())),
        request.common,
        adjust=tuple(sorted(request.options.get("adjust", ()))),
        adjust_named="adjust" in request.options,
        terms_named="terms" in request.options,
        **request.written(("terms", "link")),
    )
    _check_scores(request.graph, draft)
    _check_roles(request.graph, draft)
    draft, graphs = judged_graphs(request, draft)
    draft = _check_lineage(draft, graphs.graph)
    if staged := _over_time(request, draft, graphs):
        plan = _justified(_using(staged, draft), graphs)
    else:
        plan = _justified(draft, graphs) if request.via else _by_default(draft, graphs)
    plan = replace(plan, objection=draft.objection or plan.objection)
    plan = _check_lineage(plan, graphs.graph)
    if plan.common.bootstrap and not plan.method.bootstrap:
        problem = Message(
            "the bootstrap does not give a valid error for {name}", name=plan.method.name
        )
        raise CausalError("arguments", problem, Message("leave out `bootstrap`"))
    if request.table.weighted and not plan.method.weights:
        problem = Message("{name} cannot honour sampling weights", name=plan.method.name)
        raise CausalError("weights", problem, Message("leave out {name}", name="via"))
    _check_terms(plan)
    return plan


def _over_time(request: Request, draft: Plan, graphs: JudgedGraphs) -> Method | None:
    """The method for a policy, or for several treatments that no one adjustment set can serve.
    By default, the exact formula comes first where all its variables are discrete."""
    estimand, method = draft.estimand, draft.method.over_time
    if estimand.policies:
        if method is None:
            problem = Message("{name} does not estimate a policy", name=draft.method.name)
            others = [other.name for other in all_methods() if other.over_time]
            advice = Message("the methods for it are {others:list}", others=others)
            raise CausalError("unsuited-method", problem, advice)
        return method
    is_open = len(estimand.regime) > 1 and not (draft.adjust_named or draft.association)
    if not (method and is_open) or adjustment_for(draft, graphs.narrow).optimal() is not None:
        return None
    if isinstance(stages_for(draft, graphs.narrow), Stuck):
        return method if request.via and draft.common.check else None
    if not (request.via or estimand.numeric):
        found = formulas.formula_for(graphs.graph, estimand.quantity)
        if isinstance(found, formulas.Identified):
            columns = request.table.columns(found.variables)
            return None if all(column.levels for column in columns) else method
    return method


def _check_scores(graph: Graph, draft: Plan) -> None:
    """A propensity balances the two arms, which is all that plain adjustment needs."""
    names = with_scores_spelt_out(graph, draft.estimand.treatments, draft.adjust)
    if names == list(draft.adjust):
        return
    if draft.method.criterion or draft.estimand.mediators:
        problem = Message("a propensity stands for its variables only in plain adjustment")
        raise CausalError("invalid-adjustment", problem, Message("write {names:set}", names=names))
    _check_roles(graph, replace(draft, adjust=tuple(names)))


def _justified(draft: Plan, graphs: JudgedGraphs) -> Plan:
    """Applies the criterion of the draft's method."""
    method = draft.method
    if reason := _unsuited(method, draft.estimand):
        advice = _other_question(method, draft.estimand)
        raise CausalError("unsuited-method", reason, advice)
    graph = graphs.graph if "other" in method.estimands else graphs.narrow
    adjust = tuple(name for name in draft.adjust if name not in graph.selected)
    return (method.criterion or by_adjustment)(replace(draft, adjust=adjust), graph)


def _other_question(method: Method, estimand: Estimand) -> Message:
    """Whoever names a method with grounds of its own most likely needs it, so it stays."""
    kinds = [k for k in EFFECTS if not _unsuited(method, replace(estimand, kind=k))]
    if kinds and method.criterion and estimand.is_contrast and not estimand.mediators:
        return Message("ask for the {kind}", kind=kinds[0])
    others = [other.name for other in all_methods() if not _unsuited(other, estimand)]
    if others:
        return Message("the methods for it are {others:list}", others=others)
    return Message("ask for the {kind}", kind="ATE")


def _unsuited(method: Method, estimand: Estimand) -> Message | None:
    """Why the method cannot give this kind of number, whatever the graph."""
    if estimand.kind not in method.estimands:
        return {
            "mean": Message("{name} does not estimate a mean under `do`", name=method.name),
            "counterfactual": Message(
                "{name} does not estimate a counterfactual mean", name=method.name
            ),
            "other": Message("{name} does not estimate this counterfactual", name=method.name),
        }.get(
            estimand.kind,
            Message("{name} does not estimate the {kind}", name=method.name, kind=estimand.kind),
        )
    if estimand.numeric and not method.numeric:
        return Message(
            "{name} compares two arms, and {treatment:name} is a number with many values",
            name=method.name,
            treatment=estimand.treatment,
        )
    if estimand.numeric and estimand.population != "everyone":
        return Message(
            "{treatment:name} is a number with many values, so too few units have exactly one of "
            "them",
            treatment=estimand.treatment,
        )
    return None


def first_choice(estimand: Estimand) -> Method:
    if estimand.kind == "other":
        return METHODS["formula"]
    return METHODS[
        "regression" if estimand.numeric or estimand.doses or estimand.mediators else "aipw"
    ]


def _using(method: Method, plan: Plan) -> Plan:
    return replace(plan, method=method, options=method.options())


def _by_default(draft: Plan, graphs: JudgedGraphs) -> Plan:
    """Adjustment, then the front door, then the formula; last, if allowed, the association."""
    if draft.estimand.kind == "other":
        return _justified(draft, graphs)
    strict = draft.with_common(check=True)
    try:
        plan = _justified(strict, graphs)
    except CausalError as refusal:
        if refusal.code not in ("not-identified", "invalid-adjustment"):
            raise
        may_go_round = not (draft.adjust_named or draft.association)
        if may_go_round and (other := _without_adjustment(strict, graphs)):
            return other
        if draft.common.check and not (draft.adjust_named or draft.estimand.mediators):
            raise _no_method(draft, graphs) from None
        plan = _justified(draft, graphs)
    needs_model = plan.adjust or plan.estimand.numeric or plan.estimand.mediators
    return plan if needs_model else _using(METHODS["difference"], plan)


def _without_adjustment(draft: Plan, graphs: JudgedGraphs) -> Plan | None:
    for name in ("frontdoor", "formula"):
        try:
            if not _unsuited(METHODS[name], draft.estimand):
                return _justified(_using(METHODS[name], draft), graphs)
        except CausalError as refusal:
            if refusal.code != "not-identified":
                raise
    return None


def _no_method(draft: Plan, graphs: JudgedGraphs) -> CausalError:
    """For a dose, `formula` was not tried, so it is still open whether there is one."""
    contrast = Contrast(draft.estimand.treated, draft.estimand.control)
    if draft.estimand.numeric and isinstance(
        formulas.formula_for(graphs.graph, draft.estimand.quantity, contrast), formulas.Identified
    ):
        return CausalError(
            "unsuited-method",
            Message(
                "this has a formula, but neither by adjustment nor by the front door, and the "
                "formula needs discrete data: {treatment:name} is a number with many values",
                treatment=draft.estimand.treatment,
            ),
            Message("`identify` shows the formula; group the treatment into levels with `bind`"),
        )
    obstacle, effect = reasons.obstacle(adjustment_for(draft, graphs.narrow)), effect_name(draft)
    problem = Message("{effect} is not identified: {obstacle}", effect=effect, obstacle=obstacle)
    return CausalError("not-identified", problem, other_ways(draft, graphs.narrow))


def smaller_set(request: Request, plan: Plan) -> frozenset[str] | None:
    """A valid set without what the default one holds only for precision, if it holds any."""
    is_default = plan.adjust and not (
        plan.adjust_named or plan.association or plan.estimand.mediators
    )
    if not is_default or plan.method.criterion:
        return None
    least = next(adjustment_for(plan, judged_graphs(request, plan)[1].narrow).minimal_sets(), None)
    return least if least is not None and least < set(plan.adjust) else None


def _check_options(request: Request) -> None:
    via = request.via
    for option in request.options:
        if option not in (*CommonOptions._fields, *(via.takes if via else MODEL_OPTIONS)):
            takers = [f"`via {m.name}`" for m in all_methods() if option in m.takes]
            problem = (
                Message("{name} has no option {option}", name=via.name, option=option)
                if via
                else Message("the default method has no option {option}", option=option)
            )
            raise CausalError(
                "unknown-option", problem, Message("it goes with {takers:either}", takers=takers)
            )


def _require_columns(request: Request) -> None:
    """Even of variables that this estimate does not read: a misspelt confounder is one."""
    graph = request.graph
    request.table.require(n for n in graph if n not in graph.latent and n not in graph.selected)


def check_observed(graph: Graph, names: Iterable[str]) -> None:
    for name in names:
        if name in graph.latent:
            raise CausalError(
                "latent",
                Message(
                    "{name:name} is latent, so no estimate may use it, even with a column",
                    name=name,
                ),
                Message(
                    "ask for the quantity without `estimate` to get it from the mechanisms; or, if "
                    "the variable was measured, do not declare it latent"
                ),
            )


def _check_roles(graph: Graph, plan: Plan) -> None:
    """What even `check = false` cannot allow."""
    estimand = plan.estimand
    if bad := {*plan.adjust} & (graph.latent | estimand.treatments | {estimand.outcome_variable}):
        name = min(bad)
        problem = (
            Message(
                "{adjust:set} is not a valid adjustment set: {name:name} is latent",
                adjust=plan.adjust,
                name=name,
            )
            if name in graph.latent
            else Message(
                "{adjust:set} is not a valid adjustment set: {name:name} is the treatment or the "
                "outcome itself",
                adjust=plan.adjust,
                name=name,
            )
        )
        raise CausalError("invalid-adjustment", problem, Message("leave it out of `adjust`"))
    check_observed(graph, [*plan.columns, *variables_in(estimand.given)])


def _check_lineage(plan: Plan, graph: Graph) -> Plan:
    """For what a method holds fixed outside an adjustment set too, such as a subgroup."""
    estimand = plan.estimand
    computed = computed_from_effects(graph, estimand.treatments, estimand.outcomes)
    for name in (*plan.adjust, *plan.options.pretreatment, *variables_in(estimand.given)):
        if name in computed:
            advice = Message(
                "use only what was settled before the treatment; if {name:name} was, say so in the "
                "graph, as in {name:name} -> {source:name}",
                name=name,
                source=computed[name],
            )
            if columns_of(computed[name], graph.lineage) <= columns_of(name, graph.lineage):
                advice = Message("use only what was settled before the treatment")
            problem = reasons.computed_from(name, computed[name])
            return excused(plan, CausalError("invalid-adjustment", problem, advice))
    return plan


def _check_terms(plan: Plan) -> None:
    estimand = plan.estimand
    allowed = {*plan.adjust, *estimand.mediators, *plan.options.modelled}
    allowed.update(estimand.doses)
    allowed |= estimand.treatments if estimand.numeric and plan.method.dose_terms else set()
    fixed = set(map(fixed_by, estimand.given))
    for term in plan.terms:
        if stray := [name for name in tree.names_in(term) if name not in allowed | fixed]:
            name = format_name(stray[0])
            why = Message("each arm of {name} has a model of its own already", name=name)
            if stray[0] not in estimand.treatments:
                why = Message(
                    "to use {name}, put it in `adjust`, which the graph checks", name=name
                )
            problem = Message(
                "the term {term} uses {name}, which is not adjusted for",
                term=unparse(term),
                name=name,
            )
            raise CausalError("terms", problem, why, term.span)
