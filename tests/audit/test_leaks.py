import json

import numpy as np
import pyarrow as pa
import pytest

from browseflow.audit.leaks import audit
from browseflow.schemas.ragged import Ragged
from tests.made_datasets import catalogue, sessions, write_dataset

RECORDS, SIZE, ITEMS, KINDS = 3000, 20, 600, 6
NO_CLICKS = {"click_ranks": [], "click_positions": [], "click_events": []}


def toy_dataset(folder, plant=None, profile=True, **fields):
    """Feeds are mostly of the user's favourite kind, and other kinds drive the user away."""
    rng = np.random.default_rng(0)
    favourite = rng.integers(KINDS, size=(RECORDS, 1))
    any_kind = rng.integers(KINDS, size=(RECORDS, SIZE))
    kinds = np.where(rng.random((RECORDS, SIZE)) < 0.8, favourite, any_kind)
    leaves = rng.random((RECORDS, SIZE)) < np.where(kinds == favourite, 0.1, 0.35)
    leaves[:, -1] = True
    depth = leaves.argmax(axis=1) + 1
    if plant == "mismatched filler":
        kinds = np.where(np.arange(SIZE) < depth[:, None], kinds, any_kind)
    feeds = kinds + KINDS * rng.integers(ITEMS // KINDS, size=kinds.shape)
    if plant == "sorted seen items":
        seen = np.arange(SIZE) < depth[:, None]
        feeds = np.where(seen, np.sort(np.where(seen, feeds, ITEMS), axis=1), feeds)
    lengths = depth if plant == "cut feed" else np.full(RECORDS, SIZE)
    changes = [
        NO_CLICKS | {"feed": feed, "depth": seen, "profile": {"group": str(kind * profile)}}
        for feed, seen, kind in zip(
            Ragged.from_padded(feeds, lengths).to_arrow(pa.int32()).to_pylist(),
            depth.tolist(),
            favourite[:, 0].tolist(),
            strict=True,
        )
    ]
    items = catalogue(ITEMS, kind=[str(item % KINDS) for item in range(ITEMS)])
    fields = {"feed_size": SIZE, "tail": "filled"} | fields
    return write_dataset(folder, {"train": sessions(*changes)}, items, **fields)


def test_an_honest_dataset_passes(tmp_path):
    result = audit(toy_dataset(tmp_path))
    assert result.leaks == {}
    assert result.figures["auc_so_far"].value > 0.6
    for key in ("length_gain", "items_below_gain"):
        assert result.figures[key].value == pytest.approx(0, abs=0.01)
    assert result.figures["filler_shift"].value == pytest.approx(0, abs=0.04)


def test_a_feed_cut_at_the_depth_is_caught(tmp_path, cli):
    toy_dataset(tmp_path / "cut", "cut feed", tail="logged")
    done = cli("bf-data", "audit", "cut", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, list(report["leaks"])) == (1, ["length_gain"])
    assert report["metrics"]["auc_with_length"]["value"] > 0.99


@pytest.mark.parametrize("profile", [True, False])
def test_filler_that_matches_the_user_badly_is_caught(tmp_path, profile):
    result = audit(toy_dataset(tmp_path, "mismatched filler", profile))
    assert list(result.leaks) == ["items_below_gain", "filler_shift"]


def test_an_order_that_ends_at_the_depth_is_caught(tmp_path):
    assert "items_below_gain" in audit(toy_dataset(tmp_path, "sorted seen items")).leaks


def test_what_cannot_be_audited_gets_no_clean_verdict(tmp_path):
    assert audit(write_dataset(tmp_path / "tiny")).verdict.startswith("Not audited")
    assert "no depth" in audit(write_dataset(tmp_path / "pages", depth="assumed")).verdict
