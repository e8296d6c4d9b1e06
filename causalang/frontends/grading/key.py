"""Reads the two kinds of file: a key, which must be whole, and a submission, which may not be."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.files import names_notes
from causalang.dsl.source import Source
from causalang.frontends import notes
from causalang.grammar.parser import parse
from causalang.interpreter.sandbox import Sandbox
from causalang.messages import Message
from causalang.stdlib.variables import MAX_INCLUDE_DEPTH

_COMMENT = re.compile(r"[^#\n]*#+(.*)")


class Point(NamedTuple):
    line: int
    name: str  # the comment on its line, or nothing


class Key(NamedTuple):
    path: Path
    statements: list[tree.Statement]  # declarations and asserts, with each `include` written out
    points: dict[int, Point]  # by the place of their assert in `statements`
    tables: list[Path]  # which a submission may read too
    imports: list[Path]


def read_key(path: Path, files: Sandbox) -> Key:
    statements = list(_expanded(_parsed(files.read(path)), files))
    points = {
        index: Point(statement.span.line, _comment(statement, statements[index:]))
        for index, statement in enumerate(statements)
        if isinstance(statement, tree.Ask)
    }
    if not points:
        problem = Message("the key {file} has no assert, so there is nothing to earn", file=path)
        hint = Message("name the key first, and write one assert for each point")
        raise CausalError("arguments", problem, hint)
    tables: list[Path] = []
    imports: list[Path] = []
    for statement in statements:
        if isinstance(statement, tree.Data | tree.Import) and isinstance(
            statement.path, tree.Constant
        ):
            # A graph or an edge list is likely to be the solution.
            is_table = isinstance(statement, tree.Data) or imported_predicate(statement)
            file = files.locate(statement.path.value, statement.path.span)
            (tables if is_table else imports).append(file.absolute())
            files.protect(file)
    return Key(path, statements, points, tables, imports)


def imported_predicate(statement: tree.Statement) -> str | None:
    for option in statement.options if isinstance(statement, tree.Import) else ():
        match option:
            case tree.Option("predicate", tree.Name(name) | tree.Constant(str(name))):
                return name
    return None


def _programs(source: Source) -> list[Source]:
    return notes.Notes(source).programs if names_notes(source.name) else [source]


def _parsed(source: Source) -> list[tree.Statement]:
    return [statement for program in _programs(source) for statement in parse(program)]


def _expanded(
    statements: Sequence[tree.Statement], files: Sandbox, depth: int = 0
) -> Iterator[tree.Statement]:
    for statement in statements:
        match statement:
            case tree.Include(path) if depth == MAX_INCLUDE_DEPTH:
                problem = Message("includes go more than {depth} deep", depth=depth)
                raise CausalError("limit", problem, Message("remove one `include`"), path.span)
            case tree.Include(path):
                try:
                    included = parse(files.read(files.locate(path.value, path.span)))
                except CausalError as error:
                    raise error.at(path.span) from None
                yield from _expanded(included, files, depth + 1)
            case tree.Ask(tree.Call("assert")) if not depth:
                yield statement
            case tree.Ask():
                pass
            case _:
                yield statement


def _comment(claim: tree.Statement, onwards: Sequence[tree.Statement]) -> str:
    """The comment after the assert, or on an earlier line of one that takes several."""
    source, start, end = claim.span
    for later in onwards[1:]:
        if later.span.source is not source or "\n" in source.text[end : later.span.start]:
            break
        end = later.span.end
    rest = _COMMENT.match(source.text, end)
    inside = re.search(r'^(?:[^#"`\n]|"[^"\n]*"|`[^`\n]*`)*#+(.*)', source.text[start:end], re.M)
    found = rest or inside
    return found[1].strip() if found else ""


def read_submission(path: Path, key: Key) -> tuple[list[tree.Statement], CausalError | None]:
    """The statements before the first that cannot be read, and the error there."""
    statements: list[tree.Statement] = []
    failure = None
    try:
        if path.is_symlink() and path.resolve() == key.path.resolve():
            problem = Message("{file} is a link to the key", file=path)
            raise CausalError("forbidden-path", problem, Message("hand in an ordinary file"))
        try:
            source = Sandbox().read(path)
        except CausalError as error:
            if error.code != "encoding" or not error.span:
                raise
            readable = error.span.source.text.rpartition("\n")[0]
            source, failure = Source(readable, str(path), path.parent), error
        for program in _programs(source):
            read, broken = _up_to_error(program)
            statements += read
            if broken:
                return statements, broken
    except CausalError as error:
        return [], error
    return statements, failure


def _up_to_error(source: Source) -> tuple[list[tree.Statement], CausalError | None]:
    first = None
    while True:
        try:
            return parse(source), first
        except CausalError as error:
            first = first or error
            before = source.text[: error.span.start if error.span else 0]
            text = before[: max(0, *map(before.rfind, "\n;；"))]
            source = Source(text, source.name, source.folder, source.first_line)
