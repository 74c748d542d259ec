"""`resample`: a training outcome drawn at random and cut to the feed. It ignores the context."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from browseflow.models.simulator import Contexts, Fitting, Simulator
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.record import MAX_FEED, OUTCOME_SCHEMA

LISTS = ("ranks", "positions", "events")


class Resample(Simulator):
    generates_events = True

    def fit(self, dataset: Dataset, fitting: Fitting) -> None:
        self.pool = Outcomes.from_table(dataset.sessions("train", OUTCOME_SCHEMA.names))
        if not dataset.manifest.outcome_space.depth_varies:
            # Cutting then gives every feed its whole length.
            self.pool = replace(self.pool, depth=np.full(len(self.pool), MAX_FEED))

    def sample(self, contexts: Contexts, k: int, rng: np.random.Generator) -> Outcomes:
        lengths = contexts.feeds.lengths.repeat(k)
        drawn = self.pool.take(rng.integers(len(self.pool), size=len(lengths)))
        depth = np.minimum(drawn.depth, lengths)
        cut = replace(drawn, depth=depth, continues=drawn.continues & (depth == lengths))
        return cut.keep_clicks(drawn.positions.values <= depth[drawn.positions.rows])

    def save(self, folder: Path) -> None:
        pool = self.pool
        arrays = {"depth": pool.depth, "continues": pool.continues, "offsets": pool.ranks.offsets}
        arrays |= {name: getattr(pool, name).values for name in LISTS}
        save_file(arrays, folder / "outcomes.safetensors")

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        simulator, arrays = cls(), load_file(folder / "outcomes.safetensors")
        lists = (Ragged(arrays[name], arrays["offsets"]) for name in LISTS)
        simulator.pool = Outcomes(arrays["depth"], arrays["continues"], *lists)
        return simulator
