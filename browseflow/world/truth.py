"""The synthetic world's own answer, as a simulator: it knows users and items, not moods."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.models.simulator import Contexts, Fitting, Probabilities, Simulator
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.world.population import World, WorldSettings
from browseflow.world.walk import MOODS, follow_up_chances, walk

RECORDS_AT_ONCE = 256
PATHS_PER_MOOD = 8


class TrueDistribution(Simulator):
    generates_events = True

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        truth = cls()
        truth.fit(dataset, Fitting())
        return truth

    def fit(self, dataset: Dataset, fitting: Fitting) -> None:
        """Nothing is learned: the manifest says which world made the data."""
        manifest = dataset.manifest
        if manifest.world is None:
            raise InputError(
                f"{dataset.name} is not synthetic, so its true distribution is unknown."
            )
        if manifest.source == "adserp":
            raise InputError("Generated AdSERP trials have no user or item ids to look up.")
        self.world = World(WorldSettings.model_validate(manifest.world))
        self.space = manifest.outcome_space
        known = self.world.settings.events
        if unknown := [name for name in manifest.events if name not in known]:
            raise InputError(f"The synthetic world has no event {unknown[0]!r}.")
        self._world_bits = [known.index(name) for name in manifest.events]

    def sample(self, contexts: Contexts, k: int, rng: np.random.Generator) -> Outcomes:
        parts = []
        for users, feeds, mood_weights in self._chunks(contexts):
            below = mood_weights.cumsum(axis=1)[:, :-1].repeat(k, axis=0)
            own_rng = rng.spawn(1)[0]
            moods = MOODS[(below < own_rng.random((len(below), 1))).sum(axis=1)]
            path = walk(self.world, users.repeat(k), moods, feeds.padded().repeat(k, 0), own_rng)
            parts.append(path.outcomes(feeds.lengths.repeat(k), own_rng))
        return self._as_logged(Outcomes.concatenate(parts))

    def probabilities(self, contexts: Contexts) -> Probabilities:
        """Averages each step's exact chances over sampled paths."""
        width = int(contexts.feeds.lengths.max())
        parts = [self._chances(*chunk, width) for chunk in self._chunks(contexts)]
        events, depth = (np.concatenate(part) for part in zip(*parts, strict=True))
        # Each event implies the one before it, so the commonest of them is their union.
        return Probabilities(events.max(axis=2), events, depth)

    def _chances(
        self, users: np.ndarray, feeds: Ragged, mood_weights: np.ndarray, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        count, paths = len(users), len(MOODS) * PATHS_PER_MOOD
        items, lengths = feeds.padded(width), feeds.lengths
        moods = np.tile(MOODS.repeat(PATHS_PER_MOOD), count)
        rng = np.random.default_rng(0)
        path = walk(self.world, users.repeat(paths), moods, items.repeat(paths, 0), rng)
        weight = path.survival * mood_weights.repeat(PATHS_PER_MOOD) / PATHS_PER_MOOD
        reach = weight.reshape(width + 1, count, paths).sum(axis=2).T

        in_feed = np.arange(width) < lengths[:, None]
        mass = path.chances * (weight[:-1] * in_feed.repeat(paths, 0).T)[:, None]
        cells = np.arange(count).repeat(paths) * width + path.targets
        clicks = np.bincount(cells.ravel(), mass.ravel(), count * width).reshape(count, width)
        click = clicks / np.maximum(reach[:, :-1], 1e-30)
        second, third = follow_up_chances(self.world.match(users, items) + self.world.appeal[items])
        events = np.stack([click, click * second, click * second * third], axis=2)
        depth = np.column_stack([-np.diff(reach) * in_feed, reach[np.arange(count), lengths]])
        return events[:, :, self._world_bits], depth

    def _chunks(self, contexts: Contexts) -> Iterator[tuple[np.ndarray, Ragged, np.ndarray]]:
        users = _row_numbers(contexts.records["user_id"], self.world.settings.users)
        item_ids = contexts.items["item_id"].take(contexts.feeds.values)
        feeds = Ragged(_row_numbers(item_ids, self.world.settings.items), contexts.feeds.offsets)
        pages = contexts.records["page"].to_numpy()
        for first in range(0, len(users), RECORDS_AT_ONCE):
            rows = np.arange(first, min(first + RECORDS_AT_ONCE, len(users)))
            yield users[rows], feeds.take(rows), self._mood_weights(users[rows], pages[rows])

    def _mood_weights(self, users: np.ndarray, pages: np.ndarray) -> np.ndarray:
        """[n, moods] Users in a good mood are the likelier to have reached a later page."""
        weights = np.ones((len(users), len(MOODS)))
        if (later := pages > 0).any():
            rng = np.random.default_rng(0)
            walkers = users[later].repeat(len(MOODS) * PATHS_PER_MOOD)
            moods = np.tile(MOODS.repeat(PATHS_PER_MOOD), later.sum())
            feeds = self.world.serve(walkers, np.zeros(len(walkers), bool), rng)
            onward = walk(self.world, walkers, moods, feeds, rng).survival[-1].astype(float)
            onward = onward.reshape(-1, len(MOODS), PATHS_PER_MOOD).mean(axis=2)
            weights[later] = (onward / onward.max(axis=1, keepdims=True)) ** pages[later, None]
        return weights / weights.sum(axis=1, keepdims=True)

    def _as_logged(self, outcomes: Outcomes) -> Outcomes:
        """Forget what this dataset's log did not observe."""
        happened = outcomes.events.values
        events = np.zeros_like(happened)
        for bit, world_bit in enumerate(self._world_bits):
            events |= (happened >> world_bit & 1) << bit
        logged = Ragged(events, outcomes.events.offsets)
        return self.space.observe(replace(outcomes, events=logged).keep_clicks(events > 0))


def _row_numbers(ids: pa.ChunkedArray, count: int) -> np.ndarray:
    rows = pc.index_in(ids, pa.array(np.arange(count)).cast(pa.string()))
    if rows.null_count:
        stranger = ids.filter(rows.is_null())[0].as_py()
        raise InputError(f"The synthetic world has no user or item with the id {stranger!r}.")
    return rows.to_numpy()
