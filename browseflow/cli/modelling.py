"""Commands that fit and run a simulator."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from browseflow.cli.scoring import AsJson, Device, Records, SampleCount, Split
from browseflow.schemas.errors import InputError

app = typer.Typer()

VALIDATION_RECORDS = 4000

Seed = Annotated[int, Option(min=0)]
OtherDataset = Annotated[str | None, Option(help="Use this dataset instead of the run's own.")]


@app.command()
def train(
    dataset: Annotated[
        str | None, Argument(help="A folder or a Hub id. Default: browseflow/taobaobrowse.")
    ] = None,
    model: Annotated[str, Option(help="browseflow, a baseline or an ablation.")] = "browseflow",
    out: Annotated[Path | None, Option(metavar="RUN", help="Default: under runs/.")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a finished run.")] = False,
    max_epochs: Annotated[int | None, Option(min=1)] = None,
    max_minutes: Annotated[float | None, Option(min=0.001)] = None,
    setting: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Like width=64. Repeatable.")
    ] = None,
    k: SampleCount = 32,
    as_json: AsJson = False,
) -> None:
    """Fit a simulator, stop early on the validation split, and print its scores there."""
    from browseflow import training
    from browseflow.evaluation import evaluate
    from browseflow.metrics.samples import check_sample_count
    from browseflow.report.tables import print_scores
    from browseflow.schemas.dataset import Dataset
    from browseflow.terminal import messages

    check_sample_count(k)
    if bad := [pair for pair in setting or [] if "=" not in pair]:
        raise InputError(f"--set takes NAME=VALUE, like width=64, not {bad[0]!r}.")
    opened = Dataset.open(dataset or training.DEFAULT_DATASET)
    run = training.train(
        opened,
        model,
        out,
        seed=seed,
        device=device,
        overwrite=overwrite,
        max_epochs=max_epochs,
        max_minutes=max_minutes,
        settings=dict(pair.split("=", 1) for pair in setting or []),
    )
    messages.print(f"Wrote {run.folder} in {run.record.training_seconds:.0f} s.")
    result = {"run": str(run.folder)}
    if opened.manifest.records.get("validation"):
        scores = evaluate(run, opened, "validation", k, seed, records=VALIDATION_RECORDS)
        result |= scores.to_json()
        if not as_json:
            print_scores({model: scores})
    else:
        messages.print("The dataset has no validation records, so there are no scores to print.")
    if as_json:
        print(json.dumps(result, indent=2))


@app.command()
def sample(
    run: Path,
    out: Annotated[Path, Option(metavar="FILE", help=".parquet, .jsonl or .csv.")],
    dataset: OtherDataset = None,
    split: Split = "test",
    k: SampleCount = 32,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Write K simulated outcomes for each record."""
    from browseflow.runs import Run
    from browseflow.sampling import sample_batches
    from browseflow.table_file import write_table
    from browseflow.terminal import messages

    trained = Run.open(run, device)
    opened = trained.open_dataset(dataset, split)
    rows = write_table(sample_batches(trained, opened, split, k, seed), out)
    messages.print(f"Wrote {rows:,} samples to {out}, for the {split} split of {opened}.")
    if as_json:
        drawn = {"file": str(out), "rows": rows, "split": split, "k": k, "seed": seed}
        print(json.dumps(opened.identity | drawn, indent=2))


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Several seeds, if you can.")],
    a: Annotated[str, Option("--a", metavar="FEEDS", help="A feeds file, or `logged`.")],
    b: Annotated[str, Option("--b", metavar="FEEDS", help="The ranking to set against it.")],
    dataset: OtherDataset = None,
    split: Split = "test",
    k: SampleCount = 32,
    seed: Seed = 0,
    records: Records = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Say which of two rankings users would like better."""
    from browseflow.compare import compare
    from browseflow.report.comparison import print_comparison

    comparison = compare(runs, a, b, dataset, split, k, seed, records=records, device=device)
    if as_json:
        print(json.dumps(comparison.to_json(), indent=2))
    else:
        print_comparison(comparison)


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For the dataset and the runs.")] = Path(
        "demo"
    ),
    visits: Annotated[int, Option(min=100)] = 30_000,
    seed: Seed = 0,
) -> None:
    """Build, train, evaluate and compare on a synthetic log."""
    from browseflow.demo import demo

    demo(out, visits, seed)
