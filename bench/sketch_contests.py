"""The sketch models' contests."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.contest import Contest, Timing
from bench.programs import WORK, imported, kith, peer, probe


def same_output(tolerance: float) -> None:
    ours = np.fromfile(WORK / "ours.f32", np.float32)
    theirs = np.fromfile(WORK / "theirs.f32", np.float32)
    np.testing.assert_allclose(ours, theirs, atol=tolerance)


def paper_step(_: Path) -> Iterator[Contest]:
    kith("synth", "-o", WORK / "academia", "--scale", 0.001, "--labelled", 0.5)
    graph = imported(WORK / "academia")

    def ours() -> Timing:
        trained = kith("train", graph, "-o", WORK / "model", "--preset", "paper", "--steps", 12)
        assert trained.report["parameters"] == 326_998_153
        return Timing(trained.report["timings"]["step"], trained.peak_bytes)

    def theirs() -> Timing:
        trained = peer("paper_step")
        return Timing(trained.report["seconds"], trained.peak_bytes)

    yield Contest("Step of the paper's network; PyTorch", ours, theirs)


def cleora(data: Path) -> Iterator[Contest]:
    def theirs() -> Timing:
        return Timing(peer("cleora", data / "arxiv", WORK).report["seconds"])

    theirs()  # It leaves its matrix and starting vectors for the probe.
    for precision, tolerance in (("bf16", 5e-3), ("fp32", 1e-5)):

        def ours(precision: str = precision) -> Timing:
            return Timing(probe("cleora", WORK, precision).report["seconds"])

        def verify(tolerance: float = tolerance) -> None:
            same_output(tolerance)

        yield Contest(f"Cleora iteration, 256 wide, {precision}; pycleora", ours, theirs, verify)


def sketches(data: Path) -> Iterator[Contest]:
    def theirs() -> Timing:
        return Timing(peer("sketches", data / "arxiv", WORK).report["seconds"])

    theirs()  # It leaves its lists and codes for the probe.
    yield Contest(
        "Sketches of every neighbourhood, 40 × 256; SciPy",
        lambda: Timing(probe("sketches", WORK, "fp32").report["seconds"]),
        theirs,
        lambda: same_output(1e-5),
    )


def pipeline(data: Path) -> Iterator[Contest]:
    graph, model, table = WORK / "arxiv.kith", WORK / "model", WORK / "predictions.csv"

    def ours() -> Timing:
        steps = [
            kith("import", data / "arxiv" / "graph.json", "-o", graph),
            kith("train", graph, "-o", model),
            kith("predict", model, graph, "-o", table),
        ]
        return Timing(
            sum(step.wall_seconds for step in steps),
            max(step.peak_bytes for step in steps),
            steps[1].report["scores"]["valid"]["accuracy"],
        )

    def theirs() -> Timing:
        whole = peer("pipeline", data / "arxiv", table)
        return Timing(whole.report["seconds"], whole.peak_bytes, whole.report["accuracy"])

    yield Contest("Tables to predictions; SciPy and PyTorch", ours, theirs)


CONTESTS = {"paper-step": paper_step, "cleora": cleora, "sketches": sketches, "pipeline": pipeline}
