"""Prints what each part of --preset paper adds, on one generated graph. Argument: the seeds."""

import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from bench.programs import WORK, kith
from bench.scoring import print_head, print_row, side_by_side, spell

GRAPH = "--scale 0.001 --labelled 0.3"
# The published width and batch would take too long, and give these few labels too few steps.
PAPER = "--preset paper --width 128 --batch 128"
RATES = (0.0005, 0.001, 0.002, 0.004)
GROUPS = ("sketches", "vector", "institutions", "labels", "propagation", "scalars")
MEMBERS = 4
PEERS = {
    "Default sketch model": "--whole-graph",
    # With its default dropout, it learns little in the time that there is.
    "R-GAT": "--model rgat --whole-graph --width 128 --batch 256 --fanout 10,3 --epochs 5 "
    "--dropout 0.1 --input-dropout 0 --head-layers 1 --residual linear --learning-rate 0.01",
}


@dataclass
class Trial:
    valid: float
    test: float
    training_seconds: float
    test_seconds: float


def try_once(graph: Path, flags: str, seed: int) -> Trial:
    with TemporaryDirectory(dir=WORK) as folder:
        model = Path(folder) / "model"
        trained = kith("train", graph, "-o", model, "--seed", seed, "--threads", 1, *flags.split())
        tested = kith("eval", model, graph, "--split", "test", "--threads", 1)
    return Trial(
        trained.report["scores"]["valid"]["accuracy"],
        tested.report["scores"]["test"]["accuracy"],
        trained.wall_seconds,
        tested.wall_seconds,
    )


def study(graph: Path, seeds: int) -> None:
    done: dict[tuple[str, int], Trial] = {}

    def try_all(wanted: list[tuple[str, int]]) -> None:
        new = [run for run in wanted if run not in done]
        done.update(zip(new, side_by_side(lambda run: try_once(graph, *run), new), strict=True))

    candidates = [f"{PAPER} --learning-rate {rate}" for rate in RATES]
    try_all([(flags, 0) for flags in candidates])
    paper = max(candidates, key=lambda flags: done[flags, 0].valid)
    rows = {
        "Paper model": paper,
        **{f"Without {group}": f"{paper} --leave-out {group}" for group in GROUPS},
        "Random order": f"{paper} --order random",
        f"Ensemble of {MEMBERS}": f"{paper} --ensemble {MEMBERS}",
        **PEERS,
    }
    # The longest go first, so that no core waits at the end.
    try_all([(flags, seed) for flags in reversed(rows.values()) for seed in range(seeds)])

    print(f"Generated with `kith synth {GRAPH}`; {seeds} seeds, one thread each.")
    for name in ("Paper model", *PEERS):
        print(f"{name}: `{rows[name]}`.")
    print()
    print_head("Model", "Validation", "Test", "Training, s", "Test, s")
    for name, flags in rows.items():
        trials = [done[flags, seed] for seed in range(seeds)]
        print_row(
            name,
            spell([trial.valid for trial in trials]),
            spell([trial.test for trial in trials]),
            f"{mean(trial.training_seconds for trial in trials):.1f}",
            f"{mean(trial.test_seconds for trial in trials):.1f}",
        )


def main(seeds: str = "2") -> None:
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        tables, graph = Path(folder) / "tables", Path(folder) / "graph.kith"
        kith("synth", "-o", tables, *GRAPH.split())
        kith("import", tables, "-o", graph)
        study(graph, int(seeds))


if __name__ == "__main__":
    main(*sys.argv[1:])
