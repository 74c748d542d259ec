"""The dense representation: an outcome as its sequence of scrolls and clicks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.flow.encoders import Encoders, Encoding
from browseflow.models.network import Network, logit
from browseflow.models.nn.layers import CountEmbedding, head
from browseflow.models.nn.layout import gather
from browseflow.models.settings import Settings
from browseflow.schemas.errors import InputError
from browseflow.schemas.record import MAX_FEED

# A click on rank r is the action 1 + r. END is padding, or leaving.
END, SCROLL = 0, 1
MASK = -1


def to_actions(lists: ClickLists, width: int) -> Tensor:
    """[m, width] A user who goes on to the next page scrolls once more."""
    slots = torch.arange(width + 1, device=lists.depth.device)
    actions = (slots < (lists.depth + lists.counts + lists.continues)[:, None]).long()
    places = torch.where(lists.present, lists.positions + lists.present.cumsum(dim=1) - 1, width)
    return actions.scatter(1, places.clamp(max=width), lists.ranks + 1)[:, :width]


class DenseNetwork(Network):
    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        if self.reads_unseen_items and not self.space.tail_is_real:
            raise InputError(
                "A dense flow reads the whole feed, and this dataset's tails are filler that "
                "would give the depth away. Use a log of served pages."
            )
        width = self.width = settings.width
        self.encoders = Encoders(featurizer, settings)
        self.kind = nn.Embedding(4, width)  # mask, end, scroll, click
        self.slate = nn.Linear(width, width)
        self.look_back, self.remaining = CountEmbedding(width), CountEmbedding(width)
        self.query = head(width, width, 2 + 2 * width)
        self.item_logit = head(width, width, 1, logit(self.vocabulary.click_rate))
        self.distance_logit = nn.Parameter(-torch.arange(-MAX_FEED, MAX_FEED + 1).abs().log1p() * 2)
        self.above, self.below = CountEmbedding(width), CountEmbedding(width)
        self.sampled = self.repaired = 0

    def embed(
        self, encoding: Encoding, record: Tensor, actions: Tensor, position: Tensor
    ) -> Tensor:
        """[..., D] for actions taken at `position`, in the feed of `record`; all of one shape."""
        layout, length = encoding.layout, encoding.layout.lengths[record]
        position = position.clamp(min=1).minimum(length)
        rank = torch.where(actions > SCROLL, actions - 1, position)
        return (
            gather(encoding.items, layout.starts[record] + rank - 1)
            + self.kind(actions.clamp(max=2) + 1)
            + self.look_back((position - rank).abs())
            + self.remaining(encoding.feed_lengths[record] - position)
            + gather(self.slate(encoding.slate), record)
        )

    def action_logits(
        self, encoding: Encoding, record: Tensor, hidden: Tensor, position: Tensor
    ) -> Tensor:
        """[m, S, 2 + L] for `hidden` [m, S, D] at `position` [m, S], in feeds `record` [m]."""
        layout = encoding.layout
        plain, by_item, by_distance = self.query(hidden).split([2, self.width, self.width], dim=2)
        items = gather(layout.pad(encoding.items), record)
        ranks = torch.arange(1, layout.width + 1, device=record.device)
        distance = (position[:, :, None] - ranks).clamp(-layout.width, layout.width)
        near = torch.cat(
            [
                self.below.table()[1 : layout.width + 1].flip(0),
                self.above.table()[: layout.width + 1],
            ]
        )
        clicks = (
            by_item @ items.transpose(1, 2) / self.width**0.5
            + (by_distance @ near.T).gather(2, distance + layout.width)
            + gather(self.distance_logit, distance + MAX_FEED)
            + gather(layout.pad(self.item_logit(encoding.items)[:, 0], -torch.inf), record)[:, None]
        )
        end = plain[:, :, :1] + logit(self.vocabulary.stop_rate)
        return torch.cat([end, plain[:, :, 1:], clicks], dim=2)

    def decode(
        self, record: Tensor, actions: Tensor, reached: Tensor, lengths: Tensor
    ) -> ClickLists:
        """Sessions from sequences that may be impossible. `reached` over the length: continues.

        The rule: keep the first click on each item within the depth, and move its position the
        least that makes it valid.
        """
        emitted = reached
        reached = reached.clamp(min=1) if self.space.depth_varies else reached.maximum(lengths)
        continues = (reached > lengths) & (lengths >= self.vocabulary.shortest_continued_feed)
        depth = reached.minimum(lengths)
        ranks = (actions - 1).clamp(min=0)
        positions = (actions == SCROLL).cumsum(dim=1).minimum(depth[:, None]).maximum(ranks)
        clicks = torch.stack(
            [ranks, positions, torch.full_like(ranks, self.vocabulary.event_sets[0])], 2
        )
        lists = ClickLists(record, depth, continues, clicks).keep(ranks <= depth[:, None])
        lists = lists.keep(~(lists.ranks[:, :, None] == lists.ranks[:, None]).tril(-1).any(dim=2))
        if not self.space.order_varies:
            order = lists.ranks.masked_fill(~lists.present, MAX_FEED + 1).argsort(dim=1)
            lists.clicks[:] = lists.clicks.take_along_dim(order[:, :, None], dim=1)
        lists.positions[:] = lists.positions.cummax(dim=1).values * lists.present
        lists = lists if self.space.positions_vary else lists.with_derived_positions()

        width = actions.shape[1] + 1
        changed = (to_actions(lists, width) != functional.pad(actions, (0, 1))).any(dim=1)
        self.sampled += len(lists)
        self.repaired += int((changed | (depth + continues != emitted)).sum())
        return lists

    def remarks(self) -> list[str]:
        share = self.repaired / max(self.sampled, 1)
        return [f"{share:.1%} of the samples were impossible and were repaired."] if share else []
