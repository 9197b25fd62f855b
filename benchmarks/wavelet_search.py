"""Searching with `face-wavelet`: the index, the thresholds and the duplicate check. About two minutes.

EDGEMATCH_DATA=... python benchmarks/wavelet_search.py [tail | search | duplicates]...
"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from wavelet_corpora import CORPORA, corpus, probes_of

from edgematch.errors import EnrolmentRefused, UnusableSample
from edgematch.matchers import open_matcher
from edgematch.matchers.face_wavelet import store
from edgematch.matchers.face_wavelet.index import searchable
from edgematch.synthetic.faces import Person
from edgematch.v1.admin_pb2 import EnrolRequest
from edgematch_central.controller import Controller
from edgematch_central.registry.enrolment import Enroller
from edgematch_central.setup import initialise

MATCHER = open_matcher("face-wavelet")
SIMULATED = 300
FALSE_FINDS = 0.001
RATES = (1e-2, 1e-3, 1e-4, 2e-5)


@cache
def faces(name, large=True):
    """Each person's usable pictures, the three to enrol first. `large` ones can be searched for."""
    if name not in CORPORA:
        return [
            [MATCHER.extract(person.photo(n)) for n in range(6)] for person in map(Person, range(SIMULATED))
        ]
    people, trials = corpus(name)
    probes = probes_of(trials)
    everybody = [list(usable(people[person] + probes[person])) for person in people]
    return [own for own in everybody if searchable(own[0]) == large]


def usable(files):
    for file in files:
        with suppress(UnusableSample):
            yield MATCHER.extract(file.read_bytes())


def stored(pictures):
    return store([picture.crop for picture in pictures])


def drawn(random, pictures, count):
    return [pictures[place] for place in random.permutation(len(pictures))[:count]]


def tail():
    thresholds, random = [MATCHER.threshold_at(rate) for rate in RATES], np.random.default_rng(1)
    print(
        "Strangers reaching the default threshold,",
        ", ".join(f"{at:.1f} ({rate:g})" for at, rate in zip(thresholds, RATES, strict=True)),
    )
    thresholds.insert(0, MATCHER.operating_point.threshold)
    groups = {name: faces(name) for name in CORPORA} | {"Yale B, too small": faces("Yale B", large=False)}
    for name, people in groups.items():
        for label, enrolled, probes in (
            ("its own three", [own[:3] for own in people], [own[3:] for own in people]),
            *(
                (
                    f"{count} at random",
                    [drawn(random, own, count) for own in people],
                    [drawn(random, own, 20) for own in people],
                )
                for count in (5, 10)
            ),
        ):
            scores = np.array(
                [
                    MATCHER.compare(template, probe)
                    for number, template in enumerate(MATCHER.load(stored(own)) for own in enrolled)
                    for other in probes[:number] + probes[number + 1 :]
                    for probe in other
                ]
            )
            counts = [int((scores >= threshold).sum()) for threshold in thresholds]
            print(f"  {name}, {label}: {counts} of {len(scores)}; highest {scores.max():.1f}")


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
    for part in (tail, search, duplicates):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
