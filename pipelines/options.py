"""The options that decide a dataset's rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields

from pydantic import JsonValue

from browseflow.pipelines.reading import TableSource
from browseflow.schemas.errors import InputError
from browseflow.schemas.record import MAX_EVENTS, MAX_FEED

MILLISECONDS = {"s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
BYTES = {"mb": 10**6, "mib": 2**20, "gb": 10**9, "gib": 2**30, "m": 10**6, "g": 10**9}

SHARED = ("gap", "feed_size", "split_by")
FLAGS = {  # where the command line has another name
    "events": "event",
    "columns": "column",
    "item_attributes": "item_attribute",
    "profile_attributes": "profile_attribute",
}


@dataclass(frozen=True)
class Options:
    gap: str = "30m"
    feed_size: int | None = None
    split_by: str | None = None
    events: Sequence[str] = ()
    tab: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    rows: str | None = None
    trace: TableSource = None
    items: TableSource = None
    users: TableSource = None
    item_attributes: Sequence[str] = ()
    profile_attributes: Sequence[str] = ()

    def __post_init__(self) -> None:
        _ = self.gap_ms
        if self.feed_size is not None and not 1 <= self.feed_size <= MAX_FEED:
            raise InputError(f"--feed-size is from 1 to {MAX_FEED}, not {self.feed_size}.")
        if self.split_by not in (None, "time", "user"):
            raise InputError(f"--split-by is time or user, not {self.split_by!r}.")
        if self.rows not in (None, "seen", "served"):
            raise InputError(f"--rows is seen or served, not {self.rows!r}.")
        for name in ("events", "item_attributes", "profile_attributes"):
            names = getattr(self, name)
            names = [names] if isinstance(names, str) else names
            object.__setattr__(self, name, tuple(dict.fromkeys(names)))
        if len(self.events) > MAX_EVENTS:
            raise InputError(
                f"A dataset holds at most {MAX_EVENTS} events, not {len(self.events)}."
            )

    @property
    def gap_ms(self) -> int:
        return quantity("--gap", self.gap, MILLISECONDS, "90s, 30m, 2h or 1d")

    def allow_only(self, source: str, *names: str) -> None:
        """Refuse the options that a source would otherwise ignore."""
        for name in self._given().keys() - {*SHARED, *names}:
            flag = FLAGS.get(name, name).replace("_", "-")
            raise InputError(f"--{flag} does not apply to {source}.")

    def for_manifest(self) -> dict[str, JsonValue]:
        """By their names on the command line. A table's path stays out, for a placeholder."""
        given = {"gap": self.gap} | self._given()
        given |= {name: name.upper() for name in given.keys() & {"trace", "items", "users"}}
        if self.columns:
            given["columns"] = tuple(f"{role}={name}" for role, name in self.columns.items())
        return {
            FLAGS.get(name, name): list(value) if isinstance(value, tuple) else value
            for name, value in given.items()
        }

    def _given(self) -> dict:
        return {
            option.name: value
            for option in fields(self)
            if (value := getattr(self, option.name)) is not None
            and (option.default not in ((), MISSING) or value)
        }


def quantity(flag: str, text: str, units: Mapping[str, int], examples: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", str(text).strip().lower())
    if not match or match[2] not in units:
        raise InputError(f"{flag} takes a number and a unit, like {examples}, not {text!r}.")
    return round(float(match[1]) * units[match[2]])
