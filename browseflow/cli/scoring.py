"""Commands that score simulators."""

import typer

app = typer.Typer()
