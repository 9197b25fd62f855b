"""Training a writer's model with hmmlearn. Only enrolment imports this module.

hmmlearn's own start, k-means without regard to time, leaves states that no path reaches and
mixtures that collapse on to a few frames. Here each mixture starts on its own stretch of the
signing time, and every parameter has a prior, so no model can come out unusable.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM, ConvergenceMonitor
from hmmlearn.hmm import GMMHMM

from edgematch.matchers.signature_hmm.forward import Doubles, Hmm, Scorer
from edgematch.matchers.signature_hmm.observations import CHANNELS, Floats

ITERATIONS = 4
# Each variance is estimated as if this many more frames had shown this one.
PRIOR_FRAMES, PRIOR_VARIANCE = 2.0, 0.3


def train(samples: Sequence[Floats], states: int, mixtures: int, kind: type[GMMHMM] | None = None) -> Hmm:
    """With `kind` GMMHMM, hmmlearn does all the work itself, and is several times slower."""
    frames = np.hstack(samples).T.astype(np.float64)
    lengths = [sample.shape[1] for sample in samples]
    model = to_hmmlearn(_in_time_order(frames, lengths, states, mixtures), kind or _Trainer)
    model.monitor_ = _FixedIterations(0, ITERATIONS, verbose=False)
    return _from_hmmlearn(model.fit(frames, lengths))


def to_hmmlearn(hmm: Hmm, kind: type[GMMHMM] = GMMHMM) -> GMMHMM:
    model = kind(
        *hmm.weights.shape,
        transmat_prior=2.0,
        weights_prior=2.0,
        means_prior=hmm.means,
        means_weight=0.1,
        covars_prior=(PRIOR_FRAMES - 3) / 2,
        covars_weight=PRIOR_FRAMES * PRIOR_VARIANCE / 2,
        n_iter=ITERATIONS,
        params="tmcw",
        init_params="",
    )
    model.startprob_ = np.eye(len(hmm.stay))[0]
    model.transmat_ = np.diag(hmm.stay) + np.diag(1 - hmm.stay[:-1], 1)
    model.weights_, model.means_, model.covars_ = hmm.weights, hmm.means, hmm.variances
    return model


def _from_hmmlearn(model: GMMHMM) -> Hmm:
    return Hmm(model.transmat_.diagonal().copy(), model.weights_, model.means_, model.covars_)


def _in_time_order(frames: Doubles, lengths: Sequence[int], states: int, mixtures: int) -> Hmm:
    parts = states * mixtures
    part_of = np.concatenate([np.arange(length) * parts // length for length in lengths])
    members = np.eye(parts)[part_of].T
    counts = members.sum(axis=1, keepdims=True)
    means = members @ frames / np.maximum(counts, 1)
    squares = members @ (frames - means[part_of]) ** 2
    variances = (squares + PRIOR_FRAMES * PRIOR_VARIANCE) / (counts + PRIOR_FRAMES)
    stay = np.append(np.full(states - 1, max(0.5, 1 - states / np.mean(lengths))), 1.0)
    shape = states, mixtures, CHANNELS
    return Hmm(stay, np.full(shape[:2], 1 / mixtures), means.reshape(shape), variances.reshape(shape))


def _shares(logs: Doubles) -> Doubles:
    """Probabilities that sum to 1 along the second axis. The floor keeps exp off its slow path."""
    odds = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class _Trainer(GMMHMM):  # type: ignore[misc]
    """Gives what GMMHMM gives, without its loops over the states in Python."""

    def _init(self, frames: Doubles, lengths: Sequence[int]) -> None:
        """hmmlearn would run k-means for every state, only to throw the result away."""

    def _compute_log_likelihood(self, frames: Doubles) -> Doubles:
        logs, factors = Scorer(_from_hmmlearn(self)).emissions(np.ascontiguousarray(frames.T, np.float32))
        return np.ascontiguousarray((logs + np.log(factors)).T, np.float64)

    def _compute_posteriors_log(self, forward: Doubles, backward: Doubles) -> Doubles:
        return _shares(forward + backward)

    def _accumulate_sufficient_statistics(
        self, stats: dict[str, Any], frames: Doubles, lattice: Doubles, posteriors: Doubles, *passes: Doubles
    ) -> None:
        BaseHMM._accumulate_sufficient_statistics(self, stats, frames, lattice, posteriors, *passes)
        means, variances, squares = self.means_, self.covars_, frames**2
        logs = np.log(self.weights_) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(
            axis=-1
        )
        logs = logs[..., None] + (means / variances) @ frames.T - (0.5 / variances) @ squares.T
        shares = _shares(logs) * posteriors.T[:, None]
        counts, sums = shares.sum(axis=-1), shares @ frames
        stats["post_mix_sum"] += counts
        stats["post_sum"] += counts.sum(axis=1)
        stats["m_n"] += sums
        stats["c_n"] += shares @ squares - 2 * means * sums + counts[..., None] * means**2


class _FixedIterations(ConvergenceMonitor):  # type: ignore[misc]
    converged = False

    def report(self, log_likelihood: float) -> None:
        """With priors the likelihood may dip, which hmmlearn would log as a failure."""
