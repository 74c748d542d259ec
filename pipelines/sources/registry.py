"""The sources. Each is a module with `read(raw, options) -> Log`."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from browseflow.pipelines.log import Log
from browseflow.pipelines.options import Options
from browseflow.pipelines.reading import TableSource
from browseflow.schemas.errors import InputError


class Source(NamedTuple):
    dataset: str  # its default name
    origin: str  # where to get the raw log
    tryout: int = 125_000  # synthetic visits to suggest


SOURCES = {
    "taobao": Source(
        "taobaobrowse",
        "Get Ali_Display_Ad_Click from https://tianchi.aliyun.com/dataset/56 (sign-in needed) "
        "and unpack it there",
    ),
    "kuairand": Source("kuairand-like", "Get it with `bf-data download kuairand`"),
    "adserp": Source("adserp", "Get it with `bf-data download adserp`", 2000),
    "custom": Source("custom", "Name your log with --raw FILE"),
}


def default_out(source: str) -> Path:
    return Path("browseflow", _source(source).dataset)


def open_log(source: str, raw: TableSource, options: Options) -> Log:
    _, origin, tryout = _source(source)
    if source != "custom" and raw is not None:
        if not isinstance(raw, str | Path):
            raise InputError(f"{source} reads a folder. For a data frame, use the source custom.")
        raw = Path(raw).expanduser()
    given, raw = raw is not None, Path("raw", source) if raw is None else raw
    if not (given and source == "custom") and not raw.exists():
        raise InputError(
            f"No raw log at {raw}. {origin}. Or try a synthetic one:\n\n"
            f"    bf-data build {source} --synthetic {tryout}"
        )
    return import_module(f"browseflow.pipelines.sources.{source}").read(raw, options)


def _source(name: str) -> Source:
    if name not in SOURCES:
        raise InputError(f"Unknown source {name!r}. Choose one of: {', '.join(SOURCES)}.")
    return SOURCES[name]
