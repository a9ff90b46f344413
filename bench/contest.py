"""Timing two sides in turn, so that both meet the same state of the machine."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

ROUNDS = 3
HEADER = "| Work | kith | Peer | Ratio | Peak memory | Score |\n|---|--:|--:|--:|--:|--:|"


@dataclass
class Timing:
    seconds: float
    peak_bytes: int = 0  # zero where it is not part of the comparison
    score: float | None = None  # an accuracy, where both sides train


Side = Callable[[], Timing]


@dataclass
class Contest:
    work: str
    ours: Side
    theirs: Side
    verify: Callable[[], None] = lambda: None  # raises unless both computed the same


def spell_seconds(timings: list[Timing]) -> str:
    seconds = [timing.seconds for timing in timings]
    units = ((1, "s"), (1e3, "ms"), (1e6, "µs"))
    scale, unit = next((pair for pair in units if pair[0] * median(seconds) >= 1), units[-1])
    low, middle, high = (f"{scale * pick(seconds):.3g}" for pick in (min, median, max))
    return f"{middle} {unit} ({low} to {high})"


def hold(contest: Contest) -> str:
    """One row of the table: medians, with their ranges."""
    sides: tuple[list[Timing], list[Timing]] = ([], [])
    for _ in range(ROUNDS):
        sides[0].append(contest.ours())
        sides[1].append(contest.theirs())
    contest.verify()
    ours, theirs = (median(timing.seconds for timing in side) for side in sides)
    peaks = [max(timing.peak_bytes for timing in side) / 1e9 for side in sides]
    scores = [side[0].score for side in sides]
    cells = [
        contest.work,
        *map(spell_seconds, sides),
        f"{theirs / ours:.1f}×",
        "{:.2f} / {:.2f} GB".format(*peaks) if all(peaks) else "",
        " / ".join(f"{100 * score:.1f}" for score in scores if score is not None),
    ]
    return f"| {' | '.join(cells)} |"
