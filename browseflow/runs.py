"""A run: the folder of JSON and safetensors that holds a trained simulator."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

from browseflow.models.registry import MODELS, simulator_class
from browseflow.models.simulator import Simulator
from browseflow.schemas.checksums import file_checksum, hash_values
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import read_versioned
from browseflow.schemas.outcomes import OutcomeSpace

RUN_FORMAT = 1
RECORD_NAME = "run.json"
TRAINED_ON_NAME = "trained_on.safetensors"


class RunRecord(BaseModel):
    """`run.json`"""

    format_version: int = RUN_FORMAT
    browseflow_version: str
    model: str
    seed: int
    dataset: str  # as the user named it
    dataset_folder: str  # relative to the run, so that the two can be moved together
    content_hash: str
    source: str
    layout: str
    synthetic: bool
    space: OutcomeSpace
    training_seconds: float
    files: dict[str, str] = {}  # name -> checksum

    @classmethod
    def read(cls, folder: Path) -> "RunRecord":
        return read_versioned(cls, folder / RECORD_NAME, RUN_FORMAT)


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord
    simulator: Simulator

    @classmethod
    def open(cls, path: "str | Path | Run", device: str = "cpu") -> "Run":
        if isinstance(path, Run):
            return path
        folder = Path(path)
        if not (folder / RECORD_NAME).is_file():
            raise InputError(f"No finished run at {folder}. `bf train` makes one, or resumes it.")
        record = RunRecord.read(folder)
        # Only a name from our own list, so that opening a run never imports a stranger's code.
        if record.model not in MODELS:
            raise InputError(f"{folder} holds a model that this release lacks: {record.model!r}.")
        present = {file.name: file for file in folder.iterdir() if file.is_file()}
        for name, checksum in record.files.items():
            if name not in present or file_checksum(present[name]) != checksum:
                raise InputError(f"{folder / name} is missing or damaged. Train the run again.")
        return cls(folder, record, simulator_class(record.model).load(folder, device))

    def open_dataset(
        self, name: str | Path | Dataset | None = None, split: str = "test"
    ) -> Dataset:
        """The rows that the run was trained on, or else those that `name` names."""
        dataset = self._own_dataset() if name is None else Dataset.open(name)
        if dataset.manifest.content_hash != self.record.content_hash:
            self._check_fits(dataset, split)
        return dataset

    def _own_dataset(self) -> Dataset:
        record, cause = self.record, "is not there any more"
        moved_with_run = Path(os.path.normpath(self.folder.resolve() / record.dataset_folder))
        nearby = Path(os.path.relpath(moved_with_run))
        for place in (record.dataset,) if not nearby.exists() else (nearby, Path(record.dataset)):
            try:
                dataset = Dataset.open(place)
            except InputError:
                continue
            if dataset.manifest.content_hash == record.content_hash:
                return dataset
            cause = "now holds other rows"
        raise InputError(
            f"{self.folder} was trained on {record.dataset}, which {cause}. "
            "Name the dataset to use with --dataset."
        )

    def _check_fits(self, dataset: Dataset, split: str) -> None:
        if (theirs := dataset.manifest.outcome_space) != (ours := self.record.space):
            differences = "; ".join(
                f"{key} is {value} there and {vars(ours)[key]} in the run"
                for key, value in vars(theirs).items()
                if value != vars(ours)[key]
            )
            raise InputError(f"{dataset.name} is another kind of log: {differences}.")
        if split != "train":
            trained_on = load_file(self.folder / TRAINED_ON_NAME)["records"]
            if shared := np.isin(fingerprints(dataset, split), trained_on).sum():
                raise InputError(
                    f"{shared:,} records in the {split} split of {dataset.name} are training "
                    f"records of {self.folder}, so scores there would flatter it."
                )


def write_run(folder: Path, record: RunRecord, simulator: Simulator, dataset: Dataset) -> None:
    simulator.save(folder)
    save_file({"records": fingerprints(dataset, "train")}, folder / TRAINED_ON_NAME)
    files = {file.name: file_checksum(file) for file in sorted(folder.iterdir())}
    text = record.model_copy(update={"files": files}).model_dump_json(indent=2)
    (folder / RECORD_NAME).write_text(text + "\n", encoding="utf-8")


def fingerprints(dataset: Dataset, split: str) -> np.ndarray:
    """A hash of each record that survives a rebuild with other splits."""
    parts = []
    for sessions in dataset.batches(split, columns=["session_id", "user_id", "timestamp", "feed"]):
        first_item = dataset.items["item_id"].take(pc.list_element(sessions["feed"], 0))
        keys: pa.Table = sessions.drop_columns("feed").append_column("item_id", first_item)
        parts.append(hash_values(keys.to_struct_array().combine_chunks()))
    return np.concatenate(parts)
