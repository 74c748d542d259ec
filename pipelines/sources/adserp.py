"""AdSERP (Latifzadeh, Gwizdka and Leiva, SIGIR 2025): mouse logs on Google result pages."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from browseflow.pipelines import values
from browseflow.pipelines.log import ROLES, Attributes, Log
from browseflow.pipelines.options import Options
from browseflow.pipelines.reading import open_table
from browseflow.pipelines.sources.adserp_files import find_trials
from browseflow.pipelines.sources.adserp_trial import BY_Y, RAIL_CLICK, SLOTTED, read_trial
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import Accounting

ITEM_ATTRIBUTES = {
    "kind": values.text,
    "top": values.number,
    "height": values.number,
    "site": values.text,
}
PARTICIPANT_ATTRIBUTES = {
    "gender": values.text,
    "age": values.number,
    **dict.fromkeys(("english", "education", "pref_device"), values.text),
    **dict.fromkeys(("pref_website", "online_shopping_freq"), values.text),
}
ROWS = pa.schema(
    dict.fromkeys(("session_id", "user_id", "item_id", "kind", "site"), pa.string())
    | dict.fromkeys(("timestamp", "position", "click_time", "reach", "top", "height"), pa.int64())
    | dict.fromkeys(("seen", "click"), pa.bool_())
)


def read(raw: Path, options: Options) -> Log:
    options.allow_only("adserp")
    left_out = Counter({RAIL_CLICK: 0})
    counts = Counter({BY_Y: 0, SLOTTED: 0})
    rows_read, pages = 0, []
    with ExitStack() as stack:
        trials = find_trials(raw, stack)
        logged = {name: files for name, files in trials.items() if ".csv" in files}
        # lxml and Arrow parse outside the interpreter's lock.
        pool = ThreadPoolExecutor(min(pa.cpu_count(), 4))
        stack.callback(pool.shutdown, cancel_futures=True)
        for trial in pool.map(read_trial, logged, logged.values()):
            rows_read += trial.rows_read
            left_out.update(trial.left_out)
            counts.update(trial.fallbacks)
            if trial.rows:
                pages.append(pa.Table.from_pylist(trial.rows, ROWS))
    if not pages:
        raise InputError(f"No trial in {raw} has all four of its files, and rows in its mouse log.")

    counts["trials_left_out"] = len(trials) - len(pages)
    notes = []
    if counts["trials_left_out"]:
        notes.append(
            f"{counts['trials_left_out']:,} of {len(trials):,} trials are left out, as they lack "
            "one of their four files or have an empty mouse log."
        )
    participants = sorted(raw.rglob("participants.csv"))[:1]
    inputs = {member.path for files in logged.values() for member in files.values()}
    return Log(
        layout="mouse trace",
        rows=open_table(pa.concat_tables(pages).combine_chunks()),
        roles={role: role for role in ROLES if role in ROWS.names},
        events={"click": "click"},
        served=True,
        items=Attributes(inline=ITEM_ATTRIBUTES),
        profile=_profile(*participants) if participants else Attributes(),
        distance="positions",
        split_by="user",
        notes=notes,
        inputs=[*sorted(inputs), *participants],
        accounting=Accounting(
            rows_read=rows_read,
            rows_kept=rows_read - left_out.total(),
            left_out=left_out,
            counts=counts,
        ),
    )


def _profile(path: Path) -> Attributes:
    columns = {"participant_id": values.text, **PARTICIPANT_ATTRIBUTES}
    people = open_table(path, columns).read(columns)
    # As published, the last two columns stand under each other's names.
    if {"Rarely", "Monthly", "Weekly"} & set(people["pref_website"].to_pylist()):
        swapped = {"pref_website": "online_shopping_freq", "online_shopping_freq": "pref_website"}
        people = people.rename_columns(swapped)
    return Attributes(table=open_table(people), key="participant_id", joined=PARTICIPANT_ATTRIBUTES)
