"""Epochs of GCond on Cora in the GraphSlim package, with its own settings and no evaluation."""

import logging
import sys
import time
from contextlib import redirect_stdout

import numpy as np
import torch
from graphslim.condensation import GCond
from graphslim.config import cli
from graphslim.dataset.loader import TransAndInd
from scipy import sparse
from torch_geometric.data import Data

from bench.peers.common import read_graph, report
from bench.peers.tensors import labels_and_splits


def read_cora(tables: str) -> TransAndInd:
    nodes, links = read_graph(tables)
    labels = labels_and_splits(nodes)[0]
    x = torch.from_numpy(sparse.load_npz(f"{tables}/node.npz").toarray()).float()
    data = Data(x, torch.from_numpy(np.stack((links + links.T).nonzero())).long(), y=labels)
    for name, split in (("train", "train"), ("val", "valid"), ("test", "test")):
        data[f"{name}_mask"] = torch.tensor((nodes["split"] == split).to_numpy())
        data[f"idx_{name}"] = data[f"{name}_mask"].nonzero().flatten()
    wrapped = TransAndInd(data, "cora")
    wrapped.nclass = int(labels.max()) + 1
    return wrapped


def main(tables: str, folder: str, epochs: str) -> None:
    flags = f"-D cora -M gcond -R 0.5 -G -1 --init random --epochs {int(epochs) + 1}".split()
    with redirect_stdout(sys.stderr):
        logging.disable()
        settings = cli([*flags, "--save_path", folder], standalone_mode=False)
        settings.checkpoints = []
        data = read_cora(tables)
        method = GCond("trans", data, settings)
        started = time.perf_counter()
        method.reduce(data, verbose=False)
    report(seconds=(time.perf_counter() - started) / int(epochs))


if __name__ == "__main__":
    main(*sys.argv[1:])
