"""The accuracy of condensation: the tables of Snap's talk, and larger graphs."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import mean

import pandas as pd

from bench.programs import WORK, imported, kith
from bench.scoring import print_head, print_row, side_by_side, spell, test_score

SIZES = {"cora": (35, 70, 140), "citeseer": (30, 60, 120)}
MATCHING = tuple(f"{method} --preset paper" for method in ("dc-graph", "gcond-x", "gcond"))
CHEAP = ("random", "herding", "kcenter", "coarsen", "cluster")
ARCHITECTURES = ("mlp", "gat", "appnp", "cheb", "gcn", "sage", "sgc")
EVALUATOR = "--model gcn --preset condensed"

# The default grid, with the decay that equals the paper's: kith's rows are 4 times as long.
TALK_GRID = (
    "model=appnp preset=condensed epochs=100 checks=5 l2=0.002 hops=2,4,6,8,10 alpha=0.1,0.2 "
    "width=16,32,64,128,256,512 activation=sigmoid,tanh,relu,identity,softplus,leaky-relu,relu6,elu"
)

graph_of = cache(imported)


@cache
def condensed(graph: Path, method: str, size: int, seed: int) -> Path:
    path = WORK / f"{graph.stem}-{method.split()[0]}-{size}-{seed}.kith"
    flags = f"--method {method} --nodes {size} --seed {seed} --whole-graph --threads 1"
    kith("condense", graph, "-o", path, *flags.split())
    return path


def scores_of(cell: tuple[Path, str, int, int], seeds: int) -> list[float]:
    return [
        test_score(cell[0], EVALUATOR, cell[3] * seeds + i, condensed(*cell)) for i in range(seeds)
    ]


def row_of(
    cells: list[tuple[Path, int]], method: str, rounds: int, seeds: int
) -> list[list[float]]:
    """Per cell, the scores of some condensations, each evaluated with some seeds."""
    runs = [(graph, method, size, seed) for (graph, size), seed in product(cells, range(rounds))]
    scores = side_by_side(partial(scores_of, seeds=seeds), runs)
    return [[s for run in scores[i : i + rounds] for s in run] for i in range(0, len(runs), rounds)]


def by_size(data: Path, quick: bool) -> None:
    cells = [(graph_of(data / name), size) for name, sizes in SIZES.items() for size in sizes]
    print_head("Method", *(f"{graph.stem} {size}" for graph, size in cells))
    for method in ("auto", *reversed(MATCHING), *CHEAP):
        brief = (3, 1) if method in CHEAP else (1, 3)
        rounds, seeds = brief if quick and method != "auto" else (5, 3)
        print_row(method, *map(spell, row_of(cells, method, rounds, seeds)))


def transfer(data: Path, seeds: int) -> None:
    print_head("Graph", *ARCHITECTURES)
    for (name, sizes), method in product(SIZES.items(), (*MATCHING, "auto")):
        graph = graph_of(data / name)
        small = condensed(graph, method, sizes[1], 0)

        def cell(model: str, graph: Path = graph, small: Path = small) -> str:
            flags = f"--model {model} --preset condensed"
            return spell([test_score(graph, flags, seed, small) for seed in range(seeds)])

        print_row(f"{name} {sizes[1]}, {method}", *side_by_side(cell, ARCHITECTURES))


def searched(*source: object) -> "pd.Series[float]":
    kith("search", *source, "-o", WORK / "search.csv", "--grid", TALK_GRID)
    return pd.read_csv(WORK / "search.csv").set_index(["hops", "width", "alpha", "activation"])[
        "score"
    ]


def correlation(data: Path) -> None:
    methods = ("auto", MATCHING[-1], "random", "herding")
    print_head("Graph", *methods)
    for name, sizes in SIZES.items():
        graph = graph_of(data / name)
        whole = searched(graph)
        smalls = (condensed(graph, method, sizes[1], 0) for method in methods)
        print_row(
            f"{name} {sizes[1]}",
            *(f"{whole.corr(searched(small, '--validate-on', graph)):.2f}" for small in smalls),
        )


def talk(data: Path, quick: bool) -> None:
    by_size(data, quick)
    transfer(data, 1 if quick else 3)
    correlation(data)


def larger(data: Path) -> None:
    """On arxiv, which has no features, the sketch model is the harder reference."""
    print_head("Graph", "Nodes", "Condensed", "Whole graph", "Kept")
    for name, sizes, rounds, model in (
        ("photo", [75], 5, "gcn"),
        ("computers", [134], 5, "gcn"),
        ("arxiv", [85, 423, 847], 1, "sketch"),
    ):
        graph = graph_of(data / name)
        whole = test_score(graph, f"--model {model} --whole-graph", 0)
        row = row_of([(graph, size) for size in sizes], "auto", rounds, 1)
        for size, scores in zip(sizes, row, strict=True):
            print_row(
                name,
                size,
                spell(scores),
                f"{model} {spell([whole])}",
                f"{100 * mean(scores) / whole:.1f}%",
            )


TABLES: dict[str, Callable[[Path], None]] = {
    "talk": partial(talk, quick=False),
    "talk-quick": partial(talk, quick=True),
    "condense-larger": larger,
}
