"""Four weeks of visits under the logging policy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.world.population import World
from browseflow.world.walk import MOODS, walk

START_MS = 1_649_376_000_000  # 2022-04-08, the first day of KuaiRand's log
STEP_MS = 2_000
HOUR_MS = 3_600_000
# A user starts at most one visit in each window, in its first hour, so a gap parts any two.
WINDOW_MS = 4 * HOUR_MS
WINDOWS = 168
LATE_MS = START_MS + int(0.9 * WINDOWS) * WINDOW_MS  # new items appear from here on
ITEMS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Pages:
    """The same page number of n visits."""

    page: int
    visits: np.ndarray  # [n]
    users: np.ndarray  # [n]
    served_ms: np.ndarray  # [n]
    feeds: np.ndarray  # [n, page_size]
    outcomes: Outcomes

    @property
    def first_position(self) -> int:
        return self.page * self.feeds.shape[1] + 1

    @property
    def seen(self) -> Ragged:
        return Ragged.from_padded(self.feeds, self.outcomes.depth)

    @property
    def event_grid(self) -> np.ndarray:
        """[n, page_size] each item's event set."""
        grid = np.zeros(self.feeds.shape, np.uint8)
        ranks = self.outcomes.ranks
        grid[ranks.rows, ranks.values - 1] = self.outcomes.events.values
        return grid


def generate_pages(world: World) -> Iterator[Pages]:
    visit_count = world.settings.visits
    rng = np.random.default_rng([world.settings.seed, visit_count])
    all_users, all_starts = _schedule(world, visit_count, rng)
    size = world.settings.page_size
    chunk = ITEMS_AT_ONCE // size
    for first in range(0, visit_count, chunk):
        visits = np.arange(first, min(first + chunk, visit_count))
        moods = rng.choice(MOODS, len(visits))
        page = 0
        while len(visits):
            users, starts = all_users[visits], all_starts[visits]
            feeds = world.serve(users, starts >= LATE_MS, rng)
            path = walk(world, users, moods, feeds, rng)
            outcomes = path.outcomes(np.full(len(visits), size), rng)
            yield Pages(page, visits, users, starts + page * size * STEP_MS, feeds, outcomes)
            visits, moods, page = visits[outcomes.continues], moods[outcomes.continues], page + 1


def _schedule(world: World, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each visit's user and start, in order of time."""
    share = world.activity / world.activity.sum()
    taken = np.empty(0, np.int64)
    while missing := count - len(taken):
        drawn = rng.integers(WINDOWS, size=missing) * len(share)
        taken = np.union1d(taken, drawn + rng.choice(len(share), missing, p=share))
    windows, users = np.divmod(taken, len(share))
    starts = START_MS + windows * WINDOW_MS + rng.integers(HOUR_MS, size=count)
    order = np.argsort(starts, kind="stable")
    return users[order], starts[order]
