"""The contests of import, and of text files to written vectors."""

import json
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bench.contest import Contest, Timing
from bench.peers.common import read_graph
from bench.programs import WORK, Outcome, kith, peer

WIDTH, ITERATIONS = 128, 4


def write_random_edges(path: Path, count: int, delimiter: str) -> None:
    random = np.random.default_rng(0)
    ids = pa.array([f"u{n:09d}" for n in random.choice(10**9, count // 10, replace=False)])
    ends = {end: ids.take(random.integers(len(ids), size=count)) for end in ("source", "target")}
    options = pa.csv.WriteOptions(
        include_header=delimiter == ",", delimiter=delimiter, quoting_style="none"
    )
    pa.csv.write_csv(pa.table(ends), path, options)


def random_edges(count: int, delimiter: str) -> Path:
    """Generated, between a tenth as many ids of ten bytes."""
    path = WORK / f"edges-{count}.{'csv' if delimiter == ',' else 'txt'}"
    if not path.exists():
        # A child's peak memory starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_random_edges, path, count, delimiter).result()
    return path


def whole(outcome: Outcome) -> Timing:
    return Timing(outcome.wall_seconds, outcome.peak_bytes)


def without_start(name: str, *arguments: object) -> Timing:
    """A peer's time leaves out starting Python and importing its packages."""
    outcome = peer(name, *arguments)
    return Timing(outcome.report["seconds"], outcome.peak_bytes)


def importing(_: Path) -> Iterator[Contest]:
    for count in 2_000_000, 20_000_000:
        edges, layout = random_edges(count, ","), WORK / "edges.json"
        relation = {"file": edges.name, "from": "n", "to": "n"}
        layout.write_text(json.dumps({"nodes": {"n": {}}, "edges": {"e": relation}}))

        def ours(layout: Path = layout) -> Timing:
            return whole(kith("import", layout, "-o", WORK / "edges.kith"))

        def verify(edges: Path = edges) -> None:
            theirs, info = peer("frames", edges).report, kith("info", WORK / "edges.kith").report
            assert (theirs["nodes"], theirs["edges"]) == (
                info["nodes"]["n"]["count"],
                info["edges"]["e"]["count"],
            )

        yield Contest(
            f"Import of {count // 10**6} million edges; pandas and SciPy",
            ours,
            partial(without_start, "frames", edges),
            verify,
        )


def real_edges(tables: Path) -> Path:
    edges, path = read_graph(str(tables))[1].tocoo(), WORK / f"{tables.name}.txt"
    pd.DataFrame({"a": edges.row, "b": edges.col}).to_csv(path, sep=" ", header=False, index=False)
    return path


def our_vectors(edges: Path) -> Timing:
    flags = f"-c complex::reflexive::n -d {WIDTH} -n {ITERATIONS} -f numpy"
    return whole(kith("cleora", edges, "-o", WORK, *flags.split()))


def same_geometry(edges: Path) -> None:
    """The two start from other random vectors, so only the angles along edges can agree."""
    ends, cosines = pd.read_csv(edges, sep=" ", header=None, dtype=str, nrows=20000), []
    for stem in "emb__n__n.out", "theirs":
        names = pd.Index(json.loads((WORK / f"{stem}.entities").read_text()))
        vectors = np.load(WORK / f"{stem}.npy", mmap_mode="r")
        first, second = (vectors[names.get_indexer(ends[end])] for end in (0, 1))
        cosines.append((first * second).sum(1).mean())
    assert abs(cosines[0] - cosines[1]) < 0.1, cosines


def embedding(data: Path) -> Iterator[Contest]:
    for name in "facebook", "arxiv", "20 million edges":
        edges = real_edges(data / name) if (data / name).is_dir() else random_edges(20_000_000, " ")
        theirs = partial(
            without_start, "text_to_vectors", edges, WORK / "theirs", WIDTH, ITERATIONS
        )
        yield Contest(
            f"Text to vectors, {name}; pycleora",
            partial(our_vectors, edges),
            theirs,
            partial(same_geometry, edges),
        )


CONTESTS = {"import": importing, "embed": embedding}
