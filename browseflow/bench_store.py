"""One model and seed of a benchmark: trained and scored once, then read back from its folder."""

import hashlib
import inspect
import json
import re
import time
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import TypeAdapter

from browseflow.evaluation import evaluate
from browseflow.metrics.results import Evaluation
from browseflow.models.registry import MODELS, simulator_class
from browseflow.models.simulator import Fitting
from browseflow.report.page import write_whole
from browseflow.runs import RECORD_NAME, Run
from browseflow.schemas.checksums import file_checksum
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.manifest import Distance
from browseflow.terminal import messages
from browseflow.training import train
from browseflow.world.truth import TrueDistribution

TRUTH = "true distribution"

_STORED = TypeAdapter(Evaluation)


@dataclass(frozen=True)
class Scoring:
    split: str
    k: int
    distance: Distance
    records: int | None


def scores_of(
    model: str, dataset: Dataset, fitting: Fitting, scoring: Scoring, out: Path
) -> Evaluation:
    """Files are named by a hash of what they depend on, so none is reused for another question."""
    depends_on = [version("browseflow"), dataset.manifest.content_hash, model]
    if model != TRUTH and model not in MODELS:
        depends_on.append(_source_checksum(simulator_class(model)))
    fit_key = _key(*depends_on, fitting.max_epochs, fitting.max_minutes)
    folder = out / "models" / re.sub(r"[^\w.-]", "-", model) / f"seed-{fitting.seed}-{fit_key}"
    stored = folder / f"scores-{_key(asdict(scoring))}.json"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):  # another process may be at work on this very one
        if not stored.exists():
            messages.print(f"{model}, seed {fitting.seed}")
            write_whole(
                stored, _STORED.dump_json(_compute(model, dataset, fitting, scoring, folder))
            )
        return _STORED.validate_json(stored.read_bytes())


def _compute(
    model: str, dataset: Dataset, fitting: Fitting, scoring: Scoring, folder: Path
) -> Evaluation:
    settings: dict[str, Any] = asdict(scoring) | {"dataset": dataset, "seed": fitting.seed}
    if model == TRUTH:
        return evaluate(TrueDistribution.of(dataset), **settings)
    if model in MODELS:
        return evaluate(_run(model, dataset, fitting, folder / "run"), **settings)
    simulator, checkpoints = simulator_class(model)(), folder / "checkpoints"
    checkpoints.mkdir(exist_ok=True)
    started = time.monotonic()
    simulator.fit(dataset, replace(fitting, checkpoints=checkpoints))
    seconds = time.monotonic() - started
    scores = evaluate(simulator, **settings)
    return replace(scores, model=model, training_seconds=seconds, training_seeds=[fitting.seed])


def _run(model: str, dataset: Dataset, fitting: Fitting, folder: Path) -> Run:
    if (folder / RECORD_NAME).exists():
        return Run.open(folder, fitting.device)
    return train(
        dataset,
        model,
        folder,
        seed=fitting.seed,
        device=fitting.device,
        max_epochs=fitting.max_epochs,
        max_minutes=fitting.max_minutes,
    )


def _source_checksum(simulator: type) -> str:
    """Changes when the file of the class, or of one that it inherits from, is edited."""
    files = (getattr(inspect.getmodule(parent), "__file__", None) for parent in simulator.__mro__)
    checksums = [file_checksum(Path(file)) if file else "" for file in list(files)[:-2]]
    # A class typed at a prompt has no file to watch, and is never taken for unchanged.
    return _key(*checksums) if all(checksums) else str(time.time_ns())


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
