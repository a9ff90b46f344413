"""Checks a generated MAG240M folder, and kith's submissions for it, with OGB's own code.

python -m bench.submission [SCALE]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.programs import WORK, kith

FILES = {
    "test-whole": "y_pred_mag240m.npz",
    "test-dev": "y_pred_mag240m_test-dev.npz",
    "test-challenge": "y_pred_mag240m_test-challenge.npz",
}


def check(root: Path, scale: float) -> dict[str, float]:
    # Where it can import this, ogb asks PyPI for a newer version of itself.
    sys.modules["outdated"] = None  # type: ignore[assignment]
    from ogb.lsc import MAG240MDataset, MAG240MEvaluator

    folder, graph, model = root / "mag240m_kddcup2021", root / "graph.kith", root / "model"
    kith("synth", "-o", folder, "--layout", "mag240m", "--scale", scale)
    imported = kith("import", root, "-o", graph).report
    kith("train", graph, "-o", model, "--model", "mlp", "--epochs", 20)

    dataset, evaluator = MAG240MDataset(str(root)), MAG240MEvaluator()
    nodes = imported["nodes"]
    assert dataset.paper_feat.shape == (nodes["paper"]["count"], dataset.num_paper_features)
    assert dataset.num_authors == nodes["author"]["count"]
    assert dataset.num_institutions == nodes["institution"]["count"]
    for name, edges in imported["edges"].items():
        assert dataset.edge_index(edges["from"], name, edges["to"]).shape == (2, edges["count"])
    stored = np.fromfile(graph / "type0.split", np.uint8)
    for code, name in enumerate(["train", "valid", "test-whole"], 1):
        assert np.array_equal(dataset.get_idx_split(name), np.flatnonzero(stored == code))

    truth = np.full(dataset.num_papers, -1)
    truth[np.asarray(dataset.get_idx_split("test-whole"))] = np.load(folder / "test_label.npy")
    scores = {}
    for name, file in FILES.items():
        kith("predict", model, graph, "-o", root / file)
        predicted = np.load(root / file)["y_pred"]
        assert predicted.dtype == np.int16
        wanted = truth[np.asarray(dataset.get_idx_split(name))]
        scores[name] = evaluator.eval({"y_pred": predicted, "y_true": wanted})["acc"]
        # Rows out of order would score about as the largest class does.
        assert scores[name] > 2 * np.bincount(wanted).max() / len(wanted)
    return scores


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        print(json.dumps(check(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 0.0002)))
