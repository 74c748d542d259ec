"""Attribute values as small integers. Code 0 is whatever training did not see."""

from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from browseflow.schemas.errors import InputError

MAX_VALUES = 50_000
MIN_COUNT = 2
QUANTILES = 16


class Attribute(BaseModel):
    """A category with its known values, or a number with its quantiles."""

    name: str
    values: list[str] = []
    quantiles: list[float] | None = None

    @classmethod
    def fit(cls, name: str, column: pa.Array | pa.ChunkedArray, weights: np.ndarray) -> Self:
        """`weights` counts how often training saw each row of `column`."""
        if pa.types.is_floating(column.type):
            numbers = column.to_numpy(zero_copy_only=False)
            known = np.isfinite(numbers)
            if not known.any():
                return cls(name=name, quantiles=[0.0])
            levels = np.linspace(0, 1, QUANTILES + 1)
            cuts = np.quantile(
                numbers[known], levels, weights=weights[known], method="inverted_cdf"
            )
            return cls(name=name, quantiles=np.unique(cuts).tolist())
        counts = pa.table({"value": column, "count": weights}).drop_null()
        counts = counts.group_by("value").aggregate([("count", "sum")])
        common = counts.filter(pc.field("count_sum") >= MIN_COUNT)
        common = common.sort_by([("count_sum", "descending"), ("value", "ascending")])
        return cls(name=name, values=common["value"][:MAX_VALUES].to_pylist())

    @property
    def size(self) -> int:
        return 1 + len(self.values if self.quantiles is None else self.quantiles)

    @cached_property
    def _known(self) -> pa.Array:
        return pa.array(self.values, pa.string())

    def encode(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's code and, for a number, its place in [-1, 1] among the training values."""
        kind = "category" if self.quantiles is None else "number"
        present = self.name in table.column_names
        if not present or pa.types.is_floating(table[self.name].type) != (kind == "number"):
            raise InputError(
                f"The model was trained with the {kind} {self.name!r}, which these records lack. "
                "Build them with the same attributes."
            )
        column = table[self.name]
        if self.quantiles is None:
            return pc.index_in(column, self._known).fill_null(-1).to_numpy() + 1, None
        numbers = column.to_numpy()
        known = np.isfinite(numbers)
        codes = np.searchsorted(self.quantiles, numbers, "right").clip(min=1)
        places = np.interp(numbers, self.quantiles, np.linspace(-1, 1, len(self.quantiles)))
        return codes * known, np.where(known, places, 0)


def encode_table(attributes: list[Attribute], table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Codes [rows, attributes], each attribute in its own range, and numbers [rows, numbers]."""
    codes = np.zeros((table.num_rows, len(attributes)), np.int32)
    numbers = [np.zeros((table.num_rows, 0), np.float32)]
    first_code = 0
    for index, attribute in enumerate(attributes):
        own_codes, places = attribute.encode(table)
        codes[:, index] = np.where(own_codes > 0, first_code + own_codes, 0)
        first_code += attribute.size - 1
        if places is not None:
            numbers.append(places[:, None].astype(np.float32))
    return codes, np.hstack(numbers)


def code_count(attributes: list[Attribute]) -> int:
    return 1 + sum(attribute.size - 1 for attribute in attributes)


class Vocabulary(BaseModel):
    """All that a model knows of its training split, apart from weights and rates."""

    items: list[Attribute]  # `item_id` comes first
    profile: list[Attribute]
    query_items: list[int] = []  # sorted keys of the known pairs of a query and an item
    event_sets: list[int]
    longest_feed: int
    shortest_continued_feed: int  # over the longest, if nobody went on to a next page
    records: int
    click_rate: float  # of seen items
    stop_rate: float

    @property
    def query_column(self) -> int | None:
        names = [attribute.name for attribute in self.profile]
        return names.index("query") if "query" in names else None

    @property
    def item_codes(self) -> int:
        return code_count(self.items) + len(self.query_items)

    @property
    def profile_codes(self) -> int:
        return code_count(self.profile)
