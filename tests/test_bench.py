import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from browseflow import bench as bench_module
from browseflow import bench_store
from browseflow.bench import bench
from browseflow.evaluation import evaluate
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.standings import standings
from browseflow.models.resample import Resample
from browseflow.models.simulator import Fitting
from browseflow.schemas.errors import InputError
from browseflow.synthetic import build_synthetic
from tests.made_samples import random_dataset, sample_rows

PAGE = Path(__file__).parents[1] / "docs/benchmarking.md"
PICKY = """
class Picky(RankRates):
    def fit(self, dataset, fitting):
        from browseflow.schemas.errors import InputError
        raise InputError("It needs real tails.")
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return random_dataset(tmp_path_factory.mktemp("data"))


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The manual's simulator, saved as the manual says."""
    source = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "mine.py").write_text(source + PICKY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None)


@pytest.fixture
def computed(monkeypatch):
    """The (model, seed) pairs that are scored from now on. Drawing the report is left out."""
    pairs, compute = [], bench_store._compute

    def counting(model, dataset, fitting, *rest):
        pairs.append((model, fitting.seed))
        return compute(model, dataset, fitting, *rest)

    monkeypatch.setattr(bench_store, "_compute", counting)
    monkeypatch.setattr(bench_module, "write_report", lambda *_: None)
    return pairs


def test_a_table_of_own_models_files_and_refusals(dataset, mine, computed):
    oracle = pa.concat_tables([dataset.sessions("test")] * 2)
    samples = {"oracle": oracle, "noise": pa.Table.from_pylist(sample_rows(dataset))}
    bench(dataset, ["mine:RankRates", "mine:Picky"], out="out", samples=samples, seeds=2)
    results = json.loads(Path("out/results.json").read_bytes())
    models = results["models"]
    assert set(models) == {"oracle", "noise", "mine:RankRates", "resample"}
    assert results["skipped"] == {"mine:Picky": "It needs real tails."}
    assert (results["best"]["energy_score"], results["tied_with_best"]["energy_score"]) == (
        "oracle",
        [],
    )
    assert "It needs real tails." in Path("out/results.md").read_text(encoding="utf-8")

    runs = sorted(Path("out/models/resample").glob("*/run"))
    alone = [
        evaluate(run, seed=seed).metrics["energy_score"].value for seed, run in enumerate(runs)
    ]
    assert models["resample"]["by_seed"]["energy_score"] == alone
    assert models["resample"]["minus_best"]["energy_score"]["value"] == pytest.approx(
        np.mean(alone)
    )
    own = models["mine:RankRates"]["metrics"]["energy_score"]
    assert own["low"] < np.mean(alone) < own["high"]


def test_only_what_is_missing_or_changed_is_done_again(dataset, mine, computed, monkeypatch):
    def redone(on=dataset, **options):
        computed.clear()
        bench(on, ["mine:RankRates"], out="out", **options)
        return computed

    both = [("mine:RankRates", 0), ("resample", 0)]
    assert redone() == both
    first = Path("out/results.json").read_bytes()
    assert redone() == []
    assert Path("out/results.json").read_bytes() == first
    assert redone(seeds=2) == [("mine:RankRates", 1), ("resample", 1)]
    shutil.rmtree("out/models/resample")
    assert redone() == both[1:]
    mine.write_text(mine.read_text() + "# edited\n")
    assert redone() == both[:1]
    assert redone(max_minutes=1) == both
    assert redone(random_dataset(Path("other"), seed=1)) == both
    monkeypatch.setattr(Resample, "fit", None)  # from here on, its run must be reused
    for change in {"k": 4}, {"records": 9}, {"split": "validation"}, {"distance": "positions"}:
        assert redone(**change) == both


def test_calls_side_by_side_share_the_work(dataset, computed, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(bench, dataset, ["resample"], out=tmp_path, seeds=3) for _ in "ab"]
    assert calls[0].result().to_json() == calls[1].result().to_json()
    assert sorted(computed) == [("resample", seed) for seed in range(3)]


def test_synthetic_data_adds_the_true_distribution(tmp_path, computed):
    dataset = build_synthetic("taobao", 3000, tmp_path / "data")
    results = bench(dataset, ["resample"], out=tmp_path / "out", k=16).to_json()
    closed = {name: row["gap_closed"] for name, row in results["models"].items()}
    assert closed == {"resample": 0, "true distribution": 1}
    assert results["synthetic"]
    assert results["best"] == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["ubn"]}, "no model 'ubn'"),
        ({"models": ["absent:Model"]}, "Cannot import"),
        ({"split": "dev"}, "no records in split 'dev'"),
        ({"k": 1}, "2 to 1024"),
        ({"records": 0}, "1 or more"),
        ({"distance": "ranks"}, "'slots' or 'positions'"),
        ({"samples": {"resample": "file.csv"}}, "names a model"),
        ({"samples": {"theirs": "absent.csv"}}, "No such file"),
    ],
)
def test_a_wrong_call_fails_before_any_training(dataset, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        bench(dataset, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(dataset, tmp_path):
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(InputError, match="not a benchmark's"):
        bench(dataset, ["resample"], out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_bench_command(cli, dataset, mine, tmp_path):
    options = ["--model", "mine:RankRates", "--out", "out", "--figure", "scores=scores.png"]
    done = cli("bf", "bench", dataset.folder, *options)
    assert done.returncode == 0, done.stderr
    assert re.search(r"mine:RankRates +\* 0\.\d{5}", done.stdout)
    assert "mine:RankRates" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (tmp_path / "scores.png").read_bytes().startswith(b"\x89PNG")


def test_rounding_noise_names_no_best(dataset):
    simulator = Resample()
    simulator.fit(dataset, Fitting())
    scores = evaluate(simulator, dataset, k=2)
    rows = {
        name: replace(scores, metrics=scores.metrics | {"depth_log_loss": Estimate(loss)})
        for name, loss in (("exact", 0.0), ("rounded", 8e-8))
    }
    assert "depth_log_loss" not in standings(rows)
    assert "energy_score" in standings(rows)
