import json

import pytest

from browseflow.schemas import hub
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from tests.made_datasets import write_dataset

SHARD = "sessions/train-00000.parquet"


def edit_manifest(folder, **fields):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_missing_file_is_named(tmp_path):
    dataset = write_dataset(tmp_path)
    (tmp_path / SHARD).unlink()
    with pytest.raises(InputError, match=f"{SHARD} is missing"):
        dataset.sessions("train")


def test_a_file_that_changes_after_it_was_read_is_refused(tmp_path):
    dataset = write_dataset(tmp_path)
    assert dataset.sessions("train").num_rows == 2
    (tmp_path / "sessions/test-00000.parquet").replace(tmp_path / SHARD)
    with pytest.raises(InputError, match="does not match its checksum"):
        dataset.sessions("train")


@pytest.mark.parametrize("name", ["items/../../x.parquet", "/items/x.parquet", "items/x.parquet\n"])
def test_a_manifest_cannot_name_a_file_elsewhere(tmp_path, name):
    write_dataset(tmp_path)
    edit_manifest(tmp_path, files={name: ""})
    with pytest.raises(InputError, match="is not a browseflow file"):
        Dataset.open(tmp_path)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    dataset = write_dataset(tmp_path / "data")
    (dataset.folder / SHARD).symlink_to((dataset.folder / SHARD).rename(tmp_path / "elsewhere"))
    with pytest.raises(InputError, match="leads out of the folder"):
        dataset.sessions("train")


def test_a_newer_format_is_refused_by_name(tmp_path):
    write_dataset(tmp_path)
    edit_manifest(tmp_path, format_version=2)
    with pytest.raises(InputError, match="has format 2"):
        Dataset.open(tmp_path)


def test_a_dataset_one_folder_deeper_is_pointed_out(tmp_path):
    write_dataset(tmp_path / "inner")
    with pytest.raises(InputError, match=r"there is one at .*inner"):
        Dataset.open(tmp_path)


def test_a_path_is_never_sought_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(hub, "fetch")
    with pytest.raises(InputError, match="bf-data build"):
        Dataset.open((tmp_path / "browseflow/taobaobrowse").relative_to(tmp_path))
