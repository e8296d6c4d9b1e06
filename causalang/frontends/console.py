"""Prints answers, notices and errors to a terminal, a pipe or a notebook."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from textwrap import indent
from typing import TextIO, TypeVar

from causalang.display import pictures
from causalang.display.text import as_text, styled
from causalang.dsl import progress
from causalang.dsl.blocks import Block, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.files import name_by_content
from causalang.dsl.pictures import Chart, Diagram
from causalang.dsl.source import NOWHERE
from causalang.dsl.terminal import printable
from causalang.interpreter.answer import Answer
from causalang.interpreter.dispatch import Event, as_causal_error
from causalang.interpreter.sandbox import Sandbox
from causalang.interpreter.session import Notice
from causalang.lazy import Deferred
from causalang.messages import Message, Prose, speaking

tqdm = Deferred("tqdm")
T = TypeVar("T")

PICTURE_FOLDER = "causal-pictures"


def is_failure(event: Event) -> bool:
    return isinstance(event, CausalError) or (isinstance(event, Answer) and event.failed)


class Console:
    """Answers go to standard output, and everything else to standard error."""

    def __init__(self, echo: bool = True) -> None:
        self.echo = echo  # whether each answer stands under its question

    def show_all(self, events: Iterable[Event]) -> bool:
        """Whether all went well."""
        succeeded = True
        for event in events:
            try:
                self.show(event)
            except CausalError as error:  # the report could not be made
                self.show(event := error)
            succeeded &= not is_failure(event)
        return succeeded

    def show(self, event: Event) -> None:
        if isinstance(event, Answer) and not event.failed:
            with speaking(event.language):  # notes may have a language of their own
                self.show_answer(event)
            return
        text = str(event.as_error() if isinstance(event, Answer) else event)
        headline, *rest = text.split("\n")
        style = "warning" if isinstance(event, Notice) else "error"
        print(styled(headline, style, _has_colour(sys.stderr)), *rest, sep="\n", file=sys.stderr)

    def say(self, text: Prose) -> None:
        print(printable(text), flush=True)

    def show_answer(self, answer: Answer) -> None:
        try:
            report = answer.blocks
            if not hasattr(answer, "file"):
                report = list(_with_saved_pictures(report))
        except Exception as error:
            raise as_causal_error(error, answer.span) from None
        self.show_report(report, answer.question if self.echo else None)

    def show_report(self, report: Iterable[Block], question: str | None = None) -> None:
        colour = _has_colour(sys.stdout)
        columns = min(shutil.get_terminal_size((100, 24)).columns, 100)
        text = as_text(report, columns - 3, colour)
        if question:
            text = f"{styled(printable(question), 'question', colour)}\n{indent(text, '  ')}\n"
        print(text, flush=True)


class JsonConsole(Console):
    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            super().show(event)
        else:
            print(as_json(event.to_dict()), flush=True)


def as_json(record: object) -> str:
    """JSON has no number that is not finite, so such a one is null."""
    try:
        return json.dumps(record, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None))


class QuietConsole(Console):
    """Shows only what went wrong, and the notices, which say what may have."""

    def show(self, event: Event) -> None:
        if is_failure(event) or isinstance(event, Notice):
            super().show(event)


def watch_progress() -> None:
    """From now on, a loop that takes over a second shows a bar on standard error."""

    def bar(steps: Iterable[T], total: int | None, label: str) -> Iterator[T]:
        progress.watcher.set(None)  # only the outermost loop gets one
        try:
            yield from tqdm.tqdm(steps, printable(label), total, leave=False, delay=1, unit="")
        finally:
            watch_progress()

    progress.watcher.set(bar)


def _with_saved_pictures(report: Iterable[Block]) -> Iterator[Block]:
    for block in report:
        yield block
        if isinstance(block, Diagram | Chart):
            try:
                content = pictures.picture_bytes(block, "svg")
                name = f"{PICTURE_FOLDER}/{name_by_content(content, '.svg')}"
                if not os.path.isfile(name):
                    files = Sandbox()
                    files.write(files.output(name, NOWHERE), content)
                yield Text(Message("Picture: {name}", name=name), "note")
            except (CausalError, OSError) as failure:
                error = as_causal_error(failure)
                text = Message(
                    "No picture was saved: {problem}; {advice}",
                    problem=error.problem,
                    advice=error.advice,
                )
                yield Text(text, "warning")


def _has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def run_cell(events: Iterable[Event], show: Callable[[Answer], object]) -> list[CausalError]:
    """Shows each answer as it comes, and returns the failures."""
    watch_progress()
    failures = []
    for event in events:
        if isinstance(event, CausalError):
            failures.append(event)
        elif not isinstance(event, Answer):
            print(event, file=sys.stderr, flush=True)
        elif event.failed:
            failures.append(event.as_error())
        else:
            show(event)
    return failures
