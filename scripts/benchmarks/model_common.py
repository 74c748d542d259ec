"""A dataset with filled feeds, and a run on it, made once for the model benchmarks."""

from pathlib import Path


def filled_run(scratch: Path, scale: float, feed_size: int = 200) -> Path:
    import pyarrow.compute as pc
    import pyarrow.csv

    from browseflow.pipelines.build import build
    from browseflow.synthetic import write_log
    from browseflow.training import train
    from browseflow.world.raw_logs import ITEM_ATTRIBUTES, PROFILE_ATTRIBUTES

    visits = max(int(10_000 * scale), 200)
    folder = scratch / f"filled-{visits}-{feed_size}"
    if not (folder / "run").exists():
        raw = write_log("custom", visits, folder / "raw")
        seen = pyarrow.csv.read_csv(raw / "log.csv").filter(pc.field("seen") == 1)
        dataset = build(
            "custom",
            seen.drop_columns("seen"),
            folder / "dataset",
            rows="seen",
            feed_size=feed_size,
            items=raw / "items.csv",
            users=raw / "users.csv",
            item_attributes=ITEM_ATTRIBUTES,
            profile_attributes=PROFILE_ATTRIBUTES,
        )
        train(dataset, out=folder / "run", max_epochs=2)
    return folder / "run"
