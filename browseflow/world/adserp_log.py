"""The world's visits as AdSERP trials: a page, its ad boxes, its size and a mouse log.

As in the study, a trial is one page, its first screen is seen without scrolling, and it ends in a
click. Its outcomes are therefore not draws from the world's true distribution.
"""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from browseflow.world.population import World
from browseflow.world.visits import STEP_MS, Pages

FIRST_TOP, ITEM_HEIGHT, VIEWPORT, FOOTER = 182, 140, 1119, 390
SCREENSHOT_SCALE = 0.9
TRIALS_IN_BLOCK = 10


def write_adserp(world: World, log: Iterable[Pages], folder: Path) -> None:
    trials: Counter[int] = Counter()
    for pages in log:
        if pages.page:
            continue
        liking = world.match(pages.users, pages.feeds) + world.appeal[pages.feeds]
        clicks = pages.outcomes.to_table().select(["depth", "click_ranks", "click_positions"])
        for row, outcome in enumerate(clicks.to_pylist()):
            user, feed = int(pages.users[row]), pages.feeds[row]
            depth, ranks, positions = outcome.values()
            if not ranks:
                ranks, positions = [int(liking[row, :depth].argmax()) + 1], [depth]
            block, trial = divmod(trials[user], TRIALS_IN_BLOCK)
            trials[user] += 1
            name = f"p{user:03}-b{block + 1}-t{trial + 1}"
            mouse = _mouse_log(int(pages.served_ms[row]), len(feed), depth, ranks, positions)
            _write(folder / "mouse-movement-data" / f"{name}.csv", mouse)
            _write(folder / "serps" / f"{name}.html", _html(world, feed))
            _write(folder / "ad-boundary-data" / f"{name}.json", _ad_boxes(len(feed)))
            size = f"<document>1403x{_top(len(feed) + 1) + FOOTER}</document>"
            _write(folder / "trial-metadata" / f"{name}.xml", f"<data>{size}</data>")
    _write(folder / "participants.csv", _participants(world))


def _top(rank: int) -> int:
    return FIRST_TOP + ITEM_HEIGHT * (rank - 1)


def _ad_count(size: int) -> int:
    """The last item is a text ad, on a page long enough for it to lie in the lower part."""
    return int(size >= 5)


def _html(world: World, feed: np.ndarray) -> str:
    links = [
        f'<a href="https://category{world.category[item]}.rated{world.rating[item]}.example/">'
        f"<h3>Item {item}</h3></a>"
        for item in feed
    ]
    organic = len(feed) - _ad_count(len(feed))
    results = "".join(f"<div>{link}</div>" for link in links[:organic])
    ads = "".join(f'<div data-text-ad="1">{link}</div>' for link in links[organic:])
    return f'<html><body><div id="rso">{results}</div><div id="bottomads">{ads}</div></body></html>'


def _ad_boxes(size: int) -> str:
    box = {
        "location": {"x": 162, "y": round(_top(size) * SCREENSHOT_SCALE)},
        "size": {"height": round(ITEM_HEIGHT * SCREENSHOT_SCALE), "width": 540},
    }
    return json.dumps({"native_ad": [box] * _ad_count(size), "dd_top": [], "dd_right": []})


def _mouse_log(start: int, size: int, depth: int, ranks: list[int], positions: list[int]) -> str:
    rows = [(start, "0,0,load,/")]
    for rank in range(1, depth + 1):
        if (offset := _top(rank) + ITEM_HEIGHT // 2 - VIEWPORT) > 0:
            rows.append((start + rank * STEP_MS, f"0,{offset},scroll,/"))
    for order, (rank, position) in enumerate(zip(ranks, positions, strict=True), 1):
        is_ad = rank > size - _ad_count(size)
        target = "//*[@id='bottomads']/div" if is_ad else f"//*[@id='rso']/div[{rank}]"
        for delay, event in enumerate(("mousedown", "click")):
            time = start + position * STEP_MS + 2 * order + delay
            rows.append((time, f"400,{_top(rank) + 20},{event},{target}/a/h3"))
    return "timestamp,xpos,ypos,event,xpath\n" + "".join(f"{t},{row}\n" for t, row in sorted(rows))


def _participants(world: World) -> str:
    """The world's traits under the study's column names, the last two swapped as it has them."""
    header = "participant_id,gender,age,english,education,pref_device,pref_website,"
    return f"{header}online_shopping_freq\n" + "".join(
        f"p{user:03},Prefer not to say,{20 + 5 * world.patience_level[user]},Advanced,"
        f"level {world.interest_level[user]},Smartphones,"
        f"{('Rarely', 'Monthly', 'Weekly')[world.spend_level[user]]},shop {world.segment[user]}\n"
        for user in range(world.settings.users)
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
