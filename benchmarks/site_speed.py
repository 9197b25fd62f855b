"""Times each step of docs/site-guide.md through the command line, on real processes.

    python benchmarks/site_speed.py [--people 2000] [--enrol 2000] [--days 22]

About two minutes as it is; `--people 100000 --enrol 0 --days 0` takes about as long.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from edgematch import times
from edgematch.synthetic.signatures import Writer
from edgematch.v1.log_pb2 import Entry, Record
from edgematch_central.controller import Controller
from edgematch_cli.fleet import Fleet

SITES = {"hamburg": "Europe/Berlin", "munich": "Europe/Berlin", "chicago": "America/Chicago"}
DEPARTMENTS = ("Office", "Production", "Security", "Contractors")


def write_staff(path: Path, people: int) -> None:
    rows = [
        f"{n:06};Zoë Müller {n};{DEPARTMENTS[n % 4]};{1 + n % 28:02}.03.2020;{'31.12.2099' * (n % 4 == 3)}\n"
        for n in range(people)
    ]
    path.write_text("".join(["Staff list\n\nID;Name;Department;Start date;End date\n", *rows]), "cp1252")


def write_samples(folder: Path, people: int) -> None:
    for number in range(people):
        (own := folder / f"{number:06}").mkdir(parents=True)
        writer = Writer(number)
        for attempt in range(5):
            (own / f"{attempt}.csv").write_bytes(writer.sign(attempt))


def write_rules(path: Path) -> None:
    sites = [f"[sites.{name}]\ntime_zone = '{zone}'\nedges = '{name}'\n" for name, zone in SITES.items()]
    grants = [f"[grants.{name}]\ngroups = '{name}'\nsites = {list(SITES)}\n" for name in DEPARTMENTS]
    path.write_text("".join(sites + grants))


def log_passages(fleet: Fleet, days: int) -> int:
    """Four a day for everyone, put straight into the log, as a month of them cannot be waited for."""
    keys, start = [person.key for person in fleet.operator.people()], times.now() - days * times.DAY * 10**6
    with closing(Controller(fleet.controller.folder)) as central:
        for day in range(days):
            entries = []
            for number, (hour, key) in enumerate((hour, key) for hour in (0, 4, 5, 9) for key in keys):
                moment = times.after(start, day * times.DAY + hour * times.HOUR)
                record = Record(kind="decision", subject=key, accepted=True, reason="matched", time=moment)
                entry = Entry(record=record.SerializeToString(), received_time=moment, edge="hamburg")
                entry.incarnation, entry.sequence = day.to_bytes(12), number + 1
                entries.append((entry, record))
            with central.store.write() as write:
                write.append(entries)
    return 4 * days * len(keys)


def timed(fleet: Fleet, label: str, command: str, allowed: tuple[int, ...] = (0,)) -> None:
    def spent() -> tuple[float, float, float]:
        own, controller = (
            resource.getrusage(resource.RUSAGE_CHILDREN),
            psutil.Process(fleet.controller.process.pid),
        )
        return time.perf_counter(), own.ru_utime + own.ru_stime, sum(controller.cpu_times()[:2])

    before = spent()
    result = subprocess.run(
        [sys.executable, "-m", "edgematch_cli", *command.split()],
        cwd=fleet.folder,
        env=os.environ | {"EDGEMATCH_PROFILE": str(fleet.profile)},
        capture_output=True,
        text=True,
    )
    if result.returncode not in allowed:
        sys.exit(result.stdout + result.stderr)
    figures = "".join(f"{now - then:12.2f}" for now, then in zip(spent(), before, strict=True))
    said = (result.stdout or result.stderr).splitlines()[-1]
    print(f"{label:<44}{figures}  {said[:70]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"--people": 2000, "--enrol": 2000, "--days": 22}.items():
        parser.add_argument(option, type=int, default=default)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Fleet(folder := Path(name)) as fleet:
        write_staff(folder / "staff.csv", sizes.people)
        write_staff(folder / "fewer.csv", sizes.people * 95 // 100)
        write_samples(folder / "samples", sizes.enrol)
        write_rules(folder / "rules.toml")
        print(f"{'seconds':<44}{'wall':>12}{'command CPU':>12}{'central CPU':>12}")
        timed(fleet, "import, dry run", "subject import staff.csv --dry-run")
        timed(fleet, "import", "subject import staff.csv")
        timed(fleet, "import again", "subject import staff.csv")
        timed(fleet, "export CSV", "subject export people.csv")
        timed(fleet, "export xlsx", "subject export people.xlsx")
        timed(fleet, "import again, xlsx", "subject import people.xlsx")
        timed(fleet, "rule apply", "rule apply rules.toml --yes")
        timed(fleet, "rule explain", "rule explain 000001 --edge munich", (0, 1))
        if sizes.enrol:
            timed(
                fleet,
                f"enrol {sizes.enrol} from folders",
                "subject import staff.csv --samples samples",
                (0, 1),
            )
        timed(fleet, "import with a twentieth gone", "subject import fewer.csv --suspend-missing")
        if sizes.days:
            timed(
                fleet,
                f"attendance of {log_passages(fleet, sizes.days)} passages",
                "audit attendance -o hours.csv",
            )


if __name__ == "__main__":
    main()
