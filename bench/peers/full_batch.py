"""Full-batch epochs of a three-layer network with batch norm in PyTorch Geometric.

GCN and SAGE get a CSR adjacency, normalised once; attention is fastest on an edge list. EdgeIndex,
torch_sparse and torch.compile are no faster.
"""

import sys
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.nn import GAT, GCN, GATConv, GraphSAGE
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

from bench.peers.common import median_seconds, read_graph, report
from bench.peers.tensors import fastest_precision, labels_and_splits


def main(tables: str, model: str, epochs: str) -> None:
    torch.manual_seed(0)
    nodes, cites = read_graph(tables)
    labels, train, valid = labels_and_splits(nodes)
    x = torch.from_numpy(np.load(f"{tables}/x.npy"))
    edges = torch.from_numpy(np.stack((cites + cites.T).nonzero())).long()
    sizes = x.shape[1], 256, 3, int(labels.max()) + 1
    if model == "gcn":
        network = GCN(*sizes, 0.5, norm="batch", normalize=False)
        edges = to_torch_csr_tensor(*gcn_norm(edges))
    elif model == "sage":
        network = GraphSAGE(*sizes, 0.5, norm="batch")
        edges = to_torch_csr_tensor(edges)
    else:
        network = GAT(*sizes, 0.5, norm="batch", heads=4, add_self_loops=False)
        network.convs[-1] = GATConv(256, sizes[-1], add_self_loops=False)
        for conv in network.convs:
            conv.dropout = 0
        edges = add_self_loops(edges)[0]
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = None  # a plain mean, which settles within a few epochs
    optimiser = torch.optim.Adam(network.parameters(), 0.01, fused=True)

    def logits() -> Any:
        with fastest_precision(allowed=model == "gat"):  # CSR products have no bf16
            return network(x, edges)

    def epoch() -> None:
        optimiser.zero_grad()
        functional.cross_entropy(logits()[train], labels[train]).backward()
        optimiser.step()

    seconds = median_seconds(epoch, repeats=int(epochs) - 1)
    with torch.no_grad():
        network.eval()
        report(
            seconds=seconds,
            accuracy=(logits()[valid].argmax(1) == labels[valid]).float().mean().item(),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
