"""Runs the grammar on one statement's tokens, and explains a statement that it refuses."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import lark
from lark import Lark, UnexpectedToken
from lark.lexer import Lexer
from platformdirs import user_cache_path

from causalang.dsl import tree, words
from causalang.dsl.errors import CausalError, Correction, meant, syntax_error, too_deep
from causalang.dsl.source import Span
from causalang.dsl.spelling import closest
from causalang.grammar.builder import ARROWS_IN_RULES, StatementBuilder, Subject
from causalang.grammar.tokenizer import OPERAND_ENDS, Token, Tokenizer, Tokens
from causalang.messages import Message
from causalang.messages.names import format_name

GRAMMAR = Path(__file__).with_name("causal.lark")

_EQUATIONS = (tree.Define, tree.TableEntry, tree.Let, tree.Bind)

_SHAPES = {  # not prose
    "VAR": "var x, y: binary",
    "LATENT": "latent u, v",
    "SELECTED": "selected s",
    "SYMBOL": "symbol a, b",
    "LET": "let b = 0.5",
    "BIND": "bind lwage = log(wage)",
    "REMOVE": "remove a -> b",
    "MODEL": "model trial",
    "USE": "use trial",
    "INCLUDE": 'include "lib.causal"',
    "IMPORT": 'import "graph.dagitty"',
    "DATA": 'data "table.csv" with sep = ";"',
    "KEEP": "keep age >= 25",
    "SIMULATE": "simulate 1000 with seed = 1",
    "FIT": "fit",
    "NEVER": "never edge(y, _)",
    "REPEAT": "repeat 1000: estimate E[y]",
}
_BETWEEN_NAMES = ("ARROW", "_COMMA", "OPEN_SET", "CLOSE_SET", "REMOVE")
_LONGEST_KEPT = 200  # tokens

_Step = tuple[Callable[[StatementBuilder, list[Any]], object], list[int]]
"""A rule, and the places of its parts among the tokens and what earlier steps have built."""


class _ReadyTokens(Lexer):
    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Any) -> Iterator[lark.Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser() -> Lark:
    # lark's cache is a pickle, so it goes in the user's own folder, not the shared temporary one.
    folder = user_cache_path("causalang")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return Lark(
        GRAMMAR.read_text(encoding="utf-8"),
        parser="lalr",
        lexer=_ReadyTokens,
        maybe_placeholders=False,
        cache=str(folder / "parser.cache"),
    )


def parse_statement(
    tokenizer: Tokenizer, cut: Tokens, before: tree.Statement | None
) -> tree.Statement:
    tokens = cut.tokens
    if tokens[0].type == "MINUS" and isinstance(before, _EQUATIONS):
        message = Message("a statement cannot start with - after an equation")
        hint = Message("to go on from the line above, end that line with -")
        raise syntax_error(message, hint, tokenizer.span(tokens[0]))
    whole = Span(tokenizer.source, tokens[0].start_pos, tokens[-1].end_pos)
    is_query = tokens[0].type == "QUERY" and len(tokens) > 1
    if is_query:
        tokens = tokens[1:]
    kinds = tuple([token.type for token in tokens])
    if "_IMPLIED_BY" in kinds and tokens[0].isidentifier() and tokens[1:2] == ["("]:
        tokens[0].type = "NAME"  # the head of a rule, even if it is spelt like a keyword
        kinds = ("NAME", *kinds[1:])
    try:
        steps = (_steps if len(kinds) > _LONGEST_KEPT else _kept_steps)(kinds)
    except UnexpectedToken as error:
        at = None if error.token.type == "$END" else error.token.start_pos
        raise _mistake(tokenizer, tokens, at) from None
    builder, parts = StatementBuilder(tokenizer.source, whole), list[Any](tokens)
    try:
        for build, places in steps:
            parts.append(build(builder, [parts[place] for place in places]))
        if isinstance(parts[-1], Subject):
            may_be_query = is_query or "RULE_VARIABLE" in kinds
            return builder.from_phrase(parts[-1], cut.stopped and not is_query, may_be_query)
    except RecursionError:
        raise too_deep(whole) from None
    statement: tree.Statement = parts[-1]
    return statement


def _steps(kinds: tuple[str, ...]) -> list[_Step]:
    """How to build any statement that has these kinds of token: each rule after its parts."""
    tokens = [lark.Token(kind, "", place) for place, kind in enumerate(kinds)]
    rules, pending = [], [_parser().parse(tokens)]  # type: ignore[arg-type]
    while pending:
        rules.append(rule := pending.pop())
        pending += (part for part in rule.children if isinstance(part, lark.Tree))
    made = [*tokens, *reversed(rules)]
    places = {id(part): place for place, part in enumerate(made)}
    return [
        (getattr(StatementBuilder, rule.data), [places[id(part)] for part in rule.children])
        for rule in reversed(rules)
    ]


_kept_steps = lru_cache(1024)(_steps)  # a long file has many statements, but few shapes


def _mistake(tokenizer: Tokenizer, tokens: list[Token], at: int | None) -> CausalError:
    """Says what a statement that does not parse was probably meant to be."""
    if at is None:
        message, span = Message("this statement stops too soon"), tokenizer.span(tokens[-1])
    else:
        span = tokenizer.span(tokens[at])
        message = Message("unexpected {text}", text=span.text)
    return syntax_error(message, _hint(tokenizer, tokens, at), span)


def _hint(tokenizer: Tokenizer, tokens: list[Token], at: int | None) -> Message:
    first = tokens[0]
    if at == 0 and first.type in ("PLUS", "ARROW", "TIMES"):
        return Message("to go on from the line above, end that line with {first}", first=first)
    if at and any(token.type == "ARROW" for token in tokens):
        return _edge_hint(tokenizer, tokens, at)
    if at and (hint := _hint_from_neighbours(tokenizer, tokens, at)):
        return hint
    if first.type in _SHAPES:
        return Message("write it like this: {usage}", usage=_SHAPES[first.type])
    if any(token.type == "_WITH" for token in tokens[:at]):
        return Message(
            "options are written `with a = 1, b = {x, y}`, and run to the end of the statement"
        )
    if any(token.type == "_IF" for token in tokens[:at]):
        return Message("a choice is written `a if condition else b`")
    return Message("`help` shows the forms that a statement can take")


def _hint_from_neighbours(tokenizer: Tokenizer, tokens: list[Token], at: int) -> Message | None:
    token, before = tokens[at], tokens[at - 1]
    if token.type == "VERB":
        return Message("inside an expression, put it in brackets: ({token} ...)", token=token)
    if at > 1 and tokens[at - 2].type == "_VIA":
        return Message(
            "to use the answer in an expression, put it in brackets: (estimate Q via ipw) > 0"
        )
    if before.type not in OPERAND_ENDS or token.type not in ("NAME", "NUMBER", "STRING", "OPEN"):
        return None
    if at == 1 and (word := closest(before, words.DECLARATIONS | words.VERBS)):
        return meant(word, tokenizer.span(before))
    if word := closest(token, ("via", "with")):
        return meant(word)
    both, written = tokenizer.span(before).to(tokenizer.span(token)), tokenizer.span(token).text
    if before.type == "NUMBER":
        hint = Message(
            "to multiply, write {before} * {token}; or put the name in backticks",
            before=before,
            token=token,
        )
        return Correction(hint, f"{before} * {written}", both)
    if before.type == token.type == "NAME":
        return Message(
            "put a comma between two names, or backticks round one: `{before} {token}`",
            before=before,
            token=token,
        )
    return Message("put a comma or an operator before it, or start a new line")


def _edge_hint(tokenizer: Tokenizer, tokens: list[Token], at: int) -> Message:
    if any(token.type in ("_IMPLIED_BY", "RULE_VARIABLE") for token in tokens):
        return ARROWS_IN_RULES
    if "_COMMA" in (tokens[at].type, *(token.type for token in tokens[:at][-2:])):
        return Message(
            "put several names in braces, as in {a, b} -> c, or separate statements with ;"
        )
    first = last = at - 1 if tokens[at].type == "ARROW" else at
    while first and tokens[first - 1].type not in _BETWEEN_NAMES:
        first -= 1
    while last + 1 < len(tokens) and tokens[last + 1].type not in _BETWEEN_NAMES:
        last += 1
    span: Span = tokenizer.span(tokens[first]).to(tokenizer.span(tokens[last]))
    if first == last or tokens[last].type not in OPERAND_ENDS:
        return Message(
            "edges are written a -> b, a <- b or a <-> b, each as a statement of its own"
        )
    if tokens[first].type in ("LATENT", "VAR", "SELECTED"):
        return Message(
            "declare the variable and its edges apart; or, if it is one name: `{text}`",
            text=span.text,
        )
    hint = Message("a name with spaces or signs goes in backticks: `{text}`", text=span.text)
    return Correction(hint, format_name(span.text), span)
