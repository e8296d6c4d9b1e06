"""A diagram as strokes and lines of text, which is all that the writer of a format must know."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from causalang.display import style
from causalang.display.geometry import ARROW_LENGTH, Route, Spot, points_on
from causalang.display.layout import Layout, halves_of, lay_out, split
from causalang.display.style import EDGE_LABEL_SIZE, text_width
from causalang.dsl.pictures import Diagram, Link, Vertex
from causalang.messages import Message, Prose

DASHES = (5, 3.5)

_MARGIN = 10
_TITLE_SIZE, _TITLE_ROW = 13, 17
_KEY_SIZE, _KEY_SAMPLE, _KEY_ROW, _NARROWEST_KEY = 10, 24, 18, 380
_ROUNDNESS = 0.5523  # the handles with which four Béziers make a circle
_VERTEX_KEY = (
    (Message("treatment"), Vertex("", role="treatment")),
    (Message("outcome"), Vertex("", role="outcome")),
    (Message("latent"), Vertex("", latent=True)),
    (Message("conditioned on"), Vertex("", conditioned=True)),
    (Message("selected"), Vertex("", selected=True)),
)


class Stroke(NamedTuple):
    """A chain of Béziers if `curved`, else of straight lines. One with a `fill` is closed."""

    points: Sequence[complex]
    curved: bool
    pen: style.Pen
    dashed: bool = False
    fill: str | None = None


class Caption(NamedTuple):
    """One line of text. `at` is on its baseline: in the middle if `centred`, else at the start."""

    at: complex
    text: str
    size: float
    centred: bool


class Scene(NamedTuple):
    corner: complex  # top left
    size: complex
    marks: Sequence[Stroke | Caption]


def scene_of(diagram: Diagram, layout: Layout | None = None) -> Scene:
    layout = layout or lay_out(diagram)
    marks: list[Stroke | Caption] = []
    for link, route in zip(diagram.links, layout.routes, strict=True):
        marks += _edge(link, route)
    for link, route in zip(diagram.links, layout.routes, strict=True):
        if link.label:
            marks += _edge_label(style.shown(link.label), route.label_at)
    for vertex in diagram.vertices:
        spot = layout.spots[vertex.name]
        if vertex.fixed:
            marks += _split_variable(vertex, spot, diagram.direction == "down")
        else:
            marks += [*_outline(vertex, spot), *_name(vertex, spot)]
    corner, size = _bounds(marks)
    if diagram.title:
        lines = style.wrapped(diagram.title, max(size.real, _NARROWEST_KEY), _TITLE_SIZE)
        for row, line in enumerate(lines, -len(lines)):
            at = corner + size.real / 2 + 1j * (row * _TITLE_ROW + 3)
            marks.append(Caption(at, line, _TITLE_SIZE, centred=True))
    marks += _key(diagram, corner + 1j * (size.imag + 22), max(size.real, _NARROWEST_KEY))
    corner, size = _bounds(marks)
    return Scene(corner - _MARGIN * (1 + 1j), size + 2 * _MARGIN * (1 + 1j), marks)


def _edge(link: Link, route: Route) -> Iterator[Stroke]:
    pen = style.PENS[link.status]
    yield Stroke(route.curve, True, pen, dashed=link.dashed or link.kind == "<->")
    for base, tip in ((route.curve[0], route.start_tip), (route.curve[-1], route.end_tip)):
        if tip is not None and tip != base:
            barb = 1j * (tip - base) / abs(tip - base) * (ARROW_LENGTH / 4 + pen.width * 0.7)
            points = (tip, base + barb, base - barb)
            yield Stroke(points, False, pen._replace(width=0.8), fill=pen.colour)


def _edge_label(text: str, at: complex) -> Iterator[Stroke | Caption]:
    patch = Spot(at, text_width(text, EDGE_LABEL_SIZE) + 2, EDGE_LABEL_SIZE + 2, True)
    yield Stroke(patch.corners(), False, style.Pen(style.PAPER, 0), fill=style.PAPER)
    yield Caption(at + 0.35j * EDGE_LABEL_SIZE, text, EDGE_LABEL_SIZE, centred=True)


def _split_variable(vertex: Vertex, spot: Spot, down: bool) -> Iterator[Stroke | Caption]:
    """Two halves, each flat where they face each other and rounded on its far side."""
    outwards = -1j if down else -1 + 0j
    fills = style.fill_of(vertex), style.FIXED_FILL
    for half, place, fill in zip(halves_of(vertex), split(spot, down), fills, strict=True):
        depth, breadth = (place.height, place.width) if down else (place.width, place.height)
        flat, side = -depth / 2, breadth / 2
        bend = depth / 2 - min(side, depth / 2)
        rim = [complex(flat, side), complex(flat, side), complex(bend, side), complex(bend, side)]
        rim += [
            complex(bend + (depth / 2 - bend) * _ROUNDNESS, side),
            complex(depth / 2, side * _ROUNDNESS),
        ]
        rim += [complex(depth / 2), *(point.conjugate() for point in reversed(rim))]
        points = [place.centre + point * outwards for point in rim]
        yield Stroke(points, True, style.PENS["plain"], half.latent, fill)
        yield from _name(half, place._replace(centre=place.centre - 2 * outwards))
        outwards = -outwards


def _outline(vertex: Vertex, spot: Spot) -> Iterator[Stroke]:
    pen, fill = style.PENS["plain"], style.fill_of(vertex)
    points = spot.corners() if spot.boxed else _ellipse(spot)
    yield Stroke(points, not spot.boxed, pen, vertex.latent, fill)
    if vertex.selected:
        inner = spot._replace(width=spot.width - 5, height=spot.height - 5)
        yield Stroke(inner.corners(), False, pen, fill=fill)


def _ellipse(spot: Spot) -> list[complex]:
    quarter = (1, 1 + _ROUNDNESS * 1j, _ROUNDNESS + 1j)
    circle = [point * 1j**turn for turn in range(4) for point in quarter] + [1]
    return [spot.centre + complex(p.real * spot.width, p.imag * spot.height) / 2 for p in circle]


def _name(vertex: Vertex, spot: Spot) -> Iterator[Caption]:
    lines = style.lines_of(vertex)
    for row, line in enumerate(lines):
        drop = (row - (len(lines) - 1) / 2) * style.LINE_HEIGHT + 0.33 * style.FONT_SIZE
        yield Caption(spot.centre + 1j * drop, line, style.FONT_SIZE, centred=True)


def _key(diagram: Diagram, start: complex, room: float) -> Iterator[Stroke | Caption]:
    """What the marks in use mean, in rows below the graph."""
    at = start
    for label, sample in _key_entries(diagram):
        meaning = str(label)
        width = _KEY_SAMPLE + 6 + text_width(meaning, _KEY_SIZE)
        if (at - start).real + width > room:
            at = complex(start.real, at.imag + _KEY_ROW)
        if isinstance(sample, Vertex):
            yield from _outline(sample, Spot(at + _KEY_SAMPLE / 2, 20, 12, style.is_boxed(sample)))
        else:
            yield Stroke(
                (at, at + _KEY_SAMPLE), False, style.PENS[sample.status], sample.kind == "<->"
            )
        yield Caption(at + _KEY_SAMPLE + 6 + 0.33j * _KEY_SIZE, meaning, _KEY_SIZE, centred=False)
        at += width + 12


def _key_entries(diagram: Diagram) -> Iterator[tuple[Prose, Vertex | Link]]:
    used = {mark for vertex in diagram.vertices for mark in style.marks_of(vertex)}
    yield from (entry for entry in _VERTEX_KEY if style.marks_of(entry[1])[0] in used)
    if any(link.kind == "<->" for link in diagram.links):
        yield Message("hidden common cause"), Link("", "", "<->")
    links = {link.status: link._replace(kind="->") for link in diagram.links}
    yield from (
        (pen.meaning, links[status])
        for status, pen in style.PENS.items()
        if pen.meaning and status in links
    )


def _bounds(marks: Sequence[Stroke | Caption]) -> tuple[complex, complex]:
    """The top left corner and the size of the box that holds the marks."""
    points: list[complex] = []
    for mark in marks:
        if isinstance(mark, Stroke):
            points += points_on(mark.points, 8) if mark.curved else mark.points
        else:
            width = text_width(mark.text, mark.size)
            start = mark.at - width / 2 * mark.centred
            points += [start - 0.8j * mark.size, start + width]
    xs, ys = [point.real for point in points] or [0], [point.imag for point in points] or [0]
    return complex(min(xs), min(ys)), complex(max(xs) - min(xs), max(ys) - min(ys))
