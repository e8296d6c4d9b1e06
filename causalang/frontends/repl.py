"""The REPL: its loop, and its own commands, which start with a colon."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from causalang import __version__
from causalang.dsl import tree
from causalang.dsl.blocks import Code, Details, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.files import path_from
from causalang.dsl.source import Source
from causalang.dsl.spelling import closest
from causalang.frontends import prompt
from causalang.frontends.console import Console
from causalang.grammar.parser import is_unfinished
from causalang.interpreter.dispatch import as_causal_error, roll_back
from causalang.interpreter.interpreter import Interpreter
from causalang.messages import Message
from causalang.messages.names import format_text
from causalang.stdlib import model_text

_UNDONE_SHOWN = 10


class Workbench:
    """An interpreter whose work can be taken back an input at a time, and saved."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.session = interpreter.session
        self.history: list[tree.Statement] = []
        self.session.history = self.history
        self.checkpoints: list[int] = []  # the journal's mark before each input that declared
        self.saved: set[Path] = set()
        self.loaded: set[Path] = set()  # the history holds their statements, so it may replace them
        self.console = Console(echo=False)

    def enter(self, text: str) -> None:
        """One input. If it is interrupted, none of it stays."""
        word, _, argument = text.strip().partition(" ")
        if word.startswith((":", "：", "\\")):
            _command(word[1:]).run(self, argument.strip().strip("\"'“”"))
        elif text.strip() in ("quit", "exit", "quit()", "exit()"):
            raise EOFError
        else:
            self.run(Source(text), echo="\n" in text.strip())

    def run(self, source: Source, echo: bool) -> None:
        mark, known = self.session.journal.mark(), len(self.history)
        try:
            Console(echo).show_all(self.interpreter.execute(source))
        except KeyboardInterrupt:
            roll_back(self.session, mark)
            raise
        finally:
            if tree.declarations(self.history[known:]):
                self.checkpoints.append(mark)


class Command(NamedTuple):
    run: Callable[[Workbench, str], None]
    argument: str
    summary: Message


def _load(bench: Workbench, name: str) -> None:
    path = _path(name, "load")
    bench.run(bench.session.files.read(path), echo=True)
    bench.loaded.add(path.resolve())


def _show(bench: Workbench, _: str) -> None:
    text = model_text.program_text(bench.session, Path()).strip()
    empty = Text(Message("The model is empty."), "note")
    bench.console.show_report([Code(text) if text else empty])


def _undo(bench: Workbench, _: str) -> None:
    if not bench.checkpoints:
        raise CausalError("nothing-to-undo", Message("there is no declaration to take back"))
    before = list(bench.history)
    roll_back(bench.session, bench.checkpoints.pop())
    undone = [statement.span.text for statement in tree.declarations(before[len(bench.history) :])]
    undone[_UNDONE_SHOWN:] = ["..."] * (len(undone) > _UNDONE_SHOWN)
    bench.console.show_report([Text(Message("Took back:"), "note"), Code("\n".join(undone))])


def _save(bench: Workbench, name: str, overwrite: bool = False) -> None:
    path = _path(name, "save")
    if not path.suffix and path.name not in ("", ".."):
        path = path.with_suffix(".causal")
    if os.path.isfile(path) and not overwrite and path.resolve() not in bench.saved:
        message = Message("{path} is there already", path=path)
        hint = Message("`:save! {name}` writes over it", name=name)
        raise CausalError("file-exists", message, hint)
    lines = [_replayable(statement, path.parent) + "\n" for statement in bench.history]
    files, is_loaded = bench.session.files, path.resolve() in bench.loaded
    if is_loaded:
        files.release(path)
    try:
        files.write(path, "".join(lines).encode())
    finally:
        if is_loaded:
            files.protect(path)
    bench.saved.add(path.resolve())
    bench.console.say(
        Message("saved {n:# statement|# statements} to {path}", n=len(lines), path=path)
    )


def _help(bench: Workbench, topic: str) -> None:
    if topic:
        return bench.run(Source(f"help {topic}"), echo=False)
    lines = [(f":{usage}", summary) for usage, summary in _summaries().items()]
    keys = Message(
        "Tab completes. Alt+Enter adds a line. Ctrl+R searches the history. Ctrl+C stops. "
        "`help` describes the language."
    )
    bench.console.show_report([Details(lines), Text(keys, "note")])


def _summaries() -> dict[str, Message]:
    return {f"{name} {command.argument}": command.summary for name, command in _COMMANDS.items()}


def _quit(bench: Workbench, _: str) -> None:
    raise EOFError


_COMMANDS = {
    "load": Command(_load, "FILE", Message("Run a file here.")),
    "show": Command(_show, "", Message("Show the current model.")),
    "undo": Command(_undo, "", Message("Take back the last input that declared something.")),
    "save": Command(
        _save, "FILE", Message("Save all that has worked so far, as a file that replays it.")
    ),
    "save!": Command(partial(_save, overwrite=True), "FILE", Message("The same, over a file.")),
    "help": Command(_help, "", Message("List these commands.")),
    "quit": Command(_quit, "", Message("Leave; so does Ctrl+D.")),
}


def _command(word: str) -> Command:
    name = "quit" if word in ("q", "exit") else word
    if name not in _COMMANDS:
        near = closest(word, _COMMANDS)
        hint = Message(":help lists the commands")
        if near:
            hint = Message("did you mean :{near}?", near=near)
        message = Message("there is no command :{word}", word=word)
        raise CausalError("unknown-command", message, hint)
    return _COMMANDS[name]


def _path(name: str, command: str) -> Path:
    if not name:
        hint = Message("write :{command} work.causal", command=command)
        raise CausalError("arguments", Message(":{command} needs a file", command=command), hint)
    return Path(os.path.expanduser(name))


def _replayable(statement: tree.Statement, folder: Path) -> str:
    """The statement as typed, with any path made to start from `folder`."""
    span = statement.span
    if isinstance(statement, tree.Data | tree.Import | tree.Include):
        path = statement.path
        if isinstance(path, tree.Constant) and not os.path.isabs(os.path.expanduser(path.value)):
            moved = path_from(folder, (span.source.folder or Path()) / path.value)
            text = span.source.text
            return (
                text[span.start : path.span.start]
                + format_text(moved.as_posix())
                + text[path.span.end : span.end]
            )
    return span.text + "." * isinstance(statement, tree.Clause)


def start(interpreter: Interpreter, file: str | None) -> None:
    bench = Workbench(interpreter)
    read: Callable[[], str] = _read_from_pipe
    if sys.stdin.isatty():
        read = prompt.make_reader(bench.session, _summaries())
        bench.console.say(
            Message(
                "causalang {version}. Type help for the language, :help for commands.",
                version=__version__,
            )
        )
    if file:
        _survive(bench, partial(_load, bench, file))
    while _survive(bench, lambda: bench.enter(read())):
        pass


def _survive(bench: Workbench, step: Callable[[], None]) -> bool:
    """Whether to go on."""
    try:
        step()
    except EOFError:
        return False
    except KeyboardInterrupt:
        bench.console.say(Message("interrupted; the model is as it was"))
    except OSError:  # the terminal or the pipe has gone
        raise
    except Exception as error:
        bench.console.show(as_causal_error(error))
    return True


def _read_from_pipe() -> str:
    text = input()
    while is_unfinished(text) and (line := sys.stdin.readline()):
        text += "\n" + line.removesuffix("\n")
    return text
