"""`dsep`, `paths`, `separators` and `independencies`: what the graph says about independence."""

from collections.abc import Iterator, Set

from causalang.dsl.blocks import Block, Code, Outline, Table, Text
from causalang.dsl.results import Result
from causalang.graph import independencies, reasons
from causalang.graph.paths import Path, all_paths
from causalang.graph.separation import NOTHING, open_path, separated
from causalang.graph.separators import Separators
from causalang.graph.store import Graph
from causalang.interpreter.kinds import choice
from causalang.interpreter.registry import Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import format_name, format_set
from causalang.stdlib.graph_answers import (
    DEFAULT_LIMIT,
    LIMIT,
    MOST_EXPLAINED,
    FirstEntries,
    blocks_at,
    is_set_of,
    outline_paths,
    page_of_sets,
    reason_line,
    same_variable,
    selection_notes,
    symbols,
    verdict,
)
from causalang.stdlib.potential_outcomes import (
    CONDITIONS,
    OUTCOME,
    OUTCOMES,
    Condition,
    Outcome,
    Placed,
    as_written,
)

_GIVEN = Parameter("Z", CONDITIONS, optional=True)
_SIDES = [Parameter("X", OUTCOMES), Parameter("Y", OUTCOMES)]
_MOST_SETS_EXPLAINED = 4
_BLOCKING = Message(
    "Conditioning on the middle of a chain or a fork blocks a path. A collider blocks it too, "
    "until the collider or one of its effects is conditioned on."
)
_WHY_INDEPENDENT = {
    "testable": Message(
        "Each statement comes from an edge that the graph leaves out. If the data contradict one, "
        "the graph is wrong; if they agree with all, it may still be."
    ),
    "local": Message(
        "Once its direct causes are known, a variable tells nothing more about any variable that "
        "it does not affect. This is the local Markov property."
    ),
}


@question(
    "dsep",
    Message("Whether Z d-separates X from Y, so that they are independent given Z."),
    parameters=_SIDES,
    given=_GIVEN,
    details=Message(
        "A path is blocked by conditioning on the middle of a chain (a -> m -> b) or a fork "
        "(a <- m -> b). A collider (a -> m <- b) blocks it unless m or an effect of m is "
        "conditioned on. X and Y are d-separated when every path between them is blocked. Only "
        "what is written after | is conditioned on, even if the sample is `selected`. Any of the "
        "three may hold potential outcomes, as in y[t = 0]. X ⊥ Y | Z asks the same."
    ),
    example="{rain, sprinkler} -> wet\ndsep(rain, sprinkler)\nwhy dsep(rain, sprinkler | wet)\n"
    "age -> {t, y}; t -> y\ndsep(y[t = 0], t | age)",
)
def dsep(
    session: Session, xs: Set[Outcome], ys: Set[Outcome], given: Set[Condition] = NOTHING
) -> Result:
    placed = Placed(session, xs, ys, given)
    written = list(map(as_written, (xs, ys, given))) if placed.outcomes else placed.sides
    _require_apart(*written)
    graph, (first, second, held) = placed.graph, placed.sides
    # A potential outcome may turn out to be a variable that the question has elsewhere.
    first, second = first - held, second - held
    same = first & second
    holds = not same and separated(graph, first, second, held)
    notes = _unheeded_selection(session, placed)

    def report() -> Iterator[Block]:
        yield from verdict(holds, _separation_claim(holds, *written))
        yield from notes

    def explain() -> Iterator[Block]:
        yield from report()
        yield from placed.renamings()
        if same:
            yield Text(Message("So {name:name} is on both sides.", name=min(same)))
        elif first and second:
            yield from _explain_dsep(graph, first, second, held)
        else:
            yield Text(Message("So one side is conditioned on, and does not vary."))
        yield from placed.assumptions()

    return Result(holds, report, explain=explain)


def _unheeded_selection(session: Session, placed: Placed) -> list[Block]:
    if not (unheeded := session.model.sample_graph.selected.difference(*placed.sides)):
        return []
    note = Message(
        "The sample is selected on {names:label}. That counts here only if it is written after |.",
        names=unheeded,
    )
    return [Text(note, "note")]


def _require_apart(xs: Set[str], ys: Set[str], given: Set[str]) -> None:
    if both := xs & ys:
        problem = Message("{name:name} is both on the first side and on the second", name=min(both))
    elif both := xs & given:
        problem = Message(
            "{name:name} is both on the first side and conditioned on", name=min(both)
        )
    elif both := ys & given:
        problem = Message("{name:name} is both on the second and conditioned on", name=min(both))
    else:
        return
    raise same_variable(problem)


def _separation_claim(holds: bool, xs: Set[str], ys: Set[str], given: Set[str]) -> Message:
    if holds and given:
        return Message("{x:label} and {y:label} are d-separated given {z:set}", x=xs, y=ys, z=given)
    if given:
        return Message("{x:label} and {y:label} are d-connected given {z:set}", x=xs, y=ys, z=given)
    if holds:
        return Message("{x:label} and {y:label} are d-separated", x=xs, y=ys)
    return Message("{x:label} and {y:label} are d-connected", x=xs, y=ys)


def _explain_dsep(graph: Graph, xs: Set[str], ys: Set[str], given: Set[str]) -> list[Block]:
    if path := open_path(graph, xs, ys, given):
        reason = reasons.why_open(graph, path, given)
        return [
            Text(Message("The path {path} is open: {reason}.", path=path, reason=reason)),
            Text(
                Message("One open path is enough: the graph does not imply independence."), "note"
            ),
        ]
    heading = Message("Every path is blocked:")
    outline = outline_paths(heading, graph, all_paths(graph, xs, ys), given)
    if outline.children:
        return [outline, Text(_BLOCKING, "note")]
    return [Text(Message("No path joins them at all."))]


@question(
    "paths",
    Message("Each path between two variables: causal or not, open or blocked, and by what."),
    parameters=[Parameter("x", OUTCOME), Parameter("y", OUTCOME)],
    given=_GIVEN,
    options=[LIMIT],
    details=Message(
        "The shortest come first. A causal path follows the arrows from x to y, and a "
        "back-door path starts with an arrow into x. Only what is written after | is conditioned "
        "on, even if the sample is `selected`. It takes potential outcomes, as `dsep` does."
    ),
    example="age -> {t, y}\nt -> m -> y\npaths(t, y | age)",
    cost="search",
)
def paths(
    session: Session,
    start: Outcome,
    end: Outcome,
    given: Set[Condition] = NOTHING,
    limit: int = DEFAULT_LIMIT,
) -> Result:
    placed = Placed(session, {start}, {end}, given)
    _require_apart(*placed.sides)
    graph, x, y, held = placed.graph, placed.node(start), placed.node(end), placed.sides[2]
    notes = [*placed.renamings(), *_unheeded_selection(session, placed)]
    page = FirstEntries(lambda: all_paths(graph, [x], [y]), limit)
    opened = graph.ancestors(held)
    judged = [(path, path.blockers(held, opened)) for path in page.shown]
    open_count = sum(not blockers for _, blockers in judged)
    unlisted = None if page.complete or open_count else open_path(graph, [x], [y], held)

    def report() -> Iterator[Block]:
        if not judged:
            yield Text(Message("No path joins {x:name} and {y:name}.", x=x, y=y), "answer")
        else:
            yield Text(_tally(page, open_count, x, y, held), "answer")
            yield Table(
                [Message("path"), Message("kind"), Message("status")],
                [[str(path), _kind(path), _status(path, at, held)] for path, at in judged],
            )
        if unlisted:
            yield Text(Message("A longer path is open: {path}.", path=unlisted), "warning")
        yield from notes

    def explain() -> Iterator[Block]:
        if judged:
            yield outline_paths(Message("Path by path:"), graph, page.shown, held)
            yield Text(_BLOCKING, "note")
        yield from placed.assumptions()

    rows = [
        {
            "path": path.text,
            "nodes": list(path.nodes),
            "causal": path.is_causal,
            "open": not blockers,
            "blocked_by": sorted(blockers),
        }
        for path, blockers in judged
    ]
    return page.result(rows, report, explain, lambda path: path.text)


def _tally(page: FirstEntries[Path], open_count: int, x: str, y: str, given: Set[str]) -> Message:
    n = len(page.shown)
    tally = Message("{open:,} open, {blocked:,} blocked", open=open_count, blocked=n - open_count)
    listed = page.count(Message("{n:# path|# paths} between {x:name} and {y:name}", n=n, x=x, y=y))
    values = {"paths": listed, "tally": tally}
    if page.complete and given:
        return Message("{paths} given {z:set}: {tally}.", z=given, **values)
    if page.complete:
        return Message("{paths}: {tally}.", **values)
    if given:
        return Message(
            "{paths}. Of the {n:,} shortest given {z:set}: {tally}.", n=n, z=given, **values
        )
    return Message("{paths}. Of the {n:,} shortest: {tally}.", n=n, **values)


def _kind(path: Path) -> Message:
    if path.is_causal:
        return Message("causal")
    return Message("back-door") if path.is_back_door else Message("non-causal")


def _status(path: Path, blockers: list[str], given: Set[str]) -> Message:
    match blocks_at(blockers, given):
        case [cause]:
            return Message("blocked by {cause}", cause=cause)
        case [a, b]:
            return Message("blocked by {a} and by {b}", a=a, b=b)
    return Message("opened by conditioning") if path.colliders() else Message("open")


@question(
    "separators",
    Message("The minimal sets of observed variables that d-separate X from Y."),
    parameters=_SIDES,
    options=[LIMIT],
    details=Message(
        "A minimal set has no variable to spare, and {} means that X and Y are d-separated "
        "already. Selected variables count as conditioned on. With a potential outcome, as in "
        "separators(y[t = 0], t), these are the sets that make the treatment ignorable."
    ),
    example="a -> {b, c} -> d -> e\nseparators(a, e)",
    cost="search",
)
def separators(
    session: Session, xs: Set[Outcome], ys: Set[Outcome], limit: int = DEFAULT_LIMIT
) -> Result:
    sample = session.model.sample_graph
    placed = Placed(session, xs, ys, sample.selected)
    graph, (first, second, selected) = placed.graph, placed.sides
    _require_apart(first, second, selected)
    search = Separators(graph, first, second, graph.latent.union(placed.originals), selected)
    page = page_of_sets(search.minimal_sets, limit)
    ends = {"x": as_written(xs), "y": as_written(ys)}
    obstacle = None if page.shown else _obstacle(search)
    notes = selection_notes(sample)

    def report() -> Iterator[Block]:
        if obstacle:
            answer = Message(
                "None: no observed variables d-separate {x:label} and {y:label}.", **ends
            )
            yield Text(answer, "answer")
            yield reason_line(obstacle)
        elif page.shown == [NOTHING]:
            answer = Message("The empty set {{}} d-separates {x:label} and {y:label}.", **ends)
            yield Text(answer, "answer")
        else:
            sets = page.count(
                Message("{n:# minimal separator|# minimal separators}", n=len(page.shown))
            )
            yield Text(Message("{sets} of {x:label} and {y:label}:", sets=sets, **ends), "answer")
            yield Code("\n".join(map(format_set, page.shown)))
        yield from notes

    def explain() -> Iterator[Block]:
        yield from placed.renamings()
        for names in page.shown[:_MOST_SETS_EXPLAINED]:
            yield _blocked_paths(graph, first, second, names)
        yield Text(_BLOCKING, "note")
        yield from placed.assumptions()

    def contains(names: frozenset[str]) -> bool:
        return (
            is_set_of(names, search.candidates)
            and separated(graph, first, second, names | selected)
            and search.needs_all(names)
        )

    return page.result([sorted(names) for names in page.shown], report, explain, symbols, contains)


def _obstacle(search: Separators) -> Message:
    """A path that stays open given every observed cause of its ends. Then no set will do."""
    graph, given = search.graph, search.candidates | search.fixed
    path = open_path(graph, search.xs, search.ys, given)
    assert path is not None
    if colliders := set(path.colliders()) - graph.ancestors(search.fixed):
        return Message(
            "conditioning opens {path} at {names:names-and}, and without it another path is open",
            path=path,
            names=colliders,
        )
    return Message("no observed variable blocks {path}", path=path)


@question(
    "independencies",
    Message("The independencies among observed variables that the graph implies."),
    options=[
        Option(
            "kind",
            choice("testable", "local"),
            Message(
                "`testable`: one statement for each pair that can be separated, with a minimal "
                "set. "
                "`local`: each variable against all that it does not affect, given its parents."
            ),
        ),
        LIMIT,
    ],
    details=Message(
        "They are what data can refute: `test` checks them. Selected variables count as "
        "conditioned on. In a rule or an assert, each statement stands for its pair, as in "
        "`{a, c} in independencies`."
    ),
    example="a -> b -> c -> d\nindependencies\nindependencies with kind = local",
    cost="search",
)
def list_independencies(
    session: Session, kind: str = "testable", limit: int = DEFAULT_LIMIT
) -> Result:
    graph = session.model.sample_graph
    statements = independencies.local if kind == "local" else independencies.testable
    page = FirstEntries(lambda: statements(graph), limit)
    notes = selection_notes(graph)

    def report() -> Iterator[Block]:
        if page.shown:
            count = page.count(Message("{n:# independency|# independencies}", n=len(page.shown)))
            yield Text(Message("{count} that the graph implies:", count=count), "answer")
            rows = [[format_name(x), format_name(y), given] for x, y, given in page.shown]
            yield Table([Message("variable"), Message("is independent of"), Message("given")], rows)
        elif kind == "local":
            yield Text(
                Message("The graph implies no local independency among observed variables."),
                "answer",
            )
        else:
            yield Text(
                Message("The graph implies no independency among observed variables."), "answer"
            )
        yield from notes

    def explain() -> Iterator[Block]:
        if not page.shown and kind == "testable":
            yield Text(
                Message(
                    "Each pair is joined by an edge, or by paths that no observed variables block."
                )
            )
            return
        yield Text(_WHY_INDEPENDENT[kind])
        for x, y, given in page.shown[:MOST_EXPLAINED]:
            yield _blocked_paths(graph, {x}, {y}, given)

    def contains(pair: frozenset[str]) -> bool:
        observed = set(independencies.observed(graph))
        return (
            is_set_of(pair, observed)
            and len(pair) == 2
            and independencies.separator(graph, *pair) is not None
        )

    rows = [{"x": x, "y": y, "given": sorted(given)} for x, y, given in page.shown]
    quick = contains if kind == "testable" else None
    return page.result(rows, report, explain, lambda found: symbols(found[:2]), quick)


def _blocked_paths(graph: Graph, xs: Set[str], ys: Set[str], given: Set[str]) -> Outline:
    heading = Message("{x:label} and {y:label}:", x=xs, y=ys)
    if given:
        heading = Message("{x:label} and {y:label} given {given:set}:", x=xs, y=ys, given=given)
    outline = outline_paths(heading, graph, all_paths(graph, xs, ys), given | graph.selected)
    return Outline(heading, outline.children or [Outline(Message("no path joins them"))])
