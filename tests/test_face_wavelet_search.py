"""Searching for faces with `face-wavelet`, and refusing to enrol one twice."""

import io
import math
from functools import cache

import numpy as np
import pytest
from PIL import Image

from edgematch.corpus import files_by_subject, read_list
from edgematch.errors import BadInput
from edgematch.matchers import open_matcher
from edgematch.matchers.face_wavelet import features_of, store
from edgematch.samples import Sample
from edgematch.synthetic.faces import Person

MATCHER = open_matcher("face-wavelet")
PEOPLE = range(24)


@cache
def photos(seed):
    person = Person(seed)
    return [person.photo(attempt) for attempt in range(4)]


@cache
def template(seed):
    return MATCHER.load(store([MATCHER.extract(photo).crop for photo in photos(seed)[: 1 + seed % 3]]))


def probe(seed):
    return MATCHER.extract(photos(seed)[3])


def index_of(templates):
    index = MATCHER.new_index()
    for number, each in enumerate(templates):
        index.add(number, each)
    return index


def test_the_right_person_is_among_a_few_candidates():
    index = index_of(map(template, PEOPLE))
    for seed in PEOPLE:
        candidates = index.candidates(probe(seed))
        assert seed in candidates[:2] and len(set(candidates)) == len(candidates) <= 8


def test_the_index_follows_each_change():
    index = index_of(map(template, PEOPLE))
    index.add(2**63 - 1, template(30))
    index.add(1, template(32))
    for number in (*PEOPLE[::2], 999):
        index.remove(number)
    assert len(index) == 13
    assert [index.candidates(probe(seed))[0] for seed in (30, 32, 23)] == [2**63 - 1, 1, 23]
    assert all(number % 2 for seed in PEOPLE for number in index.candidates(probe(seed)))
    for number in (*PEOPLE, 2**63 - 1):
        index.remove(number)
    assert (len(index), index.candidates(probe(1))) == (0, [])


def test_a_blank_template_hides_nobody():
    index = index_of([MATCHER.load(store([np.zeros((75, 75))])), template(1)])
    assert index.candidates(probe(1)) == [1, 0]


def test_a_tiny_picture_finds_nobody():
    index, picture = index_of([template(2)]), Image.open(io.BytesIO(photos(2)[3]))
    found = [index.candidates(features_of(np.asarray(picture.resize((side, 56))))) for side in (47, 48)]
    assert found == [[], [0]]


def test_thresholds_rise_as_far_as_fifty_people():
    thresholds = [MATCHER.threshold_at(0.001 / people) for people in range(1, 51)]
    assert thresholds == sorted(set(thresholds)) and thresholds[0] > MATCHER.operating_point.threshold
    assert [MATCHER.threshold_at(rate) for rate in (0.001 / 51, 0, -1, math.nan)] == [None] * 4


@pytest.mark.parametrize("corpus", ["orl", "yale-b"])
def test_real_people_are_among_the_candidates(corpora, corpus):
    folder = corpora / "faces" / corpus
    people = files_by_subject(read_list(folder / "enrol.csv"))
    probes = files_by_subject(
        [row for row in read_list(folder / "trials.csv") if row.get("kind") == "genuine"]
    )

    def read(file):
        return np.asarray(Image.open(file).convert("L"))

    index = index_of(MATCHER.load(store([read(file) for file in files])) for files in people.values())
    ranks = [
        [*candidates, number].index(number)
        for number, person in enumerate(people)
        for file in probes[person][:: len(probes[person]) // 4]
        if (candidates := index.candidates(features_of(read(file))))
    ]
    assert len(ranks) > 50 and np.mean(np.less(ranks, 4)) > 0.95


def test_a_fleet_identifies_and_refuses_a_second_id(fleet):
    def enrol(subject, seed, first=0, **options):
        pictures = [Sample(Person(seed).photo(first + each)) for each in range(3)]
        fleet.operator.enrol(subject, "face-wavelet", pictures, **options)

    def identify(seed):
        fleet.wait_for_sync()
        return edge.sensor.identify(Sample(photos(seed)[3]))

    edge = fleet.add_edge("door", start=False)
    edge.configure("identify = false", "identify = true")
    # At this rate, the matcher can vouch for a search among ten people.
    edge.configure("identify_false_finds = 0.001", "identify_false_finds = 0.0002")
    edge.start()
    for seed in range(10):
        enrol(f"person-{seed}", seed)
    found, stranger = identify(7), identify(20)
    assert (found.accepted, found.subject) == (True, "person-7")
    assert found.threshold == pytest.approx(MATCHER.threshold_at(0.0002 / 10))
    assert (stranger.reason, stranger.HasField("subject")) == ("no_match", False)

    with pytest.raises(BadInput, match="already enrolled as 'person-7'"):
        enrol("twin", 7, first=10)
    enrol("person-7", 7, first=10, replace=True)
    enrol("twin", 7, allow_duplicate=True)
    assert identify(7).reason == "gallery_too_large"

    fleet.operator.erase("twin")
    fleet.operator.erase("person-7")
    assert identify(7).reason == "no_match"
    enrol("returned", 7)
    assert identify(7).subject == "returned"
