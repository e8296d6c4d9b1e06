"""How variables and edges look, and how their names are spelt, in pictures and graph files.

The hues are Okabe and Ito's, which stay apart under colour blindness.
"""

import re
from typing import NamedTuple
from unicodedata import east_asian_width

from causalang.dsl.pictures import Status, Vertex
from causalang.dsl.terminal import printable, unbroken_parts
from causalang.messages import Message, Prose

INK, GREY, FAINT, PAPER = "#222222", "#A6A6A6", "#DADADA", "#FFFFFF"
BLUE, VERMILION = "#0072B2", "#D55E00"
SERIES_COLOURS = (BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F")

FONT_SIZE = 13
EDGE_LABEL_SIZE = 12
LINE_HEIGHT = 16
MAX_LABEL_LENGTH = 1000

LATIN_FONTS = ("Liberation Sans", "Arial", "Helvetica")  # vl-convert brings the first along
CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
    "WenQuanYi Micro Hei",
)
FONTS = ", ".join((*LATIN_FONTS, *CHINESE_FONTS, "sans-serif"))


class Pen(NamedTuple):
    colour: str
    width: float
    meaning: Prose = ""


# Widths differ too, so that a print in grey still tells the paths apart.
PENS: dict[Status, Pen] = {
    "plain": Pen(INK, 1.1),
    "causal": Pen(BLUE, 2.6, Message("causal path")),
    "open": Pen(VERMILION, 1.8, Message("open non-causal path")),
    "blocked": Pen(GREY, 1.1, Message("blocked path")),
    "cut": Pen(FAINT, 1.1, Message("cut by the intervention")),
}
ROLE_FILLS = {"treatment": "#F7EE94", "outcome": "#B5DEF5"}
BOX_FILL, FIXED_FILL = "#E4E4E4", "#F6CFB0"


def marks_of(vertex: Vertex) -> list[str]:
    """The words for all that sets the variable apart."""
    flags = {
        "latent": vertex.latent,
        "conditioned": vertex.conditioned,
        "selected": vertex.selected,
    }
    role = [] if vertex.role == "plain" else [vertex.role]
    return [*role, *(mark for mark, present in flags.items() if present)]


def is_boxed(vertex: Vertex) -> bool:
    return vertex.conditioned or vertex.selected


def fill_of(vertex: Vertex) -> str:
    return ROLE_FILLS.get(vertex.role, BOX_FILL if is_boxed(vertex) else PAPER)


def shown(text: Prose) -> str:
    """The text with what no picture can hold, such as a control code, spelt out."""
    return printable(text).translate({0x9: " ", 0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"})


def text_of(vertex: Vertex) -> str:
    """Its text in one piece. A bar parts the halves of a split variable."""
    text = vertex.label or vertex.name
    return f"{text} | {vertex.fixed}" if vertex.fixed else text


def lines_of(vertex: Vertex) -> list[str]:
    return shown(text_of(vertex)).split("\n")


def text_width(text: str, size: float) -> float:
    """A generous guess, since the font of an SVG is the viewer's choice."""

    def ems(letter: str) -> float:
        if letter in "mwMW@%" or east_asian_width(letter) in "WF":
            return 1
        return 0.36 if letter in "fijlrtI.,:;'|!() " else 0.74 if letter.isupper() else 0.63

    return size * sum(map(ems, text))


def wrapped(text: Prose, room: float, size: float) -> list[str]:
    lines = []
    for paragraph in shown(text).split("\n"):
        lines.append("")
        for part in unbroken_parts(paragraph):
            if lines[-1] and text_width(lines[-1] + part.rstrip(), size) > room:
                lines.append("")
            lines[-1] += part
    return [line.rstrip(" ") for line in lines]


# A name that a format cannot write gets a stand-in, in the manner of XML: `a_x0020_b`. A file
# marks each stand-in as `escaped`, so a name that only looks like one is left alone.
_UNSAFE = re.compile(r"^.|[^A-Za-z0-9_]|_(?=x[0-9A-F])", re.DOTALL)
_ESCAPE = re.compile(r"_x(10[0-9A-F]{4}|[0-9A-F]{4,5})_")
_LOOKALIKE = re.compile(r"_x[0-9A-F]{4}")


def stand_in(name: str) -> str:
    """Letters, digits and `_` only. The first letter is always spelt out, to dodge any keyword."""
    return _UNSAFE.sub(lambda found: f"_x{ord(found.group()):04X}_", name)


def looks_escaped(name: str) -> bool:
    """Such a name needs a stand-in itself, or it could clash with another's."""
    return bool(_LOOKALIKE.match(name))


def name_of(identifier: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found.group(1), 16)), identifier)
