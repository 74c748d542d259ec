"""The table files behind a path, a folder or a glob."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from browseflow.schemas.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".pq")


def find_files(source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> list[Path]:
    """The files of a path, a folder or a glob. A name that exists is never taken for a glob."""
    if not isinstance(source, str | os.PathLike):
        return list(dict.fromkeys(path for each in source for path in find_files(each)))
    path = Path(source).expanduser()
    if path.is_dir():
        files = [file for file in tables_under(path) if file.suffix.lower() != ".json"]
        if files := files or tables_under(path):
            return files
        raise InputError(f"{path} holds no CSV, TSV, JSON Lines or Parquet file.")
    if path.is_file():
        return [path]
    if path.exists():
        raise InputError(f"{path} is a pipe or a device. Save its rows to a file first.")
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return find_files(matches)
    raise InputError(f"No such file or folder: {path}")


def tables_under(folder: Path) -> list[Path]:
    """Table files at any depth, without hidden ones and the likes of `_SUCCESS` and `__MACOSX`."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
        and not path.is_dir()
    )
