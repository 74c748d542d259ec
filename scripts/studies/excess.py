"""How far each run's energy score lies above the true distribution's, free of the log's noise.

python scripts/studies/excess.py RUN... [--split validation]

In expectation, that excess is E d(x, y) - E d(x, x') / 2 - E d(y, y') / 2, for the run's samples x
and true samples y. Many true samples then stand in for the one logged outcome.
"""

import argparse

import numpy as np

from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.energy import energy_scores
from browseflow.metrics.samples import Samples
from browseflow.runs import Run
from browseflow.sampling import SimulatedBatch, simulate
from browseflow.schemas.manifest import Distance
from browseflow.schemas.outcomes import Outcomes
from browseflow.subset import at_most
from browseflow.world.truth import TrueDistribution

K = 32


def mean_distance(distance: Distance, *batches: SimulatedBatch) -> np.ndarray:
    """[n] between two of a record's samples, pooled over `batches`."""
    count, pooled = len(batches[0].contexts), Outcomes.concatenate([b.samples for b in batches])
    by_record = np.arange(len(pooled)).reshape(-1, count, K).swapaxes(0, 1).ravel()
    samples = Samples(
        Outcomes.from_table(batches[0].sessions),
        pooled.take(by_record),
        np.full(count, K * len(batches)),
        batches[0].contexts.feeds.lengths,
    )
    return energy_scores(samples, distance).between


def excess(distance: Distance, model: SimulatedBatch, truth: SimulatedBatch) -> np.ndarray:
    within = (mean_distance(distance, model) + mean_distance(distance, truth)) / 2
    return (mean_distance(distance, model, truth) - within) * (2 * K - 1) / K


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Run.open)
    parser.add_argument("--split", default="test")
    parser.add_argument("--records", type=int, default=6000)
    arguments = parser.parse_args()
    split = arguments.split
    dataset = at_most(arguments.runs[0].open_dataset(), split, arguments.records)
    bootstrap = Bootstrap(dataset.sessions(split, ["user_id"])["user_id"])
    true = list(simulate(TrueDistribution.of(dataset), dataset, split, K, seed=1))
    print("| Model | Excess, slots | Excess, positions |")
    for run in arguments.runs:
        pairs = list(zip(simulate(run.simulator, dataset, split, K), true, strict=True))
        found = (
            bootstrap.mean(np.concatenate([excess(distance, *pair) for pair in pairs]))
            for distance in ("slots", "positions")
        )
        cells = (f"{each.value:.5f} [{each.low:.5f}, {each.high:.5f}]" for each in found)
        print(f"| {run.record.model} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
