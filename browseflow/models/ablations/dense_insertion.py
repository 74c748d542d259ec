"""`dense-insertion`: BrowseFlow's loss and sampler, but the scrolls are inserted too."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.ablations.dense import END, SCROLL, DenseNetwork, to_actions
from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.flow.encoders import Encoding
from browseflow.models.flow.insertion import CURVES, progress_curves
from browseflow.models.flow.sampler import INTERVALS, midpoints, next_arrival
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.drawing import choose, uniform
from browseflow.models.nn.layers import CountEmbedding, Transformer, head
from browseflow.models.nn.layout import Layout, gather
from browseflow.models.settings import Settings
from browseflow.schemas.record import SLOT_COUNT


class ActionInsertionNetwork(DenseNetwork):
    defaults = Settings(layers=2)
    reads_unseen_items = True

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width = settings.width
        self.length, self.before, self.after = (
            CountEmbedding(width, SLOT_COUNT + 1) for _ in range(3)
        )
        self.following = nn.Linear(width, width)
        self.transformer = Transformer(width, settings.layers, causal=False)
        self.rate_weights = head(width, width, CURVES, [1.5, -1.0, 0.0, -0.5, 0.0])
        self.progress = nn.Linear(CURVES, width)

    def loss(self, batch: Batch, logged: ClickLists, rng: np.random.Generator) -> Tensor:
        encoding = self.encoders(batch)
        whole = to_actions(logged, int((logged.depth + logged.counts).max()) + 1)
        s = uniform(rng, whole, len(whole))
        kept = (uniform(rng, whole, *whole.shape) < s[:, None]) & (whole != END)
        actions = (whole * kept).gather(1, (~kept).to(torch.uint8).argsort(dim=1, stable=True))
        hidden, gaps, scrolls = self._read(encoding, logged.record, actions)
        log_rates = (self.rate_weights(hidden) * gaps.spread(progress_curves(s))).sum(dim=1)

        rows, places = ((whole != END) & ~kept).nonzero().T
        gap = kept.cumsum(dim=1)[rows, places]
        logits = self._logits(encoding, logged.record, gaps.pad(hidden), gaps.pad(scrolls), s)
        log_chances = logits.log_softmax(dim=2)[rows, gap, whole[rows, places]]
        expected = ((1 - s) * gaps.sum(log_rates.exp())).sum()
        return expected - (gather(log_rates, gaps.starts[rows] + gap) + log_chances).sum()

    def sample(self, batch: Batch, k: int, rng: np.random.Generator) -> ClickLists:
        encoding, s = self.encoders(batch), midpoints(batch.feed_lengths)
        record = torch.arange(len(batch), device=s.device).repeat_interleave(k)
        actions = record.new_zeros(len(record), 2 * batch.feed_layout.width + 1)
        rows, clock = torch.arange(len(record), device=s.device), s.new_zeros(len(record))
        for length in range(actions.shape[1]):
            draws = uniform(rng, s, len(record), 3)[rows]
            hidden, _, scrolls = self._read(encoding, record[rows], actions[rows, :length])
            hidden, scrolls = hidden.view(len(rows), length + 1, -1), scrolls.view(len(rows), -1)
            rates = (self.rate_weights(hidden) @ progress_curves(s).T).clamp(max=20).exp()
            clock = next_arrival(rates.sum(dim=1), clock, draws[:, 0])
            if not len(going := (clock < INTERVALS).nonzero()[:, 0]):
                break
            rows, clock, draws = rows[going], clock[going], draws[going]
            gap = choose(rates[going, :, clock.long()], draws[:, 1])
            at_gap = (part[going, gap][:, None] for part in (hidden, scrolls))
            logits = self._logits(encoding, record[rows], *at_gap, s=s[clock.long()])  # type: ignore[misc]
            action = choose(logits[:, 0].softmax(dim=1), draws[:, 2])
            places = torch.arange(length + 1, device=s.device)
            moved = actions[rows].gather(1, places - (places > gap[:, None]).long())
            actions[rows, : length + 1] = moved.scatter(1, gap[:, None], action[:, None])
        return self.decode(record, actions, (actions == SCROLL).sum(1), batch.feed_lengths[record])

    def _read(
        self, encoding: Encoding, record: Tensor, actions: Tensor
    ) -> tuple[Tensor, Layout, Tensor]:
        """For the gap at the start and after each action: its state, and the scrolls before it."""
        gaps = Layout((actions != END).sum(dim=1) + 1)
        actions = functional.pad(actions, (1, 0))
        scrolls = gaps.unpad((actions == SCROLL).cumsum(dim=1))
        inputs = self.embed(encoding, gaps.spread(record), gaps.unpad(actions), scrolls)
        after = gaps.spread(gaps.lengths - 1) - gaps.columns
        inputs = inputs + self.following(inputs.roll(-1, 0)) * (after > 0)[:, None]
        inputs = inputs + gaps.spread(self.length(gaps.lengths))
        inputs = inputs + self.before(gaps.columns) + self.after(after)
        return self.transformer(inputs, gaps), gaps, scrolls

    def _logits(
        self, encoding: Encoding, record: Tensor, hidden: Tensor, scrolls: Tensor, s: Tensor
    ) -> Tensor:
        # A share s of the scrolls is in place, so this is about where the gap will end up.
        position = ((scrolls + 1 - s[:, None]) / s[:, None].clamp(min=0.05)).round().long()
        hidden = hidden + self.progress(progress_curves(s))[:, None]
        logits = self.action_logits(encoding, record, hidden, position)
        return functional.pad(logits[:, :, SCROLL:], (1, 0), value=-torch.inf)


class DenseInsertion(NeuralSimulator):
    network_class = ActionInsertionNetwork
