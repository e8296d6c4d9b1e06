"""What the questions about a graph share: checks, verdicts, lists that may be cut, and paths."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence, Set
from itertools import islice
from typing import Generic, TypeVar

from causalang.dsl.blocks import Block, Outline, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.dsl.results import MAX_LISTED, Listing, Result
from causalang.graph import reasons
from causalang.graph.paths import Path
from causalang.graph.store import Graph
from causalang.interpreter.kinds import whole_number
from causalang.interpreter.registry import Option
from causalang.messages import Message
from causalang.messages.names import Symbol

T = TypeVar("T")

MOST_EXPLAINED = 12
DEFAULT_LIMIT = 100
LIMIT = Option(
    "limit",
    whole_number(1, MAX_LISTED),
    Message("How many entries to print. Rules and asserts always see the whole list."),
)


def same_variable(problem: Message) -> CausalError:
    """The error for a variable with two roles. In a rule, it drops the row."""
    return CausalError("same-variable", problem, Message("name each variable in one place only"))


def require_effect(treatments: Set[str], outcomes: Set[str]) -> None:
    if not (treatments and outcomes):
        problem = Message("an effect needs a treatment and an outcome")
        raise CausalError("arguments", problem, Message("name a variable for each"))
    if both := treatments & outcomes:
        raise same_variable(
            Message("{name:name} is both the treatment and the outcome", name=min(both))
        )


def effect_of(treatments: Set[str], outcomes: Set[str]) -> Message:
    return Message("the effect of {t:label} on {y:label}", t=treatments, y=outcomes)


def verdict(holds: bool, claim: Message, flaw: Message | None = None) -> Iterator[Block]:
    answer = (
        Message("true: {claim}.", claim=claim) if holds else Message("false: {claim}.", claim=claim)
    )
    yield Text(answer, "answer")
    if flaw:
        yield reason_line(flaw)


def reason_line(clause: Message) -> Text:
    """A clause may start with a variable's name, so it cannot be given a capital."""
    return Text(Message("Reason: {clause}.", clause=clause))


def selection_notes(graph: Graph) -> list[Block]:
    if not graph.selected:
        return []
    note = Message(
        "The sample is selected on {names:label}, which counts as conditioned on.",
        names=frozenset(graph.selected),
    )
    return [Text(note, "note")]


def effect_notes(graph: Graph, ends: Set[str]) -> list[Block]:
    """What to keep in mind about any way of getting at the effect between `ends`."""
    notes = selection_notes(graph)
    if hidden := ends & graph.latent:
        warning = Message("No estimate is possible while {names:label} is latent.", names=hidden)
        notes.append(Text(warning, "warning"))
    return notes


def symbols(names: Iterable[str]) -> frozenset[Symbol]:
    return frozenset(map(Symbol, names))


def is_set_of(item: object, names: Container[str]) -> bool:
    return isinstance(item, frozenset) and all(member in names for member in item)


class FirstEntries(Generic[T]):
    """The first `limit` entries of a list, and whether that is all of it."""

    def __init__(self, entries: Callable[[], Iterable[T]], limit: int) -> None:
        self._entries = entries
        self._gave_up: CausalError | None = None
        found: list[T] = []
        try:
            found.extend(track(islice(entries(), limit + 1), limit + 1, Message("listing")))
        except CausalError as error:  # a search ran out of its budget
            self._gave_up = error
        self.shown = found[:limit]
        self.complete = len(found) <= limit and not self._gave_up

    def count(self, counted: Message) -> Message:
        """`3 paths`, or `At least 100 paths` where the list is cut."""
        return counted if self.complete else Message("At least {counted}", counted=counted)

    def warnings(self) -> Iterator[Block]:
        if self._gave_up:
            yield Text(
                Message("The list is cut: {reason}.", reason=self._gave_up.problem), "warning"
            )
        elif not self.complete:
            warning = Message(
                "The list is cut at {n:,}, and there are more. To see further, add `with limit = "
                "{more}`.",
                n=len(self.shown),
                more=min(10 * len(self.shown), MAX_LISTED),
            )
            yield Text(warning, "warning")

    def result(
        self,
        value: Sequence[object],
        report: Callable[[], Iterable[Block]],
        explain: Callable[[], Iterable[Block]],
        as_operand: Callable[[T], object],
        contains: Callable[[frozenset[str]], bool] | None = None,
    ) -> Result:
        """`why` gives the report, and then what `explain` adds."""
        whole = Listing(
            lambda: map(as_operand, self.shown if self.complete else self._entries()),
            None if self.complete else contains,
        )
        return Result(
            value,
            lambda: [*report(), *self.warnings()],
            {"complete": self.complete},
            explain=lambda: [*report(), *self.warnings(), *explain()],
            operand=whole,
        )


def page_of_sets(
    sets: Callable[[], Iterable[frozenset[str]]], limit: int
) -> FirstEntries[frozenset[str]]:
    """The smallest sets first."""
    page = FirstEntries(sets, limit)
    page.shown.sort(key=lambda names: (len(names), sorted(names)))
    return page


def blocks_at(blockers: Iterable[str], given: Set[str]) -> list[Message]:
    """What blocks a path at these variables: conditioning, colliders, or both."""
    held = {name for name in blockers if name in given}
    causes = [Message("conditioning on {names:names-and}", names=held)] if held else []
    if names := set(blockers) - held:
        causes.append(
            Message("the {n:collider|colliders} {names:names-and}", names=names, n=len(names))
        )
    return causes


def outline_paths(
    heading: Message, graph: Graph, paths: Iterable[Path], given: Set[str]
) -> Outline:
    """The first few paths, each with what blocks it or keeps it open."""
    opened = graph.ancestors(given)

    def judged(path: Path) -> Message:
        match blocks_at(path.blockers(given, opened), given):
            case [cause]:
                return Message("{path} is blocked by {cause}", path=path, cause=cause)
            case [a, b]:
                return Message("{path} is blocked by {a} and by {b}", path=path, a=a, b=b)
        reason = reasons.why_open(graph, path, given)
        if path.is_causal:
            return Message("{path} is causal, and open: {reason}", path=path, reason=reason)
        return Message("{path} is open: {reason}", path=path, reason=reason)

    first = list(islice(paths, MOST_EXPLAINED + 1))
    lines = list(map(judged, first[:MOST_EXPLAINED]))
    if len(first) > MOST_EXPLAINED:
        lines.append(Message("and more, which `paths` lists"))
    return Outline(heading, [Outline(line) for line in lines])
