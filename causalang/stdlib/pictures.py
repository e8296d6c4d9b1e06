"""`draw`."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import partial
from typing import Literal

from causalang.dsl import tree
from causalang.dsl.blocks import Block, Details, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Diagram, Link, VertexRole
from causalang.dsl.results import Result
from causalang.expr.quantities import is_do
from causalang.graph.marking import mark_edges
from causalang.interpreter.diagrams import as_graph, diagram_of, size_in_words
from causalang.interpreter.kinds import TEXT, TRUTH, choice
from causalang.interpreter.model import Model
from causalang.interpreter.registry import Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.scm import coefficients
from causalang.stdlib import separation, world_diagrams
from causalang.stdlib.plots import TITLE, with_picture
from causalang.stdlib.potential_outcomes import CONDITIONS, OUTCOME, Condition, Outcome, Placed

_MOST_LABELS_LISTED = 100


@question(
    "draw",
    Message("Draw the graph, with the paths between a treatment and an outcome marked."),
    parameters=[
        Parameter("t", world_diagrams.SUBJECT, optional=True),
        Parameter("y", OUTCOME, optional=True),
    ],
    given=Parameter("Z", CONDITIONS, optional=True),
    options=[
        TITLE,
        Option("direction", choice("right", "down"), Message("The way from causes to effects.")),
        Option(
            "labels", TRUTH, Message("Whether an edge shows its coefficient in a linear mechanism.")
        ),
        Option(
            "file",
            TEXT,
            Message("A file to save it in: .svg, .png, .pdf, .tex, .dot, .mmd or .dagitty."),
        ),
    ],
    details=Message(
        "Latent variables and `<->` are dashed, and conditioned variables boxed. An edge is blue "
        "on an open causal path, orange on another open path, and grey if all its paths are "
        "blocked. Selected variables count as conditioned on. The text gives the same graph. "
        "draw(do(t)) is the graph after surgery, with the cut arrows faint, and draw(y[t = 0]) the "
        "single-world graph."
    ),
    example=(
        "age -> {smoking, cancer}\nsmoking -> tar -> cancer\ndraw\ndraw(smoking, cancer | age)\n"
        "draw(do(smoking))\ndraw(cancer[smoking = 0])"
    ),
    section="pictures",
    in_rules=False,
)
def draw(
    session: Session,
    treatment: Outcome | None = None,
    outcome: Outcome | None = None,
    given: frozenset[Condition] = frozenset(),
    title: str = "",
    direction: Literal["right", "down"] | None = None,
    labels: bool = False,
    file: str | None = None,
) -> Result:
    statuses: Sequence[str] = ()
    reasons: Callable[[], Iterable[Block]] = tuple
    if isinstance(treatment, tree.Call) and not (outcome or given):
        diagram, headline, reading = world_diagrams.world_of(session.model, treatment)
        statuses, reasons = ["cut"] * is_do(treatment), lambda: [reading]
    elif isinstance(treatment, tree.Call) and is_do(treatment):
        hint = Message("for paths in another world, write draw(y[t = 0], t | x)")
        raise CausalError("arguments", Message("draw(do(x)) takes nothing more"), hint)
    elif treatment and outcome:
        placed = Placed(session, {treatment}, {outcome}, given, session.model.sample_graph.selected)
        ends = placed.node(treatment), placed.node(outcome)
        diagram = _with_paths(session.model, placed, *ends)
        headline, statuses = _paths_in_words(diagram, *ends), ("causal", "open", "blocked")
        held = given | placed.graph.selected.difference(ends)
        reasons = partial(_path_reasons, session, treatment, outcome, held)
    elif treatment:
        hint = Message(
            "write draw(t, y) for the paths between two variables, or draw for the graph alone"
        )
        raise CausalError("arguments", Message("a path needs two ends"), hint)
    else:
        diagram = diagram_of(session.model)
        headline = size_in_words(diagram)
    fields = {
        status: [
            [str(edge.tail), edge.kind, str(edge.head)]
            for edge in diagram.links
            if edge.status == status
        ]
        for status in statuses
    }
    diagram = diagram._replace(title=title)
    if direction:  # in place of the positions from a file
        vertices = [vertex._replace(position=None) for vertex in diagram.vertices]
        diagram = diagram._replace(vertices=vertices, direction=direction)
    if labels:
        diagram = diagram._replace(links=list(_with_coefficients(session.model, diagram.links)))
        fields["labels"] = [
            [str(edge.tail), str(edge.head), edge.label] for edge in diagram.links if edge.label
        ]
    report = [Text(headline, "answer"), diagram, *_labels(diagram)]
    if labels and any(link.kind == "->" and not link.label for link in diagram.links):
        report.append(
            Text(Message("An edge with no label has no coefficient in a linear mechanism."), "note")
        )
    result = Result(
        _as_value(as_graph(diagram)), lambda: report, fields, lambda: [*report, *reasons()]
    )
    return with_picture(session, result, report, diagram, file)


def _with_paths(model: Model, placed: Placed, treatment: str, outcome: str) -> Diagram:
    """The roles are those asked about, whatever an imported file marked."""
    graph, given = placed.graph, placed.sides[2]
    _check_roles(treatment, outcome, given)
    plain = world_diagrams.diagram_across_worlds(model, placed)
    statuses = mark_edges(
        graph, treatment, outcome, (given | graph.selected) - {treatment, outcome}
    )
    roles: dict[str, VertexRole] = {treatment: "treatment", outcome: "outcome"}
    if treatment in placed.originals:  # ignorability is written with the outcome first
        roles = {
            treatment: "outcome",
            outcome: "outcome" if outcome in placed.originals else "treatment",
        }
    return Diagram(
        [
            vertex._replace(role=roles.get(vertex.name, "plain"), conditioned=vertex.name in given)
            for vertex in plain.vertices
        ],
        [link._replace(status=statuses.get(link[:3], "plain")) for link in plain.links],
    )


def _with_coefficients(model: Model, links: Sequence[Link]) -> Iterator[Link]:
    spelt = {format_name(name): name for name in model.graph}

    def variable(name: str) -> str:
        """`y[x = 0]` has the mechanism of y."""
        return name if name in model.graph else spelt.get(name.rpartition("[")[0], name)

    for link in links:
        equation = getattr(model.mechanisms.get(variable(link.head)), "expr", None)
        if link.kind == "->" and equation is not None:
            link = link._replace(label=coefficients.coefficient(equation, variable(link.tail)))
        yield link


def _as_value(diagram: Diagram) -> dict[str, list[object]]:
    """Names are plain texts here, even those of potential outcomes."""
    vertices, links = diagram.vertices, diagram.links
    return {
        "nodes": [str(vertex.name) for vertex in vertices],
        "directed": [[str(edge.tail), str(edge.head)] for edge in links if edge.kind == "->"],
        "bidirected": [[str(edge.tail), str(edge.head)] for edge in links if edge.kind == "<->"],
        "latent": [str(vertex.name) for vertex in vertices if vertex.latent],
        "selected": [str(vertex.name) for vertex in vertices if vertex.selected],
    }


def _paths_in_words(diagram: Diagram, treatment: str, outcome: str) -> Message:
    given = [v.name for v in diagram.vertices if v.conditioned or v.selected]
    if all(link.status == "plain" for link in diagram.links):
        return Message("No path joins {t:name} and {y:name}", t=treatment, y=outcome)
    if given:
        return Message(
            "The paths from {t:name} to {y:name}, given {given:set}",
            t=treatment,
            y=outcome,
            given=given,
        )
    return Message("The paths from {t:name} to {y:name}", t=treatment, y=outcome)


def _path_reasons(
    session: Session, a: Outcome, b: Outcome, given: Set[Condition]
) -> Iterable[Block]:
    """What `paths` says of the paths in the picture."""
    return separation.paths(session, a, b, given).report()


def _labels(diagram: Diagram) -> Iterator[Block]:
    """The picture shows labels, but questions are asked with names."""
    labelled = [
        (format_name(v.name), " ".join(v.label.split())) for v in diagram.vertices if v.label
    ]
    if labelled:
        yield Text(Message("The names of the labelled variables:"), "note")
        yield Details(labelled[:_MOST_LABELS_LISTED])
    if len(labelled) > _MOST_LABELS_LISTED:
        yield Text(Message("and {n:,} more", n=len(labelled) - _MOST_LABELS_LISTED), "note")


def _check_roles(treatment: str, outcome: str, given: Set[str]) -> None:
    if treatment == outcome:
        message = Message(
            "{treatment:name} is both the treatment and the outcome", treatment=treatment
        )
        raise CausalError("same-variable", message, Message("name two different variables"))
    for name in sorted(given & {treatment, outcome}):
        message = Message(
            "{name:name} is an end of the paths, so it cannot be conditioned on", name=name
        )
        raise CausalError("same-variable", message, Message("leave it out after |"))
