"""The energy score beside `scoringrules`. Each side starts from the form that it takes."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import Row, call

K, RANKS = 32, 200


def clicks(records: int, rate: float) -> np.ndarray:
    """[records, 1 + K, RANKS]: the logged outcome, then the samples. Every rank is seen."""
    return np.random.default_rng(0).random((records, 1 + K, RANKS), np.float32) < rate


def ours(records: int, rate: float) -> Callable[[], np.ndarray]:
    from browseflow.metrics.energy import energy_scores
    from browseflow.metrics.samples import Samples
    from browseflow.schemas.outcomes import Outcomes
    from browseflow.schemas.ragged import Ragged

    def sparse(dense: np.ndarray) -> Outcomes:
        ranks = Ragged.from_lengths((dense.nonzero()[1] + 1).astype(np.int16), dense.sum(axis=1))
        events = Ragged(np.ones(len(ranks.values), np.uint8), ranks.offsets)
        depth = np.full(len(dense), RANKS, np.int16)
        return Outcomes(depth, np.zeros(len(dense), bool), ranks, ranks, events)

    dense = clicks(records, rate)
    logged, simulated = sparse(dense[:, 0]), sparse(dense[:, 1:].reshape(-1, RANKS))
    samples = Samples(logged, simulated, np.full(records, K), np.full(records, RANKS))
    return lambda: energy_scores(samples, "positions").root


def theirs(records: int, rate: float) -> Callable[[], np.ndarray]:
    import scoringrules

    dense = clicks(records, rate)
    logged, simulated = dense[:, 0].astype(np.float64), dense[:, 1:].astype(np.float64)
    score = scoringrules.es_ensemble
    return lambda: score(logged, simulated, estimator="fair", backend="numba") / RANKS**0.5


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    records = max(int(10_000 * scale), 1)
    for rate in (0.018, 0.055):  # KuaiRand's likes and Taobao's clicks
        sparse, dense = call(ours, records, rate, repeats=9), call(theirs, records, rate)
        yield Row(
            f"Energy score, {records:,} records, K = {K}, {RANKS} ranks, {rate:.1%} clicked",
            "`scoringrules` on numba",
            sparse,
            dense,
            target=40,
            same=np.allclose(sparse.answer, dense.answer),
        )
