"""Randomised comparisons: the difference in means, alone or made precise by an earlier outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.arm_means import ArmMean, contrast, difference_in_means, fit_in_arm
from causalang.estimation.checks import FAR_BEYOND_CHANCE
from causalang.estimation.criteria import adjustment_for, excused, or_show_the_bias
from causalang.estimation.models import covariance, design_for, is_category
from causalang.estimation.plan import Assumption, Estimate, Options, Plan, method, option
from causalang.estimation.sample import Sample
from causalang.graph import reasons
from causalang.graph.store import Graph
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.stats.intervals import p_value


@dataclass(frozen=True)
class BeforeOptions(Options):
    before: str | None = option(
        None, "column", Message("For `cuped` and `did`: the outcome before the treatment.")
    )

    @property
    def pretreatment(self) -> Sequence[str]:
        return [self.before] if self.before else []

    @property
    def modelled(self) -> Sequence[str]:
        return self.pretreatment


@dataclass(frozen=True)
class CupedOptions(BeforeOptions):
    @property
    def for_precision(self) -> Sequence[str]:
        return self.pretreatment


def _randomised(plan: Plan, graph: Graph) -> Plan:
    """The arms are comparable as they stand."""
    adjustment = adjustment_for(plan, graph)
    if plan.adjust:
        problem = Message(
            "{name} adjusts for nothing, so it cannot take {adjust:set}",
            name=plan.method.name,
            adjust=plan.adjust,
        )
        raise CausalError("arguments", problem, Message("leave out `adjust`, or use `via aipw`"))
    if flaw := reasons.flaw(adjustment, ()):
        best = adjustment.optimal()
        advice = (
            Message("leave out `via` to see what else can work")
            if best is None
            else Message("leave out `via` to adjust for {best:set}", best=best)
        )
        problem = Message("the arms are not comparable as they stand: {flaw}", flaw=flaw)
        advice = or_show_the_bias(advice)
        return excused(plan, CausalError("invalid-adjustment", problem, advice))
    return replace(plan, reason=Message("no non-causal path is open"))


def _randomised_after(plan: Plan[BeforeOptions], graph: Graph) -> Plan[BeforeOptions]:
    estimand = plan.estimand
    if plan.options.before is None:
        problem = Message("cuped needs a measurement of the outcome from before the treatment")
        raise CausalError("arguments", problem, Message("name its column: with before = y0"))
    plan = _randomised(plan, graph)
    before = str(plan.options.before)
    if before in estimand.treatments or before == estimand.outcome_variable:
        problem = Message("{before:name} is the treatment or the outcome itself", before=before)
        raise CausalError("arguments", problem, Message("`before` names an earlier measurement"))
    if before not in graph:
        return plan
    flaw = reasons.flaw(adjustment_for(plan, graph), [before])
    if flaw or before in graph.descendants(estimand.treatments):
        flaw = flaw or Message("the treatment causes it")
        problem = Message(
            "{before:name} cannot serve as `before`: {flaw}", before=before, flaw=flaw
        )
        advice = Message("name a measurement that was settled before the treatment")
        return excused(plan, CausalError("invalid-adjustment", problem, advice))
    return plan


@method(
    Message("The difference in means, where the graph says that nothing needs adjusting for."),
    title=Message("difference in means"),
    model_options=("adjust",),
    criterion=_randomised,
    compares_arms=True,
)
def difference(plan: Plan, sample: Sample) -> Estimate:
    estimate = difference_in_means(plan, sample)
    estimate.checks["overlap"] = Message(
        "the arms have rows, which is all that a plain comparison needs"
    )
    return estimate


@method(
    Message(
        "A randomised comparison, made more precise by the outcome as it was `before` the "
        "treatment. It refuses if the arms already differed beyond chance."
    ),
    title=Message("difference in means, allowing for the earlier measurement"),
    assumptions={
        "randomised": Assumption(
            Message("Randomised"),
            Message("Chance alone decided the treatment, after the earlier measurement."),
        )
    },
    model_options=("terms",),
    options=CupedOptions,
    criterion=_randomised_after,
    compares_arms=True,
)
def cuped(plan: Plan[BeforeOptions], sample: Sample) -> Estimate:
    estimand = plan.estimand
    assert plan.options.before
    name = format_name(plan.options.before)
    if is_category(column := sample.column(plan.options.before)) and column.kind != "codes":
        problem = Message(
            "{name} is not a number, so it is not an earlier measurement of the outcome", name=name
        )
        raise CausalError("type", problem, Message("adjust for a category with `via regression`"))
    earlier = Sample(
        sample.table,
        replace(sample.reader, outcomes=(tree.Name(plan.options.before), estimand.outcome)),
    )
    gap = difference_in_means(plan.with_estimand(kind="ATE"), earlier)
    spread = covariance(earlier, gap.influence, gap.parameters)
    p = p_value(gap.value / spread.se, spread.df) if spread.se else float(not gap.value)
    found = Message(
        "the arms differed by {value:number} in {name} ({p:p})", value=gap.value, name=name, p=p
    )
    # Adding 0 keeps a few whole numbers, such as counts of orders, from being categories.
    slope = tree.Binary("+", tree.Name(plan.options.before), tree.Constant(0))
    design = design_for(sample, (), (slope, *plan.terms))
    means = {
        arm: ArmMean(arm, estimand.population, fit_in_arm(plan, sample, design, arm))
        for arm in estimand.signs
    }
    estimate, raw = contrast(plan, sample, means), difference_in_means(plan, sample)
    with_it, without = (covariance(sample, e.influence, e.parameters).se for e in (estimate, raw))
    estimate.details.append((Message("Before"), found))
    if without:
        saved = 1 - (with_it / without) ** 2
        text = Message(
            "{saved:.0%} less variance than the plain difference ({value:number}, standard error "
            "{without:number})",
            saved=saved,
            value=raw.value,
            without=without,
        )
        estimate.details.append((Message("Precision"), text))
    estimate.checks["randomised"] = found
    if p < FAR_BEYOND_CHANCE and not plan.association:
        problem = Message(
            "before the treatment, {found}, which is beyond chance for a randomised treatment",
            found=found,
        )
        advice = Message(
            "check how units were assigned. If the gap would have stayed the same, use "
            "`estimate ATT(...) via did with before = {name}`",
            name=name,
        )
        estimate.refusals.append(CausalError("not-randomised", problem, advice))
    return estimate
