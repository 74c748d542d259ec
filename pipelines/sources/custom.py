"""A team's own log, with a row for each item. The other sources are presets of what this uses."""

from collections.abc import Collection, Mapping, Sequence

from browseflow.pipelines import values
from browseflow.pipelines.formats import plain_name
from browseflow.pipelines.log import TRACE_COLUMNS, Attributes, Log
from browseflow.pipelines.options import Options
from browseflow.pipelines.reading import Table, TableSource, open_table
from browseflow.pipelines.values import Kind
from browseflow.schemas.errors import InputError
from browseflow.schemas.record import ITEM_KEYS

ROLES = ("user_id", "session_id", "timestamp", "item_id", "position", "click_time", "seen")
DECLARED_KINDS = {"number": values.number, "category": values.text}


def read(raw: TableSource, options: Options) -> Log:
    options.allow_only(
        "custom",
        *("events", "columns", "rows", "trace", "items", "users"),
        *("item_attributes", "profile_attributes"),
    )
    names = options.events or ["click"]
    if unknown := [role for role in options.columns if role not in (*ROLES, *names)]:
        raise InputError(
            f"--column {unknown[0]}=...: the roles are {', '.join(ROLES)} and each --event "
            f"({', '.join(names)})."
        )
    table = open_table(raw, [*ROLES, *names, *options.columns.values()])
    # A column that --column gives to another role no longer plays the one that it is named after.
    mapped = set(map(plain_name, options.columns.values()))
    roles = {role: role for role in ROLES if table.has(role) and role not in mapped}
    roles |= {role: column for role, column in options.columns.items() if role in ROLES}
    events = {name: options.columns.get(name, name) for name in names}

    trace = None
    if options.trace is not None:
        trace = open_trace(options.trace)
        roles = {role: name for role, name in roles.items() if role not in ("seen", "click_time")}
        _require(table, {role: roles.get(role, role) for role in ("session_id", "position")})
    _require(table, roles if trace else roles | events)
    if "session_id" not in roles:
        needed = {role: roles.get(role, role) for role in ("user_id", "timestamp")}
        _require(table, needed, "Visits need a session_id, or else a user_id and a timestamp. ")

    outcomes = [*events.values(), *(roles[role] for role in roles.keys() & {"seen", "click_time"})]
    items = _pick("item", options.item_attributes, table, options.items, roles, outcomes)
    profile = _pick("user", options.profile_attributes, table, options.users, roles, outcomes)
    if not items.inline or items.joined:
        _require(
            table,
            {"item_id": roles.get("item_id", "item_id")},
            "Items need an id, or an --item-attribute. ",
        )
    served = _is_page_log(table, roles, trace, options.rows)
    layout = "page log" if served else "impression log"
    return Log(layout, table, roles, events, served, trace, items, profile)


def open_trace(source: TableSource) -> Table:
    trace = open_table(source, TRACE_COLUMNS)
    trace.require(*TRACE_COLUMNS)
    return trace


def attribute(declared: str, table: Table) -> tuple[str, Kind]:
    """The name and kind meant by `NAME`, `NAME:number` or `NAME:category`."""
    name, kind = _split(declared)
    table.require(name)
    return name, kind or table.attribute_kind(name)


def _pick(
    owner: str,
    declared: Sequence[str],
    log: Table,
    source: TableSource,
    roles: Mapping[str, str],
    outcomes: Collection[str],
) -> Attributes:
    """Each attribute from the side table if that has it, and else from the log."""
    flag = "--item-attribute" if owner == "item" else "--profile-attribute"
    role, names = f"{owner}_id", [_split(each)[0] for each in declared]
    key = roles.get(role, role)
    side = None if source is None else open_table(source, [role, key, *names])
    inline: dict[str, Kind] = {}
    joined: dict[str, Kind] = {}
    for each, name in zip(declared, names, strict=True):
        if owner == "item" and name in ITEM_KEYS.names:
            raise InputError(f"{flag} {name}: every dataset has that column already.")
        if side and (side.has(name) or not log.has(name)):
            joined.update([attribute(each, side)])
        elif plain_name(name) in map(plain_name, outcomes):
            raise InputError(f"{flag} {name}: that column is an outcome, which no feature may be.")
        else:
            inline.update([attribute(each, log)])
    if side is None:
        return Attributes(inline)
    if not joined:
        raise InputError(f"Nothing would be read from {side.label}. Pick columns with {flag} NAME.")
    _require(log, {role: key})
    key = key if side.has(key) else role
    side.require(key)
    return Attributes(inline, side, key, joined)


def _split(declared: str) -> tuple[str, Kind | None]:
    name, _, kind = declared.rpartition(":")
    return (name, DECLARED_KINDS[kind]) if name and kind in DECLARED_KINDS else (declared, None)


def _require(table: Table, roles: Mapping[str, str], why: str = "") -> None:
    for role, column in roles.items():
        try:
            table.require(column)
        except InputError as error:
            raise InputError(f"{error} {why}Name the column with --column {role}=NAME.") from None


def _is_page_log(
    table: Table, roles: Mapping[str, str], trace: Table | None, rows: str | None
) -> bool:
    if trace or "seen" in roles:
        if rows == "seen":
            raise InputError(
                "--rows seen says that every row was seen, but the log has "
                f"{'a trace' if trace else 'a `seen` column'} to say which were. Leave one out."
            )
        return True
    if "session_id" in roles and rows is None:
        raise InputError(
            f"{table.label} has session ids but does not say how far users got, so its rows "
            "could mean two things. Pass --rows seen if each row was seen (an impression log), "
            "or --rows served if it holds whole pages (as search logs do)."
        )
    return rows == "served"
