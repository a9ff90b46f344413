"""Running kith and its peers as processes that each print one JSON object."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).parent.parent / "build"
WORK = BUILD / "bench"


@dataclass
class Outcome:
    report: dict[str, Any]
    wall_seconds: float
    peak_bytes: int


def run(*command: object, **environment: str) -> Outcome:
    started = time.perf_counter()
    arguments = [str(word) for word in command]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=os.environ | environment) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"failed: {' '.join(arguments)}")
    seconds = time.perf_counter() - started
    # A child's peak starts at its parent's, so a lower one is not known.
    known = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Outcome(json.loads(output), seconds, usage.ru_maxrss * 1024 * known)


def kith(*arguments: object) -> Outcome:
    return run(BUILD / "kith", *arguments, "--json", "--quiet")


def probe(*arguments: object) -> Outcome:
    return run(BUILD / "kith_probe", *arguments)


def peer(name: str, *arguments: object, prefix: object = sys.prefix) -> Outcome:
    """Runs on tcmalloc, which spares PyTorch and NumPy the page faults of fresh buffers."""
    return run(
        f"{prefix}/bin/python",
        "-m",
        f"bench.peers.{name}",
        *arguments,
        LD_PRELOAD=f"{prefix}/lib/libtcmalloc_minimal.so",
        TCMALLOC_RELEASE_RATE="0",
        PYTHONWARNINGS="ignore",
    )


def sampler_peer(name: str, *arguments: object) -> Outcome:
    return peer(name, *arguments, prefix=BUILD.parent / ".env-sampler")


def imported(tables: Path) -> Path:
    """The graph of a folder with a graph.json."""
    WORK.mkdir(exist_ok=True)
    graph = WORK / f"{tables.name}.kith"
    kith("import", tables / "graph.json", "-o", graph)
    return graph
