"""The world's visits, written as each source's raw files."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from browseflow.world.population import World
from browseflow.world.visits import HOUR_MS, STEP_MS, Pages

KUAIRAND_BATCH = 6
ITEM_ATTRIBUTES = ("category", "brand", "rating", "price")
PROFILE_ATTRIBUTES = ("segment", "patience_level", "interest_level", "spend_level")


def write_taobao(world: World, log: Iterable[Pages], folder: Path) -> None:
    """The scroll-trace layout."""
    _write_side_tables(world, folder, ".parquet")
    parts = (
        {"pages.parquet": _served(pages), "trace.parquet": _trace(world, pages)} for pages in log
    )
    _write_tables(folder, parts)


def write_custom(world: World, log: Iterable[Pages], folder: Path) -> None:
    """A row for each served item, with `seen` and a column for each event."""

    def rows(pages: Pages) -> pa.Table:
        seen = np.arange(pages.feeds.shape[1]) < pages.outcomes.depth[:, None]
        table = _served(pages).append_column("seen", pa.array(seen.ravel().astype(np.int8)))
        events = pages.event_grid.ravel()
        for bit, name in enumerate(world.settings.events):
            table = table.append_column(name, pa.array(events >> bit & 1))
        return table

    _write_side_tables(world, folder, ".csv")
    _write_tables(folder, ({"log.csv": rows(pages)} for pages in log))


def write_kuairand(world: World, log: Iterable[Pages], folder: Path) -> None:
    """Seen rows only, in batches that share a time."""
    users, videos = np.arange(world.settings.users), np.arange(world.settings.items)
    user_features = {
        "user_id": users,
        "user_active_degree": np.array(["low", "single", "middle", "high", "full"])[
            world.patience_level
        ],
        "is_lowactive_period": 0 * users,
        "is_live_streamer": 0 * users - 124,
        "is_video_author": 0 * users,
        **{
            f"{count}{suffix}": 0 * users
            for count in ("follow_user_num", "fans_user_num", "friend_user_num", "register_days")
            for suffix in ("", "_range")
        },
        **{f"onehot_feat{index}": 0 * users for index in range(18)},
    } | {
        "onehot_feat0": world.spend_level,
        "onehot_feat1": world.interest_level,
        "onehot_feat2": world.segment,
    }
    video_features = {
        "video_id": videos,
        "author_id": world.brand,
        "video_type": np.full(len(videos), "NORMAL"),
        "upload_dt": np.where(world.is_new, "2022-05-03", "2022-04-07"),
        "upload_type": np.full(len(videos), "ShortImport"),
        "visible_status": 0 * videos,
        "video_duration": np.round(1000 * world.price),
        "server_width": 0 * videos + 720,
        "server_height": 0 * videos + 1280,
        "music_id": world.brand,
        "music_type": world.rating,
        "tag": world.category,
    }
    side_tables = {
        "data/user_features_1k.csv": pa.table(user_features),
        "data/video_features_basic_1k.csv": pa.table(video_features),
    }
    _write_tables(folder, [side_tables])
    name = "data/log_standard_4_08_to_4_21_1k.csv"
    _write_tables(folder, ({name: _kuairand_rows(world, pages)} for pages in log))


def _kuairand_rows(world: World, pages: Pages) -> pa.Table:
    seen = pages.seen
    page, rank = seen.rows, seen.columns
    events = pages.event_grid[page, rank]
    time_ms = pages.served_ms[page] + rank // KUAIRAND_BATCH * KUAIRAND_BATCH * STEP_MS
    local = pa.array(time_ms + 8 * HOUR_MS, pa.timestamp("ms"))
    year, month, day, hour = (
        part(local).to_numpy() for part in (pc.year, pc.month, pc.day, pc.hour)
    )
    zeros = np.zeros(len(page), np.int8)
    return pa.table(
        {
            "user_id": pages.users[page],
            "video_id": seen.values,
            "date": year * 10_000 + month * 100 + day,
            "hourmin": hour * 100,
            "time_ms": time_ms,
            "is_click": events & 1,
            **{f"is_{name}": events >> bit & 1 for bit, name in enumerate(world.settings.events)},
            **dict.fromkeys(("is_forward", "is_hate", "long_view"), zeros),
            "play_time_ms": np.full(len(page), STEP_MS),
            "duration_ms": np.round(1000 * world.price[seen.values]).astype(np.int64),
            **dict.fromkeys(
                ("profile_stay_time", "comment_stay_time", "is_profile_enter", "is_rand"), zeros
            ),
            "tab": zeros + 1,
        }
    )


def _served(pages: Pages) -> pa.Table:
    count, size = pages.feeds.shape
    return pa.table(
        {
            "session_id": pages.visits.repeat(size),
            "user_id": pages.users.repeat(size),
            "timestamp": pages.served_ms.repeat(size),
            "position": np.tile(np.arange(size) + pages.first_position, count),
            "item_id": pages.feeds.ravel(),
        }
    )


def _trace(world: World, pages: Pages) -> pa.Table:
    def rows(event: str, page: np.ndarray, rank: np.ndarray, after_ms: np.ndarray) -> pa.Table:
        return pa.table(
            {
                "session_id": pages.visits[page],
                "timestamp": pages.served_ms[page] + after_ms,
                "event": pa.repeat(event, len(page)),
                "position": pages.first_position + rank.astype(np.int64),
            }
        )

    seen, outcomes = pages.seen, pages.outcomes
    parts = [rows("scroll", seen.rows, seen.columns, seen.columns * STEP_MS)]
    ranks, steps = outcomes.ranks.values - 1, outcomes.positions.values - 1
    clicked_ms = steps * STEP_MS + np.where(ranks == steps, 500, 1200)
    for bit, event in enumerate(world.settings.events):
        has = outcomes.events.values >> bit & 1 == 1
        parts.append(rows(event, outcomes.ranks.rows[has], ranks[has], clicked_ms[has] + 100 * bit))
    return pa.concat_tables(parts).sort_by(
        [("session_id", "ascending"), ("timestamp", "ascending")]
    )


def _write_side_tables(world: World, folder: Path, suffix: str) -> None:
    items = {"item_id": np.arange(world.settings.items)}
    users = {"user_id": np.arange(world.settings.users)}
    items |= {name: getattr(world, name) for name in ITEM_ATTRIBUTES}
    users |= {name: getattr(world, name) for name in PROFILE_ATTRIBUTES}
    _write_tables(folder, [{f"items{suffix}": pa.table(items), f"users{suffix}": pa.table(users)}])


def _write_tables(folder: Path, parts: Iterable[dict[str, pa.Table]]) -> None:
    """Append each part's tables to the files that they are named after."""
    plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    with ExitStack() as stack:
        writers = {}
        for part in parts:
            for name, table in part.items():
                if name not in writers:
                    path = folder / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    writers[name] = stack.enter_context(
                        pq.ParquetWriter(path, table.schema)
                        if path.suffix == ".parquet"
                        else pyarrow.csv.CSVWriter(path, table.schema, write_options=plain)
                    )
                writers[name].write_table(table)
