"""What the PyTorch peers share."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor


def to_torch(matrix: sparse.csr_array) -> Tensor:
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)


def labels_and_splits(nodes: pd.DataFrame) -> tuple[Tensor, Tensor, Tensor]:
    """Each node's class, and the training and validation nodes."""
    train, valid = (torch.tensor(np.flatnonzero(nodes["split"] == s)) for s in ("train", "valid"))
    return torch.from_numpy(pd.factorize(nodes["label"])[0]), train, valid


HAS_BF16 = torch.cpu._is_avx512_bf16_supported()
FEATURES = torch.bfloat16 if HAS_BF16 else torch.float32


def fastest_precision(allowed: bool = True) -> torch.autocast:
    """bf16 where the CPU has it, as kith does."""
    return torch.autocast("cpu", torch.bfloat16, enabled=allowed and HAS_BF16)


class SparseProduct(torch.autograd.Function):
    """matrix @ x, with the transpose given: PyTorch would sort it out again in every step."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, transposed: Tensor, x: Tensor) -> Tensor:
        context.transposed = transposed
        return matrix @ x

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.transposed @ gradient
