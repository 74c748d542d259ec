"""The neural click model (Borisov et al., WWW 2016): a GRU down the feed, fed each click.

The leave head is ours, and the user's features stand where the original has the query.
"""

import torch
from torch import Tensor

from browseflow.models.baselines.stepwise import Start, StepwiseNetwork
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.embedding import Embedding
from browseflow.models.nn.layers import FeedbackCell, head, mlp
from browseflow.models.settings import Settings


class NeuralClickNetwork(StepwiseNetwork):
    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width = settings.width
        self.embedding = Embedding(featurizer, settings)
        self.first_state = mlp(3 * width, width, width)
        self.gru = FeedbackCell(width)
        self.heads = head(2 * width, 2 * width, 3, self.base_logits)

    def start(self, batch: Batch) -> Start:
        embedded = self.embedding(batch)
        context = [embedded.user, batch.history_layout.mean(embedded.history), embedded.slate]
        return Start(self.first_state(torch.cat(context, dim=1)).tanh(), embedded.items)

    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        return self.heads(torch.cat([state, items], dim=1))

    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        return self.gru(state, items, clicked)


class NeuralClickModel(NeuralSimulator):
    network_class = NeuralClickNetwork
