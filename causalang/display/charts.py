"""A chart as one Vega-Lite description, which needs no library to make.

A user's text is only ever a title or the value of a parameter. Categories and the entries of a
legend are numbered, and their labels looked up by number, so no text enters a Vega expression.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import ceil, isfinite
from typing import Any, NamedTuple

from causalang.display import style
from causalang.display.style import MAX_LABEL_LENGTH, text_width, wrapped
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Panel, Series
from causalang.messages import Message, rendered

MAX_CATEGORIES = 300
MAX_PANELS = 36

Spec = dict[str, Any]

_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "triangle-left")
_SOLID, _DASHES = (1, 0), ((6, 4), (2, 3), (10, 3, 2, 3))
_LINE = "M-1.8,0H1.8"  # a legend's sample of a line
_FEW_POINTS = 60
_SLOT = 0.8  # of the distance between two categories, for the marks of one
_LABEL_SIZE, _TITLE_SIZE = 12, 15
_CONFIG: Spec = {
    "aria": False,  # its descriptions are expressions that quote the titles
    "font": style.FONTS,
    "view": {"stroke": None},
    "title": {"color": style.INK, "fontSize": 13, "fontWeight": "normal", "offset": 8},
    "axis": {
        "grid": False,
        "domainColor": style.INK,
        "tickColor": style.INK,
        "labelColor": style.INK,
        "labelFontSize": _LABEL_SIZE,
        "labelFlush": False,
        "labelLimit": 0,
        "titleColor": style.INK,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "legend": {
        "orient": "top",
        "offset": 8,
        "labelColor": style.INK,
        "labelFontSize": _LABEL_SIZE,
        "labelLimit": 0,
        "columnPadding": 14,
        "labelOffset": 6,
        "symbolSize": 80,
        "symbolStrokeWidth": 1.8,
    },
    "mark": {"tooltip": None},
}


class _Look(NamedTuple):
    """How a series or a reference line is told from the others: by more than its colour."""

    colour: str
    shape: str
    dashes: Sequence[float] = _SOLID


def vega_lite(chart: Chart) -> Spec:
    """Raises a CausalError if the chart is too large."""
    chart = rendered(chart)
    _check_size(chart)
    count = len(chart.panels)
    columns = count if count <= 3 else 2 if count == 4 else 3
    width = {1: 440, 2: 290}.get(columns, 220)
    views = [_View(panel, number, width) for number, panel in enumerate(chart.panels)]
    _share_axes(views)
    title = wrapped(chart.title, (width + 50) * columns, _TITLE_SIZE)
    return {
        "background": style.PAPER,
        "padding": 10,
        "config": _CONFIG,
        "title": {"text": title, "fontSize": _TITLE_SIZE, "anchor": "middle"}
        if chart.title
        else "",
        "params": [param for view in views for param in view.labels()],
        "concat": [view.spec() for view in views],
        "columns": columns,
        "spacing": 28,
        "resolve": {
            "scale": dict.fromkeys(("fill", "stroke", "shape", "strokeDash"), "independent")
        },
    }


def _check_size(chart: Chart) -> None:
    axes = [_categories(panel, name) for panel in chart.panels for name in ("x", "y")]
    if max(map(len, axes), default=0) > MAX_CATEGORIES or len(chart.panels) > MAX_PANELS:
        message = Message(
            "a plot holds at most {categories} categories and {panels} panels",
            categories=MAX_CATEGORIES,
            panels=MAX_PANELS,
        )
        raise CausalError("limit", message, Message("plot a part, or group the levels with `bind`"))
    texts = [chart.title, *(text for axis in axes for text in axis)]
    for panel in chart.panels:
        texts += [panel.x_label, panel.y_label, panel.title]
        texts += [series.label for series in panel.series]
        texts += [line.label for line in panel.references]
    if max(len(str(text)) for text in texts) > MAX_LABEL_LENGTH:
        message = Message("a text in a plot holds at most {n:,} characters", n=MAX_LABEL_LENGTH)
        raise CausalError("limit", message, Message("use shorter names and levels"))


def _categories(panel: Panel, axis: str) -> dict[str, int]:
    """Where each text stands along the axis. An axis of numbers has none."""
    columns = (getattr(series, axis) for series in panel.series)
    texts = (text for column in columns if _holds_texts(column) for text in column)
    return {text: place for place, text in enumerate(dict.fromkeys(texts))}


def _holds_texts(column: Sequence[Any]) -> bool:
    return len(column) > 0 and isinstance(column[0], str)


class _View:
    """One panel. Its marks are rows of numbers: x and y, and x2 and y2 for a far end."""

    def __init__(self, panel: Panel, number: int, width: int) -> None:
        self.panel, self.number = panel, number
        self.categories = {name: _categories(panel, name) for name in "xy"}
        across, down = self.categories["x"], self.categories["y"]
        self.width = max(width, 16 * len(across))
        self.height = 32 * max(len(down), 3) if down else 250 if width > 220 else 200
        self.legend: dict[str, _Look] = {}
        self.layers = [
            *self._references(labelled=False),
            *self._series(),
            *self._references(labelled=True),
        ]
        self.extent = {name: self._extent(name) for name in "xy"}

    def axis_title(self, axis: str) -> str:
        return str(self.panel.x_label if axis == "x" else self.panel.y_label)

    def labels(self) -> Iterator[Spec]:
        for name, texts in {**self.categories, "legend": list(self.legend)}.items():
            if texts:
                lines = [style.shown(text).replace("\n", " ") for text in texts]
                yield {"name": f"{name}_{self.number}", "value": lines}

    def spec(self) -> Spec:
        # The first layer has no marks. It holds the axes and the legend for all the others.
        axes = {name: _field(name) | self._axis(name) for name in "xy"}
        frame = _layer({"type": "point"}, [], axes | self._legend())
        return {
            "title": {"text": wrapped(self.panel.title, self.width + 30, 13)}
            if self.panel.title
            else "",
            "width": self.width,
            "height": self.height,
            "layer": [frame, *self.layers],
        }

    def _extent(self, axis: str) -> tuple[float, float]:
        rows: list[dict[str, float]] = [
            row for layer in self.layers for row in layer["data"]["values"]
        ]
        values = [row[key] for row in rows for key in (axis, axis + "2") if key in row]
        return min(values, default=0), max(values, default=1)

    def _axis(self, name: str) -> Spec:
        length = self.width if name == "x" else self.height
        title = wrapped(self.axis_title(name), max(length, 200), 13)
        axis: Spec = {"title": title if any(title) else None}
        if places := self.categories[name]:
            margin = 0.6 if len(places) > 1 or name == "y" else 1.5  # or one bar fills the panel
            domain = [-margin, len(places) - 1 + margin]
            axis |= {
                "values": list(places.values()),
                "labelExpr": f"{name}_{self.number}[datum.value]",
                "tickCount": 2 * len(places),  # or Vega would thin them out
                "labelOverlap": False,
            }
            widest = max(text_width(text, _LABEL_SIZE) for text in places)
            if name == "x" and widest * len(places) > length:
                axis["labelAngle"] = -45
        else:
            domain = self._domain(name)
            axis |= {
                "tickCount": max(3, length // (55 if name == "x" else 42)),
                "labelSeparation": 6,
            }
            if not 1e-5 < max(map(abs, domain)) < 1e12:
                axis["format"] = "~e"
            elif name == "x" and self._is_whole():
                axis |= {"tickMinStep": 1, "format": "d" if domain[1] < 10_000 else ",d"}
        is_reversed = bool(places) and name == "y"
        scale = {"domain": domain, "nice": False, "zero": False, "reverse": is_reversed}
        return {"scale": scale, "axis": axis}

    def _domain(self, axis: str) -> list[float]:
        """With a margin, except at the zero on which bars stand."""
        low, high = self.extent[axis]
        margin = high * 0.05 - low * 0.05 or abs(low) * 0.05 or 1
        holds_values = (axis == "x") == bool(self.categories["y"])
        has_base = holds_values and any(s.kind not in ("points", "line") for s in self.panel.series)
        return [
            low - margin * (low != 0 or not has_base),
            high + margin * (high != 0 or not has_base or low == 0),
        ]

    def _is_whole(self) -> bool:
        return all(x % 1 == 0 for series in self.panel.series for x in self._numbers(series, "x"))

    def _legend(self) -> Spec:
        if not self.legend:
            return {}
        colours, shapes, dashes = map(list, zip(*self.legend.values(), strict=True))
        widths = [text_width(label, _LABEL_SIZE) + 32 for label in self.legend]
        fit = max(1, int((self.width + 20) / max(widths)))
        rows = 1 if sum(widths) < self.width + 20 else ceil(len(widths) / fit)
        legend = {
            "title": None,
            "labelExpr": f"legend_{self.number}[datum.value]",
            "columns": ceil(len(widths) / rows),
            "symbolOpacity": 1,
        }
        ranges = {"fill": colours, "stroke": colours, "shape": shapes, "strokeDash": dashes}
        return {
            channel: {
                "field": "entry",
                "type": "nominal",
                "scale": {"domain": list(range(len(looks))), "range": looks},
                "legend": legend,
            }
            for channel, looks in ranges.items()
        }

    def _references(self, labelled: bool) -> Iterator[Spec]:
        """Those with no label, such as zero, lie behind the series."""
        labels = list(dict.fromkeys(line.label for line in self.panel.references if line.label))
        for line in self.panel.references:
            mark: Spec = {"type": "rule", "color": style.GREY}
            if line.label:
                dashes = _DASHES[labels.index(line.label) % len(_DASHES)]
                mark |= {"color": style.INK, "strokeWidth": 1.4, "strokeDash": dashes}
            if bool(line.label) == labelled and isfinite(line.at):
                if labelled:
                    self.legend.setdefault(str(line.label), _Look(style.INK, _LINE, dashes))
                yield _layer(mark, _rows(**{line.axis: [line.at]}), _fields(line.axis))

    def _series(self) -> Iterator[Spec]:
        for series in (series for series in self.panel.series if series.faint):
            self.legend.setdefault(str(series.label), _Look(style.GREY, _LINE))
            mark = {"type": "line", "color": style.GREY, "strokeWidth": 1, "opacity": 0.5}
            yield _layer(mark, _rows(x=series.x, y=series.y), _fields("x", "y"))
        strong = [series for series in self.panel.series if not series.faint]
        groups = list(dict.fromkeys(_group(series) for series in strong if not series.overall))
        overall = list(dict.fromkeys(series.label for series in strong if series.overall))
        for series in sorted(strong, key=lambda series: series.kind == "line"):
            place = 0 if series.overall else groups.index(_group(series))
            look = _Look(
                style.INK if series.overall else style.SERIES_COLOURS[place % len(_SHAPES)],
                _SHAPES[place % len(_SHAPES)],
                _DASHES[overall.index(series.label) % len(_DASHES)] if series.overall else _SOLID,
            )
            if series.label:
                sample = {"points": look.shape, "line": _LINE}.get(series.kind, "square")
                self.legend.setdefault(str(series.label), look._replace(shape=sample))
            if series.kind in ("histogram", "density"):
                yield from self._distribution(series, look)
            else:
                yield from self._marks(series, look)

    def _distribution(self, series: Series, look: _Look) -> Iterator[Spec]:
        overlaid = sum(other.kind in ("histogram", "density") for other in self.panel.series)
        x, y = list(series.x), list(series.y)
        if series.kind == "histogram":  # the outline of its steps
            x = [edge for edge in x for _ in range(2)]
            y = [0, *(height for height in y for _ in range(2)), 0]
        rows = _rows(x=x, y=y, y2=[0] * len(x))
        opacity = 0.6 if overlaid == 1 and series.kind == "histogram" else 0.28
        area = {"type": "area", "color": look.colour, "opacity": opacity, "order": False}
        yield _layer(area, rows, _fields("x", "y", "y2"))
        width = 1 if series.kind == "histogram" else 2
        line = {"type": "line", "color": look.colour, "strokeWidth": width, "order": False}
        yield _layer(line, rows, _fields("x", "y"))

    def _marks(self, series: Series, look: _Look) -> Iterator[Spec]:
        # The names of two axes: marks stand along `a`, and their values run along `v`.
        a, v = "yx" if self.categories["y"] else "xy"
        along, values = self._numbers(series, a), self._numbers(series, v)
        room, shift = self._slot(series, a)
        along = [place + shift for place in along]
        rows = _rows(**{a: along, v: values})
        if series.kind == "bars":
            sides = {a: [p - room / 2 for p in along], a + "2": [p + room / 2 for p in along]}
            bars = _rows(**sides | {v: values, v + "2": [0.0] * len(values)})
            yield _layer(
                {"type": "rect", "color": look.colour}, bars, _fields("x", "x2", "y", "y2")
            )
        if series.low is not None and series.high is not None:
            mark: Spec = {"type": "rule", "color": look.colour, "strokeWidth": 2}
            if series.kind == "line":
                mark = {"type": "area", "color": look.colour, "opacity": 0.18}
            elif series.kind == "bars":
                mark["color"] = style.INK
            ends = _rows(**{a: along, v: series.low, v + "2": series.high})
            yield _layer(mark, ends, _fields(a, v, v + "2"))
        if series.kind == "line":
            mark = {"color": look.colour, "strokeWidth": 2.4, "strokeDash": look.dashes}
            yield _layer({"type": "line", "order": False, **mark}, rows, _fields("x", "y"))
        if series.kind == "points" or (series.kind == "line" and any(self.categories.values())):
            many = len(rows) > _FEW_POINTS and series.low is None
            mark = {
                "type": "point",
                "filled": True,
                "color": look.colour,
                "shape": look.shape,
                "size": 22 if many else 70,
                "opacity": round(max(0.22, min(0.5, 6 / len(rows) ** 0.5)), 2) if many else 1,
            }
            yield _layer(mark, rows, _fields("x", "y"))

    def _numbers(self, series: Series, axis: str) -> list[float]:
        column = getattr(series, axis)
        return [self.categories[axis][t] for t in column] if _holds_texts(column) else list(column)

    def _slot(self, series: Series, axis: str) -> tuple[float, float]:
        """The room for each of the series' marks, and its shift among others there."""
        discrete = any(self.categories.values())
        if series.kind == "line" or not (discrete or series.kind == "bars"):
            return 0, 0
        places = set(getattr(series, axis))
        sharing = [
            other
            for other in self.panel.series
            if other.kind == series.kind and not places.isdisjoint(getattr(other, axis))
        ]
        step = 1 if discrete else min((b - a for a, b in pairwise(sorted(places))), default=1)
        room = step * _SLOT / max(len(sharing), 1) * (1 if series.kind == "bars" else 0.5)
        place = next((i for i, other in enumerate(sharing) if other is series), 0)
        return room, (place - (len(sharing) - 1) / 2) * room


def _group(series: Series) -> str:
    """Series of one group look alike, as do its points and the line through them."""
    return str(series.label) or ("histogram" if series.kind == "density" else series.kind)


def _share_axes(views: Sequence[_View]) -> None:
    """Axes of numbers with the same title get the same scale, so that the eye can compare."""
    for axis in "xy":
        alike: dict[str, list[_View]] = {}
        for view in views:
            # The height of a histogram depends on its bands.
            is_count = axis == "y" and any(s.kind == "histogram" for s in view.panel.series)
            if view.axis_title(axis) and not view.categories[axis] and not is_count:
                alike.setdefault(view.axis_title(axis), []).append(view)
        for group in alike.values():
            lows, highs = zip(*(view.extent[axis] for view in group), strict=True)
            for view in group:
                view.extent[axis] = min(lows), max(highs)


def _rows(**columns: Iterable[Any]) -> list[dict[str, float]]:
    """Those whose numbers are all finite."""
    rows = zip(*(map(float, column) for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows if all(map(isfinite, row))]


def _field(name: str) -> Spec:
    return {"field": name} if "2" in name else {"field": name, "type": "quantitative"}


def _fields(*names: str) -> Spec:
    return {name: _field(name) for name in names}


def _layer(mark: Spec, rows: list[dict[str, float]], encoding: Spec) -> Spec:
    return {"mark": mark, "data": {"values": rows}, "encoding": encoding}
