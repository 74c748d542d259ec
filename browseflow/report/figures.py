"""The report's figures: a panel for each simulator, with the log behind it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from browseflow.metrics.standings import standings
from browseflow.report import panels
from browseflow.report.sheets import LABELS, Rows, energy_keys

COLUMNS = 4
PAGE_INCHES, LONE_PANEL_INCHES, PANEL_HEIGHT_INCHES = 11, 3.6, 1.95

_STYLE: dict = {
    "svg.fonttype": "none",
    "svg.hashsalt": "browseflow",
    "text.parse_math": False,  # a name with $ in it stays text
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a919c",
    "xtick.color": "#555c66",
    "ytick.color": "#555c66",
    "legend.edgecolor": "none",
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    draw: Callable[[Rows], Figure]

    def render(self, rows: Rows, image_format: str) -> bytes:
        with mpl.rc_context(_STYLE):
            figure, image = self.draw(rows), BytesIO()
            if image_format == "png":  # it will stand alone, with no page to say what it is
                scope = next(iter(rows.values())).scope
                source = f"{scope.dataset}{', synthetic data' * scope.synthetic}"
                figure.suptitle(f"{self.title} ({source})", x=0.01, ha="left", wrap=True)
            undated = {"Date": None} if image_format == "svg" else {}
            figure.savefig(image, format=image_format, dpi=150, metadata=undated)
        return image.getvalue()


def charts(rows: Rows) -> dict[str, Chart]:
    """By the names that `save_figure` takes."""
    found = {}
    if "energy_score" in standings(rows):
        found["scores"] = Chart(
            "Energy score against the best simulator",
            "Paired differences with 95% intervals; lower is better. "
            "An interval that touches zero is a tie.",
            _differences,
        )
    for name, panel in panels.PANELS.items():
        found[name] = Chart(panel.title, panel.caption, partial(_grid, panel))
    if any(row.models_events for row in rows.values()):
        for bit, event in enumerate(next(iter(rows.values())).events):
            panel = panels.event_counts(bit, event)
            found[f"event-{event}"] = Chart(panel.title, panel.caption, partial(_grid, panel))
    return found


def _grid(panel: panels.Panel, rows: Rows) -> Figure:
    shown = {name: row for name, row in rows.items() if row.models_events or not panel.of_event}
    lines = math.ceil(len(shown) / COLUMNS)
    columns = math.ceil(len(shown) / lines)
    width = min(LONE_PANEL_INCHES * columns, PAGE_INCHES)
    size = (width, PANEL_HEIGHT_INCHES * lines + 0.75)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    for spare in axes.flat[len(shown) :]:
        spare.remove()
    for place, (name, row) in enumerate(shown.items()):
        each: Axes = axes.flat[place]
        panel.draw(each, row.diagnostics)
        if len(rows) > 1:
            each.set_title(name if len(name) <= 30 else f"…{name[-29:]}")
        if place % columns == 0:
            each.set_ylabel(panel.y)
        if place + columns >= len(shown):
            each.set_xlabel(panel.x)
            each.tick_params(labelbottom=True)
    axes[0, 0].set_ylim(bottom=0)
    axes[0, 0].legend(fontsize=8, handlelength=1.2)
    return figure


def _differences(rows: Rows) -> Figure:
    ranked = standings(rows)
    figure = Figure(figsize=(PAGE_INCHES, 0.3 * len(rows) + 1.2), layout="constrained")
    for axes, key in zip(figure.subplots(1, 2, sharey=True), energy_keys(rows), strict=True):
        standing = ranked[key]
        axes.axvline(0, color=panels.LOGGED, zorder=0)
        for place, (name, difference) in enumerate(standing.differences.items()):
            leads = name in (standing.best, *standing.tied)
            colour = panels.SIMULATED if leads else "#555c66"
            fill = "white" if rows[name].is_truth else colour
            value, low, high = np.array([*difference.to_json().values()], float)
            axes.plot([low, high], [place, place], color=colour)
            axes.plot(value, place, "o", color=colour, markerfacecolor=fill, markersize=5)
        axes.set_title(LABELS[key])
        axes.set_xlabel(f"Minus {standing.best}")
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.locator_params("x", nbins=6)
        axes.grid(axis="y", color="#eef0f3")
    return figure
