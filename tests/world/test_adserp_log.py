import pyarrow as pa

from browseflow.pipelines.build import build
from browseflow.world.adserp_log import write_adserp
from browseflow.world.population import World, WorldSettings
from browseflow.world.visits import generate_pages

FIRST_SCREEN = 7


def test_generated_trials_build_back_into_their_outcomes(tmp_path):
    world = World(WorldSettings(visits=60, users=12, items=100, page_size=15, click_bias=-2.5))
    log = list(generate_pages(world))
    write_adserp(world, log, tmp_path / "raw")
    dataset = build("adserp", tmp_path / "raw", tmp_path / "out")
    built = pa.concat_tables(map(dataset.sessions, dataset.manifest.records)).sort_by("timestamp")
    walked = log[0].outcomes.to_table().to_pylist()
    assert dataset.manifest.accounting.counts["pages_cut_into_slots"] == 0
    for record, outcome in zip(built.to_pylist(), walked, strict=True):
        assert record["depth"] == max(outcome["depth"], FIRST_SCREEN)
        if outcome["click_ranks"]:
            assert record["click_ranks"] == outcome["click_ranks"]
            reached = [max(position, FIRST_SCREEN) for position in outcome["click_positions"]]
            assert record["click_positions"] == reached
        else:
            assert len(record["click_ranks"]) == 1
