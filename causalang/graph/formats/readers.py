"""Which reader a graph file needs: its ending tells, or in a .txt file, how it starts."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from causalang.dsl.errors import CausalError
from causalang.dsl.files import CHECK_THE_FILE, decode_source, is_binary, read_stream, require_file
from causalang.dsl.source import Source
from causalang.graph.formats.dagitty import read_dagitty
from causalang.graph.formats.dot import read_dot
from causalang.graph.formats.draft import Draft
from causalang.graph.formats.listings import read_bnlearn, read_tetrad
from causalang.graph.formats.mermaid import read_mermaid
from causalang.graph.formats.networks import read_gml, read_graphml
from causalang.messages import Message

ENDINGS = {
    ".dagitty": "dagitty",
    ".dot": "dot",
    ".gv": "dot",
    ".mmd": "mermaid",
    ".mermaid": "mermaid",
    ".gml": "gml",
    ".graphml": "graphml",
    ".bif": "bif",
    ".txt": None,
}
_READERS = {
    "dagitty": read_dagitty,
    "dot": read_dot,
    "mermaid": read_mermaid,
    "gml": read_gml,
    "graphml": read_graphml,
    "tetrad": read_tetrad,
    "bnlearn": read_bnlearn,
}
_OPENING = re.compile(
    r"""^[ \t]*+(?:
      (?P<tetrad>Graph\ Nodes:)
    | (?P<dagitty>(?:dag|pdag|mag|pag)\b[^\n{>]*+\s*+\{)
    | (?P<dot>(?i:strict\s++)?(?i:(?:di)?graph)\b[^\n{>\[]*+\s*+\{)
    | (?P<bif>network\b[^\n{>]*+\s*+\{)
    | (?P<gml>graph\s*+\[\s*+\w++\s*+[^=])
    | (?P<mermaid>(?:flowchart|graph)\b(?![ \t]*+[\[<-][^\n]))
    | (?P<graphml><\?xml|<graphml)
    | (?P<bnlearn>\A\s*+["']?\[)
    )""",
    re.MULTILINE | re.VERBOSE,
)


def plain_name(written: str) -> str:
    """A gzipped file has the format that the rest of its name tells."""
    return re.sub(r"(?i)\.gz$", "", written)


def read_text(path: Path) -> Source:
    require_file(path)
    packed = plain_name(path.name) != path.name
    opened = cast(Callable[[], BinaryIO], partial(gzip.open if packed else open, path, "rb"))
    try:
        if is_binary(opened):
            message = Message("{file} is not a text file", file=path.name)
            raise CausalError("unreadable-file", message, Message("check that it is the right one"))
        with opened() as file:
            return decode_source(read_stream(file, str(path)), str(path), path.parent)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or str(error)
        message = Message("cannot read {file}: {reason}", file=path.name, reason=reason)
        raise CausalError("unreadable-file", message, CHECK_THE_FILE) from None


def format_of(source: Source, ending: str) -> str:
    """Only dagitty's code may have no opening word."""
    if named := ENDINGS[ending]:
        return named
    opening = _OPENING.search(source.text)
    return (opening and opening.lastgroup) or "dagitty"


def read_graph(source: Source, form: str) -> Draft:
    """For any format but "bif", which is more than a graph."""
    return _READERS[form](Source(unicodedata.normalize("NFC", source.text), source.name))
