"""`test`: the independencies that the graph implies, held against the data."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from causalang.discovery.rows import complete_rows, held_constant
from causalang.dsl.blocks import Block, Outline, Table, Text
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.dsl.results import Result
from causalang.estimation.units import GroupedRows, suspects
from causalang.graph.independencies import Independence, observed, testable, untied_pairs
from causalang.graph.separation import separated
from causalang.graph.store import Edge, Graph
from causalang.interpreter import kinds
from causalang.interpreter.data import unweighted_table
from causalang.interpreter.registry import Option, Parameter, question
from causalang.interpreter.session import Session
from causalang.messages import Message
from causalang.messages.names import format_name
from causalang.stats.independence import (
    CHI_SQUARED,
    LIKELIHOOD_RATIO,
    PARTIAL_CORRELATION,
    UNTESTABLE,
    Evidence,
    Tester,
    holm,
)
from causalang.stdlib.discovery import DROP_MISSING, EXAMPLE_CHAIN

MAX_TESTS = 50_000
_SUSPECTS = 20
_MOST_RETESTED = 200

_TEST_NAMES = {
    PARTIAL_CORRELATION: Message("partial correlation"),
    CHI_SQUARED: Message("chi-squared"),
    LIKELIHOOD_RATIO: Message("likelihood ratio"),
}
_ASSUMPTIONS = {
    PARTIAL_CORRELATION: Message(
        "Partial correlation takes the relations among numeric variables to be straight lines. A "
        "curved one can hide a dependence, or make one appear."
    ),
    CHI_SQUARED: Message(
        "The chi-squared test compares counts within each combination of the conditions. Its size "
        "is Cramér's V."
    ),
    LIKELIHOOD_RATIO: Message(
        "The likelihood ratio asks whether one variable improves a linear or logit model of the "
        "other. It is valid if either of those two models is right."
    ),
}


class _Finding(NamedTuple):
    """A claim of independence, and how it fared on `n` rows."""

    claim: Independence
    evidence: Evidence
    n: int
    p: float | None  # corrected for the number of tests
    rejected: bool
    cluster: str | None

    def row(self) -> dict[str, object]:
        claim = {"x": self.claim.x, "y": self.claim.y, "given": sorted(self.claim.given)}
        verdict = {"p": self.p, "rejected": self.rejected, "raw_p": self.evidence.p}
        _, size, test, sparse = self.evidence
        found = {"size": size, "test": test, "sparse": sparse, "n": self.n}
        return claim | verdict | found | ({"cluster": self.cluster} if self.cluster else {})


@question(
    "test",
    Message("Test the independencies that the graph implies against the data, or test one."),
    parameters=[
        Parameter("x", kinds.COLUMN, optional=True),
        Parameter("y", kinds.COLUMN),
    ],
    given=Parameter("Z", kinds.COLUMNS, optional=True),
    options=[
        Option(
            "alpha",
            kinds.number(0, 1),
            Message("The chance of any false rejection; 0.05 by default."),
        ),
        Option("limit", kinds.whole_number(1), Message("How many tests to print; 100 by default.")),
        DROP_MISSING,
        Option(
            "cluster",
            kinds.COLUMN_OR_NONE,
            Message(
                "The groups within which rows are not independent, or {} for none. By default, "
                "units that have many rows."
            ),
        ),
    ],
    details=Message(
        "`test` alone takes all the implied independencies, with Holm's correction for their "
        "number. It uses partial correlation for numeric variables, a stratified chi-squared test "
        "for discrete ones, and a likelihood ratio for a mix. In an assert or a rule it is true "
        "when nothing is rejected, which does not prove the graph."
    ),
    example=EXAMPLE_CHAIN + "test",
    section="discovery",
    cost="data",
)
def run_tests(
    session: Session,
    *pair: str,
    given: frozenset[str] | None = None,
    alpha: float = 0.05,
    limit: int = 100,
    missing: str | None = None,
    cluster: str | None = None,
) -> Result:
    graph = session.model.sample_graph
    unweighted_table(session, "test")
    claims = [_written_claim(graph, pair, given)] if pair or given is not None else _implied(graph)
    findings = _findings(session, claims, alpha, missing, cluster)
    rejected = sorted((f for f in findings if f.rejected), key=_strongest_first)

    def retest(other: Graph) -> int:
        """How many rejections another graph would get, where that is quick to tell."""
        if len(claims) > _MOST_RETESTED:
            return 0
        return sum(f.rejected for f in _findings(session, _implied(other), alpha, "drop", cluster))

    verdict = list(
        _one_verdict(graph, findings[0])
        if pair
        else _all_verdicts(graph, findings, rejected, alpha, retest)
    )

    def report() -> Iterator[Block]:
        yield verdict[0]
        if findings and not pair:
            yield from _table(findings, limit)
        yield from verdict[1:]
        for name, n in Counter(f.cluster for f in findings if f.cluster).items():
            yield Text(_clustered(name, n, bool(cluster)), "note")
        if any(f.evidence.test != CHI_SQUARED and f.claim.given for f in rejected):
            yield Text(
                Message(
                    "The test takes relations to be straight lines, so a curved one can cause a "
                    "rejection even where the graph is right."
                ),
                "note",
            )
        if thin := sum(finding.evidence.sparse for finding in findings):
            warning = (
                Message("The cells are too sparse for this test to tell much.")
                if pair
                else Message(
                    "The cells are too sparse for {n:,} of the tests to tell much.", n=thin
                )
            )
            yield Text(warning, "warning")

    def explain() -> Iterator[Block]:
        yield from report()
        used = {finding.evidence.test for finding in findings}
        points = [text for test, text in _ASSUMPTIONS.items() if test in used]
        points.append(
            Message("Clusters are taken as independent, and each variable as measured exactly.")
            if any(finding.cluster for finding in findings)
            else Message(
                "The rows are taken as independent draws, and each variable as measured exactly."
            )
        )
        yield Outline(Message("What this rests on:"), [Outline(point) for point in points])

    return Result([f.row() for f in findings], report, explain=explain, operand=not rejected)


def _clustered(name: str, n: int, is_named: bool) -> Message:
    if is_named:
        return Message("p allows for the clusters of {name:name}.", name=name)
    return Message(
        "Rows with the same {name:name} are alike, and p allows for that in {n:# test|# tests}; "
        "`cluster = {{}}` turns that off.",
        name=name,
        n=n,
    )


def _written_claim(graph: Graph, pair: Sequence[str], given: frozenset[str] | None) -> Independence:
    names = [*pair, *(given or ())]
    if not pair or len(set(names)) < len(names):
        message = Message(
            "a test needs two different variables, neither of them among the conditions"
        )
        raise CausalError("arguments", message, Message("write test(x, y | z)"))
    if hidden := graph.latent.intersection(names):
        message = Message("{name:name} is latent, so no test can use it", name=min(hidden))
        raise CausalError(
            "latent", message, Message("`test` alone takes what the observed variables allow")
        )
    return Independence(pair[0], pair[1], given or frozenset())


def _implied(graph: Graph) -> list[Independence]:
    if any(islice(untied_pairs(graph), MAX_TESTS, None)):
        message = Message("the graph implies more than {limit:,} independencies", limit=MAX_TESTS)
        raise CausalError(
            "limit", message, Message("test the ones that matter, as in test(x, y | z)")
        )
    return list(testable(graph))


def _findings(
    session: Session,
    claims: Sequence[Independence],
    alpha: float,
    missing: str | None,
    cluster: str | None,
) -> list[_Finding]:
    table, model = unweighted_table(session, "test"), session.model
    fixed = held_constant(table, model.filters)
    names = {name for x, y, given in claims for name in (x, y, *given)} - fixed
    patchy = {column.name for column in table.columns(sorted(names)) if column.missing}
    found = []
    if cluster is None:
        found = suspects(table, model.graph, {*names, *model.graph}, set(), sorted(names))
    testers: dict[frozenset[str], tuple[Tester, GroupedRows | None]] = {}
    tested: list[tuple[Evidence, int, str | None]] = []
    for x, y, given in track(claims, len(claims), "test"):
        if x in fixed or y in fixed:
            tested.append((UNTESTABLE, table.size, None))
            continue
        # Each test has all the rows that hold its own variables.
        gaps = (given | {x, y}) & patchy
        if gaps not in testers:
            testers = {key: tester for key, tester in testers.items() if len(key) < 2}
            data = complete_rows(table, (names - patchy) | gaps, model.types, bool(missing))
            groups = GroupedRows(table, data, found, cluster) if cluster or found else None
            testers[gaps] = Tester(data), groups
        (tester, groups), held = testers[gaps], sorted(given - fixed)
        evidence, column = tester.test(x, y, held), None
        if groups and evidence.p is not None and (clustered := groups.test(x, y, held)):
            column, evidence = clustered[0], evidence._replace(p=max(evidence.p, clustered[1]))
        tested.append((evidence, tester.data.n, column))
    corrected = iter(holm([evidence.p for evidence, *_ in tested if evidence.p is not None]))
    findings = []
    for claim, (evidence, n, column) in zip(claims, tested, strict=True):
        p = None if evidence.p is None else next(corrected)
        findings.append(_Finding(claim, evidence, n, p, p is not None and p < alpha, column))
    return findings


def _strongest_first(finding: _Finding) -> tuple[float, float]:
    return 2 if finding.evidence.p is None else finding.evidence.p, -abs(finding.evidence.size or 0)


def _one_verdict(graph: Graph, finding: _Finding) -> Iterator[Block]:
    x, y, given = finding.claim
    pair = (
        Message("{x:name} and {y:name}, given {given:set}", x=x, y=y, given=given)
        if given
        else Message("{x:name} and {y:name}", x=x, y=y)
    )
    if finding.p is None:
        yield Text(Message("The data cannot test the independence of {pair}.", pair=pair), "answer")
        return
    if finding.rejected:
        verdict = Message(
            "Rejected: the data show a dependence between {pair} ({p:p}).", pair=pair, p=finding.p
        )
    else:
        verdict = Message(
            "Not rejected: the data do not show a dependence between {pair} ({p:p}).",
            pair=pair,
            p=finding.p,
        )
    yield Text(verdict, "answer")
    _, size, test, _ = finding.evidence
    yield Text(
        Message(
            "By {test} on {n:# row|# rows}; the size is {size:.3f}.",
            test=_TEST_NAMES[test],
            n=finding.n,
            size=size,
        )
    )
    if all(name in graph for name in (x, y, *given)):
        if separated(graph, [x], [y], (given | graph.selected) - {x, y}):
            yield Text(Message("The graph implies that they are independent."))
        else:
            yield Text(Message("The graph does not imply that they are independent."))
    if not finding.rejected:
        yield Text(
            Message("That is no proof of independence: a weak dependence needs more rows to show."),
            "note",
        )


def _all_verdicts(
    graph: Graph,
    findings: list[_Finding],
    rejected: list[_Finding],
    alpha: float,
    retest: Callable[[Graph], int],
) -> Iterator[Block]:
    if not findings:
        yield Text(Message("The graph implies nothing that can be tested."), "answer")
        if len(observed(graph)) > 1:
            yield Text(
                Message("No two observed variables can be separated, so it fits any data at all.")
            )
        return
    implied = Message("{n:# implied independence|# implied independencies}", n=len(findings))
    if all(finding.p is None for finding in findings):
        yield Text(Message("The data cannot test the {implied}.", implied=implied), "answer")
    elif not rejected:
        yield Text(
            Message(
                "The data do not contradict the graph: of {implied}, none is rejected.",
                implied=implied,
            ),
            "answer",
        )
        yield Text(
            Message(
                "That does not prove it. Other graphs may pass the same tests: see `equivalence`."
            )
        )
    else:
        yield Text(
            Message(
                "The data contradict the graph: they reject {n:,} of {implied}.",
                n=len(rejected),
                implied=implied,
            ),
            "answer",
        )
        (a, b), mended = _likeliest_missing(graph, rejected, retest)
        yield Text(
            Message(
                "An edge may be missing. {a:name} -> {b:name} would account for {mended:,} of the "
                "{n:# rejection|# rejections}; the data may allow the reverse, or <->, too.",
                a=a,
                b=b,
                mended=mended,
                n=len(rejected),
            )
        )
    yield Text(
        Message(
            "p is corrected for the number of tests (Holm), and rejects below {alpha:g}.",
            alpha=alpha,
        ),
        "note",
    )


def _likeliest_missing(
    graph: Graph, rejected: Sequence[_Finding], retest: Callable[[Graph], int]
) -> tuple[Edge, int]:
    """Of the edges between rejected pairs, the one that takes away the most rejected claims.

    An edge and its reverse often tie, and differ in what they go on to imply.
    """
    trial, mended = graph.copy(), {}
    for (x, y, _), *_ in rejected[:_SUSPECTS]:
        for edge in ((x, y), (y, x)):
            trial.add_edges([edge])
            if not trial.find_cycle([edge]):
                claims = (finding.claim for finding in rejected)
                mended[edge] = sum(
                    not separated(trial, [a], [b], z | graph.selected) for a, b, z in claims
                )
            trial.discard_edges([edge])
    best = max(mended, key=mended.__getitem__)

    def rejections_with(edge: Edge) -> int:
        other = graph.copy()
        other.add_edges([edge])
        return retest(other)

    tied = [edge for edge in (best, best[::-1]) if mended.get(edge) == mended[best]]
    return min(tied, key=rejections_with) if len(tied) > 1 else best, mended[best]


def _table(findings: Sequence[_Finding], limit: int) -> Iterator[Block]:
    def row(finding: _Finding) -> list[object]:
        (x, y, given), evidence, _, p, rejected, _ = finding
        marks = [Message("rejected")] * rejected + [Message("too sparse")] * evidence.sparse
        size = None if evidence.size is None else round(evidence.size, 3)
        shown = "" if p is None else "< 0.0001" if p < 1e-4 else f"{p:.2g}"
        return [
            format_name(x),
            format_name(y),
            given,
            size,
            shown,
            Message("{marks:list}", marks=marks),
        ]

    yield Table(
        ["x", "y", Message("given"), Message("size"), "p", ""],
        list(map(row, sorted(findings, key=_strongest_first)[:limit])),
    )
    if len(findings) > limit:
        yield Text(
            Message(
                "{n:,} more, with larger p; `with limit = ...` shows them.", n=len(findings) - limit
            ),
            "note",
        )
