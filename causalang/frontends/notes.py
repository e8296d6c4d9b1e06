"""Finds the code in a Markdown document, runs it in order, and says what of it is shown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

from markdown_it.token import Token

from causalang.dsl.blocks import Block, Code, Text
from causalang.dsl.errors import CausalError, did_you_mean, not_one_value
from causalang.dsl.source import Source, Span
from causalang.frontends.console import is_failure
from causalang.frontends.dialect import CODE_SPAN, fence_words, markdown_parser
from causalang.interpreter.answer import Answer
from causalang.interpreter.dispatch import Event
from causalang.interpreter.interpreter import Interpreter
from causalang.messages import Message, Prose
from causalang.messages.languages import language_of

FLAGS = ("hide", "solution", "fold", "fails", "skip")
_INLINE = "{causal}"
_DETAILS = re.compile(r"<details\b[^>]*>|</details>", re.IGNORECASE)
_SOLUTION = re.compile(
    r"\s*<summary[^>]*>(?:(?!</summary).)*?(?:solution|answer|解答|答案|题解)", re.I | re.DOTALL
)
_LANGUAGE = re.compile(r"""^lang(?:uage)?:\s*["']?([\w-]+)""", re.MULTILINE)
COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass
class Cell:
    """A block or an inline value: where it stands in the document, and what came of running it."""

    token: Token
    place: Span
    source: Source
    flags: frozenset[str] = frozenset()
    events: list[Event] = field(default_factory=list)

    @property
    def is_inline(self) -> bool:
        return self.token.type == "code_inline"


class Notes:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = markdown_parser().parse(source.text)
        self.has_solutions = True
        self._searched = 0  # the end of the last inline value
        self.cells = [cell for token in self.tokens for cell in self._cells_in(token)]

    @cached_property
    def title(self) -> str:
        """The first heading, or else the file's name."""
        for opening, text in pairwise(self.tokens):
            if opening.type == "heading_open":
                return "".join(part.content for part in text.children or ())
        return Path(self.source.name).stem

    @property
    def language(self) -> str | None:
        """That of `lang:` in the front matter."""
        matter = next((token.content for token in self.tokens if token.type == "front_matter"), "")
        return language_of(found[1]) if (found := _LANGUAGE.search(matter)) else None

    @property
    def is_chinese(self) -> bool:
        return self.language == "zh" or re.search("[\u4e00-\u9fff]", self.title) is not None

    @property
    def solution_label(self) -> Prose:
        return "解答" if self.is_chinese else Message("Solution")

    @property
    def programs(self) -> list[Source]:
        """The code of the cells that are meant to run and succeed."""
        return [cell.source for cell in self.cells if not cell.flags & {"skip", "fails"}]

    def run(self, interpreter: Interpreter) -> Iterator[Event]:
        """The events of all cells, but for the failures that a block expects."""
        if self.language and not interpreter.language_is_chosen:
            interpreter.language = self.language
        for cell in self.cells:
            if "skip" in cell.flags:
                continue
            for event in interpreter.execute(cell.source):
                cell.events.append(event)
                if "fails" not in cell.flags or getattr(event, "code", "") == "internal":
                    yield event
            failed = any(map(is_failure, cell.events))
            if "fails" in cell.flags:
                if not failed:
                    message = Message("this block is marked `fails`, but nothing in it failed")
                    hint = Message("remove the mark")
                    yield CausalError("expected-failure", message, hint, cell.place)
            elif interpreter.stopped:
                return
            elif cell.is_inline and not failed and not _is_one_value(cell):
                yield not_one_value(cell.place)

    def without_solutions(self) -> "Notes":
        """The students' copy of notes that have run. Each line keeps its number."""
        text, parts, position = self.source.text, [], 0
        cuts = list(self._private_parts())
        for start, end in cuts:
            parts += [text[position:start], "\n" * text.count("\n", start, end)]
            position = end
        copy = Notes(self._part("".join([*parts, text[position:]]), 1))
        copy.has_solutions = False
        kept = (
            cell for cell in self.cells if not any(a <= cell.place.end - 1 < b for a, b in cuts)
        )
        for old, new in zip(kept, copy.cells, strict=True):
            new.source, new.events = old.source, old.events
        return copy

    def _private_parts(self) -> Iterator[tuple[int, int]]:
        """Where the comments are, and each <details> whose summary calls it a solution."""
        text = list(self.source.text)
        for token in self.tokens:  # what is written in code is not markup
            place = self.lines(token)
            if token.type in ("fence", "code_block"):
                text[place.start : place.end] = " " * (place.end - place.start)
            elif token.type == "inline":
                for span in CODE_SPAN.finditer(self.source.text, place.start, place.end):
                    text[span.start() : span.end()] = " " * len(span[0])
        prose, depth, start = "".join(text), 0, 0
        for tag in re.finditer(f"{COMMENT.pattern}|{_DETAILS.pattern}", prose, re.I | re.DOTALL):
            if tag[0].startswith("<!"):
                yield from [tag.span()] * (not depth and tag[0].endswith("-->"))
            elif depth:
                depth += -1 if tag[0].startswith("</") else 1
                yield from [(start, tag.end())] * (not depth)
            elif _SOLUTION.match(prose, tag.end()) and not tag[0].startswith("</"):
                depth, start = 1, tag.start()
        if depth:
            yield start, len(prose)

    def lines(self, token: Token) -> Span:
        first, after = token.map or (0, 1)
        return self.source.span_of_rows(first, after - 1)

    def _cells_in(self, token: Token) -> Iterator[Cell]:
        language, *flags = fence_words(token)
        if language.lstrip(".") in ("causal", "causalang"):
            yield self._block(token, flags)
        for child in token.children or ():
            if child.type == "code_inline" and child.content.startswith(_INLINE + " "):
                yield self._inline(child, self.lines(token))

    def _block(self, token: Token, flags: list[str]) -> Cell:
        place = self.lines(token)
        for flag in flags:
            if flag not in FLAGS:
                hint = did_you_mean(flag, FLAGS, Message("the marks are {flags:list}", flags=FLAGS))
                message = Message("a block cannot be marked {flag}", flag=flag)
                raise CausalError("syntax", message, hint, place)
        # A block in a list or a quote has lost its margin. Put it back, to keep the columns.
        written = place.text.split("\n")[1:]
        code = token.content.removesuffix("\n").split("\n")
        text = "\n".join(line.rjust(len(whole)) for line, whole in zip(code, written, strict=False))
        return Cell(token, place, self._part(text, place.line + 1), frozenset(flags))

    def _inline(self, token: Token, paragraph: Span) -> Cell:
        spans = CODE_SPAN.finditer(
            self.source.text, max(paragraph.start, self._searched), paragraph.end
        )
        found = next((span for span in spans if span[2].lstrip().startswith(_INLINE)), None)
        if found is None:
            message = Message("cannot tell where the inline value in this paragraph starts")
            raise CausalError("syntax", message, Message("look for a stray backtick"), paragraph)
        self._searched = found.end()
        place = Span(self.source, *found.span())
        margin = " " * (place.column - 1 + len(found[1]) + len(_INLINE))
        return Cell(
            token, place, self._part(margin + token.content.removeprefix(_INLINE), place.line)
        )

    def _part(self, text: str, first_line: int) -> Source:
        return Source(text, self.source.name, self.source.folder, first_line)


def _is_one_value(cell: Cell) -> bool:
    answers = [event for event in cell.events if isinstance(event, Answer)]
    return len(answers) == 1 and answers[0].in_a_sentence() is not None


Piece = Code | list[Block] | CausalError  # an error here is one that the block expects


def arrange(cell: Cell, with_solutions: bool) -> tuple[list[Piece], list[Piece]]:
    """What is shown, and what is folded away as a solution."""
    pieces = list(_in_order(cell))
    answers: list[Piece] = [piece for piece in pieces if not isinstance(piece, Code)]
    written = cell.token.content if with_solutions else without_asserts(cell)
    code: list[Piece] = [Code(written.strip("\n"))] if written.strip() else []
    if "hide" in cell.flags:
        pieces, code = answers, []
    if "fold" in cell.flags:
        return [], pieces if with_solutions else []
    if "solution" in cell.flags:
        return code, answers if with_solutions else []
    return pieces, []


def without_asserts(cell: Cell) -> str:
    """The code of a question. An assert, and the comment on its line, give the answer away."""
    text = cell.source.text
    for event in reversed(cell.events):
        if isinstance(event, Answer) and event.is_assert and event.span.source is cell.source:
            rest = re.sub(r"\A[ \t]*(?:[;；][ \t]*)?(?:#.*)?", "", text[event.span.end :])
            before = text[: event.span.start]
            if rest[:1] in ("\n", ""):
                before = before.rstrip(" \t;；").removesuffix("\n")
            text = before + rest
    return dedent(text)


def failure_text(error: CausalError) -> str:
    return "\n".join(
        map(str, [Message("error: {problem}", problem=error.problem), *error.hint_lines])
    )


def inline_text(cell: Cell) -> str:
    return next(event.in_a_sentence() or "" for event in cell.events if isinstance(event, Answer))


def _in_order(cell: Cell) -> Iterator[Piece]:
    """The code, cut after each line that has an answer. An assert that holds speaks for itself."""
    lines, shown = dedent(cell.source.text).split("\n"), 0
    for event in cell.events:
        if isinstance(event, Answer) and event.is_assert and not event.failed:
            continue
        span = event.span
        end = len(lines)
        is_last_error = isinstance(event, CausalError) and event is cell.events[-1]
        if span and span.source is cell.source and not is_last_error:
            end = span.source.locate(span.end)[0] + 1
        if code := "\n".join(lines[shown:end]).strip("\n"):
            yield Code(code)
        shown = max(shown, end)
        if isinstance(event, Answer) and not event.failed:
            yield event.blocks
        elif isinstance(event, Answer | CausalError):
            yield event.as_error() if isinstance(event, Answer) else event
        else:
            yield [Text(event.message, "note")]
    if code := "\n".join(lines[shown:]).strip("\n"):
        yield Code(code)
