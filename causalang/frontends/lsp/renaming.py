"""Renames a name in all the files that `include` ties together, or refuses."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from causalang.dsl import tree, words
from causalang.dsl.errors import CausalError
from causalang.dsl.source import Span
from causalang.frontends.lsp.mentions import Mention, mentions, spans_of
from causalang.frontends.lsp.program import ProgramFile
from causalang.grammar.recovery import Broken
from causalang.interpreter.registry import QUESTIONS
from causalang.messages import Message, Prose
from causalang.messages.names import format_name, is_plain_name
from causalang.stdlib.predicates import BASE, in_library


def sharing(
    target: Mention, program: ProgramFile, others: Iterable[ProgramFile]
) -> list[ProgramFile]:
    """The program, and those that share with it, even at several removes, a file with the name."""

    def files(each: ProgramFile) -> set[str]:
        found = mentions(each.checked.statements)
        return {mention.span.source.name for mention in found if target.is_like(mention)}

    group, shared = [program], files(program)
    rest = {other: files(other) for other in others} if target.sort != "rule-variable" else {}
    while joining := [other for other, own in rest.items() if own & shared]:
        group += joining
        shared = shared.union(*map(rest.pop, joining))
    return group


def references(target: Mention, programs: Iterable[ProgramFile]) -> list[Span]:
    found = (mention for each in programs for mention in mentions(each.checked.statements))
    return spans_of(filter(target.is_like, found))


def new_spelling(target: Mention, typed: str, programs: Iterable[ProgramFile]) -> str:
    """How the new name is written. One that would change what the programs mean is refused."""
    name = typed.strip().removeprefix("?" * (target.sort == "rule-variable"))
    if len(name) > 2 and name[0] == name[-1] == "`":
        name = name[1:-1].replace("``", "`")
    needs_plain = target.sort in ("rule-variable", "predicate")
    if not name.isprintable() or not name.strip() or (needs_plain and not is_plain_name(name)):
        raise _refusal(Message("{text:literal} cannot be a name here", text=typed))
    renamed = target._replace(name=unicodedata.normalize("NFC", name))
    for program in programs:
        statements = program.checked.statements
        if broken := next((p for p in statements if isinstance(p.statement, Broken)), None):
            place = broken.place(broken.statement.span)
            raise _refusal(
                Message(
                    "first mend the syntax error in {file}, line {line}",
                    file=Path(place.source.name).name,
                    line=place.line,
                )
            )
        is_taken = any(map(renamed.is_like, mentions(statements))) or _is_built_in(renamed)
        if is_taken and name != target.name:
            raise _refusal(Message("the name {name:name} is in use already", name=name))
    if target.sort == "rule-variable":
        return f"?{name}"
    # No word is reserved, but what follows can make one a keyword, as in `keep -1`.
    return f"`{name}`" if name in _KEYWORDS else format_name(name)


def caution(target: Mention, spelling: str, programs: Iterable[ProgramFile]) -> Prose | None:
    """What renaming cannot reach."""
    statements = [parsed.statement for each in programs for parsed in each.checked.statements]
    computed = {s.name.name for s in statements if isinstance(s, tree.Let | tree.Bind)}
    reads_files = any(isinstance(statement, tree.Data | tree.Import) for statement in statements)
    if target.sort not in ("variable", "predicate") or target.name in computed or not reads_files:
        return None
    return Message(
        "Tables and imported files were not changed. If {old:name} is a column, rename it there "
        "too, or write: bind {new} = {old:name}",
        old=target.name,
        new=spelling,
    )


_KEYWORDS = words.DECLARATIONS | words.VERBS | words.INFIX_WORDS | {"not"}


def _is_built_in(mention: Mention) -> bool:
    name = mention.name
    if mention.sort == "predicate":
        return name in QUESTIONS or name in BASE or name in words.FUNCTIONS or in_library(name)
    if mention.sort == "model":
        return name == "main"
    return mention.sort == "variable" and (name in words.TRUTH_VALUES or name in words.TAKEN)


def _refusal(problem: Message) -> CausalError:
    return CausalError("rename", problem)
