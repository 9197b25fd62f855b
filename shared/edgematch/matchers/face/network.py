"""Running an ONNX embedding network on an aligned face."""

import os

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput
from edgematch.matchers.face.bundle import Manifest
from edgematch.matchers.face.geometry import LANDMARKS, View, fit
from edgematch.samples.picture import Pixels

MAX_DIMENSIONS = 2048


class Network:
    def __init__(self, onnx: bytes, manifest: Manifest) -> None:
        # onnxruntime reports to its maker unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Requests run side by side; a pool for each would only spin.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        eyes = np.array([LANDMARKS[2:4].mean(), LANDMARKS[:2].mean()])
        self.view = View(
            manifest.size, manifest.size, fit(eyes, np.array([complex(*e) for e in manifest.eyes]))
        )
        self._order = 1 if manifest.channels == "RGB" else -1
        self._mean = np.array(manifest.mean, np.float32).reshape(-1, 1, 1)
        self._gain = 1 / np.array(manifest.deviation, np.float32).reshape(-1, 1, 1)
        try:
            self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
            self._input = self._session.get_inputs()[0]
            trial = self.run(np.indices((manifest.size, manifest.size, 3)).sum(axis=0).astype(np.uint8))
        except Exception as error:  # onnxruntime's errors have no common base.
            raise BadInput(f"the network does not run on a {manifest.size}-pixel face: {error}") from error
        if not 8 <= len(trial) <= MAX_DIMENSIONS or not np.isfinite(trial).all() or not trial.any():
            raise BadInput(f"the network's first output is not an embedding of 8 to {MAX_DIMENSIONS} numbers")

    def run(self, chip: Pixels) -> NDArray[np.float32]:
        planes = (np.ascontiguousarray(chip.transpose(2, 0, 1)[:: self._order]) - self._mean) * self._gain
        batch = planes.transpose(1, 2, 0) if self._input.shape[-1] == 3 else planes
        return np.asarray(self._session.run(None, {self._input.name: batch[None]})[0], np.float32).ravel()

    def embed(self, chip: Pixels) -> NDArray[np.float32]:
        """A unit vector. Adding the mirror image cancels some of the effect of pose and light."""
        return unit(self.run(chip) + self.run(chip[:, ::-1]))


def unit(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    return vector / np.float32(np.linalg.norm(vector) + 1e-12)
