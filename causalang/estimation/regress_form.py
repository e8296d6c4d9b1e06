"""Whether a regression's form fits well enough for a coefficient to be an effect."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from causalang.data.formula import INTERCEPT, ModelFormula
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.estimation.causal_marks import Mark
from causalang.estimation.checks import shift_between
from causalang.estimation.models import FittedModel, design_for, fit, is_category
from causalang.estimation.plan import NO_TERMS, ChosenTerms, Estimate
from causalang.estimation.sample import Range, Reader, Rows, Sample
from causalang.estimation.terms import Target, choose_terms
from causalang.expr.contrasts import Level
from causalang.messages import Message
from causalang.stats.basis import Role
from causalang.stats.design import Design

_MOST_CONTRASTS = 10  # of a category's levels


class _Misfits(NamedTuple):
    """The variables whose effects move, by the rule of `checks`, once the `terms` are added."""

    variables: frozenset[str] = frozenset()
    terms: ChosenTerms = NO_TERMS


def judged_by_form(
    formula: ModelFormula,
    table: DataTable,
    family: str,
    cluster: str | None,
    marks: list[Mark | None],
) -> tuple[list[Mark | None], list[Message]]:
    """A mark is withdrawn where a fuller form gives another effect; the messages say so."""
    variables = {mark.variable for mark in marks if mark and mark.causal and mark.variable}
    found, link = _Misfits(), "logit" if family == "logit" else "identity"
    if variables and formula.has_intercept:
        required = (*formula.regressors, *filter(None, [cluster]))
        sample = Sample.weighted(table, Reader(required, (formula.outcome,), cluster=cluster))
        with suppress(CausalError), np.errstate(all="ignore"):  # too few rows to tell
            found = _misfits(formula, sample, link, variables)
    if not found.variables:
        return marks, []
    reason = Message(
        "Not marked causal: the formula's form does not fit, and adding {terms:and} changes the "
        "effect of {names:names-and}. `estimate` chooses such terms itself.",
        terms=found.terms.words or [Message("a straight line in each variable")],
        names=found.variables,
    )
    withdrawn = (
        m._replace(kind="unknown") if m and m.variable in found.variables else m for m in marks
    )
    return list(withdrawn), [reason]


def _misfits(
    formula: ModelFormula, sample: Sample, link: str, variables: Collection[str]
) -> _Misfits:
    columns = sample.table.columns(formula.regressors)
    codes = {column.name for column in columns if column.kind == "codes"}

    def design_of(terms: Collection[tree.Expr]) -> Design:
        def as_number(part: tree.Expr) -> tree.Expr | None:  # as `regress` takes codes
            is_code = isinstance(part, tree.Name) and part.name in codes
            return tree.Binary("+", part, tree.Constant(0)) if is_code else None

        return design_for(sample, (), [tree.rewrite(term, as_number) for term in terms])

    written = [term for term in formula.terms if term != INTERCEPT]
    lines = [tree.Name(column.name) for column in columns]
    others = design_of([term for term in written if term not in lines])
    held = [partial(_column, others, j) for j in range(1, others.width)]
    roles: dict[str, Role] = dict.fromkeys(codes, "number")
    roles |= {c.name: "shifted" for c in columns if c.name in variables and c.kind == "numeric"}
    target = Target(lambda rows: rows.y, link, held=held)
    chosen = choose_terms(sample, [column.name for column in columns], [target], roles)
    if not chosen.exprs and set(lines) <= set(written):
        return _Misfits()
    seen = sample.sum(lambda rows: Range.of(rows.y))
    between = (0, 1) if link == "identity" else (seen.low, seen.high)
    own, fuller = (
        fit(sample, design_of(terms), target.response, link, between=between)
        for terms in (written, [*written, *lines, *chosen.exprs])
    )
    fuller = replace(fuller, own_inverse=fuller.inverse)

    def moves(name: str, before: Level | None, after: Level) -> bool:
        effects = (_effect(sample, model, name, before, after) for model in (own, fuller))
        return shift_between(sample, *effects).matters

    moved = (n for n in variables if any(moves(n, *pair) for pair in _contrasts(sample, n)))
    return _Misfits(frozenset(moved), chosen)


def _column(design: Design, j: int, rows: Rows) -> np.ndarray:
    return rows.matrix(design)[:, j]


def _contrasts(sample: Sample, name: str) -> Iterator[tuple[Level | None, Level]]:
    """Each level against the first; or, from None, a rise that is small against the range."""
    column = sample.column(name)
    if column.kind == "binary" or (is_category(column) and column.kind != "codes"):
        first, *others = column.levels[: _MOST_CONTRASTS + 1]
        yield from ((first, level) for level in others)
    else:
        seen = sample.sum(lambda rows: Range.of(rows.columns[name]))
        yield None, 1 if column.kind == "codes" else min(1, (seen.high - seen.low) / 10)


def _effect(
    sample: Sample, model: FittedModel, name: str, before: Level | None, after: Level
) -> Estimate:
    """The mean change in the linear predictor."""

    def change(rows: Rows) -> np.ndarray:
        old = rows if before is None else rows.had(name, before)
        new = rows.had(name, rows.columns[name] + after if before is None else after)
        return np.asarray(rows.counts @ (new.matrix(model.design) - old.matrix(model.design)))

    gradient = sample.sum(change) / sample.n
    influence = partial(model.influence, gradient=gradient)
    return Estimate(float(gradient @ model.coefficients), influence, parameters=model.parameters)
