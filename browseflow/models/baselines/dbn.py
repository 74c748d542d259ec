"""The dynamic Bayesian network (Chapelle and Zhang, WWW 2009).

Examine an item, click it if it attracts, stop if the click satisfies, and otherwise go on with a
probability for each rank. An observed depth is the last examined rank. Where the depth is only
assumed, examination is latent, as published.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from browseflow.models.baselines.click_model import ClickModel, logit_of
from browseflow.models.baselines.stepwise import Start
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.network import logit
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.layers import CountEmbedding
from browseflow.models.settings import Settings


class SatisfactionNetwork(ClickModel):
    """The state is log P(this item is examined | the clicks above)."""

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        vocabulary = self.vocabulary
        self.by_item = self.item_table(2)  # attraction, satisfaction
        self.by_rank = CountEmbedding(1)
        satisfaction = vocabulary.stop_rate / 4 if self.space.depth_varies else 0.5
        rates = (vocabulary.click_rate, satisfaction, 1 - vocabulary.stop_rate)
        self.base = nn.Parameter(torch.tensor([logit(rate) for rate in rates]))

    def start(self, batch: Batch) -> Start:
        by_item = self.item_logits(self.by_item, batch.feed.codes)
        logits = self.base + torch.cat([by_item, self.by_rank(batch.feed_layout.columns)], dim=1)
        attracts, satisfies, goes_on = logits.unbind(dim=1)
        after_skip = logsigmoid(goes_on)
        after_click = after_skip + logsigmoid(-satisfies)
        items = torch.stack(
            [logsigmoid(attracts), logsigmoid(-attracts), after_skip, after_click], 1
        )
        prior = self.prior(len(batch), self.by_item, self.by_rank.exact)
        return Start(items.new_zeros(len(batch), 1), items, prior)

    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        return torch.cat([logit_of(state + items[:, :1]), -logit_of(items[:, 2:])], dim=1)

    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        if self.space.depth_varies:
            return state
        attracts, repels, after_skip, after_click = items.split(1, dim=1)
        skipped = (-(state + attracts).clamp(max=-1e-7).expm1()).log()
        return torch.where(clicked[:, None], after_click, state + repels - skipped + after_skip)


class DynamicBayesianNetwork(NeuralSimulator):
    network_class = SatisfactionNetwork
