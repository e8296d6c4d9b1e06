"""Rows that lack a value, and the refusals of a sample that has lost too many, or unevenly."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from causalang.data.block import MAX_MISSING_SHARE
from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.unparse import unparse_all
from causalang.estimation.checks import BEYOND_CHANCE
from causalang.estimation.estimands import Group
from causalang.estimation.models import covariance
from causalang.estimation.plan import Plan
from causalang.estimation.sample import Reader, Rows, Sample
from causalang.estimation.selection import refiltered
from causalang.messages import Message, Prose
from causalang.messages.names import format_name
from causalang.stats import distributions
from causalang.stats.intervals import p_value

POOLED = "pooled"  # for `missing`, in one of several numbers whose share is judged together
_UNEVEN = 0.05  # between the shares that the arms lose
_UNDECIDED: WeakKeyDictionary[DataTable, tuple[DataTable, str] | None] = WeakKeyDictionary()


def check_rows(sample: Sample, plan: Plan | None) -> None:
    """Refuses a sample from which no number can be had."""
    given = sample.reader.given
    if not sample.n and sample.census.dropped.get("everyone", 0):
        raise too_many(sample, 1, sample.dropped, plan)
    if not sample.n:
        problem = (
            Message("no row has {given}", given=unparse_all(given))
            if given
            else Message("the table has no rows")
        )
        raise CausalError("no-rows", problem, Message("`describe` shows the values that occur"))
    if plan and not plan.estimand.numeric:
        for arm in sample.reader.arms:
            if not sample.sizes[arm]:
                name = plan.estimand.arm_name(arm)
                problem = (
                    Message(
                        "no usable row with {given} has {name}, so the others have no counterpart",
                        given=unparse_all(given),
                        name=name,
                    )
                    if given
                    else Message(
                        "no usable row has {name}, so the others have no counterpart", name=name
                    )
                )
                raise CausalError(
                    "overlap", problem, Message("ask about rows in which both arms occur")
                )


def losses(sample: Sample, plan: Plan | None, missing: str, whole: DataTable) -> list[CausalError]:
    """The refusal, if any, for the rows that blanks have cost the sample, at a `keep` too."""
    if missing == "drop" or (missing == POOLED and not plan):
        return []
    with suppress(CausalError):  # a name may have no value outside the kept rows
        if found := _with_undecided(whole):
            table, kept = found
            wider = Sample(table, replace(sample.reader, required=(*sample.reader.required, kept)))
            sample, whole = (wider, table) if wider.dropped else (sample, whole)
    census = sample.census
    lost = census.dropped.get("everyone", 0)
    share = lost / (sample.n + lost)
    if census.undecided:
        share += (1 - share) * census.undecided / whole.size
    if missing != POOLED and share > MAX_MISSING_SHARE:
        return [too_many(sample, share, sample.dropped, plan)]
    return _uneven(sample, plan) if lost and plan and not plan.estimand.numeric else []


def lost_at_keep(table: DataTable) -> Sample | None:
    """The kept rows, as a sample that has dropped those whose condition a blank left open."""
    found = _with_undecided(table)
    return found and Sample(found[0], Reader((found[1],)))


def _with_undecided(table: DataTable) -> tuple[DataTable, str] | None:
    """The table with those rows put back, if there are any, and a column that is blank in them."""
    if table.recipe.filters and table not in _UNDECIDED:
        condition = tree.chained("and", table.recipe.filters)
        lenient = tree.Call("coalesce", (condition, tree.Constant(1)))
        wider, kept = refiltered(table, [lenient], condition)
        _UNDECIDED[table] = (wider, kept) if wider.column(kept).missing else None
    return _UNDECIDED.get(table)


def _uneven(sample: Sample, plan: Plan) -> list[CausalError]:
    arms: list[Group] = ["treated", "control"]
    counts = np.array([[sample.census.dropped.get(a, 0), sample.units.get(a, 0)] for a in arms])
    if not counts.sum(axis=1).all():
        return []
    shares = counts[:, 0] / counts.sum(axis=1)
    if np.ptp(shares) <= _UNEVEN:
        return []
    p = max(p_of_independence(counts), _p_by_cluster(sample, counts))
    if p >= BEYOND_CHANCE:
        return []
    problem = Message(
        "the arms lose rows unequally, for lack of {lacking:either}: {one:.1%} of those with "
        "{treated}, and {other:.1%} of those with {control} ({p:p})\nThe rows that remain may be "
        "different kinds of unit in each arm.",
        lacking=lacking(sample),
        one=shares[0],
        treated=plan.estimand.arm_name("treated"),
        other=shares[1],
        control=plan.estimand.arm_name("control"),
        p=p,
    )
    return [CausalError("missing-values", problem, _ways_forward(sample, plan))]


def _p_by_cluster(sample: Sample, counts: np.ndarray) -> float:
    """The score test of equal losses, where a cluster's rows may be lost together."""
    reader, sizes = replace(sample.reader, scale=None), counts.sum(axis=1)
    if not reader.cluster:
        return 0.0
    pooled = counts[:, 0].sum() / sizes.sum()

    def influence(rows: Rows) -> np.ndarray:
        signs = rows.member("treated") / sizes[0] - rows.member("control") / sizes[1]
        return np.asarray(signs * (~reader.read(rows.block).used - pooled))

    assigned = tuple(name for regime in reader.arms.values() for name, _ in regime)
    wider = replace(reader, required=assigned, outcomes=(), carried=tuple(reader.names), filled={})
    with suppress(CausalError):  # one cluster, which the estimate will say
        spread = covariance(Sample(sample.table, wider), influence)
        gap = float(np.ptp(counts[:, 0] / sizes))
        return p_value(gap / spread.se, spread.df) if spread.se else 0.0
    return 0.0


def p_of_independence(counts: np.ndarray) -> float:
    """The G-test of a two-by-two table, with Yates's correction for small counts."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    nearer = counts - np.clip(counts - expected, -0.5, 0.5)
    return distributions.chi2_tail(1, max(2 * float((nearer * np.log(nearer / expected)).sum()), 0))


def by_arm(text: Message, counts: Mapping[Group, float], plan: Plan | None) -> Message:
    """The text, followed by `(3 with t = 1, 5 with t = 0)` where there are arms."""
    if plan is None or plan.estimand.numeric or not (counts and plan.estimand.arms):
        return text
    sizes = [
        Message("{counts:,.0f} with {arm}", counts=counts[arm], arm=plan.estimand.arm_name(arm))
        for arm in plan.estimand.arms
    ]
    return Message("{text} ({sizes:list})", text=text, sizes=sizes)


def lacking(sample: Sample) -> list[Prose]:
    """The columns in which the dropped rows have no value, the worst first."""
    missing = sample.census.missing
    names = sorted((name for name in missing if missing[name]), key=lambda n: (-missing[n], n))
    shown: list[Prose] = [
        Message("what `{keep}` reads", keep=name) if name.startswith("keep ") else format_name(name)
        for name in names[:5]
    ]
    if len(names) > 5:
        shown.append(Message("others"))
    if sample.census.undecided:
        shown.append(Message("a variable of the condition"))
    return shown


def too_many(sample: Sample, share: float, count: int, plan: Plan | None = None) -> CausalError:
    """The refusal for `count` incomplete rows, of which the sample has the most."""
    rows = by_arm(Message("{count:# row|# rows}", count=count), sample.census.dropped, plan)
    problem = Message(
        "{share:.1%} of the rows have no value for {lacking:either}: {rows}\nLeaving them out is a "
        "selection, which can even turn the sign of an effect.",
        share=share,
        lacking=lacking(sample),
        rows=rows,
    )
    return CausalError("missing-values", problem, _ways_forward(sample, plan))


def _ways_forward(sample: Sample, plan: Plan | None) -> Message:
    missing = sample.census.missing
    name = max(sorted(missing), key=lambda n: (missing[n], n.startswith("keep ")), default="x")
    if name.startswith("keep "):
        return Message(
            "say in `keep` what becomes of a blank, as in `keep x > 0 or missing(x)`; or, if "
            "values are missing at random, add `missing = drop` to the options"
        )
    usual = Message(
        "if a blank means zero, as for the spend of those who bought nothing, write `bind "
        "{name:name} = coalesce({name:name}, 0)`; if values are missing at random, add `with "
        "missing = drop`",
        name=name,
    )
    if name in missing and sample.column(name).is_text:
        usual = Message(
            "if a blank is an answer of its own, write `bind {name:name} = coalesce({name:name}, "
            '"?")`; '
            "if values are missing at random, add `with missing = drop`",
            name=name,
        )
    if plan is None or name not in plan.estimand.outcomes or plan.censoring:
        return usual
    return Message(
        "if you know why it is missing, say so: `bind lost = missing({name:name})`, with an arrow "
        "into `lost` from each cause, such as `{treatment:name} -> lost`\n{usual}",
        name=name,
        treatment=plan.estimand.treatment,
        usual=usual,
    )
