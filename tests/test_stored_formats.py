"""What an earlier release stored must open whole. Never rebuild these fixtures."""

import json
from pathlib import Path

import numpy as np
import pytest

from browseflow.evaluation import evaluate
from browseflow.models.registry import simulator_class
from browseflow.models.simulator import Contexts
from browseflow.runs import Run
from browseflow.schemas.validation import validate

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())


def test_the_dataset_is_valid():
    assert not validate(FORMAT_1 / "dataset").violations


def test_the_run_believes_what_it_did():
    run = Run.open(FORMAT_1 / "run")
    dataset = run.open_dataset()
    beliefs = run.simulator.probabilities(Contexts.of(dataset.sessions("test")[:4], dataset.items))
    for name, stored in EXPECTED["probabilities"].items():
        assert getattr(beliefs, name) == pytest.approx(np.array(stored), abs=1e-4)
    assert evaluate(run, k=2).metrics["energy_score"].value > 0


@pytest.mark.parametrize("model", EXPECTED["weights"])
def test_stored_weights_still_fit_each_network(model):
    network = simulator_class(model).network_class
    featurizer = Run.open(FORMAT_1 / "run").simulator.featurizer
    weights = network(featurizer, network.defaults).state_dict()
    assert {name: "x".join(map(str, w.shape)) for name, w in weights.items()} == EXPECTED[
        "weights"
    ][model]
