"""Each command and client call, in a small fleet and a large one, furthest from its floor first.

A command's floor is `python -c "import grpc"`; a client call's is a bare gRPC call and one durable
commit. About two minutes.

python benchmarks/interfaces.py [LARGE]
"""

import itertools
import os
import subprocess
import sys
from functools import partial
from statistics import median

from crowd import add_people, enrol_writers
from floors import naive_rate, timed

from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import LogQuery
from edgematch_cli.fleet import temporary_fleet

REPEATS = 3
RULES = """
[sites.hq]
time_zone = "Europe/Paris"
edges = ["door"]

[grants.all]
groups = ["*"]
sites = ["hq"]
"""


def measure(people):
    with temporary_fleet() as fleet:
        (writer,), folder, operator = enrol_writers(fleet, 1).values(), fleet.folder, fleet.operator
        add_people(fleet, people)
        door, numbers = fleet.add_edge("door"), itertools.count()
        fleet.wait_for_sync(600)
        references = [Sample(writer.sign(n)) for n in range(5)]
        for number in range(5 + REPEATS):
            (folder / f"{number}.csv").write_bytes(writer.sign(number))
        (folder / "rules.toml").write_text(RULES)
        commands = [
            "verify --edge edge-1 writer-0 {later}.csv",
            "subject enrol new-{n} 0.csv 1.csv 2.csv 3.csv 4.csv",
            *(
                f"subject {verb} person-{{n}}"
                for verb in ("show", "suspend", "resume", "unlock", "pin", "ticket", "report")
            ),
            "subject list",
            "subject export people.csv",
            "subject import people.csv",
            "subject retention 365d --dry-run",
            "rule explain writer-0 --edge door",
            "rule apply rules.toml --dry-run",
            "sync status",
            "sync wait",
            *(
                f"audit {verb}"
                for verb in ("list", "verify", "exposure", "report", "attendance", "export log.csv")
            ),
            "edge invite another",
            "central backup central backup",
            "subject erase person-{n} --yes",
        ]
        environment = os.environ | {
            "EDGEMATCH_PROFILE": str(fleet.profile),
            "EDGEMATCH_PASSPHRASE": "benchmark",
        }

        def run(*line):
            done = subprocess.run([sys.executable, *line], cwd=folder, env=environment, capture_output=True)
            assert done.returncode == 0, (line, done.stderr)

        floor, results = median(timed(partial(run, "-c", "import grpc")) for _ in range(9)), {}
        calls = {
            "Operator.enrol": lambda: operator.enrol(f"by-client-{next(numbers)}", "signature", references),
            "Operator.person": lambda: operator.person("person-5"),
            "Operator.unlock": lambda: operator.unlock("person-5"),
            "Operator.status": operator.status,
            "Operator.log_rows, one person": lambda: list(operator.log_rows(LogQuery(subject="person-6"))),
        }
        naive = 1 / naive_rate(fleet, 200, 500)
        for name, call in calls.items():
            results[name] = median(timed(call) for _ in range(30)), naive
        for command in commands:
            lines = [command.format(n=n, later=5 + n).split() for n in range(REPEATS)]
            name = " ".join(word for word in command.split()[:2] if word.isalpha())
            results[name] = median(timed(partial(run, "-m", "edgematch_cli", *line)) for line in lines), floor
        door.stop()
        return results


def main(large):
    small, big = measure(20), measure(large)
    print(f"| | 20 people | x floor | {large:,} people | x floor |\n| --- | --- | --- | --- | --- |")
    for name in sorted(big, key=lambda name: -big[name][0] / big[name][1]):
        print(
            f"| `{name}` |",
            *(f"{1000 * spent:,.0f} ms | {spent / floor:.1f} |" for spent, floor in (small[name], big[name])),
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
