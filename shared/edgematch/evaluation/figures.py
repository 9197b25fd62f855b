"""Everything that is measured of one system, computed on first use, and its JSON form."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgematch.errors import BadInput
from edgematch.evaluation.curve import Floats
from edgematch.evaluation.intervals import USUAL_FMRS, Interval, Intervals
from edgematch.evaluation.people import Ranks, Zoo, ranks_of, zoo_of
from edgematch.evaluation.scores import Scores, Trials

RANKS = (1, 5, 10, 20)
EPC_WEIGHTS = (0.1, 0.3, 0.5, 0.7, 0.9)
PAIRS_LISTED = 100


@dataclass(frozen=True)
class Setting:
    """What happens at one threshold, which is in the sense of the file's own scores."""

    name: str
    threshold: float
    false_matches: int
    false_non_matches: int
    fmr: float
    fnmr: float
    fmr_interval: Interval
    fnmr_interval: Interval
    far: float
    frr: float
    hter: float
    sensitivity: float
    specificity: float
    forgeries_accepted: float | None


def shortfall(impostor: Trials, fmr: float) -> str | None:
    """Why these comparisons cannot support that false match rate, or None if they can."""
    usable = impostor.usable
    # Many comparisons of a few people show how those few behave, and nothing rarer.
    owners_known = usable.claimed is not None and bool(np.any(usable.claimed != usable.actual))
    return shortfall_of_counts(len(usable), impostor.independent if owners_known else None, fmr)


def shortfall_of_counts(comparisons: int, pairs: int | None, fmr: float) -> str | None:
    needed = math.ceil(round(3 / fmr, 6))
    if comparisons < needed:
        return f"it takes {needed:,} comparisons, and there are {comparisons:,}"
    if pairs is not None and pairs < (needed := math.ceil(round(1 / fmr, 6))):
        return f"it takes {needed:,} different pairs of people, and there are {pairs:,}"
    return None


def check_fmr(fmr: float) -> None:
    if not 1e-12 <= fmr < 1:
        raise BadInput(f"a false match rate is a fraction between 0 and 1, such as 0.001; not {fmr:g}")


class Evaluation:
    """`threshold` is in the scores' own sense. Without it, people are judged at the EER threshold of
    the `development` scores, else at the one that the matcher used, else at these scores' own EER."""

    def __init__(
        self,
        scores: Scores,
        *,
        threshold: float | None = None,
        development: Scores | None = None,
        fmrs: Sequence[float] = (),
    ) -> None:
        for fmr in fmrs:
            check_fmr(fmr)
        if threshold is not None and not math.isfinite(threshold):
            raise BadInput(f"a threshold is a finite number, not {threshold}")
        self.source, self.scores = scores, scores.principal
        self.curve = self.scores.curve
        self.development = development.principal if development else None
        self.fmrs = sorted({*USUAL_FMRS, *fmrs}, reverse=True)
        candidates = {
            "given": None if threshold is None else scores.shown(threshold),
            "development EER": self.development.curve.equal_error.threshold if self.development else None,
            "as decided": scores.threshold,
            "EER": self.curve.equal_error.threshold,
        }
        self.thresholds = {name: value for name, value in candidates.items() if value is not None}

    @property
    def threshold(self) -> float:
        """The one that people are judged at, with higher meaning more alike."""
        return next(iter(self.thresholds.values()))

    @cached_property
    def intervals(self) -> Intervals:
        return Intervals(self.scores, self.fmrs, list(self.thresholds.values()))

    @cached_property
    def fta(self) -> float:
        """The share of genuine and impostor attempts that gave no score."""
        attempts = len(self.source.genuine) + len(self.source.impostor)
        return (attempts - len(self.source.genuine.usable) - len(self.source.impostor.usable)) / attempts

    @cached_property
    def fte(self) -> float | None:
        failed, classes = self.source.not_enrolled, (self.source.genuine, self.scores.impostor)
        if failed is None:
            return None
        enrolled = np.zeros(len(self.source.people), bool)
        for trials in classes:
            enrolled[trials.claimed] = True
        return len(failed) / (len(failed) + int(enrolled.sum()))

    @cached_property
    def forged(self) -> "Evaluation | None":
        """The figures against forgeries, where there are those as well as impostors."""
        if self.source.only_forgeries or not len(self.source.forgery.usable):
            return None
        return Evaluation(self.source.against_forgeries(), fmrs=self.fmrs)

    @cached_property
    def zoo(self) -> Zoo | None:
        return zoo_of(self.scores, self.threshold)

    @cached_property
    def ranks(self) -> Ranks | None:
        return ranks_of(self.source)

    @cached_property
    def unsupported(self) -> dict[float, str]:
        """The FMRs that the data are too few for, each with the reason."""
        return {fmr: why for fmr in self.fmrs if (why := shortfall(self.scores.impostor, fmr))}

    @cached_property
    def settings(self) -> list[Setting]:
        """First the threshold that people are judged at; last, one for each supported FMR."""
        supported = (fmr for fmr in self.fmrs if fmr not in self.unsupported)
        targets = {f"FMR {100 * fmr:g}%": self.curve.at_fmr(fmr).threshold for fmr in supported}
        return [self._setting(name, value) for name, value in (self.thresholds | targets).items()]

    def epc(self, weights: Sequence[float] | Floats) -> list[float]:
        """The HTER here, at the threshold that was best in development for each weight on FMR."""
        if self.development is None:
            raise BadInput("the expected performance curve needs development scores")
        best = map(self.development.curve.at_least_cost, weights)
        return [self.curve.at(point.threshold).hter for point in best]

    def to_json(self) -> dict[str, Any]:
        rates = self._rates()
        document = {
            "name": self.source.name,
            "distance": self.source.distance,
            "genuine": len(self.curve.genuine),
            "impostor": len(self.source.impostor.usable),
            "people": len(self.source.people) or None,
            "fta": self.fta,
            "fte": self.fte,
            **(dict.fromkeys(rates) if self.source.only_forgeries else rates),
            "resampled": "people" if self.intervals.by_people else "scores",
            "thresholds": [asdict(setting) for setting in self.settings],
            "forgery": None,
            "rank": None,
            "zoo": _zoo_json(self.zoo) if self.zoo else None,
            "not_enrolled": self.source.not_enrolled,
        }
        if forged := self if self.source.only_forgeries else self.forged:
            document["forgery"] = {"count": len(forged.curve.impostor), **forged._rates()}
        if self.ranks:
            within = self.ranks.within
            document["rank"] = {str(n): float(within[n - 1]) for n in RANKS if n <= len(within)}
        if self.development:
            document["hter"] = self.curve.at(self.thresholds["development EER"]).hter
            document["epc"] = dict(zip(map(str, EPC_WEIGHTS), self.epc(EPC_WEIGHTS), strict=True))
        return document

    def _rates(self) -> dict[str, Any]:
        keyed = {np.format_float_positional(fmr): fmr for fmr in self.fmrs}
        return {
            "eer": self.curve.eer,
            "eer_interval": self.intervals.eer,
            "eer_threshold": self.scores.shown(self.curve.equal_error.threshold),
            "auc": self.curve.auc,
            "auc_interval": self.intervals.auc,
            "fnmr_at_fmr": {key: self.curve.at_fmr(fmr).fnmr for key, fmr in keyed.items()},
            "fnmr_at_fmr_interval": {key: self.intervals.fnmr_at_fmr(fmr) for key, fmr in keyed.items()},
            "unsupported": {key: why for key, fmr in keyed.items() if (why := self.unsupported.get(fmr))},
            "cllr": self.curve.cllr if math.isfinite(self.curve.cllr) else None,
            "min_cllr": self.curve.min_cllr,
        }

    def _setting(self, name: str, threshold: float) -> Setting:
        point, (false_matches, false_non_matches) = self.curve.at(threshold), self.curve.errors(threshold)
        return Setting(
            name=name,
            threshold=self.scores.shown(threshold),
            false_matches=false_matches,
            false_non_matches=false_non_matches,
            fmr=point.fmr,
            fnmr=point.fnmr,
            fmr_interval=self.intervals.fmr(threshold),
            fnmr_interval=self.intervals.fnmr(threshold),
            far=point.fmr * (1 - self.fta),
            frr=self.fta + point.fnmr * (1 - self.fta),
            hter=point.hter,
            sensitivity=1 - point.fnmr,
            specificity=1 - point.fmr,
            forgeries_accepted=self.forged.curve.at(threshold).fmr if self.forged else None,
        )


def _zoo_json(zoo: Zoo) -> dict[str, Any]:
    names = zoo.scores.people
    groups = {f"{animal}s": people for animal, people in zoo.animals.items()}
    groups |= {"often_rejected": zoo.often_rejected, "often_impersonated": zoo.often_impersonated}
    return {
        "threshold": zoo.scores.shown(zoo.threshold),
        **{group: [names[person] for person in people] for group, people in groups.items()},
        "confused": [
            {"actual": names[pair.actual], "claimed": names[pair.claimed], "times": pair.times}
            for pair in zoo.most_confused(PAIRS_LISTED)
        ],
    }
