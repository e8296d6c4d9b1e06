"""`regress`: the coefficients with the graph's marks and the true effects, and its chart."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from causalang.data.block import MAX_MISSING_SHARE
from causalang.data.formula import INTERCEPT, Coefficient, ModelFormula, read_formula
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Outline, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Reference, Series
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.estimation.causal_marks import Mark, Marks
from causalang.estimation.regress import Regression, fit_formula
from causalang.estimation.regress_form import judged_by_form
from causalang.estimation.regress_intervals import CoefficientInterval, intervals_of
from causalang.estimation.regress_rows import refusal_for
from causalang.estimation.units import Suspect, suspects
from causalang.expr.batched import larger, uncertain
from causalang.expr.columns import Texts
from causalang.expr.contrasts import Contrast
from causalang.expr.quantities import Effect, column_name
from causalang.interpreter.data import has_data, table_of
from causalang.interpreter.estimates import request_of, with_weights
from causalang.interpreter.kinds import COLUMN_OR_NONE, EXPRESSION, choice, number
from causalang.interpreter.model import Model
from causalang.interpreter.registry import Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.interpreter.truth import is_symbolic, true_value, with_potential_outcomes
from causalang.messages import Message, Prose
from causalang.messages.names import format_literal, format_name
from causalang.messages.numbers import format_number
from causalang.stats.codes import codes_of
from causalang.stats.distributions import f_tail
from causalang.stdlib import symbols

_MOST_REASONS = 20
_MOST_POINTS = 2_000
_MOST_LINES = 6
_DIRECT_NOTE = Message(
    "A direct effect leaves out what passes through the other terms, which the true total effect "
    "includes. So the two need not agree, however many rows there are."
)

_Row = dict[str, Any]  # a coefficient, as `--json` prints it


class _Options(NamedTuple):
    family: str
    se: str
    cluster: str | None
    level: float


@question(
    "regress",
    Message("Fit a regression, and say which of its coefficients are causal effects."),
    parameters=[Parameter("y ~ TERMS", EXPRESSION)],
    options=[
        Option(
            "se", choice("robust", "classical"), Message("Classical errors assume an even spread.")
        ),
        Option(
            "cluster",
            COLUMN_OR_NONE,
            Message(
                "The groups within which rows are not independent, or {} for none. By default, "
                "units that have many rows."
            ),
        ),
        Option(
            "family",
            choice("linear", "logit"),
            Message("A logit is for an outcome with two values."),
        ),
        Option("level", number(0, 1), Message("The level of the intervals.")),
        Option(
            "missing",
            choice("drop", "refuse"),
            Message(
                "`drop` marks the coefficients as if the incomplete rows were missing at random."
            ),
        ),
        Option(
            "term",
            EXPRESSION,
            Message("The coefficient that the answer stands for in an expression."),
        ),
    ],
    details=Message(
        "Terms are joined by +. x^2 is the square and x * z the product alone; y ~ 0 + x has no "
        "intercept. A text, or a variable declared categorical, gets a coefficient for each level "
        "but its first. Rows with a missing value are left out and counted. On simulated data each "
        "true effect stands beside its coefficient, and a latent variable may be a term."
    ),
    example="z ~ Normal(0, 1)\nx := z + Normal(0, 1)\ny := 2 * x + 3 * z + Normal(0, 1)\n"
    "simulate 1000\nregress(y ~ x)\nregress(y ~ x + z)\n"
    "assert abs((regress(y ~ x + z) with term = x) - 2) < 0.2",
    section="data",
    cost="data",
)
def regress(
    session: Session,
    written: tree.Expr,
    se: str = "robust",
    cluster: str | None = None,
    family: str = "linear",
    level: float = 0.95,
    term: tree.Expr | None = None,
    missing: str = "refuse",
) -> Result:
    if not has_data(session) and family == "linear" and is_symbolic(session.model):
        return symbols.population_regression(session, written, term)
    options = _Options(family, se, cluster, level)
    table, (written,) = with_potential_outcomes(session, [written])
    formula, model = read_formula(written), session.model
    if options.cluster and options.se == "classical":
        message = Message("classical errors take the rows as independent, so they have no clusters")
        raise CausalError("arguments", message, Message("leave out `se` or `cluster`"))
    if table.weighted and options.se == "classical":
        message = Message("classical errors do not hold under sampling weights")
        raise CausalError("weights", message, Message("leave out `se`"))
    for part in tree.walk(written):
        if isinstance(part, tree.Name):
            _check_readable(session, table, part)
    is_open = cluster is None and se == "robust"
    found = _suspects(model, table, formula) if is_open else []
    fit = fit_formula(formula, table, family, se, cluster, found)
    marks = None if session.only_numbers else _marks(model, table, formula)
    row_marks = [marks.of.get(c.term) for c in fit.coefficients] if marks else []
    row_marks, doubts = _judged_by_rows(
        session, table, fit, row_marks, cluster=fit.cluster, missing=missing
    )
    row_marks, misfit = judged_by_form(formula, table, family, fit.cluster, row_marks)
    doubts += misfit
    intervals = list(intervals_of(fit, table, options.level))
    rows = _rows(fit, intervals, row_marks)
    if table.origin is not None and options.family == "linear":
        for row, coefficient in zip(rows, fit.coefficients, strict=True):
            row["truth"] = _true_effect(session, formula, coefficient)
    latent = sorted(model.graph.latent.intersection(formula.names))
    fields: dict[str, object] = {
        "r2": fit.r2,
        "n": fit.block.size,
        "dropped": fit.dropped,
        "latent": latent,
        "cluster": fit.cluster or None,
    }
    if options.family == "linear":
        explained = larger(fit.total - fit.residual, 0.0)
        fields |= {"ss_explained": explained, "ss_residual": fit.residual, "ss_total": fit.total}
        fields |= {"adjusted_r2": fit.adjusted_r2, "f": fit.f}
    if term is not None and any(
        mark and mark.kind == "no" and row["term"] == column_name(term)
        for row, mark in zip(rows, row_marks, strict=False)
    ):
        fields["association"] = True
    if not marks and missing != "drop" and (share := fit.dropped / table.size) > MAX_MISSING_SHARE:
        text = Message(
            "{share:.0%} of the rows lack a value. Leaving them out is selection, which can bias "
            "any coefficient.",
            share=share,
        )
        doubts.append(text)
    fields |= {"warnings": doubts} if doubts else {}
    has_intercept = fit.formula.has_intercept

    def report() -> Iterator[Block]:
        yield _table(rows, options, row_marks, has_intercept)
        yield from _summary(fit, table, options, latent, marks)
        yield from _repair_notes(fit, intervals)
        yield from (Text(text, "warning") for text in doubts)
        if any(
            m and m.kind == "direct" and row.get("truth") is not None
            for row, m in zip(rows, row_marks, strict=False)
        ):
            yield Text(_DIRECT_NOTE, "note")

    return Result(
        rows,
        report,
        fields,
        explain=lambda: [*report(), *_explain(fit, options, marks)],
        chart=lambda: _chart(fit, unparse(written)),
        remarks={r["term"]: m.words for r, m in zip(rows, row_marks, strict=False) if m},
        operand=None if term is None else _chosen(rows, term),
    )


def _check_readable(session: Session, table: DataTable, name: tree.Name) -> None:
    if name.name in session.model.graph.latent and table.origin is None:
        message = Message(
            "{name:name} is latent, so only a simulation can show its values", name=name.name
        )
        hint = Message("leave it out; or, if it was measured, do not declare it latent")
        raise CausalError("latent", message, hint, name.span)
    try:
        table.require([name.name])
    except CausalError as error:
        raise error.at(name.span) from None


def _marks(model: Model, table: DataTable, formula: ModelFormula) -> Marks | None:
    graph = model.graph
    if not any(graph.parents.get(name) or name in graph.spouses for name in formula.names):
        return None
    binary = {c.name for c in table.columns(formula.regressors) if c.kind == "binary"}
    return Marks(model.sample_graph, formula, binary)


def _suspects(model: Model, table: DataTable, formula: ModelFormula) -> list[Suspect]:
    outcomes = set(tree.names_in(formula.outcome))
    return suspects(table, model.graph, formula.names, outcomes, formula.regressors)


def _judged_by_rows(
    session: Session, table: DataTable, fit: Regression, marks: list[Mark | None], **options: object
) -> tuple[list[Mark | None], list[Message]]:
    """A mark is withdrawn where `estimate` would refuse these rows; the messages say why."""
    if not (marks and (fit.dropped or table.recipe.filters)):
        return marks, []
    request = request_of(session, table, {k: v for k, v in options.items() if v})
    judged = list(marks)
    reasons: dict[object, Message] = {}
    for i, (mark, coefficient) in enumerate(zip(marks, fit.coefficients, strict=True)):
        variable = mark.variable if mark and mark.kind in ("total", "direct") else None
        if (
            mark
            and variable
            and (
                refusal := refusal_for(
                    request, fit.formula, coefficient, variable, mark.kind == "total"
                )
            )
        ):
            judged[i] = mark._replace(kind="unknown")
            reason = Message(
                "Not marked causal: {problem:headline}. Hint: {advice}.",
                problem=refusal.problem,
                advice=refusal.advice,
            )
            reasons.setdefault(refusal.code, reason)
    return judged, list(reasons.values())


def _rows(
    fit: Regression, intervals: list[CoefficientInterval], marks: list[Mark | None]
) -> list[_Row]:
    known = np.full(len(fit.values), np.nan) if fit.errors is None else fit.errors
    errors = [None if np.isnan(se) else se for se in known.tolist()]
    rows: list[_Row] = []
    for coefficient, value, se in zip(fit.coefficients, fit.values.tolist(), errors, strict=True):
        low, high, p, _ = intervals[len(rows)]
        row: _Row = {"term": coefficient.label, "estimate": value, "se": se}
        row |= {"low": low, "high": high, "t": value / se if se else None, "p": p}
        if marks:
            mark = marks[len(rows)]
            row["causal"] = mark and mark.causal
            row["mark"] = mark and mark.words.template
        rows.append(row)
    return rows


def _true_effect(session: Session, formula: ModelFormula, coefficient: Coefficient) -> float | None:
    term, outcomes = coefficient.term, tree.names_in(formula.outcome)
    if not isinstance(term, tree.Name) or term.name in outcomes:
        return None
    if not all(name in session.model.mechanisms for name in (term.name, *outcomes)):
        return None
    effect = Effect("ATE", term.name, formula.outcome)
    if coefficient.contrast:
        return true_value(session, effect, Contrast(*coefficient.contrast))
    levels = table_of(session).column(term.name).levels
    if len(levels) != 2:
        return true_value(session, effect, Contrast())
    between = true_value(session, effect, Contrast(levels[1], levels[0]))
    return None if between is None else between / (levels[1] - levels[0])


def _chosen(rows: list[_Row], term: tree.Expr) -> float:
    label = column_name(term)
    for row in rows:
        if row["term"] == label:
            value: float = row["estimate"]
            if row["se"] is None:
                return value
            ends = (-np.inf, np.inf) if row["low"] is None else (row["low"], row["high"])
            return uncertain(value, row["se"], *ends)
    raise symbols.no_such_term(term, [row["term"] for row in rows[:_MOST_REASONS]])


def _table(
    rows: list[_Row], options: _Options, marks: list[Mark | None], has_intercept: bool
) -> Table:
    headings: dict[str, Prose] = {
        "term": Message("term"),
        "estimate": Message("log odds") if options.family == "logit" else Message("estimate"),
        "se": Message("se"),
        "t": "z" if options.family == "logit" else "t",
        "low": Message("{level:percent} low", level=options.level),
        "high": Message("{level:percent} high", level=options.level),
        "p": "p",
    }
    if any(row.get("truth") is not None for row in rows):
        headings["truth"] = Message("true total effect")
    shown = [row | {"p": _format_p(row["p"]), "t": row["t"] and round(row["t"], 2)} for row in rows]
    if has_intercept:
        shown[0]["term"] = Message("intercept")
    if marks:
        headings["mark"] = Message("causal?")
        for row, mark in zip(shown, marks, strict=True):
            row["mark"] = mark and mark.words
    return Table(list(headings.values()), [[row[key] for key in headings] for row in shown])


def _format_p(p: float | None) -> str | None:
    return None if p is None else "<0.0001" if p < 1e-4 else f"{p:.2g}"


def _summary(
    fit: Regression, table: DataTable, options: _Options, latent: list[str], marks: Marks | None
) -> Iterator[Block]:
    n, r2 = fit.block.size, Message("not defined") if fit.r2 is None else format_number(fit.r2)
    rows = Message("{n:,} used", n=n)
    if fit.dropped:
        rows = Message(
            "{n:,} used, {dropped:,} left out for missing values", n=n, dropped=fit.dropped
        )
    rows = with_weights(rows, table)
    sums = {"residual": fit.residual, "total": fit.total}
    if options.family == "logit":
        r2 = Message("{r2} (McFadden's)", r2=r2)
        spread = Message("Deviance"), Message("{residual:number}, from {total:number}", **sums)
    else:
        if not fit.formula.has_intercept:
            r2 = Message("{r2} (about 0, as there is no intercept)", r2=r2)
        if fit.adjusted_r2 is not None:
            r2 = Message("{r2}; adjusted, {adjusted:number}", r2=r2, adjusted=fit.adjusted_r2)
        squares = Message(
            "{explained:number} explained + {residual:number} residual = {total:number} in total",
            explained=max(fit.total - fit.residual, 0),
            **sums,
        )
        spread = Message("Squares"), squares
    errors = (
        Message("classical") if options.se == "classical" else Message("robust to uneven spread")
    )
    if fit.cluster:
        errors = Message(
            "clustered by {cluster:name} ({clusters:,} clusters)",
            cluster=fit.cluster,
            clusters=fit.clusters,
        )
    if fit.cluster and not options.cluster:
        errors = Message(
            "{errors}, since the rows of each are alike; `cluster = {{}}` turns that off",
            errors=errors,
        )
    if fit.errors is not None and np.isnan(fit.errors).any():
        errors = Message(
            "{errors}; left blank where the clusters are too few to show how a coefficient varies",
            errors=errors,
        )
    if fit.errors is None:
        errors = Message("not known, since there are no more rows than coefficients")
    lines: list[tuple[Prose, Prose]] = [(Message("Rows"), rows), ("R²", r2), spread]
    if fit.f is not None:
        test = Message(
            "{f:number} on {slopes:,} and {df:,} degrees of freedom ({p:p})",
            f=fit.f,
            slopes=fit.slopes,
            df=round(fit.df),
            p=f_tail(fit.slopes, fit.df, fit.f),
        )
        lines.append(("F", test))
    yield Details([*lines, (Message("Errors"), errors)])
    if marks and marks.not_in_graph:
        yield Text(Message("{clause}.", clause=marks.not_in_graph), "note")
    if latent:
        text = Message(
            "This reads the latent {latent:names-and}, which only a simulation can do.",
            latent=latent,
        )
        yield Text(text, "note")


def _repair_notes(fit: Regression, intervals: list[CoefficientInterval]) -> Iterator[Block]:
    labels: dict[Message, list[Prose]] = {}
    for (label, term, _), interval in zip(fit.coefficients, intervals, strict=True):
        if interval.repair:
            shown = Message("intercept") if term == INTERCEPT else label
            labels.setdefault(interval.repair, []).append(shown)
    for reason, terms in islice(labels.items(), _MOST_REASONS):
        shown_terms = terms[:_MOST_REASONS] + ["..."] * (len(terms) > _MOST_REASONS)
        text = Message(
            "Interval and p of {terms:list}: {reason}.", terms=shown_terms, reason=reason
        )
        yield Text(text, "note")


def _explain(fit: Regression, options: _Options, marks: Marks | None) -> Iterator[Block]:
    outcome = unparse(fit.formula.outcome)
    scale = (
        Message("the log odds of {outcome}", outcome=outcome)
        if options.family == "logit"
        else Message("the mean of {outcome}", outcome=outcome)
    )
    yield Text(
        Message(
            "A coefficient is the difference in {scale} between rows that differ by 1 in its term "
            "and agree in the others. That is a description. It is an effect only if the other "
            "terms close every non-causal path and no causal one, and if the model has the right "
            "form.",
            scale=scale,
        )
    )
    if marks is None:
        yield Text(
            Message("No graph joins these variables, so none is marked. Add edges, such as x -> y.")
        )
        return
    reasons = [
        Outline(Message("{term}: {reason}.", term=unparse(term), reason=marks.reason(term)))
        for term in list(marks.of)[:_MOST_REASONS]
    ]
    yield Outline(Message("What the graph says:"), reasons)
    if options.family == "logit":
        yield Text(
            Message(
                "An odds ratio holds among rows with the same other terms, and changes with them "
                "even when nothing is confounded. `estimate` gives the effect on the probability."
            )
        )


def _chart(fit: Regression, title: Prose) -> Chart:
    shown = some_of(len(fit.block))
    outcome, fitted = fit.outcome[shown], fit.fitted[shown]
    name = unparse(fit.formula.outcome)
    residuals = Series("points", fitted.tolist(), (outcome - fitted).tolist())
    panels = [
        _along_a_variable(fit, shown) or _against_the_fit(name, outcome, fitted),
        Panel(
            Message("fitted {outcome}", outcome=name),
            Message("residual"),
            [residuals],
            [Reference("y", 0)],
        ),
    ]
    if len(shown) < len(fit.block):
        title = Message(
            "{formula} ({n:,} of the {total:,} rows are shown)",
            formula=title,
            n=len(shown),
            total=len(fit.block),
        )
    return Chart(title, panels)


def some_of(height: int) -> np.ndarray:
    """As many of the rows as a picture can show."""
    return np.random.default_rng(0).choice(height, min(height, _MOST_POINTS), replace=False)


def _along_a_variable(fit: Regression, shown: np.ndarray) -> Panel | None:
    """Where the fit is one curve, or one for each of a few groups."""
    block = fit.block.take(shown)
    codes = {name: codes_of(block[name]) for name in fit.formula.regressors}
    if not 1 <= len(codes) <= 2:
        return None
    along, *groupers = sorted(
        codes, key=lambda name: (isinstance(block[name], Texts), -codes[name].max())
    )
    groups = codes[groupers[0]] if groupers else np.zeros(len(shown), int)
    if isinstance(block[along], Texts) or groups.max() >= _MOST_LINES:
        return None
    series = []
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(groups == group)
        rows = rows[np.argsort(block[along][rows])]
        label = "".join(f"{format_name(g)} = {_level(block[g], rows[0])}" for g in groupers)
        x = block[along][rows].tolist()
        series.append(Series("points", x, fit.outcome[shown[rows]].tolist(), label))
        series.append(
            Series("line", x, fit.fitted[shown[rows]].tolist(), label or Message("fitted"))
        )
    return Panel(along, unparse(fit.formula.outcome), series)


def _level(column: Texts | np.ndarray, row: int) -> str:
    if isinstance(column, Texts):
        return format_literal(column.levels[column.codes[row]])
    return format_literal(float(column[row]))


def _against_the_fit(name: str, outcome: np.ndarray, fitted: np.ndarray) -> Panel:
    ends = [float(fitted.min()), float(fitted.max())]
    series = [
        Series("points", fitted.tolist(), outcome.tolist()),
        Series("line", ends, ends, Message("perfect fit")),
    ]
    return Panel(Message("fitted {outcome}", outcome=name), name, series)
