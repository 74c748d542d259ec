"""Does a dataset's context give its depth away?

Three nested predictors say, at each seen rank, whether the user leaves there. The first reads the
items so far, the second also the feed's length, the third also the items below. Each is scored on
users that it was not fitted to.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from browseflow.audit.model import chance
from browseflow.audit.predictors import predict_stops
from browseflow.audit.sample import draw_sample
from browseflow.metrics.auc import Auc
from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.estimate import Estimate
from browseflow.schemas.dataset import Dataset

SAMPLE_ITEMS = 400_000
MIN_RECORDS = 50

FIGURES = {
    "auc_so_far": "Stop AUC, reading the items so far",
    "auc_with_length": "Stop AUC, also reading the feed's length",
    "auc_with_items_below": "Stop AUC, also reading the items below",
    "length_gain": "Share of the log loss that the feed's length removes",
    "items_below_gain": "Share of the log loss that the items below remove",
    "stop_rate_real": "Predicted stop rate on real items",
    "stop_rate_filler": "Predicted stop rate with filler in their place",
    "filler_shift": "Relative change of that rate",
}

# A figure is a leak when its whole interval lies further from zero than its limit.
LIMITS = {
    "length_gain": (0.33, "the feed's length gives the depth away"),
    "items_below_gain": (0.05, "the items below a rank give the depth away"),
    "filler_shift": (0.10, "filler moves a predictor that reads only the items so far"),
}


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    records: int = 0  # in the sample
    figures: dict[str, Estimate] = field(default_factory=dict)
    skipped: str = ""  # why there are no figures

    @property
    def leaks(self) -> dict[str, str]:
        """Each figure that is past its limit, with what that means."""
        return {
            key: meaning
            for key, (limit, meaning) in LIMITS.items()
            if (figure := self.figures.get(key))
            and figure.low is not None
            and figure.high is not None
            and max(figure.low, -figure.high) > limit
        }

    def to_table(self) -> pa.Table:
        rows = [{"figure": key} | figure.to_json() for key, figure in self.figures.items()]
        return pa.Table.from_pylist(rows)

    def to_json(self) -> str:
        report = self.dataset.identity | {
            "sampled_records": self.records,
            "skipped": self.skipped or None,
            "leaks": self.leaks,
            "metrics": {key: figure.to_json() for key, figure in self.figures.items()},
        }
        return json.dumps(report, indent=2)

    def cells(self) -> list[tuple[str, str, str]]:
        """The figures as text, under a row of headings."""
        return [("Figure", "Value (95% interval)", "Limit")] + [
            (
                FIGURES[key],
                _spelled(figure, "+.1%" if key in LIMITS else ".3f"),
                f"{LIMITS[key][0]:.0%}" if key in LIMITS else "",
            )
            for key, figure in self.figures.items()
        ]

    @property
    def verdict(self) -> str:
        if self.skipped:
            return f"Not audited: {self.skipped}."
        found = f"Leak: {'; '.join(self.leaks.values())}" if self.leaks else "No leak found"
        return f"{found} ({self.records:,} records audited)."


def audit(dataset: str | Path | Dataset, sample_items: int = SAMPLE_ITEMS) -> Audit:
    """Audit a sample of every split. The same dataset always gives the same figures."""
    dataset = Dataset.open(dataset)
    manifest = dataset.manifest
    if manifest.depth == "assumed":
        return Audit(dataset, skipped="the log has no depth, so every depth is its feed's length")
    if sum(manifest.records.values()) < MIN_RECORDS:
        return Audit(dataset, skipped=f"the dataset has fewer than {MIN_RECORDS} records")
    sample = draw_sample(dataset, sample_items)
    stops = predict_stops(sample, manifest.feed_size)
    users = Bootstrap(sample.groups)
    groups = users.groups[stops.records]

    def ratio(top: np.ndarray, bottom: np.ndarray) -> Estimate:
        return users.ratio(*(np.bincount(groups, part, users.size) for part in (top, bottom)))

    def auc(logit: np.ndarray) -> Estimate:
        area = Auc(users)
        area.add(groups, logit, stops.left)
        return Estimate(area.finish().value)

    nested = (stops.so_far, stops.with_length, stops.with_items_below)
    first, second, third = (np.logaddexp(0, np.where(stops.left, -x, x)) for x in nested)
    figures = dict(zip(FIGURES, map(auc, nested), strict=False))
    figures["length_gain"] = ratio(first - second, first)
    figures["items_below_gain"] = ratio(second - third, first)
    if manifest.tail == "filled" and stops.swapped.any():
        real, filler = (chance(x) * stops.swapped for x in (stops.so_far, stops.on_filler))
        figures["stop_rate_real"] = Estimate(ratio(real, stops.swapped).value)
        figures["stop_rate_filler"] = Estimate(ratio(filler, stops.swapped).value)
        figures["filler_shift"] = ratio(filler - real, real)
    return Audit(dataset, len(sample.depth), figures)


def _spelled(figure: Estimate, style: str) -> str:
    if figure.value is None:
        return "undefined"
    interval = "" if figure.low is None else f" ({figure.low:{style}} to {figure.high:{style}})"
    return f"{figure.value:{style}}{interval}"
