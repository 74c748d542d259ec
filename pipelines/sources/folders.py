"""Finding a public log's files, however deep its archive was unpacked."""

import re
from collections.abc import Mapping
from pathlib import Path

from browseflow.pipelines.log import Attributes
from browseflow.pipelines.paths import tables_under
from browseflow.pipelines.reading import open_table
from browseflow.pipelines.values import Kind
from browseflow.schemas.errors import InputError


def find(raw: Path, pattern: str) -> list[Path]:
    """The table files under `raw` whose name, or whose folder's name, is `pattern`.

    Shards may add to the name, as in `pages-0001.parquet`. Two copies are refused.
    """
    if not raw.is_dir():
        raise InputError(f"{raw} is a file. Give --raw the folder that holds the log's files.")
    name = re.compile(rf"({pattern})([-_. ]?(part)?[-_]?\d+)*(\..*)?", re.IGNORECASE)
    found: dict[Path, Path] = {}
    for path in tables_under(raw):
        parts = path.relative_to(raw).parts
        for depth in (depth for depth, part in enumerate(parts) if name.fullmatch(part)):
            found[path] = raw.joinpath(*parts[:depth])
            break
    if len(homes := sorted(set(found.values()))) > 1:
        raise InputError(
            f"{raw} holds a log in both {homes[0]} and {homes[1]}. Give --raw one of them."
        )
    stems: dict[Path, Path] = {}
    for path in found:
        stem = path.with_name(Path(path.name.lower().removesuffix(".gz")).stem)
        if stems.setdefault(stem, path) != path:
            raise InputError(f"{stems[stem]} and {path} look like the same table. Keep one.")
    return list(found)


def side_table(
    raw: Path, name: str, key: str, kinds: Mapping[str, Kind], notes: list[str]
) -> Attributes:
    """Known attributes from the table `name`. Its absence goes into `notes`."""
    if not (files := find(raw, name)):
        notes.append(f"{name}.csv was not found, so its attributes are absent.")
        return Attributes()
    table = open_table(files, [key, *kinds])
    table.require(key, *kinds)
    return Attributes(table=table, key=key, joined=kinds)
