"""The shapes that an answer is made of. Every text in them is plain, and `display` escapes it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from causalang.dsl.pictures import Chart, Diagram
from causalang.messages import Prose


class Text(NamedTuple):
    """A paragraph. A report opens with its `answer`."""

    text: Prose
    tone: Literal["answer", "plain", "note", "warning"] = "plain"


class Details(NamedTuple):
    """Labelled lines, such as ("Rows", "1,566 used")."""

    items: Sequence[tuple[Prose, Prose]]


class Table(NamedTuple):
    """A cell is a text, a number, a truth value, a frozenset of names, or None for a blank."""

    columns: Sequence[Prose]
    rows: Sequence[Sequence[object]]


class Outline(NamedTuple):
    """A line with its reasons indented below it: a proof, or a list under a heading."""

    text: Prose
    children: Sequence["Outline"] = ()


class Maths(NamedTuple):
    """A formula, as plain text and as LaTeX."""

    text: str
    latex: str


class Code(NamedTuple):
    """Lines in the language itself, shown as they are."""

    text: str


class TextHistogram(NamedTuple):
    """Counts between `edges`, small enough to print as text."""

    edges: Sequence[float]
    counts: Sequence[int]


Block = Text | Details | Table | Outline | Maths | Code | TextHistogram | Diagram | Chart
