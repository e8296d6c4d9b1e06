"""`power`: the plan of an experiment, in words and as a curve."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from causalang.dsl.blocks import Block, Details, Outline, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result
from causalang.interpreter.kinds import number, whole_number
from causalang.interpreter.registry import Option, question
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.numbers import format_number
from causalang.stats.power import SMALLEST_ARM, Trial

_USUAL_POWER = 0.8
_FEW_EVENTS = 10
_EXAMPLES = ("power(effect = 0.01, baseline = 0.1)", "power(effect = 2, sd = 10)")


class _Experiment(NamedTuple):
    """`solved` names the one of `effect`, `n` and `power` that was worked out from the others."""

    trial: Trial
    effect: float
    n: int
    power: float
    solved: str

    @property
    def treated(self) -> int:
        return math.ceil(round(self.n * self.trial.ratio, 6))

    @property
    def arms(self) -> Message:
        if self.treated == self.n:
            return Message("{n:,} units in each arm", n=self.n)
        return Message(
            "{n:,} control and {treated:,} treated units", n=self.n, treated=self.treated
        )


@question(
    "power",
    Message(
        "Plan an experiment: the size of each arm, its power, or the effect that it can detect."
    ),
    options=[
        Option("effect", number(), Message("The absolute difference: from 10% to 11% is 0.01.")),
        Option(
            "baseline",
            number(0, 1),
            Message("The rate in the control arm, for a yes-or-no outcome."),
        ),
        Option(
            "sd", number(1e-100, 1e100), Message("The outcome's standard deviation, for a mean.")
        ),
        Option("n", whole_number(2, 10**15), Message("The number of units in the control arm.")),
        Option(
            "power", number(0, 1), Message("The chance of detecting the effect; 0.8 unless given.")
        ),
        Option("alpha", number(1e-15, 1), Message("The level of the two-sided test.")),
        Option(
            "ratio",
            number(1e-6, 1e6),
            Message("How many treated units there are for each control."),
        ),
    ],
    details=Message(
        "Give `baseline` or `sd`. With `effect` the answer is n, with `effect` and `n` it is the "
        "power, and with `n` it is the smallest rise that can be detected. Rates are compared by a "
        "z test and means by a t test, on independent units."
    ),
    example="power(effect = 0.01, baseline = 0.1)\npower(effect = 2, sd = 10, n = 300)\n"
    "power(n = 5000, baseline = 0.1)",
    section="data",
)
def plan_experiment(
    session: Session,
    alpha: float = 0.05,
    ratio: float = 1.0,
    effect: float | None = None,
    baseline: float | None = None,
    sd: float | None = None,
    n: int | None = None,
    power: float | None = None,
) -> Result:
    if (baseline is None) == (sd is None):
        message = Message("power needs either `baseline`, for a rate, or `sd`, for a mean")
        raise _misuse(message, Message("give one of them, as in {examples:or}", examples=_EXAMPLES))
    plan = _solve(Trial(baseline, sd or 1.0, alpha, ratio), effect, n, power)
    fields = {"n": plan.n, "power": plan.power, "effect": plan.effect, "alpha": alpha}
    return Result(
        fields[plan.solved],
        lambda: _report(plan),
        fields | {"n_treated": plan.treated},
        explain=lambda: _explain(plan),
        chart=lambda: _chart(plan),
    )


def _misuse(problem: Message, hint: Message) -> CausalError:
    return CausalError("arguments", problem, hint)


def _solve(trial: Trial, effect: float | None, n: int | None, power: float | None) -> _Experiment:
    if effect is not None:
        _check_effect(effect, trial.baseline)
    if n is not None and n * trial.ratio < 1:
        raise _misuse(Message("the treated arm would be empty"), Message("raise `n` or `ratio`"))
    if effect is not None and n is not None:
        if power is not None:
            message = Message(
                "`effect`, `n` and `power` are all given, so there is nothing to work out"
            )
            raise _misuse(message, Message("leave out the one that you want to know"))
        return _Experiment(trial, effect, n, trial.power(effect, n), "power")
    power = power or _USUAL_POWER
    if power <= trial.alpha * (1 + 1e-6):
        message = Message(
            "a power of {power:g} is what the test has with no effect at all, or less", power=power
        )
        raise _misuse(message, Message("ask for more than `alpha`, such as power = 0.8"))
    if n is not None:
        return _Experiment(trial, trial.detectable(n, power), n, power, "effect")
    if effect is None:
        raise _misuse(
            Message("power needs `effect` or `n`"),
            Message("give one, as in {examples:or}", examples=_EXAMPLES),
        )
    if effect == 0:
        message = Message("no sample is large enough to detect an effect of 0")
        raise _misuse(message, Message("give the smallest effect that would matter"))
    return _Experiment(trial, effect, trial.size(effect, power), power, "n")


def _check_effect(effect: float, baseline: float | None) -> None:
    if baseline is not None and not 0 <= baseline + effect <= 1:
        raise _misuse(
            Message(
                "the treated arm's rate would be {rate:number}, outside 0 to 1",
                rate=baseline + effect,
            ),
            Message("`effect` is an absolute difference: from 10% to 11% is 0.01"),
        )


def _report(plan: _Experiment) -> Iterator[Block]:
    trial, effect = plan.trial, format_number(plan.effect)
    headlines = {
        "n": Message("{arms}, {n:,} in all", arms=plan.arms, n=plan.n + plan.treated),
        "power": Message("power = {power:number}", power=plan.power),
        "effect": Message("the smallest detectable effect is {effect}", effect=effect),
    }
    yield Text(headlines[plan.solved], "answer")
    if trial.baseline is None:
        change = Message(
            "{effect}, or {size:.3g} standard deviations",
            effect=effect,
            size=plan.effect / trial.sd,
        )
        test = Message("two-sided t test of two means, at alpha = {alpha:g}", alpha=trial.alpha)
    else:
        change = Message(
            "{effect}: from a rate of {before:number} to {after:number}, a relative change of "
            "{relative:+.3g}%",
            effect=effect,
            before=trial.baseline,
            after=trial.baseline + plan.effect,
            relative=100 * plan.effect / trial.baseline,
        )
        test = Message("two-sided z test of two rates, at alpha = {alpha:g}", alpha=trial.alpha)
    lines: dict[str, tuple[Prose, Prose]] = {
        "effect": (Message("Effect"), change),
        "n": (Message("Size"), plan.arms),
        "power": (Message("Power"), format_number(plan.power)),
        "test": (Message("Test"), test),
    }
    if plan.solved != "effect":
        del lines[plan.solved]
    yield Details(list(lines.values()))
    if trial.baseline is not None:
        expected = plan.n * min(trial.ratio, 1) * min(trial.baseline, 1 - trial.baseline)
        if expected < _FEW_EVENTS:
            yield Text(
                Message(
                    "an arm expects only about {expected:.1f} units with the rarer outcome, so the "
                    "normal approximation behind this answer is rough.",
                    expected=expected,
                ),
                "warning",
            )


def _explain(plan: _Experiment) -> Iterator[Block]:
    yield from _report(plan)
    yield Text(
        Message(
            "If the true effect is {effect:number}, then {power:.0%} of experiments with {arms} "
            "will find a significant difference, and the rest will miss it. With no effect, "
            "{alpha:percent} will find one anyway. The standard error falls with the square root "
            "of the size, so half the effect needs four times the units.",
            effect=plan.effect,
            power=plan.power,
            arms=plan.arms,
            alpha=plan.trial.alpha,
        )
    )
    conditions = [
        Message(
            "Units are assigned at random, one by one. Assigning whole classes or towns needs more."
        ),
        Message(
            "The result is tested once, at the planned size. Stopping at the first significant "
            "result gives more false alarms than alpha."
        ),
        Message(
            "The baseline rate or the standard deviation is about right. A measurement from before "
            "the experiment can lower the noise: see `help cuped`."
        ),
    ]
    yield Outline(Message("This assumes:"), [Outline(line) for line in conditions])


def _chart(plan: _Experiment) -> Chart:
    least = max(SMALLEST_ARM, 1 / plan.trial.ratio)
    sizes = sorted({max(least, plan.n * step / 20) for step in range(1, 51)})
    curve = Series("line", sizes, [plan.trial.power(plan.effect, size) for size in sizes])
    marks = [
        Reference("x", plan.n, f"n = {plan.n:,}"),
        Reference("y", plan.power),
    ]
    title = Message("Power to detect an effect of {effect:number}", effect=plan.effect)
    return Chart(
        title, [Panel(Message("units in the control arm"), Message("power"), [curve], marks)]
    )
