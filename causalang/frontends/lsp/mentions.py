"""Where a program writes each of its own names, for definitions, references and renaming."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from enum import IntEnum
from typing import Literal, NamedTuple

from causalang.dsl import tree, words
from causalang.dsl.source import Span
from causalang.expr.quantities import QUANTITIES
from causalang.grammar.recovery import Broken, Parsed
from causalang.grammar.tokenizer import Token, scan
from causalang.interpreter.calls import as_option, named_options
from causalang.interpreter.registry import DECLARATIONS, QUESTIONS, Option

Sort = Literal["variable", "predicate", "model", "rule-variable"]  # a constant is like a variable


class Standing(IntEnum):
    USE = 0
    INTRODUCTION = 1  # in an edge, a fact or a table's entry
    DEFINITION = 2  # in `var`, `let`, a mechanism, the head of a rule and the like


USE, INTRODUCTION, DEFINITION = Standing


class Mention(NamedTuple):
    name: str
    sort: Sort
    span: Span
    statement: Span
    standing: Standing

    def is_like(self, other: "Mention") -> bool:
        """Models are not told apart: their copies and shared constants tie them together."""
        if (self.name, self.sort) != (other.name, other.sort):
            return False
        return self.sort != "rule-variable" or location(self.statement) == location(other.statement)


def location(span: Span) -> tuple[str, int, int]:
    """What is the same for a place however often its file is read."""
    return span.source.name, span.line, span.column


def spans_of(found: Iterable[Mention]) -> list[Span]:
    """Each place once, though its file may be included many times."""
    return list({location(mention.span): mention.span for mention in found}.values())


def tokens_in(span: Span) -> Iterator[tuple[Token, Span]]:
    source, start, _ = span
    for token in scan(span.text):
        yield token, Span(source, start + token.start_pos, start + token.end_pos)


def mentions(statements: Sequence[Parsed]) -> list[Mention]:
    """In the order of a run. The words of the language itself are left out."""
    heads = [p.statement.head for p in statements if isinstance(p.statement, tree.Clause)]
    predicates = {head.name for head in heads}
    bare = {head.name for head in heads if not head.args}
    found = []
    for parsed in statements:
        statement = parsed.statement
        if isinstance(statement, Broken):
            continue
        whole = parsed.place(statement.span)
        for name, sort, span, standing in _in_statement(statement):
            sort = "predicate" if sort == "variable" and name in bare else sort
            if (sort != "predicate" or name in predicates) and (token := _token_of(name, span)):
                found.append(Mention(name, sort, parsed.place(token), whole, standing))
    return found


_Found = Iterator[tuple[str, Sort, Span, Standing]]


def _token_of(name: str, span: Span) -> Span | None:
    """The name itself, where the span is that of a whole call or of brackets round it."""
    if span.text == name:
        return span
    token, place = next(((t, at) for t, at in tokens_in(span) if t.type != "OPEN"), (None, None))
    return place if token and str(token) == name else None  # x ⊥ y is a call of dsep


def _in_statement(statement: tree.Statement) -> _Found:
    declared: Sequence[tree.Name] = ()
    exprs: Sequence[tree.Expr] = ()
    match statement:
        case tree.Edges() | tree.RemoveEdges():
            standing = INTRODUCTION if isinstance(statement, tree.Edges) else USE
            for token, span in tokens_in(statement.span):
                if token.type == "NAME":
                    yield str(token), "variable", span, standing
        case tree.NewModel(name, original):
            yield name.name, "model", name.span, DEFINITION
            if original:
                yield original.name, "model", original.span, USE
        case tree.UseModel(name):
            yield name.name, "model", name.span, USE
        case tree.RemovePredicate(name):
            yield name.name, "predicate", name.span, USE
        case tree.Variables(_, typed):
            declared = [name for name, _ in typed]
        case tree.Symbols(names):
            declared = names
        case tree.Let(name, value) | tree.Bind(name, value) | tree.Define(name, value):
            declared, exprs = [name], [value]
        case tree.Clause(head, body):
            yield head.name, "predicate", head.span, DEFINITION
            yield from _in_all(head.args, INTRODUCTION)
            exprs = body
        case tree.TableEntry(event, value):
            yield from _in_all([event], INTRODUCTION)
            exprs = [value]
        case _:
            exprs = list(_expressions(statement))
    yield from ((name.name, "variable", name.span, DEFINITION) for name in declared)
    yield from _in_all(exprs)


def _expressions(statement: tree.Statement) -> Iterator[tree.Expr]:
    for field in fields(statement):
        value = getattr(statement, field.name)
        for part in value if type(value) is tuple else [value]:
            if isinstance(part, tree.Option):
                yield from _values([part], DECLARATIONS[type(statement)].options)
            elif isinstance(part, tree.Expr):
                yield part


def _in_all(exprs: Sequence[tree.Expr], standing: Standing = USE) -> _Found:
    pending = list(reversed(exprs))
    while pending:
        expr = pending.pop()
        parts = tree.children(expr)
        if isinstance(expr, tree.Name) and expr.name not in words.TRUTH_VALUES:
            yield expr.name, "variable", expr.span, standing
        elif isinstance(expr, tree.RuleVariable) and expr.name != "_":
            yield expr.name, "rule-variable", expr.span, INTRODUCTION
        elif isinstance(expr, tree.Call):
            is_outcome = expr.brackets == "[]" and expr.name not in QUANTITIES  # y[t = 1]
            is_bare = not expr.args and not expr.span.text.startswith(expr.name + "(")
            if is_outcome or (is_bare and expr.name not in QUESTIONS):  # gap with digits = 1
                yield expr.name, "variable", expr.span, USE
            else:
                yield expr.name, "predicate", expr.span, USE
            parts = _parts_of(expr)
        pending.extend(reversed(parts))


def _parts_of(call: tree.Call) -> tuple[tree.Expr, ...]:
    """Those that may hold the program's names, unlike `sd` in Normal(0, sd = 1)."""
    arguments, options = call.args, call.options
    if call.name in words.DISTRIBUTIONS:
        parameters = words.DISTRIBUTIONS[call.name]
        settings = ((arg, as_option(arg)) for arg in arguments)
        arguments = tuple(o.value if o and o.name in parameters else arg for arg, o in settings)
    elif call.name in QUESTIONS:
        arguments, options = named_options(QUESTIONS[call.name], call)
    known = [option for asked in QUESTIONS.values() for option in asked.options] if options else []
    return (*arguments, *(call.given or ()), *_values(options, known))


def _values(written: Sequence[tree.Option], known: Sequence[Option]) -> Iterator[tree.Expr]:
    """Without the words that an option takes, such as `robust`."""
    for option in written:
        choices = (word for each in known if each.name == option.name for word in each.kind.choices)
        if not (isinstance(option.value, tree.Name) and option.value.name in choices):
            yield option.value
