"""Prints mean test scores with default settings. Arguments: the data folder, then the tables."""

import sys
from pathlib import Path
from statistics import mean, stdev

from bench.programs import WORK, imported, kith


def test_scores(graph: Path, flags: str, seeds: int) -> str:
    """Micro F1, which is the accuracy where nodes have one label."""
    scores = []
    for seed in range(seeds):
        kith("train", graph, "-o", WORK / "model", "--seed", seed, *flags.split())
        test = kith("eval", WORK / "model", graph, "--split", "test").report["scores"]["test"]
        scores.append(100 * test["micro_f1"])
    return f"{mean(scores):.1f} ± {stdev(scores):.1f}"


def sketch(data: Path) -> None:
    print("| Data | Options | Test score |\n|---|---|--:|")
    for row in (
        "arxiv",
        "arxiv --calibrate temperature",
        "arxiv --whole-graph",
        "arxiv --whole-graph --calibrate temperature",
        "aan",
        "acm",
        "imdb",
        "facebook",
    ):
        name, _, flags = row.partition(" ")
        print(f"| {name} | {flags} | {test_scores(imported(data / name), flags, 3)} |", flush=True)


TABLES = {"sketch": sketch}


def main(data: str = "", *names: str) -> None:
    if not (Path(data) / "arxiv").is_dir() or set(names) - set(TABLES):
        sys.exit(f"usage: make accuracy KITH_DATA=FOLDER [ONLY='{' '.join(TABLES)}']")
    for name in names or TABLES:
        TABLES[name](Path(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
