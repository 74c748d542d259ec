"""What a source hands to the build: a table with a row for each item, and how to read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from browseflow.pipelines import times, values
from browseflow.pipelines.reading import Table
from browseflow.pipelines.values import Kind
from browseflow.schemas.manifest import Accounting, Distance
from browseflow.schemas.outcomes import OutcomeSpace

ROLES: dict[str, Kind] = {
    "user_id": values.text,
    "session_id": values.text,
    "timestamp": times.time,
    "item_id": values.text,
    "position": values.number,
    "click_time": times.moment,
    "seen": values.flag,
    "reach": values.number,  # the furthest position in view at the row's click
}
SYNTHETIC_MARKER = "synthetic.txt"  # in a generated log's folder: its world's settings, as JSON
TRACE_COLUMNS = ("session_id", "timestamp", "event", "position")


@dataclass(frozen=True)
class Attributes:
    """The attributes of items, or of users and requests."""

    inline: Mapping[str, Kind] = field(default_factory=dict)  # columns of the log itself
    table: Table | None = None
    key: str = ""  # the id column of `table`
    joined: Mapping[str, Kind] = field(default_factory=dict)  # columns of `table`


@dataclass(frozen=True)
class Only:
    """Keep the rows whose `column` holds this whole number."""

    column: str
    value: int
    reason: str  # for leaving the others out


@dataclass(frozen=True)
class Log:
    """An impression log, whose rows were all seen, or a page log, whose rows were served.

    A page log says how far the user got by the role `seen` or by a `trace`. With neither, the
    depth is assumed to be the whole page.
    """

    layout: str
    rows: Table
    roles: Mapping[str, str]  # role -> column
    events: Mapping[str, str]  # event -> column, or its name in the trace
    served: bool = False
    trace: Table | None = None
    items: Attributes = Attributes()
    profile: Attributes = Attributes()
    only: Only | None = None
    ids: Kind = values.text  # of user_id and item_id, here and in the side tables

    distance: Distance = "slots"
    split_by: Literal["user"] | None = None  # this source's default
    notes: Sequence[str] = ()
    # For a source that made `rows` itself: the files that it read, and what became of their rows.
    inputs: Sequence[Path] = ()
    accounting: Accounting | None = None

    @property
    def outcome_space(self) -> OutcomeSpace:
        traced = self.trace is not None
        return OutcomeSpace(
            events=tuple(self.events),
            depth_varies=traced or "seen" in self.roles or not self.served,
            positions_vary=traced or "reach" in self.roles,
            order_varies=traced or "click_time" in self.roles,
            tail_is_real=self.served,
        )
