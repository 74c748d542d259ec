import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

from browseflow.evaluation import evaluate, evaluate_samples
from browseflow.models import optimiser
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.features.records import Records
from browseflow.runs import Run
from browseflow.sampling import sample
from browseflow.schemas.errors import InputError
from browseflow.table_file import write_table
from browseflow.training import train
from tests.made_datasets import catalogue, sessions, write_dataset


@pytest.fixture
def tiny(tmp_path):
    splits = {name: sessions(*[{}] * 20, prefix=name) for name in ("train", "validation", "test")}
    return write_dataset(tmp_path / "tiny", splits)


def test_an_interrupted_training_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch, capsys):
    whole = train(tiny, out=tmp_path / "whole", max_epochs=20)
    save = optimiser.Trainer.save

    def save_and_die(trainer, path):
        save(trainer, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(optimiser.Trainer, "save", save_and_die)
        train(tiny, out=tmp_path / "cut", max_epochs=20)
    with pytest.raises(InputError, match="No finished run"):
        Run.open(tmp_path / "cut")
    resumed = train(tiny, out=tmp_path / "cut", max_epochs=20)
    assert "Resuming after round 1" in capsys.readouterr().err
    assert resumed.record.files == whole.record.files


def test_a_finished_run_and_other_files_are_kept(tiny, tmp_path):
    out = tmp_path / "run"
    train(tiny, "resample", out)
    with pytest.raises(InputError, match="--overwrite"):
        train(tiny, "resample", out)
    with pytest.raises(InputError, match="Bad setting 'depth'"):
        train(tiny, "ubm", out, overwrite=True, settings={"depth": 3})
    assert Run.open(out).record.model == "resample"
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        train(tiny, "resample", out, overwrite=True)
    (out / "notes.txt").unlink()
    assert train(tiny, "ubm", out, overwrite=True, max_epochs=1).record.model == "ubm"


def test_a_run_knows_its_rows(tiny, tmp_path):
    run = train(tiny, "resample", tmp_path / "run")
    leaky = {"train": sessions({}, prefix="x"), "test": sessions({}, {}, prefix="train")}
    shutil.rmtree(tiny.folder)
    other = write_dataset(tiny.folder, leaky)
    with pytest.raises(InputError, match="now holds other rows"):
        run.open_dataset()
    with pytest.raises(InputError, match="2 records in the test split"):
        run.open_dataset(other.folder)
    assert run.open_dataset(other.folder, "train").manifest == other.manifest
    with pytest.raises(InputError, match="another kind of log"):
        run.open_dataset(write_dataset(tmp_path / "carts", events=["cart"]))


def test_a_run_moves_with_its_dataset(tiny, tmp_path):
    train(tiny, "resample", tmp_path / "run")
    for name in ("tiny", "run"):
        shutil.move(tmp_path / name, tmp_path / "moved" / name)
    assert Run.open(tmp_path / "moved/run").open_dataset().manifest == tiny.manifest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "has format 2"),
        ({"model": "os:system"}, "this release lacks"),
        ({"files": {"outcomes.safetensors": "0"}}, "missing or damaged"),
    ],
)
def test_a_strange_run_is_refused(tiny, tmp_path, change, message):
    path = train(tiny, "resample", tmp_path / "run").folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Run.open(tmp_path / "run")


def test_an_unusable_device_is_named(tiny, tmp_path):
    with pytest.raises(InputError, match="abacus"):
        train(tiny, out=tmp_path / "run", device="abacus")


def test_one_record_without_clicks_is_enough_to_train(tmp_path):
    silent = dict.fromkeys(("click_ranks", "click_positions", "click_events"), ())
    dataset = write_dataset(tmp_path / "one", {"train": sessions(silent)})
    run = train(dataset, out=tmp_path / "run", max_epochs=40)
    assert evaluate(run, split="train").metrics["count_w1"].value < 0.2


def test_features_hold_neither_filler_nor_the_records_own_clicks(tmp_path):
    def rates(first_record):
        table = sessions(first_record, *[{}] * 30)
        folder = tmp_path / str(len(first_record))
        dataset = write_dataset(folder, {"train": table}, catalogue(), tail="filled")
        featurizer, items = Featurizer.fit(dataset)
        assert featurizer.vocabulary.items[0].values == ["0", "1", "2", "3"]
        records = Records.encode(featurizer.vocabulary, table, "session_id")
        return featurizer.batch(items, records, "cpu").feed.numbers.view(31, 5, -1), records.fold

    (before, fold), (after, _) = rates({}), rates({"click_ranks": [1, 4]})
    assert (before[0] == after[0]).all()
    assert (before[fold != fold[0]] != after[fold != fold[0]]).any()


@pytest.mark.parametrize("name", ["samples.parquet", "samples.jsonl", "it's [a] *.csv.gz"])
def test_a_samples_file_scores_as_its_run_does(shop_run, shop, tmp_path, name):
    write_table([sample(shop_run, k=4)], tmp_path / name)
    from_file = evaluate_samples(shop, tmp_path / name).metrics
    from_run = evaluate(shop_run, k=4).metrics
    for key in ("energy_score", "count_w1", "continue_gap"):
        assert from_file[key].value == pytest.approx(from_run[key].value)


def test_an_output_file_replaces_only_its_own_kind(tmp_path):
    path, table = tmp_path / "out.csv", pa.table({"session_id": ["a"], "depth": np.array([1])})
    path.write_text("user,item\n1,2\n")
    with pytest.raises(InputError, match="holds something else"):
        write_table([table], path)
    path.unlink()
    assert [write_table([table], path), write_table([table, table], path)] == [1, 2]
    with pytest.raises(InputError, match="formula"):
        write_table([table.set_column(0, "session_id", [["=1+1"]])], path)
    assert path.read_text() == "session_id,depth\na,1\na,1\n"
    assert [file.name for file in tmp_path.iterdir()] == ["out.csv"]
