"""Sums of EMDE sketches as sparse products in SciPy, a batch at a time."""

import sys

import numpy as np
from scipy import sparse

from bench.peers.common import Array, median_seconds, read_graph, report

DEPTH, BITS, BATCH = 40, 8, 512


def encode(vectors: Array, planes: Array, thresholds: Array, bits: int) -> Array:
    above = (vectors @ planes > thresholds).reshape(len(vectors), -1, bits)
    return np.packbits(above, axis=2, bitorder="little")[:, :, 0]


def one_hot(codes: Array, bits: int) -> sparse.csr_array:
    items, depth = codes.shape
    columns = (codes + (np.arange(depth, dtype=np.int32) << bits)).ravel()
    offsets = np.arange(items + 1, dtype=np.int32) * depth
    ones = np.ones(codes.size, np.float32)
    return sparse.csr_array((ones, columns, offsets), (items, depth << bits))


def aggregate(members: sparse.csr_array, items: sparse.csr_array) -> sparse.csr_array:
    sums = members @ items
    firsts = np.repeat(np.arange(sums.shape[0]) * DEPTH, np.diff(sums.indptr))
    depth_rows = firsts + (sums.indices >> BITS)
    lengths = np.sqrt(np.bincount(depth_rows, sums.data**2)).astype(np.float32)
    sums.data /= lengths[depth_rows]
    return sums


def main(tables: str, work: str) -> None:
    cites = read_graph(tables)[1]
    members = ((cites + cites.T) > 0).astype(np.float32).tocsr()

    # Smoothed noise stands in for text vectors: neighbours are alike, and so share some codes.
    random = np.random.default_rng(0)
    vectors = members @ (members @ random.standard_normal((members.shape[0], 64), np.float32))
    planes = random.standard_normal((64, DEPTH * BITS), np.float32)
    codes = encode(vectors, planes, np.median(vectors[:10000] @ planes, axis=0), BITS)
    sparse.save_npz(f"{work}/matrix.npz", members, compressed=False)
    np.save(f"{work}/dense.npy", codes)

    items = one_hot(codes, BITS)
    batches = [members[first : first + BATCH] for first in range(0, len(codes), BATCH)]
    aggregate(batches[-1], items).toarray().tofile(f"{work}/theirs.f32")
    report(seconds=median_seconds(lambda: [aggregate(b, items).nnz for b in batches], repeats=3))


if __name__ == "__main__":
    main(*sys.argv[1:])
