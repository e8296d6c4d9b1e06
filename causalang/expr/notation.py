"""Formulas as text and as LaTeX.

A summed variable whose name is in use already gets a prime, as in the front-door formula
Σ_m P(m | x) Σ_x' P(y | m, x') P(x'). A prime is no part of any plain name, so it cannot clash.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from causalang.dsl import tree
from causalang.dsl.terminal import printable
from causalang.dsl.unparse import unparse
from causalang.expr.formulas import (
    Combination,
    Fixed,
    Formula,
    Item,
    Items,
    Mean,
    Names,
    Probability,
    Product,
    Root,
    Shift,
    Sum,
    ValueOf,
    is_event,
    items_of,
    observations,
    variable_of,
)
from causalang.messages.names import format_literal, format_name

_LeafWriter = Callable[[tree.Expr], str | None]
Primes = Mapping[str, int]

# MathJax, KaTeX and latex2mathml agree on no escape inside \text,
# so these signs are written between its pieces.
_SIGNS = {
    **{sign: "\\" + sign for sign in "_#$%&{}"},
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "|": r"{\vert}",
    "`": r"{\prime}",
}
_SIGN = re.compile("([" + re.escape("".join(_SIGNS)) + "])")
_OPERATORS = {
    "or": (1, r"\text{ or }"),
    "and": (2, r"\text{ and }"),
    "=": (4, "="),
    "!=": (4, r"\neq"),
    "<": (4, r"\lt"),
    "<=": (4, r"\leq"),
    ">": (4, r"\gt"),
    ">=": (4, r"\geq"),
    "in": (4, r"\in"),
    "+": (5, "+"),
    "-": (5, "-"),
    "*": (6, r"\cdot"),
}
_NOT, _MINUS, _ATOM = 3, 7, 8
_GREEK = (  # not prose
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|chi|"
    "psi|omega"
)
_SUBSCRIPTED = re.compile(rf"(?:({_GREEK})|([A-Za-z]))(?:_([A-Za-z0-9]+)|([0-9]+))?")


def _latex_name(text: str) -> str:
    if not (text.isascii() and text.isidentifier() and text[0] != "_"):
        return _verbatim(text)
    return text if len(text) == 1 else r"\mathit{" + text.replace("_", r"\_") + "}"


def _latex_level(value: object) -> str:
    text = format_literal(value)
    if isinstance(value, str):
        return _verbatim(f"“{value}”")
    return text if re.fullmatch(r"-?[0-9.]+", text) else _verbatim(text)


def _latex_brackets(inside: str) -> str:
    return rf"\left( {inside} \right)"


def _latex_expression(expr: tree.Expr, leaf: _LeafWriter, strength: int = 0) -> str:
    """`leaf` writes the parts that it knows, names among them, and gives None for the others."""

    def write(part: tree.Expr, strength: int = 0) -> str:
        return _latex_expression(part, leaf, strength)

    if (known := leaf(expr)) is not None:
        return known
    own = _ATOM
    match expr:
        case tree.Constant(value):
            text = _latex_level(value)
            own = _MINUS if text.startswith("-") else _ATOM
        case tree.Binary("/", left, right):
            own, text = _MINUS, rf"\frac{{{write(left)}}}{{{write(right)}}}"
        case tree.Binary("^", left, right):
            own, text = _MINUS, f"{{{write(left, _ATOM)}}}^{{{write(right)}}}"
        case tree.Binary(operator, left, right):
            own, sign = _OPERATORS[operator]
            text = f"{write(left, own)} {sign} {write(right, own + 1)}"
        case tree.Unary("not", operand):
            own, text = _NOT, r"\text{not } " + write(operand, _ATOM)
        case tree.Unary(_, operand):
            own, text = _MINUS, "-" + write(operand, _MINUS)
        case tree.SetOf(items):
            text = r"\{" + ", ".join(map(write, items)) + r"\}"
        case tree.Conditional():
            then, test, otherwise = (write(part, 1) for part in tree.children(expr))
            own, text = 0, rf"{then} \text{{ if }} {test} \text{{ else }} {otherwise}"
        case tree.Call(called, arguments, given, pair):
            inside = ", ".join(map(write, arguments))
            inside += r" \mid " + ", ".join(map(write, given)) if given else ""
            is_word = pair == "()" and len(called) > 1
            text = (rf"\mathrm{{{called}}}" if is_word else _latex_name(called)) + inside.join(pair)
    return _latex_brackets(text) if own < strength else text


def _verbatim(text: str) -> str:
    pieces = filter(None, _SIGN.split(re.sub(r"\s", " ", printable(text))))
    return "{" + "".join(_SIGNS.get(piece) or rf"\text{{{piece}}}" for piece in pieces) + "}"


class Notation(NamedTuple):
    name: Callable[[str], str]
    level: Callable[[object], str]
    expression: Callable[[tree.Expr, _LeafWriter], str]
    brackets: Callable[[str], str]
    sum: Callable[[list[str]], str]
    bar: str
    times: str
    do: str
    root: str
    fraction: str | None


class _Written:
    """Text that `unparse` copies as it is."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def _text_expression(expr: tree.Expr, leaf: _LeafWriter) -> str:
    def written(part: tree.Expr) -> tree.Expr | None:
        text = leaf(part)
        return None if text is None else tree.Constant(_Written(text))

    return unparse(tree.rewrite(expr, written))


TEXT = Notation(
    name=format_name,
    level=format_literal,
    expression=_text_expression,
    brackets="({})".format,
    sum=lambda names: f"Σ_{names[0]}" if len(names) == 1 else "Σ_{" + ", ".join(names) + "}",
    bar=" | ",
    times=" ",
    do="do",
    root="sqrt({})",
    fraction=None,
)
LATEX = Notation(
    name=_latex_name,
    level=_latex_level,
    expression=_latex_expression,
    brackets=_latex_brackets,
    sum=lambda names: r"\sum_{" + ", ".join(names) + "}",
    bar=r" \mid ",
    times=r" \, ",
    do=r"\mathrm{do}",
    root=r"\sqrt{{{}}}",
    fraction=r"\frac{{{}}}{{{}}}",
)


def write(
    formula: Formula,
    notation: Notation = TEXT,
    events: Mapping[str, tree.Expr] | None = None,
    as_operand: bool = False,
    in_use: Names = frozenset(),
) -> str:
    """`events` are variables that stand for a condition, such as `age > 50`. `as_operand` brackets
    the formula unless it is a single term. `in_use` are names that the text around it has."""
    printer = _Printer(notation, events or {})
    stated = (i for term in observations(formula) for i in items_of(term) if isinstance(i, Fixed))
    taken = formula.free | {item.variable for item in stated if not isinstance(item.value, Shift)}
    text = printer.write(formula, dict.fromkeys(taken | in_use, 0))
    is_single = isinstance(formula, Probability | Mean | Root)
    return notation.brackets(text) if as_operand and not is_single else text


def write_item(item: Item, events: Mapping[str, tree.Expr] | None = None) -> str:
    return _Printer(TEXT, events or {}).item(item, {})


def write_expression(
    expr: tree.Expr, notation: Notation, leaves: Mapping[tree.Expr, str] | None = None
) -> str:
    """An expression or a quantity, with the texts of `leaves` in place of those parts."""

    def leaf(part: tree.Expr) -> str | None:
        if leaves and part in leaves:
            return leaves[part]
        return notation.name(part.name) if isinstance(part, tree.Name) else None

    return notation.expression(expr, leaf)


def latex_in_symbols(formula: tree.Expr) -> str:
    """A formula in symbols, with `beta_1` or `b2` set as a book would."""
    names: dict[tree.Expr, str] = {}
    for name in tree.names_in(formula):
        if found := _SUBSCRIPTED.fullmatch(name):
            greek, letter, *index = found.groups("")
            names[tree.Name(name)] = (letter or "\\" + greek) + f"_{{{''.join(index)}}}" * any(
                index
            )
    return write_expression(formula, LATEX, names)


class _Printer:
    """`primes` holds the names in use, each with the number of primes that it has at that place."""

    def __init__(self, notation: Notation, events: Mapping[str, tree.Expr]) -> None:
        self.notation = notation
        self.events = events
        self.bound: set[str] = set()

    def write(self, formula: Formula, primes: dict[str, int]) -> str:
        notation = self.notation
        match formula:
            case Probability(outcomes, given, do):
                return f"P({self._items(outcomes, primes)}{self._conditions(given, do, primes)})"
            case Mean(expression, given):
                inside = self._expression(expression, {})
                inside += self._conditions(given, frozenset(), primes)
                return f"P({inside})" if is_event(expression) else f"E[{inside}]"
            case ValueOf(expression):
                text = self._expression(expression, primes)
                if is_event(expression):
                    return f"1[{text}]"
                return text if isinstance(expression, tree.Name) else notation.brackets(text)
            case Sum():
                return self._sum(formula, primes)
            case Product():
                return self._quotient(formula, primes)
            case Combination(terms):
                texts = [self._term(weight, part, primes) for weight, part in terms]
                return " ".join(texts).removeprefix("+ ") or "0"
            case Root(body):
                return notation.root.format(self.write(body, primes))

    def _sum(self, formula: Sum, primes: dict[str, int]) -> str:
        outer, outer_bound = {n: primes[n] for n in formula.over & primes.keys()}, self.bound
        primes.update({name: primes.get(name, -1) + 1 for name in formula.over})
        self.bound = outer_bound | formula.over
        sign = self.notation.sum([self._name(name, primes) for name in sorted(formula.over)])
        body = self.write(formula.body, primes)
        for name in formula.over:
            del primes[name]
        primes.update(outer)
        self.bound = outer_bound
        is_loose = isinstance(formula.body, Combination) or self._has_slash(formula.body)
        return f"{sign} {self.notation.brackets(body) if is_loose else body}"

    def _has_slash(self, formula: Formula) -> bool:
        return (
            not self.notation.fraction and isinstance(formula, Product) and bool(formula.divisors)
        )

    def _quotient(self, formula: Product, primes: dict[str, int]) -> str:
        sides = (formula.factors, formula.divisors)
        if not formula.divisors:
            return self._factors(formula.factors, primes)
        texts = [
            self.write(side[0], primes) if len(side) == 1 else self._factors(side, primes)
            for side in sides
        ]
        if self.notation.fraction:
            return self.notation.fraction.format(*texts)
        numerator, denominator = (
            f"({text})"
            if len(side) > 1 or (side and isinstance(side[0], Sum | Combination))
            else text
            for text, side in zip(texts, sides, strict=True)
        )
        return f"{numerator} / {denominator}"

    def _factors(self, factors: tuple[Formula, ...], primes: dict[str, int]) -> str:
        """Sums come last, where one alone needs no brackets to show its reach."""
        ordered = sorted(factors, key=lambda factor: isinstance(factor, Sum))
        several_sums = len(ordered) > 1 and isinstance(ordered[-2], Sum)
        loose = Combination | Sum if several_sums else Combination
        texts = [
            self.notation.brackets(text) if isinstance(factor, loose) else text
            for factor in ordered
            for text in [self.write(factor, primes)]
        ]
        return self.notation.times.join(texts) or "1"

    def _term(self, weight: float, part: Formula, primes: dict[str, int]) -> str:
        text = self.write(part, primes)
        if isinstance(part, Combination) and weight != 1:
            text = self.notation.brackets(text)
        if abs(weight) != 1:
            number = self.notation.level(abs(weight))
            text = number if text == "1" else number + self.notation.times + text
        return f"{'-' if weight < 0 else '+'} {text}"

    def _conditions(self, given: Items, do: Items, primes: Primes) -> str:
        texts = [f"{self.notation.do}({self._items(do, primes)})"] if do else []
        texts += [self._items(given, primes)] if given else []
        return self.notation.bar + ", ".join(texts) if texts else ""

    def _items(self, items: Items, primes: Primes) -> str:
        """What was asked about comes before what is summed over."""
        ordered = sorted(
            items, key=lambda item: (item in self.bound, isinstance(item, str), variable_of(item))
        )
        return ", ".join([self.item(item, primes) for item in ordered])

    def item(self, item: Item, primes: Primes) -> str:
        if self.events and variable_of(item) in self.events:
            return self._expression(self.events[variable_of(item)], {})
        if isinstance(item, str):
            return self._name(item, primes)
        name, value = item
        if isinstance(value, Shift):
            sign = "-" if value.amount < 0 else "+"
            return f"{self._name(name, primes)} {sign} {self.notation.level(abs(value.amount))}"
        return f"{self.notation.name(name)} = {self.notation.level(value)}"

    def _name(self, name: str, primes: Primes) -> str:
        return self.notation.name(name) + "'" * primes.get(name, 0)

    def _expression(self, expr: tree.Expr, primes: Primes) -> str:
        return self.notation.expression(
            expr,
            lambda part: self._name(part.name, primes) if isinstance(part, tree.Name) else None,
        )
