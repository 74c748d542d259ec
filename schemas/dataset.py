"""Reading a built dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from browseflow.schemas import hub
from browseflow.schemas.checksums import file_checksum
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import MANIFEST_NAME, Manifest
from browseflow.schemas.text import printable


class DamagedFileError(InputError):
    """A file of a dataset is not as its manifest describes it."""

    def __init__(self, dataset: str, file: str, fault: str) -> None:
        super().__init__(dataset, file, fault)
        self.dataset, self.file, self.fault = self.args

    def __str__(self) -> str:
        return f"In {self.dataset}, {self.file} {self.fault}. Build or fetch the dataset again."


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: Manifest
    name: str  # as the user gave it: a path or a Hub id
    verify: bool = True  # refuse to read a file that does not match its checksum

    @classmethod
    def open(cls, name: "str | Path | Dataset") -> "Dataset":
        """Open a folder, or else a Hub id (`OWNER/NAME`). A `Path` is never sought on the Hub."""
        if isinstance(name, Dataset):
            return name
        folder = Path(name)
        try:
            if isinstance(name, str) and hub.HUB_ID.fullmatch(name) and not folder.exists():
                folder = hub.fetch(name)
        except InputError as error:
            raise _no_dataset(folder, f": there is no such folder, and {error}") from error
        if not (folder / MANIFEST_NAME).is_file():
            raise _no_dataset(folder, f": it has no {MANIFEST_NAME}" if folder.exists() else "")
        return cls(folder, Manifest.read(folder), str(name))

    def __str__(self) -> str:
        manifest = self.manifest
        source = f"synthetic {manifest.source}" if manifest.synthetic else manifest.source
        return printable(
            f"{self.name} ({source}, {manifest.layout}; "
            f"{sum(manifest.records.values()):,} records, {manifest.users:,} users; "
            f"content_hash {manifest.content_hash})"
        )

    @property
    def identity(self) -> dict[str, object]:
        """What a report about this dataset starts with."""
        fields = {"browseflow_version", "source", "layout", "synthetic", "content_hash"}
        return {"dataset": self.name} | self.manifest.model_dump(
            include=fields | {"records", "users"}
        )

    def path(self, file: str) -> Path:
        """A file of the dataset, once it is known to be there and to match its checksum."""
        path = self.folder / file
        if not (
            path.resolve().is_relative_to(self.folder.resolve()) or hub.in_cache(self.folder, path)
        ):
            raise DamagedFileError(self.name, file, "is a link that leads out of the folder")
        if not path.is_file():
            raise DamagedFileError(self.name, file, "is missing")
        if self.verify and file in self.manifest.files:
            stat = path.stat()
            version = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns)
            if _checksum(path, version) != self.manifest.files[file]:
                raise DamagedFileError(self.name, file, "does not match its checksum")
        return path

    def file_names(self, table: str, split: str | None = None) -> list[str]:
        """The Parquet files of `sessions`, `slots` or `items`, in a fixed order."""
        prefix = f"{table}/{split}-" if split else f"{table}/"
        return sorted(name for name in self.manifest.files if name.startswith(prefix))

    def files(self, table: str, split: str | None = None) -> list[Path]:
        return [self.path(name) for name in self.file_names(table, split)]

    def read(
        self, file: str, rows: int = 1 << 16, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """Stream one Parquet file."""
        path = self.path(file)
        try:
            with pq.ParquetFile(path) as parquet:
                for batch in parquet.iter_batches(rows, columns=columns):
                    yield pa.Table.from_batches([batch])
        except (OSError, pa.ArrowException) as error:
            raise DamagedFileError(self.name, file, f"cannot be read ({error})") from error

    def batches(
        self, split: str, rows: int = 8192, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """Stream a split's `sessions`, at most `rows` at a time."""
        if not self.manifest.records.get(split):
            present = ", ".join(name for name, count in self.manifest.records.items() if count)
            raise InputError(f"{self.name} has no records in split {split!r}. It has: {present}.")
        for file in self.file_names("sessions", split):
            yield from self.read(file, rows, columns)

    def sessions(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A whole split in memory."""
        return pa.concat_tables(self.batches(split, 1 << 16, columns))

    @cached_property
    def items(self) -> pa.Table:
        """The catalogue; row i has `item_index` i."""
        tables = [table for file in self.file_names("items") for table in self.read(file)]
        return pa.concat_tables(tables).combine_chunks()


@lru_cache(maxsize=1 << 16)
def _checksum(path: Path, version: tuple[int, ...]) -> str:
    """Each version of a file is hashed once, however many epochs read it."""
    return file_checksum(path)


def _no_dataset(folder: Path, cause: str) -> InputError:
    if deeper := next(folder.glob(f"*/{MANIFEST_NAME}"), None):
        return InputError(f"No dataset at {folder}, but there is one at {deeper.parent}.")
    return InputError(
        f"No dataset at {folder}{cause}. Build one with `bf-data build SOURCE`, "
        "or try `bf-data build taobao --synthetic 20000`."
    )
