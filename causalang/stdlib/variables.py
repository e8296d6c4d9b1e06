"""Declaring variables, edges, constants and models, taking them back, and including files."""

from collections.abc import Sequence

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Listing, Value
from causalang.grammar.parser import parse
from causalang.graph.store import Edge
from causalang.interpreter import dispatch
from causalang.interpreter.expressions import value_of
from causalang.interpreter.kinds import unknown_model, unknown_variable
from causalang.interpreter.model import Model
from causalang.interpreter.registry import Topic, declaration
from causalang.interpreter.session import MAX_INCLUDE_DEPTH, MAX_INCLUDES, Session
from causalang.messages import Message


@declaration(
    tree.Edges,
    Topic(
        "edges",
        Message("Say what causes what. An edge declares its variables."),
        usage="a -> b -> c\nc <- b\nu -> {x, y}\na <-> b",
        details=Message(
            "`a <-> b` says that a and b have a common cause that was not observed. The edges that "
            "you leave out are assumptions too. A cycle is an error."
        ),
        example="age -> {smoking, cancer}\nsmoking -> cancer\nbackdoor(smoking, cancer)",
    ),
)
def add_edges(session: Session, edges: tree.Edges) -> None:
    session.model.extend(edges.names, edges.directed, edges.bidirected)


@declaration(
    tree.Variables,
    Topic(
        "var",
        Message("Declare variables, with a type where the data leave it open."),
        usage="var x, y\nvar education, region: categorical",
        details=Message(
            "The types are binary, categorical and numeric. A type holds for all the names since "
            "the last type."
        ),
        example="var x, y\ndsep(x, y)",
    ),
    Topic(
        "latent",
        Message("Declare variables that were not measured."),
        usage="latent u, v",
        details=Message(
            "A latent variable is never adjusted for or used by `estimate`, even when a column has "
            "its name."
        ),
        example="latent u\nu -> {x, y}\nx -> y\nbackdoor(x, y)",
    ),
    Topic(
        "selected",
        Message("Say that the sample is already conditioned on a variable."),
        usage="selected s",
        details=Message(
            "It needs no column. `backdoor`, `adjustment`, `estimate` and `test` treat it as "
            "conditioned on; `dsep` and `paths` condition only on what is written."
        ),
        example="{talent, looks} -> famous\nselected famous\nbackdoor(talent, looks)",
    ),
)
def declare_variables(session: Session, statement: tree.Variables) -> None:
    model = session.model
    model.declare(variable.name for variable, _ in statement.typed)
    for variable, declared_type in statement.typed:
        name = variable.name
        if declared_type:
            model.journal.put(model.types, name, declared_type)
        if statement.word == "var":
            continue
        if name in (model.graph.selected if statement.word == "latent" else model.graph.latent):
            message = Message("{name:name} cannot be both latent and selected", name=name)
            hint = Message("`selected` alone is enough: a selected variable needs no column")
            raise CausalError("conflict", message, hint, variable.span)
        model.mark(name, latent=statement.word == "latent", selected=statement.word == "selected")


@declaration(
    tree.Let,
    Topic(
        "let",
        Message("Name a number, a text, a set or an answer."),
        usage="let b = 0.5\nlet controls = {age, sex}",
        details=Message(
            "The value is worked out at once, and a statement takes the value that the name has "
            "when it runs. All models share the constants, so their answers can be compared."
        ),
        example="{age, sex} -> {t, y}\nlet controls = {age, sex}\nbackdoor(t, y | controls)",
    ),
)
def define_constant(session: Session, statement: tree.Let) -> None:
    value = value_of(session, statement.value)
    if isinstance(value, Listing):  # made now, while the model is as the statement found it
        value = Listing(list(value).__iter__)
    set_constant(session, statement.name, value)


def set_constant(session: Session, written: tree.Name, value: Value) -> None:
    name = written.name
    if name in session.model.graph:
        message = Message("{name:name} is a variable, so it cannot be a constant too", name=name)
        hint = Message("give the constant another name, or write a mechanism with :=")
        raise CausalError("name-taken", message, hint, written.span)
    session.journal.put(session.constants, name, value)
    session.journal.put(session.constant_caveats, name, dict(session.caveats))
    session.journal.put(session.model.constant_names, name, None)


@declaration(
    tree.RemoveEdges,
    Topic(
        "remove",
        Message("Take back an edge, a variable, a fact, a predicate or a constraint."),
        usage="remove a -> b\nremove a\nremove cost(age, 0)\nremove upstream/2\n"
        "remove never edge(y, _)",
        example="a -> b -> c\nremove b -> c\ndsep(a, c)",
    ),
)
def remove_edges(session: Session, statement: tree.RemoveEdges) -> None:
    model, edges = session.model, statement.edges
    for name in edges.names:
        if name not in model.graph:
            raise unknown_variable(session, name, tree.Name(name))
    for arrow, pairs, joined in (
        ("->", edges.directed, model.graph.children),
        ("<->", edges.bidirected, model.graph.spouses),
    ):
        for a, b in pairs:
            if b not in joined.get(a, ()):
                message = Message(
                    "the graph has no edge {a:name} {arrow} {b:name}", a=a, arrow=arrow, b=b
                )
                raise CausalError(
                    "unknown-edge", message, Message("`draw` shows the edges that it has")
                )
    disconnect(model, edges.directed, edges.bidirected)


def disconnect(model: Model, directed: Sequence[Edge], bidirected: Sequence[Edge]) -> None:
    """Removes edges that the graph has, unless a mechanism needs one."""
    for tail, head in directed:
        _check_unread(model, tail, head)
    model.disconnect(directed, bidirected)


@declaration(tree.RemoveVariables)
def remove_variables(session: Session, statement: tree.RemoveVariables) -> None:
    model = session.model
    doomed = {variable.name: variable for variable in statement.names}
    for name, variable in doomed.items():
        if name not in model.graph:
            error = unknown_variable(session, name, variable)
            for predicate, arity in model.clauses:
                if predicate == name:
                    error.advice = Message(
                        "to remove the predicate, write: remove {name:name}/{arity}",
                        name=name,
                        arity=arity,
                    )
            raise error
        for child in sorted(model.graph.children[name].difference(doomed)):
            _check_unread(model, name, child)
        model.remove_variable(name)


def _check_unread(model: Model, parent: str, child: str) -> None:
    if child in model.mechanisms and parent in model.mechanisms[child].parents:
        raise CausalError(
            "in-use",
            Message(
                "the mechanism of {child:name} reads {parent:name}", child=child, parent=parent
            ),
            Message("first give {child:name} a mechanism that does not", child=child),
        )


@declaration(
    tree.NewModel,
    Topic(
        "model",
        Message("Start an empty model or a copy, even under a name that was used before."),
        usage="model trial\nmodel cautious = main",
        details=Message(
            "A model holds its graph, mechanisms, data, facts, rules and constraints. The first "
            "one is called main. A change to a copy leaves the original as it is."
        ),
        example="model chain\na -> b -> c\nmodel collider\na -> b <- c\ndsep(a, c)",
    ),
)
def start_model(session: Session, statement: tree.NewModel) -> None:
    name, original = statement.name.name, statement.original
    model = model_named(session, original).copy(name) if original else Model(name, session.journal)
    session.journal.put(session.models, model.name, model)
    session.journal.assign(session, "model", model)


@declaration(
    tree.UseModel,
    Topic(
        "use",
        Message("Return to an earlier model."),
        usage="use trial",
        example="model chain\na -> b -> c\nmodel other\nuse chain\ndsep(a, c | b)",
    ),
)
def use_model(session: Session, statement: tree.UseModel) -> None:
    session.journal.assign(session, "model", model_named(session, statement.name))


def model_named(session: Session, written: tree.Name) -> Model:
    if written.name not in session.models:
        raise unknown_model(session, written)
    return session.models[written.name]


@declaration(
    tree.Include,
    Topic(
        "include",
        Message("Run the declarations of another file here. Its questions are passed over."),
        usage='include "lib.causal"',
        details=Message("The path starts from the folder of the file that names it."),
    ),
)
def include(session: Session, statement: tree.Include) -> None:
    path = session.files.locate(statement.path.value, statement.path.span)
    try:
        source = session.files.read(path)
    except CausalError as error:
        raise error.at(statement.path.span) from None
    stack = session.including
    session.included = session.included + 1 if stack else 1
    if path.resolve() in stack:
        loop = " -> ".join(file.name for file in (*stack[stack.index(path.resolve()) :], path))
        raise CausalError(
            "include-cycle",
            Message("these files include each other: {loop}", loop=loop),
            Message("remove one `include`"),
        )
    if len(stack) == MAX_INCLUDE_DEPTH or session.included > MAX_INCLUDES:
        message = Message(
            "includes go more than {depth} deep, or number more than {most:,}",
            depth=MAX_INCLUDE_DEPTH,
            most=MAX_INCLUDES,
        )
        raise CausalError("limit", message, Message("include each file once, from the main file"))
    stack.append(path.resolve())
    try:
        dispatch.declare(session, tree.declarations(parse(source)))
    finally:
        stack.pop()
