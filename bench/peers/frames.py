"""pandas and SciPy, from an edge table with string ids to compressed rows in both directions."""

import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse

from bench.peers.common import report


def main(path: str) -> None:
    started = time.perf_counter()
    edges = pd.read_csv(path, engine="pyarrow")
    codes, ids = pd.factorize(pd.concat([edges["source"], edges["target"]], ignore_index=True))
    ends = tuple(codes.astype(np.int32).reshape(2, -1))
    forward = sparse.csr_array((np.ones(len(edges), np.int8), ends), (len(ids), len(ids)))
    backward = forward.T.tocsr()
    report(seconds=time.perf_counter() - started, nodes=len(ids), edges=int(backward.sum()))


if __name__ == "__main__":
    main(*sys.argv[1:])
