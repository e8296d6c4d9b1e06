"""Operators and functions on whole columns.

A column of numbers or truth values is a numpy array, with NaN for a missing value. A column of
text is `Texts`. Whatever is computed from a missing value is missing too.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from causalang.dsl import tree
from causalang.expr.batched import as_array, look_up
from causalang.expr.contrasts import or_use_codes
from causalang.expr.operators import ARITHMETIC, COMPARISONS, no_finite_value, wrong_type, yes_or_no
from causalang.messages import Message

_YEAR_FIRST = re.compile(
    r"(\d{4})(?:(?:[-/.年m]|-?Q)(\d\d?)月?)?(?:[-/.月](\d\d?)日?)?"
    r"(?:[ T](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?Z?)?"
)


@dataclass(frozen=True, eq=False)
class Texts:
    """A column of text: each row's index in `levels`, or -1 where it is missing."""

    codes: np.ndarray
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Texts":
        return Texts(self.codes[rows], self.levels)

    def recoded(self, levels: tuple[str, ...]) -> np.ndarray:
        """The codes under another list of levels, which holds all of these."""
        position = {level: code for code, level in enumerate(levels)}
        return look_up(np.array([*(position[level] for level in self.levels), -1]), self.codes)


def _logistic(x: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def _round(x: Any, digits: Any = 0) -> Any:
    scale = 10.0 ** np.rint(digits)
    return np.rint(x * scale) / scale


_NUMERIC: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "logistic": _logistic,
    "round": _round,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}


def apply(operator: str, values: list[Any], expr: tree.Expr, rows: Any = None) -> Any:
    if operator in _NUMERIC:
        result = _compute(operator, [numbers(value, expr) for value in values], expr, rows)
    elif operator in COMPARISONS:
        result = _compare(operator, values[0], values[1], expr)
    elif operator == "in":
        result = _member(values[0], values[1], expr)
    elif operator == "missing":
        result = is_missing(values[0])
    elif operator == "coalesce":
        result = reduce(lambda a, b: choose(is_missing(a), b, a, expr), values)
    else:
        result = _logic(operator, values, expr)
    is_single = isinstance(result, np.generic | np.ndarray) and result.ndim == 0
    return result.item() if is_single else result


def numbers(value: Any, expr: tree.Expr) -> np.ndarray:
    """The value as floats, with true as 1."""
    if not isinstance(value, np.ndarray | np.generic | int | float) or (
        isinstance(value, np.ndarray) and value.dtype == object  # a set in each row
    ):
        hint = None
        if isinstance(value, Texts) and value.levels:
            hint = Message(
                "compare a text with one of its levels, as in x = {level:literal}",
                level=value.levels[0],
            )
        raise wrong_type(expr, Message("a number is needed"), hint)
    return as_array(value, float)


def is_missing(value: Any) -> Any:
    if isinstance(value, Texts):
        return value.codes < 0
    if isinstance(value, np.ndarray):
        return np.isnan(value) if value.dtype.kind == "f" else np.zeros(value.shape, bool)
    return np.False_


def rows_where(condition: Any, wanted: bool, expr: tree.Expr, rows: Any = None) -> Any:
    """Those of `rows` in which the condition is known and is as wanted."""
    found = (_truth(condition, expr) == wanted) & ~is_missing(condition)
    return found if rows is None else found & rows


def choose(condition: Any, then: Any, otherwise: Any, expr: tree.Expr) -> Any:
    """`then if condition else otherwise`, row by row."""
    taken, unknown = _truth(condition, expr), is_missing(condition)
    if not (_is_text(then) or _is_text(otherwise)):
        chosen = np.where(taken, numbers(then, expr), numbers(otherwise, expr))
        return _blank(chosen, unknown)
    if not (_is_text(then) and _is_text(otherwise)):
        raise wrong_type(expr, Message("one choice is a text and the other a number"))
    first, second, levels = _on_common_levels(then, otherwise)
    return Texts(np.where(unknown, -1, np.where(taken, first, second)), levels)


def _compute(operator: str, values: list[np.ndarray], expr: tree.Expr, rows: Any) -> Any:
    trouble: list[str] = []
    with np.errstate(all="call", under="ignore", call=lambda kind, _: trouble.append(kind)):
        result = _NUMERIC[operator](*values)
    if trouble:
        bad = reduce(np.logical_and, map(np.isfinite, values), ~np.isfinite(result))
        bad = bad if rows is None else bad & rows
        if bad.any():
            row = int(np.argmax(bad))
            inputs = [float(np.broadcast_to(value, bad.shape).flat[row]) for value in values]
            raise no_finite_value(expr, operator, inputs, row if bad.ndim else None)
    return result


def _compare(operator: str, left: Any, right: Any, expr: tree.Expr) -> Any:
    unknown = is_missing(left) | is_missing(right)
    if not (isinstance(left, Texts) or isinstance(right, Texts)):
        left, right = yes_or_no(left), yes_or_no(right)
    if not (_is_text(left) or _is_text(right)):
        return _blank(COMPARISONS[operator](numbers(left, expr), numbers(right, expr)), unknown)
    column, other = (left, right) if isinstance(left, Texts) else (right, left)
    if not isinstance(column, Texts):
        raise wrong_type(
            expr,
            Message("a number is compared with a text"),
            Message("write the number without quotes"),
        )
    if not isinstance(other, Texts):
        _check_level(column, other, expr, must_occur=operator in ("=", "!="))
        if operator in ("=", "!="):  # at a cost that hardly grows with the number of levels
            return _blank(COMPARISONS[operator](column.codes, column.levels.index(other)), unknown)
    first, second, levels = _on_common_levels(left, right)
    if operator not in ("=", "!="):
        ranks = _ranks_in_time(levels, expr)
        first, second = ranks[first], ranks[second]
    return _blank(COMPARISONS[operator](first, second), unknown)


def _ranks_in_time(levels: tuple[str, ...], expr: tree.Expr) -> np.ndarray:
    """Only dates have a sure order: the alphabet puts high before low, and 10/1 before 9/1."""
    moments = []
    for level in levels:
        if not (found := _YEAR_FIRST.fullmatch(level)):
            hint = Message(
                'write dates with the year first, as "2024-03-01", and numbers without quotes; or '
                "list the levels with `in`"
            )
            raise wrong_type(
                expr, Message("{level:literal} has no place in an order", level=level), hint
            )
        moments.append(tuple(float(part or 0) for part in found.groups()))
    rank = {moment: index for index, moment in enumerate(sorted(set(moments)))}
    return np.array([*(rank[moment] for moment in moments), -1])


def _member(column: Any, members: Any, expr: tree.Expr) -> Any:
    if not isinstance(members, frozenset):
        raise wrong_type(expr, Message("the right side of `in` must be a set, such as {1, 2}"))
    matches = (_compare("=", column, member, expr) == 1 for member in members)
    unknown = is_missing(column)
    return _blank(reduce(np.logical_or, matches, np.zeros_like(unknown)), unknown)


def _logic(operator: str, values: list[Any], expr: tree.Expr) -> Any:
    unknown = reduce(np.logical_or, map(is_missing, values))
    if operator == "not":
        return _blank(~_truth(values[0], expr), unknown)
    # One decisive side settles the row even where the other is missing.
    decisive = operator == "or"
    settled = reduce(np.logical_or, (rows_where(value, decisive, expr) for value in values))
    return _blank(settled == decisive, unknown & ~settled)


def _check_level(column: Texts, level: Any, expr: tree.Expr, must_occur: bool) -> None:
    if isinstance(level, str) and (level in column.levels or not must_occur):
        return
    hint = Message("the levels are {levels:levels}", levels=column.levels)
    if not isinstance(level, str):
        hint = or_use_codes(hint)
    raise wrong_type(expr, Message("{level:literal} is not a level", level=level), hint)


def _on_common_levels(left: Any, right: Any) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    first, second = (v if isinstance(v, Texts) else Texts(np.array(0), (v,)) for v in (left, right))
    levels = tuple(sorted({*first.levels, *second.levels}))
    return first.recoded(levels), second.recoded(levels), levels


def _is_text(value: Any) -> bool:
    return isinstance(value, Texts | str)


def _truth(value: Any, expr: tree.Expr) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == bool:
        return value
    return numbers(value, expr) != 0


def _blank(values: Any, unknown: Any) -> Any:
    return np.where(unknown, np.nan, values) if unknown.any() else values
