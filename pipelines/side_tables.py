"""Attributes from a table of items or of users. No join drops a row."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from browseflow.pipelines.arrays import changes, fields, hashes
from browseflow.pipelines.log import Attributes
from browseflow.pipelines.reading import Table
from browseflow.pipelines.values import Kind
from browseflow.schemas.errors import InputError


def batches(attributes: Attributes, table: Table, ids: Kind) -> Iterator[pa.Table]:
    key = attributes.key
    for batch in table.batches({key: ids, **attributes.joined}):
        row = batch.select(list(attributes.joined)).to_struct_array()
        yield pa.table({"id": hashes(batch[key]), "spelled": batch[key], "attributes": row})


def look_up(
    attributes: Attributes, side: pa.Table | None, ids: np.ndarray
) -> tuple[dict[str, pa.Array], int]:
    """The attributes of each hashed id, null if it is not listed, and how many ids were not.

    Equal `ids` lie side by side.
    """
    if side is None or attributes.table is None:
        nothing = pa.nulls(len(ids), pa.string())
        return {name: kind(nothing) for name, kind in attributes.joined.items()}, int(
            changes(ids).sum()
        )
    order = np.argsort(listed := side["id"].to_numpy())
    listed = listed[order]
    repeats = np.flatnonzero(~changes(listed))
    repeats = repeats[np.isin(listed[repeats], ids)]
    first, second = (hashes(side["attributes"].take(order[at])) for at in (repeats - 1, repeats))
    for row in order[repeats[first != second]]:
        raise InputError(
            f"{attributes.table.label} lists {attributes.key} {side['spelled'][row].as_py()!r} "
            "more than once, with different attributes. Keep one row for each."
        )
    at = np.searchsorted(listed, ids).clip(max=len(listed) - 1)
    missing = listed[at] != ids
    found = side["attributes"].take(pa.array(order[at], mask=missing))
    return fields(found), int((missing & changes(ids)).sum())
