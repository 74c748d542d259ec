"""A simulator made of the shared features, a network and the shared training loop."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import torch
from pydantic import BaseModel, ValidationError
from safetensors.torch import load_file, save_file

from browseflow.models.examples import Examples
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.features.records import Catalogue, Records
from browseflow.models.network import Network
from browseflow.models.optimiser import optimise
from browseflow.models.settings import Settings
from browseflow.models.simulator import Contexts, Fitting, Probabilities, Simulator
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import Outcomes, OutcomeSpace

LISTS_AT_ONCE = 4096
RECORDS_AT_ONCE = 256


class Stored(BaseModel):
    """`model.json`"""

    settings: Settings
    space: OutcomeSpace
    validation_losses: list[float]


class NeuralSimulator(Simulator):
    network_class: ClassVar[type[Network]]

    def fit(self, dataset: Dataset, fitting: Fitting) -> None:
        settings, self.device = self._settings(fitting), usable_device(fitting.device)
        self.featurizer, catalogue = Featurizer.fit(dataset)
        self._catalogue: tuple[pa.Table, Catalogue] | None = (dataset.items, catalogue)
        needs = self.network_class.reads_unseen_items, self.network_class.largest_batch
        examples = Examples(dataset, self.featurizer, catalogue, self.device, *needs)
        with torch.random.fork_rng():
            torch.manual_seed(fitting.seed)
            self.network = self.network_class(self.featurizer, settings).to(self.device)
            losses = optimise(self.network, examples, settings, fitting)
        self.stored = Stored(
            settings=settings, space=self.featurizer.space, validation_losses=losses
        )

    @torch.inference_mode()
    def sample(self, contexts: Contexts, k: int, rng: np.random.Generator) -> Outcomes:
        batches = self.batches(contexts, max(LISTS_AT_ONCE // k, 1))
        lists = (self.network.sample(batch, k, rng.spawn(1)[0]) for batch in batches)
        return Outcomes.concatenate([part.to_outcomes() for part in lists])

    @torch.inference_mode()
    def probabilities(self, contexts: Contexts) -> Probabilities | None:
        lengths = contexts.feeds.lengths
        count, width = len(contexts), int(lengths.max())
        reach, click = np.zeros((count, width + 1)), np.zeros((count, width))
        events = np.zeros((count, width, len(self.featurizer.space.events)))
        for index, batch in enumerate(self.batches(contexts, RECORDS_AT_ONCE)):
            if (beliefs := self.network.beliefs(batch)) is None:
                return None
            rows, columns = (
                slice(index * RECORDS_AT_ONCE, (index + 1) * RECORDS_AT_ONCE),
                batch.feed_layout.width,
            )
            reach[rows, : columns + 1] = beliefs.reach.cpu()
            click[rows, :columns] = beliefs.click.cpu()
            by_event = beliefs.click[:, :, None] if beliefs.events is None else beliefs.events
            events[rows, :columns, : by_event.shape[2]] = by_event.cpu()
        in_feed = np.arange(width) < lengths[:, None]
        leaves = (-np.diff(reach)).clip(min=0) * in_feed
        depth = np.column_stack([leaves, reach[np.arange(count), lengths]])
        return Probabilities(click * in_feed, events * in_feed[:, :, None], depth)

    def unfamiliar(self, contexts: Contexts) -> dict[str, np.ndarray]:
        return self.featurizer.unfamiliar(self.catalogue(contexts.items), contexts.feeds)

    def remarks(self) -> list[str]:
        return self.network.remarks()

    def catalogue(self, items: pa.Table) -> Catalogue:
        if self._catalogue is None or self._catalogue[0] is not items:
            self._catalogue = (items, Catalogue.encode(self.featurizer.vocabulary, items))
        return self._catalogue[1]

    def batches(self, contexts: Contexts, size: int) -> Iterator[Batch]:
        catalogue = self.catalogue(contexts.items)
        records = Records.encode(self.featurizer.vocabulary, contexts.records)
        for first in range(0, len(records), size):
            rows = np.arange(first, min(first + size, len(records)))
            yield self.featurizer.batch(catalogue, records.take(rows), self.device)

    def save(self, folder: Path) -> None:
        (folder / "model.json").write_text(self.stored.model_dump_json(indent=2), encoding="utf-8")
        self.featurizer.save(folder)
        save_file(self.network.state_dict(), folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        simulator = cls()
        simulator.device, simulator._catalogue = usable_device(device), None
        simulator.stored = Stored.model_validate_json((folder / "model.json").read_bytes())
        simulator.featurizer = Featurizer.load(folder, simulator.stored.space)
        with torch.random.fork_rng():
            simulator.network = cls.network_class(simulator.featurizer, simulator.stored.settings)
        simulator.network.load_state_dict(load_file(folder / "weights.safetensors"))
        simulator.network.to(simulator.device).eval()
        return simulator

    def _settings(self, fitting: Fitting) -> Settings:
        try:
            return Settings.model_validate(
                {**dict(self.network_class.defaults), **fitting.settings}
            )
        except ValidationError as error:
            first, known = error.errors()[0], ", ".join(Settings.model_fields)
            raise InputError(
                f"Bad setting {first['loc'][0]!r}: {first['msg']}. The settings are {known}."
            ) from error


def usable_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"Cannot use the device {device!r}: {cause}. Try --device cpu.") from error
    return device
