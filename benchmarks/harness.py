"""Timing against a peer in the same run.

A benchmark is a module here with `comparisons()`, which yields a `Comparison` for each job.
"""

import os
import resource
import time
from collections.abc import Callable
from typing import NamedTuple

# The peers are installed compiled, so our own processes may keep their bytecode too.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Comparison(NamedTuple):
    job: str
    peer: str
    our_seconds: float
    peer_seconds: float
    target: float | None = None  # the least ratio of the peer's time to ours that we aim for


def _processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


IN_PROCESSOR_TIME = os.environ.get("BENCH_CLOCK") == "processor"  # for a busy machine
clock = _processor_time if IN_PROCESSOR_TIME else time.perf_counter


def seconds(work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


def race(job, peer, ours, theirs, target=None, rounds=3) -> Comparison:
    """The best of some rounds each, taken in turns so that noise falls on both alike."""
    times = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    return Comparison(job, peer, *map(min, zip(*times, strict=True)), target)
