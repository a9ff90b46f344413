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

import numpy as np
from tritonclient import http as triton

from bench.contest import Contest, Timing
from bench.gnn_contests import with_features
from bench.peers.common import Array, median_seconds
from bench.peers.onnx_model import session_of, write_onnx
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


def our_scorer() -> Scorer:
    library = ctypes.CDLL(str(BUILD / "libkith.so"))
    scorer, session = ctypes.c_void_p(), ctypes.c_void_p()
    if library.kith_scorer_open(
        bytes(MODEL), None, ctypes.byref(scorer)
    ) or library.kith_session_open(scorer, ctypes.byref(session)):
        raise RuntimeError("cannot open the scorer")

    def score(rows: Array) -> Array:
        out = np.empty((len(rows), CLASSES), np.float32)
        column, count = ctypes.c_void_p(rows.ctypes.data), ctypes.c_int64(len(rows))
        if library.kith_score(session, ctypes.byref(column), count, out.ctypes, None):
            raise RuntimeError("cannot score")
        return out

    return score


def time_batches(score: Scorer, rows: Array, size: int) -> Timing:
    batches = iter(rows.reshape(-1, size, rows.shape[1]))
    return Timing(median_seconds(lambda: score(next(batches)), repeats=900, warm_up=100))


def scoring(data: Path) -> Iterator[Contest]:
    rows = prepare(data)
    ours, session = our_scorer(), session_of(str(ONNX))

    def theirs(batch: Array) -> Array:
        return np.asarray(session.run(None, {"h0": batch})[0])

    def verify() -> None:
        np.testing.assert_allclose(ours(rows[:100]), theirs(rows[:100]), atol=0.02)

    for size in 1, 10:
        sides = (partial(time_batches, score, rows, size) for score in (ours, theirs))
        yield Contest(
            f"Scoring {size} at a time; ONNX Runtime in fp32", next(sides), next(sides), verify
        )


@contextmanager
def serving(*command: object) -> Iterator[int]:
    """Runs a server whose last argument is its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*map(str, command), str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


def load(port: int) -> Timing:
    """The time per request, with eight at a time."""
    url = f"http://127.0.0.1:{port}/v2/models/student/infer"
    command = [f"{sys.prefix}/bin/wrk", "-t1", "-c8", "-d3s", "-s", str(WORK / "post.lua"), url]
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
    tensor = {"name": "matrix", "datatype": "FP32", "shape": [1, 128], "data": rows[0].tolist()}
    (WORK / "post.lua").write_text(
        f"wrk.method = 'POST'\nwrk.body = '{json.dumps({'inputs': [tensor]})}'"
    )
    with (
        serving(BUILD / "kith", "serve", MODEL, "--threads", 1, "--port") as ours,
        serving(sys.executable, "-m", "bench.peers.endpoint", ONNX) as theirs,
    ):
        yield Contest(
            "A JSON request of one row; FastAPI and ONNX Runtime",
            partial(load, ours),
            partial(load, theirs),
            partial(check_client, ours, rows[:20]),
        )


CONTESTS = {"scoring": scoring, "http": over_http}
