"""KuaiSim (Zhao et al., NeurIPS 2023).

A causal Transformer reads the history with its feedback, and a page's responses are independent.
The user leaves when their temper runs out. So that it can be fitted, our temper starts at a
log-logistic value that depends on the user, and each item drains it by how poor its reward is.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from browseflow.models.baselines.click_model import logit_of
from browseflow.models.baselines.stepwise import Start, StepwiseNetwork
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.features.history import PAST_NUMBERS
from browseflow.models.flow.encoders import history_tokens
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.embedding import Embedding
from browseflow.models.nn.layers import Transformer, head
from browseflow.models.nn.layout import gather
from browseflow.models.settings import Settings


class KuaiSimNetwork(StepwiseNetwork):
    """The state is the temper drained so far, in units of the user's median starting temper."""

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width = settings.width
        self.embedding = Embedding(featurizer, settings)
        self.past = nn.Linear(PAST_NUMBERS, width)
        self.history = Transformer(width, 2, causal=True)
        self.user = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.heads = head(2 * width, 2 * width, 3, self.base_logits)  # click, drain by response
        self.temper = head(2 * width, width, 2)  # log median and log shape

    def start(self, batch: Batch) -> Start:
        embedded, layout = self.embedding(batch), batch.feed_layout
        history, among = history_tokens(batch, embedded, self.past)
        last = gather(self.history(history, among), among.starts + among.lengths - 1)
        user = self.user(last) + embedded.user
        click, drains = self.heads(torch.cat([layout.spread(user), embedded.items], 1)).split(
            [1, 2], 1
        )
        median, shape = layout.spread(self.temper(torch.cat([user, embedded.slate], 1))).split(1, 1)
        drains = (drains - median).clamp(-15, 10).exp()
        items = torch.cat([click, drains, shape.clamp(-2, 2).exp()], dim=1)
        return Start(items.new_zeros(len(batch), 1), items)

    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        click, drains, shape = items.split([1, 2, 1], dim=1)

        def log_lasts(drained: Tensor) -> Tensor:
            return functional.logsigmoid(-shape * (drained + 1e-20).log())

        return torch.cat([click, -logit_of(log_lasts(state + drains) - log_lasts(state))], dim=1)

    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        return state + items.gather(1, 1 + clicked[:, None].long())


class KuaiSim(NeuralSimulator):
    network_class = KuaiSimNetwork
