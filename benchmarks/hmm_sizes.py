"""Chooses the states and mixtures of signature-hmm by cross-validation over writers. Five minutes.

    EDGEMATCH_DATA=... python benchmarks/hmm_sizes.py docs/images/hmm-sizes.svg

The best cell of the grid is flattered by having been picked. So the choice is also made afresh
inside each fold, and judged on the writers whom that choice never saw.
"""

import sys
from itertools import product

import numpy as np
from hmm_trials import CORPORA, FOLDS, collect, cross_validate, eer_with_interval, scores_of
from matplotlib.figure import Figure

STATES = (2, 4, 8, 16, 32)
MIXTURES = (1, 2, 4, 8)


def forgery_eers(trials):
    scores = cross_validate(trials)
    return [scores_of(trials, scores, corpus).against_forgeries().curve.eer for corpus in CORPORA]


def choose(grid, writers):
    return min(grid, key=lambda size: np.mean(forgery_eers(grid[size].where(writers))))


def plot(eers, chosen, path):
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for column, (axes, corpus) in enumerate(zip(figure.subplots(1, len(CORPORA)), CORPORA, strict=True)):
        for mixtures, marker in zip(MIXTURES, "os^D", strict=True):
            line = [100 * eers[states, mixtures][column] for states in STATES]
            axes.plot(STATES, line, marker=marker, markersize=4, label=str(mixtures))
        axes.plot(chosen[0], 100 * eers[chosen][column], "ko", markersize=13, fillstyle="none")
        axes.set_xscale("log", base=2)
        axes.set_xticks(STATES, map(str, STATES))
        axes.set(title=corpus, xlabel="States", ylabel="Skilled-forgery EER (%)", ylim=(0, None))
        axes.grid(alpha=0.3)
    axes.legend(title="Mixtures (ring: chosen)", ncols=len(MIXTURES), loc="lower center")
    figure.savefig(path)


def main(picture):
    grid, eers = {}, {}
    for size in product(STATES, MIXTURES):
        grid[size] = trials = collect(states=size[0], mixtures=size[1])
        eers[size] = forgery_eers(trials)
        print(
            "{:2} states x {} mixtures: SVC2004 {:.1%}, SUSIG {:.1%}".format(*size, *eers[size]), flush=True
        )
    chosen = choose(grid, slice(None))
    print("Chosen on all writers: {} states x {} mixtures".format(*chosen))
    plot(eers, chosen, picture)

    nested = np.empty(len(trials.kind))
    for fold in range(FOLDS):
        held = trials.fold == fold
        size = choose(grid, ~held)
        nested[held] = cross_validate(grid[size])[held]
        print("Chosen without fold {}: {} x {}".format(fold, *size))
    for corpus in CORPORA:
        forgeries = scores_of(trials, nested, corpus).against_forgeries()
        print(f"{corpus}, on writers unseen by the choice: {eer_with_interval(forgeries)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
