"""The user browsing model (Dupret and Piwowarski, SIGIR 2008).

P(click) = attraction(item) · examination(rank, rank of the previous click).
The hazard of leaving, by rank and by whether the item was clicked, is ours.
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
from browseflow.models.nn.layout import gather
from browseflow.models.settings import Settings
from browseflow.schemas.record import MAX_FEED


class UserBrowsingNetwork(ClickModel):
    """The state is the rank of the last click, or 0."""

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        self.attraction = self.item_table(1)
        self.base_attraction = nn.Parameter(torch.tensor(logit(self.vocabulary.click_rate**0.5)))
        # Each cell of the examination table is pulled to a trend in the rank and in the distance
        # to the last click: a long feed has far more cells than a log can fill.
        self.examination = nn.Parameter(torch.zeros((MAX_FEED + 1) ** 2))
        self.base_examination = nn.Parameter(self.base_attraction.detach().clone())
        self.by_rank, self.by_distance = CountEmbedding(3), CountEmbedding(1)
        self.base_leaving = nn.Parameter(torch.full((2,), logit(self.vocabulary.stop_rate)))

    def start(self, batch: Batch) -> Start:
        ranks = batch.feed_layout.columns + 1
        attraction = self.base_attraction + self.item_logits(self.attraction, batch.feed.codes)
        items = torch.cat([ranks[:, None], attraction, self.by_rank(ranks)], dim=1)
        tables = (self.attraction, self.examination, self.by_rank.exact, self.by_distance.exact)
        return Start(items.new_zeros(len(batch), 1), items, self.prior(len(batch), *tables))

    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        rank, attraction, unclicked_trend, clicked_trend, leaving = items.unbind(dim=1)
        rank, last = rank.long(), state[:, 0].long()
        distance_trend = self.by_distance((rank - last).clamp(min=0))[:, 0]
        trend = torch.where(last > 0, clicked_trend + distance_trend, unclicked_trend)
        cell = gather(self.examination, rank * (MAX_FEED + 1) + last)
        click = logsigmoid(attraction) + logsigmoid(self.base_examination + trend + cell)
        return torch.column_stack([logit_of(click), leaving[:, None] + self.base_leaving])

    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        return torch.where(clicked[:, None], items[:, :1].detach(), state)


class UserBrowsingModel(NeuralSimulator):
    network_class = UserBrowsingNetwork
