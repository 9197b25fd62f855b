"""Searching with `face-wavelet`: the index and the duplicate check. About a minute.

EDGEMATCH_DATA=... python benchmarks/wavelet_search.py [search | duplicates]...
"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from wavelet_corpora import CORPORA, drawn, pictures_of, stored

from edgematch.errors import EnrolmentRefused
from edgematch.matchers import open_matcher
from edgematch.matchers.face_wavelet.index import searchable
from edgematch.synthetic.faces import Person
from edgematch.v1.admin_pb2 import EnrolRequest
from edgematch_central.controller import Controller
from edgematch_central.registry.enrolment import Enroller
from edgematch_central.setup import initialise

MATCHER = open_matcher("face-wavelet")
SIMULATED = 300
FALSE_FINDS = 0.001


@cache
def faces(name):
    """Each searchable person's pictures, the three to enrol first."""
    if name in CORPORA:
        return [own for own in pictures_of(name).values() if searchable(own[0])]
    return [[MATCHER.extract(person.photo(n)) for n in range(6)] for person in map(Person, range(SIMULATED))]


def search():
    everybody = [(name, own) for name in (*CORPORA, "simulated") for own in faces(name)]
    templates = [MATCHER.load(stored(own[:3])) for _, own in everybody]
    index, threshold = MATCHER.new_index(), MATCHER.threshold_at(FALSE_FINDS / 20)
    for number, template in enumerate(templates):
        index.add(number, template)
    print(f"An index of {len(index)} people; the threshold for 20 is {threshold:.1f}")
    for chosen in (*CORPORA, "simulated"):
        listed, passed, seconds = [], [], []
        for number, (name, own) in enumerate(everybody):
            for probe in own[3:] if name == chosen else ():
                start = time.perf_counter()
                listed.append(number in index.candidates(probe))
                seconds.append(time.perf_counter() - start)
                passed.append(MATCHER.compare(templates[number], probe) >= threshold)
        found = np.logical_and(listed, passed)
        print(
            f"  {chosen}: {sum(listed)} of {len(listed)} among the candidates; {found.mean():.1%} pass too, "
            f"{np.mean(passed):.1%} without the index; {min(seconds) * 1000:.1f} ms"
        )
    start = time.process_time()
    for template in templates:
        MATCHER.compare(template, probe)
    print(f"  comparing with everybody takes {(time.process_time() - start) / min(seconds):.0f}x as long")


@contextmanager
def new_enroller():
    with tempfile.TemporaryDirectory() as folder:
        initialise(Path(folder, "central"), "127.0.0.1:7443")
        with closing(Controller(Path(folder, "central"))) as central:
            yield Enroller(central)


def refused(enroller, subject, pictures):
    request = EnrolRequest(
        id=subject, matcher=MATCHER.name, version=MATCHER.version, template=stored(pictures)
    )
    try:
        enroller.enrol("benchmark", request)
    except EnrolmentRefused:
        return True
    return False


def duplicates():
    random = np.random.default_rng(1)
    print("Refused at enrolment")
    for name, draws in (*((name, 3) for name in CORPORA), ("simulated", 1)):
        for count in (5, 3, 1) if name in CORPORA else (3, 1):
            new, again = [], []
            for _ in range(draws):
                people = [drawn(random, own, 2 * count) for own in faces(name)]
                with new_enroller() as enroller:
                    new += [refused(enroller, f"new-{n}", own[:count]) for n, own in enumerate(people)]
                    again += [
                        refused(enroller, f"again-{n}", own[count:]) for n, own in enumerate(people[:50])
                    ]
            print(
                f"  {name}, {count} each: {sum(new)} of {len(new)} new people, "
                f"{sum(again)} of {len(again)} repeats"
            )


if __name__ == "__main__":
    for part in (search, duplicates):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
