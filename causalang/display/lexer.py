"""Syntax colours, as a Pygments lexer on the parser's own tokens."""

from collections.abc import Iterator
from typing import ClassVar

from pygments import token as colours
from pygments.lexer import Lexer

from causalang.dsl import words
from causalang.grammar.tokenizer import Token, scan

_KEYWORDS = ["VERB", "REPEAT", *(word.upper() for word in words.DECLARATIONS)]
_WORD_OPERATORS = ["NOT", "NOT_IN", "IN", "AND", "OR", "_IF", "_ELSE", "_VIA", "_WITH"]
_OPERATORS = ["ARROW", "EQUALS", "COMPARE", "PLUS", "MINUS", "TIMES", "_POWER", "_BAR", "_TILDE"]
_COLOURS = {
    **dict.fromkeys(_KEYWORDS, colours.Keyword),
    **dict.fromkeys(_WORD_OPERATORS, colours.Operator.Word),
    **dict.fromkeys([*_OPERATORS, "_INDEPENDENT", "_ASSIGN", "_IMPLIED_BY"], colours.Operator),
    "COMMENT": colours.Comment.Single,
    "STRING": colours.String,
    "TABLE": colours.String,
    "NUMBER": colours.Number,
    "RULE_VARIABLE": colours.Name.Variable,
}


class CausalLexer(Lexer):
    name = "causalang"
    aliases: ClassVar = ["causal", "causalang"]
    filenames: ClassVar = ["*.causal"]
    mimetypes: ClassVar = ["text/x-causal"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, tuple[str, ...], str]]:
        done = 0
        for token in scan(text):
            start, end = token.start_pos, token.end_pos
            if start > done:
                yield done, colours.Whitespace, text[done:start]
            yield start, _colour(token, text[start:end], text[end : end + 3]), text[start:end]
            done = end
        if done < len(text):
            yield done, colours.Whitespace, text[done:]


def _colour(token: Token, written: str, following: str) -> tuple[str, ...]:
    colour = colours.Name
    if token.type != "NAME":
        other = colours.Whitespace if written == "\n" else colours.Punctuation
        colour = _COLOURS.get(token.type, other)
    elif written in ("not", "and", "or", "in") and not following.lstrip().startswith(("-", "<")):
        colour = colours.Operator.Word  # with no operand, as where `help` lists them
    elif written in words.TRUTH_VALUES or written in words.TYPES:
        colour = colours.Keyword.Constant
    elif following.startswith(("(", "（")) and (
        written in words.FUNCTIONS or written in words.DISTRIBUTIONS
    ):
        colour = colours.Name.Builtin
    elif following.startswith(("(", "（", "[")) and written.isidentifier():
        colour = colours.Name.Function
    return colour
