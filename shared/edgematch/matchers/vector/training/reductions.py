"""Ways to scale the columns, and to reduce them to a few coordinates.

A reduction proposes axes. `separate` then turns them so that a person varies equally in every
direction, and keeps those along which people differ most.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA, FastICA

from edgematch.matchers.vector.space import Array, Layer, Scaling, compressed
from edgematch.matchers.vector.training.people import People

MOST_AXES = 512
SPARE_COMPONENTS, ICA_STEPS = 20, 30
MOST_SHRINKAGE = 0.8
# People unseen in training will differ even along axes on which these did not.
LEAST_BETWEEN = 0.5


class Reduced(NamedTuple):
    people: People
    to_columns: Callable[[NDArray[np.floating]], NDArray[np.floating]]
    """Turns weights on these coordinates into weights on the scaled columns."""


class Separated(NamedTuple):
    layer: Layer
    between: Array


def fit_scaling(kind: str, people: People) -> Scaling:
    varies = people.measured
    knee = float(people.vectors.compress(varies, axis=1).std()) if kind == "log" else 0.0
    people = people.at(compressed(people.vectors, knee))
    variances = people.vectors.var(axis=0)
    if kind == "spread":
        # The floor is for a column that hardly ever varies, such as a rounded height.
        variances = np.maximum(np.mean(people.residuals**2, axis=0), 1e-3 * variances)
    else:
        variances[:] = variances[varies].mean()
    factor = np.divide(1, np.sqrt(variances), out=np.zeros(len(varies)), where=varies & (variances > 0))
    return Scaling(np.array(knee), people.vectors.mean(axis=0), factor)


class Reducer:
    """Keeps the principal axes, which most reductions start from."""

    def __init__(self, people: People) -> None:
        self.people = people

    def reduce(self, kind: str, dimensions: int) -> Reduced:
        """Fisher's projection, `lda`, is `separate` given every principal axis to choose from."""
        if kind == "fisher":
            return self._selected(dimensions)
        if kind == "ica":
            return self._independent(dimensions)
        axes, components = (part[:, : dimensions if kind == "pca" else None] for part in self._principal)
        return Reduced(self.people.at(components), lambda weights: axes @ weights.astype(axes.dtype))

    @cached_property
    def _principal(self) -> tuple[NDArray[np.floating], Array]:
        """The axes as columns, and the rows' coordinates along them."""
        vectors = self.people.vectors
        if len(vectors) >= vectors.shape[1]:
            pca = PCA(svd_solver="covariance_eigh").fit(vectors)
            axes = pca.components_[: _rank(pca.explained_variance_)].T
            return axes, vectors @ axes
        # With fewer rows than columns, the rows' own products are by far the smaller problem.
        centre = vectors.mean(axis=0)
        centred = vectors - centre
        squares, mixes = np.linalg.eigh(centred @ centred.T)
        kept = slice(None, -1 - _rank(squares), -1)
        lengths, mixes = np.sqrt(squares[kept]), mixes[:, kept]
        axes = ((mixes / lengths).T.astype(np.float32) @ centred.astype(np.float32)).T
        return axes, mixes * lengths + centre.astype(np.float32) @ axes

    def _independent(self, dimensions: int) -> Reduced:
        """The components of least kurtosis: people who fall into groups make a flat-topped one."""
        pool, to_columns = self.reduce("pca", dimensions + min(dimensions, SPARE_COMPONENTS))
        # Whitened here: FastICA's own whitening can zero an axis of data that is already uncorrelated.
        spread = pool.vectors.std(axis=0)
        ica = FastICA(whiten=False, fun=_cube, max_iter=ICA_STEPS, tol=1e-2, random_state=0)
        squares = ica.fit_transform((pool.vectors - pool.vectors.mean(axis=0)) / spread) ** 2
        kurtosis = np.mean(squares**2, axis=0) / np.mean(squares, axis=0) ** 2
        unmixing = (ica.components_[kurtosis.argsort()[:dimensions]] / spread).T
        return Reduced(pool.at(pool.vectors @ unmixing), lambda weights: to_columns(unmixing @ weights))

    def _selected(self, dimensions: int) -> Reduced:
        """The columns with the highest Fisher ratio: variance between people over that within one."""
        ratio = self.people.means.var(axis=0) / (np.mean(self.people.residuals**2, axis=0) + 1e-12)
        best = np.argsort(-ratio)[: min(dimensions, np.count_nonzero(ratio))]

        def to_columns(weights: NDArray[np.floating]) -> Array:
            whole = np.zeros((len(ratio), weights.shape[1]))
            whole[best] = weights
            return whole

        return Reduced(self.people.at(self.people.vectors[:, best]), to_columns)


def _rank(variances: Array) -> int:
    return min(int(np.count_nonzero(variances > 1e-9 * variances.max())), MOST_AXES)


def _cube(sources: Array) -> tuple[Array, Array]:
    """FastICA's kurtosis contrast and its mean slope. Its own raises to a power, which is far slower."""
    squares = sources * sources
    return squares * sources, 3 * squares.mean(axis=-1)


def shrinkage_for(people: People) -> float:
    """How far to draw the variation within a person towards a sphere: the fewer the rows, the further."""
    rows, width = people.vectors.shape
    return MOST_SHRINKAGE * int(width) / int(width + rows - len(people))


def separate(people: People, dimensions: int, shrinkage: float | None = None) -> Separated:
    shrinkage = shrinkage or shrinkage_for(people)
    rows, width = people.vectors.shape
    within = people.residuals.T @ people.residuals / rows
    centre = people.vectors.mean(axis=0)
    typical = max(np.trace(within) / width, 1e-6 * people.vectors.var(axis=0).mean())
    variances, axes = np.linalg.eigh((1 - shrinkage) * within + shrinkage * typical * np.eye(width))
    whitening = axes / np.sqrt(variances)
    whitened = (people.vectors - centre) @ whitening
    totals, turn = np.linalg.eigh(whitened.T @ whitened / rows)
    weights = whitening @ turn[:, ::-1][:, :dimensions]
    between = np.maximum(totals[::-1][:dimensions] - 1, LEAST_BETWEEN)
    return Separated(Layer(weights, -centre @ weights), between)
