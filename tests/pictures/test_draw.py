import random
from itertools import combinations
from pathlib import Path

import pytest

from causalang import Interpreter
from causalang.display import style
from causalang.display.geometry import points_on
from causalang.display.layout import lay_out, split
from causalang.display.pictures import picture_bytes
from causalang.dsl.pictures import Diagram, Link, Vertex
from tests.pictures.support import picture_in, svg_texts
from tests.support import error_of, last

MODEL = "latent u; u -> {t, y}; z -> {t, y}; t -> m -> y; y -> k\n"


def test_the_text_declares_the_same_graph():
    answer = last(MODEL + "z <-> m; var `on its own`; selected k; draw")
    headline, text = str(answer).split("\n", 1)
    assert headline == "7 variables and 8 edges"
    again = last(text + "\ndraw").value
    assert {key: sorted(again[key]) for key in again} == {
        k: sorted(v) for k, v in answer.value.items()
    }


def test_paths_and_roles_are_marked():
    answer = last(MODEL + "draw(t, y | z)")
    assert answer.causal == [["t", "->", "m"], ["m", "->", "y"]]
    assert answer.open == [["u", "->", "t"], ["u", "->", "y"]]
    assert answer.blocked == [["z", "->", "t"], ["z", "->", "y"]]
    marks = {vertex.name: style.marks_of(vertex) for vertex in picture_in(answer).vertices}
    assert marks == {
        "u": ["latent"],
        "t": ["treatment"],
        "y": ["outcome"],
        "z": ["conditioned"],
        "m": [],
        "k": [],
    }


def test_why_lists_the_paths():
    assert "t <- z -> y" in last(MODEL + "why draw(t, y | z)").why


def test_a_selected_collider_is_shown_open():
    assert len(last("a -> s <- b; draw(a, b)").blocked) == 2
    assert len(last("a -> s <- b; selected s; draw(a, b)").open) == 2


def test_the_key_explains_the_marks_in_use_and_no_others():
    def key(program):
        return svg_texts(picture_bytes(picture_in(last(program)), "svg"))[2:]

    assert key("a -> b; draw") == []
    assert key("a <-> b; draw(a, b)") == [
        "treatment",
        "outcome",
        "hidden common cause",
        "open non-causal path",
    ]


def test_only_latent_variables_and_two_headed_edges_are_dashed():
    svg = picture_bytes(picture_in(last("latent u; u -> a -> b; a <-> b; draw")), "svg")
    assert svg.count(b"stroke-dasharray") == 2 + 2  # and their samples in the key


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ("draw", "empty-model"),
        (MODEL + "draw(t)", "arguments"),
        (MODEL + "draw(t, t)", "same-variable"),
        (MODEL + "draw(t, y | y)", "same-variable"),
        (MODEL + "draw(t, why_not)", "unknown-name"),
        (MODEL + 'draw with file = "g.csv"', "unknown-format"),
    ],
)
def test_mistakes(program, code):
    assert error_of(program).code == code


def test_labels_are_shown_and_names_listed(folder):
    Path("g.mmd").write_text("graph LR\nA[Smoking] --> B")
    answer = Interpreter().query('import "g.mmd"; draw with file = "g.svg"')
    assert svg_texts(Path("g.svg").read_text()) == ["Smoking", "B"]
    assert "A  Smoking" in str(answer)


def _random_diagram(rng, size, edges):
    pairs = sorted({tuple(sorted(rng.sample(range(size), 2))) for _ in range(edges)})
    vertices = [
        Vertex(str(i), label="名" * rng.randint(1, 6), conditioned=i % 3 == 0) for i in range(size)
    ]
    return Diagram(
        vertices, [Link(str(a), str(b), rng.choice(["->", "->", "<->", "--"])) for a, b in pairs]
    )


@pytest.mark.parametrize(("size", "edges"), [(2, 1), (6, 8), (15, 30), (120, 900)])
def test_variables_stay_apart_and_arrows_run_from_cause_to_effect(size, edges):
    diagram = _random_diagram(random.Random(size), size, edges)
    spots, routes = lay_out(diagram)
    for a, b in combinations(spots.values(), 2):
        apart = a.centre - b.centre
        assert (
            abs(apart.real) >= (a.width + b.width) / 2
            or abs(apart.imag) >= (a.height + b.height) / 2
        )
    for link, route in zip(diagram.links, routes, strict=True):
        tail, head = spots[link.tail], spots[link.head]
        assert (route.start_tip is not None, route.end_tip is not None) == (
            link.kind == "<->",
            link.kind != "--",
        )
        assert tail.covers(route.start_tip or route.curve[0], 4)
        assert head.covers(route.end_tip or route.curve[-1], 4)
        assert link.kind != "->" or tail.centre.real < head.centre.real


def test_given_positions_are_kept_and_an_edge_goes_round_what_is_in_its_way():
    places = {"a": (2, 0), "b": (1, 0), "c": (0, 0), "d": (1, 1)}
    diagram = Diagram([Vertex(name, position=at) for name, at in places.items()], [Link("a", "c")])
    spots, (route,) = lay_out(diagram)
    a, b, c, d = (spots[name].centre for name in "abcd")
    assert a - b == pytest.approx(b - c) and a.real > b.real == d.real and d.imag > b.imag
    assert not any(spots["b"].covers(point, 0) for point in points_on(route.curve, 50))


@pytest.mark.parametrize("direction", ["right", "down"])
def test_arrows_leave_a_split_variable_from_its_fixed_half(direction):
    links = [Link("z", "x"), Link("x", "y"), Link("x", "y", "<->")]
    vertices = [Vertex("z"), Vertex("x", fixed="x = 0"), Vertex("y")]
    diagram = Diagram(vertices, links, direction=direction)
    spots, (into, out, hidden) = lay_out(diagram)
    random_half, fixed_half = split(spots["x"], direction == "down")
    assert random_half.covers(into.end_tip, 4) and random_half.covers(hidden.start_tip, 4)
    assert fixed_half.covers(out.curve[0], 4)
    assert {"x", "x = 0"} <= set(svg_texts(picture_bytes(diagram, "svg")))
