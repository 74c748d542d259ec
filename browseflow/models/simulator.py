"""The contract between a simulator and the code that trains, samples and scores it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import OUTCOME_SCHEMA


@dataclass(frozen=True)
class Contexts:
    """Records without their outcomes: all that a simulator may read."""

    records: pa.Table  # the context columns of `sessions`
    items: pa.Table  # the catalogue that `feed` and `history_items` index

    @classmethod
    def of(cls, sessions: pa.Table, items: pa.Table) -> Self:
        context = [name for name in sessions.column_names if name not in OUTCOME_SCHEMA.names]
        return cls(sessions.select(context), items)

    def __len__(self) -> int:
        return self.records.num_rows

    @cached_property
    def feeds(self) -> Ragged:
        return Ragged.from_arrow(self.records["feed"])


@dataclass(frozen=True)
class Probabilities:
    """A model's beliefs about n records whose longest feed has L items; 0 past a feed's end."""

    click: np.ndarray  # [n, L] P(any event at the rank | the rank is seen)
    events: np.ndarray  # [n, L, events] the same for each event
    depth: np.ndarray  # [n, L + 1] column d - 1: leaves at depth d; column L: continues


@dataclass(frozen=True)
class Fitting:
    """How to fit, whatever the model."""

    seed: int = 0
    device: str = "cpu"
    max_epochs: int | None = None
    max_minutes: float | None = None
    settings: Mapping[str, object] = field(default_factory=dict)  # over the model's defaults
    checkpoints: Path | None = None  # a folder for whatever lets an interrupted fit resume


class Simulator(ABC):
    """Learns the distribution of outcomes given a context. Constructed with no arguments."""

    # False for a model that only says whether an item was clicked, not with which events.
    generates_events: ClassVar[bool] = False

    @abstractmethod
    def fit(self, dataset: Dataset, fitting: Fitting) -> None:
        """Learn from the `train` split; `validation` may be used to stop or to tune."""

    @abstractmethod
    def sample(self, contexts: Contexts, k: int, rng: np.random.Generator) -> Outcomes:
        """k outcomes for each record: rows i * k to (i + 1) * k - 1 belong to record i."""

    def probabilities(self, contexts: Contexts) -> Probabilities | None:
        """None for a simulator that can only sample."""
        return None

    def unfamiliar(self, contexts: Contexts) -> dict[str, np.ndarray]:
        """For each way of lying outside the training data, a mask over `contexts.feeds.values`."""
        return {}

    def remarks(self) -> list[str]:
        """What a reader of the scores should know about the samples drawn so far."""
        return []

    def save(self, folder: Path) -> None:
        """Write what `load` needs. Without this pair a simulator is fitted anew for each use."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        raise NotImplementedError
