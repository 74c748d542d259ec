"""Commands that score simulators."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from browseflow.schemas.errors import InputError

app = typer.Typer()

Split = Annotated[str, typer.Option(help="The split to score on.")]
SampleCount = Annotated[int, typer.Option("-k", help="Samples for each record.")]
Distance = Annotated[
    Literal["slots", "positions"] | None,
    typer.Option(help="How outcomes are compared. Default: the dataset's."),
]
Records = Annotated[
    int | None, typer.Option(min=1, help="Score a fixed random part of the split, this large.")
]
Device = Annotated[str, typer.Option(help="cpu, cuda or another torch device.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("eval")
def evaluate(
    target: Annotated[
        str,
        typer.Argument(
            metavar="RUN|DATASET",
            help="A run. With --samples: a dataset, or a file with a row for each logged session.",
        ),
    ],
    samples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Any simulator's samples.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="Score the run on this dataset instead of its own.")
    ] = None,
    split: Split = "test",
    k: SampleCount = 32,
    seed: Annotated[int, typer.Option(min=0, help="Of the sampling.")] = 0,
    distance: Distance = None,
    records: Records = None,
    device: Device = "cpu",
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a trained model, or a file of samples, against the log."""
    from browseflow import evaluation
    from browseflow.report.tables import print_scores

    if report:
        from browseflow.report import page

        page.check_target(report)
    if samples is None:
        if Path(target).is_file() or (Path(target) / "manifest.json").is_file():
            raise InputError(f"{target} is not a run. To score on it, add --samples FILE.")
        result = evaluation.evaluate(
            target, dataset, split, k, seed, distance=distance, records=records, device=device
        )
    elif dataset:
        raise InputError("With --samples, give the dataset first: bf eval DATASET --samples FILE.")
    else:
        result = evaluation.evaluate_samples(
            target, samples, split, distance=distance, records=records
        )
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    else:
        print_scores({result.model: result})
    if report:
        page.write_report({result.model: result}, report)


@app.command()
def bench(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For results.json, results.md and report.html.")
    ],
    dataset: Annotated[
        str | None, typer.Argument(help="A folder or Hub id. Default: browseflow/taobaobrowse.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="One of ours, or yours as package.module:Class. Repeatable. "
            "Default: browseflow and every baseline.",
        ),
    ] = None,
    samples: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="Add a row from a samples file. Repeatable."),
    ] = None,
    ablations: Annotated[bool, typer.Option("--ablations", help="Add the ablations.")] = False,
    seeds: Annotated[int, typer.Option(min=1, help="How many times to train each model.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    split: Split = "test",
    k: SampleCount = 32,
    distance: Distance = None,
    records: Records = None,
    max_epochs: Annotated[int | None, typer.Option(min=1, help="For each fit.")] = None,
    max_minutes: Annotated[float | None, typer.Option(min=0, help="For each fit.")] = None,
    device: Device = "cpu",
    figure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE",
            help="Save a figure as PNG: scores, click-counts, depths, click-rate, first-click, "
            "depth-error, calibration or event-NAME. Repeatable.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train and score several simulators. Run it again to resume, or to add models or seeds."""
    sample_files, figure_files = _named("--samples", samples), _named("--figure", figure)

    from browseflow import bench as benchmarks
    from browseflow.report.page import save_figure
    from browseflow.report.tables import print_scores
    from browseflow.terminal import messages

    result = benchmarks.bench(
        dataset or benchmarks.DEFAULT_DATASET,
        model or (),
        out=out,
        samples=sample_files,
        ablations=ablations,
        seeds=seeds,
        seed=seed,
        split=split,
        k=k,
        distance=distance,
        records=records,
        device=device,
        max_epochs=max_epochs,
        max_minutes=max_minutes,
    )
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    else:
        print_scores(result.models, result.skipped)
    messages.print(f"Wrote {out / 'report.html'}, results.json and results.md.")
    for name, path in figure_files.items():
        save_figure(result.models, name, path)


def _named(option: str, given: list[str] | None) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for pair in given or []:
        name, _, file = pair.partition("=")
        if not name or not file or name in files:
            raise InputError(f"{option} takes NAME=FILE, with a new name each time, not {pair!r}.")
        files[name] = Path(file).expanduser()
    return files
