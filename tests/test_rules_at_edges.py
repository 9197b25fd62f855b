"""Rules, validity dates, PINs and attendance on real edges, whose clocks the tests move."""

import csv
import json
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from edgematch import times
from edgematch.samples import PIN, Sample
from edgematch.v1.admin_pb2 import Details
from edgematch_central.registry import people as registry
from faults import Badge, Saboteur, behind_its_back, cached_keys, cut_off, run
from people import Signer, logged
from terminal import answering

SITE = """
[sites.north]
time_zone = "Europe/Berlin"
edges = ["gate", "lab"]
"""


@pytest.fixture(scope="module")
def gate(shared_fleet):
    edge = shared_fleet.add_edge("gate", start=False)
    edge.saboteur = Saboteur(edge)
    edge.start()
    return edge


@pytest.fixture(scope="module")
def lab(shared_fleet):
    return shared_fleet.add_edge("lab")


@pytest.fixture
def apply(shared_fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEMATCH_PROFILE", str(shared_fleet.profile))
    monkeypatch.chdir(tmp_path)

    def applying(text, sync=True):
        (tmp_path / "rules.toml").write_text(text)
        run(shared_fleet, "rule", "apply", "rules.toml", "--yes")
        if sync:
            shared_fleet.wait_for_sync()

    return applying


def grant(group, *edges, hours=None):
    text = f"[grants.{group}]\ngroups = '{group}'\nedges = {list(edges)}\n"
    return text + (f"schedule = '{group}'\n[schedules.{group}]\nhours = '{hours}'\n" if hours else "")


def daily(start, end):
    """Hours from now, by the site's clock."""
    now = datetime.now(ZoneInfo("Europe/Berlin"))
    return f"daily {now + timedelta(hours=start):%H:%M}-{now + timedelta(hours=end):%H:%M}"


def member(fleet, subject, group, **details):
    badge = Badge(fleet, subject)
    fleet.operator.put([Details(id=subject, groups=Details.Groups(names=[group]), **details)])
    badge.key = fleet.operator.person(subject).key
    return badge


def test_apply_shows_the_difference_and_asks_first(shared_fleet, gate, lab, apply, edgematch, tmp_path):
    member(shared_fleet, "first", "staff")
    (tmp_path / "rules.toml").write_text(SITE.replace(', "lab"', "") + grant("staf", "gate"))
    assert not run(shared_fleet, "rule", "apply", "rules.toml", "--dry-run", "--json")["applied"]
    scripted = edgematch("rule", "apply", "rules.toml", stdin=subprocess.DEVNULL, expect=2)
    assert "+ [grants.staf]" in scripted.stdout
    assert "gate: 0 may pass (+0 -1)" in scripted.stdout
    for expected in ("edge 'lab' is in no site", "nobody is in group 'staf'; did you mean 'staff'", "--yes"):
        assert expected in scripted.stderr
    assert shared_fleet.operator.policy().rules.admit_everyone
    answering(edgematch, "y", "rule", "apply", "rules.toml")

    (tmp_path / "shown.toml").write_text(edgematch("rule", "show").stdout)
    assert "Nothing to change" in run(shared_fleet, "rule", "apply", "shown.toml")
    assert list(run(shared_fleet, "rule", "show", "--json")["grants"]) == ["staf"]
    run(shared_fleet, "rule", "clear", "--yes")
    assert run(shared_fleet, "rule", "show", "--json") == {"admit_everyone": True}
    assert len(logged(shared_fleet.operator, kinds=["rules"])) == 2


def test_an_edge_holds_only_those_who_may_pass_there(shared_fleet, gate, lab, apply):
    clerk, chemist = member(shared_fleet, "clerk", "office"), member(shared_fleet, "chemist", "Science")
    narrow = SITE + grant("office", "gate") + grant("science", "gate", "lab")
    apply(narrow)
    assert (cached_keys(gate), cached_keys(lab)) == ({clerk.key, chemist.key}, {chemist.key})
    assert clerk.at(lab).reason == "unknown_subject"

    # An edge that is away goes on by the rules that it has, and catches up with the last of them.
    with cut_off(lab):
        apply(SITE + grant("office", "gate"), sync=False)
        apply(SITE + grant("office", "gate", "lab"), sync=False)
        assert (chemist.at(lab).accepted, clerk.at(lab).accepted) == (True, False)
    shared_fleet.wait_for_sync()
    assert cached_keys(gate) == cached_keys(lab) == {clerk.key}
    assert (chemist.at(lab).accepted, clerk.at(lab).accepted) == (False, True)

    apply(narrow)
    run(shared_fleet, "subject", "set", "chemist", "--group", "office")
    shared_fleet.wait_for_sync()
    assert cached_keys(lab) == set()
    run(shared_fleet, "rule", "clear", "--yes")
    shared_fleet.wait_for_sync()
    assert cached_keys(lab) == {person.key for person in shared_fleet.operator.people()}


def test_explain_says_what_an_offline_edge_answers(shared_fleet, gate, lab, apply):
    cases = {
        "in": ("now", {}, "gate", "matched"),
        "early": ("later", {}, "gate", "outside_schedule"),
        "hired": ("now", {"valid_from": "2099-01-01"}, "gate", "outside_validity"),
        "half": ("now", {}, "lab", "not_enrolled"),
    }
    signers = {subject: Signer(subject).enrol(shared_fleet.operator) for subject in cases}
    for subject, (group, dates, _, _) in cases.items():
        shared_fleet.operator.put([Details(id=subject, groups=Details.Groups(names=[group]), **dates)])
    grants = grant("now", "gate", "lab", hours=daily(-2, 2)) + grant("later", "gate", hours=daily(3, 6))
    apply(SITE + "require.lab = ['signature', 'face']\n" + grants)

    def explained(subject, edge, *options, expect=1):
        return run(shared_fleet, "rule", "explain", subject, "--edge", edge, *options, expect=expect)

    with cut_off(gate):
        for subject, (_, _, edge, reason) in cases.items():
            said = explained(subject, edge, "--json", expect=int(reason != "matched"))
            assert said["reason"] == reason
            if edge == "gate":
                assert gate.sensor.verify(subject, signers[subject].signature()).reason == reason
    assert lab.sensor.verify("half", signers["half"].signature()).reason == "more_samples_needed"
    opening = daily(3, 6)[6:11]
    assert "granted by later" in explained("early", "gate", "--at", f"2030-07-01 {opening}", expect=0)
    assert "does not hold them" in explained("early", "lab")
    assert "did you mean 'gate'" in explained("in", "gat", expect=2)


def test_a_contractor_is_dropped_after_their_last_day(shared_fleet, gate, apply, monkeypatch):
    last_day = str(datetime.now(UTC).date() + timedelta(days=1))
    temps = [member(shared_fleet, f"temp{n}", "temps", valid_until=last_day) for n in range(3)]
    apply(SITE + grant("temps", "gate"))
    temps[0].passes(gate)
    with behind_its_back(shared_fleet) as central, monkeypatch.context() as patch:
        registry.drop_lapsed(central)
        assert logged(shared_fleet.operator, kinds=["lapsed"]) == []
        patch.setattr(times, "now", lambda now=times.now: times.after(now(), 3 * times.DAY))
        patch.setattr(registry, "MAX_PEOPLE_PER_CALL", 2)
        registry.drop_lapsed(central)
    shared_fleet.wait_for_sync()
    assert cached_keys(gate) == set()
    run(shared_fleet, "subject", "set", "temp0", "--valid-until", "2099-01-01")
    shared_fleet.wait_for_sync()
    temps[0].passes(gate)


def test_a_pin_works_offline_is_rate_limited_expires_and_is_logged(shared_fleet, gate, apply):
    shared_fleet.operator.put([Details(id="bandaged", groups=Details.Groups(names=["pins"]))])
    run(shared_fleet, "policy", "set", "--lockout-failures", "0")
    code = run(shared_fleet, "subject", "pin", "bandaged", "--valid", "1h").strip()
    apply(SITE + "require.gate = 'face'\n" + grant("pins", "gate"))

    def tried(digits):
        return gate.sensor.verify("bandaged", Sample(digits.encode(), PIN)).reason

    with cut_off(gate):
        assert [tried("0") for _ in range(5)] == ["no_match"] * 5
        assert tried(code) == "locked_out"
        gate.saboteur.skip(31)
        assert tried(code) == "matched"
        gate.saboteur.skip(3600)
        gate.saboteur.set_clock(3631)
        assert tried(code) == "pin_expired"
        gate.saboteur.set_clock(0)
    run(shared_fleet, "subject", "pin", "bandaged", "--withdraw")
    shared_fleet.wait_for_sync()
    assert tried(code) == "not_enrolled"
    records = run(shared_fleet, "audit", "list", "--subject", "bandaged", "--json")
    assert [each["comparisons"][0]["matcher"] for each in records if each["accepted"]] == ["pin"]
    assert code not in json.dumps(records)


def test_a_wrong_clock_opens_no_door_out_of_hours(shared_fleet, gate, apply):
    signers = {group: Signer(group).enrol(shared_fleet.operator) for group in ("day", "night", "guard")}
    for group in signers:
        shared_fleet.operator.put([Details(id=group, groups=Details.Groups(names=[group]))])
    scheduled = grant("day", "gate", hours=daily(-2, 2)) + grant("night", "gate", hours=daily(-14, -10))
    apply(SITE + scheduled + grant("guard", "gate"))

    def reasons():
        return [gate.sensor.verify(each.id, each.signature()).reason for each in signers.values()]

    with cut_off(gate):
        gate.saboteur.set_clock(-12 * times.HOUR)
        # It still knows the controller's time, until it is restarted.
        assert reasons() == ["matched", "outside_schedule", "matched"]
        gate.stop()
        gate.start()
        assert reasons() == ["clock_wrong", "clock_wrong", "matched"]
        gate.saboteur.set_clock(0)
    shared_fleet.wait_for_sync()
    days = run(shared_fleet, "audit", "attendance", "--subject", "guard", "--json")
    assert {note for day in days for note in day["notes"]} >= {
        "clock corrected",
        "passage at an unknown time",
    }
    assert abs(datetime.fromisoformat(days[0]["first"]).timestamp() - time.time()) < 120


def test_a_night_shift_stays_on_its_day_after_the_person_is_erased(shared_fleet, lab, apply, edgematch):
    # A zone in which it is now between three and four in the morning.
    zone = f"Etc/GMT{(datetime.now(UTC).hour - 3 + 12) % 24 - 12:+}"
    yesterday = str(datetime.now(ZoneInfo(zone)).date() - timedelta(days=1))
    baker = member(shared_fleet, "baker", "bakers", name="=Zoë")
    apply(SITE.replace("Europe/Berlin", zone) + grant("bakers", "lab", hours="daily 22:00-06:00"))
    baker.passes(lab, 2)
    lab.sensor.verify("baker", Sample(b"0", PIN))
    shared_fleet.wait_for_sync()

    def row(*options):
        lines = edgematch("audit", "attendance", *options).stdout.splitlines()
        (found,) = [each for each in csv.DictReader(lines) if each["key"] == baker.key.hex()]
        return [found[name] for name in ("date", "id", "name", "passages", "sites", "notes")]

    assert row("--from", yesterday, "--to", yesterday) == [
        yesterday,
        "baker",
        "'=Zoë",
        "2",
        "north",
        "by PIN",
    ]
    shared_fleet.operator.erase("baker")
    assert row("--month", yesterday[:7]) == [yesterday, "", "", "2", "north", "by PIN; erased"]
    assert run(shared_fleet, "audit", "attendance", "--month", "2020-01", "--json") == []


def test_following_goes_on_from_a_cursor_and_through_a_restart(shared_fleet, lab, apply):
    visitor = member(shared_fleet, "visitor", "visitors")
    apply(SITE + grant("visitors", "lab"))

    def follow(*options):
        command = "audit", "list", "--follow", "--json", "--kind", "decision", "--subject", "visitor"
        return subprocess.Popen(
            [sys.executable, "-m", "edgematch_cli", *command, *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A shell leaves it ignored for what it runs in the background.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def heard(follower, transactions):
        records = [json.loads(follower.stdout.readline()) for _ in transactions]
        assert [each["transaction"] for each in records] == transactions
        return [each["cursor"] for each in records]

    with follow() as follower:
        try:
            earlier, cursor = heard(follower, visitor.passes(lab, 2))
        finally:
            follower.send_signal(signal.SIGINT)
        # Interrupted while printing a record, it would rather repeat that one than lose it.
        assert follower.stderr.read().decode().split("--after ")[1].strip() in (earlier, cursor)
    missed = visitor.passes(lab, 2)
    with follow("--after", cursor) as follower:
        try:
            heard(follower, missed)
            shared_fleet.controller.stop()
            meanwhile = visitor.passes(lab)
            shared_fleet.controller.start()
            heard(follower, meanwhile + visitor.passes(lab))
        finally:
            follower.kill()
    assert "is not a cursor" in run(shared_fleet, "audit", "list", "--after", "7", expect=2)
    assert "restored" in run(shared_fleet, "audit", "list", "--after", f"0:{missed[0]}", expect=2)
