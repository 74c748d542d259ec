"""What one panel of each figure shows of one simulator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from browseflow.metrics.diagnostics import Diagnostics

LOGGED, SIMULATED = "#c3c9d2", "#1f63c6"

FEWEST_VIEWS = 30  # a rate over fewer is mostly noise
CALIBRATION_POINTS = 12
DEPTH_POINTS = 25


@dataclass(frozen=True)
class Panel:
    title: str
    caption: str
    x: str
    y: str
    draw: Callable[[Axes, Diagnostics], None]
    of_event: bool = False


def _beside_log(axes: Axes, heights: np.ndarray, first: int) -> None:
    """`heights` is [2, values], logged and simulated, for the values from `first` on."""
    edges = np.arange(heights.shape[1] + 1) + first - 0.5
    axes.stairs(heights[0], edges, fill=True, color=LOGGED, label="Logged")
    axes.stairs(heights[1], edges, baseline=None, color=SIMULATED, lw=1.5, label="Simulated")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    _in_percent(axes)


def _percent(share: float, _: int) -> str:
    return f"{round(100 * share, 6):g}%"


def _in_percent(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(_percent))


def _shares(axes: Axes, tallies: np.ndarray, first: int) -> None:
    """The last step holds every greater value too, so that no mass is out of sight."""
    shares = tallies / np.maximum(tallies.sum(axis=1, keepdims=True), 1e-12)
    last = max(int(np.argmax(shares[0].cumsum() >= 0.998)), first + 2)
    tail = shares[:, last:].sum(axis=1)
    _beside_log(axes, np.column_stack([shares[:, first:last], tail]), first)


def _click_rate(axes: Axes, found: Diagnostics) -> None:
    views = found.views
    last = np.count_nonzero(views[0] >= min(FEWEST_VIEWS, views[0, 0] / 2))
    rates = found.ranks[:, 1:] / np.where(views >= 1, views, np.nan)
    _beside_log(axes, rates[:, :last], 1)


def _pooled(tallies: np.ndarray, points: int) -> np.ndarray:
    """Join neighbouring columns until row 0 is about equal in each, and divide the others by it."""
    tallies = tallies[:, tallies[0] > 0]
    middles = (tallies[0].cumsum() - tallies[0] / 2) / tallies[0].sum()
    _, point = np.unique((middles * points).astype(int), return_inverse=True)
    sizes, *sums = (np.bincount(point, row) for row in tallies)
    return np.array(sums) / sizes


def _depth_error(axes: Axes, found: Diagnostics) -> None:
    records, depths = found.depths[0], np.arange(found.depths.shape[1])
    tallies = np.array([records, records * depths, found.depth_errors])
    guess = np.average(depths, weights=records)
    tallies = np.vstack([tallies, records * np.abs(depths - guess)])
    depth, error, constant = _pooled(tallies, DEPTH_POINTS)
    axes.plot(depth, constant, color=LOGGED, lw=2.5, label="Always the mean")
    axes.plot(depth, error, ".-", color=SIMULATED, lw=1.5, label="Simulated")


def _calibration(axes: Axes, found: Diagnostics) -> None:
    chances, rates = _pooled(found.calibration, CALIBRATION_POINTS)
    axes.axline((0, 0), slope=1, color=LOGGED, lw=2.5, label="Calibrated")
    axes.plot(chances, rates, ".-", color=SIMULATED, lw=1.5, label="Simulated")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(_percent))
    _in_percent(axes)


def event_counts(bit: int, event: str) -> Panel:
    return Panel(
        f"Event counts: {event}",
        "How many of a record's clicks hold this event.",
        "Events in a record",
        "Records",
        lambda axes, found: _shares(axes, found.event_counts[bit], 0),
        of_event=True,
    )


PANELS = {
    "click-counts": Panel(
        "Click counts",
        "Count W1 measures the gap between the two. The last step includes all greater counts.",
        "Clicks in a record",
        "Records",
        lambda axes, found: _shares(axes, found.counts, 0),
    ),
    "depths": Panel(
        "Depths",
        "How far users scroll. The last step includes all greater depths.",
        "Items seen",
        "Records",
        lambda axes, found: _shares(axes, found.depths, 1),
    ),
    "click-rate": Panel(
        "Click rate by rank",
        "Clicks at a rank for each session that reached it, down to the last well-seen rank.",
        "Rank",
        "Click rate",
        _click_rate,
    ),
    "first-click": Panel(
        "Position of the first click",
        "How far the user had scrolled at the first click, among sessions that have one.",
        "Position",
        "Sessions with a click",
        lambda axes, found: _shares(axes, found.first_clicks, 1),
    ),
    "depth-error": Panel(
        "Depth error by logged depth",
        "How far the mean sampled depth is from the logged one. Even a perfect simulator errs on "
        "very short and very long sessions, since part of the depth is chance.",
        "Logged depth",
        "Mean absolute error",
        _depth_error,
    ),
    "calibration": Panel(
        "Calibration",
        "Seen items, grouped by their predicted chance of a click. Where a simulator only gives "
        "samples, the chance is estimated from them, and that noise flattens the curve.",
        "Predicted chance",
        "Logged click rate",
        _calibration,
    ),
}
