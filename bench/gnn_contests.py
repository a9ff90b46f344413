"""The graph networks' contests."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench.contest import Contest, Timing
from bench.peers.common import read_graph
from bench.programs import WORK, Outcome, imported, kith, peer, sampler_peer

CLASSIC = "--whole-graph --preset paper --norm batch --dropout 0.5 --input-dropout 0 --l2 0"


def train(graph: Path, flags: str) -> Outcome:
    return kith("train", graph, "-o", WORK / "model", *flags.split())


def step_of(graph: Path, flags: str) -> Timing:
    trained = train(graph, flags)
    report = trained.report
    return Timing(
        report["timings"]["step"], trained.peak_bytes, report["scores"]["valid"]["accuracy"]
    )


def timing_of(outcome: Outcome) -> Timing:
    return Timing(outcome.report["seconds"], outcome.peak_bytes, outcome.report["accuracy"])


def with_features(arxiv: Path) -> Path:
    """arxiv with 128 generated features: noise around a centre for each class."""
    folder = WORK / "arxiv-128"
    shutil.copytree(arxiv, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    folder.chmod(0o755)
    labels = read_graph(str(arxiv))[0]["label"].factorize()[0]
    random = np.random.default_rng(0)
    centres = 0.2 * random.standard_normal((labels.max() + 1, 128), np.float32)
    np.save(
        folder / "x.npy", centres[labels] + random.standard_normal((len(labels), 128), np.float32)
    )
    layout = json.loads((arxiv / "graph.json").read_text())
    layout["nodes"]["paper"]["matrix"] = "x.npy"
    (folder / "graph.json").write_text(json.dumps(layout))
    return folder


def full_batch(data: Path) -> Iterator[Contest]:
    tables = with_features(data / "arxiv")
    graph = imported(tables)
    attention = "--heads 4 --attention-dropout 0 --activation relu"
    for model, more in (("gcn", ""), ("sage", ""), ("gat", attention)):
        flags = f"--model {model} {CLASSIC} --layers 3 --width 256 --learning-rate 0.01 {more}"

        def theirs(model: str = model) -> Timing:
            return timing_of(peer("full_batch", tables, model, 5))

        ours = partial(step_of, graph, f"{flags} --epochs 5")
        yield Contest(f"Full-batch epoch, {model} 3 × 256", ours, theirs)


def sampled(_: Path) -> Iterator[Contest]:
    tables = WORK / "academia-2m"
    kith("synth", "-o", tables, "--scale", 0.0082, "--labelled", 0.05)
    graph = imported(tables)
    for model, more in (("sage", "--width 256"), ("rgat", "--width 1024")):
        flags = f"--model {model} {CLASSIC} {more} --batch 1024 --fanout 25,15 --head-layers 2"
        flags += " --train-on train,valid"

        def theirs(model: str = model) -> Timing:
            outcome = sampler_peer("sampled", tables, model, 5)
            return Timing(outcome.report["seconds"], outcome.peak_bytes)

        def ours(flags: str = flags) -> Timing:
            trained = train(graph, f"{flags} --learning-rate 0.001 --steps 5")
            return Timing(trained.report["timings"]["step"], trained.peak_bytes)

        yield Contest(f"Sampled step, {model}, two million nodes", ours, theirs)


def cora(data: Path) -> Iterator[Contest]:
    graph = imported(data / "cora")

    def ours(whole: bool) -> Timing:
        trained = train(graph, "--model gcn --preset paper")
        seconds = trained.wall_seconds if whole else trained.report["timings"]["training"]
        return Timing(seconds, score=trained.report["scores"]["valid"]["accuracy"])

    def theirs(way: str) -> Timing:
        report = peer("cora", data / "cora", way).report
        return Timing(report["seconds"], score=report["accuracy"])

    for work, whole, way in (
        ("GCN on Cora: the command, and the example's loop", True, "example"),
        ("GCN on Cora: training, and the fastest loop", False, "fastest"),
    ):
        yield Contest(work, partial(ours, whole), partial(theirs, way))


CONTESTS = {"full-batch": full_batch, "sampled": sampled, "cora": cora}
