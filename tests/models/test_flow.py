from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

from browseflow.models.flow.sampler import INTERVALS, next_arrival
from browseflow.models.registry import simulator_class
from browseflow.models.simulator import Fitting
from tests.models.distributions import (
    contexts_of,
    dataset_of,
    drawn_from,
    frequencies,
    total_variation,
)
from tests.reference_sampler import interval_loop

FEED = (0, 1, 2)
# Items 1 and 3 go together and shut out item 2; some clicks look back, in either order.
TRUTH = {
    (1, False, ()): 0.15,
    (1, False, ((1, 1),)): 0.05,
    (2, False, ((2, 2),)): 0.15,
    (2, False, ((1, 2),)): 0.10,
    (3, False, ()): 0.15,
    (3, False, ((1, 1), (3, 3))): 0.10,
    (3, False, ((3, 3), (1, 3))): 0.15,
    (3, False, ((1, 3), (3, 3))): 0.05,
    (3, True, ((2, 3),)): 0.10,
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return dataset_of(tmp_path_factory.mktemp("joint"), drawn_from(TRUTH, 8000, FEED), feed_size=3)


def fitted(dataset, name="browseflow", epochs=None):
    simulator = simulator_class(name)()
    simulator.fit(dataset, Fitting(max_epochs=epochs, settings={"learning_rate": 0.01}))
    return simulator


@pytest.fixture(scope="module")
def flow(dataset):
    return fitted(dataset)


def distance_from_truth(simulator, dataset, count=20_000):
    samples = simulator.sample(contexts_of(dataset, FEED), count, np.random.default_rng(0))
    return total_variation(frequencies(samples), TRUTH)


def test_a_trained_flow_recovers_the_joint_distribution(flow, dataset):
    assert distance_from_truth(flow, dataset) < 0.06


def test_a_top_down_model_cannot(dataset):
    assert distance_from_truth(fitted(dataset, "ncm", 2), dataset) > 0.35


@pytest.mark.parametrize(
    ("name", "epochs", "bound"),
    [
        ("dense-ar", 8, 0.05),
        ("sparse-ar", 8, 0.05),
        ("sparse-append", 8, 0.1),
        ("dense-flow", 16, 0.15),
        ("dense-insertion", 8, 0.3),
    ],
)
def test_each_ablation_learns_it_too(dataset, name, epochs, bound):
    assert distance_from_truth(fitted(dataset, name, epochs), dataset, 4000) < bound


def test_one_pass_gives_the_true_click_probabilities(flow, dataset):
    seen, clicked = np.zeros(3), np.zeros(3)
    for (depth, _, clicks), share in TRUTH.items():
        seen[:depth] += share
        clicked[[rank - 1 for rank, _ in clicks]] += share
    beliefs = flow.probabilities(contexts_of(dataset, FEED))
    assert beliefs.click[0] == pytest.approx(clicked / seen, abs=0.04)
    assert beliefs.depth[0] == pytest.approx([0.2, 0.25, 0.45, 0.1], abs=0.02)


@pytest.fixture
def half_trained(dataset):
    """Still spread over many outcomes."""
    return fitted(dataset, epochs=1)


@torch.inference_mode()
def test_the_fast_sampler_agrees_with_the_interval_loop(half_trained, dataset):
    simulator = half_trained
    network, count = simulator.network, 20_000
    encoding = network.encoders(next(simulator.batches(contexts_of(dataset, FEED), 1)))
    candidates, rng = network.reader.candidates(encoding), np.random.default_rng(0)
    fast, literal = (
        frequencies(
            fill(candidates, network.sample_depths(encoding, count, rng), rng).to_outcomes()
        )
        for fill in (network.sample_clicks, lambda *rest: interval_loop(network, *rest))
    )
    cells = [Counter(), Counter()]
    for key in fast | literal:
        common = count * (fast.get(key, 0) + literal.get(key, 0)) >= 20
        for cell, side in zip(cells, (fast, literal), strict=True):
            cell[key if common else "rare"] += round(count * side.get(key, 0))
    assert len(cells[0]) > 15
    assert stats.chi2_contingency([list(cell.values()) for cell in cells]).pvalue > 0.001


def test_the_next_arrival_inverts_the_cumulative_rate():
    rates = torch.zeros(4, INTERVALS)
    rates[:3, 4], rates[:3, 10] = 32.0, 64.0  # masses of 1 and 2, with dead intervals between
    waits, clock = torch.tensor([0.25, 1.5, 3.5, 0.0]), torch.tensor([0, 4.5, 0, 0])
    arrivals = next_arrival(rates, clock, 1 - (-waits).exp())
    assert arrivals.tolist() == pytest.approx([4.25, 10.5, INTERVALS, INTERVALS], abs=1e-4)
