"""What each trained model defines. Features, training and storage are shared."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from browseflow.models.click_lists import ClickLists
from browseflow.models.features.batch import Batch
from browseflow.models.features.featurizer import Featurizer
from browseflow.models.settings import Settings


@dataclass(frozen=True)
class Beliefs:
    """`Probabilities` of one batch, whose longest feed has L items."""

    reach: Tensor  # [n, L + 1] P(depth >= rank); at a feed's length + 1, P(continues)
    click: Tensor  # [n, L] given that the rank is seen
    events: Tensor | None = None  # [n, L, events] None if the model knows only clicks


class Network(nn.Module, ABC):
    defaults: ClassVar[Settings] = Settings()
    reads_unseen_items: ClassVar[bool] = False  # training batches then hold whole feeds
    largest_batch: ClassVar[int] = 256

    def __init__(self, featurizer: Featurizer, settings: Settings) -> None:
        super().__init__()
        self.vocabulary = featurizer.vocabulary
        self.space = featurizer.space

    @abstractmethod
    def loss(self, batch: Batch, logged: ClickLists, rng: np.random.Generator) -> Tensor:
        """Summed over the batch's records."""

    @abstractmethod
    def sample(self, batch: Batch, k: int, rng: np.random.Generator) -> ClickLists:
        """k lists for each record, record by record."""

    def beliefs(self, batch: Batch) -> Beliefs | None:
        return None

    def remarks(self) -> list[str]:
        return []

    def settle_stops(self, logits: Tensor, ranks: Tensor, feed_lengths: Tensor) -> Tensor:
        """Replace the stop logits that the kind of log decides. The arguments broadcast."""
        last = ranks == feed_lengths
        if not self.space.depth_varies:
            logits = logits.masked_fill(~last, -CERTAIN)
        nothing_follows = feed_lengths < self.vocabulary.shortest_continued_feed
        return logits.masked_fill(last & nothing_follows, CERTAIN)


CERTAIN = 200.0  # a finite logit whose sigmoid is exactly 0 or 1


def logit(rate: float) -> float:
    return float(np.log(rate / (1 - rate)))
