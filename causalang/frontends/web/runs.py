"""Runs a program, or the blocks of notes, and gives each event as the page shows it."""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from causalang.display import charts, html
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart
from causalang.dsl.source import Source, Span
from causalang.grammar.parser import parse
from causalang.grammar.tokenizer import scan
from causalang.interpreter import dispatch
from causalang.interpreter.answer import Answer
from causalang.interpreter.dispatch import Event
from causalang.interpreter.session import Session
from causalang.messages import Message

UNAVAILABLE = "not-in-browser"


class Problem(TypedDict):
    """`start` and `end` count as JavaScript does."""

    start: int
    end: int
    text: str


class Shown(TypedDict):
    """One event. `parts` are HTML, and the Vega-Lite descriptions of charts."""

    block: int
    kind: Literal["answer", "holds", "notice", "error", "unavailable", "ended"]
    parts: list[str | charts.Spec]
    record: NotRequired[dict[str, object]]  # what `causal run --json` prints
    question: NotRequired[str]
    sentence: NotRequired[str | None]
    why: NotRequired[int]  # where the question starts, for `Run.why`
    problem: NotRequired[Problem]


class Run:
    """Blocks that share a session. Those before `first` only make their declarations."""

    def __init__(self, blocks: Sequence[Source], given: Sequence[Path], may_fail: set[int]) -> None:
        self.blocks, self.given, self.may_fail = blocks, given, may_fail
        self.session = Session()
        for path in given:
            self.session.files.protect(path)
        self._unavailable_names: set[str] = set()  # of `let`s that cannot run here

    def show(self, first: int, last: int) -> Iterator[Shown]:
        """Each block's events, and then its end. A failed declaration ends the run."""
        for number, source in enumerate(self.blocks[: last + 1]):
            has_failed = False
            for event, stops in self._block(source, questions=number >= first):
                has_failed = stops and (number not in self.may_fail or _is_unavailable(event))
                if number >= first or has_failed:
                    yield self._shown(number, event)
            if number >= first or has_failed:
                yield Shown(block=number, kind="ended", parts=[])
            if has_failed:
                return

    def why(self, block: int, start: int) -> Shown:
        """Reasons read the model as it was when asked, so this new run is brought that far."""
        for source in self.blocks[:block]:
            list(self._block(source, questions=False))
        own = parse(self.blocks[block])
        list(self._events(tree.declarations(s for s in own if s.span.start < start)))
        asked = next(s for s in own if isinstance(s, tree.Ask) and s.span.start == start)
        question = replace(asked, expr=tree.Call("why", (asked.expr,), None, "", span=asked.span))
        return self._shown(block, next(self._events([question]))[0])

    def _block(self, source: Source, questions: bool) -> Iterator[tuple[Event, bool]]:
        try:
            statements = parse(source)
        except CausalError as error:
            return iter([(error, True)])
        return self._events(statements if questions else tree.declarations(statements))

    def _events(self, statements: list[tree.Statement]) -> Iterator[tuple[Event, bool]]:
        """Each with whether it is a failed declaration. After a `let` that cannot run here, the
        statements that do not use its name still can."""
        while statements:
            usable = next((i for i, s in enumerate(statements) if self._uses_unavailable(s)), None)
            failure: CausalError | None
            if usable == 0:
                failure = _unavailable(statements[0].span)
            else:
                failure = yield from _until_failure(self.session, statements[:usable])
            if failure is None:
                statements = statements[usable:] if usable else []
                continue
            place = failure.span
            at = next((i for i, s in enumerate(statements) if _contains(s.span, place)), None)
            failed = None if at is None else statements[at]
            goes_on = _is_unavailable(failure) and isinstance(failed, tree.Let | tree.Ask)
            yield failure, not goes_on
            if at is None or not goes_on:
                return
            if isinstance(failed, tree.Let):
                self._unavailable_names.add(failed.name.name)
            statements = statements[at + 1 :]

    def _uses_unavailable(self, statement: tree.Statement) -> bool:
        return bool(self._unavailable_names) and not self._unavailable_names.isdisjoint(
            scan(statement.span.text)
        )

    def _shown(self, block: int, event: Event) -> Shown:
        source = self.blocks[block]
        try:
            shown = self._answer(block, event) if isinstance(event, Answer) else None
        except Exception as error:  # a report is worked out only now
            place = event.span or Span(source, 0, len(source.text))
            event, shown = dispatch.as_causal_error(error, place), None
        shown = shown or _notice_or_error(block, event, source)
        if event.span and event.span.source is source and not _is_syntax(event):
            shown["question"] = html.highlighted(_statement_at(event))
        return shown

    def _answer(self, block: int, answer: Answer) -> Shown | None:
        if answer.failed:
            return None
        kind: Literal["answer", "holds"] = "holds" if answer.is_assert else "answer"
        shown = Shown(block=block, kind=kind, parts=page_parts(answer.blocks))
        shown["record"], shown["sentence"] = answer.to_dict(), answer.in_a_sentence()
        is_explained = re.match(r"why\b", answer.question)
        if answer.has_reasons and not is_explained and answer.span.source is self.blocks[block]:
            shown["why"] = answer.span.start
        return shown


def page_parts(report: Sequence[Block]) -> list[str | charts.Spec]:
    parts: list[str | charts.Spec] = []
    for is_chart, group in groupby(report, lambda block: isinstance(block, Chart)):
        blocks = list(group)
        parts += [charts.vega_lite(block) for block in blocks if isinstance(block, Chart)]
        parts += [] if is_chart else [html.as_html(blocks)]
    return parts


def problem_of(error: CausalError, source: Source) -> Problem:
    """An error from another file is put at the start."""
    span = error.span if error.span and error.span.source is source else Span(source, 0, 0)
    start, end = (utf16_length(source.text[:offset]) for offset in (span.start, span.end))
    return Problem(start=start, end=end, text=error_text(error))


def error_text(error: CausalError) -> str:
    return "\n".join(map(str, [error.problem, *error.hint_lines]))


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _notice_or_error(block: int, event: Event, source: Source) -> Shown:
    """A failed assert is an error too."""
    if not isinstance(event, Answer | CausalError):
        return Shown(block=block, kind="notice", parts=page_parts([Text(event.message, "note")]))
    error = event.as_error() if isinstance(event, Answer) else _for_browser(event)
    lines = [error.problem, *error.hint_lines]
    if error.span:
        place = Message("line {line}", line=error.span.line)
        if error.span.source is not source:
            place = Message("{file}, line {line}", file=error.span.source.name, line=error.line)
        lines[0] = Message("{place}: {problem}", place=place, problem=lines[0])
    return Shown(
        block=block,
        kind="unavailable" if error.code == UNAVAILABLE else "error",
        parts=page_parts([Text(line) for line in lines]),
        record=event.to_dict() if isinstance(event, Answer) else error.to_dict(),
        problem=problem_of(error, source),
    )


def _for_browser(error: CausalError) -> CausalError:
    if isinstance(error.__cause__, ImportError):
        return _unavailable(error.span)
    if error.code == "missing-file":
        hint = Message("drop the file on the playground, or press Add a file")
        return CausalError(error.code, error.problem, hint, error.span)
    return error


def _unavailable(span: Span | None) -> CausalError:
    problem = Message("this cannot run in a browser, since it needs a library that browsers lack")
    hint = Message("download the model, install causalang, and run: causal run model.causal")
    return CausalError(UNAVAILABLE, problem, hint, span)


def _is_unavailable(event: Event) -> bool:
    return isinstance(event, CausalError) and _for_browser(event).code == UNAVAILABLE


def _is_syntax(event: Event) -> bool:
    return isinstance(event, CausalError) and event.code == "syntax"


def _statement_at(event: Event) -> str:
    """An error may mark only a word, so its whole lines are shown."""
    assert event.span
    source, start, end = event.span
    if isinstance(event, Answer):
        return event.question
    first = source.locate(start)[0]
    return source.span_of_rows(first, min(source.locate(end)[0], first + 2)).text.strip()


def _contains(outer: Span, inner: Span | None) -> bool:
    return bool(inner and inner.source is outer.source and outer.start <= inner.start < outer.end)


def _until_failure(
    session: Session, statements: Sequence[tree.Statement]
) -> Generator[tuple[Event, bool], None, CausalError | None]:
    """Returns the failed declaration's error, if there is one."""
    for is_question, group in groupby(statements, lambda s: isinstance(s, tree.Ask)):
        for event in dispatch.run(session, list(group)):
            if isinstance(event, CausalError) and not is_question:
                return event
            yield event, False
    return None
