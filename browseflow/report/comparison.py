"""A comparison of two rankings, for the terminal."""

from rich import box
from rich.table import Table

from browseflow.compare import Comparison
from browseflow.metrics.estimate import Estimate
from browseflow.schemas.text import printable
from browseflow.terminal import print_whole, results


def print_comparison(comparison: Comparison, truth: Comparison | None = None) -> None:
    scope = comparison.scope
    source = f"synthetic {scope['source']}" if scope["synthetic"] else scope["source"]
    runs = ", ".join(f"{run['model']} (seed {run['seed']})" for run in scope["runs"])
    _say(f"{scope['dataset']}: {source}, {scope['layout']}, content_hash {scope['content_hash']}")
    _say(
        f"{scope['split']} split, {scope['records']:,} records of {scope['users']:,} users; "
        f"{runs}; K = {scope['k']}, seed {scope['seed']}; browseflow {scope['browseflow_version']}"
    )

    headers = ["a", "b", "b - a [95%]", *(["True b - a"] if truth else []), "Winner"]
    table = _table("For one record", headers)
    for key, difference in comparison.differences.items():
        sides = (f"{side[key].value:.4f}" for side in (comparison.a, comparison.b))
        true = [f"{truth.differences[key].value:+.4f}"] if truth else []
        winner = comparison.winners[key] or "none"
        table.add_row(printable(key), *sides, _with_interval(difference), *true, winner)
    print_whole(table)

    outside = comparison.outside_training
    table = _table("Rows outside the training data", ["a", "b"])
    for way in outside["a"]:
        table.add_row(way.replace("_", " "), *(f"{outside[side][way]:.1%}" for side in "ab"))
    print_whole(table)
    for note in comparison.notes:
        _say(note)


def _table(first: str, headers: list[str]) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, justify="right")
    return table


def _with_interval(estimate: Estimate) -> str:
    interval = "" if estimate.low is None else f" [{estimate.low:+.4f}, {estimate.high:+.4f}]"
    return f"{estimate.value:+.4f}{interval}"


def _say(line: str) -> None:
    results.print(printable(line), soft_wrap=True)
