"""200 epochs of a GCN on Cora in PyTorch Geometric, with validation after each.

"example" has dense features and an edge list, as its own example does. "fastest" has sparse
features, dropout on their entries alone, and a cached sparse adjacency.
"""

import sys
import time

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from bench.peers.common import read_graph, report
from bench.peers.tensors import SparseProduct, labels_and_splits, to_torch


def main(tables: str, way: str) -> None:
    torch.manual_seed(0)
    nodes, links = read_graph(tables)
    labels, train, valid = labels_and_splits(nodes)
    counts = sparse.csr_array(sparse.load_npz(f"{tables}/node.npz"), dtype=np.float32)
    features = (sparse.diags_array(1 / counts.sum(1)) @ counts).tocsr()
    edges = torch.from_numpy(np.stack((links + links.T).nonzero())).long()
    first, second = GCNConv(features.shape[1], 16), GCNConv(16, int(labels.max()) + 1)
    dense = torch.from_numpy(features.toarray())

    def example(training: bool) -> Tensor:
        h = first(functional.dropout(dense, 0.5, training), edges).relu()
        return second(functional.dropout(h, 0.5, training), edges)

    ends, weights = gcn_norm(edges)
    adjacency = to_torch(sparse.csr_array((weights.numpy(), ends.int().numpy())))
    x = to_torch(features)
    entry_numbers = np.arange(features.nnz), features.indices, features.indptr
    turned = to_torch(sparse.csr_array(entry_numbers, features.shape).T.tocsr())

    def like(pattern: Tensor, values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(
            pattern.crow_indices(), pattern.col_indices(), values, pattern.shape
        )

    def fastest(training: bool) -> Tensor:
        values = functional.dropout(x.values(), 0.5, training)
        back = like(turned, values.index_select(0, turned.values())) if training else None
        h = SparseProduct.apply(like(x, values), back, first.lin.weight.T.contiguous())
        h = (SparseProduct.apply(adjacency, adjacency, h) + first.bias).relu()
        h = second.lin(functional.dropout(h, 0.5, training))
        return SparseProduct.apply(adjacency, adjacency, h) + second.bias

    network = example if way == "example" else fastest
    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimiser = torch.optim.Adam(groups, 0.01, fused=way != "example")
    best, started = 0.0, time.perf_counter()
    for _ in range(200):
        optimiser.zero_grad()
        functional.cross_entropy(network(True)[train], labels[train]).backward()
        optimiser.step()
        with torch.no_grad():
            best = max(
                best, (network(False)[valid].argmax(1) == labels[valid]).float().mean().item()
            )
    report(seconds=time.perf_counter() - started, accuracy=best)


if __name__ == "__main__":
    main(*sys.argv[1:])
