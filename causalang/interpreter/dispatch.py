"""Runs statements, each whole or not at all."""

import math
import os
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import cast

from causalang.dsl import tree
from causalang.dsl.errors import CausalError, too_deep
from causalang.dsl.source import NOWHERE, Span
from causalang.grammar.parser import line_by_line
from causalang.interpreter.answer import Answer
from causalang.interpreter.calls import read_options, take_option
from causalang.interpreter.digits import DIGITS
from causalang.interpreter.registry import DECLARATIONS
from causalang.interpreter.saved_rows import answer_and_save
from causalang.interpreter.session import Notice, Session
from causalang.messages import Message
from causalang.messages.numbers import rounding

Event = Answer | Notice | CausalError


def run(session: Session, statements: Sequence[tree.Statement]) -> Generator[Event, None, bool]:
    """Goes on after a failed question. Stops after a failed declaration, since later answers
    would be about the wrong model. Returns whether it reached the end."""
    for is_question, group in groupby(statements, lambda statement: type(statement) is tree.Ask):
        if is_question:
            for statement in group:
                yield _ask(session, cast(tree.Ask, statement))
                yield from _notices(session)
            continue
        try:
            _declare_and_check(session, list(group))
        except CausalError as error:
            yield from _notices(session)
            yield error
            return False
        yield from _notices(session)
    return True


def _declare_and_check(session: Session, declarations: Sequence[tree.Statement]) -> None:
    """A breach of a constraint takes all the declarations back, as any of them may be at fault."""
    mark = session.journal.mark()
    try:
        declare(session, declarations)
    except CausalError:
        with suppress(CausalError):
            check_constraints(session, mark, declarations)
        raise
    check_constraints(session, mark, declarations)


def check_constraints(session: Session, mark: int, declarations: Sequence[tree.Statement]) -> None:
    current = session.model
    try:
        for model in session.models.values():
            session.model = model
            for constraint, check in model.constraints.items():
                model.derived(constraint, partial(check, session, constraint))
    except BaseException as error:
        session.model = current
        roll_back(session, mark)
        if not isinstance(error, Exception):
            raise
        failure = as_causal_error(error, declarations[-1].span)
        if len(declarations) == 1 and failure.code == "constraint":
            failure.span = declarations[0].span
            raise failure from None
        taken_back = Message(
            "the declarations from line {line} on are taken back", line=declarations[0].span.line
        )
        failure.advice = Message(
            "{lines:lines}", lines=[*filter(None, [failure.advice, taken_back])]
        )
        raise failure from failure.__cause__
    session.model = current


def declare(session: Session, declarations: Iterable[tree.Statement]) -> None:
    """Raises the first failure, with all before it in effect."""
    for sort, group in groupby(declarations, type):
        if sort is tree.Edges:
            _declare_edges(session, cast(list[tree.Edges], list(group)))
        else:
            for statement in group:
                _declare_one(session, statement)
                session.remember([statement])


def roll_back(session: Session, mark: int) -> None:
    session.journal.roll_back(mark)
    for model in session.models.values():
        model.changed()


def _ask(session: Session, statement: tree.Ask) -> Answer | CausalError:
    session.place, session.declaring = statement.span, False
    session.caveats = {}
    try:
        expr, _, digits = take_option(session, statement.expr, DIGITS)
        with rounding(digits), session.files.transaction():
            result = answer_and_save(session, expr)
            if isinstance(result.value, float) and math.isnan(result.value):
                hint = Message("check for numbers that are very large, or very close to 0")
                raise CausalError("not-finite", Message("the answer is not a number"), hint)
            if result.failed:
                session.files.discard()
    except Exception as error:
        return as_causal_error(error, statement.span)
    if not result.failed:
        session.remember([statement])
    return Answer(result, statement, digits)


def _declare_one(session: Session, statement: tree.Statement) -> None:
    session.place, session.declaring = statement.span, type(statement) is not tree.Let
    session.caveats = {}
    mark = session.journal.mark()
    try:
        declaration = DECLARATIONS[type(statement)]
        written = getattr(statement, "options", ())
        word = type(statement).__name__.lower()
        options = read_options(session, word, declaration.options, written) if written else {}
        with session.files.transaction():
            declaration.run(session, statement, **options)
        session.model.changed()
    except BaseException as error:
        roll_back(session, mark)
        if not isinstance(error, Exception):
            raise
        failure = as_causal_error(error, statement.span)
        raise failure from failure.__cause__


def _declare_edges(session: Session, statements: Sequence[tree.Edges]) -> None:
    """Adds a run of edges at once, to look for a cycle once. Halving finds the one at fault."""
    try:
        _declare_one(session, statements[0] if len(statements) == 1 else _merged(statements))
    except CausalError:
        statements = line_by_line(statements[0]) if len(statements) == 1 else statements
        half = len(statements) // 2
        if not half:
            raise
    else:
        return session.remember(statements)
    _declare_edges(session, statements[:half])
    _declare_edges(session, statements[half:])


def _merged(statements: Sequence[tree.Edges]) -> tree.Edges:
    return tree.Edges(
        tuple(chain.from_iterable([edges.names for edges in statements])),
        tuple(chain.from_iterable([edges.directed for edges in statements])),
        tuple(chain.from_iterable([edges.bidirected for edges in statements])),
    )


def _notices(session: Session) -> list[Notice]:
    notices, session.notices = session.notices, []
    return notices


def as_causal_error(error: Exception, span: Span = NOWHERE) -> CausalError:
    """What the user is told about an exception, which is never a traceback."""
    if isinstance(error, CausalError):
        return error.at(span)
    if isinstance(error, RecursionError):
        return too_deep(span)
    if isinstance(error, MemoryError):
        return CausalError(
            "limit",
            Message("there is not enough memory for this"),
            Message("try a smaller part"),
            span,
        )
    if isinstance(error, OSError) or (
        isinstance(error, UnicodeEncodeError) and error.encoding == sys.getfilesystemencoding()
    ):
        return _from_surroundings(error).at(span)
    message = Message(
        "causalang failed here: {kind}: {cause}", kind=type(error).__name__, cause=error
    )
    failure = CausalError(
        "internal", message, Message("this is a fault in causalang; please report it"), span
    )
    failure.__cause__ = error
    return failure


def _from_surroundings(error: OSError | UnicodeEncodeError) -> CausalError:
    """What the computer refuses is no fault of the program's, or of ours."""
    if isinstance(error, UnicodeEncodeError):
        problem = Message(
            "this system's encoding, {encoding}, cannot hold the text {text}",
            encoding=error.encoding,
            text=ascii(error.object[error.start : error.end]),
        )
        return CausalError("encoding", problem, Message("set PYTHONUTF8=1, or use plain letters"))
    try:
        os.getcwd()
    except OSError:
        problem = Message("the working folder has been deleted")
        return CausalError("system", problem, Message("change to a folder that exists"))
    cause = os.strerror(error.errno) if error.errno else error
    problem = Message("the system refused: {cause}", cause=cause)
    if error.filename:
        problem = Message("cannot use {path}: {cause}", path=error.filename, cause=cause)
    hint = Message("check that the disk is in reach and has room, also for temporary files")
    return CausalError("system", problem, hint)
