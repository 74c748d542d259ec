"""K simulated outcomes for each record of a split."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from browseflow import terminal
from browseflow.metrics.samples import check_sample_count
from browseflow.models.simulator import Contexts, Simulator
from browseflow.runs import Run
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes

SAMPLES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class SimulatedBatch:
    sessions: pa.Table  # [n] with the logged outcomes
    contexts: Contexts  # [n] as the simulator saw them
    samples: Outcomes  # [n * k] record by record
    seconds: float


def simulate(
    simulator: Simulator, dataset: Dataset, split: str = "test", k: int = 32, seed: int = 0
) -> Iterator[SimulatedBatch]:
    check_sample_count(k)
    rng = np.random.default_rng(seed)
    with terminal.progress() as progress:
        bar = progress.add_task("Sampling", total=dataset.manifest.records.get(split))
        for sessions in dataset.batches(split, min(SAMPLES_AT_ONCE // k, 4096)):
            contexts = Contexts.of(sessions, dataset.items)
            started = time.monotonic()
            samples = simulator.sample(contexts, k, rng.spawn(1)[0])
            yield SimulatedBatch(sessions, contexts, samples, time.monotonic() - started)
            progress.advance(bar, len(contexts))


def sample(
    run: str | Path | Run,
    dataset: str | Path | Dataset | None = None,
    split: str = "test",
    k: int = 32,
    seed: int = 0,
) -> pa.Table:
    """The rows of a samples file."""
    return pa.concat_tables(sample_batches(run, dataset, split, k, seed))


def sample_batches(
    run: str | Path | Run,
    dataset: str | Path | Dataset | None = None,
    split: str = "test",
    k: int = 32,
    seed: int = 0,
) -> Iterator[pa.Table]:
    """`sample`, a part at a time."""
    run = Run.open(run)
    for batch in simulate(run.simulator, run.open_dataset(dataset, split), split, k, seed):
        session_ids = batch.sessions["session_id"].take(np.arange(len(batch.contexts)).repeat(k))
        yield batch.samples.to_table().add_column(0, "session_id", session_ids)
