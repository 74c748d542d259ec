"""Commands that check, inspect and share a dataset."""

import typer

app = typer.Typer()
