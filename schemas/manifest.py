"""`manifest.json`: where a dataset came from, what its log observed, and its checksums."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from browseflow.schemas.errors import InputError
from browseflow.schemas.outcomes import OutcomeSpace
from browseflow.schemas.record import FORMAT_VERSION, MAX_EVENTS, MAX_FEED

MANIFEST_NAME = "manifest.json"
CARD_NAME = "README.md"
TABLES = ("sessions", "slots", "items")

# No name of this form can lead out of the dataset's folder.
DataFile = Annotated[
    str,
    Field(pattern=r"^((sessions|slots)/(train|validation|test)-|items/)[A-Za-z0-9_-]+\.parquet$"),
]

Distance = Literal["slots", "positions"]


class Accounting(BaseModel):
    """Raw rows read = rows kept + rows left out."""

    rows_read: int
    rows_kept: int
    left_out: dict[str, int] = {}  # by reason
    counts: dict[str, int] = {}  # other tallies: visits, impressions, clicks, fallbacks


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    browseflow_version: str
    source: str
    layout: str
    synthetic: bool = False
    world: dict[str, JsonValue] | None = None  # settings of the world behind synthetic data
    options: dict[str, JsonValue] = {}
    events: list[str] = Field(min_length=1, max_length=MAX_EVENTS)
    distance: Distance
    feed_size: int = Field(ge=1, le=MAX_FEED)

    tail: Literal["logged", "filled"]
    depth: Literal["observed", "assumed"]
    positions: Literal["traced", "derived"]
    click_order: Literal["logged", "feed"]

    split_by: Literal["time", "user", "visit"]
    split_reason: str = ""
    split_cuts: list[datetime] = []  # where validation and test begin, in a split by time
    records: dict[str, int]  # by split
    users: int
    notes: list[str] = []  # what this log cannot teach

    accounting: Accounting
    inputs: dict[str, str] = {}  # raw file name -> checksum
    files: dict[DataFile, str]  # path inside the dataset -> checksum
    content_hash: str

    @property
    def outcome_space(self) -> OutcomeSpace:
        return OutcomeSpace(
            events=tuple(self.events),
            depth_varies=self.depth == "observed",
            positions_vary=self.positions == "traced",
            order_varies=self.click_order == "logged",
            tail_is_real=self.tail == "logged",
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        return read_versioned(cls, folder / MANIFEST_NAME, FORMAT_VERSION)

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_NAME).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


ModelT = TypeVar("ModelT", bound=BaseModel)


def read_versioned(model: type[ModelT], path: Path, newest: int) -> ModelT:
    """Read one of our JSON files, refusing a format that this release does not know."""
    try:
        fields = json.loads(path.read_bytes())
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > newest:
            raise InputError(
                f"{path} has format {version}, and this release reads formats up to {newest}. "
                "Upgrade browseflow."
            )
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is not a browseflow file ({field!r}: {first['msg']}).") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
