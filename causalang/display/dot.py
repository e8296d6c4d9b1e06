"""A diagram as one DOT text, which needs no library to make.

It is what `export` writes and `import` reads back, what `placement` gives to Graphviz, and what a
browser can draw by itself.
"""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from causalang.display import style
from causalang.display.style import looks_escaped, stand_in
from causalang.dsl.pictures import Diagram, Link, Vertex
from causalang.dsl.terminal import printable
from causalang.dsl.words import TYPES
from causalang.messages import Prose


def dot_text(diagram: Diagram) -> str:
    ids = {
        v.name: _quoted(stand_in(v.name) if _needs_stand_in(v.name) else v.name)
        for v in diagram.vertices
    }
    lines = [
        _statement(ids[vertex.name], _vertex_attributes(vertex)) for vertex in diagram.vertices
    ]
    lines += [
        _statement(f"{ids[link.tail]} -> {ids[link.head]}", _link_attributes(link))
        for link in diagram.links
    ]
    head = ["digraph {", "rankdir=TB;" if diagram.direction == "down" else "rankdir=LR;"]
    if diagram.title:
        head += [f"label={_label(diagram.title)};", "labelloc=t;"]
    return "\n  ".join([*head, *lines]) + "\n}\n"


def _needs_stand_in(name: str) -> bool:
    """DOT has no way to end a name in a backslash, and Graphviz renames one that starts with %."""
    return bool(re.search(r'^%|\\("|$)', name)) or printable(name) != name or looks_escaped(name)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'


def _label(text: Prose) -> str:
    return _quoted(printable(text).replace("\\", "\\\\").replace("&", "&amp;").replace("\n", "\\n"))


def _statement(subject: str, attributes: Iterator[str]) -> str:
    listed = ", ".join(attributes)
    return f"{subject} [{listed}];" if listed else f"{subject};"


def _vertex_attributes(vertex: Vertex) -> Iterator[str]:
    escaped = _needs_stand_in(vertex.name)
    label = _label(style.text_of(vertex))
    if label != _quoted(vertex.name) or escaped:
        yield f"label={label}"
    yield from (f"{mark}=true" for mark in written_marks(vertex, escaped))
    yield from written_type(vertex)
    if vertex.position:
        yield written_position((vertex.position[0], 0 - vertex.position[1]))
    fill = style.fill_of(vertex)
    looks = ["dashed"] * vertex.latent + ["filled"] * (fill != style.PAPER)
    if looks:
        yield f'style="{",".join(looks)}"'
    if fill != style.PAPER:
        yield f'fillcolor="{fill}"'
    if style.is_boxed(vertex):
        yield "shape=box, peripheries=2" if vertex.selected else "shape=box"


def _link_attributes(link: Link) -> Iterator[str]:
    if link.kind != "->":
        yield "dir=both, style=dashed, constraint=false" if link.kind == "<->" else "dir=none"
    if link.dashed and link.kind != "<->":
        yield "style=dashed"
    if link.status != "plain":
        pen = style.PENS[link.status]
        yield f'color="{pen.colour}", penwidth={pen.width}'
    if link.status == "causal":
        yield "weight=8"  # which keeps a causal path straight
    if link.label:
        yield f"label={_label(link.label)}"


def written_marks(vertex: Vertex, escaped: bool) -> Iterator[str]:
    """In dagitty's words."""
    marks = {
        "exposure": vertex.role == "treatment",
        "outcome": vertex.role == "outcome",
        "latent": vertex.latent,
        "adjusted": vertex.conditioned,
        "selected": vertex.selected,
        "escaped": escaped,
    }
    return (mark for mark, holds in marks.items() if holds)


def written_type(vertex: Vertex) -> list[str]:
    return [f'type="{vertex.type}"'] if vertex.type in TYPES else []


def written_position(numbers: Iterable[float]) -> str:
    # dagitty reads no exponents.
    return 'pos="' + ",".join(format(Decimal(repr(number)), "f") for number in numbers) + '"'
