"""`symbol`, and the answers that are formulas: quantities, and a regression with no data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import prod
from typing import Any

from causalang.data.formula import INTERCEPT, read_formula
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Maths, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Result
from causalang.dsl.symbolic import Symbolic, has_symbols
from causalang.dsl.unparse import unparse
from causalang.expr import algebra
from causalang.expr.algebra import Algebraic
from causalang.expr.contrasts import Contrast
from causalang.expr.notation import LATEX, latex_in_symbols, write_expression
from causalang.expr.quantities import (
    ACTUAL,
    Arithmetic,
    Effect,
    Quantity,
    Simple,
    column_name,
    is_potential,
    parts_of,
    potential,
    variables_in,
)
from causalang.expr.quantity_syntax import normal_expression
from causalang.interpreter.quantities import check_names
from causalang.interpreter.registry import Topic, declaration
from causalang.interpreter.session import Session
from causalang.interpreter.truth import solver_of, system_of
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.scm.counterfactuals import as_measure
from causalang.scm.path_tracing import PathTracer, Trek
from causalang.scm.refusals import NotApplicable
from causalang.scm.solver import Solver
from causalang.scm.symbolic import LinearModel
from causalang.stdlib.variables import set_constant

_UNTRACED = Message(
    "The paths are not traced: they are too many, or a mechanism on the way is not linear."
)


@declaration(
    tree.Symbols,
    Topic(
        "symbol",
        Message("Name unknown constants, so that a linear model answers with formulas."),
        usage="symbol a, b",
        details=Message(
            "A symbol stands for a coefficient, a mean or a standard deviation. E, Var, Cov, Corr, "
            "the effects, arithmetic on them and a `regress` with no data then give formulas, and "
            "`why` traces the paths. Two formulas are equal only if they are so for all values."
        ),
        example="symbol a, b, c\nz ~ Normal(0, 1)\nx := a * z + Normal(0, 1)\n"
        "y := b * x + c * z + Normal(0, 1)\nregress(y ~ x)\nwhy Cov[x, y]\nassert ATE(x, y) = b",
    ),
)
def declare_symbols(session: Session, statement: tree.Symbols) -> None:
    for name in statement.names:
        set_constant(session, name, Symbolic(tree.Name(name.name)))


def formula_answer(session: Session, quantity: Quantity) -> Result:
    solver, parts = solver_of(session.model), parts_of(quantity)
    model = LinearModel(solver.system)
    contrasts = {part: solver.contrast(part) for part in parts if isinstance(part, Effect)}
    values = [_value(solver, model, part, contrasts) for part in parts]
    value = quantity.combine(values) if isinstance(quantity, Arithmetic) else values[0]
    shown = _equation(quantity.source, value)

    def report() -> Iterator[Block]:
        yield shown
        lines = [(Message("Contrast"), c.describe(e.treatment)) for e, c in contrasts.items()]
        source = Message("Source"), Message("the mechanisms, exactly")
        yield Details([*dict.fromkeys(lines), source])

    def explain() -> Iterator[Block]:
        yield from report()
        for part, own in zip(parts, values, strict=True):
            if isinstance(quantity, Arithmetic):
                yield _equation(part.source, own)
            yield from _traced(_tracing(LinearModel(solver.system), part))

    fields = {"latex": latex_in_symbols(_tree(value)), "exact": True}
    return Result(unparse(_tree(value)), report, fields, explain, operand=value)


def _value(
    solver: Solver, model: LinearModel, part: Simple, contrasts: dict[Effect, Contrast]
) -> float | Symbolic:
    measure = as_measure(part, contrasts[part]) if isinstance(part, Effect) else part
    if not has_symbols(part.source) and not part.columns:
        try:
            if (solution := solver.solve(part)).exact:
                return solution.number()
        except CausalError as error:
            if error.code != "symbolic":
                raise
    if measure.kind == "P":
        message = Message("a probability has no formula in symbols")
        hint = Message("for a variable that is 0 or 1, ask for its mean, as in E[y]")
        raise CausalError("symbolic", message, hint, part.source.span)
    return algebra.as_value(model.moment(measure))


def population_regression(session: Session, written: tree.Expr, term: tree.Expr | None) -> Result:
    """The coefficients that least squares comes to as the rows grow without end."""
    formula = read_formula(normal_expression(written, session.model.graph))
    check_names(session, [formula.outcome, *formula.terms])
    model = LinearModel(system_of(session.model))
    terms = [one for one in formula.terms if one != INTERCEPT]
    fit = model.project(
        model.linear(formula.outcome), [model.linear(x) for x in terms], formula.has_intercept
    )
    labels = list(map(column_name, terms))
    values = dict(zip(labels, map(algebra.as_value, fit.slopes), strict=True))
    if formula.has_intercept:
        values = {"intercept": algebra.as_value(fit.intercept)} | values
    rows: dict[str, dict[str, Any]] = {
        label: {"term": label, "estimate": unparse(_tree(v)), "latex": latex_in_symbols(_tree(v))}
        for label, v in values.items()
    }
    if isinstance(formula.outcome, tree.Name) and all(type(x) is tree.Name for x in terms):
        for label, slope in zip(labels, fit.slopes, strict=True):
            with suppress(CausalError):
                effect = _held_effect(model, label, formula.outcome.name, labels)
                rows[label]["effect"] = algebra.text(algebra.tidy(effect))
                rows[label]["bias"] = algebra.text(algebra.tidy(slope - effect))

    def report() -> Iterator[Block]:
        yield Text(
            Message("{formula}, in the whole population", formula=unparse(written)), "answer"
        )
        for label, row in rows.items():
            if label == "intercept" and formula.has_intercept:
                yield Details([(Message("intercept"), row["estimate"])])
                continue
            name = write_expression(tree.Name(label), LATEX)
            yield Maths(f"{label}: {row['estimate']}", rf"{name}: \quad {row['latex']}")
        if cells := [[r["term"], r["effect"], r["bias"]] for r in rows.values() if "bias" in r]:
            yield Table([Message("term"), Message("effect"), Message("bias")], cells)
            note = Message(
                "An effect here holds the other terms fixed. The bias is the coefficient less that."
            )
            yield Text(note, "note")

    def explain() -> Iterator[Block]:
        yield from report()
        yield Text(Message("The slopes solve the normal equations, made of these covariances."))
        tracer = PathTracer(LinearModel(model.system), ACTUAL)
        yield from _traced(_covariances(tracer, [formula.outcome], terms))

    if term and column_name(term) not in values:
        raise no_such_term(term, list(values))
    operand = values[column_name(term)] if term else None
    return Result(list(rows.values()), report, {"exact": True}, explain, operand=operand)


def no_such_term(term: tree.Expr, labels: Sequence[str]) -> CausalError:
    problem = Message("the regression has no term {label}", label=column_name(term))
    hint = Message("its terms are {terms:list}", terms=labels)
    return CausalError("unknown-name", problem, hint, term.span)


def _held_effect(model: LinearModel, cause: str, outcome: str, held: Sequence[str]) -> Algebraic:
    settings: dict[str, tree.Expr] = {name: tree.Name(name) for name in held}
    one_more = {cause: tree.Binary("+", tree.Name(cause), tree.Constant(1))}
    gain = tree.Binary("-", potential(outcome, settings | one_more), potential(outcome, settings))
    return model.mean(model.linear(gain))


def _tree(value: float | Symbolic) -> tree.Expr:
    return (
        value.formula if isinstance(value, Symbolic) else algebra.as_tree(algebra.algebraic(value))
    )


def _equation(left: tree.Expr, value: float | Symbolic) -> Maths:
    return Maths(
        f"{unparse(left)} = {unparse(_tree(value))}",
        f"{write_expression(left, LATEX)} = {latex_in_symbols(_tree(value))}",
    )


def _traced(blocks: Iterator[Block]) -> list[Block]:
    try:
        return list(blocks)
    except (NotApplicable, CausalError):
        return [Text(_UNTRACED, "note")]


def _tracing(model: LinearModel, part: Simple) -> Iterator[Block]:
    if isinstance(part, Effect):
        yield from _effect(PathTracer(model, ACTUAL), part)
        return
    if part.kind == "P":
        return
    if part.is_counterfactual:
        yield Text(
            Message(
                "Each variable is a weighted sum of noise terms. A unit keeps its noise in every "
                "world, and the evidence shifts that noise by the best linear prediction."
            )
        )
        return
    settings = {x: Symbolic(tree.Name(x)) if value is None else value for x, value in part.do}
    tracer = PathTracer(model, model.world(settings))
    if given := [tree.Name(name) for name in variables_in((*part.where, *part.by))]:
        yield Text(
            Message("What is given enters by its best linear prediction, from these covariances.")
        )
        yield from _covariances(tracer, part.targets, given)
    targets = list(dict.fromkeys(variables_in(part.targets)))
    if part.kind != "E":
        for place, x in enumerate(targets):
            for y in targets[place + 1 :]:
                yield from _covariance(tracer, x, y)
    if part.kind != "Cov" or len(targets) == 1:
        for name in targets:
            yield from _sources(tracer, name, part.kind == "E")


def _effect(tracer: PathTracer, effect: Effect) -> Iterator[Block]:
    for outcome in effect.outcomes:
        held = effect.mediators if effect.kind == "NDE" else ()
        treks = tracer.effects(effect.treatment, outcome, held)
        if effect.kind == "NIE":
            treks = [trek for trek in treks if not set(trek.right).isdisjoint(effect.mediators)]
        yield Text(
            Message(
                "One more unit of {t:name} reaches {y:name} along {n:# directed path|# directed "
                "paths}. Multiply along each, and add.",
                t=effect.treatment,
                y=outcome,
                n=len(treks),
            )
        )
        yield from _paths(treks)


def _covariances(
    tracer: PathTracer, targets: Sequence[tree.Expr], given: Sequence[tree.Expr]
) -> Iterator[Block]:
    if any(map(is_potential, tree.walk(tree.SetOf((*targets, *given))))):
        raise NotApplicable
    names = variables_in(given)
    for place, x in enumerate(names):
        for y in dict.fromkeys([*variables_in(targets), *names[place + 1 :], x]):
            pair = (tree.Name(x),) if x == y else (tree.Name(x), tree.Name(y))
            a, b = (tracer.model.linear(tree.Name(name), tracer.world) for name in (x, y))
            left = tree.Call("Var" if x == y else "Cov", pair, brackets="[]")
            yield _equation(left, algebra.as_value(tracer.model.covariance(a, b)))
            if x != y:
                yield from _paths(tracer.covariances(x, y))


def _covariance(tracer: PathTracer, x: str, y: str) -> Iterator[Block]:
    treks = tracer.covariances(x, y)
    yield Text(
        Message(
            "{x:name} and {y:name} are joined by {n:# path|# paths} with no collider. Multiply the "
            "coefficients along each by the variance at its top, and add.",
            x=x,
            y=y,
            n=len(treks),
        )
    )
    yield from _paths(treks)


def _paths(treks: Sequence[Trek]) -> Iterator[Block]:
    if not treks:
        return
    rows = []
    for left, right, factors in treks:
        path = " -> ".join(
            [" <- ".join(map(format_name, left[::-1])), *map(format_name, right[1:])]
        )
        rows.append([path, unparse(tree.chained("*", map(algebra.as_tree, factors)))])
    yield Table([Message("path"), Message("product")], rows)
    sides = algebra.cancellation(sum(prod(trek.factors) for trek in treks)) if treks[1:] else None
    if sides:
        condition = unparse(tree.Binary("=", *sides))
        yield Text(Message("The paths cancel when {condition}.", condition=condition))


def _sources(tracer: PathTracer, name: str, is_mean: bool) -> Iterator[Block]:
    sources = list(tracer.sources(name))
    if is_mean:
        heading = Message("own mean")
        text = Message(
            "The mean of {y:name} adds each cause's own mean, times its effect on {y:name}.", y=name
        )
    else:
        heading = Message("own variance")
        text = Message(
            "The variance of {y:name} adds that of each cause's own noise, times the square of "
            "its effect on {y:name}.",
            y=name,
        )
    yield Text(text)
    rows = [
        [format_name(cause), algebra.text(mean if is_mean else variance), algebra.text(effect)]
        for cause, effect, mean, variance in sources
    ]
    yield Table([Message("variable"), heading, Message("effect")], rows)
