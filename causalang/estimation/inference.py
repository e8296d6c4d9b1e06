"""From a quantity to its estimates, with their errors and intervals. Start at `estimate_cell`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np

from causalang.data.block import MAX_MISSING_SHARE
from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.dsl.unparse import unparse
from causalang.estimation.bootstrap import draws_of
from causalang.estimation.cells import TableCell, cells_of, describe_cell
from causalang.estimation.checks import enforce
from causalang.estimation.grids import too_fine
from causalang.estimation.intervals import Interval, interval_of
from causalang.estimation.missing import POOLED, check_rows, losses, lost_at_keep, too_many
from causalang.estimation.models import covariance
from causalang.estimation.moments import PartEstimate, used_and_dropped
from causalang.estimation.plain_means import PlainMeans
from causalang.estimation.plan import CommonOptions, Estimate, Plan, Request
from causalang.estimation.planning import smaller_set
from causalang.estimation.rates import check_rates
from causalang.estimation.sample import Reader, Sample
from causalang.estimation.scores import scores_in
from causalang.estimation.smooth import CurveOptions
from causalang.estimation.subgroups import Subgroups
from causalang.estimation.tasks import Task, task_for
from causalang.estimation.thresholds import to_rd
from causalang.expr.batched import as_float, isfinite, isnan
from causalang.expr.quantities import Effect, Quantity, Simple, column_name, parts_of
from causalang.messages import Message
from causalang.stats.bootstrap import percentile_interval
from causalang.stats.glm import too_large
from causalang.stats.intervals import p_value
from causalang.stats.margins import Margins, symmetric


@dataclass(frozen=True)
class Inference:
    """An estimate with its error and interval. `se` is NaN where too few rows can tell it."""

    task: Task
    sample: Sample
    estimate: Estimate
    parts: list["Inference"]
    se: float
    interval: Interval
    clusters: int | None = None
    bootstrap: Message | None = None  # how the draws went

    @property
    def value(self) -> float:
        return as_float(self.estimate.value)

    @property
    def low(self) -> float:
        return self.interval.low

    @property
    def high(self) -> float:
        return self.interval.high

    @property
    def has_interval(self) -> bool:
        """An unbounded one counts, where it follows from an error."""
        return self.se > 0 or (self.se == 0 and isfinite(self.high))

    @property
    def p(self) -> float:
        return self.interval.p

    @property
    def df(self) -> float:
        return self.interval.df

    @property
    def plan(self) -> Plan | None:
        return self.task.plan

    @cached_property
    def _rows_of_parts(self) -> tuple[int, int]:
        readers = [leaf.sample.reader for leaf in self.leaves()]
        return used_and_dropped(self.sample, [*readers, *filter(None, [self.task.outer])])

    @property
    def used(self) -> int:
        """The number of units that it, or any of its parts, uses."""
        return self._rows_of_parts[0] if self.parts else self.sample.n

    @property
    def described(self) -> int:
        """Those that stand beside it in a table of estimates."""
        return self.estimate.averaged or self.used

    @property
    def dropped(self) -> int:
        return self._rows_of_parts[1] if self.parts else self.sample.dropped

    @property
    def plans(self) -> list[Plan]:
        return [leaf.plan for leaf in self.leaves() if leaf.plan]

    @property
    def refusals(self) -> list[CausalError]:
        """The failed checks that `check = false` overruled."""
        return [*self.estimate.refusals, *(r for part in self.parts for r in part.refusals)]

    @property
    def plain_means(self) -> PlainMeans | None:
        """Those of its own sample, if it is no more than they are."""
        means, reader = self.estimate.influence, self.sample.reader
        if not isinstance(means, PlainMeans) or means.reader is not reader or reader.weigh:
            return None
        return means if means.value == self.value else None

    def release(self) -> None:
        """Frees its rows, or memory would grow with the cells of a table."""
        self.sample.release()
        for part in self.parts:
            part.release()

    def leaves(self) -> Iterator["Inference"]:
        """Itself, or the estimates that it is made from."""
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.leaves()


def estimate_cell(
    request: Request, quantity: Quantity, cell: TableCell, subgroups: Subgroups | None = None
) -> Inference:
    """One number. `subgroups` share their work among the cells of a table."""
    task = checked_task(request, quantity, cell)  # the estimand, and the criterion in the graph
    reads_all = task.plan and (task.plan.options.indices or scores_in(task.plan, request.table))
    sample_of = partial(Sample.weighted, request.table)
    if subgroups and task.reader.given and not (task.parts or reads_all):
        sample_of = partial(subgroups.sample, cell, needs_rows=bool(task.plan and task.plan.adjust))
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused
            inference = _carry_out(request, task, sample_of)  # the method, and the checks
            if request.common.bootstrap:
                return _bootstrapped(inference, request.common)
            return inference
    except CausalError as refusal:
        raise _explained(request, task, cell, refusal) from None


def _carry_out(request: Request, task: Task, sample_of: Callable[[Reader], Sample]) -> Inference:
    parts = [_carry_out(request, part, sample_of) for part in task.parts]
    sample = sample_of(task.reader)
    common, refusals = request.common, []
    if not parts:
        check_rows(sample, task.plan)
        refusals = losses(sample, task.plan, common.missing, request.table)
        refusals += check_rates(request.table, sample)
        enforce([*refusals, *(task.plan.found.refusals if task.plan else ())], common.check)
    estimate = task.compute(
        sample, [PartEstimate(p.sample, p.estimate, np.nan_to_num(p.se)) for p in parts]
    )
    inference = _with_interval(task, sample, estimate, parts, common.level)
    estimate.refusals[:0] = refusals
    estimate.warnings[:0] = enforce(estimate.refusals, common.check)
    return inference


def _with_interval(
    task: Task, sample: Sample, estimate: Estimate, parts: list[Inference], level: float
) -> Inference:
    value, se, df, clusters = estimate.value, estimate.se, inf, None
    unknown = Interval(
        -inf, inf, np.nan if estimate.p is None else estimate.p, inf, symmetric(value, inf)
    )
    if (sample.n == 1 if se is None else isnan(se)) or any(isnan(part.se) for part in parts):
        return Inference(task, sample, estimate, parts, np.nan, unknown)
    if se is None:
        try:
            spread = covariance(sample, estimate.influence, estimate.parameters)
        except CausalError as error:  # one unit is to a plain value what one row is
            is_named = task.plan or sample.reader.cluster in sample.reader.required
            if error.code != "too-few-clusters" or is_named:
                raise
            return Inference(task, sample, estimate, parts, np.nan, unknown, 1)
        se, df, clusters = spread.se, spread.df, spread.clusters
    if not (isfinite(value) and isfinite(se)):
        raise too_large()
    se, df = as_float(se), min([estimate.df or df, *(part.df for part in parts)])
    known = [(PartEstimate(p.sample, p.estimate, p.se), _margins(p, parts)) for p in parts]
    interval = interval_of(task, sample, estimate, se, df, level, known)
    if clusters and spread.cancelled is not None and spread.cancelled[0]:
        return Inference(task, sample, estimate, parts, np.nan, unknown, clusters)
    if interval.low == interval.high and _is_constant(task, sample, parts):
        # Its margins stay, so that arithmetic with a part that varies still has an interval.
        none = interval._replace(low=-inf, high=inf)
        return Inference(task, sample, estimate, parts, 0.0, none, clusters)
    return Inference(task, sample, estimate, parts, se, interval, clusters)


def _margins(part: Inference, parts: list[Inference]) -> Margins:
    """The tails of two like means cancel where they are compared."""

    def is_like(other: Inference) -> bool:
        own, others = (i.sample.units.get("treated", i.sample.n) for i in (part, other))
        is_same = other.sample.reader.outcomes == part.sample.reader.outcomes
        return other is not part and is_same and others < 2 * own

    if part.interval.is_long_tailed and any(map(is_like, parts)):
        return symmetric(part.value, part.se)
    return part.interval.margins


def _explained(request: Request, task: Task, cell: TableCell, refusal: CausalError) -> CausalError:
    # The trouble may lie in a variable that is adjusted for only to add precision.
    may_be_spared = refusal.code == "overlap"
    if (
        may_be_spared
        and task.plan
        and (way := to_rd(task.plan, Sample(request.table, task.reader)))
    ):
        refusal.advice = way
    if may_be_spared and task.plan and (least := smaller_set(request, task.plan)) is not None:
        refusal.advice = Message(
            "{advice}\nthe graph also allows `adjust = {least:set}`",
            advice=refusal.advice,
            least=least,
        )
    if not cell or refusal.code == "no-rows":
        return refusal
    problem = Message("for {cell}: {problem}", cell=describe_cell(cell), problem=refusal.problem)
    return CausalError(refusal.code, problem, refusal.advice, refusal.span)


def checked_task(request: Request, quantity: Quantity, cell: TableCell) -> Task:
    task = task_for(request, quantity, cell)
    idle = ["via"] * bool(request.via) + sorted(request.options.keys() - CommonOptions._fields)
    if idle and all(map(_is_plain, parts_of(quantity))):
        raise CausalError(
            "arguments",
            Message(
                "{source} is a plain sample value, which takes no `{idle}`",
                source=unparse(quantity.source),
                idle=idle[0],
            ),
            Message("for an effect, ask for ATE(t, y) or E[y | do(t = 1)]"),
        )
    return task


def _is_plain(part: Simple) -> bool:
    return not isinstance(part, Effect) and part.is_plain and not part.is_nested


def estimate_quantity(request: Request, quantity: Quantity) -> list[tuple[TableCell, Inference]]:
    """One for each row of the quantity's table that has any data; a single number has one."""
    if by := request.options.get("by"):
        return _broken_down(request, quantity, by)
    if request.common.missing == "drop" or not (quantity.columns or len(parts_of(quantity)) > 1):
        return _each_cell(request, quantity)
    # Several numbers are judged by all their rows, as the two arms of an effect are.
    lenient = replace(request, options={**request.options, "missing": POOLED})
    found = _each_cell(lenient, quantity)
    used, dropped = rows_in_all(quantity, found)
    share = dropped / min(used + dropped, request.table.size)
    worst = most_incomplete(inference for _, inference in found)
    if at_keep := lost_at_keep(request.table):
        share += (1 - share) * at_keep.dropped / (at_keep.n + at_keep.dropped)
        worst, dropped = max(worst, at_keep, key=lambda s: s.dropped), dropped + at_keep.dropped
    if share > MAX_MISSING_SHARE:
        refusals, estimate = [too_many(worst, share, dropped)], found[0][1].estimate
        estimate.warnings[:0] = enforce(refusals, request.common.check)
        estimate.refusals += refusals
    return found


def _broken_down(
    request: Request, quantity: Quantity, by: str
) -> list[tuple[TableCell, Inference]]:
    if not isinstance(quantity, Effect) or quantity.columns or request.common.bootstrap:
        problem = Message("`by` breaks down a single effect, and takes no `bootstrap`")
        raise CausalError("arguments", problem, Message("write one such as ATT(t, y | x = 1)"))
    whole, level = estimate_cell(request, quantity, {}), request.common.level
    found: list[tuple[TableCell, Inference]] = []
    for key, part in whole.estimate.breakdown.items():
        own = {name: getattr(part, name) for name in ("value", "se", "df", "averaged")}
        estimate = replace(whole.estimate, **own)
        found.append(({by: key}, _with_interval(whole.task, whole.sample, estimate, [], level)))
    return found


def rows_in_all(
    quantity: Quantity, found: Iterable[tuple[TableCell, Inference]]
) -> tuple[int, int]:
    """The units used and dropped. The cells of `P(y | x)` with one `x` share their rows, and a row
    that lacks `x` is missing from every cell; each counts once."""
    keys = [column_name(expr) for part in parts_of(quantity) for expr in part.by]
    inferences = {tuple(cell[key] for key in keys): inference for cell, inference in found}.values()
    options = [plan.options for one in inferences for plan in one.plans]
    if any(own.narrows_treated or isinstance(own, CurveOptions) for own in options):
        return max((one.used, one.dropped) for one in inferences)
    undecided = [inference.sample.census.undecided for inference in inferences]
    dropped = sum(inference.dropped for inference in inferences) - sum(undecided) + max(undecided)
    return sum(inference.used for inference in inferences), dropped


def most_incomplete(inferences: Iterable[Inference]) -> Sample:
    samples = (leaf.sample for inference in inferences for leaf in inference.leaves())
    return max(samples, key=lambda sample: sample.dropped)


def _each_cell(request: Request, quantity: Quantity) -> list[tuple[TableCell, Inference]]:
    """From the rows at each value; or, where those are too few, from a curve through them all."""
    try:
        return _in_cells(request, quantity)
    except CausalError as error:
        is_for_rows = error.code in ("type", "no-rows", "overlap", "too-few-rows")
        if not (is_for_rows and (smooth := too_fine(request.table, quantity))):
            raise
        try:
            return _in_cells(replace(request, smooth=smooth, shared={}), quantity)
        except CausalError as refusal:
            has_design = request.via and request.via.only_when_named
            raise error if has_design else refusal from None


def _in_cells(request: Request, quantity: Quantity) -> list[tuple[TableCell, Inference]]:
    if not quantity.columns:
        return [({}, estimate_cell(request, quantity, {}))]
    cells, found, empty = cells_of(parts_of(quantity), request.table, request.smooth), [], None
    request = replace(request, plans={})
    subgroups = None if request.smooth else Subgroups(request.table, quantity, cells)
    for cell in track(cells, len(cells), Message("estimating")):
        try:
            found.append((cell, inference := estimate_cell(request, quantity, cell, subgroups)))
            inference.release()
        except CausalError as error:
            if error.code != "no-rows":
                raise
            empty = error
    if empty and not found:
        raise empty
    return found


def _is_constant(task: Task, sample: Sample, parts: list[Inference]) -> bool:
    """Whether the rows have one outcome, and so say nothing of how far others might lie."""
    if task.arithmetic:
        return not any(part.has_interval for part in parts)
    is_mean = task.plan.estimand.kind != "other" if task.plan else task.kind in ("E", "Var")
    return is_mean and len(sample.census.outcome_values) == 1


def _bootstrapped(inference: Inference, common: CommonOptions) -> Inference:
    means = [leaf.plain_means for leaf in inference.leaves()]
    values, text = draws_of(inference.task, inference.sample, means, common)
    se, interval = float(np.std(values, ddof=1)), inference.interval
    if isnan(inference.se) and inference.clusters:  # the draws cancel as the clusters do
        return inference
    if _is_constant(inference.task, inference.sample, inference.parts):  # and so are they
        return inference
    if not inference.estimate.interval:  # no bootstrap repairs a weak instrument
        low, high = percentile_interval(values, common.level)
        if interval.is_repaired:  # nor does it see what the rows lack
            interval = interval._replace(low=min(low, interval.low), high=max(high, interval.high))
        else:
            p = p_value(inference.value / se, inference.df) if se else float(not inference.value)
            interval = interval._replace(low=low, high=high, p=p)
    return replace(inference, se=se, interval=interval, bootstrap=text)
