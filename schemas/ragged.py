"""A list column as two flat NumPy arrays, so that no Python object is made for a row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray  # [total]
    offsets: np.ndarray  # [rows + 1] int64, from 0

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: np.ndarray) -> Self:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        values = pc.list_flatten(column).to_numpy(zero_copy_only=False)
        lengths = pc.list_value_length(column).fill_null(0).to_numpy(zero_copy_only=False)
        return cls.from_lengths(values, lengths)

    @classmethod
    def from_padded(cls, padded: np.ndarray, lengths: np.ndarray) -> Self:
        return cls.from_lengths(padded[np.arange(padded.shape[1]) < lengths[:, None]], lengths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def columns(self) -> np.ndarray:
        """The place of each value in its row, from 0."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        starts = self.offsets[rows]
        return self._slices(starts, self.offsets[rows + 1] - starts)

    def head(self, lengths: np.ndarray) -> Self:
        """The first `lengths[i]` values of row i."""
        return self._slices(self.offsets[:-1], np.minimum(lengths, self.lengths))

    def _slices(self, starts: np.ndarray, lengths: np.ndarray) -> Self:
        shift = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return self.from_lengths(self.values[np.arange(len(shift)) + shift], lengths)

    def keep(self, mask: np.ndarray) -> Self:
        """The same rows, with only the values where `mask` [total] holds."""
        kept_before = np.concatenate([[0], np.cumsum(mask)])
        return type(self)(self.values[mask], kept_before[self.offsets])

    def sums(self) -> np.ndarray:
        return np.bincount(self.rows, self.values, len(self))

    def running_max(self) -> Self:
        """Within each row, the largest non-negative value so far."""
        lift = self.rows * (int(self.values.max(initial=0)) + 1)
        highest = np.maximum.accumulate(self.values + lift) - lift
        return type(self)(highest.astype(self.values.dtype), self.offsets)

    def padded(self, width: int | None = None, fill: int = 0) -> np.ndarray:
        """[rows, width], cut or filled on the right. The default width is the longest row's."""
        lengths = self.lengths
        width = int(lengths.max(initial=0)) if width is None else width
        padded = np.full((len(self), width), fill, self.values.dtype)
        fits = self.values[self.columns < width] if (lengths > width).any() else self.values
        padded[np.arange(width) < lengths[:, None]] = fits
        return padded

    def to_arrow(self, value_type: pa.DataType) -> pa.ListArray:
        return pa.ListArray.from_arrays(
            pa.array(self.offsets, pa.int32()), pa.array(self.values).cast(value_type)
        )
