"""The space that a trained model puts vectors in, and a person's Gaussian there. It needs numpy alone.

Every pipeline trains down to the same form: a scaling of the columns, then affine layers with tanh
between them (one layer, unless it is a network). The output holds a block of coordinates for each
cluster of people, after a block that tells the clusters apart if there are several. In a cluster's
coordinates, its people are centred on zero and each varies by about 1 in every direction.

A person is a Gaussian whose mean and covariance are estimated from a few samples, with the cluster
as their prior. Allowing for the doubt in those estimates makes it a Student's t. A probe is then
the person's, a stranger's or an imitator's, and its score is the log of the posterior odds.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

DEGREES_OF_FREEDOM = 8
# The population's covariance counts as this many of a person's own samples.
PRIOR_SAMPLES = 3
# Something near the person, but far more varied. It keeps a sample that resembles nobody from
# being given to whoever it resembles least badly.
IMITATOR_VARIANCE = 3.0
IMITATOR_LOG_ODDS = math.log(0.1)
_LARGEST_SCALED = 1e6


class Scaling(NamedTuple):
    knee: Array
    """One number. Above it values are compressed as by a logarithm; 0 leaves them as they are."""
    centre: Array
    factor: Array

    def __call__(self, vectors: Array) -> NDArray[np.float32]:
        scaled = (compressed(vectors, float(self.knee)) - self.centre) * self.factor
        return scaled.clip(-_LARGEST_SCALED, _LARGEST_SCALED).astype(np.float32)


def compressed(vectors: Array, knee: float) -> Array:
    return np.arcsinh(vectors / knee) if knee else vectors


class Layer(NamedTuple):
    weights: NDArray[np.floating]
    bias: NDArray[np.floating]

    def __call__(self, inputs: NDArray[np.floating]) -> Array:
        return np.asarray(inputs @ self.weights + self.bias, np.float64)

    def then(self, other: "Layer") -> "Layer":
        return Layer(self.weights @ other.weights, other(self.bias))


class Clusters(NamedTuple):
    """A row for each cluster."""

    shares: Array
    means: Array
    variances: Array
    """With `means`, of the block that tells the clusters apart."""
    between: Array
    """How much people's means vary along each of the cluster's own coordinates."""

    def log_posteriors(self, points: Array) -> Array:
        offsets = points[..., None, : self.means.shape[1]] - self.means
        logs = np.log(self.shares) - 0.5 * (offsets**2 / self.variances + np.log(self.variances)).sum(axis=-1)
        return np.asarray(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True))

    def block(self, cluster: int) -> slice:
        start = self.means.shape[1] + cluster * self.between.shape[1]
        return slice(start, start + self.between.shape[1])


@dataclass(frozen=True)
class Space:
    scaling: Scaling
    layers: list[Layer]
    clusters: Clusters

    @property
    def width(self) -> int:
        return len(self.layers[-1].bias)

    def embed(self, vectors: Array) -> Array:
        return self.project(self.scaling(vectors))

    def project(self, scaled: NDArray[np.float32]) -> Array:
        points = self.layers[0](scaled)
        for layer in self.layers[1:]:
            points = layer(np.tanh(points))
        return points


class Person:
    def __init__(self, clusters: Clusters, references: Array) -> None:
        self.references, self._clusters = references, clusters
        self._cluster = int(clusters.log_posteriors(references.mean(axis=0)).argmax())
        self._block = clusters.block(self._cluster)
        own, between = references[:, self._block], clusters.between[self._cluster]
        count, mean = len(own), own.mean(axis=0)
        trust = count * between / (count * between + 1)
        self._mean = trust * mean
        # The covariance is a diagonal plus the samples' own scatter, so its inverse is a diagonal
        # less a few directions, and no square matrix need be kept for each person.
        weight = PRIOR_SAMPLES + count - 1
        diagonal = PRIOR_SAMPLES / weight + trust / count
        scatter = (own - mean) / np.sqrt(weight * diagonal)
        _, spreads, directions = np.linalg.svd(scatter, full_matrices=False)
        self._directions = directions.T * (spreads / np.sqrt(1 + spreads**2)) / np.sqrt(diagonal)[:, None]
        self._precision, self._population_precision = 1 / diagonal, 1 / (1 + between)
        log_volume = 0.5 * (np.log(diagonal).sum() + np.log1p(spreads**2).sum())
        self._stranger_peak = log_volume - 0.5 * np.log1p(between).sum()
        self._imitator_peak = IMITATOR_LOG_ODDS - 0.5 * len(between) * math.log(IMITATOR_VARIANCE)

    def evidence(self, probes: Array) -> Array:
        """The log odds, before calibration, that each probe (or the one probe) is this person's."""
        points = probes[..., self._block]
        offsets = points - self._mean
        distance = offsets**2 @ self._precision - ((offsets @ self._directions) ** 2).sum(axis=-1)
        stranger = self._stranger_peak + self._falloff(points**2 @ self._population_precision)
        if len(self._clusters.shares) > 1:
            belongs = self._clusters.log_posteriors(probes)[..., self._cluster]
            stranger += math.log(self._clusters.shares[self._cluster]) - belongs
        imitator = self._imitator_peak + self._falloff(distance / IMITATOR_VARIANCE)
        return np.asarray(self._falloff(distance) - np.logaddexp(stranger, imitator))

    def _falloff(self, squared_distance: Array) -> Array:
        return -0.5 * (DEGREES_OF_FREEDOM + len(self._mean)) * np.log1p(squared_distance / DEGREES_OF_FREEDOM)
