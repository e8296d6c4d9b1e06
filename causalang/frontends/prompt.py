"""The REPL's line editor: colours, completion, a hint below the line, and history."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style

from causalang.display.lexer import CausalLexer
from causalang.dsl.terminal import printable, width
from causalang.frontends.completion import Suggestion, suggest, suggest_files, usage_at
from causalang.grammar.parser import is_unfinished
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose

# The terminal's own colours, which suit both light and dark backgrounds.
_STYLE = Style.from_dict(
    {
        "pygments.keyword": "ansimagenta bold",  # not prose
        "pygments.operator.word": "ansimagenta",
        "pygments.name.function": "ansicyan",
        "pygments.name.builtin": "ansicyan",
        "pygments.name.variable": "ansiyellow",
        "pygments.literal": "ansigreen",
        "pygments.comment": "ansibrightblack",
    }
)


class _Completer(Completer):
    def __init__(self, session: Session, commands: Mapping[str, Prose]) -> None:
        self.session = session
        self.commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        found = self._suggestions(document.text_before_cursor)
        for text, replaces, about in found:
            # While typing, the menu opens only once a word has begun, or there are few choices.
            if replaces or event.completion_requested or len(found) < 20:
                yield Completion(text, -replaces, printable(text), printable(about))

    def _suggestions(self, typed: str) -> list[Suggestion]:
        if not typed.startswith(":"):
            return suggest(self.session, typed)
        word, space, argument = typed[1:].partition(" ")
        if space:
            return suggest_files(argument) if f"{word} FILE" in self.commands else []
        names = {usage.split()[0]: about for usage, about in self.commands.items()}
        return [Suggestion(n, len(word), about) for n, about in names.items() if n.startswith(word)]


def make_reader(session: Session, commands: Mapping[str, Prose]) -> Callable[[], str]:
    """A function that reads one whole input. `commands` has summaries by usage: `load FILE`."""
    editor: PromptSession[str] = PromptSession(
        multiline=True,
        key_bindings=_keys(),
        lexer=PygmentsLexer(CausalLexer),
        style=_STYLE,
        include_default_pygments_style=False,
        completer=_Completer(session, commands),
        history=_history(),
        auto_suggest=AutoSuggestFromHistory(),
    )

    def toolbar() -> str:
        idle = Message("help: the language    :help: commands    Tab: complete    Ctrl+D: leave")
        return f" {usage_at(editor.default_buffer.document.text_before_cursor) or idle}"

    def read() -> str:
        name = session.model.name
        message = "causal> " if name == "main" else f"{printable(name)}> "
        continuation = "... ".rjust(width(message))
        return editor.prompt(message, prompt_continuation=continuation, bottom_toolbar=toolbar)

    return read


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def run_or_go_on(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        # An empty line gives up on an unfinished statement, and shows what it lacks.
        if is_unfinished(buffer.text) and buffer.text.rpartition("\n")[2].strip():
            buffer.newline()
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def add_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline()

    return keys


def _history() -> History:
    with suppress(OSError):
        path = user_state_path("causalang", ensure_exists=True) / "history"
        path.touch(mode=0o600)
        return FileHistory(path)
    return InMemoryHistory()
