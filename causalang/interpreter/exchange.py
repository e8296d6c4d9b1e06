"""A model's graph to and from networkx."""

import unicodedata
from collections import Counter

from causalang.dsl.errors import CausalError
from causalang.interpreter.model import Model
from causalang.lazy import nx
from causalang.messages import Message


def to_networkx(model: Model) -> "nx.DiGraph":
    """Nodes carry `latent` and `selected`. The parent that stands for `<->` has `bidirected`."""
    graph, result = model.graph, nx.DiGraph()
    for name in graph:
        result.add_node(name, latent=name in graph.latent, selected=name in graph.selected)
    result.add_edges_from(graph.edges())
    for a, b in graph.bidirected_edges():
        hidden = f"{a} <-> {b}"
        while hidden in result:
            hidden += "'"
        result.add_node(hidden, latent=True, selected=False, bidirected=True)
        result.add_edges_from([(hidden, a), (hidden, b)])
    return result


def add_networkx(model: Model, graph: "nx.DiGraph") -> None:
    if not isinstance(graph, nx.DiGraph):
        message = Message(
            "the graph must be a networkx DiGraph, not a {name}", name=type(graph).__name__
        )
        raise CausalError("arguments", message, Message("a causal edge has a direction"))
    stand_ins = [
        node
        for node, marked in graph.nodes(data="bidirected")
        if marked and not graph.pred[node] and len(graph.succ[node]) == 2
    ]
    names = {node: unicodedata.normalize("NFC", str(node)) for node in graph}
    for node in stand_ins:
        del names[node]
    for name, uses in Counter(names.values()).most_common(1):
        if uses > 1:
            message = Message("two nodes are both called {name}", name=name)
            raise CausalError("name-taken", message, Message("rename one"))
    model.extend(
        names.values(),
        [(names[tail], names[head]) for tail, head in graph.edges() if tail in names],
        [(names[a], names[b]) for a, b in (graph.succ[node] for node in stand_ins)],
    )
    for node, name in names.items():
        marks = graph.nodes[node]
        # DoWhy marks a latent variable with observed="no".
        latent = bool(marks.get("latent")) or marks.get("observed") in ("no", False)
        if latent or marks.get("selected"):
            model.mark(name, latent, bool(marks.get("selected")))
    model.journal.forget()
