from itertools import product

import numpy as np
import pytest
import scoringrules

from browseflow.metrics.energy import energy_scores
from browseflow.metrics.samples import Samples
from browseflow.schemas.errors import InputError
from tests.made_samples import outcomes_of, random_outcomes, random_samples
from tests.metrics import brute_force


def clicks_at(ranks, depth):
    lists = {"click_ranks": ranks, "click_positions": ranks, "click_events": [1] * len(ranks)}
    return {"depth": depth, "continues": False} | lists


@pytest.mark.parametrize("distance", ["slots", "positions"])
@pytest.mark.parametrize(
    "settings",
    [
        {"longest": 4},
        {"longest": 12, "events": 2, "click_rate": 0.6},
        {"longest": 200, "events": 8, "click_rate": 0.95},
        {"click_rate": 0},
    ],
)
def test_equals_brute_force_on_dense_vectors(distance, settings):
    samples = random_samples(np.random.default_rng(0), 40, **settings)
    energy, dense = energy_scores(samples, distance), getattr(brute_force, distance)
    rows = brute_force.rows_of(samples)
    for found, power in (energy.root, 0.5), (energy.linear, 1):
        expected = [brute_force.energy(*row, dense, power) for row in rows]
        np.testing.assert_allclose(found, expected, atol=1e-12)
    matches = [(dense(x, n) == dense(y, n)).all() for y, xs, n in rows for x in xs]
    assert energy.matches.tolist() == matches


def test_fills_all_400_slots():
    everything, nothing = clicks_at(list(range(1, 201)), 200), clicks_at([], 1)
    samples = Samples(
        outcomes_of([everything]), outcomes_of([nothing] * 2), np.array([2]), np.array([200])
    )
    assert energy_scores(samples, "slots").linear == pytest.approx(400 / 401)


def test_equals_scoringrules_fair_estimator():
    rng, lengths, k = np.random.default_rng(1), np.full(20, 30), 8
    logged, simulated = random_outcomes(rng, lengths), random_outcomes(rng, lengths.repeat(k))
    samples = Samples(logged, simulated, np.full(20, k), lengths)
    rows = brute_force.rows_of(samples)
    y = np.array([brute_force.positions(y, n) for y, _, n in rows], float)
    x = np.array([[brute_force.positions(x, n) for x in xs] for _, xs, n in rows], float)
    theirs = scoringrules.es_ensemble(y, x, estimator="fair", backend="numpy")
    np.testing.assert_allclose(energy_scores(samples, "positions").root * 30**0.5, theirs)


def test_only_the_root_tells_the_joint_distribution_from_its_marginals():
    """Users click both items or neither. Enumerate every logged outcome and pair of samples."""
    joint = [clicks_at(ranks, 2) for ranks in ([], [1, 2])]
    independent = [clicks_at(ranks, 2) for ranks in ([], [1], [2], [1, 2])]

    def expected(model):
        cases = list(product(joint, model, model))
        logged = outcomes_of([y for y, *_ in cases])
        simulated = outcomes_of([x for _, *xs in cases for x in xs])
        twos = np.full(len(cases), 2)
        energy = energy_scores(Samples(logged, simulated, twos, twos), "positions")
        return energy.linear.mean(), energy.root.mean()

    assert expected(joint) == pytest.approx((0.25, 0.25))
    assert expected(independent) == pytest.approx((0.25, (1 + 2**0.5) / 8))


def test_refuses_a_single_sample():
    one = outcomes_of([clicks_at([], 1)])
    with pytest.raises(InputError, match="2 to 1024 samples"):
        Samples(one, one, np.array([1]), np.array([1]))
