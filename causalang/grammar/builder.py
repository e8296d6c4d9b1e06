"""Builds the syntax tree as the parser reduces each rule of the grammar."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any

from causalang.dsl import tree
from causalang.dsl.errors import CausalError, Correction, did_you_mean, syntax_error
from causalang.dsl.source import Source, Span
from causalang.dsl.unparse import unparse
from causalang.dsl.words import FUNCTIONS, TYPES, WRAPPERS
from causalang.grammar.tokenizer import Token
from causalang.messages import Message
from causalang.messages.names import format_name

_LONGEST_CHAIN = 40

ARROWS_IN_RULES = Message(
    "a goal reads an arrow as edge(?a, ?b), and a rule adds arrows as in ?a -> ?b :- later(?b, ?a)"
)


@dataclass(slots=True)
class Subject:
    """`a, b | c`, before it is known what stands round it."""

    items: tuple[tree.Expr, ...]
    given: tuple[tree.Expr, ...] | None = None


@dataclass(slots=True)
class ViaAndWith:
    via: tree.Name | None
    options: tuple[tree.Option, ...]
    span: Span


class ExpressionBuilder:
    """Each public method is named after a rule, and takes that rule's parts."""

    source: Source

    def span(self, first: Token, last: Token | None = None) -> Span:
        return Span(self.source, first.start_pos, (first if last is None else last).end_pos)

    def name(self, parts: list[Token]) -> tree.Name:
        return tree.Name(str(parts[0]), span=self.span(parts[0]))

    def text(self, parts: list[Token]) -> tree.Constant:
        return tree.Constant(str(parts[0]), span=self.span(parts[0]))

    def rule_variable(self, parts: list[Token]) -> tree.RuleVariable:
        return tree.RuleVariable(str(parts[0]), span=self.span(parts[0]))

    def number(self, parts: list[Token]) -> tree.Constant:
        digits, span = str(parts[0]), self.span(parts[0])
        value = int(digits) if digits.isdecimal() and len(digits) < 19 else float(digits)
        if not math.isfinite(value):
            raise syntax_error(
                Message("this number is too large"), Message("numbers go up to 1e308"), span
            )
        return tree.Constant(value, span=span)

    def set(self, parts: list[Any]) -> tree.SetOf:
        return tree.SetOf(tuple(parts[1:-1]), span=self.span(parts[0], parts[-1]))

    def group(self, parts: list[Any]) -> tree.Expr:
        return replace(as_one(parts[1]), span=self.span(parts[0], parts[2]))

    def call(self, parts: list[Any]) -> tree.Call:
        name, opener, *inside, closer = parts
        subject = inside[0] if inside else Subject(())
        clauses = inside[1] if len(inside) > 1 else None
        bare_name = _supposes(name, subject.items)
        if clauses and (taken := _attach_to_last(subject, clauses, bare_name)):
            subject, clauses = taken, None
        span = self.span(name, closer)
        call = tree.Call(
            str(name), subject.items, subject.given, "()" if opener == "(" else "[]", span=span
        )
        return _with_clauses(call, clauses) if clauses else call

    def items(self, parts: list[tree.Expr]) -> Subject:
        return Subject(tuple(parts))

    def given(self, parts: list[Subject]) -> Subject:
        return Subject(parts[0].items, parts[1].items)

    def independence(self, parts: list[Subject]) -> Subject:
        """`x ⊥ y | z`. Its commas would swallow other goals, so those are refused."""
        for side in parts:
            for item in side.items:
                is_goal = isinstance(item, tree.Call) and item.brackets != "[]"
                if (is_goal and len(side.items) > 1) or _is_logical(item):
                    hint = Message("put it in brackets, as in: not (x ⊥ y | z)")
                    raise syntax_error(Message("⊥ must be a whole question"), hint, item.span)
        sides = tuple(
            rest[0] if len(rest) == 1 else tree.SetOf(rest, span=rest[0].span.to(rest[-1].span))
            for rest in (parts[0].items, parts[1].items)
        )
        given = parts[2].items if len(parts) > 2 else None
        span = sides[0].span.to(parts[-1].items[-1].span)
        return Subject((tree.Call("dsep", sides, given, span=span),))

    def verb(self, parts: list[Any]) -> Subject:
        word, span = str(parts[0]), self.span(parts[0])
        operands: tuple[tree.Expr, ...] = ()
        if len(parts) > 1:
            operand = as_one(parts[1])
            operands, span = (operand,), span.to(operand.span)
            if word in ("estimate", "sensitivity") and _is_comparison(operand):
                raise _needs_brackets(word, operand, span)
        return Subject((tree.Call(word, operands, brackets="", span=span),))

    def items_then_verb(self, parts: list[Any]) -> Subject:
        """As in `supposing(edge(a, b), estimate ATE(t, y))`."""
        return Subject((*parts[:-2], *self.verb(parts[-2:]).items))

    def repeat(self, parts: list[Any]) -> Subject:
        word, count, *options, subject = parts
        question = as_one(subject)
        span = self.span(word).to(question.span)
        own = options[0] if options else ()
        return Subject((tree.Call("repeat", (count, question), None, "", None, own, span=span),))

    def with_clauses(self, parts: list[Any]) -> Subject:
        subject, clauses = parts
        taken = _attach_to_last(subject, clauses, bare_name=True)
        if taken is None and not clauses.via and any(map(tree.has_rule_variables, subject.items)):
            # A query with no call in it: its options go on a call with no name.
            carrier = _with_clauses(tree.Call("", span=clauses.span), clauses)
            taken = Subject((*subject.items, carrier))
        if taken is None:
            hint = Message("they follow a question, as in: estimate ATE(t, y) via ipw")
            raise syntax_error(
                Message("`via` and `with` have no question here"), hint, clauses.span
            )
        return taken

    def clauses(self, parts: list[Any]) -> ViaAndWith:
        via = next((part for part in parts if isinstance(part, tree.Name)), None)
        options = next((part for part in parts if isinstance(part, tuple)), ())
        return ViaAndWith(
            via, options, max((n.span for n in (via, *options) if n), key=lambda s: s.end)
        )

    def via(self, parts: list[tree.Name]) -> tree.Name:
        return parts[0]

    def options(self, parts: list[tree.Option]) -> tuple[tree.Option, ...]:
        return tuple(parts)

    def option(self, parts: list[Any]) -> tree.Option:
        name, _, value = parts
        return tree.Option(name.name, value, span=name.span.to(value.span))

    def conditional(self, parts: list[tree.Expr]) -> tree.Conditional:
        return tree.Conditional(*parts, span=parts[0].span.to(parts[2].span))

    def negation(self, parts: list[Any]) -> tree.Unary:
        return tree.Unary("not", parts[1], span=self.span(parts[0]).to(parts[1].span))

    def minus(self, parts: list[Any]) -> tree.Expr:
        sign, operand = parts
        span = self.span(sign).to(operand.span)
        if isinstance(operand, tree.Constant) and not isinstance(operand.value, str):
            return tree.Constant(-operand.value, span=span)
        return tree.Unary("-", operand, span=span)

    def power(self, parts: list[tree.Expr]) -> tree.Expr:
        return _binary("^", *parts)

    def modelled_by(self, parts: list[tree.Expr]) -> tree.Expr:
        return _binary("~", *parts)

    def pair(self, parts: list[tree.Expr]) -> tree.Expr:
        return _binary(":", *parts)

    def comparison(self, parts: list[Any]) -> tree.Expr:
        """`0 < x < 1` means `0 < x and x < 1`."""
        steps = (_compared(*parts[i : i + 3]) for i in range(0, len(parts) - 1, 2))
        return reduce(lambda left, right: _binary("and", left, right), steps)

    def product(self, parts: list[Any]) -> tree.Expr:
        result: tree.Expr = parts[0]
        for at in range(1, len(parts), 2):
            result = _binary(str(parts[at]), result, parts[at + 1])
        return result

    def sum(self, parts: list[Any]) -> tree.Expr:
        """Long sums are cut into runs, so that a thousand terms make no deep tree."""
        if len(parts) < 2 * _LONGEST_CHAIN:
            return self.product(parts)
        runs = [self.product(parts[: 2 * _LONGEST_CHAIN - 1])]
        for start in range(2 * _LONGEST_CHAIN - 1, len(parts), 2 * _LONGEST_CHAIN):
            sign, first, *rest = parts[start : start + 2 * _LONGEST_CHAIN]
            signed = first if sign == "+" else tree.Unary("-", first, span=first.span)
            runs.append(self.product([signed, *rest]))
        return self.sum([part for run in runs for part in ("+", run)][1:])

    any = all = product


def as_one(subject: Subject) -> tree.Expr:
    """The single expression that a statement, a bracket or a verb holds."""
    if subject.given is not None:
        hint = Message("a condition goes inside the brackets of its question, as in dsep(x, y | z)")
        raise syntax_error(Message("this | belongs to no question"), hint, subject.given[0].span)
    first, *rest = subject.items
    return tree.Goals(subject.items, span=first.span.to(rest[-1].span)) if rest else first


def _binary(operator: str, left: tree.Expr, right: tree.Expr) -> tree.Expr:
    return tree.Binary(operator, left, right, span=left.span.to(right.span))


def _compared(left: tree.Expr, operator: Token, right: tree.Expr) -> tree.Expr:
    if operator.type == "NOT_IN":
        member = _binary("in", left, right)
        return tree.Unary("not", member, span=member.span)
    return _binary("=" if operator == "==" else str(operator), left, right)


def _is_comparison(expr: tree.Expr) -> bool:
    return isinstance(expr, tree.Binary) and expr.operator not in "+-*/^"


def _is_logical(expr: tree.Expr) -> bool:
    return isinstance(expr, tree.Unary | tree.Binary) and expr.operator in ("not", "and", "or")


def _needs_brackets(verb: str, operand: Any, span: Span) -> CausalError:
    while _is_comparison(operand.left):
        operand = operand.left
    fixed = f"({verb} {unparse(operand.left)}) {operand.operator} {unparse(operand.right)}"
    asked = span.to(operand.left.span)
    return syntax_error(
        Message("`{verb}` would take in the whole comparison", verb=verb),
        Correction(Message("write {usage}", usage=fixed), f"({asked.text})", asked),
        span,
    )


def _attach_to_last(
    subject: Subject, clauses: ViaAndWith, bare_name: bool = False
) -> Subject | None:
    """The subject with the clauses on the last item that has a question, or None."""
    items = list(subject.items)
    for i in reversed(range(len(items))):
        taken = _attach(items[i], clauses, bare_name)
        if taken != items[i]:
            return Subject((*items[:i], taken, *items[i + 1 :]), subject.given)
    return None


def _attach(expr: tree.Expr, clauses: ViaAndWith, bare_name: bool) -> tree.Expr:
    if isinstance(expr, tree.Name) and bare_name:
        return _with_clauses(tree.Call(expr.name, span=expr.span), clauses)
    if isinstance(expr, tree.Goals):
        goals = _attach_to_last(Subject(expr.items), clauses)
        return replace(expr, items=goals.items) if goals else expr
    if isinstance(expr, tree.Call) and expr.args and _passes_on(expr):
        inner = _attach(expr.args[-1], clauses, bare_name=True)
        if inner == expr.args[-1]:  # plot log(y) with bins = 9
            return _with_clauses(expr, clauses)
        return replace(expr, args=(*expr.args[:-1], inner))

    def on_question(part: tree.Expr) -> tree.Expr | None:
        is_question = isinstance(part, tree.Call) and part.name not in FUNCTIONS
        return _with_clauses(part, clauses) if is_question else None

    return tree.rewrite(expr, on_question)


def _passes_on(call: tree.Call) -> bool:
    is_side_by_side = call.name == "compare" and type(call.args[0]) is tree.SetOf
    return is_side_by_side or call.name in WRAPPERS or _supposes(call.name, call.args)


def _supposes(name: str, args: tuple[tree.Expr, ...]) -> bool:
    """A model's own predicate may have the name too, but its arguments are no changes."""
    return name == "supposing" and bool(args) and isinstance(args[0], tree.Call | tree.Unary)


def _with_clauses(call: Any, clauses: ViaAndWith) -> tree.Call:
    if call.via and clauses.via:
        raise syntax_error(
            Message("this question has a method already"),
            Message("keep one `via`"),
            clauses.via.span,
        )
    via, options = clauses.via or call.via, (*call.options, *clauses.options)
    span = call.span.to(max(call.span, clauses.span, key=lambda span: span.end))
    return tree.Call(call.name, call.args, call.given, call.brackets, via, options, span=span)


MAX_EDGES_IN_A_STATEMENT = 5_000_000


class StatementBuilder(ExpressionBuilder):
    def __init__(self, source: Source, whole: Span) -> None:
        self.source = source
        self.whole = whole  # the statement being read

    def edges(self, parts: list[Any]) -> tree.Edges:
        groups = [[name.name for name in _names(endpoint)] for endpoint in parts[::2]]
        steps = list(zip(groups, parts[1::2], groups[1:], strict=False))
        if sum(len(left) * len(right) for left, _, right in steps) > MAX_EDGES_IN_A_STATEMENT:
            message = Message(
                "this statement makes more than {most:,} edges",
                most=MAX_EDGES_IN_A_STATEMENT,
            )
            raise CausalError("limit", message, Message("check the sizes of its sets"), self.whole)
        directed: list[tuple[str, str]] = []
        bidirected: list[tuple[str, str]] = []
        for left, arrow, right in steps:
            pairs = product(right, left) if arrow == "<-" else product(left, right)
            (bidirected if arrow == "<->" else directed).extend(pairs)
        names = tuple(name for group in groups for name in group)
        return tree.Edges(names, tuple(directed), tuple(bidirected), span=self.whole)

    def rule(self, parts: list[Any]) -> tree.Clause:
        return tree.Clause(_head(parts[0]), _goals(parts[1]), span=self.whole)

    def edge_rule(self, parts: list[Any]) -> tree.EdgeRule:
        *removes, left, arrow, right, body = parts
        tail, head = (right, left) if arrow == "<-" else (left, right)
        return tree.EdgeRule(
            tail, head, arrow == "<->", _goals(body), bool(removes), span=self.whole
        )

    def never(self, parts: list[Any]) -> tree.Never:
        return tree.Never(_goals(parts[-1]), parts[0] == "remove", span=self.whole)

    def equation(self, parts: list[tree.Expr]) -> tree.Define:
        return tree.Define(_name(parts[0]), parts[1], structural=True, span=self.whole)

    def variables(self, parts: list[Any]) -> tree.Variables:
        """A type holds for the names since the last type, as in `var a, b: binary`."""
        typed: list[tuple[tree.Name, str | None]] = []
        waiting: list[tree.Name] = []
        for item in parts[1].items:
            if isinstance(item, tree.Binary) and item.operator == ":":
                typed += [(name, _type(item.right)) for name in (*waiting, *_names(item.left))]
                waiting = []
            else:
                waiting += _names(item)
        return tree.Variables(
            str(parts[0]), (*typed, *((n, None) for n in waiting)), span=self.whole
        )

    def symbols(self, parts: list[Any]) -> tree.Symbols:
        names = (name for item in parts[1].items for name in _names(item))
        return tree.Symbols(tuple(names), span=self.whole)

    def let(self, parts: list[Any]) -> tree.Let:
        return tree.Let(parts[1], as_one(parts[3]), span=self.whole)

    def bind(self, parts: list[Any]) -> tree.Bind:
        return tree.Bind(parts[1], parts[3], span=self.whole)

    def remove_edges(self, parts: list[Any]) -> tree.RemoveEdges:
        return tree.RemoveEdges(parts[1], span=self.whole)

    def remove(self, parts: list[Any]) -> tree.Statement:
        match parts[1].items:
            case [tree.Binary("/", tree.Name() as name, tree.Constant(int(arity)))]:
                return tree.RemovePredicate(name, arity, span=self.whole)
            case [tree.Call() as fact]:
                return tree.RemoveFact(_head(fact), span=self.whole)
        names = tuple(name for item in parts[1].items for name in _names(item))
        return tree.RemoveVariables(names, span=self.whole)

    def model(self, parts: list[Any]) -> tree.NewModel:
        return tree.NewModel(*parts[1::2], span=self.whole)

    def use(self, parts: list[Any]) -> tree.UseModel:
        return tree.UseModel(parts[1], span=self.whole)

    def include(self, parts: list[Any]) -> tree.Include:
        return tree.Include(parts[1], span=self.whole)

    def read(self, parts: list[Any]) -> tree.Statement:
        return (tree.Data if parts[0] == "data" else tree.Import)(*parts[1:], span=self.whole)

    def typed_table(self, parts: list[Any]) -> tree.Data:
        opening = Span(self.source, parts[1].start_pos, parts[1].start_pos + 3)
        return tree.Data(tree.TypedTable(str(parts[1]), span=opening), *parts[2:], span=self.whole)

    def keep(self, parts: list[Any]) -> tree.Keep:
        return tree.Keep(parts[1].items, span=self.whole)

    def simulate(self, parts: list[Any]) -> tree.Simulate:
        return tree.Simulate(*parts[1:], span=self.whole)

    def fit(self, parts: list[Any]) -> tree.Fit:
        return tree.Fit(*parts[1:], span=self.whole)

    def from_phrase(self, phrase: Subject, may_be_fact: bool, may_be_query: bool) -> tree.Statement:
        """What a statement with no keyword and no arrow turns out to be."""
        expr = as_one(phrase)
        match expr:
            case tree.Call(brackets="()", given=None, via=None, options=()) if may_be_fact:
                return tree.Clause(expr, span=self.whole)
            case tree.Name() if may_be_fact:
                return tree.Clause(_head(expr), span=self.whole)
            case tree.Binary("~", name, value):
                return tree.Define(_name(name), value, structural=False, span=self.whole)
            case tree.Binary("=", tree.Call("P") as event, value) if not may_be_query:
                if "==" not in self.source.text[event.span.end : value.span.start]:
                    return tree.TableEntry(event, value, span=self.whole)
        return tree.Ask(tree.as_query(expr) if may_be_query else expr, span=self.whole)


def _goals(phrase: Subject) -> tuple[tree.Expr, ...]:
    body = as_one(phrase)
    return body.items if isinstance(body, tree.Goals) else (body,)


def _head(expr: tree.Expr) -> tree.Call:
    match expr:
        case tree.Name(name):
            return tree.Call(name, span=expr.span)
        case tree.Call(brackets="()", given=None, via=None, options=()):
            return expr
    hint = Message("write a name and its arguments, as in upstream(?a, ?b)")
    raise syntax_error(Message("this cannot be a fact or the head of a rule"), hint, expr.span)


def _name(expr: tree.Expr) -> tree.Name:
    if isinstance(expr, tree.Name):
        return expr
    hint = Message("if this is one name, put it in backticks: `{text}`", text=expr.span.text)
    if isinstance(expr, tree.RuleVariable):
        hint = ARROWS_IN_RULES
    elif isinstance(expr, tree.Constant) and isinstance(expr.value, str):
        hint = Message("quotes make a text, and backticks a name: `{value}`", value=expr.value)
        hint = Correction(hint, format_name(expr.value))
    elif any(isinstance(part, tree.Call) for part in tree.walk(expr)):
        hint = Message("a mechanism is written y ~ Normal(0, 1) or y := 2 * x; {hint}", hint=hint)
    raise syntax_error(Message("a variable's name is needed here"), hint, expr.span)


def _names(expr: tree.Expr) -> list[tree.Name]:
    return [_name(item) for item in (expr.items if isinstance(expr, tree.SetOf) else [expr])]


def _type(expr: tree.Expr) -> str:
    word = expr.span.text
    if word not in TYPES:
        hint = did_you_mean(word, TYPES) or Message("the types are {types:list}", types=TYPES)
        raise syntax_error(Message("{word} is not a type", word=word), hint, expr.span)
    return word
