"""UBM and DBN against their definitions, written out a second time with no shared code."""

import itertools

import numpy as np
import pytest
import torch

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.records import Records
from browseflow.models.registry import simulator_class
from browseflow.models.simulator import Fitting
from browseflow.schemas.outcomes import Outcomes
from tests.made_datasets import sessions
from tests.models.distributions import contexts_of, dataset_of, record

ATTRACTION = np.array([0.8, 0.5, 0.25])
SATISFACTION = np.array([0.7, 0.2, 0.5])
GO_ON = np.array([0.9, 0.7, 0.0])
EXAMINATION = {(1, 0): 0.95, (2, 0): 0.6, (2, 1): 0.9, (3, 0): 0.3, (3, 1): 0.5, (3, 2): 0.85}
FEEDS = list(itertools.permutations(range(3)))
PATTERNS = list(itertools.product((0, 1), repeat=3))


def ubm(feed):
    """(depth, clicks) -> probability, on pages that are read to the end."""
    chances = {}
    for pattern in PATTERNS:
        chance, last = 1.0, 0
        for rank, clicked in enumerate(pattern, 1):
            click = ATTRACTION[feed[rank - 1]] * EXAMINATION[rank, last]
            chance, last = chance * (click if clicked else 1 - click), rank if clicked else last
        chances[3, pattern] = chance
    return chances


def dbn(feed, observed, attraction=ATTRACTION, satisfaction=SATISFACTION, go_on=GO_ON):
    """Sums over every setting of the hidden variables."""
    chances = {}
    rates = np.array([attraction[list(feed)], satisfaction[list(feed)], go_on])
    for hidden in itertools.product(PATTERNS, repeat=3):
        attracted, satisfied, goes_on = hidden
        depth = next(
            (r + 1 for r in range(2) if (attracted[r] and satisfied[r]) or not goes_on[r]), 3
        )
        key = (depth if observed else 3, tuple(attracted[r] * (r < depth) for r in range(3)))
        chances[key] = chances.get(key, 0) + np.where(hidden, rates, 1 - rates).prod()
    return chances


WORLDS = {
    "ubm": ("ubm", "assumed", ubm),
    "dbn, latent": ("dbn", "assumed", lambda feed: dbn(feed, False)),
    "dbn, observed": ("dbn", "observed", lambda feed: dbn(feed, True)),
}


def as_record(feed, depth, pattern):
    return record(feed, depth, False, [(r, r) for r, clicked in enumerate(pattern, 1) if clicked])


@pytest.fixture(scope="module", params=WORLDS)
def fit(request, tmp_path_factory):
    name, depth, world = WORLDS[request.param]
    every = [(as_record(feed, *key), p / 6) for feed in FEEDS for key, p in world(feed).items()]
    picks = np.random.default_rng(0).choice(len(every), 20_000, p=[p for _, p in every])
    kind = {"depth": depth, "positions": "derived", "click_order": "feed", "feed_size": 3}
    dataset = dataset_of(tmp_path_factory.mktemp("clicks"), [every[i][0] for i in picks], 3, **kind)
    simulator = simulator_class(name)()
    simulator.fit(dataset, Fitting())
    return name, simulator, dataset, world


@torch.no_grad()
def likelihood(simulator, dataset, feed, key):
    logged = Outcomes.from_table(sessions(as_record(feed, *key)))
    records = Records.encode(simulator.featurizer.vocabulary, contexts_of(dataset, feed).records)
    batch = simulator.featurizer.batch(
        simulator.catalogue(dataset.items), records, "cpu", logged.depth
    )
    return simulator.network.loss(batch, ClickLists.of(logged, "cpu"), None).neg().exp().item()


def test_likelihoods_sum_to_one_and_match_the_world(fit):
    _, simulator, dataset, world = fit
    for feed in FEEDS:
        fitted = {key: likelihood(simulator, dataset, feed, key) for key in world(feed)}
        assert sum(fitted.values()) == pytest.approx(1, abs=1e-4)
        assert fitted == pytest.approx(world(feed), abs=0.025)


def test_marginals_equal_the_enumerated_likelihoods(fit):
    _, simulator, dataset, world = fit
    seen, clicked = np.zeros(3), np.zeros(3)
    for depth, pattern in world(FEEDS[3]):
        chance = likelihood(simulator, dataset, FEEDS[3], (depth, pattern))
        seen[:depth] += chance
        clicked += chance * np.array(pattern)
    marginal = simulator.probabilities(contexts_of(dataset, FEEDS[3])).click[0]
    assert marginal == pytest.approx(clicked / seen, abs=1e-5)


@torch.no_grad()
def test_known_parameters_are_recovered(fit):
    name, simulator, dataset, _ = fit
    network, batch = simulator.network, next(simulator.batches(contexts_of(dataset, FEEDS[0]), 1))
    items = network.start(batch).items
    if name == "ubm":
        # Only ratios are identified: attraction and examination can trade a factor.
        attraction = items[:, 1].sigmoid().numpy()
        assert attraction / attraction[0] == pytest.approx(ATTRACTION / ATTRACTION[0], abs=0.03)
        logged = ClickLists.of(
            Outcomes.from_table(sessions(as_record(FEEDS[0], 3, (1, 0, 0)))), "cpu"
        )
        examination = [EXAMINATION[cell] for cell in ((1, 0), (2, 1), (3, 1))]
        conditional = network.conditional_clicks(batch, logged).numpy()
        assert conditional == pytest.approx(ATTRACTION * examination, abs=0.03)
        return
    attraction, _, go_on, after_click = items.exp().numpy().T.astype(float)
    satisfaction = 1 - after_click / go_on
    assert attraction == pytest.approx(ATTRACTION, abs=0.03)
    assert satisfaction == pytest.approx(SATISFACTION, abs=0.06)
    assert go_on[:2] == pytest.approx(GO_ON[:2], abs=0.06)
    exact = dbn(FEEDS[0], dataset.manifest.depth == "observed", attraction, satisfaction, go_on)
    ours = {key: likelihood(simulator, dataset, FEEDS[0], key) for key in exact}
    assert ours == pytest.approx(exact, abs=1e-5)
