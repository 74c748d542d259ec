"""Does filler flatter a model? One synthetic log, built with its served tails and without them.

python scripts/studies/filler.py [--visits N]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.csv

from browseflow.evaluation import evaluate
from browseflow.pipelines.build import build
from browseflow.synthetic import write_log
from browseflow.training import train
from browseflow.world.raw_logs import ITEM_ATTRIBUTES, PROFILE_ATTRIBUTES


def main(visits: int, folder: Path) -> None:
    raw = write_log("custom", visits, folder / "raw")
    served = pyarrow.csv.read_csv(raw / "log.csv")
    seen = served.filter(pc.field("seen") == 1).drop_columns("seen")
    for name, log, rows in (("served", served, None), ("filled", seen, "seen")):
        dataset = build(
            "custom",
            log,
            folder / name,
            rows=rows,
            feed_size=50,
            items=raw / "items.csv",
            users=raw / "users.csv",
            item_attributes=ITEM_ATTRIBUTES,
            profile_attributes=PROFILE_ATTRIBUTES,
        )
        scores = evaluate(train(dataset, out=folder / f"{name}-run"))
        figures = {key: scores.metrics[key].value for key in ("energy_score", "depth_log_loss")}
        print(
            f"Synthetic, {name} tails, {scores.scope.records:,} test records: {figures}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=30_000)
    with TemporaryDirectory() as scratch:
        main(parser.parse_args().visits, Path(scratch))
