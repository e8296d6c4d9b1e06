"""One model: its graph, mechanisms, data, facts and rules."""

from collections.abc import Callable, Collection, Hashable, Iterable, MutableMapping, Sequence
from copy import copy
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Span
from causalang.dsl.unparse import unparse
from causalang.expr.lineage import Lineage, columns_of
from causalang.graph.lineage import sample_graph
from causalang.graph.store import Edge, Graph
from causalang.messages import Message, Prose
from causalang.messages.names import format_name

if TYPE_CHECKING:
    from causalang.data.table import DataSource
    from causalang.datalog.clauses import Clauses
    from causalang.scm.system import Declared

T = TypeVar("T")

_revisions = count()
_LONGEST_CYCLE_SHOWN = 30
_MANY_EDGES = 1000


class Journal:
    """The record of changes that lets a failed or interrupted statement be taken back.

    Each change is recorded before it is made. Undoing one that was never made is harmless.
    """

    def __init__(self) -> None:
        self._undo: list[tuple[Any, ...]] = []  # each is a function, and then its arguments

    def record(self, undo: Callable[..., object], *arguments: Any) -> None:
        self._undo.append((undo, *arguments))

    def assign(self, owner: object, attribute: str, value: object) -> None:
        self.record(setattr, owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, value)

    def put(self, mapping: MutableMapping[Any, Any], key: object, value: object) -> None:
        if key in mapping:
            self.record(mapping.__setitem__, key, mapping[key])
        else:
            self.record(mapping.pop, key, None)
        mapping[key] = value

    def drop(self, mapping: MutableMapping[Any, Any], key: object) -> None:
        if key in mapping:
            self.record(mapping.__setitem__, key, mapping[key])
            del mapping[key]

    def mark(self) -> int:
        return len(self._undo)

    def roll_back(self, mark: int) -> None:
        while len(self._undo) > mark:
            undo, *arguments = self._undo[-1]
            undo(*arguments)
            self._undo.pop()

    def forget(self) -> None:
        self._undo.clear()


class Model:
    """Every change goes through `journal`, so that a statement that fails changes nothing."""

    def __init__(self, name: str, journal: Journal) -> None:
        self.name = name
        self.journal = journal
        self.graph = Graph()
        self.types: dict[str, str] = {}
        self.attributes: dict[str, dict[str, str]] = {}  # labels and positions from an import
        self.constant_names: dict[str, None] = {}  # the `let` names made in this model
        self.borrowed: dict[str, None] = {}  # the `let` names that its declarations have used
        self.mechanisms: dict[str, Declared] = {}
        self.implied_edges: dict[Edge, None] = {}  # the edges that only a mechanism has added
        self.data: DataSource | None = None
        self.bound: dict[str, Lineage] = {}
        self.bindings: dict[str, tree.Expr] = {}  # the values of `bound`
        self.kept: dict[tree.Expr, Lineage] = {}  # by the condition as it was written
        # The last meaning and place of each `bind` and `keep`, to know one that is run again.
        self.stated: dict[tuple[str | None, tree.Expr], tuple[Lineage, Span]] = {}
        self.clauses: dict[tuple[str, int], Clauses] = {}
        self.clause_caveats: dict[tuple[str, int], dict[Prose, None]] = {}  # of their constants
        # Each constraint has the function that raises its breach.
        self.constraints: dict[tree.Never, Callable[..., None]] = {}
        self.supposed = 0  # how many times over the graph was changed for one question
        self.supposed_of: Model | None = None  # the model as it was declared
        self.engines: dict[str, Any] = {}  # state that outlives a change, and checks for it itself
        self.changed()

    def copy(self, name: str) -> "Model":
        """A model that starts as this one is, and shares nothing that either can change."""
        other = _with_own_dicts(self)
        other.name, other.graph = name, self.graph.copy()
        other.mechanisms = {key: _with_own_dicts(m) for key, m in self.mechanisms.items()}
        other.clauses = {key: copy(clauses) for key, clauses in self.clauses.items()}
        other.engines = {key: dict(v) for key, v in self.engines.items() if isinstance(v, dict)}
        other.changed()
        return other

    def changed(self) -> None:
        self.revision = next(_revisions)
        self._derived: dict[Hashable, Any] = {}

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` returns, kept until the next declaration."""
        if key not in self._derived:
            self._derived[key] = build()
        value: T = self._derived[key]
        return value

    @property
    def filters(self) -> tuple[tree.Expr, ...]:
        """The conditions of `keep`, as they were written."""
        return tuple(self.kept)

    @property
    def own_filters(self) -> tuple[tree.Expr, ...]:
        """The same conditions, in the table's own columns."""
        return tuple([lineage.value for lineage in self.kept.values()])

    def enter(self, lineage: Lineage) -> None:
        """Puts a `bind` or a `keep` in force."""
        if lineage.name is None:
            self.journal.put(self.kept, lineage.written, lineage)
        else:
            self.journal.put(self.bound, lineage.name, lineage)
            self.journal.put(self.bindings, lineage.name, lineage.value)
        self.changed()

    @property
    def sample_graph(self) -> Graph:
        """The graph with what `bind` and `keep` add to it."""

        def build() -> Graph:
            kept = {selection_name(written): lineage for written, lineage in self.kept.items()}
            return sample_graph(self.graph, self.bound, kept)

        return self.derived("sample_graph", build) if self.kept or self.bound else self.graph

    def filtered_outside_graph(self) -> list[str]:
        """The names that a `keep` reads and that no variable stands for."""
        if not self.kept:
            return []
        placed = frozenset().union(*(columns_of(variable, self.bound) for variable in self.graph))
        return sorted(
            {
                name
                for condition in self.kept.values()
                for name in tree.names_in(condition.written)
                if not columns_of(name, condition.reads) <= placed
            }
        )

    def extend(
        self, names: Collection[str], directed: Sequence[Edge], bidirected: Sequence[Edge] = ()
    ) -> None:
        """Declares variables and joins them. Many edges are listed, if nothing is amiss."""
        graph, constants = self.graph, (self.constant_names, self.borrowed)
        held = len(graph) + (len(graph.listed.tails) if graph.listed else graph.arrows)
        if len(directed) >= max(_MANY_EDGES, held) and not (bidirected or self.implied_edges):
            listed = graph.edge_list().extended(names, directed)
            if all(map(listed.numbers.keys().isdisjoint, constants)) and listed.is_acyclic():
                return self.journal.assign(self, "graph", graph.with_arrows(listed))
        self.declare(names)
        return self.connect(directed, bidirected)

    def declare(self, names: Iterable[str]) -> None:
        new = [name for name in dict.fromkeys(names) if name not in self.graph.parents]
        if taken := self.constant_names.keys() & new:
            raise CausalError(
                "name-taken",
                Message(
                    "{taken:name} is a constant, so it cannot be a variable too", taken=min(taken)
                ),
                Message("give one of them another name"),
            )
        if taken := self.borrowed.keys() & new:
            problem = Message(
                "an earlier statement of this model took {name:name} for the constant of another "
                "model, so it cannot be a variable too",
                name=min(taken),
            )
            hint = Message(
                "write `var {name:name}` above that statement, or rename the constant",
                name=min(taken),
            )
            raise CausalError("name-taken", problem, hint)
        self.journal.record(self.graph.discard_nodes, new)
        self.graph.add_nodes(new)

    def connect(
        self, directed: Sequence[Edge], bidirected: Sequence[Edge] = (), implied: bool = False
    ) -> None:
        """Joins declared variables. `implied` marks edges that come with a mechanism."""
        graph = self.graph
        for a, b in bidirected:
            if a == b:
                message = Message("{a:name} <-> {a:name} joins a variable to itself", a=a)
                raise CausalError(
                    "cycle", message, Message("<-> stands between two different variables")
                )
        new = [(tail, head) for tail, head in directed if head not in graph.children[tail]]
        new_bidirected = [(a, b) for a, b in bidirected if b not in graph.spouses.get(a, ())]
        self.journal.record(graph.discard_edges, new, new_bidirected)
        graph.add_edges(new, new_bidirected)
        if cycle := graph.find_cycle(new):
            raise _cycle_error(cycle, new)
        if implied:
            for edge in new:
                self.journal.put(self.implied_edges, edge, None)
        elif self.implied_edges:
            for edge in directed:
                self.journal.drop(self.implied_edges, edge)

    def disconnect(self, directed: Sequence[Edge], bidirected: Sequence[Edge] = ()) -> None:
        """Removes edges that the graph has."""
        self.journal.record(self.graph.add_edges, directed, bidirected)
        self.graph.discard_edges(directed, bidirected)
        for edge in directed:
            self.journal.drop(self.implied_edges, edge)

    def mark(self, name: str, latent: bool = False, selected: bool = False) -> None:
        graph = self.graph
        self.journal.record(graph.mark, name, name in graph.latent, name in graph.selected)
        graph.mark(name, latent, selected)

    def remove_variable(self, name: str) -> None:
        graph = self.graph
        directed = [(parent, name) for parent in graph.parents[name]]
        directed += [(name, child) for child in graph.children[name]]
        self.disconnect(directed, [(name, other) for other in graph.spouses.get(name, ())])
        self.mark(name)
        for facts in (self.types, self.attributes, self.mechanisms):
            self.journal.drop(facts, name)
        self.journal.record(graph.add_nodes, [name])
        graph.discard_nodes([name])


def _with_own_dicts(original: T) -> T:
    def copied(value: object) -> object:
        return {k: copied(v) for k, v in value.items()} if type(value) is dict else value

    other = copy(original)
    vars(other).update({key: copied(value) for key, value in vars(other).items()})
    return other


def selection_name(condition: tree.Expr) -> str:
    """The name of the node that stands for `keep condition` in `Model.sample_graph`."""
    return f"keep {unparse(condition)}".replace("`", "")


def _cycle_error(cycle: list[str], new: Sequence[Edge]) -> CausalError:
    added = set(new)
    start = next(i for i in range(len(cycle) - 1) if (cycle[i], cycle[i + 1]) in added)
    shown = [format_name(name) for name in cycle[start:-1] + cycle[: start + 1]]
    if len(shown) > _LONGEST_CYCLE_SHOWN:
        shown[10:-10] = ["..."]
    return CausalError(
        "cycle",
        Message("this makes a cycle: {cycle}", cycle=" -> ".join(shown)),
        Message(
            "a cause comes before its effect: remove one of these edges, or give each moment its "
            "own variable, as in x1 -> y1 -> x2"
        ),
    )
