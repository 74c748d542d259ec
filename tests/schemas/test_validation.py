import json
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from browseflow.schemas.manifest import Accounting
from browseflow.schemas.slots import slots_table
from browseflow.schemas.validation import validate
from tests.made_datasets import catalogue, sessions, write_dataset

ONE_EARLIER = {"history_depths": [4], "history_clicks": [2]}
CUTS = [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 2, 1, tzinfo=UTC)]


def train(*changes):
    return {"splits": {"train": sessions(*changes)}}


def two_splits(test):
    return {"splits": {"train": sessions({"user_id": "ann"}), "test": test}}


def with_index(*index):
    return catalogue().set_column(0, "item_index", pa.array(index, pa.int32()))


PLANTED = [
    ("depth_in_feed", train({}, {"depth": 6})),
    ("session_id_unique", two_splits(sessions({}))),
    ("history_is_earlier", train(ONE_EARLIER)),
    ("history_is_earlier", train(*[{"user_id": "ann", **ONE_EARLIER}] * 2)),
    ("pages_follow", train({"depth": 5, "continues": True})),
    ("pages_follow", train({"page": 1})),
    ("feed_size", {"feed_size": 4}),
    ("feed_size", train({}, {"feed": [0, 1, 2, 3]}) | {"tail": "filled"}),
    ("split_by_time", {"split_cuts": CUTS}),
    (
        "split_by_user",
        two_splits(sessions({"user_id": "ann", **ONE_EARLIER}, prefix="t")) | {"split_by": "user"},
    ),
    ("same_columns", two_splits(sessions({}, prefix="t").drop_columns("profile"))),
    ("slots_match", {"slots": lambda table: slots_table(table).take([1, 0])}),
    ("slots_match", {"slots": lambda table: slots_table(table).take([0])}),
    ("slots_match", {"slots": lambda table: slots_table(table).take([0, 1, 1])}),
    ("slots_match", train({}) | {"slots": lambda _: slots_table(sessions({"depth": 5}))}),
    ("slot_columns", {"slots": lambda table: table}),
    ("item_columns", {"items": catalogue(price=[1, 2, 3, 4, 5])}),
    ("item_index", {"items": with_index(0, 1, 2, 4, 3)}),
    ("item_index", {"items": with_index(0, 1, 2, 3, None)}),
    ("items_unique", {"items": catalogue(item_id=list("abcdd"))}),
    ("not_empty", train()),
    ("records", {"records": {"train": 2, "test": 3}}),
    ("users", {"users": 9}),
    ("content_hash", {"content_hash": "0" * 64}),
    ("accounting", {"accounting": Accounting(rows_read=9, rows_kept=5, left_out={"tab": 3})}),
]


def rules(folder):
    return [violation.rule for violation in validate(folder).violations]


def test_a_sound_dataset_is_valid(tmp_path):
    pages = [{"depth": 5, "continues": True}, {"page": 1, **ONE_EARLIER}]
    write_dataset(
        tmp_path, **train(*({"user_id": "ann"} | page for page in pages)), split_cuts=CUTS
    )
    assert rules(tmp_path) == []


@pytest.mark.parametrize(("rule", "fault"), PLANTED)
def test_a_planted_fault_breaks_its_rule_alone(tmp_path, rule, fault):
    write_dataset(tmp_path, **fault)
    assert rules(tmp_path) == [rule]


@pytest.mark.parametrize(
    ("rule", "damage"),
    [
        ("checksums", lambda path: path.unlink()),
        ("checksums", lambda path: path.write_bytes(path.read_bytes()[:-9])),
        ("files_listed", lambda path: shutil.copy(path, path.with_stem("train-00001"))),
        ("card", lambda path: (path.parents[1] / "README.md").write_text("Another card")),
    ],
)
def test_damage_to_the_folder(tmp_path, rule, damage):
    write_dataset(tmp_path)
    damage(tmp_path / "sessions/train-00000.parquet")
    assert rules(tmp_path) == [rule]


def test_the_command_names_a_row_that_was_edited(tmp_path, cli):
    write_dataset(tmp_path / "data", **train({}, {}))
    assert cli("bf-data", "validate", "data").stdout.startswith("Valid: data (custom")
    pq.write_table(sessions({}, {"depth": 9}), tmp_path / "data/sessions/train-00000.parquet")
    done = cli("bf-data", "validate", "data", "--json")
    found = {each["rule"]: each["examples"] for each in json.loads(done.stdout)["violations"]}
    assert done.returncode == 1
    assert list(found) == ["checksums", "depth_in_feed", "content_hash"]
    assert found["depth_in_feed"] == ["s1"]
    assert "Traceback" not in done.stderr
