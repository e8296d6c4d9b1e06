"""The one expression evaluator, for single values and for whole columns.

A single value is a number, a truth value, a text, a frozenset or a list. A column is a numpy array
or `Texts`; see `columns`, which is loaded only when one turns up.
"""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Bounds, Listing, Uncertain
from causalang.dsl.symbolic import Symbolic
from causalang.dsl.unparse import unparse
from causalang.dsl.words import FUNCTIONS
from causalang.expr import algebra, columns
from causalang.expr.operators import ARITHMETIC, COMPARISONS, no_finite_value, wrong_type, yes_or_no
from causalang.messages import Message, Prose
from causalang.messages.names import format_literal

Leaf = Callable[[Any], Any]
"""Gives the value of a name, a rule variable, or a call that is not one of `FUNCTIONS`."""

MAX_SET_DEPTH = 4  # each level can double the text of a set

_SINGLE = (int, float, str, Symbolic, frozenset, list, dict, Listing, type(None))
_LEAVES = (tree.Name, tree.RuleVariable, tree.Goals, tree.Call)
_LARGEST_EXACT = 2**63
_ROUNDING = 1e-13  # fractions this close are equal, so that 0.1 + 0.2 = 0.3


def evaluate(expr: tree.Expr, leaf: Leaf, rows: Any = None) -> Any:
    """The value of `expr`. A result that is not finite, such as `log(0)`, is an error.

    `rows` marks the rows of a column whose value counts, so that `log(x) if x > 0 else 0` has no
    error in the rows that take the other branch.
    """
    if isinstance(expr, tree.Name):
        return leaf(expr)
    match expr:
        case tree.Constant():
            return expr.value
        case tree.Binary(operator, left, right):
            if operator in ("and", "or"):
                return _connective(expr, leaf, rows)
            if operator in ("~", ":"):
                problem = Message("{operator} has no meaning here", operator=operator)
                raise wrong_type(expr, problem)
            return apply(
                operator, [evaluate(left, leaf, rows), evaluate(right, leaf, rows)], expr, rows
            )
        case tree.Unary(operator, operand):
            value = evaluate(operand, leaf, rows)
            return apply(operator, [value] if operator == "not" else [0, value], expr, rows)
        case tree.Conditional():
            return _conditional(expr, leaf, rows)
        case tree.SetOf(items):
            return _set_of([evaluate(item, leaf, rows) for item in items], expr)
        case tree.Call() if is_function(expr):
            _check_arguments(expr)
            return apply(expr.name, [evaluate(arg, leaf, rows) for arg in expr.args], expr, rows)
    return leaf(expr)


def is_function(expr: tree.Expr) -> bool:
    return isinstance(expr, tree.Call) and expr.name in FUNCTIONS and expr.brackets == "()"


def leaves(expr: tree.Expr) -> Iterable[tree.Expr]:
    """The parts that `evaluate` hands to its `leaf`, in the order written."""
    if isinstance(expr, _LEAVES) and not is_function(expr):
        yield expr
    else:
        for child in tree.children(expr):
            yield from leaves(child)


def has_leaves(expr: tree.Expr) -> bool:
    """Whether its value rests on anything but constants."""
    return type(expr) is not tree.Constant and any(True for _ in leaves(expr))


def apply(operator: str, values: list[Any], expr: tree.Expr, rows: Any = None) -> Any:
    """One operator or function on values; `expr` is what an error points at."""
    if operator in ("se", "low", "high"):
        if not isinstance(values[0], Uncertain if operator == "se" else Uncertain | Bounds):
            raise wrong_type(
                expr,
                Message("{operator} takes an estimate", operator=operator),
                Message("write {usage}", usage=f"{operator}(estimate Q)"),
            )
        return getattr(values[0], operator)
    if Symbolic in map(type, values):
        return algebra.apply(operator, values, expr)
    if operator not in FUNCTIONS and all(isinstance(value, _SINGLE) for value in values):
        return _apply_to_single(operator, values, expr)
    return columns.apply(operator, values, expr, rows)


def _apply_to_single(operator: str, values: list[Any], expr: tree.Expr) -> Any:
    if operator == "not":
        return not _truth(values[0], expr)
    left, right = values
    if operator == "in":
        if not isinstance(right, frozenset | list | Listing):
            raise wrong_type(expr, Message("the right side of `in` must be a set or a list"))
        if isinstance(left, list | dict) and not isinstance(right, list):
            raise wrong_type(expr, Message("a table cannot be a member of a set"))
        # One name stands for its one-element set, as in `age in backdoor(t, y)`.
        as_set = isinstance(left, str) and isinstance(right, Listing)
        return (as_set and frozenset([left]) in right) or _comparable(left) in right
    if operator in COMPARISONS:
        return _compare(operator, _comparable(left), _comparable(right), expr)
    for value in values:
        if not isinstance(value, int | float):
            raise wrong_type(
                expr,
                Message(
                    "{operator} needs numbers, not {value}",
                    operator=operator,
                    value=_describe(value),
                ),
            )
    try:
        result = math.pow(left, right) if operator == "^" else ARITHMETIC[operator](left, right)
        if abs(result) <= sys.float_info.max:
            return result if abs(result) < _LARGEST_EXACT else float(result)
    except (ArithmeticError, ValueError):
        pass
    raise no_finite_value(expr, operator, values)


def _comparable(value: Any) -> Any:
    """Lists of sets are in no special order, so they compare as sets of sets."""
    return frozenset(value) if isinstance(value, Listing) else value


def _compare(operator: str, left: Any, right: Any, expr: tree.Expr) -> bool:
    if isinstance(left, int | float) or isinstance(right, int | float):
        left, right = yes_or_no(left), yes_or_no(right)
    sorts = (int | float, str, frozenset, list | dict if operator in ("=", "!=") else ())
    if not any(isinstance(left, sort) and isinstance(right, sort) for sort in sorts):
        raise wrong_type(
            expr,
            Message(
                "cannot compare {left} with {right}", left=_describe(left), right=_describe(right)
            ),
        )
    if isinstance(left, int | float) and (left % 1 or right % 1):
        right = left if abs(left - right) <= _ROUNDING * abs(left) < math.inf else right
    return bool(COMPARISONS[operator](left, right))


def _describe(value: Any) -> Prose:
    if value is None:
        return Message("an answer that has no value")
    return Message("a table") if isinstance(value, list | dict | Listing) else format_literal(value)


def _truth(value: Any, expr: tree.Expr) -> bool:
    if not isinstance(value, int | float):
        raise wrong_type(expr, Message("{value} is neither true nor false", value=_describe(value)))
    return bool(value)


def _set_of(members: list[Any], expr: tree.Expr) -> frozenset[Any]:
    if not all(isinstance(member, int | float | str | frozenset) for member in members):
        raise wrong_type(expr, Message("a set holds names, numbers, texts or sets"))
    inner = members
    for _ in range(MAX_SET_DEPTH - 1):
        inner = list(frozenset().union(*[item for item in inner if isinstance(item, frozenset)]))
    if any(isinstance(item, frozenset) for item in inner):
        message = Message("sets are nested more than {most} deep", most=MAX_SET_DEPTH)
        hint = Message("do not put each set inside another, again and again")
        raise CausalError("limit", message, hint, expr.span)
    return frozenset(members)


def _connective(expr: tree.Binary, leaf: Leaf, rows: Any) -> Any:
    left = evaluate(expr.left, leaf, rows)
    decisive = expr.operator == "or"
    if isinstance(left, _SINGLE):
        if _truth(left, expr.left) == decisive:
            return decisive
        right = evaluate(expr.right, leaf, rows)
        if isinstance(right, _SINGLE):
            return _truth(right, expr.right)
        return apply(expr.operator, [left, right], expr, rows)
    undecided = columns.rows_where(left, not decisive, expr.left, rows)
    return apply(expr.operator, [left, evaluate(expr.right, leaf, undecided)], expr, rows)


def _conditional(expr: tree.Conditional, leaf: Leaf, rows: Any) -> Any:
    condition = evaluate(expr.condition, leaf, rows)
    if isinstance(condition, _SINGLE):
        branch = expr.then if _truth(condition, expr.condition) else expr.otherwise
        return evaluate(branch, leaf, rows)
    then, otherwise = (
        evaluate(branch, leaf, columns.rows_where(condition, taken, expr.condition, rows))
        for branch, taken in ((expr.then, True), (expr.otherwise, False))
    )
    return columns.choose(condition, then, otherwise, expr)


def _check_arguments(call: tree.Call) -> None:
    least, most = FUNCTIONS[call.name]
    if not call.given and least <= len(call.args) <= (most or len(call.args)):
        return
    known = {"name": call.name, "least": least, "call": unparse(call)}
    if most is None:
        message = Message("{name} takes {least} or more arguments: {call}", **known)
    elif most > least:
        message = Message("{name} takes {least} or {most} arguments: {call}", most=most, **known)
    else:
        message = Message("{name} takes {least:# argument|# arguments}: {call}", **known)
    raise CausalError(
        "arguments", message, Message("`help expressions` lists the functions"), call.span
    )
