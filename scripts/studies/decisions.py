"""Does a simulator pick the ranking that is truly better in the synthetic world?

python scripts/studies/decisions.py DATASET NAME=RUN[,RUN...]...
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np

from browseflow.expectations import Expectations, across_runs, expect
from browseflow.feeds import Ranking
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.models.simulator import Contexts, Simulator
from browseflow.rankings import contexts_under
from browseflow.runs import Run
from browseflow.schemas.dataset import Dataset
from browseflow.subset import at_most
from browseflow.world.truth import TrueDistribution

FIGURES = ("clicks", "depth")
CLEAR_DIFFERENCE = 0.02


class Study:
    """Re-ranks the logged feeds of some test records."""

    def __init__(self, dataset: Dataset, records: int) -> None:
        self.dataset, self.truth = dataset, TrueDistribution.of(dataset)
        self.sessions = at_most(dataset, "test", records).sessions("test")
        self.logged = Contexts.of(self.sessions, dataset.items)
        self.bootstrap = Bootstrap(self.sessions["user_id"])

    def policies(self) -> dict[str, np.ndarray]:
        """[n, L] scores. None is the logging policy, and the noisy ones are close to each other."""
        world = self.truth.world
        items = self.dataset.items["item_id"].to_numpy().astype(int)[self.logged.feeds.padded()]
        match = world.match(self.sessions["user_id"].to_numpy().astype(int), items)
        appeal, noise = world.appeal[items], np.random.default_rng(0).normal(size=items.shape)
        return {
            "random": noise,
            "cheapest": -world.price[items],
            "best rated": world.rating[items] + 0.01 * noise,
            "appeal": appeal,
            "match": match,
            "match, some appeal": match + 0.4 * appeal,
            "value": match + appeal,
            "value, noise 0.5": match + appeal + 0.5 * noise,
            "value, noise 0.8": match + appeal + 0.8 * noise,
            "value, noise 1.2": match + appeal + 1.2 * noise,
        }

    def ranked(self, scores: np.ndarray) -> Contexts:
        feeds = self.logged.feeds
        order = np.take_along_axis(feeds.padded(), np.argsort(-scores, axis=1), axis=1)
        ranking = Ranking(
            np.arange(len(feeds)), replace(feeds, values=order.ravel()), self.dataset.items
        )
        return contexts_under(ranking, self.sessions)

    def greedy(self, simulator: Simulator) -> Contexts:
        """Likeliest clicks first, as the simulator sees each item in two opposite orders."""
        ranks = np.broadcast_to(
            np.arange(self.logged.feeds.lengths[0]), self.logged.feeds.padded().shape
        )
        down, up = (simulator.probabilities(self.ranked(sign * ranks)) for sign in (-1, 1))
        assert down is not None and up is not None
        return self.ranked(np.log(down.click) + np.log(up.click[:, ::-1]))


def expected(simulator: Simulator, contexts: Contexts) -> Expectations:
    return expect(simulator, contexts, (), k=2)  # clicks and depth are exact, whatever k


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Dataset.open)
    parser.add_argument("models", nargs="+", metavar="NAME=RUN[,RUN...]")
    parser.add_argument("--records", type=int, default=2000)
    arguments = parser.parse_args()
    study = Study(arguments.dataset, arguments.records)
    policies = [study.ranked(scores) for scores in study.policies().values()]
    true = [expected(study.truth, contexts) for contexts in policies]
    pairs = list(combinations(range(len(policies)), 2))
    groups = {
        name: runs.split(",") for name, runs in (each.split("=") for each in arguments.models)
    }
    simulators = {run: Run.open(run).simulator for runs in groups.values() for run in runs}
    beliefs = {
        run: [expected(each, feeds) for feeds in policies] for run, each in simulators.items()
    }

    print(f"{study.dataset}; {len(study.sessions):,} test records, {len(pairs)} pairs\n")
    print("| Model | Figure | Named rightly | Named wrongly | Effect error | Slope | Coverage |")
    for name, runs in groups.items():
        for figure in FIGURES:
            level = np.array([true[a][figure].mean() for a, _ in pairs])
            truths = np.array([(true[b][figure] - true[a][figure]).mean() for a, b in pairs])
            estimates = [
                across_runs(
                    study.bootstrap,
                    [beliefs[run][b][figure] - beliefs[run][a][figure] for run in runs],
                )
                for a, b in pairs
            ]
            value, low, high = np.array([[each.value, each.low, each.high] for each in estimates]).T
            called = np.sign(value) * ((low > 0) | (high < 0)) * np.sign(truths)
            clear = np.abs(truths) >= CLEAR_DIFFERENCE * level
            print(
                f"| {name} | {figure} | {(called[clear] > 0).sum()} of {clear.sum()} "
                f"| {(called[clear] < 0).sum()} | {np.abs((value - truths) / level).mean():.1%} "
                f"| {value @ truths / (truths @ truths):.2f} "
                f"| {((low <= truths) & (truths <= high)).mean():.0%} |"
            )

    print("\n| Greedy against | Figure | Promised gain | Delivered gain |")
    true_before = expected(study.truth, study.logged)
    for name, (run, *_) in groups.items():
        greedy = study.greedy(simulators[run])
        promised = expected(simulators[run], study.logged), expected(simulators[run], greedy)
        delivered = true_before, expected(study.truth, greedy)
        for figure in FIGURES:
            gains = (b[figure].mean() / a[figure].mean() - 1 for a, b in (promised, delivered))
            print(f"| {name} | {figure} |", " | ".join(f"{gain:+.1%}" for gain in gains), "|")


if __name__ == "__main__":
    main()
