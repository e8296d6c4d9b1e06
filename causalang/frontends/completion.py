"""What fits at the cursor, for the REPL, Jupyter, editors and the playground."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from causalang.dsl import words
from causalang.dsl.errors import CausalError
from causalang.expr.quantities import QUANTITIES
from causalang.grammar.tokenizer import scan
from causalang.interpreter.calls import parameters_for, signature
from causalang.interpreter.data import table_of
from causalang.interpreter.digits import DIGITS
from causalang.interpreter.registry import (
    GLOSSARIES,
    QUESTIONS,
    TOPICS,
    Kind,
    Option,
    Question,
    Topic,
)
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose
from causalang.messages.names import format_name
from causalang.stdlib import help as manual

MAX_SUGGESTIONS = 200

_LOOK_BACK = 5000  # characters; a pasted model is not read again at every key
_OPERANDS = {"NAME", "NUMBER", "STRING", "RULE_VARIABLE"}
_RELATIVES = ("parents", "children", "ancestors", "descendants")
_OPENERS = {"VERB", "REPEAT", *(word.upper() for word in words.DECLARATIONS)}
_QUOTES = ('"', "'", "“", "`", "｀")


@dataclass
class Frame:
    """The statement, or one open bracket of it."""

    owner: str | None = None  # the call, verb or declaration that it belongs to
    argument: int = 0
    after_bar: bool = False
    last_call: str | None = None
    clause: str | None = None  # "via" or "with", once one has begun
    option: str | None = None  # the option whose value is being written
    is_set: bool = False

    @property
    def clause_owner(self) -> str | None:
        """The question that `via` and `with` would belong to here."""
        takes_own = self.owner in words.VERBS | words.DECLARATIONS
        if takes_own and self.owner not in (*words.WRAPPERS, "let"):
            return self.owner
        return self.last_call or self.owner


@dataclass
class Cursor:
    frames: list[Frame]
    before: list[str]  # the statement's tokens up to the word being typed
    word: str  # what has been typed of that word
    after_operand: bool
    in_text: bool = False
    in_comment: bool = False


def read_cursor(typed: str) -> Cursor:
    """Reads all that stands before the cursor."""
    typed = typed[typed.rfind("\n", 0, max(0, len(typed) - _LOOK_BACK)) + 1 :]
    cursor = Cursor([Frame()], [], "", after_operand=False)
    # A word is a keyword only where something follows it, so one more letter is taken as typed.
    for token in scan(typed + "x"):
        kind, rest = token.type, typed[token.start_pos :]
        text = typed[token.start_pos : token.end_pos]
        if kind == "UNKNOWN" and text in _QUOTES and "\n" not in rest:
            cursor.in_text = text not in "`｀"
            cursor.word = rest[1:] if cursor.in_text else "`" + rest[1:]
            break
        if token.end_pos > len(typed) or (kind == "NUMBER" and text == rest):
            cursor.word, cursor.in_comment = rest, kind == "COMMENT"
            break
        if kind == "END":
            cursor = Cursor([Frame()], [], "", after_operand=False)
        elif kind != "COMMENT":
            _advance(cursor, kind, text if kind in _OPERANDS else str(token))
    return cursor


def _advance(cursor: Cursor, kind: str, text: str) -> None:
    frame = cursor.frames[-1]
    previous = cursor.before[-1] if cursor.before else None
    if kind.startswith("OPEN"):
        callee = previous if cursor.after_operand and text != "{" else None
        frame.last_call = callee if callee not in (None, *words.FUNCTIONS) else frame.last_call
        cursor.frames.append(Frame(callee, is_set=text == "{"))
    elif kind.startswith("CLOSE"):
        del cursor.frames[max(1, len(cursor.frames) - 1) :]
    elif kind in ("_VIA", "_WITH"):
        frame.clause, frame.last_call = text, frame.last_call or previous
    elif text == ",":
        frame.argument, frame.option = frame.argument + 1, None
    elif text == "=" and not frame.option:
        frame.option = previous
    elif text == "|":
        frame.after_bar = True
    elif kind in _OPENERS:
        frame.owner = text
    cursor.before.append(text)
    cursor.after_operand = kind in _OPERANDS or kind.startswith("CLOSE") or kind == "FIT"


Words = Mapping[str, Prose]  # each with a few words about it


class Suggestion(NamedTuple):
    text: str
    replaces: int  # how many characters before the cursor
    about: Prose


class _Summaries(Words):
    """Words of a registry. Only a word that is offered loads its family, for its summary."""

    def __init__(self, registry: Mapping[str, Question | Topic], names: Collection[str]) -> None:
        self.registry, self.names = registry, names

    def __getitem__(self, name: str) -> Prose:
        return self.registry[name].summary

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def suggest(session: Session, typed: str, folder: Path | None = None) -> list[Suggestion]:
    """`folder` is where the names of files start from, if not the working folder."""
    cursor = read_cursor(typed)
    if cursor.in_comment:
        return []
    if cursor.in_text:
        takes_file = cursor.before[-1:] in (["data"], ["import"], ["include"])
        kind = _kind_at(cursor.frames[-1])
        takes_file |= kind is not None and kind.completes == "file"
        return suggest_files(os.path.join(folder or "", cursor.word)) if takes_file else []
    start = cursor.word.lstrip("`").casefold()
    fitting: dict[str, Prose] = {}
    for group in _candidates(session, cursor):
        found = sorted(word for word in group if word.casefold().startswith(start))
        for word in found[:MAX_SUGGESTIONS]:
            fitting.setdefault(word, group[word])
    return [
        Suggestion(format_name(word), len(cursor.word), about)
        for word, about in islice(fitting.items(), MAX_SUGGESTIONS)
    ]


def suggest_files(typed: str) -> list[Suggestion]:
    folder, start = os.path.split(typed)
    with suppress(OSError, ValueError):
        return [
            Suggestion(entry.name + "/" * entry.is_dir(), len(start), "")
            for entry in sorted(os.scandir(folder or "."), key=lambda entry: entry.name)
            if entry.name.startswith(start) and (start or not entry.name.startswith("."))
        ][:MAX_SUGGESTIONS]
    return []


def usage_at(typed: str) -> str | None:
    """How the question or the option at the cursor is written."""
    cursor = read_cursor(typed)
    for frame in reversed(cursor.frames):
        if option := _option_at(frame):
            return f"{option.name} = {option.kind.description}    {option.help}"
        name = _option_owner(frame) or ""
        if name in QUESTIONS:
            return f"{signature(QUESTIONS[name])}    {QUESTIONS[name].summary}"
        if name in words.DISTRIBUTIONS:
            return f"{name}({', '.join(words.DISTRIBUTIONS[name])})"
        if name in TOPICS:
            return f"{TOPICS[name].usage.partition(chr(10))[0]}    {TOPICS[name].summary}"
    return None


def _candidates(session: Session, cursor: Cursor) -> Iterable[Words]:
    frame = next(frame for frame in reversed(cursor.frames) if not frame.is_set)
    previous = cursor.before[-1] if cursor.before else None
    asked = QUESTIONS.get(frame.clause_owner or previous or "")
    if cursor.after_operand:
        takes = {
            "via": asked and asked.methods,
            "with": _options_of(
                frame.clause_owner or (previous if previous in TOPICS or asked else None)
            ),
        }
        return [{word: TOPICS[word].summary for word in takes if takes[word]}]
    if previous == "via":
        return [asked.methods] if asked else []
    if previous is None:
        return [_Summaries(TOPICS, words.DECLARATIONS), *_anything(session)]
    if frame.owner == "help":
        return [manual.summaries(session)]
    if frame.owner == "use" or (frame.owner == "model" and previous == "="):
        return [dict.fromkeys(session.models, Message("model"))]
    if previous == ":" and frame.owner in ("var", "latent", "selected"):
        return [dict.fromkeys(words.TYPES, Message("type"))]
    if _expects_option(frame):
        owners = {_option_owner(frame), "plot" if "plot" in cursor.before else None}
        return [{option.name: option.help for name in owners for option in _options_of(name)}]
    if kind := _kind_at(frame):
        return _of_kind(session, kind, frame)
    return _by_statement(session, cursor, frame)


def _by_statement(session: Session, cursor: Cursor, frame: Frame) -> Iterable[Words]:
    statement = cursor.frames[0].owner
    functions = dict.fromkeys(words.FUNCTIONS, Message("function"))
    if statement in ("bind", "keep"):
        return [_columns(session), _variables(session), functions]
    if "~" in cursor.before or ":=" in cursor.before:
        distributions = dict.fromkeys(words.DISTRIBUTIONS, Message("distribution"))
        return [_variables(session), distributions, functions]
    has_goals = frame.owner == "never" or (
        frame.owner in (None, "remove") and ":-" in cursor.before
    )
    if has_goals:
        return _anything(session)
    if statement in words.DECLARATIONS - {"let"} or {"->", "<-", "<->", "→"} & {*cursor.before}:
        return [_variables(session), _columns(session)]
    return [_variables(session)] if frame.owner not in (None, "let") else _anything(session)


def _of_kind(session: Session, kind: Kind, frame: Frame) -> Iterator[Words]:
    yield dict.fromkeys(kind.choices, "")
    if kind.completes == "expression" and frame.owner in words.VERBS and not frame.clause:
        takes_any = frame.owner in words.WRAPPERS
        yield from _anything(session) if takes_any else [_Summaries(QUESTIONS, QUANTITIES)]
    elif frame.owner == "supposing" or frame.option in words.QUERY_OPTIONS:
        yield from _anything(session)
    elif kind.completes in ("variable", "column", "expression"):
        yield _variables(session)
        if kind.completes == "variable" and frame.after_bar:
            yield _Summaries(QUESTIONS, _RELATIVES)
        if kind.completes != "variable":
            yield _columns(session)


def _expects_option(frame: Frame) -> bool:
    asked = QUESTIONS.get(frame.owner or "")
    in_brackets = asked is not None and not asked.parameters
    return not frame.option and (frame.clause == "with" or in_brackets)


def _option_owner(frame: Frame) -> str | None:
    return frame.clause_owner if frame.clause else frame.owner


def _options_of(name: str | None) -> Iterable[Option]:
    owner = QUESTIONS.get(name or "") or TOPICS.get(name or "")
    if not owner:
        return TOPICS["queries"].options if name and name not in words.DISTRIBUTIONS else ()
    return [*owner.options, DIGITS] if name in QUESTIONS else owner.options


def _option_at(frame: Frame) -> Option | None:
    return next((o for o in _options_of(_option_owner(frame)) if o.name == frame.option), None)


def _kind_at(frame: Frame) -> Kind | None:
    if option := _option_at(frame):
        return option.kind
    asked = QUESTIONS.get(frame.owner or "")
    if asked is None or not asked.parameters:
        return None
    if frame.after_bar and asked.given:
        return asked.given.kind
    position = len(asked.parameters) - 1 if asked.name == "repeat" else frame.argument
    return (parameters_for(asked, position + 1) or asked.parameters[: position + 1])[-1].kind


def _anything(session: Session) -> list[Words]:
    questions = _Summaries(QUESTIONS, QUESTIONS)
    return [questions, _variables(session), *(g.summaries(session) for g in GLOSSARIES.values())]


def _variables(session: Session) -> Words:
    model = session.model

    def describe() -> Words:
        names = dict.fromkeys(model.graph, Message("variable"))
        names |= dict.fromkeys(model.graph.latent, Message("latent"))
        return names | dict.fromkeys(session.constants, Message("constant"))

    return model.derived("completions", describe)


def _columns(session: Session) -> Words:
    if session.model.data is None:
        return {}
    try:
        return dict.fromkeys(table_of(session).names, Message("column"))
    except CausalError:
        return {}
