"""Prints mean test scores with default settings. Arguments: the data folder, then the tables."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

from bench.programs import WORK, imported, kith

GRAPH_NETWORKS = "mlp gcn sage gat sgc appnp cheb sign lp rgcn rsage rgat"


def test_report(graph: Path, flags: str, seed: int) -> Any:
    with TemporaryDirectory(dir=WORK) as folder:
        model = Path(folder) / "model"
        kith("train", graph, "-o", model, "--seed", seed, "--threads", 1, *flags.split())
        return kith("eval", model, graph, "--split", "test", "--threads", 1).report


def spell(scores: list[float]) -> str:
    return f"{100 * mean(scores):.1f}" + (f" ± {100 * stdev(scores):.1f}" if scores[1:] else "")


def test_scores(graph: Path, flags: str, seeds: int) -> str:
    """ROC-AUC with two classes; else micro F1, which is the accuracy where nodes have one label."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = list(pool.map(lambda seed: test_report(graph, flags, seed), range(seeds)))
    metric = "roc_auc" if "positive" in reports[0] else "micro_f1"
    return spell([report["scores"]["test"][metric] for report in reports])


def sketch(data: Path) -> None:
    print("| Data | Options | Test score |\n|---|---|--:|")
    for row in (
        "arxiv",
        "arxiv --calibrate temperature",
        "arxiv --whole-graph",
        "arxiv --whole-graph --calibrate temperature",
        "aan",
        "aan --whole-graph",
        "acm",
        "imdb",
        "facebook",
    ):
        name, _, flags = row.partition(" ")
        print(f"| {name} | {flags} | {test_scores(imported(data / name), flags, 3)} |", flush=True)


def gnn_seeds(data: Path) -> None:
    print("| Data | Model | Seeds | Test score |\n|---|---|--:|--:|")
    for name, model, seeds in (
        ("cora", "gcn", 10),
        ("cora", "appnp", 10),
        ("citeseer", "gcn", 10),
        ("pubmed", "gcn", 10),
        ("tolokers", "gcn", 5),
        ("photo", "sage", 5),
        ("computers", "gcn", 5),
    ):
        score = test_scores(imported(data / name), f"--model {model}", seeds)
        print(f"| {name} | {model} | {seeds} | {score} |", flush=True)


def gnn_grid(data: Path) -> None:
    models = GRAPH_NETWORKS.split()
    print(f"| Data | {' | '.join(models)} |\n|---|{'--:|' * len(models)}")
    for name in "cora citeseer pubmed aan acm imdb tolokers facebook photo computers arxiv".split():
        graph = imported(data / name)
        scores = [test_scores(graph, f"--model {model} --whole-graph", 1) for model in models]
        print(f"| {name} | {' | '.join(scores)} |", flush=True)


TABLES = {"sketch": sketch, "gnn-seeds": gnn_seeds, "gnn-grid": gnn_grid}


def main(data: str = "", *names: str) -> None:
    if not (Path(data) / "arxiv").is_dir() or set(names) - set(TABLES):
        sys.exit(f"usage: make accuracy KITH_DATA=FOLDER [ONLY='{' '.join(TABLES)}']")
    for name in names or TABLES:
        TABLES[name](Path(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
