"""The vector environment beside stepping the same number of users one at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import Row, call
from model_common import filled_run

USERS, ROUNDS = 256, 4


def first_pages(folder: Path, batched: bool) -> Callable[[], np.ndarray]:
    from browseflow.env import FeedEnv, VectorFeedEnv

    env = VectorFeedEnv(folder, USERS) if batched else FeedEnv(folder)
    action = np.zeros(env.action_space.shape, np.float32)

    def depth(seed: int) -> np.ndarray:
        env.reset(seed=seed)
        return env.step(action)[4]["depth"]

    return lambda: np.ravel([depth(seed) for seed in range(ROUNDS * (1 if batched else USERS))])


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    return (row(filled_run(scratch, scale, size), size) for size in (20, 50, 200))


def row(run: Path, page_size: int) -> Row:
    together, singly = call(first_pages, run, True), call(first_pages, run, False, repeats=1)
    error = np.hypot(together.answer.std(), singly.answer.std()) / (USERS * ROUNDS) ** 0.5
    return Row(
        f"Live loop, {ROUNDS} pages of {page_size} for each of {USERS} users",
        "One user at a time",
        together,
        singly,
        target=30,
        same=abs(together.answer.mean() - singly.answer.mean()) < 4 * error,
    )
