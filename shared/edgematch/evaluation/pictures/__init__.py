"""Every picture that some evaluations allow, as SVG, PNG or PDF. Needs the `evaluate` extra."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgematch.evaluation.figures import Evaluation
from edgematch.evaluation.people import Zoo
from edgematch.evaluation.pictures import curves
from edgematch.evaluation.pictures.style import house_style
from edgematch.evaluation.pictures.zoo import PERSON_LINK, zoo_graph, zoo_plot
from edgematch.evaluation.wording import visible

__all__ = ["Picture", "overlaid_pictures", "people_pictures", "save_pictures", "score_pictures"]

# No date, so that the same scores give the same file.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


@dataclass
class Picture:
    name: str
    caption: str
    draw: Callable[[], Axes]
    zoo: Zoo | None = None

    @cached_property
    def figure(self) -> Figure:
        with house_style():
            figure = self.draw().figure
        assert isinstance(figure, Figure)
        return figure

    def render(self, file_format: str) -> bytes:
        file = io.BytesIO()
        with house_style():
            self.figure.savefig(file, format=file_format, metadata=_METADATA.get(file_format))
        return (
            self._for_browsers(file.getvalue().decode()).encode() if file_format == "svg" else file.getvalue()
        )

    def _for_browsers(self, svg: str) -> str:
        """Make the link that marks each person's dot into a tooltip."""
        zoo = self.zoo
        if zoo is None:
            return svg

        def tooltip(link: re.Match[str]) -> str:
            person = int(link[1])
            text = (
                f"{visible(zoo.scores.people[person])}: turned away {zoo.rejected[person]:,.0f} of"
                f" {zoo.attempts[person]:,.0f}, let in {zoo.impersonated[person]:,.0f}, passed as another"
                f" {zoo.impersonating[person]:,.0f}"
            )
            return f'<g class="person"><title>{escape(text)}</title>{link[2]}</g>'

        return re.sub(rf'<a xlink:href="{PERSON_LINK}(\d+)"[^>]*>(.*?)</a>', tooltip, svg, flags=re.S)


def overlaid_pictures(evaluations: Sequence[Evaluation]) -> list[Picture]:
    pictures = [
        Picture(
            "det",
            "Every threshold's two error rates. Lower left is better; the dot is the equal error rate.",
            partial(curves.det, evaluations),
        ),
        Picture(
            "roc",
            "How many genuine attempts get in at each false match rate. Upper left is better.",
            partial(curves.roc, evaluations),
        ),
    ]
    if any(evaluation.development for evaluation in evaluations):
        caption = "The mean of both errors when the threshold is chosen beforehand, on other scores."
        pictures.append(Picture("epc", caption, partial(curves.epc, evaluations)))
    if any(evaluation.ranks for evaluation in evaluations):
        caption = "How often a search of the gallery has the right person among its first answers."
        pictures.append(Picture("cmc", caption, partial(curves.cmc, evaluations)))
    return pictures


def score_pictures(evaluation: Evaluation) -> list[Picture]:
    return [
        Picture(
            "distributions",
            "Errors come from where the classes overlap.",
            partial(curves.distributions, evaluation),
        ),
        Picture(
            "error-rates",
            "Moving the threshold trades one error for the other.",
            partial(curves.error_rates, evaluation),
        ),
    ]


def people_pictures(evaluation: Evaluation) -> list[Picture]:
    if (zoo := evaluation.zoo) is None:
        return []
    return [
        Picture(
            "zoo-graph",
            "Each dot is a person, placed by rank and sized by their errors. An arrow is a real false match,"
            " from the person who got in to the one they passed as.",
            partial(zoo_graph, zoo),
            zoo,
        ),
        Picture(
            "zoo-plot",
            "The same people at their mean scores. The corners are the outer quarters on both axes.",
            partial(zoo_plot, zoo),
            zoo,
        ),
    ]


def save_pictures(evaluations: Sequence[Evaluation], folder: Path, formats: Iterable[str] = ("svg",)) -> None:
    """Of several systems, the pictures that show just one end in its number: zoo-plot-2.svg."""
    named = {picture.name: picture for picture in overlaid_pictures(evaluations)}
    for number, evaluation in enumerate(evaluations, 1):
        suffix = f"-{number}" if len(evaluations) > 1 else ""
        named |= {
            each.name + suffix: each for each in score_pictures(evaluation) + people_pictures(evaluation)
        }
    folder.mkdir(parents=True, exist_ok=True)
    for file_format in formats:
        for name, picture in named.items():
            (folder / f"{name}.{file_format}").write_bytes(picture.render(file_format))
