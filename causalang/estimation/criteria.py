"""What the graph must say for an estimate to be causal, and the graph that is asked.

A criterion takes a plan and a graph. It returns the plan completed, or raises a refusal. Those that
serve one method are in that method's file.
"""

from collections.abc import Iterable, Set
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation.plan import Objection, Plan, Request
from causalang.graph import reasons
from causalang.graph.adjustment import Adjustment
from causalang.graph.frontdoor import FrontDoor
from causalang.graph.instruments import Instruments
from causalang.graph.lineage import computed_from_outcome, with_scores_spelt_out
from causalang.graph.separation import directed_path, leading_to
from causalang.graph.sequential import Stuck, stages
from causalang.graph.store import Graph, neighbours
from causalang.messages import Message, Prose
from causalang.messages.names import format_name


def excused(plan: Plan, refusal: CausalError, flaw: Prose | None = None) -> Plan:
    """Raises a refusal by the graph, unless `check = false` asks for the biased number."""
    if plan.common.check:
        raise refusal
    return replace(plan, objection=Objection(refusal.problem, flaw or refusal.problem))


def without_effects(plan: Plan, graph: Graph, held: Iterable[str]) -> Plan:
    """Refuses to hold fixed, by design, what the treatment or the outcome causes."""
    ends = plan.estimand.treatments | plan.estimand.outcomes
    if not (route := directed_path(graph, ends, [name for name in held if name in graph])):
        return plan
    problem = Message(
        "{name} is an effect ({route}), so allowing for it distorts the estimate",
        name=format_name(route.nodes[-1]),
        route=route,
    )
    advice = Message("use only what the treatment and the outcome cannot change")
    return excused(plan, CausalError("invalid-adjustment", problem, advice))


def or_show_the_bias(advice: Message) -> Message:
    return Message("{advice}. To show the bias, add `check = false` to the options", advice=advice)


def adjustment_for(plan: Plan, graph: Graph) -> Adjustment:
    return Adjustment(graph, plan.estimand.treatments, [plan.estimand.outcome_variable])


def by_adjustment(plan: Plan, graph: Graph) -> Plan:
    """Checks the set that was named, or chooses the valid one of least variance."""
    if plan.estimand.mediators:
        return _by_mediation(plan, graph)
    adjustment = adjustment_for(plan, graph)
    judged = with_scores_spelt_out(graph, plan.estimand.treatments, plan.adjust)
    if plan.adjust_named and adjustment.accepts(judged):
        return replace(plan, reason=Message("the set that you named closes every non-causal path"))
    best = adjustment.optimal()
    if plan.adjust_named:
        flaw = reasons.flaw(adjustment, judged)
        problem = Message(
            "{adjust:set} is not a valid adjustment set: {flaw}", adjust=plan.adjust, flaw=flaw
        )
        advice = (
            Message("no set is valid under this graph")
            if best is None
            else Message("{best:set} is valid under this graph", best=best)
        )
        outcomes = [plan.estimand.outcome_variable]
        if best is None and not isinstance(stages(graph, plan.estimand.reads, outcomes), Stuck):
            advice = Message("leave out `adjust`, so that each treatment gets a set of its own")
        return excused(
            plan, CausalError("invalid-adjustment", problem, or_show_the_bias(advice)), flaw
        )
    if best is None:
        obstacle, effect = reasons.obstacle(adjustment), effect_name(plan)
        problem = Message(
            "{effect} is not identified by adjustment: {obstacle}", effect=effect, obstacle=obstacle
        )
        plan = excused(plan, CausalError("not-identified", problem, other_ways(plan, graph)))
        causes = neighbours(graph.parents, adjustment.causal_nodes)
        return replace(plan, adjust=tuple(sorted(causes - adjustment.barred - graph.selected)))
    if not best:
        reason = Message("no non-causal path is open")
    elif adjustment.has_hidden_causes():
        reason = Message("this set closes every non-causal path")
    else:
        reason = Message("this set closes every non-causal path, with the least variance")
    return replace(plan, adjust=tuple(sorted(best)), reason=reason)


def _by_mediation(plan: Plan, graph: Graph) -> Plan:
    """One set, not caused by the treatment, must serve for its effect on the mediators and for
    their joint effect on the outcome (Shpitser and VanderWeele, 2011)."""
    estimand = plan.estimand
    first = Adjustment(graph, estimand.treatments, estimand.mediators)
    second = Adjustment(
        graph, estimand.treatments.union(estimand.mediators), [estimand.outcome_variable]
    )
    affected = graph.descendants(estimand.treatments)

    def flaw(names: frozenset[str]) -> Prose | None:
        if caused := names & affected:
            return Message("the treatment causes {caused:name}", caused=min(caused))
        return reasons.flaw(first, names) or reasons.flaw(second, names)

    causes = graph.ancestors([estimand.outcome_variable, *estimand.mediators, *graph.selected])
    candidates = [
        (first.optimal() or frozenset()).union(second.optimal() or ()) - affected,
        frozenset(causes - affected - graph.latent - graph.selected),
    ]
    for names in [frozenset(plan.adjust)] if plan.adjust_named else candidates:
        if (found := flaw(names)) is None:
            reason = Message("nothing else confounds the treatment, the mediators and the outcome")
            return replace(plan, adjust=tuple(sorted(names)), reason=reason)
    problem = Message(
        "the {kind} is not identified by adjusting for {names:set}: {found}",
        kind=estimand.kind,
        names=names,
        found=found,
    )
    advice = or_show_the_bias(
        Message(
            "it needs every common cause of the treatment, the mediators and the outcome to be "
            "observed, and none of them to be caused by the treatment"
        )
    )
    code = "invalid-adjustment" if plan.adjust_named else "not-identified"
    return excused(replace(plan, adjust=tuple(sorted(names))), CausalError(code, problem, advice))


def other_ways(plan: Plan, graph: Graph) -> Message:
    """What else the graph offers for an effect with no valid adjustment set."""
    estimand = plan.estimand
    ways = [Message("measure a variable on that path and add it to the graph")]
    if len(estimand.treatments) == 1:
        ends = graph, estimand.treatment, estimand.outcome_variable
        if mediators := FrontDoor(*ends).minimal():
            ways.insert(
                0, Message("use `via frontdoor`, through {mediators:set}", mediators=mediators)
            )
        elif instrument := next(Instruments(*ends).all(), None):
            ways.insert(
                0,
                Message(
                    "use `via iv`, with the instrument {instrument:name}", instrument=instrument[0]
                ),
            )
        else:
            ways.append(Message("with repeated measurements, use `via did` or `via fixed_effects`"))
    return or_show_the_bias(
        reduce(lambda one, other: Message("{one}; or {other}", one=one, other=other), ways)
    )


def effect_name(plan: Plan) -> Message:
    return Message(
        "the effect of {treatments:names} on {outcomes:names}",
        treatments=plan.estimand.treatments,
        outcomes=plan.estimand.outcomes,
    )


def observed_confounders(plan: Plan, graph: Graph) -> set[str]:
    """The observed causes of the treatment that reach the outcome some other way too."""
    estimand = plan.estimand
    others = leading_to(graph, [estimand.outcome_variable], estimand.treatments)
    return (
        (graph.ancestors(estimand.treatments) & others)
        - adjustment_for(plan, graph).barred
        - graph.selected
    )


class JudgedGraphs(NamedTuple):
    """`graph` is the sample's, with an arrow for a placebo test. `narrow` also has the subgroup
    among its selected variables, one node for the outcome, and no filter on the treatment."""

    graph: Graph
    narrow: Graph


def judged_graphs(request: Request, plan: Plan) -> tuple[Plan, JudgedGraphs]:
    """Refuses an effect against the arrows, and selection on what the treatment causes."""
    estimand = plan.estimand
    graph = request.graph
    if pair := computed_from_outcome(graph, estimand.treatments, estimand.outcomes):
        advice = Message("compute the treatment only from what was settled before the outcome")
        plan = excused(plan, CausalError("reversed", reasons.made_of_outcome(*pair), advice))
    elif estimand.outcomes and graph.descendants(estimand.treatments).isdisjoint(estimand.outcomes):
        if unrelated := estimand.outcomes - graph.ancestors(estimand.treatments):
            graph = graph.copy()
            graph.add_edges((estimand.treatment, name) for name in unrelated)
            plan = replace(plan, placebo=True)
        else:
            plan = excused(plan, _reversed(graph, plan))
    narrow = _lifted(graph, plan, request.filters)
    if harmful := sorted(narrow.descendants(estimand.treatments) & graph.selected):
        plan = excused(plan, _selected(narrow, plan, harmful[0]))
        graph = narrow = narrow.copy()
        for name in harmful:
            graph.mark(name, latent=True, selected=False)
    return plan, JudgedGraphs(graph, _narrowed(narrow, plan))


def _narrowed(graph: Graph, plan: Plan) -> Graph:
    estimand = plan.estimand
    given = () if plan.options.narrows_treated else estimand.given
    if estimand.kind == "other" or (not given and len(estimand.outcomes) == 1):
        return graph
    graph = graph.copy()
    for condition in given:
        name = fixed_by(condition) or unparse(condition)
        _add_child(graph, name, tree.names_in(condition))
        graph.mark(name, latent=False, selected=True)
    _add_child(graph, estimand.outcome_variable, sorted(estimand.outcomes))
    return graph


def fixed_by(condition: tree.Expr) -> str | None:
    """The variable that a condition such as `sex = 1` leaves only one value."""
    match condition:
        case tree.Binary("=", tree.Name(name), tree.Constant()):
            return name
    return None


def _add_child(graph: Graph, name: str, parents: list[str]) -> None:
    if name not in graph:
        graph.add_nodes([name])
        graph.add_edges((parent, name) for parent in parents)


def _lifted(graph: Graph, plan: Plan, filters: Set[str]) -> Graph:
    """Keeping some levels of the treatment is no selection on its effects. It only lets the other
    variables of the condition bear on who is treated."""
    estimand = plan.estimand
    names = filters & graph.children[estimand.treatment] & graph.selected
    affected = graph.descendants([estimand.treatment]) if names else set()
    graph = graph.copy() if names else graph
    for name in names:
        others = graph.parents[name] - {estimand.treatment}
        if others.isdisjoint(affected):
            graph.discard_edges([(estimand.treatment, name)])
            graph.add_edges((other, estimand.treatment) for other in others)
    return graph


def _reversed(graph: Graph, plan: Plan) -> CausalError:
    estimand = plan.estimand
    route = directed_path(graph, estimand.outcomes, estimand.treatments)
    problem = Message(
        "the graph says that {outcomes:names} causes {treatments:names} ({route}), so the effect "
        "the other way is 0 whatever the data show",
        outcomes=estimand.outcomes,
        treatments=estimand.treatments,
        route=route,
    )
    return CausalError(
        "reversed", problem, Message("the treatment comes first, as in ATE(cause, effect)")
    )


def _selected(graph: Graph, plan: Plan, name: str) -> CausalError:
    route = directed_path(graph, plan.estimand.treatments, [name])
    problem = (
        Message(
            "the rows were selected on {name:name}, which is the treatment itself, so the treated "
            "and the untreated that remain are different kinds of unit",
            name=name,
        )
        if name in plan.estimand.treatments
        else Message(
            "the rows were selected on {name:name}, which is what the treatment causes ({route}), "
            "so the treated and the untreated that remain are different kinds of unit",
            name=name,
            route=route,
        )
    )
    advice = Message(
        "use all the rows, or select only on what was settled before the treatment. To show the "
        "bias, add `with check = false`"
    )
    return CausalError("selection", problem, advice)
