"""Three checks on the Yandex pages: UBM's likelihood, click order, and orders held out of training.

python scripts/studies/yandex.py PAGES.csv.gz RUN
"""

import argparse
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import torch

from browseflow.expectations import expect
from browseflow.models.click_lists import ClickLists
from browseflow.models.simulator import Contexts
from browseflow.pipelines.build import build
from browseflow.runs import Run
from browseflow.sampling import sample
from browseflow.schemas.outcomes import Outcomes
from browseflow.training import train

MIN_PAGES = 30


def out_of_order(outcomes: Outcomes) -> float:
    ranks = outcomes.ranks
    return len(np.unique(ranks.rows[ranks.values < ranks.running_max().values])) / len(outcomes)


class Study:
    def __init__(self, pages: Path, run: Run, folder: Path) -> None:
        self.rows, self.folder, self.dataset = (
            pyarrow.csv.read_csv(pages),
            folder,
            run.open_dataset(),
        )
        self.sessions = pa.concat_tables(map(self.dataset.sessions, self.dataset.manifest.records))
        self.ids = self.sessions["session_id"].to_numpy().astype(int)
        self.outcomes = Outcomes.from_table(self.sessions)

    def fit_without(self, held_out: np.ndarray, name: str, *models: str) -> list[Run]:
        rows = self.rows.filter(~pc.field("session_id").isin(self.ids[held_out]))
        dataset = build(
            "custom", rows, self.folder / name, rows="served", profile_attributes=["query"]
        )
        return [train(dataset, model, self.folder / f"{name}-{model}") for model in models]

    def contexts(self, rows: np.ndarray) -> Contexts:
        return Contexts.of(self.sessions.take(rows), self.dataset.items)

    def ubm_likelihood(self) -> None:
        rows = np.flatnonzero(self.ids % 5 == 0)
        ubm = self.fit_without(rows, "fifths", "ubm")[0].simulator
        batch = next(ubm.batches(self.contexts(rows), len(rows)))  # type: ignore[attr-defined]
        logged = ClickLists.of(self.outcomes.take(rows), "cpu")
        chances = ubm.network.conditional_clicks(batch, logged)  # type: ignore[attr-defined]
        clicked = batch.feed_layout.unpad(logged.clicked(batch.feed_layout.width))
        likelihood = torch.where(clicked, chances, 1 - chances).log().mean()
        print(f"UBM on {len(rows):,} held-out pages: log-likelihood {likelihood:.4f} a position")

    def held_out_orders(self, *models: str) -> None:
        """Hold out every second of a query's common lists, and compare each with the others."""
        lists = defaultdict(list)
        for row, record in enumerate(self.sessions.select(["profile", "feed"]).to_pylist()):
            lists[record["profile"]["query"], tuple(record["feed"])].append(row)
        common = [key for key, rows in lists.items() if len(rows) >= MIN_PAGES]
        common.sort(key=lambda key: (key[0], -len(lists[key]), key[1]))
        by_query = [
            [key for key in common if key[0] == query] for query in sorted({q for q, _ in common})
        ]
        held_out = {key for keys in by_query for key in keys[1::2]}
        clicks = {key: self.outcomes.counts[lists[key]] for key in common}
        pairs = [
            (a, b)
            for keys in by_query
            for a, b in combinations(keys, 2)
            if held_out & {a, b}
            and (clicks[b].mean() - clicks[a].mean()) ** 2
            > 1.96**2 * sum(clicks[key].var(ddof=1) / len(clicks[key]) for key in (a, b))
        ]
        pages = np.concatenate([lists[key] for key in held_out])
        print(f"{len(held_out)} of {len(common)} common lists held out ({len(pages):,} pages)")
        examples = self.contexts(np.array([lists[key][0] for key in common]))
        for run in self.fit_without(pages, "orders", *models):
            believed = dict(zip(common, expect(run.simulator, examples, ())["clicks"], strict=True))
            right = np.array(
                [
                    (believed[b] - believed[a]) * (clicks[b].mean() - clicks[a].mean()) > 0
                    for a, b in pairs
                ]
            )
            same_items = np.array([set(a[1]) == set(b[1]) for a, b in pairs])
            print(
                f"{run.record.model}: right in {right.sum()} of {len(right)} significant pairs, "
                f"and in {right[same_items].sum()} of the {same_items.sum()} with the same items"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path)
    parser.add_argument("run", type=Run.open, help="BrowseFlow, trained on these pages")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        study = Study(arguments.pages, arguments.run, Path(scratch))
        test = Outcomes.from_table(study.dataset.sessions("test"))
        simulated = Outcomes.from_table(sample(arguments.run))
        print(
            f"Pages not clicked top-down: {out_of_order(study.outcomes):.2%} of the log, "
            f"{out_of_order(test):.2%} of its test split, "
            f"{out_of_order(simulated):.2%} of the samples"
        )
        study.ubm_likelihood()
        study.held_out_orders("browseflow", "ubm", "ncm")


if __name__ == "__main__":
    main()
