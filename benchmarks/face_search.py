"""A search among a million faces, beside FAISS's exact flat index. Two minutes and 2 GB.

    EDGEMATCH_DATA=... python benchmarks/face_search.py [PEOPLE]

The gallery is drawn from the mean and covariance of LFW's embeddings. Half of the searches are for
someone in it, varied as a real person's pictures vary. The rest are for strangers, whose best match
is barely ahead of the next and so the hardest to get right.
"""

import sys
import time
from types import SimpleNamespace

import faiss
import numpy as np
from face_corpora import corpus, face_matcher, faces_in

SEARCHES, TIMED = 4000, 100


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def drawn_like(real, count, random):
    mixing = (np.linalg.qr(real - real.mean(axis=0), mode="r") / np.sqrt(len(real))).astype(np.float32)
    return random.standard_normal((count, len(mixing)), np.float32) @ mixing + real.mean(axis=0)


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main(people):
    faiss.omp_set_num_threads(1)
    matcher, data, random = face_matcher(), corpus("LFW"), np.random.default_rng(0)
    real = np.array([face.embedding for face in faces_in(matcher, data.files[:237])])
    by_person = real.reshape(-1, 3, real.shape[1])
    within = (by_person[:, 0] - by_person[:, 1:].mean(axis=1)) * random.choice([-1, 1], (len(by_person), 1))
    real = np.array([face.embedding for face in faces_in(matcher, data.files[237:837]) if face])
    gallery = unit(drawn_like(real, people, random))
    known = gallery[random.integers(people, size=SEARCHES // 2)] + drawn_like(within, SEARCHES // 2, random)
    probes = random.permutation(unit(np.vstack([known, drawn_like(real, SEARCHES // 2, random)])))

    flat, index = faiss.IndexFlatIP(gallery.shape[1]), matcher.new_index()
    flat.add(gallery)
    start = time.process_time()
    for number, embedding in enumerate(gallery):
        index.add(number, SimpleNamespace(embedding=embedding))
    print(f"{people:,} people added one by one in {time.process_time() - start:.1f} s")

    def search(probe):
        return index.candidates(SimpleNamespace(embedding=probe))[0]

    same = np.mean([search(probe) for probe in probes] == flat.search(probes, 1)[1][:, 0])
    ours, exact = np.median(
        [(seconds(search, p), seconds(flat.search, p[None], 1)) for p in probes[:TIMED]], axis=0
    )
    print(f"search: {ours * 1e3:.2f} ms against {exact * 1e3:.2f} ms: {exact / ours:.1f}x (target 4x)")
    print(f"the same best match in {same:.2%} of {SEARCHES:,} searches (target 99.9%)")
    print(f"removal: {np.median([seconds(index.remove, number) for number in range(TIMED)]) * 1e3:.2f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
