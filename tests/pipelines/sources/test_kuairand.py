import shutil

import pytest

from browseflow.schemas.errors import InputError
from browseflow.schemas.validation import validate
from tests.pipelines.logs import records, seen

HEADER = "user_id,video_id,hourmin,time_ms,is_click,is_like,tab\n"
FILES = {
    "log_standard_4_08_to_4_21_27k_part1.csv": HEADER + "1,10,900,1650000000000,0,0,1\n",
    "log_standard_4_08_to_4_21_27k_part2.csv": HEADER
    + "1,10,1000,1650000000000,0,1,1\n1,12,900,1650000002000,1,0,1\n1,13,900,1650000003000,1,1,0\n",
    "log_random_4_22_to_5_08_27k.csv": HEADER + "1,11,900,1650000001000,0,0,1\n",
    "video_features_basic_27k.csv": "video_id,author_id,video_type,upload_type,video_duration,"
    'music_type,tag\n10,5,NORMAL,Web,900.0,9.0,"39,2"\n11,6,AD,Web,,,\n',
    "video_features_statistic_27k.csv": "never,read\n",
}


@pytest.fixture
def raw(tmp_path):
    """Unpacked one folder deeper than usual."""
    (data := tmp_path / "raw" / "download" / "KuaiRand-27K" / "data").mkdir(parents=True)
    for name, content in FILES.items():
        (data / name).write_text(content)
    return tmp_path / "raw"


def test_logs_merge_and_quirks_are_read(make, raw):
    dataset = make(raw, "kuairand")
    (record,) = records(dataset).values()
    assert (seen(record), record["click_ranks"]) == (["10", "11", "12"], [1])
    videos = {row["item_id"]: row for row in dataset.items.to_pylist()}
    assert [videos["10"][name] for name in ("tag", "music_type", "video_duration")] == [
        "39",
        "9",
        900,
    ]
    assert videos["11"]["tag"] is videos["12"]["author_id"] is None
    manifest = dataset.manifest
    assert (manifest.layout, manifest.events, manifest.distance) == ("27k", ["like"], "positions")
    assert manifest.accounting.left_out["another tab than 1"] == 1
    assert "user_features_27k.csv was not found" in manifest.notes[0]
    assert len(manifest.inputs) == 4


def test_other_tabs_and_events(make, raw):
    (record,) = records(make(raw, "kuairand", tab=0, events=["like", "click"])).values()
    assert (seen(record), record["click_events"]) == (["13"], [3])
    with pytest.raises(InputError, match="no event 'share'"):
        make(raw, "kuairand", events=["share"])


def test_two_copies_or_versions_are_refused(make, raw):
    (data,) = raw.rglob("data")
    other = shutil.copy(data / "log_random_4_22_to_5_08_27k.csv", data / "log_random_4_22_1k.csv")
    with pytest.raises(InputError, match="mixes KuaiRand versions"):
        make(raw, "kuairand")
    other.rename(raw / "log_random_4_22_to_5_08_27k.csv")
    with pytest.raises(InputError, match="holds a log in both"):
        make(raw, "kuairand")


def test_the_real_sample(make, real_data):
    dataset = make(real_data / "kuairand-pure", "kuairand", gap="1d", split_by="user")
    accounting = dataset.manifest.accounting
    assert (
        accounting.rows_read == 228_329 == accounting.rows_kept + sum(accounting.left_out.values())
    )
    assert (accounting.counts["impressions"], accounting.counts["like_events"]) == (173_008, 3360)
    assert "no scroll depth" in dataset.manifest.notes[0]
    assert validate(dataset).valid
