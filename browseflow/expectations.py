"""What a simulator expects of each record under a ranking, and how two rankings differ."""

from collections.abc import Sequence

import numpy as np

from browseflow.metrics.bootstrap import Bootstrap
from browseflow.metrics.estimate import Estimate
from browseflow.models.simulator import Contexts, Simulator
from browseflow.sampling import SAMPLES_AT_ONCE
from browseflow.schemas.ragged import Ragged

Expectations = dict[str, np.ndarray]  # figure -> [n]

NORMAL_95 = 1.96


def expect(
    simulator: Simulator, contexts: Contexts, events: Sequence[str], k: int = 32, seed: int = 0
) -> Expectations:
    """Exact where the simulator gives probabilities, and otherwise the mean of k samples.

    The seed fixes each record's random numbers whatever its feed, so that the sampling noise of
    two rankings largely cancels.
    """
    events = events if len(events) > 1 and simulator.generates_events else ()
    size, rng, parts = min(SAMPLES_AT_ONCE // k, 4096), np.random.default_rng(seed), []
    for first in range(0, len(contexts), size):
        part = Contexts(contexts.records[first : first + size], contexts.items)
        samples = simulator.sample(part, k, rng.spawn(1)[0])
        sets = samples.events
        drawn = {
            "clicks": samples.counts,
            "depth": samples.depth,
            "zero_click": samples.counts == 0,
        }
        for bit, name in enumerate(events):
            drawn[event_key(name)] = Ragged(sets.values >> bit & 1, sets.offsets).sums()
        means = {key: values.reshape(-1, k).mean(axis=1) for key, values in drawn.items()}
        if (beliefs := simulator.probabilities(part)) is not None:
            in_feed = np.arange(beliefs.click.shape[1]) < part.feeds.lengths[:, None]
            seen = beliefs.depth[:, ::-1].cumsum(axis=1)[:, :0:-1] * in_feed
            means |= {"clicks": (seen * beliefs.click).sum(axis=1), "depth": seen.sum(axis=1)}
            for bit, name in enumerate(events):
                means[event_key(name)] = (seen * beliefs.events[:, :, bit]).sum(axis=1)
        parts.append(means)
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def event_key(name: str) -> str:
    """An event's figure goes by its name, unless another figure has that."""
    return f"event:{name}" if name in ("clicks", "depth", "zero_click") else name


def across_runs(bootstrap: Bootstrap, by_run: Sequence[np.ndarray]) -> Estimate:
    """The mean over records and runs. With several runs, the interval holds their disagreement.

    The truth is taken to differ from the runs' mean as one more run would, so more runs do not
    shrink that part to nothing.
    """
    estimate = bootstrap.mean(np.mean(by_run, axis=0))
    value, low, high = estimate.value, estimate.low, estimate.high
    if len(by_run) == 1 or value is None or low is None or high is None:
        return estimate
    spread = np.std([values.mean() for values in by_run], ddof=1) * np.sqrt(1 + 1 / len(by_run))
    below, above = np.hypot([value - low, high - value], NORMAL_95 * spread)
    return Estimate(value, float(value - below), float(value + above))
