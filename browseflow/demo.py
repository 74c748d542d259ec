"""The whole main job on a synthetic log, where the right answers are known."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from browseflow.compare import compare
from browseflow.evaluation import evaluate
from browseflow.report.comparison import print_comparison
from browseflow.report.tables import print_scores
from browseflow.synthetic import build_synthetic
from browseflow.terminal import messages, results
from browseflow.training import train
from browseflow.world.truth import TrueDistribution

SCORED_RECORDS = 3000


def best_rated_first(candidates: pa.Table) -> np.ndarray:
    return candidates["rating"].cast(pa.float64()).to_numpy()


def demo(folder: Path, visits: int = 30_000, seed: int = 0) -> None:
    messages.print(f"1/4 Building a dataset from {visits:,} synthetic visits, in {folder}")
    dataset = build_synthetic("taobao", visits, folder / "browseflow/taobaobrowse", seed)
    truth = TrueDistribution.of(dataset)

    messages.print("2/4 Training")
    runs = {
        model: train(
            dataset, model, folder / f"runs/taobaobrowse-{model}-{seed}", seed=seed, overwrite=True
        )
        for model in ("browseflow", "resample")
    }

    messages.print("3/4 Scoring on the test split")
    simulators = runs | {"true distribution": truth}
    scores = {
        name: evaluate(simulator, dataset, seed=seed, records=SCORED_RECORDS)
        for name, simulator in simulators.items()
    }

    messages.print("4/4 Comparing two rankings")
    simulated, true = (
        compare(model, "logged", best_rated_first, dataset, seed=seed, records=SCORED_RECORDS)
        for model in (runs["browseflow"], truth)
    )
    print_scores(scores)
    results.print("\nThe logged ranking (a) against best-rated first (b)", style="bold")
    print_comparison(simulated, true)
