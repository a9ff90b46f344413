"""Writing tensors as JSON, under the names and in the layout that kith gives them."""

import json
from pathlib import Path

import torch


def coarse(tensor):
    """Keeps three decimals, so that the file stays small and holds the exact values."""
    with torch.no_grad():
        return tensor.copy_(tensor.round(decimals=3))


def save(name, content):
    def rows(tensor):
        return [[float(f"{x:.6g}") for x in row] for row in torch.atleast_2d(tensor).tolist()]

    text = json.dumps(content, default=rows, separators=(",", ":"))
    (Path(__file__).parent.parent / "fixtures" / name).write_text(text + "\n")
