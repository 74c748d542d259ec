"""Visits in the live loop, under the logging policy, beside the visits of the log.

python scripts/studies/live_loop.py RUN
"""

import argparse

import numpy as np

from browseflow.env import VectorFeedEnv
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.schemas.outcomes import Outcomes

FIGURES = ("pages", "items seen", "clicks")


def simulated_visits(env: VectorFeedEnv, seed: int) -> np.ndarray:
    """[users, FIGURES] for each user's first visit, played to its end."""
    env.reset(seed=seed)
    logged_order = np.tile(np.linspace(1, -1, env.visits.candidate_count), (env.num_envs, 1))
    totals, going = np.zeros((env.num_envs, 3)), np.ones(env.num_envs, bool)
    while going.any():
        _, _, left, truncated, info = env.step(logged_order)
        totals[going] += np.column_stack([going, info["depth"], (info["events"] > 0).sum(1)])[going]
        going &= ~(left | truncated)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--visits", type=int, default=8192)
    arguments = parser.parse_args()
    env = VectorFeedEnv(arguments.run, 256)
    visits = np.concatenate(
        [simulated_visits(env, seed) for seed in range(arguments.visits // 256)]
    )

    sessions = env.dataset.sessions("test")
    logged, bootstrap = Outcomes.from_table(sessions), Bootstrap(sessions["user_id"])
    starts = np.bincount(bootstrap.groups, sessions["page"].to_numpy() == 0)
    print(f"{env.dataset}; {len(visits):,} simulated visits\n\n| For one visit | Log | Live loop |")
    by_record = (np.ones(len(logged)), logged.depth, logged.counts)
    for name, values, live in zip(FIGURES, by_record, visits.T, strict=True):
        log = bootstrap.ratio(np.bincount(bootstrap.groups, values), starts)
        margin = 1.96 * live.std() / len(live) ** 0.5
        print(
            f"| {name} | {log.value:.3f} [{log.low:.3f}, {log.high:.3f}] "
            f"| {live.mean():.3f} ± {margin:.3f} |"
        )


if __name__ == "__main__":
    main()
