"""Commands that check, inspect and share a dataset."""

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
