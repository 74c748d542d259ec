"""Taobao, as a scroll trace (a page log) or as Ali_Display_Ad_Click (an impression log)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from browseflow.pipelines import values
from browseflow.pipelines.formats import plain_name
from browseflow.pipelines.log import Attributes, Log
from browseflow.pipelines.options import Options
from browseflow.pipelines.reading import open_table
from browseflow.pipelines.sources.custom import attribute, open_trace
from browseflow.pipelines.sources.folders import find, side_table
from browseflow.schemas.errors import InputError

PAGE_COLUMNS = ("session_id", "user_id", "timestamp", "position", "item_id")
AD_ATTRIBUTES = {
    **dict.fromkeys(("cate_id", "campaign_id", "customer", "brand"), values.code),
    "price": values.number,
}
USER_ATTRIBUTES = dict.fromkeys(
    (
        *("cms_segid", "cms_group_id", "final_gender_code", "age_level", "pvalue_level"),
        *("shopping_level", "occupation", "new_user_class_level"),
    ),
    values.code,
)


def read(raw: Path, options: Options) -> Log:
    pages, ads = find(raw, "pages"), find(raw, "raw_sample")
    if bool(pages) == bool(ads):
        raise InputError(
            f"{raw} must hold one of two layouts, and has {'both' if ads else 'neither'}: `pages` "
            "and `trace` (a scroll trace), or raw_sample.csv (display ads)."
        )
    return _scroll_trace(raw, pages, options) if pages else _display_ads(raw, ads, options)


def _scroll_trace(raw: Path, pages: list[Path], options: Options) -> Log:
    options.allow_only("taobao", "events", "item_attributes", "profile_attributes")
    table = open_table(pages, PAGE_COLUMNS)
    table.require(*PAGE_COLUMNS)
    if not (trace := find(raw, "trace")):
        raise InputError(f"{raw} has `pages` but no `trace` (CSV or Parquet).")
    return Log(
        "scroll trace",
        table,
        roles={role: role for role in PAGE_COLUMNS},
        events={name: name for name in options.events or ["click"]},
        served=True,
        trace=open_trace(trace),
        items=_own_attributes(raw, "item", options.item_attributes),
        profile=_own_attributes(raw, "user", options.profile_attributes),
    )


def _own_attributes(raw: Path, owner: str, declared: Sequence[str]) -> Attributes:
    """The columns asked for, or else all, of the optional `items` or `users`."""
    files, key = find(raw, f"{owner}s"), f"{owner}_id"
    if not files:
        if declared:
            raise InputError(f"{raw} has no `{owner}s` table to take {declared[0]} from.")
        return Attributes()
    table = open_table(files, [key])
    names = declared or sorted({*map(plain_name, table.columns)} - {key, "item_index"})
    kinds = dict(attribute(name, table) for name in names)
    table.require(key)
    return Attributes(table=table, key=key, joined=kinds) if kinds else Attributes()


def _display_ads(raw: Path, files: list[Path], options: Options) -> Log:
    options.allow_only("taobao's display ads", "events")
    if set(options.events) - {"click"}:
        raise InputError("Taobao's display ads have one event, click.")
    table = open_table(files, ["user", "user_id", "time_stamp", "adgroup_id", "pid", "clk"])
    user = "user_id" if table.has("user_id") else "user"  # its documentation says user_id
    roles = {"user_id": user, "timestamp": "time_stamp", "item_id": "adgroup_id"}
    table.require(*roles.values(), "pid", "clk")
    notes = ["This log has no scrolling. Its depth is the number of ads shown in a visit."]
    items = side_table(raw, "ad_feature", "adgroup_id", AD_ATTRIBUTES, notes)
    profile = replace(
        side_table(raw, "user_profile", "userid", USER_ATTRIBUTES, notes),
        inline={"pid": values.text},
    )
    events = {"click": "clk"}
    return Log(
        "display ads",
        table,
        roles,
        events,
        items=items,
        profile=profile,
        ids=values.code,
        notes=notes,
    )
