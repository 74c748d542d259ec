import subprocess
import sys

import pytest
from huggingface_hub import constants

from browseflow.dataset_cards.card import CARD_FILES, write_card
from browseflow.publishing import publish
from browseflow.runs import Run
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError, RuleError
from browseflow.schemas.record import SPLITS
from browseflow.schemas.validation import validate
from browseflow.training import train
from tests.loopback import serving
from tests.made_datasets import sessions, write_dataset
from tests.mock_hub import REPO, TOKEN, MockHub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock Hub, which this process and its children talk to and to nothing else."""
    mock = MockHub()
    with serving(mock) as url:
        switches = ("HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_TELEMETRY")
        environment = dict.fromkeys(switches, "1") | {
            "HF_ENDPOINT": url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        settings = dict.fromkeys(switches, True) | {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hf/hub"),
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.chdir(tmp_path)
        yield mock


def carded(folder, *arguments, **fields):
    dataset = write_dataset(folder, *arguments, **fields)
    write_card(folder, dataset.manifest)
    return dataset


def test_one_private_commit_holds_the_dataset_and_nothing_else(hub, tmp_path, cli):
    dataset = carded(tmp_path / "data")
    (dataset.folder / ".env").write_text("a secret")
    done = cli("bf-data", "publish", dataset.folder, "--repo", REPO)
    assert (done.returncode, hub.commits, hub.private) == (0, 1, True), done.stderr
    assert set(hub.files) == {
        ".gitattributes",
        "manifest.json",
        *CARD_FILES,
        *dataset.manifest.files,
    }
    everything = b"".join(hub.files.values()) + (done.stdout + done.stderr).encode()
    assert TOKEN.encode() not in everything
    assert str(tmp_path).encode() not in everything


def test_publishing_again_removes_stale_shards_and_can_go_public(hub, tmp_path):
    publish(carded(tmp_path / "first"), REPO)
    assert Dataset.open(REPO).sessions("test").num_rows == 2
    hub.files["NOTES.md"] = b"kept"
    publish(carded(tmp_path / "second", {"train": sessions({})}), REPO, public=True)
    assert (hub.commits, hub.private, hub.files["NOTES.md"]) == (2, False, b"kept")
    assert not [name for name in hub.files if "test" in name]
    assert Dataset.open(REPO).sessions("train").num_rows == 1
    assert validate(REPO).violations == []


def test_load_dataset_reads_what_was_published(hub, tmp_path):
    publish(carded(tmp_path / "data"), REPO)
    script = (
        "import datasets; datasets.config.USE_PARQUET_EXPORT = False\n"
        f"print([datasets.load_dataset({REPO!r}, c).num_rows for c in (None, 'slots', 'items')])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    splits = {"train": 2, "test": 2}
    assert done.stdout.strip() == str([splits, splits, {"train": 5}]), done.stderr


def test_a_model_trains_from_a_hub_id_and_its_run_finds_the_rows_again(hub, tmp_path):
    splits = {name: sessions({}, {"depth": 5}, prefix=name) for name in SPLITS}
    publish(carded(tmp_path / "data", splits), REPO)
    run = train(REPO, "resample", tmp_path / "run")
    assert Run.open(run.folder).open_dataset().sessions("test").equals(splits["test"])


def test_a_fetched_dataset_opens_offline(hub, tmp_path, monkeypatch):
    publish(carded(tmp_path / "data"), REPO)
    Dataset.open(REPO)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Dataset.open(REPO).items.num_rows == 5
    with pytest.raises(InputError, match=r"could not be fetched.*bf-data build"):
        Dataset.open("team/other")


def test_an_unknown_hub_id_says_how_to_build(hub):
    with pytest.raises(InputError, match=r"the Hub has no such dataset.*bf-data build"):
        Dataset.open("team/other")


def test_an_invalid_dataset_is_refused(hub, tmp_path):
    with pytest.raises(RuleError, match="depth_in_feed"):
        publish(carded(tmp_path, {"train": sessions({"depth": 6})}), REPO)
    assert hub.files is None


@pytest.mark.parametrize("name", ["browseflow/taobaobrowse", "me/KuaiRand-Like", "me/ad_serp"])
def test_synthetic_data_is_refused_a_real_name(hub, tmp_path, name):
    with pytest.raises(InputError, match="is synthetic"):
        publish(carded(tmp_path, synthetic=True), name)


def test_a_linked_file_is_not_uploaded(hub, tmp_path):
    dataset = carded(tmp_path / "data")
    (dataset.folder / "plots.svg").unlink()
    (tmp_path / "private.txt").write_text("a secret")
    (dataset.folder / "plots.svg").symlink_to(tmp_path / "private.txt")
    with pytest.raises(InputError, match="leads out of the folder"):
        publish(dataset, REPO)


@pytest.mark.parametrize(
    ("files", "private", "cause"),
    [({"README.md": b""}, False, "Add --public"), ({"data.csv": b""}, True, "not a browseflow")],
)
def test_a_public_or_foreign_repository_is_left_alone(hub, tmp_path, files, private, cause):
    hub.files, hub.private = files, private
    with pytest.raises(InputError, match=cause):
        publish(carded(tmp_path), REPO)
    assert hub.commits == 0


def test_a_wrong_token_gets_the_remedy_and_is_not_shown(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(InputError, match="hf auth login") as refusal:
        publish(carded(tmp_path), REPO)
    assert "hf_wrong" not in str(refusal.value)
