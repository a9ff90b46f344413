"""The contests of scoring: in one process, and over HTTP on the loopback address."""

import ctypes
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tritonclient import http as triton

from bench.contest import Contest, Timing
from bench.gnn_contests import with_features
from bench.peers.common import Array, median_seconds
from bench.peers.onnx_model import quantised, session_of, write_onnx
from bench.programs import BUILD, WORK, imported, kith

MODEL, ONNX = WORK / "student.safetensors", WORK / "student.onnx"
CLASSES = 40
Scorer = Callable[[Array], Array]


def prepare(data: Path) -> Array:
    """Trains a network of 128, 1024, 1024 and 40 units, and returns rows to score."""
    tables = with_features(data / "arxiv")
    flags = "--model mlp --layers 3 --width 1024 --norm none --batch 512 --steps 200 --dropout 0.2"
    more = "--learning-rate 0.003 --calibrate temperature --whole-graph"
    kith("train", imported(tables), "-o", MODEL, *flags.split(), *more.split())
    write_onnx(MODEL, ONNX)
    rows: Array = np.load(tables / "x.npy")[-10000:]
    return rows


def address_of(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(array.data)))


def our_scorer(model: Path = MODEL, classes: int = CLASSES, **given: str) -> Scorer:
    library = ctypes.CDLL(str(BUILD / "libkith.so"))
    options, scorer, session = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    if (
        library.kith_options_create(b"serve", ctypes.byref(options))
        or any(library.kith_options_set(options, *map(str.encode, pair)) for pair in given.items())
        or library.kith_scorer_open(bytes(model), options, ctypes.byref(scorer))
        or library.kith_session_open(scorer, ctypes.byref(session))
    ):
        raise RuntimeError("cannot open the scorer")

    def score(rows: Array) -> Array:
        out = np.empty((len(rows), classes), np.float32)
        column, count = address_of(rows), ctypes.c_int64(len(rows))
        if library.kith_score(session, ctypes.byref(column), count, address_of(out), None):
            raise RuntimeError("cannot score")
        return out

    return score


def time_batches(score: Scorer, rows: Array, size: int) -> Timing:
    batches = iter(rows.reshape(-1, size, rows.shape[1]))
    return Timing(median_seconds(lambda: score(next(batches)), repeats=900, warm_up=100))


def run_onnx(session: Any, batch: Array) -> Array:
    return np.asarray(session.run(None, {"h0": batch})[0])


def check_agreement(sides: tuple[Scorer, Scorer], rows: Array) -> None:
    ours, theirs = (score(rows) for score in sides)
    assert np.abs(ours - theirs).sum(1).mean() < 0.05


def scoring(data: Path) -> Iterator[Contest]:
    rows = prepare(data)
    for name, ours, path in (
        ("by default; ONNX Runtime in fp32", our_scorer(), ONNX),
        ("in int8; ONNX Runtime in int8", our_scorer(int8="true"), quantised(ONNX)),
    ):
        sides = ours, partial(run_onnx, session_of(str(path)))
        for size in 1, 10:
            timers = (partial(time_batches, score, rows, size) for score in sides)
            yield Contest(
                f"{size} at a time, {name}",
                next(timers),
                next(timers),
                partial(check_agreement, sides, rows[:500]),
            )


@contextmanager
def serving(*command: object) -> Iterator[tuple[int, int]]:
    """Runs a server whose last argument is its port. Gives that and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*map(str, command), str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port, server.pid
        finally:
            server.terminate()


def request_of(row: Array, binary: bool) -> bytes:
    tensor: dict[str, object] = {"name": "matrix", "datatype": "FP32", "shape": [1, len(row)]}
    if binary:
        tensor["parameters"] = {"binary_data_size": row.nbytes}
        text = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    else:
        text = json.dumps({"inputs": [tensor | {"data": row.tolist()}]})
    body = text.encode() + (row.tobytes() if binary else b"")
    lines = ["POST /v2/models/student/infer HTTP/1.1", "Host: kith", f"Content-Length: {len(body)}"]
    if binary:
        lines.append(f"Inference-Header-Content-Length: {len(text)}")
    return "\r\n".join([*lines, "", ""]).encode() + body


def load(port: int, request: bytes, seconds: int = 3) -> Timing:
    """The time per request, with eight at a time."""
    script, escaped = WORK / "post.lua", "".join(f"\\{byte:03}" for byte in request)
    script.write_text(f"function request() return '{escaped}' end")
    command = [
        f"{sys.prefix}/bin/wrk",
        "-t1",
        "-c8",
        f"-d{seconds}s",
        "-s",
        str(script),
        f"http://127.0.0.1:{port}",
    ]
    output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output:
        raise RuntimeError(output)
    return Timing(1 / float(re.findall(r"Requests/sec: *(\S+)", output)[0]))


def check_client(port: int, rows: Array) -> None:
    client = triton.InferenceServerClient(f"127.0.0.1:{port}")
    assert client.is_server_ready() and client.is_model_ready("student")
    assert client.get_model_metadata("student")["inputs"][0]["name"] == "matrix"
    for binary in True, False:
        tensor = triton.InferInput("matrix", list(rows.shape), "FP32")
        result = client.infer("student", [tensor.set_data_from_numpy(rows, binary)])
        np.testing.assert_array_equal(result.as_numpy("probabilities"), our_scorer()(rows))
        assert result.as_numpy("label").shape == (len(rows),)


def over_http(data: Path) -> Iterator[Contest]:
    rows = prepare(data)
    with (
        serving(BUILD / "kith", "serve", MODEL, "--threads", 1, "--port") as (ours, _),
        serving(sys.executable, "-m", "bench.peers.endpoint", ONNX) as (theirs, _),
    ):
        for binary in False, True:
            request = request_of(rows[0], binary)
            yield Contest(
                f"A {'binary' if binary else 'JSON'} request of one row; FastAPI and ONNX Runtime",
                partial(load, ours, request),
                partial(load, theirs, request),
                partial(check_client, ours, rows[:20]),
            )


CONTESTS = {"scoring": scoring, "http": over_http}
