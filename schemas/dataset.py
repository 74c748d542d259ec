"""Reading a built dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import MANIFEST_NAME, Manifest


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: Manifest
    name: str  # as the user gave it: a path or a Hub id

    @classmethod
    def open(cls, name: "str | Path | Dataset") -> Self:
        """Open a dataset's folder."""
        if isinstance(name, Dataset):
            return cls(name.folder, name.manifest, name.name)
        folder = Path(name)
        if not (folder / MANIFEST_NAME).is_file():
            raise InputError(
                f"No dataset at {name}. Build one with `bf-data build SOURCE`, "
                "or try `bf-data build taobao --synthetic 20000`."
            )
        return cls(folder, Manifest.read(folder), str(name))

    def files(self, table: str, split: str | None = None) -> list[Path]:
        """The Parquet files of `sessions`, `slots` or `items`, in a fixed order."""
        prefix = f"{table}/{split}-" if split else f"{table}/"
        names = sorted(name for name in self.manifest.files if name.startswith(prefix))
        return [self.folder / name for name in names]

    def batches(
        self, split: str, rows: int = 8192, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """Stream a split's `sessions`, at most `rows` at a time."""
        if not self.manifest.records.get(split):
            present = ", ".join(name for name, count in self.manifest.records.items() if count)
            raise InputError(f"{self.name} has no records in split {split!r}. It has: {present}.")
        for path in self.files("sessions", split):
            for batch in pq.ParquetFile(path).iter_batches(rows, columns=columns):
                yield pa.Table.from_batches([batch])

    def sessions(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A whole split in memory."""
        return pa.concat_tables(self.batches(split, 1 << 16, columns))

    @cached_property
    def items(self) -> pa.Table:
        """The catalogue; row i has `item_index` i."""
        tables = [pq.ParquetFile(path).read() for path in self.files("items")]
        return pa.concat_tables(tables).combine_chunks()
