"""Each interval against a closed form, or against resampling the users literally."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, wasserstein_distance

from browseflow.metrics import auc as auc_module
from browseflow.metrics.auc import Auc
from browseflow.metrics.bootstrap import MAX_GROUPS, Bootstrap
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.wasserstein import Histograms


def resampled_records(bootstrap, replicate):
    times = bootstrap.weights[replicate].astype(int)[bootstrap.groups]
    return np.repeat(np.arange(len(times)), times)


@pytest.mark.parametrize("users", [400, 5 * MAX_GROUPS])
def test_interval_of_a_mean_counts_users_and_not_records(users):
    by_user = np.random.default_rng(0).normal(size=users)
    estimate = Bootstrap(np.arange(users).repeat(9)).mean(by_user.repeat(9))
    assert estimate.value == pytest.approx(by_user.mean())
    half_width = 1.96 * by_user.std() / users**0.5
    assert (estimate.high - estimate.low) / 2 == pytest.approx(half_width, rel=0.1)


def test_intervals_ignore_the_order_of_records():
    rng = np.random.default_rng(0)
    users, values, order = (
        rng.integers(50, size=300).astype(str),
        rng.random(300),
        rng.permutation(300),
    )
    shuffled = Bootstrap(users[order]).mean(values[order])
    assert shuffled.to_json() == pytest.approx(Bootstrap(users).mean(values).to_json())


def test_differences_are_paired():
    rng = np.random.default_rng(0)
    bootstrap, a = Bootstrap(np.arange(500)), rng.normal(size=500)
    b = a + rng.normal(0.02, 0.05, 500)
    first, second = bootstrap.mean(a), bootstrap.mean(b)
    assert first.low < second.value < first.high
    assert not (second - first).holds_zero
    assert (second - first).to_json() == pytest.approx(bootstrap.mean(b - a).to_json())
    assert (first - first).holds_zero
    averaged = Estimate.average([first, second])
    assert averaged.to_json() == pytest.approx(bootstrap.mean((a + b) / 2).to_json())


def test_one_user_has_no_interval():
    assert Bootstrap(["u", "u"]).mean(np.array([1, 3])).to_json() == Estimate(2).to_json()


def test_w1_interval_and_floor_follow_their_definitions():
    rng = np.random.default_rng(0)
    bootstrap = Bootstrap(rng.integers(40, size=200))
    logged, simulated = rng.poisson(2, 200), rng.poisson(3, (200, 2))
    histograms = Histograms(bootstrap)
    histograms.add(bootstrap.groups, logged, simulated.ravel(), np.full(200, 2))

    def cdf_difference(rows):
        levels = np.arange(20)[:, None]
        return (simulated[rows].ravel() <= levels).mean(1) - (logged[rows] <= levels).mean(1)

    replicates = [resampled_records(bootstrap, i) for i in range(len(bootstrap.weights))]
    observed = cdf_difference(slice(None))
    value = np.abs(observed).sum()
    radius = np.percentile(
        [np.abs(cdf_difference(rows) - observed).sum() for rows in replicates], 95
    )
    expected = Estimate(value, value - radius, value + radius)
    assert histograms.w1().to_json() == pytest.approx(expected.to_json())
    floor = np.mean([wasserstein_distance(logged, logged[rows]) for rows in replicates])
    assert histograms.floor().value == pytest.approx(floor)


def test_auc_is_exact_and_its_interval_is_the_literal_one(monkeypatch):
    monkeypatch.setattr(auc_module, "_CHUNK_BYTES", 600)  # many chunks, spilled to disk
    rng = np.random.default_rng(0)
    users = rng.integers(100, size=1500)
    taste = rng.normal(size=100)[users]
    scores = (taste + rng.normal(size=1500)).round(1)
    clicked = taste + rng.logistic(size=1500) > 2
    bootstrap = Bootstrap(users)
    auc = Auc(bootstrap)
    for rows in np.array_split(np.arange(1500), 4):
        auc.add(bootstrap.groups[rows], scores[rows], clicked[rows])
    estimate = auc.finish()

    def literal(rows):
        positives, negatives = scores[rows][clicked[rows]], scores[rows][~clicked[rows]]
        return mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives)

    assert estimate.value == pytest.approx(literal(slice(None)), abs=1e-12)
    replicates = np.array([literal(resampled_records(bootstrap, i)) for i in range(200)])
    assert np.abs(estimate.replicates[:200] - replicates).mean() < 0.1 * replicates.std()
    assert estimate.replicates[:200].std() == pytest.approx(replicates.std(), rel=0.05)


@pytest.mark.parametrize("clicked", [False, True])
def test_auc_of_one_class_is_undefined(clicked):
    auc = Auc(Bootstrap([0, 1]))
    auc.add(np.array([0, 1]), np.array([0.1, 0.2]), np.full(2, clicked))
    assert auc.finish().value is None
