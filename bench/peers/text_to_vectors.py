"""pycleora, from lines of ids to a .npy file and a list of the ids, without whitening."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pycleora import SparseMatrix

from bench.peers.common import report


def main(path: str, stem: str, width: str, iterations: str) -> None:
    started = time.perf_counter()
    graph = SparseMatrix.from_files([path], "complex::reflexive::n")
    np.save(f"{stem}.npy", graph.embed_fast(int(width), int(iterations)))
    Path(f"{stem}.entities").write_text(json.dumps(graph.entity_ids))
    report(seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
