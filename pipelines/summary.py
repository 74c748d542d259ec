"""A build's manifest: its accounting, and what its log cannot teach."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from pydantic import JsonValue, TypeAdapter, ValidationError

from browseflow.pipelines.job import LEFT_OUT, Job, Tally
from browseflow.pipelines.log import SYNTHETIC_MARKER, Log
from browseflow.pipelines.options import Options
from browseflow.pipelines.plan import Plan
from browseflow.schemas.checksums import content_hash, file_checksum
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import Accounting, Manifest
from browseflow.schemas.record import SPLITS

BUSY_USER_SHARE = 0.2
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def checksums(paths: list[Path], root: Path | None = None) -> dict[str, str]:
    """By name under `root`, or under the folder that the files share: never a local path."""
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    root = root or Path(os.path.commonpath([path.parent for path in paths] or [Path()]))
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(file_checksum, paths)
        return dict(zip((path.relative_to(root).as_posix() for path in paths), sums, strict=True))


def world_behind(files: list[Path]) -> dict[str, JsonValue] | None:
    """The settings that a generated log keeps beside its files, or one folder above them."""
    folders = dict.fromkeys(folder for file in files for folder in file.absolute().parents[:2])
    for marker in (folder / SYNTHETIC_MARKER for folder in folders):
        if marker.is_file():
            try:
                return TypeAdapter(dict[str, JsonValue]).validate_json(marker.read_bytes())
            except ValidationError:
                raise InputError(f"{marker} marks a log as synthetic, but is damaged.") from None
    return None


def describe(
    source: str,
    job: Job,
    options: Options,
    plan: Plan,
    tally: Tally,
    inputs: dict[str, str],
    world: dict[str, JsonValue] | None,
) -> Manifest:
    log, space = job.log, job.log.outcome_space
    cuts = plan.split.cuts if plan.split.by == "time" else ()
    return Manifest(
        browseflow_version=version("browseflow"),
        source=source,
        layout=log.layout,
        synthetic=world is not None,
        world=world,
        options=options.for_manifest(),
        events=list(log.events),
        distance=log.distance,
        feed_size=plan.feed_size,
        tail="logged" if space.tail_is_real else "filled",
        depth="observed" if space.depth_varies else "assumed",
        positions="traced" if space.positions_vary else "derived",
        click_order="logged" if space.order_varies else "feed",
        split_by=plan.split.by,
        split_reason=plan.split.reason,
        split_cuts=[EPOCH + timedelta(milliseconds=cut) for cut in cuts],
        records={split: tally[f"split {split}"] for split in SPLITS},
        users=plan.users,
        notes=[*log.notes, *_notes(log, plan, tally)],
        accounting=_accounting(log, tally),
        inputs=inputs,
        files=checksums(sorted(job.dataset.glob("*/*.parquet")), job.dataset),
        content_hash=content_hash(_under("digest ", tally)),
    )


def left_out(tally: Tally) -> dict[str, int]:
    return {reason: count for reason, count in _under(LEFT_OUT, tally).items() if count}


def _under(prefix: str, tally: Tally) -> dict[str, int]:
    return {key.removeprefix(prefix): tally[key] for key in sorted(tally) if key.startswith(prefix)}


def _accounting(log: Log, tally: Tally) -> Accounting:
    counts = _under("count ", tally)
    if log.accounting:
        return log.accounting.model_copy(update={"counts": counts | log.accounting.counts})
    read, reasons = tally["rows read"], left_out(tally)
    return Accounting(
        rows_read=read, rows_kept=read - sum(reasons.values()), left_out=reasons, counts=counts
    )


def _notes(log: Log, plan: Plan, tally: Tally) -> list[str]:
    counts, depths = _under("count ", tally), list(_under("depth ", tally))
    notes = []
    if not log.outcome_space.depth_varies:
        notes.append(
            "The log does not say how far users got, so the depth is taken to be the whole page. "
            "It cannot teach when users leave."
        )
    elif len(depths) == 1:
        notes.append(
            f"Every record has depth {depths[0]}, so the log cannot teach when users leave."
        )
    elif log.served and tally["seen to the end"] > 0.95 * counts["records"]:
        notes.append(
            "Nearly every feed ends at its depth, so its length gives the depth away. If the log "
            "holds only the rows that were seen, build it as an impression log (--rows seen)."
        )
    for event in log.events:
        if not counts[f"{event}_events"]:
            notes.append(f"The log has no {event} events, so it cannot teach when they happen.")
    if not counts["records_without_clicks"]:
        notes.append(
            "Every record has a click. If the log was filtered to those, it cannot teach how "
            "often users click, nor which ranking gets more clicks."
        )
    if plan.users == 1:
        notes.append("The log has one user, so it cannot teach how users differ.")
    elif plan.busiest_user_share > max(BUSY_USER_SHARE, 2 / plan.users):
        notes.append(
            f"One user has {plan.busiest_user_share:.0%} of the impressions, so models and scores "
            "mostly describe that user. Is it a robot, or an id for all who are logged out?"
        )
    for owners, total in ("users", plan.users), ("items", counts["items"]):
        if 2 * (missing := counts.get(f"{owners}_not_listed", 0)) > total:
            notes.append(
                f"{missing:,} {owners} are not in the table of {owners}, so most have no "
                "attributes from it. Are the ids spelled alike in both?"
            )
    if log.roles.keys() >= {"user_id", "position"} and "timestamp" not in log.roles:
        notes.append("Without times, a user's visits have no order and do not enter the history.")
    if plan.page_size and plan.page_size % plan.feed_size and not plan.cut_where_served:
        notes.append(
            f"Visits were served in pages of {plan.page_size}, which the feed size of "
            f"{plan.feed_size} does not divide, so a feed's length tells how far the user got."
        )
    if empty := [split for split in SPLITS if not tally[f"split {split}"]]:
        notes.append(f"The log is too small to give any {' or '.join(empty)} records.")
    return notes
