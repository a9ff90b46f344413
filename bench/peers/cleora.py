"""pycleora's iterations, all inside its Rust core, without whitening."""

import sys

import numpy as np
from pycleora import SparseMatrix
from scipy import sparse

from bench.peers.common import median_seconds, read_graph, report

WIDTH, ITERATIONS = 256, 8


def main(tables: str, work: str) -> None:
    edges = read_graph(tables)[1].tocoo()
    lines = (f"{a} {b}" for a, b in zip(edges.row, edges.col, strict=True))
    graph = SparseMatrix.from_iterator(lines, "complex::reflexive::paper")
    rows, cols, values, *shape = graph.to_sparse_csr()
    sparse.save_npz(f"{work}/matrix.npz", sparse.csr_array((values, (rows, cols)), tuple(shape)))
    np.save(f"{work}/dense.npy", graph.initialize_deterministically(WIDTH, 0))
    graph.embed_fast(WIDTH, ITERATIONS).tofile(f"{work}/theirs.f32")

    # The difference leaves out the time for the starting vectors.
    whole = median_seconds(lambda: graph.embed_fast(WIDTH, 1 + ITERATIONS), repeats=3)
    start = median_seconds(lambda: graph.embed_fast(WIDTH, 1), repeats=3)
    report(seconds=(whole - start) / ITERATIONS)


if __name__ == "__main__":
    main(*sys.argv[1:])
