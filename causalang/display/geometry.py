"""The shapes of a drawn graph, in points, with y growing downwards.

A point is a complex number, and a curve is a chain of cubic Béziers.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

ARROW_LENGTH = 9
STEPS = 24  # at which a curve is sampled
SQUARE_SIDE = 10

_GAP = 1.5  # between an edge's end and its variable
_CLEARANCE = 5  # between an edge and a variable that it passes

GridSquare = tuple[float, float]


class Spot(NamedTuple):
    """Where a variable stands. It is an ellipse unless it is `boxed`."""

    centre: complex
    width: float
    height: float
    boxed: bool

    def covers(self, point: complex, margin: float) -> bool:
        x = abs(point.real - self.centre.real) / (self.width / 2 + margin)
        y = abs(point.imag - self.centre.imag) / (self.height / 2 + margin)
        return max(x, y) < 1 if self.boxed else x * x + y * y < 1

    def corners(self) -> list[complex]:
        return [
            self.centre + complex(x * self.width, y * self.height) / 2
            for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]


class Route(NamedTuple):
    """An edge's curve, and the tips of the arrowheads that go on from its ends."""

    curve: Sequence[complex]
    start_tip: complex | None = None
    end_tip: complex | None = None
    label_at: complex = 0


class Arc(NamedTuple):
    """A quadratic Bézier."""

    start: complex
    control: complex
    end: complex

    def blossom(self, s: float, t: float) -> complex:
        """The point at t when s = t, and otherwise the control point of the part between them."""
        middle = s * (1 - t) + t * (1 - s)
        return (1 - s) * (1 - t) * self.start + middle * self.control + s * t * self.end

    def at(self, t: float) -> complex:
        return self.blossom(t, t)

    def part(self, s: float, t: float) -> list[complex]:
        """The part from s to t, as a cubic."""
        start, control, end = self.at(s), self.blossom(s, t), self.at(t)
        return [start, (start + 2 * control) / 3, (end + 2 * control) / 3, end]


def arc_between(tail: Spot, head: Spot, bend: float) -> Arc:
    chord = head.centre - tail.centre
    return Arc(tail.centre, tail.centre + (0.5 - 1j * bend) * chord, head.centre)


def crossings(arc: Arc, spots: Iterable[Spot]) -> int:
    """How much of the arc runs over variables other than its own two."""
    points = [arc.at(step / STEPS) for step in range(1, STEPS)]
    middle = arc.at(0.5)
    reach = abs(arc.start - middle)
    return sum(
        spot.covers(point, _CLEARANCE)
        for spot in spots
        if spot.centre not in (arc.start, arc.end)
        and abs(spot.centre - middle) < reach + spot.width
        for point in points
    )


def squares_under(curve: Sequence[complex]) -> set[GridSquare]:
    """The squares of a grid that a curve runs through. Edges that share many are hard to follow."""
    return {
        (point.real // SQUARE_SIDE, point.imag // SQUARE_SIDE)
        for point in points_on(curve, 2 * STEPS)
    }


def route_along(arc: Arc, tail: Spot, head: Spot, kind: str) -> Route:
    """The arc cut off at the borders of its two variables, with room for its arrowheads."""

    def leaving(spot: Spot, inside: float, outside: float, margin: float) -> float:
        for _ in range(16):
            t = (inside + outside) / 2
            inside, outside = (t, outside) if spot.covers(arc.at(t), margin) else (inside, t)
        return outside

    ends, tips = [], []
    for spot, t, pointed in ((tail, 0, kind == "<->"), (head, 1, kind != "--")):
        ends.append(leaving(spot, t, 1 - t, _GAP + ARROW_LENGTH * pointed))
        tips.append(arc.at(leaving(spot, t, 1 - t, _GAP)) if pointed else None)
    return Route(arc.part(*ends), tips[0], tips[1])


def points_on(curve: Sequence[complex], steps: int) -> list[complex]:
    """Points along each Bézier of a curve, with its ends."""
    return [
        (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t * t * c + t**3 * d
        for a, b, c, d in zip(curve[::3], curve[1::3], curve[2::3], curve[3::3], strict=False)
        for t in (step / steps for step in range(steps + 1))
    ]
