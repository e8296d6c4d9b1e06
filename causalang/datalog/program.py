"""Rules as the engine takes them: atoms and other goals, over variables and terms."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from causalang.datalog.terms import Term, format_term
from causalang.dsl import tree
from causalang.dsl.source import Span
from causalang.messages import Message, Prose

TermRow = tuple[Term, ...]
CallPattern = tuple[Term | None, ...]
"""Arguments of which some are known. None stands for any value."""


@dataclass(frozen=True, slots=True)
class Variable:
    """One that is `hidden` was made by the program, or stands for a `_`."""

    name: str
    hidden: bool = False


Argument = Variable | Term | None
"""None stands for `_` in a negated atom."""
Substitution = Mapping[Variable, Term]

OWN, LIBRARY, GRAPH, BRANCHES = "", "library", "graph", "branches"


class Predicate(NamedTuple):
    """`scope` is `OWN` for a model's predicate, which may share its name with one of `LIBRARY`.

    One of `BRANCHES` collects the solutions of a body with `or`, for an aggregate. `variant` tells
    apart the predicates that are made from one name.
    """

    name: str
    arity: int
    scope: str = OWN
    variant: Hashable = None


Fact = tuple[Predicate, TermRow]


def is_known(argument: Argument, bound: Set[Variable]) -> bool:
    return argument in bound if isinstance(argument, Variable) else argument is not None


@dataclass(frozen=True, eq=False)
class Goal:
    """`source` is the goal as it was written. One that the program added has none."""

    source: tree.Expr | None = field(default=None, kw_only=True)

    @property
    def mentions(self) -> tuple[Argument, ...]:
        raise NotImplementedError

    @cached_property
    def variables(self) -> frozenset[Variable]:
        return frozenset(a for a in self.mentions if isinstance(a, Variable))

    def pattern(self, values: Substitution) -> CallPattern:
        return tuple([values.get(a) if isinstance(a, Variable) else a for a in self.mentions])

    def is_ready(self, bound: Set[Variable]) -> bool:
        """Whether the goal can run once these have values. It then gives all its variables one."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Atom(Goal):
    """`predicate` is a `Predicate`, until the rewriting puts its `Relation` in its place."""

    predicate: Any
    arguments: tuple[Any, ...]
    negated: bool = False

    @property
    def mentions(self) -> tuple[Argument, ...]:
        return self.arguments

    def fact(self, values: Substitution) -> Fact:
        return self.predicate, tuple(
            values[a] if isinstance(a, Variable) else a for a in self.arguments
        )

    def is_ready(self, bound: Set[Variable]) -> bool:
        return not self.negated or self.variables <= bound


@dataclass(frozen=True, eq=False)
class Same(Goal):
    """`left = right`, or `left != right` when negated."""

    left: Variable | Term
    right: Variable | Term
    negated: bool = False

    @property
    def mentions(self) -> tuple[Argument, ...]:
        return (self.left, self.right)

    def is_ready(self, bound: Set[Variable]) -> bool:
        return (all if self.negated else any)(is_known(side, bound) for side in self.mentions)


@dataclass(frozen=True, eq=False)
class Computed(Goal):
    """A goal that a function answers, given the terms of `inputs`.

    With a `target` the function returns the terms that it may take, and with none a truth value. It
    refuses by raising a CausalError. Goals with a `cost` run last, the cheapest first. `formula`
    is the same function as arithmetic on the inputs' names, if it is no more than that.
    `supposes` are the predicates that it asks about in a changed graph.
    """

    function: Callable[[TermRow], Any]
    inputs: tuple[Variable, ...]
    target: Variable | None = None
    cost: int = 0
    formula: tree.Expr | None = None
    supposes: tuple[Predicate, ...] = ()

    @property
    def mentions(self) -> tuple[Argument, ...]:
        return (*self.inputs, self.target)

    def is_ready(self, bound: Set[Variable]) -> bool:
        return all(variable in bound for variable in self.inputs)


@dataclass(frozen=True)
class Aggregate:
    """An argument of a head. `count` may have no variable."""

    function: str
    variable: Variable | None


class Best(NamedTuple):
    """The argument by which the rows of a recursive predicate compete, with `min` or `max`."""

    position: int
    function: str


@dataclass(frozen=True, eq=False)
class Rule:
    """`name`, `text` and `span` are for messages, and stay with a rule through its rewritings.

    A query has no name. A `helper` was made by a rewriting; a refusal in it may not matter.
    `branches` are the rules of the `BRANCHES` predicate in its body, if it has one.
    """

    head: Atom
    body: tuple[Goal, ...]
    name: str = ""
    text: str = ""
    span: Span | None = None
    origin: "Rule | None" = None
    helper: bool = False
    branches: tuple["Rule", ...] = ()

    @cached_property
    def aggregates(self) -> bool:
        return any(isinstance(argument, Aggregate) for argument in self.head.arguments)

    @cached_property
    def atoms(self) -> list[Atom]:
        return [goal for goal in self.body if isinstance(goal, Atom)]

    @cached_property
    def supposes(self) -> list[Predicate]:
        return [p for goal in self.body if isinstance(goal, Computed) for p in goal.supposes]

    def blame(self, problem: Prose) -> Message:
        """The problem, with a line that says where it arose."""
        if not self.name:
            return Message("{problem}\nin the query", problem=problem)
        return Message("{problem}\nin {rule}", problem=problem, rule=self.text)


class NumberedPairs(NamedTuple):
    """Pairs of names, as their places among `names`. A pair may be listed twice."""

    names: Collection[str]
    firsts: Sequence[int]
    seconds: Sequence[int]


class Facts(NamedTuple):
    """Distinct rows that are given. With `matching`, a few can be read without loading them all.

    Pairs of names may come as `NumberedPairs`, which load several times faster.
    """

    size: int
    rows: Callable[[], Collection[TermRow] | NumberedPairs]
    matching: Callable[[CallPattern], Iterable[TermRow]] | None = None


class Definition(NamedTuple):
    """`version` changes whenever the rules, the facts, or what a computed goal reads does."""

    version: Hashable
    rules: Sequence[Rule] = ()
    facts: Facts | None = None


Program = Mapping[Predicate, Definition]


def runnable(goals: Iterable[Goal]) -> tuple[list[Goal], set[Variable]]:
    """The goals that can run, as near to their order as may be, and the variables then bound."""
    waiting, bound = list(goals), set[Variable]()
    ordered = []
    while goal := next((goal for goal in waiting if goal.is_ready(bound)), None):
        waiting.remove(goal)
        ordered.append(goal)
        bound |= goal.variables
    return ordered, bound


def used_by(rules: Iterable[Rule]) -> list[Any]:
    return [atom.predicate for rule in rules for atom in rule.atoms]


def rested_on(rules: Iterable[Rule]) -> list[Predicate]:
    """What the rules use, in this graph or a changed one."""
    return [predicate for rule in rules for predicate in (*used_by([rule]), *rule.supposes)]


def values_text(values: Substitution) -> str:
    return ", ".join(f"?{v.name} = {format_term(t)}" for v, t in values.items() if not v.hidden)
