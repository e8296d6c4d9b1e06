"""No English bypasses `Message`: neither in the source, nor in what the programs print."""

import ast
import gettext
import re
import string
from functools import cache

import pytest

from causalang import Answer
from causalang.display.text import as_text
from causalang.dsl import blocks, words
from causalang.interpreter.registry import QUESTIONS, TOPICS
from causalang.stdlib.help import CONCEPTS
from tests.snapshots.transcripts import PROGRAMS, events_by_program
from tests.support import ROOT

SOURCES = sorted(set((ROOT / "causalang").rglob("*.py")) - {ROOT / "causalang/stdlib/__init__.py"})
FOR_PROGRAMMERS = {"AssertionError", "AttributeError", "KeyError", "TypeError", "ValueError"}
NOT_PROSE = {"example", "usage", "names", "related"}  # programs, and search terms
TWO_WORDS = re.compile(r"(?<![\w<\\=\"'-])[A-Za-z]{2,}[,:;]? (?:a )?[a-z]{2,}(?![\w=(-])")
PLACEHOLDER = re.compile(r"(\{\w+(?::[^{}|]*)?\}|\{\w+:)")
WIDE = str.maketrans({letter: chr(ord(letter) + 0xFEE0) for letter in string.ascii_letters})


def is_call(node, names):
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") in names


def bare_english(path):
    """Literals with two words in a row, bar docstrings, examples and lines marked `# not prose`."""
    source = path.read_text(encoding="utf-8")
    marked = {n for n, line in enumerate(source.split("\n"), 1) if "# not prose" in line}
    pending = [ast.parse(source)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        if isinstance(node, ast.keyword) and node.arg in NOT_PROSE:
            continue
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.JoinedStr | ast.Constant) and (
            marked & {node.lineno, node.end_lineno}
        ):
            continue
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if TWO_WORDS.search(node.value):
                yield f"{path.relative_to(ROOT)}:{node.lineno}: {node.value[:60]!r}"
        elif is_call(node, {"Message"}):
            pending += node.keywords
        elif not is_call(node, FOR_PROGRAMMERS):
            pending += ast.iter_child_nodes(node)


def bad_templates(path):
    for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if is_call(call, {"Message"}):
            (template,), given = call.args, {keyword.arg for keyword in call.keywords}
            if not isinstance(template, ast.Constant):
                yield f"{path.relative_to(ROOT)}:{call.lineno}: the template is not a literal"
            elif given and None not in given:
                used = {field for _, field, _, _ in string.Formatter().parse(template.value)}
                if used - {None} != given:
                    yield f"{path.relative_to(ROOT)}:{call.lineno}: {used - {None} ^ given}"


def test_the_source_has_no_bare_english():
    assert [found for path in SOURCES for found in bare_english(path)] == []


def test_each_template_is_a_literal_that_fits_its_values():
    assert [found for path in SOURCES for found in bad_templates(path)] == []


class PseudoLocale(gettext.NullTranslations):
    """English in full-width letters, so that an ordinary letter has missed the catalogue."""

    def gettext(self, message):
        parts = PLACEHOLDER.split(message)
        parts[::2] = (part.translate(WIDE) for part in parts[::2])
        return "".join(parts)


def words_in(text):
    return set(re.findall(r"[a-z]{3,}", text.lower()))


@cache
def vocabulary():
    """The words of the language and of its rule library, which are never translated."""
    entries = [*QUESTIONS.values(), *TOPICS.values()]
    options = [option for entry in entries for option in entry.options]
    library = [path.read_text(encoding="utf-8") for path in (ROOT / "causalang").rglob("*.causal")]
    known = [
        *(entry.name for entry in [*entries, *options]),
        *(choice for option in options for choice in option.kind.choices),
        *(method for question in QUESTIONS.values() for method in question.methods),
        *(words.DECLARATIONS | words.VERBS | words.INFIX_WORDS | {"not", "causal"}),
        *(*words.TYPES, *words.TRUTH_VALUES, *words.FUNCTIONS, *words.DISTRIBUTIONS),
        *(concept.names for concept in CONCEPTS),
        *(re.sub("#.*", "", text) for text in library),
    ]
    return words_in(" ".join(known))


def prose_of(event):
    if not isinstance(event, Answer):
        return re.sub(r"\[[\w-]+\]", "", str(event))
    prose = blocks.Text | blocks.Details | blocks.Table | blocks.Outline
    return as_text([block for block in event.blocks if isinstance(block, prose)])


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_pseudo_locale_leaves_only_the_language_and_the_programs_words(path, speaking_from):
    """A comment in a program can name what else it may print, such as a file format."""
    found = set()
    with speaking_from(PseudoLocale()):
        for title, text, events in events_by_program(path):
            for event in events:
                strays = words_in(prose_of(event)) - words_in(text) - vocabulary()
                found |= {f"{word} ({title})" for word in strays}
    assert sorted(found) == []
