"""Unpacking a zip or tar archive that came from the network."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from browseflow.schemas.errors import InputError

MAX_UNPACKED_BYTES = 200 * 10**9
MAX_MEMBERS = 200_000


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's plain files under `folder`. Links and devices are refused."""
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free)
    members = _zip_members(archive) if archive.suffix == ".zip" else _tar_members(archive)
    total = 0
    try:
        for count, (name, size, content) in enumerate(members, 1):
            # Read as a Windows path, both kinds of separator and any drive letter show.
            path = PureWindowsPath(name)
            if content is None or path.anchor or ".." in path.parts:
                raise InputError(f"{archive.name} holds {name!r}, a link or a path that leads out.")
            if (total := total + size) > room or count > MAX_MEMBERS:
                raise InputError(
                    f"{archive.name} unpacks to more than {MAX_MEMBERS:,} files or "
                    f"{room / 1e9:,.1f} GB (the free space, or {MAX_UNPACKED_BYTES // 10**9} GB)."
                )
            if "__MACOSX" not in path.parts:
                target = folder.joinpath(*path.parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file, 1 << 20)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise InputError(f"{archive.name} is damaged ({error}). Download it again.") from error


def _zip_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                with archive.open(member) as content:
                    yield member.filename, member.file_size, content


def _tar_members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if not member.isdir():
                yield (
                    member.name,
                    member.size,
                    archive.extractfile(member) if member.isfile() else None,
                )
