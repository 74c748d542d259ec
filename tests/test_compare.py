import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from browseflow.compare import compare
from browseflow.expectations import across_runs
from browseflow.feeds import export, read_feeds
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.models.simulator import Simulator
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import Accounting
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.table_file import write_table
from browseflow.world.truth import TrueDistribution
from tests.made_datasets import catalogue, sessions, write_dataset


class LikesItemZero(Simulator):
    """Reads down to item 0 and clicks it if it is among the first two."""

    def fit(self, dataset, fitting):
        pass

    def sample(self, contexts, k, rng):
        ids = contexts.items["item_id"].take(contexts.feeds.values).to_numpy()
        rank = (contexts.feeds.columns[ids == "0"] + 1).repeat(k)
        ranks = Ragged.from_lengths(rank[rank <= 2], rank <= 2)
        events = Ragged(np.ones_like(ranks.values), ranks.offsets)
        return Outcomes(rank, np.zeros(len(rank), bool), ranks, ranks, events)


def plain(folder, users=40, **manifest):
    return write_dataset(folder, {"test": sessions(*[{}] * users)}, **manifest)


def backwards(candidates):
    return candidates["position"]


def test_differences_are_b_minus_a_for_one_record(tmp_path):
    result = compare(LikesItemZero(), "logged", backwards, plain(tmp_path)).to_json()
    values = {key: figure["value"] for key, figure in result["differences"].items()}
    assert values == {"clicks": -1, "depth": 4, "zero_click": 1}
    assert result["winners"] == {"clicks": "a", "depth": "b", "zero_click": "a"}
    assert any("model error is not included" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"users": 5}, "needs 30 users"),
        (
            {
                "accounting": Accounting(
                    rows_read=1, rows_kept=1, counts={"records_without_clicks": 0}
                )
            },
            "only sessions with a click",
        ),
    ],
)
def test_a_log_that_cannot_support_a_winner_gets_none(tmp_path, options, reason):
    result = compare(LikesItemZero(), "logged", backwards, plain(tmp_path, **options))
    assert set(result.winners.values()) == {None}
    assert reason in result.notes[0]


@pytest.mark.parametrize("name", ["feeds.csv", "feeds.parquet", "feeds.jsonl"])
def test_the_exported_feeds_are_the_logged_ranking(shop_run, shop, tmp_path, name):
    rows = export(shop)
    write_table([rows.take(np.random.default_rng(0).permutation(len(rows)))], tmp_path / name)
    result = compare(shop_run, "logged", tmp_path / name, k=2)
    assert list(result.differences) == ["clicks", "depth", "zero_click", "click", "cart", "buy"]
    assert all(difference.value == 0 for difference in result.differences.values())
    assert set(result.winners.values()) == {None}
    assert result.outside_training["b"] == result.outside_training["a"]
    assert result.outside_training["b"]["not_served_to_record"] == 0


def test_a_trained_model_and_the_truth_prefer_better_rated_items(shop_run, shop):
    def only(rating):
        rows = export(shop, "train").select(["session_id", "position"])
        ids = shop.items.filter(pc.field("rating") == rating)["item_id"]
        return rows.append_column("item_id", ids.take(np.arange(len(rows)) % len(ids)))

    for model in (shop_run, TrueDistribution.of(shop)):
        result = compare(model, only("1"), only("5"), shop, "train", k=2, records=200)
        assert result.winners["clicks"] == "b"
        assert result.outside_training["b"]["not_served_to_record"] > 0.9


def test_dropping_filler_does_not_shorten_one_side_only(tmp_path):
    dataset = plain(tmp_path, tail="filled")
    rows = export(dataset)
    assert rows["filler"].to_pylist()[:5] == [False] * 4 + [True]
    result = compare(LikesItemZero(), "logged", rows.filter(~pc.field("filler")), dataset)
    assert not any("differ in length" in note for note in result.notes)
    assert result.outside_training["a"]["not_served_to_record"] == 0
    assert compare(LikesItemZero(), rows, rows, dataset).outside_training["a"]["any"] == 0.2


def test_runs_that_disagree_widen_the_interval():
    bootstrap, values = Bootstrap(np.arange(400)), np.random.default_rng(0).normal(0.3, 1, 400)
    alone = across_runs(bootstrap, [values])
    agreeing, disagreeing = (across_runs(bootstrap, [values - d, values + d]) for d in (0, 0.2))
    assert (agreeing.low, agreeing.high) == pytest.approx((alone.low, alone.high))
    assert disagreeing.holds_zero
    assert not alone.holds_zero


def test_the_same_run_twice_is_not_two_opinions(shop_run):
    with pytest.raises(InputError, match="repeats an earlier run"):
        compare([shop_run, shop_run.folder], "logged", "logged")


ITEMS = catalogue(3, item_id=["a", "a", "007"], price=[1.0, 2.0, 3.0], size=["s", "l", None])


def read(**columns):
    rows = pa.table(
        {"session_id": ["s"] * 2, "position": [7, 0], "item_id": ["a", "007"]} | columns
    )
    ranking = read_feeds(rows, pa.chunked_array([["r", "s"]]), ITEMS)
    return ranking.items.take(ranking.feeds.values).drop_columns("item_index").to_pylist()


def test_attributes_left_out_come_from_the_catalogue():
    assert read(price=[2.0, 9.0]) == [
        {"item_id": "007", "price": 9.0, "size": None},
        {"item_id": "a", "price": 2.0, "size": "l"},
    ]
    assert read(item_id=["7", "007"])[1] == {"item_id": "7", "price": None, "size": None}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "Item 'a' was logged with more than one value of 'price'"),
        ({"position": [1, 1]}, "two items at position 1 of 's'"),
        ({"position": [1, None]}, "row with no position"),
        ({"session_id": ["s", "t"]}, "not in this split, such as 't'"),
        (
            {"session_id": ["s"] * 201, "position": range(201), "item_id": ["007"] * 201},
            "at most 200",
        ),
    ],
)
def test_bad_feeds_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read(**columns)


@pytest.mark.parametrize(
    ("ranking", "message"),
    [
        (lambda rows: [1.0], "must score all 200 rows"),
        (lambda rows: np.full(len(rows), np.nan), "no score"),
        (lambda rows: rows[:5], "only one of the rankings"),
    ],
)
def test_bad_ranking_functions_are_refused(tmp_path, ranking, message):
    with pytest.raises(InputError, match=message):
        compare(LikesItemZero(), backwards, ranking, plain(tmp_path))
