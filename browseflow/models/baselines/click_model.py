"""What UBM and DBN share: tables of logits with priors, and exact marginal probabilities."""

import numpy as np
import torch
from torch import Tensor, nn

from browseflow.models.baselines.stepwise import StepwiseNetwork
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.nn.layout import gather
from browseflow.models.settings import Settings


class ClickModel(StepwiseNetwork):
    """A model whose state after a click does not depend on earlier clicks."""

    defaults = Settings(learning_rate=0.04, weight_decay=0, doubt=2)
    largest_batch = 1024  # a step on tables is so cheap that its overhead would be most of it

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__(featurizer, settings)
        self.precision = settings.doubt

    def item_table(self, columns: int) -> nn.Parameter:
        """A row for each item id, query and item, and attribute value."""
        return nn.Parameter(torch.zeros(self.vocabulary.item_codes, columns))

    def item_logits(self, table: Tensor, codes: Tensor) -> Tensor:
        """An item's id counts where it has evidence; its attributes speak for a rare one."""
        return (gather(table, codes) * (codes > 0)[:, :, None]).sum(dim=1)

    def prior(self, records: int, *tables: Tensor) -> Tensor:
        """These records' share of a normal prior that pulls each logit to the base rate."""
        squares = torch.stack([table.square().sum() for table in tables]).sum()
        return self.precision / 2 * squares * records / self.vocabulary.records

    def first_paths(self, state: Tensor) -> tuple[Tensor, Tensor]:
        return state[:, None], state.new_ones(len(state), 1)

    def next_paths(
        self, state: Tensor, items: Tensor, onward: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """All paths that click here merge, so one path for each rank of the last click is exact."""
        weights = torch.cat([onward[:, :, 0], onward[:, :, 1].sum(dim=1, keepdim=True)], dim=1)
        state, items = (torch.cat([part, part[:, :1]], dim=1) for part in (state, items))
        clicked = torch.zeros_like(weights, dtype=torch.bool)
        clicked[:, -1] = True
        state = self.update(state.flatten(0, 1), items.flatten(0, 1), clicked.ravel())
        return state.view(*weights.shape, -1), weights


def logit_of(log_probability: Tensor) -> Tensor:
    log_probability = log_probability.clamp(max=-1e-7)
    return log_probability - (-log_probability.expm1()).log()
