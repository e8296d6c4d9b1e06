"""`plot`: which picture a subject gets, how it is labelled, and several side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Diagram, Panel
from causalang.dsl.results import Result
from causalang.dsl.unparse import unparse
from causalang.dsl.words import FUNCTIONS
from causalang.expr.evaluate import leaves
from causalang.expr.quantities import QUANTITIES, Measure, is_potential
from causalang.interpreter import quantities
from causalang.interpreter.calls import read_options, without_options
from causalang.interpreter.data import has_data, table_of
from causalang.interpreter.diagrams import save
from causalang.interpreter.expressions import answer
from causalang.interpreter.kinds import QUESTION, TEXT, TRUTH, whole_number
from causalang.interpreter.registry import QUESTIONS, Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.stdlib import row_plots

MAX_BINS = 500
_SEEN_IN_A_PLOT = ("earlier-trends", "poor-fit", "bunching", "weak-cutoff")

TITLE = Option("title", TEXT, Message("The title above the picture."))
_OPTIONS = (
    TITLE,
    Option("xlabel", TEXT, Message("The title of the horizontal axis.")),
    Option("ylabel", TEXT, Message("The title of the vertical axis.")),
    Option(
        "bins", whole_number(1, MAX_BINS), Message("How many bands a numeric variable is cut into.")
    ),
    Option(
        "density", TRUTH, Message("Whether a distribution is a smooth curve with an area of 1.")
    ),
    Option("file", TEXT, Message("A file to save the plot in: .svg, .png or .pdf.")),
)


class _Plot(NamedTuple):
    result: Result
    picture: Chart | Diagram
    captions: Sequence[Block]  # the parts of the report that must not be parted from the picture
    has_bands: bool


@question(
    "plot",
    Message("Show a variable, a quantity or the answer to a question as a picture."),
    parameters=[Parameter("QUESTION", QUESTION)],
    options=_OPTIONS,
    details=Message(
        "`plot y` is a distribution, and `plot E[y | x]` a conditional mean. A quantity is "
        "estimated where the model has data, and else computed from its mechanisms. `regress`, "
        "`repeat`, `compare`, `balance`, `overlap`, `simpson` and `sensitivity` each have a "
        "picture of their own. A set of these stands side by side. `via`, and any other option, "
        "goes to what is plotted."
    ),
    example=(
        "x ~ Normal(0, 1)\ny := x^2 + Normal(0, 1)\nsimulate 500\n"
        'plot E[y | x] with title = "A curve"\nplot {x, y} with density = true'
    ),
    section="pictures",
    in_rules=False,
)
def plot(session: Session, subject: tree.Expr, **options: Any) -> Result:
    # In a set, an option inside the braces is one member's own.
    start = subject.span.end if isinstance(subject, tree.SetOf) else 0
    subject, own = _own_options(subject, start)
    options |= read_options(session, "plot", _OPTIONS, own)
    make = _side_by_side if isinstance(subject, tree.SetOf) else _labelled
    made = make(session, subject, options)
    _check_bands(made, options)
    report = [*made.captions, made.picture]
    return with_picture(session, made.result, report, made.picture, options.get("file"))


def with_picture(
    session: Session,
    result: Result,
    report: Sequence[Block],
    picture: Diagram | Chart,
    file: str | None,
) -> Result:
    if file is not None:
        result = replace(result, fields=result.fields | {"file": str(save(session, picture, file))})
        report = [*report, Text(Message("Saved as {file}", file=file), "note")]
    return replace(result, report=lambda: report)


def _labelled(session: Session, subject: tree.Expr, options: Mapping[str, Any]) -> _Plot:
    made = _plotted(
        session, subject, row_plots.Bands(options.get("bins"), options.get("density", False))
    )
    picture = made.picture
    if "title" in options:
        picture = picture._replace(title=options["title"])
    for axis in options.keys() & {"xlabel", "ylabel"}:
        if isinstance(picture, Diagram):
            message = Message("this picture is a graph, and has no axes")
            raise CausalError("unknown-option", message, Message("leave out {name}", name=axis))
        # A later panel with an axis of its own, such as that of residuals, keeps its title.
        field = f"{axis[0]}_label"
        old = getattr(picture.panels[0], field)
        new = {field: options[axis]}
        panels = [p._replace(**new) if getattr(p, field) == old else p for p in picture.panels]
        picture = picture._replace(panels=panels)
    return made._replace(picture=picture)


def _side_by_side(session: Session, subject: tree.Expr, options: Mapping[str, Any]) -> _Plot:
    assert isinstance(subject, tree.SetOf)
    if not subject.items:
        hint = Message("name what to show, as in plot {x, y}")
        raise CausalError("arguments", Message("there is nothing to plot"), hint)
    shared = {name: value for name, value in options.items() if name != "title"}
    known = [option for option in _OPTIONS if option.name != "file"]
    plots, panels, answers, warnings = [], [], [], []
    for item in subject.items:
        item, written = _own_options(item)
        own = read_options(session, Message("a panel"), known, written)
        plots.append(made := _labelled(session, item, shared | own))
        _check_bands(made, own)
        if isinstance(made.picture, Diagram):
            message = Message(
                "{subject} is a graph, so it cannot be a panel", subject=unparse(item)
            )
            raise CausalError("no-picture", message, Message("plot it by itself"), item.span)
        name = unparse(item)
        chart = made.picture
        if "title" not in own and getattr(item, "via", None):  # which a chart's title leaves out
            chart = chart._replace(title=name)
        if getattr(item, "name", "") == "regress":  # the fit, without its residuals
            chart = chart._replace(panels=chart.panels[:1])
        panels += _as_panels(chart)
        for text in (block for block in made.captions if isinstance(block, Text)):
            if text.tone == "answer":
                answers.append((name, text.text))
            else:
                warnings.append(
                    Text(Message("{name}: {warning}", name=name, warning=text.text), "warning")
                )
    fields = {"panels": [made.result.fields for made in plots]}
    result = Result([made.result.value for made in plots], list, fields)
    captions: Sequence[Block] = [Details(answers), *warnings] if answers else warnings
    if not (captions or "title" in options):  # a terminal shows no chart
        captions = [Text(unparse(subject), "answer")]
    chart = Chart(options.get("title", ""), panels)
    return _Plot(result, chart, captions, any(made.has_bands for made in plots))


def _as_panels(chart: Chart) -> list[Panel]:
    return [
        panel._replace(
            title=Message("{lines:lines}", lines=[chart.title, panel.title])
            if panel.title
            else chart.title
        )
        for panel in chart.panels
    ]


def _check_bands(made: _Plot, options: Mapping[str, Any]) -> None:
    if not made.has_bands and (options.get("bins") or options.get("density")):
        hint = Message(
            "`bins` and `density` belong to `plot y` and `plot repeat`, and `bins` also to "
            "`plot E[y | x]` for a numeric x"
        )
        raise CausalError("unknown-option", Message("this plot has no bins"), hint)


def _answer_to_show(session: Session, subject: tree.Expr) -> Result:
    """A plot is how one looks at what these checks found, so they mark it and do not stop it."""
    try:
        return answer(session, subject)
    except CausalError as error:
        if error.code not in _SEEN_IN_A_PLOT or not isinstance(subject, tree.Call):
            raise
    options = [option for option in subject.options if option.name != "check"]
    lenient = tree.Option("check", tree.Constant(False))
    return answer(session, replace(subject, options=(*options, lenient)))


def _plotted(session: Session, subject: tree.Expr, bands: "row_plots.Bands") -> _Plot:
    _refuse_slips(subject)
    parts = list(leaves(subject))
    if parts and all(_is_variable(session, part) for part in parts):
        return _plot_of(
            row_plots.distribution(session, session.inline(subject), bands), subject, True
        )
    if any(isinstance(part, tree.Call) and part.name in QUANTITIES for part in parts):
        estimate = as_estimate(subject)
        if not (estimate.via or estimate.options):
            quantity = quantities.read(session, subject)
            if own := isinstance(quantity, Measure) and row_plots.of_numbers(
                session, quantity, bands
            ):
                return _plot_of(own, subject, True)
        if has_data(session) or estimate.via:
            subject = estimate
    made = _plot_of(_answer_to_show(session, subject), subject, False)
    if isinstance(made.picture, Diagram):
        return made
    panels = made.picture.panels
    match subject:
        case tree.Call("regress", (tree.Binary("~", outcome, terms),)):
            panels = [row_plots.with_true_means(session, panels[0], outcome, terms), *panels[1:]]
    has_bands = any(series.sample for panel in panels for series in panel.series)
    if has_bands and any(bands):
        panels = [row_plots.cut_anew(panel, bands) for panel in panels]
    return made._replace(picture=made.picture._replace(panels=panels), has_bands=has_bands)


def _plot_of(result: Result, subject: tree.Expr, has_bands: bool) -> _Plot:
    report = list(result.report())
    shown = (block for block in report if isinstance(block, Diagram | Chart))
    picture = result.chart() if result.chart else next(shown, None)
    if picture is None:
        hint = Message("plot a variable, a quantity or an estimate; `draw(t, y | Z)` shows paths")
        message = Message("{subject} has no picture", subject=unparse(subject))
        raise CausalError("no-picture", message, hint, subject.span)
    title = picture.title if isinstance(picture, Chart) else None
    texts = (block for block in report if isinstance(block, Text) and block.text != title)
    captions = [text for text in texts if text.tone in ("answer", "warning")]
    return _Plot(result, picture, captions, has_bands)


def _own_options(expr: tree.Expr, start: int = 0) -> tuple[tree.Expr, list[tree.Option]]:
    """The expression without those of `plot`'s options that are written from `start` on."""
    names = {option.name for option in _OPTIONS}
    return without_options(expr, lambda option: option.name in names and option.span.start >= start)


def _refuse_slips(subject: tree.Expr) -> None:
    match subject:
        case tree.Goals() | tree.Binary("~") | tree.SetOf():
            hint = Message(
                "for y against x, write plot E[y | x] or plot regress(y ~ x); for two panels, plot "
                "{x, y}"
            )
            message = Message("`plot` takes one variable or one question")
            raise CausalError("arguments", message, hint)
        case tree.Call(name, ()) if name not in QUESTIONS and (subject.via or subject.options):
            message = Message("`plot {name:name}` cannot take this clause", name=name)
            hint = Message("its options are {options:list}", options=[o.name for o in _OPTIONS])
            raise CausalError(
                "unknown-option", message, hint, (subject.via or subject.options[0]).span
            )


def _is_variable(session: Session, part: tree.Expr) -> bool:
    """A variable or a column comes before a question of the same name, such as `test`."""
    if not isinstance(part, tree.Name):
        return (
            is_potential(part) and part.name in session.model.graph and part.name not in QUANTITIES
        )
    if part.name in session.model.graph or part.name not in QUESTIONS:
        return True
    return has_data(session) and table_of(session).has(part.name)


def as_estimate(quantity: tree.Expr) -> tree.Call:
    """The clauses move from each part of the quantity to `estimate`, except a part's contrast."""
    methods: list[tree.Name] = []
    moved: dict[tree.Option, None] = {}
    contrast = {option.name for option in quantities.CONTRAST_OPTIONS}

    def strip(part: tree.Expr) -> tree.Expr | None:
        if not isinstance(part, tree.Call) or part.name in FUNCTIONS:
            return None
        methods.extend(filter(None, [part.via]))
        moved.update(dict.fromkeys(o for o in part.options if o.name not in contrast))
        return replace(part, via=None, options=tuple(o for o in part.options if o not in moved))

    bare = tree.rewrite(quantity, strip)
    via = next(iter(methods), None)
    return tree.Call("estimate", (bare,), None, "", via, tuple(moved), span=quantity.span)
