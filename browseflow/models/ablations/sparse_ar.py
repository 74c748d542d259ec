"""`sparse-ar`: a depth, then the next click or a stop, again and again."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from browseflow.models.click_lists import ClickLists
from browseflow.models.flow.insertion import Candidates, Reading
from browseflow.models.flow.sparse import SparseNetwork
from browseflow.models.neural import NeuralSimulator
from browseflow.models.nn.drawing import choose, uniform
from browseflow.models.nn.layout import Layout


class NextClickNetwork(SparseNetwork):
    append_only = True

    def click_loss(
        self, candidates: Candidates, logged: ClickLists, rng: np.random.Generator
    ) -> Tensor:
        prefixes = Layout(logged.counts + 1)
        whole, length = logged.take(prefixes.rows), prefixes.columns
        places = torch.arange(whole.ranks.shape[1], device=length.device)
        reading = self.read(candidates, self.shorten(whole, places < length[:, None]))
        following = functional.pad(whole.clicks, (0, 0, 0, 1))[torch.arange(len(whole)), length]
        loss = functional.cross_entropy(_next_logits(reading), following[:, 0], reduction="sum")
        if len(rows := following[:, 0].nonzero()[:, 0]):
            click = following[rows]
            chosen = self.placement.select(reading, rows, click[:, 0], loss.new_zeros(len(rows)))
            loss = loss - self.placement.log_probability(candidates, chosen, length[rows], click)
        return loss

    def sample_clicks(
        self, candidates: Candidates, lists: ClickLists, rng: np.random.Generator
    ) -> ClickLists:
        count, finished = len(lists), []
        rows = torch.arange(count, device=lists.depth.device)
        while True:
            draws = uniform(rng, rows, count, 4)[rows]
            reading = self.read(candidates, lists)
            rank = choose(_next_logits(reading).softmax(dim=1), draws[:, 0])
            finished.append((rows[rank == 0], lists.take(rank == 0)))
            if not len(going := rank.nonzero()[:, 0]):
                return ClickLists.gather(finished)
            chosen = self.placement.select(reading, going, rank[going], draws.new_zeros(len(going)))
            rows, lists = rows[going], self.placement.insert(candidates, chosen, draws[going, 1:])


def _next_logits(reading: Reading) -> Tensor:
    """[m, 1 + deepest] of stopping, then of each rank. With no `s`, one of its weights stops."""
    items = reading.weights[:, 0].masked_fill(~reading.valid, -torch.inf)
    stop = reading.visible.mean(reading.weights[:, 1:2])
    return torch.cat([stop, reading.visible.pad(items, -torch.inf)], dim=1)


class SparseAutoregressive(NeuralSimulator):
    network_class = NextClickNetwork
    generates_events = True
