"""A model's graph as a diagram, and diagrams and charts as files."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import cast

from causalang.display import dot, mermaid, pictures, tikz
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart, Diagram, Link, Vertex, VertexRole
from causalang.graph.formats import dagitty
from causalang.interpreter.model import Model
from causalang.interpreter.session import Session
from causalang.messages import Message

PICTURE_ENDINGS = (".svg", ".png", ".pdf")
GRAPH_ENDINGS = (*PICTURE_ENDINGS, ".tex", ".dot", ".gv", ".mmd", ".mermaid", ".dagitty")

_ROLES: dict[str, VertexRole] = {"exposure": "treatment", "outcome": "outcome"}


def attributes_of(vertex: Vertex) -> dict[str, str]:
    """What goes into `Model.attributes`."""
    attributes = {
        "label": vertex.label,
        "pos": ",".join(map(repr, vertex.position or ())),
        "role": next((word for word, role in _ROLES.items() if role == vertex.role), ""),
        "adjusted": "true" if vertex.conditioned else "",
    }
    return {key: value for key, value in attributes.items() if value}


def diagram_of(model: Model) -> Diagram:
    graph = model.sample_graph
    if not len(graph):
        hint = Message("declare some edges first, as in a -> b")
        raise CausalError("empty-model", Message("this model has no variables yet"), hint)
    links = [Link(a, b) for a, b in graph.edges()]
    links += [Link(a, b, "<->") for a, b in graph.bidirected_edges()]
    return Diagram([_vertex(model, name) for name in graph], links)


def size_in_words(diagram: Diagram) -> Message:
    variables, edges = len(diagram.vertices), len(diagram.links)
    return Message(
        "{variables:# variable|# variables} and {edges:# edge|# edges}",
        variables=variables,
        edges=edges,
    )


def _vertex(model: Model, name: str) -> Vertex:
    graph, attributes = model.sample_graph, model.attributes.get(name, {})
    x, _, y = attributes.get("pos", "").partition(",")
    return Vertex(
        name,
        _ROLES.get(attributes.get("role", ""), "plain"),
        latent=name in graph.latent,
        conditioned="adjusted" in attributes,
        selected=name in graph.selected,
        label=attributes.get("label", ""),
        position=(float(x), float(y)) if x else None,
        type=model.types.get(name, ""),
    )


def ending_of(written: str, known: Collection[str], refusal: Callable[[str], Message]) -> str:
    """The ending of a file's name. `refusal` words the error for one that is not `known`."""
    ending = Path(written).suffix.lower()
    if ending in known:
        return ending
    no_ending = Message("{file} has no ending to tell its format", file=written)
    hint = Message("the name must end in {endings:choices}", endings=known)
    raise CausalError("unknown-format", refusal(ending) if ending else no_ending, hint)


def save(session: Session, picture: Diagram | Chart, written: str) -> Path:
    def refusal(ending: str) -> Message:
        if isinstance(picture, Chart):
            return Message("cannot save a plot as a {ending} file", ending=ending)
        return Message("cannot save a graph as a {ending} file", ending=ending)

    known = PICTURE_ENDINGS if isinstance(picture, Chart) else GRAPH_ENDINGS
    ending = ending_of(written, known, refusal)
    path = session.files.output(written, session.place)
    session.files.write(path, _content(picture, ending))
    return path


def _content(picture: Diagram | Chart, ending: str) -> bytes:
    if isinstance(picture, Chart) or ending in PICTURE_ENDINGS:
        return pictures.picture_bytes(picture, cast("pictures.Format", ending[1:]))
    if ending == ".tex":
        return tikz.tikz(picture).encode()
    picture = as_graph(picture)
    if ending == ".dagitty":
        return dagitty.dagitty_text(picture).encode()
    return (dot.dot_text if ending in (".dot", ".gv") else mermaid.mermaid)(picture).encode()


def as_graph(diagram: Diagram) -> Diagram:
    """For JSON and graph files: no cut edges, and each half of a split variable on its own."""
    fixed = {vertex.name: vertex.fixed for vertex in diagram.vertices if vertex.fixed}
    vertices = [v._replace(fixed="") if v.fixed else v for v in diagram.vertices]
    links = [
        link._replace(tail=fixed[link.tail]) if link.kind == "->" and link.tail in fixed else link
        for link in diagram.links
        if link.status != "cut"
    ]
    return diagram._replace(vertices=[*vertices, *map(Vertex, fixed.values())], links=links)
