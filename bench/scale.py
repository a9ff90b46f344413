"""Time and memory on generated graphs of MAG240M's layout. Arguments: the studies to run.

`stages` and `paper` need about 40 GB of disk, and leave kith only a small machine's page cache.
"""

import mmap
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from bench.contest import Contest, Timing, hold
from bench.programs import BUILD, WORK, kith, run

GIB = 1 << 30
CAP = 6 * GIB
FOLDER = WORK / "scale"
MPIRUN = BUILD.parent / ".env" / "bin" / "mpirun"
CITATIONS = ("0.forward", "0.backward")
Rows = np.typing.NDArray[np.int64]
PROGRESS = re.compile(r" \d+%, \d+:\d+ left$")


@dataclass
class Stage:
    seconds: float = 0
    peak_bytes: int = 0


@dataclass
class Limits:
    """Per second."""

    read_bytes: float
    written_bytes: float
    memory_bytes: float
    flops: float


def files_in(*paths: Path) -> list[Path]:
    return [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]


def size_of(*paths: Path) -> int:
    return sum(file.stat().st_size for file in files_in(*paths))


def evict(*paths: Path) -> None:
    for file in files_in(*paths):
        with file.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_limits() -> Limits:
    path, block, blocks = FOLDER / "probe", os.urandom(1 << 23), 256
    started = time.perf_counter()
    with path.open("wb", buffering=0) as stream:
        for _ in range(blocks):
            stream.write(block)
        os.fsync(stream.fileno())
    written = time.perf_counter()
    evict(path)
    evicted = time.perf_counter()
    with path.open("rb", buffering=0) as stream:
        while stream.read(len(block)):
            pass
    read = time.perf_counter()
    path.unlink()
    square = np.ones((4096, 4096), np.float32)
    square @ square
    before = time.perf_counter()
    square @ square
    flops = 2 * 4096**3 / (time.perf_counter() - before)
    tall = np.ones((1 << 16, 4096), np.float32)
    before = time.perf_counter()
    tall @ square[0]
    memory = tall.nbytes / (time.perf_counter() - before)
    size = blocks * len(block)
    return Limits(size / (read - evicted), size / (written - started), memory, flops)


@contextmanager
def small_machine(spare: int) -> Iterator[None]:
    """Takes all memory but this much, so that the page cache cannot stand in for it."""
    meminfo = Path("/proc/meminfo").read_text()
    available = 1024 * int(re.findall(r"MemAvailable: +(\d+)", meminfo)[0])
    flags = mmap.MAP_PRIVATE | mmap.MAP_POPULATE
    with mmap.mmap(-1, max(available - spare, 1), flags):
        yield


def watch(*arguments: object, cap: int = CAP) -> dict[str, Stage]:
    """Follows kith's progress lines, and restarts its peak of memory at each new stage."""
    stages: dict[str, Stage] = defaultdict(Stage)
    command = [str(word) for word in (BUILD / "kith", *arguments, "--memory", cap)]
    name, since = "opening", time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stderr
        own = Path(f"/proc/{child.pid}")
        for line in child.stderr:
            if line.startswith(("note:", "warning:", "kith:")):
                print(line, end="", file=sys.stderr)
                continue
            peaks = re.findall(r"VmHWM:\s+(\d+)", (own / "status").read_text())
            (own / "clear_refs").write_text("5")
            stages[name].peak_bytes = max(
                [stages[name].peak_bytes, *(1024 * int(p) for p in peaks)]
            )
            stages[name].seconds += time.perf_counter() - since
            name, since = PROGRESS.sub("", line.strip()), time.perf_counter()
    stages[name].seconds += time.perf_counter() - since
    if child.returncode:
        raise RuntimeError(f"failed: {' '.join(command)}")
    return stages


def together(stages: dict[str, Stage], *names: str) -> Stage:
    chosen = [stages[name] for name in names or list(stages)]
    return Stage(sum(s.seconds for s in chosen), max(s.peak_bytes for s in chosen))


def edges_followed(graph: Path, near: bool) -> int:
    """By the default model's training, at the least. Papers are numbered by year."""

    def ends(way: str, rows: Rows, limit: int) -> Rows:
        offset = np.memmap(graph / f"relation{way}.offset", np.int64, "r")
        sizes = offset[rows + 1] - offset[rows]
        places = np.repeat(offset[rows] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        found = np.memmap(graph / f"relation{way}.index", np.uint32, "r")[places]
        return found[found < limit].astype(np.int64)

    years, split = np.fromfile(graph / "type0.time"), np.fromfile(graph / "type0.split", np.uint8)
    asked, total = np.flatnonzero((split == 1) | (split == 2)), 0
    for year in np.unique(years[asked]):
        limit = int(np.searchsorted(years, year, "right"))
        own = asked[years[asked] == year] if near else np.arange(limit)
        papers = np.concatenate([ends(way, own, limit) for way in CITATIONS])
        authors = ends("1.backward", own, 1 << 32)
        if near:
            total += sum(len(ends(way, np.unique(papers), limit)) for way in CITATIONS)
            total += len(ends("1.forward", np.unique(authors), limit))
        else:  # seven merged hops over all nodes, and the far half of each pair of relations
            total += 7 * (len(papers) + 2 * len(authors)) + len(papers) + len(authors)
    return total


def stages_at(scale: float, limits: Limits) -> None:
    data, graph, model = FOLDER / "mag240m_kddcup2021", FOLDER / "mag.kith", FOLDER / "model"
    made = watch("synth", "-o", data, "--layout", "mag240m", "--scale", scale)
    evict(data)
    imported = watch("import", data, "-o", graph)
    evict(data, graph)
    trained = watch("train", graph, "-o", model)
    evict(data, graph)
    predicted = watch("predict", model, graph, "-o", FOLDER / "y_pred_mag240m.npz")
    truth = np.load(data / "test_label.npy")
    accuracy = np.mean(np.load(FOLDER / "y_pred_mag240m.npz")["y_pred"] == truth)

    about = kith("info", model).report
    features = data / "processed" / "paper" / "node_feat.npy"
    papers, width = np.load(features, mmap_mode="r").shape
    content = papers * about["recipe"]["content-width"]
    rows = about["members"][0]["steps"] * about["recipe"]["batch"]
    opening = size_of(graph) / limits.read_bytes
    encoding = max(size_of(features) / limits.read_bytes, 2 * content * width / limits.flops)
    near = about["recipe"].get("hops") == 2
    row_bytes = (len(about["classes"]) + about["recipe"]["content-width"]) * (2 if near else 4)
    table = [
        ("synth", together(made), size_of(data) / limits.written_bytes),
        (
            "import",
            together(imported),
            size_of(data) / limits.read_bytes + size_of(graph) / limits.written_bytes,
        ),
        ("opening and fitting", together(trained, "opening", "fitting encoders"), opening),
        ("encoding features", trained["encoding features"], encoding),
        (
            "propagating",
            trained["propagating"],
            edges_followed(graph, near) * row_bytes / limits.memory_bytes,
        ),
        (
            "training",
            together(trained, "training", "scoring"),
            4 * rows * about["parameters"] / limits.flops,
        ),
        ("predict", together(predicted), opening + size_of(features) / limits.read_bytes),
    ]
    for name, stage, floor in table:
        cells = f"{stage.seconds:.1f} s | {floor:.1f} s | {stage.peak_bytes / GIB:.2f} GiB"
        print(f"| {scale} | {name} | {cells} |")
    print(f"{scale}: graph {size_of(graph) / GIB:.2f} GiB, test accuracy {100 * accuracy:.1f}")
    print(about["recipe"], flush=True)


def stages(*scales: str) -> None:
    limits = measure_limits()
    print(limits)
    print("| Scale | Stage | Time | Floor | Peak memory |\n|--:|---|--:|--:|--:|")
    with small_machine(CAP + 2 * GIB):
        for scale in scales or ("0.001", "0.01", "0.1"):
            stages_at(float(scale), limits)


def generated(scale: float) -> Path:
    data, graph = FOLDER / "mag240m_kddcup2021", FOLDER / "mag.kith"
    kith("synth", "-o", data, "--layout", "mag240m", "--scale", scale)
    kith("import", data, "-o", graph)
    return graph


def paper(*scales: str) -> None:
    """The published network, which needs a larger cap, for a few steps."""
    graph, model = generated(float(scales[0]) if scales else 0.1), FOLDER / "model"
    commands = {
        "train": ("train", graph, "-o", model, "--preset", "paper", "--steps", 8),
        "test": ("predict", model, graph, "-o", FOLDER / "y_pred_mag240m.npz"),
        "training nodes": ("predict", model, graph, "--split", "train", "-o", FOLDER / "p.csv"),
    }
    print(kith("info", graph).report["nodes"]["paper"]["splits"])
    print("| Command | Stage | Time | Peak memory |\n|---|---|--:|--:|")
    with small_machine(10 * GIB):
        for name, command in commands.items():
            evict(FOLDER)
            found = watch(*command, cap=8 * GIB)
            for stage, cost in (found | {"all": together(found)}).items():
                cells = f"{cost.seconds:.1f} s | {cost.peak_bytes / GIB:.2f} GiB"
                print(f"| {name} | {stage} | {cells} |", flush=True)


def caps(*scales: str) -> None:
    """Each command with a quarter of the memory that it takes when it is free to."""
    graph = generated(float(scales[0]) if scales else 0.02)
    commands = {
        "import": ("import", FOLDER / "mag240m_kddcup2021", "-o", FOLDER / "copy.kith"),
        "train": ("train", graph, "-o", FOLDER / "model"),
        "predict": ("predict", FOLDER / "model", graph, "--split", "valid", "-o", FOLDER / "p.csv"),
        "embed": ("embed", graph, "--dim", 128, "-o", FOLDER / "vectors.npy"),
    }
    print("| Command | Free | Capped | Time ratio | Validation accuracy |\n|---|--:|--:|--:|--:|")
    for name, command in commands.items():
        free, capped = [], []
        for seed in range(3):
            options = () if name == "predict" else ("--seed", seed)
            free.append(kith(*command, *options))
            capped.append(kith(*command, *options, "--memory", free[0].peak_bytes // 4))
        seconds = [mean(outcome.wall_seconds for outcome in side) for side in (free, capped)]
        cells = [
            f"{own:.1f} s, {max(outcome.peak_bytes for outcome in side) / GIB:.2f} GiB"
            for own, side in zip(seconds, (free, capped), strict=True)
        ]
        scores = [
            ", ".join(f"{100 * o.report['scores']['valid']['accuracy']:.1f}" for o in side)
            for side in (free, capped)
            if "scores" in side[0].report
        ]
        ratio = seconds[1] / seconds[0]
        print(f"| {name} | {' | '.join(cells)} | {ratio:.2f} | {' / '.join(scores)} |", flush=True)


def ranks(*scales: str) -> None:
    """Two single-threaded ranks against one process with one thread."""
    graph = generated(float(scales[0]) if scales else 0.001)
    model = FOLDER / "model"

    def contest(work: str, timing: str, *arguments: object) -> Contest:
        def side(*launcher: object) -> Timing:
            done = run(*launcher, BUILD / "kith", *arguments, "--threads", 1, "--json", "--quiet")
            timings = done.report.get("timings", {})
            seconds = timings[timing] if timing else done.wall_seconds
            seconds -= timings["fitting"] if timing == "inputs" else 0
            score = done.report.get("scores", {}).get("valid", {}).get("accuracy")
            return Timing(seconds, done.peak_bytes, score)

        return Contest(work, lambda: side(MPIRUN, "-n", 2), side)

    print("| Work | Two ranks | One | Ratio | Peak memory | Score |\n|---|--:|--:|--:|--:|--:|")
    train = ("train", graph, "-o", model, "--whole-graph")
    cleora = ("--iterations", 16, "--similar", 1, "--type", "paper")
    for each in (
        contest("An ensemble of four", "training", *train, "--ensemble", 4, "--epochs", 2),
        contest("The sketch model's encoding and propagation", "inputs", *train, "--epochs", 1),
        contest("One network", "training", *train, "--epochs", 4),
        contest("Cleora", "propagation", "embed", graph, *cleora),
        contest("Predicting every paper", "", "predict", model, graph, "-o", FOLDER / "p.parquet"),
    ):
        print(hold(each), flush=True)


STUDIES = {"stages": stages, "paper": paper, "caps": caps, "ranks": ranks}

if __name__ == "__main__":
    for argument in sys.argv[1:] or STUDIES:
        study, *sizes = argument.split(":")
        if study not in STUDIES:
            sys.exit(f"usage: make scale [ONLY='{' '.join(STUDIES)}'], each with any :SCALE")
        FOLDER.mkdir(parents=True, exist_ok=True)
        try:
            STUDIES[study](*sizes)
        finally:
            shutil.rmtree(FOLDER)
