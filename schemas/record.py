"""Record format 1: the columns and limits that everything else depends on."""

import pyarrow as pa

FORMAT_VERSION = 1

MAX_FEED = 200
MAX_EVENTS = 8
HISTORY_ITEMS = 50
HISTORY_RECORDS = 20
SLOT_COUNT = 2 * MAX_FEED + 1

SPLITS = ("train", "validation", "test")

# Attributes, in `profile` and in `items`, have one of these two types.
CATEGORY = pa.string()
NUMBER = pa.float64()

OUTCOME_SCHEMA = pa.schema(
    [
        ("depth", pa.int16()),
        ("continues", pa.bool_()),
        ("click_ranks", pa.list_(pa.int16())),
        ("click_positions", pa.list_(pa.int16())),
        ("click_events", pa.list_(pa.uint8())),
    ]
)

SLOTS_SCHEMA = pa.schema([("session_id", pa.string()), ("slots", pa.list_(pa.int32(), SLOT_COUNT))])

ITEM_KEYS = pa.schema([("item_index", pa.int32()), ("item_id", pa.string())])


def sessions_schema(profile: pa.StructType | None) -> pa.Schema:
    """The `sessions` table. `profile` is None where the log has no user or request attributes."""
    return pa.schema(
        [
            ("session_id", pa.string()),
            ("user_id", pa.string()),
            ("timestamp", pa.timestamp("ms", "UTC")),
            ("page", pa.int32()),
            *([] if profile is None else [("profile", profile)]),
            ("history_items", pa.list_(pa.int32())),
            ("history_depths", pa.list_(pa.int16())),
            ("history_clicks", pa.list_(pa.int16())),
            ("feed", pa.list_(pa.int32())),
            *OUTCOME_SCHEMA,
        ]
    )
