import pytest

from browseflow.schemas.errors import InputError
from browseflow.schemas.validation import validate
from tests.pipelines.logs import records

ADS = {
    "raw_sample.csv": "user_id,time_stamp,adgroup_id,pid,noclk,clk\n"
    "1,1494137644,7,430548_1007,0,1\n2,1494137644,8,430539_1007,1,0\n",
    "ad_feature.csv": "adgroup_id,cate_id,campaign_id,customer,brand,price\n7,1,2,3,NULL,1e8\n",
    "user_profile.csv": "userid,cms_segid,cms_group_id,final_gender_code,age_level,pvalue_level,"
    "shopping_level,occupation,new_user_class_level \n1,0,5,2,5,,3,0,3\n",
    "behavior_log.csv": "never,read\n",
}
PAGES = "session_id,user_id,timestamp,position,item_id\ns,a,2024-01-01,1,x\n"
TRACE = "session_id,timestamp,event,position\ns,2024-01-01,scroll,1\n"


def folder(tmp_path, files):
    for name, content in files.items():
        (path := tmp_path / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return tmp_path / "raw"


def test_display_ads(make, tmp_path):
    dataset = make(folder(tmp_path, ADS), "taobao")
    profiles = {record["user_id"]: record["profile"] for record in records(dataset).values()}
    assert [profiles["1"][name] for name in ("new_user_class_level", "pvalue_level")] == ["3", None]
    assert (profiles["2"]["pid"], profiles["2"]["age_level"]) == ("430539_1007", None)
    ad = next(row for row in dataset.items.to_pylist() if row["item_id"] == "7")
    assert (ad["brand"], ad["price"]) == (None, 1e8)
    assert "no scrolling" in dataset.manifest.notes[0]


def test_a_trace_in_shards_with_its_own_attributes(make, tmp_path):
    files = {"pages/part-0.csv": PAGES, "trace-001.csv": TRACE, "items.csv": "item_id,a,b\nx,1,1.5"}
    dataset = make(folder(tmp_path, files), "taobao")
    assert dataset.manifest.layout == "scroll trace"
    assert dataset.items.to_pylist() == [{"item_index": 0, "item_id": "x", "a": "1", "b": 1.5}]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"raw_sample.csv": "user,adgroup_id,pid,clk\n1,7,p,0\n"}, "no column 'time_stamp'"),
        ({"pages.csv": PAGES}, "no `trace`"),
        ({"pages.csv": PAGES, "pages.tsv": PAGES, "trace.csv": TRACE}, "the same table"),
        ({"pages.csv": PAGES, **ADS}, "has both"),
        ({"other.csv": PAGES}, "has neither"),
        ({}, "(?s)tianchi.*bf-data build taobao --synthetic"),
    ],
)
def test_a_wrong_folder_is_explained(make, tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        make(folder(tmp_path, files), "taobao")


def test_the_real_sample(make, real_data):
    dataset = make(real_data / "taobao-ads", "taobao")
    counts = dataset.manifest.accounting.counts
    assert (counts["impressions"], counts["clicks"]) == (60, 1)
    assert validate(dataset).valid
