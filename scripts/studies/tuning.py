"""Try the same number of settings on every model, and compare them on validation data.

python scripts/studies/tuning.py DATASET... [--model NAME]...
"""

import argparse

from browseflow.models.registry import BASELINES, simulator_class
from browseflow.models.simulator import Fitting
from browseflow.schemas.dataset import Dataset

NETWORKS = [
    {"learning_rate": 0.01, "doubt": 5, "dropout": 0.0, "weight_decay": 0.1},
    {"learning_rate": 0.007, "doubt": 20, "dropout": 0.1, "weight_decay": 0.4},
]
TABLES = [
    {"learning_rate": 0.04, "doubt": 0.5},
    {"learning_rate": 0.04, "doubt": 2},
    {"learning_rate": 0.04, "doubt": 8},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Dataset.open)
    parser.add_argument("--model", action="append")
    arguments = parser.parse_args()
    print("| Model | Settings |", " | ".join(each.name for each in arguments.datasets), "|")
    for model in arguments.model or ["browseflow", *BASELINES]:
        for settings in TABLES if model in ("ubm", "dbn") else NETWORKS:
            losses = []
            for dataset in arguments.datasets:
                simulator = simulator_class(model)()
                simulator.fit(dataset, Fitting(settings=settings))
                losses.append(f"{min(simulator.stored.validation_losses):.4f}")  # type: ignore[attr-defined]
            print(f"| {model} | {settings} |", " | ".join(losses), "|", flush=True)


if __name__ == "__main__":
    main()
