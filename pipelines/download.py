"""Fetching the public raw logs."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pooch
from rich.progress import Progress, TaskID

from browseflow.pipelines.atomic import beside, replacing
from browseflow.pipelines.unpacking import unpack
from browseflow.schemas.errors import InputError
from browseflow.terminal import messages, progress

MAX_ARCHIVE_BYTES = 50 * 10**9
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Release:
    url: str  # of the folder that holds the archives
    archives: dict[str, str | None]  # name -> MD5, where one is known


KUAIRAND_URL = "https://zenodo.org/records/10439422/files"
# Source -> version -> release. The first version is the default.
RELEASES = {
    "kuairand": {
        "1k": Release(KUAIRAND_URL, {"KuaiRand-1K.tar.gz": "6b0b9c8222d67fcd4c676218edca3f1f"}),
        "pure": Release(KUAIRAND_URL, {"KuaiRand-Pure.tar.gz": "0820331067a3784d9691136f772b35a7"}),
        "27k": Release(KUAIRAND_URL, {"KuaiRand-27K.tar.gz": "3e3c799a24e2d23a4d2c757fbf9adf59"}),
    },
    "adserp": {
        "1": Release(
            "https://zenodo.org/records/15236546/files",
            {
                "trial-metadata.zip": "a9e05935db7d1d1f697cbb8648336654",
                "ad-boundary-data.zip": "d90314b5bb71388f85f69834c6772c8a",
                "mouse-movement-data.zip": None,
                "serps.zip": None,
            },
        )
    },
}


def download(
    source: str,
    out: str | Path | None = None,
    *,
    version: str | None = None,
    mirror: str | None = None,
) -> Path:
    """Fetch, verify and unpack a log into `raw/SOURCE`. A rerun keeps the finished archives."""
    release = _release(source, version)
    out = Path(out or Path("raw", source))
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already holds files. Remove them, or name another --out.")
    store = beside(out, "archives")
    with replacing(out) as staged:
        for name, md5 in release.archives.items():
            url = f"{(mirror or release.url).rstrip('/')}/{name}"
            unpack(_fetch(url, md5, store / name), staged)
            if md5 is None:
                messages.print(
                    f"{name} has no known MD5; its files passed the zip's own CRC check."
                )
    shutil.rmtree(store)
    return out


def _release(source: str, version: str | None) -> Release:
    if source not in RELEASES:
        raise InputError(
            f"Only {' and '.join(RELEASES)} can be downloaded, not {source!r}. Taobao's display-ad "
            "log needs a sign-in at https://tianchi.aliyun.com/dataset/56."
        )
    versions = RELEASES[source]
    if (version := (version or next(iter(versions))).lower()) not in versions:
        raise InputError(f"--version of {source} is one of {', '.join(versions)}, not {version!r}.")
    return versions[version]


def _fetch(url: str, md5: str | None, path: Path) -> Path:
    pooch.get_logger().setLevel("WARNING")
    with progress() as bars:
        meter = _Meter(path.name, bars, bars.add_task(path.name, total=None))
        downloader = pooch.HTTPDownloader(meter, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(url, md5 and f"md5:{md5}", path.name, path.parent, downloader=downloader)
        except OSError as error:
            raise InputError(f"Cannot download {path.name}: {error}") from error
        except ValueError as error:
            raise InputError(
                f"{path.name} does not match its published MD5, {md5}, and was deleted. Try again."
            ) from error
    return path


@dataclass
class _Meter:
    """The progress bar that pooch expects. It also holds a download to the size limit."""

    name: str
    bars: Progress
    task: TaskID
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        if max(self.done, self.total) > MAX_ARCHIVE_BYTES:
            raise InputError(f"{self.name} is over the limit of {MAX_ARCHIVE_BYTES / 1e9:g} GB.")
        self.bars.update(self.task, completed=self.done, total=self.total or None)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.bars.remove_task(self.task)
