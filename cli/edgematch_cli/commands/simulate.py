from __future__ import annotations

import math
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from edgematch.errors import BadInput, require_extra
from edgematch_cli.connect import FILE, SPAN
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, print_table, progress

if TYPE_CHECKING:
    from edgematch_cli.fleet.simulation import Measured

MOST_ATTEMPTS = 100_000

# Each figure's label, the factor that it is shown with, and its format.
_FIGURES = {
    "bytes_per_decision": ("Bytes on the wire per decision", 1, ",.0f"),
    "latency_median_ms": ("Median latency (ms)", 1, ".1f"),
    "latency_p99_ms": ("99th percentile latency (ms)", 1, ".1f"),
    "served_in_outage": ("Served during the outage (%)", 100, ".0f"),
    "controller_cpu_ms_per_decision": ("Controller CPU per decision (ms)", 1, ".1f"),
    "bytes_to_set_up": ("Bytes to set up one edge", 1, ",.0f"),
}


@click.command("simulate")
@click.option("--edges", type=click.IntRange(1, 50), default=3, show_default=True)
@click.option("--people", type=click.IntRange(1, 10_000), default=20, show_default=True)
@click.option("--faces", is_flag=True, help="Simulated cameras instead of simulated writers.")
@click.option(
    "--rate",
    type=click.FloatRange(0.01, 1000),
    default=10,
    show_default=True,
    help="Attempts a second at each edge.",
)
@click.option("--duration", type=SPAN, default="6s", show_default=True, help="With the link up.")
@click.option("--outage", type=SPAN, default="2s", show_default=True, help="Then, with every link cut.")
@click.option(
    "--delay-ms", type=click.FloatRange(0, 500), default=20, show_default=True, help="Of the link, each way."
)
@click.option("--plot", type=FILE, help="Also draw it, as .svg, .png or .pdf.")
@json_option
def command(
    edges: int,
    people: int,
    faces: bool,
    rate: float,
    duration: float,
    outage: float,
    delay_ms: float,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Measure distributed against central matching, on real daemons with simulated sensors."""
    from edgematch_cli.fleet import cast
    from edgematch_cli.fleet.simulation import Workload, measure

    workload = Workload(edges, rate, duration, outage, delay_ms / 1000)
    if workload.total() > MOST_ATTEMPTS:
        raise BadInput(f"that is {workload.total():,} attempts; a simulation takes at most {MOST_ATTEMPTS:,}")
    if plot:
        require_extra("evaluate", "matplotlib")
        if plot.suffix.lower() not in (".svg", ".png", ".pdf"):
            raise BadInput("end the plot's name in .svg, .png or .pdf")
    picture = plot and open_output(plot)
    players = (cast.simulated_faces if faces else cast.simulated_writers)(
        people, math.ceil(workload.total() / people), 0
    )
    with progress("Simulating", 2 * workload.total()) as advance:
        results = {
            name: measure(players, workload, name == "centralized", advance)
            for name in ("distributed", "centralized")
        }
    if plot and picture:
        with picture as file:
            _draw(results, file, plot.suffix.lower()[1:])
    if as_json:
        print_json(
            {name: each._asdict() for name, each in results.items()} | {"workload": workload._asdict()}
        )
    else:
        print_table(
            ["", *results], [[label, *_shown(results, name)[1]] for name, (label, _, _) in _FIGURES.items()]
        )


def _shown(results: dict[str, Measured], figure: str) -> tuple[list[float], list[str]]:
    _, factor, form = _FIGURES[figure]
    values = [getattr(each, figure) for each in results.values()]
    return [factor * (v or 0) for v in values], [
        "" if v is None else format(factor * v, form) for v in values
    ]


def _draw(results: dict[str, Measured], file: IO[bytes], file_format: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, (name, (label, _, _)) in zip(figure.subplots(2, 3).flat, _FIGURES.items(), strict=True):
        values, labels = _shown(results, name)
        axes.bar_label(axes.barh(list(results), values, color=["#0072b2", "#d55e00"]), labels, padding=4)
        axes.set_title(label, loc="left", fontsize=11)
        axes.set(xticks=[], xlim=(0, 1.25 * max(values) or 1), ylim=(1.6, -0.6))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    figure.savefig(file, format=file_format, dpi=110)
