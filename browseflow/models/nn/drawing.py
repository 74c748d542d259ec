"""Random choices from a NumPy generator, so that a seed means the same on every device."""

import numpy as np
import torch
from torch import Tensor


def uniform(rng: np.random.Generator, like: Tensor, *shape: int) -> Tensor:
    """Draws from [0, 1) on the device of `like`."""
    return torch.from_numpy(rng.random(shape, np.float32)).to(like.device)


def choose(weights: Tensor, draws: Tensor) -> Tensor:
    """[m] an index for each row of `weights` [m, options], by its inverse CDF at `draws` [m].

    Under two similar feeds the same draws give similar choices, which steadies comparisons.
    """
    cumulative = weights.cumsum(dim=1)
    passed = (cumulative >= draws[:, None] * cumulative[:, -1:]) & (weights > 0)
    return passed.to(torch.uint8).argmax(dim=1)
