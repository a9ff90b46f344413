"""Sampled steps of GraphSAGE or R-GAT in PyTorch Geometric, on a generated academic graph.

It has pyg-lib's sampler, and layers that are trimmed to the nodes that the batch needs.
Each relation's attention projects only the nodes that have such an edge.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GATConv, SAGEConv
from torch_sparse import SparseTensor

from bench.peers.common import median_seconds, report
from bench.peers.tensors import FEATURES, fastest_precision, labels_and_splits

RELATIONS = 6


def neighbours_mean(receivers: Any, senders: Any, x: Tensor) -> Tensor:
    ones = sparse.csr_array((np.ones(len(senders), np.float32), (receivers, senders)))
    mean = (sparse.diags_array(1 / ones.sum(1)) @ ones).tocsr()
    parts = [
        torch.from_numpy(mean @ part[: mean.shape[1]].float().numpy()).to(FEATURES)
        for part in x.split(64, 1)
    ]
    return torch.cat(parts, 1)


def read_academia(tables: str) -> tuple[Data, Tensor]:
    papers, cites, writes, affiliated = (
        pd.read_csv(f"{tables}/{name}.csv", engine="pyarrow")
        for name in ("paper", "cites", "writes", "affiliated_with")
    )
    paper_ids = pd.Index(papers["id"])
    authors, author_ids = pd.factorize(writes["author"])
    affiliated = affiliated[affiliated["author"].isin(author_ids)]
    institutions, members = pd.factorize(affiliated["institution"])[0], affiliated["author"]
    citing, cited, written = map(
        paper_ids.get_indexer, (cites["citing"], cites["cited"], writes["paper"])
    )
    members = author_ids.get_indexer(members)

    x = [torch.from_numpy(np.load(f"{tables}/paper.npy")).to(FEATURES)]
    x.append(neighbours_mean(authors, written, x[0]))
    x.append(neighbours_mean(institutions, members, x[1]))
    first_author, first_institution = len(x[0]), len(x[0]) + len(x[1])
    pairs = [
        np.stack([citing, cited]),
        np.stack([authors + first_author, written]),
        np.stack([members + first_author, institutions + first_institution]),
    ]
    pairs += [pair[::-1] for pair in pairs]
    kinds = np.repeat(np.arange(RELATIONS, dtype=np.int8), [pair.shape[1] for pair in pairs])
    labels, train, _ = labels_and_splits(papers)
    data = Data(torch.cat(x), torch.from_numpy(np.hstack(pairs)), kind=torch.from_numpy(kinds))
    data.y = functional.pad(labels, (0, data.num_nodes - len(labels)))
    return data, train


class Sage(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv = SAGEConv(inputs, width)

    def forward(self, x: Tensor, receivers: int, edges: Tensor, _: Tensor) -> Any:
        shape = receivers, len(x)
        matrix = SparseTensor(edges[1], col=edges[0], sparse_sizes=shape, is_sorted=True)
        return self.conv((x, x[:receivers]), matrix)


class RelationalAttention(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, width)
        self.convs = nn.ModuleList(
            GATConv(inputs, width // 4, 4, add_self_loops=False) for _ in range(RELATIONS)
        )

    def forward(self, x: Tensor, receivers: int, edges: Tensor, kinds: Tensor) -> Any:
        y = self.own(x[:receivers])
        for kind, conv in enumerate(self.convs):
            (senders, sources), (targets, places) = (
                end.unique(return_inverse=True) for end in edges[:, kinds == kind]
            )
            if len(senders):
                messages = conv((x[senders], x[targets]), torch.stack([sources, places]))
                y = y.index_add(0, targets, messages.to(y.dtype))
        return y


class Network(nn.Module):
    def __init__(self, model: str, inputs: int, classes: int) -> None:
        super().__init__()
        layer, width, activation = {
            "sage": (Sage, 256, nn.ReLU),
            "rgat": (RelationalAttention, 1024, nn.ELU),
        }[model]
        self.layers = nn.ModuleList([layer(inputs, width), layer(width, width)])
        self.between = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(width), activation(), nn.Dropout()) for _ in range(3)
        )
        self.head = nn.Sequential(
            nn.Linear(width, width), self.between[2], nn.Linear(width, classes)
        )

    def forward(self, batch: Data) -> Any:
        x = batch.x
        for hops, layer, between in zip((2, 1), self.layers, self.between, strict=False):
            nodes, edges = sum(batch.num_sampled_nodes[:hops]), sum(batch.num_sampled_edges[:hops])
            x = between(layer(x, nodes, batch.edge_index[:, :edges], batch.kind[:edges]))
        return self.head(x)


def main(tables: str, model: str, steps: str) -> None:
    torch.manual_seed(0)
    data, train = read_academia(tables)
    loader = NeighborLoader(data, [25, 15], train, batch_size=1024, shuffle=True, drop_last=True)
    batches: Iterator[Data] = (batch for _ in range(int(steps)) for batch in loader)
    network = Network(model, data.num_features, int(data.y.max()) + 1)
    optimiser = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    losses = []

    def step() -> None:
        batch = next(batches)
        optimiser.zero_grad()
        with fastest_precision():
            loss = functional.cross_entropy(network(batch), batch.y[: batch.batch_size])
        loss.backward()
        optimiser.step()
        losses.append(loss.item())

    report(seconds=median_seconds(step, repeats=int(steps) - 1), loss=losses[-1])


if __name__ == "__main__":
    main(*sys.argv[1:])
