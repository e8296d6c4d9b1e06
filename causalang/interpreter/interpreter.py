"""The Python interface."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Source
from causalang.grammar.parser import parse
from causalang.interpreter import data as tables
from causalang.interpreter import dispatch, exchange
from causalang.interpreter.answer import Answer
from causalang.interpreter.dispatch import Event
from causalang.interpreter.session import Notice, Session
from causalang.lazy import nx
from causalang.messages import Message, speaking
from causalang.messages.languages import default_language, in_own_language, language_of, languages

if TYPE_CHECKING:
    from causalang.data.cluster import Cluster


class Interpreter:
    """Runs statements against models that it keeps.

    `graph` is a networkx DiGraph, as `to_networkx` writes it. `data` is a pandas or Dask frame, or
    the path of a table; it is never changed. `client` is a Dask client or a scheduler's address.
    `language` is that of all prose, such as "zh"; by default CAUSAL_LANG's, or the locale's.
    Threads may share one: each call of `run` or `query` has it to itself.
    """

    def __init__(
        self,
        graph: "nx.DiGraph | None" = None,
        data: object = None,
        client: "Cluster" = None,
        language: str | None = None,
    ) -> None:
        self.language = _known(language) if language else default_language()
        self.language_is_chosen = bool(language)  # and so beats the front matter of notes
        self._lock = threading.RLock()
        self.session = Session()
        self.session.cluster = client
        self.stopped = False  # whether a syntax error or a failed declaration ended the last run
        if graph is not None:
            with speaking(self.language):
                exchange.add_networkx(self.session.model, graph)
        if data is not None:
            self.use_data(data)

    def run(self, text: str) -> list[Answer]:
        """The answers to the questions in the text. The first error or failed assert is raised."""
        with self._lock:
            return _answers(self.execute(Source(text)))

    @in_own_language
    def query(self, text: str) -> Answer:
        """The answer to the one question in the text."""
        statements = parse(Source(text))
        count = list(map(type, statements)).count(tree.Ask)
        if count != 1:
            message = Message("query takes one question, and this text has {count}", count=count)
            raise CausalError("arguments", message, Message("run() takes any number of statements"))
        with self._lock:
            return _answers(self._events(statements))[0]

    @in_own_language
    def execute(self, source: Source, questions: bool = True) -> Iterator[Event]:
        """Answers, notices and errors as they come. Errors are yielded, not raised."""
        try:
            statements = parse(source)
        except CausalError as error:
            self.stopped = True
            return iter([error])
        return self._execute([s for s in statements if questions or type(s) is not tree.Ask])

    @in_own_language
    def use_data(self, data: object, override: bool = False) -> None:
        """Binds a table to the current model; with `override`, in place of every `data` file."""
        with self._lock:
            tables.use_table(self.session, data)
            if override:
                self.session.data_override = data

    def to_networkx(self) -> "nx.DiGraph":
        """The current graph. Each `<->` becomes a latent parent of its two variables."""
        with self._lock:
            return exchange.to_networkx(self.session.model)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None}  # a lock cannot be copied or pickled

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _execute(self, statements: list[tree.Statement]) -> Iterator[Event]:
        events = self._events(statements)
        while True:
            # Neither is held across a yield, since the caller may not come back.
            with self._lock, speaking(self.language):
                event = next(events, None)
            if event is None:
                return
            yield event

    def _events(self, statements: list[tree.Statement]) -> Iterator[Event]:
        self.stopped = not (yield from dispatch.run(self.session, statements))
        if self.session.history is None:
            self.session.journal.forget()


def load(
    path: str | os.PathLike[str],
    data: object = None,
    client: "Cluster" = None,
    language: str | None = None,
) -> Interpreter:
    """An interpreter that has run the declarations of a file, which write nothing.

    `data` replaces its `data` files.
    """
    interpreter = Interpreter(client=client, language=language)
    if data is not None:
        interpreter.use_data(data, override=True)
    files = interpreter.session.files
    with files.dry_run(), speaking(interpreter.language):
        _answers(interpreter.execute(files.read(Path(path)), questions=False))
    return interpreter


def _known(language: str) -> str:
    if code := language_of(language):
        return code
    problem = Message("there is no translation into {language}", language=language)
    raise CausalError("arguments", problem, Message("choose {codes:choices}", codes=languages()))


def _answers(events: Iterable[Event]) -> list[Answer]:
    answers = []
    for event in events:
        if isinstance(event, Answer):
            if event.failed:
                raise event.as_error()
            answers.append(event)
        elif isinstance(event, Notice):
            warnings.warn(str(event), stacklevel=3)
        else:
            raise event
    return answers
