"""Refits the signature matcher on both corpora and writes its weights into the package.

    EDGEMATCH_DATA=... python benchmarks/signature_fit.py

The other signature benchmarks use `matcher_without` for the same fit with some writers left out. Networks
are kept in the user's cache folder until the code that makes them changes. About 3 minutes the first time.
"""

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path
from signature_corpora import CORPORA, as_recorded, by_finger, writers
from signature_network import train
from sklearn.linear_model import LogisticRegression

from edgematch.matchers.protocol import OperatingPoint
from edgematch.matchers.signature.cues import References, view_of
from edgematch.matchers.signature.matcher import SignatureMatcher
from edgematch.matchers.signature.model import SHIPPED, Fitted, Fusion, Regression
from edgematch.matchers.signature.network import Network
from edgematch.matchers.signature.resample import resample

# Ways to enrol from one session.
REFERENCE_SETS = [range(at, at + count) for count in (3, 5) for at in (0, 5, 10, 15)] + [range(10)]
# A little above even odds, which let in more forgers than they turn away writers.
THRESHOLD = 0.7
# Each regression's cues, and the references' own cues.
AGAINST = {
    "forger": (
        [
            "distance",
            "acceleration",
            "change of pressure",
            "slower",
            "faster",
            "strokes",
            "slant",
            "mean pressure",
        ],
        ["distance", "acceleration", "change of pressure", "few references"],
    ),
    "stranger": (
        ["distance", "acceleration", "shape", "slower", "slant"],
        ["distance", "acceleration", "shape", "few references"],
    ),
}


class Trial(NamedTuple):
    cues: dict
    own: dict
    corpus: str
    kind: str


def _digest(*sources):
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]


def _folder():
    here = Path(__file__).parent
    sources = [here / f"signature_{name}.py" for name in ("corpora", "network")]
    sources += [SHIPPED / f"{name}.py" for name in ("resample", "channels", "network", "warp")]
    return user_cache_path("edgematch-benchmarks", ensure_exists=True) / f"signature-{_digest(*sources)}"


def _chosen(folds, corpus):
    return [writer for writer in writers() if writer.fold not in folds and writer.corpus != corpus]


@cache
def network_without(folds, corpus):
    file = _folder() / f"network-without-{''.join(map(str, sorted(folds)))}{corpus}.npz"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        np.savez(file, **train(_chosen(folds, corpus))._asdict())
    with np.load(file) as arrays:
        return Network(**arrays)


@cache
def _paths(corpus, name, device):
    writer = next(each for each in writers() if (each.corpus, each.name) == (corpus, name))
    random = np.random.default_rng(list(name.encode()))
    return [resample(device(signature, random)) for signature in writer.genuine + writer.forged]


def _trials(chosen, network_for, device, pressure):
    """Strangers come from the writer's own fold, so that the network has seen neither."""
    random, found = np.random.default_rng(0), []
    views = [[view_of(p, pressure, network_for(w)) for p in _paths(w.corpus, w.name, device)] for w in chosen]
    for writer, own in zip(chosen, views, strict=True):
        count = len(writer.genuine)
        strangers = [
            view
            for other, theirs in zip(chosen, views, strict=True)
            if other is not writer and (other.corpus, other.fold) == (writer.corpus, writer.fold)
            for view in theirs[: len(other.genuine)]
        ]
        for enrolled in REFERENCE_SETS:
            references = References([own[i] for i in enrolled], len(enrolled))
            probes = {
                "genuine": [own[i] for i in range(count) if i not in enrolled],
                "forger": own[count:],
                "stranger": [strangers[i] for i in random.permutation(len(strangers))[:12]],
            }
            for kind, each in probes.items():
                found += [Trial(references.cues(view), references.own, writer.corpus, kind) for view in each]
    return found


def _regression(trials, against):
    """Each class of each corpus counts equally, so the odds are at an even prior."""
    names, own_names = AGAINST[against]
    trials = [trial for trial in trials if trial.kind in ("genuine", against)]
    cues = np.array([[t.cues[name] for name in names] + [t.own[name] for name in own_names] for t in trials])
    _, group, sizes = np.unique([t.corpus + t.kind for t in trials], return_inverse=True, return_counts=True)
    centre, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-9
    regression = LogisticRegression(C=1 / (2e-4 * len(cues)), solver="newton-cholesky")
    regression.fit(
        (cues - centre) / spread, [t.kind == "genuine" for t in trials], sizes.mean() / sizes[group]
    )
    weights = (regression.coef_[0] / spread).round(4)
    return Regression(
        round(float(regression.intercept_[0] - weights @ centre), 4),
        dict(zip(names, weights[: len(names)].tolist(), strict=True)),
        dict(zip(own_names, weights[len(names) :].tolist(), strict=True)),
        round(float(np.quantile(cues[:, len(names) :] @ weights[len(names) :], 0.99)), 4),
    )


def _forgers_scores(fusion, trials):
    return np.array([fusion.log_odds(t.cues, t.own) for t in trials if t.kind == "forger"])


def fit(folds=frozenset(), corpus=""):
    """Everything from the writers outside those folds and that corpus.

    The regressions learn from networks that did not see the writer, or they would trust the network too much.
    """
    chosen = _chosen(folds, corpus)

    def trials(device, pressure):
        return _trials(
            chosen, lambda writer: network_without(folds | {writer.fold}, corpus), device, pressure
        )

    pressed, plain = trials(as_recorded, True), trials(as_recorded, False)
    fusions = [
        Fusion(**{against: _regression(each, against) for against in AGAINST})
        for each in (pressed, plain + trials(by_finger, False))
    ]
    # As many forgeries pass with their pressure dropped as with it.
    stopped = np.mean(_forgers_scores(fusions[0], pressed) < THRESHOLD)
    handicap = max(float(np.quantile(_forgers_scores(fusions[1], plain), stopped)) - THRESHOLD, 0.0)
    unmeasured = OperatingPoint(THRESHOLD, 0.0, 0.0, "")
    return Fitted(network_without(folds, corpus), *fusions, round(handicap, 2), unmeasured)


@cache
def matcher_without(fold=None, corpus=""):
    folder = (
        _folder() / f"fit-{fold}{corpus}-{_digest(Path(__file__), SHIPPED / 'cues.py', SHIPPED / 'model.py')}"
    )
    if not (folder / "weights.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        fit(frozenset({fold} - {None}), corpus).write(folder)
    return SignatureMatcher(Fitted.read(folder))


def main():
    from signature_accuracy import rates, trials, unseen_writer

    fnmr, fmr, _ = rates([trial for corpus in CORPORA for trial in trials(corpus, unseen_writer)])
    fitted = fit()
    basis = f"skilled forgeries of {len(writers())} writers of SVC2004 and SUSIG, cross-validated"
    point = OperatingPoint(THRESHOLD, round(fmr, 4), round(fnmr, 4), basis)
    replace(fitted, operating_point=point).write(SHIPPED)
    print(f"wrote {SHIPPED}/weights.json and network.npz: {point}")


if __name__ == "__main__":
    main()
