"""Some of the 480 APPNP networks in PyTorch Geometric, trained on a condensed graph.

They have kith's schedule, cached edges, fused Adam, and sparse features on the real graph.
"""

import json
import sys
import time
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.nn import APPNP
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from bench.peers.common import report

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


def load(path: str) -> Data:
    data = Data(**{name: torch.from_numpy(array) for name, array in np.load(path).items()})
    data.adjacency = to_torch_csr_tensor(*gcn_norm(data.edge_index, data.edge_weight, len(data.x)))
    return data


def best_accuracy(small: Data, real: Data, hops: int, width: int, activation: str) -> float:
    first = nn.Linear(small.num_features, width)
    rest = nn.Sequential(
        ACTIVATIONS[activation](), nn.Dropout(), nn.Linear(width, int(small.y.max()) + 1)
    )
    spread = APPNP(hops, 0.1, normalize=False)
    best, step = 0.0, 0
    for rate in (0.01, 0.001):
        optimiser = torch.optim.Adam(
            [*first.parameters(), *rest.parameters()], rate, weight_decay=5e-4, fused=True
        )
        for _ in range(50):
            optimiser.zero_grad()
            logits = spread(rest.train()(first(small.x)), small.adjacency)
            functional.cross_entropy(logits, small.y).backward()
            optimiser.step()
            step += 1
            if step % 20:
                continue
            with torch.no_grad():
                hidden = real.x @ first.weight.T.contiguous() + first.bias
                guesses = spread(rest.eval()(hidden), real.adjacency).argmax(1)
                best = max(best, (guesses == real.y)[real.val_mask].float().mean().item())
    return best


def main(small_path: str, real_path: str, axes: str) -> None:
    small, real = load(small_path), load(real_path)
    real.x = real.x.to_sparse_csr()
    grid: dict[str, Any] = json.loads(axes)
    started = time.perf_counter()
    scores = [best_accuracy(small, real, *cell) for cell in product(*grid.values())]
    report(seconds=time.perf_counter() - started, accuracy=max(scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
