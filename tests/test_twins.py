"""Each lesson, and the tutorial, runs and gives the same answers in English and in Chinese."""

import re

import pytest

from causalang import Interpreter
from causalang.frontends.console import is_failure
from causalang.frontends.notes import Notes
from causalang.frontends.page import Page
from causalang.interpreter.answer import Answer
from causalang.messages import speaking
from causalang.scm.simulation import Units
from tests.support import ROOT

LESSONS = sorted({path.name for path in ROOT.glob("examples/**/course/*.md")})
TWINS = {f"examples/course/{name}": f"examples/zh/course/{name}" for name in LESSONS}
TWINS["docs/tutorial.md"] = "docs/tutorial.zh.md"

# Comments, the way to a shared table, and the `bind` that a Chinese name needs to find its column.
IGNORED = re.compile(r"#.*|\.\./(?:course/)?|^bind \w+ = \w+$", re.MULTILINE)
WORD = re.compile(r'"[^"\n]*"|\??\w+|\S')


def run(page):
    interpreter = Interpreter()
    files = interpreter.session.files
    notes = Notes(files.read(ROOT / page))
    with files.dry_run():
        assert [str(event) for event in notes.run(interpreter) if is_failure(event)] == []
    return notes, files


def rendered(page):
    notes, files = run(page)
    with speaking(notes.language):
        Page(notes, files).html()
    return notes


def english_names(english, chinese):
    """The English for each Chinese word of the code. Nothing else in it may differ."""
    names = {}
    for ours, theirs in zip(english.cells, chinese.cells, strict=True):
        assert ours.flags == theirs.flags, theirs.source.text
        texts = [cell.source.text for cell in (ours, theirs)]
        words = [WORD.findall(IGNORED.sub("", text)) for text in texts]
        assert len(words[0]) == len(words[1]), texts
        for word, twin in zip(*words, strict=True):
            assert word == (twin if twin.isascii() else names.setdefault(twin, word)), texts
    return names


def numbers(value):
    """In order of size, since names decide the order of a table's rows."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return sorted(number for part in parts for number in numbers(part))
    return [float(value)] if isinstance(value, int | float) else []


def answers(notes):
    return [event for cell in notes.cells for event in cell.events if isinstance(event, Answer)]


@pytest.mark.parametrize("page", TWINS)
def test_twins_give_the_same_answers(page, monkeypatch):
    english, chinese = rendered(page), rendered(TWINS[page])
    assert chinese.language == "zh"
    names = english_names(english, chinese)
    if "simulate" in chinese.source.text:
        # A variable's draws come from its name. Give each those of its English twin.
        start = Units.__init__

        def in_english(units, network, size, stream_of):
            start(units, network, size, lambda name, n: stream_of(names.get(name, name), n))

        monkeypatch.setattr(Units, "__init__", in_english)
        chinese, _ = run(TWINS[page])
    for ours, theirs in zip(answers(english), answers(chinese), strict=True):
        assert numbers(theirs.value) == pytest.approx(numbers(ours.value), abs=1e-9), ours.question


@pytest.mark.parametrize("guide", ["examples/README.md", "examples/zh/README.md"])
def test_a_guide_lists_every_lesson(guide):
    text = (ROOT / guide).read_text(encoding="utf-8")
    assert re.findall(r"\(course/([\w-]+\.md)\)", text) == LESSONS
