"""UserSim (Zhao et al., WWW 2021): the discriminator of a GAN is the simulator.

A GRU reads recent items with their feedback. A generator imitates the item that the log shows
next. The discriminator has a real and a fake class for each action, and its real classes give the
response. Splitting each action into stay and leave is ours.
"""

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from browseflow.models.baselines.stepwise import Start, StepwiseNetwork
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.embedding import Embedding
from browseflow.models.nn.layers import FeedbackCell, fold, head, mlp
from browseflow.models.settings import Settings

ADVERSARIAL_WEIGHT = 0.01  # at 0.1 the game overwhelms the responses on a large log


class UserSimNetwork(StepwiseNetwork):
    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        width = settings.width
        self.embedding = Embedding(featurizer, settings)
        self.first_state = mlp(2 * width, width, width)
        self.gru = FeedbackCell(width)
        self.generator = mlp(width, width, width)
        click, leave, _ = self.base_logits
        # Classes, for real items and then for fake ones: skip or click, each with stay or leave.
        self.discriminator = head(2 * width, 2 * width, 8, [0, leave, click, click + leave] * 2)

    def start(self, batch: Batch) -> Start:
        embedded = self.embedding(batch)
        state = self.first_state(torch.cat([embedded.user, embedded.slate], dim=1)).tanh()
        clicked = torch.ones_like(embedded.history[:, 0], dtype=torch.bool)
        return Start(
            fold(self.gru, state, batch.history_layout, embedded.history, clicked), embedded.items
        )

    def respond(self, state: Tensor, items: Tensor) -> Tensor:
        real = self.discriminator(torch.cat([state, items], dim=1))[:, :4].view(-1, 2, 2)
        return torch.cat([real.logsumexp(dim=2).diff(dim=1), real.diff(dim=2)[:, :, 0]], dim=1)

    def update(self, state: Tensor, items: Tensor, clicked: Tensor) -> Tensor:
        return self.gru(state, items, clicked)

    def side_loss(self, states: Tensor, items: Tensor, clicked: Tensor, stopped: Tensor) -> Tensor:
        """Both players' terms at once: each holds the other's weights still."""
        fakes = self.generator(states.detach())
        real = self.discriminator(torch.cat([states, items.detach()], dim=1))
        fake = self.discriminator(torch.cat([states, fakes.detach()], dim=1))
        action = 2 * clicked + stopped
        discriminator = functional.cross_entropy(fake, 4 + action, reduction="sum") - _log_real(
            real
        )

        held = {name: value.detach() for name, value in self.discriminator.named_parameters()}
        judged = functional_call(self.discriminator, held, torch.cat([states.detach(), fakes], 1))
        generator = (fakes - items.detach()).square().mean(dim=1).sum() - _log_real(judged)
        return ADVERSARIAL_WEIGHT * (discriminator + generator)


def _log_real(logits: Tensor) -> Tensor:
    return (logits[:, :4].logsumexp(dim=1) - logits.logsumexp(dim=1)).sum()


class UserSim(NeuralSimulator):
    network_class = UserSimNetwork
