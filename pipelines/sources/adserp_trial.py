"""One AdSERP trial as page-log rows: what its mouse log saw and clicked on its page."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lxml import etree

from browseflow.pipelines import values
from browseflow.pipelines.reading import open_table
from browseflow.pipelines.sources.adserp_files import FOLDERS, Member
from browseflow.pipelines.sources.adserp_page import Item, Page
from browseflow.schemas.errors import InputError

SCREENSHOT_SCALE = 0.9  # screenshot pixels for each CSS pixel
VIEWPORT = 1119  # the window's 1137, less its scroll bar
RAIL_LEFT = 860  # between the feed's right edge and the rail's left one
MOUSE_COLUMNS = {
    "timestamp": values.integer,
    "xpos": values.number,
    "ypos": values.number,
    "event": values.text,
    "xpath": values.text,
}
RAIL_CLICK = "click in the right rail"
STRAY_CLICK = "click outside the feed"
BY_Y = "clicks_placed_by_y"
SLOTTED = "pages_cut_into_slots"


@dataclass
class Trial:
    rows_read: int
    rows: list[dict[str, object]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    fallbacks: Counter[str] = field(default_factory=Counter)


def read_trial(name: str, files: dict[str, Member]) -> Trial:
    events = _mouse_log(files[".csv"])
    trial = Trial(len(events))
    if missing := [FOLDERS[kind] for kind in FOLDERS if kind not in files]:
        trial.left_out[f"trial missing from {missing[0]}"] = len(events)
        return trial
    if not len(events):
        return trial
    page = _page(files)
    trial.fallbacks[SLOTTED] = int(not page.matches_ads)
    times, x, y = (events[column].to_numpy() for column in ("timestamp", "xpos", "ypos"))
    kinds, xpaths = pc.utf8_lower(events["event"]).to_numpy(), events["xpath"].combine_chunks()
    targets = xpaths.fill_null("").dictionary_encode()
    elements = [page.resolve(xpath) for xpath in targets.dictionary.to_pylist()]
    target = targets.indices.to_numpy()
    touched = np.array([0 if each is None else page.rank_of(each) for each in elements])[target]
    offsets = np.where(kinds == "scroll", np.nan_to_num(y), 0)
    in_view = np.searchsorted([item.top for item in page.items], offsets + VIEWPORT)
    reach = np.maximum.accumulate(np.maximum(in_view, touched))

    clicks: dict[int, dict[str, object]] = {}
    for row in np.flatnonzero(kinds == "click"):
        element, rank = elements[target[row]], int(touched[row])
        if x[row] > RAIL_LEFT if element is None else page.in_rail(element):
            trial.left_out[RAIL_CLICK] += 1
            continue
        if element is None or not page.matches_ads:
            rank = page.rank_at(y[row])
            trial.fallbacks[BY_Y] += rank > 0
        if not rank:
            trial.left_out[STRAY_CLICK] += 1
            continue
        # A click is logged seconds after the press, which is when the user chose.
        presses = np.flatnonzero(kinds[:row] == "mousedown")
        moment = presses[-1] if len(presses) and target[presses[-1]] == target[row] else row
        clicks.setdefault(rank, {"click": True, "click_time": row, "reach": reach[moment]})

    for rank, item in enumerate(page.items, 1):
        site = item.site
        trial.rows.append(
            {
                "session_id": name,
                "user_id": name.partition("-")[0],
                "timestamp": times[0],
                "position": rank,
                "item_id": f"{item.kind}: {site}" if site else item.kind,
                "seen": rank <= max(reach[-1], 1),
                "kind": item.kind,
                "top": round(item.top),
                "height": round(item.height),
                "site": site,
            }
            | clicks.get(rank, {})
        )
    return trial


def _mouse_log(member: Member) -> pa.Table:
    def read(path: Path) -> pa.Table:
        return open_table(path, MOUSE_COLUMNS).read(MOUSE_COLUMNS)

    if member.archive:
        with TemporaryDirectory() as folder:
            (path := Path(folder) / "log.csv").write_bytes(member.read())
            try:
                events = read(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), str(member))) from error
    else:
        events = read(member.path)
    for column in ("timestamp", "event"):
        if events[column].null_count:
            raise InputError(f"{member} has a row with no {column}.")
    return events.sort_by("timestamp")


def _page(files: dict[str, Member]) -> Page:
    with _naming(files[".xml"], "trial metadata with a <document>WIDTHxHEIGHT</document>"):
        (height,) = re.findall(rb"<document>\s*\d+x(\d{1,5})\s*</document>", files[".xml"].read())
    with _naming(files[".json"], "a file of ad boxes, with dd_top and native_ad"):
        boxes = json.loads(files[".json"].read())
        ads = [
            Item(kind, *(_css(length) for length in (box["location"]["y"], box["size"]["height"])))
            for key, kind in (("dd_top", "carousel"), ("native_ad", "text ad"))
            for box in boxes[key]
        ]
    with _naming(files[".html"], "an HTML page"):
        return Page(files[".html"].read(), ads, int(height))


def _css(screenshot_pixels: float) -> float:
    if not 0 <= screenshot_pixels < 1e5:
        raise ValueError(screenshot_pixels)
    return screenshot_pixels / SCREENSHOT_SCALE


@contextmanager
def _naming(member: Member, expected: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, etree.LxmlError) as error:
        raise InputError(f"{member} is not {expected} ({error}).") from error
