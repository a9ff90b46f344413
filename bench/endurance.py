"""The server's latency at half of its load, and its memory over a million requests."""

import re
import socket
import time
from pathlib import Path

import numpy as np

from bench.programs import BUILD
from bench.scoring import print_head, print_row
from bench.serving_contests import MODEL, load, prepare, request_of, serving


def resident_megabytes(process: int) -> str:
    kilobytes = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]
    return f"{int(kilobytes) / 1e3:.1f} MB"


def paced_latencies(port: int, request: bytes, interval: float, count: int) -> list[float]:
    """Each counts from when it was due, so a slow answer also delays those behind it."""
    latencies = []
    with socket.create_connection(("127.0.0.1", port)) as link:
        start = time.perf_counter()
        for due in start + interval * np.arange(count):
            while time.perf_counter() < due:
                pass
            link.sendall(request)
            answer = link.recv(65536)
            while not answer.endswith(b"]}]}"):
                answer += link.recv(65536)
            latencies.append(time.perf_counter() - due)
    return latencies


def endurance(data: Path) -> None:
    request = request_of(prepare(data)[0], binary=False)
    with serving(BUILD / "kith", "serve", MODEL, "--threads", 1, "--port") as (port, process):
        interval = load(port, request).seconds
        before = resident_megabytes(process)
        latencies = paced_latencies(port, request, 2 * interval, 30000)
        duration, sent = 10, 0.0
        while sent < 1e6:
            sent += duration / load(port, request, duration).seconds
        print_head("Half load", "Median", "p99", "Memory before", "After a million requests")
        print_row(
            f"{0.5 / interval:.0f} a second",
            *(f"{1e6 * seconds:.0f} µs" for seconds in np.percentile(latencies, [50, 99])),
            before,
            resident_megabytes(process),
        )
