"""Commands that check, inspect and share a dataset."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

DatasetName = Annotated[str, typer.Argument(metavar="DIR", help="A dataset's folder or Hub id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def validate(dataset: DatasetName, as_json: AsJson = False) -> None:
    """Check every rule of the record format, and the checksums. Exits 1 if one is broken."""
    from browseflow.schemas import validation

    result = validation.validate(dataset)
    if as_json:
        print(result.to_json())
    result.raise_if_invalid()
    if not as_json:
        print(f"Valid: {result.dataset}")


@app.command()
def show(
    dataset: DatasetName,
    sessions: Annotated[int, typer.Option(min=0, help="How many sessions to draw.")] = 4,
    split: Annotated[str | None, typer.Option(help="The split to draw them from.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Print a dataset's statistics, and a few sessions drawn as feeds."""
    from browseflow import show

    if as_json:
        print(show.to_json(dataset, sessions, split, seed))
    else:
        show.show(dataset, sessions, split, seed)


@app.command()
def audit(
    dataset: DatasetName,
    update_card: Annotated[
        bool, typer.Option("--update-card", help="Also write the figures into its README.md.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure whether the context gives the depth away. Exits 1 if it finds a leak."""
    from browseflow import show
    from browseflow.audit import leaks
    from browseflow.dataset_cards import card

    result = leaks.audit(dataset)
    if update_card:
        card.add_audit(result)
    if as_json:
        print(result.to_json())
    else:
        print(result.dataset)
        if result.figures:
            show.print_cells(result.cells())
        print(result.verdict)
    raise typer.Exit(1 if result.leaks else 0)


@app.command()
def download(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="kuairand or adserp.")],
    out: Annotated[Path | None, typer.Option(help="Default: raw/SOURCE.")] = None,
    version: Annotated[
        str | None, typer.Option(help="KuaiRand's: 1k (the default), pure or 27k.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Another folder with the same archives.")
    ] = None,
) -> None:
    """Fetch, verify and unpack a public raw log."""
    from browseflow.pipelines import download

    folder = download.download(source, out, version=version, mirror=mirror)
    raw = ["--raw", str(folder)] if out else []
    print(f"Unpacked into {folder}. Next: {shlex.join(['bf-data', 'build', source, *raw])}")


@app.command()
def publish(
    dataset: DatasetName,
    repo: Annotated[str, typer.Option(metavar="OWNER/NAME", help="The Hub dataset to write.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone read it.")] = False,
) -> None:
    """Validate a dataset, then upload it to the Hugging Face Hub in one commit."""
    from browseflow import publishing

    address = publishing.publish(dataset, repo, public=public)
    print(f"Published {repo} ({'public' if public else 'private'}): {address}")
