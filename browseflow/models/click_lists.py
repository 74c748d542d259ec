"""Outcomes as tensors, finished or still being generated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from browseflow.schemas.outcomes import Outcomes
from browseflow.schemas.ragged import Ragged


@dataclass(frozen=True)
class ClickLists:
    """m outcomes with at most C clicks each."""

    record: Tensor  # [m] which of the batch's records each belongs to
    depth: Tensor  # [m]
    continues: Tensor  # [m] bool
    clicks: Tensor  # [m, C, 3] rank, position and event set, in click order; 0 after the last

    @classmethod
    def of(cls, outcomes: Outcomes, device: str) -> Self:
        tensor = partial(torch.tensor, device=device)
        lists = (outcomes.ranks, outcomes.positions, outcomes.events)
        return cls(
            torch.arange(len(outcomes), device=device),
            tensor(outcomes.depth).long(),
            tensor(outcomes.continues),
            torch.stack([tensor(part.padded()).long() for part in lists], dim=2),
        )

    @classmethod
    def empty(cls, record: Tensor, depth: Tensor, continues: Tensor) -> Self:
        return cls(record, depth, continues, depth.new_zeros(len(depth), 0, 3))

    @classmethod
    def gather(cls, parts: Sequence[tuple[Tensor, "ClickLists"]]) -> "ClickLists":
        """Put together lists that finished at different times, each part with its row numbers."""
        rows, lists = zip(*parts, strict=True)
        width = max(part.clicks.shape[1] for part in lists)
        clicks = [
            functional.pad(part.clicks, (0, 0, 0, width - part.clicks.shape[1])) for part in lists
        ]
        heads = (
            torch.cat([getattr(part, name) for part in lists])
            for name in ("record", "depth", "continues")
        )
        return cls(*heads, clicks=torch.cat(clicks)).take(torch.cat(rows).argsort())  # type: ignore[misc]

    def __len__(self) -> int:
        return len(self.depth)

    @property
    def ranks(self) -> Tensor:
        return self.clicks[:, :, 0]

    @property
    def positions(self) -> Tensor:
        return self.clicks[:, :, 1]

    @property
    def events(self) -> Tensor:
        return self.clicks[:, :, 2]

    @property
    def present(self) -> Tensor:
        return self.ranks > 0

    @property
    def counts(self) -> Tensor:
        return self.present.sum(dim=1)

    def clicked(self, width: int) -> Tensor:
        """[m, width] whether each rank is clicked."""
        grid = self.continues.new_zeros(len(self), width + 1)
        return grid.scatter_(1, self.ranks, True)[:, 1:]

    def take(self, rows: Tensor) -> Self:
        return type(self)(
            self.record[rows], self.depth[rows], self.continues[rows], self.clicks[rows]
        )

    def keep(self, mask: Tensor) -> Self:
        """Only the clicks where `mask` [m, C] holds, in their order."""
        mask = mask & self.present
        order = (~mask).to(torch.uint8).argsort(dim=1, stable=True)[:, : int(mask.sum(dim=1).max())]
        clicks = (self.clicks * mask[:, :, None]).take_along_dim(order[:, :, None], dim=1)
        return replace(self, clicks=clicks)

    def insert(self, gap: Tensor, click: Tensor) -> Self:
        """Put `click` [m, 3] after the first `gap` [m] clicks of each list."""
        places = torch.arange(self.clicks.shape[1] + 1, device=gap.device)
        sources = torch.where(
            places == gap[:, None], len(places) - 1, places - (places > gap[:, None]).long()
        )
        clicks = torch.cat([self.clicks, click[:, None]], dim=1)
        return replace(self, clicks=clicks.take_along_dim(sources[:, :, None], dim=1))

    def with_derived_positions(self) -> Self:
        """Each position becomes the running maximum of the ranks."""
        positions = self.ranks.cummax(dim=1).values * self.present
        return replace(self, clicks=torch.stack([self.ranks, positions, self.events], dim=2))

    def to_outcomes(self) -> Outcomes:
        counts, clicks = self.counts.cpu().numpy(), self.clicks[self.present].cpu().numpy()
        lists = (Ragged.from_lengths(values.copy(), counts) for values in clicks.T)
        return Outcomes(self.depth.cpu().numpy(), self.continues.cpu().numpy(), *lists)
