"""`fit`: a mechanism for each variable, learnt from the data."""

from dataclasses import replace
from functools import partial
from math import prod, sqrt

import numpy as np

from causalang.data.block import MAX_MISSING_SHARE, RowBlock
from causalang.data.column import Column
from causalang.data.formula import INTERCEPT, ModelFormula
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.estimation.regress import fit_formula
from causalang.expr.coding import level_codes
from causalang.interpreter.data import table_of
from causalang.interpreter.kinds import number
from causalang.interpreter.model import Model
from causalang.interpreter.registry import Option, Topic, declaration
from causalang.interpreter.session import Session
from causalang.interpreter.truth import install
from causalang.messages import Message
from causalang.messages.names import format_name, format_names
from causalang.scm.mechanisms import (
    MAX_CELLS,
    Levels,
    Mechanism,
    ProbabilityTable,
    assignments,
    read_equation,
    too_large,
)


@declaration(
    tree.Fit,
    Topic(
        "fit",
        Message("Learn a mechanism for every variable of the graph from the data."),
        usage="fit",
        details=Message(
            "A discrete variable gets a table of relative frequencies, and a numeric one a "
            "linear-Gaussian `~` mechanism, by least squares. The graph must be fully observed and "
            "the data unselected. What is then computed from the mechanisms takes them as the "
            "truth, and has no standard error: `estimate` gives one."
        ),
        options=[
            Option(
                "prior",
                number(0, 1e100),
                Message(
                    "A count added to every cell of a table, which fills rows that the data lack."
                ),
            )
        ],
        example="x ~ Normal(0, 1)\ny ~ Normal(1 + 2 * x, 1)\nsimulate 2000\nfit\nE[y | do(x = 1)]",
    ),
)
def fit(session: Session, statement: tree.Fit, prior: float = 0) -> None:
    model, table = session.model, table_of(session)
    _check_observed(model)
    table.require(model.graph)
    columns = {column.name: column for column in table.columns(model.graph)}
    mechanisms, most_dropped = [], 0
    for name in track(model.graph.topological_order(), len(model.graph), Message("fitting")):
        parents = [columns[parent] for parent in sorted(model.graph.parents[name])]
        if columns[name].kind == "codes" and not all(parent.levels for parent in parents):
            # It gets a normal distribution, so its children must take it as a number too.
            columns[name] = replace(columns[name], kind="numeric", levels=())
        family = [*parents, columns[name]]
        most_dropped = max(most_dropped, _check_missing(table, family))
        is_discrete = all(column.levels for column in family)
        mechanisms.append(_table(table, family, prior) if is_discrete else _equation(table, family))
    install(model, mechanisms)
    if most_dropped:
        session.notify(
            Message(
                "rows with a missing value were left out, up to {most_dropped:,} a variable",
                most_dropped=most_dropped,
            )
        )


def _check_observed(model: Model) -> None:
    graph = model.graph
    if not len(graph):
        raise CausalError(
            "empty-model", Message("there is no graph to fit"), Message("add edges, as in x -> y")
        )
    if graph.latent or graph.spouses:
        hidden = format_names(graph.latent) or " <-> ".join(
            map(format_name, graph.bidirected_edges()[0])
        )
        message = Message(
            "fit needs a fully observed graph, and this one has {hidden}", hidden=hidden
        )
        hint = Message("`estimate` can still give what is identified")
        raise CausalError("latent", message, hint)
    if graph.selected or model.filters:
        message = Message(
            "fit needs unselected data: mechanisms learnt from selected rows would be distorted"
        )
        hint = Message("put `fit` before `keep`, and select no variable")
        raise CausalError("selection", message, hint)


def _check_missing(table: DataTable, family: list[Column]) -> int:
    if not any(column.missing for column in family):
        return 0
    dropped = table.sum(_incomplete, [column.name for column in family])
    if dropped > MAX_MISSING_SHARE * table.size:
        share = dropped / table.size
        message = Message(
            "{share:.0%} of the rows lack {name:name} or one of its parents, and leaving them "
            "out would be selection",
            share=share,
            name=family[-1].name,
        )
        hint = Message("`describe` counts the missing values, and `bind` with coalesce fills them")
        raise CausalError("missing-values", message, hint)
    return dropped


def _incomplete(block: RowBlock) -> int:
    return block.count(~block.complete())


def _labels(column: Column) -> Levels:
    return tuple(map(column.label, column.levels))


def _table(table: DataTable, family: list[Column], prior: float) -> Mechanism:
    *parents, name = (column.name for column in family)
    *axes, levels = map(_labels, family)
    shape = (*map(len, axes), len(levels))
    if prod(shape) > MAX_CELLS:
        hint = Message("give it fewer parents, or declare those that are numbers `numeric`")
        raise too_large(name, prod(shape), hint)
    units, amounts = table.sum(partial(_counts, family), [*parents, name])
    counts = amounts.reshape(shape) * (units / amounts.sum()) + prior
    totals = counts.sum(axis=-1, keepdims=True)
    if not totals.all():
        place = np.unravel_index(totals.argmin(), shape[:-1])
        cell = assignments(parents, [axis[i] for axis, i in zip(axes, place, strict=True)])
        message = Message(
            "no row has {cell}, so the table of {name:name} cannot be learnt there",
            cell=cell,
            name=name,
        )
        hint = Message("`fit with prior = 1` adds a count to every cell")
        raise CausalError("empty-cell", message, hint)
    return ProbabilityTable(name, levels, tuple(parents), tuple(axes), counts / totals)


def _counts(family: list[Column], block: RowBlock) -> tuple[int, np.ndarray]:
    """The complete units, and their weight in each cell."""
    block = block.take(block.complete())
    cells = np.zeros(len(block), np.intp)
    for column in family:
        cells = cells * len(column.levels) + level_codes(block[column.name], column.levels)
    amounts = block.frequencies * (1 if block.sampling is None else block.sampling)
    return block.size, np.bincount(cells, amounts, prod(len(column.levels) for column in family))


def _equation(table: DataTable, family: list[Column]) -> Mechanism:
    """Linear-Gaussian; or a logit, for a variable with two values and a numeric parent."""
    *parents, own = family
    name, levels = tree.Name(own.name), _labels(own)
    if own.kind == "categorical" or len(levels) == 1:
        message = Message(
            "{name:name} has categories and a numeric parent, so it fits no table or line",
            name=own.name,
        )
        hint = Message("declare the parent categorical, or `bind` it to bands")
        raise CausalError("type", message, hint)
    terms = [term for parent in parents for term in _terms(parent)]
    is_binary = own.kind == "binary"
    outcome = tree.equals(name, levels[1]) if is_binary else name
    try:
        formula = ModelFormula(outcome, (INTERCEPT, *terms))
        fit = fit_formula(formula, table, "logit" if is_binary else "linear", "classical", None)
        if fit.df < 1:
            message = Message("there are no more rows than coefficients")
            hint = Message("give more rows")
            raise CausalError("no-rows", message, hint)
    except CausalError as error:
        message = Message("in fitting {name:name}, {problem}", name=own.name, problem=error.problem)
        raise CausalError(error.code, message, error.advice) from None
    intercept, *slopes = fit.values.tolist()
    products = (tree.Binary("*", tree.Constant(b), x) for b, x in zip(slopes, terms, strict=True))
    line = _sum([tree.Constant(intercept), *products])
    draw: tree.Expr = tree.Call("Normal", (line, tree.Constant(sqrt(fit.residual / fit.df))))
    if is_binary:
        draw = tree.Call("Bernoulli", (tree.Call("logistic", (line,)),))
        if levels != (0, 1):
            draw = tree.Conditional(tree.Constant(levels[1]), draw, tree.Constant(levels[0]))
    return read_equation(own.name, draw, structural=False)


def _terms(parent: Column) -> list[tree.Expr]:
    name, levels = tree.Name(parent.name), _labels(parent)
    if not levels or levels == (0, 1):
        return [name]
    return [tree.equals(name, level) for level in levels[1:]]


def _sum(terms: list[tree.Expr]) -> tree.Expr:
    """In runs, so that a thousand terms make no deep tree."""
    while len(terms) > 1:
        runs = (terms[start : start + 40] for start in range(0, len(terms), 40))
        terms = [tree.chained("+", run) for run in runs]
    return terms[0]
