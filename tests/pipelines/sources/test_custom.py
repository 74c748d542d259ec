import polars as pl
import pytest

from browseflow.schemas.errors import InputError
from browseflow.schemas.validation import validate
from tests.pipelines.logs import HOUR, START, impressions, records, seen, table

LOG = table(
    "user_id timestamp item_id click price dwell",
    ("007", START, "x", 1, 1.5, 9),
    ("7", START, "x", 0, 2.5, 0),
    ("7", START + 1, "y", 0, 2.5, 0),
)


def test_columns_map_to_roles_and_win_over_names(make):
    log = impressions(200)
    renamed = pl.from_arrow(log).rename({"user_id": 'the "user"; --', "click": "seen"})
    renamed = renamed.with_columns(user_id=pl.lit("someone else"))
    mapped = make(renamed, columns={"user_id": 'the "user"; --', "click": "seen"})
    assert mapped.manifest.content_hash == make(log).manifest.content_hash


def test_attributes_come_from_the_log_and_from_side_tables(make):
    items = table("item_id brand weight", ("x", 3, 20), ("x", 3, 20), ("w", 1, 1), ("w", 2, 2))
    dataset = make(
        LOG,
        items=items,
        users=table("user_id <b>age</b>", ("007", 30.5)),
        item_attributes=["price", "brand", "weight:number"],
        profile_attributes=["<b>age</b>"],
    )
    assert validate(dataset).valid
    assert sorted(tuple(row.values())[1:] for row in dataset.items.to_pylist()) == [
        ("x", 1.5, "3", 20.0),
        ("x", 2.5, "3", 20.0),
        ("y", 2.5, None, None),
    ]
    profiles = {record["user_id"]: record["profile"] for record in records(dataset).values()}
    assert profiles == {"007": {"<b>age</b>": 30.5}, "7": {"<b>age</b>": None}}
    counts = dataset.manifest.accounting.counts
    assert (counts["items_not_listed"], counts["users_not_listed"]) == (1, 1)


def test_a_side_table_that_matches_nothing_is_noted(make):
    dataset = make(LOG, users=table("user_id age", ("7.0", 1)), profile_attributes=["age"])
    assert "spelled alike" in " ".join(dataset.manifest.notes)


def test_attributes_can_stand_in_for_item_ids(make):
    dataset = make(LOG.drop_columns("item_id"), item_attributes=["price"])
    assert sorted(dataset.items["price"].to_pylist()) == [1.5, 2.5]
    assert len(set(dataset.items["item_id"].to_pylist()) - {None}) == 2


def test_items_first_seen_in_the_test_split_are_listed_in_no_telling_order(make):
    rows = [(i % 5, START + i * HOUR, f"i{i}", 0) for i in range(300)]
    dataset = make(table("user_id timestamp item_id click", *rows))
    late = {seen(r)[0] for r in records(dataset).values() if r["split"] == "test"}
    assert late == {f"i{i}" for i in range(270, 300)}
    places = [dataset.items["item_id"].to_pylist().index(item) for item in late]
    assert 100 < sum(places) / len(places) < 200


def test_a_visit_without_a_user_shares_no_history(make):
    rows = [("s", "7", START, "x", 1), ("7", None, START + HOUR, "y", 0)]
    built = records(make(table("session_id user_id timestamp item_id click", *rows), rows="seen"))
    assert built["7"]["history_items"] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events": ["buy"]}, "no column 'buy'.*--column buy=NAME"),
        ({"raw": LOG.drop_columns("timestamp")}, "a session_id, or else a user_id and a timestamp"),
        ({"raw": LOG.drop_columns("item_id")}, "an id, or an --item-attribute"),
        ({"raw": "nowhere.csv"}, "No such file or folder: nowhere.csv"),
        ({"columns": {"session_id": "user_id"}}, "--rows seen.*--rows served"),
        ({"columns": {"usr": "user_id"}}, "the roles are"),
        ({"columns": {"seen": "click", "click": "click"}, "rows": "seen"}, "Leave one out"),
        ({"item_attributes": ["click"]}, "is an outcome"),
        ({"item_attributes": ["item_id"]}, "has that column already"),
        ({"items": table("item_id a", ("x", 1))}, "Nothing would be read"),
        (
            {"items": table("item_id a", ("x", 1), ("x", 2)), "item_attributes": ["a"]},
            "lists item_id 'x' more than once",
        ),
        ({"tab": 0}, "--tab does not apply to custom"),
        ({"feed_size": 201}, "from 1 to 200"),
        ({"events": list("abcdefghi")}, "at most 8 events"),
        ({"gap": "30"}, "a number and a unit"),
        ({"memory": "1MB"}, "at least"),
        ({"source": "mine"}, "Unknown source"),
        ({"beam_options": ["--feed-sise=3"]}, "Unknown option --feed-sise"),
    ],
)
def test_mistakes_are_named(make, options, message):
    with pytest.raises(InputError, match=message):
        make(**{"raw": LOG} | options)


def test_polis(make, real_data):
    raw = real_data / "polis" / "votes.csv.gz"
    dataset = make(raw, events=["disagree"], profile_attributes=["conversation"], split_by="user")
    counts = dataset.manifest.accounting.counts
    assert (counts["impressions"], counts["visits"], counts["clicks"]) == (174_371, 7534, 37_420)
    assert validate(dataset).valid


def test_yandex(make, real_data):
    dataset = make(real_data / "yandex/pages.csv.gz", rows="served", profile_attributes=["query"])
    splits = (dataset.sessions(split, ["click_ranks"]) for split in dataset.manifest.records)
    pages = [ranks for split in splits for ranks in split[0].to_pylist()]
    assert (len(pages), sum(map(len, pages))) == (35_064, 42_703)
    assert sum(ranks != sorted(ranks) for ranks in pages) == 3157
    assert validate(dataset).valid


def test_alibaba_feed(make, real_data):
    dataset = make(
        real_data / "alibaba-feed" / "impressions.csv",
        rows="seen",
        columns={"session_id": "request"},
        item_attributes=["predicted_ctr", "price"],
    )
    counts = dataset.manifest.accounting.counts
    assert (counts["impressions"], counts["records"], counts["clicks"]) == (4321, 100, 133)
    assert validate(dataset).valid
