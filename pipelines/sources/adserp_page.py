"""The feed of a saved Google result page, laid out without a browser. Lengths are CSS pixels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

TOP_SHARE = 0.4  # ads above this share of the page's height are top ads
FIRST_TOP = 182
GAP_BELOW_ADS = 30
SLOT_HEIGHT = 170
FOOTER_HEIGHT = 390
PLAIN_XPATH = re.compile(r"(?://\*\[@id='([^']*)'\])?((?:/[a-zA-Z][a-zA-Z\d-]*(?:\[\d+\])?)*)")
OUTSIDE_SITE = re.compile(r"https?://(?:www\.)?+(?![\w.-]*\bgoogle)([\w.-]+)", re.IGNORECASE)
VISIBLE_TEXT = "descendant::text()[normalize-space()][not(ancestor::script or ancestor::style)]"


@dataclass(frozen=True)
class Item:
    kind: str
    top: float
    height: float
    element: Element | None = None  # None where the page and the ad boxes disagree

    @property
    def site(self) -> str | None:
        if self.element is None or self.kind not in ("organic", "text ad"):
            return None
        links = (OUTSIDE_SITE.match(link) for link in self.element.xpath(".//a/@href"))
        return next((link[1].lower() for link in links if link), None)


class Page:
    def __init__(self, html: bytes, ads: Sequence[Item], height: float) -> None:
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True)
        self._root = etree.fromstring(html, parser)
        self._ids = {each.get("id"): each for each in reversed(self._root.xpath("//*[@id]"))}
        self.rail = self._ids.get("rhs")
        if self.rail is not None and "rcnt" in self._ids:
            # The page's own script did this before the log's xpaths were taken.
            self._ids["rcnt"].append(self.rail)

        ads = sorted(ads, key=lambda ad: ad.top)
        above = [ad for ad in ads if ad.top < TOP_SHARE * height]
        below = ads[len(above) :]
        start = above[-1].top + above[-1].height + GAP_BELOW_ADS if above else FIRST_TOP
        end = below[0].top if below else None
        carousel = f"//*[{_has_class('commercial-unit-desktop-top')}]"
        top_ads = self._root.xpath(f"{carousel} | //*[@id='tads']//div[@data-text-ad]")
        bottom_ads = self._root.xpath("//*[@id='bottomads']//div[@data-text-ad]")
        blocks = self._blocks()
        self.matches_ads = bool(
            (len(above), len(below)) == (len(top_ads), len(bottom_ads))
            and blocks
            and (end is None or end > start)
        )
        if self.matches_ads:
            middle = _stacked(blocks, start, end)
            self.items = [*_paired(above, top_ads), *middle, *_paired(below, bottom_ads)]
        else:
            count = max(1, round(((end or height - FOOTER_HEIGHT) - start) / SLOT_HEIGHT))
            slots = [Item("slot", start + SLOT_HEIGHT * slot, SLOT_HEIGHT) for slot in range(count)]
            self.items = sorted([*above, *slots, *below], key=lambda item: item.top)
        self._ranks = {item.element: rank for rank, item in enumerate(self.items, 1)}

    def resolve(self, xpath: str) -> Element | None:
        """The element of a logged xpath. Only the logger's plain forms are evaluated."""
        parts = PLAIN_XPATH.fullmatch(xpath)
        if not parts or not xpath:
            return None
        if parts[1] is None:
            return next(iter(self._root.xpath(xpath)), None)
        start = self._ids.get(parts[1])
        return None if start is None else next(iter(start.xpath(f".{parts[2]}")), None)

    def rank_of(self, element: Element) -> int:
        """The feed item that holds an element, from 1; 0 for none."""
        around = (element, *element.iterancestors())
        return next((self._ranks[each] for each in around if each in self._ranks), 0)

    def rank_at(self, y: float) -> int:
        if y > self.items[-1].top + self.items[-1].height + GAP_BELOW_ADS:
            return 0
        return sum(item.top <= y for item in self.items)

    def in_rail(self, element: Element) -> bool:
        return self.rail in (element, *element.iterancestors())

    def _blocks(self) -> list[Element]:
        results, pack = self._ids.get("rso"), self._ids.get("Odp5De")
        blocks = [] if results is None else results.xpath(f"div[{VISIBLE_TEXT}]")
        if pack is not None and results not in pack.iterancestors():
            blocks.insert(0, pack)
        return blocks


def _paired(ads: Sequence[Item], elements: Sequence[Element]) -> list[Item]:
    return [Item(ad.kind, ad.top, ad.height, each) for ad, each in zip(ads, elements, strict=True)]


def _stacked(blocks: Sequence[Element], start: float, end: float | None) -> list[Item]:
    kinds, nominal = zip(*map(_kind_and_height, blocks), strict=True)
    scale = 1 if end is None else (end - start) / sum(nominal)
    heights = [scale * height for height in nominal]
    return list(map(Item, kinds, accumulate(heights, initial=start), heights, blocks))


def _kind_and_height(block: Element) -> tuple[str, int]:
    if block.xpath(f"descendant-or-self::*[{_has_class('related-question-pair')}]"):
        return "questions", 280
    if block.get("id") == "Odp5De" or block.xpath(f"descendant-or-self::*[{_has_class('uMdZh')}]"):
        return "local pack", 570
    if titles := len(block.xpath(".//a/h3")):
        return "organic", 205 if titles == 1 and block.get("class") == "g" else 140 * titles
    return "widget", 290


def _has_class(name: str) -> str:
    return f"@class and contains(concat(' ', normalize-space(@class), ' '), ' {name} ')"
