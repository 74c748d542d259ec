"""Raw logs from the synthetic world, and datasets built from them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from browseflow.pipelines.atomic import replacing
from browseflow.pipelines.log import SYNTHETIC_MARKER
from browseflow.pipelines.options import Options
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.world import raw_logs
from browseflow.world.adserp_log import write_adserp
from browseflow.world.population import World, WorldSettings
from browseflow.world.visits import generate_pages

MAX_VISITS = 20_000_000
VISITS_PER_USER = 8

WRITERS = {
    "taobao": raw_logs.write_taobao,
    "kuairand": raw_logs.write_kuairand,
    "adserp": write_adserp,
    "custom": raw_logs.write_custom,
}
PRESETS: dict[str, dict[str, Any]] = {
    "kuairand": {"events": ("like", "follow", "comment"), "click_bias": -4.9, "stop_bias": -3.98},
    "adserp": {"page_size": 15},
}


def write_log(
    source: str, visits: int, out: str | Path, seed: int = 0, feed_size: int | None = None
) -> Path:
    """Write `visits` generated visits into the folder `out`, as `source`'s raw files."""
    settings, folder = world_settings(source, visits, seed, feed_size), Path(out)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Remove it, or choose another --out.")
    world = World(settings)
    with replacing(folder) as staged:
        WRITERS[source](world, generate_pages(world), staged)
        (staged / SYNTHETIC_MARKER).write_text(settings.model_dump_json(), encoding="utf-8")
    return folder


def build_synthetic(
    source: str, visits: int, out: str | Path | None = None, seed: int = 0, **options: Any
) -> Dataset:
    """Generate a raw log and build it. `options` are those of `build`."""
    from browseflow.pipelines.build import build
    from browseflow.pipelines.sources.registry import default_out
    from browseflow.pipelines.workspace import check_target

    settings = world_settings(source, visits, seed, options.get("feed_size"))
    target = Path(out or default_out(source))
    check_target(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, where the workers of a cluster can read it too.
    with TemporaryDirectory(prefix=f".{target.name}.raw", dir=target.parent) as scratch:
        raw = write_log(source, visits, Path(scratch) / "raw", seed, settings.page_size)
        defaults: dict[str, Any] = {} if source == "adserp" else {"feed_size": settings.page_size}
        if source == "custom":
            defaults |= {"items": raw / "items.csv", "users": raw / "users.csv"}
            defaults |= {"item_attributes": raw_logs.ITEM_ATTRIBUTES}
            defaults |= {"profile_attributes": raw_logs.PROFILE_ATTRIBUTES}
            raw /= "log.csv"
        given = {name: value for name, value in options.items() if value is not None}
        return build(source, raw, target, **defaults | given)


def world_settings(source: str, visits: int, seed: int, feed_size: int | None) -> WorldSettings:
    if source not in WRITERS:
        raise InputError(f"There is no source {source!r}. Choose from {', '.join(WRITERS)}.")
    if not 1 <= visits <= MAX_VISITS:
        raise InputError(f"A synthetic log has 1 to {MAX_VISITS:,} visits, not {visits:,}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    page: dict[str, Any] = (
        {"page_size": size} if (size := Options(feed_size=feed_size).feed_size) else {}
    )
    return WorldSettings(
        seed=seed,
        users=-(-visits // VISITS_PER_USER),
        items=min(max(visits // 10, 2000), 50_000),
        visits=visits,
        **PRESETS.get(source, {}) | page,
    )
