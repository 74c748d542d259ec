"""Score a trained model, or any simulator's samples, against the log."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from browseflow.logged import Logged, logged_split, logged_table, scope_of
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.clicks import CLICK_KEYS
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.results import Evaluation, Example, Scope, Session
from browseflow.metrics.samples import Samples
from browseflow.metrics.scorer import Scorer
from browseflow.models.simulator import Probabilities, Simulator
from browseflow.pipelines.reading import TableSource
from browseflow.runs import Run
from browseflow.samples_file import SamplesFile
from browseflow.sampling import simulate
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError, RuleError
from browseflow.schemas.manifest import Distance
from browseflow.schemas.outcome_rules import OUTCOME_RULES
from browseflow.schemas.outcomes import Outcomes, OutcomeSpace
from browseflow.schemas.rules import outcome_violations
from browseflow.subset import at_most, choose

EXAMPLE_RECORDS = 6
EXAMPLE_SAMPLES = 4
FEW_USERS = 30


def evaluate(
    run_or_simulator: Run | Simulator | str | Path,
    dataset: Dataset | str | Path | None = None,
    split: str = "test",
    k: int = 32,
    seed: int = 0,
    *,
    distance: Distance | None = None,
    records: int | None = None,
    intervals: bool = True,
    device: str = "cpu",
) -> Evaluation:
    """Sample k outcomes for each record of a split, and score them.

    A run (or its folder) is scored on its own dataset unless another is named; a fitted
    `Simulator` needs one. `records` keeps a fixed random part of the split.
    """
    if isinstance(run_or_simulator, Simulator):
        if dataset is None:
            raise InputError("Name the dataset to score this simulator on.")
        run, simulator, dataset = None, run_or_simulator, Dataset.open(dataset)
    else:
        run = Run.open(run_or_simulator, device)
        simulator, dataset = run.simulator, run.open_dataset(dataset, split)
    dataset = at_most(dataset, split, records)
    space, seconds = dataset.manifest.outcome_space, []

    def batches() -> Iterator[tuple[Samples, Probabilities | None]]:
        for batch in simulate(simulator, dataset, split, k, seed):
            seconds.append(batch.seconds)
            logged, lengths = Outcomes.from_table(batch.sessions), batch.contexts.feeds.lengths
            samples = Samples(logged, batch.samples, np.full(len(logged), k), lengths)
            _check_sessions(samples, space, batch.sessions["session_id"])
            beliefs = simulator.probabilities(batch.contexts)
            if beliefs is not None:
                _check_shapes(beliefs, samples, len(space.events) * simulator.generates_events)
            yield samples, beliefs

    scores = _score(
        batches(),
        dataset.sessions(split, ["session_id", "user_id"]),
        scope_of(dataset, split).by(distance),
        space.events,
        models_events=simulator.generates_events,
        continues=True,
        intervals=intervals,
    )
    return Evaluation(
        model=run.record.model if run else type(simulator).__name__,
        k=k,
        k_max=k,
        seeds=[seed],
        training_seeds=[run.record.seed] if run else [],
        sampling_seconds=sum(seconds),
        training_seconds=run.record.training_seconds if run else None,
        remarks=simulator.remarks(),
        **scores,
    )


def evaluate_samples(
    dataset: Dataset | TableSource,
    samples: TableSource,
    split: str = "test",
    *,
    distance: Distance | None = None,
    records: int | None = None,
    intervals: bool = True,
) -> Evaluation:
    """Score a samples file or frame against a dataset, or a plain table of logged sessions."""
    logged = _open_logged(dataset, split)
    scope = logged.scope.by(distance)
    chosen = choose(logged.table["session_id"], records)
    with TemporaryDirectory() as scratch:
        file = SamplesFile(samples, logged, chosen, Path(scratch) / "samples.arrow")
        scores = _score(
            ((batch, None) for batch in file.batches()),
            logged.table.select(["session_id", "user_id"]).filter(chosen),
            scope,
            logged.space.events,
            models_events=len(file.event_sets) > 1,
            continues=file.has_continues and logged.has_continues,
            intervals=intervals,
        )
    return Evaluation(
        model=Path(file.label).name,
        k=int(file.k.min()),
        k_max=int(file.k.max()),
        seeds=[],
        training_seeds=[],
        sampling_seconds=None,
        training_seconds=None,
        remarks=[
            f"{count:,} samples hold what this log cannot record ({rule}), and lose by it."
            for rule, count in (+file.unrecordable).items()
        ],
        **scores,
    )


def _open_logged(dataset: Dataset | TableSource, split: str) -> Logged:
    named = isinstance(dataset, str | Path) and not Path(dataset).is_file()
    if named or isinstance(dataset, Dataset):
        return logged_split(Dataset.open(dataset), split)
    return logged_table(dataset)


def _check_sessions(samples: Samples, space: OutcomeSpace, session_ids: pa.ChunkedArray) -> None:
    drawn = samples.simulated
    numbers = drawn.depth, drawn.ranks.values, drawn.positions.values, drawn.events.values
    if not all(np.can_cast(array.dtype, np.int64) for array in numbers):
        raise RuleError("The simulator's depths, ranks, positions and events must be integers.")
    broken = outcome_violations(drawn, samples.feed_lengths[samples.record], space)
    for rule, bad in broken.items():
        session = session_ids[samples.record[bad.argmax()]].as_py()
        raise RuleError(
            f"The simulator's samples break the rule that {OUTCOME_RULES[rule].statement}, "
            f"first for session {session!r}."
        )


def _check_shapes(beliefs: Probabilities, samples: Samples, events: int) -> None:
    records, longest = len(samples.k), int(samples.feed_lengths.max())
    shapes: dict[str, tuple[int, ...]] = {
        "click": (records, longest),
        "depth": (records, longest + 1),
    }
    if events > 1:
        shapes["events"] = (records, longest, events)
    for name, shape in shapes.items():
        if (found := np.shape(getattr(beliefs, name))) != shape:
            raise RuleError(
                f"The simulator's {name} probabilities have shape {found}, not {shape}."
            )


def _score(
    batches: Iterable[tuple[Samples, Probabilities | None]],
    ids: pa.Table,
    scope: Scope,
    events: tuple[str, ...],
    *,
    models_events: bool,
    continues: bool,
    intervals: bool,
) -> dict[str, Any]:
    """What an `Evaluation` takes from the samples. `ids` is in the batches' order."""
    bootstrap = Bootstrap(ids["user_id"], intervals)
    events = events if len(events) > 1 else ()
    scorer = Scorer(bootstrap, scope.distance, events if models_events else (), continues)
    shown = np.unique(np.linspace(0, len(ids) - 1, EXAMPLE_RECORDS).astype(int))
    examples, start = [], 0
    for samples, beliefs in batches:
        scorer.add(samples, beliefs)
        for record in shown[(shown >= start) & (shown < start + len(samples.k))]:
            examples.append(_example(ids["session_id"][record].as_py(), samples, record - start))
        start += len(samples.k)
    metrics, by_event = scorer.finish()

    notes = scope.notes
    if intervals and bootstrap.users < FEW_USERS:
        notes += (f"Intervals over so few users ({bootstrap.users}) are too narrow or undefined.",)
    undefined = dict.fromkeys(CLICK_KEYS, Estimate())
    return {
        "scope": replace(scope, records=len(ids), users=bootstrap.users, notes=notes),
        "metrics": metrics,
        "events": {name: by_event.get(name, undefined) for name in events},
        "models_events": models_events or not events,
        "diagnostics": scorer.diagnostics,
        "examples": examples,
    }


def _example(session_id: str, samples: Samples, record: int) -> Example:
    def sessions(outcomes: Outcomes, rows: np.ndarray) -> list[Session]:
        return [Session(**row) for row in outcomes.take(rows).to_table().to_pylist()]

    rows = np.flatnonzero(samples.record == record)[:EXAMPLE_SAMPLES]
    (logged,) = sessions(samples.logged, np.array([record]))
    feed_length = int(samples.feed_lengths[record])
    return Example(session_id, feed_length, logged, sessions(samples.simulated, rows))
