"""Parses a whole text, a statement at a time.

The flat statements that large files and quick queries are made of are read without the grammar:
`a -> b`, and a call whose items are values, `name = value` or sets of values. Each gives just what
the grammar would, but a long run of edge lines is read as one statement.
"""

import re
from functools import partial

from causalang.dsl import tree, words
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Source, Span
from causalang.grammar import lalr, tokenizer

_NAME = r"[A-Za-z]\w*+"
_NUMBER = r"\d{1,18}+(?:\.\d++)?"
_VALUE = rf'(?:{_NAME}|{_NUMBER}|"[ !#-\[\]-~]*+")'
_ITEM = rf"(?:(?:{_NAME} *= *)?{_VALUE}|\{{(?:{_VALUE}(?:, *{_VALUE})*+)?\}})"
_ITEMS = rf"{_ITEM}(?:, *{_ITEM})*+"
_LINE_END = r"\n(?!\s*+(?:via|with))"
_END = rf"(?:{_LINE_END}|; *|\Z)"

_EDGE = re.compile(rf"({_NAME}) *-> *({_NAME}){_END}", re.ASCII)
_EDGE_LINES = re.compile(rf"(?:{_NAME} -> {_NAME}{_LINE_END}){{20,5000}}", re.ASCII)
_CALL = re.compile(
    rf"(?P<call>(?P<name>{_NAME})\((?P<args>{_ITEMS})(?: *\| *(?P<given>{_ITEMS}))?\))"
    rf"(?:(?P<stop>\.)(?:\s++|\Z)|(?: *= *(?P<entry>{_NUMBER}))?{_END})",
    re.ASCII,
)
# A topic is not always a name: `help g-formula`, `help Simpson's paradox`.
_HELP = re.compile(r"[ \t]*+(help +(⊥|\w++(?:(?:[-–/'’]|'? +)\w++)*+))(?=[ \t]*+(?:[#;\n]|\Z))")
_PART = re.compile(rf"(?:({_NAME}) *= *)?({_VALUE})|[{{}}]", re.ASCII)
_KEYWORDS = words.DECLARATIONS | words.VERBS | {"not"}
_span = partial(tuple.__new__, Span)  # in half the time that `Span(...)` takes


def parse(source: Source) -> list[tree.Statement]:
    """All the statements of a text. The first syntax error is raised."""
    statements: list[tree.Statement] = []
    position, reader = 0, None
    while position < len(source.text):
        if plain := plain_statement(source, position) or help_statement(source, position):
            statement, position = plain
            statements.append(statement)
            continue
        reader = reader or tokenizer.Tokenizer(source)  # only now is lark loaded
        cut = reader.statement(position)
        position = cut.end
        if cut.tokens:
            before = statements[-1] if statements else None
            statements.append(lalr.parse_statement(reader, cut, before))
    return statements


def help_statement(source: Source, start: int) -> tuple[tree.Statement, int] | None:
    if not (found := _HELP.match(source.text, start)):
        return None
    topic = tree.Constant(found[2], span=Span(source, *found.span(2)))
    span = Span(source, *found.span(1))
    return tree.Ask(tree.Call("help", (topic,), None, "", span=span), span=span), found.end()


def is_unfinished(text: str) -> bool:
    """Whether the text stops at an open bracket or a trailing operator."""
    try:
        parse(Source(text))
    except CausalError as error:
        return isinstance(error, tokenizer.Unfinished)
    return False


def plain_statement(source: Source, start: int) -> tuple[tree.Statement, int] | None:
    """The statement at an offset, with the offset of what follows."""
    if found := _EDGE_LINES.match(source.text, start):
        names = tuple(found[0].replace("->", "").split())
        pairs = tuple(zip(names[::2], names[1::2], strict=True))
        return tree.Edges(names, pairs, span=Span(source, start, found.end() - 1)), found.end()
    if found := _EDGE.match(source.text, start):
        return _edge(source, found), found.end()
    found = _CALL.match(source.text, start)
    if not found or found["name"] in _KEYWORDS or (found["entry"] and found["name"] != "P"):
        return None
    span = Span(source, start, found.end("call"))
    given = _items(source, *found.span("given")) if found["given"] else None
    call = tree.Call(found["name"], _items(source, *found.span("args")), given, span=span)
    if found["entry"]:
        value = _value(found["entry"], Span(source, *found.span("entry")))
        return tree.TableEntry(call, value, span=span.to(value.span)), found.end()
    return (tree.Clause if found["stop"] and not given else tree.Ask)(call, span=span), found.end()


def line_by_line(edges: tree.Edges) -> list[tree.Edges]:
    """The statements that were read as one, if these edges are a run of lines; else themselves."""
    source, start, end = edges.span
    if not _EDGE_LINES.fullmatch(edges.span.text + "\n"):
        return [edges]
    return [_edge(source, found) for found in _EDGE.finditer(source.text, start, end)]


def _edge(source: Source, found: re.Match[str]) -> tree.Edges:
    edge = (found[1], found[2])
    return tree.Edges(edge, (edge,), span=Span(source, found.start(), found.end(2)))


def _items(source: Source, start: int, end: int) -> tuple[tree.Expr, ...]:
    items: list[tree.Expr] = []
    for part in _PART.finditer(source.text, start, end):
        name, value = part.groups()
        opens, ends = part.span()
        if name:
            left = tree.Name(name, span=_span((source, opens, opens + len(name))))
            right = _value(value, _span((source, ends - len(value), ends)))
            items.append(tree.Binary("=", left, right, span=_span((source, opens, ends))))
        elif value:
            items.append(_value(value, _span((source, opens, ends))))
        elif part[0] == "{":
            first, opened = len(items), opens
        else:
            items[first:] = [tree.SetOf(tuple(items[first:]), span=_span((source, opened, ends)))]
    return tuple(items)


def _value(text: str, span: Span) -> tree.Expr:
    if text[0] >= "A":
        return tree.Name(text, span=span)
    value = text[1:-1] if text[0] == '"' else float(text) if "." in text else int(text)
    return tree.Constant(value, span=span)
