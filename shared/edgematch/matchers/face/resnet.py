"""dlib's face recognition ResNet, rewritten as an 8-bit ONNX network.

dlib's file holds weights and no structure, so the layers are laid out here: a stem, then stages of
residual blocks. Only exact and elementwise arithmetic is used, so every host gets the same bytes.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

SIDE = 150

_MEAN_COLOUR = (122.782, 117.001, 104.298)
_LAYER = re.compile(rb"\x01(?:\x05con_4|\x07affine_|\x04fc_2\x01\x80\x02\x00\x01)\x01\x02")
# Seven bits: with eight, x86 processors that lack VNNI overflow a 16-bit sum and disagree with the rest.
_LARGEST_WEIGHT = 63


class _Stage(NamedTuple):
    """`inner`, `branch` and `trunk` bound the activations after a block's two layers and its sum."""

    channels: int
    blocks: int
    inner: float
    branch: float
    trunk: float


_STEM_LIMIT = 6.5
_STAGES = (
    _Stage(32, 3, 5.5, 7, 11),
    _Stage(64, 4, 5, 5.5, 13),
    _Stage(128, 3, 4.5, 5, 7.5),
    _Stage(256, 3, 4, 4.5, 7.5),
    _Stage(256, 1, 7.5, 4, 5.5),
)


class _Value(NamedTuple):
    """A tensor of bytes, each standing for (byte - zero) * step."""

    name: str
    channels: int
    side: int
    step: float
    zero: int = 0


def to_onnx(weights: bytes) -> bytes:
    """From the checked bytes of dlib's file. Takes 1x3x150x150 RGB levels and gives dlib's 128 numbers."""
    graph = _Graph(_tensors(weights))
    value = graph.convolve(graph.picture(), 32, size=7, stride=2, limit=_STEM_LIMIT)
    value = graph.pool("MaxPool", value, 3)
    for position, stage in enumerate(_STAGES):
        for block in range(stage.blocks):
            value = _block(graph, value, stage, halves=position > 0 and block == 0)
    return graph.finish(value)


def _block(graph: "_Graph", trunk: _Value, stage: _Stage, *, halves: bool) -> _Value:
    branch = graph.convolve(trunk, stage.channels, stride=2 if halves else 1, limit=stage.inner)
    branch = graph.convolve(branch, stage.channels, limit=stage.branch, signed=True)
    if halves:
        trunk = graph.pool("AveragePool", trunk, 2)
    return graph.add(trunk, branch, stage.trunk)


def _tensors(weights: bytes) -> Iterator[NDArray[np.float64]]:
    """Each layer's parameters follow its name and four dimensions, each a length and its bytes."""
    for layer in _LAYER.finditer(weights):
        position, shape = layer.end(), []
        for _ in range(4):
            end = position + 1 + weights[position]
            shape.append(int.from_bytes(weights[position + 1 : end], "little"))
            position = end
        yield np.frombuffer(weights, "<f4", math.prod(shape), position).astype(np.float64)


class _Graph:
    """Writes each layer as dequantise, operate, quantise, which onnxruntime fuses into integer kernels."""

    def __init__(self, tensors: Iterator[NDArray[np.float64]]) -> None:
        self._tensors = tensors
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def picture(self) -> _Value:
        # dlib divides by 256, so a level is stored as itself and a step is worth 1/256.
        levels = self._node("QuantizeLinear", "face", *self._scale(1, 0))
        return _Value(levels, 3, SIDE, 1 / 256)

    def convolve(
        self,
        source: _Value,
        channels: int,
        *,
        limit: float,
        size: int = 3,
        stride: int = 1,
        signed: bool = False,
    ) -> _Value:
        """With the affine layer that follows folded in. An unsigned result is thereby rectified."""
        parameters = next(self._tensors)
        gain, offset = next(self._tensors).reshape(2, channels)
        kernels = parameters[:-channels].reshape(channels, -1) * gain[:, None]
        steps = np.maximum(np.abs(kernels).max(axis=1) / _LARGEST_WEIGHT, 1e-6)
        whole = np.rint(kernels / steps[:, None]).astype(np.int8).reshape(channels, -1, size, size)
        bias = (parameters[-channels:] * gain + offset) / (steps * source.step)
        if source.channels == len(_MEAN_COLOUR):
            for colour, mean in enumerate(_MEAN_COLOUR):
                bias -= whole[:, colour].sum(axis=(1, 2)) * mean
        padding = int(stride == 1)
        result = self._node(
            "Conv",
            self._real(source),
            self._per_channel(whole, steps),
            self._per_channel(np.rint(bias).astype(np.int32), steps * source.step),
            strides=[stride] * 2,
            pads=[padding] * 4,
        )
        side = (source.side + 2 * padding - size) // stride + 1
        step, zero = (limit / 127, 128) if signed else (limit / 255, 0)
        return self._stored(_Value(result, channels, side, step, zero))

    def pool(self, kind: str, source: _Value, size: int) -> _Value:
        result = self._node(kind, self._real(source), kernel_shape=[size] * 2, strides=[2, 2])
        return self._stored(source._replace(name=result, side=(source.side - size) // 2 + 1))

    def add(self, trunk: _Value, branch: _Value, limit: float) -> _Value:
        """dlib pads the smaller of the two with zeros."""
        channels, side = branch.channels, trunk.side
        terms = [self._real(self._padded(term, channels, side)) for term in (trunk, branch)]
        return self._stored(_Value(self._node("Add", *terms), channels, side, limit / 255))

    def finish(self, source: _Value) -> bytes:
        pooled = self._node("Flatten", self._node("GlobalAveragePool", self._real(source)))
        projection = next(self._tensors).reshape(source.channels, -1).astype(np.float32)
        result = self._node("MatMul", pooled, self._constant(projection))
        graph = helper.make_graph(
            self._nodes,
            "dlib_face_recognition_resnet_model_v1",
            [helper.make_tensor_value_info("face", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, projection.shape[1]])],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        data: bytes = model.SerializeToString(deterministic=True)
        return data

    def _padded(self, value: _Value, channels: int, side: int) -> _Value:
        extra = [0, channels - value.channels, side - value.side, side - value.side]
        if not any(extra):
            return value
        amounts = self._constant(np.array([0, 0, 0, 0, *extra], np.int64))
        name = self._node("Pad", value.name, amounts, self._constant(np.array(value.zero, np.uint8)))
        return value._replace(name=name, channels=channels, side=side)

    def _real(self, value: _Value) -> str:
        return self._node("DequantizeLinear", value.name, *self._scale(value.step, value.zero))

    def _stored(self, value: _Value) -> _Value:
        name = self._node("QuantizeLinear", value.name, *self._scale(value.step, value.zero))
        return value._replace(name=name)

    def _per_channel(self, whole: NDArray[Any], steps: NDArray[np.float64]) -> str:
        parts = whole, steps.astype(np.float32), np.zeros(len(steps), whole.dtype)
        return self._node("DequantizeLinear", *map(self._constant, parts), axis=0)

    def _scale(self, step: float, zero: int) -> tuple[str, str]:
        return self._constant(np.array(step, np.float32)), self._constant(np.array(zero, np.uint8))

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def _node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name
