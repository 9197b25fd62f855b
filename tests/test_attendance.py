"""Which day a passage counts on, and what a row says, with no daemon."""

from datetime import datetime
from zoneinfo import ZoneInfo

from edgematch import times
from edgematch.audit.records import Logged
from edgematch.site.attendance import Attendance
from edgematch.v1.admin_pb2 import Person
from edgematch.v1.log_pb2 import Entry, Record
from edgematch.v1.state_pb2 import Door, Rules, Site

RULES = Rules(
    sites=[
        Site(name="berlin", time_zone="Europe/Berlin", doors=[Door(edge="gate")]),
        Site(name="london", time_zone="Europe/London", doors=[Door(edge="lobby")]),
        Site(name="chicago", time_zone="America/Chicago", doors=[Door(edge="dock")]),
    ]
)


def moment(text):
    return times.from_datetime(datetime.fromisoformat(text))


def passage(at, edge="gate", key=b"a", overnight=None, **fields):
    details = {"overnight": overnight} if overnight else {}
    record = Record(kind="decision", subject=key, accepted=True, time=moment(at), details=details, **fields)
    return Logged(0, None, Entry(edge=edge, received_time=moment("2027-12-01T12:00Z")), record)


def days(*passages):
    attendance = Attendance(RULES, ZoneInfo("Asia/Tokyo"))
    attendance.add(passages)
    return attendance.days([Person(key=b"a", id="007", name="Ada")])


def hours(*passages):
    return [(day.date, day.hours) for day in days(*passages)]


def test_first_and_last_are_by_the_sites_clock_whatever_order_they_arrived_in():
    late, early, noon = (passage(f"2027-03-{at}Z", "dock") for at in ("02T03:15", "01T14:00", "01T18:00"))
    (day,) = days(late, early, noon)
    assert day[:5] == ("2027-03-01", "007", "Ada", "2027-03-01T08:00:00-06:00", "2027-03-01T21:15:00-06:00")
    assert (day.hours, day.passages, day.sites, day.notes) == (13.25, 3, ["chicago"], [])


def test_someone_at_two_sites_has_one_row():
    (day,) = days(passage("2027-03-01T08:00+01:00"), passage("2027-03-01T16:00Z", "lobby"))
    assert (day.last, day.hours, day.sites) == ("2027-03-01T16:00:00+00:00", 9, ["berlin", "london"])


def test_nights_count_on_the_day_they_begin_for_the_hours_really_worked():
    assert hours(
        passage("2027-03-26T22:00+01:00"),
        passage("2027-03-27T06:00+01:00", overnight="only"),
        passage("2027-03-27T22:00+01:00"),
        passage("2027-03-28T06:00+02:00", overnight="only"),
        passage("2027-10-31T00:30+02:00", overnight="only"),
        passage("2027-10-31T06:00+01:00", overnight="only"),
    ) == [("2027-03-26", 8), ("2027-03-27", 7), ("2027-10-30", 6.5)]


def test_with_rotating_shifts_six_in_the_morning_ends_a_night_or_starts_a_day():
    assert hours(
        passage("2027-03-01T14:00+01:00"),
        passage("2027-03-01T22:00+01:00"),
        passage("2027-03-02T06:00+01:00", overnight="also"),
        passage("2027-03-02T14:00+01:00"),
        passage("2027-03-03T22:00+01:00"),
        passage("2027-03-04T06:00+01:00", overnight="also"),
    ) == [("2027-03-01", 8), ("2027-03-02", 8), ("2027-03-03", 8)]


def test_erased_people_stay_apart_and_an_edge_in_no_site_has_the_given_zone():
    found = days(*(passage("2027-03-01T20:00Z", "shed", key) for key in (b"c", b"b", b"a")))
    assert [(day.date, day.id, day.key, day.notes) for day in found] == [
        ("2027-03-02", "007", "61", ["edge in no site", "one passage"]),
        ("2027-03-02", None, "62", ["edge in no site", "erased", "one passage"]),
        ("2027-03-02", None, "63", ["edge in no site", "erased", "one passage"]),
    ]


def test_a_wrong_clock_is_corrected_or_else_adds_no_hours():
    (day,) = days(
        passage("1970-01-01T00:05Z", clock_suspect=True, controller_time=moment("2027-12-01T07:00Z")),
        passage("2027-12-01T09:00Z"),
        passage("1970-01-01T00:01Z", clock_suspect=True),
    )
    assert (day.hours, day.passages, day.notes) == (2, 3, ["clock corrected", "passage at an unknown time"])
