"""The live loop. Importing this module registers `browseflow/Feed-v0` with Gymnasium.

A step is one page. The action scores each candidate; the best `page_size` are shown, best first.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from browseflow.live_visits import HISTORIES, LiveVisits
from browseflow.models.features.records import profile_table
from browseflow.models.features.vocabulary import encode_table
from browseflow.models.neural import NeuralSimulator
from browseflow.models.simulator import Simulator
from browseflow.runs import Run
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.record import MAX_FEED

try:
    import gymnasium
    from gymnasium import spaces
    from gymnasium.vector.utils import batch_space
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "The live loop needs Gymnasium. Install it with: pip install 'gymnasium>=1.1'"
    ) from error

MAX_CANDIDATES = 10_000
SEEN = "seen"

Observation = dict[str, np.ndarray]


class VectorFeedEnv(gymnasium.vector.VectorEnv):
    """Many users in one batch. A user who has left is replaced at the next step."""

    metadata: ClassVar = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        run: str | Path | Run,
        num_envs: int = 1,
        *,
        dataset: str | Path | Dataset | None = None,
        split: str = "test",
        candidates: int | None = None,
        rewards: Mapping[str, float] | None = None,
        max_pages: int = 100,
        device: str = "cpu",
        simulator: Simulator | None = None,
    ) -> None:
        """`rewards` weighs each event, and `seen` each item seen; by default the first event is 1.

        `simulator` plays the users in place of the run's own, with the same observations.
        """
        run = Run.open(run, device)
        if not isinstance(run.simulator, NeuralSimulator):
            raise InputError(f"{run.folder} is `{run.record.model}`, which ignores the page.")
        self.dataset = run.open_dataset(dataset, split)
        self.simulator, self.num_envs, self.max_pages = (
            simulator or run.simulator,
            num_envs,
            max_pages,
        )
        self.page_size, self.events = self.dataset.manifest.feed_size, self.dataset.manifest.events
        self.rewards = self._checked(dict(rewards or {self.events[0]: 1.0}))
        candidates = 2 * self.page_size if candidates is None else candidates
        if not self.page_size <= candidates <= MAX_CANDIDATES:
            raise InputError(f"candidates is from {self.page_size} to {MAX_CANDIDATES:,}.")
        if num_envs < 1 or max_pages < 1:
            raise InputError("num_envs and max_pages are 1 or more.")
        self.visits = LiveVisits(self.dataset, split, num_envs, candidates)
        self._over = np.zeros(num_envs, bool)

        vocabulary = run.simulator.featurizer.vocabulary
        self._catalogue = run.simulator.catalogue(self.dataset.items)
        self._profiles = encode_table(vocabulary.profile, profile_table(self.visits.logged.records))
        last_item = len(self.dataset.items) - 1
        bounds = {
            "candidates": (0, last_item),
            "candidate_codes": (0, vocabulary.item_codes),
            "profile_codes": (0, vocabulary.profile_codes),
            "history_items": (-1, last_item),
            "history_depths": (-1, MAX_FEED),
            "history_clicks": (-1, MAX_FEED),
            "page": (0, max_pages),
        }
        self.single_observation_space = spaces.Dict(
            {
                name: spaces.Box(*bounds.get(name, (-1, 1)), values.shape[1:], values.dtype.type)
                for name, values in self._observe().items()
            }
        )
        self.single_action_space = spaces.Box(-1, 1, (candidates,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.visits.begin(np.arange(self.num_envs), self.np_random)
        self._over[:] = False
        return self._observe(), {"user_id": self._user_ids()}

    def step(
        self, actions: np.ndarray
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        scores, visits = np.asarray(actions, np.float64), self.visits
        if scores.shape != visits.candidates.shape or np.isnan(scores).any():
            raise InputError(
                f"An action is a score, not NaN, for each of {visits.candidate_count} candidates."
            )
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self.page_size]
        pages = np.take_along_axis(visits.candidates, best, axis=1)
        depth, events = np.zeros(self.num_envs, np.int64), np.zeros(pages.shape, np.uint8)
        left = np.zeros(self.num_envs, bool)
        if len(rows := np.flatnonzero(~self._over)):
            outcomes = visits.show(self.simulator, rows, pages[rows], self.np_random)
            depth[rows], left[rows] = outcomes.depth, ~outcomes.continues
            events[rows[outcomes.ranks.rows], outcomes.ranks.values - 1] = outcomes.events.values
        if self._over.any():
            visits.begin(np.flatnonzero(self._over), self.np_random)

        counts = {name: (events >> bit & 1).sum(axis=1) for bit, name in enumerate(self.events)}
        counts = {SEEN: depth} | counts
        reward = np.sum([weight * counts[name] for name, weight in self.rewards.items()], 0, float)
        truncated = ~left & (visits.page >= self.max_pages)
        self._over = left | truncated
        info = {"page": pages, "depth": depth, "events": events, "user_id": self._user_ids()}
        return self._observe(), reward, left, truncated, info

    def _observe(self) -> Observation:
        visits = self.visits
        parts = {
            "candidates": visits.candidates.copy(),
            "candidate_codes": self._catalogue.codes[visits.candidates],
            "candidate_numbers": self._catalogue.numbers[visits.candidates],
            "profile_codes": self._profiles[0][visits.start],
            "profile_numbers": self._profiles[1][visits.start],
            **{name: visits.histories[name].copy() for name in HISTORIES},
            "page": visits.page[:, None].copy(),
        }
        return {name: values for name, values in parts.items() if values.size}

    def _user_ids(self) -> np.ndarray:
        return self.visits.logged.records["user_id"].take(self.visits.start).to_numpy()

    def _checked(self, rewards: dict[str, float]) -> dict[str, float]:
        if unknown := rewards.keys() - {SEEN, *self.events}:
            raise InputError(
                f"No event {min(unknown)!r} to reward. Choose from {[*self.events, SEEN]}."
            )
        if len(self.events) > 1 and not self.simulator.generates_events:
            raise InputError("This model does not tell events apart. Train it on one event.")
        return rewards


class FeedEnv(gymnasium.Env):
    """One user. Takes the arguments of `VectorFeedEnv`."""

    def __init__(self, run: str | Path | Run, **options: Any) -> None:
        self._batch = VectorFeedEnv(run, 1, **options)
        self.dataset, self.page_size = self._batch.dataset, self._batch.page_size
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch.np_random = self.np_random
        observation, info = self._batch.reset()
        return _first(observation), _first(info)

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        observation, reward, left, truncated, info = self._batch.step(np.asarray(action)[None])
        return (
            _first(observation),
            float(reward[0]),
            bool(left[0]),
            bool(truncated[0]),
            _first(info),
        )


def _first(batch: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: values[0] for name, values in batch.items()}


gymnasium.register(
    "browseflow/Feed-v0",
    entry_point="browseflow.env:FeedEnv",
    vector_entry_point="browseflow.env:VectorFeedEnv",
)
