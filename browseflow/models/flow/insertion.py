"""The rate at which each item would be inserted into a click list.

An insertion is an item with a position, a gap and an event set. Its rate is λ · π, where λ is the
sum of the items' rates, and π is the item's share of λ times the three factors of `Placement`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.flow.encoders import Encoding
from browseflow.models.network import logit
from browseflow.models.nn.layers import CountEmbedding, head, mlp
from browseflow.models.nn.layout import Layout, gather
from browseflow.schemas.record import MAX_FEED

WIDTH = 32
CURVES = 5
MAX_LOGIT = 30.0


def progress_curves(s: Tensor) -> Tensor:
    """[..., CURVES] An item's logit is a weighted sum of these, so `s` enters last and cheaply."""
    return torch.stack(
        [torch.ones_like(s), s, s * s, (10 * s).log1p() / 2, (100 * s).log1p() / 4], dim=-1
    )


@dataclass(frozen=True)
class Candidates:
    """What is computed once for each feed item, whatever the depth and the list."""

    layout: Layout
    logit: Tensor  # [T] of a click, knowing neither
    own: Tensor  # [T, WIDTH]
    probe: Tensor  # [T, WIDTH] multiplies a summary of the list: is the item like those clicked?
    as_click: Tensor  # [T, WIDTH]
    as_last: Tensor  # [T, WIDTH] the feed as seen by a user who got this far


@dataclass(frozen=True)
class Reading:
    """m click lists, read against the V items that lie within their depths."""

    lists: ClickLists
    visible: Layout
    clicks: Tensor  # [m, C, WIDTH]
    hidden: Tensor  # [V, WIDTH]
    weights: Tensor  # [V, CURVES]
    valid: Tensor  # [V] the item may be inserted

    def logits(self, s: Tensor) -> Tensor:
        """[V] at each list's own progress `s` [m]."""
        logits = (self.weights * self.visible.spread(progress_curves(s))).sum(dim=1)
        return logits.clamp(-MAX_LOGIT, MAX_LOGIT)

    def logits_throughout(self, s: Tensor) -> Tensor:
        """[V, S] at every progress in `s` [S]."""
        return (self.weights @ progress_curves(s).T).clamp_(-MAX_LOGIT, MAX_LOGIT)


class ListReader(nn.Module):
    """Scores items against a list in time linear in the depth.

    The clicks cut the visible feed into stretches. Each stretch sums up the clicks above and below
    it, and each item reads only its own stretch.
    """

    def __init__(self, width: int, click_rate: float) -> None:
        super().__init__()
        self.click_logit = head(width, width, 1, logit(click_rate))
        self.project = nn.Linear(width, 4 * WIDTH)
        self.slate = nn.Linear(width, WIDTH, bias=False)
        self.event_set = nn.Parameter(torch.zeros(256, WIDTH))
        self.look_back, self.order, self.depth, self.count = (
            CountEmbedding(WIDTH) for _ in range(4)
        )
        self.since, self.until, self.to_end = (CountEmbedding(WIDTH) for _ in range(3))
        self.click = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.stretch = mlp(5 * WIDTH + 4, 2 * WIDTH, 2 * WIDTH)
        self.mix = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.weights = nn.Linear(WIDTH, CURVES)
        nn.init.normal_(self.weights.weight, std=0.01)
        nn.init.zeros_(self.weights.bias)

    def candidates(self, encoding: Encoding) -> Candidates:
        layout = encoding.layout
        own, probe, as_click, as_last = self.project(encoding.items).chunk(4, dim=1)
        return Candidates(
            layout,
            self.click_logit(encoding.items)[:, 0],
            own.contiguous(),
            probe.contiguous(),
            as_click.contiguous(),
            as_last + layout.spread(self.slate(encoding.slate)) + self.depth(layout.columns),
        )

    def forward(self, candidates: Candidates, lists: ClickLists) -> Reading:
        first = candidates.layout.starts[lists.record]
        clicks = self._clicks(candidates, lists, first)
        shift, gate, above, below = self._stretches(candidates, lists, first, clicks)

        visible = Layout(lists.depth)
        item, rank = visible.spread(first) + visible.columns, visible.columns + 1
        clicked = torch.zeros_like(rank, dtype=torch.bool)
        clicked[(visible.starts[:, None] + lists.ranks - 1)[lists.present]] = True
        stretch = clicked.cumsum(0) - clicked.long() + visible.rows
        above, below = gather(above, stretch), gather(below, stretch)
        hidden = gather(candidates.own, item)
        hidden += gather(shift, stretch)
        hidden.addcmul_(gather(candidates.probe, item), gather(gate, stretch))
        hidden += self.since((rank - above) * (above > 0))
        hidden += self.until((below - rank) * (below <= MAX_FEED))
        hidden += self.to_end(visible.spread(lists.depth + lists.continues) - rank)
        hidden = self.mix(hidden)
        base = functional.pad(gather(candidates.logit, item)[:, None], (0, CURVES - 1))
        return Reading(lists, visible, clicks, hidden, self.weights(hidden) + base, ~clicked)

    def _clicks(self, candidates: Candidates, lists: ClickLists, first: Tensor) -> Tensor:
        clicks = (
            gather(candidates.as_click, first[:, None] + (lists.ranks - 1).clamp(min=0))
            + gather(self.event_set, lists.events)
            + self.look_back(lists.positions - lists.ranks)
            + self.order.table()[: lists.ranks.shape[1]]
        )
        return self.click(clicks) * lists.present[:, :, None]

    def _stretches(
        self, candidates: Candidates, lists: ClickLists, first: Tensor, clicks: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each stretch: a shift, a gate, and the ranks of the clicks that bound it."""
        counts = lists.counts
        stretches = Layout(counts + 1)
        ranks, order = lists.ranks.masked_fill(~lists.present, MAX_FEED + 1).sort(dim=1)
        downward = clicks.take_along_dim(order[:, :, None], dim=1)
        previous = functional.pad(downward, (0, 0, 1, 0))
        sum_above = previous.cumsum(dim=1)
        sums = [stretches.unpad(sum_above), stretches.unpad(sum_above[:, -1:] - sum_above)]
        count_above, count = stretches.columns, stretches.spread(counts)
        whole = gather(candidates.as_last, first + lists.depth - 1) + self.count(counts)
        numbers = [
            count_above.log1p(),
            (count - count_above).log1p(),
            stretches.spread(((counts + 0.5) / (lists.depth + 1)).log() / 2),
            stretches.spread(lists.continues.float()),
        ]
        features = [
            stretches.spread(whole),
            *(total * (count[:, None] + 1).rsqrt() for total in sums),
            stretches.unpad(previous),
            stretches.unpad(functional.pad(downward, (0, 0, 0, 1))),
            torch.stack(numbers, dim=1),
        ]
        shift, gate = self.stretch(torch.cat(features, dim=1)).chunk(2, dim=1)
        above = stretches.unpad(functional.pad(ranks, (1, 0)))
        below = stretches.unpad(functional.pad(ranks, (0, 1), value=MAX_FEED + 1))
        return shift.contiguous(), gate.contiguous(), above, below
