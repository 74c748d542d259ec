import pytest

from browseflow.schemas.errors import InputError
from tests.pipelines.logs import HOUR, START, records, table

HEADER = "user_id timestamp item_id click"


def visits(count, users, apart=HOUR):
    """Visits of three rows, which are two records at a feed size of two."""
    rows = ((i % users, START + i * apart + j, j, 0) for i in range(count) for j in range(3))
    return table(HEADER, *rows)


def test_a_split_by_time_keeps_visits_whole(make):
    dataset = make(visits(300, 7), feed_size=2)
    assert dataset.manifest.split_by == "time"
    assert dataset.manifest.records == {"train": 480, "validation": 60, "test": 60}
    built, cuts = records(dataset), dataset.manifest.split_cuts
    for name, record in built.items():
        passed = sum(built[name.removesuffix("#1")]["timestamp"] >= cut for cut in cuts)
        assert record["split"] == ("train", "validation", "test")[passed]


@pytest.mark.parametrize(
    ("log", "asked", "by", "reason"),
    [
        (visits(300, 50), "user", "user", "as asked"),
        (visits(50, 50, apart=60), None, "user", "cut short 100%"),
        (visits(50, 50, apart=0), None, "user", "same time"),
        (visits(50, 50, apart=60), "time", "time", "although"),
        (visits(50, 2), "user", "visit", "too few users"),
    ],
)
def test_the_build_says_which_split_it_made_and_why(make, log, asked, by, reason):
    dataset = make(log, split_by=asked)
    assert dataset.manifest.split_by == by
    assert reason in dataset.manifest.split_reason
    counts = dataset.manifest.records
    assert counts["train"] == 8 * counts["validation"] == 8 * counts["test"]
    if by == "user":
        assert len({(r["user_id"], r["split"]) for r in records(dataset).values()}) == 50


def test_a_split_by_time_needs_times(make):
    log = table("session_id item_id click", *((i, "x", 0) for i in range(20)))
    with pytest.raises(InputError, match="the log has no times"):
        make(log, rows="seen", split_by="time")
