"""The playground's live picture: the graph of the text as it stands, with no table read."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NotRequired, TypedDict

from causalang.display import charts, pictures
from causalang.display.geometry import Spot
from causalang.display.layout import Layout, lay_out
from causalang.display.scene import scene_of
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Diagram
from causalang.dsl.source import Source
from causalang.frontends.web.runs import error_text, page_parts, utf16_length
from causalang.grammar.parser import parse
from causalang.interpreter import dispatch
from causalang.interpreter.answer import Answer
from causalang.interpreter.diagrams import diagram_of
from causalang.interpreter.session import Session
from causalang.messages.names import format_name, format_set

_NEEDS_ROWS = (tree.Ask, tree.Data, tree.Simulate, tree.Keep, tree.Fit, tree.Bind)
_SHAPES_GRAPH = (tree.Edges, tree.Variables, tree.RemoveEdges, tree.RemoveVariables, tree.Define)
_STARTS_GRAPH = (tree.NewModel, tree.UseModel, tree.Import, tree.Include)


class Choice(TypedDict):
    treatment: str
    outcome: str
    given: list[str]


class ClickTarget(TypedDict):
    """A variable's place in the picture."""

    name: str
    x: float
    y: float
    width: float
    height: float


class Picture(TypedDict):
    svg: str
    targets: list[ClickTarget]
    choice: Choice  # without the variables that have gone
    verdict: list[str | charts.Spec]


class Insertion(TypedDict):
    at: int
    text: str
    refusal: NotRequired[str]


class Sketch:
    def __init__(self, source: Source) -> None:
        self.source, self.session = source, Session()
        self.statements: list[tree.Statement] = []
        self.errors: list[CausalError] = []  # of syntax, or else of edges
        self.is_readable = True
        try:
            self.statements = parse(source)
        except CausalError as error:
            self.errors, self.is_readable = [error], False
        with self.session.files.dry_run():
            self._declare()

    def _declare(self) -> None:
        for statement in self.statements:
            if isinstance(statement, _NEEDS_ROWS) or _asks(statement):
                continue
            try:
                dispatch.declare(self.session, [statement])
            except CausalError as error:
                if isinstance(statement, tree.Edges):
                    self.errors.append(error)

    def picture(self, choice: Choice) -> Picture:
        names = self.session.model.graph
        treatment, outcome = (
            n if n in names else "" for n in (choice["treatment"], choice["outcome"])
        )
        given = [n for n in choice["given"] if n in names and n not in (treatment, outcome)]
        choice = Choice(treatment=treatment, outcome=outcome, given=given)
        try:
            marked, verdict = self._marked(choice)
            layout = self._layout
        except CausalError as error:
            notes = page_parts(
                [Text(text, "note") for text in (error.problem, error.advice) if text]
            )
            return Picture(svg="", targets=[], choice=choice, verdict=notes)
        boxed = {vertex.name for vertex in marked.vertices if vertex.conditioned}
        spots = {n: _boxed(spot) if n in boxed else spot for n, spot in layout.spots.items()}
        targets = [
            ClickTarget(name=name, x=s.centre.real, y=s.centre.imag, width=s.width, height=s.height)
            for name, s in layout.spots.items()
        ]
        svg = pictures.svg_text(scene_of(marked, layout._replace(spots=spots)))
        return Picture(svg=svg, targets=targets, choice=choice, verdict=page_parts(verdict))

    @cached_property
    def _plain(self) -> Diagram:
        diagram = diagram_of(self.session.model)
        vertices = [v._replace(role="plain", conditioned=False) for v in diagram.vertices]
        return diagram._replace(vertices=vertices)

    @cached_property
    def _layout(self) -> Layout:
        """One for all choices, so that nothing moves under the pointer."""
        return lay_out(self._plain)

    def _marked(self, choice: Choice) -> tuple[Diagram, list[Block]]:
        """With the colours of `draw`, and what `backdoor` and `paths` say."""
        roles = {choice["treatment"]: "treatment", choice["outcome"]: "outcome"}
        vertices = [
            v._replace(role=roles.get(v.name, "plain"), conditioned=v.name in choice["given"])  # type: ignore[arg-type]
            for v in self._plain.vertices
        ]
        marked = self._plain._replace(vertices=vertices)
        if not (choice["treatment"] and choice["outcome"]):
            return marked, []
        ends = f"{format_name(choice['treatment'])}, {format_name(choice['outcome'])}"
        asked = f"({ends} | {format_set(choice['given'])})"
        try:
            drawn, valid, paths = self._ask(f"draw{asked}; backdoor{asked}; paths{asked}")
        except CausalError as error:
            return marked, [Text(error.problem, "warning")]
        statuses = {
            (tail, head, kind): status
            for status in ("causal", "open", "blocked")
            for tail, kind, head in getattr(drawn, status)
        }
        links = [link._replace(status=statuses.get(link[:3], "plain")) for link in marked.links]  # type: ignore[arg-type]
        return marked._replace(links=links), [*valid.blocks[:1], *paths.blocks]

    def _ask(self, questions: str) -> Iterator[Answer]:
        for event in dispatch.run(self.session, parse(Source(questions))):
            if isinstance(event, CausalError):
                raise event
            if isinstance(event, Answer):
                yield event

    def add_edge(self, tail: str, head: str) -> Insertion:
        """The edge as text, after the last statement that shapes the graph."""
        text, edge = self.source.text, f"{format_name(tail)} -> {format_name(head)}"
        if not self.is_readable:
            return Insertion(at=0, text="", refusal=error_text(self.errors[0]))
        if (tail, head) in self.session.model.graph.edges():
            return Insertion(at=0, text="")
        end = _end_of_graph(self.statements)
        rest = text[end:].partition("\n")[0]
        if rest.strip()[:1] in ("", "#", "＃"):
            end, edge = end + len(rest), f"\n{edge}"
        else:
            edge = f"; {edge}"
        changed = Sketch(Source(text[:end] + edge + text[end:], self.source.name))
        if len(changed.errors) > len(self.errors):
            return Insertion(at=0, text="", refusal=error_text(changed.errors[-1]))
        return Insertion(at=utf16_length(text[:end]), text=edge)


def _asks(statement: tree.Statement) -> bool:
    """A `let` of a question may take long, and gives the graph only a number."""
    return isinstance(statement, tree.Let) and any(
        isinstance(part, tree.Call) and not part.brackets for part in tree.walk(statement.value)
    )


def _end_of_graph(statements: Sequence[tree.Statement]) -> int:
    shaping = (s for s in statements if isinstance(s, _SHAPES_GRAPH + _STARTS_GRAPH))
    return max((statement.span.end for statement in shaping), default=0)


def _boxed(spot: Spot) -> Spot:
    """A little smaller, to stay clear of the arrowheads that end at the ellipse."""
    if spot.boxed:
        return spot
    return Spot(spot.centre, 0.88 * spot.width, 0.8 * spot.height, True)
