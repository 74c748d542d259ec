"""Lists of different lengths, packed end to end so that no work is spent on padding."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

_LENGTH_GROUPS = (0, 6, 16, 32, 64, 128, 1024)


@dataclass(frozen=True)
class Layout:
    """Where n rows lie among T packed values."""

    lengths: Tensor  # [n]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def rows(self) -> Tensor:
        """[T] the row of each value."""
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def columns(self) -> Tensor:
        """[T] the place of each value in its row, from 0."""
        return torch.arange(len(self.rows), device=self.rows.device) - self.spread(self.starts)

    @cached_property
    def width(self) -> int:
        return int(self.lengths.max()) if len(self) else 0

    def spread(self, values: Tensor) -> Tensor:
        """[n, ...] to [T, ...]"""
        return values.index_select(0, self.rows)

    def sum(self, values: Tensor) -> Tensor:
        """[T, ...] to [n, ...]"""
        return values.new_zeros(len(self), *values.shape[1:]).index_add_(0, self.rows, values)

    def mean(self, values: Tensor) -> Tensor:
        """[T, D] to [n, D]; 0 for an empty row."""
        return self.sum(values) / self.lengths.clamp(min=1)[:, None]

    def pad(self, values: Tensor, fill: float = 0) -> Tensor:
        """[T, ...] to [n, width, ...]"""
        padded = values.new_full((len(self), self.width, *values.shape[1:]), fill)
        return padded.index_put((self.rows, self.columns), values)

    def unpad(self, padded: Tensor) -> Tensor:
        """[n, width or more, ...] to [T, ...]"""
        return padded.flatten(0, 1).index_select(0, self.rows * padded.shape[1] + self.columns)

    def grid(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """For these rows, [r, their width] indices into the packed values, and which are real."""
        lengths = self.lengths[rows, None]
        columns = torch.arange(int(lengths.max()), device=rows.device)
        real = columns < lengths
        return (self.starts[rows, None] + columns) * real, real

    @cached_property
    def groups(self) -> list[Tensor]:
        """Rows of similar length, which waste little when padded together."""
        masks = (
            (low < self.lengths) & (self.lengths <= high) for low, high in pairwise(_LENGTH_GROUPS)
        )
        return [mask.nonzero()[:, 0] for mask in masks if mask.any()]

    @cached_property
    def by_column(self) -> tuple[Tensor, Tensor, list[int]]:
        """For recurrences: rows longest first, values column by column, and each column's size."""
        longest_first = self.lengths.argsort(descending=True, stable=True)
        index, real = self.grid(longest_first)
        return longest_first, index.T[real.T], real.sum(0).tolist()


def gather(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, by the route whose gradient is fast and repeatable."""
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])


def join(*parts: tuple[Tensor, Layout]) -> tuple[Tensor, Layout]:
    """Concatenate packed lists row by row."""
    order = torch.cat([layout.rows for _, layout in parts]).argsort(stable=True)
    lengths = torch.stack([layout.lengths for _, layout in parts]).sum(0)
    return gather(torch.cat([values for values, _ in parts]), order), Layout(lengths)
