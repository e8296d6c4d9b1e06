"""`balance` and `overlap`: what to look at before trusting an adjusted estimate."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result
from causalang.estimation.balance import Imbalance, clusters_in_arms, differences, term_differences
from causalang.estimation.checks import BEYOND_CHANCE
from causalang.estimation.estimands import ARMS, Group
from causalang.estimation.methods import all_methods
from causalang.estimation.models import design_for
from causalang.estimation.overlap import check_overlap
from causalang.estimation.plan import Plan
from causalang.estimation.propensity import Propensity, fit_propensity
from causalang.estimation.sample import Range, Rows, Sample
from causalang.estimation.terms import settled
from causalang.interpreter import kinds, quantities
from causalang.interpreter.estimates import (
    DIAGNOSTIC_EXAMPLE,
    DIAGNOSTIC_OPTIONS,
    EFFECT,
    OPTIONS,
    best_plan,
    caution,
    clusters_line,
    effect_of,
    numeric_refusal,
    rows_line,
    terms_field,
    terms_line,
)
from causalang.interpreter.registry import Option, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.numbers import format_p
from causalang.stats import distributions

SMALL = 0.1
_MOST_SHOWN = 40
_BINS = 20
_OF_THE_PROPENSITY = [
    *DIAGNOSTIC_OPTIONS,
    OPTIONS["link"],
    Option(
        "estimand",
        kinds.choice("ate", "att", "atu", "ato"),
        Message("Whom the arms should look like."),
    ),
]
_BALANCING = {method.name: method.balancing for method in all_methods() if method.balancing}


@question(
    "balance",
    Message("Compare the arms on what came before the treatment, as they stand and once adjusted."),
    parameters=EFFECT,
    methods={name: balancing.summary for name, balancing in _BALANCING.items()},
    options=[
        *_OF_THE_PROPENSITY,
        OPTIONS["distance"],
        OPTIONS["strata"],
        Option(
            "ratio",
            kinds.number(0),
            Message("The planned number of treated units for each control."),
        ),
    ],
    details=Message(
        "It lists each observed variable that the treatment does not affect, and each of the "
        "estimate's terms. A difference is in "
        "standard deviations, and one below 0.1 is commonly taken as small. With `ratio`, it tests "
        "the arms' sizes too. In an expression, it stands for the largest difference that remains."
    ),
    example=DIAGNOSTIC_EXAMPLE + "assert balance(treated, health) < 0.1\nbalance(treated, health)",
    section="data",
    cost="data",
)
@np.errstate(all="ignore")  # the solver refuses what is not finite
def balance(
    session: Session,
    treatment: str,
    outcome: tree.Expr,
    via: str = "ipw",
    ratio: float | None = None,
    **options: Any,
) -> Result:
    plan, sample = _arms_plan(session, "balance", treatment, outcome, via=via, **options)
    graph = session.model.graph
    unfit = graph.descendants([treatment, *plan.estimand.outcomes]) | graph.latent | graph.selected
    names = sorted({*plan.adjust, *(name for name in graph if name not in unfit)})
    sample = Sample(sample.table, replace(sample.reader, carried=(*sample.reader.carried, *names)))
    notes = list(caution(plan, Message("Balance on these variables does not cure that.")))
    weigh = None
    try:
        weigh = _BALANCING[via].weights(plan, sample) if plan.adjust else None
    except CausalError as error:
        if error.code != "overlap":
            raise
        notes.append(
            Text(
                Message("Nothing can balance the arms: {problem}", problem=error.problem), "warning"
            )
        )
    found = differences(sample, names, weigh)
    if plan.terms:
        found += term_differences(sample, design_for(sample, (), plan.terms), weigh)
    remaining = [_size(row, weigh is not None) for row in found]
    is_randomised = not graph.parents[treatment] and treatment not in graph.spouses
    sizes, fields, size_notes = _sizes(plan, sample, ratio)
    details = [rows_line(plan, sample), (Message("Arms"), sizes)]
    if weigh is not None:
        details.append(
            (
                Message("Adjusted"),
                Message(
                    "for {adjust:set} by {via}, for the {kind}",
                    adjust=plan.adjust,
                    via=via,
                    kind=plan.estimand.kind,
                ),
            )
        )
    details += [*terms_line(plan), *clusters_line(plan)]
    notes += [*size_notes, *(_against_chance(found, treatment) if is_randomised else ())]

    def report() -> Iterator[Block]:
        yield Text(_verdict(found, remaining, weigh is not None), "answer")
        if found:
            yield from _table(plan, found, weigh is not None, is_randomised)
        yield Details(details)
        yield from notes

    return Result(
        [row._asdict() for row in found],
        report,
        fields
        | {"n": sample.n, "dropped": sample.dropped, "adjust": list(plan.adjust)}
        | {"cluster": plan.common.cluster or None}
        | terms_field(plan),
        explain=lambda: [*report(), Text(_OF_BALANCE)],
        chart=lambda: _balance_chart(treatment, found),
        operand=max(remaining, default=0.0),
    )


_OF_BALANCE = Message(
    "A difference is the treated mean less the control mean, over the arms' pooled standard "
    "deviation before adjustment. If one stays large after adjustment, weights alone will not do, "
    "and `aipw` is safer. Balance is needed, but it proves no effect: it says nothing of what was "
    "not measured, and equal means can hide unequal spreads."
)


def _size(row: Imbalance, is_adjusted: bool) -> float:
    gap = row.after if is_adjusted else row.before
    if gap is not None:
        return abs(gap)
    return 0.0 if row.treated is None or row.control is None else math.inf


def _verdict(found: list[Imbalance], remaining: list[float], is_adjusted: bool) -> Message:
    if not found:
        return Message("the graph has no observed variable from before the treatment to compare")

    before = sum(_size(row, False) > SMALL for row in found)
    if not is_adjusted:
        return Message(
            "differences above {small} standard deviations: {before:,} of {n:,}",
            small=SMALL,
            before=before,
            n=len(found),
        )
    after = sum(size > SMALL for size in remaining)
    return Message(
        "differences above {small} standard deviations: {before:,} of {n:,} before adjustment, "
        "{after:,} after",
        small=SMALL,
        before=before,
        n=len(found),
        after=after,
    )


def _against_chance(found: list[Imbalance], treatment: str) -> Iterator[Text]:
    tests = [(row.p, row.variable) for row in found if row.p is not None]
    if tests and min(tests)[0] * len(tests) < BEYOND_CHANCE:
        p, variable = min(tests)
        yield Text(
            Message(
                "The graph says that {treatment:name} was randomised, but the arms differ in "
                "{variable} by more than chance ({p:p}). Check how units were assigned.",
                treatment=treatment,
                variable=variable,
                p=p,
            ),
            "warning",
        )


def _label(row: Imbalance) -> str:
    """A chosen term has every digit of its knots, and may be far too long for a table."""
    text = re.sub(r"\d+\.\d{8,}", lambda digits: f"{float(digits[0]):.4g}", row.variable)
    return text if len(text) <= 60 else f"{text[:40]} ... {text[-15:]}"


def _largest(found: list[Imbalance]) -> list[Imbalance]:
    if len(found) <= _MOST_SHOWN:
        return found
    return sorted(found, key=lambda row: -max(_size(row, False), abs(row.after or 0)))[:_MOST_SHOWN]


def _table(
    plan: Plan, found: list[Imbalance], is_adjusted: bool, is_randomised: bool
) -> Iterator[Block]:
    arms = map(plan.estimand.arm_name, plan.estimand.signs)
    headings = [Message("variable"), *arms, Message("difference")]
    headings += [Message("after adjustment")] * is_adjusted
    headings += [Message("by chance?")] * is_randomised
    rows = []
    for row in _largest(found):
        gaps = [None if gap is None else round(gap, 3) for gap in (row.before, row.after)]
        chance = [None if row.p is None else format_p(row.p)]
        rows.append([_label(row), *row[1:3], *gaps[: 1 + is_adjusted], *chance[:is_randomised]])
    yield Table(headings, rows)
    if len(rows) < len(found):
        yield Text(
            Message("These are the {n} largest of {total:,}.", n=len(rows), total=len(found)),
            "note",
        )


def _balance_chart(treatment: str, found: list[Imbalance]) -> Chart:
    series = []
    for when, label in (
        ("before", Message("before adjustment")),
        ("after", Message("after adjustment")),
    ):
        rows = [row for row in _largest(found) if getattr(row, when) is not None]
        if rows:
            gaps = [getattr(row, when) for row in rows]
            series.append(Series("points", gaps, [_label(row) for row in rows], label))
    if not series:
        problem = Message("there is no difference to draw")
        raise CausalError("no-picture", problem, Message("add the earlier variables to the graph"))
    marks = [
        Reference("x", 0),
        *(Reference("x", x, Message("the usual limit")) for x in (-SMALL, SMALL)),
    ]
    panel = Panel(Message("standardised difference"), "", series, marks)
    return Chart(
        Message("Balance between the arms of {treatment:name}", treatment=treatment), [panel]
    )


def _sizes(
    plan: Plan, sample: Sample, ratio: float | None
) -> tuple[Message, dict[str, float], list[Text]]:
    """Rows that lack a value were assigned too, so the test counts them."""
    treated, control = (round(sample.units[a] + sample.census.dropped.get(a, 0)) for a in ARMS)
    first, second = map(plan.estimand.arm_name, ARMS)
    actual = treated / control
    text = Message(
        "{treated:,} with {first}, {control:,} with {second}: {actual:.4g} to 1",
        treated=treated,
        first=first,
        control=control,
        second=second,
        actual=actual,
    )
    fields: dict[str, float] = {"n_treated": treated, "n_control": control}
    if ratio is None:
        return text, fields, []
    if clusters := clusters_in_arms(sample):  # which is what chance decided
        treated, control = clusters
        text = Message(
            "{text}; in clusters, {treated:,} to {control:,}",
            text=text,
            treated=treated,
            control=control,
        )
    share = ratio / (1 + ratio)
    more = distributions.binomial_tail(treated, control, share)
    fewer = distributions.binomial_tail(control, treated, 1 - share)
    p = min(1.0, 2 * min(more, fewer))
    warning = Message(
        "The arms' sizes are off the planned ratio by more than chance ({p:p}). This sample ratio "
        "mismatch means that units were assigned or recorded unevenly: find out why before "
        "trusting any effect.",
        p=p,
    )
    notes = [Text(warning, "warning")] if p < BEYOND_CHANCE else []
    return (
        Message("{text}, against a planned {ratio:g} to 1 ({p:p})", text=text, ratio=ratio, p=p),
        fields | {"ratio_p": p},
        notes,
    )


_OF_OVERLAP = Message(
    "The propensity is a unit's chance of treatment, fitted from the adjusted variables. "
    "Adjustment compares units of like propensity, so each unit that the effect describes needs "
    "such units in the other arm: the treated for an ATT, the untreated for an ATU, and all for an "
    "ATE. Where they are few, they get large weights, and the arm is worth far fewer units than it "
    "has. Where there are none, any answer would come from the model's form and not from the data."
)


class _Spread(NamedTuple):
    """One arm's propensities and weights. Those of blocks add up."""

    histogram: np.ndarray
    extent: Range
    total: float
    weights: float
    squared_weights: float


@question(
    "overlap",
    Message(
        "Show the propensity in each arm, and whether each unit has counterparts in the other."
    ),
    parameters=EFFECT,
    options=_OF_THE_PROPENSITY,
    details=Message(
        "It answers even where `estimate` refuses for lack of overlap. In an expression it is true "
        "if `estimate` would not refuse on that ground."
    ),
    example=DIAGNOSTIC_EXAMPLE + "assert overlap(treated, health)\noverlap(treated, health)",
    section="data",
    cost="data",
)
@np.errstate(all="ignore")  # the solver refuses what is not finite
def overlap(session: Session, treatment: str, outcome: tree.Expr, **options: Any) -> Result:
    plan, sample = _arms_plan(session, "overlap", treatment, outcome, via="ipw", **options)
    propensity = fit_propensity(plan, sample)
    checked = check_overlap(plan, sample, propensity, is_weighted=True)
    warnings = [
        Message("{problem}\n{advice}", problem=refusal.problem, advice=refusal.advice)
        for refusal in checked.refusals
    ]
    verdict = "good"
    if warnings:
        verdict = "none" if check_overlap(plan, sample, propensity).refusals else "poor"
    spreads = sample.sum(lambda rows: {arm: _spread(propensity, arm, rows) for arm in ARMS})
    rows = [_row(arm, sample.units[arm], spreads[arm], verdict != "none") for arm in ARMS]
    details = [
        (
            Message("Propensity"),
            Message("a {link} on {adjust:set}", link=plan.link, adjust=plan.adjust),
        ),
        *terms_line(plan),
        rows_line(plan, sample),
        *checked.details[1:],
    ]
    headlines = {
        "good": Message("the arms overlap enough for the {kind}", kind=plan.estimand.kind),
        "poor": Message("overlap is poor for the {kind}", kind=plan.estimand.kind),
        "none": Message("the arms do not overlap enough for the {kind}", kind=plan.estimand.kind),
    }

    def report() -> Iterator[Block]:
        yield Text(headlines[verdict], "answer")
        yield from _tables(plan, rows, spreads)
        yield Details(details)
        yield from (Text(warning, "warning") for warning in warnings)
        yield from caution(plan, Message("Overlap on these variables does not cure that."))

    return Result(
        rows,
        report,
        {"overlap": verdict, "n": sample.n, "dropped": sample.dropped, "adjust": list(plan.adjust)}
        | terms_field(plan),
        explain=lambda: [*report(), Text(_OF_OVERLAP)],
        chart=partial(_overlap_chart, plan, spreads),
        operand=verdict == "good",
    )


def _spread(propensity: Propensity, arm: Group, rows: Rows) -> _Spread:
    inside = rows.member(arm) > 0
    p, counts = propensity.fit.predict(rows)[inside], rows.counts[inside]
    weights = propensity.weights(rows, arm)[inside]
    bins = np.minimum(p * _BINS + 1e-7, _BINS - 1).astype(int)  # a fitted 0.5 may be 0.49999999
    histogram = np.bincount(bins, counts, _BINS)
    return _Spread(
        histogram,
        Range.of(p),
        counts @ p,
        counts @ weights,
        rows.squared_counts[inside] @ weights**2,
    )


def _row(arm: Group, size: float, spread: _Spread, has_weights: bool) -> dict[str, Any]:
    return {
        "arm": arm,
        "n": round(size),
        "min": spread.extent.low,
        "mean": float(spread.total / spread.histogram.sum()),
        "max": spread.extent.high,
        "effective": float(spread.weights**2 / spread.squared_weights) if has_weights else None,
    }


def _tables(plan: Plan, rows: list[dict[str, Any]], spreads: dict[Group, _Spread]) -> list[Block]:
    arms = []
    for row in rows:
        probabilities = (round(row[key], 4) for key in ("min", "mean", "max"))
        worth = row["effective"] and round(row["effective"])
        arms.append([plan.estimand.arm_name(row["arm"]), row["n"], *probabilities, worth])
    tenths = np.array([spreads[arm].histogram.reshape(10, -1).sum(axis=1) for arm in ARMS]).T
    counts = [
        [Message("{low:.1f} to {high:.1f}", low=i / 10, high=(i + 1) / 10), *map(round, sizes)]
        for i, sizes in enumerate(tenths.tolist())
        if any(sizes)
    ]
    return [
        Table(
            [
                Message("arm"),
                Message("units"),
                Message("least propensity"),
                Message("mean"),
                Message("greatest"),
                Message("worth, weighted"),
            ],
            arms,
        ),
        Text(""),
        Table([Message("propensity"), *map(plan.estimand.arm_name, ARMS)], counts),
    ]


def _overlap_chart(plan: Plan, spreads: dict[Group, _Spread]) -> Chart:
    edges = np.linspace(0, 1, _BINS + 1).tolist()
    series = [
        Series(
            "histogram",
            edges,
            (s.histogram / s.histogram.sum()).tolist(),
            plan.estimand.arm_name(arm),
        )
        for arm, s in reversed(spreads.items())
    ]
    panel = Panel(
        Message("chance of {arm}", arm=plan.estimand.arm_name("treated")),
        Message("share of the arm"),
        series,
    )
    return Chart(Message("Overlap of the propensity"), [panel])


def _arms_plan(
    session: Session,
    question: str,
    treatment: str,
    outcome: tree.Expr,
    estimand: str = "ATE",
    **options: Any,
) -> tuple[Plan, Sample]:
    """The plan for a question that compares two arms, with the terms that an estimate would have.

    It takes the rows that an estimate would or, in a dry run with few outcomes yet, all.
    """
    quantities.read(session, effect_of(treatment, outcome))
    outcomes = [tree.Binary("=", outcome, outcome), tree.Call("missing", (outcome,))]
    effect, dry_run = (
        effect_of(treatment, replace(e, span=outcome.span), estimand) for e in outcomes
    )
    try:
        plan, sample = best_plan(session, effect, **options)
    except CausalError as error:
        if error.code == "unsuited-method" and estimand != "ato":
            raise numeric_refusal(question, treatment) from None
        if error.code != "missing-values":
            raise
        plan, sample = best_plan(session, dry_run, **options)
        return settled(plan, sample), sample
    with suppress(CausalError):  # an outcome that is a category has no model
        own = best_plan(session, effect_of(treatment, outcome, estimand), **options)
        return plan.with_terms(settled(*own).chosen) if not plan.terms_named else plan, sample
    return settled(plan, sample), sample
