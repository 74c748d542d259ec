"""Fitting UBM and DBN beside `clax-models`, until both have the same held-out likelihood.

Each side trains for 1, 2, 4 and more epochs. The goal is the lower of the two best likelihoods,
less `TOLERANCE`, and a side's time is that of its quickest fit to reach it.
"""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pyarrow as pa
from harness import Measured, Row, call

from browseflow.pipelines.build import build
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged

PAGES, RANKS, ITEMS = 100_000, 10, 2000
TOLERANCE = 0.001  # of the log-likelihood at one position
EPOCHS = (1, 2, 4, 8)
CLAX_BATCHES, CLAX_RATES = (512, 4096), (0.03, 0.2)

# Seconds, CPU seconds and held-out log-likelihood.
Fit = tuple[float, float, float]


def search_pages(folder: Path, pages: int) -> Path:
    """Users click what attracts them, and read on less often after a click."""
    rng = np.random.default_rng(0)
    items = (rng.integers(ITEMS, size=(pages, 1)) + np.arange(RANKS) * 37) % ITEMS
    attracted = rng.random(items.shape) < rng.beta(1.5, 4, ITEMS)[items]
    goes_on = rng.random(items.shape) < np.where(attracted, 0.5, 0.9)
    examined = np.column_stack([np.ones(pages, bool), goes_on.cumprod(axis=1)[:, :-1] > 0])
    session, position = np.indices(items.shape).reshape(2, -1)
    log = {"session_id": session, "position": position, "item_id": items.ravel()}
    log["click"] = (attracted & examined).ravel()
    return build("custom", pa.table(log), folder, rows="served").folder


def timed(fit: Callable[[], object], likelihood: Callable[[], float]) -> Fit:
    wall, cpu = perf_counter(), process_time()
    fit()
    return perf_counter() - wall, process_time() - cpu, likelihood()


def ours(folder: Path, model: str) -> Callable[[], list[Fit]]:
    from browseflow.models.click_lists import ClickLists
    from browseflow.models.registry import simulator_class
    from browseflow.models.simulator import Contexts, Fitting

    dataset, simulator = Dataset.open(folder), simulator_class(model)()
    test = dataset.sessions("test")
    logged = ClickLists.of(Outcomes.from_table(test), "cpu")

    def likelihood() -> float:
        batch = next(simulator.batches(Contexts.of(test, dataset.items), len(test)))
        chances = simulator.network.conditional_clicks(batch, logged)
        return chances.where(logged.clicked(RANKS).ravel(), 1 - chances).log().mean().item()

    def fit(epochs: int) -> Fit:
        return timed(lambda: simulator.fit(dataset, Fitting(max_epochs=epochs)), likelihood)

    fit(1)  # torch imports its optimisers late
    return lambda: [fit(epochs) for epochs in EPOCHS]


def theirs(folder: Path, model: str) -> Callable[[], list[Fit]]:
    import clax
    import optax
    from clax.metrics import LogLikelihood
    from flax import nnx

    dataset = Dataset.open(folder)

    def batches(split: str, size: int) -> list[dict[str, np.ndarray]]:
        sessions = dataset.sessions(split)
        items = Ragged.from_arrow(sessions["feed"]).padded()
        clicks, ranks = np.zeros(items.shape, np.float32), Outcomes.from_table(sessions).ranks
        clicks[ranks.rows, ranks.values - 1] = 1
        columns = {"query_doc_ids": items, "clicks": clicks, "mask": items >= 0}
        columns["positions"] = np.indices(items.shape)[1] + 1
        return [
            {name: values[first : first + size] for name, values in columns.items()}
            for first in range(0, len(items), size)
        ]

    (test,), validation = batches("test", 1 << 30), batches("validation", 1 << 30)

    def fit(trainer: clax.Trainer, train: list[dict], epochs: int) -> Fit:
        sizes = {"query_doc_pairs": ITEMS, "rngs": nnx.Rngs(0)}
        if model == "ubm":
            network = clax.UserBrowsingModel(positions=RANKS, **sizes)
        else:
            network = clax.DynamicBayesianNetwork(**sizes)
        trainer.epochs = epochs
        with contextlib.redirect_stdout(io.StringIO()):
            return timed(
                lambda: trainer.train(network, train, validation, {"ll": LogLikelihood()}),
                lambda: -float(network.compute_loss(test).mean()),
            )

    settings = [
        (clax.Trainer(optax.adam(rate)), batches("train", size))
        for size, rate in product(CLAX_BATCHES, CLAX_RATES)
    ]
    for setting in settings:
        fit(*setting, 1)  # compiles
    return lambda: [fit(*setting, epochs) for setting in settings for epochs in (*EPOCHS, 16)]


def quickest(side: Measured, goal: float) -> Measured:
    seconds, cpu_seconds, likelihood = min(fit for fit in side.answer if fit[2] >= goal)
    return replace(side, seconds=seconds, cpu_seconds=cpu_seconds, answer=likelihood)


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    if not find_spec("clax"):
        print("click_models is left out: pip install clax-models 'jax==0.7.*'", file=sys.stderr)
        return
    pages = max(round(PAGES * scale), 1000)
    folder = search_pages(scratch / "search-pages", pages)
    for model in "ubm", "dbn":
        sides = [call(side, folder, model, repeats=1) for side in (ours, theirs)]
        best = [max(fit[2] for fit in side.answer) for side in sides]
        yield Row(
            f"Fitting {model.upper()} to {pages:,} pages (best likelihood {best[0]:.4f})",
            f"`clax-models` ({best[1]:.4f})",
            *(quickest(side, min(best) - TOLERANCE) for side in sides),
            target=2,
            same=abs(best[0] - best[1]) < 5 * TOLERANCE,
        )
