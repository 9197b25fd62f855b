import math

import pytest

from edgematch.errors import BadInput
from edgematch.table import parse_numbers, read_table


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n007,Zoë\n",
        "sep=;\r\nID;Name\r\n007;Zoë\r\n;\r\n",
        "Staff of 2026\n\nid\tname\t\n007\tZoë\t\n",
        "id,exported\n\nid,name,room\n007,Zoë,4\n",
        '"Id" | "Name (full)"\n"007" | "Zoë"',
        "id,name,name\n007,Zoë,Zoë\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_reads_the_same_however_it_was_saved(text, encoding):
    table = read_table(text.encode(encoding), ["id"])
    assert (table.column("id"), table.column("name")) == (["007"], ["Zoë"])


def test_a_long_row_is_not_mistaken_for_one_huge_cell():
    table = read_table(b"id" + b";v" * 70_000 + b"\n7" + b";1" * 70_000, ["id"])
    assert table.column("id") == ["7"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "no header row with the columns id"),
        (b"id,name\n1,a,b\n", "line 2 has 3 values"),
        (b"id,ID\n1,2\n", "two different columns are called id"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(data, cause):
    with pytest.raises(BadInput, match=cause):
        read_table(data, ["id"]).column("id")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "-2E-3", "+7"], [1.5, -0.002, 7]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1\u202f234,5", "−3", "１２"], [1234.5, -3, 12]),
    ],
)
def test_the_decimal_mark_is_settled_from_all_the_cells(cells, values):
    assert parse_numbers(cells, range(len(cells))) == values


def test_missing_values_are_nan():
    assert all(map(math.isnan, parse_numbers(["", "n/a", "NaN"], [1, 2, 3])))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'x,y\n"1,234",5\n', "whether 1,234 has decimals or thousands"),
        (b"x;y\n1.234;950\n", "whether 1.234 has decimals or thousands"),
        (b"x;y\n0,5;1\n0.5;1\n", "line 3: x '0.5' has another decimal mark"),
        (b"x,y\n1,1\n1_0,1\n", "line 3: x '1_0' is not a number"),
    ],
)
def test_a_doubtful_number_is_refused(data, cause):
    with pytest.raises(BadInput, match=cause):
        read_table(data, ["x"]).numbers("x")


def test_units_totals_and_remarks_are_not_rows():
    table = read_table(b"n,x\n,mm\na,1\nb,2\nTotal,3\nExported by Ada\n", ["x"]).without_notes(1)
    assert (table.numbers("x"), table.lines) == ([1, 2], [3, 4])
