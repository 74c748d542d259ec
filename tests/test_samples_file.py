import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from browseflow import samples_file
from browseflow.evaluation import evaluate_samples
from browseflow.pipelines import formats
from browseflow.schemas.errors import InputError
from browseflow.schemas.record import OUTCOME_SCHEMA
from tests.made_samples import random_dataset, sample_rows
from tests.metrics import brute_force

table = pa.Table.from_pylist


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return random_dataset(tmp_path_factory.mktemp("dataset"), events=("click", "cart"))


@pytest.fixture
def rows(dataset):
    return sample_rows(dataset)


def figures(result):
    return result.to_table().drop_columns(["event", "metric"]).to_pandas().to_numpy()


def assert_same(first, second):
    np.testing.assert_allclose(figures(first), figures(second), atol=1e-12)


def without(rows, *columns):
    return table(rows).drop_columns(list(columns))


def test_shuffled_rows_of_unequal_number_reach_their_sessions(dataset, rows, monkeypatch):
    monkeypatch.setattr(samples_file, "_BUCKET_RECORDS", 16)
    monkeypatch.setattr(formats, "BATCH_ROWS", 50)
    rows = (
        np.random.default_rng(0).permutation(rows + sample_rows(dataset, 3, seed=2)[::2]).tolist()
    )
    result = evaluate_samples(dataset, table(rows))
    scores = [
        brute_force.energy(
            y, [x for x in rows if x["session_id"] == y["session_id"]], 5, brute_force.slots, 0.5
        )
        for y in dataset.sessions("test").to_pylist()
    ]
    assert result.metrics["energy_score"].value == pytest.approx(np.mean(scores))
    assert (result.k, result.k_max, result.scope.users) == (5, 6, 20)


def test_every_format_gives_the_same_scores(dataset, rows, tmp_path):
    pq.write_table(table(rows), tmp_path / "s.parquet")
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pd.DataFrame(rows).to_csv(tmp_path / "s.csv", index=False)
    pd.DataFrame(rows).rename(columns=str.upper).to_csv(tmp_path / "s.csv.gz", sep=";")
    expected = evaluate_samples(dataset, table(rows))
    for source in [*tmp_path.iterdir(), pd.DataFrame(rows), pl.DataFrame(rows)]:
        assert_same(evaluate_samples(dataset, source), expected)


def test_optional_columns_have_defaults(dataset, rows):
    for row in rows:
        row["click_positions"] = np.maximum.accumulate(row["click_ranks"]).tolist()
        row["click_events"] = [1] * len(row["click_ranks"])
    expected = evaluate_samples(dataset, table(rows))
    assert_same(
        evaluate_samples(dataset, without(rows, "click_positions", "click_events")), expected
    )
    for row in rows[::2]:
        row.update(click_positions=None, click_events=None, click_ranks=row["click_ranks"] or None)
    assert_same(evaluate_samples(dataset, table(rows)), expected)
    assert not expected.models_events
    assert expected.events["cart"]["count_w1"].value is None
    assert (
        evaluate_samples(dataset, without(rows, "continues")).metrics["continue_gap"].value is None
    )


def test_the_log_itself_scores_perfectly_and_is_called_out_only_when_wrong(dataset, rows):
    logged = dataset.sessions("test").to_pylist()
    perfect = evaluate_samples(dataset, table(logged * 2))
    assert [perfect.metrics[key].value for key in ("energy_score", "exact_match")] == [0, 1]
    assert perfect.notes == evaluate_samples(dataset, table(rows)).notes == []
    assert "barely vary" in evaluate_samples(dataset, table(rows[::4] * 2)).notes[0]


def outcome(depth, ranks, **more):
    return {"depth": depth, "continues": False, "click_ranks": ranks} | more


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"session_id": "train0"}, "unknown sessions"),
        ({"session_id": None}, "session_id is empty"),
        ({"depth": None}, "depth is empty"),
        (outcome(3, [0, 2]), "count from 0"),
        (outcome(3, [1, 4]), "beyond the depth"),
        (outcome(3, [2**40]), "rank is at most its position"),
        (outcome(3, [2, 2]), "at most once"),
        (outcome(6, []), "feed's length"),
        (outcome(2**16 + 1, []), "feed's length"),
        (outcome(3, [1], click_events=[4]), "the dataset's events"),
        (outcome(3, [1], click_positions=[1, 2]), "one length"),
    ],
)
def test_a_bad_row_is_refused_by_number(dataset, rows, change, message):
    rows[9] |= {"click_positions": None, "click_events": None} | change
    with pytest.raises(InputError, match=f"(?s){re.escape(message)}.*row 10: "):
        evaluate_samples(dataset, table(rows))


def test_too_few_or_too_many_samples_are_refused(dataset, rows):
    for kept, message in [
        (rows[8:], "no samples for 2 of the 60 sessions, first 'test0', 'test1'"),
        (rows[::4], "only one sample for 60 of the 60"),
        (rows + rows[:1] * 1021, "at most 1,024 samples"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_samples(dataset, table(kept))


def test_samples_that_the_log_could_not_record_are_scored_with_a_note(tmp_path):
    dataset = random_dataset(tmp_path, click_order="feed")
    rows = sample_rows(dataset)
    out_of_order = sum(row["click_ranks"] != sorted(row["click_ranks"]) for row in rows)
    assert evaluate_samples(dataset, table(rows)).notes[0].startswith(f"{out_of_order} samples")


def test_a_plain_table_of_sessions_scores_like_the_dataset(dataset, rows):
    columns = ["session_id", "user_id", *OUTCOME_SCHEMA.names]
    logged = [row | {"feed_size": 5} for row in dataset.sessions("test", columns).to_pylist()]
    assert_same(
        evaluate_samples(table(logged), table(rows)), evaluate_samples(dataset, table(rows))
    )
    assert evaluate_samples(without(logged, "user_id"), table(rows)).scope.users == 60
    for wrong, message in [
        (table(logged + logged[:1]), "several for 'test0'"),
        (without(logged, "feed_size"), "no column 'feed_size'"),
        (table([row | {"feed_size": 201} for row in logged]), "from 1 to 200"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_samples(wrong, table(rows))
