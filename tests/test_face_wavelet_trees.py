import io

import numpy as np
import pytest
from PIL import Image
from scipy import fft

from edgematch.matchers.face_wavelet import trees
from edgematch.synthetic.faces import Person


def photos(seed, attempts):
    person = Person(seed)
    return np.array(
        [Image.open(io.BytesIO(person.photo(attempt))).resize((64, 64)) for attempt in attempts], float
    )


def test_mace_answers_one_to_each_training_picture_with_the_least_energy():
    spectra = fft.fft2(photos(1, range(3)))
    correlator = trees.mace(spectra)
    assert fft.ifft2(spectra * correlator.conj())[:, 0, 0] == pytest.approx(1)

    # Any other filter with the same answers differs by something that the pictures do not see.
    rows = spectra.reshape(3, -1)
    unseen = np.roll(correlator, 1).ravel()
    unseen -= np.linalg.pinv(rows.conj()) @ (rows.conj() @ unseen)
    energies = [(np.abs(rows * (correlator.ravel() + step * unseen)) ** 2).sum() for step in (0, -0.01, 0.01)]
    assert np.argmin(energies) == 0


def test_pce_ignores_shift_and_brightness_and_knows_the_owner():
    own, other = photos(1, range(3)), photos(2, [0])
    probes = np.array([own[0], 3 * np.roll(own[0], (5, -7), (0, 1)), other[0]])
    trained, moved, stranger = trees.pce(trees.mace(fft.fft2(own)), fft.fft2(probes))
    assert moved == pytest.approx(trained)
    assert trained > 3 * stranger


@pytest.mark.parametrize("merit", [trees.verification, trees.classification, trees.combined])
def test_pruning_finds_identity_that_lies_two_levels_down(merit):
    random = np.random.default_rng(0)
    rehearsal = {
        path: random.normal(4, 0.3, (8, 3, 8)) for depth in range(3) for path in trees.full_tree(depth)
    }
    rehearsal["hv"] += 3 * np.eye(8)[:, None]
    rehearsal["h"] -= np.eye(8)[:, None]
    assert set(trees.prune(rehearsal, merit)) == {"a", "ha", "hh", "hv", "hd", "v", "d"}


def test_the_textbook_figure_splits_only_where_rivals_get_quieter():
    rehearsal = {path: np.full((2, 3, 2), 5.0) for depth in range(2) for path in trees.full_tree(depth)}
    rehearsal["a"][0, :, 1] = 4
    rehearsal["a"][1, :, 0] = 6
    assert trees.prune(rehearsal, trees.quiet_rivals(0)) == trees.full_tree(1)
    assert trees.prune(rehearsal, trees.quiet_rivals(1)) == trees.PLAIN


def test_a_pruned_tree_recognises_people_in_new_pictures():
    filters = trees.PacketFilters(np.array([photos(seed, range(3)) for seed in range(6)]), depth=2)
    tree = trees.prune(filters.rehearsal(), trees.combined)
    scores = trees.tree_scores(filters.scores(np.concatenate([photos(seed, [3]) for seed in range(6)])), tree)
    assert sum(4.0 ** -len(path) for path in tree) == 1
    assert scores.argmax(0).tolist() == list(range(6))
