"""`simulate`, `show` and `repeat`: data drawn from the mechanisms, once or many times."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Table, Text, TextHistogram
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result, Uncertain
from causalang.dsl.unparse import unparse
from causalang.expr.columns import Texts
from causalang.expr.quantities import column_name, variables_in
from causalang.interpreter import kinds, redrawing
from causalang.interpreter.calls import take_option
from causalang.interpreter.data import set_source, table_of
from causalang.interpreter.registry import (
    QUESTIONS,
    Option,
    Parameter,
    Topic,
    declaration,
    question,
)
from causalang.interpreter.rounds import RoundEstimate, Rounds, RowKey
from causalang.interpreter.session import Session
from causalang.interpreter.simulation import draw, simulation_of
from causalang.interpreter.truth import new_simulation, with_potential_outcomes
from causalang.messages import Message, Prose
from causalang.messages.numbers import format_number
from causalang.scm.mechanisms import as_level
from causalang.scm.simulation import Simulation

MAX_ROUNDS = 1_000_000
MAX_ROWS_SHOWN = 100_000
_MOST_PANELS = 6


_INTERCEPT = (("term", "intercept"),)

_CONFOUNDED = (
    "z ~ Normal(0, 1)\nt ~ Bernoulli(logistic(z))\ny := 2 * t + 3 * z + Normal(0, 1)\n"
    "simulate 200 with seed = 1\n"
)  # not prose


@declaration(
    tree.Simulate,
    Topic(
        "simulate",
        Message(
            "Draw the model's data from its mechanisms. Estimates then show the true value too."
        ),
        usage="simulate 1000 with seed = 1",
        details=Message(
            "Every variable needs a mechanism. With a `selected` variable, units are drawn until "
            "so many have it true. A variable keeps its draws when others are added or changed. "
            "Changing a mechanism later changes neither the rows nor their true values."
        ),
        options=[Option("seed", kinds.SEED, Message("Which of the possible samples to draw."))],
        example="t ~ Bernoulli(0.5)\ny := 2 * t + Normal(0, 1)\nsimulate 1000 with seed = 1\n"
        "show(t, y)",
    ),
)
def simulate(session: Session, statement: tree.Simulate, seed: int = 0) -> None:
    size = kinds.whole_number(1).read(session, statement.size)
    set_source(session, draw(new_simulation(session.model, size, seed)))


@question(
    "show",
    Message("The first rows of the data. Simulated ones have potential outcomes."),
    parameters=[Parameter("COLUMN", kinds.EXPRESSION, optional=True, repeats=True)],
    options=[
        Option(
            "limit",
            kinds.whole_number(1, MAX_ROWS_SHOWN),
            Message("How many rows; by default, 10."),
        )
    ],
    details=Message(
        "A column is a name or an expression; with none, all are shown. y[t = 0] is what y would "
        "have been in that unit had t been 0, which takes a `:=` equation for all that lies "
        "between."
    ),
    example=_CONFOUNDED + "show(t, y, y[t = 0], y[t = 1], y[t = 1] - y[t = 0])",
    section="data",
    cost="data",
    in_rules=False,
)
def show(session: Session, *written: tree.Expr, limit: int = 10) -> Result:
    exprs = [item for x in written for item in (x.items if isinstance(x, tree.SetOf) else [x])]
    exprs = list(dict.fromkeys(exprs)) or [tree.Name(name) for name in table_of(session).names]
    table, columns = with_potential_outcomes(session, exprs)
    block = table.head(variables_in(columns), limit)
    headings = [column_name(expr) for expr in exprs]

    def cells(expr: tree.Expr) -> list[Any]:
        values = block.evaluate(expr)
        if isinstance(values, Texts):
            return [(*values.levels, None)[code] for code in values.codes]
        label = table.column(expr.name).label if isinstance(expr, tree.Name) else as_level
        return [None if value != value else label(value) for value in values.tolist()]

    listed = [cells(column) for column in columns]
    if block.weights is not None:
        headings.append("(count)")
        listed.append([int(weight) for weight in block.weights])
    rows = list(zip(*listed, strict=True))
    latent = sorted(session.model.graph.latent.intersection(variables_in(exprs)))
    size = table.size
    part = Message("The first {shown:,} of {n:# row|# rows}.", shown=block.size, n=size)
    if table.counted:
        part = Message("The first {shown:,} of {n:# unit|# units}.", shown=block.size, n=size)

    def report() -> Iterator[Block]:
        yield Table(headings, rows)
        if block.size < size:
            yield Text(part, "note")
        if latent:
            yield Text(
                Message("Latent, and never used by `estimate`: {latent:names-and}.", latent=latent),
                "note",
            )

    return Result([dict(zip(headings, row, strict=True)) for row in rows], report, {"n": size})


def _fresh_sample(simulation: Simulation, number: int) -> Simulation:
    return replace(simulation, seed=(simulation.seed, "round", number))


class SamplingDistribution(NamedTuple):
    """Of one number, over the rounds that gave it. None stands for what is not known."""

    values: np.ndarray
    truth: float | None
    mean_se: float | None
    coverage: float | None

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def sd(self) -> float | None:
        return float(self.values.std(ddof=1)) if len(self.values) > 1 else None

    @property
    def bias(self) -> float | None:
        return None if self.truth is None else self.mean - self.truth

    def fields(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("truth", "bias", "sd", "mean_se", "coverage")
        }


_REDRAW = Option(
    "redraw",
    kinds.VARIABLE,
    Message("Keep the units, and draw only this treatment afresh. The truth is then their own."),
)


@question(
    "repeat",
    Message("Simulate afresh many times, and see how an estimate or a regression behaves."),
    parameters=[
        Parameter("N", kinds.whole_number(2, MAX_ROUNDS)),
        Parameter("QUESTION", kinds.QUESTION),
    ],
    options=[
        Option(
            "seed", kinds.SEED, Message("It goes before the colon. By default, that of `simulate`.")
        ),
        _REDRAW,
    ],
    details=Message(
        "Each round draws a sample of the last simulated size from the present mechanisms, and "
        "applies `bind` and `keep` to it. The answer is the mean, the bias against the true value, "
        "the spread, and how often the interval covers the truth. For `regress`, each coefficient "
        "stands beside that variable's true effect. The model's own data stay as they are. With "
        "`redraw`, a table of both potential outcomes will do, after `bind y = y1 if t else y0`."
    ),
    example=_CONFOUNDED + "repeat 100: regress(y ~ t)\nrepeat 100: estimate E[y]",
    section="data",
    cost="data",
)
def repeat(
    session: Session,
    rounds: int,
    asked: tree.Expr,
    seed: int | None = None,
    redraw: str | None = None,
) -> Result:
    _check_repeatable(asked)
    asked, _, at_the_end = take_option(session, asked, _REDRAW)
    if seed is None:  # one at the end of the line goes to the question, but is meant for both
        written = (o.value for o in getattr(asked, "options", ()) if o.name == "seed")
        seed = next((kinds.SEED.read(session, value) for value in written), None)
    redraw = redraw or at_the_end
    one, rounds, size, title, is_exact = (
        _redrawn(session, rounds, asked, seed or 0, redraw)
        if redraw
        else _sampled(session, rounds, asked, seed)
    )
    refusals: list[CausalError] = []
    estimates: dict[RowKey, list[tuple[Sequence[int], RoundEstimate]]] = {}
    for numbers, outcome in one.run(rounds, session):
        if isinstance(outcome, CausalError):
            refusals.append(outcome)
            continue
        for key, estimate in outcome.items():
            estimates.setdefault(key, []).append((numbers, estimate))
    found = {key: _distribution(own, bool(redraw)) for key, own in estimates.items()}

    def report() -> Iterator[Block]:
        yield Text(title, "answer")
        yield from _one(found[()], is_exact) if () in found else [_many(found)]
        if refusals:
            yield Text(
                Message(
                    "It was refused in {n:# sample|# samples}, and the figures describe only the "
                    "others. The first refusal: {problem}",
                    n=len(refusals),
                    problem=refusals[0].problem,
                ),
                "warning",
            )

    fields = {"rounds": rounds, "refused": len(refusals), "n": size}
    value: Any = [_row(key, distribution) for key, distribution in found.items()]
    if () in found:
        value, fields = found[()].mean, found[()].fields() | fields
    meaning = _MEANING_OF_REDRAW if redraw else _MEANING
    return Result(value, report, fields, lambda: [*report(), meaning], lambda: _chart(title, found))


_MEANING = Text(
    Message(
        "Each sample is drawn afresh from the mechanisms. Bias is the distance from the mean of "
        "the answers to the truth: it belongs to the method, and more data need not shrink it. The "
        "spread is the answers' standard deviation, which an honest standard error matches. "
        "Coverage is the share of intervals that hold the truth, which should be their stated "
        "level."
    )
)
_MEANING_OF_REDRAW = Text(
    Message(
        "The units and their potential outcomes stay fixed, and only the treatment is drawn again. "
        "The truth is these units' own. The usual standard error errs on the wide side here, "
        "unless the effect is the same for every unit (Neyman, 1923)."
    )
)


class _Repetition(NamedTuple):
    one: Rounds
    number: int
    size: int  # of each round's sample
    title: Message
    is_exact: bool = False  # they are all the possible ones


def _sampled(session: Session, rounds: int, asked: tree.Expr, seed: object) -> _Repetition:
    last = simulation_of(session.model)
    if last is None:
        message = Message(
            "repeat draws samples of the last simulated size, and these data were not simulated"
        )
        raise CausalError("no-data", message, Message("write `simulate 100` first"))
    simulation = new_simulation(session.model, last.size, last.seed if seed is None else seed)
    title = Message(
        "{asked}, over {rounds:,} samples of {size:,}",
        asked=unparse(asked),
        rounds=rounds,
        size=last.size,
    )
    one = Rounds.of(session, partial(_fresh_sample, simulation), asked)
    return _Repetition(one, rounds, last.size, title)


def _redrawn(
    session: Session, rounds: int, asked: tree.Expr, seed: int, treatment: str
) -> _Repetition:
    units, truths = redrawing.units_and_truths(session, asked, treatment, rounds, seed)
    one = replace(Rounds.of(session, units, asked), truths=truths)
    size, every = table_of(session).size, units.every
    facts = {"asked": unparse(asked), "rounds": every or rounds, "size": size}
    title = (
        Message("{asked}, over all {rounds:,} assignments of the same {size:,} units", **facts)
        if every
        else Message("{asked}, over {rounds:,} assignments of the same {size:,} units", **facts)
    )
    return _Repetition(one, every or rounds, size, title, bool(every))


def _check_repeatable(asked: tree.Expr) -> None:
    calls = [part.name for part in tree.walk(asked) if isinstance(part, tree.Call)]
    questions = [QUESTIONS[name] for name in calls if name in QUESTIONS]
    if any(not q.in_rules or q.name == "repeat" for q in questions) or not any(
        q.cost == "data" for q in questions
    ):
        hint = Message("put `estimate` before a quantity, as in repeat 1000: estimate E[y]")
        message = Message(
            "repeat follows a number in the data, and {asked} is not one", asked=unparse(asked)
        )
        raise CausalError("arguments", message, hint, asked.span)


def _distribution(
    estimates: Sequence[tuple[Sequence[int], RoundEstimate]], own_truths: bool
) -> SamplingDistribution:
    """A population's truth differs between rounds only where a tiny sample changes the contrast.
    The units' own ATT moves with each assignment."""

    def column(field: str) -> list[Any]:
        every: list[Any] = []
        for rounds, estimate in estimates:
            own = getattr(estimate, field)
            every += own.tolist() if isinstance(own, np.ndarray) else [own] * len(rounds)
        return every

    values, errors, lows, highs, truths = map(column, RoundEstimate._fields)
    truth = Counter(truths).most_common(1)[0][0]
    if own_truths and truth is not None and len(set(truths)) > 1:
        truth = fmean(own or 0 for own in truths)
    else:
        truths = [truth] * len(truths)
    known = [se for se in errors if se is not None]
    mean_se, coverage = fmean(known) if known else None, None
    if truth is not None and known:
        numbers = np.array([values, errors, lows, highs, truths], float)
        coverage = _coverage(numbers, slack=1e-9 * max(1, abs(truth)))
    order = np.argsort([number for rounds, _ in estimates for number in rounds])
    return SamplingDistribution(np.array(values)[order], truth, mean_se, coverage)


def _coverage(numbers: np.ndarray, slack: float) -> float:
    """`numbers` has a row for each field of `RoundEstimate`, with NaN for None. A missing end is
    unbounded if the round has an error. If not, it has no interval, and must hit the truth."""
    value, se, low, high, truth = numbers
    has_none = np.isnan(low) & np.isnan(high) & ~(se > 0)
    low, high = np.where(has_none, value, [low, high])
    misses = (low - slack > truth) | (truth > high + slack)
    return float(np.mean(~misses[~np.isnan(truth)]))


def _row(key: RowKey, distribution: SamplingDistribution) -> dict[str, Any]:
    name = "estimate" if key and key[0][0] == "term" else "value"
    return dict(key) | {name: distribution.mean} | distribution.fields()


def _one(distribution: SamplingDistribution, is_exact: bool) -> Iterator[Block]:
    values, truth, mean_se, coverage = distribution
    mean, sd = distribution.mean, distribution.sd or 0
    lines: list[tuple[Prose, Prose]] = [(Message("Mean"), format_number(mean))]
    if truth is not None:
        true: Prose = format_number(truth)
        if isinstance(truth, Uncertain):
            true = Message("{value}, by sampling, give or take {se:.2g}", value=true, se=truth.se)
        bias = Message(
            "{bias:number}, give or take {se:.2g} by chance",
            bias=mean - truth,
            se=sd / sqrt(len(values)),
        )
        lines += [
            (Message("True value"), true),
            (Message("Bias"), format_number(round(mean - truth, 12)) if is_exact else bias),
        ]
    claimed = Message("{sd:number}; the standard errors average {se:number}", sd=sd, se=mean_se)
    lines.append((Message("Spread"), format_number(sd) if mean_se is None else claimed))
    if coverage is not None:
        held = Message("{share:.1%} of the intervals hold the truth", share=coverage)
        lines.append((Message("Coverage"), held))
    yield Details(lines)
    yield _histogram(values, 15)


def _many(found: dict[RowKey, SamplingDistribution]) -> Table:
    names = [Message("term") if name == "term" else name for name, _ in next(iter(found))]
    truth = _truth_label(next(iter(found)))
    rows = [
        [*_labels(key), b.mean, b.truth, b.bias, b.sd, b.mean_se, b.coverage]
        for key, b in found.items()
    ]
    errors = [Message("bias"), Message("spread"), Message("mean se"), Message("coverage")]
    return Table([*names, Message("mean"), truth, *errors], rows)


def _labels(key: RowKey) -> list[object]:
    return [Message("intercept") if key == _INTERCEPT else value for _, value in key]


def _truth_label(key: RowKey) -> Message:
    return Message("true total effect") if key and key[0][0] == "term" else Message("true value")


def _histogram(values: np.ndarray, most: int) -> TextHistogram:
    distinct = np.unique(values)
    bins: Any = min(most, int(sqrt(len(values))) + 1)
    if np.ptp(values) <= 1e-9 * np.abs(values).max():
        bins = [distinct[0], distinct[-1] + 1e-3 * (abs(distinct[-1]) or 1)]
    elif len(distinct) <= 10 * most:
        # Shares come in steps, and bins that held unequal numbers of steps would look jagged.
        step = np.diff(distinct)[np.diff(distinct) > 1e-9 * np.ptp(values)].min()
        width = step * np.ceil(np.ptp(values) / step / bins)
        bins = distinct[0] - step / 2 + width * np.arange(int((np.ptp(values) + step) / width) + 2)
    counts, edges = np.histogram(values, bins)
    counts = np.trim_zeros(counts, "b")
    return TextHistogram(edges[: len(counts) + 1].tolist(), counts.tolist())


def _chart(title: Message, found: dict[RowKey, SamplingDistribution]) -> Chart:
    shown = [key for key in found if key != _INTERCEPT] or list(found)
    panels = []
    for key in shown[:_MOST_PANELS]:
        distribution = found[key]
        marks = [Reference("x", distribution.mean, Message("mean"))]
        if distribution.truth is not None:
            marks.append(Reference("x", distribution.truth, _truth_label(key)))
        label = ", ".join(str(v) if name == "term" else f"{name} = {v}" for name, v in key)
        series = Series("histogram", *_histogram(distribution.values, 40))
        series = series._replace(sample=distribution.values.tolist())
        panels.append(Panel(label or Message("estimate"), Message("samples"), [series], marks))
    return Chart(title, panels)
