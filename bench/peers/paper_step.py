"""A step of the paper's network in PyTorch. Its batch is ready-made, while kith builds each row."""

import torch
from torch import nn
from torch.nn import functional

from bench.peers.common import median_seconds, report
from bench.peers.tensors import FEATURES, fastest_precision


class PaperNetwork(nn.Module):
    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.projection = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(nn.Linear(n, width) for n in (inputs, width, width, width))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in self.layers)
        self.output = nn.Linear(width, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        projection = self.projection(x)
        h = first = self.norms[0](functional.leaky_relu(self.layers[0](x)))
        for i, skip in enumerate((projection, projection, first), 1):
            h = self.norms[i](functional.leaky_relu(self.layers[i](h) + skip))
        return self.output(h)


def main() -> None:
    network = PaperNetwork(41381, 3500, 153)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)
    x = functional.dropout(torch.rand(512, 41381), 0.85).to(FEATURES)
    labels = torch.randint(153, (512,))

    def step() -> None:
        optimiser.zero_grad()
        with fastest_precision():
            loss = functional.cross_entropy(network(x), labels)
        loss.backward()
        optimiser.step()

    report(seconds=median_seconds(step, repeats=5, warm_up=2))


if __name__ == "__main__":
    main()
