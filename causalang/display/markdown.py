"""Blocks as Markdown that reads well on GitHub."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from causalang.display import mermaid
from causalang.display.text import WARNING, as_text, format_cell, numeric_columns, outline_items
from causalang.dsl import blocks
from causalang.dsl.pictures import Chart, Diagram
from causalang.dsl.terminal import printable
from causalang.messages import Prose

# An underscore inside a word, and a < that opens no tag, are plain already.
_MARKUP = re.compile(
    r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)"
    r"|\^(?=[^\s^]+\^)|(?<!\w)@(?=\w)"  # Pandoc's superscripts and citations
)
_LINE_START = re.compile(r"^(?:(\d+)(?=[.)](?: |$))|(?=[#>]|[-+=](?![\d.])))")
_TAG_START = re.compile(r"<(?=[A-Za-z/!?])")


def as_markdown(
    report: Iterable[blocks.Block], link_to: Callable[[Chart], str] | None = None
) -> str:
    """`link_to` stores a chart as an image, and gives its address."""
    return "\n\n".join(_block(block, link_to) for block in report)


def escape(text: Prose) -> str:
    """Text that stays text, on one line."""
    lines = (_MARKUP.sub(r"\\\g<0>", line.strip()) for line in printable(text).split("\n"))
    return _LINE_START.sub(r"\1\\", "<br>".join(_TAG_START.sub("&lt;", line) for line in lines))


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{printable(code)}\n{fence}"


def _block(block: blocks.Block, link_to: Callable[[Chart], str] | None) -> str:
    match block:
        case blocks.Text(text, "answer"):
            return f"**{escape(text)}**"
        case blocks.Text(text, tone):
            return (f"**{escape(WARNING)}** " if tone == "warning" else "") + escape(text)
        case blocks.Details(items):
            return "\n".join(_bullet(str(label)) + escape(text) for label, text in items)
        case blocks.Table():
            return "\n".join(_table(block))
        case blocks.Outline():
            lines = (
                "  " * (depth - 1) + "- " + escape(text) if depth else escape(text) + "\n"
                for depth, text in outline_items(block)
            )
            return "\n".join(lines).rstrip()
        case blocks.Maths():
            return fenced(block.latex, "math")
        case blocks.Code():
            return fenced(block.text, "causal")
        case Diagram():
            return fenced(mermaid.mermaid(block).rstrip(), "mermaid")
        case Chart() if link_to:
            return f"![{escape(block.title)}]({link_to(block)})"
    return fenced(as_text([block]), "text")


def _bullet(label: str) -> str:
    if re.fullmatch(r"[0-9]+\.", label):
        return f"{label} "
    return f"- *{escape(label)}*: " if label else "- "


def _table(table: blocks.Table) -> Iterator[str]:
    def row(cells: Sequence[object]) -> str:
        return "| " + " | ".join(escape(format_cell(cell)) for cell in cells) + " |"

    yield row(table.columns)
    yield "|" + "".join("--:|" if right else "---|" for right in numeric_columns(table))
    yield from map(row, table.rows)
