"""The steps of CGC-X (Gao et al., 2025) in PyTorch and scikit-learn, with plain k-means.

Reading the graph is not timed.
"""

import sys
import time

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import KMeans
from torch.nn import functional

from bench.peers.common import read_graph, report
from bench.peers.tensors import labels_and_splits, to_torch

EXTRA_SHARE, TEMPERATURE = 0.4, 0.3


def main(tables: str, size: str) -> None:
    nodes, links = read_graph(tables)
    labels, train, _ = labels_and_splits(nodes)
    x = torch.from_numpy(np.load(f"{tables}/x.npy"))
    started = time.perf_counter()

    edges = links + links.T + sparse.eye_array(len(x), dtype=np.float32)
    scale = sparse.diags_array(edges.sum(1) ** -0.5)
    adjacency = to_torch((scale @ edges @ scale).tocsr())
    once = adjacency @ x
    hops = x[train], once[train], (adjacency @ once)[train]
    y = labels[train]
    weights = torch.linalg.lstsq(sum(hops) / 3, functional.one_hot(y).float()).solution

    guesses = (hops[1] @ weights).argmax(1)
    sizes = torch.bincount(y)
    hits = torch.bincount(y[guesses == y], minlength=len(sizes))
    f1 = 2 * hits / (sizes + torch.bincount(guesses, minlength=len(sizes)))
    extra = torch.multinomial(1 - f1[y] + 1e-20, int(EXTRA_SHARE * len(y)), replacement=True)
    pool, y = torch.cat([hops[2], hops[1][extra]]), torch.cat([y, y[extra]])
    confidence = (pool @ weights).softmax(1).gather(1, y[:, None]).flatten()

    centres = []
    for label, members in enumerate(sizes):
        rows, trust = pool[y == label], confidence[y == label] / TEMPERATURE
        count = max(1, int(int(size) * members / len(train)))
        found = KMeans(count, init="random", n_init=1, max_iter=12).fit_predict(rows.numpy())
        centres += [trust[found == k].softmax(0) @ rows[found == k] for k in range(count)]
    report(seconds=time.perf_counter() - started, nodes=len(centres))


if __name__ == "__main__":
    main(*sys.argv[1:])
