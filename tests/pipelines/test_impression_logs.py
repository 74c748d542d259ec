from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from browseflow.schemas.errors import InputError
from browseflow.schemas.validation import validate
from tests.pipelines.logs import HOUR, START, impressions, records, seen, table

HEADER = "user_id timestamp item_id click"


def expected_records(rows, gap, size):
    """The design's rules, a row at a time, for a log with no ties in time."""
    by_user = defaultdict(list)
    for user, time, item, click in sorted(rows):
        visits = by_user[user]
        if not visits or time - visits[-1][-1][0] > gap:
            visits.append([])
        visits[-1].append((time, item, click))
    for user, visits in by_user.items():
        clicked, depths, counts = [], [], []
        for visit in visits:
            for page, first in enumerate(range(0, len(visit), size)):
                shown = visit[first : first + size]
                ranks = [rank for rank, row in enumerate(shown, 1) if row[2]]
                yield (
                    f"{user}@{visit[0][0]}000" + f"#{page}" * bool(page),
                    {
                        "user_id": user,
                        "page": page,
                        "seen": [row[1] for row in shown],
                        "continues": first + size < len(visit),
                        "click_ranks": ranks,
                        "click_positions": ranks,
                        "history_items": clicked[-50:],
                        "history_depths": depths[-20:],
                        "history_clicks": counts[-20:],
                    },
                )
                clicked += [shown[rank - 1][1] for rank in ranks]
                depths.append(len(shown))
                counts.append(len(ranks))


def assert_follows_the_rules(make, rows, size):
    expected = dict(expected_records(rows, 60, size))
    built = records(make(table(HEADER, *rows), gap="1m", feed_size=size))
    assert built.keys() == expected.keys()
    for name, record in built.items():
        assert len(record["feed"]) == size
        assert (record | {"seen": seen(record)}).items() >= expected[name].items()


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.integers(0, 20).map(lambda step: START + 30 * step),
            st.sampled_from("wxyz"),
            st.booleans(),
        ),
        min_size=1,
        max_size=30,
        unique_by=lambda row: row[:2],
    ),
    st.integers(1, 4),
)
def test_any_log_is_cut_into_visits_and_pages_by_the_rules(make, rows, size):
    assert_follows_the_rules(make, rows, size)


def test_history_keeps_the_last_50_items_and_20_records(make):
    rows = [("a", START + 10 * i + 100 * (i // 7), f"i{i}", i % 5 > 0) for i in range(150)]
    assert_follows_the_rules(make, rows, 4)


def test_a_records_outcome_changes_none_of_its_own_or_earlier_context(make):
    log = impressions().to_pandas()
    before = records(make(log, split_by="user"))
    own = sorted((r for r in before.values() if r["user_id"] == "u3"), key=lambda r: r["timestamp"])
    changed = own[4]
    since = log["timestamp"] - changed["timestamp"].timestamp()
    rows = (log["user_id"] == "u3") & since.between(0, 10)
    log.loc[rows, "click"] = 1
    after = records(make(log[~(rows & (since == since[rows].max()))], split_by="user"))

    for name in "depth", "click_ranks":
        assert after[changed["session_id"]][name] != changed[name]
    for record in own[:5]:
        for name in "history_items", "history_depths", "history_clicks":
            assert after[record["session_id"]][name] == record[name]
    assert after[own[5]["session_id"]]["history_clicks"] != own[5]["history_clicks"]


def test_row_order_files_formats_and_shards_change_no_record(make, tmp_path, monkeypatch):
    log = impressions()
    log = log.append_column("price", pa.array(np.arange(len(log)) % 3 + 0.5))
    log = log.append_column("device", pa.array(np.arange(len(log)) % 2))
    options = {"item_attributes": ["price"], "profile_attributes": ["device"]}
    whole = make(log, **options)
    assert validate(whole).valid
    assert whole.manifest.accounting.left_out  # so repeats with other attributes are covered

    shuffled = log.take(np.random.default_rng(1).permutation(len(log)))
    (folder := tmp_path / "scattered").mkdir()
    pyarrow.csv.write_csv(shuffled[:500], folder / "a.csv")
    pq.write_table(shuffled[500:1000], folder / "b.parquet", 100)
    shuffled[1000:].to_pandas().to_json(folder / "c.jsonl.gz", orient="records", lines=True)
    monkeypatch.setattr("browseflow.pipelines.sharding.SHARD_BYTES", 8000)
    scattered = make(folder, **options)
    assert len(scattered.files("sessions")) > len(whole.files("sessions"))
    assert scattered.manifest.content_hash == whole.manifest.content_hash
    assert scattered.sessions("train") == whole.sessions("train")
    assert validate(scattered).valid


def test_the_hashes_behind_order_splits_and_filler_are_fixed(make):
    """A change here changes every benchmark dataset."""
    rows = [
        (f"u{i % 13}", START + i // 40 * HOUR, f"i{i * i % 47}", i % 7 == 0) for i in range(400)
    ]
    assert (
        make(table(HEADER, *rows), split_by="user").manifest.content_hash
        == "6fafda057dda2f07978d9d4e0ec6ecbf68ac94353a56a35a4eafdd2d00812048"
    )


def test_repeats_merge_and_every_row_is_accounted_for(make):
    dataset = make(
        table(
            f"{HEADER} buy",
            ("a", START, "x", 1, 0),
            ("a", START, "x", 0, 1),
            ("a", START + 1, "y", 0, 0),
            ("a", START + 2, "x", 0, 1),  # the same item twice in a feed
            ("a", -1_640_000_000, "z", 1, 0),  # 1918
            ("a", None, "z", 1, 0),
            ("NULL", START, "z", 1, 0),
            ("a", START + 3, None, 0, 0),
        ),
        events=["click", "buy"],
    )
    (record,) = records(dataset).values()
    assert seen(record) == ["x", "y", "x"]
    assert (record["click_ranks"], record["click_events"]) == ([1, 3], [3, 2])
    accounting = dataset.manifest.accounting
    assert (accounting.rows_read, accounting.rows_kept) == (8, 3)
    assert accounting.left_out == {
        "no item_id": 1,
        "no time from 1970 to 2099": 2,
        "no user_id": 1,
        "repeat of another row, merged into it": 1,
    }


def test_without_positions_or_times_the_file_gives_the_order(make):
    rows = [("s2", "a", "z", 1), ("s1", "a", "y", 0), ("s2", "a", "x", 0), ("s2", "a", "z", 0)]
    built = records(make(table("session_id user_id item_id click", *rows), rows="seen"))
    assert seen(built["s2"]) == ["z", "x", "z"]
    assert built["s1"]["history_items"] == ["z"]
    assert built["s1"]["timestamp"] is None


def test_visits_in_no_known_order_stay_out_of_the_history(make):
    rows = [(session, "a", 1, "x", 1) for session in "stu"]
    dataset = make(table("session_id user_id position item_id click", *rows), rows="seen")
    assert not any(record["history_depths"] for record in records(dataset).values())
    assert "no order" in " ".join(dataset.manifest.notes)


@pytest.mark.parametrize(
    ("rows", "notes"),
    [
        ([("a", START, "x", 0)], ["no click events", "one user", "depth 1", "validation or test"]),
        ([(f"u{i}", START, "x", 1) for i in range(20)], ["Every record has a click"]),
        ([(f"u{max(i, 9)}", START + i, "x", i % 2) for i in range(20)], ["One user has 50%"]),
    ],
)
def test_a_thin_log_builds_and_says_what_it_cannot_teach(make, rows, notes):
    dataset = make(table(HEADER, *rows))
    assert validate(dataset).valid
    assert all(note in " ".join(dataset.manifest.notes) for note in notes)


def test_a_log_with_no_usable_row_says_why(make):
    with pytest.raises(InputError, match=r"no rows to build from.*1 for no time"):
        make(table(HEADER, ("a", -5, "x", 0)))
