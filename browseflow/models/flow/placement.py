"""Given the item to insert: its position, then its gap in the list, and its event set.

Each factor is normalised over the valid choices, and only what the log observed is generated.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.flow.insertion import CURVES, WIDTH, Candidates, Reading, progress_curves
from browseflow.models.nn.drawing import choose
from browseflow.models.nn.layers import CountEmbedding, head
from browseflow.models.nn.layout import gather
from browseflow.schemas.outcomes import OutcomeSpace
from browseflow.schemas.record import MAX_FEED


@dataclass(frozen=True)
class Chosen:
    """c items about to be inserted, each beside its list."""

    lists: ClickLists
    clicks: Tensor  # [c, C, WIDTH]
    rank: Tensor  # [c]
    hidden: Tensor  # [c, WIDTH]


class Placement(nn.Module):
    event_sets: Tensor

    def __init__(self, space: OutcomeSpace, event_sets: list[int], append_only: bool) -> None:
        super().__init__()
        self.space, self.append_only = space, append_only
        self.register_buffer("event_sets", torch.tensor(event_sets), persistent=False)
        self.progress = nn.Linear(CURVES, WIDTH)
        self.events = head(WIDTH, WIDTH, len(event_sets))
        self.position_query = head(WIDTH, WIDTH, 2 * WIDTH + 3)
        self.look_back = CountEmbedding(WIDTH)
        self.neighbours = nn.Linear(2 * WIDTH + 6, WIDTH)
        self.gap = head(WIDTH, WIDTH, 1)

    def select(self, reading: Reading, rows: Tensor, rank: Tensor, s: Tensor) -> Chosen:
        hidden = gather(reading.hidden, reading.visible.starts[rows] + rank - 1)
        hidden = hidden + self.progress(progress_curves(s))
        return Chosen(reading.lists.take(rows), gather(reading.clicks, rows), rank, hidden)

    def log_probability(
        self, candidates: Candidates, chosen: Chosen, gap: Tensor, click: Tensor
    ) -> Tensor:
        """Summed over c insertions of `click` [c, 3] at `gap` [c]."""
        _, position, events = click.unbind(dim=1)
        # A set that training never saw cannot be generated, and is left out of the loss.
        logged_set = events[:, None] == self.event_sets
        total = (self.events(chosen.hidden).log_softmax(dim=1) * logged_set).sum()
        if self.space.positions_vary:
            logits = self._position_logits(candidates, chosen)
            total = total - functional.cross_entropy(logits, position - 1, reduction="sum")
        if self.space.order_varies and not self.append_only:
            logits = self._gap_logits(chosen, position)
            total = total - functional.cross_entropy(logits, gap, reduction="sum")
        return total

    def insert(self, candidates: Candidates, chosen: Chosen, draws: Tensor) -> ClickLists:
        """Place each chosen item, using `draws` [c, 3]."""
        lists, position = chosen.lists, chosen.rank
        if self.space.positions_vary:
            chances = self._position_logits(candidates, chosen).softmax(dim=1)
            position = choose(chances, draws[:, 0]) + 1
        if self.append_only:
            gap = lists.counts
        elif self.space.order_varies:
            gap = choose(self._gap_logits(chosen, position).softmax(dim=1), draws[:, 1])
        else:
            gap = (lists.present & (lists.ranks < chosen.rank[:, None])).sum(dim=1)
        events = self.event_sets[choose(self.events(chosen.hidden).softmax(dim=1), draws[:, 2])]
        lists = lists.insert(gap, torch.stack([chosen.rank, position, events], dim=1))
        return lists if self.space.positions_vary else lists.with_derived_positions()

    def event_chances(self, hidden: Tensor) -> Tensor:
        """[V, events] P(each event | a click), at s = 0."""
        bits = self.event_sets[:, None] >> torch.arange(
            len(self.space.events), device=hidden.device
        )
        start = self.progress(progress_curves(hidden.new_zeros(1)))
        return self.events(hidden + start).softmax(dim=1) @ (bits & 1).float()

    def _position_logits(self, candidates: Candidates, chosen: Chosen) -> Tensor:
        """[c, deepest]"""
        lists, rank = chosen.lists, chosen.rank[:, None]
        depth = lists.depth[:, None]
        position = torch.arange(1, int(depth.max()) + 1, device=rank.device)
        by_distance, by_item, flags = self.position_query(chosen.hidden).split([WIDTH, WIDTH, 3], 1)
        distances = by_distance @ self.look_back.table()[: len(position)].T
        first = candidates.layout.starts[lists.record, None]
        items = gather(candidates.as_click, first + position.minimum(depth) - 1)
        taken = flags.new_zeros(len(rank), len(position) + 1).scatter_(1, lists.positions, 1)
        logits = (
            distances.gather(1, (position - rank).clamp(min=0))
            + (items * by_item[:, None]).sum(dim=2) / WIDTH**0.5
            + flags[:, :1] * taken[:, 1:]
            + flags[:, 1:2] * (position == depth)
            + (flags[:, 2:] + 4) * (position == rank)  # most clicks are on the item just reached
        )
        earliest = torch.cat([rank, lists.positions], 1).amax(1, True) if self.append_only else rank
        return logits.masked_fill((position < earliest) | (position > depth), -torch.inf)

    def _gap_logits(self, chosen: Chosen, position: Tensor) -> Tensor:
        """[c, C + 1]"""
        lists, rank = chosen.lists, chosen.rank[:, None]
        left, right = _either_side(lists.ranks)
        deeper_before = (left > rank).cumsum(dim=1)
        higher_after = ((right > 0) & (right < rank)).flip(1).cumsum(dim=1).flip(1)
        inversions = deeper_before + higher_after
        numbers = [
            left > 0,
            right > 0,
            inversions.log1p(),
            inversions == 0,
            (rank - left).float().asinh() * (left > 0),
            (right - rank).float().asinh() * (right > 0),
        ]
        features = torch.cat([*_either_side(chosen.clicks), torch.stack(numbers, dim=2)], dim=2)
        logits = self.gap(self.neighbours(features) + chosen.hidden[:, None])[:, :, 0]
        valid = torch.arange(left.shape[1], device=rank.device) <= lists.counts[:, None]
        if self.space.positions_vary:
            before, after = _either_side(lists.positions)
            after = after.masked_fill(after == 0, MAX_FEED)
            valid &= (before <= position[:, None]) & (position[:, None] <= after)
        return logits.masked_fill(~valid, -torch.inf)


def _either_side(values: Tensor) -> tuple[Tensor, Tensor]:
    """For each of a list's C + 1 gaps, the value before it and the value after it, or 0."""
    edge = values.new_zeros(len(values), 1, *values.shape[2:])
    return torch.cat([edge, values], dim=1), torch.cat([values, edge], dim=1)
