"""A tiny network of a user's own, whose embedding is the picture at 8x8 less its mean."""

from onnx import TensorProto, helper

MANIFEST = """network = "own.onnx"
size = 64
eyes = [[20, 24], [44, 24]]
mean = 127.5
deviation = 127.5

[[thresholds]]
cosine = 0.9
fmr = 0.001
fnmr = 0.02

[[thresholds]]
cosine = 0.94
fmr = 0.00001
fnmr = 0.1
"""


def write_own_model(folder, manifest=MANIFEST, *, channels_last=False):
    nodes = [
        helper.make_node(
            "Transpose", ["face"], ["planes"], perm=[0, 3, 1, 2] if channels_last else [0, 1, 2, 3]
        ),
        helper.make_node("AveragePool", ["planes"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("GlobalAveragePool", ["small"], ["mean"]),
        helper.make_node("Sub", ["small", "mean"], ["centred"]),
        helper.make_node("Flatten", ["centred"], ["embedding"]),
    ]
    shape = ["batch", 64, 64, 3] if channels_last else ["batch", 3, 64, 64]
    graph = helper.make_graph(
        nodes,
        "own",
        [helper.make_tensor_value_info("face", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", 192])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    folder.mkdir(exist_ok=True)
    (folder / "own.onnx").write_bytes(model.SerializeToString())
    (folder / "manifest.toml").write_text(manifest)
    return folder
