"""How a synthetic user goes down one page, a step at a time."""

from dataclasses import dataclass

import numpy as np

from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.world.population import CATEGORIES, World

MOODS = np.array([-1.4, -0.55, 0, 0.55, 1.4], np.float32)  # equally likely
LOOK_BACK_CHANCE = 0.2
LOOK_BACK_REACH = 5


@dataclass(frozen=True)
class Walk:
    """n users' paths down the whole page, as if none of them left.

    Each step holds two chances to click: on the item reached, then on one above it.
    """

    targets: np.ndarray  # [L, 2, n] 0-based rank of the item considered
    chances: np.ndarray  # [L, 2, n] that it is clicked, given the path so far
    events: np.ndarray  # [L, 2, n] bit set, 0 for no click
    stops: np.ndarray  # [L, n] chance of leaving after the step

    @property
    def survival(self) -> np.ndarray:
        """[L + 1, n] chance of reaching each rank, and last the next page."""
        return np.cumprod(np.pad(1 - self.stops, ((1, 0), (0, 0)), constant_values=1), axis=0)

    def outcomes(self, lengths: np.ndarray, rng: np.random.Generator) -> Outcomes:
        """Let each user leave, and keep what happened until then."""
        reached = (self.survival > rng.random(len(lengths))).sum(axis=0)
        depth = np.minimum(reached, lengths)
        user, step, turn = np.nonzero(self.events.transpose(2, 0, 1))
        counts = np.bincount(user, minlength=len(lengths))
        clicks = (self.targets[step, turn, user] + 1, step + 1, self.events[step, turn, user])
        lists = (Ragged.from_lengths(values, counts) for values in clicks)
        return Outcomes(depth, reached > lengths, *lists).keep_clicks(step < depth[user])


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))


def follow_up_chances(value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Given a click on an item of this value: P(second event), and P(third | second)."""
    return _sigmoid(-2.0 + 0.5 * value), _sigmoid(-1.0 + 0.3 * value)


def walk(
    world: World, users: np.ndarray, moods: np.ndarray, feeds: np.ndarray, rng: np.random.Generator
) -> Walk:
    """`users` and `moods` are [n], `feeds` [n, L]."""
    count, length = feeds.shape
    everyone = np.arange(count)
    match = np.ascontiguousarray(world.match(users, feeds).T)
    value = match + world.appeal[feeds.T]
    category = world.category[feeds.T]
    eagerness = world.settings.click_bias + 0.35 * (world.interest_level[users] - 1.5) + 0.5 * moods
    restlessness = world.settings.stop_bias - 0.4 * (world.patience_level[users] - 2) - 0.5 * moods

    path = Walk(
        np.zeros((length, 2, count), np.int16),
        np.zeros((length, 2, count), np.float32),
        np.zeros((length, 2, count), np.uint8),
        np.zeros((length, count), np.float32),
    )
    clicked = np.zeros((length, count), bool)
    interest = np.zeros((CATEGORIES, count), np.float32)
    boredom = np.zeros(count, np.float32)
    for step in range(length):
        above = step - rng.integers(1, max(min(step, LOOK_BACK_REACH), 1) + 1, count)
        turns = ((np.full(count, step), 1.0), (np.maximum(above, 0), LOOK_BACK_CHANCE * (step > 0)))
        for turn, (rank, attention) in enumerate(turns):
            kind, worth = category[rank, everyone], value[rank, everyone]
            logit = eagerness + worth + interest[kind, everyone] - 0.12 * np.log1p(step)
            chance = attention * _sigmoid(logit) * ~clicked[rank, everyone]
            draw: np.ndarray = rng.random((count,))
            hit = np.flatnonzero(draw < chance)
            # The same draw, rescaled, settles what follows the click.
            second, third = follow_up_chances(worth[hit])
            rest = draw[hit] / chance[hit]
            path.events[step, turn, hit] = 1 + 2 * (rest < second) + 4 * (rest < second * third)
            path.targets[step, turn], path.chances[step, turn] = rank, chance
            clicked[rank[hit], hit] = True
            interest[kind[hit], hit] = 1.0
        boredom = 0.6 * boredom - 0.4 * match[step]
        just_clicked = path.events[step].any(axis=0)
        path.stops[step] = _sigmoid(restlessness + 1.2 * boredom - 0.5 * just_clicked)
    return path
