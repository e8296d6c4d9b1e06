"""`simpson` and `decompose`: why a raw difference is not an effect."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.estimation.censoring import Weighting
from causalang.estimation.methods import METHODS, summaries
from causalang.estimation.plan import Plan
from causalang.estimation.repairs import Fitting
from causalang.estimation.sample import Sample, is_level
from causalang.estimation.simpson import Line, lines_by_group
from causalang.expr.contrasts import Contrast, choose_contrast
from causalang.interpreter import quantities
from causalang.interpreter.data import has_data
from causalang.interpreter.estimates import (
    EFFECT,
    OPTIONS,
    effect_of,
    estimate_one,
    flaw_of,
    numeric_refusal,
    prepare,
    rows_line,
)
from causalang.interpreter.expressions import value_of
from causalang.interpreter.kinds import VARIABLES
from causalang.interpreter.registry import Parameter, question
from causalang.interpreter.session import Session
from causalang.interpreter.simulation import simulation_of
from causalang.interpreter.truth import levels_of, true_value
from causalang.messages import Message, Prose
from causalang.messages.names import format_settings
from causalang.messages.numbers import format_number
from causalang.stdlib.regress import some_of

_MOST_SHOWN = 100
_MOST_DRAWN = 10
_WORLD = """\
male ~ Bernoulli(0.5)
drug ~ Bernoulli(0.25 + 0.5 * male)
survived ~ Bernoulli(0.3 + 0.4 * male - 0.1 * drug)
"""
_SIMPSON_MEANING = Message(
    "Pooling compares arms that are made of different mixes of the groups, so it can give the "
    "opposite sign to every group. Both are correct arithmetic, and no table can say which is the "
    "effect. If the groups are a common cause of treatment and outcome, compare within them. If "
    "the treatment changes which group a unit is in, comparing within them hides part of its "
    "effect."
)


class _Group(NamedTuple):
    levels: dict[str, object]
    line: Line

    @property
    def name(self) -> Prose:
        return format_settings(self.levels.items()) or Message("pooled")


@question(
    "simpson",
    Message("Set the pooled contrast beside that in each group, and say which the graph trusts."),
    parameters=EFFECT,
    given=Parameter("Z", VARIABLES),
    options=[OPTIONS[name] for name in ("treated", "control", "missing")],
    details=Message(
        "It is true if the contrast in every group has the opposite sign to the pooled one. For a "
        "numeric treatment, the contrasts are slopes."
    ),
    example=_WORLD + "simulate 5000\nsimpson(drug, survived | male)",
    section="data",
    cost="data",
)
def simpson(
    session: Session, treatment: str, outcome: tree.Expr, given: frozenset[str], **options: Any
) -> Result:
    if not given:
        raise CausalError(
            "arguments", Message("simpson needs groups"), Message("name them: simpson(t, y | sex)")
        )
    if given & {treatment, *tree.names_in(outcome)}:
        message = Message("the groups cannot be those of the treatment or the outcome")
        raise CausalError("same-variable", message, Message("name a third variable after |"))
    if fixed := given & session.model.graph.selected:
        message = Message(
            "the sample is selected on {name:name}, so it makes no groups", name=min(fixed)
        )
        raise CausalError("selection", message, Message("name another variable after |"))
    effect, names = effect_of(treatment, outcome), sorted(given)
    settings = options | {"via": "regression", "check": False}
    raw, _ = prepare(session, effect, adjust=frozenset(), **settings)
    plan, sample = prepare(session, effect, adjust=given, **settings)
    pooled, lines = lines_by_group(sample, names)
    groups = [
        _Group({n: sample.column(n).label(v) for n, v in zip(names, key, strict=True)}, line)
        for key, line in lines.items()
    ]
    slopes = [group.line.slope for group in groups if group.line.slope is not None]
    if not slopes or pooled.slope is None:
        message = Message(
            "{treatment:name} does not vary within any of the groups", treatment=treatment
        )
        raise CausalError("overlap", message, Message("make fewer and wider groups with `bind`"))
    turned = sum(slope * pooled.slope < 0 for slope in slopes)
    adjusted = None
    if len(slopes) == len(groups):
        adjusted = sum(g.line.size * s for g, s in zip(groups, slopes, strict=True)) / pooled.size
    verdict = _verdict(turned, len(slopes), pooled.slope, adjusted)
    trust = {(0, 0): "both", (0, 1): "pooled", (1, 0): "adjusted", (1, 1): "neither"}[
        raw.association, plan.association
    ]
    details: list[tuple[Prose, Prose]] = [
        (Message("Pooled"), _signed(pooled.slope)),
        (Message("Adjusted"), _average(adjusted, len(groups) - len(slopes))),
        (Message("Trust"), _advice(trust, raw, plan, names)),
        rows_line(plan, sample),
    ]

    def report() -> Iterator[Block]:
        yield Text(verdict, "answer")
        yield from _table(plan, groups, pooled)
        yield Details(details)

    rows = [{"group": g.levels, "n": round(g.line.compared), "value": g.line.slope} for g in groups]
    fields = {"pooled": pooled.slope, "adjusted": adjusted, "trust": trust, "groups": rows}
    return Result(
        turned == len(slopes),
        report,
        fields | {"n": sample.n, "dropped": sample.dropped},
        explain=lambda: [*report(), Text(_SIMPSON_MEANING)],
        chart=lambda: _chart(plan, sample, groups, pooled),
    )


def _signed(number: float) -> str:
    return "+" * (number > 0) + format_number(number)


def _verdict(turned: int, groups: int, pooled: float, adjusted: float | None) -> Message:
    if turned == groups:
        return Message("the sign reverses: every group goes against the pooled contrast")
    if not turned:
        return Message("no reversal: no group goes against the pooled contrast")
    if adjusted and adjusted * pooled < 0:
        return Message(
            "no full reversal: the sign turns in {n:,} of {groups:,} groups, and on average",
            n=turned,
            groups=groups,
        )
    return Message(
        "no full reversal: the sign turns in {n:,} of {groups:,} groups", n=turned, groups=groups
    )


def _average(adjusted: float | None, one_sided: int) -> Message:
    if adjusted is None:
        return Message(
            "not known, since the treatment does not vary in {n:# group|# groups}", n=one_sided
        )
    return Message(
        "{signed}, the groups' contrasts averaged by their sizes", signed=_signed(adjusted)
    )


def _advice(trust: str, raw: Plan, grouped: Plan, names: list[str]) -> Message:
    pooled = Message("Pooled, {flaw}.", flaw=flaw_of(raw))
    within = Message("Within the groups, {flaw}.", flaw=flaw_of(grouped))
    return {
        "adjusted": Message(
            "the adjusted one, within {names:set}. {pooled}", names=names, pooled=pooled
        ),
        "pooled": Message("the pooled one. {within}", within=within),
        "both": Message("either: the graph allows both, so only chance should set them apart."),
        "neither": Message("neither. {pooled} {within}", pooled=pooled, within=within),
    }[trust]


def _table(plan: Plan, groups: list[_Group], pooled: Line) -> Iterator[Block]:
    shown = [*groups[:_MOST_SHOWN], _Group({}, pooled)]
    group, units = Message("group"), Message("units")
    if plan.estimand.numeric:
        yield Table(
            [group, units, Message("slope")],
            [[g.name, round(g.line.size), g.line.slope] for g in shown],
        )
    else:
        rows = [[g.name, *_arm(g.line, 1), *_arm(g.line, 0), g.line.slope] for g in shown]
        treated, control = (
            Message("mean, {arm}", arm=plan.estimand.arm_name(arm)) for arm in plan.estimand.signs
        )
        yield Table([group, treated, units, control, units, Message("difference")], rows)
    if len(groups) > _MOST_SHOWN:
        yield Text(Message("There are {n:,} more groups.", n=len(groups) - _MOST_SHOWN), "note")


def _arm(line: Line, t: int) -> tuple[float | None, int]:
    size = round(line.compared * (line.mean_t if t else 1 - line.mean_t))
    return round(line.at(t), 14) if size else None, size


def _chart(plan: Plan, sample: Sample, groups: list[_Group], pooled: Line) -> Chart:
    compared = (group for group in groups if group.line.slope is not None)
    largest = sorted(compared, key=lambda group: -group.line.size)[:_MOST_DRAWN]
    series = _clouds(sample, largest) if plan.estimand.numeric else []
    for group in [*largest, _Group({}, pooled)]:
        line = group.line
        ends = (
            [line.mean_t + k * line.sd_t for k in (-1.5, 1.5)] if plan.estimand.numeric else [0, 1]
        )
        x = (
            ends
            if plan.estimand.numeric
            else [plan.estimand.arm_name("control"), plan.estimand.arm_name("treated")]
        )
        series.append(
            Series("line", x, [line.at(end) for end in ends], group.name, overall=not group.levels)
        )
    outcome = unparse(plan.estimand.outcome)
    title = Message(
        "{outcome} by {treatment}, pooled and within {groups:names}",
        outcome=outcome,
        treatment=plan.estimand.treatment,
        groups=list(groups[0].levels),
    )
    y_label = Message("mean {outcome}", outcome=outcome)
    return Chart(
        title, [Panel(plan.estimand.treatment if plan.estimand.numeric else "", y_label, series)]
    )


def _clouds(sample: Sample, groups: list[_Group]) -> list[Series]:
    rows = sample.reader.read(sample.glance) if sample.table.streamed else sample.whole()
    shown, clouds = some_of(len(rows)), []
    for group in groups:
        tests = (
            is_level(rows.columns[n], sample.column(n).level(v)) for n, v in group.levels.items()
        )
        own = shown[np.logical_and.reduce(list(tests))[shown]]
        clouds.append(Series("points", rows.t[own].tolist(), rows.y[own].tolist(), group.name))
    return clouds


_PARTS = {
    "ate": (Message("ATE"), Message("the effect in everyone")),
    "selection_bias": (
        Message("selection bias"),
        Message("how the arms would differ if neither were treated"),
    ),
    "differential_effect": (
        Message("differential effect"),
        Message("how much more the treated gain: ATT - ATE"),
    ),
    "raw": (Message("raw difference"), Message("their sum")),
}
_PARTS_MEANING = Message(
    "Write y(1) and y(0) for a unit's outcomes with and without the treatment. The raw difference "
    "is E[y(1) | treated] - E[y(0) | untreated]. Take away E[y(0) | treated] and add it back, and "
    "it is the ATT plus the selection bias, E[y(0) | treated] - E[y(0) | untreated]. The ATT in "
    "turn is the ATE plus the differential effect, which with two arms is the share untreated "
    "times ATT - ATU. Randomising the treatment makes both extra parts 0."
)


class _Effects(NamedTuple):
    """The three numbers that the parts come from, and the lines that say how they were found."""

    raw: float
    ate: float
    att: float
    contrast: Contrast
    details: Sequence[tuple[Prose, Prose]]
    warnings: Sequence[Prose]


@question(
    "decompose",
    Message("Split the raw difference into the ATE, selection bias and the differential effect."),
    parameters=EFFECT,
    methods=summaries(),
    options=[
        option
        for name, option in OPTIONS.items()
        if name not in ("check", "instrument", "before", "unit", "time")
    ],
    details=Message(
        "With mechanisms and no table from outside, the parts are the true ones, even under hidden "
        "confounding. Otherwise, or with `via`, they are estimated, which needs the ATE and the "
        "ATT to be identified."
    ),
    example=_WORLD + "decompose(drug, survived)",
    section="data",
    cost="data",
)
def decompose(session: Session, treatment: str, outcome: tree.Expr, **options: Any) -> Result:
    model = session.model
    is_known = simulation_of(model) is not None or (model.mechanisms and not has_data(session))
    is_true = bool(is_known) and options.keys() <= {"treated", "control"}
    found = (_true if is_true else _estimated)(session, treatment, outcome, options)
    parts = {
        "ate": found.ate,
        "selection_bias": _difference(found.raw, found.att),
        "differential_effect": _difference(found.att, found.ate),
        "raw": found.raw,
    }

    def report() -> Iterator[Block]:
        equation = Message(
            "raw difference {raw:number} = ATE {ate:number} + selection bias "
            "{selection_bias:number} + differential effect {differential_effect:number}",
            **parts,
        )
        yield Text(equation, "answer")
        rows = [[_PARTS[key][0], value, _PARTS[key][1]] for key, value in parts.items()]
        yield Table([Message("part"), Message("value"), Message("what it is")], rows)
        contrast = (Message("Contrast"), found.contrast.describe(treatment))
        yield Details([("ATT", format_number(found.att)), contrast, *found.details])
        yield from (Text(warning, "warning") for warning in found.warnings)

    def chart() -> Chart:
        bars = Series("bars", [_PARTS[key][0] for key in parts], list(parts.values()))
        panel = Panel(
            "",
            Message("difference in {outcome}", outcome=unparse(outcome)),
            [bars],
            [Reference("y", 0)],
        )
        return Chart(
            Message("The raw difference by {treatment:name}, in parts", treatment=treatment),
            [panel],
        )

    return Result(
        [{"part": _PARTS[key][0].template, "value": value} for key, value in parts.items()],
        report,
        parts | {"att": found.att, "source": "mechanisms" if is_true else "data"},
        explain=lambda: [*report(), Text(_PARTS_MEANING)],
        chart=chart,
    )


def _difference(a: float, b: float) -> float:
    """Exactly 0 where the two differ only by rounding."""
    return 0.0 if abs(a - b) <= 1e-12 * max(abs(a), abs(b)) else a - b


def _true(session: Session, treatment: str, outcome: tree.Expr, named: dict[str, Any]) -> _Effects:
    quantities.read(session, effect_of(treatment, outcome))
    levels = levels_of(session, treatment)
    contrast = choose_contrast(treatment, levels, session.model.types.get(treatment), **named)
    if contrast.is_shift:
        raise numeric_refusal("decompose", treatment)
    arms = [tree.Constant(level) for level in contrast]
    settings = tuple(map(tree.Option, ("treated", "control"), arms))
    means = (
        tree.Call("E", (outcome,), (tree.Binary("=", tree.Name(treatment), arm),), "[]")
        for arm in arms
    )
    effects = (replace(effect_of(treatment, outcome, k), options=settings) for k in ("ATE", "ATT"))
    values = []
    is_simulated = simulation_of(session.model) is not None
    for expr in (tree.Binary("-", *means), *effects):
        value = (
            true_value(session, quantities.read(session, expr))
            if is_simulated
            else value_of(session, expr)
        )
        if value is None:
            message = Message(
                "the mechanisms behind the simulation do not determine {expr}", expr=unparse(expr)
            )
            raise CausalError(
                "not-determined", message, Message("add `via aipw` to estimate the parts")
            )
        values.append(float(value))
    raw, ate, att = values
    if is_simulated:
        source = Message(
            "the mechanisms as they were at `simulate`: the true values, found by sampling where "
            "not exactly"
        )
    else:
        source = Message("the mechanisms: the true values, found by sampling where not exactly")
    return _Effects(raw, ate, att, contrast, [(Message("From"), source)], [])


def _estimated(
    session: Session, treatment: str, outcome: tree.Expr, options: dict[str, Any]
) -> _Effects:
    ate = estimate_one(session, effect_of(treatment, outcome), **options)
    plan = ate.plan
    assert plan is not None
    if plan.estimand.numeric:
        raise numeric_refusal("decompose", treatment)
    att = estimate_one(session, effect_of(treatment, outcome, "ATT"), **options)
    errors = [
        Message("{se:number} for the {estimand}", se=found.se, estimand=name)
        if math.isfinite(found.se)
        else Message("unknown for the {estimand}", estimand=name)
        for name, found in (("ATE", ate), ("ATT", att))
    ]
    details: list[tuple[Prose, Prose]] = [
        (
            Message("From"),
            Message(
                "the data, by {method}, adjusting for {adjust:set}",
                method=plan.method.name,
                adjust=plan.adjust,
            ),
        ),
        (Message("Standard errors"), Message("{errors:list}", errors=errors)),
        rows_line(plan, ate.sample),
    ]
    warnings = list(dict.fromkeys([*ate.estimate.warnings, *att.estimate.warnings]))
    plain = replace(plan, method=METHODS["difference"])
    run = (Weighting if plan.censoring else Fitting)(plain, checks_scores=False)
    raw = float(run(ate.sample).value)
    contrast = Contrast(plan.estimand.treated, plan.estimand.control)
    return _Effects(raw, ate.value, att.value, contrast, details, warnings)
