"""Formulas such as `y ~ x + z + x^2`: their terms, their columns, and `fitted` values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from causalang.data.block import RowBlock
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse
from causalang.expr.coding import distinct_values
from causalang.expr.columns import Texts, is_missing
from causalang.messages import Message, Prose
from causalang.stats.design import MAX_COLUMNS, Design, DesignFactor, standardise, term_width
from causalang.stats.glm import WeightedRows, fit_batch, independent_columns, invert, products

MAX_CELLS = 250_000_000  # rows times coefficients
INTERCEPT = tree.Constant(1)
_Levels = dict[float | str, float | str]  # from each stored value to the level as users write it
_TOO_WIDE = Message(
    "each level of a text column takes a coefficient; for a level of each unit, write estimate "
    "ATE(t, y) via fixed_effects with unit = id"
)


@dataclass(frozen=True)
class ModelFormula:
    outcome: tree.Expr
    terms: tuple[tree.Expr, ...]  # with INTERCEPT first, if there is one

    @property
    def has_intercept(self) -> bool:
        return self.terms[0] == INTERCEPT

    @cached_property
    def regressors(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in tree.names_in(term)))

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*tree.names_in(self.outcome), *self.regressors]))


class Coefficient(NamedTuple):
    """`contrast` is the level and its reference, where the term is one categorical variable."""

    label: str
    term: tree.Expr
    contrast: tuple[float | str, float | str] | None = None


class Regressors(NamedTuple):
    """`matrix` has a row for each row of the mask `rows`."""

    matrix: np.ndarray
    coefficients: list[Coefficient]
    rows: np.ndarray


def read_formula(expr: tree.Expr) -> ModelFormula:
    if not (isinstance(expr, tree.Binary) and expr.operator == "~"):
        hint = Message("write the outcome, ~, and the terms joined by +, as in y ~ x + z")
        raise CausalError(
            "arguments", Message("{expr} is not a formula", expr=unparse(expr)), hint, expr.span
        )
    written = list(dict.fromkeys(tree.operands("+", expr.right)))
    for term in written:
        _check_term(term, expr.left)
    terms = [term for term in written if not isinstance(term, tree.Constant)]
    if tree.Constant(0) in written and terms:
        return ModelFormula(expr.left, tuple(terms))
    return ModelFormula(expr.left, (INTERCEPT, *terms))


def _check_term(term: tree.Expr, outcome: tree.Expr) -> None:
    match term:
        case tree.Binary("-", tree.Binary("+"), _) | tree.Binary("-", _, tree.Constant(1)):
            message = Message("a minus sign does not take a term out of a formula")
            hint = Message(
                "write y ~ 0 + x for no intercept; for a difference, `bind` it to a name"
            )
        case tree.Binary("=" | "!=" | "<" | "<=" | ">" | ">=", tree.Binary("+"), _):
            message = Message(
                "{term} compares a whole sum, so it would be a single term", term=unparse(term)
            )
            hint = Message("put the comparison in brackets, as in y ~ x + (z > 0)")
        case tree.Constant(value) if value not in (0, 1):
            message = Message(
                "{term} is the same in every row, so it cannot be a term", term=unparse(term)
            )
            hint = Message("the intercept is there already; write a column's name without quotes")
        case _ if term == outcome:
            message, hint = (
                Message("{term} is on both sides of ~", term=unparse(term)),
                Message("take it off the right side"),
            )
        case _:
            return
    raise CausalError("arguments", message, hint, term.span)


def outcome_of(formula: ModelFormula, block: RowBlock) -> np.ndarray:
    values = block.evaluate(formula.outcome)
    if isinstance(values, Texts):
        name = unparse(formula.outcome)
        hint = Message(
            "name an event, as in ({name} = {level:literal}) ~ x",
            name=name,
            level=values.levels[-1],
        )
        raise CausalError(
            "type", Message("the outcome {name} is a text", name=name), hint, formula.outcome.span
        )
    return values


def event_of(formula: ModelFormula, block: RowBlock) -> np.ndarray:
    """1 for the later of the outcome's two values, 0 for the other, and NaN for a blank."""
    values = block.evaluate(formula.outcome)
    blank = is_missing(values)
    if isinstance(values, Texts):
        values = values.codes
    seen = np.unique(values[~blank])
    if len(seen) != 2:
        name = unparse(formula.outcome)
        message = Message(
            "a propensity needs a treatment with two values, which {name} does not have", name=name
        )
        hint = Message("make two arms first, as in `bind {name} = {name} > 10`", name=name)
        raise CausalError("type", message, hint, formula.outcome.span)
    return np.where(blank, np.nan, values == seen[1])


def regressors(
    formula: ModelFormula, table: DataTable, block: RowBlock, rows: np.ndarray
) -> Regressors:
    """The columns, in those of `rows` that have every term. Levels come from those rows alone."""
    factors = [list(tree.operands("*", term)) for term in formula.terms]
    values = {part: block.evaluate(part, rows) for parts in factors for part in parts}
    for column in values.values():
        rows = rows & ~is_missing(column)
    if not rows.any():
        message = Message("no row has a value for every column of the regression")
        raise CausalError(
            "missing-values", message, Message("`describe` counts the missing values")
        )
    used = _Evaluated(
        values if rows.all() else {p: v[rows] for p, v in values.items()}, int(rows.sum())
    )
    levels = {part: _levels(part, column, table) for part, column in used.columns.items()}
    written = {frozenset(parts) - {INTERCEPT} for parts in factors}
    terms: dict[tree.Expr, tuple[DesignFactor, ...]] = {}
    for term, parts in zip(formula.terms, factors, strict=True):
        if term != INTERCEPT:
            # A category needs no reference level unless the rest of its term is a term too.
            terms[term] = tuple(
                _factor(p, levels[p], frozenset(parts) - {p} in written) for p in parts
            )
        if len(parts) == 1 and levels[term]:
            written.add(frozenset())
    check_size(len(used), formula.has_intercept + sum(map(term_width, terms.values())), _TOO_WIDE)
    coefficients = [Coefficient("intercept", INTERCEPT)]
    for term, its_factors in terms.items():
        coefficients += _coefficients(term, its_factors, levels)
    first = 0 if formula.has_intercept else 1
    matrix = Design.of(list(terms.values())).matrix(used)
    return Regressors(matrix[:, first:], coefficients[first:], rows)


@dataclass(frozen=True)
class _Evaluated:
    """The values of a formula's factors in the rows that it uses."""

    columns: dict[tree.Expr, np.ndarray | Texts]
    height: int

    def __len__(self) -> int:
        return self.height

    def evaluate(self, expr: tree.Expr) -> np.ndarray | Texts:
        return self.columns[expr]


def _levels(expr: tree.Expr, values: np.ndarray | Texts, table: DataTable) -> _Levels:
    """Those of a text or a declared category. Any other column is a number, even if it is coded."""
    if isinstance(values, Texts):
        return {level: level for level in distinct_values(values)[0]}
    if isinstance(expr, tree.Name) and (column := table.column(expr.name)).kind == "categorical":
        return {level: column.label(level) for level in distinct_values(values)[0]}
    return {}


def _factor(expr: tree.Expr, levels: _Levels, has_reference: bool) -> DesignFactor:
    if not levels:
        return DesignFactor(expr, (unparse(expr),))
    own = tuple(levels)[has_reference and len(levels) > 1 :]
    return DesignFactor(
        expr, tuple(unparse(tree.equals(expr, levels[level])) for level in own), own
    )


def _coefficients(
    term: tree.Expr, factors: Sequence[DesignFactor], levels: dict[tree.Expr, _Levels]
) -> list[Coefficient]:
    """One for each of the term's columns, in their order."""
    if not any(factor.levels for factor in factors):
        return [Coefficient(term.name if isinstance(term, tree.Name) else unparse(term), term)]
    if len(factors) == 1:
        (_, labels, own), named = factors[0], levels[term]
        reference = next(iter(named.values()))
        return [
            Coefficient(label, term, (named[level], reference))
            for label, level in zip(labels, own or (), strict=True)
        ]
    choices = (
        [tree.equals(expr, levels[expr][level]) for level in own] if own else [expr]
        for expr, _, own in factors
    )
    return [Coefficient(unparse(tree.chained("*", parts)), term) for parts in product(*choices)]


def check_size(rows: int, width: int, hint: Prose) -> None:
    """Refuses a matrix that is too large to hold whole."""
    if width > MAX_COLUMNS or rows * width > MAX_CELLS:
        message = Message(
            "the model has {width:,} coefficients and {rows:,} rows; the limit is {columns:,} "
            "coefficients, and {cells:,} for the two multiplied",
            width=width,
            rows=rows,
            columns=MAX_COLUMNS,
            cells=MAX_CELLS,
        )
        raise CausalError("limit", message, hint)


@np.errstate(all="ignore")  # the solver refuses what is not finite
def fitted_values(table: DataTable, written: tree.Expr, is_chance: bool = False) -> np.ndarray:
    """A value for each row of the table, or NaN where the fit does not determine one.

    A row that lacks only the outcome is predicted too. A chance comes from a logit.
    """
    formula = read_formula(written)
    block = table.read(formula.names)
    matrix, _, rows = regressors(formula, table, block, np.ones(len(block), bool))
    outcome = (event_of if is_chance else outcome_of)(formula, block)[rows]
    known = ~np.isnan(outcome)
    if not known.any():
        message = Message("no row has a value for the outcome and for every term")
        raise CausalError(
            "missing-values", message, Message("`describe` counts the missing values")
        )
    counts = known * block.weighted()[rows]
    standardise(matrix, counts, formula.has_intercept)
    redundant = _separate_collinear(matrix, counts)
    undetermined = np.abs(matrix[:, redundant]).max(axis=1, initial=0) > 1e-6
    matrix[:, redundant] = 0
    batch = WeightedRows(matrix, np.nan_to_num(outcome), counts)
    predicted = fit_batch(batch, "logit" if is_chance else "identity").mean(matrix)
    result = np.full(len(block), np.nan)
    result[rows] = np.where(undetermined, np.nan, predicted)
    return result


def _separate_collinear(matrix: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Leaves of each nearly collinear column what the others do not explain, so that `year^4` is
    still fitted. Returns the mask of those of which nothing is left in the rows that count."""
    gram = products(matrix, counts)
    collinear = ~independent_columns(gram)
    if collinear.any():
        inverse = invert(gram, ~collinear)
        for _ in range(2):  # the second round takes out the rounding errors of the first
            rest = matrix[:, collinear]
            matrix[:, collinear] = rest - matrix @ (inverse @ ((rest.T * counts) @ matrix).T)
        collinear[collinear] = counts @ matrix[:, collinear] ** 2 < 1e-22 * counts.sum()
    return collinear
