"""An answer as a notebook's outputs, each in several forms, of which a front end takes one.

Jupyter and web pages take the HTML. Word and PDF have no use for it, and take Markdown or a PNG.
"""

import base64
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from causalang.display import html, markdown, pictures
from causalang.display.text import as_text
from causalang.dsl.blocks import Block, Maths, Outline, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Diagram
from causalang.dsl.terminal import width
from causalang.messages import Message

_DEEPEST_LIST = 4  # as in LaTeX
_PRINTED_WIDTH = 72


class Output(NamedTuple):
    data: dict[str, str]  # by media type
    metadata: dict[str, dict[str, int]]


def outputs(report: Sequence[Block]) -> Iterator[Output | str]:
    """Quarto gives a cell's caption to its first output. So a picture and its headline are one,
    and what else must be read beside it, such as a warning, is text to print."""
    drawn = [block for block in report if isinstance(block, Diagram | Chart)]
    if not drawn:
        yield Output(_forms(report) | {"text/markdown": _markdown(report)}, {})
        return
    words = [block for block in report if not isinstance(block, Diagram | Chart)]
    headline = [block for block in words[:1] if isinstance(block, Text) and block.tone == "answer"]
    if rest := words[len(headline) :]:
        yield as_text(rest, _PRINTED_WIDTH) + "\n"
    for picture in drawn:
        forms = _forms([*headline, picture])
        try:
            png = pictures.picture_bytes(picture, "png")
        except CausalError as error:  # the text stands in for it, where HTML cannot
            said = Message("{problem}; {advice}", problem=error.problem, advice=error.advice)
            text = markdown.fenced(forms["text/plain"], "text")
            yield Output(forms | {"text/markdown": _markdown([Text(said, "warning")]) + text}, {})
            continue
        (pixels,) = struct.unpack(">I", png[16:20])
        data = forms | {"image/png": base64.b64encode(png).decode()}
        yield Output(data, {"image/png": {"width": pixels // pictures.FINEST_SCALE}})


def _forms(blocks: Sequence[Block]) -> dict[str, str]:
    return {"text/plain": as_text(blocks), "text/html": html.as_html_fragment(blocks)}


def _markdown(blocks: Iterable[Block]) -> str:
    """As Pandoc and MyST read it."""

    def written(block: Block) -> str:
        if isinstance(block, Maths):
            return f"$$\n{block.latex}\n$$"
        if isinstance(block, Outline) and _depth_exceeds(block, _DEEPEST_LIST):
            return markdown.fenced(as_text([block]), "text")
        text = markdown.as_markdown([block])
        return _with_widths(text) if isinstance(block, Table) else text

    return "\n\n".join(map(written, blocks)) + "\n"


def _with_widths(table: str) -> str:
    """Pandoc shares out a wide table's room by the lengths of the rules under its headings."""
    head, rules, *body = table.split("\n")
    columns = zip(*(row[2:-2].split(" | ") for row in (head, *body)), strict=False)
    words = (max(map(width, " ".join(column).split()), default=0) for column in columns)
    ruled = ("-" * n + rule[1:] for n, rule in zip(words, rules[1:-1].split("|"), strict=False))
    return "\n".join([head, f"|{'|'.join(ruled)}|", *body])


def _depth_exceeds(outline: Outline, depth: int) -> bool:
    return depth < 0 or any(_depth_exceeds(child, depth - 1) for child in outline.children)
