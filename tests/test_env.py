import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import browseflow.env
from browseflow.models.simulator import Simulator
from browseflow.schemas.errors import InputError

FEED = "browseflow/Feed-v0"


class Spy(Simulator):
    generates_events = True

    def __init__(self, simulator):
        self.simulator, self.contexts = simulator, []

    def fit(self, dataset, fitting):
        pass

    def sample(self, contexts, k, rng):
        self.contexts.append(contexts.records.to_pylist())
        return self.simulator.sample(contexts, k, rng)


def play(env, seed, steps):
    env.reset(seed=seed)
    env.action_space.seed(seed)
    return [env.step(env.action_space.sample()) for _ in range(steps)]


def test_it_passes_the_gymnasium_checks(shop_run):
    check_env(gymnasium.make(FEED, run=shop_run.folder).unwrapped, skip_render_check=True)


def test_a_seed_fixes_the_vector_form(shop_run):
    env = gymnasium.make_vec(FEED, 32, run=shop_run.folder)
    first, again, other = ([step[4]["events"] for step in play(env, seed, 4)] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_rewards_weigh_events_and_a_leaver_is_replaced(shop_run):
    rewards = {"click": 1, "cart": 10, "seen": 0.01}
    env = gymnasium.make_vec(FEED, 256, run=shop_run.folder, rewards=rewards, max_pages=2)
    steps = play(env, 0, 3)
    for observation, reward, _, _, info in steps:
        clicks, carts = ((info["events"] >> bit & 1).sum(axis=1) for bit in (0, 1))
        assert reward == pytest.approx(clicks + 10 * carts + 0.01 * info["depth"])
        assert observation in env.observation_space
        assert all(len(set(row)) == 16 for row in observation["candidates"])
    left = steps[0][2]
    assert 0 < left.sum() < 256
    assert (steps[1][0]["page"][:, 0] == np.where(left, 0, 2)).all()
    assert (steps[1][1][left] == 0).all()
    assert (steps[1][2] | steps[1][3] == ~left).all()


def test_the_page_follows_the_scores_and_its_clicks_join_the_history(shop_run):
    spy = Spy(shop_run.simulator)
    env = browseflow.env.VectorFeedEnv(shop_run, 256, simulator=spy)
    offered = env.reset(seed=0)[0]["candidates"]
    scores = np.tile(np.linspace(-1, 1, 16), (256, 1))
    _, _, left, _, info = env.step(scores)
    env.step(scores)
    assert (info["page"] == offered[:, :7:-1]).all()
    assert info["events"][~left].any()
    for user, after in zip(np.flatnonzero(~left), spy.contexts[1], strict=True):
        before, clicked = spy.contexts[0][user], info["page"][user][info["events"][user] > 0]
        kept = len(after["history_items"]) - len(clicked)
        assert sorted(after["history_items"][kept:]) == sorted(clicked)
        assert (
            after["history_items"][:kept]
            == before["history_items"][len(before["history_items"]) - kept :]
        )
        assert after["history_depths"] == [*before["history_depths"], 8][-20:]
        assert after["history_clicks"] == [*before["history_clicks"], len(clicked)][-20:]
        assert (after["page"], after["profile"]) == (1, before["profile"])


def test_mistakes_are_named(shop_run):
    with pytest.raises(InputError, match="No event 'like'"):
        gymnasium.make(FEED, run=shop_run.folder, rewards={"like": 1})
    env = gymnasium.make(FEED, run=shop_run.folder)
    env.reset(seed=0)
    with pytest.raises(InputError, match="each of 16 candidates"):
        env.step(np.arange(8))
