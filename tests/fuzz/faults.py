"""Runs programs, and reports all that must never happen.

For a long run, in an empty folder: python -m tests.fuzz.faults FIRST_SEED LAST_SEED
"""

import faulthandler
import json
import random
import re
import sys
import traceback
import warnings
from collections import Counter

from causalang import Answer, CausalError, Interpreter
from causalang.display.markdown import as_markdown
from causalang.dsl.results import Uncertain
from causalang.dsl.source import Source
from causalang.frontends.completion import suggest, usage_at
from causalang.interpreter.registry import QUESTIONS, TOPICS
from tests.fuzz.statements import Statements, mutated
from tests.fuzz.worlds import make_world

EXAMPLES = [page.example for page in (*QUESTIONS.values(), *TOPICS.values()) if page.example]
TRIES = 4  # at writing a question that is answered
PATIENCE = 45  # seconds for one seed of a long run
_PLAIN = (type(None), bool, int, float, Uncertain, str)


class Trial:
    """One interpreter, the faults met in it, and how many answers each question gave."""

    def __init__(self, rng: random.Random, drawing: float = 0.03) -> None:
        self.rng, self.drawing = rng, drawing
        self.interpreter = Interpreter()
        self.declared: list[str] = []
        self.faults: list[tuple[str, str]] = []
        self.answered: Counter[str] = Counter()

    def run(self, text: str) -> bool:
        """Whether the text gave an answer."""
        events = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                for event in self.interpreter.execute(Source(text)):
                    events.append(event)
                    self._inspect(event)
                self._complete(text)
            except Exception as error:
                self._note(_summary(error), text)
        for warning in caught:
            self._note(f"{warning.filename}:{warning.lineno}: {warning.message}", text)
        return any(isinstance(event, Answer) for event in events)

    def declare(self, text: str) -> None:
        self.run(text)
        if not self.interpreter.stopped:
            self.declared.append(text)

    def ask(self, text: str, name: str | None) -> bool:
        if not self.run(text):
            return False
        self.answered[name or "other"] += 1
        self.run(f"why {text}")
        self.run(f"plot {text}")
        return True

    def _inspect(self, event) -> None:
        if isinstance(event, CausalError):
            if event.code == "internal":
                raise event.__cause__ or event
            assert event.line and event.column and str(event), f"no place: {event.message}"
            assert event.hint, f"no hint: {event.message}"
        elif isinstance(event, Answer):
            _require_plain(event.to_dict())
            json.dumps(event.to_dict(), allow_nan=False)
            event.to_frame()
            text = str(event)
            assert text.strip(), "an empty report"
            raw = re.search(r"\b(nan|np\.\w+|frozenset|object at 0x)\b", text)
            assert not raw, f"a report shows {raw[0]}"
            if not event.question.startswith(("plot", "draw")) or self.rng.random() < self.drawing:
                event._repr_html_()
                as_markdown(event.blocks, lambda picture: "picture.svg")

    def _complete(self, text: str) -> None:
        for end in self.rng.sample(range(len(text) + 1), min(len(text), 6)):
            suggest(self.interpreter.session, text[:end])
            usage_at(text[:end])

    def _note(self, fault: str, text: str) -> None:
        self.faults.append((fault, "\n".join([*self.declared, text])))


def _require_plain(value) -> None:
    if type(value) is dict:
        value = [*value, *value.values()]
    if type(value) in (list, tuple):
        for item in value:
            _require_plain(item)
    else:
        assert type(value) in _PLAIN, f"not plain: {type(value)}"


def _summary(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((f for f in reversed(frames) if "causalang" in f.filename), frames[-1])
    return f"{frame.filename}:{frame.lineno}: {error!r}"


def generated(seed: int) -> Trial:
    """Questions about a random world. It writes files into the working folder."""
    rng = random.Random(seed)
    world, trial = make_world(rng), Trial(rng)
    statements = Statements(rng, world.names)
    if world.table is not None:
        world.table.to_csv("table.csv", index=False)
        trial.declare('data "table.csv"' + " with counts = w" * (rng.random() < 0.1))
    for line in [*world.declarations, "f(1, 2). f(2, 0). g(?a, ?b) :- f(?b, ?a)."]:
        trial.declare(line)
    names = [*QUESTIONS, *["estimate"] * 16, *[None] * 8]
    for turn, name in enumerate(rng.sample(names, len(names))):
        # Late, since a wild declaration leaves most later questions nothing but a refusal.
        for _ in range(2 if turn > 0.8 * len(names) else 0):
            trial.declare(statements.declaration())
        for _ in range(TRIES):
            if trial.ask(statements.question(name), name):
                break
    return trial


def mutations(seed: int) -> Trial:
    """The examples of `help`, each with a slip."""
    trial = Trial(random.Random(seed))
    for example in trial.rng.sample(EXAMPLES, 20):
        trial.interpreter = Interpreter()
        small = re.sub(r"(simulate|repeat) \d+", r"\1 40", example)
        trial.ask(mutated(trial.rng, small), None)
    return trial


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        for fault, program in generated(seed).faults + mutations(seed).faults:
            print(json.dumps({"seed": seed, "fault": fault, "program": program}), flush=True)
        print(json.dumps({"done": seed}), flush=True)
