"""Arrays with a hidden first axis, so that code written for one sample runs on many at once.

A `Batched` passes for one round's array or number, and holds that of every round of a `Batch`.
Each numpy call is then made once for them all. Python itself takes only plain values, at an `if`
or in `int`. There the rounds vote: the majority goes on, and the others leave the batch, to be run
again from the start. So the rounds that are left at the end have each taken their own path through
the code. Whatever cannot be done in this way raises an error, and the rounds are run one by one.

To stay batched, use `as_float`, `as_array` and the functions here that `math` has too, `larger` and
`smaller` where either side may win, and never write into a plain array.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from causalang.dsl.results import Uncertain

T = TypeVar("T")

FEWEST_ROUNDS = 3  # fewer are quicker one by one
_NEARLY_ALL = 0.95
_MOST_CELLS = 2**23  # in one array, over all the rounds


class Unbatchable(Exception):
    """These rounds must be run one by one."""


class Batch:
    """Rounds are known by their places. Those that have `left` are in groups that voted alike.
    Their values are still computed, but mean nothing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.live = np.arange(size)
        self.left: list[np.ndarray] = []

    def of_live(self, values: np.ndarray) -> np.ndarray:
        return values[self.live] if self.left else values

    def vote(self, values: np.ndarray) -> Any:
        """The commonest of the rounds' values."""
        votes = self.of_live(values)
        if (votes == votes[0]).all():
            return votes[0].item()
        distinct, codes, counts = np.unique(votes, return_inverse=True, return_counts=True)
        self.left += np.split(self.live[np.argsort(codes, kind="stable")], counts.cumsum()[:-1])
        self.live = self.left.pop(counts.argmax() - len(counts))
        if len(self.live) < FEWEST_ROUNDS:
            raise Unbatchable
        return distinct[counts.argmax()].item()


def _method(function: object) -> Callable[..., Any]:
    return lambda self, *args, **options: _RULES[function](self, *args, **options)


def _in_place(ufunc: np.ufunc) -> Callable[["Batched", Any], Any]:
    """Makes `+=` and the like. A single number is replaced, since other names may hold it."""
    return lambda self, other: ufunc(self, other, out=self if self.ndim else None)


class Batched(NDArrayOperatorsMixin):
    """`values` has a first axis for the rounds. With `se`, `low` and `high` set, it passes for an
    `Uncertain`."""

    __slots__ = ("batch", "high", "low", "se", "values")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, values: np.ndarray, batch: Batch) -> None:
        self.values = values
        self.batch = batch

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` says what it would in one round."""
        return np.ndarray if self.ndim else Uncertain if hasattr(self, "se") else self.dtype.type

    @property
    def ndim(self) -> int:
        return self.values.ndim - 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def T(self) -> "Batched":
        return self._with(self.values.transpose(0, *range(self.ndim, 0, -1)))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError
        return self.values.shape[1]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.batch.vote(self.values.reshape(self.batch.size).astype(bool, copy=False)))

    def __int__(self) -> int:
        return int(self.batch.vote(np.trunc(self.values.reshape(self.batch.size))))

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            raise Unbatchable
        return _settled(self._with(np.rint(self.values).astype(np.int64)))

    def __float__(self) -> float:
        return float(self.__array__())

    def __repr__(self) -> str:
        raise Unbatchable  # each round would have a text of its own

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if (common := self.common()) is None:
            raise Unbatchable
        plain = np.array(common, dtype)
        plain.flags.writeable = bool(copy)  # a write would not reach these values
        return plain

    def common(self) -> Any:
        """The plain value, if it is the same in every round; else None."""
        live = self.batch.live
        first = self.values[live[0]]
        if (first != self.values[live[-1]]).any():
            return None
        return first if (self.batch.of_live(self.values) == first).all() else None

    def item(self) -> Any:
        return _settled(self.reshape(()).copy())

    def tolist(self) -> Any:
        return [part.tolist() for part in self] if self.ndim else self.item()

    def copy(self) -> "Batched":
        return self._with(self.values.copy("K"))

    def astype(self, dtype: Any, copy: bool = True) -> "Batched":
        return self._with(self.values.astype(dtype, copy=copy))

    def reshape(self, *shape: Any) -> "Batched":
        shape = shape[0] if isinstance(shape[0], tuple) else shape
        return self._with(self.values.reshape(self.batch.size, *shape))

    def diagonal(self) -> "Batched":
        return self._with(self.values.diagonal(0, 1, 2))

    def nonzero(self) -> Any:
        return (_places(self != 0),) if self.ndim == 1 else np.nonzero(self)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is Batched and key.common() is None:
            key = _places(key) if key.dtype == bool else key
            rounds = np.arange(self.batch.size).reshape(-1, *[1] * key.ndim)
            return self._with(self.values[rounds, key.values])
        part = self.values[_after_rounds(key)]
        return self._with(part if part.ndim > 1 else part.copy())

    def __setitem__(self, key: Any, value: Any) -> None:
        is_mask = type(key) is Batched and key.dtype == bool and key.shape == self.shape
        if is_mask and not np.ndim(value):
            np.copyto(self.values, _aligned(value, self.ndim), "unsafe", key.values)
            return
        key = _after_rounds(key)
        self.values[key] = _aligned(value, self.values[key].ndim - 1)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if any(type(arg) in (list, tuple) for arg in args):  # `[x] * flag` is not arithmetic
            raise Unbatchable
        if method == "at" or not (out is None or type(out) is Batched):
            raise Unbatchable
        if ufunc is np.matmul and method == "__call__" and out is None and not options:
            return self._with(_product(*args))
        if method != "__call__" or ufunc.signature or ufunc.nout > 1 or options:
            return _round_by_round(self.batch, getattr(ufunc, method), args, options, out)
        if out is None:
            return self._with(ufunc(*_all_aligned(args)))
        ufunc(*(_aligned(arg, out.ndim) for arg in args), out=out.values)
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _RULES:
            return _RULES[function](*args, **options)
        if function in _WRITERS:
            raise Unbatchable
        return _round_by_round(self.batch, function, args, options, options.get("out"))

    def _with(self, values: np.ndarray) -> "Batched":
        return Batched(values, self.batch)

    sum, prod, mean, min, max = map(_method, (np.sum, np.prod, np.mean, np.min, np.max))
    any, all, argmin, argmax = map(_method, (np.any, np.all, np.argmin, np.argmax))
    cumsum, clip = map(_method, (np.cumsum, np.clip))
    __iadd__, __isub__, __imul__ = map(_in_place, (np.add, np.subtract, np.multiply))
    __itruediv__, __ipow__ = map(_in_place, (np.divide, np.power))
    __iand__, __ior__ = map(_in_place, (np.bitwise_and, np.bitwise_or))
    __ifloordiv__, __imod__ = map(_in_place, (np.floor_divide, np.remainder))

    def __pow__(self, other: Any) -> Any:
        """numpy's operator has quick ways with squares and roots, which its function may lack."""
        return self._with(operator.pow(*_all_aligned((self, other))))


def as_float(number: Any) -> float:
    return _settled(number.astype(float)) if type(number) is Batched else float(number)  # type: ignore[no-any-return]


def as_array(values: Any, dtype: Any = None) -> np.ndarray:
    """`np.asarray` for an array, a number or nested lists, any of which may be batched."""
    if type(values) is Batched:
        return values.astype(dtype, copy=False) if dtype else values  # type: ignore[return-value]
    try:
        return np.asarray(values, dtype)
    except Unbatchable:
        return np.stack([as_array(part, dtype) for part in values])


def by_cell(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function that broadcasts as a ufunc does, but may not be one."""
    for arg in args:
        if type(arg) is Batched:
            return arg._with(function(*_all_aligned(args)))
    return function(*args)


def _either(plain: Callable[[float], T], at_once: Callable[[Any], Any]) -> Callable[[float], T]:
    def function(number: Any) -> Any:
        return number._with(at_once(number.values)) if type(number) is Batched else plain(number)

    return function


sqrt = _either(math.sqrt, np.sqrt)
exp = _either(math.exp, np.exp)
log1p = _either(math.log1p, np.log1p)
erfc = _either(math.erfc, np.vectorize(math.erfc, [float]))
tanh = _either(math.tanh, np.tanh)
atanh = _either(math.atanh, np.arctanh)
isfinite = _either(math.isfinite, np.isfinite)
isnan = _either(math.isnan, np.isnan)


def larger(a: float, b: float) -> float:
    return np.where(b > a, b, a) if Batched in (type(a), type(b)) else max(a, b)  # type: ignore[return-value]


def smaller(a: float, b: float) -> float:
    return np.where(b < a, b, a) if Batched in (type(a), type(b)) else min(a, b)  # type: ignore[return-value]


def uncertain(value: float, se: float, low: float, high: float) -> Uncertain:
    if Batched not in map(type, (value, se, low, high)):
        return Uncertain.of(value, se, low, high)
    number: Any = np.stack([value, se, low, high])[0]
    number.se, number.low, number.high = se, low, high
    return cast(Uncertain, number)


def look_up(table: np.ndarray, codes: Any) -> np.ndarray:
    """`table[codes]`, where the table may be plain and the codes not."""
    if type(codes) is Batched and type(table) is not Batched:
        return cast(np.ndarray, codes._with(table[codes.values]))
    return table[codes]


def has_finished(is_done: Any) -> bool:
    """`bool(is_done)`, but false until nearly all the rounds are done, so that few leave the batch.
    The loop must leave a finished round as it is."""
    if type(is_done) is Batched and is_done.batch.of_live(is_done.values).mean() < _NEARLY_ALL:
        return False
    return bool(is_done)


def in_any_round(mask: T) -> T:
    """True wherever the mask is true in some round. It selects work without a vote, so that work
    must change nothing where a round's own mask is false."""
    return mask.batch.of_live(mask.values).any(axis=0) if type(mask) is Batched else mask  # type: ignore[attr-defined, no-any-return]


def empty(shape: int | tuple[int, ...], beside: Sequence[Any]) -> np.ndarray:
    """An array into which any of those `beside` it can be written."""
    for other in beside:
        if type(other) is Batched:
            _check_size(other.batch, int(np.prod(shape)))
            return other._with(np.empty((other.batch.size, *np.atleast_1d(shape))))  # type: ignore[return-value]
    return np.empty(shape)


def _check_size(batch: Batch, cells: int) -> None:
    if batch.size * cells > _MOST_CELLS:
        raise Unbatchable


def _settled(number: Batched) -> Any:
    """A plain number where the rounds agree."""
    common = number.common()
    return number if common is None else common.item()


def _aligned(value: Any, ndim: int) -> Any:
    """A plain value that broadcasts against the `values` of a batched array of `ndim` axes."""
    if type(value) is not Batched:
        return value
    missing = ndim + 1 - value.values.ndim
    if missing < 0:
        raise Unbatchable
    return value.values[(slice(None), *[None] * missing)] if missing else value.values


def _all_aligned(args: Sequence[Any]) -> list[Any]:
    ndim = max(
        [np.ndim(arg) if type(arg) in (list, tuple) else getattr(arg, "ndim", 0) for arg in args]
    )
    return [_aligned(arg, ndim) for arg in args]


def _after_rounds(key: Any) -> tuple[Any, ...]:
    parts = [
        part if type(part) is not Batched else np.asarray(part) if part.ndim else int(part)
        for part in (key if type(key) is tuple else (key,))
    ]
    # numpy would put the axis of two lists that stand apart before that of the rounds.
    if len(parts) > 2 and any(isinstance(part, list | np.ndarray) for part in parts):
        raise Unbatchable
    return (slice(None), *parts)


def _places(mask: Batched) -> Batched:
    """Where it is true. The rounds vote on the number of places."""
    if mask.ndim != 1:
        raise Unbatchable
    count = int(mask.sum())
    return mask._with(np.argsort(~mask.values, axis=1, kind="stable")[:, :count])


def _product(a: Any, b: Any) -> np.ndarray:
    a, b = as_array(a), as_array(b)
    if not (0 < a.ndim < 3 and 0 < b.ndim < 3):
        raise Unbatchable
    _check_size((a if type(a) is Batched else b).batch, math.prod(a.shape[:-1] + b.shape[1:]))
    x, y = _aligned(a, a.ndim), _aligned(b, b.ndim)
    if a.ndim == b.ndim == 1:
        return np.vecdot(x, y)  # type: ignore[no-any-return]
    if a.ndim == 1:
        return (x[..., None, :] @ y)[..., 0, :]  # type: ignore[no-any-return]
    return (x @ y[..., None])[..., 0] if b.ndim == 1 else x @ y  # type: ignore[no-any-return]


def _round_by_round(
    batch: Batch, function: Callable[..., Any], args: Any, options: Any, out: Any = None
) -> Any:
    """Calls a function that has no rule, once a round. They vote on the shape of the result."""

    def own(value: Any, place: int) -> Any:
        if type(value) in (list, tuple):
            return type(value)(own(part, place) for part in value)
        return value.values[place] if type(value) is Batched else value

    def gathered(results: dict[int, Any]) -> Any:
        first = results[batch.live[0]]
        if isinstance(first, tuple):
            parts = ({place: r[i] for place, r in results.items()} for i in range(len(first)))
            return tuple(map(gathered, parts))
        if getattr(first, "base", None) is not None and any(
            type(arg) is Batched and np.may_share_memory(first, arg.values) for arg in args
        ):
            raise Unbatchable  # a view, which a copy cannot stand for
        batch.vote(np.array([hash(np.shape(results.get(p, 0))) for p in range(batch.size)]))
        values = np.array([results[place] for place in batch.live.tolist()])
        return Batched(values[batch.live.searchsorted(range(batch.size)) % len(values)], batch)

    def result(place: int) -> Any:
        try:
            return function(*own(args, place), **{k: own(v, place) for k, v in options.items()})
        except Exception:  # which is about one round, and must not steer the others
            raise Unbatchable from None

    if out is not None:
        raise Unbatchable
    return gathered({place: result(place) for place in batch.live.tolist()})


def _along(function: Any, default: int | None, a: Any, *axes: Any, **options: Any) -> Batched:
    """For a function that works along an axis, or with none on all the cells."""
    (axis,) = axes or [options.pop("axis", default)]
    if axis is None:
        a, axis = a.reshape(a.size), 0
    return a._with(function(a.values, axis=axis + (axis >= 0), **options))  # type: ignore[no-any-return]


def _by_cell(function: Any, *args: Any, out: Any = None, **options: Any) -> Any:
    if out is None:
        return by_cell(partial(function, **options), *args)
    return out._with(function(*(_aligned(a, out.ndim) for a in args), out=out.values, **options))


def _on_values(function: Any, a: Batched, *args: Any, **options: Any) -> Batched:
    """For a function that takes a stack of matrices, or keeps the shape."""
    try:
        return a._with(function(a.values, *args, **options))
    except np.linalg.LinAlgError:  # which is about one round, and must not steer the others
        raise Unbatchable from None


def _inverse(a: Batched) -> Batched:
    """A singular matrix is an error in its own round alone."""
    with suppress(np.linalg.LinAlgError):
        return a._with(np.linalg.inv(a.values))
    is_singular = np.linalg.slogdet(a.values).sign == 0
    if a.batch.vote(is_singular):
        raise np.linalg.LinAlgError
    return _on_values(np.linalg.inv, np.where(a._with(is_singular), np.eye(len(a)), a))  # type: ignore[arg-type, call-overload]


def _joined(function: Any, arrays: Sequence[Any], axis: int = 0) -> Batched:
    arrays = list(map(as_array, arrays))
    batch = next(a.batch for a in arrays if type(a) is Batched)
    parts = [np.broadcast_to(_aligned(a, a.ndim), (batch.size, *a.shape)) for a in arrays]
    return Batched(function(parts, axis + (axis >= 0)), batch)


def _broadcast(a: Batched, shape: Any) -> Batched:
    shape = np.broadcast_shapes(shape)
    return a._with(np.broadcast_to(_aligned(a, len(shape)), (a.batch.size, *shape)))


def _counted(codes: Any, weights: Any = None, minlength: int = 0) -> Batched:
    """`bincount`, with a range of bins for each round."""
    batch = (codes if type(codes) is Batched else weights).batch
    width = int(larger(codes.max(initial=-1) + 1, minlength))
    shape = batch.size, len(codes)
    bins = _aligned(codes, 1).clip(0, max(width - 1, 0)) + width * np.arange(batch.size)[:, None]
    weights = None if weights is None else np.broadcast_to(_aligned(weights, 1), shape).ravel()
    totals = np.bincount(bins.ravel(), weights, width * batch.size)
    return Batched(totals.reshape(batch.size, width), batch)


_REDUCTIONS = (np.sum, np.prod, np.mean, np.min, np.max, np.ptp, np.any, np.all, np.count_nonzero)
_RULES: dict[Any, Callable[..., Any]] = {
    **{f: partial(_along, f, None) for f in (*_REDUCTIONS, np.argmin, np.argmax, np.cumsum)},
    **{f: partial(_along, f, -1) for f in (np.sort, np.argsort)},
    **{f: partial(_by_cell, f) for f in (np.where, np.clip, np.round, np.nan_to_num)},
    **{f: partial(_on_values, f) for f in (np.zeros_like, np.ones_like, np.linalg.eigvalsh)},
    **{f: partial(_joined, f) for f in (np.stack, np.concatenate)},
    np.column_stack: lambda parts: np.concatenate([p.reshape(len(p), -1) for p in parts], 1),
    np.outer: lambda a, b: as_array(a).reshape(-1, 1) * as_array(b).reshape(-1),
    np.flatnonzero: lambda a: _places(a.reshape(a.size) != 0),
    np.broadcast_to: _broadcast,
    np.bincount: _counted,
    np.linalg.inv: _inverse,
    np.searchsorted: lambda a, v, *side: v._with(np.asarray(a).searchsorted(v.values, *side)),
    np.ndim: operator.attrgetter("ndim"),
    np.shape: operator.attrgetter("shape"),
}
_WRITERS = {np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal}
