"""Commands that make a dataset."""

import typer

app = typer.Typer()
