"""`sparse-append`: BrowseFlow's flow, but a click can only join the end of the list."""

import numpy as np
import torch
from torch import Tensor

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.flow.network import BrowseFlowNetwork
from browseflow.models.neural import NeuralSimulator


class AppendNetwork(BrowseFlowNetwork):
    append_only = True

    def rate(self, logits: Tensor, s: Tensor) -> Tensor:
        """Unbounded, as the next click carries the rate of all the missing ones."""
        return logits.exp()

    def corrupt(
        self, lists: ClickLists, s: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Keep the first Binomial(n, s) clicks. The loss is (1 - s) λ - R log λ - R log π(next)."""
        kept, missing = (part.sum(dim=1, keepdim=True) for part in super().corrupt(lists, s, rng))
        places = torch.arange(lists.ranks.shape[1], device=s.device)
        return places < kept, (places == kept) * missing

    def beliefs(self, batch: Batch) -> None:
        """The rates at s = 0 describe only the first click."""


class SparseAppend(NeuralSimulator):
    network_class = AppendNetwork
    generates_events = True
