"""What the cells of one column are taken for."""

import random

import numpy as np
import pandas as pd
import pytest

from causalang import CausalError
from causalang.data import cells as cells_module
from causalang.data import delimited
from tests.data.study import contents, listed, save, statement, study, table, values
from tests.support import error_of


def column(folder, cells, options="", before="", after="", sep=","):
    text = f"id{sep}x\n" + "".join(f'{i}{sep}"{cell}"\n' for i, cell in enumerate(cells))
    return table(before + statement(save(folder, text), options) + after)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([0, 1, 1], "binary"),
        ([1, 2, 2], "binary"),
        ([0.5, 1.5], "binary"),
        (["a", "b"], "binary"),
        (["a", "b", "c"], "categorical"),
        ([1, 2, 3], "codes"),
        (range(10), "codes"),
        (range(11), "numeric"),
        ([1, 2, 3.5], "numeric"),
        ([0] * 300 + [1, 2], "codes"),
        ([0] * 300 + list(range(11)), "numeric"),
        ([0, -0.0, 1], "binary"),
        ([1, 2, "3+"] * 5, "categorical"),
        (["yes", "no", "maybe"] * 5, "categorical"),
        (["Yes", "None"], "binary"),
    ],
)
def test_kinds(cells, kind, tmp_path):
    assert column(tmp_path, cells).column("x").kind == kind


def test_a_declared_type_decides(tmp_path):
    assert column(tmp_path, [1, 2, 3], before="var x: numeric\n").column("x").kind == "numeric"
    many = column(tmp_path, range(30), before="var x: categorical\n").column("x")
    assert (many.kind, many.levels) == ("categorical", tuple(range(30)))
    with pytest.raises(CausalError, match="declared binary, but has 3 values"):
        column(tmp_path, [1, 2, 3], before="var x: binary\n").column("x")
    with pytest.raises(CausalError, match='"a" in row 2'):
        column(tmp_path, ["a", "b"], before="var x: numeric\n").column("x")


def test_declaring_categories_lets_a_rare_word_stand_among_numbers(tmp_path):
    with pytest.warns(UserWarning, match='"3\\+" is a level'):
        found = column(
            tmp_path, [1, 2] * 20 + ["3+"] * 3, before="var x: categorical\n", after="describe"
        )
    assert found.column("x").levels == ("1", "2", "3+")
    with pytest.raises(CausalError, match='"2x" in row 42'):
        column(tmp_path, [1, 2] * 20 + ["2x"], before="var x: categorical\n").column("x")


@pytest.mark.parametrize("word", ["NA", "None"])
def test_a_level_that_looks_missing_is_kept(word, tmp_path):
    cells = [word, "EU", "", "AS"]
    assert values(column(tmp_path, cells), "x") == [word, "EU", None, "AS"]
    assert values(column(tmp_path, cells, f'na = "{word}"'), "x") == [None, "EU", None, "AS"]


@pytest.mark.filterwarnings("ignore:.*notice")
def test_na_is_missing_in_a_file_that_marks_missing_numbers_so(tmp_path):
    path = save(tmp_path, "y,town,region\n1,north,EU\nNA,south,NA\n3,NA,AS\n4,north,EU\n")
    with pytest.warns(UserWarning, match='town is "NA" in 1 row, which is read as missing'):
        found = table(statement(path) + "describe")
    assert values(found, "town") == ["north", "south", None, "north"]
    assert values(found, "region") == ["EU", "NA", "AS", "EU"]
    assert values(table(statement(path, 'na = ""')), "town")[2] == "NA"
    assert values(table(statement(path, "na = -99")), "town")[2] is None


def test_codes_for_missing(tmp_path):
    assert values(column(tmp_path, [5, -99, "x", "-99.0", "NA"], 'na = {-99, "x"}'), "x") == [
        5,
        *[None] * 4,
    ]
    assert values(column(tmp_path, [5, -99, 3], 'na = "-99"'), "x") == [5, None, 3]
    assert values(column(tmp_path, ["a", -99, "b"], "na = -99"), "x") == ["a", None, "b"]


def test_three_digits_after_a_mark_are_never_guessed(tmp_path):
    with pytest.raises(CausalError, match="comma could mark decimals or thousands"):
        values(column(tmp_path, ["1,234", "987"]), "x")
    with pytest.raises(CausalError, match="dot could mark decimals or thousands"):
        values(column(tmp_path, ["1.234", "987"], sep=";"), "x")
    assert values(column(tmp_path, ["1.234", "987"]), "x") == [1.234, 987]
    assert values(column(tmp_path, ["1.234", "9.5"], sep=";"), "x") == [1.234, 9.5]
    assert values(column(tmp_path, ["1.234", "987"], 'thousands = "."', sep=";"), "x") == [
        1234,
        987,
    ]


@pytest.mark.parametrize(
    ("cells", "options"), [(["1,5", "2"], 'thousands = ","'), (["1.5", "2"], 'decimal = ","')]
)
def test_a_wrong_option_gives_no_other_number(cells, options, tmp_path):
    with pytest.raises(CausalError, match="row 2"):
        values(column(tmp_path, cells, options), "x")


def test_percentages_and_minus_signs(tmp_path):
    assert values(column(tmp_path, ["12.5%", "−50 %"]), "x") == [0.125, -0.5]


def test_long_identifiers_stay_apart(tmp_path):
    ids = [2**60 + i for i in range(12)]
    assert len(column(tmp_path, ids).levels("x")) == 12
    assert len(table(data=pd.DataFrame({"x": ids})).levels("x")) == 12


def test_case_among_very_many_names_is_taken_as_written(tmp_path):
    names = [f"village {i}" for i in range(300)] + ["Village 1"]
    assert len(column(tmp_path, names).levels("x")) == 301
    assert len(column(tmp_path, names, "case = merge").levels("x")) == 300
    assert column(tmp_path, ["AA", "Aa", "aa"], "case = distinct").levels("x") == ("AA", "Aa", "aa")


def test_a_level_that_looks_like_a_total_is_kept(tmp_path):
    assert values(column(tmp_path, ["Average", "Good", "Average"]), "x")[-1] == "Average"
    assert table(statement(save(tmp_path, "cut,y\n" + "Total,1\nPartial,2\n" * 4))).size == 8


def test_row_numbers_are_those_of_the_file_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 3000)
    frame = study(1000).assign(note="")
    frame.loc[500, "note"] = "two\nlines"
    text = frame.to_csv(index=False).replace("\n", "\n\n", 200)
    found = table(statement(save(tmp_path, text)))
    assert contents(found) == listed(frame.drop(columns="note"))
    assert found.read([]).rows[[0, -1]].tolist() == [3, text.count("\n")]


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(cells_module, "MAX_LEVELS", 5)
    with pytest.raises(CausalError, match="more than 5 different"):
        column(tmp_path, "abcdefg").column("x")
    assert error_of(statement(save(tmp_path, "a," * 100_001 + "\n1\n"))).code == "limit"
    assert error_of(statement(save(tmp_path, "a" * 15_000_000))).code == "limit"


@pytest.mark.filterwarnings("ignore:.*notice")
def test_damaged_files_give_an_answer_or_a_clear_error(tmp_path):
    chance = random.Random(5)
    clean = study(12).to_csv(index=False).encode()
    pieces = [
        b'"',
        b",",
        b";",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"NA",
        b"%",
        b"1e999",
        b" ",
        b"Total",
        b"",
    ]
    outcomes = set()
    for _ in range(400):
        content = bytearray(clean[: chance.choice([5, 40, None, None])])
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(content) + 1)
            content[at : at + chance.randint(0, 6)] = chance.choice(pieces)
        try:
            table(statement(save(tmp_path, bytes(content))) + "describe")
            outcomes.add("read")
        except CausalError as error:
            assert error.code != "internal", (bytes(content), error.__cause__)
            outcomes.add(error.code)
    assert {"read", "bad-row"} <= outcomes


def test_numbers_are_read_exactly(tmp_path):
    numbers = np.random.default_rng(0).standard_cauchy(500) * 10.0 ** np.arange(-250, 250)
    assert (
        values(column(tmp_path, [*numbers.tolist(), "NA"], "footer = 0"), "x")[:-1]
        == numbers.tolist()
    )


@pytest.mark.parametrize("every", [1, 2, cells_module._SPACING])
def test_a_long_column_has_its_numbers_wherever_the_words_fall(folder, every):
    numbers = np.arange(12_000) / 8
    numbers[:-1:every] = np.nan
    found = column(folder, ["NA" if np.isnan(number) else number for number in numbers])
    np.testing.assert_array_equal(found.read(["x"])["x"], numbers)
