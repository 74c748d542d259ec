"""Fit a simulator and store it as a run."""

import json
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from browseflow.models.registry import MODELS, simulator_class
from browseflow.models.simulator import Fitting
from browseflow.pipelines.atomic import beside, replacing
from browseflow.runs import RECORD_NAME, Run, RunRecord, write_run
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError

DEFAULT_DATASET = Path("browseflow/taobaobrowse")


def train(
    dataset: str | Path | Dataset = DEFAULT_DATASET,
    model: str = "browseflow",
    out: str | Path | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    overwrite: bool = False,
    max_epochs: int | None = None,
    max_minutes: float | None = None,
    settings: Mapping[str, object] | None = None,
) -> Run:
    """Train into `out`, by default `runs/DATASET-MODEL-SEED`. The same call resumes it."""
    if model not in MODELS:
        raise InputError(
            f"There is no model {model!r} to train. Choose from {', '.join(MODELS)}. "
            "A simulator of your own runs in `bf bench`."
        )
    dataset = Dataset.open(dataset)
    folder = Path(out or f"runs/{Path(os.path.abspath(dataset.name)).name}-{model}-{seed}")  # noqa: PTH100
    fitting = Fitting(seed, device, max_epochs, max_minutes, settings or {})
    manifest = dataset.manifest
    with replacing(folder) as staged:
        _check_replaceable(folder, overwrite)
        simulator = simulator_class(model)()
        checkpoints = _checkpoints(folder, model, manifest.content_hash, fitting)
        started = time.monotonic()
        simulator.fit(dataset, replace(fitting, checkpoints=checkpoints))
        record = RunRecord(
            browseflow_version=version("browseflow"),
            model=model,
            seed=seed,
            dataset=dataset.name,
            dataset_folder=os.path.relpath(dataset.folder.resolve(), folder.resolve()),
            space=manifest.outcome_space,
            training_seconds=time.monotonic() - started,
            **manifest.model_dump(include={"content_hash", "source", "layout", "synthetic"}),
        )
        write_run(staged, record, simulator, dataset)
        _check_replaceable(folder, overwrite)  # files may have arrived during the training
    shutil.rmtree(checkpoints)
    return Run(folder, RunRecord.read(folder), simulator)


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose another --out.")
    is_run = (folder / RECORD_NAME).is_file()
    ours = {RECORD_NAME, *RunRecord.read(folder).files} if is_run else set()
    if others := sorted(path.name for path in folder.iterdir() if path.name not in ours):
        raise InputError(
            f"{folder} holds files that are not part of a run, such as {others[0]!r}. "
            "Move them, or choose another --out."
        )
    if is_run and not overwrite:
        raise InputError(f"{folder} is a finished run. Pass --overwrite to train it again.")


def _checkpoints(folder: Path, model: str, content_hash: str, fitting: Fitting) -> Path:
    """A folder beside the run, emptied unless it is left from this very training."""
    checkpoints = beside(folder, "training")
    key = json.dumps([version("browseflow"), model, content_hash, asdict(fitting)], default=str)
    key_file = checkpoints / "key.json"
    if not key_file.exists() or key_file.read_text(encoding="utf-8") != key:
        shutil.rmtree(checkpoints, ignore_errors=True)
        checkpoints.mkdir()
        key_file.write_text(key, encoding="utf-8")
    return checkpoints
