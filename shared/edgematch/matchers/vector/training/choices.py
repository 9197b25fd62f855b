"""The parts that a pipeline is put together from. The command's help imports this, so it stays light."""

from typing import NamedTuple

SCALINGS = ("spread", "none", "log")
REDUCTIONS = ("pca", "lda", "ica", "fisher")
CLASSIFIERS = ("gaussian", "project-then-cluster", "cluster-then-project", "network")

DEFAULT_FMR = 0.01


class Pipeline(NamedTuple):
    scaling: str
    reduction: str
    dimensions: int
    classifier: str
    virtual: bool


class Wishes(NamedTuple):
    """What the user has fixed. Cross-validation chooses whatever is None."""

    scaling: str | None = None
    reduction: str | None = None
    dimensions: int | None = None
    classifier: str | None = None
    virtual: bool | None = None
    references: int | None = None
    """The samples that people will enrol with; three, if the table's people have more than that."""
    fmr: float = DEFAULT_FMR
