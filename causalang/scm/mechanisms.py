"""A variable's mechanism: an equation with random draws, or a table of probabilities.

`read_equation` makes one from the right side of `~` or `:=`, and refuses what could never work.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from operator import is_
from typing import Any

import numpy as np

from causalang.dsl import tree
from causalang.dsl.errors import CausalError, did_you_mean
from causalang.dsl.symbolic import Symbolic, has_symbols, needs_number
from causalang.dsl.unparse import unparse
from causalang.dsl.words import DISTRIBUTIONS, FUNCTIONS
from causalang.expr.coding import distinct_values
from causalang.expr.columns import Texts, numbers
from causalang.expr.contrasts import Level
from causalang.expr.evaluate import Leaf, evaluate, has_leaves, is_function, leaves
from causalang.expr.quantities import QUANTITIES
from causalang.messages import Message
from causalang.messages.names import format_name, format_settings
from causalang.messages.numbers import format_number
from causalang.scm.distributions import FAMILIES, Violation, violations

MAX_CELLS = 2**25  # in any one table, whether written, fitted or made along the way


Levels = tuple[Level, ...]


@dataclass(frozen=True, slots=True)
class Draw(tree.Call):
    """The `index`th distribution in the equation of `owner`: one noise term.

    `fixed` holds its parameters, already checked, where they are constants.
    """

    owner: str = ""
    index: int = 0
    fixed: tuple[Any, ...] = field(default=(), compare=False)

    @property
    def levels(self) -> Levels:
        """Those of a `Choice`."""
        pairs: Any = self.args
        return tuple(pair.left.value for pair in pairs)

    @property
    def has_density(self) -> bool:
        return self.name in FAMILIES and FAMILIES[self.name].scipy is not None

    def parameters(self, leaf: Leaf) -> list[Any]:
        """Their values, which may not be finite in rows where the draw is never used."""
        if self.fixed:
            return list(self.fixed)
        pairs: Any = self.args
        exprs = [pair.right for pair in pairs] if self.name == "Choice" else self.args
        return [numbers(evaluate(expr, leaf, np.False_), expr) for expr in exprs]

    def refusal(self, violation: Violation, row: int = 0) -> CausalError:
        value = np.ravel(violation.values)[min(row, np.size(violation.values) - 1)]
        message = Message(
            "{parameter} in {draw} must be {range}, and is {value}",
            parameter=violation.subject,
            draw=unparse(self),
            range=violation.demand,
            value=format_number(float(value)) if np.isfinite(value) else Message("not finite"),
        )
        hint = Message("correct the number")
        if np.size(violation.values) > 1:
            hint = Message("keep it in range for every unit, with logistic, exp, min or max")
        return CausalError("parameter", message, hint)


@dataclass(frozen=True, eq=False)
class Equation:
    """`name := expr` when `structural`, else `name ~ expr`."""

    name: str
    expr: tree.Expr
    structural: bool
    parents: tuple[str, ...]
    draws: tuple[Draw, ...] = ()
    symbols: tuple[Symbolic, ...] = ()

    @cached_property
    def fixes_units(self) -> bool:
        """Whether it says how one unit would have behaved in another world."""
        return self.structural and not any(map(tree.names_in, self.draws))

    @cached_property
    def has_density(self) -> bool:
        """Whether it holds a continuous draw."""
        return any(draw.has_density for draw in self.draws)

    @cached_property
    def outcomes(self) -> tuple[Level | tree.Name, ...] | None:
        """What its value can be, where that can be read off: levels, and parents passed on."""
        found: list[Any] = []
        pending = [self.expr]
        while pending:
            match part := pending.pop():
                case tree.Conditional(then, _, otherwise):
                    pending += [otherwise, then]
                case tree.Constant(value) if not isinstance(value, Symbolic):
                    found.append(as_level(value))
                case tree.Name():
                    found.append(part)
                case Draw("Choice"):
                    found += part.levels
                case Draw("Bernoulli") | tree.Unary("not"):
                    found += [0, 1]
                case tree.Binary(operator) if operator not in "+-*/^":
                    found += [0, 1]
                case _:
                    return None
        return tuple(dict.fromkeys(found))

    @property
    def levels(self) -> Levels | None:
        """Its levels, where it takes no parent's value to know them."""
        found: Any = self.outcomes
        return None if not found or any(isinstance(x, tree.Name) for x in found) else ordered(found)

    def statements(self) -> Iterator[str]:
        yield f"{format_name(self.name)} {':=' if self.structural else '~'} {unparse(self.expr)}"


@dataclass(frozen=True, eq=False)
class ProbabilityTable:
    """`probabilities` has an axis for each parent, and a last one for the variable's own levels."""

    name: str
    levels: Levels
    parents: tuple[str, ...]
    parent_levels: tuple[Levels, ...]
    probabilities: np.ndarray

    @cached_property
    def fixes_units(self) -> bool:
        """A table of zeros and ones is a function of the parents."""
        return bool((self.probabilities.max(axis=-1) == 1).all())

    @cached_property
    def always_possible(self) -> frozenset[Level]:
        """The levels that have some probability whatever the parents are."""
        least = self.probabilities.reshape(-1, len(self.levels)).min(axis=0)
        return frozenset(level for level, p in zip(self.levels, least, strict=True) if p > 0)

    def rows(self) -> Iterator[tuple[Levels, list[float]]]:
        flat = self.probabilities.reshape(-1, len(self.levels)).tolist()
        return zip(product(*self.parent_levels), flat, strict=True)

    def statements(self) -> Iterator[str]:
        for given, probabilities in self.rows():
            for level, probability in zip(self.levels, probabilities, strict=True):
                yield f"{entry_text(self.name, level, self.parents, given)} = {probability!r}"

    def positions(self, axis: int, values: Iterable[Level]) -> list[int]:
        """Where the values of a parent stand on its axis; -1 for one that has no row."""
        places = {level: place for place, level in enumerate(self.parent_levels[axis])}
        return [places.get(value, -1) for value in values]

    def no_row(self, axis: int, value: Level) -> CausalError:
        name, parent = format_name(self.name), format_name(self.parents[axis])
        message = Message(
            "the table of {name} has no row for {parent} = {value:literal}",
            name=name,
            parent=parent,
            value=value,
        )
        hint = Message(
            "add that row; where {parent} has many values, give {name} a mechanism with ~",
            parent=parent,
            name=name,
        )
        return CausalError("incomplete-table", message, hint)


Mechanism = Equation | ProbabilityTable


def require_numbers(mechanism: Mechanism) -> None:
    if isinstance(mechanism, Equation) and mechanism.symbols:
        with in_mechanism_of(mechanism.name):
            raise needs_number(mechanism.symbols[0])


def entry_text(name: str, level: Level, parents: Sequence[str], given: Sequence[Level]) -> str:
    condition = f" | {assignments(parents, given)}" if parents else ""
    return f"P({assignments([name], [level])}{condition})"


def assignments(names: Sequence[str], values: Sequence[Level]) -> str:
    return format_settings(zip(names, values, strict=True))


def as_level(value: Any) -> Level:
    """One spelling for equal numbers: true and 1.0 are 1."""
    if isinstance(value, str):
        return str(value)
    return int(value) if value % 1 == 0 and abs(value) < 2**53 else float(value)


def snapped(value: Any) -> Any:
    """Takes 0.30000000000000004 for 0.3, so that a computed level equals the written one."""
    if not (isinstance(value, float) or getattr(value, "dtype", None) == np.float64):
        return value
    with np.errstate(over="ignore", invalid="ignore"):
        short = np.round(value, 9)
        return np.where(np.abs(short - value) <= 4e-15 * np.abs(value), short, value)[()]


def ordered(levels: Iterable[Level]) -> Levels:
    """Distinct levels: numbers by size, and texts as they came."""
    distinct: Any = tuple(dict.fromkeys(levels))
    return distinct if any(isinstance(x, str) for x in distinct) else tuple(sorted(distinct))


def column_of(levels: Levels, codes: np.ndarray) -> Any:
    texts: Any = levels
    if isinstance(levels[0], str):
        return Texts(codes, texts)
    return codes if levels == tuple(range(len(levels))) else np.array(levels, float)[codes]


def coded(column: Any) -> tuple[Levels, np.ndarray]:
    """The distinct values of a column, and each row's index among them."""
    values, codes = distinct_values(column)
    return tuple(map(as_level, values)), codes


def as_column(value: Any, size: int) -> Any:
    """A single value as a column; a column as it is."""
    if isinstance(value, str):
        return Texts(np.zeros(size, int), (value,))
    if isinstance(value, Texts):
        return value if value.codes.ndim else Texts(np.full(size, value.codes), value.levels)
    return value if np.ndim(value) else np.full(size, value)


def too_large(name: str, cells: int, hint: Message) -> CausalError:
    message = Message(
        "the table of {name:name} has too many cells; the most is {most:,}",
        name=name,
        most=MAX_CELLS,
    )
    if cells < 1e15:
        message = Message(
            "the table of {name:name} has {n:,} cells; the most is {most:,}",
            name=name,
            n=cells,
            most=MAX_CELLS,
        )
    return CausalError("limit", message, hint)


class in_mechanism_of:
    """Names the variable in an error from its equation."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if not isinstance(error, CausalError):
            return
        name, hint = self.name, error.advice
        if error.code == "not-finite":
            hint = Message("keep the values in range, with min, max or `a if c else b`")
        message = Message(
            "in the mechanism of {name:name}, {problem}", name=name, problem=error.problem
        )
        raise CausalError(error.code, message, hint) from None


def in_order(expr: tree.Expr) -> tree.Expr:
    """The expression with `Normal(sd = 2, mean = 0)` written as `Normal(0, 2)`."""

    def change(call: tree.Expr) -> tree.Expr | None:
        if not isinstance(call, tree.Call) or call.name not in FAMILIES:
            return None
        names = DISTRIBUTIONS[call.name]
        has_names = any(getattr(arg, "operator", "") == "=" for arg in call.args)
        if len(call.args) == len(names) and not (has_names or call.given or call.options):
            return None
        given: dict[str, tree.Expr] = {}
        for place, arg in zip(names, call.args, strict=False):
            match arg:
                case tree.Binary("=", tree.Name(word), value) if word in names:
                    given[word] = value
                case _:
                    given[place] = arg
        if call.given or call.options or not len(given) == len(names) == len(call.args):
            hint = Message("write {code}", code=f"{call.name}({', '.join(names)})")
            raise _misuse(
                Message("{call} does not fit its parameters", call=unparse(call)), hint, call
            )
        args = tuple([in_order(given[word]) for word in names])
        return call if all(map(is_, args, call.args)) else replace(call, args=args)

    return tree.rewrite(expr, change)


def read_equation(name: str, expr: tree.Expr, structural: bool) -> Equation:
    """`expr` is `in_order`, and has its `let` names filled in."""
    draws: dict[object, Draw] = {}
    symbols: dict[Symbolic, None] = {}

    def numbered(part: tree.Expr) -> tree.Expr | None:
        if isinstance(part, tree.Constant) and isinstance(part.value, Symbolic):
            symbols[part.value] = None
        if type(part) in (tree.RuleVariable, tree.Goals):
            raise _misuse(
                Message("{part} cannot stand in a mechanism", part=unparse(part)),
                Message("leave it out"),
                part,
            )
        if not isinstance(part, tree.Call) or is_function(part):
            return None
        # `0 < Normal(0, 1) < 1` holds one draw twice, at one place.
        key = (part.span.start, part.span.end) if part.span.end else id(part)
        if key not in draws:
            args = tuple([tree.rewrite(arg, numbered) for arg in _arguments(part)])
            is_open = any(map(has_leaves, args)) or (symbols and any(map(has_symbols, args)))
            with in_mechanism_of(name):
                fixed = () if is_open else _checked(part.name, args)
            draws[key] = Draw(
                part.name, args, owner=name, index=len(draws), fixed=fixed, span=part.span
            )
        return draws[key]

    body = tree.rewrite(expr, numbered)
    parents = tuple(tree.names_in(body))
    equation = Equation(name, body, structural, parents, (*draws.values(),), (*symbols,))
    _check(equation, expr)
    return equation


def _check(equation: Equation, written: tree.Expr) -> None:
    name = format_name(equation.name)
    if not (equation.structural or equation.draws):
        hint = Message(
            "write {name} ~ Normal({written}, 1), or {name} := {written} for an equation; a "
            "regression is written regress(y ~ x)",
            name=name,
            written=unparse(written),
        )
        raise _misuse(Message("~ is followed by a distribution"), hint, written)
    if isinstance(written, tree.SetOf):
        hint = Message('for a random pick, write Choice("a": 0.5, "b": 0.5)')
        raise _misuse(
            Message("the value of {name} is a number or a text, not a set", name=name),
            hint,
            written,
        )
    outcomes = equation.outcomes if isinstance(written, tree.Conditional) else None
    if len({isinstance(x, str) for x in outcomes or () if type(x) is not tree.Name}) > 1:
        hint = Message("put all its levels in quotes, or none")
        raise _misuse(
            Message("{name} would be a text at times and a number at others", name=name),
            hint,
            written,
        )


@lru_cache(1024)
def _checked(family: str, args: tuple[tree.Expr, ...]) -> tuple[Any, ...]:
    """The values of constant parameters."""
    draw = Draw(family, args)
    fixed = tuple([parameter[()] for parameter in draw.parameters(leaves)])
    for violation in violations(family, fixed):
        raise draw.refusal(violation)
    return fixed


def _arguments(call: tree.Call) -> list[tree.Expr]:
    if call.name not in DISTRIBUTIONS or call.brackets != "()":
        hint = did_you_mean(call.name, [*DISTRIBUTIONS, *FUNCTIONS])
        if call.name in QUANTITIES:
            hint = Message("name its value first: let m = {call}", call=unparse(call))
        hint = hint or Message(
            "the distributions are {distributions:list}", distributions=DISTRIBUTIONS
        )
        message = Message("{name:name} is not a distribution or a function", name=call.name)
        raise CausalError("unknown-name", message, hint, call.span)
    return _choices(call) if call.name == "Choice" else list(call.args)


def _choices(call: tree.Call) -> list[tree.Expr]:
    hint = Message('write each level with its probability: Choice("a": 0.3, "b": 0.7)')
    pairs: dict[Any, tree.Expr] = {}
    for arg in call.args or [call]:
        if call.given or not (isinstance(arg, tree.Binary) and arg.operator == ":"):
            raise _misuse(Message("Choice takes pairs"), hint, arg)
        is_open = has_leaves(arg.left) or has_symbols(arg.left)
        if is_open or isinstance(arg.left, tree.SetOf):
            raise _misuse(Message("a level is a number, or a text in quotes"), hint, arg.left)
        level = as_level(evaluate(arg.left, leaves))
        if level in pairs:
            raise _misuse(
                Message("the level {left} is given twice", left=unparse(arg.left)),
                Message("keep one"),
                arg,
            )
        pairs[level] = tree.Binary(":", tree.Constant(level), arg.right, span=arg.span)
    if len({isinstance(level, str) for level in pairs}) > 1:
        raise _misuse(Message("some levels are texts and some are numbers"), hint, call)
    return list(pairs.values())


def _misuse(message: Message, hint: Message, expr: tree.Expr) -> CausalError:
    return CausalError("arguments", message, hint, expr.span)
