"""The 32-interval sampler, in one pass over a list for each click."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from browseflow.models.click_lists import ClickLists
from browseflow.models.flow.insertion import Candidates
from browseflow.models.nn.drawing import choose, uniform

if TYPE_CHECKING:
    from browseflow.models.flow.network import BrowseFlowNetwork

INTERVALS = 32


def midpoints(like: Tensor) -> Tensor:
    return (torch.arange(INTERVALS, device=like.device) + 0.5) / INTERVALS


def next_arrival(rates: Tensor, clock: Tensor, draws: Tensor) -> Tensor:
    """When the next insertion comes, in intervals; INTERVALS if it never does.

    `rates` [m, INTERVALS] is λ in each interval and `clock` [m] the time now. Waits have no memory,
    so one exponential draw against the cumulative rate stands for a fresh draw in each interval.
    """
    ends = torch.arange(1, INTERVALS + 1, device=rates.device)
    mass = rates * (ends - clock[:, None]).clamp(0, 1) / INTERVALS
    overshoot = mass.cumsum(dim=1) + (-draws).log1p()[:, None]
    interval = (overshoot <= 0).sum(dim=1, keepdim=True)
    within = interval.clamp(max=INTERVALS - 1)
    early = INTERVALS * overshoot.gather(1, within) / rates.gather(1, within)
    return torch.where(interval < INTERVALS, within + (1 - early).clamp(0, 0.9999), INTERVALS)[:, 0]


def insert_clicks(
    network: "BrowseFlowNetwork",
    candidates: Candidates,
    lists: ClickLists,
    rng: np.random.Generator,
) -> ClickLists:
    """Run progress from 0 to 1 on empty lists."""
    count, s = len(lists), midpoints(lists.depth)
    rows, clock = torch.arange(count, device=s.device), s.new_zeros(count)
    finished = []
    while True:
        # Finished lists still get their draws, so a list's luck does not depend on the others.
        draws = uniform(rng, s, count, 5)[rows]
        reading = network.read(candidates, lists)
        rates = network.rate(reading.logits_throughout(s), s).mul_(reading.valid[:, None])
        clock = next_arrival(reading.visible.sum(rates), clock, draws[:, 0])
        over = clock >= INTERVALS
        finished.append((rows[over], lists.take(over)))
        if over.all():
            return ClickLists.gather(finished)

        going = (~over).nonzero()[:, 0]
        rows, clock, draws = rows[going], clock[going], draws[going]
        interval = clock.long()
        items, real = reading.visible.grid(going)
        rank = choose(rates[items, interval[:, None]] * real, draws[:, 1]) + 1
        chosen = network.placement.select(reading, going, rank, s[interval])
        lists = network.placement.insert(candidates, chosen, draws[:, 2:])
