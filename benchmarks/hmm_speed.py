"""The speed of signature-hmm and of the signature readers, each beside its peer. Half a minute.

EDGEMATCH_DATA=... OMP_NUM_THREADS=1 python benchmarks/hmm_speed.py
"""

import hmmlearn_recipe
from hmm_trials import CORPORA, lists
from hmmlearn.hmm import GMMHMM
from side_by_side import compare

from edgematch.matchers import open_matcher
from edgematch.matchers.signature_hmm.cues import MIXTURES, STATES
from edgematch.matchers.signature_hmm.forward import Scorer
from edgematch.matchers.signature_hmm.training import to_hmmlearn, train
from edgematch.samples.signature import read_signature

PROBES = 40


def measure(corpus):
    matcher = open_matcher("signature-hmm")
    enrolment, trials = lists(corpus)
    references = [file.read_bytes() for file in next(iter(enrolment.values()))]
    files = [trial.file.read_bytes() for trial in trials[:: len(trials) // PROBES][:PROBES]]
    samples = [*map(matcher.extract, references)]
    stored = matcher.enrol(samples)
    template, recipe = matcher.load(stored), hmmlearn_recipe.enrol(references)
    print(f"{corpus}: a template is {len(stored):,} bytes")

    def each(job, inputs):
        return lambda: [job(one) for one in inputs]

    compare(
        "Reading a file",
        each(read_signature, files),
        each(hmmlearn_recipe.read, files),
        "numpy.loadtxt",
        each=PROBES,
    )
    observed = [matcher.extract(data).observed for data in files]
    frames = [rows.T.astype(float, order="C") for rows in observed]
    for hmm in (template.writer.hmm, train([sample.observed for sample in samples], 6, 2)):
        compare(
            "Forward pass, {} states x {} mixtures".format(*hmm.weights.shape),
            each(Scorer(hmm).log_likelihood, observed),
            each(to_hmmlearn(hmm).score, frames),
            "hmmlearn",
            target=30,
            each=PROBES,
        )
    compare(
        "From a file's bytes to its score",
        each(lambda data: matcher.compare(template, matcher.extract(data)), files),
        each(lambda data: hmmlearn_recipe.score(recipe, data), files),
        "the plain recipe",
        each=PROBES,
    )
    observed = [sample.observed for sample in samples]
    compare(
        "Training one model",
        lambda: train(observed, STATES, MIXTURES),
        lambda: train(observed, STATES, MIXTURES, GMMHMM),
        "unmodified hmmlearn",
        rounds=3,
    )
    compare(
        "Enrolling: six models",
        lambda: matcher.enrol(samples),
        lambda: hmmlearn_recipe.enrol(references),
        "the plain recipe's one",
        rounds=3,
    )


if __name__ == "__main__":
    for name in CORPORA:
        measure(name)
