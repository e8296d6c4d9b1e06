"""Writes the first part of reference.md from the registry: `python docs/reference.py`.

The rest of that page, from the heading "Fine print" on, is edited in place and is kept as it is.
"""

from collections.abc import Iterator
from pathlib import Path

from causalang import Interpreter
from causalang.display.markdown import as_markdown, fenced
from causalang.dsl.blocks import Block, Code, Details, Text
from causalang.interpreter.registry import GLOSSARIES, SECTIONS
from causalang.messages import Prose
from causalang.stdlib.help import entry_page, sections

PAGE = Path(__file__).with_suffix(".md")
FINE_PRINT = "\n## Fine print\n"


def parts() -> Iterator[str]:
    yield "# Reference"
    yield (
        "First comes what `help` says of each word, which `python docs/reference.py` writes. "
        "Then comes the [fine print](#fine-print) of each topic."
    )
    described: dict[tuple[str, str], str] = {}
    for section, entries in sections().items():
        yield f"## {section}"
        for entry in sorted(entries, key=lambda entry: entry.name != "estimate"):  # it is linked to
            yield f"### {entry.name}"
            yield from (once(block, entry.name, described) for block in entry_page(entry))
    session = Interpreter().session
    for glossary in GLOSSARIES.values():
        yield f"## {SECTIONS[glossary.section]}: the library"
        for name in glossary.summaries(session):
            yield f"### {name}"
            yield from map(markdown, glossary.page(session, name))


def once(block: Block, word: str, described: dict[tuple[str, str], str]) -> str:
    """Options and methods that an earlier word has described become links to it."""
    if not isinstance(block, Details):
        return markdown(block)
    rows_of: dict[str, list[tuple[Prose, Prose]]] = {word: []}
    for name, meaning in block.items:
        first = described.setdefault((str(name), str(meaning)), word)
        rows_of.setdefault(first, []).append((name, meaning))
    own = rows_of.pop(word)
    links = [
        f"- {', '.join(f'*{name}*' for name, _ in rows)}: as for [{first}](#{first.lower()})."
        for first, rows in rows_of.items()
    ]
    return "\n".join([markdown(Details(own)), *links] if own else links)


def markdown(block: Block) -> str:
    if isinstance(block, Code):
        return fenced(block.text, "causal skip")  # forms do not run, and examples run one by one
    if isinstance(block, Text):  # help writes code in backticks, as Markdown does
        pieces = str(block.text).split("`")
        pieces[::2] = (piece.replace("*", r"\*").replace("<", r"\<") for piece in pieces[::2])
        return "`".join(pieces)
    return as_markdown([block]).replace("\\`", "`")


def text() -> str:
    _, fine_print = PAGE.read_text(encoding="utf-8").split(FINE_PRINT)
    return "\n\n".join(parts()) + "\n" + FINE_PRINT + fine_print


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
