"""A kith MLP of one matrix column as an ONNX model, and a session that runs it on one thread."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

from bench.peers.common import Array


def read_model(path: Path) -> tuple[Any, dict[str, Array]]:
    """What it says about itself, and its floating-point arrays."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    about = json.loads(header.pop("__metadata__")["kith"])
    return about, {
        name: np.frombuffer(
            content[start:][slice(*entry["data_offsets"])], f"<f{int(entry['dtype'][1:]) // 8}"
        ).reshape(entry["shape"])
        for name, entry in header.items()
        if entry["dtype"].startswith("F")
    }


def write_onnx(model: Path, path: Path) -> None:
    about, arrays = read_model(model)
    layers = about["recipe"]["layers"]
    weights, biases = (
        [arrays[f"member0.layer{i + 1}.{part}"].astype(np.float64) for i in range(layers)]
        for part in ("weight.0", "bias")
    )
    *mean, scale = arrays["type0.column0.scaler"][0]
    weights[0] *= scale
    biases[0] -= np.array(mean) @ weights[0]
    for part in weights, biases:
        part[-1] *= about["members"][0]["sharpness"]

    nodes, constants = [], []
    for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        constants += [
            numpy_helper.from_array(weight.astype(np.float32), f"w{i}"),
            numpy_helper.from_array(bias[0].astype(np.float32), f"b{i}"),
        ]
        nodes += [
            helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Add", [f"product{i}", f"b{i}"], [f"sum{i}"]),
            helper.make_node("Relu" if i + 1 < layers else "Softmax", [f"sum{i}"], [f"h{i + 1}"]),
        ]
    ends = (
        [helper.make_tensor_value_info(f"h{i}", TensorProto.FLOAT, [None, width])]
        for i, width in ((0, len(mean)), (layers, len(about["classes"])))
    )
    graph = helper.make_graph(nodes, "student", *ends, constants)
    onnx.save(
        helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]), path
    )


def quantised(path: Path) -> Path:
    out = path.with_suffix(".int8.onnx")
    quantize_dynamic(path, out, per_channel=True, reduce_range=True)
    return out


def session_of(path: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)
