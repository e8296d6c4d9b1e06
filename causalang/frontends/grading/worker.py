"""Marks files in another process, which is ended when it takes too much time or memory.

The caps are kept from outside, by watching it, so they hold on every system and inside any library.
"""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import psutil

from causalang.dsl.errors import CausalError
from causalang.frontends.grading.key import Key
from causalang.frontends.grading.marking import Attempt, Progress, Step, Verdict, mark
from causalang.interpreter.dispatch import as_causal_error
from causalang.messages import Message, speaking
from causalang.messages.languages import spoken

_POLL_SECONDS = 0.02
_WAITING_FACTOR = 10  # a step that uses no processor may wait this many times its cap


class Caps(NamedTuple):
    """`seconds` of the processor serve all of a submission, and then each statement of the key."""

    seconds: float
    megabytes: float


class Grade(NamedTuple):
    file: str
    verdicts: list[Verdict]  # in the order of the key's points
    error: str | None  # the submission's own

    @property
    def score(self) -> int:
        return sum(verdict.earned for verdict in self.verdicts)


class Worker:
    """One process marks file after file, each in a new interpreter, so libraries load once."""

    def __init__(self, key: Key, data: Path | None, caps: Caps, scratch: str) -> None:
        self.key, self.caps = key, caps
        self._setup = key, data, spoken.get(), scratch
        self._running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    def mark(self, file: str) -> Grade:
        """After an overrun, the file is run again without that step."""
        verdicts: dict[int, Verdict] = {}
        overran: dict[Step, Message] = {}
        error = None
        while len(verdicts) < len(self.key.points):
            reports, cause = self._attempt(Attempt(Path(file), overran, frozenset(verdicts)))
            verdicts |= {report.number: report for report in reports if type(report) is Verdict}
            error = error or next((report for report in reports if type(report) is str), None)
            if cause is None:
                break
            self.stop()
            step = next((report for report in reversed(reports) if type(report) is Step), None)
            if step is None:
                problem = Message("the process that marks the files could not start")
                raise CausalError("system", problem, cause)
            if not (step.of_key or all(earlier.of_key for earlier in overran)):
                # Many small steps, of which no one is at fault.
                step = Step(False, step.number // 2)
            if step in overran:  # there is no way round it
                missed = (Verdict(n, False, str(cause), str(cause)) for n in self.key.points)
                verdicts = {verdict.number: verdict for verdict in missed} | verdicts
                break
            overran[step] = cause
        return Grade(file, [verdicts[number] for number in self.key.points], error)

    def stop(self) -> None:
        if self._running:
            process, pipe = self._running
            process.kill()
            process.join()
            pipe.close()
            self._running = None

    def _start(self) -> tuple[multiprocessing.process.BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, *self._setup), daemon=True)
        process.start()
        theirs.close()
        return process, ours

    def _attempt(self, attempt: Attempt) -> tuple[list[Progress], Message | None]:
        """What was reported, and the cause if it did not come to its end."""
        process, pipe = self._running = self._running or self._start()
        reports: list[Progress] = []
        try:
            watched = psutil.Process(process.pid)
            pipe.send(attempt)
            start, began = _seconds_used(watched), time.monotonic()
            looked = began
            while True:
                if pipe.poll(_POLL_SECONDS):
                    if (report := pipe.recv()) is None:
                        if watched.memory_info().rss > self.caps.megabytes * 10**6 / 2:
                            self.stop()  # or the next file would pay for what this one has left
                        return reports, None
                    reports.append(report)
                    if type(report) is Step and (report.of_key or report.number < 0):
                        start, began = _seconds_used(watched), time.monotonic()
                    if time.monotonic() - looked < _POLL_SECONDS:
                        continue
                looked = time.monotonic()
                seconds = max(_seconds_used(watched) - start, (looked - began) / _WAITING_FACTOR)
                if reports and (cause := self._overrun(seconds, watched.memory_info().rss)):
                    return reports, cause
        except (EOFError, OSError, psutil.Error):
            return reports, Message("this ended the process that ran it")

    def _overrun(self, seconds: float, memory: int) -> Message | None:
        if seconds > self.caps.seconds:
            return Message("this takes more than {n:g} seconds", n=self.caps.seconds)
        if memory > self.caps.megabytes * 10**6:
            return Message("this takes more than {n:,.0f} MB of memory", n=self.caps.megabytes)
        return None


def _seconds_used(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def _serve(pipe: Connection, key: Key, data: Path | None, language: str, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the command's to answer
    tempfile.tempdir = scratch  # which the command removes, however this process ends
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads use up the cap
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with speaking(language):
        while True:
            try:
                attempt = pipe.recv()
            except EOFError:
                return
            try:
                for report in mark(attempt, key, data):
                    pipe.send(report)
            except Exception as error:  # the file is run again without that step
                pipe.send(str(as_causal_error(error)))
                return
            pipe.send(None)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
