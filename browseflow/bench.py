"""Train and score many simulators on one dataset, and say which is best."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from browseflow.bench_store import TRUTH, Scoring, scores_of
from browseflow.evaluation import evaluate_samples
from browseflow.logged import scope_of
from browseflow.metrics.results import Evaluation, estimates_json
from browseflow.metrics.samples import check_sample_count
from browseflow.metrics.standings import gap_closed, standings
from browseflow.models.registry import ABLATIONS, BASELINES, MODELS, simulator_class
from browseflow.models.simulator import Fitting
from browseflow.pipelines.reading import TableSource
from browseflow.report.page import write_report, write_whole
from browseflow.report.tables import markdown
from browseflow.schemas.dataset import DamagedFileError, Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import Distance
from browseflow.training import DEFAULT_DATASET

MARKER = ".browseflow-bench"


@dataclass(frozen=True)
class Benchmark:
    models: dict[str, Evaluation]  # each averaged over its seeds
    skipped: dict[str, str]  # with the reason

    def to_json(self) -> dict[str, Any]:
        """`results.json`"""
        rows = self.models
        ranked, closed = standings(rows), gap_closed(rows)
        models = {
            name: row.to_json()
            | {
                "training_seconds": row.training_seconds,
                "sampling_seconds": row.sampling_seconds,
                "by_seed": row.by_seed,
                "seed_sd": {key: row.spread(key) for key in row.metrics},
                "minus_best": estimates_json(
                    {key: standing.differences[name] for key, standing in ranked.items()}
                ),
                "gap_closed": closed.get(name),
            }
            for name, row in rows.items()
        }
        return asdict(next(iter(rows.values())).scope) | {
            "k": min(row.k for row in rows.values()),
            "seeds": sorted({seed for row in rows.values() for seed in row.seeds}),
            "models": models,
            "best": {key: standing.best for key, standing in ranked.items()},
            "tied_with_best": {key: standing.tied for key, standing in ranked.items()},
            "skipped": self.skipped,
        }


def bench(
    dataset: str | Path | Dataset = DEFAULT_DATASET,
    models: Sequence[str] = (),
    *,
    out: str | Path,
    samples: Mapping[str, TableSource] | None = None,
    ablations: bool = False,
    seeds: int = 1,
    seed: int = 0,
    split: str = "test",
    k: int = 32,
    distance: Distance | None = None,
    records: int | None = None,
    device: str = "cpu",
    max_epochs: int | None = None,
    max_minutes: float | None = None,
) -> Benchmark:
    """Write `results.json`, `results.md` and `report.html` to `out`, reusing what is done there.

    `models` defaults to BrowseFlow and every baseline. `resample` always joins them, and on
    synthetic data so does the true distribution. Seeds count up from `seed`.
    """
    dataset, out, samples = Dataset.open(dataset), Path(out), samples or {}
    names = [*(models or ["browseflow", *BASELINES]), *ABLATIONS * ablations, "resample"]
    scoring = Scoring(split, k, scope_of(dataset, split).by(distance).distance, records)
    _check_call(dataset, names, samples, seeds, scoring, device)
    if dataset.manifest.world is not None:
        names.append(TRUTH)
    from_files = {
        name: evaluate_samples(dataset, source, split, distance=distance, records=records)
        for name, source in samples.items()
    }
    _claim(out)

    rows, skipped = {}, {}
    for name in dict.fromkeys(names):
        try:
            fits = [Fitting(seed + i, device, max_epochs, max_minutes) for i in range(seeds)]
            rows[name] = Evaluation.average(
                [scores_of(name, dataset, fit, scoring, out) for fit in fits]
            )
        except InputError as error:
            if name == "resample" or isinstance(error, DamagedFileError):
                raise  # the fault is then the data's, not the model's
            skipped[name] = str(error)
    result = Benchmark(dict(sorted((rows | from_files).items(), key=_best_first)), skipped)
    write_whole(out / "results.json", json.dumps(result.to_json(), indent=2).encode() + b"\n")
    write_whole(out / "results.md", markdown(result.models, skipped).encode())
    write_report(result.models, out / "report.html", skipped)
    return result


def _best_first(row: tuple[str, Evaluation]) -> tuple[bool, float | None]:
    return row[1].is_truth, row[1].metrics["energy_score"].value


def _check_call(
    dataset: Dataset,
    names: list[str],
    samples: Mapping[str, TableSource],
    seeds: int,
    scoring: Scoring,
    device: str,
) -> None:
    """Fail now on what would otherwise fail after hours, or pass for one model's refusal."""
    check_sample_count(scoring.k)
    if seeds < 1 or (scoring.records is not None and scoring.records < 1):
        raise InputError("The numbers of seeds and of records must be 1 or more.")
    for name in names:
        if name not in MODELS:
            simulator_class(name)
    if taken := sorted(samples.keys() & {*names, TRUTH}):
        raise InputError(f"{taken[0]!r} names a model. Give the samples another name.")
    for needed in ("train", scoring.split):
        next(dataset.batches(needed, 1, ["session_id"]))
    if device != "cpu":
        from browseflow.models.neural import usable_device

        usable_device(device)


def _claim(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    present = sorted(path.name for path in out.iterdir())
    if present and MARKER not in present:
        raise InputError(
            f"{out} holds files that are not a benchmark's, such as {present[0]!r}. "
            "Choose another --out."
        )
    (out / MARKER).touch()
