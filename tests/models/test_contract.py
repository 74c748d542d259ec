"""What every simulator must do, on each kind of log."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from browseflow.models.registry import MODELS, simulator_class
from browseflow.models.simulator import Contexts, Fitting
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged
from browseflow.schemas.rules import outcome_violations
from tests.made_datasets import write_dataset

KINDS = {
    "scroll trace": {},
    "impressions": {"tail": "filled", "positions": "derived", "click_order": "feed"},
    "search pages": {"depth": "assumed", "positions": "derived"},
}
NEED_LOGGED_TAILS = ("dense-flow", "dense-insertion")
CASES = [
    (name, kind)
    for name in MODELS
    for kind in KINDS
    if not (kind == "impressions" and name in NEED_LOGGED_TAILS)
]


@pytest.fixture(scope="module")
def datasets(shop, tmp_path_factory):
    """The same visits, as each kind of log would have recorded them."""
    made = {}
    for kind, observed in KINDS.items():
        space, splits = shop.manifest.model_copy(update=observed).outcome_space, {}
        for split, count in (("train", 320), ("validation", 40)):
            table = shop.sessions(split)[:count]
            outcomes = space.observe(Outcomes.from_table(table))
            if not space.depth_varies:
                outcomes = replace(
                    outcomes, depth=np.full(count, 8), continues=np.zeros(count, bool)
                )
            for name, column in zip(
                outcomes.to_table().schema.names, outcomes.to_table().columns, strict=True
            ):
                table = table.set_column(table.column_names.index(name), name, column)
            splits[split] = table
        fields = observed | {"events": shop.manifest.events, "feed_size": 8}
        made[kind] = write_dataset(tmp_path_factory.mktemp("kind"), splits, shop.items, **fields)
    return made


@pytest.fixture(scope="module", params=CASES, ids=" on ".join)
def case(request, datasets):
    name, kind = request.param
    simulator, dataset = simulator_class(name)(), datasets[kind]
    simulator.fit(dataset, Fitting(max_epochs=1))
    return simulator, dataset, Contexts.of(dataset.sessions("validation")[:12], dataset.items)


def draw(simulator, contexts, k=4, seed=0):
    return simulator.sample(contexts, k, np.random.default_rng(seed))


def with_lists(contexts, items=None, **lists):
    records = contexts.records
    for name, values in lists.items():
        records = records.set_column(
            records.column_names.index(name), name, values.to_arrow(pa.int32())
        )
    return Contexts(records, items or contexts.items)


def assert_valid(simulator, dataset, contexts, seed=0):
    samples = draw(simulator, contexts, seed=seed)
    assert len(samples) == 4 * len(contexts)
    assert not outcome_violations(
        samples, contexts.feeds.lengths.repeat(4), dataset.manifest.outcome_space
    )
    assert set(samples.events.values) <= set(
        Outcomes.from_table(dataset.sessions("train")).events.values
    )


@settings(max_examples=4)
@given(
    st.lists(st.lists(st.integers(0, 999), min_size=1, max_size=14), min_size=1, max_size=4),
    st.integers(0, 99),
)
def test_samples_are_valid_sessions_for_any_feed(case, feeds, seed):
    simulator, dataset, contexts = case
    few = Contexts(contexts.records[: len(feeds)], contexts.items)
    assert_valid(simulator, dataset, with_lists(few, feed=Ragged.from_arrow(pa.array(feeds))), seed)


def test_a_stored_model_draws_the_same_samples(case, tmp_path):
    simulator, _, contexts = case
    simulator.save(tmp_path)
    assert {file.suffix for file in tmp_path.iterdir()} <= {".json", ".safetensors"}
    before = draw(simulator, contexts).to_table()
    assert draw(type(simulator).load(tmp_path), contexts).to_table() == before
    assert draw(simulator, contexts, seed=1).to_table() != before


def test_items_are_known_by_id_and_not_by_index(case):
    simulator, _, contexts = case
    last = len(contexts.items) - 1
    lists = {name: Ragged.from_arrow(contexts.records[name]) for name in ("feed", "history_items")}
    mirrored = {name: replace(rows, values=last - rows.values) for name, rows in lists.items()}
    other_build = with_lists(contexts, contexts.items[::-1], **mirrored)
    assert draw(simulator, other_build).to_table() == draw(simulator, contexts).to_table()


def test_unknown_items_and_attributes_are_simulated(case):
    simulator, dataset, contexts = case
    items = contexts.items
    strangers = [items[0], pc.binary_join_element_wise("new", items[1], "-")]
    strangers += [pa.nulls(len(items), column.type) for column in items.columns[2:]]
    assert_valid(
        simulator, dataset, Contexts(contexts.records, pa.table(strangers, items.column_names))
    )


def test_probabilities_describe_the_samples(case):
    simulator, dataset, contexts = case
    contexts = Contexts(contexts.records[:3], contexts.items)
    if (beliefs := simulator.probabilities(contexts)) is None:
        assert type(simulator).__module__.split(".")[2] in ("resample", "ablations")
        return
    assert beliefs.events.shape == (3, 8, len(dataset.manifest.events))
    assert ((beliefs.click > 0) & (beliefs.click < 1)).all()
    samples = draw(simulator, contexts, 3000)
    endings = (samples.depth + samples.continues - 1).reshape(3, -1)
    shares = [np.bincount(row, minlength=9) / len(row) for row in endings]
    assert beliefs.depth == pytest.approx(np.array(shares), abs=0.035)
    seen = beliefs.depth[:, ::-1].cumsum(axis=1)[:, :0:-1]
    assert (seen * beliefs.click).sum() / 3 == pytest.approx(samples.counts.mean(), rel=0.25)


@pytest.mark.parametrize(
    "case", [case for case in CASES if "impressions" in case], indirect=True, ids=" on ".join
)
def test_with_filled_tails_stopping_ignores_the_items_below(case):
    simulator, _, contexts = case
    feeds = contexts.feeds
    swapped = np.where(feeds.columns < 3, feeds.values, (feeds.values + 7) % len(contexts.items))
    other = with_lists(contexts, feed=replace(feeds, values=swapped))
    before, after = (np.minimum(draw(simulator, side, 200).depth, 4) for side in (contexts, other))
    assert (before == after).all()
    if (beliefs := simulator.probabilities(contexts)) is not None:
        changed = simulator.probabilities(other).depth
        assert changed[:, :3] == pytest.approx(beliefs.depth[:, :3], abs=1e-6)


@pytest.mark.parametrize("name", NEED_LOGGED_TAILS)
def test_dense_flows_refuse_filler(datasets, name):
    with pytest.raises(InputError, match="filler"):
        simulator_class(name)().fit(datasets["impressions"], Fitting())
