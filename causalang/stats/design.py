"""Design matrices: an intercept, then the columns of each term."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from causalang.dsl import tree
from causalang.expr.batched import empty
from causalang.expr.columns import Texts, numbers
from causalang.messages import Message, Prose

MAX_COLUMNS = 2_000


class Columns(Protocol):
    """Some rows, on which expressions of their columns can be evaluated."""

    def __len__(self) -> int: ...

    def evaluate(self, expr: tree.Expr) -> np.ndarray | Texts: ...


class DesignFactor(NamedTuple):
    """A number; or, with `levels`, an indicator for each of them."""

    expr: tree.Expr
    labels: tuple[str, ...]
    levels: tuple[float | str, ...] | None = None

    def values(self, rows: Columns) -> np.ndarray:
        """A row for each label."""
        column = rows.evaluate(self.expr)
        if self.levels is None:
            return numbers(column, self.expr)[None]
        if isinstance(column, Texts):
            code_of = {level: code for code, level in enumerate(column.levels)}
            return np.array([code_of[str(level)] for level in self.levels])[:, None] == column.codes
        return np.array(self.levels)[:, None] == column


def term_width(term: Sequence[DesignFactor]) -> int:
    return prod(len(factor.labels) for factor in term)


@dataclass(frozen=True, eq=False)
class Design:
    """Each term is a product of factors. `centre` is taken off each column."""

    terms: tuple[tuple[DesignFactor, ...], ...]
    centre: np.ndarray

    @staticmethod
    def of(terms: Sequence[tuple[DesignFactor, ...]], typical: Columns | None = None) -> "Design":
        """Numbers are centred on their medians in the `typical` rows, if those are given, so that
        large means cost no digits."""
        widths = [term_width(term) for term in terms]
        design = Design(tuple(terms), np.zeros(1 + sum(widths)))
        if typical is None:
            return design
        is_number = [any(factor.levels is None for factor in term) for term in terms]
        medians = np.sort(design.matrix(typical), axis=0)[len(typical) // 2]
        return replace(design, centre=medians * np.repeat([0, *is_number], [1, *widths]))

    @property
    def width(self) -> int:
        return len(self.centre)

    @cached_property
    def is_plain(self) -> bool:
        """Whether each term is a column as it stands."""
        factors = [factor for term in self.terms for factor in term]
        are_named = all(isinstance(f.expr, tree.Name) and f.levels is None for f in factors)
        return are_named and len(factors) == len(self.terms)

    @property
    def labels(self) -> list[Prose]:
        products = (product(*(factor.labels for factor in term)) for term in self.terms)
        return [
            Message("the intercept"),
            *(" * ".join(parts) for each in products for parts in each),
        ]

    def beside(self, other: "Design") -> "Design":
        """These columns, then the other's after its intercept."""
        return Design(self.terms + other.terms, np.concatenate([self.centre, other.centre[1:]]))

    def variables(self, columns: np.ndarray) -> list[str]:
        """The variables that a mask of columns is made from."""
        owners = np.repeat(np.arange(len(self.terms)), [term_width(term) for term in self.terms])
        factors = (factor for owner in owners[columns[1:]] for factor in self.terms[owner])
        return list(dict.fromkeys(name for f in factors for name in tree.names_in(f.expr)))

    def matrix(self, rows: Columns) -> np.ndarray:
        """Some of its columns may be combinations of others; the solver leaves those out."""
        terms = [[factor.values(rows) for factor in term] for term in self.terms]
        columns = empty((self.width, len(rows)), [self.centre, *chain.from_iterable(terms)])
        columns[0], start = 1, 1
        for values, *others in terms:
            for factor in others:
                values = (values[:, None] * factor).reshape(-1, len(rows))
            part = slice(start, start + len(values))
            np.subtract(values, self.centre[part, None], out=columns[part])
            start = part.stop
        return columns.T


def standardise(matrix: np.ndarray, weights: np.ndarray, has_intercept: bool) -> np.ndarray:
    """Centres and scales the columns in place, so that `year + year^2` loses no digits and no
    square overflows. Returns the matrix that turns coefficients back."""
    centres = weights @ matrix / weights.sum() * has_intercept
    centres[0] = 0
    matrix -= centres
    scales = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    scales[scales == 0] = 1
    matrix /= scales
    back = np.eye(len(scales)) / scales
    back[0] -= centres / scales
    return back
