"""Statistics of a user's history, scaled to lie near 0."""

import numpy as np

from browseflow.models.features.records import Records
from browseflow.models.features.vocabulary import Vocabulary
from browseflow.schemas.ragged import Ragged

HISTORY_NUMBERS = 12
PAST_NUMBERS = 4


def past_numbers(records: Records, vocabulary: Vocabulary) -> np.ndarray:
    """[earlier records, PAST_NUMBERS]"""
    depths, clicks = records.history_depths, records.history_clicks
    age = depths.lengths[depths.rows] - depths.columns
    columns = [
        np.log(depths.values * vocabulary.stop_rate),
        np.log1p(clicks.values),
        _lift(clicks.values, depths.values * vocabulary.click_rate, 1),
        1 / age,
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def history_numbers(records: Records, vocabulary: Vocabulary) -> np.ndarray:
    """[n, HISTORY_NUMBERS]"""
    depths, clicks = records.history_depths, records.history_clicks
    count, seen, clicked = depths.lengths, depths.sums(), clicks.sums()
    last_seen, last_clicked = (
        np.append(0, part.values)[part.offsets[1:]] * (count > 0) for part in (depths, clicks)
    )
    log_depths = Ragged(np.log(depths.values * vocabulary.stop_rate), depths.offsets).sums()
    columns = [
        records.page > 0,
        np.log1p(records.page),
        count > 0,
        np.log1p(count) / 2,
        np.log1p(records.history_items.lengths) / 2,
        np.log1p(seen) / 4,
        log_depths / (count + 1),
        _lift(seen * vocabulary.stop_rate, count, 1),
        _lift(last_seen * vocabulary.stop_rate, count > 0, 0.2),
        _lift(clicked, seen * vocabulary.click_rate, 2),
        _lift(clicked, seen * vocabulary.click_rate, 0.2) / 2,
        _lift(last_clicked, last_seen * vocabulary.click_rate, 1),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def history_matches(
    codes: np.ndarray, shown: Ragged, history_codes: np.ndarray, history: Ragged
) -> np.ndarray:
    """[shown items, attributes] log(1 + the user's earlier clicks that share the item's value)."""
    clicked = np.sort((history.rows[:, None] << 32 | history_codes)[history_codes > 0])
    values, counts = np.unique(np.append(clicked, 1 << 62), return_counts=True)
    wanted = shown.rows[:, None] << 32 | codes[:, : history_codes.shape[1]]
    place = np.searchsorted(values, wanted)
    return np.log1p(counts, dtype=np.float32)[place] * (values[place] == wanted)


def _lift(observed: np.ndarray, expected: np.ndarray, prior: float) -> np.ndarray:
    return np.log((observed + prior) / (expected + prior))
