import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from browseflow.evaluation import evaluate, evaluate_samples
from browseflow.metrics.results import Evaluation
from browseflow.models.resample import Resample
from browseflow.models.simulator import Fitting, Probabilities
from browseflow.sampling import sample
from browseflow.schemas.errors import InputError, RuleError
from browseflow.subset import at_most
from browseflow.training import train
from tests.made_datasets import write_dataset
from tests.made_samples import random_dataset


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return random_dataset(tmp_path_factory.mktemp("data"), events=("click", "cart"), synthetic=True)


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    return train(dataset, "resample", tmp_path_factory.mktemp("runs") / "run", seed=3)


def fitted(dataset, **overrides):
    simulator = type("Mine", (Resample,), overrides)()
    simulator.fit(dataset, Fitting())
    return simulator


def coin_flips(self, contexts, longest=5):
    n = len(contexts)
    return Probabilities(
        np.full((n, 5), 0.5), np.full((n, 5, 2), 0.5), np.full((n, longest + 1), 1 / 6)
    )


def test_a_run_scores_as_its_samples_do(dataset, run):
    direct = evaluate(run.folder, k=5, seed=1).to_json()
    from_rows = evaluate_samples(dataset, sample(run, k=5, seed=1)).to_json()
    assert direct["metrics"] == from_rows["metrics"]
    assert direct["events"] == from_rows["events"]
    assert direct["metrics"] != evaluate(run, k=5, seed=2).to_json()["metrics"]
    expected = {"source": "custom", "layout": "page log", "synthetic": True, "users": 20, "k": 5}
    expected |= {"seeds": [1], "training_seeds": [3], "content_hash": dataset.manifest.content_hash}
    assert {key: direct[key] for key in expected} == expected


def test_skipping_intervals_keeps_the_values(run):
    quick, full = evaluate(run, intervals=False).metrics, evaluate(run).metrics
    assert all((quick[key].value, quick[key].low) == (full[key].value, None) for key in full)


def test_a_cap_keeps_the_same_records_however_they_are_stored(dataset, run, tmp_path):
    reversed_rows = write_dataset(tmp_path, {"test": dataset.sessions("test")[::-1]})
    batches = [
        list(at_most(each, "test", 25).batches("test", 10)) for each in (dataset, reversed_rows)
    ]
    assert [len(batch) for batch in batches[0]] == [10, 10, 5]
    first, second = ({id for b in each for id in b["session_id"].to_pylist()} for each in batches)
    assert first == second
    capped = evaluate(run, records=25)
    from_rows = evaluate_samples(dataset, sample(run), records=25)
    assert capped.scope == from_rows.scope
    np.testing.assert_equal(capped.diagnostics.depths[0], from_rows.diagnostics.depths[0])
    with pytest.raises(InputError, match="cannot be paired"):
        capped - evaluate(run)


def test_the_distance_can_be_chosen(run):
    metrics = evaluate(run, distance="positions").metrics
    assert metrics["energy_score"].value == metrics["energy_score_positions"].value
    assert metrics["energy_score"].value != metrics["energy_score_slots"].value


def test_seeds_are_averaged_and_their_spread_kept(run):
    seeds = [evaluate(run, k=2, seed=seed) for seed in range(3)]
    averaged = Evaluation.average(seeds)
    values = [seed.metrics["energy_score"].value for seed in seeds]
    assert averaged.metrics["energy_score"].value == pytest.approx(np.mean(values))
    assert averaged.spread("energy_score") == pytest.approx(np.std(values, ddof=1))
    assert averaged.seeds == [0, 1, 2]


def test_a_model_without_events_is_said_to_be_so(dataset):
    able = evaluate(fitted(dataset, probabilities=coin_flips), dataset)
    assert able.events["cart"]["perplexity"].value == pytest.approx(2)
    assert able.metrics["depth_log_loss"].value == pytest.approx(np.log(6))
    unable = evaluate(fitted(dataset, probabilities=coin_flips, generates_events=False), dataset)
    assert {estimate.value for estimate in unable.events["cart"].values()} == {None}
    assert "Does not model events" in unable.notes[0]


def test_a_faulty_simulator_is_refused(dataset):
    def always(depth):
        def sample(self, contexts, k, rng):
            drawn = Resample.sample(self, contexts, k, rng)
            return replace(drawn, depth=np.full(len(drawn), depth))

        return fitted(dataset, sample=sample)

    with pytest.raises(RuleError, match="must be integers"):
        evaluate(always(4.5), dataset)
    with pytest.raises(RuleError, match="feed's length, first for session 'test0'"):
        evaluate(always(6), dataset)
    with pytest.raises(RuleError, match="depth probabilities have shape"):
        evaluate(fitted(dataset, probabilities=lambda *given: coin_flips(*given, 9)), dataset)


def test_eval_command(cli, dataset, run, tmp_path):
    done = cli("bf", "eval", run.folder, "-k", 4, "--json", "--report", "report.html")
    assert json.loads(done.stdout) == json.loads(json.dumps(evaluate(run, k=4).to_json()))
    assert "synthetic" in (tmp_path / "report.html").read_text(encoding="utf-8")
    pq.write_table(sample(run, split="validation"), tmp_path / "samples.parquet")
    refused = cli("bf", "eval", dataset.folder, "--samples", "samples.parquet")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "unknown sessions" in refused.stderr
    assert "Traceback" not in refused.stderr
