"""A dataset at a glance: its statistics, and a few sessions drawn as feeds."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from rich.box import SIMPLE_HEAD
from rich.table import Table

from browseflow.dataset_cards.statistics import Statistics, describe
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.record import SPLITS
from browseflow.schemas.text import printable
from browseflow.terminal import results

BARS = " ▁▂▃▄▅▆▇█"
WIDTH = 50  # ranks on a line


def examples(
    dataset: str | Path | Dataset, count: int = 4, split: str | None = None, seed: int = 0
) -> pa.Table:
    """Sessions drawn at random from the start of a split; by default the first with records."""
    dataset = Dataset.open(dataset)
    split = split or next(filter(dataset.manifest.records.get, SPLITS), SPLITS[0])
    table = next(dataset.batches(split))
    return table.take(np.random.default_rng(seed).permutation(len(table))[:count])


def show(
    dataset: str | Path | Dataset, count: int = 4, split: str | None = None, seed: int = 0
) -> Statistics:
    """Print the statistics and `count` sessions, and return the statistics."""
    dataset = Dataset.open(dataset)
    manifest = dataset.manifest
    sessions, statistics = examples(dataset, count, split, seed), describe(dataset)
    events = ", ".join(f"{count:,} {name}" for name, count in statistics.events.items())
    _print(
        str(dataset),
        f"Tail {manifest.tail}, depth {manifest.depth}, positions {manifest.positions}, "
        f"click order {manifest.click_order}, split by {manifest.split_by}. Events: {events}.",
        *(f"Note: {note}" for note in manifest.notes),
    )
    print_cells(list(zip(*statistics.cells(), strict=True)))
    _print(*(_sparkline(*curve) for curve in statistics.curves))
    if count:
        unseen = "filler" if manifest.tail == "filled" else "not reached"
        _print("", f"● clicked   ○ seen   · {unseen}")
    for session in sessions.to_pylist():
        _print("", *_drawn(session, manifest.events))
    return statistics


def to_json(
    dataset: str | Path | Dataset, count: int = 4, split: str | None = None, seed: int = 0
) -> str:
    dataset = Dataset.open(dataset)
    statistics = describe(dataset)
    report = dataset.identity | {
        "splits": statistics.splits.to_pylist(),
        "events": statistics.events,
        "records_by_depth": statistics.depths.tolist(),
        "records_by_click_count": statistics.click_counts.tolist(),
        "click_rate_by_rank": statistics.click_rates.tolist(),
        "sessions": examples(dataset, count, split, seed).to_pylist(),
    }
    return json.dumps(report, indent=2, default=str)


def print_cells(rows: Sequence[Sequence[str]]) -> None:
    table = Table(*rows[0], box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows[1:]:
        table.add_row(*row)
    results.print(table)


def _print(*lines: str) -> None:
    results.print("\n".join(map(printable, lines)), soft_wrap=True)


def _sparkline(title: str, first: int, values: np.ndarray) -> str:
    step = len(values) // 41 + 1
    parts = np.split(values, range(step, len(values), step))
    means = np.array([part.mean() for part in parts])
    heights = np.ceil(means / (means.max() or 1) * (len(BARS) - 1)).astype(int)
    bars = "".join(BARS[height] for height in heights)
    return f"{title:<23}{first} {bars} {first + len(values) - 1}  (peak {values.max():.1%})"


def _drawn(session: dict, events: list[str]) -> Iterator[str]:
    depth, size = session["depth"], len(session["feed"])
    ending = "went on to the next page" if session["continues"] else "left"
    yield f"{session['session_id']} (user {session['user_id']}): saw {depth} of {size}, {ending}"
    marks = "".join(
        "●" if rank in session["click_ranks"] else "○" if rank <= depth else "·"
        for rank in range(1, size + 1)
    )
    for start in range(0, size, WIDTH):
        tens = (marks[ten : ten + 10] for ten in range(start, min(start + WIDTH, size), 10))
        yield f"{start + 1:>5} {' '.join(tens)}"
    clicks = (session[f"click_{part}"] for part in ("ranks", "positions", "events"))
    for rank, position, bits in zip(*clicks, strict=True):
        names = " + ".join(name for bit, name in enumerate(events) if bits >> bit & 1)
        yield f"      {names} at rank {rank}" + f", scrolled to {position}" * (position > rank)
