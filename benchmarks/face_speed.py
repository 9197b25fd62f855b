"""From a picture file to a decision, beside `face_recognition`. One minute.

    pip install --no-deps face_recognition
    EDGEMATCH_DATA=... python benchmarks/face_speed.py

Both run in this process on one core, picture by picture in turn, with their default settings.
"""

import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import dlib
import numpy as np
from face_corpora import corpus, dlib_folder, face_matcher
from PIL import Image

TARGET = 8


def import_peer():
    """Its models' package needs pkg_resources, which setuptools no longer has."""
    folder = dlib_folder()
    sys.modules["face_recognition_models"] = SimpleNamespace(
        pose_predictor_model_location=lambda: str(folder / "shape_predictor_68_face_landmarks.dat"),
        pose_predictor_five_point_model_location=lambda: str(folder / "shape_predictor_5_face_landmarks.dat"),
        face_recognition_model_location=lambda: str(folder / "dlib_face_recognition_resnet_model_v1.dat"),
        cnn_face_detector_model_location=lambda: str(folder / "mmod_human_face_detector.dat"),
    )
    import face_recognition

    return face_recognition


def framed(path, size, folder):
    """The photo as a camera of that size would have saved it, with the head in the middle."""
    side = size[1] * 3 // 4
    frame = Image.open(path).resize(size).reduce(32).resize(size, Image.Resampling.BICUBIC)
    frame.paste(Image.open(path).resize((side, side)), ((size[0] - side) // 2, (size[1] - side) // 2))
    frame.save(saved := Path(folder) / f"{size[0]}-{path.name}", quality=90)
    return saved


def seconds(decide, path):
    start = time.process_time()
    decide(path)
    return time.process_time() - start


def main():
    matcher, peer, data = face_matcher(), import_peer(), corpus("LFW")
    enrolled = [data.files[i] for i in next(iter(data.enrolments.values()))]
    template = matcher.load(matcher.enrol([matcher.extract(path.read_bytes()) for path in enrolled]))
    known = [peer.face_encodings(peer.load_image_file(path))[0] for path in enrolled]

    def ours(path):
        return (
            matcher.compare(template, matcher.extract(path.read_bytes())) >= matcher.operating_point.threshold
        )

    def theirs(path):
        return [
            any(peer.compare_faces(known, face)) for face in peer.face_encodings(peer.load_image_file(path))
        ]

    print(f"dlib {dlib.__version__}, AVX: {dlib.USE_AVX_INSTRUCTIONS}, BLAS: {dlib.DLIB_USE_BLAS}")
    print(f"target: {TARGET}x")
    photos = data.files[3:103]
    with tempfile.TemporaryDirectory() as folder:
        for label, paths in {
            "LFW photos, 250x250": photos,
            "ORL, 92x112": corpus("ORL").files[:30],
            "camera frames, 640x480": [framed(path, (640, 480), folder) for path in photos[:15]],
            "phone photos, 4000x3000": [framed(path, (4000, 3000), folder) for path in photos[:2]],
        }.items():
            mine, other = np.mean([(seconds(ours, path), seconds(theirs, path)) for path in paths], axis=0)
            print(f"{label}: {mine * 1e3:.1f} ms against {other * 1e3:.0f} ms, {other / mine:.1f}x")


if __name__ == "__main__":
    main()
