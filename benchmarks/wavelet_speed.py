"""What `face-wavelet` costs, beside decoding the file and one plain MACE correlation. Ten seconds.

python benchmarks/wavelet_speed.py
"""

import io
import time

import numpy as np
from PIL import Image
from scipy import fft

from edgematch.matchers import open_matcher
from edgematch.matchers.face_wavelet import trees
from edgematch.samples.picture import read_picture
from edgematch.synthetic.faces import Person

ROUNDS = 40


def as_phone_photo(photo):
    saved = io.BytesIO()
    Image.open(io.BytesIO(photo)).resize((3000, 4000)).convert("RGB").save(saved, "JPEG", quality=90)
    return saved.getvalue()


def fastest(jobs):
    """Interleaved, so that a busy machine slows them all alike."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            job()
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def main():
    matcher, person = open_matcher("face-wavelet"), Person(1)
    photos = [person.photo(attempt) for attempt in range(4)]
    *enrolled, probe = map(matcher.extract, photos)
    stored, large = matcher.enrol(enrolled), as_phone_photo(photos[3])
    template = matcher.load(stored)
    spectra = fft.fft2(np.array([Image.open(io.BytesIO(photo)).resize((64, 64)) for photo in photos], float))
    mace = trees.mace(spectra[:3])
    seconds = fastest(
        {
            "decode a 96x112 PNG": lambda: read_picture(photos[3], grey=True),
            "extract from it": lambda: matcher.extract(photos[3]),
            "decode a 12-megapixel JPEG": lambda: Image.open(io.BytesIO(large)).load(),
            "extract from that": lambda: matcher.extract(large),
            "enrol three": lambda: matcher.enrol(enrolled),
            "load the template": lambda: matcher.load(stored),
            "one plain MACE correlation": lambda: trees.pce(mace, spectra[3]),
            "compare": lambda: matcher.compare(template, probe),
        }
    )
    for name, taken in seconds.items():
        print(f"{name:28} {taken * 1000:7.2f} ms")
    ratio = seconds["compare"] / seconds["one plain MACE correlation"]
    print(f"compare takes {ratio:.1f}x plain MACE; target 1 ms")
    loaded = sum(array.nbytes for array in (*template.crops, template.texture, template.shape))
    print(f"three pictures: {len(stored) / 1000:.1f} kB stored, {loaded / 1000:.0f} kB loaded")


if __name__ == "__main__":
    main()
