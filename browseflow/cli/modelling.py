"""Commands that fit and run a simulator."""

import typer

app = typer.Typer()
