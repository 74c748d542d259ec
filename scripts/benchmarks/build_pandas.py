"""KuaiRand to the three tables with pandas: `python build_pandas.py RAW OUT`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from build_common import GAP_MS, LOG_COLUMNS, USER_COLUMNS, VIDEO_COLUMNS, id_hashes, plan, write

from browseflow.pipelines.arrays import mix


def main(data: Path, out: Path) -> None:
    log = pd.concat(pd.read_csv(path, usecols=LOG_COLUMNS) for path in data.glob("log_*.csv"))
    log = log[log["tab"] == 1].drop(columns="tab")
    (user, users), (video, videos) = log["user_id"].factorize(), log["video_id"].factorize()
    video_hashes = id_hashes(videos.to_numpy())
    order = np.argsort(video_hashes)
    log["item_index"] = np.argsort(order).astype(np.int32)[video]
    log["tie"] = mix(
        id_hashes(users.to_numpy())[user], log["time_ms"].to_numpy(), video_hashes[video]
    )
    log = log.sort_values(
        ["user_id", "time_ms", "tie", "is_like"], ascending=[True, True, True, False]
    )
    log = log[log["tie"] != log["tie"].shift(fill_value=0)].reset_index(drop=True)

    opens = (log["user_id"].diff() != 0) | (log["time_ms"].diff() > GAP_MS)
    visits = log.groupby(opens.cumsum())["time_ms"]
    log["start"], log["length"] = visits.transform("first"), visits.transform("size")
    size, cuts = plan(log["start"][opens].to_numpy(), log["length"][opens].to_numpy())
    log["page"], rank = np.divmod(visits.cumcount(), size)

    records = log[rank == 0].reset_index(names="row").reset_index(names="record")
    liked = log["is_like"].to_numpy() == 1
    records["depth"] = np.diff(records["row"], append=len(log)).astype(np.int16)
    records["clicks"] = np.add.reduceat(liked, records["row"], dtype=np.int16)
    records["before"] = records["clicks"].cumsum() - records["clicks"]
    by_user = records.groupby("user_id")

    def last(values: np.ndarray, stop: str, most: int) -> pa.Array:
        starts = np.maximum(by_user[stop].transform("first"), records[stop] - most)
        return pa.array([values[a:b] for a, b in zip(starts, records[stop], strict=True)])

    row, first, count = (
        column.to_numpy()[:, None]
        for column in (
            records["row"],
            by_user["row"].transform("first"),
            by_user["depth"].transform("sum"),
        )
    )
    shown = log["item_index"].to_numpy()
    feeds = shown[first + (row - first + np.arange(size)) % count]
    offsets = np.append(records["before"], liked.sum())
    ranks = pa.ListArray.from_arrays(offsets, (rank[liked] + 1).astype(np.int16).to_numpy())
    profiles = pd.read_csv(next(data.glob("user_features_*")), dtype=str, index_col="user_id")
    user_ids = records["user_id"].astype(str)
    profiles = profiles.set_axis(profiles.index.astype(str))[USER_COLUMNS].reindex(user_ids)
    pages = ("#" + records["page"].astype(str)).where(records["page"] > 0, "")
    sessions = {
        "session_id": user_ids + "@" + records["start"].astype(str) + pages,
        "user_id": user_ids,
        "timestamp": pa.array(records["time_ms"]).cast(pa.timestamp("ms", "UTC")),
        "page": records["page"].astype(np.int32),
        "profile": pa.Table.from_pandas(profiles, preserve_index=False).to_struct_array(),
        "history_items": last(shown[liked], "before", 50),
        "history_depths": last(records["depth"].to_numpy(), "record", 20),
        "history_clicks": last(records["clicks"].to_numpy(), "record", 20),
        "feed": pa.ListArray.from_arrays(np.arange(len(feeds) + 1) * size, feeds.ravel()),
        "depth": records["depth"],
        "continues": (records["page"] + 1) * size < records["length"],
        "click_ranks": ranks,
        "click_positions": ranks,
        "click_events": pa.ListArray.from_arrays(offsets, np.ones(liked.sum(), np.uint8)),
    }
    types = dict.fromkeys(VIDEO_COLUMNS, str) | {"video_duration": float}
    items = pd.read_csv(
        next(data.glob("video_features_basic_*")), dtype=types, index_col="video_id"
    )
    items = items[VIDEO_COLUMNS].reindex(videos[order]).reset_index(names="item_id")
    items = items.astype({"item_id": str}).reset_index(names="item_index")
    items["tag"] = items["tag"].str.replace(",.*", "", regex=True)
    splits = np.searchsorted(cuts, records["start"], "right")
    write(out, pa.table(sessions), splits, pa.Table.from_pandas(items))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "data", Path(sys.argv[2]))
