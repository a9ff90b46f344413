"""The accuracy of students, under GLNN's protocol."""

from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from bench.programs import WORK, kith
from bench.scoring import print_head, print_row, side_by_side

WAYS = {
    "default": ("--model appnp", ""),
    "paper": ("--model sage --preset glnn", "--preset paper"),
}


def judge(tables: Path, way: str, split: int) -> list[list[float]]:
    """Production and unseen accuracy, and consistency, of the teacher and then the student."""
    with TemporaryDirectory(dir=WORK) as folder:
        graph, teacher, student = (Path(folder) / name for name in ("graph", "teacher", "student"))
        common = "--seed", split, "--threads", 1
        kith("import", tables / "graph.json", "--split", f"glnn{split}", "-o", graph, *common)
        kith("train", graph, "-o", teacher, *WAYS[way][0].split(), *common)
        kith("distill", teacher, graph, "-o", student, *WAYS[way][1].split(), *common)
        reports = [
            kith("eval", model, graph, "--threads", 1).report for model in (teacher, student)
        ]
    return [
        [*(r["scores"][part]["accuracy"] for part in ("production", "unseen")), r["consistency"]]
        for r in reports
    ]


def spell(runs: tuple[list[float], ...]) -> str:
    production, unseen, consistency = map(mean, zip(*runs, strict=True))
    return f"{100 * production:.1f} / {100 * unseen:.1f} / {consistency:.2f}"


def students(data: Path, way: str) -> None:
    WORK.mkdir(exist_ok=True)
    print_head("Data", f"Teacher: {WAYS[way][0]}", "Student")
    for name in ("cora_lcc", "citeseer_lcc", "pubmed", "photo", "computers"):
        runs = side_by_side(partial(judge, data / name, way), range(10))
        print_row(name, *map(spell, zip(*runs, strict=True)))


TABLES = {f"students-{way}": partial(students, way=way) for way in WAYS}
