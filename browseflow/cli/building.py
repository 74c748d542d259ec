"""Commands that make a dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from browseflow.schemas.dataset import Dataset

app = typer.Typer()

OWN_LOG = "Your own log (custom)"
SCALE = "Scale"


def _text(help: str, metavar: str, panel: str | None = None) -> typer.models.OptionInfo:
    return Option(help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def build(
    context: typer.Context,
    source: Annotated[str, Argument(help="taobao, kuairand, adserp or custom.")],
    raw: Annotated[str | None, _text("The raw log. Default: raw/SOURCE.", "PATH")] = None,
    out: Annotated[Path | None, _text("The dataset. Default: under browseflow/.", "DIR")] = None,
    synthetic: Annotated[int | None, _text("Build from N generated visits.", "N")] = None,
    seed: Annotated[int, Option(help="Of the synthetic world.")] = 0,
    gap: Annotated[str, Option(help="A longer pause starts a new visit.")] = "30m",
    feed_size: Annotated[int | None, _text("Items in a feed, up to 200.", "N")] = None,
    split_by: Annotated[str | None, _text("Default: time, where it can.", "time|user")] = None,
    event: Annotated[list[str] | None, _text("An event to model. Repeatable.", "NAME")] = None,
    tab: Annotated[int | None, _text("KuaiRand's tab. Default: 1, the feed.", "N")] = None,
    column: Annotated[
        list[str] | None, _text("The column that plays a role. Repeatable.", "ROLE=NAME", OWN_LOG)
    ] = None,
    rows: Annotated[
        str | None, _text("Whether rows were seen, or are whole pages.", "seen|served", OWN_LOG)
    ] = None,
    trace: Annotated[str | None, _text("Scrolls and events by position.", "FILE", OWN_LOG)] = None,
    items: Annotated[str | None, _text("A table of item attributes.", "FILE", OWN_LOG)] = None,
    users: Annotated[str | None, _text("A table of user attributes.", "FILE", OWN_LOG)] = None,
    item_attribute: Annotated[
        list[str] | None, _text("NAME, NAME:number or NAME:category. Repeatable.", "NAME", OWN_LOG)
    ] = None,
    profile_attribute: Annotated[
        list[str] | None, _text("The same, for users and requests.", "NAME", OWN_LOG)
    ] = None,
    workers: Annotated[int | None, _text("Run on a local Dask cluster.", "N", SCALE)] = None,
    scheduler: Annotated[str | None, _text("Run on this Dask scheduler.", "URL", SCALE)] = None,
    memory: Annotated[str, Option(help="For each process.", rich_help_panel=SCALE)] = "2GB",
    as_json: Annotated[bool, Option("--json", help="Print the manifest.")] = False,
) -> None:
    """Turn a raw log into a validated dataset. With --runner, other options go to Beam."""
    from browseflow.schemas.errors import InputError

    if bad := [pair for pair in column or [] if "=" not in pair]:
        raise InputError(f"--column takes ROLE=NAME, like user_id=uid, not {bad[0]!r}.")
    if context.args and not context.args[0].startswith("-"):
        raise InputError(
            f"Unexpected argument {context.args[0]!r}. Name the log with --raw, and quote a glob."
        )
    options: dict = {
        "gap": gap,
        "feed_size": feed_size,
        "split_by": split_by,
        "events": event,
        "tab": tab,
        "columns": dict(pair.split("=", 1) for pair in column or []),
        "rows": rows,
        "trace": trace,
        "items": items,
        "users": users,
        "item_attributes": item_attribute,
        "profile_attributes": profile_attribute,
        "workers": workers,
        "scheduler": scheduler,
        "memory": memory,
        "beam_options": context.args,
    }
    options = {name: value for name, value in options.items() if value not in (None, [], {})}
    if synthetic is None:
        from browseflow.pipelines.build import build

        dataset = build(source, raw, out, **options)
    elif raw is None:
        from browseflow.synthetic import build_synthetic

        dataset = build_synthetic(source, synthetic, out, seed, **options)
    else:
        raise InputError("--synthetic makes its own log, so it does not go with --raw.")
    print(dataset.manifest.model_dump_json(indent=2) if as_json else _summary(dataset))


@app.command()
def synth(
    source: Annotated[str, Argument(help="taobao, kuairand or custom.")],
    visits: Annotated[int, Option(metavar="N", help="How many visits to generate.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    feed_size: Annotated[int | None, _text("Items on a page. Default: 50.", "N")] = None,
    seed: Annotated[int, Option(help="Of the synthetic world.")] = 0,
) -> None:
    """Write a synthetic raw log in a source's format."""
    from browseflow.synthetic import write_log

    folder = write_log(source, visits, out, seed, feed_size)
    print(f"Wrote a synthetic {source} log of {visits:,} visits to {folder}")


def _summary(dataset: "Dataset") -> str:
    from browseflow.schemas.text import printable

    manifest = dataset.manifest
    accounting, counts = manifest.accounting, manifest.accounting.counts
    origin = f"{'synthetic ' * manifest.synthetic}{manifest.source}, {manifest.layout}"
    events = ", ".join(f"{counts[f'{name}_events']:,} {name}" for name in manifest.events)
    records = ", ".join(f"{count:,} {split}" for split, count in manifest.records.items())
    lines = [
        ("Rows", f"{accounting.rows_read:,} read, {accounting.rows_kept:,} kept"),
        *(("Left out", f"{count:,}: {why}") for why, count in accounting.left_out.items()),
        ("Visits", f"{counts['visits']:,} by {manifest.users:,} users"),
        ("Impressions", f"{counts['impressions']:,}; events: {events}"),
        ("Records", records),
        ("Split", f"by {manifest.split_by}: {manifest.split_reason}"),
        (
            "Feeds",
            f"up to {manifest.feed_size} items, tail {manifest.tail}, depth {manifest.depth}",
        ),
        ("content_hash", manifest.content_hash),
        *(("Note", note) for note in manifest.notes),
    ]
    return "\n".join(
        [f"Built {dataset.name} ({origin})", *(f"  {a:<13}{printable(b)}" for a, b in lines)]
    )
