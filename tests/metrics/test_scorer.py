from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.samples import Samples
from browseflow.metrics.scorer import KEYS, Scorer
from browseflow.models.simulator import Probabilities
from browseflow.schemas.errors import RuleError
from tests.made_samples import random_samples
from tests.metrics import brute_force

RECORDS, LONGEST, EVENTS = 90, 6, ("click", "cart")
USERS = np.arange(RECORDS) // 3


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    samples = random_samples(rng, RECORDS, LONGEST, events=2)
    beliefs = Probabilities(
        click=rng.integers(1, 64, (RECORDS, LONGEST)) / 64,
        events=rng.integers(1, 64, (RECORDS, LONGEST, 2)) / 64,
        depth=rng.dirichlet(np.ones(LONGEST + 1), RECORDS),
    )
    return samples, beliefs


def score(samples, beliefs, batches=1):
    scorer = Scorer(Bootstrap(USERS), "slots", EVENTS)
    for rows in np.array_split(np.arange(RECORDS), batches):
        simulated = samples.simulated.take(np.flatnonzero(np.isin(samples.record, rows)))
        scorer.add(
            Samples(
                samples.logged.take(rows), simulated, samples.k[rows], samples.feed_lengths[rows]
            ),
            beliefs
            and Probabilities(beliefs.click[rows], beliefs.events[rows], beliefs.depth[rows]),
        )
    return *scorer.finish(), scorer.diagnostics


def w1(rows, measure):
    simulated, weights = zip(
        *((measure(x), 1 / len(xs)) for _, xs, _ in rows for x in xs), strict=True
    )
    return wasserstein_distance([measure(y) for y, *_ in rows], simulated, v_weights=weights)


def click_figures(rows, chances, bits):
    def ranks(row):
        clicks = zip(row["click_ranks"], row["click_events"], strict=True)
        return [rank for rank, events in clicks if events & bits]

    seen = [
        (rank in ranks(y), np.mean([rank in ranks(x) for x in xs]), chances[i, rank - 1])
        for i, (y, xs, _) in enumerate(rows)
        for rank in range(1, y["depth"] + 1)
    ]
    clicked, shares, p = map(np.array, zip(*seen, strict=True))
    return {
        "count_w1": w1(rows, lambda row: len(ranks(row))),
        "auc_sampled": brute_force.auc(shares, clicked),
        "auc": brute_force.auc(p, clicked),
        "perplexity": 2 ** -np.log2(np.where(clicked, p, 1 - p)).mean(),
    }


@pytest.mark.parametrize("batches", [1, 7])
def test_every_metric_equals_brute_force(case, batches):
    samples, beliefs = case
    rows = brute_force.rows_of(samples)

    def energy(dense, power):
        return np.mean([brute_force.energy(*row, dense, power) for row in rows])

    def gaps(measure):
        return np.array([np.mean([measure(x) for x in xs]) - measure(y) for y, xs, _ in rows])

    depth_columns = [LONGEST if y["continues"] else y["depth"] - 1 for y, *_ in rows]
    expected = click_figures(rows, beliefs.click, 0b11) | {
        "energy_score": energy(brute_force.slots, 0.5),
        "energy_score_linear": energy(brute_force.slots, 1),
        "energy_score_slots": energy(brute_force.slots, 0.5),
        "energy_score_positions": energy(brute_force.positions, 0.5),
        "depth_w1": w1(rows, lambda row: row["depth"]),
        "depth_mae": np.abs(gaps(lambda row: row["depth"])).mean(),
        "depth_log_loss": -np.log(beliefs.depth[range(RECORDS), depth_columns]).mean(),
        "zero_click_gap": gaps(lambda row: not row["click_ranks"]).mean(),
        "continue_gap": gaps(lambda row: row["continues"]).mean(),
        "exact_match": np.mean([xs.count(y) / len(xs) for y, xs, _ in rows]),
    }
    metrics, events, _ = score(samples, beliefs, batches)
    assert set(KEYS) - set(expected) == {"count_w1_floor"}
    assert {key: metrics[key].value for key in expected} == pytest.approx(expected, abs=1e-12)
    assert all(each.low < each.value < each.high for each in metrics.values())
    for bit, name in enumerate(EVENTS):
        expected = click_figures(rows, beliefs.events[:, :, bit], 1 << bit)
        assert {key: events[name][key].value for key in expected} == pytest.approx(expected)


def test_samples_alone_leave_the_model_metrics_undefined(case):
    metrics, *_ = score(case[0], None)
    undefined = {key for key, estimate in metrics.items() if estimate.value is None}
    assert undefined == {"auc", "perplexity", "depth_log_loss"}


def test_diagnostics_tally_what_happened(case):
    rows = brute_force.rows_of(case[0])
    *_, diagnostics = score(case[0], None, batches=3)
    for tally, holds in [
        (diagnostics.counts, lambda row: len(row["click_ranks"]) == 2),
        (diagnostics.depths, lambda row: row["depth"] == 2),
        (diagnostics.views, lambda row: row["depth"] >= 3),
        (diagnostics.ranks, lambda row: 2 in row["click_ranks"]),
        (diagnostics.first_clicks, lambda row: row["click_positions"][:1] == [2]),
        (diagnostics.event_counts[1], lambda row: sum(e >> 1 for e in row["click_events"]) == 2),
    ]:
        logged = sum(holds(y) for y, *_ in rows)
        simulated = sum(np.mean([holds(x) for x in xs]) for _, xs, _ in rows)
        assert tally[:, 2] == pytest.approx([logged, simulated])
    shares = [
        np.mean([rank in x["click_ranks"] for x in reached])
        for y, xs, _ in rows
        for rank in range(1, y["depth"] + 1)
        if (reached := [x for x in xs if x["depth"] >= rank])
    ]
    assert diagnostics.calibration.sum(axis=1)[:2] == pytest.approx([len(shares), sum(shares)])
    assert diagnostics.variety == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("wrong", [np.nan, 1.5, -0.2])
def test_refuses_what_is_no_probability(case, wrong):
    samples, beliefs = case
    with pytest.raises(RuleError, match="as a probability"):
        score(samples, replace(beliefs, click=np.full_like(beliefs.click, wrong)))
