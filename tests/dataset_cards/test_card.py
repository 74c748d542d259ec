import shlex

import datasets
import mlcroissant
import pyarrow as pa
import pytest
from lxml import etree, html
from markdown_it import MarkdownIt

from browseflow.audit.leaks import audit
from browseflow.dataset_cards.card import add_audit, rebuild_command, write_card
from browseflow.dataset_cards.sources import CREDITS
from tests.audit.test_leaks import toy_dataset
from tests.made_datasets import catalogue, sessions, write_dataset

ODD = "<b>x</b> | *y* [z](https://e.example) `q` _u_ www.e.example 'a'\n# h \x1b[31m"


def card(dataset):
    write_card(dataset.folder, dataset.manifest)
    return (dataset.folder / "README.md").read_text()


def test_load_dataset_gives_each_config_and_a_rebuilds_new_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def load(config=None):
        return datasets.load_dataset(str(tmp_path / "data"), config, cache_dir=tmp_path / "cache")

    for depth in (4, 5):
        card(
            write_dataset(
                tmp_path / "data", {"train": sessions({"depth": depth}), "test": sessions()}
            )
        )
        assert load().num_rows == {"train": 1}
        assert load()["train"][0]["depth"] == load("slots")["train"][0]["slots"][-1] == depth
    assert load("items")["train"].num_rows == 5


@pytest.mark.parametrize("source", CREDITS)
def test_a_card_credits_real_data_and_calls_synthetic_data_synthetic(tmp_path, source):
    real = card(write_dataset(tmp_path, source=source))
    assert "ynthetic" not in real
    assert f"license: {CREDITS[source].licence}" in real
    assert f"bf-data build {source} --raw RAW" in real
    assert "| train | 2 | 8 | 4 | 4.00 | 50.00% | 0.0% | 0.0% |" in real
    world = {"visits": 9, "seed": 3}
    generated = card(write_dataset(tmp_path, source=source, synthetic=True, world=world))
    assert "**This data is synthetic.**" in generated
    assert "doi:" not in generated
    assert "--synthetic 9 --seed 3" in generated
    assert "(synthetic)" in "".join(etree.parse(tmp_path / "plots.svg").getroot().itertext())


def test_the_display_ads_card_says_that_depth_is_no_scroll_depth(tmp_path):
    assert "no scrolling" in card(write_dataset(tmp_path, source="taobao", positions="derived"))


def test_filled_tails_carry_their_audit(tmp_path):
    assert "Leak: the items below" in card(toy_dataset(tmp_path, "mismatched filler"))


@pytest.mark.parametrize("tail", ["filled", "logged"])
def test_only_the_full_audit_calls_a_dataset_clean(tmp_path, tail):
    dataset, path = toy_dataset(tmp_path, tail=tail), tmp_path / "README.md"
    quick = card(dataset)
    assert "No leak" not in quick
    path.write_text(quick.replace("## Limits", "## Origin\n\nOur shop.\n\n## Limits"))
    add_audit(audit(dataset))
    full = path.read_text()
    assert full.count("## Does the context") == full.count("No leak found") == 1
    assert "quick audit" not in full
    assert "Our shop." in full


def test_users_text_stays_text(tmp_path):
    def rendered(name):
        items = catalogue(**{name: list("abcde")})
        fields = {"events": [name], "notes": [name], "options": {"event": [name]}}
        text = card(write_dataset(tmp_path, items=items, **fields)).split("---\n", 2)[2]
        return html.fromstring(MarkdownIt().enable("table").render(text))

    plain, odd = rendered("plain"), rendered(ODD)
    assert [each.tag for each in odd.iter()] == [each.tag for each in plain.iter()]
    assert odd.text_content().count(ODD.partition("\n")[0]) == 4


def test_the_rebuild_command_survives_a_shell(tmp_path):
    manifest = write_dataset(tmp_path, options={"item_attribute": [ODD, "b"], "tab": 1}).manifest
    words = ["--item-attribute", ODD, "--item-attribute", "b", "--tab", "1"]
    assert shlex.split(rebuild_command(manifest))[5:] == words


def test_mlcroissant_accepts_the_metadata_and_reads_the_rows(tmp_path):
    table = sessions({}).drop_columns("profile")
    table = table.add_column(4, "profile", pa.array([{"age (years)": 30.0}]))
    card(write_dataset(tmp_path, {"train": table}, catalogue(**{"unit price": [0.5] * 5})))
    metadata = mlcroissant.Dataset(tmp_path / "croissant.json")
    (session,), (slots,) = map(list, map(metadata.records, ("sessions", "slots")))
    assert session["sessions/click_ranks"] == [2, 3]
    assert list(session["sessions/profile"].values()) == [30.0]
    assert slots["slots/slots"][:6] == [1, 1, 3, 1, 1, 4]
    assert [list(item.values())[2] for item in metadata.records("items")] == [0.5] * 5
