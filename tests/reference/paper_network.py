"""Twenty steps of the paper's network, optimiser and schedule, at a small size."""

import torch
from torch.nn import functional

from bench.peers.paper_step import PaperNetwork
from tests.reference.fixture import coarse, save

ROWS, SPARSE, DENSE, WIDTH, CLASSES = 64, 20, 6, 8, 5
STEPS, RATE = 10, 0.01

# Adam magnifies rounding where a gradient is near zero, and so does a value at the kink of ReLU.
# With this seed and batch, no bias gradient is below 9e-6, and no value is within 8e-5 of the kink.
torch.manual_seed(3)
torch.set_default_dtype(torch.float64)
network = PaperNetwork(SPARSE + DENSE, WIDTH, CLASSES)
for parameter in network.parameters():
    coarse(parameter)
x = coarse(
    torch.cat([functional.dropout(torch.rand(ROWS, SPARSE), 0.7), torch.randn(ROWS, DENSE)], 1)
)
labels = torch.randint(CLASSES, (ROWS,))

layers = {f"layer{i}": layer for i, layer in enumerate(network.layers, 1)}
parameters = {}
for name, layer in (layers | {"projection": network.projection, "output": network.output}).items():
    weight = layer.weight.T.clone()
    parameters[f"{name}.bias"] = layer.bias.clone()
    parameters[f"{name}.weight.0"] = weight[:SPARSE]
    if len(weight) > SPARSE:
        parameters[f"{name}.weight.{SPARSE}"] = weight[SPARSE:]

losses = []
for peak in (RATE, RATE / 2):
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, peak, 2 * STEPS, div_factor=2, final_div_factor=1.2
    )
    for _ in range(STEPS):
        for norm in network.norms:
            norm.momentum = max(0.1, 1 / (len(losses) + 1))
        optimiser.zero_grad()
        loss = functional.cross_entropy(network(x), labels)
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())

save(
    "paper-network.json",
    {
        "x": x,
        "labels": labels.tolist(),
        "parameters": parameters,
        "losses": losses,
        "logits": network.eval()(x),
    },
)
