"""`instruments`: the instruments for an effect, each with a set to condition on."""

from collections.abc import Iterator

from causalang.dsl.blocks import Block, Outline, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.results import Listing, Result
from causalang.graph import reasons
from causalang.graph.instruments import Instruments
from causalang.graph.paths import all_paths
from causalang.graph.separation import NOTHING, connected
from causalang.interpreter.kinds import VARIABLE, VARIABLES
from causalang.interpreter.registry import Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import Symbol, format_name
from causalang.stdlib.graph_answers import (
    DEFAULT_LIMIT,
    LIMIT,
    MOST_EXPLAINED,
    FirstEntries,
    effect_notes,
    effect_of,
    outline_paths,
    require_effect,
    verdict,
)

_MOST_INSTRUMENTS_EXPLAINED = 4
_CRITERION = Message(
    "An instrument is related to the treatment, and to the outcome only through the treatment's "
    "effect. To turn that into a number takes an assumption beyond the graph: that the effect is "
    "the same for all, or that the instrument moves no one the opposite way."
)


@question(
    "instruments",
    Message(
        "Each instrument for the effect of t on y, with a set to condition on; or whether Z is one."
    ),
    parameters=[
        Parameter("t", VARIABLE),
        Parameter("y", VARIABLE),
        Parameter("Z", VARIABLES, optional=True),
    ],
    given=Parameter("W", VARIABLES, optional=True),
    options=[LIMIT],
    details=Message(
        "An instrument is related to t, and is related to y only through the effect of t. It and "
        "the set must be observed, and not caused by t. `instruments(t, y, z)` asks whether any "
        "set makes z an instrument, and `instruments(t, y, z | W)` whether W does. Selected "
        "variables count as conditioned on."
    ),
    example="region -> {distance, wage}\ndistance -> school -> wage\nschool <-> wage\n"
    "instruments(school, wage)\nwhy instruments(school, wage, distance | {})",
    cost="search",
)
def instruments(
    session: Session,
    treatment: str,
    outcome: str,
    names: frozenset[str] | None = None,
    given: frozenset[str] | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Result:
    require_effect({treatment}, {outcome})
    search = Instruments(session.model.sample_graph, treatment, outcome)
    effect, notes = (
        effect_of({treatment}, {outcome}),
        effect_notes(search.graph, {treatment, outcome}),
    )
    if names is None and given is None:
        return _list_instruments(search, limit, effect, notes)
    if not names:
        hint = Message("write instruments(t, y, z), or instruments(t, y, z | W) to condition on W")
        raise CausalError("arguments", Message("the instrument to check is missing"), hint)
    if given is None and len(names) > 1:
        problem = Message("several instruments need one set to condition on")
        hint = Message("write instruments(t, y, Z | W), with {} for W if they need nothing")
        raise CausalError("arguments", problem, hint)
    return _check_instruments(search, names, given, effect, notes)


def _check_instruments(
    search: Instruments,
    names: frozenset[str],
    given: frozenset[str] | None,
    effect: Message,
    notes: list[Block],
) -> Result:
    """With no set `given`, whether any set makes the one name an instrument."""
    if given is None:
        given = search.given_for(min(names))
    if given is None:
        flaw: Message | None = reasons.instrument_obstacle(search, min(names))
    else:
        flaw = reasons.instrument_flaw(search, names, given)
    held = given or NOTHING
    if held:
        effect = Message("{effect} given {given:set}", effect=effect, given=held)

    def report() -> list[Block]:
        values = {"z": names, "n": len(names), "effect": effect}
        if flaw:
            claim = Message(
                "{z:label} {n:is not an instrument|are not all instruments} for {effect}", **values
            )
        else:
            claim = Message(
                "{z:label} {n:is an instrument|are all instruments} for {effect}", **values
            )
        return [*verdict(not flaw, claim, flaw), *notes]

    def explain() -> Iterator[Block]:
        yield from report()
        for name in sorted(names)[:_MOST_INSTRUMENTS_EXPLAINED]:
            if not flaw:
                yield _conditions(search, name, held)
            elif (other := search.given_for(name)) and other != held:
                yield Text(
                    Message("{z:name} would be an instrument given {w:set}.", z=name, w=other)
                )
            elif other == NOTHING and held:
                yield Text(
                    Message("{z:name} would be an instrument with nothing conditioned on.", z=name)
                )
        yield Text(_CRITERION, "note")

    return Result(not flaw, report, explain=explain)


def _list_instruments(
    search: Instruments, limit: int, effect: Message, notes: list[Block]
) -> Result:
    page = FirstEntries(search.all, limit)
    page.shown.sort(key=lambda found: found[0])

    def report() -> Iterator[Block]:
        if page.shown:
            count = page.count(Message("{n:# instrument|# instruments}", n=len(page.shown)))
            yield Text(Message("{count} for {effect}:", count=count, effect=effect), "answer")
            rows = [[format_name(name), given] for name, given in page.shown]
            yield Table([Message("instrument"), Message("given")], rows)
        elif page.complete:
            yield Text(
                Message("None: there is no instrument for {effect}.", effect=effect), "answer"
            )
        else:
            answer = Message(
                "No instrument was found for {effect}, but there may be one.", effect=effect
            )
            yield Text(answer, "answer")
        yield from notes

    def explain() -> Iterator[Block]:
        for name, given in page.shown[:_MOST_INSTRUMENTS_EXPLAINED]:
            yield _conditions(search, name, given)
        if page.complete:
            yield from _rejected(search, {name for name, _ in page.shown})
        yield Text(_CRITERION, "note")

    rows = [{"instrument": name, "given": sorted(given)} for name, given in page.shown]
    result = page.result(rows, report, explain, lambda found: Symbol(found[0]))
    if not page.complete:
        result.operand = Listing(lambda: map(Symbol, search.names()), search.__contains__)
    return result


def _conditions(search: Instruments, name: str, given: frozenset[str]) -> Outline:
    """How an instrument meets the conditions of relevance and exclusion."""
    graph, t, y = search.cut_graph, search.treatment, search.outcome
    path = search.path_to_treatment(name, given)
    relevance = Message("It is related to {t:name} by the open path {path}.", t=t, path=path)
    exclusion = Message(
        "Apart from the effect of {t:name}, no path from it to {y:name} is open.", t=t, y=y
    )
    blocked = outline_paths(exclusion, graph, all_paths(graph, [name], [y]), given | graph.selected)
    heading = (
        Message("{z:name} given {w:set}:", z=name, w=given)
        if given
        else Message("{z:name}:", z=name)
    )
    return Outline(heading, [Outline(relevance), blocked])


def _rejected(search: Instruments, found: set[str]) -> Iterator[Block]:
    """The variables that a reader might have expected in the list."""
    related = connected(search.cut_graph, [search.treatment]) - {search.treatment, search.outcome}
    rejected = sorted(related - found)[:MOST_EXPLAINED]
    if rejected:
        lines = [Outline(reasons.instrument_obstacle(search, name)) for name in rejected]
        yield Outline(Message("Related to the treatment, but not instruments:"), lines)
    elif not found:
        yield Text(
            Message("No variable of the graph causes the treatment, or shares a cause with it.")
        )
