"""The syntax tree. Nodes are immutable, and equal when they say the same, wherever they stand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from operator import is_
from typing import Any, Literal

from causalang.dsl.source import NOWHERE, Span
from causalang.dsl.words import QUERY_OPTIONS


@dataclass(frozen=True, slots=True)
class Node:
    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


class Expr(Node):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Name(Expr):
    name: str


@dataclass(frozen=True, slots=True)
class Constant(Expr):
    """A number or a quoted text; once `let` names are filled in, any value."""

    value: Any


@dataclass(frozen=True, slots=True)
class RuleVariable(Expr):
    """`?x`, with the name `x`; or `_`, with the name `_`."""

    name: str


@dataclass(frozen=True, slots=True)
class SetOf(Expr):
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Unary(Expr):
    operator: str  # "-" or "not"
    operand: Expr


@dataclass(frozen=True, slots=True)
class Binary(Expr):
    """`operator` is one of `+ - * / ^ = != < <= > >= in and or`; `==` is read as `=`.

    Inside brackets it may also be `~` (`regress(y ~ x)`) or `:` (`Choice(1: 0.5)`).
    """

    operator: str
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Conditional(Expr):
    then: Expr
    condition: Expr
    otherwise: Expr


@dataclass(frozen=True, slots=True)
class Option(Node):
    name: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Call(Expr):
    """`name(args | given) via method with options`.

    Functions, questions, predicates and distributions are all calls. `E[y]` and `y[x = 0]` have
    the brackets `[]`. A verb has none: `repeat 5: Q` is a call with the arguments 5 and Q.
    `given` is None where there is no `|`.
    """

    name: str
    args: tuple[Expr, ...] = ()
    given: tuple[Expr, ...] | None = None
    brackets: Literal["()", "[]", ""] = "()"
    via: Name | None = None
    options: tuple[Option, ...] = ()


@dataclass(frozen=True, slots=True)
class Goals(Expr):
    """A rule query: several goals, or one that has rule variables."""

    items: tuple[Expr, ...]


class Statement(Node):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Ask(Statement):
    """A question or an assert. Every other statement is a declaration."""

    expr: Expr


@dataclass(frozen=True, slots=True)
class Edges(Statement):
    """`names` are all the variables written, in order; `directed` are (cause, effect) pairs."""

    names: tuple[str, ...]
    directed: tuple[tuple[str, str], ...]
    bidirected: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Variables(Statement):
    """`var`, `latent` or `selected`, each name with its type if it has one."""

    word: str
    typed: tuple[tuple[Name, str | None], ...]


@dataclass(frozen=True, slots=True)
class Symbols(Statement):
    names: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class Let(Statement):
    name: Name
    value: Expr


@dataclass(frozen=True, slots=True)
class RemoveEdges(Statement):
    edges: Edges


@dataclass(frozen=True, slots=True)
class RemoveVariables(Statement):
    names: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class RemovePredicate(Statement):
    name: Name
    arity: int


@dataclass(frozen=True, slots=True)
class RemoveFact(Statement):
    fact: Call


@dataclass(frozen=True, slots=True)
class NewModel(Statement):
    name: Name
    original: Name | None = None


@dataclass(frozen=True, slots=True)
class UseModel(Statement):
    name: Name


@dataclass(frozen=True, slots=True)
class Include(Statement):
    path: Constant


@dataclass(frozen=True, slots=True)
class Import(Statement):
    path: Constant
    options: tuple[Option, ...] = ()


@dataclass(frozen=True, slots=True)
class TypedTable(Node):
    """The lines between triple quotes."""

    text: str


@dataclass(frozen=True, slots=True)
class Data(Statement):
    path: Constant | TypedTable
    options: tuple[Option, ...] = ()


@dataclass(frozen=True, slots=True)
class Bind(Statement):
    name: Name
    value: Expr


@dataclass(frozen=True, slots=True)
class Keep(Statement):
    conditions: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Simulate(Statement):
    size: Expr
    options: tuple[Option, ...] = ()


@dataclass(frozen=True, slots=True)
class Fit(Statement):
    options: tuple[Option, ...] = ()


@dataclass(frozen=True, slots=True)
class Define(Statement):
    """`name ~ value`, or `name := value` when `structural`."""

    name: Name
    value: Expr
    structural: bool


@dataclass(frozen=True, slots=True)
class TableEntry(Statement):
    """`P(y = 1 | x = 0) = value`, where `event` is the call of P."""

    event: Call
    value: Expr


@dataclass(frozen=True, slots=True)
class Clause(Statement):
    """A rule, or a fact when the body is empty."""

    head: Call
    body: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Never(Statement):
    """A standing constraint: the goals have no solution. Or else it `removes` that constraint."""

    body: tuple[Expr, ...]
    removes: bool = False


@dataclass(frozen=True, slots=True)
class EdgeRule(Statement):
    """`tail -> head :- body`, or the same with `<->`."""

    tail: Expr
    head: Expr
    bidirected: bool
    body: tuple[Expr, ...]
    removes: bool = False


def declarations(statements: Iterable[Statement]) -> list[Statement]:
    return [statement for statement in statements if not isinstance(statement, Ask)]


_ATOMS = frozenset([Name, Constant])


def children(expr: Expr) -> tuple[Expr, ...]:
    if type(expr) in _ATOMS:  # as most parts are
        return ()
    match expr:
        case Binary():
            return (expr.left, expr.right)
        case Call():
            if not (expr.given or expr.options):
                return expr.args
            return (*expr.args, *(expr.given or ()), *[option.value for option in expr.options])
        case Unary():
            return (expr.operand,)
        case SetOf() | Goals():
            return expr.items
        case Conditional():
            return (expr.then, expr.condition, expr.otherwise)
    return ()


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and all its parts, in the order written."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in _ATOMS:
            pending += children(node)[::-1]


def names_in(expr: Expr) -> list[str]:
    """The distinct bare names in an expression, in the order written."""
    if isinstance(expr, Name):
        return [expr.name]
    return list({node.name: None for node in walk(expr) if isinstance(node, Name)})


def has_options(expr: Expr) -> bool:
    """Whether any call in it has a `with`."""
    parts = [expr]
    for part in parts:
        if type(part) not in _ATOMS:
            if isinstance(part, Call) and part.options:
                return True
            parts += children(part)
    return False


def has_rule_variables(expr: Expr) -> bool:
    """Those of an option that holds a query of its own do not count."""
    if type(expr) in _ATOMS:
        return False
    if isinstance(expr, Call) and expr.options:
        expr = replace(expr, options=tuple(o for o in expr.options if o.name not in QUERY_OPTIONS))
    return isinstance(expr, RuleVariable) or any(map(has_rule_variables, children(expr)))


def as_query(expr: Expr) -> Expr:
    """A goal with a rule variable in it is a query."""
    if isinstance(expr, Call) and expr.name in ("why", "assert") and expr.args:
        return replace(expr, args=(as_query(expr.args[0]),))
    if has_rule_variables(expr) and not isinstance(expr, Goals):
        return Goals((expr,), span=expr.span)
    return expr


def rewrite(expr: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """The expression with each outermost part that `change` has a replacement for replaced.

    Parts with no replacement in them are shared, not copied.
    """
    changed = change(expr)
    if changed is not None:
        return changed
    if type(expr) in _ATOMS or not (old := children(expr)):
        return expr
    new = tuple([rewrite(part, change) for part in old])
    return expr if all(map(is_, old, new)) else with_children(expr, new)


def with_children(expr: Expr, parts: tuple[Expr, ...]) -> Expr:
    match expr:
        case Binary():
            return Binary(expr.operator, *parts, span=expr.span)
        case Call():
            if type(expr) is Call and not expr.options:  # `replace` takes several times as long
                cut = len(expr.args)
                given = expr.given and parts[cut:]
                return Call(expr.name, parts[:cut], given, expr.brackets, expr.via, span=expr.span)
            rest = iter(parts)
            args = tuple(islice(rest, len(expr.args)))
            given = expr.given and tuple(islice(rest, len(expr.given)))
            options = tuple(replace(option, value=next(rest)) for option in expr.options)
            return replace(expr, args=args, given=given, options=options)
        case Unary():
            return Unary(expr.operator, parts[0], span=expr.span)
        case SetOf() | Goals():
            return type(expr)(parts, span=expr.span)
    return Conditional(*parts, span=expr.span)


def equals(expr: Expr, level: Any) -> Binary:
    return Binary("=", expr, Constant(level))


def chained(operator: str, parts: Iterable[Expr]) -> Expr:
    """`a + b + c`, from one or more parts. Very many conditions are halved, to stay shallow."""
    parts = list(parts)
    if operator in ("and", "or") and len(parts) > 32:
        half = len(parts) // 2
        return Binary(operator, chained(operator, parts[:half]), chained(operator, parts[half:]))
    return reduce(lambda left, right: Binary(operator, left, right), parts)


def operands(operator: str, expr: Expr) -> Iterator[Expr]:
    """The parts of `a + b + c`, however they are bracketed."""
    if isinstance(expr, Binary) and expr.operator == operator:
        yield from operands(operator, expr.left)
        yield from operands(operator, expr.right)
    else:
        yield expr
