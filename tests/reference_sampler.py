"""The sampler as the paper states it: every interval reads every list again."""

import torch

from browseflow.models.click_lists import ClickLists
from browseflow.models.flow.sampler import INTERVALS
from browseflow.models.nn.drawing import choose, uniform


def interval_loop(network, candidates, lists, rng):
    for interval in range(INTERVALS):
        s = (interval + 0.5) / INTERVALS
        rows, left = torch.arange(len(lists)), torch.full((len(lists),), 1 / INTERVALS)
        done = []
        while True:
            reading = network.read(candidates, lists)
            rates = network.rate(reading.logits(torch.full_like(left, s)), s) * reading.valid
            waits = torch.as_tensor(rng.standard_exponential(len(lists))) / reading.visible.sum(
                rates
            )
            inserts = waits < left
            done.append((rows[~inserts], lists.take(~inserts)))
            if not inserts.any():
                break
            going = inserts.nonzero()[:, 0]
            draws = uniform(rng, left, len(going), 4)
            rank = choose(reading.visible.pad(rates)[going], draws[:, 0]) + 1
            chosen = network.placement.select(reading, going, rank, torch.full((len(going),), s))
            lists = network.placement.insert(candidates, chosen, draws[:, 1:])
            rows, left = rows[going], (left - waits)[going].float()
        lists = ClickLists.gather(done)
        lists = lists.keep(lists.present)
    return lists
