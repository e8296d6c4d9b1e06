"""`sensitivity`: how strong a hidden confounder would have to be to explain an effect away."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl.blocks import Block, Details, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Series
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.estimation.plan import Detail, Plan
from causalang.estimation.sample import Sample
from causalang.estimation.sensitivity import (
    PartialFit,
    TreatmentCoefficient,
    approximate_risk_ratio,
    bound,
    e_value,
)
from causalang.estimation.terms import settled
from causalang.expr.quantities import Quantity
from causalang.interpreter import kinds
from causalang.interpreter.estimates import (
    DIAGNOSTIC_EXAMPLE,
    DIAGNOSTIC_OPTIONS,
    OPTIONS,
    best_plan,
    caution,
    prepare,
    rows_line,
    terms_field,
    terms_line,
)
from causalang.interpreter.quantities import QUANTITY
from causalang.interpreter.registry import Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import format_names
from causalang.messages.numbers import format_percent

_MEANING = Message(
    "Leaving a confounder out of a regression biases it by an amount that two numbers fix: the "
    "share of the treatment's unexplained variance that it would explain, and the same for the "
    "outcome. The robustness value is where both, being equal, would account for the whole "
    "estimate. The E-value is the risk ratio that a confounder would need with both. Neither says "
    "whether such a confounder exists: a `benchmark` helps to judge that, by a variable whose "
    "strength is known."
)


class _Bound(NamedTuple):
    """A confounder some `times` as strong as the benchmark, and the estimate that it leaves."""

    times: int
    r2_treatment: float
    r2_outcome: float
    estimate: float
    low: float
    high: float


@question(
    "sensitivity",
    Message("How strong an unobserved confounder would have to be to explain an effect away."),
    parameters=[Parameter("Q", QUANTITY)],
    methods={
        "regression": Message("One linear regression on the treatment and the adjusted variables.")
    },
    options=[
        *DIAGNOSTIC_OPTIONS,
        OPTIONS["level"],
        OPTIONS["check"],
        Option(
            "benchmark",
            kinds.VARIABLES,
            Message("Adjusted variables to measure the confounder by."),
        ),
    ],
    details=Message(
        "The answer is the robustness value: the share of the unexplained variance of both the "
        "treatment and the outcome that a confounder must explain to bring the effect to 0. It is "
        "for the coefficient of a linear regression, and comes with the E-value."
    ),
    example=DIAGNOSTIC_EXAMPLE + "sensitivity ATE(treated, health) with benchmark = age",
    section="estimates",
    cost="data",
)
@np.errstate(all="ignore")  # the solver refuses what is not finite
def sensitivity(
    session: Session, quantity: Quantity, benchmark: frozenset[str] = frozenset(), **options: Any
) -> Result:
    plan, sample = _plan(session, quantity, options)
    if unadjusted := benchmark.difference(plan.adjust):
        problem = Message(
            "{strangers:name} is not adjusted for, so it is no benchmark", strangers=min(unadjusted)
        )
        raise CausalError(
            "arguments", problem, Message("choose from {adjust:set}", adjust=plan.adjust)
        )
    fit = PartialFit(plan, sample)
    coefficient = fit.coefficient
    robustness = coefficient.robustness()
    bounds = (
        list(_bounds(coefficient, fit.strengths(benchmark), plan.common.level)) if benchmark else []
    )
    fields = {
        "estimate": coefficient.value,
        "se": coefficient.se * coefficient.wider,
        "cluster": plan.common.cluster or None,
        "partial_r2": coefficient.partial_r2,
        "robustness_of_significance": coefficient.robustness(1 - plan.common.level),
        **_e_values(plan, sample, fit),
        "bounds": [row._asdict() for row in bounds],
        "n": sample.n,
        "dropped": sample.dropped,
        "adjust": list(plan.adjust),
        **terms_field(plan),
        "association": plan.association,
    }
    details = [*_details(plan, fields), *terms_line(plan), rows_line(plan, sample)]

    def report() -> Iterator[Block]:
        yield Text(Message("robustness value {robustness:number}", robustness=robustness), "answer")
        yield Text(
            Message(
                "To bring the estimate to 0, a hidden confounder must explain {robustness:.1%} of "
                "what the regression leaves unexplained of both {treatment:name} and {outcome}.",
                robustness=robustness,
                treatment=plan.estimand.treatment,
                outcome=unparse(plan.estimand.outcome),
            )
        )
        yield Details(details)
        if benchmark:
            yield from _table(plan, format_names(benchmark), bounds)
        yield from caution(
            plan, Message("So the estimate is an association, and this is what it rests on.")
        )

    return Result(
        robustness,
        report,
        fields,
        explain=lambda: [*report(), Text(_MEANING)],
        chart=lambda: _chart(plan, coefficient, format_names(benchmark), bounds),
    )


def _plan(session: Session, quantity: Quantity, options: dict[str, Any]) -> tuple[Plan, Sample]:
    """Hidden confounding is the subject here, so it alone is no ground for a refusal."""
    try:
        plan, sample = prepare(session, quantity, **{"via": "regression"} | options)
    except CausalError as error:
        if error.code != "not-identified":
            raise
        plan, sample = best_plan(session, quantity, **options)
    if plan.estimand.kind not in ("ATE", "ATT", "ATU"):
        problem = Message(
            "sensitivity is for a total effect, not {source}", source=unparse(quantity.source)
        )
        raise CausalError("arguments", problem, Message("write one such as ATE(t, y)"))
    return settled(plan, sample), sample


def _bounds(
    coefficient: TreatmentCoefficient, strengths: tuple[float, float], level: float
) -> Iterator[_Bound]:
    for times in (1, 2, 3):
        if shares := bound(*strengths, times):
            value, se, *_ = coefficient.confounded(*shares)
            reach = coefficient.critical(1 - level) * se
            yield _Bound(times, *shares, value, value - reach, value + reach)


def _e_values(plan: Plan, sample: Sample, fit: PartialFit) -> dict[str, Any]:
    value, se, *_ = fit.coefficient
    ratio, is_risk = approximate_risk_ratio(value / fit.sd_y), False
    if sample.outcome_levels and not plan.estimand.numeric:
        untreated = fit.mean_y - value * fit.mean_t - sample.outcome_levels[0]
        if is_risk := min(untreated, untreated + value) > 1e-12:
            ratio = (untreated + value) / untreated
    # The interval's near end is taken on the log scale, so that it reaches 1 when p reaches alpha.
    kept = (
        max(1 - fit.coefficient.critical(1 - plan.common.level) * se / abs(value), 0)
        if value
        else 0
    )
    return {
        "risk_ratio": ratio if is_risk else None,
        "e_value": e_value(ratio),
        "e_value_of_interval": e_value(math.pow(ratio, kept)),
    }


def _details(plan: Plan, found: dict[str, Any]) -> list[Detail]:
    estimand = plan.estimand
    estimate, se, partial_r2 = found["estimate"], found["se"], found["partial_r2"]
    treated, control = map(estimand.arm_name, estimand.signs)
    error = (
        Message(
            "standard error {se:number}, clustered by {name:name}", se=se, name=found["cluster"]
        )
        if found["cluster"]
        else Message("classical standard error {se:number}", se=se)
    )
    effect = (
        Message(
            "{estimate:number} ({error}) for one more unit of {treatment:name}",
            estimate=estimate,
            error=error,
            treatment=estimand.treatment,
        )
        if estimand.numeric
        else Message(
            "{estimate:number} ({error}) for {treated} against {control}",
            estimate=estimate,
            error=error,
            treated=treated,
            control=control,
        )
    )
    significance = found["robustness_of_significance"]
    percent = format_percent(plan.common.level)
    both = {"of_value": found["e_value"], "of_interval": found["e_value_of_interval"]}
    e_values = (
        Message(
            "{of_value:.3g}, and {of_interval:.3g} for the interval; from a risk ratio of "
            "{ratio:.3g}",
            ratio=found["risk_ratio"],
            **both,
        )
        if found["risk_ratio"]
        else Message(
            "{of_value:.3g}, and {of_interval:.3g} for the interval; approximately, from the "
            "standardised difference",
            **both,
        )
    )
    return [
        (Message("Estimate"), effect),
        (
            Message("Model"),
            Message("one linear regression, adjusting for {adjust:set}", adjust=plan.adjust),
        ),
        (
            Message("Significance"),
            Message(
                "{significance:.1%} of both would put 0 in the {percent} interval",
                significance=significance,
                percent=percent,
            )
            if significance
            else Message("the {percent} interval holds 0 even with no confounder", percent=percent),
        ),
        (
            Message("At worst"),
            Message(
                "one that explained all the rest of the outcome would need {partial_r2:.1%} of the "
                "treatment",
                partial_r2=partial_r2,
            ),
        ),
        (Message("E-value"), e_values),
    ]


def _table(plan: Plan, benchmark: str, bounds: list[_Bound]) -> Iterator[Block]:
    if bounds:
        headings = [
            *(Message("a confounder as strong as"), Message("of treatment"), Message("of outcome")),
            Message("estimate"),
            Message("{level:percent} low", level=plan.common.level),
            Message("{level:percent} high", level=plan.common.level),
        ]
        rows = [
            [f"{b.times} × {benchmark}", f"{b.r2_treatment:.1%}", f"{b.r2_outcome:.1%}", *b[3:]]
            for b in bounds
        ]
        yield Table(headings, rows)
    if len(bounds) < 3:
        yield Text(
            Message(
                "There is no bound for a confounder {n} × as strong as {benchmark}: it could "
                "explain all that is left of the treatment or of the outcome. That does not make "
                "the estimate safe; try a weaker benchmark.",
                n=len(bounds) + 1,
                benchmark=benchmark,
            ),
            "note",
        )


def _chart(
    plan: Plan, coefficient: TreatmentCoefficient, benchmark: str, bounds: list[_Bound]
) -> Chart:
    robustness = coefficient.robustness()
    reached = [share for b in bounds for share in (b.r2_treatment, b.r2_outcome)]
    edge = min(0.999, max(3 * robustness, 1.2 * max(reached, default=0), 0.01))
    series = []
    for share, label in ((1, Message("the estimate falls to 0")), (0.5, Message("it is halved"))):
        odds = (share * coefficient.f) ** 2
        start = max(odds / (odds + edge), 1e-9)
        xs = [start + (max(edge, start) - start) * (step / 100) ** 2 for step in range(101)]
        series.append(Series("line", xs, [odds * (1 - x) / x for x in xs], label))
    series.append(Series("points", [robustness], [robustness], Message("robustness value")))
    if bounds:
        shares = [b.r2_treatment for b in bounds], [b.r2_outcome for b in bounds]
        series.append(
            Series(
                "points",
                *shares,
                Message("1 to {n} × {benchmark}", n=len(bounds), benchmark=benchmark),
            )
        )
    axes = (
        Message("partial R² with {name}", name=name)
        for name in (plan.estimand.treatment, unparse(plan.estimand.outcome))
    )
    return Chart(
        Message("How strong a hidden confounder must be"), [Panel(next(axes), next(axes), series)]
    )
