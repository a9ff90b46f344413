"""The GLNN talk's table of latencies, for ten random nodes on one thread."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from bench.gnn_contests import with_features
from bench.peers.common import Array, median_seconds
from bench.programs import BUILD, WORK, imported, kith, run
from bench.scoring import print_head, print_row
from bench.serving_contests import our_scorer

ONE_STEP = "--steps 1 --batch 64 --whole-graph --train-on train,valid --norm none --head-layers 0"
WAYS = {
    "SAGE": ("int8", "false"),
    "--int8": ("int8", "true"),
    "--prune 0.5": ("prune", "0.5"),
    "--fanout 15": ("fanout", "15"),
}


def products_like() -> Path:
    """A generated graph with ogbn-products' sizes, and lognormal degrees."""
    nodes, edges, folder = 2_449_029, 61_859_140, WORK / "products-like"
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    weights = random.lognormal(0, 1.2, nodes)
    stubs = np.repeat(
        np.arange(nodes, dtype=np.int32), random.multinomial(2 * edges, weights / weights.sum())
    )
    random.shuffle(stubs)
    pd.DataFrame(stubs.reshape(-1, 2), columns=["a", "b"]).to_parquet(folder / "edges.parquet")
    ids = np.arange(nodes)
    table = {"id": ids, "label": ids % 47, "split": np.where(ids < 470, "train", "test")}
    pd.DataFrame(table).to_parquet(folder / "nodes.parquet")
    np.save(folder / "x.npy", random.standard_normal((nodes, 100), np.float32))
    product = {"file": "nodes.parquet", "matrix": "x.npy"} | {name: name for name in table}
    bought = {"file": "edges.parquet", "from": "product", "to": "product", "undirected": True}
    (folder / "graph.json").write_text(
        json.dumps({"nodes": {"product": product}, "edges": {"bought": bought}})
    )
    return folder


def time_student(model: Path, features: Array, classes: int) -> tuple[float, float]:
    score, random = our_scorer(model, classes), np.random.default_rng(0)
    picks = iter(random.integers(len(features), size=(200, 10)))
    rows = features[next(picks)]
    return (
        median_seconds(lambda: features[next(picks)], repeats=100, warm_up=10),
        median_seconds(lambda: score(rows), repeats=100, warm_up=10),
    )


def latency(data: Path) -> None:
    """Speed does not depend on the weights, so each model trains for one step."""
    model = WORK / "model"
    print_head("Graph", "Layers × width", *WAYS, "Student, four times as wide")
    for tables in with_features(data / "arxiv"), products_like():
        graph, features = imported(tables), np.load(tables / "x.npy")
        for layers, width in (2, 128), (2, 256), (3, 128), (3, 256):
            flags = f"--layers {layers} {ONE_STEP}"
            kith(
                "train",
                graph,
                "-o",
                model,
                "--model",
                "sage",
                "--width",
                width,
                "--fanout",
                2,
                *flags.split(),
            )
            reports = (
                run(BUILD / "kith_latency", model, graph, *way).report for way in WAYS.values()
            )
            times = [(report["fetch"], report["forward"]) for report in reports]
            student = kith(
                "train", graph, "-o", model, "--model", "mlp", "--width", 4 * width, *flags.split()
            )
            times.append(time_student(model, features, len(student.report["classes"])))
            cells = (
                " + ".join(f"{1e3 * part:.{3 if part > 1e-3 else 2}g}" for part in pair)
                for pair in times
            )
            print_row(tables.name, f"{layers} × {width}", *cells)
