"""The language server, in its own process, through a real client."""

import asyncio
import sys
from subprocess import PIPE

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

from causalang import Interpreter
from causalang.messages import Message, speaking

pytestmark = pytest.mark.asyncio(loop_scope="module")

COMMAND = [sys.executable, "-m", "causalang", "lsp"]
GRAPH = "age -> {smoking, cancer}\nsmoking -> cancer\n"


@pytest_lsp.fixture(scope="module", config=ClientServerConfig(server_command=COMMAND))
async def client(lsp_client: LanguageClient):
    await lsp_client.initialize_session(
        types.InitializeParams(client_capabilities("visual-studio-code"), locale="en")
    )
    yield
    await lsp_client.shutdown_session()


async def test_the_server_ends_cleanly():
    messages = [
        '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}',
        '{"jsonrpc":"2.0","id":2,"method":"shutdown"}',
        '{"jsonrpc":"2.0","method":"exit"}',
    ]
    sent = "".join(f"Content-Length: {len(text)}\r\n\r\n{text}" for text in messages)
    server = await asyncio.create_subprocess_exec(*COMMAND, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    _, errors = await server.communicate(sent.encode())
    assert (server.returncode, errors) == (0, b"")


def units(text):
    return len(text.encode("utf-16-le")) // 2


def offset(text, position):
    lines = text.split("\n")
    start = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
    return sum(len(line) + 1 for line in lines[: position.line]) + len(start)


def edited(text, edits):
    for edit in sorted(edits, key=lambda edit: offset(text, edit.range.start), reverse=True):
        start, end = offset(text, edit.range.start), offset(text, edit.range.end)
        text = text[:start] + edit.new_text + text[end:]
    return text


class Buffer:
    """An open file. `‸` in its text is the cursor."""

    def __init__(self, client, path, marked):
        self.client, self.uri, self.version = client, path.as_uri(), 1
        self.text, before = marked.replace("‸", ""), marked.partition("‸")[0].split("\n")
        self.id = types.TextDocumentIdentifier(self.uri)
        self.cursor = types.Position(len(before) - 1, units(before[-1]))
        self.at = {"text_document": self.id, "position": self.cursor}
        item = types.TextDocumentItem(self.uri, path.suffix[1:], 1, self.text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def change(self, text):
        self.text, self.version = text, self.version + 1
        self.client.diagnostics.pop(self.uri, None)
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.version, self.uri),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def under(self, where):
        return self.text[offset(self.text, where.start) : offset(self.text, where.end)]

    async def diagnostics(self):
        async with asyncio.timeout(60):
            while self.uri not in self.client.diagnostics:
                await self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        return self.client.diagnostics[self.uri]

    async def marked(self):
        return [(d.range.start.line, self.under(d.range)) for d in await self.diagnostics()]

    async def fixed(self):
        whole = types.Range(types.Position(0, 0), types.Position(self.text.count("\n"), 0))
        params = types.CodeActionParams(self.id, whole, types.CodeActionContext([]))
        actions = await self.client.text_document_code_action_async(params)
        return edited(self.text, [e for action in actions for e in action.edit.changes[self.uri]])

    async def completions(self):
        found = await self.client.text_document_completion_async(types.CompletionParams(**self.at))
        return {item.label: item for item in found.items} if found else {}

    async def hover(self):
        found = await self.client.text_document_hover_async(types.HoverParams(**self.at))
        return found and found.contents.value

    async def changes(self, name):
        params = types.RenameParams(**self.at, new_name=name)
        return (await self.client.text_document_rename_async(params)).changes

    async def renamed(self, name):
        return edited(self.text, (await self.changes(name))[self.uri])


@pytest.fixture
def edit(client, tmp_path):
    opened = []

    def open_file(text, name=None):
        opened.append(Buffer(client, tmp_path / (name or f"m{len(opened)}.causal"), text))
        return opened[-1]

    yield open_file
    for file in opened:
        client.text_document_did_close(types.DidCloseTextDocumentParams(file.id))


async def test_all_errors_as_one_types(edit):
    file = edit(GRAPH + "dsep(age, cancr)\nvar x: binry\nestimate ATE(age, cancer) via ipww\n")
    assert await file.marked() == [(2, "cancr"), (3, "binry"), (4, "ipww")]
    first = (await file.diagnostics())[0]
    assert first.code == "unknown-name"
    assert first.message == "cancr is not a variable of the model\nhint: did you mean cancer?"
    file.change(await file.fixed())
    assert await file.marked() == []


async def test_places_among_chinese_emoji_and_odd_line_ends(edit):
    file = edit("# \f \u2028\r\n`😀😀` -> 肺癌\r\ndsep（`😀😀`，肺炎）\r\n")
    assert await file.marked() == [(2, "肺炎")]
    assert await file.fixed() == file.text.replace("肺炎", "肺癌")
    file = edit("`😀` -> 𠮷田; dsep(`😀`, 𠮷‸田)")
    assert await file.renamed("吉田") == "`😀` -> 吉田; dsep(`😀`, 吉田)"


async def test_nothing_is_read_run_or_written(edit, tmp_path):
    text = GRAPH + 'data "absent.csv"\nsimulate 1e12\nexport("g.dot")\nassert dsep(age, cancer)\n'
    file = edit(text + "estimate E[‸")
    assert await file.marked() == [(6, "[")]
    assert "age" in await file.completions()
    assert list(tmp_path.iterdir()) == []


async def test_completion(edit, tmp_path):
    file = edit(GRAPH + "`😀` -> `small talk`; dsep(`😀`, sm‸)\nsmile -> age")
    found = await file.completions()
    assert list(found) == ["`small talk`", "smoking"]
    assert "dsep(`😀`, smoking)" in edited(file.text, [found["smoking"].text_edit])
    assert "ipw" in await edit(GRAPH + "estimate ATE(age, cancer) via ‸").completions()
    assert "upstream" in await edit("upstream(?a) :- edge(?a, _).\nups‸").completions()
    assert list(await edit("bind lwage = log(w)\nestimate E[lw‸").completions()) == ["lwage"]
    (tmp_path / "table.csv").touch()
    assert list(await edit('data "ta‸').completions()) == ["table.csv"]


async def test_hover_and_signature(edit, client):
    assert "dsep(X, Y | Z)" in await edit(GRAPH + "ds‸ep(age, cancer)").hover()
    assert "via ipw" in await edit(GRAPH + "estimate ATE(age, cancer) via i‸pw").hover()
    assert "smoking -> cancer" in await edit(GRAPH + "dsep(smo‸king, age)").hover()
    assert await edit("# ds‸ep").hover() is None
    params = types.SignatureHelpParams(**edit("dsep(a, ‸").at)
    (shown,) = (await client.text_document_signature_help_async(params)).signatures
    assert shown.label == "dsep(X, Y | Z)"


async def test_definition(edit, client, tmp_path):
    (tmp_path / "lib.causal").write_text("# a library\nx -> y\ny := 2 * x\n")
    for asked, place in (("dsep(‸x, y)", (1, 0)), ("dsep(x, y‸)", (2, 0))):
        params = types.DefinitionParams(**edit('include "lib.causal"\n' + asked).at)
        (found,) = await client.text_document_definition_async(params)
        assert found.uri == (tmp_path / "lib.causal").as_uri()
        assert (found.range.start.line, found.range.start.character) == place


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("‸@ -> y; y := (@) + Normal(0, sd = 1); E[y[@ = 1] | do(@ = 0)]  # sd", "sd"),
        ('‸@ -> y; estimate ATE(@, y) via ipw with adjust = {@}; t("ipw", @).', "ipw"),
        ("var ‸@: binary; estimate E[@] with level = 0.9; model level; level(@).", "level"),
        ("let ‸@ = 1; power(effect = @); simulate @ with seed = @; @ with digits = 1", "effect"),
        ("‸@(?a) :- edge(?a, up). @(?b), not @(up); remove @/1; up -> b", "up"),
        ("model ‸@; trial -> y; model other = @; use @", "trial"),
        ("p(?‸@) :- edge(?@, a). q(?a) :- p(?a).", "a"),
        ("@ ⊥ y | z; keep ‸@ > 1; P(@ = 1) = 0.5; remove @ -> y; never edge(@, _).", "x"),
    ],
)
async def test_rename_changes_the_name_and_no_word_like_it(edit, text, name):
    renamed = await edit(text.replace("@", name)).renamed("fresh")
    assert renamed == text.replace("‸", "").replace("@", "fresh")


async def test_rename_keeps_the_answers(edit):
    text = GRAPH + "backdoor(smoking, cancer | ‸age)\ndsep(age, cancer | smoking)"
    for name in ("Age (years)", "not", "data"):
        renamed = await edit(text).renamed(name)
        assert [answer.value for answer in Interpreter().run(renamed)] == [True, False]


@pytest.mark.parametrize(
    ("text", "name", "why"),
    [
        ("‸a -> b", "b", "in use already"),
        ("‸a -> b", "true", "in use already"),
        ("‸a -> b", " ", "cannot be a name"),
        ("‸a -> b\ndsep(a, ", "c", "line 2"),
        ("a -> b; ds‸ep(a, b)", "c", "program's own"),
        ("‸up(?a) :- edge(?a, _).", "ancestor", "in use already"),
    ],
)
async def test_rename_refuses(edit, text, name, why):
    with pytest.raises(JsonRpcException, match=why):
        await edit(text).renamed(name)


async def test_rename_across_include_in_both_directions(edit, client, tmp_path):
    texts = {
        "lib.causal": "age -> y\n",
        "main.causal": 'include "lib.causal"\ndata "t.csv"\ndsep(age, y)\n',
        "sub/notes.md": '```causal\ninclude "../lib.causal"\nparents(age)\n```\n',
        "apart.causal": 'include "empty.causal"\nage -> z\n',
        "empty.causal": "",
    }
    (tmp_path / "sub").mkdir()
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for start in ("lib.causal", "main.causal"):
        changes = await edit(texts[start].replace("age", "‸age"), start).changes("years")
        found = {to_fs_path(uri): edits for uri, edits in changes.items()}
        for name, text in texts.items():
            after = edited(text, found.get(str(tmp_path / name), []))
            assert after == (text if name == "apart.causal" else text.replace("age", "years"))
    assert "bind years = age" in client.messages[-1].message


async def test_an_unsaved_change_reaches_the_files_that_include_it(edit, client):
    library = edit("a -> b", "lib.causal")
    await library.diagnostics()  # or its check would report on the other file a second time
    main = edit('include "lib.causal"\ndsep(a, b)')
    assert await main.marked() == []
    del client.diagnostics[main.uri]
    library.change("a -> c")
    assert await main.marked() == [(1, "b")]


NOTES = """# 😀 age is prose

```causal
age -> cancer
```

> - 😀 It is `{causal} dsep(age, cancr)`, 😀 or `{causal} dsep(‸age, cancer)`.
>
>   ```causal solution
>   backdor(age, cancer)
>   ```

```causal fails
dsep(age, nothing)
```

```python
age -> ->
```
"""


async def test_notes(edit):
    file = edit(NOTES, "notes.md")
    assert await file.marked() == [(6, "cancr"), (9, "backdor")]
    assert await file.fixed() == file.text.replace("cancr", "cancer").replace("dor", "door")
    assert await file.renamed("x") == file.text.replace("(age", "(x").replace("age -> c", "x -> c")
    assert "cancer" in await file.completions()
    assert await edit("An ‸age\n```causal\nage -> y\n```", "prose.md").completions() == {}
    assert "dsep" in await edit("```causal\n‸\n```", "empty.md").completions()
    assert await edit("```causal hid\na -> b\n```", "mark.md").marked() == [(0, "```causal hid")]


async def test_prose_is_in_the_language_of_the_notes(edit):
    (found,) = await edit("---\nlang: zh\n---\n```causal\nuse x\n```", "zh.md").diagnostics()
    with speaking("zh"):
        assert found.message.startswith(str(Message("there is no model {name:name}", name="x")))


async def test_the_graph_of_the_model_at_the_cursor(edit, client, tmp_path):
    async def graph(file):
        params = types.ExecuteCommandParams("causal.graph", [file.uri, file.cursor.line])
        return await client.workspace_execute_command_async(params)

    text = 'rain ~ Bernoulli(0.2)‸\nwet := rain\nexport("g.dot")\nmodel other\nsun -> dry'
    svg = (await graph(edit(text)))["svg"]
    assert "wet" in svg and "sun" not in svg
    assert "cycle" in (await graph(edit("a -> b -> a")))["error"]
    assert list(tmp_path.iterdir()) == []
