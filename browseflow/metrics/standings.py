"""Which of several simulators is best by each metric, and which cannot be told from it."""

from collections.abc import Mapping
from dataclasses import dataclass

from browseflow.metrics.estimate import Estimate
from browseflow.metrics.results import Evaluation, check_same_scope

LOWER_IS_BETTER = (
    "energy_score",
    "energy_score_linear",
    "energy_score_slots",
    "energy_score_positions",
    "count_w1",
    "depth_w1",
    "depth_log_loss",
    "perplexity",
)
HIGHER_IS_BETTER = ("auc", "auc_sampled")
ROUNDING = 1e-6


@dataclass(frozen=True)
class Standing:
    best: str
    differences: dict[str, Estimate]  # each simulator minus the best, paired
    tied: list[str]  # the others whose difference's interval holds zero


def standings(rows: Mapping[str, Evaluation], event: str | None = None) -> dict[str, Standing]:
    """For each ranked metric that two simulators have. The true distribution does not compete."""
    check_same_scope(list(rows.values()))
    tables = {
        name: row.metrics if event is None else row.events[event] for name, row in rows.items()
    }
    found = {}
    for key in (*LOWER_IS_BETTER, *HIGHER_IS_BETTER):
        sign = 1 if key in LOWER_IS_BETTER else -1
        values = {
            name: sign * value
            for name, table in tables.items()
            if key in table and (value := table[key].value) is not None and not rows[name].is_truth
        }
        # Where the depth is assumed, its scores are all 0 but for rounding.
        if len(values) > 1 and max(map(abs, values.values())) > ROUNDING:
            best = min(values, key=values.__getitem__)
            differences = {name: table[key] - tables[best][key] for name, table in tables.items()}
            tied = [name for name in values if name != best and differences[name].holds_zero]
            found[key] = Standing(best, differences, tied)
    return found


def gap_closed(rows: Mapping[str, Evaluation]) -> dict[str, float]:
    """How far each energy score has come from `resample`'s (0) to the true distribution's (1).

    Empty unless both are there and the gap between them is more than noise.
    """
    truth = next((row for row in rows.values() if row.is_truth), None)
    start = next((row for row in rows.values() if row.model == "resample"), None)
    if truth is None or start is None:
        return {}
    gap = (start - truth)["energy_score"]
    if gap.holds_zero or gap.value is None or gap.value < 0:
        return {}
    return {
        name: ((start - row)["energy_score"].value or 0) / gap.value for name, row in rows.items()
    }
