"""The sampler beside the literal interval loop, batched, on the same weights and one encoding."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, call
from model_common import filled_run

K, RECORDS = 32, 256


def draw(folder: Path, literal: bool) -> Callable[[], np.ndarray]:
    from browseflow.models.simulator import Contexts
    from browseflow.runs import Run

    run = Run.open(folder)
    dataset = run.open_dataset()
    contexts = Contexts.of(dataset.sessions("test")[:RECORDS], dataset.items)
    if literal:
        sys.path.append(str(Path(__file__).parents[2]))
        from tests.reference_sampler import interval_loop

        network = run.simulator.network
        network.sample_clicks = partial(interval_loop, network)
    return lambda: run.simulator.sample(contexts, K, np.random.default_rng(0)).counts


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    run = filled_run(scratch, scale)
    fast, literal = call(draw, run, False), call(draw, run, True, repeats=1)
    differences = fast.answer - literal.answer  # paired, as both draw the same depths
    yield Row(
        f"Sampling, {len(differences) // K} records, K = {K}, feeds of 200",
        "The batched 32-interval loop",
        fast,
        literal,
        target=20,
        same=abs(differences.mean()) < 4 * differences.std() / len(differences) ** 0.5,
    )
