"""Test scores, from single-threaded runs that go side by side."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import TypeVar

from bench.programs import WORK, kith

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


def test_score(graph: Path, flags: str, seed: int, condensed: Path | None = None) -> float:
    """ROC-AUC with two classes; else micro F1, which is the accuracy where nodes have one label."""
    source = (condensed, "--validate-on", graph) if condensed else (graph,)
    with TemporaryDirectory(dir=WORK) as folder:
        model = Path(folder) / "model"
        kith("train", *source, "-o", model, "--seed", seed, "--threads", 1, *flags.split())
        report = kith("eval", model, graph, "--split", "test", "--threads", 1).report
    return float(report["scores"]["test"]["roc_auc" if "positive" in report else "micro_f1"])


def spell(scores: list[float]) -> str:
    return f"{100 * mean(scores):.1f}" + (f" ± {100 * stdev(scores):.1f}" if scores[1:] else "")


def test_scores(graph: Path, flags: str, seeds: int) -> str:
    return spell(side_by_side(lambda seed: test_score(graph, flags, seed), range(seeds)))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*cells: object) -> None:
    print_row(*cells)
    print(f"|---|{'--:|' * (len(cells) - 1)}")
