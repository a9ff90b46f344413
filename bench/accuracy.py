"""Prints mean test scores with default settings. Arguments: the data folder, then the tables."""

import sys
from collections.abc import Callable
from pathlib import Path

from bench import condensation, distillation
from bench.programs import imported
from bench.scoring import test_scores

DATA_SETS = "cora citeseer pubmed aan acm imdb tolokers facebook photo computers arxiv"
GRAPH_NETWORKS = "mlp gcn sage gat sgc appnp cheb sign lp rgcn rsage rgat"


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
    for name in DATA_SETS.split():
        graph = imported(data / name)
        flags = [f"--model {model} --whole-graph" for model in models]
        if name == "arxiv":  # full batches would take hours
            flags = [f if " lp " in f else f"{f} --batch 1024 --epochs 2" for f in flags]
        scores = [test_scores(graph, row, 1) for row in flags]
        print(f"| {name} | {' | '.join(scores)} |", flush=True)


OWN_TABLES = {"sketch": sketch, "gnn-seeds": gnn_seeds, "gnn-grid": gnn_grid}
TABLES: dict[str, Callable[[Path], None]] = {
    **OWN_TABLES,
    **condensation.TABLES,
    **distillation.TABLES,
}


def main(data: str = "", *names: str) -> None:
    if not (Path(data) / "arxiv").is_dir() or set(names) - set(TABLES):
        sys.exit(f"usage: make accuracy KITH_DATA=FOLDER [ONLY='{' '.join(TABLES)}']")
    for name in names or [name for name in TABLES if name != "talk"]:
        TABLES[name](Path(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
