"""The editor's files as programs, and places in the units that the editor counts in."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import TextDocument, Workspace

from causalang.dsl.errors import CausalError
from causalang.dsl.files import names_notes, read_source
from causalang.dsl.source import Source, Span
from causalang.frontends.lsp.program import Place, ProgramFile, place_of

_MOST_FOLDERS = 2000  # searched for files that include another
_LANGUAGES_OF_NOTES = ("markdown", "quarto", "rmd")


class Files:
    """A view for one request. A file is known by its real path, or by its URI if it has none."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._open = {
            _name_of(document): document for document in workspace.text_documents.values()
        }
        self._sources: dict[str, Source] = {}

    def program(self, uri: str) -> ProgramFile:
        document = self._workspace.get_text_document(uri)
        source = self._source(_name_of(document), Path(document.path).parent)
        is_notes = document.language_id in _LANGUAGES_OF_NOTES or names_notes(source.name)
        return ProgramFile(source, is_notes, self.read)

    def read(self, path: Path) -> Source:
        return self._source(os.path.realpath(path), path.parent)

    def includers(self, near: ProgramFile) -> Iterator[ProgramFile]:
        """The programs that may include others: open, in the project, or beside this one."""
        roots = [self._workspace.root_path, *(to_fs_path(uri) for uri in self._workspace.folders)]
        names = set(self._open)
        for root in set(filter(None, roots)) or filter(None, [near.source.folder]):
            names.update(_programs_under(root))
        for name in sorted(names - {near.source.name}):
            with suppress(CausalError):
                if "include" in (source := self._source(name, Path(name).parent)).text:
                    yield ProgramFile(source, names_notes(name), self.read)

    def place(self, program: ProgramFile, position: types.Position) -> Place:
        lines = program.source.lines
        row = min(position.line, len(lines) - 1)
        ends = accumulate(map(self._workspace.position_codec.client_num_units, lines[row]))
        return Place(row, sum(end <= position.character for end in ends))

    def range(self, span: Span) -> types.Range:
        lines = self._sources[span.source.name].lines  # those of the whole file, not of a block
        units = self._workspace.position_codec.client_num_units
        places = (place_of(span.source, offset) for offset in (span.start, span.end))
        return types.Range(*(types.Position(row, units(lines[row][:at])) for row, at in places))

    def uri(self, span: Span) -> str:
        name = span.source.name
        return self._open[name].uri if name in self._open else from_fs_path(name) or name

    def is_in_place(self, span: Span) -> bool:
        """Whether the file has this very text there. Markdown may have moved it, as with a tab."""
        row, column = place_of(span.source, span.start)
        line = self._sources[span.source.name].lines[row]
        return line.startswith(span.text.partition("\n")[0], column)

    def _source(self, name: str, folder: Path) -> Source:
        if name not in self._sources:
            text = self._open[name].source if name in self._open else read_source(Path(name)).text
            self._sources[name] = Source(text, name, folder if os.path.isabs(name) else None)
        return self._sources[name]


def _name_of(document: TextDocument) -> str:
    return os.path.realpath(document.path) if document.uri.startswith("file:") else document.uri


def _programs_under(root: str | Path) -> Iterator[str]:
    for folder, subfolders, files in islice(os.walk(root), _MOST_FOLDERS):
        subfolders[:] = [name for name in subfolders if name[0] != "." and name != "node_modules"]
        for file in files:
            if file.lower().endswith(".causal") or names_notes(file):
                yield os.path.realpath(os.path.join(folder, file))
