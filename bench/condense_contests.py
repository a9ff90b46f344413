"""The contests of condensation and search."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench.contest import Contest, Timing
from bench.gnn_contests import with_features
from bench.programs import WORK, Outcome, imported, kith, peer, sampler_peer

SMALL = WORK / "small.kith"


def condense(graph: Path, flags: str) -> Outcome:
    return kith("condense", graph, "-o", SMALL, "--whole-graph", *flags.split())


def gcond(data: Path) -> Iterator[Contest]:
    graph = imported(data / "cora")
    epochs = 50  # one cycle of the edge network and the features

    def ours() -> Timing:
        report = condense(
            graph, f"--nodes 70 --method gcond --preset paper --epochs {epochs}"
        ).report
        return Timing(report["timings"]["matching"] / epochs)

    def theirs() -> Timing:
        return Timing(sampler_peer("gcond", data / "cora", WORK / "graphslim", 2).report["seconds"])

    yield Contest("Epoch of GCond, Cora to 70 nodes; GraphSlim", ours, theirs)


def cluster(data: Path) -> Iterator[Contest]:
    tables = with_features(data / "arxiv")
    graph = imported(tables)
    yield Contest(
        "`cluster`, arxiv to 454 nodes; CGC-X",
        lambda: Timing(condense(graph, "--nodes 454 --method cluster").report["seconds"]),
        lambda: Timing(sampler_peer("cgc", tables, 454).report["seconds"]),
    )


def search(data: Path) -> Iterator[Contest]:
    graph = imported(data / "cora")
    condense(graph, "--nodes 70 --method cluster")
    kith("export", SMALL, "-o", WORK / "small.npz")
    kith("export", SMALL, "--encode", graph, "-o", WORK / "real.npz")
    axes: dict[str, list[object]] = {
        "hops": [2, 10],
        "width": [16, 32, 64, 128, 256, 512],
        "activation": ["relu", "tanh"],
    }
    grid = " ".join(f"{name}={','.join(map(str, values))}" for name, values in axes.items())

    def ours() -> Timing:
        settings = f"model=appnp preset=condensed epochs=100 checks=5 {grid}"
        report = kith(
            "search", SMALL, "--validate-on", graph, "-o", WORK / "search.csv", "--grid", settings
        ).report
        return Timing(report["seconds"], score=report["leaders"][0]["score"])

    def theirs() -> Timing:
        report = peer("search", WORK / "small.npz", WORK / "real.npz", json.dumps(axes)).report
        return Timing(report["seconds"], score=report["accuracy"])

    yield Contest("Search, 24 of the 480 networks; PyTorch Geometric", ours, theirs)


CONTESTS = {"gcond": gcond, "cluster": cluster, "search": search}
