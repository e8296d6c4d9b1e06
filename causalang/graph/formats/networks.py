"""GML and GraphML, which networkx parses. DoWhy, igraph, Gephi and yEd write them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from causalang.dsl.errors import CausalError
from causalang.dsl.files import CHECK_THE_FILE
from causalang.dsl.source import Source
from causalang.graph.formats import braces
from causalang.graph.formats.draft import EDGE_LABELS, Draft, check_distinct, no_direction
from causalang.lazy import nx
from causalang.messages import Message

_BIDIRECTED = {"bidirected", "<->", "both"}  # neither format has such an edge, so files mark it


def read_gml(source: Source) -> Draft:
    """An identifier is usually a serial number, and the label is the name."""
    with _explaining(source, "GML"):
        graph = nx.parse_gml(source.text, label=None)
    return _draft(graph, lambda said: said.get("name") or said.get("label"))


def read_graphml(source: Source) -> Draft:
    with _explaining(source, "GraphML"):
        graph = nx.parse_graphml(source.text.lstrip())
    return _draft(graph, lambda said: said.get("name"))


@contextmanager
def _explaining(source: Source, language: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # networkx has many kinds for a damaged file
        message = Message(
            "cannot read {file} as {language}: {reason}",
            file=source.name,
            language=language,
            reason=str(error).partition("\n")[0][:200],
        )
        raise CausalError("import", message, CHECK_THE_FILE) from None


def _draft(graph: "nx.Graph", name_in: Callable[[Mapping[str, str]], str | None]) -> Draft:
    draft, names = Draft(), {}
    for identifier, attributes in graph.nodes(data=True):
        said = _as_texts(graph.graph.get("node_default", {}) | attributes)
        name = names[identifier] = name_in(said) or str(identifier)
        node = draft.node(name)
        node.label = said.get("label", "")
        braces.read_marks(node, name, said)
    if names:
        check_distinct(list(names.values()))
    for tail, head, attributes in graph.edges(data=True):
        ends, said = ([names[tail]], [names[head]]), _as_texts(attributes)
        if not graph.is_directed():
            hint = Message('write `directed 1` in GML, or edgedefault="directed" in GraphML')
            raise no_direction(*ends, hint)
        both = _BIDIRECTED & set(said.values()) or said.get("bidirected") in ("1", "True", "true")
        if not both and (said.get("label") or said.get("weight")):
            draft.notes[EDGE_LABELS] = None
        draft.join(ends[0], "<->" if both else "->", ends[1])
    return draft


def _as_texts(attributes: Mapping[str, object]) -> dict[str, str]:
    return {
        key.lower(): f"{value:.15g}" if isinstance(value, float) else str(value)
        for key, value in attributes.items()
    }
