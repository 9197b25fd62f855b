"""The textbook system: a MACE filter in every subspace of a wavelet packet tree, and pruned trees.

A tree is named by its leaves, as PyWavelets paths; `("",)` is the picture itself, or plain MACE. Its
score is the mean peak-to-correlation energy (PCE) of the leaves. Pruning needs several people's
pictures, and the result is far less accurate than `filters`, so the matcher does not use it.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray
from scipy import fft

Array = NDArray[Any]
Tree = tuple[str, ...]
Merit = Callable[[Array], float]
"""Judges a tree by its scores in a rehearsal: whose filters, which picture, whose picture."""

PLAIN: Tree = ("",)


def full_tree(depth: int) -> Tree:
    return tuple(path + letter for path in full_tree(depth - 1) for letter in "ahvd") if depth else PLAIN


def mace(spectra: Array) -> Array:
    """The filter that answers 1 to each picture at the origin, with the least energy over their planes."""
    columns = spectra.reshape(len(spectra), -1).T
    power = (np.abs(columns) ** 2).mean(1, keepdims=True)
    whitened = columns / (power + 1e-9 * power.mean() + 1e-12)
    weights = np.linalg.pinv(columns.conj().T @ whitened).sum(1) * len(columns)
    return np.reshape(whitened @ weights, spectra.shape[1:])


def pce(correlator: Array, spectra: Array) -> Array:
    """How many standard deviations each picture's correlation plane peaks above its mean."""
    half = np.s_[..., : spectra.shape[-1] // 2 + 1]
    planes = fft.irfft2(spectra[half] * correlator[half].conj())
    return np.asarray((planes.max((-2, -1)) - planes.mean((-2, -1))) / (planes.std((-2, -1)) + 1e-30))


class PacketFilters:
    """`enrolled` holds people, their pictures (two or more each), rows and columns, a power of two each."""

    def __init__(self, enrolled: Array, depth: int = 3, wavelet: str = "haar") -> None:
        self._depth, self._wavelet = depth, wavelet
        self._enrolled = self._spectra(enrolled)

    def scores(self, probes: Array) -> dict[str, Array]:
        """For every subspace, the PCE of each person's filter with each probe."""
        return {
            path: np.array([pce(mace(own), spectra) for own in self._enrolled[path]])
            for path, spectra in self._spectra(probes).items()
        }

    def rehearsal(self) -> dict[str, Array]:
        """For every subspace, the PCE of filters made without one picture, with everybody's such picture.

        MACE fits its own training pictures perfectly, so they say nothing of a genuine probe.
        """
        return {
            path: np.array(
                [
                    [
                        pce(mace(np.delete(own, left_out, 0)), spectra[:, left_out])
                        for left_out in range(len(own))
                    ]
                    for own in spectra
                ]
            )
            for path, spectra in self._enrolled.items()
        }

    def _spectra(self, pictures: Array) -> dict[str, Array]:
        packets = pywt.WaveletPacket2D(pictures, self._wavelet, "periodization", self._depth)
        paths = (path for depth in range(self._depth + 1) for path in full_tree(depth))
        return {path: fft.fft2(packets[path].data) for path in paths}


def tree_scores(scores: Mapping[str, Array], tree: Tree) -> Array:
    return np.asarray(np.mean([scores[path] for path in tree], axis=0))


def prune(rehearsal: Mapping[str, Array], merit: Merit) -> Tree:
    """Grows the full tree by the best split each time, and keeps the best tree met on the way.

    Stopping at the first split that does not help would miss the deeper ones that do.
    """

    def judged(tree: Tree) -> float:
        return merit(tree_scores(rehearsal, tree))

    grown = [PLAIN]
    while splits := [
        (*grown[-1][:place], *(path + letter for letter in "ahvd"), *grown[-1][place + 1 :])
        for place, path in enumerate(grown[-1])
        if path + "a" in rehearsal
    ]:
        grown.append(max(splits, key=judged))
    return max(grown, key=judged)


def quiet_rivals(person: int) -> Merit:
    """The textbook figure, for one person's own tree: the others' mean PCE should be low."""
    return lambda scores: -float(np.delete(scores[person], person, axis=1).mean())


def verification(scores: Array) -> float:
    """How far genuine scores clear a threshold that 1% of impostors reach."""
    return _clearance(scores, lambda impostor: np.nanquantile(impostor, 0.99))


def classification(scores: Array) -> float:
    """How far each picture's owner is ahead of the best rival."""
    return _clearance(scores, lambda impostor: np.nanmax(impostor, axis=0))


def combined(scores: Array) -> float:
    return verification(scores) + classification(scores)


def _clearance(scores: Array, bar: Callable[[Array], Any]) -> float:
    """Saturates, so that people who are easy anyway do not decide."""
    impostor = np.where(np.eye(len(scores), dtype=bool)[:, None], np.nan, scores)
    genuine = scores.diagonal(axis1=0, axis2=2)
    return float(np.tanh((genuine - bar(impostor)) / (2 * np.nanstd(impostor))).mean())
