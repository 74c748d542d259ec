"""The synthetic world's users and items, and the policy that serves its feeds."""

import numpy as np
from pydantic import BaseModel, ConfigDict

CATEGORIES = 24
BRANDS = 150
SEGMENTS = 12
NEW_ITEM_SHARE = 0.05


class WorldSettings(BaseModel):
    """All that is needed to make the same world again. The defaults are the Taobao preset."""

    model_config = ConfigDict(frozen=True)

    seed: int = 0
    visits: int = 8000
    users: int = 1000
    items: int = 2000
    page_size: int = 50
    events: tuple[str, str, str] = ("click", "cart", "buy")
    click_bias: float = -3.84
    stop_bias: float = -2.6


class World:
    """Seeded attributes, and the tastes that follow from them. Ids are row numbers."""

    def __init__(self, settings: WorldSettings) -> None:
        self.settings = settings
        laws, items, users = np.random.default_rng(settings.seed).spawn(3)
        self._taste = laws.normal(0, 0.7, (SEGMENTS, CATEGORIES)).astype(np.float32)
        brand_appeal = laws.normal(0, 0.3, BRANDS)
        category_price = laws.normal(0, 0.5, CATEGORIES)

        count = settings.items
        self.category = items.integers(CATEGORIES, size=count)
        self.brand = items.integers(BRANDS, size=count)
        self.rating = items.integers(1, 6, size=count)
        self._dearness = (category_price[self.category] + items.normal(0, 0.8, count)).astype("f4")
        self.price = np.round(40 * np.exp(self._dearness.astype(float)), 2)
        own_appeal = items.normal(0, 0.2, count)
        self.appeal = (0.3 * (self.rating - 3) + brand_appeal[self.brand] + own_appeal).astype("f4")
        self.popularity = 1 / (items.permutation(count) + 30.0)
        self.is_new = items.random(count) < NEW_ITEM_SHARE

        count = settings.users
        self.segment = users.integers(SEGMENTS, size=count)
        self.patience_level = users.integers(5, size=count)
        self.interest_level = users.integers(4, size=count)
        self.spend_level = users.integers(3, size=count)
        self.activity = users.lognormal(0, 0.7, count)

    def match(self, users: np.ndarray, feeds: np.ndarray) -> np.ndarray:
        """[n, L] how well each item's category and price suit its user; about 0 on average."""
        budget = (0.8 * (self.spend_level[users] - 1)).astype(np.float32)
        price_fit = 0.35 * (0.9 - np.abs(self._dearness[feeds] - budget[:, None]))
        return self._taste[self.segment[users, None], self.category[feeds]] + price_fit

    def serve(self, users: np.ndarray, late: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The logging policy: a noisy ranking of popular candidates. `late` admits new items."""
        size = self.settings.page_size
        draws = rng.random((len(users), 2 * size + 8))
        candidates = np.empty(draws.shape, np.int64)
        for rows, weights in ((late, self.popularity), (~late, self.popularity * ~self.is_new)):
            cumulative = np.cumsum(weights)
            candidates[rows] = np.searchsorted(cumulative, draws[rows] * cumulative[-1], "right")
        candidates.sort(axis=1)
        score = self.appeal[candidates] + self.match(users, candidates)
        score += 3 * rng.standard_normal(score.shape, np.float32)
        score[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -np.inf
        return np.take_along_axis(candidates, np.argsort(-score, axis=1)[:, :size], axis=1)
