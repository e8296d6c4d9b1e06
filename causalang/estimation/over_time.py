"""`regression`, `ipw` and `aipw` for treatments over time and for policies: their criterion, their
checks on overlap, and their repairs. The sums are in `g_methods`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.estimation import g_methods
from causalang.estimation.continuous import range_of
from causalang.estimation.criteria import effect_name
from causalang.estimation.estimands import EstimandKind
from causalang.estimation.g_methods import Decision, RegimeMean, weights_of
from causalang.estimation.models import outcome_model
from causalang.estimation.overlap import HANDFUL, LADDER, beyond_reach
from causalang.estimation.plan import (
    Assumption,
    Checked,
    Detail,
    Estimate,
    Method,
    Options,
    Plan,
    Uses,
)
from causalang.estimation.repairs import repaired
from causalang.estimation.sample import Range, Rows, Sample
from causalang.graph.sequential import Stage, Stuck, describe_stages, stages
from causalang.graph.store import Graph
from causalang.messages import Message, Prose

_MOST_LEAVING = 0.05  # of the units, whose dose a policy may take out of the range that was seen
_MEANS: tuple[EstimandKind, ...] = ("mean",)


@dataclass(frozen=True)
class StageOptions(Options):
    stages: tuple[Stage, ...] = ()
    reads: tuple[str, ...] = ()  # by the policies

    @property
    def columns(self) -> Sequence[str]:
        return self.reads

    @property
    def modelled(self) -> Sequence[str]:
        return [name for stage in self.stages for name in stage.history]

    @property
    def json(self) -> dict[str, object]:
        return {"stages": [{"treatment": t, "adjust": list(before)} for t, before in self.stages]}


def stages_for(plan: Plan, graph: Graph) -> list[Stage] | Stuck:
    return stages(graph, plan.estimand.reads, [plan.estimand.outcome_variable])


def _by_stages(plan: Plan[StageOptions], graph: Graph) -> Plan[StageOptions]:
    estimand, found = plan.estimand, stages_for(plan, graph)
    if plan.adjust_named:
        problem = Message("under a policy, the graph says what to adjust for before each treatment")
        raise CausalError("arguments", problem, Message("leave out {name}", name="adjust"))
    if isinstance(found, Stuck):
        problem = Message(
            "{effect} is not identified by the sequential back door: {stuck}",
            effect=effect_name(plan),
            stuck=found.problem,
        )
        advice = Message("measure a variable on that path and add it to the graph")
        raise CausalError("not-identified", problem, advice)
    if estimand.doses and not plan.method.numeric:
        problem = Message(
            "{name} compares two arms, and {treatment:name} is a number with many values",
            name=plan.method.name,
            treatment=estimand.doses[0],
        )
        raise CausalError("unsuited-method", problem, Message("use `via regression`"))
    reads = tuple(sorted({name for names in estimand.reads.values() for name in names}))
    adjust = tuple(name for name in found[-1].history if name not in estimand.treatments)
    return replace(plan, adjust=adjust, options=StageOptions(tuple(found), reads))


def _grounds(plan: Plan[StageOptions]) -> Detail:
    text = Message(
        "{stages}: the sequential back door", stages=describe_stages(plan.options.stages)
    )
    return Message("Adjusted for"), text


_ASSUMPTIONS = {
    "exchangeability": Assumption(
        Message("No unmeasured confounding, at any stage"),
        Message(
            "Among units with the same history up to a treatment, nothing else that bears on the "
            "outcome decides that treatment."
        ),
    ),
    "overlap": Assumption(
        Message("Overlap"),
        Message("Each unit that had followed the plan so far could have gone on following it."),
    ),
}


def over_time(name: str, title: Message, uses: Uses) -> Method:
    """The form that the method of this name takes under the sequential back door."""
    weighted, modelled = uses
    if not weighted:
        form = Message("At every stage, the mean outcome follows its fitted model.")
    elif modelled:
        form = Message(
            "Either the mean outcome or the chance of treatment follows its fitted model, at "
            "every stage. One of the two is enough."
        )
    else:
        form = Message("At every stage, the chance of treatment follows its fitted model.")
    model = outcome_model(form)
    return Method(
        name,
        partial(_estimate, weighted, modelled),
        title,
        title,
        _ASSUMPTIONS | {"outcome_model": model._replace(name=Message("Models"))},
        options=StageOptions,
        estimands=_MEANS,
        criterion=_by_stages,
        grounds=_grounds,
        search=lambda plan, sample: g_methods.search(plan, sample, plan.options.stages),
        numeric=not weighted,
    )


def _estimate(weighted: bool, modelled: bool, plan: Plan[StageOptions], sample: Sample) -> Estimate:
    decisions = g_methods.decisions_of(plan, sample, plan.options.stages)
    decisions = [g_methods.with_propensities(plan, sample, each) for each in decisions]
    discrete = [decision for decision in decisions if decision.levels]
    followers = sample.sum(partial(_followers, discrete)) if discrete else []
    overlap = _check_overlap(sample, discrete, followers, weighted)
    fitted = partial(g_methods.with_models, plan, sample, decisions)
    if not weighted:
        decisions = fitted()
        estimate = RegimeMean(decisions, None).estimate(sample)
        estimate.refusals += _outside_the_data(plan, sample, decisions)
        return estimate.including(overlap)
    # No weight may pass the mean weight times the root of their number (Ionides 2008).
    caps = sample.n / np.sqrt([max(each.units, 1) for each in followers])
    huge = 0.0 if plan.terms_named else sample.sum(partial(_above, decisions, caps))
    own = fitted() if modelled else decisions
    estimate = RegimeMean(own, np.full(len(caps), np.inf)).estimate(sample)
    if huge or not modelled:
        cause = (
            Message("{n:# huge weight was|# huge weights were} capped", n=huge)
            if modelled
            else Message("the weights left the arms unlike, and outcome models make up for it")
        )

        def better() -> Estimate:
            return RegimeMean(own if modelled else fitted(), caps).estimate(sample)

        estimate = repaired(plan, sample, estimate, better, cause, bool(huge))
    return estimate.including(overlap)


def _above(decisions: Sequence[Decision], caps: np.ndarray, rows: Rows) -> float:
    return float(rows.block.frequencies @ (weights_of(decisions, rows) > caps[:, None]).any(axis=0))


class _Followers(NamedTuple):
    """The rows that have followed the rules up to one stage. Those of blocks add up."""

    units: float
    weights: np.ndarray  # their sum, and that of their squares
    own: np.ndarray  # their number on each rung of the ladder of chances
    others: np.ndarray  # and the weight of those who left the rules at this stage


def _followers(decisions: Sequence[Decision], rows: Rows) -> list[_Followers]:
    weights, found = weights_of(decisions, rows), []
    for decision, before, after in zip(
        decisions, [np.ones(len(rows)), *weights], weights, strict=False
    ):
        rungs, size = np.searchsorted(LADDER, 2 * decision.chance(rows)), len(LADDER)
        staying, leaving = rows.block.frequencies * (after > 0), rows.counts * before * (after == 0)
        ladders = (np.bincount(rungs, each, size + 1)[:size] for each in (staying, leaving))
        sums = np.array([rows.counts @ after, rows.squared_counts @ after**2])
        found.append(_Followers(staying.sum(), sums, *ladders))
    return found


def _check_overlap(
    sample: Sample,
    decisions: Sequence[Decision],
    followers: Sequence[_Followers],
    is_weighted: bool,
) -> Checked:
    refusals, counts = [], []
    for decision, (units, (total, squares), own, others) in zip(decisions, followers, strict=True):
        name, worth = decision.name, total**2 / squares if squares else 0
        counts.append(
            Message(
                "{units:,.0f} through {name:name}, which once weighted count as {worth:,.0f}",
                units=units,
                name=name,
                worth=worth,
            )
        )
        if units < 2:
            problem = Message(
                "hardly any row followed the plan through {name:name}, so the data cannot say how "
                "it would go",
                name=name,
            )
            raise CausalError("overlap", problem, _NEARER)
        if beyond := beyond_reach(own, others, sample.n):
            problem = Message(
                "about {share:.0%} of the units would reach {name:name} with a history under which "
                "next to none went on as the plan says, so the data cannot say how they would fare",
                share=min(beyond / sample.n, 1),
                name=name,
            )
            refusals.append(CausalError("overlap", problem, _NEARER))
        elif is_weighted and worth < HANDFUL and worth < units / 5:
            problem = Message(
                "the answer would rest on a handful of weights: the {units:,.0f} units that "
                "followed the plan through {name:name} count as {worth:.2g}",
                units=units,
                name=name,
                worth=worth,
            )
            refusals.append(CausalError("overlap", problem, _NEARER))
    if not counts or sample.reader.resampling:
        return Checked([], [], {})
    found: Message = Message("{counts:clauses}", counts=counts)
    check = Message("the units that followed the plan are {counts}", counts=found)
    return Checked([(Message("Followed"), found)], [], {"overlap": check}, refusals)


_NEARER = Message("ask about a plan that is nearer to what was done, or that sets fewer treatments")


def _outside_the_data(
    plan: Plan, sample: Sample, decisions: Sequence[Decision]
) -> list[CausalError]:
    """Doses that no unit came near, or that the history leaves no room to vary."""
    problems: list[Prose] = []
    for decision in (each for each in decisions if not each.levels):
        name, model = decision.name, decision.models[0]
        seen, found = range_of(sample, name)
        if sample.sum(partial(_leaving, decision, seen)) > _MOST_LEAVING * sample.n:
            problems += [
                Message("in the data {found}, and the dose lies outside that range", found=found)
            ] * (not plan.terms_named)
        if not model.kept[model.design.labels.index(unparse(tree.Name(name)))]:
            problems.append(
                Message(
                    "{treatment:name} does not vary among units that are alike in the other "
                    "variables of the model, so no unit has a counterpart at another dose",
                    treatment=name,
                )
            )
    return [CausalError("overlap", problem, _NEARER) for problem in problems]


def _leaving(decision: Decision, seen: Range, rows: Rows) -> float:
    doses = decision.values(rows)
    return float(rows.counts @ ((doses < seen.low) | (doses > seen.high)))
