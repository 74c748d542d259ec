"""KuaiRand to the three tables with Polars: `python build_polars.py RAW OUT`."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from build_common import GAP_MS, LOG_COLUMNS, USER_COLUMNS, VIDEO_COLUMNS, id_hashes, plan, write
from polars import col

from browseflow.pipelines.arrays import mix


def main(data: Path, out: Path) -> None:
    log = pl.scan_csv(data / "log_*.csv").select(LOG_COLUMNS).filter(col("tab") == 1).collect()
    users, items = (
        ids.to_frame().with_columns(hash=id_hashes(ids.to_numpy())).sort("hash")
        for ids in (log["user_id"].unique(), log["video_id"].unique())
    )
    items = items.with_row_index("item_index").cast({"item_index": pl.Int32})
    log = log.drop("tab").join(users, "user_id").join(items, "video_id")
    tie = mix(*(log[name].to_numpy() for name in ("hash", "time_ms", "hash_right")))
    new_user = col("user_id").ne_missing(col("user_id").shift())
    log = (
        log.lazy()
        .select("user_id", "time_ms", "item_index", "is_like", tie=tie)
        .sort("user_id", "time_ms", "tie", "is_like", descending=[False, False, False, True])
        .filter(col("tie").ne_missing(col("tie").shift()))
        .with_columns(visit=(new_user | (col("time_ms").diff() > GAP_MS)).cum_sum().set_sorted())
        .drop("tie")
        .with_row_index("row")
        .collect()
    )
    visits = log.group_by("visit").agg(
        start=col("time_ms").first(), first=col("row").first(), length=pl.len()
    )
    size, cuts = plan(visits["start"].to_numpy(), visits["length"].to_numpy())

    above, liked = col("row") - col("first"), col("is_like") == 1
    records = (
        log.lazy()
        .join(visits.lazy(), "visit", maintain_order="left")
        .with_columns(page=above // size, rank=(above % size + 1).cast(pl.Int16))
        .with_columns(record=(col("rank") == 1).cum_sum().set_sorted())
        .group_by("record", maintain_order=True)
        .agg(
            col("user_id", "time_ms", "start", "length", "page", "row").first(),
            depth=pl.len().cast(pl.Int16),
            click_ranks=col("rank").filter(liked),
        )
        .with_columns(clicks=col("click_ranks").list.len().cast(pl.Int16))
        .with_columns(before=col("clicks").cum_sum() - col("clicks"), record=col("record") - 1)
        .with_columns(
            col("row", "record", "before").first().over("user_id").name.prefix("user_"),
            user_rows=col("depth").sum().over("user_id"),
        )
        .collect()
    )

    def last(values: pl.Series, stop: str, most: int) -> pl.Series:
        start = pl.max_horizontal(col(f"user_{stop}"), col(stop).cast(pl.Int64) - most)
        places = records.select(pl.int_ranges(start, stop)).to_series().rechunk().to_arrow()
        return pl.Series(type(places).from_arrays(places.offsets, values.to_numpy()[places.values]))

    row, first, count = (
        records[name].to_numpy()[:, None] for name in ("row", "user_row", "user_rows")
    )
    feeds = log["item_index"].to_numpy()[first + (row - first + np.arange(size)) % count]
    profiles = pl.read_csv(next(data.glob("user_features_*")), infer_schema=False).select(
        col("user_id").cast(pl.Int64), profile=pl.struct(USER_COLUMNS)
    )
    page = pl.when(col("page") > 0).then(pl.format("#{}", "page")).otherwise(pl.lit(""))
    sessions = records.join(profiles, "user_id", "left", maintain_order="left").select(
        session_id=pl.format("{}@{}{}", "user_id", "start", page),
        user_id=col("user_id").cast(pl.String),
        timestamp=col("time_ms").cast(pl.Datetime("ms", "UTC")),
        page=col("page").cast(pl.Int32),
        profile="profile",
        history_items=last(log.filter(liked)["item_index"], "before", 50),
        history_depths=last(records["depth"], "record", 20),
        history_clicks=last(records["clicks"], "record", 20),
        feed=pl.Series(feeds).arr.to_list(),
        depth="depth",
        continues=(col("page") + 1) * size < col("length"),
        click_ranks="click_ranks",
        click_positions="click_ranks",
        click_events=(col("click_ranks") * 0 + 1).cast(pl.List(pl.UInt8)),
    )
    videos = pl.read_csv(next(data.glob("video_features_basic_*")), infer_schema=False).select(
        col("video_id").cast(pl.Int64), *VIDEO_COLUMNS
    )
    items = items.join(videos, "video_id", "left", maintain_order="left").select(
        "item_index", col("video_id").cast(pl.String).alias("item_id"), *VIDEO_COLUMNS
    )
    items = items.with_columns(
        col("video_duration").cast(pl.Float64), col("tag").str.split(",").list.first()
    )
    splits = np.searchsorted(cuts, records["start"].to_numpy(), "right")
    write(out, sessions.to_arrow(), splits, items.to_arrow())


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "data", Path(sys.argv[2]))
