import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from browseflow.schemas.errors import InputError
from browseflow.schemas.validation import validate
from browseflow.synthetic import write_log
from tests.pipelines.logs import START, records, table

OUTCOME = ("depth", "continues", "click_ranks", "click_positions", "click_events")


def outcome(record):
    return tuple(record[name] for name in OUTCOME)


def test_a_trace_gives_depth_order_positions_and_events(make):
    # Three pages of four, at positions 0, 10, 20 and so on.
    pages = [("s", "a", START + i // 4 * 100, 10 * i, f"i{i}") for i in range(12)]
    steps = [
        ("scroll", 20),
        ("click", 10),  # a look back
        ("click", 0),
        ("CART", 10),
        ("scroll", 0),
        ("click", 15),  # not on the page
        ("share", 20),
        ("click", 40),  # ahead of the scroll
        ("scroll", 50),
        ("buy", 30),  # back on the first page
    ]
    trace = [("s", START + i, *step) for i, step in enumerate(steps)] + [("t", START, "click", 0)]
    dataset = make(
        table("session_id user_id timestamp position item_id", *pages, ("v", "b", START, 0, "i0")),
        trace=table("session_id timestamp event position", *trace),
        events=["click", "cart", "buy"],
    )
    built = records(dataset)
    assert list(built) == ["s", "s#1"]
    assert outcome(built["s"]) == (4, True, [2, 1, 4], [3, 3, 4], [3, 1, 4])
    assert outcome(built["s#1"]) == (2, False, [1], [1], [1])
    assert built["s#1"]["feed"] == ["i4", "i5", "i6", "i7"]
    assert built["s#1"]["history_items"] == ["i1", "i0", "i3"]
    assert built["s#1"]["timestamp"].timestamp() == START + 100
    manifest = dataset.manifest
    assert (manifest.tail, manifest.positions, manifest.click_order) == (
        "logged",
        "traced",
        "logged",
    )
    assert manifest.accounting.rows_read == 24
    assert manifest.accounting.left_out == {
        "event at a position that was not served": 1,
        "event 'share' not asked for": 1,
        "on a page that was never reached": 5,
        "trace of a session with no pages": 1,
    }


def test_the_depth_is_the_last_row_seen_or_clicked(make):
    rows = [("s", 1, 1, 0), ("s", 2, 0, 0), ("s", 3, 1, 0), ("s", 4, 0, 0)]
    rows += [("t", 1, 1, 0), ("t", 2, 0, 1), ("t", 2, 0, 0), ("t", 3, 0, 0)]
    built = records(
        make(table("session_id position seen click item_id", *((*r, r[1]) for r in rows)))
    )
    assert outcome(built["s"]) == (3, False, [], [], [])
    assert outcome(built["t"]) == (2, False, [2], [2], [1])
    assert [len(built[name]["feed"]) for name in "st"] == [4, 3]


def test_whole_pages_have_an_assumed_depth_and_clicks_in_their_order(make):
    rows = [(7, 1, "w", 1, None), (7, 2, "x", 1, 9), (7, 3, "y", 1, 4), (7, 4, "z", 0, None)]
    dataset = make(table("session_id position item_id click click_time", *rows), rows="served")
    assert outcome(records(dataset)["7"]) == (4, False, [3, 2, 1], [3, 3, 3], [1, 1, 1])
    manifest = dataset.manifest
    assert (manifest.depth, manifest.positions, manifest.click_order) == (
        "assumed",
        "derived",
        "logged",
    )


@pytest.mark.parametrize("with_times", [True, False])
def test_pages_served_on_demand_do_not_give_the_depth_away(make, with_times):
    depths = np.random.default_rng(0).geometric(0.1, 60)
    rows = [
        (visit, rank, rank, rank < depth, 0, START + rank // 10)
        for visit, depth in enumerate(depths)
        for rank in range((depth + 11) // 10 * 10)  # the next page is fetched a little early
    ]
    log = table("session_id position item_id seen click timestamp", *rows)
    log = log if with_times else log.drop_columns("timestamp")
    built = records(make(log)).values()
    assert {len(record["feed"]) for record in built} == {10}
    assert sum(record["depth"] for record in built) == depths.sum()
    assert "feed's length tells" in " ".join(make(log, feed_size=25).manifest.notes)


def test_pages_of_uneven_size_are_cut_where_they_were_served(make):
    rows = [("s", rank, rank, True, 0, START + (rank >= 9)) for rank in range(21)]
    rows += [("t", rank, rank, rank < 3, 0, START) for rank in range(12)]
    built = records(make(table("session_id position item_id seen click timestamp", *rows)))
    assert {name: len(r["feed"]) for name, r in built.items()} == {"s": 9, "s#1": 12, "t": 12}


def test_a_trace_and_a_seen_column_agree_in_any_row_order(make, tmp_path, monkeypatch):
    raw, events = write_log("taobao", 300, tmp_path / "trace", feed_size=20), ["click", "cart"]
    traced = make(raw, "taobao", events=events)
    assert validate(traced).valid
    assert (traced.manifest.feed_size, traced.manifest.synthetic) == (20, True)
    flat = make(
        write_log("custom", 300, tmp_path / "flat", feed_size=20) / "log.csv", events=events
    )

    def shared(record):
        clicks = sorted(zip(record["click_ranks"], record["click_events"], strict=True))
        return record["feed"], record["depth"], record["continues"], clicks

    by_trace, by_seen = ({k: shared(r) for k, r in records(d).items()} for d in (traced, flat))
    assert by_trace == by_seen

    for path in raw / "pages.parquet", raw / "trace.parquet":
        rows = pq.read_table(path)
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))).to_pandas()
        rows["timestamp"] = pa.array(rows["timestamp"]).cast(pa.timestamp("ms")).to_pandas()
        rows.to_csv(path.with_suffix(".csv"), index=False)
        path.unlink()
    monkeypatch.setattr("browseflow.pipelines.sharding.SHARD_BYTES", 200_000)
    assert make(raw, "taobao", events=events).manifest.content_hash == traced.manifest.content_hash


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("s", "a", 1, "x", 1), ("s", "b", 2, "y", 1)], "'s' has more than one user_id"),
        ([("s", "a", 1, "x", 1), ("s", "a", 1, "y", 1)], "another item's session_id and position"),
        ([("s", "a", 1, "x", 1), ("s", "a", None, "y", 1)], "'position' is empty.*'s'"),
        ([("s", "a", 1, "x", 1), ("s", "a", 2, "y", 1), ("s#1", "a", 1, "x", 1)], "later page"),
        ([("s", "a", 1, "x", 0)], "No row of the data frame was seen"),
    ],
)
def test_sessions_that_make_no_sense_are_refused(make, rows, message):
    log = table("session_id user_id position item_id seen click", *((*row, 0) for row in rows))
    with pytest.raises(InputError, match=message):
        make(log, feed_size=1)


def test_times_that_change_at_the_depth_do_not_cut_the_feed_there(make):
    rows = [(s, r, r, r < 9 + s, 0, START * (r < 9 + s)) for s in range(5) for r in range(20)]
    log = table("session_id position item_id seen click timestamp", *rows)
    assert {len(record["feed"]) for record in records(make(log)).values()} == {20}
    only_seen = make(log.filter(log["seen"]))
    assert "length gives the depth away" in " ".join(only_seen.manifest.notes)
