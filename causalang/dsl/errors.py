"""The one kind of error that users see, and how it is written."""

from collections.abc import Iterable
from typing import Any

from causalang.dsl.source import NOWHERE, Span
from causalang.dsl.spelling import closest
from causalang.dsl.terminal import printable, width
from causalang.messages import Message, Prose
from causalang.messages.languages import in_own_language, spoken
from causalang.messages.names import format_name

_CONTEXT = 70  # characters kept on each side of the place, on a very long line


class CausalError(Exception):
    """Something wrong with the input, or a question that the model cannot answer.

    `code` is a stable kebab-case word, `problem` gives the cause and `advice` a way forward.
    `message` and `hint` are those two as text, for programs that embed the language.
    An engine leaves `span` out, and the interpreter fills in the statement's.
    """

    def __init__(
        self, code: str, problem: Prose, advice: Prose | None = None, span: Span | None = None
    ) -> None:
        super().__init__(code, problem, advice)
        self.code = code
        self.problem = problem
        self.advice = advice
        self.language = spoken.get()
        self.span = None if span is NOWHERE else span

    def at(self, span: Span) -> "CausalError":
        """This error, placed at `span` unless it has a place already."""
        if self.span is None and span.source is not NOWHERE.source:
            self.span = span
        self.language = self.language or spoken.get()  # it may come from another process
        return self

    @property
    @in_own_language
    def message(self) -> str:
        return str(self.problem)

    @property
    @in_own_language
    def hint(self) -> str | None:
        return None if self.advice is None else str(self.advice)

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    @property
    def hint_lines(self) -> list[Message]:
        """The line with the advice, if there is any, for a front end that shows no source."""
        return [Message("hint: {advice}", advice=self.advice)] if self.advice else []

    def to_dict(self) -> dict[str, Any]:
        error = {"code": self.code, "message": self.message, "hint": self.hint}
        place = {"column": self.column, "file": self.span.source.name if self.span else None}
        return {"line": self.line, "error": error | place}

    @in_own_language
    def __str__(self) -> str:
        return diagnostic(f"{Message('error')}[{self.code}]", self.problem, self.span, self.advice)


class Correction(Message):
    """A hint that an editor can apply: `text` takes the place of `span`, or else of the error's."""

    __slots__ = ("span", "text")

    def __init__(self, hint: Message, text: str, span: Span | None = None) -> None:
        self.template, self.values = hint.template, hint.values
        self.text, self.span = text, span


def diagnostic(label: Prose, message: Prose, span: Span | None, hint: Prose | None = None) -> str:
    """`file:line:column: label: message`, the source line with the place marked, and the hint."""
    headline, *details = str(message).split("\n")
    lines = [f"{label}: {headline}"]
    if span:
        lines = [f"{span.source.name}:{span.line}:{span.column}: {lines[0]}", *_excerpt(span)]
    lines += [f"  {detail}" for detail in details]
    if hint:
        opening = f"  {Message('hint')}: "
        lines.append(opening + str(hint).replace("\n", "\n" + " " * width(opening)))
    return printable("\n".join(lines))


def _excerpt(span: Span) -> list[str]:
    row, start = span.source.locate(span.start)
    line = span.source.lines[row]
    end = min(start + span.end - span.start, start + 2 * _CONTEXT)
    before, marked, after = (
        printable(part).replace("\t", "    ")
        for part in (line[:start], line[start:end], line[end:])
    )
    if len(before) > _CONTEXT:
        before = "..." + before[-_CONTEXT:]
    if len(after) > _CONTEXT:
        after = after[:_CONTEXT] + "..."
    number = str(span.line)
    carets = " " * width(before) + "^" * max(1, width(marked))
    return [f"  {number} | {before}{marked}{after}", f"  {' ' * len(number)} | {carets}"]


def syntax_error(problem: Prose, advice: Prose, span: Span) -> CausalError:
    return CausalError("syntax", problem, advice, span)


def too_deep(span: Span) -> CausalError:
    return CausalError(
        "limit", Message("this is nested too deeply"), Message("split it into smaller parts"), span
    )


def not_one_value(span: Span) -> CausalError:
    hint = Message("a table or a picture needs a block of its own")
    return CausalError("type", Message("only one value fits inside a sentence"), hint, span)


def did_you_mean(
    word: str, candidates: Iterable[str], otherwise: Prose | None = None, also: Iterable[str] = ()
) -> Prose | None:
    """A hint that names the nearest candidate, or `otherwise` when none is near."""
    match = closest(word, candidates, also)
    return meant(match) if match else otherwise


def meant(name: str, span: Span | None = None) -> Correction:
    return Correction(Message("did you mean {name:name}?", name=name), format_name(name), span)
