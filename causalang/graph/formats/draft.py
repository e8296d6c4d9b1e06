"""A graph as a file gives it, before it becomes part of a model."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import NamedTuple

from causalang.display.style import name_of
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Vertex, VertexRole
from causalang.dsl.words import TYPES
from causalang.graph.store import Edge
from causalang.messages import Message
from causalang.messages.names import format_name

MAX_IMPORTED_EDGES = 2_000_000  # a few lines of sets joined to sets could ask for billions

# The words that files mark a variable with, as attributes or as classes, and what each says.
MARKS = {
    **dict.fromkeys(("latent", "unobserved", "unmeasured", "hidden"), "latent"),
    **dict.fromkeys(("treatment", "exposure"), "treatment"),
    **dict.fromkeys(("conditioned", "adjusted"), "conditioned"),
    **{word: word for word in ("outcome", "selected", "escaped", *TYPES)},
}
_DOWHY_LATENT = re.compile(r"(?i)unobserved[\s_]*confounders?").fullmatch
EDGE_LABELS = Message("labels and coefficients on edges are not part of the model")
INVISIBLE_EDGES = Message(
    "invisible edges only arrange a picture, so they are not part of the model"
)


class DraftNode:
    __slots__ = ("dashed", "label", "marks", "position")

    def __init__(self) -> None:
        self.marks: dict[str, bool] = {}  # false where the file says so outright
        self.dashed = False
        self.label = ""
        self.position: tuple[float, float] | None = None

    def place(self, x: str, y: str, upwards: bool = False) -> None:
        """Raises a ValueError unless both are numbers."""
        self.position = (float(x), 0 - float(y) if upwards else float(y))
        if not all(map(math.isfinite, self.position)):
            raise ValueError


class Imported(NamedTuple):
    """`described` are the variables of which the file says more than the name."""

    names: list[str]
    described: list[Vertex]
    directed: list[Edge]
    bidirected: list[Edge]
    notes: list[Message]


class Draft:
    def __init__(self) -> None:
        self.nodes: dict[str, DraftNode | None] = {}  # by identifier; None until it is described
        self.directed: list[Edge] = []
        self.bidirected: list[Edge] = []
        self.notes: dict[Message, None] = {}

    def node(self, identifier: str) -> DraftNode:
        node = self.nodes[identifier] = self.nodes.get(identifier) or DraftNode()
        return node

    def join(self, left: Collection[str], arrow: str, right: Collection[str]) -> None:
        """`arrow` is `->`, `<-` or `<->`."""
        if len(self.directed) + len(self.bidirected) + len(left) * len(right) > MAX_IMPORTED_EDGES:
            message = Message("the file has more than {n:,} edges", n=MAX_IMPORTED_EDGES)
            hint = Message("import the part that the question is about")
            raise CausalError("limit", message, hint)
        edges = self.bidirected if arrow == "<->" else self.directed
        edges.extend(product(right, left) if arrow == "<-" else product(left, right))

    def linked(self) -> set[str]:
        return set().union(*self.directed, *self.bidirected)

    def finish(self, labels_as_names: bool = False) -> Imported:
        if not self.nodes:
            message = Message("the file has no variables")
            raise CausalError("import", message, Message("check that it is the right one"))
        self._mark_unobserved_confounders()
        renamed = dict(self._renamed(labels_as_names))
        names = [renamed.get(identifier, identifier) for identifier in self.nodes]
        if renamed:
            check_distinct(names)
        nodes = {name: node for name, node in zip(names, self.nodes.values(), strict=True) if node}
        dashed = [name for name, node in nodes.items() if _is_only_dashed(node)]
        if dashed:
            shown = [*map(format_name, sorted(dashed[:10])), *["..."] * (len(dashed) > 10)]
            note = Message("a dashed outline is read as latent: {names:list}", names=shown)
            self.notes[note] = None

        def named(edges: list[Edge]) -> list[Edge]:
            return [(renamed.get(a, a), renamed.get(b, b)) for a, b in edges] if renamed else edges

        described = [_vertex(name, node) for name, node in nodes.items()]
        return Imported(
            names, described, named(self.directed), named(self.bidirected), [*self.notes]
        )

    def _mark_unobserved_confounders(self) -> None:
        """DoWhy's files say that a variable is latent by this name or label alone."""
        for name, node in self.nodes.items():
            said = _DOWHY_LATENT(name) or (node and _DOWHY_LATENT(node.label))
            if said and not (node and node.marks.keys() & {"latent", "selected"}):
                self.node(name).marks["latent"] = True
                note = Message("{name:name} is read as latent, as DoWhy reads it", name=name)
                self.notes[note] = None

    def _renamed(self, labels_as_names: bool) -> Iterator[tuple[str, str]]:
        for identifier, node in self.nodes.items():
            name = identifier
            if node and labels_as_names and node.label.strip():
                name = node.label = " ".join(node.label.split())
            elif node and node.marks.get("escaped"):
                name = name_of(identifier)
            if not name.isidentifier() or name != identifier:
                name = _writable(name)
            if name != identifier:
                yield identifier, name


def no_direction(left: Iterable[str], right: Iterable[str], hint: Message) -> CausalError:
    a, b = (next(iter(side), "?") for side in (left, right))
    message = Message(
        "the edge between {a:name} and {b:name} has no definite direction, which a causal graph "
        "needs",
        a=a,
        b=b,
    )
    return CausalError("unsupported", message, hint)


def _writable(name: str) -> str:
    """The name as a program can write it, which is on one line."""
    if not name.strip():
        message = Message("a variable in the file has an empty name")
        raise CausalError("import", message, Message("give it one"))
    if any("\ud800" <= letter <= "\udfff" for letter in name):
        message = Message("an escaped name in the file is not valid text")
        raise CausalError("import", message, Message("rename it"))
    return unicodedata.normalize("NFC", name.replace("\n", " ").replace("\r", " "))


def check_distinct(names: list[str]) -> None:
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        message = Message(
            "{uses} variables in the file would be called {name:name}", uses=uses, name=name
        )
        raise CausalError("name-taken", message, Message("give each a name or a label of its own"))


def _is_only_dashed(node: DraftNode) -> bool:
    return node.dashed and "latent" not in node.marks and not node.marks.get("selected")


def _vertex(name: str, node: DraftNode) -> Vertex:
    marks = {mark for mark, holds in node.marks.items() if holds}
    for rivals in (("treatment", "outcome"), TYPES):
        if len(both := [mark for mark in rivals if mark in marks]) > 1:
            message = Message(
                "the file marks {name:name} as both {a} and {b}", name=name, a=both[0], b=both[1]
            )
            raise CausalError("conflict", message, Message("keep one of the marks"))
    roles: tuple[VertexRole, ...] = ("treatment", "outcome")
    return Vertex(
        name,
        next((role for role in roles if role in marks), "plain"),
        latent="latent" in marks or _is_only_dashed(node),
        conditioned="conditioned" in marks,
        selected="selected" in marks,
        label="" if node.label == name else node.label,
        position=node.position,
        type=next((word for word in TYPES if word in marks), ""),
    )
