"""Runs many calls of one function: in this process, or on a Dask cluster that the user names.

Nothing here starts a cluster, and with no address nothing connects to one.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from causalang.dsl.errors import CausalError
from causalang.dsl.progress import track
from causalang.lazy import Deferred
from causalang.messages import Message, Prose

if TYPE_CHECKING:
    from concurrent import futures

    import dask
    import distributed
else:
    dask = Deferred("dask")
    distributed = Deferred("distributed")
    futures = Deferred("concurrent.futures")

A = TypeVar("A")
T = TypeVar("T")

Cluster: TypeAlias = "distributed.Client | str | None"
"""The user's own client, a scheduler's address, or None for this process."""

CONNECT_SECONDS = 10
WORKER_SECONDS = 60  # how long a cluster may have no worker at all
_TASKS_PER_THREAD = 4  # in flight, so that results do not pile up ahead of their turn
_MOST_TASKS = 200  # `spread` sends more items than this in bunches
_WORKING = Message("working")

_clients: dict[str, "distributed.Client"] = {}


def spread(
    function: Callable[[A], T], items: Iterable[A], cluster: Cluster = None, label: Prose = _WORKING
) -> list[T]:
    """The function's value for each item, in order. For a cluster, both must be picklable."""
    items = list(items)
    if cluster is None:
        return list(in_order(function, items, None, label))
    size = len(items) // _MOST_TASKS + 1
    bunches = [items[start : start + size] for start in range(0, len(items), size)]
    return [
        value
        for some in in_order(partial(_each, function), bunches, cluster, label)
        for value in some
    ]


def in_order(
    function: Callable[[Any], T],
    items: Iterable[Any],
    cluster: Cluster,
    label: Prose,
    count: int | None = None,
) -> Iterable[T]:
    """Like `spread`, but each value is handed on as its turn comes. An item may be a lazy Dask
    value, which is computed where the function runs. Items that are not a list need a `count`."""
    count = len(items) if isinstance(items, Sized) else count or 0
    if cluster is not None:
        return track(_on_cluster(function, items, client_of(cluster)), count, label)
    values = (
        _lazy_call(function, item).compute() if _is_lazy(item) else function(item) for item in items
    )
    # One item alone has no progress to show, and leaves the bar to its own loops.
    return track(values, count, label) if count > 1 else values


def client_of(cluster: Cluster) -> Any:
    """A client for a scheduler's address, or the user's own client."""
    if not isinstance(cluster, str):
        if not hasattr(cluster, "submit"):
            problem = Message(
                "the cluster must be a Dask client or an address, not a {kind}",
                kind=type(cluster).__name__,
            )
            raise CausalError("arguments", problem, Message("pass distributed.Client(...)"))
        return cluster
    if cluster not in _clients or _clients[cluster].status != "running":
        try:
            if not cluster.strip():  # Dask would start a cluster of its own
                raise ValueError(Message("the address is empty"))
            _clients[cluster] = distributed.Client(
                cluster, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except ImportError:
            hint = Message('install it with: pip install "dask[dataframe,distributed]"')
            raise CausalError("cluster", Message("a cluster needs Dask"), hint) from None
        except (OSError, ValueError) as error:
            problem = Message(
                "cannot reach a Dask scheduler at {address}: {reason}",
                address=cluster,
                reason=str(error),
            )
            hint = Message(
                "`dask scheduler` prints its address, which has the form tcp://HOST:8786"
            )
            raise CausalError("cluster", problem, hint) from None
    return _clients[cluster]


def _on_cluster(
    function: Callable[[Any], T], items: Iterable[Any], client: "distributed.Client"
) -> Iterator[T]:
    failures = (
        distributed.KilledWorker,
        futures.CancelledError,
        OSError,
        ImportError,
        RuntimeError,
    )
    running: deque[Any] = deque()
    try:
        if client.status != "running":
            raise OSError(Message("its client is closed"))
        # Sent once, and as a task rather than as data, so that it outlives any worker.
        shared = client.submit(partial(same, function), pure=False)
        window = _TASKS_PER_THREAD * max(2, sum(client.nthreads().values()))
        for item in items:
            if _is_lazy(item):
                running.append(client.compute(_lazy_call(shared, item)))
            else:
                running.append(client.submit(partial(_given, item), shared, pure=False))
            if len(running) > window:
                yield _result(running.popleft(), client)
        while running:
            yield _result(running.popleft(), client)
    except failures as error:
        problem = Message("the Dask cluster failed: {reason}", reason=str(error))
        hint = Message(
            "check the scheduler, and that each worker has causalang, the files and enough memory"
        )
        raise CausalError("cluster", problem, hint) from None
    finally:
        running.clear()  # the scheduler drops the tasks that nobody waits for


def _result(future: Any, client: "distributed.Client") -> Any:
    while True:
        try:
            return future.result(timeout=2)
        except TimeoutError:
            if future.status == "error":
                raise
            client.wait_for_workers(1, timeout=WORKER_SECONDS)


def _is_lazy(item: Any) -> bool:
    return hasattr(type(item), "__dask_graph__")


def _lazy_call(function: Any, item: Any) -> Any:
    return dask.delayed(_given)(item, function)


def same(value: T) -> T:
    return value


def _given(item: A, function: Callable[[A], T]) -> T:
    return function(item)


def _each(function: Callable[[A], T], items: list[A]) -> list[T]:
    return [function(item) for item in items]
