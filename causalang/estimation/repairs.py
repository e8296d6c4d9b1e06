"""Running a method with the data's own terms, and repairing what its form alone gets wrong."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import hypot

from causalang.dsl.errors import CausalError
from causalang.estimation import scores
from causalang.estimation.checks import Movement, shift_between
from causalang.estimation.models import covariance, is_flexible
from causalang.estimation.plan import Estimate, Plan
from causalang.estimation.sample import Sample
from causalang.estimation.terms import settled
from causalang.messages import Message

_SEARCHED = Message("a search for curves, steps and products finds no further term to add")


@dataclass
class Fitting:
    """Runs a plan's estimator. A bootstrap's draws keep the terms and the repair that the sample
    itself called for."""

    plan: Plan
    _settled: Plan | None = None
    checks_scores: bool = field(default=True, kw_only=True)

    def settle(self, sample: Sample) -> Plan:
        return settled(self.plan, sample)

    def run(self, plan: Plan, sample: Sample) -> Estimate:
        return plan.method.estimator(plan, sample)

    def __call__(self, sample: Sample) -> Estimate:
        if sample.reader.resampling:
            plan = self._settled or self.plan
            return _within_range(self.run(plan, sample), plan, sample)
        plan = self.settle(sample)
        estimate = _within_range(self.run(plan, sample), plan, sample)
        self._settled = replace(plan, is_repaired=estimate.is_repaired)
        estimate.terms = estimate.terms.beside(plan.chosen)
        if is_flexible(plan, sample):
            # A term that was the best of many takes more out of the residuals than a written one.
            estimate.parameters += min(len(plan.chosen.exprs), sample.n // 4)
        if plan.method.search and not plan.terms_named:
            estimate.checks.setdefault("outcome_model", _SEARCHED)
            estimate.checks.setdefault("propensity_model", _SEARCHED)
        if estimate.terms.exprs and not estimate.refusals:
            with suppress(CausalError):
                textbook = replace(self.plan, terms_named=True)
                estimate.straight = float(self.run(textbook, sample).value)
        if self.checks_scores and plan.adjust_named:
            again = replace(self, checks_scores=False)
            estimate.including(scores.check_scores(plan, sample, estimate, again))
        return estimate.including(plan.found)


def _within_range(estimate: Estimate, plan: Plan, sample: Sample) -> Estimate:
    estimand = plan.estimand
    if estimand.treated is None or not (levels := sample.outcome_levels):
        return estimate
    width = levels[1] - levels[0]
    low, high = (-width, width) if estimand.is_contrast else levels
    value, estimate.value = estimate.value, min(max(estimate.value, low), high)
    if abs(value - estimate.value) > 1e-9 * width:
        text = Message(
            "the method gives {value:number}, which is impossible; this is the nearest possible "
            "value",
            value=value,
        )
        estimate.details.append((Message("Repaired"), text))
    return estimate


def repaired(
    plan: Plan,
    sample: Sample,
    plain: Estimate,
    better: Callable[[], Estimate],
    cause: Message,
    is_suspect: bool = False,
    has_failed: bool = False,
) -> Estimate:
    """The `better` estimate where the `plain` one is off by enough to matter, and beyond chance,
    unless it `has_failed` another test. Written terms are never repaired.

    Where it `is_suspect`, its error may have missed a tail, and is made to allow for the gap.
    """
    if plan.terms_named or sample.reader.resampling:
        return better() if plan.is_repaired else plain
    try:
        other = better()
        shift = shift_between(sample, other, plain)
    except CausalError:  # too few rows for its models
        return plain
    if not (shift._replace(p=0) if has_failed or plan.terms else shift).matters:
        return _allowing_for(shift, plain, sample) if is_suspect else plain
    text = Message("{cause}; without that it is {value:number}", cause=cause, value=plain.value)
    other.details.append((Message("Repaired"), text))
    other.is_repaired = True
    return other


def _allowing_for(shift: Movement, estimate: Estimate, sample: Sample) -> Estimate:
    """With an error that is no less than its distance from a better estimate would suggest."""
    spread = covariance(sample, estimate.influence, estimate.parameters)
    se = hypot(shift.size, shift.se)
    if shift._replace(p=0).matters and se > (estimate.se or spread.se):
        text = Message(
            "its error allows for a gap of {size:number} from an estimate with outcome models, "
            "which may be chance",
            size=abs(shift.size),
        )
        estimate.details.append((Message("Interval"), text))
        estimate.se, estimate.df = se, spread.df
    return estimate
