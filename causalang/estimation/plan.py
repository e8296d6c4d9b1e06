"""What a method is, the plan that it is given, and the estimate that it hands back."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from math import inf
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from causalang.data.table import DataTable
from causalang.dsl import tree
from causalang.dsl.errors import CausalError
from causalang.dsl.pictures import Chart
from causalang.estimation.estimands import EFFECTS_AND_MEANS, Estimand, EstimandKind, Group
from causalang.estimation.sample import Filler, Reader, Rows, Sample
from causalang.expr.contrasts import Level
from causalang.expr.quantities import variables_in
from causalang.graph.store import Graph
from causalang.messages import Message, Prose
from causalang.stats.margins import Margins

Detail = tuple[Message, Prose]
"""A labelled line of a report."""

Weigher = Callable[[Rows], np.ndarray] | np.ndarray
"""Each row's weight within its own arm; as an array, for the rows of `Sample.whole()`."""

Shared = dict[Hashable, object]
"""What the points of one curve work out only once."""

Holds = Literal["variables", "column", "number"] | range | tuple[str, ...]

T = TypeVar("T")
OwnOptions = TypeVar("OwnOptions", bound="Options")
Estimator = TypeVar("Estimator", bound=Callable[..., "Estimate"])

MODEL_OPTIONS = ("adjust", "terms", "link")
UNCHECKABLE = Message("The data cannot check this.")


class CommonOptions(NamedTuple):
    """Those that every method takes."""

    cluster: str | None = None  # "" where the user wants none
    level: float = 0.95
    bootstrap: int = 0
    seed: int = 0
    missing: str = "refuse"
    check: bool = True


class OptionSpec(NamedTuple):
    """What an option `holds`: a range is of whole numbers, and a tuple lists its words."""

    holds: Holds
    help: Message


def option(
    default: T,
    holds: Holds,
    help: Message,
) -> T:
    """A field of a method's `Options` that users may write after `with`."""
    return field(default=default, metadata={"spec": OptionSpec(holds, help)})


@dataclass(frozen=True)
class Options:
    """A method's own settings. Its criterion may fill in fields that are not an `option`."""

    @classmethod
    @cache
    def specs(cls) -> dict[str, OptionSpec]:
        return {own.name: own.metadata["spec"] for own in fields(cls) if own.metadata}

    @property
    def columns(self) -> Sequence[str]:
        """Those in which each row needs a value."""
        named = (name for name, spec in self.specs().items() if spec.holds == "column")
        return [column for name in named if (column := getattr(self, name))]

    @property
    def pretreatment(self) -> Sequence[str]:
        """The columns that must be settled before the treatment."""
        return ()

    @property
    def modelled(self) -> Sequence[str]:
        """The columns that `terms` may use, beside the adjusted variables."""
        return ()

    @property
    def for_precision(self) -> Sequence[str]:
        """The columns without which the method would be a plain comparison, and as valid."""
        return ()

    @property
    def instruments(self) -> Sequence[str]:
        """The columns that were assigned in the treatment's place."""
        return ()

    @property
    def indices(self) -> Sequence[str]:
        """The columns that lay out the design, such as the unit and the time."""
        return ()

    @property
    def assigned(self) -> Sequence[str]:
        """The columns that show by which groups the treatment was given, if it does not itself."""
        return ()

    @property
    def narrows_treated(self) -> bool:
        """Whether a subgroup only chooses the treated rows to average, and leaves the sample."""
        return False

    @property
    def json(self) -> dict[str, object]:
        return {}


class Assumption(NamedTuple):
    """`unchecked` is what `why` says where the estimate has no check of it."""

    name: Message
    statement: Message
    unchecked: Message = UNCHECKABLE


class ChosenTerms(NamedTuple):
    """The terms that the data called for, and the same in plain words. The `kinks` are ranges of
    the dose in which its curve may have a corner."""

    exprs: tuple[tree.Expr, ...] = ()
    words: tuple[Message, ...] = ()
    kinks: tuple[tuple[float, float], ...] = ()

    def beside(self, other: "ChosenTerms") -> "ChosenTerms":
        exprs, words = self.exprs + other.exprs, self.words + other.words
        return self._replace(exprs=tuple(dict.fromkeys(exprs)), words=tuple(dict.fromkeys(words)))


NO_TERMS = ChosenTerms()


class Uses(NamedTuple):
    """Whether a method has inverse-probability weights, and whether it has outcome models."""

    weights: bool
    models: bool


BOTH, WEIGHTS_ALONE, MODELS_ALONE = Uses(True, True), Uses(True, False), Uses(False, True)


class Balancing(NamedTuple):
    """The weights of a method, for `balance`."""

    summary: Message
    weights: Callable[["Plan[Any]", Sample], Weigher]


@dataclass(frozen=True)
class Method:
    """Its help, the check on its options, its `why` and its row in `compare` all come from this.

    The `criterion` checks a plan against the graph, and returns it completed or raises a refusal.
    Without one, the method rests on an adjustment set, which is chosen or checked for it. The graph
    that it sees has the subgroup among its selected variables, and an arrow from treatment to
    outcome for a placebo test.
    """

    name: str
    estimator: Callable[["Plan[Any]", Sample], "Estimate"]
    summary: Message
    title: Message  # how a report names it, such as "inverse-probability weighting"
    assumptions: Mapping[str, Assumption] = field(default_factory=dict)  # keyed as its checks are
    model_options: Collection[str] = ("adjust", "terms")  # which of MODEL_OPTIONS it takes
    options: type[Options] = Options
    estimands: Collection[EstimandKind] = EFFECTS_AND_MEANS
    criterion: Callable[["Plan[Any]", Graph], "Plan[Any]"] | None = None
    grounds: Callable[["Plan[Any]"], Detail] | None = None  # the report's line on what it rests on
    balancing: Balancing | None = None
    # Its own way with lost outcomes, given all the rows and the logit for being observed.
    censored: Callable[["Plan[Any]", Sample, Any], "Estimate"] | None = None
    search: Callable[["Plan[Any]", Sample], ChosenTerms] | None = None  # where none are written
    over_time: "Method | None" = None  # the form that it takes under the sequential back door
    smooth: Uses | None = None  # for an effect along a curve, if it can give one
    numeric: bool = False  # whether it takes a many-valued numeric treatment too
    dose_terms: bool = True  # whether `terms` may use such a treatment
    bootstrap: bool = True
    weights: bool = True  # whether its number and its error are right under sampling weights
    compares_arms: bool = False  # its criterion asks only that the arms be comparable as they stand
    only_when_named: bool = False  # it rests on more than the graph

    @property
    def takes(self) -> set[str]:
        """Its options, beyond the common ones."""
        return {*self.model_options, *self.options.specs()}

    @property
    def adjusts(self) -> bool:
        """Whether it rests on an adjustment set, if only on the empty one."""
        return self.criterion is None or ("adjust" in self.takes and not self.only_when_named)


REGISTERED: dict[str, Method] = {}


def method(summary: Message, **settings: Any) -> Callable[[Estimator], Estimator]:
    """Registers `(plan, sample) -> Estimate` under its name. `settings` are those of `Method`."""

    def register(estimator: Estimator) -> Estimator:
        REGISTERED[estimator.__name__] = Method(estimator.__name__, estimator, summary, **settings)
        return estimator

    return register


@dataclass(frozen=True)
class Request:
    """What a question asks of the data, apart from its quantity.

    `graph` is that of the sample, and `options` are the written ones. `filters` are the selected
    variables that stand for a `keep`, and so have no noise of their own; `unplaced` are the names
    that one reads and the graph lacks. `set_to_observed` is the `lost = 0` of a `do`. `smooth` are
    the numbers with too few rows at each value, and `shared` is for the points of their curve.
    `plans` are those that the cells of one table have in common.
    """

    graph: Graph
    table: DataTable
    via: Method | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    filters: frozenset[str] = frozenset()
    unplaced: Sequence[str] = ()
    declared: Graph | None = None  # without what `bind` and `keep` add
    set_to_observed: Mapping[str, Level] = field(default_factory=dict)
    smooth: frozenset[str] = frozenset()
    shared: Shared = field(default_factory=dict)
    plans: dict[Hashable, "Plan[Any]"] | None = None

    def written(self, names: Collection[str]) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in names}

    @property
    def common(self) -> CommonOptions:
        return CommonOptions(**self.written(CommonOptions._fields))


class Checked(NamedTuple):
    """What a check adds to an estimate."""

    details: list[Detail]
    warnings: list[Message]
    checks: dict[str, Message]
    refusals: Sequence[CausalError] = ()
    fields: Mapping[str, object] | None = None


class Censoring(NamedTuple):
    """The condition that a row's outcome is `observed`, the variables that are otherwise `blank`,
    the `causes` of that in the graph, and the further `terms` that its logit needs."""

    observed: tree.Expr
    blank: frozenset[str]
    causes: tuple[str, ...] = ()
    terms: ChosenTerms = ChosenTerms()


class Objection(NamedTuple):
    """A refusal by the graph that `check = false` overruled, and the part of it that says why."""

    problem: Prose
    flaw: Prose


@dataclass(frozen=True)
class Plan(Generic[OwnOptions]):
    """An estimand, the method that will estimate it, and what the graph said of that."""

    estimand: Estimand
    method: Method
    options: OwnOptions
    common: CommonOptions
    adjust: tuple[str, ...] = ()
    adjust_named: bool = False  # whether the user wrote `adjust`
    terms: tuple[tree.Expr, ...] = ()
    terms_named: bool = False  # whether the user wrote `terms`; else they are the `chosen` ones
    chosen: ChosenTerms = NO_TERMS
    is_repaired: bool = False  # for a bootstrap's draws: whether the sample's own estimate was
    link: str = "logit"
    reason: Message | None = None  # why the graph allows it
    objection: Objection | None = None
    assigned_by_group: str | None = None  # the variable that showed the cluster, if it was found
    placebo: bool = False  # the graph says that there is no effect
    filled: Mapping[str, Filler] = field(default_factory=dict)  # where blanks cost no row
    censoring: Censoring | None = None  # where lost outcomes are made up for by weights
    found: Checked = field(default_factory=lambda: Checked([], [], {}))  # in the rows, beforehand

    @property
    def association(self) -> bool:
        return self.objection is not None

    @property
    def columns(self) -> list[str]:
        """Those in which each row of the sample has a value."""
        cluster = (
            [self.common.cluster] if self.common.cluster and not self.assigned_by_group else []
        )
        return list(
            dict.fromkeys([*self.estimand.variables, *self.adjust, *self.options.columns, *cluster])
        )

    def reader(self, table: DataTable) -> Reader:
        estimand = self.estimand
        arms = {
            arm: tuple(
                (name, table.column(name).level(level))
                for name, level in regime
                if level is not None
            )
            for arm, regime in estimand.arms.items()
        }
        in_outcome = estimand.outcomes.difference(self.options.columns)
        required = tuple(name for name in self.columns if name not in in_outcome)
        apart = estimand.given if self.options.narrows_treated else ()
        return Reader(
            required,
            (estimand.outcome,),
            () if apart else estimand.given,
            self.common.cluster,
            estimand.treatment,
            arms,
            estimand.numeric,
            carried=(*filter(None, [self.common.cluster]), *variables_in(apart)),
            filled=self.filled,
        )

    def having(self, found: Checked) -> Self:
        details, warnings, checks, refusals, own = self.found
        both = Checked(
            details + found.details,
            warnings + found.warnings,
            checks | found.checks,
            (*refusals, *found.refusals),
            {**(own or {}), **(found.fields or {})},
        )
        return replace(self, found=both)

    def with_estimand(self, **changes: Any) -> Self:
        return replace(self, estimand=replace(self.estimand, **changes))

    def with_terms(self, chosen: ChosenTerms) -> Self:
        return replace(self, terms=chosen.exprs, chosen=chosen)

    def with_common(self, **changes: Any) -> Self:
        return replace(self, common=self.common._replace(**changes))

    def with_reason(self, subject: Prose) -> Prose:
        """What the plan rests on, followed by why the graph allows that."""
        if self.association or not self.reason:
            return subject
        return Message("{subject}: {reason}", subject=subject, reason=self.reason)


class Allowance(NamedTuple):
    """What a method knows that its error leaves out. It is made where it moves an end of the
    interval by more than a `negligible` share of that error."""

    reason: Message
    widen: Callable[[Margins], Margins]
    negligible: float
    df: float = inf


@dataclass
class Estimate:
    """A number, with either its `influence` or its `se`.

    `influence` is each row's share of the estimate's error, so that the error is about the sum of
    count times influence. It is a function of `Rows`, or an array for the rows of `Sample.whole()`.
    The sandwich turns it into a standard error that knows counts and clusters, and into the joint
    error of arithmetic on estimates.
    """

    value: float
    influence: Callable[[Rows], np.ndarray] | np.ndarray | None = None
    se: float | None = None  # takes the place of the sandwich
    parameters: int = 1  # k in the small-sample factor (n - 1) / (n - k)
    df: float | None = None  # of the t interval; else n - k, or the clusters less one
    interval: tuple[float, float] | None = None  # takes the place of the t interval
    p: float | None = None  # takes the place of the t test
    allowance: Allowance | None = None

    label: str = ""  # takes the place of the estimand's name, such as LATE
    among: tuple[tree.Expr, ...] = ()  # the units that it is about, if fewer than were asked for
    averaged: int | None = None  # the treated rows in it, where the sample has others too
    breakdown: Mapping[Level, "Estimate"] = field(default_factory=dict)  # for the option `by`
    means: dict[Group, float] = field(default_factory=dict)  # of the arms that it contrasts
    terms: ChosenTerms = NO_TERMS
    straight: float | None = None  # the value without those terms
    is_repaired: bool = False
    details: list[Detail] = field(default_factory=list)
    refusals: list[CausalError] = field(default_factory=list)  # the checks that it failed
    warnings: list[Message] = field(default_factory=list)  # of what cannot be known
    notes: list[Message] = field(default_factory=list)
    checks: dict[str, Message] = field(default_factory=dict)  # what the data said, by assumption
    fields: dict[str, object] = field(default_factory=dict)  # more JSON
    chart: Callable[[], Chart] | None = None  # takes the place of the plot of the interval

    def including(self, other: Checked) -> Self:
        """Adds what a check found."""
        self.details += other.details
        self.warnings += other.warnings
        self.checks |= other.checks
        self.refusals += other.refusals
        self.fields |= other.fields or {}
        return self
