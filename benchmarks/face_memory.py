"""A real edge's memory with 100,000 faces, and over 100,000 verifications. Twenty minutes at that size.

    EDGEMATCH_DATA=... python benchmarks/face_memory.py [PEOPLE [VERIFICATIONS]]

The edge has identification on, so it indexes everyone. LFW's templates are repeated under new ids.
"""

import sys
import time
from itertools import cycle, islice

import psutil
from crowd import add_people
from face_corpora import corpus, face_matcher, face_model, faces_in

from edgematch.samples import read_sample
from edgematch_cli.fleet import temporary_fleet


def main(people=100_000, verifications=100_000):
    matcher, data = face_matcher(), corpus("LFW")
    files = [[data.files[i] for i in enrolment] for enrolment in data.enrolments.values()]
    templates = [matcher.enrol(faces_in(matcher, paths)) for paths in files]
    probes = [read_sample(paths[0]) for paths in files]
    with temporary_fleet() as fleet:
        fleet.operator.publish_model(face_model())
        add_people(fleet, people, cycle(templates).__next__, matcher)
        edge = fleet.add_edge("door", start=False)
        edge.configure("identify = false", "identify = true")
        edge.configure("identify_false_finds = 0.001", "identify_false_finds = 0.5")
        edge.start()
        fleet.wait_for_sync(1800)
        process = psutil.Process(edge.process.pid)

        def memory():
            return f"{process.memory_info().rss / 1e6:.0f} MB"

        found = edge.sensor.identify(probes[0])
        on_disk = sum(path.stat().st_size for path in edge.folder.rglob("*") if path.is_file())
        print(f"{people:,} faces: {memory()} (target 1,000), {on_disk / 1e6:.0f} MB on disk")
        print(f"a search: {found.reason}")

        start, accepted = time.perf_counter(), 0
        for done, number in enumerate(islice(cycle(range(people)), verifications), 1):
            accepted += edge.sensor.verify(f"person-{number}", probes[number % len(probes)]).accepted
            if done % (verifications // 5) == 0:
                print(f"after {done:,} verifications: {memory()} (target: flat)", flush=True)
        print(f"{accepted:,} accepted, in {(time.perf_counter() - start) / verifications * 1e3:.1f} ms each")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
