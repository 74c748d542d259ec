import pytest

from tests.pipelines.logs import HOUR, START, impressions, records, seen, table

HEADER = "user_id timestamp item_id click"


def tail(record):
    return record["feed"][record["depth"] :]


def test_a_tail_is_the_users_next_impressions_without_repeats(make):
    built = records(make(impressions(), split_by="user"))
    own = sorted((r for r in built.values() if r["user_id"] == "u3"), key=lambda r: r["timestamp"])
    for index, record in enumerate(own[:-1]):
        later = dict.fromkeys(item for other in own[index + 1 :] for item in seen(other))
        following = [item for item in later if item not in seen(record)][: len(tail(record))]
        assert tail(record)[: len(following)] == following
    assert len({len(record["feed"]) for record in built.values()}) == 1
    for record in built.values():
        assert len({*seen(record), *tail(record)}) == len({*seen(record)}) + len(tail(record))


def test_filler_never_crosses_a_split(make):
    rows = [(f"u{i % 9}", START + i // 2 * HOUR, f"i{i}", 0) for i in range(300)]
    built = records(make(table(HEADER, *rows), split_by="time")).values()
    split_of = {item: record["split"] for record in built for item in seen(record)}
    assert all(split_of[item] == record["split"] for record in built for item in tail(record))


def test_strangers_with_the_same_profile_come_first(make):
    rows = [
        (f"u{user}", START + rank, f"{'ab'[user % 2]}{user}-{rank}", 0, "ab"[user % 2])
        for user in range(200)
        for rank in range(1 + user % 5)
    ]
    built = records(make(table(f"{HEADER} shop", *rows), profile_attributes=["shop"])).values()
    train = [record for record in built if record["split"] == "train"]
    assert all(item[0] == record["profile"]["shop"] for record in train for item in tail(record))
    assert len({tail(record)[0] for record in train}) > 80


def test_filler_ignores_clicks(make):
    log = impressions().to_pandas()
    first, second = records(make(log)), records(make(log.assign(click=1 - log["click"])))
    assert all(first[name]["feed"] == second[name]["feed"] for name in first)


def test_a_lone_visit_repeats_itself(make):
    dataset = make(table(HEADER, *(("a", START + i, item, 0) for i, item in enumerate("xyz"))))
    (record,) = records(dataset).values()
    assert "".join(record["feed"]) == "xyzxyzxyzx"
    assert dataset.manifest.accounting.counts["filler_repeated"] == 7


@pytest.mark.parametrize(("lengths", "size"), [([12] * 98 + [30, 90], 30), ([250], 200)])
def test_the_feed_size_is_the_99th_percentile_of_visit_length(make, lengths, size):
    rows = [(user, START + i, i, 0) for user, length in enumerate(lengths) for i in range(length)]
    assert make(table(HEADER, *rows)).manifest.feed_size == size
