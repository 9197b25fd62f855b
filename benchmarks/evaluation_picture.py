"""Draws docs/images/zoo-graph.svg from simulated people. Its errors say nothing of real accuracy.

    python benchmarks/evaluation_picture.py

About ten seconds.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from edgematch.evaluation import Evaluation, read_scores
from edgematch.evaluation.pictures import people_pictures
from edgematch.synthetic.faces import Person

NAMES = "Ada Bo Cy Dee Eli Fay Gus Hana Ivo Jo Kai Lena Max Noor Omar Pia Quin Rosa Sam Tove Uma Vik Wen Zoë"
PHOTOS = 9
OUTPUT = Path(__file__).parent.parent / "docs/images/zoo-graph.svg"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for seed, name in enumerate(NAMES.split()):
            person = Person(seed)
            Path(folder, name).mkdir()
            for attempt in range(PHOTOS):
                Path(folder, name, f"{attempt}.png").write_bytes(person.photo(attempt))
        scored = Path(folder, "scores.csv")
        score = ["score", folder, "--matcher", "face-wavelet", "--gallery", "3", "-o", scored]
        subprocess.run([sys.executable, "-m", "edgematch_cli", *score], check=True)
        scores = read_scores(scored)
    # Lenient enough for some people to be confused.
    evaluation = Evaluation(scores, threshold=scores.curve.at_fmr(0.01).threshold)
    OUTPUT.write_bytes(people_pictures(evaluation)[0].render("svg"))


if __name__ == "__main__":
    main()
