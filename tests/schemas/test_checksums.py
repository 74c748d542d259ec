import numpy as np
import pyarrow as pa
import pytest

from browseflow.schemas.checksums import content_hash, row_digest, splitmix64
from tests.made_datasets import catalogue, sessions

VARIED = [
    {},
    {"timestamp": None},
    {"timestamp": 0},
    {"profile": None},
    {"profile": {"group": None}},
    {"profile": {"group": ""}},
    {"profile": {"group": "é"}},
    {"feed": [1, 0, 2, 3, 4]},
    {"feed": [0, 1, 2, 3, 4, 0]},
    {"history_items": [0]},
    {"history_depths": [0]},
    {"continues": True},
    {"click_ranks": [2, 4], "click_positions": [2, 3]},
]


def test_splitmix64_gives_the_reference_output():
    assert splitmix64(np.zeros(1, np.uint64))[0] == 0xE220A8397B1DCDAF


def test_every_change_to_a_row_changes_its_digest():
    assert len({row_digest(sessions(change)) for change in VARIED}) == len(VARIED)


def test_order_and_shards_change_nothing():
    table = sessions(*VARIED)
    assert row_digest(table.take(np.arange(len(VARIED))[::-1])) == row_digest(table)
    singles = sum(row_digest(table.slice(row, 1)) for row in range(len(VARIED)))
    assert content_hash({"train": singles, "test": 0}) == content_hash({"train": row_digest(table)})
    assert content_hash({"test": singles}) != content_hash({"train": singles})


@pytest.mark.parametrize("other", [{"cost": [1.0, None]}, {"price": [None, 1.0]}])
def test_attributes_count_by_name_and_by_row(other):
    assert row_digest(catalogue(2, price=[1.0, None])) != row_digest(catalogue(2, **other))


def test_the_hash_of_format_1_never_changes():
    items = catalogue(2, price=pa.array([0.5, None]))
    digests = {"train": row_digest(sessions(*VARIED)), "items": row_digest(items)}
    assert content_hash(digests).startswith("3c283181686fc96c3b390ff5c563c592")
