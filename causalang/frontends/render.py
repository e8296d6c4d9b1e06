"""`causal render`: runs notes, and writes them with their answers if all went well.

As Markdown, the author's own text stays, and each block is replaced by its code and answers. `page`
writes them as HTML.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from causalang.display import html, markdown, pictures
from causalang.dsl.blocks import Code
from causalang.dsl.errors import CausalError
from causalang.dsl.files import name_by_content
from causalang.dsl.pictures import Chart
from causalang.frontends.console import is_failure
from causalang.frontends.notes import Cell, Notes, Piece, arrange, failure_text, inline_text
from causalang.frontends.page import SIGNATURE, Page
from causalang.interpreter.dispatch import Event
from causalang.interpreter.interpreter import Interpreter
from causalang.interpreter.session import Notice
from causalang.messages import speaking

_SECONDS_BETWEEN_LOOKS = 0.2


def render(
    interpreter: Interpreter, path: Path, output: Path | None = None, solutions: bool = True
) -> Iterator[Event]:
    """Yields the failures, and notices about the page.

    With no `output`, the page stands beside the notes, and replaces only a page of ours.
    """
    files, target = interpreter.session.files, output or default_output(path)
    try:
        notes = Notes(files.read(path))
        failed = False
        for event in filter(is_failure, notes.run(interpreter)):
            failed = True
            yield event
        if failed:
            return
        notes = notes if solutions else notes.without_solutions()
        notices: list[Notice] = []
        with speaking(interpreter.language):
            if target.suffix.lower() == ".md":
                contents = _markdown_files(notes, target)
            else:
                page = Page(notes, files)
                contents, notices = {target: page.html().encode()}, page.notices
        yield from notices
        with files.transaction():
            for file, content in contents.items():
                files.write(file, content, None if output else SIGNATURE)
    except CausalError as error:
        yield error


def default_output(path: Path) -> Path:
    return path.with_suffix(".html")


def watch(path: Path, write: Callable[[], Iterable[Path]]) -> None:
    """Calls `write`, and again whenever the notes change, or one of the files that it returns."""
    while True:
        stamps = {path: _stamp(path)}  # first, so that a change during the run is not missed
        stamps = {file: _stamp(file) for file in write()} | stamps
        while all(_stamp(file) == stamp for file, stamp in stamps.items()):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        time.sleep(_SECONDS_BETWEEN_LOOKS)  # an editor may save in several steps


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _markdown_files(notes: Notes, output: Path) -> dict[Path, bytes]:
    """The document comes last. GitHub shows only images that are files."""
    images: dict[Path, bytes] = {}

    def link_to(chart: Chart) -> str:
        content = pictures.picture_bytes(chart, "svg")
        name = f"{output.stem}_files/{name_by_content(content, '.svg')}"
        images[output.parent / name] = content
        return quote(name)

    text = _as_markdown(notes, link_to)
    return images | {output: text.encode()}


def _as_markdown(notes: Notes, link_to: Callable[[Chart], str]) -> str:
    text, parts, position = notes.source.text, [], 0
    for cell in notes.cells:
        if cell.is_inline:
            new = markdown.escape(inline_text(cell))
        else:
            new = _markdown_cell(cell, notes, link_to)
        parts += [text[position : cell.place.start], new]
        position = cell.place.end
    return "".join([*parts, text[position:]])


def _markdown_cell(cell: Cell, notes: Notes, link_to: Callable[[Chart], str]) -> str:
    def write(piece: Piece) -> str:
        if isinstance(piece, CausalError):
            return markdown.fenced(failure_text(piece), "text")
        if isinstance(piece, Code):
            return markdown.fenced(piece.text, "causal")
        # Code in an answer, such as a set, must not pass for the author's own.
        return "\n\n".join(
            markdown.fenced(block.text, "text")
            if isinstance(block, Code)
            else markdown.as_markdown([block], link_to)
            for block in piece
        )

    shown, folded = arrange(cell, notes.has_solutions)
    parts = list(map(write, shown))
    if folded:
        parts += [
            f"<details>\n<summary>{html.escape(notes.solution_label)}</summary>",
            *map(write, folded),
            "</details>",
        ]
    # Inside a list or a quote, every line needs the block's margin. Blank lines part it from prose.
    opening = cell.place.text.partition(cell.token.markup)[0]
    margin = re.sub(r"[^>\s]", " ", opening)
    first, *rest = ("\n\n".join(parts) + "\n").split("\n")
    apart = [] if opening != margin else [margin.rstrip()]
    return "\n".join(
        [*apart, opening + first, *(margin + line if line else margin.rstrip() for line in rest)]
    )
