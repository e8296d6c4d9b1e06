"""Sizes and places a diagram's variables, and routes its edges and their labels.

An edge that Graphviz did not route is an arc that avoids the others.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Sequence, Set
from itertools import accumulate, pairwise
from typing import NamedTuple

from causalang.display import style
from causalang.display.geometry import (
    SQUARE_SIDE,
    STEPS,
    GridSquare,
    Route,
    Spot,
    arc_between,
    crossings,
    points_on,
    route_along,
    squares_under,
)
from causalang.display.placement import as_given, in_layers
from causalang.display.style import EDGE_LABEL_SIZE, MAX_LABEL_LENGTH, text_width
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Diagram, Link, Vertex
from causalang.messages import Message

MAX_DRAWN_VARIABLES = 2000
MAX_DRAWN_EDGES = 5000

_SPLIT = 4  # between the halves of a split variable
_MOST_BENT_EDGES = 300  # past this, an edge takes its first course, whatever is in the way
_BENDS = (0.15, 0.3, 0.45, 0.6, 0.8)
_BENDS_OF_TWO_HEADS = (0.45, 0.65, 0.85, 1.1)  # never straight, where an arrow may run too


class Layout(NamedTuple):
    spots: dict[str, Spot]
    routes: list[Route]  # one for each link


def lay_out(diagram: Diagram) -> Layout:
    _check_size(diagram)
    down = diagram.direction == "down"
    spots = {vertex.name: _sized(vertex, down) for vertex in diagram.vertices}
    routed: dict[Link, Route] = {}
    if given := as_given(diagram.vertices, spots):
        spots = given
    elif spots:
        spots, routed = in_layers(spots, diagram)
    # From here on, the fixed half of a split variable is a spot of its own.
    parts, fixed = dict(spots), {v.name: f"{v.name}\0" for v in diagram.vertices if v.fixed}
    for name, half in fixed.items():
        parts[name], parts[half] = split(spots[name], down)
    links = [
        link._replace(tail=fixed[link.tail]) if link.kind == "->" and link.tail in fixed else link
        for link in diagram.links
    ]
    routed = {
        new: routed[old] for old, new in zip(diagram.links, links, strict=True) if old in routed
    }
    routed |= _arcs(links, parts, routed)
    return Layout(spots, _with_labels(links, [routed[link] for link in links]))


def halves_of(vertex: Vertex) -> tuple[Vertex, Vertex]:
    return vertex._replace(fixed=""), Vertex(vertex.fixed)


def split(spot: Spot, down: bool) -> tuple[Spot, Spot]:
    """The random half, and the fixed half."""
    if down:
        half = spot._replace(height=(spot.height - _SPLIT) / 2)
    else:
        half = spot._replace(width=(spot.width - _SPLIT) / 2)
    shift = complex(spot.width - half.width, spot.height - half.height) / 2
    return half._replace(centre=spot.centre - shift), half._replace(centre=spot.centre + shift)


def _with_labels(links: Sequence[Link], routes: list[Route]) -> list[Route]:
    """A label stands on its edge, as near the middle as it can without covering another edge."""
    if not any(link.label for link in links):
        return routes
    under = [squares_under(route.curve) for route in routes]
    taken = Counter(square for squares in under for square in squares)
    placed = []
    for link, route, own in zip(links, routes, under, strict=True):
        points = points_on(route.curve, STEPS)
        lengths = list(accumulate((abs(b - a) for a, b in pairwise(points)), initial=0))
        reach = math.ceil(text_width(link.label, EDGE_LABEL_SIZE) / 2 / SQUARE_SIDE)
        choices = []
        for share in (0.5, 0.38, 0.62, 0.27, 0.73):
            at = points[bisect(lengths, share * lengths[-1]) - 1]
            x, y = at.real // SQUARE_SIDE, at.imag // SQUARE_SIDE
            squares = [(x + i, y + j) for i in range(-reach, reach + 1) for j in (-1, 0, 1)]
            choices.append(
                (sum(taken[square] - (square in own) for square in squares), at, squares)
            )
        _, at, squares = min(choices, key=lambda choice: choice[0])
        taken.update(squares if link.label else ())
        placed.append(route._replace(label_at=at))
    return placed


def _check_size(diagram: Diagram) -> None:
    if len(diagram.vertices) > MAX_DRAWN_VARIABLES or len(diagram.links) > MAX_DRAWN_EDGES:
        message = Message(
            "a picture holds at most {variables:,} variables and {edges:,} edges",
            variables=MAX_DRAWN_VARIABLES,
            edges=MAX_DRAWN_EDGES,
        )
        hint = Message('export("graph.dot") writes a graph of any size, for a graph viewer')
        raise CausalError("limit", message, hint)
    texts = [str(diagram.title), *(vertex.label or vertex.name for vertex in diagram.vertices)]
    if max(map(len, texts)) > MAX_LABEL_LENGTH:
        message = Message(
            "a name or label in a picture holds at most {n:,} characters", n=MAX_LABEL_LENGTH
        )
        raise CausalError("limit", message, Message("shorten it"))


def _sized(vertex: Vertex, down: bool) -> Spot:
    if vertex.fixed:
        a, b = (_sized(half._replace(conditioned=True), down) for half in halves_of(vertex))
        width, height = max(a.width, b.width) + 4, max(a.height, b.height)
        if down:
            return Spot(0, width + 8, 2 * height + _SPLIT, True)
        return Spot(0, 2 * width + _SPLIT, height, True)
    lines = style.lines_of(vertex)
    width = max(text_width(line, style.FONT_SIZE) for line in lines)
    height = style.LINE_HEIGHT * len(lines)
    if style.is_boxed(vertex):
        return Spot(0, max(width + 18, 32), height + 14, True)
    stretch = 1.12 if len(lines) == 1 else 1.3  # an ellipse cuts off the corners of its text
    return Spot(0, max(width * stretch + 18, 34), height * stretch + 16, False)


def _arcs(
    links: Sequence[Link], spots: dict[str, Spot], routed: dict[Link, Route]
) -> dict[Link, Route]:
    """The edges that have no route yet. The `<->` come last, since they give way to the others."""
    middle = sum(spot.centre for spot in spots.values()) / max(len(spots), 1)
    taken = set().union(*(squares_under(route.curve) for route in routed.values()))
    left = [link for link in links if link not in routed]
    arcs = {}
    for link in sorted(left, key=lambda link: link.kind == "<->"):
        tail, head = spots[link.tail], spots[link.head]
        bends = _bends(link, tail, head, middle)
        if len(links) > _MOST_BENT_EDGES:
            arcs[link] = route_along(arc_between(tail, head, bends[0]), tail, head, link.kind)
        else:
            arcs[link] = _clearest(link, bends, spots, taken if link.kind == "<->" else set())
            taken |= squares_under(arcs[link].curve)
    return arcs


def _clearest(
    link: Link, bends: Sequence[float], spots: dict[str, Spot], taken: Set[GridSquare]
) -> Route:
    """The route that runs least over variables and `taken` squares, with early bends favoured."""
    tail, head = spots[link.tail], spots[link.head]
    costs: list[tuple[float, Route]] = []
    for rank, bend in enumerate(bends):
        arc = arc_between(tail, head, bend)
        route = route_along(arc, tail, head, link.kind)
        trouble = 10 * crossings(arc, spots.values()) + len(squares_under(route.curve) & taken)
        costs.append((trouble + rank / 2, route))
        if not trouble:
            break
    return min(costs, key=lambda cost: cost[0])[1]


def _bends(link: Link, tail: Spot, head: Spot, middle: complex) -> list[float]:
    """The bends to try in turn: small before large, and away from the middle before towards it."""
    side = ((middle - tail.centre) * (head.centre - tail.centre).conjugate()).imag
    upwards = 1 if head.centre.real > tail.centre.real else -1
    outwards = upwards if abs(side) < 1 else 1 if side > 0 else -1
    sizes = _BENDS_OF_TWO_HEADS if link.kind == "<->" else _BENDS
    bends = [sign * outwards * size for size in sizes for sign in (1, -1)]
    return bends if link.kind == "<->" else [0, *bends]
