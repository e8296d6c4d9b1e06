"""A frame, files read in blocks and a real local cluster all give the same answers."""

import os
import socket
from functools import partial

import dask.dataframe
import distributed
import numpy as np
import pytest

from causalang import CausalError, Interpreter
from causalang.data import arrow, delimited, readers, streaming
from causalang.data import cluster as cluster_module
from causalang.data.cluster import spread
from causalang.dsl.progress import watcher
from causalang.estimation import standard_order
from tests.data.study import GRAPH, contents, listed, save, statement, study, table, values
from tests.support import ROOT, causal, error_of, json_lines, last

MODEL = GRAPH + "z -> t\nbefore -> y\ncoin -> y\nbind y = y / 10\nkeep age > 24\n"
QUESTIONS = [
    "estimate ATE(coin, y) via difference",
    "estimate ATE(t, y) via ipw",
    "estimate ATT(t, y) via regression",
    "estimate ATE(t, y) via aipw with cluster = shop",
    "estimate ATE(t, y | town) via ipw",
    "estimate ATE(coin, y) via cuped with before = before",
    "estimate ATE(t, y + abs(age - 40) * before)",  # needs terms
    "estimate ATE(t, y) via iv",
    "estimate ATT(t, y) via matching",
    "estimate E[y | t = 1] / E[y | t = 0]",
    "balance(t, y)",
    "describe",
]


def logs():
    """Sorted, so that no file has all the levels and the first has no kept row."""
    frame, random = study(3000), np.random.default_rng(3)
    return frame.assign(
        z=frame.t + random.normal(size=3000),
        before=random.normal(size=3000),
        coin=random.integers(0, 2, 3000),
        shop=[f"shop {number}" for number in random.integers(0, 60, 3000)],
    ).sort_values(["age", "town"], ignore_index=True)


FRAME = logs()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs [2024]") / "logs [2024]"
    folder.mkdir()
    for number, (start, stop) in enumerate([(0, 20), (20, 20), (20, 1400), (1400, 3000)]):
        part = FRAME[start:stop] if number != 2 else FRAME[start:stop].iloc[:, ::-1]
        part.to_parquet(folder / f"{number}.parquet", row_group_size=500)
        part.to_csv(folder / f"{number}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        with (
            distributed.LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            ) as cluster,
            distributed.Client(cluster, set_as_default=False) as client,
        ):
            yield client


def numbers_in(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers_in(part)]
    return [value] if isinstance(value, int | float) else []


def answers(program="", questions=QUESTIONS, **setup):
    found = Interpreter(**setup).run(program + MODEL + "\n".join(questions))
    return numbers_in([answer.to_dict() | {"line": None} for answer in found])


def as_on_a_frame(questions=QUESTIONS):
    return pytest.approx(answers("", questions, data=FRAME), rel=1e-6, abs=1e-9)


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize("pattern", ["*.parquet", "?.csv"])
def test_files_in_blocks(pattern, folder):
    assert table(statement(folder / pattern)).streamed
    assert answers(statement(folder / pattern)) == as_on_a_frame()


@pytest.mark.parametrize("name", ["3.parquet", "3.csv"])
def test_a_large_file_is_read_in_blocks(name, folder, monkeypatch):
    monkeypatch.setattr(readers, "LARGEST_HELD", 1000)
    monkeypatch.setattr(arrow, "_ROWS_IN_A_PART", 600)
    found = table(statement(folder / name))
    assert found.streamed and contents(found, FRAME) == listed(FRAME[1400:])
    assert found.head(["age"], 3)["age"].tolist() == FRAME.age[1400:1403].tolist()


@pytest.mark.parametrize(("room", "parses"), [(10**9, 4), (0, 12)])
def test_text_is_parsed_once_if_there_is_room(room, parses, folder, monkeypatch):
    found, opened, read = table(statement(folder / "*.csv")), [], delimited.read_delimited
    monkeypatch.setattr(streaming, "MAX_SCRATCH_BYTES", room)
    monkeypatch.setattr(delimited, "read_delimited", lambda *how: opened.append(1) or read(*how))
    assert found.sum(lambda block: block["age"].sum(), ["age"]) == FRAME.age.sum()
    assert len(opened) == parses


def test_a_dask_frame_with_no_cluster_connects_to_nothing(monkeypatch):
    def refuse(*arguments):
        raise AssertionError("a socket was used")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket.socket, "bind", refuse)
    some = QUESTIONS[1:2] + QUESTIONS[-1:]
    assert answers("", some, data=dask.dataframe.from_pandas(FRAME, 3)) == as_on_a_frame(some)


def test_a_column_is_read_one_way_in_all_files(tmp_path):
    save(tmp_path, "x,ok,n\n1,yes,1\n2,yes,2\n1,yes,1\n", "a.csv")
    save(tmp_path, "N;OK;X\n1;No;3+\n1;NA;3+\n5;no;3+\n", "b.csv")
    found = table(statement(tmp_path / "*.csv", "counts = n"))
    assert values(found, "x") == ["1", "2", "1", "3+", "3+", "3+"]
    assert values(found, "ok") == [1, 1, 1, 0, None, 0] and found.size == 11


@pytest.mark.parametrize(
    ("second", "rest", "said"),
    [
        ("x\n3\noops\n", "describe(x)", '"oops" in row 3 of b.csv'),
        ("y\n3\n", "describe(x)", "b.csv has no column x"),
        ("x\n0\n", "bind l = log(x)\ndescribe", "row 2 of b.csv"),
        ("x\n3\n", "keep x > 5\ndescribe", "no row"),
        ("x\n3\n", "keep x\ndescribe", "not true or false"),
        ("x\n3\n", "keep y > 5", "no column y"),
    ],
)
def test_errors_name_the_file(second, rest, said, tmp_path):
    save(tmp_path, "x\n1\n2\n", "a.csv")
    save(tmp_path, second, "b.csv")
    assert said in error_of(statement(tmp_path / "*.csv") + rest).message


def test_residuals_of_files_in_blocks(folder):
    rest = "keep age > 30\nbind r = residual(y ~ age + town)\nkeep t = 1"
    ours, theirs = table(statement(folder / "*.parquet") + rest), table(rest, data=FRAME)
    np.testing.assert_allclose(ours.read(["r"])["r"], theirs.read(["r"])["r"])


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    found = table(statement(tmp_path / "*.parquet") + "describe")
    FRAME[:9].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(CausalError, match="has changed"):
        found.sum(len, ["age"])


def test_matched_files_count_once_and_are_not_written_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.csv").symlink_to(save(tmp_path, "x\n1\n2\n"))
    assert table('data "*.csv"').size == 2
    assert error_of('data "*.csv"\nexport("table.csv")').code == "forbidden-path"


def test_all_rows_at_once_are_refused_when_they_will_not_fit(folder, monkeypatch):
    monkeypatch.setattr(streaming, "memory_bytes", lambda: 10_000)
    program = statement(folder / "*.parquet") + GRAPH + "estimate ATE(t, y) via "
    assert "will not fit" in error_of(program + "matching").message
    assert last(program + "ipw").n == 2999


def test_progress_is_reported(folder):
    totals = []
    token = watcher.set(lambda steps, total, label: totals.append(total) or steps)
    try:
        last(statement(folder / "*.parquet") + "describe(y)")
    finally:
        watcher.reset(token)
    assert set(totals) == {4}


def test_files_on_a_cluster(folder, client):
    before = tasks_run(client)
    some = [QUESTIONS[3], *QUESTIONS[-2:]]
    assert answers(statement(folder / "*.parquet"), some, client=client) == as_on_a_frame(some)
    assert tasks_run(client) > before


def test_a_dask_frame_on_a_cluster(client):
    before, some = tasks_run(client), QUESTIONS[:1]
    frame = dask.dataframe.from_pandas(FRAME, 3)
    assert answers("", some, data=frame, client=client) == as_on_a_frame(some)
    assert tasks_run(client) > before


def test_the_command_takes_a_schedulers_address(folder, client, tmp_path):
    before, some = tasks_run(client), QUESTIONS[1:2]
    model = save(tmp_path, statement(folder / "*.parquet") + MODEL + some[0], "m.causal")
    (answer,) = json_lines(causal("run", model, "--json", "--scheduler", client.scheduler.address))
    assert numbers_in(answer | {"line": None}) == as_on_a_frame(some)
    assert tasks_run(client) > before


@pytest.mark.parametrize(
    "program",
    [
        "x ~ Normal(0, 1)\nsimulate 50\nrepeat 30: estimate E[x]",
        GRAPH + "estimate ATE(t, y) via ipw with bootstrap = 100",
    ],
)
def test_repeats_on_a_cluster(program, client):
    before = tasks_run(client)
    there, here = (last(program, data=study(), client=where).to_dict() for where in (client, None))
    assert numbers_in(there) == pytest.approx(numbers_in(here)) and tasks_run(client) > before


def test_a_bootstrap_of_rows_on_disk_sums_on_the_cluster(client, monkeypatch):
    monkeypatch.setattr(standard_order, "MOST_SORTED", 10)
    before, program = tasks_run(client), GRAPH + "estimate E[y] with bootstrap = 100"
    there, here = (last(program, data=study(), client=where) for where in (client, None))
    assert there.se == pytest.approx(here.se) and tasks_run(client) > before


def test_an_error_on_a_worker_keeps_its_place(folder, client):
    error = error_of(
        statement(folder / "*.parquet") + "bind l = log(t)\ndescribe(l)", client=client
    )
    assert (error.code, error.line) == ("not-finite", 2) and "of 0.parquet" in error.message


def test_values_come_back_in_order(client):
    assert spread(str, [(n, "a") for n in range(450)], client) == [
        str((n, "a")) for n in range(450)
    ]


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", ""):
            with pytest.raises(CausalError, match="cannot reach"):
                spread(str, [1], address)


def sum_and_stop_once(mark, block):
    if block.label == "3.parquet" and not mark.exists():
        mark.touch()
        os._exit(1)  # the worker that runs this ends itself, with its task unfinished
    return block["age"].sum(), len(block)


def test_a_worker_that_stops_midway_changes_nothing(folder, client, tmp_path):
    found = table(statement(folder / "*.parquet"), client=client)
    total = found.sum(partial(sum_and_stop_once, tmp_path / "stopped"), ["age"])
    assert (tmp_path / "stopped").exists() and total == (FRAME.age.sum(), len(FRAME))
