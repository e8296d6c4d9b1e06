"""Where a diagram's variables stand: where a file put them, or else in layers.

Graphviz is given the diagram's DOT text with numbers for names and with no words. So nothing that a
user wrote can make it open a file, and it never starts its own fontconfig, which prints warnings.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, groupby

from causalang.display.dot import dot_text
from causalang.display.geometry import Route, Spot
from causalang.display.style import EDGE_LABEL_SIZE, text_width
from causalang.dsl.pictures import Diagram, Link, Vertex
from causalang.lazy import Deferred

pygraphviz = Deferred("pygraphviz")

_MOST_CROSSED_LAYERS = 2000
_MOST_GIVEN = 500
_WIDEST_GIVEN = 3000  # given positions that would need more room than this are passed over
_ASPECTS = (1, 0.7, 1.4, 0.5, 2, 0.35)
_TINY = 1e-200
_POINTS_PER_INCH = 72


def as_given(vertices: Sequence[Vertex], sized: dict[str, Spot]) -> dict[str, Spot] | None:
    """The given positions, if all have one, at the least scale that keeps the variables apart."""
    given = {v.name: complex(*v.position) for v in vertices if v.position}
    if not 2 <= len(set(given.values())) == len(vertices) <= _MOST_GIVEN:
        return None

    # For each pair, the scale that would part them if only x, or only y, were stretched.
    needs = [
        (
            ((sized[a].width + sized[b].width) / 2 + 40)
            / (abs((given[a] - given[b]).real) or _TINY),
            ((sized[a].height + sized[b].height) / 2 + 28)
            / (abs((given[a] - given[b]).imag) or _TINY),
        )
        for a, b in combinations(given, 2)
    ]
    offsets = [point - given[vertices[0].name] for point in given.values()]

    def stretched(aspect: float) -> list[complex]:
        scale = max(min(across, down / aspect) for across, down in needs)
        return [complex(point.real * scale, point.imag * scale * aspect) for point in offsets]

    def bulk(points: list[complex]) -> float:
        xs, ys = [point.real for point in points], [point.imag for point in points]
        return max(xs) - min(xs) + 1.2 * (max(ys) - min(ys))

    # dagitty too stretches each axis on its own, so a file's proportions mean little.
    centres = dict(
        zip(given, min([stretched(aspect) for aspect in _ASPECTS], key=bulk), strict=True)
    )
    if not all(abs(c.real) + abs(c.imag) < _WIDEST_GIVEN for c in centres.values()):
        return None
    return {name: spot._replace(centre=centres[name]) for name, spot in sized.items()}


def in_layers(
    sized: dict[str, Spot], diagram: Diagram
) -> tuple[dict[str, Spot], dict[Link, Route]]:
    """Causes come before their effects. A `<->` has no say in that, and is drawn afterwards."""
    ranked = [link for link in diagram.links if link.kind != "<->"]
    depths = _depths(sized, ranked)
    # Graphviz's time grows steeply with the number of layers that the edges cross in all.
    if sum(abs(depths[link.head] - depths[link.tail]) for link in ranked) > _MOST_CROSSED_LAYERS:
        if diagram.direction == "down":
            return _transposed(_in_columns(_transposed(sized), depths)), {}
        return _in_columns(sized, depths), {}
    gap = 0.4 if len(ranked) == len(diagram.links) else 0.65  # a <-> needs room for two arrowheads
    return _by_graphviz(sized, diagram._replace(links=ranked), gap)


def _transposed(spots: dict[str, Spot]) -> dict[str, Spot]:
    return {
        name: Spot(1j * spot.centre.conjugate(), spot.height, spot.width, spot.boxed)
        for name, spot in spots.items()
    }


def _depths(names: Iterable[str], links: Sequence[Link]) -> dict[str, int]:
    """The longest way down to each variable. Only an edge with no direction can close a cycle."""
    depths = dict.fromkeys(names, 0)
    waiting = Counter(link.head for link in links)
    heads: dict[str, list[str]] = {name: [] for name in depths}
    for link in links:
        heads[link.tail].append(link.head)
    while heads:
        name = min(heads, key=waiting.__getitem__)
        for head in heads.pop(name):
            waiting[head] -= 1
            if head in heads:
                depths[head] = max(depths[head], depths[name] + 1)
    return depths


def _in_columns(sized: dict[str, Spot], depths: dict[str, int]) -> dict[str, Spot]:
    """Columns that rise and fall along a wave, so that long edges do not all lie on one line."""
    spots, left = {}, 0.0
    for depth, group in groupby(sorted(sized, key=depths.__getitem__), depths.__getitem__):
        column = list(group)
        width = max(sized[name].width for name in column)
        step = max(sized[name].height for name in column) + 24
        top = 160 * math.sin(depth * 2.4) - step * len(column) / 2
        for row, name in enumerate(column):
            spots[name] = sized[name]._replace(centre=complex(left + width / 2, top + row * step))
        left += width + 60
    return spots


def _by_graphviz(
    sized: dict[str, Spot], diagram: Diagram, gap: float
) -> tuple[dict[str, Spot], dict[Link, Route]]:
    down = diagram.direction == "down"
    numbers = {name: str(number) for number, name in enumerate(sized)}
    links = {(numbers[link.tail], numbers[link.head]): link for link in diagram.links}
    wordless = Diagram(
        # Graphviz stacks a column from the bottom up.
        [Vertex(numbers[name]) for name in (sized if down else reversed(sized))],
        [Link(*ends, link.kind, link.status) for ends, link in links.items()],
        direction=diagram.direction,
    )
    widest = max((text_width(link.label, EDGE_LABEL_SIZE) for link in diagram.links), default=0)
    room = widest and (widest + 8) / _POINTS_PER_INCH
    across, along = (room / 2, min(room, 0.2)) if down else (min(room, 0.1), room)
    sizes = [f"nodesep={gap + across}; ranksep={gap + 0.15 + along};"]
    sizes += [
        f'{numbers[name]} [label="", fixedsize=true, shape={"box" if spot.boxed else "ellipse"}, '
        f"width={spot.width / _POINTS_PER_INCH}, height={spot.height / _POINTS_PER_INCH}];"
        for name, spot in sized.items()
    ]
    halved = {numbers[vertex.name] for vertex in diagram.vertices if vertex.fixed}
    out, into = "sn" if down else "ew"
    sizes += [f"{a} -> {b} [tailport={out}];" for a, b in links if a in halved]
    sizes += [f"{a} -> {b} [headport={into}];" for a, b in links if b in halved]
    # In a strict graph, an edge that is stated again is the same edge.
    opened = dot_text(wordless).removesuffix("}\n")
    places = run_dot("\n".join([f"strict {opened}", *sizes, "}"]))
    spots = {
        name: spot._replace(centre=_point(places[numbers[name]])) for name, spot in sized.items()
    }
    return spots, {link: _route(places[ends]) for ends, link in links.items() if places[ends]}


Places = dict[str | tuple[str, str], str]
"""Graphviz's `pos` of each node, by its name, and of each edge, by its two ends."""


def run_dot(text: str) -> Places:
    """A browser puts Graphviz's WebAssembly build in the place of this."""
    graph = pygraphviz.AGraph(string=text)
    graph.layout("dot")
    places: Places = {str(node): node.attr["pos"] for node in graph.nodes()}
    return places | {(edge[0], edge[1]): edge.attr["pos"] for edge in graph.edges()}


def _point(text: str) -> complex:
    x, y = text.split(",")[-2:]
    return complex(float(x), -float(y))


def _route(spline: str) -> Route:
    """Graphviz writes the arrow's tip as `e,x,y`, and then the points of the curve."""
    points = list(map(_point, spline.split()))
    return Route(points[1:], None, points[0]) if spline.startswith("e") else Route(points)
