"""KuaiRand (Gao et al., CIKM 2022): an impression log of a short-video feed."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines import values
from browseflow.pipelines.log import Log, Only
from browseflow.pipelines.options import Options
from browseflow.pipelines.reading import open_table
from browseflow.pipelines.sources.folders import find, side_table
from browseflow.schemas.errors import InputError

VERSION = "(pure|1k|27k)"
SINGLE_COLUMN_TAB = 1
# `date` and `hourmin` disagree with `time_ms`, and play time is an outcome.
ROLES = {"user_id": "user_id", "timestamp": "time_ms", "item_id": "video_id"}
EVENTS = {
    **{name: f"is_{name}" for name in ("like", "click", "follow", "comment", "forward", "hate")},
    "long_view": "long_view",
}


def first_tag(cells: pa.Array) -> pa.Array:
    return values.code(pc.list_element(pc.split_pattern(values.text(cells), ","), 0))


# Not `visible_status` or the statistics file, which were taken after the log's test days.
VIDEO_ATTRIBUTES = {
    "author_id": values.code,
    "video_type": values.text,
    "upload_type": values.text,
    "video_duration": values.number,
    "music_type": values.code,
    "tag": first_tag,
}
USER_ATTRIBUTES = {
    "user_active_degree": values.text,
    **dict.fromkeys(("is_live_streamer", "is_video_author"), values.code),
    **{
        f"{count}_range": values.text
        for count in ("follow_user_num", "fans_user_num", "friend_user_num", "register_days")
    },
    **{f"onehot_feat{index}": values.code for index in (0, 1, 2, 6, 9, 10, 11)},
}
PURE_NOTE = (
    "KuaiRand-Pure keeps only a small pool of videos out of each feed, so its depth counts those "
    "videos and is no scroll depth."
)


def read(raw: Path, options: Options) -> Log:
    options.allow_only("kuairand", "events", "tab")
    if unknown := [name for name in options.events if name not in EVENTS]:
        raise InputError(f"KuaiRand has no event {unknown[0]!r}. It has: {', '.join(EVENTS)}.")
    events = {name: EVENTS[name] for name in options.events or ["like"]}

    files = find(raw, rf"log_(standard|random)_\w+?_{VERSION}")
    names = " ".join(path.relative_to(raw).as_posix().lower() for path in files)
    versions = sorted(set(re.findall(rf"log_\w+?_{VERSION}", names)))
    if not versions:
        raise InputError(
            f"{raw} holds no KuaiRand log, such as log_standard_4_08_to_4_21_1k.csv. "
            "Get one with `bf-data download kuairand`."
        )
    if len(versions) > 1:
        raise InputError(f"{raw} mixes KuaiRand versions ({', '.join(versions)}). Keep one there.")
    (version,) = versions
    table = open_table(files, [*ROLES.values(), "tab"])
    table.require(*ROLES.values(), "tab", *events.values())
    notes = [PURE_NOTE] if version == "pure" else []
    tab = SINGLE_COLUMN_TAB if options.tab is None else options.tab
    return Log(
        version,
        table,
        ROLES,
        events,
        items=side_table(
            raw, f"video_features_basic_{version}", "video_id", VIDEO_ATTRIBUTES, notes
        ),
        profile=side_table(raw, f"user_features_{version}", "user_id", USER_ATTRIBUTES, notes),
        only=Only("tab", tab, f"another tab than {tab}"),
        ids=values.code,
        distance="positions",
        notes=notes,
    )
