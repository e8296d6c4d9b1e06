"""`causal site`: writes the playground and the notes as a folder of static files."""

import json
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from causalang.display import html
from causalang.dsl.errors import CausalError
from causalang.dsl.files import name_by_content, read_bytes, require_file
from causalang.frontends.console import is_failure
from causalang.frontends.notes import Notes
from causalang.frontends.web.lessons import Lesson
from causalang.frontends.web.runtime import runtime_files
from causalang.frontends.web.words import WORDS
from causalang.interpreter.dispatch import Event
from causalang.interpreter.interpreter import Interpreter
from causalang.interpreter.sandbox import Sandbox
from causalang.messages import Message, rendered, speaking
from causalang.messages.languages import languages

ASSETS = "causal"
_MANIFEST = f"{ASSETS}/contents.json"  # the files that the last build wrote
_FIRST_EXAMPLES = ("back_door", "collider", "sprinkler", "nhefs")
_POLICY = (  # not prose
    "default-src 'none'; script-src 'self'; worker-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; font-src 'self'; base-uri 'none'; "
    "form-action 'none'"
)


class Entry(NamedTuple):
    """Notes and their page. `readers` is the language that they are listed for, or None for all."""

    path: Path
    page: str
    readers: str | None = None


class Site:
    def __init__(
        self, examples: Path, solutions: bool, language: str | None, say: Callable[[Message], None]
    ) -> None:
        self.examples, self.solutions, self.language, self.say = examples, solutions, language, say
        self.contents: dict[str, bytes] = {}

    def build(self, folder: Path, notes: Sequence[Path]) -> Iterator[Event]:
        """Yields the failures, after which nothing is written, and notices about the pages."""
        entries = _named(notes) or self._course()
        earlier = _written_earlier(folder)
        _refuse_to_overwrite(folder, ["index.html", *(entry.page for entry in entries)], earlier)
        lessons = {}
        for entry in entries:
            if made := (yield from self._lesson(entry)):
                lessons[entry] = made
        if len(lessons) < len(entries):
            return
        self.contents = {f"{ASSETS}/{n}": content for n, content in runtime_files(self.say).items()}
        listed = [
            {"page": quote(entry.page), "title": lesson.notes.title, "readers": entry.readers}
            for entry, (lesson, _, _) in lessons.items()
        ]
        for entry, (lesson, language, body) in lessons.items():
            settings = self._settings(entry, lesson) | {"language": language, "lessons": listed}
            body = f"<main>\n{body}</main>"
            self._page(entry.page, "notes", lesson.notes.title, body, settings)
        playground = {"lessons": listed, "language": self.language, **self._examples()}
        self._page("index.html", "playground", "causalang", "", playground)
        self._write(folder, earlier)

    def _course(self) -> list[Entry]:
        return [
            Entry(path, f"{prefix}{path.stem}.html", language)
            for language, prefix in _prefixes().items()
            for path in sorted((self.examples / prefix / "course").glob("*.md"))
        ]

    def _lesson(self, entry: Entry) -> Generator[Event, None, tuple[Lesson, str, str] | None]:
        """With its language and its HTML."""
        interpreter = Interpreter(language=entry.readers or self.language)
        files = interpreter.session.files
        notes = Notes(files.read(entry.path))
        with files.dry_run():
            failures = list(filter(is_failure, notes.run(interpreter)))
            yield from failures
            if failures:
                return None
            with speaking(interpreter.language):
                notes = notes if self.solutions else notes.without_solutions()
                lesson = Lesson(notes, files, files.inputs())
                body = lesson.body()
        yield from lesson.notices
        return lesson, interpreter.language, body

    def _settings(self, entry: Entry, lesson: Lesson) -> dict[str, object]:
        if lesson.inputs and not entry.readers:
            names = [path.name for path in lesson.inputs]
            self.say(
                Message("readers of {page} can download {files:and}", page=entry.page, files=names)
            )
        files = {
            path.relative_to(lesson.root).as_posix(): self._add_table(path)
            for path in lesson.inputs
        }
        return {"blocks": lesson.blocks, "files": files, "folder": lesson.folder}

    def _examples(self) -> dict[str, object]:
        """Each is named by its first line, and is in English where it has no translation."""
        programs = {}
        for language, prefix in _prefixes().items():
            folders = (self.examples, self.examples / prefix)
            paths = {path.stem: path for each in folders for path in sorted(each.glob("*.causal"))}
            order = dict.fromkeys([*filter(paths.__contains__, _FIRST_EXAMPLES), *paths])
            programs[language] = [paths[name].read_text(encoding="utf-8") for name in order]
        tables = {path.name: self._add_table(path) for path in self.examples.rglob("*.csv")}
        return {"examples": programs, "files": tables}

    def _add_table(self, path: Path) -> str:
        content = read_bytes(path)
        name = name_by_content(content, ".data")  # so that no host runs or shows it
        self.contents[f"{ASSETS}/{name}"] = content
        return name

    def _page(
        self, name: str, kind: str, title: str, body: str, settings: Mapping[str, object]
    ) -> None:
        root = "../" * name.count("/")
        shared = {"root": root, "page": quote(name), "words": _words()}
        data = json.dumps({**shared, **settings}, ensure_ascii=False).replace("<", "\\u003c")
        head = (
            '<link rel="icon" href="data:,">\n'
            f'<link rel="stylesheet" href="{root}{ASSETS}/site.css">\n'
            f'<script type="application/json" id="settings">{data}</script>\n'
            f'<script type="module" src="{root}{ASSETS}/{kind}.js"></script>\n'
        )
        body = f'<body class="{kind}">\n{body or _unstarted()}\n</body>'
        language = str(settings["language"] or "en")
        self.contents[name] = html.document(title, language, _POLICY, head, body).encode()

    def _write(self, folder: Path, earlier: set[str]) -> None:
        """What the last build wrote and this one does not may hold a solution, so it goes."""
        files = Sandbox()
        self.contents[_MANIFEST] = json.dumps(sorted(self.contents)).encode()
        with files.transaction():
            for name, content in self.contents.items():
                files.write(folder / name, content)
        for name in earlier - set(self.contents):
            if folder.resolve() in (folder / name).resolve().parents:
                (folder / name).unlink(missing_ok=True)


def _prefixes() -> dict[str, str]:
    """Where each language's examples and pages are."""
    return {language: "" if language == "en" else f"{language}/" for language in languages()}


def _words() -> dict[str, dict[str, str]]:
    words = {}
    for language in languages():
        with speaking(language):
            words[language] = rendered(WORDS)
    return words


def _unstarted() -> str:
    """What stays in sight where the page's code cannot start, as when it is opened as a file."""
    said = dict.fromkeys(words["needsServer"] for words in _words().values())
    return "".join(f'<p class="unstarted">{html.escape(text)}</p>' for text in said)


def _named(notes: Sequence[Path]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for path in dict.fromkeys(notes):
        require_file(path)
        page = f"{path.stem}.html"
        if page.lower() in (*entries, "index.html"):
            problem = Message("the site has another page called {page}", page=page)
            raise CausalError("file-exists", problem, Message("rename {path}", path=path))
        entries[page.lower()] = Entry(path, page)
    return list(entries.values())


def _written_earlier(folder: Path) -> set[str]:
    with suppress(OSError, ValueError):
        return set(json.loads((folder / _MANIFEST).read_bytes()))
    return set()


def _refuse_to_overwrite(folder: Path, pages: Sequence[str], earlier: set[str]) -> None:
    for name in (*pages, *[ASSETS] * (not earlier)):
        if (folder / name).exists() and name not in earlier:
            problem = Message(
                "{path} is there already, and causalang did not make it", path=folder / name
            )
            raise CausalError("file-exists", problem, Message("name a new folder for the site"))
