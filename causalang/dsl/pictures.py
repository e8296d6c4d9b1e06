"""What a picture shows, as plain data. `display` decides how it looks."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from causalang.messages import Prose

VertexRole = Literal["plain", "treatment", "outcome"]
LinkKind = Literal["->", "<->", "--"]
Status = Literal["plain", "causal", "open", "blocked", "cut"]  # `do` takes a cut edge away


class Vertex(NamedTuple):
    """`label` is shown in place of the name. In a `position`, y grows downwards.

    With `fixed`, such as "x = 0", it is split as in a single-world graph: its arrows leave from
    the half with that text, and all other edges end at the half with its name.
    """

    name: str
    role: VertexRole = "plain"
    latent: bool = False
    conditioned: bool = False
    selected: bool = False
    label: str = ""
    position: tuple[float, float] | None = None
    type: str = ""  # as declared with `var`; graph files keep it, and pictures do not show it
    fixed: str = ""


class Link(NamedTuple):
    tail: str
    head: str
    kind: LinkKind = "->"
    status: Status = "plain"
    label: str = ""
    dashed: bool = False  # in a sketch; a <-> always is


class Diagram(NamedTuple):
    vertices: Sequence[Vertex]
    links: Sequence[Link]
    title: Prose = ""
    direction: Literal["right", "down"] = "right"  # from causes to their effects


class Series(NamedTuple):
    """One set of marks. Texts on an axis are categories, and `label` goes in the legend.

    `low` and `high` are the ends of each mark's interval, along whichever axis holds the values:
    x where y holds categories, else y. A `histogram` has one more x, the edges, than it has y.
    An `overall` series, such as a pooled line among the groups', is set apart from the others.
    Lines that are `faint` lie behind the rest.
    A histogram that has its `sample` can be cut into other bands.
    """

    kind: Literal["points", "line", "bars", "histogram", "density"]
    x: Sequence[float] | Sequence[Prose]
    y: Sequence[float] | Sequence[Prose]
    label: Prose = ""
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    overall: bool = False
    sample: Sequence[float] = ()
    faint: bool = False


class Reference(NamedTuple):
    """A straight line at a value of one axis, such as zero or the truth."""

    axis: Literal["x", "y"]
    at: float
    label: Prose = ""


class Panel(NamedTuple):
    x_label: Prose
    y_label: Prose
    series: Sequence[Series]
    references: Sequence[Reference] = ()
    title: Prose = ""


class Chart(NamedTuple):
    title: Prose
    panels: Sequence[Panel]
