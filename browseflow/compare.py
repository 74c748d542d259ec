"""Which of two rankings would the same users, in the same contexts, like better?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from browseflow import terminal
from browseflow.expectations import across_runs, expect
from browseflow.feeds import Ranking
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.samples import check_sample_count
from browseflow.models.simulator import Simulator
from browseflow.pipelines.reading import TableSource
from browseflow.rankings import contexts_under, outside_training, resolve_pair
from browseflow.runs import Run
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.subset import choose

FEW_USERS = 30

Model = str | Path | Run | Simulator
# "logged", a feeds file or frame, or a function from the candidates to a score for each.
Feeds = TableSource | Callable[[pa.Table], Any]


@dataclass(frozen=True)
class Comparison:
    """Each figure is a mean for one record."""

    a: dict[str, Estimate]
    b: dict[str, Estimate]
    differences: dict[str, Estimate]  # b minus a
    winners: dict[str, str | None]  # "a", "b" or None
    outside_training: dict[str, dict[str, float]]  # ranking -> way -> share of its rows
    notes: list[str]
    scope: dict[str, Any]  # what was compared

    def to_json(self) -> dict[str, Any]:
        figures = {
            part: {key: estimate.to_json() for key, estimate in getattr(self, part).items()}
            for part in ("differences", "a", "b")
        }
        rest = {name: getattr(self, name) for name in ("winners", "outside_training", "notes")}
        return figures | rest | self.scope


def compare(
    runs: Model | Sequence[Model],
    a: Feeds,
    b: Feeds,
    dataset: str | Path | Dataset | None = None,
    split: str = "test",
    k: int = 32,
    seed: int = 0,
    *,
    records: int | None = None,
    device: str = "cpu",
) -> Comparison:
    """Expected clicks, depth, zero-click share and events under rankings `a` and `b`.

    A ranking function gets the rows of `feeds.export`, with each record's `profile`. It returns a
    score for each row (the highest goes first), or a feeds table of its own.
    """
    check_sample_count(k)
    models = [runs] if isinstance(runs, Model) else list(runs)
    opened = [each if isinstance(each, Simulator) else Run.open(each, device) for each in models]
    dataset = _shared_dataset(opened, dataset, split)
    simulators = [each.simulator if isinstance(each, Run) else each for each in opened]

    sessions = dataset.sessions(split)
    rankings, notes = resolve_pair(dataset, sessions, a, b)
    chosen = np.flatnonzero(choose(sessions["session_id"].take(rankings[0].records), records))
    rankings = [Ranking(r.records[chosen], r.feeds.take(chosen), r.items) for r in rankings]
    sessions = sessions.take(rankings[0].records)
    contexts = [contexts_under(ranking, sessions) for ranking in rankings]

    events, expected = dataset.manifest.events, []
    with terminal.progress() as progress:
        for simulator in progress.track(simulators, description="Simulating"):
            expected.append([expect(simulator, side, events, k, seed) for side in contexts])
    keys = [key for key in expected[0][0] if all(key in run[0] for run in expected)]
    bootstrap = Bootstrap(sessions["user_id"])
    differences = {
        key: across_runs(bootstrap, [under_b[key] - under_a[key] for under_a, under_b in expected])
        for key in keys
    }
    under_a, under_b = (
        {key: across_runs(bootstrap, [run[side][key] for run in expected]) for key in keys}
        for side in (0, 1)
    )

    objections = _objections(dataset, bootstrap)
    if len(simulators) == 1:
        notes.append(
            "One run: model error is not included in the intervals. Add other seeds' runs."
        )
    notes.append(
        "No interval holds an error that all runs share, and that is usually the largest. Trust "
        "the direction of a difference more than its size."
    )
    if len(events) > 1 and not all(simulator.generates_events for simulator in simulators):
        notes.append("A model here does not tell events apart, so only clicks are compared.")
    if not dataset.manifest.outcome_space.depth_varies:
        notes.append("This log did not observe depth, so depth is just the feed's length.")
    stored = [each.record for each in opened if isinstance(each, Run)]
    return Comparison(
        under_a,
        under_b,
        differences,
        {
            key: None if objections else _winner(key, difference, dataset)
            for key, difference in differences.items()
        },
        {
            name: outside_training(simulators[0], dataset, sessions, side)
            for name, side in zip("ab", contexts, strict=True)
        },
        [*objections, *notes],
        dataset.identity
        | {"split": split, "records": len(sessions), "users": bootstrap.users, "k": k, "seed": seed}
        | {"runs": [record.model_dump(include={"model", "seed"}) for record in stored]}
        | {"includes_model_error": len(simulators) > 1},
    )


def _shared_dataset(
    models: list[Run | Simulator], dataset: str | Path | Dataset | None, split: str
) -> Dataset:
    runs = [each for each in models if isinstance(each, Run)]
    if not models or (not runs and dataset is None):
        raise InputError("Give a run, or a fitted simulator and a dataset.")
    for index, run in enumerate(runs):
        if run.record.model == "resample":
            raise InputError(f"{run.folder} is `resample`, which ignores the feed's items.")
        if any(other.record.files == run.record.files for other in runs[:index]):
            raise InputError(f"{run.folder} repeats an earlier run. Train with another --seed.")
    if dataset is None and len({run.record.content_hash for run in runs}) > 1:
        raise InputError("These runs were trained on different rows. Name one with --dataset.")
    shared = runs[0].open_dataset(None, split) if dataset is None else Dataset.open(dataset)
    for run in runs:
        run.open_dataset(shared, split)
    return shared


def _objections(dataset: Dataset, bootstrap: Bootstrap) -> list[str]:
    """Why no winner can be called, whatever the intervals."""
    objections = []
    counts = dataset.manifest.accounting.counts
    # AdSERP's users had to click, though some clicked outside the feed.
    if dataset.manifest.source == "adserp" or counts.get("records_without_clicks") == 0:
        objections.append(
            "No winner: this log holds only sessions with a click, so it cannot show what makes "
            "users click more or less."
        )
    if counts.get("clicks") == 0:
        objections.append("No winner: this log has no clicks.")
    if bootstrap.users < FEW_USERS:
        objections.append(f"No winner: an interval needs {FEW_USERS} users, not {bootstrap.users}.")
    return objections


def _winner(key: str, difference: Estimate, dataset: Dataset) -> str | None:
    if difference.holds_zero or (key == "depth" and dataset.manifest.depth == "assumed"):
        return None
    more_under_b = (difference.value or 0) > 0
    return "b" if more_under_b != (key == "zero_click") else "a"
