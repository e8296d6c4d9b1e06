"""What the page can call, in its worker. Arguments and results are JSON."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from pygments.token import STANDARD_TYPES

from causalang.display import placement
from causalang.display.lexer import CausalLexer
from causalang.dsl.source import Source
from causalang.frontends import completion
from causalang.frontends.console import as_json
from causalang.frontends.web.runs import Problem, Run, Shown, problem_of, utf16_length
from causalang.frontends.web.sketch import Choice, Insertion, Picture, Sketch
from causalang.interpreter.check import Checker, check
from causalang.messages import rendered, speaking

FOLDER = Path("/files")
PROGRAM = "model.causal"


class PageBlock(TypedDict):
    text: str
    mayFail: bool


class PageProgram(TypedDict):
    blocks: list[PageBlock]
    files: list[str]  # that the page has put below FOLDER
    folder: str  # where the blocks' paths start, below FOLDER


class Engine:
    def __init__(self, graphviz: Callable[[str], str]) -> None:
        """`graphviz` turns DOT text into Graphviz's JSON."""
        placement.run_dot = lambda text: _places(json.loads(graphviz(text)))
        self._given: list[Path] = []
        self._sketch = Sketch(Source(""))
        self._sketched: object = None
        self._run = Run([], [], set())
        self._events: Iterator[Shown] = iter(())
        FOLDER.mkdir(exist_ok=True)
        os.chdir(FOLDER)

    def call(self, method: str, arguments: str, language: str) -> str:
        with speaking(language):
            return as_json(rendered(getattr(self, method)(*json.loads(arguments))))

    def start(self, program: PageProgram, first: int, last: int) -> None:
        """Begins a run, with no file left from the last one."""
        self._run = self._prepared(program)
        for name in self.written():
            (FOLDER / name).unlink()
        self._events = self._run.show(first, last)

    def next(self) -> Shown | None:
        return next(self._events, None)

    def why(self, program: PageProgram, block: int, start: int) -> Shown:
        run = self._prepared(program)
        with run.session.files.dry_run():
            return run.why(block, start)

    def _prepared(self, program: PageProgram) -> Run:
        self._given = [FOLDER / name for name in program["files"]]
        (FOLDER / program["folder"]).mkdir(parents=True, exist_ok=True)
        os.chdir(FOLDER / program["folder"])
        sources = [Source(block["text"], PROGRAM) for block in program["blocks"]]
        may_fail = {number for number, block in enumerate(program["blocks"]) if block["mayFail"]}
        return Run(sources, self._given, may_fail)

    def written(self) -> list[str]:
        """The files that the program has made."""
        made = (path for path in FOLDER.rglob("*") if path.is_file() and path not in self._given)
        return sorted(str(path.relative_to(FOLDER)) for path in made)

    def colours(self, text: str) -> list[tuple[int, int, str]]:
        """The start, the end and Pygments' class of each token."""
        marks, start = [], 0
        for _, colour, token in CausalLexer().get_tokens_unprocessed(text):
            end = start + utf16_length(token)
            marks += [(start, end, STANDARD_TYPES[colour])] * bool(token.strip())  # type: ignore[index]
            start = end
        return marks

    def complete(self, before: str) -> list[tuple[str, int, str]]:
        """Each word, how much before the cursor it replaces, and what it is."""
        above = Checker()
        above.run(Source(before.rpartition("\n")[0]))
        found = {
            word: (word, utf16_length(before[len(before) - replaces :]), str(about))
            for session in (above.session, self._run.session)  # only a run knows the columns
            for word, replaces, about in completion.suggest(session, before)
        }
        return list(found.values())

    def check(self, text: str) -> list[Problem]:
        source = Source(text, PROGRAM)
        return [problem_of(error, source) for error in check(source)]

    def picture(self, text: str, choice: Choice) -> Picture | None:
        """None while the text cannot be read, so that the last picture stays."""
        sketch = self._sketch_of(text)
        return sketch.picture(choice) if sketch.is_readable else None

    def add_edge(self, text: str, tail: str, head: str) -> Insertion:
        return self._sketch_of(text).add_edge(tail, head)

    def _sketch_of(self, text: str) -> Sketch:
        key = text, [(path, path.stat().st_mtime) for path in self._given]  # it may import one
        if key != self._sketched:
            self._sketch, self._sketched = Sketch(Source(text, PROGRAM)), key
        return self._sketch


def _places(graph: dict[str, Any]) -> placement.Places:
    names = {node["_gvid"]: node["name"] for node in graph["objects"]}
    places: placement.Places = {node["name"]: node["pos"] for node in graph["objects"]}
    for edge in graph.get("edges", ()):
        places[names[edge["tail"]], names[edge["head"]]] = edge.get("pos", "")
    return places
