"""The accuracy of students, and the GLNN talk's studies, under its protocol."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse

from bench.programs import WORK, kith
from bench.scoring import print_head, print_row, side_by_side

DATA_SETS = "cora_lcc", "citeseer_lcc", "pubmed", "photo", "computers"
SAGE = "train --model sage --preset glnn"

# GLNN's published settings by data set. Its decay is a fifth here, for kith's shorter rows.
PUBLISHED = {
    "cora_lcc": "--learning-rate 0.01 --l2 0.001 --dropout 0.6",
    "citeseer_lcc": "--learning-rate 0.01 --l2 0.0002 --dropout 0.1",
    "pubmed": "--learning-rate 0.005 --l2 0 --dropout 0.4",
    "photo": "--learning-rate 0.005 --l2 0.0004 --dropout 0.3",
    "computers": "--learning-rate 0.001 --l2 0.0004 --dropout 0.3",
}


@dataclass
class Split:
    """One split's folder. The first model that it trains teaches the others."""

    folder: Path
    seed: int

    def make(self, line: str) -> dict[str, Any]:
        command, *flags = line.split()
        teacher, graph = self.folder / "teacher", self.folder / "graph"
        inputs = (teacher, graph) if command == "distill" else (graph,)
        self.model = self.folder / "model" if teacher.exists() else teacher
        return kith(
            command, *inputs, "-o", self.model, *flags, "--seed", self.seed, "--threads", 1
        ).report

    def judge(self, line: str) -> list[float]:
        """Production and unseen accuracy, and consistency. A line of eval reuses the last model."""
        command, *flags = line.split()
        if command != "eval":
            self.make(line)
            flags = []
        report = kith("eval", self.model, self.folder / "graph", *flags, "--threads", 1).report
        return [
            *(report["scores"][part]["accuracy"] for part in ("production", "unseen")),
            report["consistency"],
        ]


@contextmanager
def split_of(tables: Path, seed: int) -> Iterator[Split]:
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        kith(
            "import",
            tables / "graph.json",
            "--split",
            f"glnn{seed}",
            "-o",
            Path(folder) / "graph",
            "--threads",
            1,
        )
        yield Split(Path(folder), seed)


def mean_scores(tables: Path, lines: Iterable[str], splits: int = 10) -> Any:
    def judge(seed: int) -> list[list[float]]:
        with split_of(tables, seed) as split:
            return [split.judge(line) for line in lines]

    return np.mean(side_by_side(judge, range(splits)), axis=0)


def spell(scores: list[float]) -> str:
    return f"{100 * scores[0]:.1f} / {100 * scores[1]:.1f}"


def students(data: Path) -> None:
    columns = {
        "Teacher: appnp": "train --model appnp",
        "Student": "distill",
        "In int8": "eval --int8",
        "neighbours": "distill --student neighbours",
    }
    print_head("Data", *columns)
    for name in DATA_SETS:
        print_row(name, *map(spell, mean_scores(data / name, columns.values())))


def accuracy_table(data: Path) -> None:
    """A plus stands for four times the width."""
    print_head(
        "Data",
        "SAGE",
        "--int8",
        "--prune 0.5",
        "--fanout 15",
        "MLP",
        "MLP+",
        "GLNN",
        "GLNN+",
        "Consistency: SAGE, MLP, GLNN",
    )
    for name in DATA_SETS:
        students = [
            f"distill --preset paper {PUBLISHED[name]} --lambda {share} --width {width}"
            for share in (1, 0)
            for width in (128, 512)
        ]
        scores = mean_scores(
            data / name, [SAGE, "eval --int8", "eval --prune 0.5", "eval --fanout 15", *students]
        )
        print_row(
            name, *map(spell, scores), ", ".join(f"{cut:.2f}" for cut in scores[[0, 4, 6], 2])
        )


def with_noise(tables: Path, share: float) -> Path:
    folder = WORK / "noisy"
    shutil.copytree(tables, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    folder.chmod(0o755)
    layout = json.loads((tables / "graph.json").read_text())
    (nodes,) = layout["nodes"].values()
    features = scipy.sparse.load_npz(tables / nodes["matrix"]).toarray()
    noise = np.random.default_rng(0).standard_normal(features.shape, np.float32)
    np.save(folder / "x.npy", ((1 - share) * features + share * noise).astype(np.float32))
    nodes["matrix"] = "x.npy"
    (folder / "graph.json").write_text(json.dumps(layout))
    return folder


def feature_noise(data: Path) -> None:
    print_head("Noise in cora_lcc", "SAGE", "MLP", "GLNN")
    lines = SAGE, "distill --preset paper --lambda 1", "distill --preset paper"
    for share in 0.1, 0.2, 0.4, 0.6, 1:
        print_row(share, *map(spell, mean_scores(with_noise(data / "cora_lcc", share), lines, 4)))


def loss_curves(data: Path) -> None:
    """Training loss against its own targets, and validation loss against the labels."""
    epochs = 5, 10, 25, 50, 100, 200
    print_head("Epoch on cora_lcc", *epochs)
    with split_of(data / "cora_lcc", 0) as split:
        split.make(SAGE)
        for name, share in ("MLP", 1), ("GLNN", 0):
            line = f"distill --preset paper --select loss --calibrate none --lambda {share}"
            curve = split.make(line)["members"][0]["curve"]
            print_row(
                name,
                *("{loss:.2f} / {valid_loss:.2f}".format(**curve[epoch - 1]) for epoch in epochs),
            )


def talk(data: Path) -> None:
    for study in accuracy_table, feature_noise, loss_curves:
        study(data)
        print()


TABLES = {"students": students, "glnn": talk}
