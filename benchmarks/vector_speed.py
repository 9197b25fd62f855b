"""From a sample's bytes to its score, beside numpy.loadtxt with a scikit-learn pipeline. Ten seconds.

OMP_NUM_THREADS=1 python benchmarks/vector_speed.py
"""

import io

import numpy as np
from side_by_side import compare
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edgematch.matchers.vector.matcher import VectorMatcher
from edgematch.matchers.vector.training.choices import Wishes
from edgematch.matchers.vector.training.people import People, TrainingTable
from edgematch.matchers.vector.training.search import train
from edgematch.samples.vector import write_vector

PEOPLE, SAMPLES, DIMENSIONS, PROBES = 40, 5, 20, 20


def measure(columns):
    random, owners = np.random.default_rng(0), np.repeat(np.arange(PEOPLE), SAMPLES)
    vectors = (
        random.normal(size=(PEOPLE, columns))[owners] + random.normal(0, 0.3, (len(owners), columns))
    ).round(4)
    table = TrainingTable(People.of(vectors, owners), [f"v{n}" for n in range(columns)])
    model = train(table, Wishes("spread", "pca", DIMENSIONS, "gaussian", False)).model
    matcher, files = VectorMatcher(model, ""), [*map(write_vector, vectors[:PROBES])]
    stored = matcher.enrol([*map(matcher.extract, files[:3])])
    template = matcher.load(stored)
    pipeline = make_pipeline(StandardScaler(), PCA(DIMENSIONS)).fit(vectors)
    mean = pipeline.transform(vectors[:3]).mean(axis=0, keepdims=True)

    def theirs(data):
        return cosine_similarity(
            mean, pipeline.transform(np.loadtxt(io.BytesIO(data), delimiter=",", ndmin=2))
        )

    compare(
        f"{columns:,} values (template {len(stored)} B, model {len(model.to_bytes()) // 1000} kB)",
        lambda: [matcher.compare(template, matcher.extract(data)) for data in files],
        lambda: [theirs(data) for data in files],
        "scikit-learn",
        target=2,
        each=PROBES,
    )


if __name__ == "__main__":
    for size in (24, 512, 10304):
        measure(size)
