"""Reading any simulator's samples, in whatever order they come, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.logged import Logged
from browseflow.metrics.samples import MAX_SAMPLES, MIN_SAMPLES, Samples
from browseflow.outcome_rows import REQUIRED, ROWS_SHOWN, Rows, read_rows
from browseflow.pipelines.reading import TableSource, open_table
from browseflow.schemas.checksums import hash_values
from browseflow.schemas.errors import InputError
from browseflow.schemas.outcome_rules import OUTCOME_RULES
from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.record import OUTCOME_SCHEMA

_BUCKET_RECORDS = 4096
_SPILL_SCHEMA = OUTCOME_SCHEMA.append(pa.field("record", pa.int64()))


class SamplesFile:
    """Checks every row, and sets those of the `chosen` records aside in the file `spill`."""

    def __init__(
        self, source: TableSource, logged: Logged, chosen: np.ndarray, spill: Path
    ) -> None:
        file = open_table(source, REQUIRED)
        self.label, self.has_continues = file.label, file.has("continues")
        self.event_sets: set[int] = set()
        self.unrecordable: Counter[str] = Counter()  # samples, by the rule of this log they break
        self._logged, self._chosen, self._spill = logged, np.flatnonzero(chosen), spill
        self._ids = logged.table["session_id"].combine_chunks()
        self._feed_lengths = logged.table["feed_size"].to_numpy()
        hashes = np.concatenate([hash_values(part) for part in logged.table["session_id"].chunks])
        self._by_hash = np.argsort(hashes)
        self._hashes = hashes[self._by_hash]
        self._pieces: dict[int, list[int]] = defaultdict(list)

        counts, place = np.zeros(len(chosen), np.int64), np.cumsum(chosen) - 1
        with pa.OSFile(str(spill), "wb") as sink, pa.ipc.new_file(sink, _SPILL_SCHEMA) as writer:
            for rows in read_rows(file):
                records = self._records_of(rows)
                outcomes = rows.outcomes(self._feed_lengths[records], logged.space.events)
                np.add.at(counts, records, 1)
                rows.refuse(
                    counts[records] > MAX_SAMPLES,
                    f"a session may have at most {MAX_SAMPLES:,} samples.",
                )
                self._tally(outcomes, self._feed_lengths[records])
                table = outcomes.to_table().append_column("record", [place[records]])
                self._set_aside(table.filter(chosen[records]), writer)
        self.k = counts[chosen]
        self._refuse_sessions(self.k == 0, "no samples")
        self._refuse_sessions(self.k < MIN_SAMPLES, "only one sample")

    def batches(self) -> Iterator[Samples]:
        """The chosen records in the log's order, each with its samples."""
        logged = Outcomes.from_table(self._logged.table)
        for bucket, start in enumerate(range(0, len(self.k), _BUCKET_RECORDS)):
            part = slice(start, start + _BUCKET_RECORDS)
            with pa.OSFile(str(self._spill)) as file:
                pieces = pa.Table.from_batches(
                    map(pa.ipc.open_file(file).get_batch, self._pieces[bucket])
                )
            simulated = Outcomes.from_table(pieces.sort_by("record"))
            records = self._chosen[part]
            yield Samples(
                logged.take(records), simulated, self.k[part], self._feed_lengths[records]
            )

    def _records_of(self, rows: Rows) -> np.ndarray:
        # Arrow's own look-up would hash all the log's ids again for each batch.
        encoded = rows.table["session_id"].chunk(0).dictionary_encode()
        ids, which = encoded.dictionary, encoded.indices.to_numpy()
        nearest = np.searchsorted(self._hashes, hash_values(ids)).clip(max=len(self._hashes) - 1)
        records = self._by_hash[nearest]
        unknown = pc.not_equal(self._ids.take(records), ids).to_numpy(zero_copy_only=False)
        scope = self._logged.scope
        rows.refuse(
            unknown[which],
            f"it has unknown sessions, which are not in {scope.dataset} (split: {scope.split}). "
            "Were they sampled for another split or dataset?",
        )
        return records[which]

    def _tally(self, outcomes: Outcomes, feed_lengths: np.ndarray) -> None:
        self.event_sets.update(np.flatnonzero(np.bincount(outcomes.events.values)).tolist())
        space = self._logged.space
        for rule in OUTCOME_RULES.values():
            if rule.applies(space) and not rule.applies(type(space)()):
                self.unrecordable[rule.statement] += rule.broken(
                    outcomes, feed_lengths, space
                ).sum()

    def _set_aside(self, table: pa.Table, writer: pa.ipc.RecordBatchFileWriter) -> None:
        table = table.sort_by("record").combine_chunks()
        buckets = table["record"].to_numpy() // _BUCKET_RECORDS
        found = np.unique(buckets, return_index=True, return_counts=True)
        for bucket, start, size in zip(*found, strict=True):
            self._pieces[bucket].append(writer.stats.num_record_batches)
            writer.write_table(table.slice(start, size))

    def _refuse_sessions(self, bad: np.ndarray, fault: str) -> None:
        if bad.any():
            first = self._ids.take(self._chosen[bad][:ROWS_SHOWN]).to_pylist()
            raise InputError(
                f"{self.label} has {fault} for {bad.sum():,} of the {len(bad):,} sessions, first "
                f"{', '.join(map(repr, first))}. No session may be missing, and each needs "
                f"{MIN_SAMPLES} or more rows: the energy score compares samples with each other."
            )
