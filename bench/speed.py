"""Prints kith's speed beside its peers'. Arguments: the data folder, then the contests to hold."""

import sys
from pathlib import Path

from bench import condense_contests, gnn_contests, serving_contests, sketch_contests
from bench.contest import HEADER, hold
from bench.programs import WORK

CONTESTS = (
    sketch_contests.CONTESTS
    | gnn_contests.CONTESTS
    | condense_contests.CONTESTS
    | serving_contests.CONTESTS
)


def main(data: str = "", *names: str) -> None:
    if not (Path(data) / "arxiv").is_dir() or set(names) - set(CONTESTS):
        sys.exit(f"usage: make bench KITH_DATA=FOLDER [ONLY='{' '.join(CONTESTS)}']")
    WORK.mkdir(exist_ok=True)
    print(HEADER)
    for name in names or CONTESTS:
        for contest in CONTESTS[name](Path(data)):
            print(hold(contest), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
