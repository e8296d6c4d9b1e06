"""The colours of the VS Code extension, and the names that the language server finds."""

import re

import pytest

from causalang.dsl.source import Source
from causalang.frontends.lsp.mentions import mentions
from causalang.grammar.recovery import parse_all, syntax_errors
from causalang.interpreter.check import check
from editors import textmate
from tests.snapshots.transcripts import PROGRAMS, sections


def coloured(line):
    """As TextMate goes: the earliest match wins, and then the first rule."""
    rules = [rule for rule in textmate.grammar()["patterns"] if "match" in rule]
    every = "|".join(f"({rule['match']})" for rule in rules).replace(r"|\G", "")
    return {
        m[0].strip(): rules[m.lastindex - 1]["name"].split(".")[0] for m in re.finditer(every, line)
    }


def test_a_word_is_coloured_only_where_it_is_the_language_s():
    assert coloured("data -> model; x2 -> ipw") == {"->": "keyword"}
    assert coloured('data "a#.csv"  # -> b') == {
        "data": "keyword",
        '"a#.csv"': "string",
        "# -> b": "comment",
    }
    assert coloured("estimate ATE(t, y) via ipw") == {
        "estimate": "keyword",
        "ATE": "support",
        "via": "keyword",
        "ipw": "support",
    }


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_renaming_every_declared_name_leaves_no_name_unknown(path):
    for title, text in sections(path.read_text(encoding="utf-8"), "#==")[1]:
        text = sections(text, "#--")[0]
        source = Source(text)
        if syntax_errors(source) or check(source):
            continue
        found = mentions(list(parse_all(source)))
        declared = {(m.name, m.sort) for m in found if m.standing} - {("main", "model")}
        places = {m.span[1:]: m for m in found if (m.name, m.sort) in declared}
        for (start, end), mention in sorted(places.items(), reverse=True):
            mark = "?" if mention.sort == "rule-variable" else ""
            text = f"{text[:start]}{mark}n{mention.name.encode().hex()}{text[end:]}"
        assert check(Source(text)) == [], title
