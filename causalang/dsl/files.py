"""Reading text files, with errors that say what to do, and naming files."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, BinaryIO

from causalang.dsl.errors import CausalError
from causalang.dsl.source import Source, Span
from causalang.dsl.spelling import closest
from causalang.lazy import Deferred
from causalang.messages import Message, Prose

hashlib = Deferred("hashlib")

MAX_TEXT_BYTES = 50_000_000
_NOTES_ENDINGS = (".md", ".markdown", ".qmd", ".rmd")
CHECK_THE_FILE = Message(
    "check that the file is whole and readable, and that its ending names its format"
)
_HEAD_BYTES = 4096
_SIGNATURES = (b"%PDF", b"\x89PNG", b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ")


def names_notes(name: str) -> bool:
    """Whether a file of this name is Markdown, with its code in blocks."""
    return name.lower().endswith(_NOTES_ENDINGS)


def require_file(path: Path) -> None:
    """Refuses anything but an ordinary file: a device or a pipe could be read for ever."""
    if os.path.isfile(path):
        return
    if os.path.exists(path):
        raise CausalError(
            "missing-file",
            Message("{path} is not an ordinary file", path=path),
            Message("name a file"),
        )
    near = None
    with suppress(OSError, ValueError):
        names = os.listdir(path.parent)
        twins = (name for name in names if Path(name).stem == path.stem)  # with another ending
        near = closest(path.name, names) or min(twins, default=None)
    hint = (
        Message('did you mean "{near}"?', near=near)
        if near
        else Message("a path starts from the folder of the file that names it")
    )
    raise CausalError("missing-file", Message("there is no file {path}", path=path), hint)


def read_source(path: Path) -> Source:
    """A model, a document or a graph file."""
    return decode_source(read_bytes(path), str(path), path.parent)


def read_bytes(path: Path) -> bytes:
    require_file(path)
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        message = Message("cannot read {path}: {cause}", path=path, cause=error.strerror)
        raise CausalError("unreadable-file", message, Message("check its permissions")) from None


def read_stream(stream: BinaryIO, name: Prose) -> bytes:
    content = stream.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        message = Message(
            "{name} is larger than {most} MB", name=name, most=MAX_TEXT_BYTES // 10**6
        )
        raise CausalError(
            "limit", message, Message("a table is read with `data`; split anything else")
        )
    return content


def decode_source(content: bytes, name: str, folder: Path | None = None) -> Source:
    try:
        return Source(content.decode("utf-8-sig"), name, folder)
    except UnicodeDecodeError as error:
        readable = Source(error.object[: error.start].decode() + "\ufffd", name)
        place = Span(readable, len(readable.text) - 1, len(readable.text))
        hint = Message("save it as UTF-8; Notepad and most editors offer that under Save As")
        raise CausalError(
            "encoding", Message("{name} is not UTF-8 text", name=name), hint, place
        ) from None


def is_binary(open_file: Callable[[], IO[bytes]]) -> bool:
    """Tells a file that is no text from a text in another encoding, so that the advice fits."""
    with open_file() as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):  # UTF-16 or UTF-32
        return False
    controls = len(re.findall(rb"[\x02-\x06\x0e-\x19]", head))
    padded = re.match(rb"[^\n]*\0{4}", head.rstrip(b"\0") or head)
    return bool(padded or controls > 3 + len(head) / 100 or head.startswith(_SIGNATURES))


def path_from(folder: Path, path: Path) -> Path:
    """How a file in `folder` names `path`: in full, if that is on another of Windows's drives."""
    place = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(place, folder.resolve()))
    except ValueError:
        return place


def name_by_content(content: bytes, ending: str) -> str:
    """A file name that only the same content gets, so that writing it destroys nothing."""
    return hashlib.sha256(content).hexdigest()[:12] + ending
