"""The `bf` and `bf-data` programs. Commands import what they run only when they run."""

import atexit
import gc
import sys

import typer

from browseflow.cli import building, exporting, modelling, scoring, sharing
from browseflow.schemas.errors import BrowseflowError, InputError


def _program(summary: str, *groups: typer.Typer) -> typer.Typer:
    app = typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for group in groups:
        app.add_typer(group)
    return app


model_app = _program("Train, sample and score feed user simulators.", modelling.app, scoring.app)
data_app = _program(
    "Turn raw logs into datasets of browsing sessions.", building.app, sharing.app, exporting.app
)


def _run(app: typer.Typer) -> None:
    # Commands make few objects, but the collector would scan the libraries' again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (BrowseflowError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", InputError.exit_code))


def bf() -> None:
    _run(model_app)


def bf_data() -> None:
    _run(data_app)
