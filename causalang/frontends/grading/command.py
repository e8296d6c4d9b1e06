"""Marks a class, and gives the marks as text, JSON, a table, and a file for each student."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from glob import glob
from pathlib import Path
from textwrap import indent

from causalang.data import readers, writing
from causalang.dsl.errors import diagnostic
from causalang.dsl.files import require_file
from causalang.dsl.terminal import printable
from causalang.frontends.console import Console, as_json
from causalang.frontends.grading.key import Key, Point, read_key
from causalang.frontends.grading.worker import Caps, Grade, Worker
from causalang.interpreter.sandbox import Sandbox
from causalang.messages import Message, Prose


def grade_class(arguments: Namespace) -> None:
    files, console = Sandbox(), Console()
    key = read_key(arguments.key, files)
    data = arguments.data and arguments.data.absolute()
    for table in [data] if data else key.tables:
        readers.files_of(table)
        files.protect(table)
    for file in key.imports:
        require_file(file)
    names = list(_expanded(arguments.files))
    for name in filter(os.path.isfile, names):
        files.protect(Path(name))
    grades = []
    with tempfile.TemporaryDirectory(prefix="causal-", ignore_cleanup_errors=True) as scratch:
        worker = Worker(key, data, Caps(arguments.seconds, arguments.memory), scratch)
        try:
            for name in names:
                grades.append(grade := worker.mark(name))
                if arguments.json:
                    print(as_json(_record(key, grade, arguments.why)), flush=True)
                else:
                    console.say(_feedback(key, grade, arguments.why))
        finally:
            worker.stop()
    with files.transaction():
        if arguments.output:
            with files.writing(arguments.output) as draft:
                writing.write_columns(_columns(key, grades), draft)
        if arguments.feedback:
            for grade, part in zip(grades, _distinct_parts(names), strict=True):
                text = _feedback(key, grade, why=False) + "\n"
                files.write(arguments.feedback / f"{part}.txt", text.encode(errors="replace"))
    verdicts = zip(key.points.values(), *(grade.verdicts for grade in grades), strict=True)
    unearned = [point.line for point, *each in verdicts if not any(v.earned for v in each)]
    if unearned and len(grades) > 2:
        notice = Message(
            "no file earned the points on these lines of the key: {lines:list}; --why tells why",
            lines=unearned,
        )
        print(diagnostic(Message("notice"), notice, None), file=sys.stderr)


def _expanded(names: Sequence[str]) -> Iterator[str]:
    """A folder stands for its programs, and a pattern for its files, as not every shell knows."""
    for name in names:
        if os.path.isdir(name):
            yield from sorted(map(str, Path(name).rglob("*.causal"))) or [name]
        else:
            yield from ([] if os.path.lexists(name) else sorted(glob(name))) or [name]


def _distinct_parts(names: Sequence[str]) -> list[Path]:
    """Each path from the folder that holds them all, since many students may use one name."""
    paths = [Path(os.path.abspath(name)) for name in names]
    try:
        folder = os.path.commonpath([path.parent for path in paths])
    except ValueError:  # on several drives
        return [Path(path.drive.strip(":\\"), *path.parts[1:]) for path in paths]
    return [path.relative_to(folder) for path in paths]


def _label(number: int, point: Point) -> Prose:
    return f"{number}. {point.name}" if point.name else Message("Point {n}", n=number)


def _feedback(key: Key, grade: Grade, why: bool) -> str:
    total = len(key.points)
    headline = Message(
        "{file}: {score} of {total}", file=grade.file, score=grade.score, total=total
    )
    lines = [grade.error] if grade.error else []
    for number, (point, verdict) in enumerate(
        zip(key.points.values(), grade.verdicts, strict=True), 1
    ):
        if not verdict.earned:
            lines.append(str(Message("missed: {point}", point=_label(number, point))))
            lines.append(indent(verdict.why if why else verdict.feedback, "  "))
    return printable("\n".join([str(headline), *(indent(line, "  ") for line in lines if line)]))


def _record(key: Key, grade: Grade, why: bool) -> dict[str, object]:
    missed = [
        {
            "line": point.line,
            "name": point.name,
            "message": verdict.why if why else verdict.feedback,
        }
        for point, verdict in zip(key.points.values(), grade.verdicts, strict=True)
        if not verdict.earned
    ]
    return {
        "file": grade.file,
        "score": grade.score,
        "total": len(key.points),
        "failed": [miss["line"] for miss in missed],
        "feedback": missed,
        "stopped": grade.error,
    }


def _columns(key: Key, grades: Sequence[Grade]) -> dict[str, Sequence[object]]:
    columns: dict[str, Sequence[object]] = {
        "file": [printable(grade.file) for grade in grades],
        "score": [grade.score for grade in grades],
        "total": [len(key.points)] * len(grades),
    }
    for index, point in enumerate(key.points.values()):
        earned = [int(grade.verdicts[index].earned) for grade in grades]
        columns[printable(_label(index + 1, point))] = earned
    return columns | {"stopped": [(grade.error or "").partition("\n")[0] for grade in grades]}
