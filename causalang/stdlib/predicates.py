"""What the name of a predicate stands for, and its `help`.

It is a base relation of the graph, the model's own, or one of the library in `rules/*.causal`,
where a name that starts with `_` is private. The graph's facts are read in place, so that a query
pays only for what it touches.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from causalang.datalog.compiler import AGGREGATES
from causalang.datalog.goals import clause_text
from causalang.datalog.program import (
    GRAPH,
    LIBRARY,
    OWN,
    CallPattern,
    Facts,
    NumberedPairs,
    Predicate,
    TermRow,
)
from causalang.dsl import tree
from causalang.dsl.blocks import Block, Code, Text
from causalang.dsl.errors import CausalError, did_you_mean
from causalang.dsl.files import read_source
from causalang.dsl.unparse import unparse
from causalang.dsl.words import DISTRIBUTIONS, FUNCTIONS
from causalang.grammar.parser import parse
from causalang.graph.edge_list import EdgeList
from causalang.graph.store import Graph, neighbours
from causalang.interpreter.model import Model
from causalang.interpreter.registry import GLOSSARIES, QUESTIONS, Glossary
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose

SET_PARAMETER = "Z"
"""In the head of a library rule, ?Z is a set that the caller gives."""

_MOST_CLAUSES_SHOWN = 20


class BaseRelation(NamedTuple):
    """`holds` and `fails` are what a proof says, given the arguments."""

    arguments: tuple[str, ...]
    facts: Callable[[Graph], Facts]
    holds: Callable[..., Message]
    fails: Callable[..., Message]


def _singles(among: Collection[str], without: Collection[str] = ()) -> Facts:
    return Facts(
        len(among) - len(without),
        lambda: [(name,) for name in sorted(among) if name not in without],
        lambda asked: [(v,) for v in asked if v and v in among and v not in without],
    )


def _pairs(forwards: Mapping[str, set[str]], backwards: Mapping[str, set[str]], size: int) -> Facts:
    def matching(asked: CallPattern) -> list[TermRow]:
        a, b = asked
        if a is None:
            return (
                [(other, b) for other in sorted(backwards.get(b, ()))] if isinstance(b, str) else []
            )
        others = forwards.get(a, ()) if isinstance(a, str) else ()
        if b is None:
            return [(a, other) for other in sorted(others)]
        return [(a, b)] if b in others else []

    return Facts(size, lambda: NumberedPairs(*EdgeList.of(forwards)), matching)


def _arrows(graph: Graph) -> Facts:
    if listed := graph.listed:  # which loads whole sooner than its sets are made
        return Facts(len(listed.tails), lambda: NumberedPairs(*listed))
    return _pairs(graph.children, graph.parents, graph.arrows)


BASE = {
    "node": BaseRelation(
        ("v",),
        lambda graph: _singles(graph),
        lambda v: Message("{v} is a variable of the model", v=v),
        lambda v: Message("{v} is not a variable of the model", v=v),
    ),
    "edge": BaseRelation(
        ("a", "b"),
        _arrows,
        lambda a, b: Message("the graph has {a} -> {b}", a=a, b=b),
        lambda a, b: Message("the graph has no edge {a} -> {b}", a=a, b=b),
    ),
    "bidirected": BaseRelation(
        ("a", "b"),
        lambda graph: _pairs(graph.spouses, graph.spouses, sum(map(len, graph.spouses.values()))),
        lambda a, b: Message("the graph has {a} <-> {b}", a=a, b=b),
        lambda a, b: Message("the graph has no edge {a} <-> {b}", a=a, b=b),
    ),
    "latent": BaseRelation(
        ("v",),
        lambda graph: _singles(graph.latent),
        lambda v: Message("{v} is declared latent", v=v),
        lambda v: Message("{v} is not declared latent", v=v),
    ),
    "observed": BaseRelation(
        ("v",),
        lambda graph: _singles(graph, without=graph.latent),
        lambda v: Message("{v} is a variable that is not latent", v=v),
        lambda v: Message("{v} is not an observed variable", v=v),
    ),
    "selected": BaseRelation(
        ("v",),
        lambda graph: _singles(graph.selected),
        lambda v: Message("{v} is declared selected", v=v),
        lambda v: Message("{v} is not declared selected", v=v),
    ),
    # For the library alone. It reads the graph in which each `keep` is a selected variable.
    "_selects": BaseRelation(
        ("v",),
        lambda graph: _singles(graph.selected | neighbours(graph.parents, graph.selected)),
        lambda v: Message("the sample is selected by {v}", v=v),
        lambda v: Message("the sample is not selected by {v}", v=v),
    ),
}


@cache
def library() -> dict[str, list[tree.Clause]]:
    rules: dict[str, list[tree.Clause]] = {}
    for path in sorted(Path(__file__).with_name("rules").glob("*.causal")):
        for clause in parse(read_source(path)):
            assert isinstance(clause, tree.Clause)
            rules.setdefault(clause.head.name, []).append(clause)
    return rules


def in_library(name: str) -> bool:
    """Whether the library offers a predicate of this name to models."""
    return name in library() and not name.startswith("_")


@cache
def set_parameter(name: str) -> int | None:
    arguments, parameter = library()[name][0].head.args, tree.RuleVariable(SET_PARAMETER)
    return arguments.index(parameter) if parameter in arguments else None


def gives_way(name: str) -> bool:
    """Whether a model's predicate hides the library's silently, and only at its own arity."""
    return in_library(name) and library()[name][0].span.source.name.endswith("threats.causal")


def own_arities(model: Model, name: str) -> list[int]:
    return sorted(arity for other, arity in model.clauses if other == name)


def _names(model: Model) -> list[str]:
    own = [name for name, _ in model.clauses]
    public = (name for name in (*BASE, *library()) if not name.startswith("_"))
    return list(dict.fromkeys([*public, *own]))


def is_predicate(session: Session, expr: tree.Call | tree.Name) -> bool:
    """Whether this names a predicate that is defined, with however many arguments."""
    name = expr.name
    if isinstance(expr, tree.Call):
        if expr.brackets != "()":
            return False
    elif name in session.model.graph or name in session.constants:
        return False
    if own_arities(session.model, name):
        return True
    return name in BASE or (name not in FUNCTIONS and name not in QUESTIONS and in_library(name))


def resolve(model: Model, call: tree.Call, scope: str) -> Predicate:
    """The predicate that a call in a clause of this scope means."""
    name, arity = call.name, len(call.args)
    if name in BASE:
        home, arities = GRAPH, [len(BASE[name].arguments)]
    elif scope == OWN and (name, arity) in model.clauses:
        home, arities = OWN, [arity]
    elif scope == OWN and own_arities(model, name) and not gives_way(name):
        home, arities = OWN, own_arities(model, name)
    elif scope == LIBRARY or in_library(name):
        home, arities = LIBRARY, [len(library()[name][0].head.args)]
    else:
        raise _unknown_predicate(model, call)
    if arity not in arities:
        written = _usage(model, Predicate(name, arities[-1], home))
        hint = Message("write it as in {usage}; _ matches anything", usage=written)
        wanted: Prose = Message("{n:# argument|# arguments}", n=arities[-1])
        for other in reversed(arities[:-1]):
            wanted = Message("{items:or}", items=[other, wanted])
        problem = Message(
            "{name:name} takes {arguments}, not {n}", name=name, arguments=wanted, n=arity
        )
        raise CausalError("arity", problem, hint, call.span)
    return Predicate(name, arity, home)


def _usage(model: Model, predicate: Predicate) -> str:
    """How the predicate is written, as in `edge(?a, ?b)`."""
    name, arity, scope, _ = predicate
    if scope == GRAPH:
        return f"{name}({', '.join(f'?{argument}' for argument in BASE[name].arguments)})"
    clauses = library()[name] if scope == LIBRARY else model.clauses[name, arity]
    anything = tree.Call(name, (tree.RuleVariable("_"),) * arity)
    return unparse(next((clause.head for clause in clauses), anything)).removesuffix("()")


def _unknown_predicate(model: Model, call: tree.Call) -> CausalError:
    name = call.name
    otherwise = Message("define it with a fact or a rule, before the query")
    hint = did_you_mean(name, [*_names(model), *QUESTIONS], otherwise)
    if name in AGGREGATES:
        hint = Message("an aggregate goes in the head of a rule: n({name}(?x)) :- ...", name=name)
    elif name in QUESTIONS:
        problem = Message("{goal} is neither true nor false", goal=unparse(call))
        hint = Message("write {goal}, or compare it", goal=f"?x = {unparse(call)}")
        return CausalError("type", problem, hint, call.span)
    elif name in FUNCTIONS or name in DISTRIBUTIONS:
        hint = Message("a goal is true or false, as in {call} > 0", call=unparse(call))
    elif name in model.graph:
        hint = Message(
            "{name:name} is a variable, and a goal about it is node({name:name})", name=name
        )
    problem = Message("{name:name} is not a predicate or a question", name=name)
    return CausalError("unknown-predicate", problem, hint, call.span)


class LibraryComment(Message):
    """A message whose template stands in a file of the library, and not in Python."""


@cache
def library_comments() -> dict[str, list[LibraryComment]]:
    """The summary of each predicate, then any details. These are the templates to extract."""
    return {
        name: list(map(LibraryComment, _comment_above(clauses[0])))
        for name, clauses in library().items()
    }


def _comment_above(clause: tree.Clause) -> list[str]:
    """The first line of the comment right above a clause that starts its line, then the rest."""
    text, start = clause.span.source.text, clause.span.start
    # A comment is short, and the file may not be.
    *above, before = text[max(0, start - 2000) : start].split("\n")
    comment = takewhile(lambda line: line.lstrip().startswith("#"), reversed(above))
    lines = [] if before.strip() else [line.strip("# \t") for line in comment][::-1]
    return [lines[0], " ".join(lines[1:])] if len(lines) > 1 else lines


def _description(model: Model, name: str) -> Sequence[Prose]:
    if name in BASE:
        return [Message("True when {fact}.", fact=BASE[name].holds(*BASE[name].arguments))]
    if not own_arities(model, name):
        return library_comments()[name]
    first = next(iter(_clauses(model, name)), None)
    comment: Sequence[Prose] = _comment_above(first) if first else []
    return comment or [Message("A predicate of this model.")]


def _summaries(session: Session) -> dict[str, Prose]:
    return {name: _description(session.model, name)[0] for name in _names(session.model)}


def _page(session: Session, name: str) -> list[Block]:
    model = session.model
    summary, *details = _description(model, name)
    blocks: list[Block] = [Text(summary, "answer")]
    if name in BASE:
        note = Text(Message("A base relation, read from the graph."), "note")
        return [*blocks, Code(_usage(model, Predicate(name, 0, GRAPH))), note]
    clauses = list(islice(_clauses(model, name), _MOST_CLAUSES_SHOWN))
    blocks += [_listing(clauses)] if clauses else []
    own = sum(len(model.clauses[name, arity]) for arity in own_arities(model, name))
    if (more := own - _MOST_CLAUSES_SHOWN) > 0:
        blocks.append(Text(Message("and {n:,} more", n=more), "note"))
    blocks += map(Text, details)
    for helper in () if own_arities(model, name) else _helpers(clauses):
        comment = library_comments()[helper]
        uses = Message("It uses {name}. {comment:sentences}", name=helper, comment=comment)
        blocks += [Text(uses, "note"), _listing(library()[helper])]
    return blocks


def _clauses(model: Model, name: str) -> Iterable[tree.Clause]:
    if arities := own_arities(model, name):
        return (clause for arity in arities for clause in model.clauses[name, arity])
    return library()[name]


def _listing(clauses: Iterable[tree.Clause]) -> Code:
    return Code("\n".join(f"{clause.span.text or clause_text(clause)}." for clause in clauses))


def _helpers(clauses: Iterable[tree.Clause]) -> list[str]:
    parts = (part for clause in clauses for goal in clause.body for part in tree.walk(goal))
    called = (part.name for part in parts if isinstance(part, tree.Call))
    return list(dict.fromkeys(name for name in called if name.startswith("_") and name not in BASE))


GLOSSARIES["predicates"] = Glossary("predicates", _summaries, _page)
