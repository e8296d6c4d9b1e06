"""Diagrams and charts as SVG, PNG and PDF.

A diagram's SVG is written here. vl-convert draws a chart's, and turns either into the other two.
"""

import re
from functools import cache
from html import escape, unescape
from itertools import islice
from math import sqrt
from typing import Literal

from causalang.display import charts, style
from causalang.display.scene import DASHES, Caption, Scene, Stroke, scene_of
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Diagram
from causalang.lazy import Deferred
from causalang.messages import Message

vl_convert = Deferred("vl_convert")

Format = Literal["svg", "png", "pdf"]

MAX_PNG_SIDE = 30_000
MAX_PNG_PIXELS = 40_000_000

_PIXELS_PER_POINT = 1.2
FINEST_SCALE, _COARSEST_SCALE = 2, 0.45  # a PNG's pixels for each of the SVG's
_INSTALL = Message(
    "install Noto Sans CJK for Chinese, Japanese and Korean (Debian and Ubuntu: `apt install "
    "fonts-noto-cjk`; macOS: `brew install font-noto-sans-cjk`), or the Noto font of another "
    "script; or write .svg, which uses the fonts of whoever looks at it"
)


def picture_bytes(picture: Diagram | Chart, format: Format) -> bytes:
    """An SVG is one element, fit to stand inside a page, and the same for the same picture.

    Raises a CausalError for a graph too large to draw, and for a PNG or a PDF with characters
    that no installed font has. An SVG leaves its text to the fonts of whoever looks at it.
    """
    svg = _chart_svg(picture) if isinstance(picture, Chart) else svg_text(scene_of(picture))
    if format == "svg":
        return svg.encode()
    svg = _with_fonts(svg)
    content: bytes = (
        vl_convert.svg_to_pdf(svg) if format == "pdf" else vl_convert.svg_to_png(svg, _scale(svg))
    )
    return content


def _chart_svg(chart: Chart) -> str:
    svg: str = vl_convert.vegalite_to_svg(charts.vega_lite(chart), allowed_base_urls=[])
    label = escape(style.shown(chart.title))
    return svg.replace("<svg", f'<svg role="img" aria-label="{label}"', 1) + "\n"


def _scale(svg: str) -> float:
    width, height = (float(n) for n in re.findall(r' width="(.*?)" height="(.*?)"', svg)[0])
    scale = min(
        FINEST_SCALE, MAX_PNG_SIDE / max(width, height), sqrt(MAX_PNG_PIXELS / (width * height))
    )
    if scale < _COARSEST_SCALE:
        message = Message("this picture is too large to be legible as a PNG")
        raise CausalError("limit", message, Message("write .svg or .pdf, which can be zoomed"))
    return scale


def _with_fonts(svg: str) -> str:
    """The SVG, ready to be set in this machine's fonts."""
    characters = sorted(set(unescape(re.sub("<[^>]*>", "", svg))))
    boxes = (c for c in characters if not c.isascii() and _image_of(c) == _image_of("\U0010fffd"))
    if lacking := list(islice(boxes, 8)):
        message = Message(
            "no installed font has the characters {examples}, so they would come out as boxes",
            examples=" ".join(lacking),
        )
        raise CausalError("missing-font", message, _INSTALL)
    # vl-convert takes the first family that exists, and for what that lacks, any font at all.
    if any("\u2e80" <= character <= "\u9fff" for character in characters):
        fonts = ", ".join((*style.CHINESE_FONTS, *style.LATIN_FONTS))
        return svg.replace(f'font-family="{style.FONTS}"', f'font-family="{fonts}"')
    return svg


@cache
def _image_of(character: str) -> bytes:
    """All characters that no font has look alike."""
    image: bytes = vl_convert.svg_to_png(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24">'
        f'<text y="18" font-size="18" font-family="{style.FONTS}">{character}</text></svg>'
    )
    return image


def svg_text(scene: Scene) -> str:
    """It has no ids and no style sheet, so any number of them can share a page."""
    corner, size, pixels = scene.corner, scene.size, scene.size * _PIXELS_PER_POINT
    label = escape(str(Message("A causal graph")))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{label}" '
        f'width="{pixels.real:.0f}" height="{pixels.imag:.0f}" '
        f'viewBox="{_pair(corner)} {_pair(size)}" '
        f'font-family="{style.FONTS}" fill="{style.INK}">',
        f'<rect x="{corner.real:.1f}" y="{corner.imag:.1f}" width="{size.real:.1f}" '
        f'height="{size.imag:.1f}" fill="{style.PAPER}"/>',
        *(_path(mark) if isinstance(mark, Stroke) else _text(mark) for mark in scene.marks),
        "</svg>\n",
    ]
    return "\n".join(lines)


def _pair(point: complex) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"


def _path(stroke: Stroke) -> str:
    start, *rest = map(_pair, stroke.points)
    path = f"M{start}{'C' if stroke.curved else 'L'}{' '.join(rest)}{'Z' if stroke.fill else ''}"
    dashes = f' stroke-dasharray="{DASHES[0]} {DASHES[1]}"' if stroke.dashed else ""
    return (
        f'<path d="{path}" fill="{stroke.fill or "none"}" stroke="{stroke.pen.colour}" '
        f'stroke-width="{stroke.pen.width}"{dashes}/>'
    )


def _text(caption: Caption) -> str:
    anchor = ' text-anchor="middle"' if caption.centred else ""
    return (
        f'<text x="{caption.at.real:.1f}" y="{caption.at.imag:.1f}" font-size="{caption.size}"'
        f"{anchor}>{escape(caption.text)}</text>"
    )
