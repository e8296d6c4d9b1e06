"""A diagram as TikZ: named nodes and edges between them, for a LaTeX user to go on editing."""

import cmath
import math
import re
from collections.abc import Iterator

from causalang.display import style
from causalang.display.geometry import Route, Spot
from causalang.display.layout import lay_out
from causalang.dsl.pictures import Diagram, Link, Vertex
from causalang.messages import Prose

_CENTIMETRES_PER_POINT = 0.03  # a little under life size, as LaTeX's letters are smaller than ours
_NODE_STYLE = "every node/.style={draw, align=center, minimum size=8mm}"  # not prose
_WORDS = "draw=none, fill=white, minimum size=0, inner sep=1.5pt"  # not prose
_DOUBLE_BORDER = "double, double distance=1.5pt"  # not prose
_TIPS = {"->": "-stealth", "<->": "stealth-stealth, dashed", "--": ""}  # not prose
_BEYOND_LATIN = re.compile(r"[^\x00-\xff]")
_CHINESE = re.compile(r"[\u2e80-\u9fff\uff00-\uffef]")
_KOREAN = re.compile(r"[\u1100-\u11ff\uac00-\ud7ff]")
_SPELLINGS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # the one that every font encoding has
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ these would be read as its options
    **{chr(0x2080 + digit): rf"\textsubscript{{{digit}}}" for digit in range(10)},
}


def tikz(diagram: Diagram) -> str:
    """A whole document, which the `standalone` package can also put inside another."""
    layout = lay_out(diagram)
    ids = {vertex.name: f"v{number}" for number, vertex in enumerate(diagram.vertices, 1)}
    nodes = [
        _node(vertex, ids[vertex.name], layout.spots[vertex.name]) for vertex in diagram.vertices
    ]
    edges = [
        _edge(link, route, ids, layout.spots)
        for link, route in zip(diagram.links, layout.routes, strict=True)
    ]
    if diagram.title:
        top = "(current bounding box.north)"  # not prose
        edges.append(rf"\node[{_WORDS}, above=3mm] at {top} {{{_text(diagram.title)}}};")
    lines = [
        *_preamble("".join([*nodes, *edges])),
        r"\begin{document}",
        rf"\begin{{tikzpicture}}[{_NODE_STYLE}]",
        *(f"  {line}" for line in (*nodes, *edges)),
        r"\end{tikzpicture}",
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _preamble(text: str) -> Iterator[str]:
    others = _BEYOND_LATIN.findall(text)
    if others:
        yield "% !TEX program = xelatex"  # not prose
    yield r"\documentclass[tikz, border=4pt]{standalone}"
    if not others:
        yield r"\usepackage[T1]{fontenc}"
        yield r"\usepackage{lmodern}"
    has_chinese = any(map(_CHINESE.match, others))
    if has_chinese:
        yield r"\usepackage{ctex}  % TeX Live: collection-langchinese"  # not prose
    if any(map(_KOREAN.match, others)):
        yield r"\usepackage{xeCJK}"
        yield r"\xeCJKsetup{CJKspace=true, AutoFallBack=true}"  # not prose
        role = r"\setCJKfallbackfamilyfont{\CJKrmdefault}" if has_chinese else r"\setCJKmainfont"
        yield role + "{UnBatang.ttf}  % TeX Live: collection-langkorean"  # not prose
    # LaTeX's own font would leave out Greek, for one.
    if not all(_CHINESE.match(other) or _KOREAN.match(other) for other in others):
        yield r"\usepackage{fontspec}"
        yield r"\setmainfont{DejaVuSans.ttf}"
    yield r"\usetikzlibrary{shapes.geometric}"
    if others:  # a character that no font has is then an error, and not a gap
        yield r"\tikzset{execute at begin node={\tracinglostchars=3\relax}}"  # not prose


def _escaped(text: str) -> str:
    spelt = "".join(_SPELLINGS.get(letter, letter) for letter in text)
    return re.sub(r"([-,])(?=\1)", r"\1{}", spelt)  # two in a row would be set as one other sign


def _text(text: Prose) -> str:
    return r"\\".join(_escaped(line) or r"\strut" for line in style.shown(text).split("\n"))


def _colour(code: str) -> str:
    red, green, blue = bytes.fromhex(code[1:])
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"


def _place(point: complex) -> str:
    point *= _CENTIMETRES_PER_POINT
    return f"({point.real:.2f}, {0 - point.imag:.2f})"


def _node(vertex: Vertex, identifier: str, spot: Spot) -> str:
    fill = style.fill_of(vertex)
    options = ["rectangle" if spot.boxed else "ellipse"]
    options += ["dashed"] * vertex.latent + [_DOUBLE_BORDER] * vertex.selected
    options += [f"fill={_colour(fill)}"] * (fill != style.PAPER)
    text = _text(style.text_of(vertex))
    return rf"\node[{', '.join(options)}] ({identifier}) at {_place(spot.centre)} {{{text}}};"


def _edge(link: Link, route: Route, ids: dict[str, str], spots: dict[str, Spot]) -> str:
    pen = style.PENS[link.status]
    options = [_TIPS[link.kind], f"line width={pen.width * 0.6:.1f}pt"]
    options += [f"color={_colour(pen.colour)}"] * (link.status != "plain")
    start, end = spots[link.tail].centre, spots[link.head].centre
    if all(_is_in_line(start, point, end) for point in route.curve):
        path = "--"
    else:
        points = [_place(point) for point in route.curve]
        steps = zip(points[1::3], points[2::3], [*points[3:-1:3], ""], strict=True)
        path = " ".join(f".. controls {a} and {b} .. {to}" for a, b, to in steps).rstrip()
    listed = ", ".join(filter(None, options))
    edge = rf"\draw[{listed}] ({ids[link.tail]}) {path} ({ids[link.head]});"
    if link.label:
        edge += rf" \node[{_WORDS}] at {_place(route.label_at)} {{{_text(link.label)}}};"
    return edge


def _is_in_line(start: complex, point: complex, end: complex) -> bool:
    return abs(point - start) * abs(math.sin(cmath.phase((point - start) / (end - start)))) < 4
