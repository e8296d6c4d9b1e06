"""Cuts text into statements and tokens, for parsing, completion and highlighting alike.

Whether a word is a keyword or a name is decided here, from the tokens round it.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from causalang.dsl import words
from causalang.dsl.errors import CausalError, Correction, syntax_error
from causalang.dsl.source import Source, Span
from causalang.messages import Message
from causalang.messages.names import is_plain_name

# What input methods and slides produce, each folded to one character so that places are kept.
_SPACES = "\u00a0\u1680\u200b\u202f\u205f\u3000\ufeff\f" + "".join(map(chr, range(0x2000, 0x200B)))
FOLDING = str.maketrans(
    "，、；：（）｛｝［］【】｜＝＜＞《》＋－−–＊×∗／÷＾～∼？！＃．｀∣⫫⟂" + _SPACES,
    ",,;:(){}[][]|=<><>+---***//^~~?!#.`|⊥⊥" + " " * len(_SPACES),
)

# Letters, digits, _ and all beyond ASCII that is no sign; `read_name` checks the last more closely.
_NAME_PART = r"[^\x00-/:-@\[-^`{-\x7f。→←↔⟶⟵⟷≠≤≥⊥“”‘’＂＇]++"
_TEXTS = (
    r'"(?:[^"\\\n]++|\\.)*+"',
    r"'[^'\n]*'",
    r'[“”＂][^“”＂"\n]*[“”＂"]',
    r"[‘’＇][^‘’＇'\n]*[‘’＇']",
)

TABLE_MARK = r'["“”＂]{3}'
_WHOLE_TABLE = re.compile(rf"{TABLE_MARK}(.*)\n[ \t]*{TABLE_MARK}", re.DOTALL)

PATTERNS = {
    "TABLE": rf"{TABLE_MARK}(?s:.*?)(?:\n[ \t]*+{TABLE_MARK}|\Z)",
    "INDEPENDENT": r"⊥(?: ?⊥)?|_\|\|_",
    "NUMBER": r"(?:\d+(?:\.\d+)?|(?<![)\]}])\.\d+)(?:[eE][-+]?\d+)?",
    "NAME": rf"{_NAME_PART}(?:\.{_NAME_PART})*+",
    "ARROW": r"<->|->|<-|[→←↔⟶⟵⟷]",
    "SIGN": r":-|:=|\?-|\*\*|[=!<>]=|[-+*/^~|,:=<>≠≤≥(){}\[\]]",
    "END": r"(?:\#[^\n]*+)?(?:\n|\Z)|;",
    "STOP": r"[.。]",
    "RULE_VARIABLE": rf"\?{_NAME_PART}",
    "QUOTED_NAME": r"`(?:[^`\n]++|``)*+`",
    "STRING": "|".join(_TEXTS),
    "UNKNOWN": r".",
}
LEXEME = re.compile(
    r"[ \t]*+(?:" + "|".join(f"(?P<{kind}>{text})" for kind, text in PATTERNS.items()) + ")"
)

ARROWS = {"→": "->", "⟶": "->", "←": "<-", "⟵": "<-", "↔": "<->", "⟷": "<->"}
SIGN_SPELLINGS = {"≠": "!=", "≤": "<=", "≥": ">=", "**": "^"}

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_UNCLOSED = {
    "`": Message("close the name with a second backtick on the same line"),
    **dict.fromkeys(
        "\"'“”‘’＂＇", Message("close the text with a matching quote on the same line")
    ),
}
_HINTS = {
    "&": Correction(Message("write `and`"), " and "),
    "!": Message("write `not`, or `!=` for `is not equal to`"),
    "\\": Message("write `not` to negate a goal"),
    "%": Message("write a share as a number, such as 0.05; a comment starts with #"),
    "\u0338": Message("write `not (x ⊥ y)`"),
    "?": Message("a rule variable is ? and then a name, as in ?x"),
    **dict.fromkeys(_SUPERSCRIPTS, Message("write a power with ^, as in x^2")),
}


MAX_NESTING = 100

_SIGNS = {
    "(": "OPEN", ")": "CLOSE", "[": "OPEN_SQUARE", "]": "CLOSE_SQUARE",
    "{": "OPEN_SET", "}": "CLOSE_SET", ",": "_COMMA", ":": "_COLON", "|": "_BAR", "~": "_TILDE",
    ":=": "_ASSIGN", ":-": "_IMPLIED_BY", "?-": "QUERY", "=": "EQUALS", "+": "PLUS", "-": "MINUS",
    "*": "TIMES", "/": "TIMES", "^": "_POWER",
}  # fmt: skip
_INFIX = {w: w.upper() if w in ("in", "and", "or") else f"_{w.upper()}" for w in words.INFIX_WORDS}
CLOSER = {"(": ")", "[": "]", "{": "}"}
_KEYWORDS = words.DECLARATIONS | words.VERBS | words.INFIX_WORDS | {"not", "_"}

_VALUES = {"NAME", "NUMBER", "STRING", "RULE_VARIABLE"}
OPERAND_ENDS = _VALUES | {"CLOSE", "CLOSE_SQUARE", "CLOSE_SET", "TABLE"}
_MAY_END_A_LINE = OPERAND_ENDS | {"VERB", "REPEAT"} | {w.upper() for w in words.DECLARATIONS}
_IN_AN_ENDPOINT = {"NAME", "OPEN_SET", "CLOSE_SET", "_COMMA", "REMOVE"}
_BODY_AHEAD = re.compile(r"[ \t]*[^\s(;#]+[ \t]*:-")
_CLAUSE_AHEAD = re.compile(r"\s*+(?:#.*+\s*+)*(?:via|with)[ \t]+[A-Za-z]")


class Unfinished(CausalError):
    """The text stops in the middle of a statement."""


class Token(str):
    """Its text, with its kind in the grammar and its place."""

    __slots__ = ("end_pos", "start_pos", "type")
    type: str
    start_pos: int
    end_pos: int


class Tokens(NamedTuple):
    """One statement: its tokens, whether a full stop ends it, and where the next one starts."""

    tokens: list[Token]
    stopped: bool
    end: int


class Tokenizer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text if source.text.isascii() else source.text.translate(FOLDING)
        self._tokens: list[Token] = []
        self._open: list[Token] = []
        self._has_arrow = False

    def statement(self, start: int) -> Tokens:
        """The statement that starts at an offset. It has no tokens if the line is blank."""
        tokens = self._tokens = []
        self._open, self._has_arrow = [], False
        for found in LEXEME.finditer(self.text, start):
            kind = found.lastgroup or ""
            text, end = found[kind], found.end()
            if kind == "NUMBER" or (kind == "NAME" and text.isascii() and text not in _KEYWORDS):
                tokens.append(_token(kind, text, end - len(text), end))  # most need no thought
            elif self._read(kind, text, end):
                break
        return Tokens(tokens, kind == "STOP", found.end())

    def scan(self) -> Iterator[Token]:
        """Every token of a text that may be wrong or unfinished, with the gaps that parsing skips.

        Those are each COMMENT, the END of each statement, and whatever is UNKNOWN. An END that is
        a line end or a `;` has that character as its value; the end of the text has none.
        """
        start = 0
        while start < len(self.text):
            kind, text, end = self._lexeme(start)
            tokens, count = self._tokens, len(self._tokens)
            if text.startswith("#"):
                stop = end - text.endswith("\n")
                yield _token("COMMENT", text.removesuffix("\n"), end - len(text), stop)
            try:
                ended = self._read(kind, text, end)
            except CausalError:
                ended = kind in ("END", "STOP") and text in (";", ".", "。")
                if len(tokens) == count and kind not in ("END", "STOP"):
                    yield _token("UNKNOWN", text, end - len(text), end)
            if text == "in" and len(tokens) == count:  # the second half of `not in`
                yield _token("NOT_IN", text, end - len(text), end)
            yield from tokens[count:]
            if ended and ((len(text) == 1 and text != "#") or text.endswith("\n")):
                yield _token("END", text[-1], end - 1, end)
                self._tokens, self._open, self._has_arrow = [], [], False
            start = end

    @property
    def open_brackets(self) -> list[Token]:
        """Those that were open where reading stopped, outermost first."""
        return self._open

    def span(self, token: Token) -> Span:
        return Span(self.source, token.start_pos, token.end_pos)

    def _read(self, kind: str, text: str, end: int) -> bool:
        """Takes in one lexeme, and says whether it ends the statement."""
        if kind == "NAME":
            self._word(text, end)
        elif kind == "SIGN":
            self._sign(text, end)
        elif kind in ("END", "STOP"):
            return self._ends_here(text, end)
        else:
            self._other(kind, text, end)
        return False

    def _add(self, kind: str, value: str, length: int, end: int) -> None:
        self._tokens.append(_token(kind, value, end - length, end))

    def _ends_here(self, ending: str, end: int) -> bool:
        line_end = ending.endswith("\n")
        if self._open:
            if line_end:
                return False
            opener = self._open[-1]
            kind = Unfinished if ending[:1] in ("", "#") else CausalError
            hint = Message("add the matching {closer}", closer=CLOSER[opener])
            raise kind(
                "syntax",
                Message("this {sign} is never closed", sign=opener),
                hint,
                self.span(opener),
            )
        if not self._tokens:
            return True
        last = self._tokens[-1]
        if last.type in _MAY_END_A_LINE:
            return not (line_end and _CLAUSE_AHEAD.match(self.text, end))
        if ending[:1] in ("", "#") and not line_end:
            hint = Message("finish the statement, or remove this")
            raise Unfinished(
                "syntax", Message("nothing follows this {last}", last=last), hint, self.span(last)
            )
        return not line_end

    def _sign(self, text: str, end: int) -> None:
        if text == ":-" and self._open:  # Choice(1:-0.3)
            self._sign(":", end - 1)
            self._sign("-", end)
            return
        sign = SIGN_SPELLINGS.get(text, text)
        self._tokens.append(
            token := _token(_SIGNS.get(sign, "COMPARE"), sign, end - len(text), end)
        )
        if sign in CLOSER:
            self._open.append(token)
            if len(self._open) > MAX_NESTING:
                message = Message("brackets are nested more than {most} deep", most=MAX_NESTING)
                raise CausalError(
                    "limit", message, Message("name a part with `let`"), self.span(token)
                )
        elif sign in ")]}":
            expected = CLOSER[self._open.pop()] if self._open else None
            if sign != expected:
                hint = (
                    Correction(
                        Message("close the open bracket with {expected}", expected=expected),
                        expected,
                    )
                    if expected
                    else Correction(Message("remove it"), "")
                )
                raise syntax_error(
                    Message("this {sign} closes nothing", sign=sign), hint, self.span(token)
                )

    def _other(self, kind: str, text: str, end: int) -> None:
        span = Span(self.source, end - len(text), end)
        value = text
        if kind == "UNKNOWN":
            raise _unknown_character(span)
        if kind == "ARROW":
            if text == "<-" and not self._in_edge_statement(end):  # x<-1
                self._sign("<", end - 1)
                self._sign("-", end)
                return
            self._has_arrow = True
            value = ARROWS.get(text, text)
        elif kind == "QUOTED_NAME":
            kind, value = "NAME", _read_quoted_name(span)
        elif kind == "STRING":
            value = _read_text(span)
        elif kind == "TABLE":
            value = _read_table(span, text)
        elif kind == "INDEPENDENT":
            kind = "_INDEPENDENT"
        elif kind == "RULE_VARIABLE":
            value = _read_name("x" + text[1:], span)[1:]
        self._add(kind, value, len(text), end)

    def _in_edge_statement(self, end: int) -> bool:
        if self._has_arrow or (len(self._tokens) < 3 and _BODY_AHEAD.match(self.text, end)):
            return True
        kind, text, _ = self._lexeme(end)
        endpoint_follows = kind in ("NAME", "QUOTED_NAME", "END") or text == "{"
        return endpoint_follows and all(token.type in _IN_AN_ENDPOINT for token in self._tokens)

    def _word(self, text: str, end: int) -> None:
        kind, value = "NAME", text
        if text in _KEYWORDS:
            kind = self._keyword(text, end)
        elif not text.isascii():
            value = _read_name(text, Span(self.source, end - len(text), end))
        if kind == "IN" and self._tokens[-1].type == "NOT":
            self._tokens[-1].type = "NOT_IN"
        else:
            self._add(kind, value, len(text), end)

    def _lexeme(self, start: int) -> tuple[str, str, int]:
        found = LEXEME.match(self.text, start)
        assert found and found.lastgroup
        return found.lastgroup, found[found.lastgroup], found.end()

    def _keyword(self, word: str, end: int) -> str:
        tokens = self._tokens
        kind, ahead, _ = self._lexeme(end)
        previous = tokens[-1].type if tokens else None
        value_follows = kind in _VALUES or kind in ("QUOTED_NAME", "TABLE")
        if word == "_":
            return "RULE_VARIABLE"
        if previous == "VERB" and tokens[-1] == "help":
            return "NAME"
        if word == "not":
            return "NOT" if value_follows or ahead in ("(", "{", "-") else "NAME"
        if word in _INFIX:
            not_in = word == "in" and previous == "NOT" and len(tokens) > 1
            after_operand = tokens[-2].type in OPERAND_ENDS if not_in else previous in OPERAND_ENDS
            return _INFIX[word] if after_operand or previous == "FIT" else "NAME"
        if word in ("bounds", "never", "symbol"):
            if kind not in ("NAME", "QUOTED_NAME", "RULE_VARIABLE") or ahead in _INFIX:
                return "NAME"
            if word == "never":
                return "NEVER" if previous in (None, "REMOVE") else "NAME"
        if word in words.DECLARATIONS:
            opens = value_follows or kind == "END" or ahead == "{"
            takes_expression = word in ("keep", "simulate") and ahead in ("(", "-")
            full_stop = word == "fit" and kind == "STOP"
            return (
                word.upper() if not tokens and (opens or takes_expression or full_stop) else "NAME"
            )
        if previous in (None, "QUERY"):
            is_verb = value_follows or kind in ("END", "STOP") or ahead in ("(", "{", "-")
        elif ahead in ("(", "{"):
            is_verb = previous in ("VERB", "OPEN", "_COLON")
        else:
            is_verb = value_follows and ahead not in _INFIX
        return "NAME" if not is_verb else "REPEAT" if word == "repeat" else "VERB"


def scan(text: str) -> Iterator[Token]:
    """The tokens for completion and highlighting; see `Tokenizer.scan`. Lines end with `\\n`."""
    return Tokenizer(Source(text)).scan()


def _token(kind: str, value: str, start: int, end: int) -> Token:
    token = Token(value)
    token.type, token.start_pos, token.end_pos = kind, start, end
    return token


def _read_name(text: str, span: Span) -> str:
    """A name that holds characters beyond ASCII."""
    name = unicodedata.normalize("NFC", text)
    if not is_plain_name(name):
        at = next((i for i, letter in enumerate(text) if not is_plain_name(f"a{letter}a")), 0)
        raise _unknown_character(Span(span.source, span.start + at, span.start + at + 1))
    return name


def _read_quoted_name(span: Span) -> str:
    name = unicodedata.normalize("NFC", span.text[1:-1].replace("``", "`"))
    if not name.strip():
        raise syntax_error(
            Message("this name is empty"), Message("put a name between the backticks"), span
        )
    return name


def _read_text(span: Span) -> str:
    # Other backslashes stand for themselves, so that a Windows path can be pasted as it is.
    text = span.text[1:-1]
    return unicodedata.normalize("NFC", re.sub(r'\\(["\\])', r"\1", text))


def _read_table(span: Span, folded: str) -> str:
    found = _WHOLE_TABLE.fullmatch(folded)
    if not found:
        raise Unfinished(
            "syntax",
            Message("this {sign} is never closed", sign=span.text[:3]),
            Message('end the table with """ at the start of a line'),
            Span(span.source, span.start, span.start + 3),
        )
    lines = span.text[found.start(1) : found.end(1)].split("\n")
    return textwrap.dedent("\n".join(lines[not lines[0].strip() :]))


def _unknown_character(span: Span) -> CausalError:
    if hint := _UNCLOSED.get(span.text):
        return syntax_error(Message("this {sign} is never closed", sign=span.text), hint, span)
    hint = _HINTS.get(
        span.text, Message("a name with other characters goes in backticks: `Income ($)`")
    )
    return syntax_error(Message("unexpected {text}", text=repr(span.text)), hint, span)
