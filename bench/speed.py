"""Prints kith's speed beside its peers'. Arguments: the data folder, then the contests to hold."""

import sys
from pathlib import Path

from bench import (
    condense_contests,
    gnn_contests,
    import_contests,
    serving_contests,
    sketch_contests,
)
from bench.contest import HEADER, hold
from bench.endurance import endurance
from bench.latency import latency
from bench.programs import WORK

CONTESTS = (
    sketch_contests.CONTESTS
    | gnn_contests.CONTESTS
    | condense_contests.CONTESTS
    | serving_contests.CONTESTS
    | import_contests.CONTESTS
)
STUDIES = {"latency": latency, "endurance": endurance}
NAMES = [*CONTESTS, *STUDIES]


def main(data: str = "", *names: str) -> None:
    if not (Path(data) / "arxiv").is_dir() or set(names) - set(NAMES):
        sys.exit(f"usage: make bench KITH_DATA=FOLDER [ONLY='{' '.join(NAMES)}']")
    WORK.mkdir(exist_ok=True)
    chosen = names or NAMES
    if set(chosen) & set(CONTESTS):
        print(HEADER)
    for name in filter(CONTESTS.__contains__, chosen):
        for contest in CONTESTS[name](Path(data)):
            print(hold(contest), flush=True)
    for name in filter(STUDIES.__contains__, chosen):
        print()
        STUDIES[name](Path(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
