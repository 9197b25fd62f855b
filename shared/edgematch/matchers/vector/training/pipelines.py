"""Fitting one combination of scaling, reduction and classifier to some people."""

from collections.abc import Callable
from functools import cache

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPClassifier

from edgematch.matchers.vector.space import Array, Clusters, Layer, Scaling, Space
from edgematch.matchers.vector.training.choices import Pipeline
from edgematch.matchers.vector.training.people import Numbers, People
from edgematch.matchers.vector.training.reductions import (
    Reducer,
    Separated,
    fit_scaling,
    separate,
    shrinkage_for,
)

MOST_CLUSTERS = 8
FEWEST_IN_CLUSTER = 5
CLUSTERING_AXES = 64
HIDDEN_UNITS = 64
NETWORK_PEOPLE, NETWORK_SAMPLES, NETWORK_STEPS = 200, 20, 80
VIRTUAL_SAMPLES = 10

Fitted = tuple[list[Layer], Clusters]


class Trainer:
    """Fits pipelines to one set of people, sharing the work that they have in common."""

    def __init__(self, people: People) -> None:
        @cache
        def scaled(kind: str) -> tuple[Scaling, Reducer]:
            scaling = fit_scaling(kind, people)
            return scaling, Reducer(people.at(scaling(people.vectors)))

        self._scaled = scaled

    def fit(self, pipeline: Pipeline) -> Space:
        scaling, reducer = self._scaled(pipeline.scaling)
        layers, clusters = _CLASSIFIERS[pipeline.classifier](reducer, pipeline)
        return Space(
            scaling, [Layer(w.astype(np.float32), b.astype(np.float32)) for w, b in layers], clusters
        )


def with_virtual_samples(people: People) -> People:
    """Adds as many chimeras, each made of two people's coordinates, and lends everyone others' variation."""
    random = np.random.default_rng(0)
    count, width = people.means.shape
    partners = people.means[(np.arange(count) + random.integers(1, count, count)) % count]
    means = np.vstack([people.means, np.where(random.random((count, width)) < 0.5, people.means, partners)])
    real = np.append(np.bincount(people.person), np.zeros(count, np.intp))
    owners = np.repeat(np.arange(2 * count), np.maximum(VIRTUAL_SAMPLES - real, 0))
    lent = people.residuals[random.integers(len(people.person), size=len(owners))]
    virtual = means[owners] + lent * random.choice([-1.0, 1.0], lent.shape)
    return People.of(np.vstack([people.vectors, virtual]), np.append(people.person, owners))


def _project(reducer: Reducer, pipeline: Pipeline) -> tuple[Separated, People]:
    """The projection, and the people in its coordinates."""
    people, to_columns = reducer.reduce(pipeline.reduction, pipeline.dimensions)
    # Virtual samples are no evidence, so they do not lessen the shrinkage.
    shrinkage = shrinkage_for(people)
    if pipeline.virtual:
        people = with_virtual_samples(people)
    layer, between = separate(people, pipeline.dimensions, shrinkage)
    return Separated(Layer(to_columns(layer.weights), layer.bias), between), people.at(layer(people.vectors))


def _gaussian(reducer: Reducer, pipeline: Pipeline) -> Fitted:
    return _alone(_project(reducer, pipeline)[0])


def _project_then_cluster(reducer: Reducer, pipeline: Pipeline) -> Fitted:
    """One projection for all; each cluster then has its own centre and its own variation."""
    shared, people = _project(reducer, pipeline)
    members = _cluster(people)
    if len(members) == 1:
        return _alone(shared)
    parts = [separate(people.only(chosen), pipeline.dimensions) for chosen in members]
    parts = [Separated(shared.layer.then(part.layer), part.between) for part in parts]
    return _mixture(shared.layer, people, members, parts)


def _cluster_then_project(reducer: Reducer, pipeline: Pipeline) -> Fitted:
    """Clusters are found before any choice of axes, and each gets a projection of its own."""
    people, to_columns = reducer.reduce("pca", CLUSTERING_AXES)
    members = _cluster(people)
    if len(members) == 1:
        return _gaussian(reducer, pipeline)
    parts = [_project(Reducer(reducer.people.only(chosen)), pipeline)[0] for chosen in members]
    width = people.vectors.shape[1]
    return _mixture(Layer(to_columns(np.eye(width)), np.zeros(width)), people, members, parts)


def _network(reducer: Reducer, pipeline: Pipeline) -> Fitted:
    """A network learns to name the training people; its hidden layer then describes anyone."""
    (projection, between), people = _project(reducer, pipeline)
    unit = Layer(np.eye(len(between)) / np.sqrt(1 + between.mean()), np.zeros(len(between)))
    taught = people.only(np.arange(min(len(people), NETWORK_PEOPLE)), NETWORK_SAMPLES)
    units = max(HIDDEN_UNITS, len(between))
    network = MLPClassifier(
        (units,), "tanh", solver="lbfgs", alpha=1.0, max_iter=NETWORK_STEPS, random_state=0
    )
    network.fit(np.float32(unit(taught.vectors)), taught.person)
    hidden = unit.then(Layer(network.coefs_[0], network.intercepts_[0]))
    layers, clusters = _alone(separate(people.at(np.tanh(hidden(people.vectors))), pipeline.dimensions))
    return [projection.then(hidden), *layers], clusters


def _cluster(people: People) -> list[Numbers]:
    """Each cluster's people, by k-means and EM, with the number of clusters that gives the least MDL."""
    noise = float(np.mean(people.residuals**2)) + 1e-9
    best, shortest = [np.arange(len(people))], np.inf
    for size in range(1, min(MOST_CLUSTERS, len(people) // FEWEST_IN_CLUSTER) + 1):
        mixture = GaussianMixture(size, covariance_type="diag", reg_covar=noise, random_state=0)
        labels = mixture.fit_predict(people.means)
        members = [np.flatnonzero(labels == label) for label in range(size)]
        # The description length is half the Bayesian information criterion.
        length = mixture.bic(people.means) / 2
        if length < shortest and min(map(len, members)) >= FEWEST_IN_CLUSTER:
            best, shortest = members, length
    return best


def _alone(part: Separated) -> Fitted:
    return [part.layer], Clusters(np.ones(1), np.empty((1, 0)), np.empty((1, 0)), part.between[None])


def _mixture(gate: Layer, people: People, members: list[Numbers], parts: list[Separated]) -> Fitted:
    """`people` are in the coordinates of `gate`, which tell the clusters apart."""
    width = min(len(part.between) for part in parts)
    weights = np.hstack([gate.weights, *(part.layer.weights[:, :width] for part in parts)])
    bias = np.concatenate([gate.bias, *(part.layer.bias[:width] for part in parts)])
    groups: list[Array] = [people.only(chosen).vectors for chosen in members]
    return [Layer(weights, bias)], Clusters(
        shares=np.array([len(chosen) for chosen in members]) / len(people),
        means=np.array([group.mean(axis=0) for group in groups]),
        variances=np.array([group.var(axis=0) for group in groups]) + 0.1 * people.vectors.var(axis=0),
        between=np.array([part.between[:width] for part in parts]),
    )


_CLASSIFIERS: dict[str, Callable[[Reducer, Pipeline], Fitted]] = {
    "gaussian": _gaussian,
    "project-then-cluster": _project_then_cluster,
    "cluster-then-project": _cluster_then_project,
    "network": _network,
}
