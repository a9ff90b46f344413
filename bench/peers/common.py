"""What the peers share."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

Array = np.ndarray[Any, Any]


def median_seconds(work: Callable[[], object], repeats: int, warm_up: int = 1) -> float:
    seconds = []
    for _ in range(warm_up + repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return median(seconds[warm_up:])


def report(**figures: object) -> None:
    print(json.dumps(figures))


def read_graph(folder: str) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The nodes and the one relation of a folder with a graph.json."""
    layout = json.loads((Path(folder) / "graph.json").read_text())
    nodes, edges = (
        pd.read_csv(Path(folder) / next(iter(layout[part].values()))["file"], engine="pyarrow")
        for part in ("nodes", "edges")
    )
    ids = pd.Index(nodes["id"])
    ends = tuple(ids.get_indexer(edges.iloc[:, end]).astype(np.int32) for end in range(2))
    return nodes, sparse.csr_array((np.ones(len(edges), np.float32), ends), (len(ids), len(ids)))
