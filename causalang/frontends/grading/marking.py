"""Runs one submission and then the key, a step at a time, in an interpreter of their own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.frontends.grading.feedback import explain_error, explain_miss
from causalang.frontends.grading.key import Key, read_submission
from causalang.frontends.grading.precedence import Precedence
from causalang.interpreter import dispatch
from causalang.interpreter.answer import Answer
from causalang.interpreter.model import Model
from causalang.interpreter.session import Session
from causalang.messages import Message, Prose


class Step(NamedTuple):
    """A statement of the key or the submission, reported as it begins. Number -1 is the start."""

    of_key: bool
    number: int


class Verdict(NamedTuple):
    """On a point of the key. `feedback` is for the student; `why` may show the key."""

    number: int
    earned: bool
    feedback: str = ""
    why: str = ""


class Attempt(NamedTuple):
    """A step that overran is not taken again, nor is a point that has its verdict."""

    file: Path
    overran: Mapping[Step, Message]
    decided: frozenset[int]


Progress = Step | Verdict | str  # a text is the submission's own first error


def mark(attempt: Attempt, key: Key, data: Path | None) -> Iterator[Progress]:
    session = Session()
    session.data_override = data
    files, tables = session.files, [*key.tables, *filter(None, [data])]
    files.restrict_reads(tables)
    # Two dry runs, so that what the submission writes cannot stand in for a file of the key's.
    with files.dry_run():
        try:
            yield from _run_submission(session, attempt, key)
        except Exception as error:
            yield str(dispatch.as_causal_error(error))
    files.restrict_reads([*tables, *key.imports])
    with files.dry_run():
        yield from _run_key(session, attempt, key)


def _run_submission(session: Session, attempt: Attempt, key: Key) -> Iterator[Step]:
    """Its declarations, up to the first error, which is raised."""

    def begin(number: int, statement: tree.Statement) -> Step:
        for step, cause in attempt.overran.items():
            if not step.of_key and step.number <= number:
                raise CausalError("limit", cause, Message("try a smaller part"), statement.span)
        return Step(False, number)

    yield begin(-1, tree.Statement())
    statements, failure = read_submission(attempt.file, key)
    unchecked: list[tree.Statement] = []
    start = session.journal.mark()
    for number, statement in enumerate([*statements, tree.Ask(tree.Expr())]):
        if not isinstance(statement, tree.Ask):
            yield begin(number, statement)
            dispatch.declare(session, [_with_tables_of(key, statement)])
            unchecked.append(statement)
        elif unchecked:
            yield begin(number, unchecked[-1])
            dispatch.check_constraints(session, start, unchecked)
            unchecked, start = [], session.journal.mark()
    if failure:
        raise failure


def _with_tables_of(key: Key, statement: tree.Statement) -> tree.Statement:
    """A table is known by its name, whichever folder the student kept it in."""
    if isinstance(statement, tree.Data | tree.Import) and isinstance(statement.path, tree.Constant):
        written = PureWindowsPath(statement.path.value).parts  # takes either kind of slash

        def shared_ending(table: Path) -> int:
            return sum(written[-n:] == table.parts[-n:] for n in range(1, len(written) + 1))

        if (table := max(key.tables, key=shared_ending, default=None)) and shared_ending(table):
            return replace(statement, path=replace(statement.path, value=str(table)))
    return statement


def _run_key(session: Session, attempt: Attempt, key: Key) -> Iterator[Step | Verdict]:
    """A failed `let` costs the points that use it. Another failed declaration costs all the later
    points of its model, which is no longer the one that the key means."""
    yield Step(True, -1)
    session.model = session.models["main"]
    own = set(session.models.values())  # the submission's, as long as the key leaves them alone
    precedence = Precedence(session, key.statements)
    broken: dict[Model, tuple[Prose, str]] = {}
    lost: dict[str, tuple[Prose, str]] = {}  # the constants that could not be worked out
    hidden = {s.name.name for s in key.statements if isinstance(s, tree.Let)}
    for number, written in enumerate(key.statements):
        if number in attempt.decided:
            continue
        yield (step := Step(True, number))
        model, statement = session.model, precedence.admit(written)
        source = _source_model(session, statement)
        failure = broken.get(source) if source else None
        for name in _reads(written):  # of a constant, or of a model to compare with
            named = None if name in model.graph else session.models.get(name)
            failure = failure or lost.get(name) or (broken.get(named) if named else None)
        if cause := attempt.overran.get(step):
            failure = cause, str(cause)
        event = None if failure else _run(session, statement)
        if isinstance(event, CausalError):
            failure = explain_error(event, statement, hidden), str(event)
        elif isinstance(statement, tree.Ask) and event is not None and event.failed:
            yield Verdict(number, False)  # in case it is the explanation that overruns
            claim = tree.children(statement.expr)[0]
            lines = explain_miss(session, claim, precedence.answers, model in own)
            failure = Message("{lines:lines}", lines=lines), str(event.as_error())
        if isinstance(written, tree.Ask):
            yield Verdict(number, not failure, *map(str, failure or ()))
        elif failure:
            precedence.withdraw(statement)
            if isinstance(written, tree.Let):
                lost[written.name.name] = failure
                continue
            if isinstance(written, tree.NewModel | tree.UseModel):
                session.model = Model(written.name.name, session.journal)
                session.models[written.name.name] = session.model
            broken[session.model] = failure
        elif isinstance(written, tree.Let):
            lost.pop(written.name.name, None)
        elif not isinstance(written, tree.UseModel):
            precedence.settle(statement)
            own.discard(session.model)


def _source_model(session: Session, statement: tree.Statement) -> Model | None:
    """The model that a statement builds on."""
    if isinstance(statement, tree.NewModel):
        return session.models.get(statement.original.name) if statement.original else None
    return None if isinstance(statement, tree.UseModel) else session.model


def _reads(statement: tree.Statement) -> Sequence[str]:
    match statement:
        case tree.Ask(expr) | tree.Let(_, expr):
            return tree.names_in(expr)
    return ()


def _run(session: Session, statement: tree.Statement) -> Answer | CausalError | None:
    events = list(dispatch.run(session, [statement]))
    return next((event for event in events if isinstance(event, Answer | CausalError)), None)
