"""RL4RS's simulator (Wang et al., SIGIR 2023), built on DIEN (Zhou et al., AAAI 2019).

A GRU extracts interests from the history. For each feed item, attention weighs them and gates a
second GRU. The result and the slate give a Bernoulli click. The leave head is ours.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.baselines.stepwise import Start, StepwiseNetwork
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.embedding import Embedding
from browseflow.models.nn.layers import fold, head, scan
from browseflow.models.nn.layout import Layout, gather
from browseflow.models.settings import Settings

INTEREST_WIDTH = 16  # the second GRU runs once for each pair of a feed item and a history item
AUXILIARY_WEIGHT = 0.1


class InterestEvolutionNetwork(StepwiseNetwork):
    """The state is the number of clicks so far, which only the leave head reads."""

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width, interest = settings.width, INTEREST_WIDTH
        self.embedding = Embedding(featurizer, settings)
        self.narrow, self.target = nn.Linear(width, interest), nn.Linear(width, interest)
        self.extractor = nn.GRUCell(interest, interest)
        self.from_interest, self.from_state = (nn.Linear(interest, 3 * interest) for _ in range(2))
        self.trunk = nn.Linear(3 * width + 2 * interest, width)
        self.click = head(width, width, 1, self.base_logits[0])
        self.leave = head(width + 1, width, 2, self.base_logits[1:])

    def start(self, batch: Batch) -> Start:
        embedded, layout = self.embedding(batch), batch.feed_layout
        target = self.target(embedded.items)
        evolved, auxiliary = torch.zeros_like(target), target.new_zeros(())
        if batch.history_layout.width:
            interests, auxiliary = self._extract(
                self.narrow(embedded.history), batch.history_layout
            )
            evolved = self._evolve(interests, batch.history_layout, target, layout)
        so_far = layout.unpad(layout.pad(embedded.items).cumsum(dim=1)) / (
            layout.columns[:, None] + 1
        )
        features = [
            embedded.items,
            so_far,
            layout.spread(embedded.slate),
            evolved,
            evolved * target,
        ]
        hidden = self.trunk(torch.cat(features, dim=1))
        items = torch.cat([self.click(hidden), hidden], dim=1)
        return Start(items.new_zeros(len(batch), 1), items, AUXILIARY_WEIGHT * auxiliary)

    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        leave = self.leave(torch.cat([items[:, 1:], state.log1p()], dim=1))
        return torch.cat([items[:, :1], leave], dim=1)

    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        return state + clicked[:, None]

    def _extract(self, history: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """The interest after each click, and a loss for telling the next click from another's."""
        start = history.new_zeros(len(layout), INTEREST_WIDTH)
        before = scan(lambda state, item: self.extractor(item, state), start, layout, history)
        own, other = (
            (before * items).sum(dim=1) for items in (history, history.roll(len(history) // 2, 0))
        )
        auxiliary = (functional.softplus(-own) + functional.softplus(other)).sum()
        return self.extractor(history, before), auxiliary

    def _evolve(self, interests: Tensor, history: Layout, target: Tensor, feed: Layout) -> Tensor:
        pairs = Layout(feed.spread(history.lengths))
        source = pairs.spread(feed.spread(history.starts)) + pairs.columns
        scores = (
            ((gather(interests, source) * pairs.spread(target)).sum(dim=1) / 4).clamp(-20, 20).exp()
        )
        attention = scores / pairs.spread(pairs.sum(scores))
        inputs = self.from_interest(interests)

        def gated_step(state: Tensor, source: Tensor, attention: Tensor) -> Tensor:
            own, new = (
                self.from_state(state).chunk(3, dim=1),
                gather(inputs, source).chunk(3, dim=1),
            )
            update, reset = (own[0] + new[0]).sigmoid(), (own[1] + new[1]).sigmoid()
            return state.lerp((new[2] + reset * own[2]).tanh(), attention[:, None] * update)

        return fold(gated_step, torch.zeros_like(target), pairs, source, attention)


class DeepInterestEvolution(NeuralSimulator):
    network_class = InterestEvolutionNetwork
