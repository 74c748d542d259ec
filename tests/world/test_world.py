import numpy as np
import pytest

from browseflow.evaluation import evaluate
from browseflow.models.simulator import Contexts
from browseflow.pipelines.build import build
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.validation import validate
from browseflow.synthetic import build_synthetic, world_settings, write_log
from browseflow.world.population import World
from browseflow.world.truth import TrueDistribution
from browseflow.world.visits import generate_pages


def generated(source, visits, feed_size=None):
    return list(generate_pages(World(world_settings(source, visits, 0, feed_size))))


@pytest.mark.parametrize(
    ("source", "rate", "rows"), [("taobao", 0.0548, 22), ("kuairand", 0.018, 79)]
)
def test_presets_follow_the_published_rates(source, rate, rows):
    outcomes = Outcomes.concatenate([pages.outcomes for pages in generated(source, 12_000)])
    assert outcomes.counts.sum() / outcomes.depth.sum() == pytest.approx(rate, rel=0.1)
    assert outcomes.depth.sum() / 12_000 == pytest.approx(rows, rel=0.1)


def test_the_build_gives_back_exactly_what_the_world_did(shop):
    made = {}
    for pages in generated("taobao", 1500, 8):
        rows = pages.outcomes.to_table().to_pylist()
        for visit, feed, row in zip(pages.visits, pages.feeds, rows, strict=True):
            made[f"{visit}#{pages.page}".removesuffix("#0")] = row | {"feed": list(map(str, feed))}
    ids, built = shop.items["item_id"].to_pylist(), {}
    for split in shop.manifest.records:
        for row in shop.sessions(split).to_pylist():
            row["feed"] = [ids[index] for index in row["feed"]]
            built[row["session_id"]] = {name: row[name] for name in made["0"]}
    assert built == made
    assert any(row["click_ranks"] != row["click_positions"] for row in built.values())


def test_the_true_distribution_matches_its_own_log(shop):
    metrics = evaluate(TrueDistribution.of(shop), shop, "train", k=16).metrics
    assert metrics["count_w1"].value < 3 * metrics["count_w1_floor"].value
    assert metrics["continue_gap"].holds_zero
    assert metrics["auc"].value > 0.7


def test_true_probabilities_match_true_samples(shop):
    truth, k = TrueDistribution.of(shop), 4000
    contexts = Contexts.of(shop.sessions("test")[:20], shop.items)
    beliefs, samples = (
        truth.probabilities(contexts),
        truth.sample(contexts, k, np.random.default_rng(0)),
    )
    seen = beliefs.depth[:, ::-1].cumsum(axis=1)[:, :0:-1]
    assert seen.sum(axis=1) == pytest.approx(samples.depth.reshape(-1, k).mean(axis=1), abs=0.2)
    for bit in range(3):
        drawn = (samples.events.values >> bit & 1).sum() / k
        assert (seen * beliefs.events[:, :, bit]).sum() == pytest.approx(drawn, rel=0.06)


@pytest.mark.parametrize("source", ["kuairand", "custom"])
def test_each_format_builds_and_is_called_synthetic(source, tmp_path):
    dataset = build_synthetic(source, 100, tmp_path / "dataset")
    impressions = sum(pages.outcomes.depth.sum() for pages in generated(source, 100))
    assert dataset.manifest.synthetic
    assert not validate(dataset).violations
    assert dataset.manifest.accounting.counts["impressions"] == impressions


def test_a_written_log_builds_to_the_same_rows(tmp_path):
    direct = build_synthetic("taobao", 200, tmp_path / "direct")
    in_two_steps = build("taobao", write_log("taobao", 200, tmp_path / "raw"), tmp_path / "built")
    assert in_two_steps.manifest.content_hash == direct.manifest.content_hash
    assert in_two_steps.manifest.world == direct.manifest.world


def test_a_log_is_not_written_over_other_files(tmp_path):
    (tmp_path / "pages.parquet").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        write_log("taobao", 10, tmp_path)
    assert (tmp_path / "pages.parquet").read_text() == "mine"
