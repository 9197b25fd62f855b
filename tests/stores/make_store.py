"""Saves a small fleet of simulated people in today's formats, for later releases to open.

Run it once for each new format, and never remake an earlier file: python tests/stores/make_store.py 2
"""

import json
import os
import sys
import tarfile
from pathlib import Path

from edgematch.samples import Sample
from edgematch.synthetic.faces import Person
from edgematch.synthetic.signatures import Writer
from edgematch.synthetic.vectors import Typist, training_table
from edgematch.v1.admin_pb2 import LogQuery
from edgematch_central.backup import back_up
from edgematch_cli.fleet import temporary_fleet
from edgematch_cli.main import cli

PASSPHRASE = "simulated people only"
PEOPLE = {
    "007": ("signature", Writer(1).sign),
    "Zoë": ("signature-hmm", Writer(2).sign),
    "face": ("face-wavelet", Person(3).photo),
    "typist": ("vector", Typist(4).sample),
}


def run(fleet, *arguments):
    cli([str(each) for each in (*arguments, "--profile", fleet.profile)], standalone_mode=False)


def main(target):
    with temporary_fleet() as fleet, tarfile.open(target, "x:xz") as archive:
        folder, operator, door = fleet.folder, fleet.operator, fleet.add_edge("door")
        os.environ["EDGEMATCH_MODELS"] = str(folder / "models")
        (folder / "typists.csv").write_bytes(training_table(range(100, 140)))
        run(fleet, "model", "train", folder / "typists.csv")
        (folder / "probes").mkdir()
        for subject, (matcher, draw) in PEOPLE.items():
            operator.enrol(subject, matcher, [Sample(draw(n)) for n in range(5)], name=f"Name of {subject}")
            (folder / "probes" / matcher).write_bytes(draw(5))
        for subject in ("suspended", "erased"):
            operator.enrol(subject, "signature", [Sample(Writer(9).sign(n)) for n in range(5)])
        operator.suspend("suspended")
        operator.erase("erased")
        fleet.wait_for_sync()
        decisions = [door.sensor.verify("007", Sample(Writer(1).sign(6)))]
        (folder / "probes" / "replayed").write_bytes(Writer(1).sign(6))
        fleet.wait_for_sync()
        run(fleet, "audit", "export", folder / "log.bundle")
        back_up(fleet.controller.folder, folder / "backup", PASSPHRASE)
        records = sum(1 for _ in operator.log_rows(LogQuery()))
        fleet.controller.stop()
        decisions.append(door.sensor.verify("007", Sample(Writer(1).sign(7))))
        door.stop()
        assert all(each.accepted for each in decisions)
        expected = {
            "people": {subject: matcher for subject, (matcher, _) in PEOPLE.items()},
            "transactions": [each.transaction for each in decisions],
            "records": records,
            "passphrase": PASSPHRASE,
        }
        (folder / "expected.json").write_text(json.dumps(expected))
        archive.add(door.folder, "edge")
        for name in ("central", "probes", "log.bundle", "backup", "expected.json"):
            archive.add(folder / name, name)


if __name__ == "__main__":
    main(Path(__file__).with_name(f"format-{int(sys.argv[1])}.tar.xz"))
