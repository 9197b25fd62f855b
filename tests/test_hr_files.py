"""Reading HR files as they are really saved, and planning an import, with no daemon."""

import io
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch.errors import BadInput
from edgematch.site.columns import Layout
from edgematch.site.dates import read_date
from edgematch.site.details import check_groups
from edgematch.site.importing import plan_import
from edgematch.site.roster import Listed, read_roster, write_roster
from edgematch.v1.admin_pb2 import Person

STAFF = [
    Listed("007", "Zoë Müller", ("Health, Safety",), "2027-02-01", ""),
    Listed("012", "Ada O'Neil", ("Sales",), "2027-03-04", "2027-12-31"),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("hr") / "staff"

    def reading(content, **layout):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_roster(path, Layout(**layout))

    return reading


def listed(roster):
    assert roster.problems == []
    return list(roster.people.values())


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        'ID,Name,Department,Start date,End date\n007,Zoë Müller,"Health, Safety",2027-02-01,\n'
        "012,Ada O'Neil,Sales,2027-03-04 00:00:00,2027-12-31\nTotal,2\n",
        "Staff by ID;;;;\r\n\r\nPERSONALNUMMER;Name;Vorname;abteilung;Eintritt;Austritt\r\n;;;;\r\n"
        "007;Müller;Zoë;Health, Safety;01.02.2027;-\r\n\r\n"
        "PERSONALNUMMER;Name;Vorname;abteilung;Eintritt;Austritt\r\n"
        " 012 ;O'Neil;Ada;Sales;4.3.27;31.12.2027\r\n\r\nExported on 1 March 2027\r\n-----\r\n",
        "Last name\tFirst name\tEmployee No.\tTeam\tHire date\tContract end\tTermination date\n"
        'Müller\tZoë\t="007"\tHealth, Safety\t2/1/2027\tn/a\t\n'
        "O'Neil\tAda\t012\tSales\tMarch 4, 2027\t30-Jun-28\t12/31/2027 12:00 AM\n",
    ],
)
def test_a_file_as_really_saved_reads_like_a_clean_one(read, text, encoding):
    assert listed(read(text.encode(encoding))) == STAFF


def test_a_workbook_reads_as_it_shows(read):
    book = openpyxl.Workbook()
    book.active.append(["Ask HR about this file"])
    sheet = book.create_sheet("Staff")
    for row in (
        ["Staff list"],
        [],
        [None, "ID", "Name", "Department", "Start\ndate", "End date"],
        [None, 7, "Zoë\nMüller", "Health, Safety", datetime.fromisoformat("2027-02-01"), None, "a remark"],
        [None, 12.0, "Ada\xa0O'Neil", "Sales", "4 March 2027", datetime.fromisoformat("2027-12-31")],
        [None, 5, "=Bob", "A\nB"],
        [None, 1234567, "Cy", "#N/A"],
    ):
        sheet.append(row)
    sheet["C6"].data_type = "s"
    for cell, number_format in {"B4": "000", "B5": "000", "B6": r'"E"\-0000', "B7": "#,##0"}.items():
        sheet[cell].number_format = number_format
    roster = read(saved(book))
    assert list(roster.people.values()) == [*STAFF, Listed("E-0005", "=Bob", ("A", "B"), "", "")]
    assert roster.problems == [(7, "1234567", "Department: #N/A is a spreadsheet's error, not a value")]

    book.copy_worksheet(sheet).title = "Leavers"
    with pytest.raises(BadInput, match=r"several sheets list people \(Staff, Leavers\).*--sheet"):
        read(saved(book))
    assert len(read(saved(book), sheet="staff").people) == 3


def test_columns_can_be_named_and_others_are_reported(read):
    text = "Badge,Who,Unit,Site,Ends,Email\n1,Ada,Sales,Oslo,2027-01-31,a@example.org\n"
    roster = read(text, id="badge", name=["who"], groups=["Unit", "Site"], valid_until=[""])
    assert (listed(roster), roster.unread) == ([Listed("1", "Ada", ("Oslo", "Sales"))], ["Ends", "Email"])
    with pytest.raises(BadInput, match="no column is called 'Units'; did you mean 'Unit'"):
        read(text, id="Badge", groups=["Units"])


def test_the_order_of_a_date_is_never_guessed(read):
    def last_days(title, *cells, **layout):
        text = f"ID,{title}\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
        return [each.valid_until for each in listed(read(text, **layout))]

    assert last_days("End", "01/02/2027", "13/02/2027") == ["2027-02-01", "2027-02-13"]
    assert last_days("End", "01/02/2027", "02/13/2027") == ["2027-01-02", "2027-02-13"]
    assert last_days("End", "05/05/2027") == ["2027-05-05"]
    assert last_days("End (MM/DD/YYYY)", "01/02/2027") == ["2027-01-02"]
    assert last_days("End", "01.02.2027", date_order="dmy") == ["2027-02-01"]
    with pytest.raises(BadInput, match=r"01/02/2027 in row 3 is ambiguous.*--date-order dmy or mdy"):
        last_days("End", "2027-02-13", "01/02/2027")
    with pytest.raises(BadInput, match="13/02/2027 in row 2 has the day first, but 02/13/2027 in row 3"):
        last_days("End", "13/02/2027", "02/13/2027")


@pytest.mark.parametrize(
    "cell", ["20270304", "2027/3/4", "2027-03-04T00:00:00Z", "Thursday, March 4th, 2027", "4-MAR-27"]
)
def test_dates_that_can_be_read_only_one_way(cell):
    assert read_date(cell, "dmy") == read_date(cell, "mdy") == "2027-03-04"


def test_every_bad_row_is_named_with_its_cause(read):
    roster = read(
        "Title\nID,Name,Start,End\n1,Ada,,\n,Bob,,\n3,Cy,,2027-02-30\n4,Di,2027-02-02,2027-02-01\n"
        "5,Ed,,46477\n6,Flo,,\n6,Gus,,\n1,Ada,,\n7,\x1b[2J,,\n"
    )
    assert list(roster.people) == ["1"]
    assert [(row, cause[:41]) for row, _, cause in roster.problems] == [
        (4, "there is no id"),
        (5, "End: '2027-02-30' is not a date such as 2"),
        (6, "the last day, 2027-02-01, is before the f"),
        (7, "End: 46477 is a spreadsheet's day number;"),
        (9, "the id is also in row 8, with other detai"),
        (11, "a name must be UTF-8 text without control"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("ID,Name\n", "nobody below the header"),
        ("Who,Name\n1,Ada\n", "--id-column"),
        ('ID,Name,Note\n1,Ada,"5 ft\n2,Bob,\n3,Cy,\n', "quotation mark before '5 ft.* is not closed"),
        (b"\xd0\xcf\x11\xe0 and so on", r"old \.xls"),
        (b"PK\x03\x04 cut short", r"not an \.xlsx workbook"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_whole(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


letters = st.sampled_from("0=+-@'\",;| aé#") | st.characters(exclude_categories=("Cc", "Cs", "Cn", "Z"))
texts = st.text(letters, max_size=8).map(str.strip)


@pytest.mark.parametrize("workbook", [False, True])
@given(texts.filter(bool), texts, st.lists(texts, max_size=3).map(check_groups))
def test_what_is_exported_reads_back(read, workbook, subject, name, groups):
    file = io.BytesIO()
    person = Person(id=subject, name=name, groups=groups, valid_until="2027-02-01", suspended=True)
    write_roster(file, [person], workbook=workbook)
    assert listed(read(file.getvalue())) == [(subject, name, tuple(groups), "", "2027-02-01", "suspended")]


HELD = [
    *(Person(id=f"0{number}", name="Ada", groups=["Sales"]) for number in (1, 2, 3)),
    Person(id="04", suspended=True),
    Person(id="05", suspended=True, suspended_by_hand=True),
]


def test_only_columns_that_the_file_has_are_changed(read):
    plan = plan_import(read("ID,Name\n01,Ada\n02,Bea\n04,\n09,New\n"), HELD)
    assert [differences for _, differences in plan.change] == [{"name": ("Ada", "Bea")}]
    assert ([each.id for each in plan.add], plan.unchanged) == (["09"], 2)
    assert (plan.suspend, plan.resume, plan.missing, plan.stay_suspended) == ([], [], ["03"], ["04"])


def test_a_complete_list_suspends_and_resumes_but_leaves_what_was_done_by_hand(read):
    plan = plan_import(read("ID\n01\n02\n04\n05\n"), HELD, suspend_missing=True)
    assert (plan.suspend, plan.resume, plan.stay_suspended) == (["03"], ["04"], ["05"])


@pytest.mark.parametrize(("title", "yes", "no"), [("Status", "Active", "TERMINATED"), ("Active", "Y", "N")])
def test_a_leaver_who_is_still_listed_is_suspended(read, title, yes, no):
    plan = plan_import(read(f"ID,{title}\n01,{no}\n02,Part-time\n04,{yes}\n05,{yes}\n"), HELD)
    assert (plan.suspend, plan.resume, plan.stay_suspended) == (["01"], ["04"], ["05"])


@pytest.mark.parametrize(
    ("row", "suspended"), [("02,soon", ["03"]), (",2027-01-01", []), ("2,", []), ("1.23457E+11,", [])]
)
def test_nobody_who_may_be_on_a_bad_row_is_suspended(read, row, suspended):
    plan = plan_import(read(f"ID,End\n01,\n{row}\n"), HELD, suspend_missing=True)
    assert ([problem.row for problem in plan.problems], plan.add, plan.suspend) == ([3], [], suspended)


@pytest.mark.parametrize(("kept", "asks"), [(18, False), (17, True)])
def test_more_than_a_tenth_is_worth_asking(read, kept, asks):
    roster = read("ID\n" + "".join(f"{number}\n" for number in range(1, kept + 1)))
    people = [Person(id=str(number)) for number in range(1, 21)]
    assert plan_import(roster, people, suspend_missing=True).worth_asking == asks
