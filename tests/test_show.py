import json

from browseflow.show import show, to_json
from tests.made_datasets import sessions, write_dataset

BOUGHT = {"depth": 5, "click_ranks": [2], "click_positions": [3], "click_events": [3]}


def test_statistics_equal_a_count_by_hand(tmp_path):
    write_dataset(tmp_path, {"train": sessions({}, BOUGHT)}, events=["click", "buy"])
    report = json.loads(to_json(tmp_path))
    assert report["events"] == {"click": 3, "buy": 1}
    assert report["records_by_depth"] == [0, 0, 0, 1, 1]
    assert report["records_by_click_count"] == [0, 1, 1]
    assert report["click_rate_by_rank"] == [0, 1, 0.5, 0]
    assert report["splits"][0]["click_rate"] == 3 / 9


def test_sessions_are_drawn_and_their_ids_stay_text(tmp_path, capsys):
    odd = {"session_id": "[red]a\x1b[2J"}
    write_dataset(
        tmp_path, {"test": sessions(odd, BOUGHT)}, events=["click", "buy"], synthetic=True
    )
    show(tmp_path)
    printed = capsys.readouterr().out
    assert "synthetic custom" in printed
    assert "[red]a\\x1b[2J (user user-s0): saw 4 of 5, left\n    1 ○●●○·\n" in printed
    assert "click + buy at rank 2, scrolled to 3" in printed
