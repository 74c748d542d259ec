"""Every metric, from a stream of batches. Only sums for each group of users are kept."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.clicks import ClickScorer, log_loss
from browseflow.metrics.diagnostics import Diagnostics
from browseflow.metrics.energy import energy_scores
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.samples import Samples
from browseflow.metrics.wasserstein import Histograms
from browseflow.models.simulator import Probabilities
from browseflow.schemas.errors import RuleError
from browseflow.schemas.manifest import Distance

KEYS = (
    "energy_score",
    "energy_score_linear",
    "energy_score_slots",
    "energy_score_positions",
    "count_w1",
    "count_w1_floor",
    "depth_w1",
    "depth_mae",
    "depth_log_loss",
    "zero_click_gap",
    "continue_gap",
    "exact_match",
    "auc_sampled",
    "auc",
    "perplexity",
)

_ROUNDING = 1e-4  # how far a float32 probability may stray out of [0, 1]


class Scorer:
    """Add the bootstrap's records in their order, then call `finish` once.

    `events` names the bits that get figures of their own. Without `continues`, the samples are
    taken not to say whether a user goes on to the next page.
    """

    def __init__(
        self,
        bootstrap: Bootstrap,
        distance: Distance,
        events: Sequence[str] = (),
        continues: bool = True,
    ) -> None:
        self.diagnostics = Diagnostics.empty(len(events))
        self._bootstrap, self._distance, self._continues = bootstrap, distance, continues
        self._added = 0
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(bootstrap.size))
        self._depths = Histograms(bootstrap)
        self._clicks = ClickScorer(bootstrap)
        self._events = {name: ClickScorer(bootstrap) for name in events}

    def add(self, samples: Samples, beliefs: Probabilities | None = None) -> None:
        logged, simulated = samples.logged, samples.simulated
        groups = self._bootstrap.groups[self._added : self._added + len(logged)]
        self._added += len(logged)

        energy = {name: energy_scores(samples, name) for name in ("slots", "positions")}
        same_ending = simulated.continues == logged.continues[samples.record]
        values = {
            "energy_score": energy[self._distance].root,
            "energy_score_linear": energy[self._distance].linear,
            "energy_score_slots": energy["slots"].root,
            "energy_score_positions": energy["positions"].root,
            "depth_mae": np.abs(samples.record_means(simulated.depth) - logged.depth),
            "zero_click_gap": samples.record_means(simulated.counts == 0) - (logged.counts == 0),
            "exact_match": samples.record_means(
                energy["slots"].matches & (same_ending | (not self._continues))
            ),
        }
        if self._continues:
            values["continue_gap"] = samples.record_means(simulated.continues) - logged.continues
        if beliefs is not None:
            column = np.where(logged.continues, -1, logged.depth - 1)
            chance = _checked(beliefs.depth[np.arange(len(logged)), column])
            values["depth_log_loss"] = log_loss(chance)
        for key, by_record in values.items():
            self._sums[key] += np.bincount(groups, by_record, self._bootstrap.size)
        self._depths.add(groups, logged.depth, simulated.depth, samples.k)
        self.diagnostics.add(samples, energy[self._distance], values["depth_mae"])
        self._add_clicks(groups, samples, beliefs)

    def _add_clicks(
        self, groups: np.ndarray, samples: Samples, beliefs: Probabilities | None
    ) -> None:
        def at_seen_ranks(chances: np.ndarray) -> np.ndarray:
            return _checked(chances[:, : samples.seen.shape[1]][samples.seen])

        chances = None if beliefs is None else at_seen_ranks(beliefs.click)
        self._clicks.add(groups, samples, chances)
        if chances is None:
            views = samples.sampled_views
            shares = samples.sampled_clicks[views > 0] / views[views > 0]
            self.diagnostics.add_calibration(shares, samples.clicked[views > 0])
        else:
            self.diagnostics.add_calibration(chances, samples.clicked)
        for event, scorer in enumerate(self._events.values()):
            of_event = samples.of_event(event)
            chances = None if beliefs is None else at_seen_ranks(beliefs.events[:, :, event])
            scorer.add(groups, of_event, chances)
            self.diagnostics.add_event(event, of_event)

    def finish(self) -> tuple[dict[str, Estimate], dict[str, dict[str, Estimate]]]:
        """Each of `KEYS`, and each of `CLICK_KEYS` for each event."""
        bootstrap = self._bootstrap
        if self._added != len(bootstrap.groups):
            raise RuleError(f"{self._added:,} of {len(bootstrap.groups):,} records were scored.")
        found = {key: bootstrap.ratio(sums, bootstrap.records) for key, sums in self._sums.items()}
        found |= self._clicks.finish() | {"depth_w1": self._depths.w1()}
        events = {name: scorer.finish() for name, scorer in self._events.items()}
        return {key: found.get(key, Estimate()) for key in KEYS}, events


def _checked(probabilities: np.ndarray) -> np.ndarray:
    valid = (probabilities >= -_ROUNDING) & (probabilities <= 1 + _ROUNDING)
    if not valid.all():
        raise RuleError(f"The simulator gave {probabilities[~valid][0]} as a probability.")
    return probabilities.astype(np.float64).clip(0, 1)
