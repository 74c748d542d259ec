"""The command that hands out feeds to re-rank."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def export(
    dataset: Annotated[str, typer.Argument(metavar="DIR")],
    out: Annotated[Path, typer.Option(metavar="FILE", help=".parquet, .jsonl or .csv.")],
    split: str = "test",
) -> None:
    """Write the logged feeds as a feeds file, to re-rank for `bf compare`."""
    from browseflow.feeds import export_batches
    from browseflow.table_file import write_table
    from browseflow.terminal import messages

    messages.print(f"Wrote {write_table(export_batches(dataset, split), out):,} rows to {out}.")
