"""From a file of scores to the EER and the full ROC, as whole processes, beside the peers.

    python benchmarks/evaluation_speed.py [--scores 10000000] [--peers DIR] [--without-peers]

About three minutes at the default size. bob.measure and pyeer are installed on first use, each in an
environment of its own under DIR, because bob.measure pins an old numpy. With EDGEMATCH_DATA set, it
also times the full report on BSSR1, and `score` on one core and on all.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

# Run apart, since a child's peak memory starts from its parent's.
WRITE = """
import sys, numpy as np, polars as pl
count, random = int(sys.argv[1]), np.random.default_rng(1)
claimed = random.integers(3000, size=count)
genuine = random.random(count) < 0.1
actual = np.where(genuine, claimed, (claimed + random.integers(1, 3000, size=count)) % 3000)
score = random.normal(size=count) + 3 * genuine
plain = pl.DataFrame({"label": np.where(genuine, 1, -1), "score": score})
plain.write_csv(sys.argv[2], separator=" ", include_header=False)
named = plain.with_columns(claimed=claimed, actual=actual, sample=random.integers(5, size=count)).select(
    a=pl.format("p{}", "claimed"), b=pl.format("p{}", "actual"), c=pl.format("s{}", "sample"), d="score"
)
named.write_csv(sys.argv[3], separator=" ", include_header=False)
"""
EDGEMATCH = """
import sys
from edgematch.evaluation import read_scores
curve = read_scores(sys.argv[1]).curve
roc = curve.points()
print(curve.eer)
"""
SKLEARN = """
import sys, numpy as np
from sklearn.metrics import roc_curve
table = np.loadtxt(sys.argv[1])
fmr, tmr, _ = roc_curve(table[:, 0], table[:, 1])
nearest = np.abs(fmr + tmr - 1).argmin()
print((fmr[nearest] + 1 - tmr[nearest]) / 2)
"""
BOB = """
import sys, bob.measure
impostor, genuine = bob.measure.load.split(sys.argv[1])
roc = bob.measure.roc(impostor, genuine, 2000)  # it has no exact curve; its plots take 2,000 points
print(bob.measure.eer(impostor, genuine))
"""
PYEER = """
import sys
from pyeer.eer_stats import calculate_roc, get_eer_values
classes = {"1": [], "-1": []}
for line in open(sys.argv[1]):
    label, score = line.split()
    classes[label].append(float(score))
_, fmr, fnmr = calculate_roc(classes["1"], classes["-1"])
print(get_eer_values(fmr, fnmr)[-1])
"""
PEERS = {"bob.measure": (BOB, ["bob.measure"]), "pyeer": (PYEER, ["pyeer", "setuptools<80"])}
MEMORY_TARGET_MB = 700
COMMAND = [sys.executable, "-m", "edgematch_cli", "evaluate", "--json"]


class Run(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.cpu:6.2f} s CPU {self.wall:6.2f} s wall {self.megabytes:5.0f} MB"


def run(*command: str | Path, repeats: int = 1) -> Run:
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[0]} failed")
        cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - started
        runs.append(Run(cpu, wall, usage.ru_maxrss / 1024, output))
    return min(runs)


def environment(folder: Path, packages: list[str]) -> Path:
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python


def compare(name: str, peer: Run, ours: Run, target: float) -> None:
    if abs(float(peer.output) - float(ours.output)) > 1e-3:
        sys.exit(f"{name} found an EER of {peer.output.strip()}, and edgematch {ours.output.strip()}")
    ratios = f"{peer.cpu / ours.cpu:.1f}x CPU, {peer.wall / ours.wall:.1f}x wall"
    print(f"{name:38}{peer}  {ratios} (target {target}x)")


def time_score(corpus: Path, matcher: str, output: Path) -> None:
    command = [*COMMAND[:3], "score", corpus, "--matcher", matcher, "-o", output]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    alone = run(*command)
    os.sched_setaffinity(0, cores)
    shared = run(*command)
    print(
        f"{f'score {corpus.name}, {len(cores)} cores':38}{shared}  {alone.wall / shared.wall:.1f}x one core"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scores", type=int, default=10_000_000)
    parser.add_argument("--peers", type=Path, default=user_cache_path("edgematch-peers"))
    parser.add_argument("--without-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plain, named = Path(folder, "plain.txt"), Path(folder, "named.txt")
        run(sys.executable, "-c", WRITE, str(options.scores), plain, named)
        print(f"{options.scores:,} scores, one in ten genuine; the memory target is {MEMORY_TARGET_MB} MB")
        ours = run(sys.executable, "-c", EDGEMATCH, plain, repeats=3)
        print(f"{'edgematch, EER and full ROC':38}{ours}")
        command = run(*COMMAND, plain, repeats=3)
        assert json.loads(command.output)["eer"] == float(ours.output)
        print(f"{'edgematch evaluate, every figure':38}{command}")
        print(f"{'the same, naming 3,000 people':38}{run(*COMMAND, named)}")
        if not options.without_peers:
            compare("loadtxt and scikit-learn", run(sys.executable, "-c", SKLEARN, plain), ours, 2.5)
            for name, (script, packages) in PEERS.items():
                compare(name, run(environment(options.peers / name, packages), "-c", script, plain), ours, 10)
        if data := os.environ.get("EDGEMATCH_DATA"):
            bssr1 = Path(data, "scores/bssr1/face-C.csv")
            print(f"{'BSSR1, figures with intervals':38}{run(*COMMAND, bssr1, repeats=3)}")
            report = run(*COMMAND, bssr1, "--report", Path(folder, "report.html"), repeats=3)
            print(f"{'BSSR1, full report':38}{report}")
            time_score(Path(data, "faces/orl"), "face-wavelet", Path(folder, "out.csv"))
            time_score(Path(data, "signatures/svc2004-task2"), "signature", Path(folder, "out.csv"))


if __name__ == "__main__":
    main()
