"""A simulator's scores, with everything that says what they are scores of."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from browseflow.metrics.diagnostics import Diagnostics
from browseflow.metrics.estimate import Estimate
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import Distance

# Below these shares of `Diagnostics.variety`, a reader is told.
BARELY_VARIES = 0.25
VARIES_TOO_LITTLE = 0.75


@dataclass(frozen=True)
class Scope:
    """The records that were scored. Scores can be compared only within one scope."""

    dataset: str = field(compare=False)  # the folder's or the file's own name, never its path
    source: str
    layout: str
    synthetic: bool
    content_hash: str
    split: str
    records: int
    users: int
    distance: Distance
    version: str = field(compare=False)  # of browseflow
    notes: tuple[str, ...] = field(default=(), compare=False)

    def by(self, distance: Distance | None) -> "Scope":
        """The same records, by another distance if one is named."""
        if distance not in (None, *get_args(Distance)):
            raise InputError(f"The distance is 'slots' or 'positions', not {distance!r}.")
        return replace(self, distance=distance or self.distance)


@dataclass(frozen=True)
class Session:
    depth: int
    continues: bool
    click_ranks: list[int]
    click_positions: list[int]
    click_events: list[int]


@dataclass(frozen=True)
class Example:
    session_id: str
    feed_length: int
    logged: Session
    sampled: list[Session]


@dataclass(frozen=True)
class Evaluation:
    model: str
    scope: Scope
    metrics: dict[str, Estimate]
    events: dict[str, dict[str, Estimate]]  # by event name, where the dataset has several
    models_events: bool  # otherwise every figure in `events` is undefined
    k: int  # samples a record; the fewest, where records differ
    k_max: int
    seeds: list[int]  # of the sampling
    training_seeds: list[int]
    sampling_seconds: float | None
    training_seconds: float | None
    diagnostics: Diagnostics = field(repr=False)
    examples: list[Example] = field(repr=False)
    remarks: list[str] = field(default_factory=list)
    by_seed: dict[str, list[float | None]] = field(default_factory=dict)  # after `average`

    @property
    def is_truth(self) -> bool:
        """Whether this is the synthetic world's own distribution, the mark to aim for."""
        return self.model == "TrueDistribution"

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this simulator, in plain words."""
        notes = list(self.remarks)
        if self.events and not self.models_events:
            notes.append(
                "Does not model events, so there are no figures for each. The energy score and "
                "exact match count a click with other events than the logged ones as wrong."
            )
        variety = self.diagnostics.variety
        if variety is not None and variety < VARIES_TOO_LITTLE:
            verdict = "barely vary" if variety < BARELY_VARIES else "vary too little"
            notes.append(
                f"Its samples {verdict}: two samples for one record differ {variety:.0%} as much "
                "as they differ from the logged session, where a faithful simulator has 100%. "
                "It makes users look more predictable than they are."
            )
        return notes

    def __sub__(self, other: "Evaluation") -> dict[str, Estimate]:
        """Paired differences of every metric. Two are tied where `holds_zero`."""
        check_same_scope([self, other])
        return {key: estimate - other.metrics[key] for key, estimate in self.metrics.items()}

    @staticmethod
    def average(seeds: Sequence["Evaluation"]) -> "Evaluation":
        """One model's seeds as one result: every record's scores are averaged over them."""
        check_same_scope(seeds)
        first = seeds[0]

        def mean(tables: list[dict[str, Estimate]]) -> dict[str, Estimate]:
            return {key: Estimate.average([table[key] for table in tables]) for key in tables[0]}

        def mean_time(times: list[Any]) -> float | None:
            return None if None in times else float(np.mean(times))

        return replace(
            first,
            metrics=mean([seed.metrics for seed in seeds]),
            events={name: mean([seed.events[name] for seed in seeds]) for name in first.events},
            seeds=[number for seed in seeds for number in seed.seeds],
            training_seeds=[number for seed in seeds for number in seed.training_seeds],
            sampling_seconds=mean_time([seed.sampling_seconds for seed in seeds]),
            training_seconds=mean_time([seed.training_seconds for seed in seeds]),
            diagnostics=Diagnostics.average([seed.diagnostics for seed in seeds]),
            remarks=list(dict.fromkeys(remark for seed in seeds for remark in seed.remarks)),
            by_seed={key: [seed.metrics[key].value for seed in seeds] for key in first.metrics},
        )

    def spread(self, key: str) -> float | None:
        """The standard deviation of a metric between seeds."""
        values = self.by_seed.get(key, [])
        if len(values) < 2 or None in values:
            return None
        return float(np.std(np.array(values), ddof=1))

    def to_table(self) -> pa.Table:
        """A row for each metric, then for each event's: event, metric, value, low, high."""
        rows = [
            {"event": event, "metric": key} | estimate.to_json()
            for event, table in [(None, self.metrics), *self.events.items()]
            for key, estimate in table.items()
        ]
        text = dict.fromkeys(["event", "metric"], pa.string())
        numbers = dict.fromkeys(["value", "low", "high"], pa.float64())
        return pa.Table.from_pylist(rows, pa.schema(text | numbers))

    def to_json(self) -> dict[str, Any]:
        """What `bf eval --json` prints. It holds no timings, so a rerun gives the same."""
        return {
            "model": self.model,
            **asdict(self.scope),
            "k": self.k,
            "k_max": self.k_max,
            "seeds": self.seeds,
            "training_seeds": self.training_seeds,
            "metrics": estimates_json(self.metrics),
            "models_events": self.models_events,
            "events": {name: estimates_json(table) for name, table in self.events.items()},
            "variety": self.diagnostics.variety,
            "notes": [*self.scope.notes, *self.notes],
        }


def estimates_json(estimates: dict[str, Estimate]) -> dict[str, dict[str, float | None]]:
    return {key: estimate.to_json() for key, estimate in estimates.items()}


def check_same_scope(evaluations: Sequence[Evaluation]) -> None:
    if any(evaluation.scope != evaluations[0].scope for evaluation in evaluations):
        raise InputError(
            "These scores cannot be paired: they are of different records or distances."
        )
