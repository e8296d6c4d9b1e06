"""The mark "association", and any warning, follows a number wherever it is used.

While a question is answered, the session gathers the caveats of each answer and each constant that
it draws on. The question's own answer then carries them.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from causalang.dsl.blocks import Block, Text
from causalang.dsl.results import Result
from causalang.interpreter.session import Caveats, Session
from causalang.messages import Message

ASSOCIATION = Message("This rests on an association, not an effect.")

R = TypeVar("R", bound=Result | None)


@contextmanager
def gathering(session: Session) -> Iterator[Caveats]:
    """Yields the caveats of what is used inside, which count for the outer question too."""
    outer, session.caveats = session.caveats, {}
    try:
        yield session.caveats
    finally:
        inner, session.caveats = session.caveats, outer
    outer.update(inner)


def with_caveats(session: Session, answer: Callable[[], R]) -> R | Result:
    with gathering(session) as gathered:
        if (result := answer()) is None or not (result.fields or gathered):
            return result
        own = [ASSOCIATION] * bool(result.fields.get("association"))
        own += result.fields.get("warnings", ())
        inherited = [caveat for caveat in gathered if caveat not in own]
        gathered.update(dict.fromkeys(own))
    if not inherited:
        return result

    def shown(blocks: Callable[[], Iterable[Block]]) -> Callable[[], list[Block]]:
        return lambda: [*blocks(), *(Text(caveat, "warning") for caveat in inherited)]

    fields = {"association": True} if ASSOCIATION in gathered else {}
    warnings = [caveat for caveat in gathered if caveat != ASSOCIATION]
    return replace(
        result,
        report=shown(result.report),
        explain=result.explain and shown(result.explain),
        fields=result.fields | fields | {"warnings": warnings},
    )
