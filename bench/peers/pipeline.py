"""The default sketch model on a dated graph without features, from tables to predictions.

It has the sizes that kith chooses for arxiv. It runs in one process and builds its inputs once,
its sparse products are MKL's through PyTorch, and importing its libraries is not timed.
"""

import sys
import time

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from bench.peers.common import Array, read_graph, report
from bench.peers.sketches import encode, one_hot
from bench.peers.tensors import FEATURES, fastest_precision, labels_and_splits, to_torch

CLEORA_WIDTH, COMPONENTS, DEPTH, BITS = 128, 32, 8, 5
WIDTH, BATCH, EPOCHS, CHECKS, HALF_LIFE = 256, 512, 8, 4, 2


def symmetric(matrix: sparse.csr_array) -> sparse.csr_array:
    rows, cols = (np.maximum(matrix.sum(axis), 1) ** -0.5 for axis in (1, 0))
    return (sparse.diags_array(rows) @ matrix @ sparse.diags_array(cols)).tocsr()


def cleora(walk: sparse.csr_array, start: Tensor) -> Tensor:
    step, vectors = to_torch(walk), start[: walk.shape[0]]
    for _ in range(8):
        vectors = functional.normalize(step @ vectors)
    return vectors


def with_loops(cites: sparse.csr_array) -> sparse.csr_array:
    return (cites + cites.T + sparse.eye_array(cites.shape[0], dtype=np.float32)).tocsr()


class Sketcher:
    """Whitening and EMDE planes, fitted on the graph as of the last training node."""

    def __init__(self, cites: sparse.csr_array, start: Tensor) -> None:
        self.start = start
        vectors = cleora(with_loops(cites), start)[torch.randperm(cites.shape[0])[:32768]]
        values, directions = torch.linalg.eigh(vectors.T.cov())
        whitening = directions[:, -COMPONENTS:] / values[-COMPONENTS:].sqrt()
        self.planes = (whitening @ torch.randn(COMPONENTS, DEPTH * BITS)).numpy()
        self.thresholds = np.median(vectors.numpy() @ self.planes, axis=0)

    def __call__(self, cites: sparse.csr_array, first: int) -> Tensor:
        walk = with_loops(cites)
        codes = encode(cleora(walk, self.start).numpy(), self.planes, self.thresholds, BITS)
        sums = torch.from_numpy((walk[first:] @ one_hot(codes, BITS)).toarray())
        return 0.2 * functional.normalize(sums.view(len(sums), DEPTH, -1), dim=2).flatten(1)


def label_blocks(cites: sparse.csr_array, seeds: Tensor, first: int) -> list[Tensor]:
    """Blocks and scalars for the nodes from `first` on."""
    forward = symmetric(cites)
    ways = [forward, forward.T.tocsr()]
    near = [to_torch(way[first:]) for way in ways]
    far = [to_torch(way) @ seeds for way in ways]
    arrived = [x[first:] for x in far] + [last @ x for x in far for last in near]
    merged = symmetric((cites + cites.T).tocsr())
    hop, last_hop = to_torch(merged), to_torch(merged[first:])
    for hops in range(2, 9):
        seeds = hop @ seeds
        if hops in (2, 3, 4, 8):
            arrived.append(last_hop @ seeds)
    masses = [(torch.log(x.sum(1) + 1e-4) + 3) / 2 for x in arrived]
    degrees = [torch.log1p(torch.from_numpy(np.diff(way.indptr)[first:])) - 1.5 for way in ways]
    scalars = 0.3 * torch.stack(masses + degrees, 1)
    return [3 * functional.normalize(x**0.75) for x in arrived] + [scalars]


def build_inputs(
    cites: sparse.csr_array, years: Array, labels: Tensor, train: Tensor
) -> tuple[Tensor, Tensor]:
    """Nodes are in order of year. Returns their rows, and each column's block."""
    fitted = int(train.max()) + 1
    sketcher = Sketcher(cites[:fitted, :fitted], torch.rand(len(years), CLEORA_WIDTH) * 2 - 1)
    firsts = np.unique(years, return_index=True)[1]
    rows = []
    for first, end in zip(firsts, [*firsts[1:], len(years)], strict=True):
        known = train[train < first]
        seeds = torch.zeros(end, int(labels.max()) + 1)
        if len(known):
            ages = torch.from_numpy(years[known[-1]] - years[known.numpy()])
            seeds[known, labels[known]] = 0.5 ** (ages / HALF_LIFE)
        snapshot = cites[:end, :end]
        blocks = [*label_blocks(snapshot, seeds, first), sketcher(snapshot, first)]
        rows.append(torch.cat(blocks, 1).to(FEATURES))
    return torch.cat(rows), torch.repeat_interleave(torch.tensor([b.shape[1] for b in blocks]))


class Network(nn.Module):
    def __init__(self, block_of: Tensor, classes: int) -> None:
        super().__init__()
        self.block_of, self.blocks = block_of, int(block_of.max()) + 1
        self.first = nn.Linear(len(block_of), WIDTH)
        self.middle, self.last = (
            nn.Sequential(nn.BatchNorm1d(WIDTH), nn.ReLU(), nn.Dropout(0.3), nn.Linear(WIDTH, n))
            for n in (WIDTH, classes)
        )

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            kept = functional.dropout(x.new_ones(len(x), self.blocks), 0.1)
            x = functional.dropout(x, 0.1) * kept.index_select(1, self.block_of)
        with fastest_precision():
            h = self.first(x)
            return self.last(h + self.middle(h)).float()

    def logits(self, x: Tensor) -> Tensor:
        self.eval()
        with torch.no_grad():
            return torch.cat([self(batch) for batch in x.split(4096)])


def fit(
    network: Network, x: Tensor, labels: Tensor, train: Tensor, weights: Tensor, valid: Tensor
) -> Tensor:
    """Returns the logits of every node at the best checkpoint."""
    steps = EPOCHS * -(-len(train) // BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 3e-3, steps, pct_start=0.1, cycle_momentum=False
    )
    batches = train[torch.multinomial(weights, steps * BATCH, replacement=True)].view(steps, BATCH)
    checkpoints = []
    for stretch in batches.chunk(CHECKS):
        network.train()
        for batch in stretch:
            optimiser.zero_grad()
            functional.cross_entropy(network(x[batch]), labels[batch]).backward()
            optimiser.step()
            schedule.step()
        loss = functional.cross_entropy(network.logits(x[valid]), labels[valid]).item()
        checkpoints.append((loss, {k: v.clone() for k, v in network.state_dict().items()}))
    network.load_state_dict(min(checkpoints, key=lambda checkpoint: checkpoint[0])[1])
    return network.logits(x)


def class_shifts(logits: Tensor, labels: Tensor) -> Tensor:
    shifts, counts = torch.zeros(logits.shape[1]), labels.bincount(minlength=logits.shape[1])
    for _ in range(12):
        p = (logits + shifts).softmax(1)
        shifts += 0.7 * (counts - p.sum(0) - 10 * shifts) / ((p * (1 - p)).sum(0) + 10)
    return shifts


def main(tables: str, output: str) -> None:
    started = time.perf_counter()
    nodes, cites = read_graph(tables)
    nodes = nodes.sort_values("year", kind="stable")
    cites = cites[nodes.index][:, nodes.index]
    years = nodes["year"].to_numpy()
    classes = pd.unique(nodes["label"])
    labels, train, valid = labels_and_splits(nodes)

    x, block_of = build_inputs(cites, years, labels, train)
    ages = torch.from_numpy(years[train[-1]] - years[train.numpy()])
    weights = (0.5 ** (ages / HALF_LIFE)).clamp(min=1 / 16)
    logits = fit(Network(block_of, len(classes)), x, labels, train, weights, valid)
    probability, label = (logits + class_shifts(logits[valid], labels[valid])).softmax(1).max(1)
    table = nodes[["id"]].assign(label=classes[label.numpy()], probability=probability.numpy())
    table.sort_index().to_csv(output, index=False)
    accuracy = (label[valid] == labels[valid]).float().mean().item()
    report(seconds=time.perf_counter() - started, accuracy=accuracy)


if __name__ == "__main__":
    main(*sys.argv[1:])
