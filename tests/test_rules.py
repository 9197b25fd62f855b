"""The rules file and what it decides, with no daemon."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch import times
from edgematch.decision.rules import in_scope, overnight, rule_on, scope_of
from edgematch.errors import BadInput
from edgematch.site.explain import site_time
from edgematch.site.hours import format_hours, parse_hours
from edgematch.site.rule_file import read_rules
from edgematch.site.rule_review import Review
from edgematch.site.rule_text import difference, format_rules
from edgematch.v1.admin_pb2 import Person
from edgematch.v1.state_pb2 import Rules, Subject

RULES = """
[sites.berlin]
time_zone = "Europe/Berlin"
edges = ["gate", "lab"]
holidays = [2027-03-26]
require.lab = ["signature", "face"]

[sites.chicago]
time_zone = "America/Chicago"
edges = ["dock"]

[schedules.days]
hours = "Mon-Fri 07:00-19:00"

[schedules.nights]
hours = ["daily 22:00-06:00"]

[grants.office]
groups = ["Büro"]
sites = ["berlin", "chicago"]
schedule = "days"

[grants.night-shift]
groups = "Night"
edges = ["gate", "dock"]
schedule = "nights"

[grants.guards]
groups = ["Security"]
sites = ["berlin"]
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rules.toml"

    def reading(text=RULES):
        path.write_bytes(text.encode())
        return read_rules(path)

    return reading


def moment(text):
    return times.from_datetime(datetime.fromisoformat(text))


def refusal(rules, group, edge, at, **dates):
    return rule_on(rules, edge, Subject(groups=[group], **dates), at and moment(at)).refusal


@pytest.mark.parametrize(
    ("group", "edge", "at", "expected"),
    [
        ("Büro", "gate", "2027-03-01T06:59:59+01:00", "outside_schedule"),
        ("Büro", "gate", "2027-03-01T07:00+01:00", None),
        ("BU\u0308RO", "gate", "2027-03-01T18:59:59+01:00", None),
        ("Büro", "gate", "2027-03-01T19:00+01:00", "outside_schedule"),
        ("Büro", "gate", "2027-03-06T12:00+01:00", "outside_schedule"),
        # One moment, two sites.
        ("Büro", "dock", "2027-03-01T07:00+01:00", "outside_schedule"),
        ("Büro", "dock", "2027-03-01T19:00+01:00", None),
        # A holiday is the site's own, and a shift belongs to the day on which it starts.
        ("Büro", "gate", "2027-03-26T12:00+01:00", "outside_schedule"),
        ("Büro", "dock", "2027-03-26T12:00-05:00", None),
        ("Night", "gate", "2027-03-26T05:00+01:00", None),
        ("Night", "gate", "2027-03-26T23:00+01:00", "outside_schedule"),
        ("Night", "gate", "2027-03-27T05:00+01:00", "outside_schedule"),
        ("Security", "gate", "2027-03-26T12:00+01:00", None),
        # From Sunday into Monday.
        ("Night", "gate", "2027-03-08T05:59+01:00", None),
        ("Night", "lab", "2027-03-08T05:59+01:00", "not_permitted"),
        ("Security", "dock", "2027-03-01T12:00Z", "not_permitted"),
        ("Security", "unlisted", "2027-03-01T12:00Z", "not_permitted"),
        # The clock is known to be wrong.
        ("Büro", "gate", None, "clock_wrong"),
        ("Security", "gate", None, None),
        ("Visitor", "gate", None, "not_permitted"),
    ],
)
def test_who_may_pass_where_and_when(read, group, edge, at, expected):
    assert refusal(read(), group, edge, at) == expected


@pytest.mark.parametrize(
    ("edge", "first", "hours"),
    [
        ("gate", "2027-03-27T21:00Z", 7),
        ("gate", "2027-10-30T20:00Z", 9),
        ("dock", "2027-03-14T04:00Z", 7),
        ("dock", "2027-11-07T03:00Z", 9),
    ],
)
def test_a_night_is_as_long_as_the_clocks_make_it(read, edge, first, hours):
    rules, start = read(), datetime.fromisoformat(first)
    minutes = range(-120, 12 * 60)
    opened = [m for m in minutes if not refusal(rules, "Night", edge, str(start + timedelta(minutes=m)))]
    assert opened == list(range(hours * 60))


def test_a_schedule_can_run_on_holidays(read):
    rules = read(RULES.replace("[schedules.days]", "[schedules.days]\non_holidays = true"))
    assert refusal(rules, "Büro", "gate", "2027-03-26T12:00+01:00") is None


def test_validity_dates_are_whole_days_at_the_site(read):
    rules, dates = read(), {"valid_from": "2027-03-01", "valid_until": "2027-03-31"}
    assert refusal(rules, "Security", "gate", "2027-02-28T23:59+01:00", **dates) == "outside_validity"
    assert refusal(rules, "Security", "gate", "2027-03-01T00:00+01:00", **dates) is None
    assert refusal(rules, "Night", "dock", "2027-03-31T23:59-05:00", **dates) is None
    assert refusal(rules, "Night", "gate", "2027-04-01T00:00+02:00", **dates) == "outside_validity"
    assert refusal(rules, "Security", "gate", None, **dates) == "clock_wrong"
    assert refusal(Rules(admit_everyone=True), "", "gate", "2027-04-01T00:00Z", **dates) == "outside_validity"


def test_no_rules_admit_everyone_and_an_empty_message_nobody():
    assert refusal(Rules(admit_everyone=True), "", "gate", None) is None
    assert refusal(Rules(), "", "gate", "2027-03-01T12:00Z") == "not_permitted"


def test_an_edge_holds_exactly_those_whom_it_could_admit(read):
    rules, start = read(), datetime(2027, 3, 1, tzinfo=UTC)
    for edge in ("gate", "lab", "dock", "unlisted"):
        for group in ("büro", "Night", "Security", "Visitor"):
            ever = any(not refusal(rules, group, edge, str(start + timedelta(hours=h))) for h in range(24))
            assert in_scope(scope_of(rules, edge), [group]) == ever


def test_a_passage_after_midnight_is_known_to_be_of_the_night_shift(read):
    def at(time, *groups):
        return overnight(read(), "gate", Subject(groups=groups), moment(f"2027-03-02T{time}+01:00"))

    assert [at("05:00", "Night"), at("05:00", "Night", "Security")] == ["only", "also"]
    assert [at("23:00", "Night"), at("05:00", "Security")] == ["", ""]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("time_zone", "timezone", "sites.berlin: no key is called 'timezone'; did you mean 'time_zone'"),
        ("[grants.guards]", "[grant.guards]", "toml: no key is called 'grant'; did you mean 'grants'"),
        ('schedule = "days"', 'shedule = "days"', "grants.office: no key .* did you mean 'schedule'"),
        ('schedule = "days"', "", "schedules.days: no grant uses it"),
        ('schedule = "days"', 'schedule = "day"', "no schedule is called 'day'; did you mean 'days'"),
        ('schedule = "days"', 'schedule = ""', "no schedule is called ''"),
        ("Europe/Berlin", "europe/berlin", "not an IANA time zone .* did you mean 'Europe/Berlin'"),
        ("America/Chicago", "EST", "sites.chicago: 'EST' is not an IANA time zone"),
        ('sites = ["berlin"]', 'sites = ["Berlin"]', "grants.guards: no site is called 'Berlin'; did you"),
        ('sites = ["berlin"]', "", "grants.guards: it names no place"),
        ('sites = ["berlin"]', 'sites = "berlin"\nedges = "lab"', "keep one"),
        ('["gate", "dock"]', '["gate", "dok"]', "no edge of any site is called 'dok'; did you mean 'dock'"),
        ('edges = ["dock"]', 'edges = ["dock", "lab"]', "edge 'lab' is also in site 'berlin'"),
        ("require.lab", "require.dock", "no edge of this site is called 'dock'"),
        ('"face"', '"fase"', "no kind of sample is called 'fase'; did you mean 'face'"),
        ("2027-03-26", '"26.03.2027"', "sites.berlin.holidays.0: .*valid date"),
        ("Mon-Fri", "Mo-Fr", "schedules.days: 'mo' is not a day"),
        ("07:00-19:00", "07:00-25:00", "25:00 is not a time of day"),
        ("07:00-19:00", "07:00-07:00", "all day is 00:00-24:00"),
        ("07:00-19:00", "7am-7pm", "is not days and one stretch of time"),
        ('groups = "Night"', "groups = []", "groups needs names"),
        ('groups = "Night"', "groups = Night", "line 24"),
        ("[sites.berlin]", "admit_everyone = true\n[sites.berlin]", "stands alone"),
        (RULES, "", "nobody could pass"),
    ],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(BadInput, match=message):
        read(RULES.replace(old, new, 1))


def test_hours_are_the_same_however_they_are_written():
    assert format_hours(parse_hours(["friday – MON  22:00 - 6:00", "Tues,Wed 00:00-24:00"])) == [
        "Tue-Wed 00:00-24:00",
        "Mon,Fri-Sun 22:00-06:00",
    ]
    assert parse_hours(["Sat 18:00-00:00"]) == parse_hours(["Sat 18:00-24:00"])


names = st.text(st.characters(exclude_categories=("Cc", "Cs", "Z")), min_size=1, max_size=12)
clocks = st.lists(st.times().map(lambda t: f"{t:%H:%M}"), min_size=2, max_size=2, unique=True).map("-".join)
days = st.sampled_from(["Mon", "Sat-Tue", "Wed,Fri", "daily"])


@given(names, st.lists(st.tuples(days, clocks).map(" ".join), min_size=1, max_size=8))
def test_what_is_shown_reads_back(read, name, hours):
    quoted = json.dumps(name, ensure_ascii=False)
    text = RULES.replace('"Mon-Fri 07:00-19:00"', json.dumps(hours)).replace('"Security"', quoted)
    rules = read(text.replace("require.lab", f"require.{quoted}").replace('"lab"', quoted))
    assert read(format_rules(rules)) == rules


def test_no_rules_read_back(read):
    assert read(format_rules(Rules(admit_everyone=True))) == Rules(admit_everyone=True)


def test_the_difference_has_only_what_changed(read):
    edited = RULES.replace("[2027-03-26]", "[2027-03-29, 2027-03-26]").replace("19:00", "20:00")
    edited = edited.replace('["berlin", "chicago"]', '["chicago", "berlin"]').replace("guards", "watch")
    assert difference(read(), read(edited)) == [
        "  [sites.berlin]",
        "+   holidays: 2027-03-29",
        "  [schedules.days]",
        '-   hours: "Mon-Fri 07:00-19:00"',
        '+   hours: "Mon-Fri 07:00-20:00"',
        "+ [grants.watch]",
        '+   groups = ["Security"]',
        '+   sites = ["berlin"]',
        "- [grants.guards]",
        '-   groups = ["Security"]',
        '-   sites = ["berlin"]',
    ]


def test_the_review_counts_people_and_warns(read):
    people = [Person(groups=[group]) for group in ("BÜRO", "Büro", "Nights", "Security")]
    review = Review([*people, Person(groups=["Büro"], suspended=True)], {"gate", "lab", "dok"})
    assert review.effects(Rules(admit_everyone=True), read()) == [
        ("dock", 2, 0, 2),
        ("dok", 0, 0, 4),
        ("gate", 3, 0, 1),
        ("lab", 3, 0, 1),
    ]
    assert review.warnings(read()) == [
        "edge 'dok' is in no site, so it admits nobody",
        "no edge called 'dock' is in service; did you mean 'dok'?",
        "nobody is in group 'Night'; did you mean 'Nights'?",
        "edge 'lab' requires a face; its people not enrolled for one: 3",
        "edge 'lab' requires a signature; its people not enrolled for one: 3",
        "people whom no grant admits anywhere: 1 (in Nights)",
    ]


def test_a_time_without_a_zone_is_the_sites():
    berlin = ZoneInfo("Europe/Berlin")
    for text in ("2027-07-01 8:00", "2027-07-01T06:00Z"):
        assert site_time(text, berlin).isoformat() == "2027-07-01T08:00:00+02:00"
    assert f"{site_time('9:30', berlin):%H:%M}" == "09:30"
    for text, message in [
        ("2027-03-28T02:30", "skip"),
        ("2027-10-31T02:30", r"twice that night; write 2027-10-31T02:30\+02:00 or 2027-10-31T02:30\+01:00"),
        ("tomorrow", "is not a time"),
        ("0001-01-01T00:00", "is not a time"),
    ]:
        with pytest.raises(BadInput, match=message):
            site_time(text, berlin)
