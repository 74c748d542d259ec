"""The tables of scores as text, the same for the terminal, Markdown and HTML."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from browseflow.metrics.clicks import CLICK_KEYS
from browseflow.metrics.estimate import Estimate
from browseflow.metrics.results import Evaluation
from browseflow.metrics.standings import Standing, gap_closed, standings

Rows = Mapping[str, Evaluation]

LABELS = {
    "energy_score": "Energy score",
    "energy_score_linear": "Energy, linear",
    "energy_score_slots": "Energy, slots",
    "energy_score_positions": "Energy, positions",
    "count_w1": "Count W1",
    "count_w1_floor": "Count W1 floor",
    "depth_w1": "Depth W1",
    "depth_mae": "Depth MAE",
    "depth_log_loss": "Depth log loss",
    "zero_click_gap": "Zero-click gap",
    "continue_gap": "Continue gap",
    "exact_match": "Exact match",
    "auc_sampled": "AUC, sampled",
    "auc": "AUC",
    "perplexity": "Perplexity",
}
UNDEFINED = "n/a"
LEADS = "best, or tied with it: the 95% interval of the paired difference holds zero."


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    leads: bool = False  # best, or tied with the best


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)


def describe(rows: Rows) -> list[str]:
    """What was scored, and how."""
    first = next(iter(rows.values()))
    scope = first.scope
    fewest, most = min(row.k for row in rows.values()), max(row.k_max for row in rows.values())
    settings = [f"K = {fewest}" if fewest == most else f"K = {fewest} to {most}"]
    for label, seeds in [
        ("training seeds", {seed for row in rows.values() for seed in row.training_seeds}),
        ("sampling seeds", {seed for row in rows.values() for seed in row.seeds}),
    ]:
        if seeds:
            settings.append(f"{label} {', '.join(map(str, sorted(seeds)))}")
    return [
        f"{scope.dataset} ({'synthetic ' * scope.synthetic}{scope.source}, {scope.layout}), "
        f"split {scope.split}: {scope.records:,} records of {scope.users:,} users",
        "; ".join([f"Distance {scope.distance}", *settings, f"browseflow {scope.version}"]),
        f"content_hash {scope.content_hash}",
        *scope.notes,
    ]


def verdict(rows: Rows) -> list[str]:
    """Who leads by each distance, in a sentence."""
    ranked, sentences = standings(rows), []
    for key in filter(ranked.__contains__, energy_keys(rows)):
        best, tied = ranked[key].best, ", ".join(ranked[key].tied)
        rest = f"but is tied with {tied}" if tied else "by more than the noise between users"
        distance = key.removeprefix("energy_score_")
        sentences.append(f"By the {distance} distance, {best} has the best energy score, {rest}.")
    return sentences


def remarks(rows: Rows, skipped: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
    """(simulators, what to know about them), with those that share a remark named together."""
    named: dict[str, list[str]] = {}
    for name, row in rows.items():
        for note in row.notes:
            named.setdefault(note, []).append(name)
    for name, reason in (skipped or {}).items():
        named.setdefault(f"Skipped. {reason}", []).append(name)
    return [(", ".join(names), note) for note, names in named.items()]


def sheets(rows: Rows, brief: bool = False) -> list[Sheet]:
    """Every table. A brief set leaves out the lesser metrics of a comparison."""
    first = next(iter(rows.values()))
    events = [_event(rows, name) for name in first.events]
    if len(rows) == 1:
        found = [_single(*next(iter(rows.items()))), *events]
    else:
        found = [_headline(rows), _paired(rows), *([] if brief else [_others(rows)]), *events]
    suffix = " (synthetic data)" * first.scope.synthetic
    return [replace(sheet, title=sheet.title + suffix) for sheet in found if sheet.rows]


def _single(name: str, row: Evaluation) -> Sheet:
    cells = {
        key: _cell(key, estimate)
        for key, estimate in row.metrics.items()
        if key != f"energy_score_{row.scope.distance}"
    }
    body = [[Cell(key), Cell(cell.text), Cell(cell.interval)] for key, cell in cells.items()]
    return Sheet(name, ["Metric", "Value", "95% interval"], body)


def _headline(rows: Rows) -> Sheet:
    first = next(iter(rows.values()))
    keys = [*energy_keys(rows), "count_w1", "depth_w1", "depth_log_loss", "auc"]
    columns = _columns(rows, keys)
    notes = []
    if (floor := first.metrics["count_w1_floor"].value) is not None:
        notes.append(f"Count W1 floor (the log's own sampling noise): {floor:.4f}.")
    if closed := gap_closed(rows):
        columns["Gap closed"] = [Cell(f"{share:.1%}") for share in closed.values()]
        notes.append("Gap closed: of the energy score, from resample to the true distribution.")
    return _sheet("Main metrics", rows, columns, notes)


def _paired(rows: Rows) -> Sheet:
    ranked, columns = standings(rows), {}
    for key in energy_keys(rows):
        if standing := ranked.get(key):
            columns[f"{LABELS[key]}: minus best"] = [
                Cell("best", leads=True)
                if name == standing.best
                else _cell(key, standing.differences[name], name in standing.tied, signed=True)
                for name in rows
            ]

    def column(figure: Callable[[Evaluation], float | None], form: str) -> list[Cell]:
        figures = map(figure, rows.values())
        return [Cell(UNDEFINED if each is None else format(each, form)) for each in figures]

    notes = []
    if any(row.spread("energy_score") is not None for row in rows.values()):
        columns["Seed SD"] = column(lambda row: row.spread("energy_score"), ".5f")
        notes.append("Seed SD: of the energy score between seeds, which the intervals leave out.")
    columns["Training, s"] = column(lambda row: row.training_seconds, ",.1f")
    columns["Sampling, s"] = column(lambda row: row.sampling_seconds, ",.1f")
    return _sheet("Paired differences and time", rows, columns, notes)


def _others(rows: Rows) -> Sheet:
    keys = ["energy_score_linear", "depth_mae", "zero_click_gap", "continue_gap"]
    keys += ["exact_match", "auc_sampled", "perplexity"]
    return _sheet("Other metrics", rows, _columns(rows, keys))


def _event(rows: Rows, event: str) -> Sheet:
    able = {name: row for name, row in rows.items() if row.models_events}
    columns = _columns(able, list(CLICK_KEYS), event) if able else {}
    return _sheet(f"Event: {event}", able, columns)


def energy_keys(rows: Rows) -> list[str]:
    keys = ["energy_score_slots", "energy_score_positions"]
    return keys if next(iter(rows.values())).scope.distance == "slots" else keys[::-1]


def _columns(rows: Rows, keys: list[str], event: str | None = None) -> dict[str, list[Cell]]:
    ranked = standings(rows, event)

    def leads(name: str, standing: Standing | None) -> bool:
        return standing is not None and name in (standing.best, *standing.tied)

    return {
        LABELS[key]: [
            _cell(
                key,
                (row.metrics if event is None else row.events[event])[key],
                leads(name, ranked.get(key)),
            )
            for name, row in rows.items()
        ]
        for key in keys
    }


def _sheet(
    title: str, rows: Rows, columns: dict[str, list[Cell]], notes: list[str] | None = None
) -> Sheet:
    body = [list(cells) for cells in zip(map(Cell, rows), *columns.values(), strict=True)]
    return Sheet(title, ["Model", *columns], body, notes or [])


def _cell(key: str, estimate: Estimate, leads: bool = False, signed: bool = False) -> Cell:
    if estimate.value is None:
        return Cell(UNDEFINED)
    form = f"{'+' * (signed or key.endswith('_gap'))}.{5 if key.startswith('energy') else 4}f"
    interval = "" if estimate.low is None else f"[{estimate.low:{form}}, {estimate.high:{form}}]"
    return Cell(format(estimate.value, form), interval, leads)
