import torch

from browseflow.models.ablations.dense import to_actions
from browseflow.models.click_lists import ClickLists


def test_a_short_session_keeps_its_actions_beside_one_with_many_clicks():
    clicks = torch.zeros(1, 9, 3, dtype=torch.long)  # padded to the batch's longest list
    clicks[0, :2] = torch.tensor([[2, 2, 1], [1, 3, 1]])
    lists = ClickLists(torch.tensor([0]), torch.tensor([3]), torch.tensor([False]), clicks)
    assert to_actions(lists, 6).tolist() == [[1, 1, 3, 1, 2, 0]]
