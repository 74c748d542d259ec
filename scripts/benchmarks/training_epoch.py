"""One training epoch on packed seen items, beside the same network on whole feeds of 200."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from harness import Row, call
from model_common import filled_run


def epoch(folder: Path, padded: bool) -> Callable[[], float]:
    import torch

    from browseflow.models.examples import Examples
    from browseflow.models.flow.encoders import Encoding
    from browseflow.models.nn.layout import Layout
    from browseflow.runs import Run

    run = Run.open(folder)
    dataset, simulator = run.open_dataset(), run.simulator
    network, catalogue = simulator.network, simulator.catalogue(dataset.items)
    examples = Examples(
        dataset, simulator.featurizer, catalogue, "cpu", padded, network.largest_batch
    )
    adam = torch.optim.AdamW(network.parameters(), lr=0, fused=True)  # both keep the same weights
    encode = network.encoders.forward

    def loss(batch, logged, rng):
        if padded:  # encode all 200 items, then mask the unseen ones out of the loss
            whole, seen = encode(batch), Layout(logged.depth)
            items = seen.unpad(whole.items.view(len(batch), batch.feed_layout.width, -1))
            network.encoders.forward = lambda _: Encoding(
                items, seen, whole.slate, whole.feed_lengths
            )
            batch = replace(batch, feed_layout=seen)
        return network.loss(batch, logged, rng)

    def run_epoch() -> float:
        total, rng = 0.0, np.random.default_rng(0)
        for example in islice(examples.training(0), examples.records // examples.batch_size):
            adam.zero_grad()
            (value := loss(*example, rng)).backward()
            adam.step()
            total += value.item()
        return total

    return run_epoch


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    run = filled_run(scratch, scale)
    packed, padded = (call(epoch, run, padded, repeats=2) for padded in (False, True))
    yield Row(
        "One training epoch, filled feeds of 200",
        "The same network on padded feeds",
        packed,
        padded,
        target=4,
        same=abs(packed.answer / padded.answer - 1) < 1e-4,
    )
