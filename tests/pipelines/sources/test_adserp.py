import json
import shutil
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

from browseflow.pipelines.build import build
from browseflow.pipelines.options import Options
from browseflow.pipelines.sources import adserp, adserp_files
from browseflow.schemas.errors import InputError
from browseflow.schemas.validation import validate

TRIAL = "p001-b1-t1"
RESULT = '<div class="g x"><a href="https://www.shop.example/a"><h3>A result</h3></a></div>'
# Tops in CSS pixels: 180 and 500 (ads), then from 630: 630, 1200, 1405, 1685, 1965, 2255 (ad).
PAGE = f"""<html><body><div id="searchform"></div><div id="rcnt">
<div class="a commercial-unit-desktop-top">Ads</div>
<div id="tads"><div data-text-ad="1">
  <a href="https://www.googleadservices.com/x"></a><a href="https://ads.example/">Ad</a></div></div>
<div id="Odp5De">Shops nearby</div>
<div id="rso">
  <div id="rhs"><a>Rail</a></div>
  <div><script>hidden()</script><style>a {{}}</style></div>
  {RESULT.replace("g x", "g")}
  <div><p class="related-question-pair">Why?</p>{RESULT}</div>
  <div>{RESULT}{RESULT}</div>
  <div>Images</div>
</div>
<div id="bottomads"><div data-text-ad="1">Ad</div></div></div></body></html>"""
TOPS = [180, 500, 630, 1200, 1405, 1685, 1965, 2255]


def box(top, height):
    return {"location": {"x": 162, "y": top * 0.9}, "size": {"height": height * 0.9, "width": 540}}


def write_trial(raw, *events, name=TRIAL, native=((500, 100), (2255, 100))):
    """`events` are the mouse log's rows without their time."""
    rows = enumerate(("0,0,load,/", *events), 1_700_000_000_000)
    boxes = {"dd_top": [box(180, 300)], "native_ad": [box(*ad) for ad in native], "dd_right": []}
    contents = {
        ".csv": "timestamp,xpos,ypos,event,xpath\n" + "".join(f"{t},{row}\n" for t, row in rows),
        ".html": PAGE,
        ".json": json.dumps(boxes),
        ".xml": "<data><document>1403x2750</document></data>",
    }
    for kind, text in contents.items():
        path = raw / adserp_files.FOLDERS[kind] / f"{name}{kind}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return raw


def read(raw):
    log = adserp.read(raw, Options())
    return log.rows.parts[0].table.to_pydict(), log.accounting


def clicks(rows):
    """(rank, reach) in click order."""
    found = zip(rows["click_time"], rows["position"], rows["reach"], strict=True)
    return [click[1:] for click in sorted(each for each in found if each[0] is not None)]


def test_the_real_trials_match_what_is_expected(real_data, tmp_path):
    dataset = build("adserp", real_data / "adserp", tmp_path / "out")
    expected = json.loads((real_data / "adserp/expected.json").read_text())
    table = pa.concat_tables(map(dataset.sessions, dataset.manifest.records))
    assert {
        row["session_id"]: [len(row["feed"]), row["depth"], row["click_ranks"]]
        for row in table.to_pylist()
    } == {name: list(trial.values())[:3] for name, trial in expected.items()}
    rail = sum(trial["rail_clicks"] for trial in expected.values())
    assert dataset.manifest.accounting.left_out == {"click in the right rail": rail}
    assert {profile["pref_website"] for profile in table["profile"].to_pylist()} <= {
        "Amazon",
        "Other",
        "eBay",
    }
    assert validate(dataset).violations == []


def test_a_page_is_laid_out_by_the_rule(tmp_path):
    rows, _ = read(write_trial(tmp_path))
    kinds = ["local pack", "organic", "questions", "organic", "widget"]
    assert rows["kind"] == ["carousel", "text ad", *kinds, "text ad"]
    assert rows["top"] == TOPS
    assert rows["site"][:4] == [None, "ads.example", None, "shop.example"]


@pytest.mark.parametrize(
    ("events", "depth"),
    [
        ((), 3),
        (("0,81,scroll,/",), 3),
        (("0,82,scroll,/", "0,0,scroll,/"), 4),
        (("300,1100,mouseover,//*[@id='rso']/div[3]/p",), 5),
    ],
)
def test_an_item_is_seen_in_view_or_under_the_pointer(tmp_path, events, depth):
    assert sum(read(write_trial(tmp_path, *events))[0]["seen"]) == depth


def test_clicks_are_resolved_placed_or_counted(tmp_path):
    events = [
        "300,1210,mousedown,//*[@id='rso']/div[2]/a/h3",
        "0,900,scroll,/",
        "300,1210,click,//*[@id='rso']/div[2]/a/h3",
        "300,200,click,/html/body/div[2]/div[1]",
        "300,1210,click,//*[@id='rso']/div[2]/a",
        "300,1700,click,//*[@id='gone']/a",
        "1000,300,click,//*[@id='rhs']/a",
        "1000,300,click,//*[@id='gone']/a",
        "300,40,click,//*[@id='searchform']",
        "300,2700,click,//*[count(//*) > 0]",
    ]
    rows, accounting = read(write_trial(tmp_path, *events))
    assert clicks(rows) == [(4, 4), (1, 7), (6, 7)]
    assert accounting.left_out == {"click in the right rail": 2, "click outside the feed": 2}
    assert (accounting.rows_read, accounting.rows_kept) == (11, 7)
    assert accounting.counts["clicks_placed_by_y"] == 1


def test_a_page_that_disagrees_with_its_ad_boxes_is_cut_into_slots(tmp_path):
    click = "300,700,click,//*[@id='Odp5De']"
    rows, accounting = read(write_trial(tmp_path, click, native=[(2255, 100)]))
    assert rows["top"] == [180, *range(510, 2100, 170), 2255]
    assert clicks(rows) == [(3, 5)]
    assert accounting.counts["pages_cut_into_slots"] == 1


def test_zips_and_deeper_folders_give_the_same_rows(tmp_path):
    raw = write_trial(tmp_path / "deep/AdSERP/data", "300,200,click,//*[@id='Odp5De']")
    (tmp_path / "zips").mkdir()
    for folder in raw.iterdir():
        archive = shutil.make_archive(tmp_path / "zips" / folder.name, "zip", raw, folder.name)
        with zipfile.ZipFile(archive, "a") as file:
            file.writestr(f"__MACOSX/{folder.name}/{TRIAL}.csv", "\0")
    (raw / "fixation-data").mkdir()
    (raw / f"fixation-data/{TRIAL}.csv").write_text("timestamp,FPOGX\n")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/data").symlink_to(raw)
    whole = Path(shutil.make_archive(tmp_path / "whole", "zip", raw))
    assert read(whole) == read(tmp_path / "linked") == read(raw)
    assert read(tmp_path / "zips") == read(tmp_path / "deep") == read(tmp_path)


def test_a_trial_that_lacks_a_file_is_counted(tmp_path):
    write_trial(write_trial(tmp_path), name="p002-b1-t1")
    (tmp_path / f"serps/{TRIAL}.html").unlink()
    log = adserp.read(tmp_path, Options())
    assert log.accounting.left_out["trial missing from serps"] == 1
    assert "1 of 2 trials are left out" in log.notes[0]


@pytest.mark.parametrize("kind", adserp_files.FOLDERS)
def test_a_missing_or_damaged_file_is_named(tmp_path, kind):
    (path,) = write_trial(tmp_path).glob(f"*/*{kind}")
    path.write_text("" if kind == ".html" else path.read_text()[:-20])
    with pytest.raises(InputError, match=path.name):
        read(tmp_path)
    path.unlink()
    with pytest.raises(InputError, match=f"no folder or zip of AdSERP's {path.parent.name}"):
        read(tmp_path)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(adserp_files, "MAX_FILE_BYTES", 500)
    with pytest.raises(InputError, match="html is over the limit"):
        read(write_trial(tmp_path))
