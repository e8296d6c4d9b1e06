"""A file as an editor holds it, a model or notes, with what the static pass finds in it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from causalang.display import pictures
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Source, Span
from causalang.frontends import notes
from causalang.grammar.parser import parse
from causalang.grammar.recovery import syntax_errors
from causalang.interpreter import dispatch
from causalang.interpreter.check import Checker
from causalang.interpreter.diagrams import diagram_of
from causalang.interpreter.session import Session
from causalang.messages import Message


class Place(NamedTuple):
    """A line of a file and a character of that line, both counted from 0."""

    row: int
    column: int


def place_of(source: Source, offset: int) -> Place:
    row, column = source.locate(offset)
    return Place(row + source.first_line - 1, column)


class Part(NamedTuple):
    """All the code of a model file, or one block or inline value of notes."""

    source: Source
    flags: frozenset[str] = frozenset()
    is_inline: bool = False


class ProgramFile:
    """`read` gives another file, as the editor has it if it is open there."""

    def __init__(self, source: Source, is_notes: bool, read: Callable[[Path], Source]) -> None:
        self.source, self._read = source, read
        self.language: str | None = None
        self.parts = [] if is_notes else [Part(source)]
        self._misread: list[CausalError] = []
        if is_notes and "causal" in source.text.lower():  # an editor sends all its Markdown
            try:
                document = notes.Notes(source)
                self.language = document.language
                self.parts = [
                    Part(cell.source, cell.flags, cell.is_inline) for cell in document.cells
                ]
            except CausalError as error:
                first_line = error.span and source.span_of_rows(*[error.span.line - 1] * 2)
                hint = error.advice and Message("{lines:lines}", lines=[error.advice])  # not a fix
                self._misread = [CausalError(error.code, error.problem, hint, first_line)]

    @cached_property
    def checked(self) -> Checker:
        return self.checked_until(None)

    def checked_until(self, cursor: Span | None) -> Checker:
        """The static pass over the statements above the cursor's, or over all."""
        checker = Checker(read=self._read)
        for source, flags, _ in self.parts:
            if cursor and source is cursor.source:
                checker.run(source, until=cursor.start)
                break
            if "skip" not in flags:
                checker.run(source, may_fail="fails" in flags)
        return checker

    @property
    def errors(self) -> list[CausalError]:
        return self._misread or self.checked.errors

    def cursor(self, place: Place) -> Span | None:
        """The empty span at a place, or None where there is no code."""
        for source, *_ in self.parts:
            row = place.row - source.first_line + 1
            if 0 <= row < len(source.lines) and place.column <= len(source.lines[row]):
                start = source.span_of_rows(row, row).start
                # The margin of a block or an inline value stands for text that is not code.
                before = self.source.lines[place.row][: place.column]
                if source.lines[row][: place.column].strip() or not before.strip(" \t>"):
                    return Span(source, start + place.column, start + place.column)
        return None

    def graph_svg(self, row: int) -> str:
        """The graph of the model at a line. Only declarations run, in a dry run."""
        session = Session()
        with session.files.dry_run():
            for declarations, may_fail in self._declarations_of_model_at(row):
                for event in dispatch.run(session, declarations):
                    if isinstance(event, CausalError) and not may_fail:
                        raise event
        return pictures.picture_bytes(diagram_of(session.model), "svg").decode()

    def _declarations_of_model_at(self, row: int) -> Iterator[tuple[list[tree.Statement], bool]]:
        has_begun = False  # above a file's first statement, the model is that statement's
        for source, flags, _ in self.parts:
            may_fail = "fails" in flags
            if "skip" in flags or (may_fail and syntax_errors(source)):
                continue
            declarations: list[tree.Statement] = []
            for statement in parse(source):
                switches = isinstance(statement, tree.NewModel | tree.UseModel)
                if switches and has_begun and statement.span.line - 1 > row:
                    yield declarations, may_fail
                    return
                if not isinstance(statement, tree.Ask):
                    declarations.append(statement)
                    has_begun = True
            yield declarations, may_fail
